"""Walk a band of windows in strips, one vector wide, with each pixel's neighbours at hand."""

import math
from collections.abc import Iterator
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from ..._definition.measuring.terms import Neighbours, Term
from .stencil import neighbourhood
from .vectors import BOOL, INDEX, Code, Pointer, Variable, Vector, lanes_of


def is_valid(value: Vector) -> Vector:
    """Read the mark that a masked slab gives to invalid pixels."""
    return value.equals(value) if value.dtype.kind == "f" else value >= 0


class Form(NamedTuple):
    """The constants that a pass's routines are specialised on."""

    lane: str
    # The type of the pixels as they are read. It may be narrower than the lanes'.
    slab: str
    masked: bool
    # How many outer axes have steps, and whether rows and columns do.
    stepping: tuple[int, bool, bool]
    # From `width_class`.
    width: int

    @property
    def is_real(self) -> bool:
        return self.lane != "int16"

    @property
    def group(self) -> int:
        """How many neighbouring columns are added at once, which is quick for 16-bit lanes."""
        return 1 if self.is_real else self.width

    @property
    def is_unzipped(self) -> bool:
        """Whether a register of bytes is read as two: its even columns, then its odd ones."""
        return self.group == 4

    @property
    def lanes(self) -> int:
        return lanes_of(self.slab if self.is_unzipped else self.lane)

    def sum_type(self, term: Term | None = None) -> str:
        """Return the type in which the column sums of a term, or of a count, are stored."""
        wide = self.group > 1 or (term is not None and term.degree == 2)
        return "int32" if wide and not self.is_real else self.lane


def width_class(width: int, lane: str, slab: str) -> int:
    """Return the least window width whose strips need the same code as this one's."""
    lanes = lanes_of(lane)
    if lane == "int16":
        return math.gcd(width, 4 if slab == "uint8" else 2)
    return width if width < lanes else lanes + (width % lanes > 0)


class Band(NamedTuple):
    """Some rows of a slab, which start at (`top`, `left`) in a plane of `height` by `width`.

    The slabs on either side along the nth outer axis are n times `apart` before and after this
    one, and the bits of `beside` say which of them exist. The rows lie in `windows` windows, each
    `window` wide, from the `first` of their block on; `begun` is 0 at the windows' first pixels.
    """

    slab: Vector
    pitch: Vector
    apart: Vector
    rows: Vector
    columns: Vector
    top: Vector
    height: Vector
    left: Vector
    width: Vector
    beside: Vector
    window: Vector
    windows: Vector
    first: Vector
    begun: Vector


