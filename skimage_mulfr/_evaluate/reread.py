"""Read scored pairs again, for pictures of them."""

import threading
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import cache

from .._definition.options import Options
from .._definition.types import Array
from .._metric.comparison import check_pair
from .._metric.details import affordable_columns, details_of
from .._report.results import Entry, Evidence
from .cases import Case
from .frame import Frame
from .load import Reference, frames
from .settings import Settings

# The least window of a map for which the run's own would take too much memory.
_COARSE_WINDOW = 8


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
        worst = row["worst_frames"][0]
        flagged = row["flagged_frame"]
        if flagged is None:
            return {worst: "worst"}
        return {worst: "flagged"} if flagged == worst else {flagged: "flagged", worst: "worst"}

    def evidence(self, index: int, frame: int | None) -> Evidence:
        """Read and measure one frame of a row's pair."""
        with closing(self._frames(index, frame or 0)) as series:
            if (found := next(series, None)) is None:
                raise ValueError(f"{self._rows[index]['dist']} has changed since it was scored")
        checked, details = found.comparison, found.details
        sides = zip(checked.pair.window, checked.pair.stop, strict=True)
        window = tuple(max(size, min(_COARSE_WINDOW, n)) for size, n in sides)
        table, can_coarsen = details._found.x, window != checked.pair.window
        # Lazy tables exist whatever their size.
        if table is None or (can_coarsen and table.shape[1] > affordable_columns(checked)):
            checked = checked._replace(pair=checked.pair._replace(window=window))
            details = details_of(checked)
        pair, row = checked.pair, self._rows[index]
        local = checked.axes.arrange(details.window_map, checked.backend.xp)
        # What a masked array hides, such as -9999, must not set the pictures' black and white.
        valid = pair.valid(checked.backend.xp) if pair.hidden else pair.mask
        mask = None if valid is None else valid[0]
        images = [pair.ref[0], pair.dist[0]]
        if (planes := found.source.planes) is not None:
            images = [planes.to_rgb(image, pair.data_range) for image in images]

        workers = checked.options.workers

        @cache
        def channel_map(channel: int) -> Array:
            ref, dist = (image[channel] for image in images)
            inside = None if mask is None else mask[0]
            alone = Options(pair.window, data_range="auto", nan_policy="omit", workers=workers)
            return details_of(check_pair(ref, dist, inside, alone)).window_map

        is_there, ends = row.get("local_frame") == frame, row["local_box"]
        return Evidence(
            images[0],
            images[1],
            mask,
            local[0],
            pair.window,
            pair.data_range,
            channel_map,
            found.source.has_alpha,
            found.source.for_viewing and not row["flags"],
            tuple(map(slice, ends[::2], ends[1::2]))
            if is_there and "local" in row["flags"]
            else None,
            row["local_channel"] if is_there and (row["flags"] or pair.channels != 3) else None,
        )

    def _frames(self, index: int, start: int) -> Generator[Frame]:
        name = self._rows[index]["ref"]
        if getattr(self._last, "name", None) != name:
            self._last.name, self._last.reference = name, Reference()
        return frames(self._cases[index], self._settings, self._last.reference, start)
