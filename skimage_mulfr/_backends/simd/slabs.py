"""The driver's inner loops: stage a block's pixels slab by slab, and call each pass on them."""

import numpy as np

from .jit import call, helper
from .records import (
    COUNT,
    DIST,
    FIRST,
    GRADIENT,
    MARGIN,
    MASK,
    REF,
    Integers,
    Record,
    ceil_divide,
    slab_pitch,
)


@helper
def extent(axis: Record, first: int, count: int, scale: int) -> tuple[int, int, int]:
    """Return where some windows start and stop along an axis of a plane, and its length."""
    start = axis.start + first * axis.window
    stop = min(start + count * axis.window, axis.size)
    return start // scale, ceil_divide(stop, scale), ceil_divide(axis.size, scale)


@helper
def _stage_box(
    job: Record, axes: np.ndarray, step: Record, side: int, at: Integers, box: Integers, slab: int
) -> None:
    """Stage the rows and columns in `box` of the 2-D slice at (image, mask), with its alarm."""
    rows, columns, scale = axes[len(axes) - 2], axes[len(axes) - 1], step.scale
    top, bottom, left, right, pitch = box
    top, left = top * scale, left * scale
    image = at[0] + top * rows.stride[side] + left * columns.stride[side]
    mask = at[1] + top * rows.stride[MASK] + left
    strides = (rows.stride[side], columns.stride[side], job.channel_stride[side])
    size = (min(bottom * scale, rows.size) - top, min(right * scale, columns.size) - left)
    source = (image, *strides, mask, rows.stride[MASK], *size)
    call(step.stage[side], (*source, slab, pitch, 2 * job.side_slabs, step.mix, at[2]))