class Strip:
    """One vector's width of a band. In an `inner` one, every pixel has all its neighbours."""

    def __init__(self, code: Code, band: Band, form: Form, column: Vector, inner: bool) -> None:
        self.inner, self.always = inner, code.constant(1, BOOL)
        self.code, self.band, self.form, self.lanes = code, band, form, form.lanes
        self.column, self.first = column, code.pointer(band.slab, form.slab) + column
        whole = f"int{8 * np.dtype(form.lane).itemsize}"
        index = code.arange(self.lanes, whole)
        if form.is_unzipped:
            index = index.pick([*range(0, self.lanes, 2), *range(1, self.lanes, 2)])
        self.index = index = index + column.to(whole)
        self.inside = self.always.spread(self.lanes) if inner else index < band.columns.to(whole)
        self.has_left = index >= (band.left <= 0).to(whole)
        self.has_right = index < code.minimum(band.width - band.left - 1, band.columns).to(whole)
        self.has_bits = not (inner or form.masked or form.is_real)
        self.inside, self.has_left, self.has_right = map(
            self._held, (self.inside, self.has_left, self.has_right)
        )

    def _held(self, condition: Vector) -> Vector:
        return self.code.as_bits(condition, self.lanes) if self.has_bits else condition

    def load(self, at: Pointer) -> Vector:
        pixels = at.load(self.lanes)
        return (self.code.concat(pixels.unzip()) if self.form.is_unzipped else pixels).to(
            self.form.lane
        )

    def grouped(self, value: Vector) -> Vector:
        """Return a value for each pixel as one register, in which a group's lanes are adjacent."""
        return (
            reduce(add, value.parts(lanes_of(self.form.lane))) if self.form.is_unzipped else value
        )

    def per_window(self, row: Vector) -> Vector:
        """Return each pixel's value from a `row` that has one for each window of the block."""
        code, width = self.code, self.form.width
        values = code.pointer(row, self.form.lane) + self.band.first
        if width < self.lanes and self.lanes % width == 0:
            return (values + self.column // width).load(self.lanes // width).repeat(width)
        window = code.constant(width, INDEX) if width < self.lanes else self.band.window
        # Some processors divide 64 bits far more slowly.
        first = (self.column.to(np.uint32) // window.to(np.uint32)).to(INDEX)
        found = (values + first).load().spread(self.lanes)
        for step in range(1, 1 if width == self.lanes else (self.lanes - 2) // width + 2):
            start = code.minimum((first + step) * window, 2**30).to(self.index.dtype)
            found = code.where(self.index < start, found, (values + (first + step)).load())
        return found

    def around(self, at: Pointer, pitch: Vector) -> list[tuple[Pointer, Pointer]]:
        """Return for each stepping axis the places before and after `at`."""
        outer, down, across = self.form.stepping
        steps = [self.band.apart * n for n in range(1, outer + 1)] + [pitch] * down
        places = [(at.shift(0 - step), at.shift(step)) for step in steps]
        return places + [(at + -1, at + 1)] * across

    def exist(self, row: Vector | int) -> list[tuple[Vector, Vector]]:
        """Return for each stepping axis whether the image goes on before and after a row."""
        band, (outer, down, across) = self.band, self.form.stepping
        found = [
            ((band.beside & (1 << bit)) > 0, (band.beside & (2 << bit)) > 0)
            for bit in range(0, 2 * outer, 2)
        ]
        found += [(band.top + row > 0, band.top + row + 1 < band.height)] * down
        found = [(self._held(before), self._held(after)) for before, after in found]
        found += [(self.has_left, self.has_right)] * across
        return [(self.always, self.always)] * len(found) if self.inner else found

    def rows(self) -> Iterator[tuple[Vector, Vector, Vector, list[Neighbours]]]:
        """Emit a loop over rows. Yield the row, its pixels, which are valid, and neighbours."""
        (outer, down, _), pitch = self.form.stepping, self.band.pitch
        # Going down, each row is loaded and subtracted once, and then handed on.
        if down:
            above, current = (Variable(self.load(self.first.shift(n * pitch))) for n in (-1, 0))
            rise = Variable(current.get() - above.get())
        for row in self.code.loop(0, self.band.rows):
            at = self.first.shift(row * pitch)
            here = current.get() if down else self.load(at)
            valid = self.inside & is_valid(here) if self.form.masked else self.inside
            axes: list[Neighbours] = []
            for places, (has_before, has_after) in zip(
                self.around(at, pitch), self.exist(row), strict=True
            ):
                (before, after), rises = map(self.load, places), None
                if down and len(axes) == outer:
                    before = above.get()
                    above.set(here)
                    current.set(after)
                    rises = rise.get(), self.code.settled(after - here)
                    rise.set(rises[1])
                elif len(axes) == outer + down and self.form.is_unzipped:
                    left, right = (place.load(self.lanes) for place in places)
                    before, here, after = neighbourhood(left, here, right)
                if self.form.masked:
                    has_before, has_after = (
                        has_before & is_valid(before),
                        has_after & is_valid(after),
                    )
                axes.append(Neighbours(before, after, has_before & valid, has_after & valid, rises))
            yield row, here, valid, axes


def strips(code: Code, band: Band, form: Form, quick: bool = True) -> Iterator[Strip]:
    """Emit a loop over strips. If `quick`, inner ones get a body of their own, without bounds."""
    lanes, (outer, down, _) = form.lanes, form.stepping
    surrounded = band.beside.equals(4**outer - 1)
    if down:
        surrounded = surrounded & (band.top > 0) & (band.top + band.rows < band.height)
    last = code.minimum(band.width - band.left - 1, band.columns) - lanes
    for column in code.loop(0, band.columns, lanes):
        inner = surrounded & (column + band.left > 0) & (column <= last)
        for is_inner in code.either(inner) if quick else [False]:
            yield Strip(code, band, form, column, is_inner)
