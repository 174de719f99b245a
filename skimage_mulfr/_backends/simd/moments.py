"""From a block's window sums to its weights and features, and from those to moments."""

from typing import NamedTuple

import numpy as np

from ..._definition.statistics import STATISTICS, terms_of
from ..._definition.terms import DIFFERENCE, reciprocal, window_means, window_weight
from .columns import read_pivot, read_softness, summed_terms
from .jit import address_of, call, entry, helper, routine
from .vectors import DOUBLE, VECTOR_BYTES, Code, Pointer, Variable, Vector

LANES = VECTOR_BYTES // 8
# A column's running state: Σw, the two origins, then Σw·(dx, dy, dx², dy², dx·dy).
STATE = 8


@routine
def weigh(
    code: Code,
    counts: Vector,
    pitch: Vector,
    size: Vector,
    window_pixels: Vector,
    weights: Vector,
    windows: Vector,
    *,
    masked: bool,
    weighing: bool,
) -> None:
    """Replace the counts by their reciprocals; if `weighing`, also fill in the weights.

    The number of windows that have a weight is added to `windows`.
    """
    per_window = 1 / window_pixels.to(DOUBLE)
    weighted = Variable(code.constant(0, DOUBLE, LANES))
    for at in code.loop(0, size, LANES):
        rows = [code.pointer(counts, DOUBLE).shift(i * pitch) + at for i in range(2 + masked)]
        valid, steps, *present = (row.load(LANES) for row in rows)
        rows[0].store(reciprocal(valid, code))
        rows[1].store(reciprocal(steps, code))
        if weighing:
            weight = window_weight(valid, present[0] if masked else valid, steps, per_window, code)
            (code.pointer(weights, DOUBLE) + at).store(weight)
            weighted.add(((weight > 0) & (code.arange(LANES, np.int64) < size - at)).to(DOUBLE))
    total = code.pointer(windows, DOUBLE)
    total.store(total.load() + weighted.get().total())


class Side(NamedTuple):
    """The addresses of one image's window sums, its pivot, and the rows for its features."""

    sums: Vector
    pivot: Vector
    out: Vector


@routine
def make_features(
    code: Code,
    ref: Side,
    dist: Side,
    counts: Vector,
    pitch: Vector,
    size: Vector,
    numbers: Vector,
    *,
    lane: str,
    emphasis: tuple[tuple[str, bool], ...],
    with_means: bool,
) -> None:
    """Write a row of `size` weighted values for each statistic, and any `mean_rows` after them.

    `emphasis` names the statistics, and says for each whether it is emphasised.
    """
    statistics, sides = tuple(name for name, _ in emphasis), (ref, dist)
    settings, terms = code.pointer(numbers, DOUBLE), summed_terms(statistics, lane)
    per_range, softness = settings.load(), read_softness(settings, statistics)
    weights = [(settings + (2 + 2 * i)).load() for i in range(len(statistics))]
    pivots = [read_pivot(code, side.pivot) for side in sides]

    def row(address: Vector, number: int, at: Vector) -> Pointer:
        return code.pointer(address, DOUBLE).shift(number * pitch) + at

    for at in code.loop(0, size, LANES):
        sums = [[row(side.sums, n, at).load(LANES) for n in range(len(terms))] for side in sides]
        sums[0] = sums[0][: len(terms) - (DIFFERENCE in terms)]
        divisors = (row(counts, 0, at).load(LANES), row(counts, 1, at).load(LANES))
        both = window_means(terms, sums, divisors, pivots, per_range, code)
        found = [STATISTICS[name].values(both, softness[name], on, code) for name, on in emphasis]
        for side, means, own in zip(sides, both, zip(*found, strict=True), strict=True):
            values = [weight * value for weight, value in zip(weights, own, strict=True)]
            if lane != "int16":
                # Carry NaN and infinity into statistics that would clip them away.
                values = [value + 0 * means["mean"] for value in values]
            if with_means:
                values += [*divisors, *(means[term.name] for term in terms_of(statistics))]
            for number, value in enumerate(values):
                row(side.out, number, at).store(value)


