"""The backend for Dask and Zarr arrays: the compiled pass on each tile, on Dask's scheduler.

Along each axis, tiles alternate between the inside of a chunk and the thin seam to the next.
A chunk is then read once and dropped at once, and only strips wait for its neighbours.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, NoReturn

import numpy as np
from array_api_compat.dask import array as xp
from dask import array as da
from dask import compute, delayed
from dask.array.core import normalize_chunks
from dask.delayed import Delayed

from .._definition.pair import Pair, tile_shape
from .._definition.planes import along
from .._definition.types import Array, Namespace
from .._model.stats import Moments
from .numpy import InMemory, join, merge
from .protocol import Boxes, Found, Measurement, Request

# Dask brings its own threads.
_TILE = InMemory(workers=1)
_FAN_IN = 16
# Small chunks are joined up to this size, which bounds the graph.
CHUNK_BYTES = 1 << 24
# A chunk is cut into more tiles if its tables would pass this size, as with small windows.
TABLE_BYTES = 1 << 26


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
        return list(self._compute(*[_task(look, *tile, np) for tile in Tiling(pair, 0).tiles()]))

    def shortcut(self, pair: Pair, request: Request) -> None:
        return None

    def backward(self, pair: Pair, request: Request) -> NoReturn:
        raise ValueError("gradient=True is for NumPy arrays. For Dask and Zarr, load them first.")

    def gather(self, pair: Pair, request: Request) -> Measurement:
        tiling = Tiling(pair, request.halo, request.stored)
        tiles, totals = list(tiling.tiles()), request._replace(stored=0)
        merged = [
            _merge_in_a_tree([_task(_TILE.gather, *tile, totals) for tile in chunk])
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
    return delayed(partial(_on_tile, func, bare, argument))(*blocks)


def _merge_in_a_tree(parts: list[Delayed]) -> Delayed:
    while len(parts) > 1:
        parts = [delayed(_merge)(*parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
    return parts[0]


def _merge(*parts: Measurement) -> Measurement:
    moments = Moments(*map(np.stack, zip(*(part.moments for part in parts), strict=True)))
    return merge(moments, np.stack([part.totals for part in parts]), axis=0)


def _tile_tables(tile: Pair, request: Request) -> np.ndarray:
    return np.concatenate(_TILE.gather(tile, request)[2:5], axis=1)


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
    return Measurement(Moments(*fields), np.zeros((len(boxes), 4)))


def _enlarge_block(
    cells: np.ndarray, sizes: list[int], block_info: dict[None, dict[str, list[int]]]
) -> np.ndarray:
    return _TILE.enlarge(cells, sizes, block_info[None]["chunk-shape"], None)


class _Sliceable:
    """Hides an array's `copy` method, which Dask would call on a whole memory map."""

    def __init__(self, array: Array) -> None:
        self._array = array
        self.shape, self.ndim, self.dtype = array.shape, array.ndim, array.dtype

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        return np.asarray(self._array[index])


def as_chunked(array: Array) -> Array:
    """Return a Zarr or NumPy array as a Dask array that reads it in place."""
    stored = getattr(array, "shards", None) or getattr(array, "chunks", None)
    chunks = _joined(array.shape, array.dtype, stored)
    meta = np.empty((0,) * array.ndim, array.dtype)
    # A name would be a hash of every byte.
    return da.from_array(_Sliceable(array), chunks, name=False, meta=meta)


def _joined(shape: tuple[int, ...], dtype: np.dtype, chunks: Array) -> tuple[tuple[int, ...], ...]:
    """Join neighbouring chunks, along the axis where they are thinnest, until they are large."""
    if chunks is None:
        return normalize_chunks("auto", shape, CHUNK_BYTES, dtype)
    chunks = list(normalize_chunks(chunks, shape))
    while 2 * np.prod([max(c) for c in chunks], dtype=float) * dtype.itemsize <= CHUNK_BYTES:
        divided = [axis for axis, sizes in enumerate(chunks) if len(sizes) > 1]
        if not divided:
            break
        axis = min(divided, key=lambda a: max(chunks[a]))
        chunks[axis] = tuple(sum(chunks[axis][i : i + 2]) for i in range(0, len(chunks[axis]), 2))
    return tuple(chunks)


