"""Run the compiled pass on a pair whose arrays it can read as they are."""

import math

import numpy as np

from ..._definition.pair import Pair
from ..._model.stats import Moments
from ..protocol import Measurement, Request
from . import jit
from .layout import Layout, lay_out, walking_order
from .moments import STATE, add_moments, merge_tiles, run_moments
from .threads import share, thread_count

READABLE = frozenset(map(np.dtype, "?bBhHiIlLqQfd"))


def fastest_axis(pair: Pair) -> int:
    """Return the array axis along which the pass runs, and along which a mask must be bytes."""
    return 2 + walking_order(pair.dist.shape, pair.ref.strides, pair.dist.strides)[-1]


def is_readable(pair: Pair) -> bool:
    """Return whether `measure` takes the pair without any conversion."""
    ref, dist, mask = pair.ref, pair.dist, pair.mask
    if ref.dtype not in READABLE or dist.dtype not in READABLE or pair.hidden or pair.omit_nan:
        return False
    return mask is None or mask.itemsize == mask.strides[fastest_axis(pair)] == 1


def layout_of(pair: Pair, request: Request, gradient: np.ndarray | None = None) -> Layout:
    """Return the layout of the pass, which holds for any arrays of these shapes and strides."""
    arrays = (pair.ref, pair.dist, pair.mask, gradient)
    strides = [a if a is None else a.strides if len(a) > 1 else (0, *a.strides[1:]) for a in arrays]
    dtypes = tuple([a if a is None else a.dtype for a in arrays])
    region = (pair.window, pair.start, pair.grid)
    return lay_out(pair.dist.shape, tuple(strides), dtypes, region, request, pair.data_range)


def arrays_of(ref: np.ndarray, dist: np.ndarray, mask: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """Return the driver's five arrays, without a gradient. `dist` stands for those not used."""
    return ref, dist, dist if mask is None else mask, dist, dist


def run(
    layout: Layout,
    arrays: tuple[np.ndarray, ...],
    workers: int | None,
    tables: tuple[np.ndarray, np.ndarray] = (np.empty((0, 0, 0, 0)), np.empty((0, 0))),
    claims: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (6, item, column) moments and the totals. `arrays` are the driver's five."""
    tiles, threads = layout.tiles, thread_count(workers, layout.most_threads)
    moments, totals = np.zeros((6, tiles, layout.columns)), np.zeros((tiles, 4))
    claims = np.zeros(tiles + 1, np.int64) if claims is None else claims.copy()

    # The closure keeps the arrays and the layout alive in a thread that outlasts its caller.
    def work() -> None:
        own = (claims, moments, totals, *tables, np.empty(layout.scratch_size))
        jit.run(layout.driver, *map(id, (*layout.arguments, *arrays, *own)), threads)

    share(work, threads)
    if tiles == layout.items:
        return moments, totals
    return merged(moments, layout.items), totals.reshape(layout.items, -1, 4).sum(axis=1)


def merged(moments: np.ndarray, groups: int) -> np.ndarray:
    """Merge (6, parts, column) moments, in so many equal runs of parts."""
    moments, (_, parts, columns) = np.ascontiguousarray(moments), moments.shape
    found = np.zeros((6, groups, columns))
    jit.run(merge_tiles(), id(moments), id(found), parts, groups, columns)
    return found


def empty_tables(pair: Pair, request: Request) -> tuple[np.ndarray, np.ndarray]:
    """Return room for the features and weights that a request stores."""
    windows = math.prod(pair.grid)
    features = np.empty((2 - request.one_image, pair.items, request.stored, windows))
    return features, np.empty((pair.items, windows))


def measure(
    pair: Pair,
    request: Request,
    workers: int | None,
    tables: tuple[np.ndarray, np.ndarray] | None = None,
) -> Measurement:
    """Measure the built-in columns. Others are zeros, or stay as they are in given `tables`."""
    arrays, layout = arrays_of(pair.ref, pair.dist, pair.mask), layout_of(pair, request)
    if not request.stored:
        moments, totals = run(layout, arrays, workers)
        return Measurement(Moments(*moments), totals)
    (table, weights), grid = tables or empty_tables(pair, request), pair.grid
    if tables is None and layout.unmeasured:
        table[:, :, [column for column in layout.unmeasured if column < request.stored]] = 0
    moments, totals = run(layout, arrays, workers, (table, weights))
    walked = tuple(grid[a] for a in layout.axis_order)
    back = [layout.axis_order.index(a) for a in range(len(grid))]
    table = table.reshape(*table.shape[:3], *walked).transpose(0, 1, 2, *(3 + a for a in back))
    weights = weights.reshape(pair.items, 1, *walked).transpose(0, 1, *(2 + a for a in back))
    return Measurement(Moments(*moments), totals, table[0], table[-1], weights)


def moments_of_runs(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, runs: np.ndarray
) -> np.ndarray:
    """Return the (6, groups, p) moments of (p, n) tables, for runs of (group, first, length)."""
    groups = int(runs[:, 0].max()) + 1
    state, out = np.zeros(STATE * groups), np.zeros((6, groups, len(x)))
    arrays = [*map(np.ascontiguousarray, (x, y, weights, runs)), state, out]
    sizes, whole = (*x.shape, len(runs), groups), int(weights.min() == 1)
    jit.run(run_moments(), *map(id, arrays), *sizes, add_moments(), whole)
    return out


def readable(tile: Pair) -> Pair:
    """Convert what the compiled pass cannot read, and combine all masks into one."""
    tile = tile._replace(ref=_native(tile.ref), dist=_native(tile.dist))
    valid = tile.valid()
    tile = tile._replace(mask=None, hidden=(), omit_nan=False)
    if valid is None or valid.all():
        return tile
    axis = fastest_axis(tile)
    if valid.strides[axis] != 1:
        valid = np.ascontiguousarray(valid.swapaxes(axis, -1)).swapaxes(axis, -1)
    return tile._replace(mask=valid)


def _native(image: np.ndarray) -> np.ndarray:
    if image.dtype in READABLE:
        return image
    if image.dtype.kind != "f":
        return image.astype(image.dtype.newbyteorder("="))
    # A long double past float64's range becomes infinite, which is refused unless it is masked.
    with np.errstate(over="ignore"):
        return image.astype(np.float32 if image.itemsize <= 4 else np.float64)
