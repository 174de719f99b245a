"""Values as text that is safe to show, wherever it came from."""

import math
import re
from collections.abc import Sequence
from typing import Any

# Control codes drive terminals, direction marks reorder a line, and surrogates (undecodable
# bytes in a file name) cannot be encoded.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)

MISSING = "-"


def printable(text: object, *, keep: str = "") -> str:
    r"""Return `text` with its control characters, other than those in `keep`, spelled out.

    Examples
    --------
    >>> print(printable("café\x1b[2J.png"))
    café\x1b[2J.png
    """
    return _UNPRINTABLE.sub(lambda m: m[0] if m[0] in keep else ascii(m[0])[1:-1], str(text))


def number(value: float | None, spec: str = ".5f") -> str:
    """Return a number for a table, or a dash if there is none."""
    return MISSING if value is None or math.isnan(value) else format(value, spec)


def interval(entry: dict[str, Any], key: str, spec: str = ".5f") -> str:
    """Return the interval that `entry` holds under ``{key}_low`` and ``{key}_high``."""
    low, high = entry[f"{key}_low"], entry[f"{key}_high"]
    return MISSING if low is None else f"[{low:{spec}}, {high:{spec}}]"


def counted(count: int, noun: str) -> str:
    """Return "1 pair" or "2 pairs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Sequence[str], most: int = 3) -> str:
    """Return the first names as a list in words.

    Examples
    --------
    >>> some("a"), some("abc"), some("abcde")
    ('a', 'a, b and c', 'a, b, c and 2 more')
    """
    words = [*names[:most], *[f"{len(names) - most:,} more"] * (len(names) > most)]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def p_text(p_value: float | None) -> str:
    """Return a p-value as papers print it."""
    return "< 0.001" if p_value is not None and p_value < 0.001 else number(p_value, ".3f")
