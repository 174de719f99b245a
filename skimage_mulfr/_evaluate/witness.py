"""Read scored pairs again, for pictures of them."""

import math
import threading
from collections.abc import Generator, Sequence
from contextlib import closing

from .._report.results import Entry, Evidence, is_flagged
from .cases import Case
from .flags import check_frame
from .frame import Frame
from .load import Reference, frames
from .settings import Settings

# The column that says how grave a flag is.
_MEASURES = {"gain": "contrast_gain", "shift": "brightness_shift"}


class Rereader:
    """The report's `Witness`. Each thread keeps the reference that it decoded last."""

    def __init__(self, rows: Sequence[Entry], cases: Sequence[Case], settings: Settings) -> None:
        self._rows, self._cases, self._settings = rows, cases, settings
        self._last = threading.local()

    def frames_to_show(self, index: int) -> dict[int | None, str]:
        """Return the flagged frame, whose score may well be high, then the worst."""
        row = self._rows[index]
        if "frames" not in row:
            return {None: ""}
        worst = next(iter(row["worst_frames"]), 0)
        flagged = self._flagged_frame(index) if is_flagged(row) else None
        if flagged is None:
            return {worst: "worst"}
        return {worst: "flagged"} if flagged == worst else {flagged: "flagged", worst: "worst"}

    def evidence(self, index: int, frame: int | None) -> Evidence:
        """Read and measure one frame of a row's pair."""
        with closing(self._frames(index, frame or 0)) as series:
            if (found := next(series, None)) is None:
                raise ValueError(f"{self._rows[index]['dist']} has changed since it was scored")
        checked, pair = found.comparison, found.comparison.pair
        local = checked.axes.arrange(found.details.window_map, checked.backend.xp)
        # What a masked array hides, such as -9999, must not set the pictures' black and white.
        valid = pair.valid(checked.backend.xp) if pair.hidden else pair.mask
        mask = None if valid is None else valid[0]
        arrays = pair.ref[0], pair.dist[0], mask, local[0]
        return Evidence(*arrays, pair.window, pair.data_range, found._has_alpha)

    def _flagged_frame(self, index: int) -> int | None:
        """The first flagged frame that has the gain or the shift which the row gives."""
        row = self._rows[index]
        keys = [_MEASURES[flag] for flag in row["flags"] if flag in _MEASURES]
        with closing(self._frames(index, 0)) as series:
            for frame in series:
                own = check_frame(frame)
                same = (math.isclose(own[key] or 0, row[key] or 0, rel_tol=1e-4) for key in keys)
                if is_flagged(own) and (not keys or any(same)):
                    return frame.index
        return None

    def _frames(self, index: int, start: int) -> Generator[Frame, None, None]:
        name = self._rows[index]["ref"]
        if getattr(self._last, "name", None) != name:
            self._last.name, self._last.reference = name, Reference()
        return frames(self._cases[index], self._settings, self._last.reference, start)
