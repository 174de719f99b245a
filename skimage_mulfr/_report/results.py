"""What the report is given: plain values, which it only lays out."""

from typing import Any, NamedTuple, Protocol

# A row of results, or any other record that goes into JSON as it is.
Entry = dict[str, Any]

# Rankings count no more decibels than this, so an exact copy is a win of a finite size.
DECIBEL_CAP = 100.0


def shown_parts(summary: Entry) -> list[Entry]:
    """Return the run's own comparison, unless it covers one score alone, then each data set's."""
    return [summary] * (not summary["limited_to"]) + summary["sets"]


class Evidence(NamedTuple):
    """One frame of a pair and its scores by window. Arrays have axes (channel, *spatial).

    They may be lazy. The mask has one channel, and is None if there is none. With `has_alpha`,
    the channels are premultiplied RGB, then alpha. `focus` is the middle of a destroyed region.
    """

    ref: Any
    dist: Any
    mask: Any
    window_map: Any
    window: tuple[int, ...]
    data_range: float
    has_alpha: bool = False
    focus: tuple[int, ...] | None = None
    focus_channel: int | None = None


class Witness(Protocol):
    """Reads the pair of a row again. It raises ValueError if the files are gone."""

    def frames_to_show(self, index: int) -> dict[int | None, str]:
        """Return the frames that tell most, each with a word for why. A still has only None."""

    def evidence(self, index: int, frame: int | None) -> Evidence:
        """Return one frame of the row with this index."""
