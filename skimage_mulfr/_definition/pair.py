"""Two checked images in one layout, and the tiles that they divide into."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._model.stats import Moments, pool
from .features import Column

# Slices of items, then of windows along each spatial axis.
Tile = tuple[slice, ...]


class Pair(NamedTuple):
    """Images and masks with axes (item, channel, *spatial); the first two may broadcast."""

    ref: Any
    dist: Any
    window: tuple[int, ...]
    # Windows cover these pixels. Any outside are a tile's halo, and only serve as neighbours.
    start: tuple[int, ...]
    stop: tuple[int, ...]
    data_range: Any = 1.0
    mask: Any = None
    # True where a masked array hides a value.
    hidden: tuple[Any, ...] = ()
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

    def valid(self, xp: Any = np) -> Any:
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

    def equal(self, xp: Any, channels: slice = slice(None)) -> Any:
        """Return for each item whether its valid pixels are exactly equal."""
        same, valid = self.ref[:, channels, ...] == self.dist[:, channels, ...], self.valid(xp)
        if valid is not None:
            same = same | ~valid
        return xp.all(same, axis=tuple(range(1, same.ndim)))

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

    def cut(self, tile: Tile, halo: int = 0) -> "Pair":
        """Return views of a tile, with up to `halo` neighbours on each side."""
        inside = self.pixels(tile)[2:]
        outside = [
            slice(max(span.start - halo, 0), span.stop + halo) if size > 1 else span
            for span, size in zip(inside, self.window, strict=True)
        ]

        def view(array: Any) -> Any:
            return array[(tile[0] if array.shape[0] > 1 else slice(None), slice(None), *outside)]

        return self.map_arrays(view)._replace(
            first_item=self.first_item + (tile[0].start or 0),
            start=tuple(i.start - o.start for i, o in zip(inside, outside, strict=True)),
            stop=tuple(i.stop - o.start for i, o in zip(inside, outside, strict=True)),
        )

    def map_arrays(self, func: Any) -> "Pair":
        """Return the pair with `func` applied to each image and mask."""
        return self._replace(
            ref=func(self.ref),
            dist=func(self.dist),
            mask=None if self.mask is None else func(self.mask),
            hidden=tuple(map(func, self.hidden)),
        )


class Request(NamedTuple):
    """What an executor is to measure."""

    columns: tuple[Column, ...]
    # How many of the first columns to keep for each window.
    stored: int = 0
    # It needs a column on each plain channel.
    squared_error: bool = False
    # The two images are the same array.
    one_image: bool = False

    @property
    def has_functions(self) -> bool:
        return any(callable(column.feature.func) for column in self.columns)

    @property
    def halo(self) -> int:
        """The pixels around a tile that its features read."""
        return max(column.feature.scale for column in self.columns)


class Measurement(NamedTuple):
    """What an executor finds in B items, for p columns."""

    # Fields of shape (B, p).
    moments: Moments
    # (B, 3): windows with a weight; if requested, Σ((dist − ref) / range)² and its count.
    totals: Any
    # If requested: (B, stored, *grid) each, and (B, 1, *grid).
    x: Any = None
    y: Any = None
    weights: Any = None


def merge(moments: Moments, totals: Any, axis: int) -> Measurement:
    """Merge the measurements of tiles, which are stacked along `axis`."""
    # Pixels that are not finite are reported by whoever reads the result.
    with np.errstate(all="ignore"):
        return Measurement(pool(moments, axis), totals.sum(axis=axis))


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
