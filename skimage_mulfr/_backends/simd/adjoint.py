"""The routines of the gradient: from a block's windows back to its planes, and to its pixels.

docs/gradient.md derives the steps. Each routine undoes one of the score's.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..._definition.measuring.statistics import terms_of
from ..._definition.measuring.terms import DIFFERENCE, Neighbours, Pixel
from ..._definition.scoring.tape import Tape, Taped, slopes
from .columns import Places
from .features import LANES, Block, BlockReader, Recipe
from .jit import routine
from .loader import Loader, Pixels, Storage
from .settings import read_settings
from .stage import Slabs, Used, sum_rows
from .strips import Band, Form, strips
from .vectors import DOUBLE, Code, Pointer, Variable, Vector, lanes_of

# For each output and each image, the derivative by a window's feature is its weight times
# a · x + b · y + c. These are the three numbers for x, then those for y.
PULLS = 6


@routine
def make_factors(
    code: Code, block: Block, *, form: Form, recipes: tuple[Recipe, ...], lane: str
) -> None:
    """Replace the sums of `dist` by the score's derivatives by them, and pivots by the means."""
    windows = BlockReader(code, block, form, recipes)
    terms, settings = terms_of(windows.statistics), windows.settings
    pulls = [(code.pointer(block.extra, DOUBLE) + i).load() for i in range(PULLS * len(recipes))]
    for at in code.loop(0, block.size, LANES):
        means, divisors = windows.means(at), windows.divisors(at)
        weight = windows.row(block.weights, 0, at).load(LANES)
        x, y = ({name: Taped(mean) for name, mean in side.items()} for side in means)
        if DIFFERENCE in terms:
            x[DIFFERENCE.name] = y[DIFFERENCE.name]
        numbers, results = iter(pulls), []
        for both in windows.features([x, y], Tape(code)):
            for value in both:
                pull = both[0].value * next(numbers) + both[1].value * next(numbers) + next(numbers)
                results.append((value, pull * weight))
        found = slopes(*results)
        for number, term in enumerate(terms, 1):
            slope = found.get(y[term.name], code.zeros_like(weight))
            factor = slope * term.factor(*divisors, settings.per_range)
            windows.row(block.dist, number, at, lane).store(factor)
        for side, own in zip(block[:2], means, strict=True):
            if "mean" in own:
                windows.row(side, 0, at, lane).store(own["mean"] * settings.data_range)


@routine
def clear(code: Code, first: Vector, size: Vector) -> None:
    """Write zeros over `size` bytes, a multiple of a register's."""
    for at in code.loop(0, size, lanes_of(np.uint8)):
        (code.pointer(first, np.uint8) + at).store(code.constant(0, np.uint8, lanes_of(np.uint8)))


@routine
def spread_columns(
    code: Code,
    band: Band,
    places: Places,
    *,
    form: Form,
    statistics: tuple[str, ...],
    transposed: bool,
) -> None:
    """Add the derivative of Σ factor · term to each pixel that it depends on.

    The derivatives are laid out like the slab, from `out` on, and `spare` has room for two more
    such slabs. The rows of factors follow that of the window means, `row_pitch` apart.
    """
    terms, lanes, across = terms_of(statistics), lanes_of(form.lane), form.stepping[2]
    softness = read_settings(code, places.settings, len(statistics)).softness_of(terms, form.lane)
    out, tape = code.pointer(places.out, form.lane), Tape(code)
    # Stores that overlap the one before stall the processor, so those sideways wait for later.
    spare = code.pointer(places.spare, form.lane) + 2 * lanes
    lefts, rights = spare, spare.shift(band.rows * band.pitch)
    end = (band.columns + (lanes - 1)) // lanes * lanes
    for row in code.loop(0, 2 * band.rows) if across else ():
        for place in (-2 * lanes, -lanes, end):
            (spare.shift(row * band.pitch) + place).store(code.constant(0, form.lane, lanes))

    for strip in strips(code, band, form):
        rows = (places.pivots + number * places.row_pitch for number in range(1 + len(terms)))
        (mean, *factors), other_mean = map(strip.per_window, rows), None
        if DIFFERENCE in terms:
            other_mean = strip.per_window(places.other_pivots)
        for row, here, valid, axes in strip.rows():
            # What is not there could be NaN, which would spread through derivatives of 0.
            centre, taped = Taped(code.where(valid, here, 0)), [_taped(code, axis) for axis in axes]
            deviation = tape.where(valid, centre - mean, 0)
            pixel = Pixel(centre, 0, deviation, taped[::-1] if transposed else taped, tape)
            if other_mean is not None:
                other = code.pointer(places.other, form.slab).shift(row * places.other_pitch)
                pixel.other = code.where(valid, strip.load(other + strip.column) - other_mean, 0)
            values = [t.formula(pixel, soft, tape) for t, soft in zip(terms, softness, strict=True)]
            found = slopes(*zip(values, [code.where(valid, f, 0) for f in factors], strict=True))

            offset, zero = row * band.pitch, code.zeros_like(here)
            at = out.shift(offset) + strip.column
            _add(at, found.get(centre, zero))
            if across:
                sideways = taped.pop()
                for side, waiting in ((sideways.before, lefts), (sideways.after, rights)):
                    (waiting.shift(offset) + strip.column).store(found.get(side, zero))
            for axis, around in zip(taped, strip.around(at, band.pitch), strict=False):
                sides = zip((axis.before, axis.after), around, strict=True)
                for side, place in (each for each in sides if each[0] in found):
                    _add(place, found[side])

    if across:
        _add_sideways(band, (out, lefts, rights), end, lanes)


