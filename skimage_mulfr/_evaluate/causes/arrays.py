"""Sampling, shrinking and blurring of arrays in which NaN marks what does not count."""

import math
from collections.abc import Sequence

import numpy as np
import scipy

from ..._definition.types import Array


def as_floats(array: Array) -> np.ndarray:
    """Load an array, with NaN for what it hides."""
    array = array.compute() if hasattr(array, "dask") else array
    return np.ma.filled(array.astype(real_type(array), copy=False), np.nan)


def real_type(array: Array) -> np.dtype:
    """Return the narrowest of float32 and float64 that holds the values of `array`."""
    return np.result_type(array.dtype, np.float32)


def steps_for(shape: tuple[int, ...], count: int) -> list[int]:
    """Return a step for each axis that leaves about `count` pixels. Short axes are spared."""
    steps = [1] * len(shape)
    for left, axis in zip(range(len(shape), 0, -1), np.argsort(shape), strict=True):
        steps[axis] = math.ceil(shape[axis] / count ** (1 / left)) or 1
        count //= math.ceil(shape[axis] / steps[axis]) or 1
    return steps


def lattice(shape: tuple[int, ...], count: int) -> tuple[slice, ...]:
    """Return the index of about `count` pixels. Odd steps do not keep to one place in a block."""
    return tuple(slice(None, None, step | 1) for step in steps_for(shape, count))


def mean_square(values: np.ndarray) -> float:
    """Return the mean square of the values that are not NaN, or 0 if there are none."""
    squares = np.square(values)
    known = squares == squares
    return float(squares.sum(where=known, dtype=float)) / max(int(np.count_nonzero(known)), 1)


def bulk_range(values: np.ndarray) -> tuple[float, float]:
    """Return the range of most values, leaving out the extremes, which may mark missing data."""
    inner = values[(values > values.min()) & (values < values.max())]
    low, high = np.percentile(inner if inner.size else values, [2, 98])
    return float(low), float(high)


def shrunk(image: np.ndarray, steps: Sequence[int]) -> np.ndarray:
    """Return the means of blocks, without what is NaN."""
    known = np.isfinite(image)
    sums = np.array([np.where(known, image, 0), known], image.dtype)
    for axis, step in enumerate(steps):
        starts = np.arange(0, image.shape[axis], step)
        sums = np.add.reduceat(sums, starts, axis + 1)
    with np.errstate(invalid="ignore"):
        return sums[0] / sums[1]


def blurred(image: np.ndarray, sigma: float, axes: Sequence[int] | None = None) -> np.ndarray:
    """Return a Gaussian blur, into which NaN does not spread."""
    known = np.isfinite(image)
    sums = scipy.ndimage.gaussian_filter(np.where(known, image, 0), sigma, truncate=3, axes=axes)
    if known.all():
        return sums
    weights = scipy.ndimage.gaussian_filter(known.astype(image.dtype), sigma, truncate=3, axes=axes)
    return sums / np.where(known, weights, np.nan)


def frame_errors(ref: np.ndarray, dist: np.ndarray) -> np.ndarray:
    """Return the squared error between every two frames of clips with axes (1, time, ...)."""
    x, y = (np.nan_to_num(clip[0].reshape(clip.shape[1], -1)).astype(float) for clip in (ref, dist))
    return (np.vecdot(x, x)[:, None] + np.vecdot(y, y) - 2 * x @ y.T).clip(0)
