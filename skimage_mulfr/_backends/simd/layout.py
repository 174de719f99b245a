"""Lay out the compiled pass for one shape, layout and set of columns: tiles, blocks, scratch."""

import itertools
import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..._definition.measuring.design import Column
from ..._definition.measuring.passes import Pass, group_columns
from ..._definition.measuring.statistics import terms_of
from ..._definition.pair import tile_shape
from ..protocol import Request
from .columns import COLUMNS_PITCH, GROUP, MAX_COLUMNS, MAX_ROWS
from .driver import measure_tiles
from .features import copy_bands
from .moments import STATE, add_moments
from .records import (
    AXIS,
    COUNT_SETS,
    COUNTS_HEADER,
    DIST,
    GRADIENT,
    JOB,
    MASK,
    REF,
    SCRATCH,
    slab_pitch,
)
from .routines import Planner
from .source import Source

# Values in a tile: enough to hide the cost of claiming and merging it. The partition must not
# depend on the number of threads, which would change the rounding.
TILE_SAMPLES = 1 << 18
# A slab, and a block's features, should fit the second-level cache.
SLAB_ROWS = 16
BLOCK_WINDOWS = 8192
LONG_ROW_BYTES = 8192
# Waking a thread takes about as long as one pass over this many bytes.
_BYTES_PER_THREAD = 1 << 17


class Layout(NamedTuple):
    """The driver's address and first four arrays, and what its caller needs to know."""

    driver: int
    arguments: tuple[Any, ...]
    items: int
    tiles: int
    most_threads: int
    columns: int
    # The columns that no pass fills.
    unmeasured: tuple[int, ...]
    scratch_size: int
    # The driver walks the spatial axes in this order, slowest in memory first.
    axis_order: tuple[int, ...]
    # The passes hold the addresses of these arrays.
    numbers: tuple[np.ndarray, ...]
    # For the gradient, the claims that each call of the driver starts with.
    rounds: tuple[np.ndarray, ...]


def _useful_passes(columns: tuple[Column, ...], channels: int, real: bool) -> list[Pass]:
    """Return the passes but for those on the chroma of a grey image, whose columns are all 0."""
    first, *rest = group_columns(columns, channels, gains=True)
    if real and len({p.channel for p in (first, *rest) if p.outputs and not p.mix}) < channels:
        # Floats must be read even in the channels that a colour ignores, to notice NaN.
        first, *rest = group_columns(columns, channels)
    # The rules read the weight from column 0.
    return [
        first,
        *(p for p in rest if max(map(abs, p.mix or [1])) > 1e-15 or p.outputs[0].column == 0),
    ]


def walking_order(
    shape: tuple[int, ...], ref_strides: tuple[int, ...], dist_strides: tuple[int, ...]
) -> tuple[int, ...]:
    """Order the spatial axes from slowest to fastest, alike if the images are exchanged."""
    reach = [abs(a) + abs(b) for a, b in zip(ref_strides[2:], dist_strides[2:], strict=True)]
    order = sorted(range(len(reach)), key=lambda a: -reach[a] if shape[2 + a] > 1 else -math.inf)
    return tuple(order)


