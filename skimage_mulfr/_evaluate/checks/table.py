"""The table of checks, for damage that a score of the whole picture forgives or averages away.

A check compares one column of a row with a limit. An entry in `CHECKS` is all that it needs: it
can then be set with `fail_under`, and is shown and explained in every output.
"""

from collections.abc import Callable
from typing import NamedTuple

from ..._report.results import Entry


class Check(NamedTuple):
    """A column, and the limit that it has unless the user sets one.

    Attributes
    ----------
    name : str
        The flag of a row that misses the limit.
    sign : int
        1 if the limit is the least value that passes, and -1 if it is the greatest.
    meaning : str
        What the flag says of any pair.
    finding : callable
        Returns what it says of one row.
    joins : str
        It decides the verdict once there is a limit on a column whose name starts with this.
    """

    name: str
    column: str
    limit: float
    sign: int
    meaning: str
    finding: Callable[[Entry], str]
    joins: str = "rp2"


def _local(row: Entry) -> str:
    count = row.get("flagged_frames", 0)
    others = f", the worst of {count:,} such frames" * (count > 1)
    return f"the region at {row['local_place']} is damaged{others}"


def _tone(row: Entry) -> str:
    channel = row["tone_channel"]
    return f"the {channel} is off" if channel in ("colour", "brightness") else f"{channel} is off"


LOCAL = Check(
    "local", "rp2_local", 0.5, 1, "a region or frame has far more error than the rest", _local
)
CHECKS = [
    LOCAL,
    Check(
        "tone",
        "tone_error",
        # Studio range mistaken for full range is 0.044, and a shift of 10 levels in 255 is 0.039.
        0.04,
        -1,
        "brightness, contrast or colour changed over the whole picture",
        _tone,
    ),
    Check(
        "share",
        "scored_share",
        # Cutting 8 pixels from each side of a picture of 256 leaves 0.88.
        0.8,
        1,
        "the output lacks much of the reference, which was left out of every score",
        lambda row: f"only {row['scored_share']:.1%} of the reference has output to compare",
        joins="",
    ),
]
