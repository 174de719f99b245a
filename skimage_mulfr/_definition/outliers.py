"""Values far from the rest of a picture: a sun in linear light, hot pixels, -9999 for no data.

They would swamp the sums, and so hide damage everywhere else. So their distance from the centre
goes through Hampel's redescending function, which has no step: it keeps what is near, and takes
what is further and further out back to the centre.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from .errors import Keyword, OptionError
from .measuring.planes import along
from .pair import Pair
from .types import Array, Namespace, Survey

# In data ranges from the centre. A value within the range is at most 1 from it, and -9999 is
# more than 3 from heights of up to 4,000 m.
FADE_START, FADE_END = 2.0, 3.0
# If this share of a picture's values fade, they are no outliers: the data range is too small.
MOST_OUTLIERS = 0.1
# In fewer values than this, the extremes are too large a part to be set aside.
LEAST_VALUES = 256
_SAMPLE = 4096

type Bulk = tuple[float, float]
type Concrete = Callable[[Array], np.ndarray]


def _faded(distance: Array, scale: float, xp: Namespace) -> Array:
    """Return Hampel's function of signed distances."""
    size = xp.clip(xp.abs(distance), max=FADE_END * scale)
    falling = (FADE_END * scale - size) * (FADE_START / (FADE_END - FADE_START))
    return xp.sign(distance) * xp.minimum(size, falling)


def tile_bulk(tile: Pair, xp: Namespace) -> Bulk:
    """Return the least maximum and the greatest minimum of the squares of 2 that are not flat."""
    low = high = tile.ref
    valid = tile.valid(xp)
    if valid is not None:
        low, high, valid = xp.broadcast_arrays(low, high, valid)
    for axis in [axis for axis in range(2, low.ndim) if low.shape[axis] > 1]:
        first, second = along(axis, slice(0, -1)), along(axis, slice(1, None))
        low, high = xp.minimum(low[first], low[second]), xp.maximum(high[first], high[second])
        valid = None if valid is None else valid[first] & valid[second]
    counted = low < high if valid is None else (low < high) & valid
    if not xp.any(counted):
        return math.inf, -math.inf
    return float(xp.min(high[counted])), float(xp.max(low[counted]))


def _tile_faded(centre: float, scale: float, tile: Pair, xp: Namespace) -> list[float]:
    values = tile.valid_values(0, xp)
    if 0 in values.shape:
        return [centre, centre]
    values = values if xp.isdtype(values.dtype, "real floating") else xp.astype(values, xp.float64)
    # Those that are near stay exactly as they are.
    is_near = xp.abs(values - centre) <= FADE_START * scale
    values = xp.where(is_near, values, centre + _faded(values - centre, scale, xp))
    return [float(xp.min(values)), float(xp.max(values))]


def faded_extremes(
    pair: Pair, low: float, high: float, bulks: Sequence[Bulk | None], survey: Survey
) -> tuple[float, float]:
    """Return the extremes of `ref`, which are `low` and `high`, once its outliers are faded.

    The scale is the span of its bulk, as a morphological opening and closing find it. Neither
    lone pixels, however many, nor flat areas, however large, take part in that. `bulks` has the
    `tile_bulk` of those tiles for which it is known.
    """
    if math.prod(pair.ref.shape) < LEAST_VALUES or low == high:
        return low, high
    bottoms, tops = zip((math.inf, -math.inf), *filter(None, bulks), strict=True)
    bottom, top = min(bottoms), max(tops)
    centre, scale = bottom / 2 + top / 2, top - bottom
    # Other tiles could only widen the bulk.
    if FADE_START * scale >= max(high - centre, centre - low):
        return low, high
    if None in bulks:
        return faded_extremes(pair, low, high, survey(pair, tile_bulk), survey)
    if not scale > 0:
        return low, high
    found = np.array(survey(pair, partial(_tile_faded, centre, scale)))
    return float(found.min()), float(found.max())


