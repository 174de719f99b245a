"""The loops of the compiled pass. `layout` decides everything that they read.

Threads claim tiles. A tile is walked in blocks of windows, a block is measured by one pass for
each plane, and a pass stages the block's pixels in as many slabs as it takes.
"""

from typing import Any, TypeAlias

import numpy as np
from numba.extending import register_jitable

from .jit import address_of, call, claim, entry, helper
from .moments import STATE, finish_moments

# Numba reads the fields of a record as attributes.
Record: TypeAlias = Any
Integers: TypeAlias = tuple[int, ...]


def _record(*names: str, each: tuple[str, ...] = ()) -> np.dtype:
    """Return a record of integers; those in `each` have one for ref, dist and mask."""
    return np.dtype([*((name, "i8") for name in names), *((name, "i8", 3) for name in each)])


# Sizes are in pixels, strides and scratch offsets in bytes; grid, tile and block count windows.
AXIS = _record(
    *("size", "start", "window", "grid", "tile", "block", "table_stride"), each=("stride",)
)
# Fields up to `squared_error`, and those for each image but `pace`, are addresses of routines, or 0
# for a step to skip.
# A pass with `planes` stages so many: its own and those of the passes after it. Each image of each
# has a slot in the scratch for its slab, its pivot and its sums.
PASS = _record(
    *("find_pivot", "count_columns", "count_windows", "weigh"),
    *("make_features", "squared_error"),
    *("scale", "lane_size", "channel", "numbers", "mix", "row", "paired", "part", "parts"),
    *("in_place", "planes", "slab_rows", "reach"),
    each=("stage", "sum_columns", "sum_windows", "pace"),
)
JOB = _record(
    *("sides", "tiles", "item_tiles", "window_pixels", "add_moments", "copy_row"),
    *("slab_columns", "max_rows", "slab_size", "side_slabs", "side_size", "pitch"),
    *("rows", "slabs", "columns", "counts", "sums", "features", "weights", "state", "pivots"),
    each=("item_stride", "channel_stride"),
)
# Bytes staged to the left of a slab's rows. One pixel would do, but this keeps them aligned.
MARGIN = 64
# Rows of `place`, in windows along each axis: the tile's bounds, and the block's start and size.
LOW, HIGH, FIRST, COUNT = range(4)


@register_jitable
def _ceil(a: int, b: int) -> int:
    return (a + b - 1) // b


@register_jitable
def slab_pitch(columns: int, lane_size: int) -> int:
    """Return the bytes from row to row: an odd number of cache lines, to spread over the cache."""
    return (_ceil(columns * lane_size + 2 * MARGIN, 64) | 1) * 64


@helper
def _extent(axis: Record, first: int, count: int, scale: int) -> tuple[int, int, int]:
    """Return where some windows start and stop along an axis of a plane, and its length."""
    start = axis.start + first * axis.window
    stop = min(start + count * axis.window, axis.size)
    return start // scale, _ceil(stop, scale), _ceil(axis.size, scale)


@helper
def _stage(
    job: Record, axes: np.ndarray, step: Record, side: int, at: Integers, box: Integers, slab: int
) -> None:
    """Stage the rows and columns in `box` of the 2-D slice at (image, mask), with its alarm."""
    rows, columns, scale = axes[len(axes) - 2], axes[len(axes) - 1], step.scale
    top, bottom, left, right, pitch = box
    top, left = top * scale, left * scale
    image = at[0] + top * rows.stride[side] + left * columns.stride[side]
    mask = at[1] + top * rows.stride[2] + left
    strides = (rows.stride[side], columns.stride[side], job.channel_stride[side])
    size = (min(bottom * scale, rows.size) - top, min(right * scale, columns.size) - left)
    source = (image, *strides, mask, rows.stride[2], *size)
    call(step.stage[side], (*source, slab, pitch, 2 * job.side_slabs, step.mix, at[2]))


@helper
def _sum_slab(
    job: Record,
    axes: np.ndarray,
    step: Record,
    slot: int,
    piece: Integers,
    block: Integers,
    slab: Integers,
    base: int,
) -> None:
    """Add the rows of a staged slab to the sums of the block's windows."""
    top, bottom, left, right, beside, fresh = piece
    side = slot & 1
    block_top, height, width, count = block
    address, pitch, ahead, other, other_pitch = slab
    # Bytes of the image for each row of the slab.
    stride = axes[len(axes) - 1].stride[side] * (right - left) * step.scale * step.scale
    tall = axes[len(axes) - 2].window // step.scale
    wide = axes[len(axes) - 1].window // step.scale
    band, into = divmod(top - block_top, tall)
    row = top
    while row < bottom:
        rows = min(job.max_rows, tall - into, bottom - row)
        start = address + (row - top) * pitch
        pivot, columns = base + job.pivots + 8 * slot, base + job.columns
        down = (start, pitch, job.slab_size, rows, right - left)
        down_to = (*down, row, height, left, width, beside, columns)
        coming = ahead + (row - top) * stride + step.part * rows * stride // max(step.parts, 1)
        across = (columns, (right - left + step.paired) >> step.paired, wide >> step.paired, count)
        offset, accumulate = base + 8 * band * count, int(into > 0 or not fresh)
        if side == 0 and step.count_columns:
            call(step.count_columns, down_to)
            call(step.count_windows, (*across, offset + job.counts, job.pitch, accumulate))
        if step.sum_columns[side]:
            own = (step.numbers, pivot, coming, step.pace[side])
            others = (other + (row - top) * other_pitch, other_pitch)
            call(step.sum_columns[side], (*down_to, *own, *others))
            sums = offset + job.sums + slot * job.side_size
            call(step.sum_windows[side], (*across, sums, job.pitch, accumulate))
        row += rows
        into += rows
        if into == tall:
            band, into = band + 1, 0


