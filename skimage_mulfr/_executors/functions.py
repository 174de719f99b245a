"""Features that are Python functions, on one tile."""

import numpy as np

from .._model.stats import Moments, pool
from .._windows.features import Column
from .._windows.pair import Measurement, Pair, Request
from .._windows.planes import channels_of, make_plane, split_windows


def add_function_columns(pair: Pair, request: Request, found: Measurement) -> None:
    """Fill in the tables and moments of `found`, which must store every column."""
    pair = pair.cut((slice(None), *(slice(0, length) for length in pair.grid)))
    counts = found.weights[:, 0] > 0
    shape = (pair.items, 1, *pair.dist.shape[2:])
    valid = np.broadcast_to(True if pair.mask is None else pair.valid(), shape)
    sides = [(pair.ref, found.x), (pair.dist, found.y)][request.one_image :]

    for index, column in enumerate(request.columns):
        if isinstance(column.feature.func, str):
            continue
        for image, table in sides:
            blocks = _blocks(pair, image, valid, column, counts)
            table[:, index] = 0
            if blocks is None:
                # Not the function's fault: whoever reads the moments reports the pixel.
                table[:, index] = np.nan
            elif len(blocks):
                table[:, index][counts] = _apply(column, blocks)
        rows = Moments(found.weights[:, 0], found.x[:, index], found.y[:, index], 0.0, 0.0, 0.0)
        with np.errstate(all="ignore"):
            pooled = pool(rows, axis=tuple(range(1, counts.ndim)))
        for field, values in zip(found.moments, pooled, strict=True):
            field[:, index] = values


def _blocks(
    pair: Pair, image: np.ndarray, valid: np.ndarray, column: Column, counts: np.ndarray
) -> np.ndarray | None:
    """Return the scaled windows that count, NaN where invalid; None if a pixel is not finite."""
    source, scale = image[:, channels_of(column)], column.feature.scale
    pixels = np.zeros((pair.items, *source.shape[1:]))
    np.divide(source, pair.data_range, out=pixels, where=valid, dtype=np.float64)
    if not np.isfinite(pixels).all():
        return None
    plane, filled = make_plane(pixels, valid, column.mix(pair.channels), scale, np)
    np.copyto(plane, np.nan, where=filled == 0)
    split = split_windows(plane, [size // scale for size in pair.window], np.nan, np)[:, 0]
    return split.transpose(0, *range(1, split.ndim, 2), *range(2, split.ndim, 2))[counts]


def _apply(column: Column, blocks: np.ndarray) -> np.ndarray:
    feature = column.feature
    values = np.asarray(feature.func(blocks))  # type: ignore[misc, operator]
    if values.shape != (len(blocks),) or values.dtype.kind not in "biuf":
        raise ValueError(
            f"Feature {feature.name!r} must return one real number for each window: shape "
            f"({len(blocks)},) for blocks of shape {blocks.shape}, not {values.dtype} "
            f"of shape {values.shape}."
        )
    if not np.isfinite(values).all():
        raise ValueError(
            f"Feature {feature.name!r} returned NaN or infinity. Partial and masked windows "
            "hold NaN, so use functions that skip it, such as numpy.nanmean."
        )
    return values.astype(np.float64) * feature.weight
