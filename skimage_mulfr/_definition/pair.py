"""Two checked images in one layout, and the tiles that they divide into."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .types import Array, Namespace

# Slices of items, then of windows along each spatial axis.
Tile = tuple[slice, ...]


class Pair(NamedTuple):
    """Images and masks with axes (item, channel, *spatial); the first two may broadcast."""

    ref: Array
    dist: Array
    window: tuple[int, ...]
    # Windows cover these pixels. Array outside are a tile's halo, and only serve as neighbours.
    start: tuple[int, ...]
    stop: tuple[int, ...]
    data_range: float = 1.0
    mask: Array = None
    # True where a masked array hides a value.
    hidden: tuple[Array, ...] = ()
    omit_nan: bool = False
    # For a tile: the number of its first item in the whole batch.
    first_item: int = 0

    @property
    def items(self) -> int:
        return self.dist.shape[0]

    @property
    def channels(self) -> int:
        return self.dist.shape[1]

    @property
    def grid(self) -> tuple[int, ...]:
        """The number of windows along each spatial axis."""
        spans = zip(self.start, self.stop, self.window, strict=True)
        return tuple([-((start - stop) // size) for start, stop, size in spans])

    @property
    def whole(self) -> Tile:
        """The tile of all windows."""
        return (slice(None), *(slice(0, length) for length in self.grid))

    def valid(self, xp: Namespace = np) -> Array:
        """Return which pixels count, with one channel; None if all are sure to."""
        valid = None if self.mask is None else xp.astype(self.mask, xp.bool, copy=False)
        flaws = list(self.hidden)
        if self.omit_nan:
            images = (self.ref, self.dist)
            flaws += [xp.isnan(a) for a in images if xp.isdtype(a.dtype, "real floating")]
        for flaw in flaws:
            # Far quicker than `any` along a short, interleaved axis.
            for channel in range(flaw.shape[1]):
                sound = ~flaw[:, channel : channel + 1, ...]
                valid = sound if valid is None else valid & sound
        return valid

    def valid_values(self, side: int, xp: Namespace) -> Array:
        """Return the valid values of ref (0) or dist (1), in no particular shape."""
        image, valid = (self.ref, self.dist)[side], self.valid(xp)
        if valid is None or xp.all(valid):
            return image
        image, valid = xp.broadcast_arrays(image, valid)
        return image[valid]

    def tiles(self, samples: int) -> Iterator[Tile]:
        """Divide the pair into tiles of whole windows, of about `samples` values each."""
        extent = (self.items, *self.grid)
        shape = tile_shape(extent, samples // (self.channels * math.prod(self.window)))
        return itertools.product(*map(spans, extent, shape))

    def pixels(self, tile: Tile) -> Tile:
        """Return the index of a tile's pixels."""
        axes = zip(tile[1:], self.window, self.start, self.stop, strict=True)
        inside = (slice(a + s.start * w, min(a + s.stop * w, b)) for s, w, a, b in axes)
        return (tile[0], slice(None), *inside)

    def cut(self, tile: Tile, halo: int = 0) -> Pair:
        """Return views of a tile, with up to `halo` neighbours on each side."""
        inside = self.pixels(tile)[2:]
        outside = [
            slice(max(span.start - halo, 0), span.stop + halo) if size > 1 else span
            for span, size in zip(inside, self.window, strict=True)
        ]

        def view(array: Array) -> Array:
            return array[(tile[0] if array.shape[0] > 1 else slice(None), slice(None), *outside)]

        return self.map_arrays(view)._replace(
            first_item=self.first_item + (tile[0].start or 0),
            start=tuple(i.start - o.start for i, o in zip(inside, outside, strict=True)),
            stop=tuple(i.stop - o.start for i, o in zip(inside, outside, strict=True)),
        )

    def map_arrays(self, func: Callable[[Array], Array]) -> Pair:
        """Return the pair with `func` applied to each image and mask."""
        return self._replace(
            ref=func(self.ref),
            dist=func(self.dist),
            mask=None if self.mask is None else func(self.mask),
            hidden=tuple(map(func, self.hidden)),
        )


def tile_shape(extent: Sequence[int], cells: int) -> tuple[int, ...]:
    """Return the shape of even tiles of at most `cells` cells, as long as can be in C order."""
    shape = []
    for length in reversed(extent):
        parts = -(-length // max(cells, 1))
        shape.append(-(-length // parts))
        cells //= length
    return tuple(reversed(shape))


def spans(length: int, size: int) -> list[slice]:
    """Cover `length` with slices of `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