class Span(NamedTuple):
    """A tile's pixels along one axis, and the wider range that is read for it."""

    inside: range
    read: range


def _spans(chunks: tuple[int, ...], window: int, halo: int, most: int) -> list[Span]:
    """Cut an axis into seams and insides, of at `most` so many windows."""
    length, halo = sum(chunks), halo if window > 1 else 0
    cuts = {0, length}
    for edge in itertools.accumulate(chunks[:-1]):
        cuts |= {(edge - halo) // window * window, -((edge + halo) // -window) * window}
    whole = itertools.pairwise(sorted(cut for cut in cuts if 0 <= cut <= length))
    bounds = [*(cut for ends in whole for cut in range(*ends, most * window)), length]
    return [
        Span(range(start, stop), range(max(start - halo, 0), min(stop + halo, length)))
        for start, stop in itertools.pairwise(bounds)
    ]


class Tiling:
    """A chunked pair whose blocks are tiles."""

    def __init__(self, pair: Pair, halo: int, stored: int = 0) -> None:
        widest = max(pair.ref.dtype, pair.dist.dtype, key=lambda dtype: dtype.itemsize)
        # Channels stay together, so they count toward a chunk's size before any is joined.
        chunks = (pair.dist.chunks[0], (pair.channels,), *pair.dist.chunks[2:])
        self.items, _, *spatial = _joined(pair.dist.shape, widest, chunks)
        axes = list(zip(spatial, pair.window, strict=True))
        # A chunk's ends can each add part of a window.
        most = grid = [max(sizes) // window + 2 for sizes, window in axes]
        if stored:
            most = list(tile_shape(grid, TABLE_BYTES // (8 * (2 * stored + 1) * max(self.items))))
        self.spans = [_spans(*axis, halo, n) for axis, n in zip(axes, most, strict=True)]

        def tiled(array: Array) -> Array:
            array = array.rechunk((self.items if array.shape[0] > 1 else 1, -1, *spatial))
            for axis, spans in enumerate(self.spans, 2):
                if len(spans) == len(array.chunks[axis]) == 1:
                    continue
                parts = [array[along(axis, slice(s.read.start, s.read.stop))] for s in spans]
                array = da.concatenate([part.rechunk({axis: -1}) for part in parts], axis)
            return array

        self.pair = pair.map_arrays(tiled)

    def tiles(self) -> Iterator[tuple[Pair, list[Array]]]:
        """Yield in C order each tile's pair, without its arrays, and their delayed blocks."""
        pair, bare = self.pair, self.pair.map_arrays(lambda _: True)
        arrays = [a for a in (pair.ref, pair.dist, pair.mask, *pair.hidden) if a is not None]
        blocks = [array.to_delayed(optimize_graph=False) for array in arrays]
        for item, _, *place in np.ndindex(blocks[1].shape):
            spans = [axis[index] for axis, index in zip(self.spans, place, strict=True)]
            start = tuple(s.inside.start - s.read.start for s in spans)
            stop = tuple(s.inside.stop - s.read.start for s in spans)
            own = [each[(item if len(each) > 1 else 0, 0, *place)] for each in blocks]
            yield bare._replace(start=start, stop=stop, first_item=sum(self.items[:item])), own


def _on_tile(func: Callable[..., Found], bare: Pair, argument: object, *blocks: Array) -> Found:
    """Call `func` on a tile's pair, from what `Tiling.tiles` yielded and Dask has computed."""
    # Dask does not always know that blocks will be masked arrays.
    hidden = [np.ma.getmaskarray(block) for block in blocks if np.ma.is_masked(block)]
    ref, dist, *rest = map(np.asarray, blocks)
    mask = None if bare.mask is None else rest.pop(0)
    return func(bare._replace(ref=ref, dist=dist, mask=mask, hidden=(*rest, *hidden)), argument)
