"""Copy a few rows of some planes into slabs that fit the cache.

It never reads past a row's pixels. Dtype, strides, colour, scale and mask end here: a slab is
contiguous, of a type made for the sums, and marks an invalid pixel with NaN or -1.
"""

import math
import sys
from typing import NamedTuple

import numpy as np

from .jit import routine
from .vectors import DOUBLE, VECTOR_BYTES, Code, Pointer, Variable, Vector

# Pixels this many elements apart are loaded as vectors and shuffled; others, one by one.
NEAR_STRIDES = (-4, -3, -2, -1, 1, 2, 3, 4)


def lanes_of(lane: str) -> int:
    return VECTOR_BYTES // np.dtype(lane).itemsize


def is_valid(value: Vector) -> Vector:
    """Read the mark that a masked slab gives to invalid pixels."""
    return value.equals(value) if value.dtype.kind == "f" else value >= 0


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


class Storage(NamedTuple):
    """What is known of an image's memory when its routine is compiled."""

    dtype: str
    # From pixel to pixel, in elements, if that is one of `NEAR_STRIDES`.
    stride: int | None
    channels: int
    # Whether a pixel's channels lie side by side.
    packed: bool


class _Loader:
    """Loads some pixels of a row, as a vector for each channel."""

    def __init__(self, code: Code, pixels: Pixels, storage: Storage, widen: bool) -> None:
        self.code, self.pixels, self.storage = code, pixels, storage
        self.stored = np.dtype("uint8" if storage.dtype == "bool" else storage.dtype)
        self.together = storage.channels if storage.packed else 1
        # Whether interleaved bytes go straight into 32-bit lanes.
        self.widen = (
            widen and self.stored.itemsize == 1 and storage.packed and storage.stride in (3, 4)
        )

    def __call__(self, row: Vector, column: Vector, lanes: int) -> list[Vector]:
        pixels, (_, stride, channels, _) = self.pixels, self.storage
        step = pixels.column_stride if stride is None else stride * self.stored.itemsize
        first = self.code.pointer(pixels.first, self.stored)
        first = first.shift(row * pixels.row_stride + column * step)
        if stride is not None and self.widen and lanes > 4:
            return self._widened(first, stride, lanes)
        found = []
        for channel in range(0, channels, self.together):
            at = first.shift(channel * pixels.channel_stride)
            if stride is None:
                found.append(self._join([at.shift(i * step).load(1) for i in range(lanes)]))
            else:
                found += self._shuffled(at, stride, lanes)
        return found

    def _join(self, parts: list[Vector]) -> Vector:
        joined = self.code.concat(parts)
        return (joined > 0).to(self.stored) if self.storage.dtype == "bool" else joined

    def _shuffled(self, first: Pointer, stride: int, lanes: int) -> list[Vector]:
        # The last of the vectors that cover the pixels overlaps, not overruns.
        low, high = min((lanes - 1) * stride, 0), max((lanes - 1) * stride, 0) + self.together
        starts = [min(offset, high - lanes) for offset in range(low, high, lanes)]
        loaded = self._join([(first + start).load(lanes) for start in starts])
        place = {start + i: n * lanes + i for n, start in enumerate(starts) for i in range(lanes)}
        return [
            loaded.pick([place[i * stride + c] for i in range(lanes)]) for c in range(self.together)
        ]

    def _widened(self, first: Pointer, stride: int, lanes: int) -> list[Vector]:
        # Shuffles are quick within 16 bytes, so each such piece holds four pixels.
        end = (lanes - 1) * stride + self.together
        starts = [min(pixel * stride, end - 16) for pixel in range(0, lanes, 4)]
        loaded = self._join([(first + start).load(16) for start in starts])
        places = [i // 4 * 16 + i * stride - starts[i // 4] for i in range(lanes)]
        zeros, zero = self.code.zeros_like(loaded), [loaded.lanes] * 3
        order = 1 if sys.byteorder == "little" else -1
        return [
            loaded.pick([i for at in places for i in [at + c, *zero][::order]], zeros).view("int32")
            for c in range(self.together)
        ]


@routine
def stage(
    code: Code,
    pixels: Pixels,
    slab: Vector,
    pitch: Vector,
    plane_pitch: Vector,
    mix: Vector,
    alarm: Vector,
    *,
    storage: Storage,
    planes: tuple[tuple[int, ...], ...],
    lane: str,
    scale: int,
    masked: bool,
) -> None:
    """Stage one slab for each of `planes`, which lists the channels that it is made of.

    A float slab holds their sum times their factors, averaged over squares of `scale`. `mix` holds
    a limit, then the factors. At full scale, a value whose size exceeds the limit, unless it is a
    byte, writes 1 to `alarm`.
    """
    load, real = _Loader(code, pixels, storage, widen=lane == "float32"), "float" in lane
    numbers = (
        (code.pointer(mix, DOUBLE) + i).load().to(lane) for i in range(1 + sum(map(len, planes)))
    )
    limit, factors = next(numbers), [[next(numbers) for _ in plane] for plane in planes]
    width, bytewise = lanes_of(lane), load.stored.itemsize == 1
    if bytewise and not real and storage.stride not in (1, None) and VECTOR_BYTES < 64:
        # Without AVX-512, bytes are shuffled quickly only within 16.
        width = 16
    watched = () if bytewise or scale > 1 else (width, 1)
    peaks = {lanes: Variable(code.constant(0, lane, lanes)) for lanes in watched}

    def blend(channels: list[Vector]) -> list[Vector]:
        found = []
        for (first, *rest), (factor, *others) in zip(planes, factors, strict=True):
            mixed = channels[first].to(lane) * factor if real else channels[first].to(lane)
            for channel, other in zip(rest, others, strict=True):
                mixed = code.multiply_add(
                    channels[channel].to(lane), other.spread(mixed.lanes), mixed
                )
            found.append(mixed)
        return found

    def keep(row: Vector, column: Vector, lanes: int) -> Vector:
        at = code.pointer(pixels.mask, np.uint8).shift(row * pixels.mask_row_stride + column)
        return at.load(lanes) > 0

    def put(target: Pointer, values: list[Vector], valid: Vector | None) -> None:
        for number, value in enumerate(values):
            if masked and load.stored.kind == "f":
                # A NaN that is not masked must still spoil the sums.
                value = code.where(is_valid(value), value, math.inf)
            value = code.where(valid, value, math.nan if real else -1) if masked else value
            target.shift(number * plane_pitch).store(value)

    def copy(target: Pointer, row: Vector, at: Vector, lanes: int) -> None:
        channels, valid = load(row, at, lanes), keep(row, at, lanes) if masked else None
        for size in [code.abs(channel.to(lane)) for channel in channels if peaks]:
            size = code.where(valid, size, 0) if masked else size
            peaks[lanes].set(code.maximum(size, peaks[lanes].get()))
        put(target + at, blend(channels), valid)

    def strip(top: Vector, height: Vector, column: Vector, lanes: int) -> list[Vector]:
        """Return each plane's sums down `height` rows, then the counts of valid pixels."""
        wide = "int32" if bytewise else lane
        sums = [Variable(code.constant(0, wide, lanes)) for _ in range(storage.channels + 1)]
        for row in code.loop(top, top + height):
            parts = [channel.to(wide) for channel in load(row, column, lanes)]
            if masked:
                valid = keep(row, column, lanes)
                parts = [*(code.where(valid, part, 0) for part in parts), valid.to(wide)]
            for total, part in zip(sums, parts, strict=False):
                total.add(part)
        *channels, count = (total.get() for total in sums)
        return [*blend(channels), count.to(lane) if masked else height.to(lane).spread(lanes)]

    whole = pixels.columns // scale
    vectorised = code.where(whole >= width, whole, 0)
    for top in code.loop(0, pixels.rows, scale):
        target = code.pointer(slab, lane).shift(top // scale * pitch)
        height = code.minimum(pixels.rows - top, scale)
        # The last vector overlaps the one before.
        for index in code.loop(0, vectorised, width):
            at = code.minimum(index, whole - width)
            if scale == 1:
                copy(target, top, at, width)
                continue
            strips = [strip(top, height, at * scale + i * width, width) for i in range(scale)]
            *totals, count = (code.fold(each) for each in zip(*strips, strict=True))
            share = 1 / (count if masked else (height * scale).to(lane))
            put(target + at, [total * share for total in totals], count > 0)

        # Rows shorter than a vector, and a partial square at the end.
        for at in code.loop(vectorised, (pixels.columns + (scale - 1)) // scale):
            if scale == 1:
                copy(target, top, at, 1)
                continue
            sums = [Variable(code.constant(0, lane, 1)) for _ in range(len(planes) + 1)]
            for column in code.loop(at * scale, code.minimum((at + 1) * scale, pixels.columns)):
                for running, part in zip(sums, strip(top, height, column, 1), strict=True):
                    running.add(part)
            *totals, count = (running.get() for running in sums)
            put(target + at, [total * (1 / count) for total in totals], count > 0)

    for peak in peaks.values():
        with code.when((peak.get() > limit).any()):
            code.pointer(alarm, DOUBLE).store(code.constant(1, DOUBLE))


@routine
def find_pivot(
    code: Code,
    slab: Vector,
    pitch: Vector,
    rows: Vector,
    columns: Vector,
    pivot: Vector,
    *,
    lane: str,
) -> None:
    """Replace a NaN at `pivot` by the first valid pixel of a float slab, if it has one."""
    lanes, target = lanes_of(lane), code.pointer(pivot, DOUBLE)

    def search_line(line: Pointer) -> None:
        near = code.search(columns, lambda at: is_valid((line + at).load(lanes)).any(), lanes)
        first = near + code.search(columns - near, lambda at: is_valid((line + near + at).load()))
        with code.when(first < columns):
            target.store((line + first).load())

    for row in code.loop(0, rows):
        with code.when(is_valid(target.load()).equals(0)):
            search_line(code.pointer(slab, lane).shift(row * pitch))