@lru_cache(maxsize=256)
def lay_out(
    shape: tuple[int, ...],
    strides: tuple[Any, ...],
    dtypes: tuple[Any, ...],
    region: tuple[tuple[int, ...], ...],
    request: Request,
    data_range: float,
) -> Layout:
    """Lay out a `region` of (window, start, grid) of ref, dist, any mask and any gradient."""
    order = walking_order(shape, strides[REF], strides[DIST])
    # A signal is an image of one row.
    axes = np.zeros(max(len(order), 2), AXIS)
    driver = measure_tiles(ndim=len(axes))
    axes["size"] = axes["window"] = axes["grid"] = 1
    spatial = axes[-len(order) :]
    for name, values in zip(("size", "window", "start", "grid"), (shape[2:], *region), strict=True):
        spatial[name] = [values[a] for a in order]
    jobs, sources = np.zeros(1, JOB), {}
    job = jobs[0]
    for side, (each, dtype) in enumerate(zip(strides, dtypes, strict=True)):
        if each is not None:
            spatial["stride"][:, side] = [each[2 + a] for a in order]
            job["item_stride"][side], job["channel_stride"][side] = each[:2]
            sources[side] = Source(dtype, each[1], *axes["stride"][-2:, side].tolist())
    window, grid = tuple(axes["window"].tolist()), axes["grid"].tolist()
    axes["table_stride"] = [8 * math.prod(grid[a + 1 :]) for a in range(len(grid))]

    images, gradient = [sources[REF], sources[DIST]], sources.get(GRADIENT)
    plans = _useful_passes(request.columns, shape[1], any(s.dtype.kind == "f" for s in images))
    transposed, masked = order == (1, 0), MASK in sources
    passes, numbers = Planner(
        images, gradient, window, transposed, masked, data_range, request.squared_error
    ).records(plans)
    rows = np.array([output.column for plan in plans for output in plan.outputs], np.int64)
    _divide(job, axes, passes, shape, images)
    job["sides"], job["masked"], job["rows"] = 2 - request.one_image, masked, len(rows)
    job["passes"], job["stored"] = len(passes), request.stored
    job["table_columns"] = len(request.columns)
    job["copy_bands"], job["add_moments"] = copy_bands(), 0 if gradient else add_moments()
    # Float lanes always sum the mean, and counting takes three rows.
    terms = max(3, *(len(terms_of((*plan.statistics, "mean"))) for plan in plans))
    size, tiles = _lay_out_scratch(job, axes, passes, terms), int(job["tiles"])
    work = math.prod(shape) * len(passes) // shape[1] * images[1].dtype.itemsize
    return Layout(
        driver,
        (jobs, axes, passes, rows),
        shape[0],
        tiles,
        min(tiles, work // _BYTES_PER_THREAD),
        len(request.columns),
        tuple(sorted(set(range(len(request.columns))) - set(rows.tolist()))),
        size,
        order,
        tuple(numbers),
        _rounds(axes, shape[0], int(passes["scale"].max())) if gradient else (),
    )


def _rounds(axes: np.ndarray, items: int, reach: int) -> tuple[np.ndarray, ...]:
    """Sort the tiles into rounds, so that no two in a round add to the same pixel's derivative."""
    colours = np.zeros(items, np.int64)
    for number, axis in enumerate(axes):
        stepping = axis["window"] > 1 or number == len(axes) - 1
        period = 2 + (axis["tile"] * axis["window"] < 2 * reach) if stepping else 1
        tiles = np.arange(-(-axis["grid"] // axis["tile"]))
        colours = np.add.outer(colours * period, tiles % period).ravel()
    # As the driver's claims, in which other rounds' tiles are taken.
    return tuple(np.append(colours != each, 0).astype(np.int64) for each in np.unique(colours))


def _divide(
    job: np.void,
    axes: np.ndarray,
    passes: np.ndarray,
    shape: tuple[int, ...],
    sources: list[Source],
) -> None:
    """Choose the shapes of tiles, blocks and slabs."""
    window, grid = axes["window"].tolist(), axes["grid"].tolist()
    scale = int(passes["scale"].max())
    # Far-apart pixels bring whole cache lines with them, which the next channel will want.
    apart = max(abs(source.column_stride) for source in sources) // 16
    # The rows being summed and those being fetched should fit the cache together.
    long_rows = int(axes["size"][-1]) * max(abs(s.column_stride) for s in sources) > LONG_ROW_BYTES
    row_limit = SLAB_ROWS // (2 if long_rows and window[-2] <= SLAB_ROWS // 2 else 1) * scale
    column_limit = MAX_COLUMNS if scale > 1 else MAX_COLUMNS // min(max(apart, 1), 8)
    most = max(BLOCK_WINDOWS // max(shape[1], 4), GROUP)
    across = tile_shape(grid[-1:], min(column_limit // window[-1], most))[0]
    if across < grid[-1] and across % GROUP and (across + GROUP) * window[-1] <= column_limit:
        across += -across % GROUP
    # Narrow images get more rows.
    row_limit *= min(max(column_limit // (across * window[-1]), 1), 4)
    down = max(min(row_limit // window[-2], most // across, grid[-2]), 1)
    block = [1] * (len(grid) - 2) + [down, across]

    blocks = [-(-length // size) for length, size in zip(grid, block, strict=True)]
    block_samples = shape[1] * math.prod(window) * down * across
    tile = tile_shape(blocks, TILE_SAMPLES // block_samples)
    axes["block"], axes["tile"] = block, np.multiply(tile, block)
    job["item_tiles"] = math.prod(-(-n // size) for n, size in zip(blocks, tile, strict=True))
    job["tiles"] = shape[0] * job["item_tiles"]
    job["window_pixels"] = math.prod(window)
    passes["slab_rows"] = np.minimum(down * window[-2] // passes["scale"], row_limit // scale)
    job["slab_columns"] = min(across * window[-1], column_limit)


def _lay_out_scratch(job: np.void, axes: np.ndarray, passes: np.ndarray, terms: int) -> int:
    """Give each buffer its offset in a thread's scratch. Return the size in float64s."""
    sizes = passes[["slab_rows", "scale", "slab_item"]].tolist()
    pitches = [slab_pitch(job["slab_columns"] // scale, item) for _, scale, item in sizes]
    # A row above and below, and one more that loads may run into.
    job["slab_size"] = max(
        (size[0] + 3) * pitch for size, pitch in zip(sizes, pitches, strict=True)
    )
    job["side_slabs"] = (1 + 2 * np.sum(axes["window"][:-2] > 1)) * job["slab_size"]
    job["pitch"] = pitch = slab_pitch(axes["block"].prod() + GROUP, 8)
    job["side_size"] = (1 + terms) * pitch
    scales, rows = np.unique(passes["scale"], return_inverse=True), 2 + job["masked"]
    passes["divisors"] = COUNTS_HEADER + (1 + rows * scales[1]) * pitch
    job["counts_size"] = COUNTS_HEADER + (1 + rows * len(scales[0])) * pitch
    slots, going_back = 2 * passes["planes"].max(), passes["clear"].any()
    parts = {
        "state": 8 * STATE * job["rows"],
        "counts": COUNT_SETS * job["counts_size"],
        "sums": slots * job["side_size"],
        "features": 2 * job["rows"] * pitch * (not going_back),
        "slabs": slots * job["side_slabs"],
        "columns": terms * COLUMNS_PITCH,
        "slopes": slots * job["side_slabs"] * going_back,
        "spare": (2 * MAX_ROWS + 1) * max(pitches) * going_back,
    }
    offsets = [0, *itertools.accumulate(int(parts[name]) for name in SCRATCH)]
    for name, offset in zip(SCRATCH, offsets, strict=False):
        job[name] = offset
    # The driver skips up to a cache line to align it.
    return offsets[-1] // 8 + 8