def _taped(code: Code, axis: Neighbours) -> Neighbours:
    before = Taped(code.where(axis.has_before, axis.before, 0))
    after = Taped(code.where(axis.has_after, axis.after, 0))
    return Neighbours(before, after, axis.has_before, axis.has_after)


def _add(place: Pointer, slope: Vector) -> None:
    place.store(place.load(slope.lanes) + slope)


def _add_sideways(band: Band, slabs: Sequence[Pointer], end: Vector, lanes: int) -> None:
    """Add to the first slab what the other two hold for the pixels to the left and right."""
    code = slabs[0].code
    for row in code.loop(0, band.rows):
        target, left, right = (each.shift(row * band.pitch) for each in slabs)
        for x in code.loop(-lanes, end, lanes):
            _add(target + x, (left + (x + 1)).load(lanes) + (right + (x - 1)).load(lanes))
        _add(target + end, (right + (end - 1)).load(1))


def _by_channel(
    planes: Used, factors: Sequence[Sequence[Vector]], shares: list[Vector], channels: int
) -> list[Vector]:
    """Return the derivatives by each channel, from those by the planes that are mixed of them."""
    mixed: dict[int, Vector] = {}
    for plane, own, share in zip(planes, factors, shares, strict=True):
        for channel, factor in zip(plane, own, strict=True):
            part = share * factor
            mixed[channel] = mixed[channel] + part if channel in mixed else part
    zero = shares[0].code.zeros_like(shares[0])
    return [mixed.get(channel, zero) for channel in range(channels)]


def _count_valid(
    pixels: Pixels, lane: str, masked: bool, top: Vector, height: Vector, column: Vector, lanes: int
) -> Vector:
    if not masked:
        return height.to(lane).spread(lanes)
    return sum_rows(top.code, top, height, lambda r: [pixels.valid(r, column, lanes).to(lane)])[0]


@routine
def unstage(
    code: Code,
    pixels: Pixels,
    slabs: Slabs,
    *,
    storage: Storage,
    planes: Used,
    lane: str,
    scale: int,
    masked: bool,
) -> None:
    """Add the derivatives by some planes to those by the pixels that they were staged from."""
    loader, factors = Loader(code, pixels, storage), slabs.factors(planes, lane)
    channels, count = range(storage.channels), partial(_count_valid, pixels, lane, masked)

    def add(top: Vector, height: Vector, column: Vector, shares: list[Vector]) -> None:
        lanes = shares[0].lanes
        parts = _by_channel(planes, factors, shares, storage.channels)
        for row in code.loop(top, top + height):
            valid = pixels.valid(row, column, lanes) if masked else None
            values = [code.where(valid, part, 0) if masked else part for part in parts]
            if storage.packed:
                order = [channel * lanes + i for i in range(lanes) for channel in channels]
                values = [code.concat(values).pick(order)]
            for place, value in zip(loader.places(row, column), values, strict=True):
                place.store(place.load(value.lanes) + value.to(storage.dtype))

    # Whole vectors can be written only where the pixels leave no gap.
    width = max(lanes_of(lane), scale) if storage.stride == loader.together else 0
    vectorised = pixels.columns // width * width // scale if width else code.constant(0, np.int64)
    for top in code.loop(0, pixels.rows, scale):
        height = code.minimum(pixels.rows - top, scale) if scale > 1 else code.constant(1, np.int64)
        source = code.pointer(slabs.first, lane).shift(top // scale * slabs.pitch)
        sources = [source.shift(number * slabs.plane_pitch) for number in range(len(planes))]
        for at in code.loop(0, vectorised, width // scale) if width else ():
            shares = [(source + at).load(width // scale) for source in sources]
            if scale > 1:
                # Each valid pixel has an equal share in its square's mean.
                counts = count(top, height, at * scale, width)
                while counts.lanes > shares[0].lanes:
                    counts = counts.halve()
                shares = [(share * (1 / counts)).repeat(scale) for share in shares]
            add(top, height, at * scale, shares)
        for at in code.loop(vectorised, (pixels.columns + (scale - 1)) // scale):
            columns = (at * scale, code.minimum((at + 1) * scale, pixels.columns))
            total = Variable(code.constant(0, lane, 1))
            for column in code.loop(*columns):
                total.add(count(top, height, column, 1))
            for column in code.loop(*columns):
                add(top, height, column, [(s + at).load(1) / total.get() for s in sources])
