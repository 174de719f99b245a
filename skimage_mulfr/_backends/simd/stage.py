"""Copy a few rows of some planes into slabs that fit the cache.

Dtype, strides, colour, scale and mask end here: a slab is contiguous, of a type made for the
sums, and marks an invalid pixel with NaN or -1.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from .jit import routine
from .loader import Loader, Pixels, Storage
from .strips import is_valid
from .vectors import DOUBLE, Code, Pointer, Variable, Vector, lanes_of

# For each plane, the channels that it is made of.
Used = tuple[tuple[int, ...], ...]


class Slabs(NamedTuple):
    """One slab for each plane. `mix` holds the limit of `Watch`, then each plane's factors."""

    first: Vector
    pitch: Vector
    plane_pitch: Vector
    mix: Vector
    alarm: Vector

    def factors(self, planes: Used, lane: str) -> list[list[Vector]]:
        at = self.mix.code.pointer(self.mix, DOUBLE)
        numbers = ((at + (1 + i)).load().to(lane) for i in range(sum(map(len, planes))))
        return [[next(numbers) for _ in plane] for plane in planes]


class Watch:
    """Follows the greatest size of some valid pixels, to raise an alarm if they may be far."""

    def __init__(self, code: Code, lane: str) -> None:
        self.code, self.lane = code, lane
        self.peaks = {n: Variable(code.constant(0, lane, n)) for n in (lanes_of(lane), 1)}
        self.seen: set[int] = set()

    def see(self, pixels: Vector, valid: Vector | None) -> None:
        size, peak = self.code.abs(pixels.to(self.lane)), self.peaks[pixels.lanes]
        size = size if valid is None else self.code.where(valid, size, 0)
        peak.set(self.code.maximum(size, peak.get()))
        self.seen.add(pixels.lanes)

    def report(self, limit: Vector, alarm: Vector) -> None:
        for lanes in sorted(self.seen):
            with self.code.when((self.peaks[lanes].get() > limit.to(self.lane)).any()):
                self.code.pointer(alarm, DOUBLE).store(self.code.constant(1, DOUBLE))


def sum_rows(
    code: Code, top: Vector, height: Vector, values: Callable[[Vector], list[Vector]]
) -> list[Vector]:
    """Emit a loop that adds up the `values` of `height` rows, at least one."""
    sums = [Variable(value) for value in values(top)]
    for row in code.loop(top + 1, top + height):
        for total, value in zip(sums, values(row), strict=True):
            total.add(value)
    return [total.get() for total in sums]


def _column_sums(
    load: Loader, top: Vector, height: Vector, column: Vector, lanes: int, lane: str, masked: bool
) -> list[Vector]:
    """Return each channel's sums down some rows and, if `masked`, the counts of valid pixels."""
    code, bytewise = load.code, load.stored.itemsize == 1
    wide = "int32" if bytewise else lane

    def sorted_row(row: Vector) -> list[Vector]:
        parts = [channel.to(wide) for channel in load(row, column, lanes)]
        if not masked:
            return parts
        valid = load.pixels.valid(row, column, lanes)
        return [*(code.where(valid, part, 0) for part in parts), valid.to(wide)]

    if masked:
        return sum_rows(code, top, height, sorted_row)
    # Adding first leaves fewer rows to sort by channel.
    sums = sum_rows(
        code, top, height, lambda row: [v.to(wide) for v in load.raw(row, column, lanes, lanes)]
    )
    return load.split(sums, lanes, lanes)


def _square_sums(
    load: Loader, top: Vector, height: Vector, at: Vector, scale: int, squares: int
) -> list[Vector]:
    """Return each channel's sums over some squares of bytes."""
    code, lanes, channels = load.code, lanes_of("uint8"), load.storage.channels

    def pairs(row: Vector) -> list[Vector]:
        parts = [load(row, at * scale + i, lanes) for i in range(0, squares * scale, lanes)]
        return [code.multiply_pairs(channel, 1) for part in parts for channel in part]

    sums = sum_rows(code, top, height, pairs)
    if scale == 2:
        return sums
    sums = [code.multiply_pairs(each, 1) for each in sums]
    return [code.fold(sums[channel::channels]) for channel in range(channels)]


