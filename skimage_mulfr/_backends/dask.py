"""The backend for Dask and Zarr arrays: the compiled pass on each tile, on Dask's scheduler."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np
from array_api_compat.dask import array as xp
from dask import array as da
from dask import compute, delayed
from dask.delayed import Delayed

from .._definition.pair import Pair
from .._definition.types import Array, Namespace
from .._model.stats import Moments
from .dask_review import looks_in_parts, looks_in_passing
from .dask_tiles import Tiling, as_chunked, within
from .numpy import InMemory, as_tile, join, merge
from .protocol import BlockReview, Boxes, Found, Measurement, Request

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
        return list(self._compute(*Tiling(pair, 0).tasks(lambda tile, _: look(tile, np)).flat))

    def shortcut(self, pair: Pair, request: Request) -> None:
        return None

    def backward(self, pair: Pair, request: Request) -> NoReturn:
        raise ValueError("gradient=True is for NumPy arrays. For Dask and Zarr, load them first.")

    def gather(self, pair: Pair, request: Request) -> Measurement:
        boxes, review = request.boxes, request.review
        request = request._replace(boxes=(), review=None)
        tiling = Tiling(pair, request.halo, request.stored)
        totals = request._replace(stored=0)
        tasks = tiling.tasks(partial(_measure_tile, totals, boxes))
        merged = [_merge_in_a_tree(list(items.flat)) for items in tasks]
        parts, looks = self._compute(merged, looks_in_passing(pair, review) if review else [])
        found = join(parts, pair.items)
        if boxes:
            found = found._replace(by_box={boxes: parts[0].moments})
        if looks and not any(isinstance(look, Exception) for look in looks):
            found = found._replace(reviewed=looks)
        if not request.stored:
            return found

        p, grid = request.stored, [tuple(map(len, axis)) for axis in tiling.windows]
        tables = tiling.map(partial(_tile_tables, request), (tiling.items, (2 * p + 1,), *grid))
        return found._replace(x=tables[:, :p], y=tables[:, p:-1], weights=tables[:, -1:])

    def box_moments(self, pair: Pair, request: Request, boxes: Boxes) -> Moments:
        return (self.gather(pair, request._replace(boxes=boxes)).by_box or {})[boxes]

    def review(self, pair: Pair, review: BlockReview) -> list[Any]:
        return [look for part in looks_in_parts(pair, review) for look in self._compute(*part)]


def _merge_in_a_tree(parts: list[Delayed]) -> Delayed:
    while len(parts) > 1:
        parts = [delayed(_merge)(*parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
    return parts[0]


def _merge(*parts: Measurement) -> Measurement:
    moments = Moments(*map(np.stack, zip(*(part.moments for part in parts), strict=True)))
    return merge(moments, np.stack([part.totals for part in parts]), axis=0)


def _tile_tables(request: Request, tile: Pair, own: Sequence[range]) -> np.ndarray:
    return np.concatenate(_TILE.gather(tile, request)[2:5], axis=1)


def _measure_tile(request: Request, boxes: Boxes, tile: Pair, own: Sequence[range]) -> Measurement:
    """Measure a tile's items, or else the part of each box that lies in it."""
    if not boxes:
        return _TILE.gather(tile, request)
    fields, totals = np.zeros((6, len(boxes), len(request.columns))), np.zeros((len(boxes), 4))
    for number, box in enumerate(boxes):
        if all(part := within(box, own)):
            found = _TILE.gather(tile.cut(as_tile(part), request.halo), request)
            fields[:, number], totals[number] = np.array(found.moments)[:, 0], found.totals[0]
    return Measurement(Moments(*fields), totals)


def _enlarge_block(
    cells: np.ndarray, sizes: list[int], block_info: dict[None, dict[str, list[int]]]
) -> np.ndarray:
    return _TILE.enlarge(cells, sizes, block_info[None]["chunk-shape"], None)
