"""One pair to one row."""

import math
import threading
from concurrent.futures import CancelledError
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from .._files.picture import FileError
from .._files.video import LengthError
from .._report.results import Entry
from .cases import Case
from .choice import score_name
from .frame import naming_frame
from .load import Reference, frames
from .pool import FramePool
from .settings import Settings


class Scored(NamedTuple):
    """A row, and whether its reference was made for viewing."""

    row: Entry
    for_viewing: bool


def score_case(
    case: Case, settings: Settings, reference: Reference, stop: threading.Event | None
) -> Scored:
    """Return the row of `case`. Setting `stop` abandons a video between two frames."""
    pool = FramePool(settings.metrics)
    try:
        with closing(frames(case, settings, reference)) as series:
            for frame in series:
                if stop is not None and stop.is_set():
                    raise CancelledError
                with naming_frame(frame.index):
                    pool.add(frame)
    except LengthError as error:
        causes = (f"; {text}" for text in pool.timing.findings().values())
        raise FileError(*error.args, *causes) from None
    if not pool.curve:
        raise ValueError("there are no frames to compare")

    size = case.dist.stat().st_size if isinstance(case.dist, Path) and case.dist.is_file() else None
    coded = size if frame.source.reels is None else frame.source.reels[1].size
    pixels = math.prod(frame.comparison.pair.dist.shape[2:]) * len(pool.curve)
    row = case.names | pool.values(frame) | {"features": score_name(frame.options)}
    row |= {"bytes": size, "bpp": None if coded is None else 8 * coded / pixels}
    return Scored(row | case.columns, frame.source.for_viewing)
