"""Lay out the compiled pass for one shape, layout and set of columns: tiles, blocks, scratch."""

import itertools
import math
from collections import defaultdict
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..._definition.design import Column
from ..._definition.pair import tile_shape
from ..._definition.passes import Pass, group_columns
from ..._definition.statistics import terms_of
from ..protocol import Request
from .columns import COLUMNS_PITCH, GROUP, MAX_COLUMNS, max_rows
from .driver import AXIS, JOB, PASS, slab_pitch
from .moments import STATE, add_moments, copy_row
from .routines import Source, prepare, prepare_staging, staging_runs

# Values in a tile: enough to hide the cost of claiming and merging it. The partition must not
# depend on the number of threads, which would change the rounding.
TILE_SAMPLES = 1 << 18
# A slab, and a block's features, should fit the second-level cache.
SLAB_ROWS = 16
BLOCK_WINDOWS = 8192
LONG_ROW_BYTES = 8192
# Waking a thread takes about as long as one pass over this many bytes.
_BYTES_PER_THREAD = 1 << 18


class Layout(NamedTuple):
    """The driver's first four arguments, and what its caller needs to know."""

    arguments: tuple[Any, ...]
    items: int
    tiles: int
    most_threads: int
    columns: int
    # Whether the passes fill every column.
    is_complete: bool
    scratch_size: int
    # The shape of the driver's `place`.
    place: tuple[int, int]
    # The driver walks the spatial axes in this order, slowest in memory first.
    axis_order: tuple[int, ...]
    # The passes hold the addresses of these arrays.
    numbers: tuple[np.ndarray, ...]


def useful_passes(columns: tuple[Column, ...], channels: int) -> list[Pass]:
    """Return the passes but for those on the chroma of a grey image, whose columns are all 0."""
    first, *rest = group_columns(columns, channels)
    # The rules read the weight from column 0.
    return [
        first,
        *(p for p in rest if max(map(abs, p.mix or [1])) > 1e-15 or 0 in p.columns.values()),
    ]


def mean_rows(plan: Pass) -> int:
    """Return how many rows a pass adds for the gradient: two divisors, then each term's mean."""
    return 2 + len(terms_of(plan.columns))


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
    strides: tuple[tuple[int, ...], ...],
    dtypes: tuple[np.dtype, ...],
    region: tuple[tuple[int, ...], ...],
    request: Request,
    data_range: float,
    with_means: bool,
) -> Layout:
    """Lay out `strides` of ref, dist and any mask, and a `region` of (window, start, grid)."""
    columns, width = request.columns, len(request.columns)
    order = walking_order(shape, *strides[:2])
    # A signal is an image of one row.
    axes = np.zeros(max(len(order), 2), AXIS)
    axes["size"] = axes["window"] = axes["grid"] = 1
    spatial = axes[-len(order) :]
    for name, values in zip(("size", "window", "start", "grid"), (shape[2:], *region), strict=True):
        spatial[name] = [values[a] for a in order]
    jobs = np.zeros(1, JOB)
    job = jobs[0]
    for side, each in enumerate(strides):
        spatial["stride"][:, side] = [each[2 + a] for a in order]
        job["item_stride"][side], job["channel_stride"][side] = each[:2]
    window, grid = tuple(axes["window"].tolist()), axes["grid"].tolist()
    axes["table_stride"] = [8 * math.prod(grid[a + 1 :]) for a in range(len(grid))]

    groups = useful_passes(columns, shape[1])
    sources = [Source(dtypes[i], strides[i][1], *axes["stride"][-2:, i].tolist()) for i in (0, 1)]
    passes, numbers, compared = np.zeros(len(groups), PASS), [], set()
    rows: list[int] = []
    shares = _fetch_shares(groups, abs(sources[1].channel_stride) < sources[1].column_stride)
    for number, group in enumerate(groups):
        raw = not group.is_derived and group.channel not in compared
        if comparing := request.squared_error and raw and bool(group.columns):
            compared.add(group.channel)
        passes[number]["row"] = len(rows)
        rows += group.columns.values()
        if with_means and group.columns:
            rows += range(width, width := width + mean_rows(group))
        roles = {
            "masked": len(strides) == 3,
            "transposed": order == (1, 0),
            "with_means": with_means,
            "counting": number == 0 or group.scale != groups[number - 1].scale,
            "weighing": number == 0,
            "squared_error": comparing,
        }
        share = shares.get(number, (0, 0))
        numbers.append(prepare(passes[number], group, sources, window, data_range, share, **roles))

    interleaved = any(abs(each.channel_stride) < abs(each.column_stride) for each in sources)
    for run in staging_runs(groups, passes["lane_size"].tolist(), interleaved):
        numbers.append(
            prepare_staging(passes[run], groups[run], sources, data_range, len(strides) == 3)
        )
    _divide(job, axes, passes, shape, sources)
    job["sides"], job["rows"], job["copy_row"] = 2 - request.one_image, len(rows), copy_row()
    job["add_moments"] = 0 if with_means else add_moments()
    # Float lanes always sum the mean, and counting takes three rows.
    terms = max(3, *(len(terms_of(("mean", *group.columns))) for group in groups))
    size = _lay_out_scratch(job, axes, passes, terms)
    arguments = (jobs, axes, passes, np.array(rows, np.int64))
    tiles, place = int(job["tiles"]), (4, len(axes))
    threads = min(
        tiles, math.prod(shape) * len(groups) // shape[1] * dtypes[1].itemsize // _BYTES_PER_THREAD
    )
    return Layout(
        arguments,
        shape[0],
        tiles,
        threads,
        width,
        len(rows) == width,
        size,
        place,
        order,
        tuple(numbers),
    )


def _fetch_shares(groups: list[Pass], interleaved: bool) -> dict[int, tuple[int, int]]:
    """Share the fetching of coming pixels among the finest passes, which take longest."""
    finest = min((group.scale for group in groups if group.columns), default=1)
    readers = defaultdict(list)
    for number, group in enumerate(groups):
        if group.columns and group.scale == finest:
            readers[0 if interleaved else group.channel].append(number)
    return {n: (part, len(peers)) for peers in readers.values() for part, n in enumerate(peers)}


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
    job["max_rows"] = max_rows(sum(size > 1 for size in window))


def _lay_out_scratch(job: np.void, axes: np.ndarray, passes: np.ndarray, terms: int) -> int:
    """Give each buffer its offset in a thread's scratch. Return the size in float64s."""
    # A row above and below, and one more that loads may run into.
    job["slab_size"] = max(
        (rows + 3) * slab_pitch(job["slab_columns"] // scale, size)
        for rows, scale, size in passes[["slab_rows", "scale", "lane_size"]].tolist()
    )
    job["side_slabs"] = (1 + 2 * np.sum(axes["window"][:-2] > 1)) * job["slab_size"]
    job["pitch"] = pitch = slab_pitch(axes["block"].prod() + GROUP, 8)
    job["side_size"] = terms * pitch
    slots = 2 * passes["planes"].max()
    sizes = {
        "pivots": 64,
        "state": 8 * STATE * job["rows"],
        "weights": pitch,
        "counts": 3 * pitch,
        "sums": slots * job["side_size"],
        "features": 2 * job["rows"] * pitch,
        "slabs": slots * job["side_slabs"],
        "columns": terms * COLUMNS_PITCH,
    }
    offsets = [0, *itertools.accumulate(map(int, sizes.values()))]
    for name, offset in zip(sizes, offsets, strict=False):
        job[name] = offset
    # The driver skips up to a cache line to align it.
    return offsets[-1] // 8 + 8
