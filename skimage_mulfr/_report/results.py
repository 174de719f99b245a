"""What the report is given: plain values, which it only lays out."""

from collections.abc import Callable
from typing import Any, NamedTuple

# A row of results, or any other record that goes into JSON as it is.
Entry = dict[str, Any]


class Evidence(NamedTuple):
    """One frame of a pair and its scores by window. Arrays have axes (channel, *spatial).

    They may be lazy. The mask has one channel, and is None if there is none.
    """

    ref: Any
    dist: Any
    mask: Any
    window_map: Any
    window: tuple[int, ...]
    data_range: float


# Returns the evidence for the row with this index, or raises ValueError if its files are gone.
Inspect = Callable[[int], Evidence]


def is_flat(row: Entry) -> bool:
    """Return whether both images are nearly flat and nearly equal, so the score means nothing."""
    return "flat" in row["flags"]


def is_flagged(row: Entry) -> bool:
    """Return whether the output's contrast or brightness is off."""
    return bool(row["flags"]) and not is_flat(row)
