"""From a slab to window sums: add down the columns of a band, then across each window."""

from typing import Any

import numpy as np

from .._windows.formulas import Neighbours, has_step, pixel_terms, terms_of
from .jit import routine
from .stage import VECTOR_BYTES, is_valid, lanes_of
from .vectors import DOUBLE, Code, Pointer, Variable, Vector

# With at most this many rows and columns at a time, 16- and 32-bit sums cannot overflow.
MAX_ROWS, MAX_COLUMNS = 16, 2048
# Windows that are summed across at once.
GROUP = 16
# Bytes from one term's column sums to the next one's, with room for a whole last group.
COLUMNS_PITCH = 8 * (MAX_COLUMNS + GROUP * GROUP) + 3 * VECTOR_BYTES
COUNTS = ("count", "steps", "present")


def max_rows(stepping_axes: int) -> int:
    """Return how many rows of 8-bit pixels, 1020 for each quadruple step, fit a uint16 sum."""
    return min(MAX_ROWS, 65535 // (1020 * max(stepping_axes, 1)))


def summed_terms(statistics: tuple[str, ...], lane: str) -> tuple[str, ...]:
    """Return the terms of a pass. Floats always sum their values, which reveals NaN."""
    return terms_of(("mean", *statistics) if lane != "int16" else statistics)


def column_type(term: str, lane: str) -> str:
    if lane == "int16":
        return "int32" if term == "square" else "uint16"
    # A variance is a small difference of large sums.
    return "float64" if term in ("value", "square") else lane


def read_softness(numbers: Pointer, statistics: tuple[str, ...]) -> dict[str, Vector]:
    """Read the softnesses from a pass's numbers: 1 / range, then (weight, softness) pairs."""
    return {name: (numbers + (2 + 2 * index)).load() for index, name in enumerate(statistics)}


@routine
def sum_columns(
    code: Code,
    slab: Vector,
    pitch: Vector,
    slab_size: Vector,
    rows: Vector,
    columns: Vector,
    top: Vector,
    height: Vector,
    left: Vector,
    width: Vector,
    beside: Vector,
    numbers: Vector,
    pivot: Vector,
    out: Vector,
    *,
    lane: str,
    statistics: tuple[str, ...] | None,
    stepping: tuple[int, bool, bool],
    masked: bool,
) -> None:
    """Sum each term of `statistics`, or else the counts, down `rows` rows.

    The piece starts at (`top`, `left`) in a plane of `height` by `width`. `stepping` holds how
    many outer axes have steps, and whether rows and columns do. The slabs on either side along
    each outer axis follow this one, and the bits of `beside` say which of them exist.
    """
    lanes, real = lanes_of(lane), lane != "int16"
    index_type = f"int{8 * np.dtype(lane).itemsize}"
    outer, down, across = stepping
    terms = COUNTS[: 2 + masked] if statistics is None else summed_terms(statistics, lane)
    softness = read_softness(code.pointer(numbers, DOUBLE), statistics or ())
    softness = {name: value.to(lane) for name, value in softness.items()}
    centre = code.pointer(pivot, DOUBLE).load()
    # It stays NaN until the block shows a valid pixel.
    centre = code.where(is_valid(centre), centre, 0)

    for column in code.loop(0, columns, lanes):
        index = code.arange(lanes, index_type) + column.to(index_type)
        has_left = index >= (left <= 0).to(index_type)
        has_right = index < code.minimum(width - left - 1, columns).to(index_type)

        def neighbours(at: Pointer, row: Any, sides: Any = (has_left, has_right)) -> list[Any]:
            """Return for each axis the pointers on either side, and whether they exist."""
            axes = [
                (
                    *(at.shift(slab_size * (2 * axis + side + 1)) for side in (0, 1)),
                    *((beside & (1 << 2 * axis + side)) > 0 for side in (0, 1)),
                )
                for axis in range(outer)
            ]
            if down:
                exist = (top + row > 0, top + row + 1 < height)
                axes.append((at.shift(0 - pitch), at.shift(pitch), *exist))
            if across:
                axes.append((at + -1, at + 1, *sides))
            return axes

        first = code.pointer(slab, lane) + column
        totals = {t: Variable(code.constant(0, column_type(t, lane), lanes)) for t in terms}
        if statistics is None:
            totals[terms[-1 if masked else 0]].add(rows.to(column_type("count", lane)))

        if statistics is None and not masked:
            # Every row is alike, but for the steps down that the plane's first and last lack.
            kind = column_type("steps", lane)
            for axis, (*_, has_before, has_after) in enumerate(neighbours(first, 0)):
                if down and axis == outer:
                    inner = code.minimum(top + rows, height - 1) - code.maximum(top, 1)
                    totals["steps"].add(code.maximum(inner, 0).to(kind))
                else:
                    totals["steps"].add(code.where(has_before & has_after, rows.to(kind), 0))
        else:
            for row in code.loop(0, rows):
                at = first.shift(row * pitch)
                here = at.load(lanes)
                axes = []
                for before, after, *exist in neighbours(at, row):
                    values = [before.load(lanes), after.load(lanes)]
                    if masked:
                        exist = [
                            is_valid(here) & is_valid(value) & exists
                            for value, exists in zip(values, exist, strict=True)
                        ]
                    axes.append(Neighbours(*values, *exist))
                if statistics is None:
                    totals["count"].add(is_valid(here).to(column_type("count", lane)))
                    for sides in axes:
                        totals["steps"].add(has_step(sides).to(column_type("steps", lane)))
                    continue
                deviation = here.to(DOUBLE) - centre if real else here
                if masked:
                    deviation = code.where(is_valid(here), deviation, 0)
                if not real:
                    # Known to be a byte, it squares in fewer instructions.
                    deviation = deviation.to(np.uint8).to(lane)
                found = pixel_terms(terms, here, deviation, axes, softness, code)
                for total, value in zip(totals.values(), found, strict=True):
                    total.add(value)

        inside = index < columns.to(index_type)
        for number, (term, total) in enumerate(totals.items()):
            target = code.pointer(out, column_type(term, lane)).shift(number * COLUMNS_PITCH)
            (target + column).store(code.where(inside, total.get(), 0))

    # A partial last window reads on into these.
    for number, term in enumerate(terms):
        target = code.pointer(out, column_type(term, lane)).shift(number * COLUMNS_PITCH)
        (target + columns).store(code.constant(0, target.dtype, GROUP))


@routine
def sum_windows(
    code: Code,
    source: Vector,
    columns: Vector,
    window: Vector,
    count: Vector,
    out: Vector,
    out_pitch: Vector,
    accumulate: Vector,
    *,
    types: tuple[str, ...],
    padded: int | None,
    exact: bool,
) -> None:
    """Sum the columns of `count` windows, for each term, into float64 rows.

    Each window is `padded` with zeros to a power of two, unless it is `exact`ly that wide, and
    neighbouring lanes are then added until one is left. None stands for more than a vector.
    """
    position = code.arange(GROUP, np.int32)
    for first in code.loop(0, count, GROUP):
        for number, dtype in enumerate(types):
            base = code.pointer(source, dtype).shift(number * COLUMNS_PITCH)
            wide = "int32" if dtype == "uint16" else dtype
            if padded is None:
                wide = "int32" if wide == "int32" else "float64"
                parts = []
                for member in range(GROUP):
                    start = (first + member) * window
                    stop = code.minimum(start + window, columns)
                    total = Variable(code.constant(0, wide, GROUP))
                    for at in code.loop(start, stop, GROUP):
                        inside = position < (stop - at).to(np.int32)
                        total.add(code.where(inside, (base + at).load(GROUP).to(wide), 0))
                    parts.append(total.get())
            elif exact:
                starts = range(0, GROUP * padded, GROUP)
                parts = [(base + (first * padded + at)).load(GROUP).to(wide) for at in starts]
            else:
                each = [(base + (first + i) * window).load(padded) for i in range(GROUP)]
                inside = (position & (padded - 1)) < window.to(np.int32)
                many = GROUP // padded
                parts = [
                    code.where(inside, code.concat(each[i : i + many]).to(wide), 0)
                    for i in range(0, GROUP, many)
                ]
            wanted = position < (count - first).to(np.int32)
            sums = code.where(wanted, code.fold(parts), 0).to(DOUBLE)
            target = code.pointer(out, DOUBLE).shift(number * out_pitch) + first
            result = Variable(sums)
            with code.when(accumulate > 0):
                result.add(target.load(GROUP))
            target.store(result.get())


@routine
def sum_squared_error(
    code: Code,
    ref: Vector,
    dist: Vector,
    pitch: Vector,
    rows: Vector,
    columns: Vector,
    numbers: Vector,
    out: Vector,
    *,
    lane: str,
    masked: bool,
) -> None:
    """Add Σ((dist − ref) / range)² over two slabs' valid pixels, then their number, to `out`."""
    lanes, real = lanes_of(lane), lane != "int16"
    index_type = f"int{8 * np.dtype(lane).itemsize}"
    wide = "float64" if real else "int32"
    totals = [Variable(code.constant(0, kind, lanes)) for kind in (wide, index_type)]
    for column in code.loop(0, columns, lanes):
        inside = code.arange(lanes, index_type) < (columns - column).to(index_type)
        for row in code.loop(0, rows):
            x, y = (
                (code.pointer(slab, lane).shift(row * pitch) + column).load(lanes)
                for slab in (ref, dist)
            )
            valid = inside & is_valid(x) if masked else inside
            difference = y.to(DOUBLE) - x.to(DOUBLE) if real else y - x
            totals[0].add(code.square(code.where(valid, difference, 0)))
            totals[1].add(valid.to(index_type))
    per_range = code.pointer(numbers, DOUBLE).load()
    for number, factor in enumerate((per_range * per_range, 1)):
        target = code.pointer(out, DOUBLE) + number
        target.store(target.load() + totals[number].get().to(DOUBLE).total() * factor)
