"""Run the compiled pass on a pair whose arrays it can read as they are."""

import math

import numpy as np

from ..._definition.pair import Pair
from ..._model.stats import Moments
from ..protocol import Measurement, Request
from .driver import measure_tiles
from .layout import lay_out, walking_order
from .moments import STATE, add_moments, run_moments
from .threads import share, thread_count

READABLE = frozenset(map(np.dtype, "?bBhHiIlLqQfd"))
# Waking a thread takes about as long as measuring this many bytes.
_BYTES_PER_THREAD = 1 << 19


def fastest_axis(pair: Pair) -> int:
    """Return the array axis along which the pass runs, and along which a mask must be bytes."""
    return 2 + walking_order(pair.dist.shape, pair.ref.strides, pair.dist.strides)[-1]


def is_readable(pair: Pair) -> bool:
    """Return whether `measure` takes the pair without any conversion."""
    ref, dist, mask = pair.ref, pair.dist, pair.mask
    if ref.dtype not in READABLE or dist.dtype not in READABLE or pair.hidden or pair.omit_nan:
        return False
    return mask is None or mask.itemsize == mask.strides[fastest_axis(pair)] == 1


def measure(pair: Pair, request: Request, workers: int | None, means: bool = False) -> Measurement:
    """Measure the built-in columns. Those of Python functions are left as zeros.

    With `means`, for the gradient, there are no moments. The tables then hold all columns,
    followed by each pass's `mean_rows`.
    """
    arrays = (pair.ref, pair.dist) if pair.mask is None else (pair.ref, pair.dist, pair.mask)
    items, grid, sides = pair.items, pair.grid, 1 if request.one_image else 2
    plan = lay_out(
        pair.dist.shape,
        tuple([a.strides if len(a) > 1 else (0, *a.strides[1:]) for a in arrays]),
        (pair.ref.dtype, pair.dist.dtype),
        (pair.window, pair.start, grid),
        request,
        pair.data_range,
        means,
    )
    stored = plan.columns if means else request.stored
    addresses = (*[a.ctypes.data for a in arrays], 0)[:3]
    moments, totals = np.zeros((6, plan.tiles, plan.columns)), np.zeros((plan.tiles, 4))
    windows = math.prod(grid) if stored else 0
    table, weights = np.empty((sides, items, stored, windows)), np.empty((items, windows))
    threads = thread_count(workers, min(plan.tiles, pair.dist.nbytes // _BYTES_PER_THREAD))
    claims = np.zeros(plan.tiles + 1, np.int64)
    shared = (*plan.arguments, addresses, claims, threads, moments, totals, table, weights)

    # Naming the arrays keeps them alive in a thread that outlasts an interrupted caller.
    def work(_owners: object = (arrays, plan)) -> None:
        measure_tiles(*shared, np.empty(plan.scratch_size), np.empty((4, len(grid) + 1), np.int64))

    share(work, threads)
    if plan.tiles == items or means:
        found = Measurement(Moments(*moments), totals)
    else:
        found = _merge_tiles(moments, totals, plan.items)
    if not stored:
        return found
    walked = tuple(grid[a] for a in plan.axis_order)
    back = [plan.axis_order.index(a) for a in range(len(grid))]
    table = table.reshape(*table.shape[:3], *walked).transpose(0, 1, 2, *(3 + a for a in back))
    weights = weights.reshape(items, 1, *walked).transpose(0, 1, *(2 + a for a in back))
    return found._replace(x=table[0], y=table[-1], weights=weights)


def _merge_tiles(moments: np.ndarray, totals: np.ndarray, items: np.ndarray) -> Measurement:
    """Merge each item's tiles: their means are a table, to whose sums their own are added."""
    merged = moments_of_runs(moments[1].T, moments[2].T, moments[0].max(axis=1), items)
    with np.errstate(all="ignore"):
        merged[3:] += np.add.reduceat(moments[3:], items[:, 1], axis=1)
        return Measurement(Moments(*merged), np.add.reduceat(totals, items[:, 1]))


def moments_of_runs(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, runs: np.ndarray
) -> np.ndarray:
    """Return the (6, groups, p) moments of (p, n) tables, for runs of (group, first, length)."""
    out = np.zeros((6, runs[-1, 0] + 1, len(x)))
    tables = map(np.ascontiguousarray, (x, y, weights, runs))
    run_moments(add_moments(), *tables, np.zeros(STATE), out)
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
