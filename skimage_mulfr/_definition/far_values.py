"""Values far from the rest of a picture: a sun in linear light, hot pixels, -9999 for no data.

They would swamp the sums, and so hide damage everywhere else.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from .errors import Keyword, OptionError
from .pair import Pair
from .types import Array, Namespace, Survey

# A value is far beyond this many data ranges from its channel's median.
FAR = 3.0
# Far values that differ between the images may be this share of those that are not the median,
# and differ by this share of their distance from it.
_FEW, _CLOSE = 0.01, 0.25
_SAMPLE = 4096

Concrete = Callable[[Array], np.ndarray]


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


def _far(images: list[Array], centres: list[Array], reach: float) -> Array:
    """Return where both images are far from their centres, on the same side."""
    (x, y), (of_x, of_y) = images, centres
    return ((x > of_x + reach) & (y > of_y + reach)) | ((x < of_x - reach) & (y < of_y - reach))


@np.errstate(over="ignore", invalid="ignore")
def _tile_far(medians: np.ndarray, concrete: Concrete, tile: Pair, xp: Namespace) -> np.ndarray:
    """Return each item's valid, varying, far and unequal values, and the last's error and size."""
    tile, items = tile.map_arrays(concrete), slice(tile.first_item, tile.first_item + tile.items)
    x, y = ((image - medians[side, items]) / tile.data_range for side, image in enumerate(tile[:2]))
    valid = np.broadcast_to(True if (valid := tile.valid()) is None else valid, y.shape)
    far = _far([x, y], [0, 0], FAR) & valid
    unequal, varying = far & (tile.ref != tile.dist), valid & (x != 0)
    x, y = np.where(unequal, x, 0), np.where(unequal, y, 0)
    parts = [valid, varying, far, unequal, (y - x) ** 2, np.maximum(x * x, y * y)]
    found = np.zeros((6, medians.shape[1]))
    found[:, items] = [part.reshape(tile.items, -1).sum(axis=1) for part in parts]
    return found


def find_medians(pair: Pair, survey: Survey, concrete: Concrete) -> np.ndarray | None:
    """Return each (side, item, channel)'s median if some values are far in both images.

    Such values are left out of the score. If that would lose too much, raise `OptionError`.
    """
    sample = _sample(pair, survey, concrete)
    # A mark for no data may fill most of a picture, so the extremes count only if they are all.
    inner = (sample > np.nanmin(sample, 3, keepdims=True)) & (
        sample < np.nanmax(sample, 3, keepdims=True)
    )
    medians = np.nanmedian(np.where(inner | ~inner.any(3, keepdims=True), sample, np.nan), axis=3)
    medians = medians[(..., *[None] * len(pair.window))]
    tiles = survey(pair, partial(_tile_far, medians, concrete))
    valid, varying, far, unequal, error, size = np.sum(tiles, axis=0)
    if (bad := (unequal > _FEW * varying) | (error > _CLOSE**2 * size)).any():
        item = int(bad.argmax())
        raise OptionError(
            f"{far[item] / valid[item]:.2%} of the values lie more than {FAR:g} times ",
            *(Keyword("data_range", pair.data_range), " from the median in both images, and they "),
            "differ, so no score would be right for both them and the rest. Give the true range, "
            "mask no-data values, or tone-map linear light first.",
        )
    return medians if far.any() else None


def far_pixels(pair: Pair, medians: list[Array], xp: Namespace) -> Array:
    """Return where a channel is far in both images. `medians` are float arrays of `xp`."""
    images = [xp.astype(image, medians[0].dtype, copy=False) for image in pair[:2]]
    return _far(images, medians, FAR * pair.data_range)
