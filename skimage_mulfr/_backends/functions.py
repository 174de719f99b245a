"""Features that are Python functions, on blocks of pixels."""

import numpy as np

from .._definition.features import Feature
from .._definition.measuring.design import Column
from .._definition.measuring.planes import channels_of, make_plane, split_windows
from .._definition.pair import Pair
from .._definition.types import Array, Namespace
from .._model.stats import Moments, pool
from .protocol import Measurement, Request

_REAL = ("bool", "integral", "real floating")


def add_function_columns(pair: Pair, request: Request, found: Measurement) -> None:
    """Fill in the tables and moments of `found`, which must store every column."""
    pair = pair.cut(pair.whole)
    counts = found.weights[:, 0] > 0
    shape = (pair.items, 1, *pair.dist.shape[2:])
    valid = None if pair.mask is None else np.broadcast_to(pair.valid(), shape)
    sides = [(pair.ref, found.x), (pair.dist, found.y)][request.one_image :]

    for index, column in enumerate(request.columns):
        if column.statistic:
            continue
        for image, table in sides:
            blocks = _blocks(pair, image, valid, column, counts)
            table[:, index] = 0
            if blocks is None:
                # Not the function's fault: whoever reads the moments reports the pixel.
                table[:, index] = np.nan
            elif len(blocks):
                table[:, index][counts] = apply_function(column.feature, blocks, np)
        rows = Moments(found.weights[:, 0], found.x[:, index], found.y[:, index], 0.0, 0.0, 0.0)
        with np.errstate(all="ignore"):
            pooled = pool(rows, axis=tuple(range(1, counts.ndim)))
        for field, values in zip(found.moments, pooled, strict=True):
            field[:, index] = values


def _blocks(
    pair: Pair, image: np.ndarray, valid: np.ndarray | None, column: Column, counts: np.ndarray
) -> np.ndarray | None:
    """Return the scaled windows that count, NaN where invalid; None if a pixel is not finite."""
    source = image[:, channels_of(column)]
    pixels = np.empty((pair.items, *source.shape[1:]))
    pixels[...] = source if valid is None else np.where(valid, source, 0)
    pixels /= pair.data_range
    if image.dtype.kind == "f" and not np.isfinite(pixels).all():
        return None
    blocks = blocks_of(pixels, valid, column, pair, np)[:, 0]
    blocks = blocks.reshape(-1, *blocks.shape[counts.ndim :]) if counts.all() else blocks[counts]
    return np.ascontiguousarray(blocks)


def blocks_of(pixels: Array, valid: Array, column: Column, pair: Pair, xp: Namespace) -> Array:
    """Return scaled pixels as (item, channel, *grid, *window), NaN where absent or invalid."""
    scale = column.feature.scale
    if valid is None and scale > 1:
        valid = xp.ones_like(pixels[:, :1])
    plane, filled = make_plane(pixels, valid, column.mix(pair.channels), scale, xp)
    plane = plane if filled is None else xp.where(filled > 0, plane, np.nan)
    split = split_windows(plane, [size // scale for size in pair.window], np.nan, xp)
    return xp.permute_dims(split, (0, 1, *range(2, split.ndim, 2), *range(3, split.ndim, 2)))


def apply_function(
    feature: Feature, blocks: Array, xp: Namespace, *, check_values: bool = True
) -> Array:
    """Return a function's checked and weighted values for (n, *window) blocks."""
    values = feature.func(blocks)  # type: ignore[misc, operator]
    if xp is np:
        values = np.asarray(values)
    elif isinstance(values, (np.ndarray, list)):
        raise ValueError(
            f"Feature {feature.name!r} left the images' array library. Write it with that "
            "library's functions, or pass NumPy images."
        )
    shape = tuple(blocks.shape)
    if values.shape != shape[:1] or not xp.isdtype(values.dtype, _REAL):
        raise ValueError(
            f"Feature {feature.name!r} must return one real number for each window: shape "
            f"{shape[:1]} for blocks of shape {shape}, not {values.dtype} of shape "
            f"{tuple(values.shape)}."
        )
    if check_values and not xp.all(xp.isfinite(values)):
        raise ValueError(
            f"Feature {feature.name!r} returned NaN or infinity. Partial and masked windows "
            "hold NaN, so use functions that skip it, such as numpy.nanmean."
        )
    return xp.astype(values, blocks.dtype) * feature.weight
