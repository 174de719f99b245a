"""Sum each pixel's terms down the columns of a band of windows. The hot loop is here."""

from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from ..._definition.measuring.statistics import terms_of
from ..._definition.measuring.terms import DIFFERENCE, Neighbours, Pixel, Term
from .jit import routine
from .settings import read_settings
from .stage import Watch
from .strips import Band, Form, Strip, is_valid, strips
from .vectors import Code, Variable, Vector, lanes_of

MAX_ROWS, MAX_COLUMNS = 16, 2048
# Windows that are summed across at once.
GROUP = 16
# Bytes from one term's column sums to the next one's, with room for a whole last group.
COLUMNS_PITCH = 8 * (MAX_COLUMNS + GROUP * GROUP) + 3 * 64


def max_rows(terms: list[Term], form: Form, window: int, scale: int) -> int:
    """Return how many rows of whole numbers fit a lane's 16-bit sum, and a window's 32-bit one."""
    if form.is_real:
        return MAX_ROWS
    axes, white = max(sum(form.stepping), 1), 255 * scale**2
    products = axes if any(term.degree == 2 and not term.is_centred for term in terms) else 1
    in_lane = 4 * white * axes * (1 + form.is_unzipped)
    in_window = white * white * products * min(window, MAX_COLUMNS) // scale
    return min(MAX_ROWS, 2**15 // in_lane, 2**31 // in_window)


def summed_terms(statistics: tuple[str, ...], form: Form) -> list[Term]:
    """Return the terms of a pass. Floats always sum their values, which reveals NaN."""
    return terms_of((*statistics, "mean") if form.is_real else statistics)


def has_pivots(statistics: tuple[str, ...], form: Form) -> bool:
    """Return whether sums are about a pixel of each window, where floats keep a small variance."""
    return form.is_real and any(term.is_centred for term in terms_of(statistics))


class Places(NamedTuple):
    """Where a pass over a band finds and leaves things, besides its slab.

    `pivots` is a row with a value for each window of the block. The `other` fields are the first
    image's. Meanwhile the memory from `ahead` on is fetched, `pace` bytes for each vector.
    """

    settings: Vector
    out: Vector
    alarm: Vector
    pivots: Vector
    other_pivots: Vector
    other: Vector
    other_pitch: Vector
    # For the gradient.
    row_pitch: Vector
    spare: Vector
    ahead: Vector
    pace: Vector


class _Grouping(Code):
    """The formulas' namespace where a group's products are added as they are made."""

    def multiply(self, a: Vector, b: Vector) -> Vector:
        registers = (vector.parts(lanes_of(vector.dtype)) for vector in (a, b))
        return reduce(add, map(self.multiply_pairs, *registers))


def _store(strip: Strip, out: Vector, sums: list[Vector]) -> None:
    """Store a row of sums for each term, one for each group of columns."""
    code, group = strip.code, strip.form.group
    for number, total in enumerate(sums):
        total = code.multiply_pairs(total, 1) if group > 1 and total.dtype == np.int16 else total
        row = code.pointer(out, total.dtype).shift(number * COLUMNS_PITCH)
        (row + strip.column // group).store(total)


def _pad(code: Code, band: Band, form: Form, out: Vector, types: list[str]) -> None:
    """Write zeros after each row of column sums, since a partial last window reads on into them."""
    for number, kind in enumerate(types):
        row = code.pointer(out, kind).shift(number * COLUMNS_PITCH)
        (row + (band.columns + (form.group - 1)) // form.group).store(code.constant(0, kind, GROUP))


@routine
def count_columns(code: Code, band: Band, out: Vector, *, form: Form) -> None:
    """Count valid pixels, steps and, under a mask, all pixels. Without one, no pixel is read."""
    kind, rows = form.lane, band.rows.to(form.lane)
    for strip in strips(code, band, form, quick=form.masked):
        pixels, steps = (Variable(code.constant(0, kind, strip.lanes)) for _ in range(2))
        for _, _, valid, axes in strip.rows() if form.masked else ():
            pixels.add(valid.to(kind))
            for axis in axes:
                steps.add(axis.has_step.to(kind))
        # Without a mask every row is alike, but for the steps down that the first and last lack.
        inner = code.minimum(band.top + band.rows, band.height - 1) - code.maximum(band.top, 1)
        for number, has in enumerate(() if form.masked else strip.exist(0)):
            if form.stepping[1] and number == form.stepping[0]:
                steps.add(code.maximum(inner, 0).to(kind))
            else:
                steps.add(code.where(Neighbours(None, None, *has).has_step, rows, 0))
        present = rows.spread(strip.lanes)
        counts = [pixels.get(), steps.get(), present] if form.masked else [present, steps.get()]
        _store(strip, out, [strip.grouped(code.where(strip.inside, n, 0)) for n in counts])
    _pad(code, band, form, out, [form.sum_type()] * (2 + form.masked))


def _no_sum(code: Code, form: Form, term: Term) -> Vector:
    if term.degree == 2 and not form.is_real:
        return code.constant(0, np.int32, form.lanes // form.group)
    return code.constant(0, form.lane, lanes_of(form.lane))


def _find_pivots(code: Code, band: Band, form: Form, row: Vector) -> None:
    """Give each window a typical pixel, or else its first valid one. Until then, its pivot is NaN.

    About a speck or a ruled line the sums would cancel, so it is the median of three pixels that
    do not lie on one line.
    """
    slab, pivots = code.pointer(band.slab, form.slab), code.pointer(row, form.lane) + band.first
    with code.when(band.begun.equals(0)):
        spots = [
            (slab.shift(band.rows * down // 4 * band.pitch), band.window * across // 4)
            for down, across in ((1, 2), (2, 3), (3, 1))
        ]
        for window in code.loop(0, band.windows):
            a, b, c = (
                (line + code.minimum(window * band.window + column, band.columns - 1)).load()
                for line, column in spots
            )
            low, high = code.minimum(a, b), code.maximum(a, b)
            (pivots + window).store(code.maximum(low, code.minimum(high, c)))
    for window in code.loop(0, band.windows) if form.masked else ():
        pivot, start = pivots + window, window * band.window

        def take_from(line: Vector, pivot=pivot, start=start) -> Vector:  # type: ignore[no-untyped-def]
            pixels = slab.shift(line * band.pitch) + start
            width = code.minimum(band.window, band.columns - start)
            found = code.search(width, lambda at: is_valid((pixels + at).load()))
            pivot.store((pixels + code.minimum(found, width - 1)).load())
            return found < width

        with code.when(is_valid(pivot.load()).equals(0)):
            code.search(band.rows, take_from)


@routine
def sum_columns(
    code: Code,
    band: Band,
    places: Places,
    *,
    form: Form,
    statistics: tuple[str, ...],
    transposed: bool,
    fetches: int,
    joint: bool,
    watching: bool,
) -> None:
    """Sum the terms of `statistics` down each column; `DIFFERENCE` only if `joint`.

    If `watching`, it looks out for far values, as `stage` does for the pixels that it converts.
    """
    terms = [term for term in summed_terms(statistics, form) if joint or term is not DIFFERENCE]
    settings = read_settings(code, places.settings, len(statistics))
    softness, upcoming = settings.softness_of(terms, form.lane), Variable(places.ahead)
    centred = has_pivots(statistics, form)
    pivot_rows = [places.pivots, places.other_pivots][: 1 + joint]
    watch = Watch(code, form.lane)
    if centred:
        _find_pivots(code, band, form, places.pivots)

    for strip in strips(code, band, form):
        pivots = [strip.per_window(row) for row in pivot_rows if centred]
        totals = [Variable(_no_sum(code, form, term)) for term in terms]
        for row, here, valid, axes in strip.rows():
            for line in range(fetches):
                code.pointer(upcoming.get(), np.uint8).shift(64 * line).prefetch()
            upcoming.add(places.pace)
            if watching:
                watch.see(here, valid)
            other = code.pointer(places.other, form.slab).shift(row * places.other_pitch)
            both = [here, strip.load(other + strip.column)] if joint else [here]
            both = [v - pivot for v, pivot in zip(both, pivots, strict=True)] if centred else both
            both = [code.where(valid, value, 0) for value in both]
            pixel = Pixel(here, 0, both[0], axes[::-1] if transposed else axes, code)
            pixel.other = both[-1]
            for term, soft, total in zip(terms, softness, totals, strict=True):
                if form.group > 1 and term.degree == 2:
                    # Deviations and differences are 0 at invalid pixels, and so are their products.
                    total.add(term.formula(pixel, soft, _Grouping(code.builder)))
                    continue
                value = term.formula(pixel, soft, code)
                total.add(
                    strip.grouped(value if term.is_zero_if_invalid else code.where(valid, value, 0))
                )
        _store(strip, places.out, [total.get() for total in totals])
    _pad(code, band, form, places.out, [form.sum_type(term) for term in terms])
    watch.report(settings.limit, places.alarm)
