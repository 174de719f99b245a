"""What the report is given: plain values, which it only lays out."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

# A row of results, or any other record that goes into JSON as it is.
Entry = dict[str, Any]

# Rankings count no more decibels than this, so an exact copy is a win of a finite size.
DECIBEL_CAP = 100.0


def shown_parts(summary: Entry) -> list[Entry]:
    """Return the run's own comparison, unless it covers one score alone, then each data set's."""
    return [summary] * (not summary["limited_to"]) + summary["sets"]


class ShownPair(NamedTuple):
    """One frame of a pair and its scores by window. Arrays have axes (channel, *spatial).

    They may be lazy. The mask has one channel, and is None if there is none. With `has_alpha`,
    the channels are premultiplied RGB, then alpha.

    Attributes
    ----------
    channel_map : callable
        Returns the scores by window of one channel alone, against that channel's own contrast.
    is_plain : bool
        Whether it is a picture for viewing that has no flag and no dim channel.
    origin : tuple of int
        Where the first pixel lies in the reference's file.
    focus : tuple of slice or None
        The region that a check found destroyed.
    channel : int or None
        The channel to show first, or None for all in one picture.
    """

    ref: Any
    dist: Any
    mask: Any
    window_map: Any
    window: tuple[int, ...]
    data_range: float
    channel_map: Callable[[int], Any]
    has_alpha: bool
    is_plain: bool
    origin: tuple[int, ...]
    focus: tuple[slice, ...] | None
    channel: int | None


class PairReader(Protocol):
    """Reads the pair of a row again. It raises ValueError if the files are gone."""

    def frames_to_show(self, index: int) -> dict[int | None, str]:
        """Return the frames that tell most, each with a word for why. A still has only None."""

    def shown_pair(self, index: int, frame: int | None) -> ShownPair:
        """Return one frame of the row with this index."""