@routine
def copy_row(code: Code, target: Vector, source: Vector, size: Vector) -> None:
    """Copy `size` float64 values."""
    for at, lanes in code.cover(size, LANES):
        (code.pointer(target, DOUBLE) + at).store((code.pointer(source, DOUBLE) + at).load(lanes))


@routine
def add_moments(
    code: Code, x: Vector, y: Vector, weights: Vector, size: Vector, state: Vector
) -> None:
    """Add `size` windows of one column to its state. Exchanging x and y changes no bit."""
    slots = [code.pointer(state, DOUBLE) + i for i in range(STATE)]
    xs, ys, ws = (code.pointer(address, DOUBLE) for address in (x, y, weights))

    # Sums are taken about the first window that counts, so that they do not cancel.
    with code.when(slots[0].load() <= 0):
        first = code.search(size, lambda at: (ws + at).load() > 0)
        with code.when(first < size):
            slots[1].store((xs + first).load())
            slots[2].store((ys + first).load())
    origin_x, origin_y = slots[1].load(), slots[2].load()

    whole = size // LANES * LANES
    for start, stop, lanes in ((0, whole, LANES), (whole, size, 1)):
        totals = [Variable(code.constant(0, DOUBLE, lanes)) for _ in range(6)]
        for at in code.loop(start, stop, lanes):
            w = (ws + at).load(lanes)
            dx, dy = (xs + at).load(lanes) - origin_x, (ys + at).load(lanes) - origin_y
            totals[0].add(w)
            for total, term in zip(totals[1:], (dx, dy, dx * dx, dy * dy, dx * dy), strict=True):
                total.set(code.multiply_add(w, term, total.get()))
        for slot, total in zip((slots[0], *slots[3:]), totals, strict=True):
            slot.store(slot.load() + total.get().total())


@helper
def finish_moments(
    state: np.ndarray, at: int, moments: np.ndarray, group: int, column: int
) -> None:
    """Write the state at `at` as the fields of `Moments`, and clear it."""
    weight = state[at]
    share = 1 / weight if weight > 0 else 0.0
    dx, dy = state[at + 3] * share, state[at + 4] * share
    moments[0, group, column] = weight
    moments[1, group, column] = state[at + 1] + dx
    moments[2, group, column] = state[at + 2] + dy
    moments[3, group, column] = state[at + 5] - weight * (dx * dx)
    moments[4, group, column] = state[at + 6] - weight * (dy * dy)
    moments[5, group, column] = state[at + 7] - weight * (dx * dy)
    for index in range(at, at + STATE):
        state[index] = 0


@entry
def run_moments(
    adder: int,
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    runs: np.ndarray,
    state: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with the moments of groups of windows, from (p, n) tables.

    Each of `runs` is (group, first window, number of windows), sorted by group.
    """
    for column in range(x.shape[0]):
        for run in range(runs.shape[0]):
            group, first, size = runs[run, 0], runs[run, 1], runs[run, 2]
            offset = 8 * (column * x.shape[1] + first)
            tables = (address_of(x) + offset, address_of(y) + offset)
            call(adder, (*tables, address_of(weights) + 8 * first, size, address_of(state)))
            if run + 1 == runs.shape[0] or runs[run + 1, 0] != group:
                finish_moments(state, 0, out, group, column)


@entry
def merge_tiles(moments: np.ndarray, totals: np.ndarray, out: np.ndarray, sums: np.ndarray) -> None:
    """Merge each item's tiles, in order, into `out` and `sums`, which start as zeros."""
    each = len(totals) // len(sums)
    for tile in range(len(totals)):
        item = tile // each
        for index in range(totals.shape[1]):
            sums[item, index] += totals[tile, index]
        for column in range(moments.shape[2]):
            before, weight = out[0, item, column], moments[0, tile, column]
            share = weight / (before + weight) if weight > 0 else 0.0
            dx = moments[1, tile, column] - out[1, item, column]
            dy = moments[2, tile, column] - out[2, item, column]
            out[0, item, column] += weight
            out[1, item, column] += share * dx
            out[2, item, column] += share * dy
            out[3, item, column] += moments[3, tile, column] + before * share * (dx * dx)
            out[4, item, column] += moments[4, tile, column] + before * share * (dy * dy)
            out[5, item, column] += moments[5, tile, column] + before * share * (dx * dy)