def _blend(
    planes: Used, factors: Sequence[Sequence[Vector]], lane: str, channels: list[Vector]
) -> list[Vector]:
    """Return the values of each plane, from those of the channels."""
    found = []
    for (first, *rest), (factor, *others) in zip(planes, factors, strict=True):
        mixed = channels[first].to(lane) * factor if "float" in lane else channels[first].to(lane)
        for channel, other in zip(rest, others, strict=True):
            value = channels[channel].to(lane)
            mixed = value.code.multiply_add(value, other.spread(mixed.lanes), mixed)
        found.append(mixed)
    return found


def _put(
    pitch: Vector, masked: bool, has_nan: bool, target: Pointer, planes: list[Vector], valid: Any
) -> None:
    """Store values in the planes' slabs. What is not `valid` becomes NaN, or -1 in integers."""
    code = target.code
    for number, value in enumerate(planes):
        if masked and has_nan:
            # A NaN that is not masked must still spoil the sums.
            value = code.where(is_valid(value), value, math.inf)
        invalid = math.nan if target.dtype.kind == "f" else -1
        target.shift(number * pitch).store(code.where(valid, value, invalid) if masked else value)


@routine
def stage(
    code: Code,
    pixels: Pixels,
    slabs: Slabs,
    *,
    storage: Storage,
    planes: Used,
    lane: str,
    scale: int,
    masked: bool,
    watching: bool,
) -> None:
    """Stage a slab for each of `planes`.

    A float slab holds the sum of its channels times their factors, averaged over squares. One of
    integers holds a channel, or what its squares would add up to if they were whole.
    """
    load, real = Loader(code, pixels, storage, widen=lane == "float32"), "float" in lane
    factors, width, watch = slabs.factors(planes, lane), lanes_of(lane), Watch(code, lane)
    plain = storage.stride and load.stored == "uint8" and scale > 1 and not masked
    if plain:
        load, width = Loader(code, pixels, storage), lanes_of("int16" if scale == 2 else "int32")

    blend = partial(_blend, planes, factors, lane)
    put = partial(_put, slabs.plane_pitch, masked, load.stored.kind == "f")

    def copy(target: Pointer, row: Vector, at: Vector, lanes: int) -> None:
        channels, valid = load(row, at, lanes), pixels.valid(row, at, lanes) if masked else None
        for channel in channels if watching else ():
            watch.see(channel, valid)
        put(target + at, blend(channels), valid)

    def strip(top: Vector, height: Vector, column: Vector, lanes: int) -> list[Vector]:
        sums = _column_sums(load, top, height, column, lanes, lane, masked)
        return [*blend(sums), sums[-1].to(lane)] if masked else blend(sums)

    def put_means(target: Pointer, sums: list[Vector], area: Vector) -> None:
        count = sums[-1] if masked else area.to(lane)
        share = 1 / count if real else code.constant(scale * scale, lane) // count
        put(target, [total * share for total in sums[: len(planes)]], count > 0)

    whole = pixels.columns // scale
    vectorised = code.where(whole >= width, whole, 0)
    for top in code.loop(0, pixels.rows, scale):
        target = code.pointer(slabs.first, lane).shift(top // scale * slabs.pitch)
        height = code.minimum(pixels.rows - top, scale)
        # The last vector overlaps the one before.
        for index in code.loop(0, vectorised, width):
            at = code.minimum(index, whole - width)
            if scale == 1:
                copy(target, top, at, width)
            elif plain:
                sums = blend(_square_sums(load, top, height, at, scale, width))
                put_means(target + at, sums, height * scale)
            else:
                parts = [strip(top, height, at * scale + i * width, width) for i in range(scale)]
                sums = [code.fold(each) for each in zip(*parts, strict=True)]
                put_means(target + at, sums, height * scale)

        # Rows shorter than a vector, and a partial square at the end.
        for at in code.loop(vectorised, (pixels.columns + (scale - 1)) // scale):
            if scale == 1:
                copy(target, top, at, 1)
                continue
            across = code.minimum(pixels.columns - at * scale, scale)
            sums = sum_rows(code, at * scale, across, partial(strip, top, height, lanes=1))
            put_means(target + at, sums, height * across)

    watch.report(code.pointer(slabs.mix, DOUBLE).load(), slabs.alarm)
