"""Values as text that is safe to show, wherever it came from."""

import math
import re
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
