"""From rows of features to their moments."""

import numpy as np

from .jit import address_of, call, entry, helper, routine
from .vectors import DOUBLE, Code, Variable, Vector, lanes_of

# Two registers for each sum, so that no addition waits for the one before.
_LANES = 2 * lanes_of(DOUBLE)
# A column's running state: a vector each for Σw·(1, dx, dy, dx², dy², dx·dy), then the two
# origins and whether they are set.
_ORIGINS = 6 * _LANES
STATE = _ORIGINS + 8


@routine
def add_moments(
    code: Code, x: Vector, y: Vector, weights: Vector, size: Vector, whole: Vector, state: Vector
) -> None:
    """Add `size` windows of one column to its state. If `whole`, all their weights are 1.

    Exchanging x and y changes no bit.
    """
    sums = [code.pointer(state, DOUBLE) + i * _LANES for i in range(6)]
    origins = [code.pointer(state, DOUBLE) + (_ORIGINS + i) for i in range(3)]
    xs, ys, ws = (code.pointer(address, DOUBLE) for address in (x, y, weights))

    # Sums are taken about the first window that counts, so that they do not cancel.
    with code.when(origins[2].load() <= 0):
        first = code.search(size, lambda at: (ws + at).load() > 0)
        with code.when(first < size):
            for origin, row in zip(origins, (xs, ys, ws), strict=True):
                origin.store((row + first).load())
    origin_x, origin_y = origins[0].load(), origins[1].load()

    def add(start: Vector | int, stop: Vector, lanes: int, weighted: bool) -> None:
        totals = [Variable(place.load(lanes)) for place in sums]
        for at in code.loop(start, stop, lanes):
            dx, dy = (xs + at).load(lanes) - origin_x, (ys + at).load(lanes) - origin_y
            terms = [dx, dy, *(code.multiply(a, b) for a, b in ((dx, dx), (dy, dy), (dx, dy)))]
            if weighted:
                totals[0].add(weight := (ws + at).load(lanes))
                terms = [code.multiply(weight, term) for term in terms]
            for total, term in zip(totals[1:], terms, strict=True):
                total.add(term)
        if not weighted:
            totals[0].set(sums[0].load(lanes) + (stop // lanes).to(DOUBLE))
        for place, total in zip(sums, totals, strict=True):
            place.store(total.get())

    vectorised = size // _LANES * _LANES
    for is_whole in code.either(whole > 0):
        add(0, vectorised, _LANES, not is_whole)
    # Less than a whole step is left.
    half = vectorised + (size - vectorised) // (_LANES // 2) * (_LANES // 2)
    for start, stop, lanes in ((vectorised, half, _LANES // 2), (half, size, 1)):
        with code.when(start < stop):
            add(start, stop, lanes, True)


@helper
def _total(state: np.ndarray, at: int, number: int) -> float:
    total = 0.0
    for lane in range(_LANES):
        total += state[at + number * _LANES + lane]
    return total


@helper
def finish_moments(
    state: np.ndarray, at: int, moments: np.ndarray, group: int, column: int
) -> None:
    """Write the state at `at` as the fields of `Moments`, and clear it."""
    weight = _total(state, at, 0)
    share = 1 / weight if weight > 0 else 0.0
    dx, dy = _total(state, at, 1) * share, _total(state, at, 2) * share
    moments[0, group, column] = weight
    moments[1, group, column] = state[at + _ORIGINS] + dx
    moments[2, group, column] = state[at + _ORIGINS + 1] + dy
    moments[3, group, column] = _total(state, at, 3) - weight * (dx * dx)
    moments[4, group, column] = _total(state, at, 4) - weight * (dy * dy)
    moments[5, group, column] = _total(state, at, 5) - weight * (dx * dy)
    for index in range(at, at + STATE):
        state[index] = 0


@entry
def run_moments(
    adder: int,
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    runs: np.ndarray,
    whole: int,
    state: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with the moments of groups of windows, from (p, n) tables.

    Each of `runs` is (group, first window, number of windows), and `state` has room for each group.
    """
    for column in range(x.shape[0]):
        for run in range(runs.shape[0]):
            group, first, size = runs[run, 0], runs[run, 1], runs[run, 2]
            offset = 8 * (column * x.shape[1] + first)
            tables = (
                address_of(x) + offset,
                address_of(y) + offset,
                address_of(weights) + 8 * first,
            )
            call(adder, (*tables, size, whole, address_of(state) + 8 * STATE * group))
        for group in range(out.shape[1]):
            finish_moments(state, STATE * group, out, group, column)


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
