"""The output has another exposure or a colour cast: a gain and an offset in each channel."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from ...._backends.choose import choose_backend
from ...._definition.errors import Keyword
from ...._definition.pair import Pair
from ...._definition.types import Array, Namespace
from ..arrays import bulk_range, real_type
from ..contract import Cause, PairView

# A value has full weight up to so many times the range of most values from their line, and none
# from twice as far.
_REACH = 3
# Up to this correlation, most values rule out no gain.
_WEAK = 0.25


class _Bulk(NamedTuple):
    """By channel: the centre of most values, and the least and greatest gain that they allow."""

    ref: np.ndarray
    dist: np.ndarray
    least: np.ndarray
    greatest: np.ndarray
    reach: np.ndarray

    def weights(self, ref: Array, dist: Array) -> Array:
        """Hampel's weights, which leave a pair without outliers to plain least squares."""
        x, y, least, greatest, reach = (_by_channel(each, ref) for each in self)
        off = [ref - x - gain * (dist - y) for gain in (least, greatest)]
        beyond = np.maximum(np.minimum(*off), -np.maximum(*off))
        return (2 - beyond / reach).clip(0, 1)


@dataclass
class Exposure(Cause):
    """For each channel, ``gain * dist + offset`` is the reference, by reweighted least squares."""

    gain: np.ndarray
    offset: np.ndarray
    sentence: str
    # It is kept if there are outliers.
    bulk: _Bulk | None
    option = Keyword("match_exposure", True)

    @classmethod
    def fit(cls, view: PairView) -> Self:
        bulk = _Bulk(*np.transpose(list(map(_bulk, *view.samples()))))
        backend, _ = choose_backend([view.ref, view.dist, None], 1, on_host=True)
        (ref, ours), (dist, theirs) = backend.adopt(view.ref), backend.adopt(view.dist)
        mask = None if view.mask is None else backend.adopt(view.mask)[0][None, None]
        hidden = tuple(each[None] for each in (ours, theirs) if each is not None)
        ones, zeros = (1,) * len(view.shape), (0,) * len(view.shape)
        pair = Pair(ref[None], dist[None], ones, zeros, view.shape, view.white, mask, hidden)
        tiles = backend.survey(pair, partial(_sums, bulk=bulk, has_alpha=view.has_alpha))
        total, x, y, xy, yy, outliers = np.sum(tiles, axis=0)
        mean_x, mean_y = np.array([x, y]) / np.where(total > 0, total, 1)
        shared, spread = xy - x * mean_y, yy - y * mean_y
        # A negative is no exposure: it gets a gain of 0, like an output that shows nothing.
        gain = np.maximum(shared, 0) / np.where(spread > 1e-12 * yy, spread, np.inf)
        levels = bulk.ref + mean_x
        offset = levels - gain * (bulk.dist + mean_y)
        sentence = _sentence(gain, offset, levels, view)
        return cls(gain, offset, sentence, bulk if outliers.any() else None)

    def undo(self, view: PairView) -> PairView:
        ref, dist = view.ref[: view.colours], view.dist[: view.colours]
        real = np.result_type(real_type(ref), real_type(dist))
        gain, offset = (_by_channel(each.astype(real), dist) for each in (self.gain, self.offset))
        with np.errstate(invalid="ignore", over="ignore"):  # What a mask hides may be anything.
            # Premultiplied colours have an offset only where they are seen.
            matched = dist * gain + offset * (view.dist[-1:] / view.white if view.has_alpha else 1)
            if self.bulk is not None:  # A mark for no data, which both have, stays what it is.
                is_mark = (ref == dist) * (1 - self.bulk.weights(ref, dist))
                matched = matched * (1 - is_mark) + dist * is_mark
        return view.with_colours(matched)

    def __str__(self) -> str:
        return self.sentence


def _sentence(gain: np.ndarray, offset: np.ndarray, levels: np.ndarray, view: PairView) -> str:
    """Say what the output did to the reference's contrast, and to its mean `levels`."""
    gain = 1 / np.where(gain > 0, gain, np.inf)
    grey = levels.mean() if view.is_rgb else levels
    moves = (grey - offset) * gain - grey
    decimals = max(2 - math.floor(math.log10(view.white)), 0)
    # One line for all channels keeps grey grey.
    if view.is_rgb and np.ptp(moves) > max(*np.abs(moves), abs(gain.mean() - 1) * grey) / 2:
        red, green, blue = (f"{move:+z.{decimals}f}" for move in moves)
        return f"there is a colour cast (red {red}, green {green}, blue {blue})"
    if view.is_rgb:
        gain, moves = gain.mean(keepdims=True), moves.mean(keepdims=True)
    gains = ", ".join(f"{each:.3g}" for each in gain)
    shifts = ", ".join(f"{move:+z.{decimals}f}" for move in moves)
    return f"the exposure differs (contrast × {gains}; brightness {shifts})"


def _bulk(ref: np.ndarray, dist: np.ndarray) -> tuple[float, ...]:
    """One channel's `_Bulk`. The true gain lies between the two regressions (Frisch's bounds)."""
    if not ref.size:
        return 0, 0, 0, 0, np.inf
    (low, high), (own_low, own_high) = bulk_range(ref), bulk_range(dist)
    inside = np.abs(ref - (low + high) / 2) <= high - low
    inside &= np.abs(dist - (own_low + own_high) / 2) <= own_high - own_low
    if inside.sum() < 2:
        return low, own_low, 0, 0, np.inf
    ref, dist = ref[inside], dist[inside]
    (of_ref, shared), (_, of_dist) = np.cov(ref, dist)
    # A weak correlation, as in the dark between a few stars, says nothing of the stars.
    firm = (shared - _WEAK * math.sqrt(of_ref) * math.sqrt(of_dist)) / (1 - _WEAK)
    if not (firm > 0 and high > low and np.ptp(dist)):
        return ref.mean(), dist.mean(), 0, 0, np.inf
    return ref.mean(), dist.mean(), shared / of_dist, of_ref / firm, _REACH * (high - low)


def _sums(tile: Pair, xp: Namespace, bulk: _Bulk, has_alpha: bool) -> np.ndarray:
    """By channel, about the bulk's centre: the sums of 1, ref, dist, both, dist² and outliers."""
    ref, dist = (image.reshape(tile.channels, -1).astype(float, order="C") for image in tile[:2])
    counted = np.isfinite(ref).all(axis=0) & np.isfinite(dist).all(axis=0)
    counted &= True if (valid := tile.valid()) is None else valid.reshape(-1)
    if not counted.all():
        ref, dist = (np.compress(counted, image, axis=1) for image in (ref, dist))
    cover = dist[-1:] / tile.data_range if has_alpha else np.ones_like(dist[:1])
    ref, dist = ref[: len(bulk.ref)], dist[: len(bulk.ref)]
    weights = bulk.weights(ref, dist)
    ref, dist = ref - bulk.ref[:, None] * cover, dist - bulk.dist[:, None] * cover
    by_cover, by_dist = weights * cover, weights * dist
    products = (by_cover, cover), (by_cover, ref), (by_cover, dist), (by_dist, ref), (by_dist, dist)
    return np.array([*(np.vecdot(*each) for each in products), (weights < 1).sum(axis=1)])


def _by_channel(values: np.ndarray, image: Array) -> np.ndarray:
    return values.reshape(-1, *[1] * (image.ndim - 1))
