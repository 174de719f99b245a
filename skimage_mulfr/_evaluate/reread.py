"""Read scored pairs again, for pictures of them."""

import threading
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import cache

import numpy as np

from .._definition.options import Options
from .._definition.types import Array
from .._metric.comparison import check_pair
from .._metric.details.measure import affordable_columns, details_of
from .._report.results import Entry, ShownPair
from .checks.table import LOCAL
from .run.cases import Case
from .run.frame import Frame
from .run.load import Reference, frames
from .settings import Settings

# The least window of a map for which the run's own would take too much memory.
_COARSE_WINDOW = 8
# A channel with less than this share of another's contrast hardly shows in a colour picture.
_DIM = 1 / 8


class Rereader:
    """The report's `PairReader`. Each thread keeps the reference that it decoded last."""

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

    def shown_pair(self, index: int, frame: int | None) -> ShownPair:
        """Read and measure one frame of a row's pair."""
        with closing(self._frames(index, frame or 0)) as series:
            if (found := next(series, None)) is None:
                raise ValueError(f"{self._rows[index]['dist']} has changed since it was scored")
        return _shown_pair(found, self._rows[index])

    def _frames(self, index: int, start: int) -> Generator[Frame]:
        name = self._rows[index]["ref"]
        if getattr(self._last, "name", None) != name:
            self._last.name, self._last.reference = name, Reference()
        return frames(self._cases[index], self._settings, self._last.reference, start)


def _shown_pair(frame: Frame, row: Entry) -> ShownPair:
    checked, details = frame.comparison, frame.details
    sides = zip(checked.pair.window, checked.pair.stop, strict=True)
    window = tuple(max(size, min(_COARSE_WINDOW, n)) for size, n in sides)
    table, can_coarsen = details._found.x, window != checked.pair.window
    # Lazy tables exist whatever their size.
    if table is None or (can_coarsen and table.shape[1] > affordable_columns(checked)):
        checked = checked._replace(pair=checked.pair._replace(window=window))
        details = details_of(checked)
    pair, workers = checked.pair, checked.options.workers
    local = checked.axes.arrange(details.window_map, checked.backend.xp)
    # What a masked array hides, such as -9999, must not set the pictures' black and white.
    valid = pair.valid(checked.backend.xp) if pair.hidden else pair.mask
    mask = None if valid is None else valid[0]
    images = [pair.ref[0], pair.dist[0]]
    if (planes := frame.source.planes) is not None:
        images = [planes.to_rgb(image, pair.data_range) for image in images]

    @cache
    def channel_map(channel: int) -> Array:
        ref, dist = (image[channel] for image in images)
        alone = Options(window=pair.window, data_range="auto", nan_policy="omit", workers=workers)
        inside = None if mask is None else mask[0]
        return details_of(check_pair(ref, dist, inside, alone)).window_map

    origin = frame.source.origin or (0,) * len(pair.window)
    focus, (channel, has_dim) = None, _worst_channel(frame)
    if LOCAL.name in row["flags"] and row.get("local_frame") == frame.index:
        ends = np.reshape(row["local_box"], (-1, 2)) - np.array(origin)[:, None]
        focus = tuple(slice(*span) for span in ends.tolist())
        channel = channel if row["local_channel"] is None else row["local_channel"]
    return ShownPair(
        ref=images[0],
        dist=images[1],
        mask=mask,
        window_map=local[0],
        window=pair.window,
        data_range=pair.data_range,
        channel_map=channel_map,
        has_alpha=frame.source.has_alpha,
        is_plain=frame.source.for_viewing and not (row["flags"] or has_dim),
        origin=origin,
        focus=focus,
        channel=None if pair.channels == 1 or frame.source.has_alpha else channel,
    )


def _worst_channel(frame: Frame) -> tuple[int | None, bool]:
    """Return the channel to open on, by its error against its own contrast, and if any is dim."""
    if frame.source.planes is not None:
        return None, False
    variances = np.asarray(frame.details.pixel_std[0]) ** 2
    losses = frame.squared_errors / np.where(variances > 0, variances, np.inf)
    worst, is_dim = int(losses.argmax()), variances < _DIM**2 * variances.max()
    # Three channels are seen best in colour, unless that would hide the loss of one.
    in_colour = len(losses) == 3 and not (is_dim[worst] and losses[worst] >= 1)
    return None if in_colour else worst, bool(is_dim.any())