@helper
def _stage(
    job: Record,
    axes: np.ndarray,
    step: Record,
    side: int,
    at: Integers,
    box: Integers,
    around: Integers,
    slab: int,
) -> None:
    """Stage `box` with the pixels around it, and the same box of the slices beside it.

    The gradient's routine copies the other way.
    """
    top, bottom, left, right, pitch = box
    height, width, beside = around
    up, back = min(top, step.reach), min(left, 1 if side == GRADIENT else MARGIN // step.slab_item)
    wider = (top - up, min(bottom + step.reach, height), left - back, min(right + 1, width), pitch)
    _stage_box(job, axes, step, side, at, wider, slab - up * pitch - back * step.slab_item)
    apart = 0
    for a in range(len(axes) - 2):
        if axes[a].window > 1:
            apart += job.slab_size
            for sign in range(-1, 2, 2):
                if beside & 1:
                    image = at[0] + sign * axes[a].stride[side]
                    moved = (image, at[1] + sign * axes[a].stride[MASK], at[2])
                    _stage_box(job, axes, step, side, moved, box, slab + sign * apart)
                beside >>= 1


@helper
def _sum_slab(
    job: Record,
    axes: np.ndarray,
    step: Record,
    slot: int,
    piece: Integers,
    block: Integers,
    slab: Integers,
    scratch: Integers,
) -> None:
    """Add the rows of a slab to the sums of the block's windows, or spread their derivatives."""
    top, bottom, left, right, beside, fresh = piece
    block_top, height, width, count = block
    address, pitch, apart, other, other_pitch, ahead, slopes = slab
    base, counts, alarm = scratch
    side, pivots = slot & 1, base + job.sums + slot * job.side_size
    # Bytes of the image for each row of the slab.
    stride = axes[len(axes) - 1].stride[side] * (right - left) * step.scale * step.scale
    tall = axes[len(axes) - 2].window // step.scale
    wide = axes[len(axes) - 1].window // step.scale
    columns = base + job.columns
    across = (columns, ceil_divide(right - left, step.group), wide // step.group, count)
    band, into = divmod(top - block_top, tall)
    row = top
    while row < bottom:
        rows, down = min(step.max_rows, tall - into, bottom - row), row - top
        begun, first = int(into > 0 or not fresh), band * count
        inside = (address + down * pitch, pitch, apart, rows, right - left)
        where = (*inside, row, height, left, width, beside, wide, count, first, begun)
        if side == REF and counts and step.count_columns:
            call(step.count_columns, (*where, columns))
            divisors = counts + step.divisors + 8 * first
            call(step.count_windows, (*across, divisors, job.pitch, begun))
        if step.sum_columns[side]:
            out = slopes + down * pitch if step.clear else columns
            own = (step.settings, out, alarm, pivots, pivots - job.side_size)
            others = (other + down * other_pitch, other_pitch, job.pitch, base + job.spare)
            coming = ahead + down * stride + step.part * rows * stride // max(step.parts, 1)
            call(step.sum_columns[side], (*where, *own, *others, coming, step.pace[side]))
        if step.sum_windows[side]:
            sums = pivots + job.pitch + 8 * first
            call(step.sum_windows[side], (*across, sums, job.pitch, begun))
        row += rows
        into += rows
        if into == tall:
            band, into = band + 1, 0


@helper
def sum_slice(
    job: Record,
    axes: np.ndarray,
    passes: np.ndarray,
    arrays: Integers,
    place: np.ndarray,
    index: int,
    scratch: Integers,
    error: int,
) -> None:
    """Run passes that are staged together on the `index`th 2-D slice of a block.

    `scratch` holds its own address, that of the counts if they are wanted, and the alarm's.
    """
    step, base = passes[0], scratch[0]
    outer, scale = len(axes) - 2, step.scale
    ref, dist, mask, gradient = arrays
    beside, bit, rest, stepping = 0, 1, index, 0
    for a in range(outer):
        start, stop, size = extent(axes[a], place[FIRST, a], place[COUNT, a], 1)
        rest, position = rest // (stop - start), start + rest % (stop - start)
        ref += position * axes[a].stride[REF]
        dist += position * axes[a].stride[DIST]
        mask += position * axes[a].stride[MASK]
        gradient += position * axes[a].stride[GRADIENT]
        if axes[a].window > 1:
            beside += bit * int(position > 0) + 2 * bit * int(position + 1 < size)
            bit, stepping = 4 * bit, a

    rows, columns = outer, outer + 1
    y0, y1, height = extent(axes[rows], place[FIRST, rows], place[COUNT, rows], scale)
    x0, x1, width = extent(axes[columns], place[FIRST, columns], place[COUNT, columns], scale)
    block, around = (y0, height, width, place[COUNT, columns]), (height, width, beside)
    most_columns = job.slab_columns // scale
    pitch = slab_pitch(most_columns, step.slab_item)
    # A slot's own slab lies amid those of the slices beside it.
    origin = (job.side_slabs - job.slab_size) // 2 + pitch + MARGIN
    slopes = base + job.slopes + origin

    for top in range(y0, y1, step.slab_rows):
        for left in range(x0, x1, most_columns):
            bottom, right = min(top + step.slab_rows, y1), min(left + most_columns, x1)
            box = (top, bottom, left, right, pitch)
            piece = (top, bottom, left, right, beside, int(index == 0 and left == x0))
            # Vectors read past the ends of a row, so there must be image on all sides.
            in_place = step.in_place and top > 0 and bottom + 1 < height and beside == bit - 1
            other = (0, 0)
            for side in range(job.sides):
                at = (dist if side else ref, mask, scratch[2])
                line, stride = axes[rows].stride[side], axes[columns].stride[side]
                slab = (base + job.slabs + side * job.side_slabs + origin, pitch, job.slab_size)
                if in_place:
                    slab = (at[0] + top * line + left * stride, line, axes[stepping].stride[side])
                elif step.stage[side]:
                    _stage(job, axes, step, side, at, box, around, slab[0])
                # Taken as one run of memory, the rows below are fetched slab by slab.
                ahead = (bottom + step.reach) * line + left * (bottom - top) * scale * stride
                for number in range(len(passes)):
                    own, move = passes[number], 2 * number * job.side_slabs
                    if side and own.clear:
                        used = job.side_slabs - job.slab_size + (bottom - top + 2) * pitch
                        call(own.clear, (base + job.slopes + move, used))
                    both = (slab[0] + move, slab[1], slab[2], other[0] + move, other[1])
                    slabs = (*both, at[0] + ahead * scale, slopes + move)
                    _sum_slab(job, axes, own, 2 * number + side, piece, block, slabs, scratch)
                    if side and own.squared_error:
                        pair = (both[3], both[4], both[0], both[1], bottom - top, right - left)
                        call(own.squared_error, (*pair, own.settings, error))
                other = (slab[0], slab[1])
            if step.stage[GRADIENT]:
                _stage(
                    job, axes, step, np.int64(GRADIENT), (gradient, mask, 0), box, around, slopes
                )
