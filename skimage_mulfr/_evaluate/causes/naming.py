"""Name the cause whose correction removes most of a pair's error."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .arrays import mean_square
from .contract import Cause, PairView
from .kinds.blur import Blur
from .kinds.border import Border
from .kinds.channel_order import ChannelOrder
from .kinds.erased import Erased
from .kinds.exposure import Exposure
from .kinds.flipped import Flipped
from .kinds.frozen import Frozen
from .kinds.gamma import Gamma
from .kinds.late import Late
from .kinds.moved import Moved
from .kinds.negative import Negative
from .kinds.noise import Noise
from .kinds.saturation import Saturation

# Of two that leave about the same error, the earlier and simpler is named.
CAUSES: list[type[Cause]] = [
    *(Erased, Negative, Flipped, ChannelOrder, Gamma, Exposure, Saturation),
    *(Moved, Border, Blur, Noise),
]
# These are given a clip, whose first spatial axis is time.
CAUSES_IN_TIME: list[type[Cause]] = [Late, Frozen]
_ABOUT_THE_SAME = 0.95
# So many values of a larger picture are looked at, and four times as many of a volume.
_EXCERPT = 2**19
# A mean squared error, in data ranges, that any coding may leave in a flat channel.
_CODING = (2 / 255) ** 2


class Diagnosis(NamedTuple):
    """A cause, and the share of the error that its correction leaves."""

    cause: Cause
    left: float


def best_cause(
    view: PairView, kinds: Iterable[type[Cause]], regions: Sequence[np.ndarray | None] = (None,)
) -> Diagnosis | None:
    """Return the cause of the error in the first of `regions` that has one. None is everywhere."""
    if not view.samples()[0].size:
        return None
    causes = [cause for kind in kinds if (cause := kind.fit(view)) is not None]
    for region in regions:
        part = replace(view, mask=region)
        error, best = _error(part), None
        for cause in causes if error else ():
            left = _error(mended := cause.undo(part)) / error
            is_better = best is None or left < _ABOUT_THE_SAME * best.left - 1e-6
            if is_better and left < cause.leaves and _is_sound(view, replace(mended, mask=None)):
                best = Diagnosis(cause, left)
        if best is not None:
            return best
    return None


def excerpt(view: PairView, region: Sequence[slice]) -> tuple[PairView, np.ndarray]:
    """Return a pair in memory, with NaN where it does not count, and a mask of `region` in it.

    Of a long axis it keeps the middle, the ends, the region and the region's mirror image, so that
    flips and borders still show. The seams do not count, so that small moves and blur do too.
    """
    sides = np.array(view.shape)
    reach, most = 1, _EXCERPT * 4 ** (len(sides) > 2) / len(view.ref)
    while np.minimum(sides, 8 * reach).prod() < most and reach < sides.max():
        reach += 1
    ref, dist, mask, inside = view.ref, view.dist, view.mask, np.array(True)
    counted = np.array(True)
    for axis, (side, span) in enumerate(zip(sides, region, strict=True)):
        index = np.arange(side)
        wanted = (index < reach) | (np.abs(index - side / 2) <= 2 * reach) | (side <= 10 * reach)
        wanted |= np.abs(index - (span.start + span.stop) / 2) <= reach / 2
        index = index[wanted | wanted[::-1]]
        if len(index) < side:
            ref, dist = np.take(ref, index, axis + 1), np.take(dist, index, axis + 1)
            mask = None if mask is None else np.take(mask, index, axis)
        seams = np.flatnonzero(np.diff(index) > 1) + 0.5
        is_clear = (np.abs(np.arange(len(index))[:, None] - seams) > reach / 6).all(axis=1)
        counted = np.logical_and.outer(counted, is_clear)
        inside = np.logical_and.outer(inside, (span.start <= index) & (index < span.stop))
    part = replace(view, ref=ref, dist=dist, mask=counted if mask is None else mask & counted)
    ref, dist = map(np.ascontiguousarray, part.loaded())
    ref, dist = (np.where(np.isfinite(image), image, np.nan) for image in (ref, dist))
    dist = np.where(np.asarray(part.mask), dist, np.nan)
    return replace(view, ref=ref, dist=dist, mask=None), inside


def _error(view: PairView) -> float:
    errors = view.ref - view.dist
    return mean_square(errors if view.mask is None else errors[:, view.mask])


def _is_sound(view: PairView, mended: PairView) -> bool:
    """Whether a correction suits the whole pair, and is no mere fit to some damage."""
    ref, dist = mended.samples()
    if not ref.size:
        return False
    before, after = np.square(np.subtract(*view.samples())), np.square(ref - dist)
    floor = _CODING * view.white**2 if view.for_viewing else 0
    # The best line through a blank output finds the mean, and that through a blot harms the rest.
    shows_scene = (after.mean(axis=1) <= ref.var(axis=1) / 2 + floor).all()
    is_harmless = all(
        middle(after.mean(axis=0)) <= 1.25 * middle(before.mean(axis=0)) + floor
        for middle in (np.mean, np.median)
    )
    return bool(shows_scene and is_harmless)
