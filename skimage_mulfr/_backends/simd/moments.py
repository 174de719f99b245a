"""From rows of features to their moments."""

from typing import NamedTuple

from .jit import routine
from .vectors import DOUBLE, INDEX, Code, Pointer, Variable, Vector, lanes_of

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


def finish_moments(state: Pointer, out: Pointer, apart: Vector) -> None:
    """Write a column's state as the fields of `Moments`, which lie so far `apart`, and clear it."""
    code = state.code
    weight, x, y, xx, yy, xy = ((state + i * _LANES).load(_LANES).total() for i in range(6))
    share = code.where(weight > 0, 1 / weight, 0)
    dx, dy = x * share, y * share
    means = state[_ORIGINS] + dx, state[_ORIGINS + 1] + dy
    sums = xx - weight * (dx * dx), yy - weight * (dy * dy), xy - weight * (dx * dy)
    for number, field in enumerate((weight, *means, *sums)):
        out[number * apart] = field
    state.store(code.constant(0, DOUBLE, STATE))


class Runs(NamedTuple):
    """The `id` of (p, n) tables, their weights, the runs, each group's state, and the result."""

    x: Vector
    y: Vector
    weights: Vector
    runs: Vector
    state: Vector
    out: Vector


class Sizes(NamedTuple):
    columns: Vector
    windows: Vector
    runs: Vector
    groups: Vector


@routine
def run_moments(code: Code, arrays: Runs, sizes: Sizes, adder: Vector, whole: Vector) -> None:
    """Find the moments of groups of windows. Each run is (group, first window, their number)."""
    x, y, weights, runs, state, out = map(code.data_of, arrays)
    for column in code.loop(0, sizes.columns):
        for run in code.loop(0, sizes.runs):
            group, first, size = (code.pointer(runs, INDEX)[3 * run + i] for i in range(3))
            offset = 8 * (column * sizes.windows + first)
            tables = x + offset, y + offset, weights + 8 * first
            code.call(adder, *tables, size, whole, state + 8 * STATE * group)
        for group in code.loop(0, sizes.groups):
            place = code.pointer(out, DOUBLE) + (group * sizes.columns + column)
            own = code.pointer(state, DOUBLE) + STATE * group
            finish_moments(own, place, sizes.groups * sizes.columns)


@routine
def merge_tiles(
    code: Code, parts: Vector, out: Vector, tiles: Vector, items: Vector, columns: Vector
) -> None:
    """Merge each item's tiles in order. Both arrays are (6, ..., column), and `out` starts as 0."""
    source, target = (code.pointer(code.data_of(array), DOUBLE) for array in (parts, out))
    for tile in code.loop(0, tiles):
        item = tile // (tiles // items)
        for column in code.loop(0, columns):
            places = [(field * items + item) * columns + column for field in range(6)]
            before, x, y, xx, yy, xy = (target[place] for place in places)
            weight, *new = (source[(field * tiles + tile) * columns + column] for field in range(6))
            share = code.where(weight > 0, weight / (before + weight), 0)
            dx, dy, between = new[0] - x, new[1] - y, before * share
            means = x + share * dx, y + share * dy
            sums = zip((xx, yy, xy), new[2:], (dx * dx, dy * dy, dx * dy), strict=True)
            merged = [old + (added + between * product) for old, added, product in sums]
            for place, field in zip(places, (before + weight, *means, *merged), strict=True):
                target[place] = field
