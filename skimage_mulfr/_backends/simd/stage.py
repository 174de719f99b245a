"""Copy a few rows of one plane into a slab that fits the cache.

It never reads past a row's pixels. Dtype, strides, colour, scale and mask end here: a slab is
contiguous, of a type made for the sums, and marks an invalid pixel with NaN or -1.
"""

import math
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from .jit import routine
from .vectors import DOUBLE, Code, Pointer, Variable, Vector

VECTOR_BYTES = 64
# Pixels this many elements apart are loaded as vectors and shuffled; others, one by one.
NEAR_STRIDES = (-4, -3, -2, -1, 1, 2, 3, 4)


def lanes_of(lane: str) -> int:
    return VECTOR_BYTES // np.dtype(lane).itemsize


def is_valid(value: Vector) -> Vector:
    """Read the mark that a masked slab gives to invalid pixels."""
    return value.equals(value) if value.dtype.kind == "f" else value >= 0


@routine
def stage(
    code: Code,
    source: Vector,
    row_stride: Vector,
    column_stride: Vector,
    channel_stride: Vector,
    mask: Vector,
    mask_row_stride: Vector,
    rows: Vector,
    columns: Vector,
    slab: Vector,
    pitch: Vector,
    mix: Vector,
    alarm: Vector,
    *,
    dtype: str,
    lane: str,
    stride: int | None,
    channels: int,
    packed: bool,
    scale: int,
    masked: bool,
    watching: bool,
) -> None:
    """Stage `rows` by `columns` source pixels; strides and `pitch` are in bytes.

    A float slab holds the sum of `channels` channels times their factors at `mix`, averaged
    over squares of `scale`. `packed` says that a pixel's channels lie side by side. If `watching`,
    a value whose size exceeds the number after the factors writes 1 to `alarm`.
    """
    stored = np.dtype("uint8" if dtype == "bool" else dtype)
    real = np.dtype(lane).kind == "f"
    factors = [(code.pointer(mix, DOUBLE) + c).load().to(lane) for c in range(channels)]
    together, width = channels if packed else 1, lanes_of(lane)
    peaks = {lanes: Variable(code.constant(0, lane, lanes)) for lanes in (width, 1)}

    def offsets(lanes: int) -> list[int]:
        """Where the vectors start that cover `lanes` pixels; the last overlaps, not overruns."""
        assert stride is not None
        reach = (lanes - 1) * stride
        low, high = min(reach, 0), max(reach, 0) + together
        return [min(offset, high - lanes) for offset in range(low, high, lanes)]

    def load(row: Vector, column: Vector, lanes: int) -> list[Vector]:
        """Load the pixels as they lie in memory."""
        step = column_stride if stride is None else stride * stored.itemsize
        first = code.pointer(source, stored).shift(row * row_stride + column * step)
        parts = []
        for channel in range(0, channels, together):
            at = first.shift(channel * channel_stride)
            if stride is None:
                parts.append(code.concat([at.shift(i * step).load(1) for i in range(lanes)]))
            else:
                parts += [(at + offset).load(lanes) for offset in offsets(lanes)]
        return [(part > 0).to(stored) for part in parts] if dtype == "bool" else parts

    def blend(parts: list[Vector], lanes: int, valid: Vector | None = None) -> Vector:
        """Sort what was loaded into channels, and mix them."""
        if stride is not None:
            starts = offsets(lanes)
            place = {s + i: n * lanes + i for n, s in enumerate(starts) for i in range(lanes)}
            parts = [
                code.concat(parts[group : group + len(starts)]).pick(
                    [place[i * stride + channel] for i in range(lanes)]
                )
                for group in range(0, len(parts), len(starts))
                for channel in range(together)
            ]
        for part in parts if watching else ():
            size = code.abs(part.to(lane))
            size = size if valid is None else code.where(valid, size, 0)
            peaks[lanes].set(code.maximum(size, peaks[lanes].get()))
        if not real:
            return parts[0].to(lane)
        return reduce(add, [part.to(lane) * f for part, f in zip(parts, factors, strict=True)])

    def keep(row: Vector, column: Vector, lanes: int) -> Vector:
        return code.pointer(mask, np.uint8).shift(row * mask_row_stride + column).load(lanes) > 0

    def strip(top: Vector, height: Vector, column: Vector, lanes: int) -> list[Vector]:
        """Return each column's sum over `height` rows, and its count of valid pixels."""
        if masked:
            sums = [Variable(code.constant(0, lane, lanes)) for _ in range(2)]
            for row in code.loop(top, top + height):
                valid = keep(row, column, lanes)
                sums[0].add(code.where(valid, blend(load(row, column, lanes), lanes), 0))
                sums[1].add(valid.to(lane))
            return [total.get() for total in sums]
        # Adding rows first leaves one shuffle for all of them.
        wide = np.int16 if stored.itemsize == 1 else lane
        sums = [Variable(part.to(wide)) for part in load(top, column, lanes)]
        for row in code.loop(top + 1, top + height):
            for total, part in zip(sums, load(row, column, lanes), strict=True):
                total.add(part.to(wide))
        return [blend([total.get() for total in sums], lanes), height.to(lane).spread(lanes)]

    def put(target: Pointer, value: Vector, valid: Any) -> None:
        if masked:
            if stored.kind == "f":
                # A NaN that is not masked must still spoil the sums.
                value = code.where(is_valid(value), value, math.inf)
            value = code.where(valid, value, math.nan if real else -1)
        target.store(value)

    whole = columns // scale
    vectorised = code.where(whole >= width, whole, 0)
    for top in code.loop(0, rows, scale):
        target = code.pointer(slab, lane).shift(top // scale * pitch)
        height = code.minimum(rows - top, scale)

        def copy(at: Vector, lanes: int, top: Vector = top, target: Pointer = target) -> None:
            valid = keep(top, at, lanes) if masked else None
            put(target + at, blend(load(top, at, lanes), lanes, valid), valid)

        # The last vector overlaps the one before.
        for index in code.loop(0, vectorised, width):
            at = code.minimum(index, whole - width)
            if scale == 1:
                copy(at, width)
            else:
                strips = [strip(top, height, at * scale + i * width, width) for i in range(scale)]
                total, count = (code.fold(side) for side in zip(*strips, strict=True))
                share = 1 / (count if masked else (height * scale).to(lane))
                put(target + at, total * share, count > 0)

        # Rows shorter than a vector, and a partial square at the end.
        for at in code.loop(vectorised, (columns + (scale - 1)) // scale):
            if scale == 1:
                copy(at, 1)
            else:
                sums = [Variable(code.constant(0, lane, 1)) for _ in range(2)]
                for column in code.loop(at * scale, code.minimum((at + 1) * scale, columns)):
                    for running, part in zip(sums, strip(top, height, column, 1), strict=True):
                        running.add(part)
                put(target + at, sums[0].get() * (1 / sums[1].get()), sums[1].get() > 0)

    for peak in peaks.values() if watching else ():
        with code.when((peak.get() > (code.pointer(mix, DOUBLE) + channels).load().to(lane)).any()):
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
