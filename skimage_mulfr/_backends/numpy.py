"""The backend for NumPy arrays: the compiled pass, on converted tiles where it must be."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from .._definition.measuring.planes import repeat_to
from .._definition.outliers import FADE_START
from .._definition.pair import Pair, Tile, spans
from .._definition.scoring.rules import MIN_WINDOWS, decide, judge
from .._definition.types import Array, Namespace
from .._model.line import FLOATS
from .._model.stats import Moments, pool
from .functions import add_function_columns
from .protocol import BlockReview, Boxes, Found, Measurement, Request, Shortcut, inspect
from .simd import kernel
from .simd.backward import derivative
from .simd.threads import map_tasks

# Values in a tile that NumPy works on; it bounds each thread's extra memory.
TILE_SAMPLES = 1 << 19


class InMemory:
    """A `Backend` that takes bounded extra memory, apart from the tables that are requested."""

    xp: Namespace = np
    traced = False

    def __init__(self, workers: int | None) -> None:
        self.workers = workers

    def adopt(self, array: Array) -> tuple[Array, Array | None]:
        if type(array) is np.ndarray:
            return array, None
        # A list may hold masked arrays.
        array = (
            np.ma.asanyarray(array) if isinstance(array, (list, tuple)) else np.asanyarray(array)
        )
        hidden = getattr(array, "_mask", False)
        return np.asarray(array), hidden if np.ndim(hidden) else None

    def dtype_code(self, array: Array) -> str:
        return array.dtype.str[1:]

    def concrete(self, array: Array) -> np.ndarray:
        return array

    def export(self, result: Array, pair: Pair) -> Array:
        return result

    def enlarge(
        self, cells: Array, sizes: Sequence[int], shape: Sequence[int], valid: Array | None
    ) -> Array:
        out = np.empty(shape, cells.dtype)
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

    def survey(self, pair: Pair, look: Callable[[Pair, Namespace], Found]) -> list[Found]:
        tiles = pair.tiles(TILE_SAMPLES)
        return map_tasks(lambda tile: look(pair.cut(tile), np), tiles, self.workers)

    def measure(self, pair: Pair, request: Request) -> Measurement:
        found = self.gather(pair, request)
        suspect = inspect(self, pair, request, found)
        if request.fit is None:
            return found
        suspect = suspect or _is_unwatched(pair)
        verdict = judge(found.moments, request.fit, request.symmetric, pair.data_range)
        return found._replace(verdict=verdict, suspect=suspect)

    def shortcut(self, pair: Pair, request: Request) -> Shortcut | None:
        fit, symmetric, data_range, workers = (
            request.fit,
            request.symmetric,
            pair.data_range,
            self.workers,
        )
        if (
            fit is None
            or request.has_functions
            or _is_unwatched(pair)
            or not kernel.is_readable(pair)
        ):
            return None
        layout = kernel.layout_of(pair, request)

        def score(ref: np.ndarray, dist: np.ndarray, mask: np.ndarray | None) -> float | None:
            moments, totals = kernel.run(layout, kernel.arrays_of(ref, dist, mask), workers)
            weight, *fields = moments[:, 0].tolist()
            if (
                totals.item(3)
                or totals.item(0) < MIN_WINDOWS
                or not math.isfinite(sum(fields[2]) + sum(fields[3]))
            ):
                return None
            return decide(
                Moments(weight[0], *fields), fit, symmetric, data_range, FLOATS, False
            ).score

        return score

    def backward(self, pair: Pair, request: Request) -> Measurement:
        for feature, _, statistic in request.columns:
            if not statistic:
                raise ValueError(
                    f"Feature {feature.name!r} is a function without a derivative. Use built-in "
                    "statistics with gradient=True, or write it for tensors and differentiate it."
                )
        found = self.measure(pair, request)
        return found._replace(gradient=derivative(pair, request, found, 1, self.workers))

    def gather(self, pair: Pair, request: Request) -> Measurement:
        """Return the moments and tables, unchecked and without a verdict."""
        functions = request.has_functions
        if not functions and kernel.is_readable(pair):
            return kernel.measure(pair, request, self.workers)

        stored, halo = request.stored, request.halo
        x, y = np.empty((2, pair.items, stored, *pair.grid))
        weights = np.empty((pair.items, min(stored, 1), *pair.grid))
        each = request._replace(stored=len(request.columns)) if functions else request

        def measure_tile(tile: Tile) -> Measurement:
            part = kernel.readable(pair.cut(tile, halo))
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

    def box_moments(self, pair: Pair, request: Request, boxes: Boxes) -> Moments:
        """Return the (boxes, p) moments of boxes of one item's windows."""
        parts = [self.gather(pair.cut(as_tile(box), request.halo), request) for box in boxes]
        return Moments(*np.concatenate([part.moments for part in parts], axis=1))

    def review(self, pair: Pair, review: BlockReview) -> list[Any]:
        """Return what the review finds in each block."""
        pair = pair._replace(window=review.window)
        request = Request(review.columns, stored=len(review.columns))
        return [
            review.look(block, [table[0] for table in self.gather(pair.cut(block), request)[2:5]])
            for block in blocks_of(pair.grid, review.block)
        ]


