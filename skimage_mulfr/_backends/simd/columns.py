"""Sum each pixel's terms down the columns of a band of windows. The hot loop is here."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._definition.formulas import Neighbours, has_step, pixel_terms, terms_of
from .jit import routine
from .stage import VECTOR_BYTES, is_valid, lanes_of
from .vectors import DOUBLE, Code, Pointer, Variable, Vector

# With at most this many rows and columns at a time, 16- and 32-bit sums cannot overflow.
MAX_ROWS, MAX_COLUMNS = 16, 2048
# Windows that are summed across at once.
GROUP = 16
# Bytes from one term's column sums to the next one's, with room for a whole last group.
COLUMNS_PITCH = 8 * (MAX_COLUMNS + GROUP * GROUP) + 3 * VECTOR_BYTES
# Valid pixels, steps and, under a mask, all pixels.
COUNTS = ("count", "steps", "present")


class Form(NamedTuple):
    """The constants that a pass's routines are specialised on."""

    lane: str
    masked: bool
    # How many outer axes have steps, and whether rows and columns do.
    stepping: tuple[int, bool, bool]
    # Neighbouring columns are added at once, which processors do well for 16-bit lanes.
    paired: bool

    @property
    def slab(self) -> str:
        """The slab's type. Bytes stay bytes, unless they need room for the mark of a mask."""
        return "uint8" if self.lane == "int16" and not self.masked else self.lane

    def sum_type(self, term: str) -> str:
        """Return the type in which a term is summed down a column."""
        if self.lane == "int16":
            return "int32" if term == "square" else "int16"
        # A variance is a small difference of large sums.
        return "float64" if term in ("value", "square") else self.lane

    def stored_type(self, term: str) -> str:
        return "int32" if self.paired else self.sum_type(term)