@helper
def _stage_beside(
    job: Record,
    axes: np.ndarray,
    step: Record,
    side: int,
    at: Integers,
    box: Integers,
    slab: int,
    beside: int,
) -> None:
    """Stage the same box of the neighbouring slices that exist, in the slabs that follow."""
    for a in range(len(axes) - 2):
        if axes[a].window > 1:
            for sign in range(-1, 2, 2):
                slab += job.slab_size
                if beside & 1:
                    moved = (at[0] + sign * axes[a].stride[side], at[1] + sign * axes[a].stride[2])
                    _stage(job, axes, step, side, (*moved, at[2]), box, slab)
                beside >>= 1


@helper
def _sum_slice(
    job: Record,
    axes: np.ndarray,
    passes: np.ndarray,
    images: Integers,
    place: np.ndarray,
    index: int,
    base: int,
    error: int,
) -> None:
    """Add the `index`th 2-D slice of a block to the sums of passes that are staged together."""
    step = passes[0]
    outer, scale, lane = len(axes) - 2, step.scale, step.lane_size
    ref, dist, mask = images
    beside, bit, rest = 0, 1, index
    for a in range(outer):
        start, stop, size = _extent(axes[a], place[FIRST, a], place[COUNT, a], 1)
        rest, position = rest // (stop - start), start + rest % (stop - start)
        ref += position * axes[a].stride[0]
        dist += position * axes[a].stride[1]
        mask += position * axes[a].stride[2]
        if axes[a].window > 1:
            beside += bit * int(position > 0) + 2 * bit * int(position + 1 < size)
            bit *= 4

    rows, columns = outer, outer + 1
    y0, y1, height = _extent(axes[rows], place[FIRST, rows], place[COUNT, rows], scale)
    x0, x1, width = _extent(axes[columns], place[FIRST, columns], place[COUNT, columns], scale)
    block = (y0, height, width, place[COUNT, columns])
    most_rows, most_columns = step.slab_rows, job.slab_columns // scale
    pitch = slab_pitch(most_columns, lane)
    reach = step.reach
    origin = base + job.slabs + pitch + MARGIN

    for top in range(y0, y1, most_rows):
        for left in range(x0, x1, most_columns):
            bottom, right = min(top + most_rows, y1), min(left + most_columns, x1)
            up, back = min(top, reach), min(left, MARGIN // lane)
            box = (top, bottom, left, right, pitch)
            wider = (top - up, min(bottom + reach, height), left - back, min(right + 1, width))
            piece = (top, bottom, left, right, beside, int(index == 0 and left == x0))
            first = (origin, pitch)
            for side in range(job.sides):
                slab = origin + side * job.side_slabs
                at = (dist if side else ref, mask, error + 16)
                line = axes[rows].stride[side]
                source = (slab, pitch)
                # Vectors read past the ends of a row, so there must be image on both sides.
                if step.in_place and top > 0 and bottom + 1 < height:
                    source = (at[0] + top * line + left, line)
                elif step.stage[side]:
                    corner = slab - up * pitch - back * lane
                    _stage(job, axes, step, side, at, (*wider, pitch), corner)
                    _stage_beside(job, axes, step, side, at, box, slab, beside)
                # Taken as one run of memory, the rows below are fetched slab by slab.
                ahead = (bottom + reach) * line
                ahead += left * (bottom - top) * scale * axes[columns].stride[side]
                for number in range(len(passes)):
                    own, slot, move = passes[number], 2 * number + side, 2 * number * job.side_slabs
                    size = (pitch, bottom - top, right - left)
                    if own.find_pivot:
                        call(own.find_pivot, (slab + move, *size, base + job.pivots + 8 * slot))
                    slabs = (source[0] + move, source[1], at[0] + ahead * scale)
                    _sum_slab(
                        job,
                        axes,
                        own,
                        slot,
                        piece,
                        block,
                        (*slabs, first[0] + move, first[1]),
                        base,
                    )
                    if side and own.squared_error:
                        call(
                            own.squared_error,
                            (origin + move, slab + move, *size, own.numbers, error),
                        )
                first = source


@helper
def _measure_block(
    job: Record,
    axes: np.ndarray,
    passes: np.ndarray,
    images: Integers,
    place: np.ndarray,
    scratch: np.ndarray,
    totals: int,
) -> None:
    """Fill the scratch rows with a block's weights and features, and add them to the moments."""
    base, size, slices = address_of(scratch), 1, 1
    for a in range(len(axes)):
        size *= place[COUNT, a]
        if a < len(axes) - 2:
            start, stop, _ = _extent(axes[a], place[FIRST, a], place[COUNT, a], 1)
            slices *= stop - start
    counts, weights, features = base + job.counts, base + job.weights, base + job.features

    slot = 0
    for number in range(len(passes)):
        step, slot = passes[number], slot + 2
        if step.planes:
            slot = 0
            for index in range(2 * step.planes):
                scratch[job.pivots // 8 + index] = np.nan
            ref = images[0] + step.channel * job.channel_stride[0]
            dist = images[1] + step.channel * job.channel_stride[1]
            together = passes[number : number + step.planes]
            for index in range(slices):
                _sum_slice(
                    job, axes, together, (ref, dist, images[2]), place, index, base, totals + 8
                )
        if step.weigh:
            call(step.weigh, (counts, job.pitch, size, job.window_pixels, weights, totals))
        if step.make_features:
            # With one image, it stands for both.
            second, out = job.sides - 1, features + step.row * job.pitch
            sums, pivot = base + job.sums + slot * job.side_size, base + job.pivots + 8 * slot
            both = (sums, pivot, out, sums + second * job.side_size, pivot + 8 * second)
            rest = (out + job.rows * job.pitch, counts, job.pitch, size, step.numbers)
            call(step.make_features, (*both, *rest))

    for row in range(job.rows if job.add_moments else 0):
        x = features + row * job.pitch
        y = x + (job.sides - 1) * job.rows * job.pitch
        call(job.add_moments, (x, y, weights, size, base + job.state + 8 * STATE * row))


@helper
def _store_block(
    job: Record,
    axes: np.ndarray,
    order: np.ndarray,
    item: int,
    place: np.ndarray,
    base: int,
    table: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Copy a block's features and weights into the tables of the whole pair."""
    last = len(axes) - 1
    corner, size = 0, place[COUNT, last]
    for a in range(len(axes)):
        corner += place[FIRST, a] * axes[a].table_stride
    for band in range(place[COUNT, last - 1]):
        target, source = corner + band * axes[last - 1].table_stride, base + 8 * band * size
        to = address_of(weights) + item * weights.strides[0] + target
        call(job.copy_row, (to, source + job.weights, size))
        target += address_of(table) + item * table.strides[1]
        for side in range(job.sides):
            for row in range(job.rows):
                if order[row] < table.shape[2]:
                    to = target + side * table.strides[0] + order[row] * table.strides[2]
                    features = job.features + (side * job.rows + row) * job.pitch
                    call(job.copy_row, (to, source + features, size))


@entry
def measure_tiles(
    jobs: np.ndarray,
    axes: np.ndarray,
    passes: np.ndarray,
    order: np.ndarray,
    addresses: tuple[int, int, int],
    claims: np.ndarray,
    threads: int,
    moments: np.ndarray,
    totals: np.ndarray,
    table: np.ndarray,
    weights: np.ndarray,
    scratch: np.ndarray,
    place: np.ndarray,
) -> None:
    """Measure tiles until none is left. `order` maps feature rows to table columns.

    `claims` has a zero for each tile, and one more that counts the threads.
    For each tile, `totals` gets its weighted windows, its squared error, its samples, and 1
    if a value may be far.
    """
    job = jobs[0]
    scratch = scratch[(-address_of(scratch) & 63) // 8 :]
    for index in range(job.state // 8, job.state // 8 + STATE * job.rows):
        scratch[index] = 0

    # Each thread begins elsewhere and carries on in order, so what it fetched ahead is its own.
    begin = claim(claims, job.tiles) * job.tiles // threads
    for turn in range(job.tiles):
        tile = (begin + turn) % job.tiles
        if claim(claims, tile):
            continue
        item, rest = divmod(tile, job.item_tiles)
        strides = job.item_stride
        images = (
            addresses[0] + item * strides[0],
            addresses[1] + item * strides[1],
            addresses[2] + item * strides[2],
        )
        for a in range(len(axes) - 1, -1, -1):
            rest, index = divmod(rest, _ceil(axes[a].grid, axes[a].tile))
            place[LOW, a] = place[FIRST, a] = index * axes[a].tile
            place[HIGH, a] = min(place[LOW, a] + axes[a].tile, axes[a].grid)

        a = 0
        while a >= 0:
            for a in range(len(axes)):
                place[COUNT, a] = min(axes[a].block, place[HIGH, a] - place[FIRST, a])
            _measure_block(
                job, axes, passes, images, place, scratch, address_of(totals) + 32 * tile
            )
            if weights.size:
                _store_block(job, axes, order, item, place, address_of(scratch), table, weights)
            # Advance like an odometer.
            a = len(axes) - 1
            while a >= 0 and place[FIRST, a] + axes[a].block >= place[HIGH, a]:
                place[FIRST, a] = place[LOW, a]
                a -= 1
            if a >= 0:
                place[FIRST, a] += axes[a].block

        for row in range(job.rows):
            finish_moments(scratch, job.state // 8 + STATE * row, moments, tile, order[row])
