"""One pair to one row."""

import math
import threading
from concurrent.futures import CancelledError
from contextlib import closing
from pathlib import Path

from .._report.results import Entry
from .cases import Case
from .frame import naming_frame
from .load import Reference, frames
from .pool import FramePool
from .settings import Settings


def score_case(
    case: Case, settings: Settings, reference: Reference, stop: threading.Event | None
) -> Entry:
    """Return the row of `case`. Setting `stop` abandons a video between two frames."""
    pool = FramePool(settings.metrics)
    with closing(frames(case, settings, reference)) as series:
        for frame in series:
            if stop is not None and stop.is_set():
                raise CancelledError
            with naming_frame(frame.index):
                pool.add(frame)
    if not pool.curve:
        raise ValueError("there are no frames to compare")

    size = case.dist.stat().st_size if isinstance(case.dist, Path) and case.dist.is_file() else None
    pixels = math.prod(frame.comparison.pair.dist.shape[2:]) * len(pool.curve)
    row = case.names | pool.values() | ({} if frame.index is None else pool.frames())
    return row | {"bytes": size, "bpp": None if size is None else 8 * size / pixels} | case.columns
