"""One pair to one row."""

import math
import threading
from concurrent.futures import CancelledError
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._definition.errors import Keyword, OptionError
from .._files.picture import FileError
from .._files.video import LengthError
from .._report.results import Entry
from .cases import Case
from .choice import score_name
from .columns import MEASURED
from .curves import given_rate
from .frame import Frame, naming_frame
from .load import Reference, frames
from .metrics import METRICS
from .pool import FramePool
from .settings import Settings

# An output that follows its reference as closely as this may differ only in exposure.
EXPOSURE_CORRELATION = 0.7

Advice = tuple[str | Keyword, ...]


class Scored(NamedTuple):
    """A row, whether its reference was made for viewing, and its bits per pixel on a curve.

    `with_preset` is the row that a picture for viewing had before a mixed run scored it again.
    """

    row: Entry
    for_viewing: bool
    rate: float | None
    with_preset: Entry | None = None


def score_case(
    case: Case, settings: Settings, reference: Reference, stop: threading.Event | None
) -> Scored:
    """Return the row of `case`. Setting `stop` abandons a video between two frames."""
    is_auto = (case.data_range or settings.options.data_range) == "auto"

    def channels(frame: Frame) -> list[float]:
        return frame.channel_scores(own_ranges=is_auto and not frame.source.for_viewing)

    pool, is_exposure = (
        FramePool(settings.metrics, channels if settings.per_channel else None),
        False,
    )
    try:
        with closing(frames(case, settings, reference)) as series:
            for frame in series:
                if stop is not None and stop.is_set():
                    raise CancelledError
                with naming_frame(frame.index):
                    pool.add(frame)
                is_exposure = is_exposure or _is_exposure(frame)
    except LengthError as error:
        causes = (f"; {text}" for text in pool.timing.findings().values())
        raise FileError(*error.args, *causes, *_offset_advice(pool, settings)) from None
    if not pool.curve:
        raise ValueError("there are no frames to compare")

    size = case.dist.stat().st_size if isinstance(case.dist, Path) and case.dist.is_file() else None
    coded = size if frame.source.reels is None else frame.source.reels[1].size
    count = len(pool.curve) if frame.source.reels is None else frame.source.reels[1].frames
    pixels = (frame.source.area or math.prod(frame.comparison.pair.dist.shape[2:])) * count
    row = case.names | pool.values(frame) | {"features": score_name(frame.options)}
    bpp = None if coded is None else 8 * coded / pixels
    row |= {"bytes": size, "bpp": bpp, "notes": list(frame.source.notes)}
    _advise(row, ["offset"], _offset_advice(pool, settings), settings)
    if is_exposure:
        advice = " (if only its exposure differs, use ", Keyword("match_exposure", True), ")"
        _advise(row, ["erased", "gain"], advice, settings)
    taken = MEASURED.union(*(metric.columns for metric in [*METRICS, *settings.metrics]))
    row |= {f"input_{key}" if key in taken else key: cell for key, cell in case.columns.items()}
    return Scored(row, frame.source.for_viewing, given_rate(case.columns, pixels, bpp))


def _is_exposure(frame: Frame) -> bool:
    """Whether the contrast changed, but the scene is there in every channel that has one."""
    if frame.exposure is not None or "gain" not in frame.inspection.findings:
        return False
    before, after = frame.details.window_std
    # The slope is the ratio of the spreads only where the two images follow one another.
    both = np.array([frame.details.contrast_gain * before, after])[:, before > 0]
    return bool((both.min(axis=0) > EXPOSURE_CORRELATION * both.max(axis=0)).all())


def _offset_advice(pool: FramePool, settings: Settings) -> Advice:
    lag = pool.timing.lag
    return (" (use ", Keyword("offset", settings.offset + lag), ")") if lag else ()


def _advise(row: Entry, flags: list[str], advice: Advice, settings: Settings) -> None:
    """Add to the finding of the first of `flags` that is raised the option that would help."""
    if flag := next((flag for flag in flags if flag in row["flags"]), None):
        row["findings"][row["flags"].index(flag)] += OptionError(*advice).spelled(settings.spell)
