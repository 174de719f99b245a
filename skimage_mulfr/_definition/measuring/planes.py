"""Planes and windows of whole arrays, in any array library. Axes are (item, channel, *spatial)."""

from collections.abc import Sequence
from types import EllipsisType

import numpy as np

from ..types import Array, Namespace
from .design import Column
from .terms import reciprocal


def along(axis: int, span: slice) -> tuple[slice | EllipsisType, ...]:
    """Return the index that takes `span` along `axis`."""
    return (*[slice(None)] * axis, span, ...)


def per_item(value: Array, like: Array) -> Array:
    """Return values for the first axes of `like`, in a shape that broadcasts against it."""
    return value if isinstance(value, float) else value[(..., *[None] * (like.ndim - value.ndim))]


def pad(array: Array, axis: int, before: int, after: int, fill: float, xp: Namespace) -> Array:
    """Return the array with `fill` added at the ends of an axis."""

    def filler(length: int) -> list[Array]:
        shape = (*array.shape[:axis], length, *array.shape[axis + 1 :])
        return [xp.full(shape, fill, dtype=array.dtype, device=device_of(array))] if length else []

    parts = [*filler(before), array, *filler(after)]
    return xp.concat(parts, axis=axis) if len(parts) > 1 else array


def device_of(array: Array) -> object:
    """Return an array's device; one that is being traced has none."""
    return getattr(array, "device", None)


def split_windows(array: Array, window: Sequence[int], fill: float, xp: Namespace) -> Array:
    """Split each spatial axis into (windows, pixels), filling up the partial windows."""
    shape = list(array.shape[:2])
    for axis, size in enumerate(window, 2):
        array = pad(array, axis, 0, -array.shape[axis] % size, fill, xp)
        shape += [array.shape[axis] // size, size]
    return xp.reshape(array, tuple(shape))


def window_sums(array: Array, window: Sequence[int], xp: Namespace) -> Array:
    """Return the sum of each window."""
    array = split_windows(array, window, 0, xp)
    # Outer axes first: adding whole rows is quick, and leaves little for the rest.
    for axis in range(3, 3 + len(window)):
        array = xp.sum(array, axis=axis)
    return array


def enlarge(cells: Array, sizes: Sequence[int], shape: Sequence[int], xp: Namespace) -> Array:
    """Repeat each of `cells` to `sizes`, and cut the result to `shape`."""
    for axis, size in reversed(list(enumerate(sizes))):
        before, length, after = cells.shape[:axis], cells.shape[axis], cells.shape[axis + 1 :]
        cells = xp.broadcast_to(
            xp.expand_dims(cells, axis=axis + 1), (*before, length, size, *after)
        )
        cells = xp.reshape(cells, (*before, length * size, *after))[along(axis, slice(shape[axis]))]
    return cells


def repeat_to(array: np.ndarray, times: int, length: int, axis: int) -> np.ndarray:
    """Repeat each element along an axis; the last only until the axis has `length`."""
    if times == 1:
        return array
    counts = np.full(array.shape[axis], times)
    counts[-1] -= -length % times
    return np.repeat(array, counts, axis)


def make_plane(
    image: Array, valid: Array, mix: Sequence[float] | None, scale: int, xp: Namespace
) -> Array:
    """Mix and reduce float pixels that are 0 where invalid. Return them and their counts.

    `valid` is 1 or 0 for each pixel; the counts say how many each pixel of the plane averages.
    """
    if mix is not None:
        image = sum(factor * image[:, c : c + 1, ...] for c, factor in enumerate(mix))
    if scale == 1:
        return image, valid
    squares = (scale,) * (image.ndim - 2)
    counts = window_sums(valid, squares, xp)
    return window_sums(image, squares, xp) * reciprocal(counts, xp), counts


def channels_of(column: Column) -> slice:
    """Return the channels that a column reads."""
    return slice(None) if column.channel is None else slice(column.channel, column.channel + 1)