def _tile_sample(step: int, concrete: Concrete, tile: Pair, xp: Namespace) -> tuple[int, Array]:
    """Return a tile's first item, and a lattice of its values as (side, item, channel, n)."""
    lattice = (slice(None), slice(None), *[slice(0, None, step)] * len(tile.window))
    part = tile.map_arrays(lambda array: concrete(array[lattice]))
    values = np.array(np.broadcast_arrays(part.ref, part.dist), float)
    if (valid := part.valid()) is not None:
        np.copyto(values, np.nan, where=~valid)
    return tile.first_item, values.reshape(*values.shape[:3], -1)


def _sample(pair: Pair, survey: Survey, concrete: Concrete) -> np.ndarray:
    """Return about `_SAMPLE` pixels per item, as (side, item, channel, n), NaN where invalid."""
    step = (math.prod(pair.stop) / _SAMPLE) ** (1 / len(pair.stop))
    while True:
        # An odd step does not keep to one place in each window.
        tiles: dict[int, list[np.ndarray]] = {}
        for first, values in survey(pair, partial(_tile_sample, int(step) | 1, concrete)):
            tiles.setdefault(first, []).append(values)
        found = np.concatenate([np.concatenate(each, axis=3) for each in tiles.values()], axis=1)
        # Under a small mask, look more closely.
        if step < 2 or (found[0, :, 0] == found[0, :, 0]).sum(axis=1).min() >= _SAMPLE / 16:
            return found
        step /= 3


def _shared(x: Array, y: Array, xp: Namespace) -> Array:
    """Return the lesser of two distances in one direction, and 0 if their directions differ."""
    return xp.clip(xp.minimum(x, y), min=0.0) + xp.clip(xp.maximum(x, y), max=0.0)


def find_centres(pair: Pair, survey: Survey, concrete: Concrete) -> np.ndarray:
    """Return each (side, item, channel)'s median, or refuse a data range that is too small."""
    sample = _sample(pair, survey, concrete)
    # A mark for no data may fill most of a picture, so the extremes count only if they are all.
    low, high = np.nanmin(sample, 3, keepdims=True), np.nanmax(sample, 3, keepdims=True)
    inner = (sample > low) & (sample < high)
    counted = np.where(inner | ~inner.any(3, keepdims=True), sample, np.nan)
    medians = np.nanmedian(counted, axis=3, keepdims=True)
    is_far = (
        np.abs(_shared(sample[0] - medians[0], sample[1] - medians[1], np))
        > FADE_START * pair.data_range
    )
    differs = sample[0] != sample[1]
    shares = (is_far & differs & inner[0]).sum((1, 2)) / np.maximum(inner[0].sum((1, 2)), 1)
    if shares.max() > MOST_OUTLIERS:
        raise OptionError(
            f"{shares.max():.0%} of the values lie more than {FADE_START:g} times ",
            *(Keyword("data_range", pair.data_range), " from the median in both images, and they "),
            "differ, so no score would be right for both them and the rest. Give the true range, "
            "mask no-data values, or tone-map linear light first.",
        )
    return medians[(..., 0, *[None] * len(pair.window))]


def fade_outliers(pair: Pair, centres: list[Array], xp: Namespace) -> Pair:
    """Fade the distance that both images' values share. `centres` are float arrays of `xp`.

    What only one image has is damage, and stays, as a share of that distance. A pixel that has
    faded wholly in every channel, and is equal in both images, holds no data and is left out.
    """
    images = [xp.astype(image, centres[0].dtype, copy=False) for image in pair[:2]]
    if (valid := pair.valid(xp)) is not None:
        images = [xp.where(valid, *each) for each in zip(images, centres, strict=True)]
    away = [image - centre for image, centre in zip(images, centres, strict=True)]
    shared, start = _shared(away[0], away[1], xp), FADE_START * pair.data_range
    size, faded = xp.clip(xp.abs(shared), min=start), _faded(shared, pair.data_range, xp)
    ref, dist = (
        xp.where(size > start, centre + faded + (own - shared) * (start / size), image)
        for image, centre, own in zip(images, centres, away, strict=True)
    )
    is_void = (size >= FADE_END * pair.data_range) & (images[0] == images[1])
    hidden = (*pair.hidden, xp.all(is_void, axis=1, keepdims=True))
    if valid is not None:  # NaN is gone from the images, so its places must be kept.
        hidden = (*hidden, ~valid)
    return pair._replace(ref=ref, dist=dist, hidden=hidden)