def max_rows(stepping_axes: int) -> int:
    """Return how many rows of 8-bit pixels, 1020 for each quadruple step, fit an int16 sum."""
    return min(MAX_ROWS, 32767 // (1020 * max(stepping_axes, 1)))


def summed_terms(statistics: tuple[str, ...], lane: str) -> tuple[str, ...]:
    """Return the terms of a pass. Floats always sum their values, which reveals NaN."""
    return terms_of(("mean", *statistics) if lane != "int16" else statistics)


def read_softness(numbers: Pointer, statistics: tuple[str, ...]) -> dict[str, Vector]:
    """Read the softnesses from a pass's numbers: 1 / range, then (weight, softness) pairs."""
    return {name: (numbers + (2 + 2 * index)).load() for index, name in enumerate(statistics)}


def read_pivot(code: Code, pivot: Vector) -> Vector:
    """Read the value that sums are taken about. It stays NaN until a pixel is valid."""
    value = code.pointer(pivot, DOUBLE).load()
    return code.where(is_valid(value), value, 0)


class Band(NamedTuple):
    """Some rows of a slab, which start at (`top`, `left`) in a plane of `height` by `width`.

    The slabs on either side along each outer axis follow this one, and the bits of `beside`
    say which of them exist.
    """

    slab: Vector
    pitch: Vector
    slab_size: Vector
    rows: Vector
    columns: Vector
    top: Vector
    height: Vector
    left: Vector
    width: Vector
    beside: Vector
    out: Vector


class _Strip:
    """One vector's width of a band."""

    def __init__(self, code: Code, band: Band, form: Form, column: Vector) -> None:
        self.code, self.band, self.form, self.lanes = code, band, form, lanes_of(form.lane)
        self.first = code.pointer(band.slab, form.slab) + column
        whole = f"int{8 * np.dtype(form.lane).itemsize}"
        index = code.arange(self.lanes, whole) + column.to(whole)
        self.inside = index < band.columns.to(whole)
        self.has_left = index >= (band.left <= 0).to(whole)
        self.has_right = index < code.minimum(band.width - band.left - 1, band.columns).to(whole)

    def sides(self, row: Any) -> list[Neighbours]:
        """Return for each stepping axis the pointers on either side, and whether they exist."""
        band, (outer, down, across) = self.band, self.form.stepping
        at, axes = self.first.shift(row * band.pitch), []
        for bit in range(0, 2 * outer, 2):
            before, after = (at.shift(band.slab_size * (bit + side)) for side in (1, 2))
            axes.append(
                Neighbours(before, after, *((band.beside & (s << bit)) > 0 for s in (1, 2)))
            )
        if down:
            exist = (band.top + row > 0, band.top + row + 1 < band.height)
            axes.append(Neighbours(at.shift(0 - band.pitch), at.shift(band.pitch), *exist))
        if across:
            axes.append(Neighbours(at + -1, at + 1, self.has_left, self.has_right))
        return axes

    def rows(self) -> Iterator[tuple[Vector, Vector, list[Neighbours]]]:
        """Emit a loop over rows. Yield the pixels, which are valid, and their neighbours."""
        outer, down, _ = self.form.stepping

        def load(at: Pointer) -> Vector:
            return at.load(self.lanes).to(self.form.lane)

        # Going down, each row is loaded once and then handed on.
        if down:
            above, current = Variable(load(self.sides(0)[outer].before)), Variable(load(self.first))
        for row in self.code.loop(0, self.band.rows):
            here = current.get() if down else load(self.first.shift(row * self.band.pitch))
            valid, axes = self.inside & is_valid(here) if self.form.masked else self.inside, []
            for number, (before, after, has_before, has_after) in enumerate(self.sides(row)):
                before, after = load(before), load(after)
                if down and number == outer:
                    before = above.get()
                    above.set(here)
                    current.set(after)
                if self.form.masked:
                    has_before = has_before & valid & is_valid(before)
                    has_after = has_after & valid & is_valid(after)
                axes.append(Neighbours(before, after, has_before, has_after))
            yield here, valid, axes


def _strips(
    code: Code, band: Band, form: Form, terms: tuple[str, ...]
) -> Iterator[tuple[_Strip, dict[str, Variable]]]:
    """Emit a loop over strips, whose body adds to a total for each term, and store the totals."""
    lanes, columns_each = lanes_of(form.lane), 1 + form.paired
    outs = {
        term: code.pointer(band.out, form.stored_type(term)).shift(number * COLUMNS_PITCH)
        for number, term in enumerate(terms)
    }
    for column in code.loop(0, band.columns, lanes):
        strip, totals = _Strip(code, band, form, column), {}
        for term in terms:
            # Squares are paired as they are made, by one instruction.
            width = lanes // columns_each if term == "square" else lanes
            totals[term] = Variable(code.constant(0, form.sum_type(term), width))
        yield strip, totals
        for term, total in totals.items():
            sums = total.get()
            if term != "square":
                sums = code.where(strip.inside, sums, 0)
                sums = sums.to(np.int32).halve() if form.paired else sums
            (outs[term] + column // columns_each).store(sums)
    # A partial last window reads on into these.
    for out in outs.values():
        end = out + (band.columns + (columns_each - 1)) // columns_each
        end.store(code.constant(0, out.dtype, GROUP))


@routine
def count_columns(code: Code, band: Band, *, form: Form) -> None:
    """Count down each column. Without a mask, no pixel is read."""
    terms, kind = COUNTS[: 2 + form.masked], form.lane
    for strip, totals in _strips(code, band, form, terms):
        totals["present" if form.masked else "count"].add(band.rows.to(kind))
        if form.masked:
            for _, valid, axes in strip.rows():
                totals["count"].add(valid.to(kind))
                for axis in axes:
                    totals["steps"].add(has_step(axis).to(kind))
            continue
        # Every row is alike, but for the steps down that the plane's first and last lack.
        inner = code.minimum(band.top + band.rows, band.height - 1) - code.maximum(band.top, 1)
        for number, axis in enumerate(strip.sides(0)):
            if form.stepping[1] and number == form.stepping[0]:
                totals["steps"].add(code.maximum(inner, 0).to(kind))
            else:
                totals["steps"].add(code.where(has_step(axis), band.rows.to(kind), 0))


@routine
def sum_columns(
    code: Code,
    band: Band,
    numbers: Vector,
    pivot: Vector,
    ahead: Vector,
    pace: Vector,
    *,
    form: Form,
    statistics: tuple[str, ...],
    fetches: int,
) -> None:
    """Sum the terms of `statistics` down each column.

    Meanwhile the memory from `ahead` on is fetched, `pace` bytes for each vector.
    """
    terms = summed_terms(statistics, form.lane)
    softness = read_softness(code.pointer(numbers, DOUBLE), statistics)
    softness = {name: value.to(form.lane) for name, value in softness.items()}
    # For bytes it is 0, but hides their sign from LLVM, which then multiplies and adds in one.
    centre, upcoming = read_pivot(code, pivot).to(form.sum_type("value")), Variable(ahead)

    for strip, totals in _strips(code, band, form, terms):
        for here, valid, axes in strip.rows():
            for line in range(fetches):
                code.pointer(upcoming.get(), np.uint8).shift(64 * line).prefetch()
            upcoming.add(pace)
            deviation = code.where(valid, here.to(centre.dtype) - centre, 0)
            if form.lane == "int16" and not form.paired:
                # Known to be a byte, it squares in fewer instructions.
                deviation = deviation.to(np.uint8).to(form.lane)
            found = pixel_terms(terms, here, deviation, axes, softness, code)
            for term, value in zip(terms, found, strict=True):
                totals[term].add(value.halve() if form.paired and term == "square" else value)