def as_tile(box: Sequence[range]) -> Tile:
    return (slice(None), *(slice(span.start, span.stop) for span in box))


def blocks_of(grid: Sequence[int], shape: Sequence[int]) -> list[Tile]:
    """Cover a grid of windows with tiles of this shape."""
    return list(itertools.product([slice(None)], *map(spans, grid, shape)))


def box_moments_of_tables(found: Measurement, boxes: Boxes) -> Moments:
    """Return what `InMemory.box_moments` does, without the images."""
    x, y = (table.reshape(table.shape[1], -1) for table in (found.x, found.y))
    runs = _runs(found.weights.shape[2:], boxes)
    return Moments(*kernel.moments_of_runs(x, y, found.weights.ravel(), runs))


def may_be_far(pair: Pair, found: Measurement) -> bool:
    """Return whether an item may have far values."""
    return bool(found.totals[:, 3].any()) or _is_unwatched(pair)


def _is_unwatched(pair: Pair) -> bool:
    """Return whether bytes, which the compiled pass does not watch, can be far in this range."""
    has_bytes = any(image.dtype.char in "bB" for image in pair[:2])
    return has_bytes and FADE_START * pair.data_range < 255


@lru_cache(maxsize=16)
def _runs(grid: tuple[int, ...], boxes: Boxes) -> np.ndarray:
    """Return (box, first window, length) for each row of each box, in the order of memory."""
    runs = []
    for number, (*outer, last) in enumerate(boxes):
        starts = np.ravel_multi_index(np.ix_(*outer, last[:1]), grid).ravel()
        runs.append(np.stack(np.broadcast_arrays(number, starts, len(last)), axis=1))
    joined = np.concatenate(runs)
    return joined[joined[:, 1].argsort()]


def join(parts: list[Measurement], items: int) -> Measurement:
    """Merge tiles that come item by item, each holding part of one item or several whole ones."""

    def stack(arrays: Sequence[np.ndarray]) -> np.ndarray:
        joined = np.concatenate(arrays)
        return joined.reshape(items, -1, joined.shape[-1])

    moments = Moments(*map(stack, zip(*(part.moments for part in parts), strict=True)))
    return merge(moments, stack([part.totals for part in parts]), axis=1)


def merge(moments: Moments, totals: np.ndarray, axis: int) -> Measurement:
    """Merge the measurements of tiles, which are stacked along `axis`."""
    # Pixels that are not finite are reported by whoever reads the result.
    with np.errstate(all="ignore"):
        return Measurement(pool(moments, axis), totals.sum(axis=axis))
