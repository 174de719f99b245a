"""The executor for NumPy arrays: the compiled pass, on converted tiles where it must be."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from .._definition.pair import Measurement, Pair, Request, Tile, merge, spans
from .._definition.planes import repeat_to
from .._model.stats import Moments
from .functions import add_function_columns
from .simd import kernel
from .simd.threads import map_tasks

# Values in a tile that NumPy works on; it bounds each thread's extra memory.
TILE_SAMPLES = 1 << 19

Boxes = tuple[tuple[range, ...], ...]


class InMemory:
    """Its methods are what the metric asks of any executor."""

    # The namespaces of images and tables, and of the few numbers that each item reduces to.
    xp: Any = np
    small_xp: Any = np
    # Whether values are unknown, because a compiler is recording the operations.
    traced = False

    def __init__(self, workers: int | None) -> None:
        self.workers = workers

    def adopt(self, array: Any) -> tuple[Any, Any]:
        """Return an argument as this executor's array, and what it hides (or None)."""
        if type(array) is np.ndarray:
            return array, None
        # A list may hold masked arrays.
        array = (
            np.ma.asanyarray(array) if isinstance(array, (list, tuple)) else np.asanyarray(array)
        )
        hidden = getattr(array, "_mask", False)
        return np.asarray(array), hidden if np.ndim(hidden) else None

    def dtype_code(self, array: Any) -> str:
        """Return NumPy's kind and size, such as "u1"."""
        return array.dtype.str[1:]

    def concrete(self, array: Any) -> Any:
        """Return the values of a small array in NumPy."""
        return array

    def enlarge(self, cells: Any, sizes: list[int], shape: list[int], valid: Any) -> Any:
        """Fill `shape` with each of `cells` repeated to `sizes`, and NaN where not `valid`."""
        out = np.empty(shape)
        valid = None if valid is None else np.broadcast_to(valid, (shape[0], *valid.shape[1:]))

        def fill(rows: slice) -> None:
            part = cells[rows]
            # From the last axis, so that the one full-size step copies whole rows.
            for axis in range(len(shape) - 1, 0, -1):
                part = repeat_to(part, sizes[axis], shape[axis], axis)
            band = slice(rows.start * sizes[0], rows.stop * sizes[0])
            target = out[band]
            np.take(part, np.arange(len(target)) // sizes[0], 0, out=target, mode="clip")
            if valid is not None:
                # 0 / 0 is NaN, and unlike a masked assignment this does not branch.
                with np.errstate(invalid="ignore"):
                    target *= np.divide(valid[band], valid[band], dtype=np.float32)

        rows = max(TILE_SAMPLES // (sizes[0] * math.prod(shape[1:])), 1)
        map_tasks(fill, spans(len(cells), rows), self.workers)
        return out

    def shortcut(self, pair: Pair, columns: Any) -> bool:
        """Return whether these are tensors that can take the compiled pass instead."""
        return False

    def survey(self, pair: Pair, look: Callable[[Pair, Any], Any]) -> list[Any]:
        """Return what `look` finds in each tile."""
        tiles = pair.tiles(TILE_SAMPLES)
        return map_tasks(lambda tile: look(pair.cut(tile), np), tiles, self.workers)

    def measure(self, pair: Pair, request: Request) -> Measurement:
        """Measure a pair in bounded extra memory, apart from the tables requested."""
        functions = request.has_functions
        if not functions and kernel.is_readable(pair):
            return kernel.measure(pair, request, self.workers)

        stored, halo = request.stored, request.halo
        x, y = np.empty((2, pair.items, stored, *pair.grid))
        weights = np.empty((pair.items, min(stored, 1), *pair.grid))
        each = request._replace(stored=len(request.columns)) if functions else request

        def measure_tile(tile: Tile) -> Measurement:
            part = readable(pair.cut(tile, halo))
            found = kernel.measure(part, each, workers=1)
            if functions:
                add_function_columns(part, each, found)
            if stored:
                place = (tile[0], slice(None), *tile[1:])
                x[place], y[place] = found.x[:, :stored], found.y[:, :stored]
                weights[place] = found.weights
            return Measurement(found.moments, found.totals)

        found = join(map_tasks(measure_tile, pair.tiles(TILE_SAMPLES), self.workers), pair.items)
        return found._replace(x=x, y=y, weights=weights) if stored else found

    def box_moments(self, found: Measurement, boxes: Boxes) -> Moments:
        """Return the (boxes, p) moments of boxes of windows, from one item's tables."""
        x, y = (table.reshape(table.shape[1], -1) for table in (found.x, found.y))
        runs = _runs(found.weights.shape[2:], boxes)
        return Moments(*kernel.moments_of_runs(x, y, found.weights.ravel(), runs))


@lru_cache(maxsize=16)
def _runs(grid: tuple[int, ...], boxes: Boxes) -> np.ndarray:
    """Return (box, first window, length) for each row of each box."""
    runs = []
    for number, (*outer, last) in enumerate(boxes):
        starts = np.ravel_multi_index(np.ix_(*outer, last[:1]), grid).ravel()
        runs.append(np.stack(np.broadcast_arrays(number, starts, len(last)), axis=1))
    return np.concatenate(runs)


def join(parts: list[Measurement], items: int) -> Measurement:
    """Merge tiles that come item by item, each holding part of one item or several whole ones."""

    def stack(arrays: Any) -> np.ndarray:
        joined = np.concatenate(arrays)
        return joined.reshape(items, -1, joined.shape[-1])

    moments = Moments(*map(stack, zip(*(part.moments for part in parts), strict=True)))
    return merge(moments, stack([part.totals for part in parts]), axis=1)


def readable(tile: Pair) -> Pair:
    """Convert what the compiled pass cannot read, and combine all masks into one."""
    tile = tile._replace(ref=_native(tile.ref), dist=_native(tile.dist))
    valid = tile.valid()
    tile = tile._replace(mask=None, hidden=(), omit_nan=False)
    if valid is None or valid.all():
        return tile
    axis = kernel.fastest_axis(tile)
    if valid.strides[axis] != 1:
        valid = np.ascontiguousarray(valid.swapaxes(axis, -1)).swapaxes(axis, -1)
    return tile._replace(mask=valid)


def _native(image: np.ndarray) -> np.ndarray:
    if image.dtype in kernel.READABLE:
        return image
    if image.dtype.kind != "f":
        return image.astype(image.dtype.newbyteorder("="))
    # A long double past float64's range becomes infinite, which is refused unless it is masked.
    with np.errstate(over="ignore"):
        return image.astype(np.float32 if image.itemsize <= 4 else np.float64)
