"""Errors that name options, so that each interface can spell them in its own way."""

from collections.abc import Callable
from typing import NamedTuple


class Keyword(NamedTuple):
    """An option that a message mentions, and the value to show with it, if any."""

    name: str
    value: object = None

    def __str__(self) -> str:
        if self.value is None:
            return self.name
        quote = '"' if isinstance(self.value, str) else ""
        return f"{self.name}={quote}{self.value}{quote}"


class OptionError(ValueError):
    """Bad input that an option can put right. Its arguments are text and `Keyword`s.

    Examples
    --------
    >>> error = OptionError("Pass ", Keyword("channel_axis", 2), ".")
    >>> error.option, str(error)
    ('channel_axis', 'Pass channel_axis=2.')
    """

    @property
    def option(self) -> str | None:
        """The name of the first option mentioned."""
        return next((part.name for part in self.args if isinstance(part, Keyword)), None)

    def spelled(self, spell: Callable[[Keyword], str]) -> str:
        """Return the message with each option written by `spell`."""
        return "".join(spell(part) if isinstance(part, Keyword) else part for part in self.args)

    def __str__(self) -> str:
        return self.spelled(str)
