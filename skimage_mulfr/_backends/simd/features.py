"""From a block's window sums to its weights and features."""

from typing import NamedTuple

import numpy as np

from ..._definition.measuring.statistics import STATISTICS
from ..._definition.measuring.terms import DIFFERENCE, reciprocal, window_means, window_weight
from ..._definition.types import Array, Namespace
from .columns import has_pivots, summed_terms
from .jit import routine
from .settings import read_settings
from .strips import Form, is_valid
from .sums import add_squared_error
from .vectors import DOUBLE, Code, Pointer, Variable, Vector, lanes_of

LANES = lanes_of(DOUBLE)


class Recipe(NamedTuple):
    """What is known of an `Output` when its routine is compiled."""

    statistic: str
    emphasis: bool
    has_gain: bool
    has_weight: bool


@routine
def weigh(
    code: Code,
    counts: Vector,
    pitch: Vector,
    size: Vector,
    window_pixels: Vector,
    weights: Vector,
    tally: Vector,
    *,
    masked: bool,
    weighing: bool,
) -> None:
    """Replace the counts by their reciprocals.

    If `weighing`, also fill in the weights, and `tally` the windows that have one and the pixels.
    """
    per_window = 1 / window_pixels.to(DOUBLE)
    totals = [Variable(code.constant(0, DOUBLE, LANES)) for _ in range(2)]
    for at in code.loop(0, size, LANES):
        rows = [code.pointer(counts, DOUBLE).shift(i * pitch) + at for i in range(2 + masked)]
        valid, steps, *present = (row.load(LANES) for row in rows)
        rows[0].store(reciprocal(valid, code))
        rows[1].store(reciprocal(steps, code))
        if weighing:
            weight = window_weight(valid, present[0] if masked else valid, steps, per_window, code)
            (code.pointer(weights, DOUBLE) + at).store(weight)
            inside = code.arange(LANES, np.int64) < size - at
            totals[0].add(((weight > 0) & inside).to(DOUBLE))
            totals[1].add(code.where(inside, valid, 0))
    for number, total in enumerate(totals if weighing else ()):
        (code.pointer(tally, DOUBLE) + number).store(total.get().total())


class Block(NamedTuple):
    """The addresses of rows with a value for each of `size` windows, `pitch` bytes apart.

    Each image has a row of pivots, followed by one of sums for each term.
    """

    ref: Vector
    dist: Vector
    ref_features: Vector
    dist_features: Vector
    divisors: Vector
    weights: Vector
    pitch: Vector
    size: Vector
    settings: Vector
    # Where `make_features` adds the squared error, or `make_factors` finds its pulls.
    extra: Vector


class BlockReader:
    """Reads a vector's worth of a block's windows at a time."""

    def __init__(self, code: Code, block: Block, form: Form, recipes: tuple[Recipe, ...]) -> None:
        self.code, self.block, self.form, self.recipes = code, block, form, recipes
        self.statistics = tuple(recipe.statistic for recipe in recipes)
        self.terms = summed_terms(self.statistics, form)
        self.settings = read_settings(code, block.settings, len(recipes))

    def row(self, address: Vector, number: int, at: Vector, dtype: object = DOUBLE) -> Pointer:
        return self.code.pointer(address, dtype).shift(number * self.block.pitch) + at

    def divisors(self, at: Vector) -> tuple[Vector, Vector]:
        per_pixel, per_step = (self.row(self.block.divisors, n, at).load(LANES) for n in (0, 1))
        return per_pixel, per_step

    def means(self, at: Vector) -> list[dict[str, Vector]]:
        """Return each image's mean of each term."""
        code, terms, sides = self.code, self.terms, self.block[:2]
        sums = [[self.row(s, 1 + n, at).load(LANES) for n in range(len(terms))] for s in sides]
        sums[0] = sums[0][: len(terms) - (DIFFERENCE in terms)]
        # Unlike 0, adding this changes no float, so it is compiled away.
        pivots = [code.constant(-0.0, DOUBLE)] * 2
        if has_pivots(self.statistics, self.form):
            pivots = [self.row(s, 0, at, self.form.lane).load(LANES).to(DOUBLE) for s in sides]
            pivots = [code.where(is_valid(p), p, 0) if self.form.masked else p for p in pivots]
        return window_means(terms, sums, self.divisors(at), pivots, self.settings.per_range, code)

    def features(self, means: list[dict[str, Array]], xp: Namespace) -> list[list[Array]]:
        """Return each output's weighted value in each image."""
        found, settings = [], self.settings
        for number, (name, emphasis, has_gain, has_weight) in enumerate(self.recipes):
            softness, gain = settings.softness[number], settings.gains[number] if has_gain else None
            both = STATISTICS[name].values(number, means, softness, emphasis, xp, gain)
            found.append([v * settings.weights[number] if has_weight else v for v in both])
        return found


@routine
def make_features(
    code: Code, block: Block, *, form: Form, recipes: tuple[Recipe, ...], squared_error: bool
) -> None:
    """Write a row of features for each output and image.

    The `squared_error` is that of bytes, whose sums of `DIFFERENCE` are about no pivot.
    """
    windows, error = (
        BlockReader(code, block, form, recipes),
        Variable(code.constant(0, DOUBLE, LANES)),
    )
    for at in code.loop(0, block.size, LANES):
        means = windows.means(at)
        if squared_error:
            sums = windows.row(block.dist, len(windows.terms), at).load(LANES)
            error.add(code.where(code.arange(LANES, np.int64) < block.size - at, sums, 0))
        for number, both in enumerate(windows.features(means, code)):
            for value, own, out in zip(both, means, block[2:4], strict=True):
                # Carry NaN and infinity into statistics that would clip them away.
                windows.row(out, number, at).store(
                    value + 0 * own["mean"] if form.is_real else value
                )
    if squared_error:
        add_squared_error(error.get(), windows.settings.per_range, block.extra)


@routine
def copy_bands(
    code: Code, target: Vector, source: Vector, target_pitch: Vector, bands: Vector, size: Vector
) -> None:
    """Copy some runs of `size` float64 values, which lie end to end in the source."""
    for band in code.loop(0, bands):
        into = code.pointer(target, DOUBLE).shift(band * target_pitch)
        for at, lanes in code.cover(size, LANES):
            (into + at).store((code.pointer(source, DOUBLE) + (band * size + at)).load(lanes))
