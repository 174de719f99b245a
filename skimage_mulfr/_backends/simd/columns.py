"""Sum each pixel's terms down the columns of a band of windows. The hot loop is here."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._definition.statistics import terms_of
from ..._definition.terms import DIFFERENCE, MEAN, Neighbours, Pixel, Term
from .jit import routine
from .stage import VECTOR_BYTES, is_valid, lanes_of
from .vectors import DOUBLE, Code, Pointer, Variable, Vector

# With at most this many rows and columns at a time, 16- and 32-bit sums cannot overflow.
MAX_ROWS, MAX_COLUMNS = 16, 2048
# Windows that are summed across at once.
GROUP = 16
# Bytes from one term's column sums to the next one's, with room for a whole last group.
COLUMNS_PITCH = 8 * (MAX_COLUMNS + GROUP * GROUP) + 3 * VECTOR_BYTES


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

    def sum_type(self, term: Term) -> str:
        """Return the type in which a term is summed down a column."""
        if self.lane == "int16":
            return "int32" if term.degree == 2 else "int16"
        # A variance is a small difference of large sums.
        return "float64" if term.is_centred else self.lane

    def stored_type(self, summed: str) -> str:
        return "int32" if self.paired else summed


def max_rows(stepping_axes: int) -> int:
    """Return how many rows of 8-bit pixels, 1020 for each quadruple step, fit an int16 sum."""
    return min(MAX_ROWS, 32767 // (1020 * max(stepping_axes, 1)))


def summed_terms(statistics: tuple[str, ...], lane: str) -> list[Term]:
    """Return the terms of a pass. Floats always sum their values, which reveals NaN."""
    return terms_of(("mean", *statistics) if lane != "int16" else statistics)


def read_softness(numbers: Pointer, statistics: tuple[str, ...]) -> dict[str, Vector]:
    """Read a pass's numbers, which are 1 / range, the range, then (weight, softness) pairs."""
    return {name: (numbers + (3 + 2 * index)).load() for index, name in enumerate(statistics)}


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
        self.column, self.first = column, code.pointer(band.slab, form.slab) + column
        whole = f"int{8 * np.dtype(form.lane).itemsize}"
        index = code.arange(self.lanes, whole) + column.to(whole)
        self.inside = index < band.columns.to(whole)
        self.has_left = index >= (band.left <= 0).to(whole)
        self.has_right = index < code.minimum(band.width - band.left - 1, band.columns).to(whole)

    def sides(self, row: Vector | int) -> list[Neighbours]:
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

    def rows(self) -> Iterator[tuple[Vector, Vector, Vector, list[Neighbours]]]:
        """Emit a loop over rows. Yield the row, its pixels, which are valid, and neighbours."""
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
            yield row, here, valid, axes


def _strips(
    code: Code, band: Band, form: Form, types: list[str], halved: list[bool]
) -> Iterator[tuple[_Strip, list[Variable]]]:
    """Emit a loop over strips, whose body adds to a total of each type, and store the totals.

    To a total that is `halved`, the body adds neighbouring columns that it has already paired.
    """
    lanes, columns_each = lanes_of(form.lane), 1 + form.paired
    outs = [
        code.pointer(band.out, form.stored_type(kind)).shift(number * COLUMNS_PITCH)
        for number, kind in enumerate(types)
    ]
    for column in code.loop(0, band.columns, lanes):
        strip, kinds = _Strip(code, band, form, column), zip(types, halved, strict=True)
        totals = [Variable(code.constant(0, kind, lanes >> half)) for kind, half in kinds]
        yield strip, totals
        for out, total, half in zip(outs, totals, halved, strict=True):
            sums = total.get()
            if not half:
                sums = code.where(strip.inside, sums, 0)
                sums = sums.to(np.int32).halve() if form.paired else sums
            (out + column // columns_each).store(sums)
    # A partial last window reads on into these.
    for out in outs:
        end = out + (band.columns + (columns_each - 1)) // columns_each
        end.store(code.constant(0, out.dtype, GROUP))


@routine
def count_columns(code: Code, band: Band, *, form: Form) -> None:
    """Count valid pixels, steps and, under a mask, all pixels. Without one, no pixel is read."""
    kind, totals = form.lane, 2 + form.masked
    for strip, (pixels, steps, *present) in _strips(
        code, band, form, [kind] * totals, [False] * totals
    ):
        (present[0] if form.masked else pixels).add(band.rows.to(kind))
        if form.masked:
            for _, _, valid, axes in strip.rows():
                pixels.add(valid.to(kind))
                for axis in axes:
                    steps.add(axis.has_step.to(kind))
            continue
        # Every row is alike, but for the steps down that the plane's first and last lack.
        inner = code.minimum(band.top + band.rows, band.height - 1) - code.maximum(band.top, 1)
        for number, axis in enumerate(strip.sides(0)):
            if form.stepping[1] and number == form.stepping[0]:
                steps.add(code.maximum(inner, 0).to(kind))
            else:
                steps.add(code.where(axis.has_step, band.rows.to(kind), 0))


@routine
def sum_columns(
    code: Code,
    band: Band,
    numbers: Vector,
    pivot: Vector,
    ahead: Vector,
    pace: Vector,
    other: Vector,
    other_pitch: Vector,
    *,
    form: Form,
    statistics: tuple[str, ...],
    transposed: bool,
    fetches: int,
    joint: bool,
) -> None:
    """Sum the terms of `statistics` down each column.

    Meanwhile the memory from `ahead` on is fetched, `pace` bytes for each vector. If `joint`,
    `other` holds the same rows of the first image, whose pivot lies just before `pivot`.
    """
    terms, settings = summed_terms(statistics, form.lane), code.pointer(numbers, DOUBLE)
    terms = [term for term in terms if joint or term is not DIFFERENCE]
    shares, data_range = read_softness(settings, statistics), (settings + 1).load()
    softness = [t.softness(shares, data_range).to(form.lane) if t.soft else None for t in terms]
    types = [form.sum_type(term) for term in terms]
    # One instruction squares 16-bit lanes and adds them in pairs.
    halved = [form.paired and term.is_centred and term.degree == 2 for term in terms]
    # Bytes have a pivot of 0. Subtracting it anyway keeps LLVM from learning that they are not
    # negative, after which it would choose slower instructions than that one.
    centre, upcoming = read_pivot(code, pivot).to(form.sum_type(MEAN)), Variable(ahead)
    other_centre = read_pivot(code, pivot - 8).to(centre.dtype) if joint else None

    for strip, totals in _strips(code, band, form, types, halved):
        for row, here, valid, axes in strip.rows():
            for line in range(fetches):
                code.pointer(upcoming.get(), np.uint8).shift(64 * line).prefetch()
            upcoming.add(pace)
            deviation = code.where(valid, here.to(centre.dtype) - centre, 0)
            if form.lane == "int16" and not form.paired:
                # Without pairing it is the reverse: a known byte squares in fewer instructions.
                deviation = deviation.to(np.uint8).to(form.lane)
            pixel = Pixel(here, 0, deviation, axes[::-1] if transposed else axes, code)
            if joint:
                at = (code.pointer(other, form.slab) + strip.column).shift(row * other_pitch)
                pixel.other = code.where(
                    valid, at.load(strip.lanes).to(centre.dtype) - other_centre, 0
                )
            for term, soft, total, half in zip(terms, softness, totals, halved, strict=True):
                value = term.formula(pixel, soft, code)
                if form.masked and not term.is_zero_if_invalid:
                    value = code.where(valid, value, 0)
                total.add(value.halve() if half else value)
