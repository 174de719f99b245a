"""Load runs of pixels as vectors, one for each channel, however the image lies in memory."""

from typing import NamedTuple

import numpy as np

from .vectors import VECTOR_BYTES, Code, Pointer, Vector

# Pixels this many elements apart are loaded as vectors and shuffled; others, one by one.
NEAR_STRIDES = (-4, -3, -2, -1, 1, 2, 3, 4)
# Without AVX-512, shuffles are quick only within pieces of this many bytes.
_PIECE = 16


class Pixels(NamedTuple):
    """A box of an image and its mask. Strides are in bytes."""

    first: Vector
    row_stride: Vector
    column_stride: Vector
    channel_stride: Vector
    mask: Vector
    mask_row_stride: Vector
    rows: Vector
    columns: Vector

    def valid(self, row: Vector, column: Vector, lanes: int) -> Vector:
        at = self.mask.code.pointer(self.mask, np.uint8)
        return at.shift(row * self.mask_row_stride + column).load(lanes) > 0


class Storage(NamedTuple):
    """What is known of an image's memory when its routine is compiled."""

    dtype: str
    # From pixel to pixel, in elements, if that is one of `NEAR_STRIDES`.
    stride: int | None
    channels: int
    # Whether a pixel's channels lie side by side.
    packed: bool


class Loader:
    """It never reads past a row's pixels. If `widen`, interleaved bytes get 32-bit lanes."""

    def __init__(self, code: Code, pixels: Pixels, storage: Storage, widen: bool = False) -> None:
        self.code, self.pixels, self.storage = code, pixels, storage
        self.stored = np.dtype("uint8" if storage.dtype == "bool" else storage.dtype)
        self.together = storage.channels if storage.packed else 1
        self.step = (storage.stride or 0) * self.stored.itemsize or pixels.column_stride
        bytewise = storage.dtype == "uint8"
        self.widen = widen and bytewise and storage.packed and storage.stride in (3, 4)

    def __call__(self, row: Vector, column: Vector, lanes: int) -> list[Vector]:
        if self.widen and lanes > 4:
            return self._widened(self.places(row, column)[0], lanes)
        piece = lanes
        if VECTOR_BYTES < 64 and abs(self.storage.stride or 1) > 1:
            piece = min(lanes, _PIECE // self.stored.itemsize)
        return self.split(self.raw(row, column, lanes, piece), lanes, piece)

    def places(self, row: Vector, column: Vector) -> list[Pointer]:
        """Return where a pixel's channels start: at one place if they are packed."""
        first = self.code.pointer(self.pixels.first, self.stored)
        first = first.shift(row * self.pixels.row_stride + column * self.step)
        channels = range(0, self.storage.channels, self.together)
        return [first.shift(channel * self.pixels.channel_stride) for channel in channels]

    def raw(self, row: Vector, column: Vector, lanes: int, piece: int) -> list[Vector]:
        """Return vectors that cover the pixels, each made of `piece` lanes at a time."""
        stride, found = self.storage.stride, []
        for at in self.places(row, column):
            if stride is None:
                found.append([at.shift(i * self.step).load(1) for i in range(lanes)])
            for start in self._starts(piece) if stride else ():
                offsets = range(start, start + lanes * (stride or 0), piece * (stride or 0))
                found.append([(at + offset).load(piece) for offset in offsets])
        joined = [self.code.settled(self.code.concat(each)) for each in found]
        return [(v > 0).to(self.stored) for v in joined] if self.storage.dtype == "bool" else joined

    def split(self, raw: list[Vector], lanes: int, piece: int) -> list[Vector]:
        """Sort what `raw` returned, or sums of it, by channel."""
        stride = self.storage.stride
        if stride is None:
            return raw
        starts, found = self._starts(piece), []
        place = {start + i: n * lanes + i for n, start in enumerate(starts) for i in range(piece)}
        for first in range(0, len(raw), len(starts)):
            loaded = self.code.concat(raw[first : first + len(starts)])
            for channel in range(self.together):
                wanted = [place[i % piece * stride + channel] + i - i % piece for i in range(lanes)]
                found.append(self._pick(loaded, wanted))
        return found

    def _pick(self, loaded: Vector, wanted: list[int]) -> Vector:
        """Return chosen lanes. With three channels, they can first be blended where they stand."""
        lanes = len(wanted)
        if abs(self.storage.stride or 0) != 3 or len({i % lanes for i in wanted}) < lanes:
            return loaded.pick(wanted)
        blended, *others = loaded.parts(lanes)[:3]
        for number, other in enumerate(others, 1):
            order = [i + lanes * (number * lanes + i in wanted) for i in range(lanes)]
            blended = self.code.settled(blended.pick(order, other))
        return blended.pick([i % lanes for i in wanted])

    def _starts(self, lanes: int) -> list[int]:
        """Return the offsets of vectors that cover some pixels. The last overlaps, not overruns."""
        reach = (lanes - 1) * (self.storage.stride or 0)
        low, high = min(reach, 0), max(reach, 0) + self.together
        return [min(offset, high - lanes) for offset in range(low, high, lanes)]

    def _widened(self, first: Pointer, lanes: int) -> list[Vector]:
        stride = self.storage.stride or 0
        end = (lanes - 1) * stride + self.together
        starts = [min(pixel * stride, end - _PIECE) for pixel in range(0, lanes, 4)]
        loaded = self.code.concat([(first + start).load(_PIECE) for start in starts])
        places = [i // 4 * _PIECE + i * stride - starts[i // 4] for i in range(lanes)]
        zeros, zero = self.code.zeros_like(loaded), [loaded.lanes] * 3
        return [
            loaded.pick([i for at in places for i in [at + c, *zero]], zeros).view("int32")
            for c in range(self.together)
        ]
