"""Say why a pair failed. Nothing here runs for a pair that passes."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from ..._definition.errors import Keyword
from ..._files.alignment.align import AlignedPair
from ..._files.picture import FileError
from ..._files.video.planes import Subsampled
from ..run.cases import Case
from ..run.frame import Frame
from ..run.frame_pool import FramePool
from ..run.load import video_frames
from ..run.prepare import cause_view
from ..settings import Settings
from .arrays import lattice
from .contract import Cause, PairView
from .kinds.channel_order import ChannelOrder
from .kinds.moved import Moved
from .naming import CAUSES, CAUSES_IN_TIME, Diagnosis, best_cause, excerpt

# Timing is judged on so many frames, starting so many before the first bad one, and on so many
# pixels of each.
_FRAMES, _LEAD_IN, _PIXELS = 150, 30, 2**11


class Glimpses:
    """A few pixels of each of a run of frames."""

    def __init__(self) -> None:
        self.numbers: list[int] = []
        self._pixels: list[np.ndarray] = []

    def add(self, pair: AlignedPair) -> None:
        """Take in the next frame, unless there are enough or its size has changed."""
        if len(self.numbers) < _FRAMES:
            if isinstance(pair.ref, Subsampled):  # Its chroma need not be enlarged.
                ref, dist = pair.ref.planes[0], pair.dist.planes[0]
                pair = replace(pair, ref=ref, dist=dist, channel_axis=None)
            view = cause_view(pair)
            ref, dist = view.cut(lattice(view.shape, _PIXELS)).greys()
            if not self._pixels or self._pixels[0].shape[1] == ref.size:
                self._pixels.append(np.reshape([ref, dist + 0 * ref], (2, -1)))
                self.numbers.append(pair.frame_number or 0)

    def cause(self, bad: Sequence[int]) -> Diagnosis | None:
        """Return what is wrong with the timing of the `bad` frames."""
        if len(self.numbers) < 2:
            return None
        # Frames that were matched by time may have gaps between them.
        numbers = np.arange(self.numbers[0], self.numbers[-1] + 1)
        held = np.searchsorted(self.numbers, numbers, "right") - 1
        ref, dist = np.stack(self._pixels, axis=1)[:, None, held]
        region = np.broadcast_to(np.isin(numbers, bad)[:, None], ref.shape[1:])
        return best_cause(PairView(ref, dist, None, (int(numbers[0]), 0)), CAUSES_IN_TIME, [region])


def diagnose(
    case: Case,
    settings: Settings,
    pool: FramePool,
    piped: Glimpses | None,
    whole: bool,
    local: bool,
) -> str | None:
    """Return the cause of the error in the `whole` pair, or else in the `local` worst region.

    `piped` holds the first frames of a video that cannot be read again.
    """
    frame = pool.worst_frame
    if whole and frame.source.is_mislabelled:
        option = settings.spell(Keyword("ignore_profiles", True))
        return f"the colour profile was dropped or changed, but not the values; use {option}"
    in_frame = _in_frame(frame, whole, local)
    in_time = _in_time(case, settings, pool, piped) if frame.source.tallies else None
    # In a pan, a late frame looks moved. A move must explain it far better to be believed.
    if in_time and not (in_frame and 2 * in_frame.left + 0.05 < in_time.left):
        return _advice(in_time.cause, settings)
    if in_frame is None:
        return None
    cause = in_frame.cause
    if isinstance(cause, Moved):  # The seams of an excerpt bias its size.
        cause = Moved.fit(cause_view(frame.source)) or cause
    return _advice(cause, settings, "" if frame.index is None else f" in frame {frame.index}")


def diagnose_length(case: Case, settings: Settings, pool: FramePool, piped: Glimpses | None) -> str:
    """Return what to say of two videos with different numbers of frames."""
    if found := _in_time(case, settings, pool, piped):
        return _advice(found.cause, settings)
    return f"use {settings.spell(Keyword('align', True))} to score the frames that they share"


def _in_time(
    case: Case, settings: Settings, pool: FramePool, piped: Glimpses | None
) -> Diagnosis | None:
    """Read a video again from where it went wrong."""
    losses = dict(zip(pool.numbers, np.maximum(1 - np.array(pool.curve), 1e-3), strict=True))
    bar = (min(losses.values(), default=1) * max(losses.values(), default=1)) ** 0.5
    if not (bad := [number or 0 for number, loss in losses.items() if loss >= 0.999 * bar]):
        return None
    if (glimpses := piped) is None:
        glimpses, every = Glimpses(), replace(settings.steps, frames=None)
        again = video_frames(case, replace(settings, steps=every), max(bad[0] - _LEAD_IN, 0))
        with closing(again), suppress(FileError):  # The lengths may be what failed.
            for prepared in islice(again, _FRAMES):
                glimpses.add(prepared.pair)
    return glimpses.cause(bad)


def _in_frame(frame: Frame, whole: bool, local: bool) -> Diagnosis | None:
    view, white = cause_view(frame.source), float(frame.details.data_range)
    view, region = excerpt(replace(view, white=white), frame.survey.worst.box)
    regions = [None] * whole + [region] * local
    with np.errstate(all="ignore"):
        if not (planes := frame.source.planes):
            return best_cause(view, CAUSES, regions)
        ref, dist = planes.to_rgb(view.ref, white), planes.to_rgb(view.dist, white)
        shown = replace(view, ref=ref, dist=dist, for_viewing=True, is_ycbcr=False)
        found = best_cause(view, [ChannelOrder], regions), best_cause(shown, CAUSES, regions)
    return min(filter(None, found), key=lambda named: named.left, default=None)


def _advice(cause: Cause, settings: Settings, where: str = "") -> str:
    """Return the sentence of `cause`, with the option that would undo it."""
    if (option := cause.option) is None:
        return f"{cause}{where}"
    given: Any = getattr(settings.steps, option.name, settings.offset)
    if type(option.value) is int:  # The pair may be cropped or offset already.
        option = Keyword(option.name, given + option.value)
    elif given is True or option.value in (given or ()):
        return f"{cause}{where}"
    return f"{cause}{where}; use {settings.spell(option)}"
