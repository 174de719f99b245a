"""Sum each pixel's terms down the columns of a band of windows. The hot loop is here."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._definition.statistics import terms_of
from ..._definition.terms import DIFFERENCE, Neighbours, Pixel, Term
from .jit import routine
from .stage import is_valid, lanes_of
from .vectors import BOOL, DOUBLE, Code, Pointer, Variable, Vector

# With at most this many rows and columns at a time, 16- and 32-bit sums cannot overflow.
MAX_ROWS, MAX_COLUMNS = 16, 2048
# Windows that are summed across at once.
GROUP = 16
# Bytes from one term's column sums to the next one's, with room for a whole last group.
COLUMNS_PITCH = 8 * (MAX_COLUMNS + GROUP * GROUP) + 3 * 64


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
        """Return the type of a term's sum down a column."""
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
    """One vector's width of a band. In an `inner` one, every pixel has all its neighbours."""

    def __init__(self, code: Code, band: Band, form: Form, column: Vector, inner: bool) -> None:
        self.inner, self.always = inner, code.constant(1, BOOL)
        self.code, self.band, self.form, self.lanes = code, band, form, lanes_of(form.lane)
        self.column, self.first = column, code.pointer(band.slab, form.slab) + column
        whole = f"int{8 * np.dtype(form.lane).itemsize}"
        index = code.arange(self.lanes, whole) + column.to(whole)
        self.inside = index < band.columns.to(whole)
        self.has_left = index >= (band.left <= 0).to(whole)
        self.has_right = index < code.minimum(band.width - band.left - 1, band.columns).to(whole)
        self.kept = self.inside
        if inner:
            # All are kept. But given a mask, LLVM pairs columns in one instruction, not four.
            self.kept = code.arange(self.lanes, whole) < band.columns.to(whole)
            self.inside = self.always.spread(self.lanes)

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
        return [Neighbours(*a[:2], self.always, self.always) for a in axes] if self.inner else axes

    def store(self, sums: list[Vector]) -> None:
        """Store a row of column sums for each term. One with fewer lanes is paired already."""
        code, form = self.code, self.form
        for number, total in enumerate(sums):
            if total.lanes == self.lanes:
                total = code.where(self.kept, total, 0)
                total = total.to(np.int32).halve() if form.paired else total
            out = code.pointer(self.band.out, total.dtype).shift(number * COLUMNS_PITCH)
            (out + self.column // (1 + form.paired)).store(total)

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


def _strips(code: Code, band: Band, form: Form, quick: bool) -> Iterator[_Strip]:
    """Emit a loop over strips. If `quick`, inner ones get a body of their own, without masks."""
    lanes, (outer, down, _) = lanes_of(form.lane), form.stepping
    surrounded = band.beside.equals(4**outer - 1)
    if down:
        surrounded = surrounded & (band.top > 0) & (band.top + band.rows < band.height)
    last = code.minimum(band.width - band.left - 1, band.columns) - lanes
    for column in code.loop(0, band.columns, lanes):
        inner = surrounded & (column + band.left > 0) & (column <= last)
        for is_inner in code.either(inner) if quick else [False]:
            yield _Strip(code, band, form, column, is_inner)


def _pad(code: Code, band: Band, form: Form, types: list[str]) -> None:
    """Write zeros after each row of column sums, since a partial last window reads on into them."""
    for number, kind in enumerate(map(form.stored_type, types)):
        out = code.pointer(band.out, kind).shift(number * COLUMNS_PITCH)
        (out + (band.columns + form.paired) // (1 + form.paired)).store(
            code.constant(0, kind, GROUP)
        )


@routine
def count_columns(code: Code, band: Band, *, form: Form) -> None:
    """Count valid pixels, steps and, under a mask, all pixels. Without one, no pixel is read."""
    kind, rows = form.lane, band.rows.to(form.lane)
    for strip in _strips(code, band, form, quick=False):
        pixels, steps = (Variable(code.constant(0, kind, strip.lanes)) for _ in range(2))
        for _, _, valid, axes in strip.rows() if form.masked else ():
            pixels.add(valid.to(kind))
            for axis in axes:
                steps.add(axis.has_step.to(kind))
        # Without a mask every row is alike, but for the steps down that the first and last lack.
        inner = code.minimum(band.top + band.rows, band.height - 1) - code.maximum(band.top, 1)
        for number, axis in enumerate(() if form.masked else strip.sides(0)):
            if form.stepping[1] and number == form.stepping[0]:
                steps.add(code.maximum(inner, 0).to(kind))
            else:
                steps.add(code.where(axis.has_step, rows, 0))
        present = rows.spread(strip.lanes)
        strip.store([pixels.get(), steps.get(), present] if form.masked else [present, steps.get()])
    _pad(code, band, form, [kind] * (2 + form.masked))


class _Deviations:
    """A strip's pixels less a value near them, and the sums of the terms that are `is_centred`.

    Float32 would lose a small variance beside a far pivot, and float64 takes three times as long.
    So floats are summed about each column's first pixel, and only the sums are moved to the pivot.
    """

    def __init__(self, code: Code, firsts: list[Vector], pivots: list[Vector]) -> None:
        self.code, self.real = code, firsts[0].dtype.kind == "f"
        # Bytes have a pivot of 0. Subtracting it anyway keeps LLVM from learning that they are not
        # negative, after which it would not square and add them in one instruction.
        self.centres = [pivots[0].to(firsts[0].dtype)] * len(firsts)
        if self.real:
            both = list(zip(firsts, pivots, strict=True))
            self.centres = [code.where(is_valid(v), v, pivot.to(v.dtype)) for v, pivot in both]
            self.moves = [c.to(DOUBLE) - p for c, p in zip(self.centres, pivots, strict=True)]
            self.count, self.apart = (Variable(code.zeros_like(firsts[0])) for _ in range(2))

    def of(self, pixels: list[Vector], valid: Vector) -> list[Vector]:
        """Return the deviations of one row, in this image and in any other."""
        found = [
            self.code.where(valid, v - c, 0) for v, c in zip(pixels, self.centres, strict=True)
        ]
        if self.real:
            self.count.add(valid.to(found[0].dtype))
            self.apart.add(found[0] - found[-1])
        return found

    def about_pivot(
        self, terms: list[Term], sums: list[Vector], count: Vector | None
    ) -> list[Vector]:
        """Return the sums with the centred ones moved. Without a `count`, valid pixels count."""
        if not self.real:
            return sums
        count = (self.count.get() if count is None else count).to(DOUBLE)
        found, move = [], self.moves[0]
        for term, total in zip(terms, sums, strict=True):
            if term.is_centred and term.degree == 1:
                linear = total.to(DOUBLE)
                total = linear + move * count
            elif term.is_centred:
                if term is DIFFERENCE:
                    linear, move = self.apart.get().to(DOUBLE), move - self.moves[-1]
                total = total.to(DOUBLE) + move * (2 * linear + move * count)
            found.append(total)
        return found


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
    # One instruction squares 16-bit lanes and adds them in pairs.
    halved = [form.paired and term.is_centred and term.degree == 2 for term in terms]
    types = [form.sum_type(term) if form.lane == "int16" else form.lane for term in terms]
    pivots, upcoming = (
        [read_pivot(code, pivot - 8 * side) for side in range(1 + joint)],
        Variable(ahead),
    )

    for strip in _strips(code, band, form, quick=not form.masked):
        starts = [
            (strip.first, band.pitch),
            (code.pointer(other, form.slab) + strip.column, other_pitch),
        ]

        def pixels(
            row: Vector | int, starts: list[tuple[Pointer, Vector]] = starts[: 1 + joint]
        ) -> list[Vector]:
            return [
                at.shift(row * pitch).load(lanes_of(form.lane)).to(form.lane)
                for at, pitch in starts
            ]

        deviations = _Deviations(code, pixels(0), pivots)
        kinds = zip(types, halved, strict=True)
        totals = [Variable(code.constant(0, kind, strip.lanes >> half)) for kind, half in kinds]
        for row, here, valid, axes in strip.rows():
            for line in range(fetches):
                code.pointer(upcoming.get(), np.uint8).shift(64 * line).prefetch()
            upcoming.add(pace)
            own, *others = deviations.of([here, *pixels(row)[1:]], valid)
            pixel = Pixel(here, 0, own, axes[::-1] if transposed else axes, code)
            pixel.other = others[0] if joint else None
            for term, soft, total, half in zip(terms, softness, totals, halved, strict=True):
                value = term.formula(pixel, soft, code)
                if form.masked and not term.is_zero_if_invalid:
                    value = code.where(valid, value, 0)
                total.add(value.halve() if half else value)
        sums = [total.get() for total in totals]
        strip.store(deviations.about_pivot(terms, sums, None if form.masked else band.rows))
    _pad(code, band, form, [form.sum_type(term) for term in terms])
