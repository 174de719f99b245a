"""Cut Dask and Zarr arrays into tiles of whole windows.

Along each axis, tiles alternate between the inside of a chunk and the thin seam to the next.
A chunk is then read once and dropped at once, and only strips wait for its neighbours.
"""

import itertools
import operator
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from dask import array as da
from dask.array.core import normalize_chunks

from .._definition.measuring.planes import along
from .._definition.pair import Pair, tile_shape
from .._definition.types import Array

type OnTile = Callable[[Pair, Sequence[range]], Any]

# Small chunks are joined up to this size, which bounds the graph.
CHUNK_BYTES = 1 << 24
# A chunk is cut into more tiles if its tables would pass this size, as with small windows.
TABLE_BYTES = 1 << 26


def within(box: Sequence[range], frame: Sequence[range]) -> list[range]:
    """Return the part of a box that lies in a frame, counted from the frame's corner."""
    return [
        range(max(own.start - at.start, 0), min(own.stop - at.start, len(at)))
        for own, at in zip(box, frame, strict=True)
    ]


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


def chunks_of(pair: Pair) -> tuple[tuple[int, ...], ...]:
    widest = max(pair.ref.dtype, pair.dist.dtype, key=lambda dtype: dtype.itemsize)
    # Channels stay together, so they count toward a chunk's size before any is joined.
    chunks = (pair.dist.chunks[0], (pair.channels,), *pair.dist.chunks[2:])
    return _joined(pair.dist.shape, widest, chunks)


class Tiling:
    """A chunked pair whose blocks are tiles."""

    def __init__(self, pair: Pair, halo: int, stored: int = 0) -> None:
        self.items, _, *spatial = chunks_of(pair)
        axes = list(zip(spatial, pair.window, strict=True))
        # A chunk's ends can each add part of a window.
        most = grid = [max(sizes) // window + 2 for sizes, window in axes]
        if stored:
            most = list(tile_shape(grid, TABLE_BYTES // (8 * (2 * stored + 1) * max(self.items))))
        self.spans = [_spans(*axis, halo, n) for axis, n in zip(axes, most, strict=True)]
        # The windows of the tiles along each axis.
        self.windows = [
            [range(span.inside.start // size, -(-span.inside.stop // size)) for span in spans]
            for spans, size in zip(self.spans, pair.window, strict=True)
        ]

        def tiled(array: Array) -> Array:
            array = array.rechunk((self.items if array.shape[0] > 1 else 1, -1, *spatial))
            for axis, spans in enumerate(self.spans, 2):
                if len(spans) == len(array.chunks[axis]) == 1:
                    continue
                parts = [array[along(axis, slice(s.read.start, s.read.stop))] for s in spans]
                array = da.concatenate([part.rechunk({axis: -1}) for part in parts], axis)
            return array

        self.pair = pair.map_arrays(tiled)

    def map(self, func: OnTile, chunks: tuple[tuple[int, ...], ...] | None = None) -> Array:
        """Return the lazy array whose blocks are `func` of each tile and its windows."""
        pair, bare = self.pair, self.pair.map_arrays(lambda _: True)
        arrays = [a for a in (pair.ref, pair.dist, pair.mask, *pair.hidden) if a is not None]
        on_tile = partial(_on_tile, func, bare, self.items, self.spans, self.windows)
        chunks = chunks or tuple((1,) * count for count in pair.dist.numblocks)
        # Without a name, Dask would hash the function and all that it holds.
        name, meta = f"tile-{uuid.uuid4().hex}", np.empty((0,) * len(chunks))
        return da.map_blocks(on_tile, *arrays, name=name, chunks=chunks, meta=meta)

    def tasks(self, func: OnTile) -> np.ndarray:
        """Return the delayed results of `func`, of any type, with axes (item, 1, *spatial)."""
        return self.map(func).to_delayed(optimize_graph=False)


def _on_tile(
    func: OnTile,
    bare: Pair,
    items: tuple[int, ...],
    spans: list[list[Span]],
    windows: list[list[range]],
    *blocks: Array,
    block_id: tuple[int, ...],
) -> Any:
    """Put the blocks that Dask has computed into a pair that is `bare` of arrays, for `func`."""
    item, _, *place = block_id
    own = list(map(operator.getitem, spans, place))
    # Dask does not always know that blocks will be masked arrays.
    hidden = [np.ma.getmaskarray(block) for block in blocks if np.ma.is_masked(block)]
    ref, dist, *rest = map(np.asarray, blocks)
    mask = None if bare.mask is None else rest.pop(0)
    tile = bare._replace(
        ref=ref,
        dist=dist,
        start=tuple(s.inside.start - s.read.start for s in own),
        stop=tuple(s.inside.stop - s.read.start for s in own),
        mask=mask,
        hidden=(*rest, *hidden),
        first_item=sum(items[:item]),
    )
    return func(tile, list(map(operator.getitem, windows, place)))
