"""One pair to one row."""

import math
import threading
from concurrent.futures import CancelledError
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ..._files.picture import FileError
from ..._files.video.frame_pairing import LengthError
from ..._files.video.sources import is_pipe
from ..._report.results import Entry
from ..causes.diagnosis import Glimpses, diagnose, diagnose_length
from ..causes.kinds.exposure import Exposure
from ..causes.kinds.late import Late
from ..causes.kinds.moved import Moved
from ..checks.table import LOCAL
from ..checks.thresholds import flags_of, missed_limits
from ..metrics.table import METRICS
from ..settings import Settings
from ..summary.curves import given_rate
from .cases import Case
from .choice import score_name
from .columns import MEASURED
from .frame import Frame, naming_frame
from .frame_pool import FramePool
from .load import Reference, frames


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
    # A pipe cannot be read again to see what is wrong with its timing.
    sources = [path for path in (case.ref, case.dist) if isinstance(path, Path)]
    is_piped = any(is_pipe(path) and path not in settings.sources.spools for path in sources)
    piped = Glimpses() if is_piped else None
    try:
        with closing(frames(case, settings, reference)) as series:
            for frame in series:
                if stop is not None and stop.is_set():
                    raise CancelledError
                with naming_frame(frame.index):
                    pool.add(frame)
                if piped:
                    piped.add(frame.source)
    except LengthError as error:
        raise FileError(*error.args, "; ", diagnose_length(case, settings, pool, piped)) from None
    if not pool.curve:
        raise ValueError("there are no frames to compare")

    size = case.dist.stat().st_size if isinstance(case.dist, Path) and case.dist.is_file() else None
    tally = frame.source.tallies and frame.source.tallies[1]
    # The bits of frames that were not read, or of items that were not scored, are unknown.
    is_whole = tally.is_whole if tally else not settings.steps.frames
    coded = (tally.size if tally else size) if is_whole else None
    count = tally.frames if tally else len(pool.curve)
    pixels = (frame.source.area or math.prod(frame.comparison.pair.dist.shape[2:])) * count
    row = case.names | pool.values(frame, settings.limit_of(LOCAL))
    row["features"] = score_name(frame.options)
    bpp = None if coded is None else 8 * coded / pixels
    sizes = {"bytes": size, "bpp": bpp}
    row |= flags_of(row | sizes, settings)
    whole = bool(missed_limits(row, settings) or {"tone"} & {*row["flags"]} - settings.waived)
    local = LOCAL.name in row["flags"]
    row["cause"] = diagnose(case, settings, pool, piped, whole, local) if whole or local else None
    row |= _corrections(pool.worst_frame, settings)
    row |= sizes | {"notes": list(frame.source.notes)}
    taken = MEASURED.union(*(metric.columns for metric in [*METRICS, *settings.metrics]))
    row |= {f"input_{key}" if key in taken else key: cell for key, cell in case.columns.items()}
    return Scored(row, given_rate(case.columns, pixels, bpp))


def _corrections(frame: Frame, settings: Settings) -> Entry:
    """Return the columns that say what was undone. Of a batch, they are the worst item's."""
    # Exposure differs from frame to frame, and has columns of its own.
    found: Entry = {"corrections": [str(c) for c in frame.undone if not isinstance(c, Exposure)]}
    if settings.steps.align:
        shifts = (cause.shift.tolist() for cause in frame.undone if isinstance(cause, Moved))
        found["align_shift"] = next(shifts, [0.0] * len(frame.details._job.pair.window))
        if frame.source.tallies:
            found["align_offset"] = next((c.lag for c in frame.undone if isinstance(c, Late)), 0)
    return found
