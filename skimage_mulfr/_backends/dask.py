"""The backend for Dask and Zarr arrays: the compiled pass on each tile, on Dask's scheduler."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NoReturn

import numpy as np
from array_api_compat.dask import array as xp
from dask import array as da
from dask import compute, delayed
from dask.delayed import Delayed

from .._definition.pair import Pair
from .._definition.types import Array, Namespace
from .._model.stats import Moments
from .dask_tiles import Tiling, as_chunked, fill
from .numpy import InMemory, join, merge
from .protocol import Boxes, Found, Measurement, Request

# Dask brings its own threads.
_TILE = InMemory(workers=1)
_FAN_IN = 16


class Chunked(InMemory):
    """Moments are computed at once. Tables and maps stay lazy."""

    xp: Namespace = xp

    def adopt(self, array: Array) -> tuple[Array, Array | None]:
        if isinstance(array, da.Array):
            if math.isnan(array.size):
                raise ValueError("The chunk sizes are unknown. Call compute_chunk_sizes() first.")
            if isinstance(array._meta, np.ma.MaskedArray):
                return da.ma.getdata(array), da.ma.getmaskarray(array)
            return array, None
        array, hidden = (array, None) if hasattr(array, "chunks") else super().adopt(array)
        return as_chunked(array), None if hidden is None else as_chunked(hidden)

    def concrete(self, array: Array) -> np.ndarray:
        return self._compute(array)[0] if isinstance(array, da.Array) else array

    def _compute(self, *lazy: Array) -> Array:
        return compute(*lazy, **({"num_workers": self.workers} if self.workers else {}))

    def enlarge(
        self, cells: Array, sizes: Sequence[int], shape: Sequence[int], valid: Array | None
    ) -> Array:
        chunks = [
            tuple(np.diff(np.minimum(np.cumsum([0, *counts]) * size, length)).tolist())
            for counts, size, length in zip(cells.chunks, sizes, shape, strict=True)
        ]
        result = cells.map_blocks(_enlarge_block, sizes, chunks=tuple(chunks), meta=cells._meta)
        return result if valid is None else da.where(valid, result, np.nan)

    def survey(self, pair: Pair, look: Callable[[Pair, Namespace], Found]) -> list[Found]:
        tasks = [_task(_survey_tile, *tile, look) for tile in Tiling(pair, 0).tiles()]
        return list(self._compute(*tasks))

    def backward(self, pair: Pair, request: Request) -> NoReturn:
        raise ValueError("gradient=True is for NumPy arrays. For Dask and Zarr, load them first.")

    def gather(self, pair: Pair, request: Request) -> Measurement:
        tiling = Tiling(pair, request.halo)
        tiles, totals = list(tiling.tiles()), request._replace(stored=0)
        merged = [
            _merge_in_a_tree([_task(_measure_tile, *tile, totals) for tile in chunk])
            for _, chunk in itertools.groupby(tiles, lambda tile: tile[0].first_item)
        ]
        found = join(list(self._compute(*merged)), pair.items)
        if not request.stored:
            return found

        p, blocks = request.stored, np.empty(tiling.pair.dist.numblocks, object)
        for place, (bare, own) in zip(np.ndindex(blocks.shape), tiles, strict=True):
            shape = (tiling.items[place[0]], 2 * p + 1, *bare.grid)
            blocks[place] = da.from_delayed(_task(_tile_tables, bare, own, request), shape, float)
        tables = da.block(blocks.tolist())
        return found._replace(x=tables[:, :p], y=tables[:, p:-1], weights=tables[:, -1:])

    def box_moments(self, found: Measurement, boxes: Boxes) -> Moments:
        corners = [[0, *itertools.accumulate(sizes[:-1])] for sizes in found.weights.chunks[2:]]
        tables = (table.to_delayed(optimize_graph=False).ravel() for table in found[2:5])
        tasks = [
            delayed(partial(_tile_boxes, corner, boxes))(*own)
            for corner, *own in zip(itertools.product(*corners), *tables, strict=True)
        ]
        return self._compute(_merge_in_a_tree(tasks))[0].moments


def _task(
    func: Callable[..., object], bare: Pair, blocks: list[Delayed], argument: object
) -> Delayed:
    # Inside a partial, Dask does not take the tuples apart.
    return delayed(partial(func, bare, argument))(*blocks)


def _merge_in_a_tree(parts: list[Delayed]) -> Delayed:
    while len(parts) > 1:
        parts = [delayed(_merge)(*parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
    return parts[0]


def _merge(*parts: Measurement) -> Measurement:
    moments = Moments(*map(np.stack, zip(*(part.moments for part in parts), strict=True)))
    return merge(moments, np.stack([part.totals for part in parts]), axis=0)


def _survey_tile(
    bare: Pair, look: Callable[[Pair, Namespace], Found], *blocks: np.ndarray
) -> Found:
    return look(fill(bare, blocks), np)


def _measure_tile(bare: Pair, request: Request, *blocks: np.ndarray) -> Measurement:
    return _TILE.gather(fill(bare, blocks), request)


def _tile_tables(bare: Pair, request: Request, *blocks: np.ndarray) -> np.ndarray:
    return np.concatenate(_measure_tile(bare, request, *blocks)[2:5], axis=1)


def _tile_boxes(
    corner: tuple[int, ...], boxes: Boxes, x: Array, y: Array, weights: Array
) -> Measurement:
    """Return the moments of the part of each box that lies in one tile."""
    parts = {}
    for number, box in enumerate(boxes):
        axes = zip(box, corner, weights.shape[2:], strict=True)
        part = tuple(range(max(r.start - c, 0), min(r.stop - c, n)) for r, c, n in axes)
        if all(part):
            parts[number] = part
    fields = np.zeros((6, len(boxes), x.shape[1]))
    if parts:
        tile = Measurement(Moments(*fields), None, x, y, weights)
        fields[:, list(parts)] = _TILE.box_moments(tile, tuple(parts.values()))
    return Measurement(Moments(*fields), np.zeros((len(boxes), 3)))


def _enlarge_block(
    cells: np.ndarray, sizes: list[int], block_info: dict[None, dict[str, list[int]]]
) -> np.ndarray:
    return _TILE.enlarge(cells, sizes, block_info[None]["chunk-shape"], None)
