"""One pair to one row."""

import math
import threading
from concurrent.futures import CancelledError
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from .._report.results import Entry
from .cases import Case
from .checks import LOCAL
from .choice import score_name
from .columns import MEASURED
from .curves import given_rate
from .frame import Frame, naming_frame
from .load import Reference, frames
from .metrics import METRICS
from .pool import FramePool
from .settings import Settings
from .thresholds import flags_of


class Scored(NamedTuple):
    """A row, and its bits per pixel on a curve."""

    row: Entry
    rate: float | None


def score_case(
    case: Case, settings: Settings, reference: Reference, stop: threading.Event | None
) -> Scored:
    """Return the row of `case`. Setting `stop` abandons a video between two frames."""
    is_auto = (case.data_range or settings.options.data_range) == "auto"

    def channels(frame: Frame) -> list[float]:
        return frame.channel_scores(own_ranges=is_auto and not frame.source.for_viewing)

    pool = FramePool(settings.metrics, channels if settings.per_channel else None)
    with closing(frames(case, settings, reference)) as series:
        for frame in series:
            if stop is not None and stop.is_set():
                raise CancelledError
            with naming_frame(frame.index):
                pool.add(frame)
    if not pool.curve:
        raise ValueError("there are no frames to compare")

    size = case.dist.stat().st_size if isinstance(case.dist, Path) and case.dist.is_file() else None
    coded = size if frame.source.reels is None else frame.source.reels[1].size
    count = len(pool.curve) if frame.source.reels is None else frame.source.reels[1].frames
    pixels = (frame.source.area or math.prod(frame.comparison.pair.dist.shape[2:])) * count
    row = case.names | pool.values(frame, settings.limit_of(LOCAL))
    row["features"] = score_name(frame.options)
    bpp = None if coded is None else 8 * coded / pixels
    row |= flags_of(row, settings)
    row |= {"bytes": size, "bpp": bpp, "notes": list(frame.source.notes)}
    taken = MEASURED.union(*(metric.columns for metric in [*METRICS, *settings.metrics]))
    row |= {f"input_{key}" if key in taken else key: cell for key, cell in case.columns.items()}
    return Scored(row, given_rate(case.columns, pixels, bpp))
