"""Cut chunked arrays into tiles of whole windows, each with its halo.

Along each axis, tiles alternate between the inside of a chunk and the thin seam to the next.
A chunk is then read once and dropped at once, and only strips wait for its neighbours.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks

from .._definition.pair import Pair
from .._definition.planes import along
from .._definition.types import Array

# Small chunks are joined up to this size, which bounds the graph.
CHUNK_BYTES = 1 << 24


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


def _spans(chunks: tuple[int, ...], window: int, halo: int) -> list[Span]:
    length, halo = sum(chunks), halo if window > 1 else 0
    cuts = {0, length}
    for edge in itertools.accumulate(chunks[:-1]):
        cuts |= {(edge - halo) // window * window, -((edge + halo) // -window) * window}
    bounds = sorted(cut for cut in cuts if 0 <= cut <= length)
    return [
        Span(range(start, stop), range(max(start - halo, 0), min(stop + halo, length)))
        for start, stop in itertools.pairwise(bounds)
    ]


class Tiling:
    """A chunked pair whose blocks are tiles."""

    def __init__(self, pair: Pair, halo: int) -> None:
        widest = max(pair.ref.dtype, pair.dist.dtype, key=lambda dtype: dtype.itemsize)
        # Channels stay together, so they count toward a chunk's size before any is joined.
        chunks = (pair.dist.chunks[0], (pair.channels,), *pair.dist.chunks[2:])
        self.items, _, *spatial = _joined(pair.dist.shape, widest, chunks)
        self.spans = [_spans(*axis, halo) for axis in zip(spatial, pair.window, strict=True)]

        def tiled(array: Array) -> Array:
            array = array.rechunk((self.items if array.shape[0] > 1 else 1, -1, *spatial))
            for axis, spans in enumerate(self.spans, 2):
                parts = [array[along(axis, slice(s.read.start, s.read.stop))] for s in spans]
                array = da.concatenate([part.rechunk({axis: -1}) for part in parts], axis)
            return array

        self.pair = pair.map_arrays(tiled)

    @property
    def arrays(self) -> list[Array]:
        """The images, then the mask if there is one, then what masked arrays hide."""
        pair = self.pair
        return [pair.ref, pair.dist, *([] if pair.mask is None else [pair.mask]), *pair.hidden]

    def tiles(self) -> Iterator[tuple[Pair, list[Array]]]:
        """Yield in C order each tile's pair, without its arrays, and their delayed blocks."""
        blocks = [array.to_delayed(optimize_graph=False) for array in self.arrays]
        bare = self.pair.map_arrays(lambda _: True)
        for item, _, *place in np.ndindex(blocks[1].shape):
            spans = [axis[index] for axis, index in zip(self.spans, place, strict=True)]
            start = tuple(s.inside.start - s.read.start for s in spans)
            stop = tuple(s.inside.stop - s.read.start for s in spans)
            own = [each[(item if len(each) > 1 else 0, 0, *place)] for each in blocks]
            yield bare._replace(start=start, stop=stop, first_item=sum(self.items[:item])), own


def fill(bare: Pair, blocks: Array) -> Pair:
    """Return a tile's pair, from what `Tiling.tiles` yielded and Dask has computed."""
    # Dask does not always know that blocks will be masked arrays.
    hidden = [np.ma.getmaskarray(block) for block in blocks if np.ma.is_masked(block)]
    ref, dist, *rest = map(np.asarray, blocks)
    mask = None if bare.mask is None else rest.pop(0)
    return bare._replace(ref=ref, dist=dist, mask=mask, hidden=(*rest, *hidden))
