"""The driver's inner loops: stage a block's pixels slab by slab, and call each pass on them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .records import DIST, GRADIENT, MARGIN, MASK, REF, Record, ceil_divide, slab_pitch
from .vectors import INDEX, Code, Vector


class WindowBlock(NamedTuple):
    """Some windows that one thread measures together."""

    code: Code
    job: Record
    axes: list[Record]
    # Along each axis, the first window and the number of them.
    first: Sequence[Vector]
    lengths: Sequence[Vector]
    # The addresses of the thread's scratch, and of the tile's totals.
    base: Vector
    totals: Vector

    def extent(self, number: int, scale: Any = 1) -> tuple[Vector, Vector, Vector]:
        """Return where it starts and stops along an axis of a plane, and that axis's length."""
        axis = self.axes[number]
        start = axis.start + self.first[number] * axis.window
        stop = self.code.minimum(start + self.lengths[number] * axis.window, axis.size)
        return start // scale, ceil_divide(stop, scale), ceil_divide(axis.size, scale)


class Piece(NamedTuple):
    """The rows and columns of a 2-D slice that fill one slab."""

    top: Vector
    bottom: Vector
    left: Vector
    right: Vector
    # Of the plane.
    height: Vector
    width: Vector
    # For each further axis that has steps, two bits: whether there is a slice before, and after.
    beside: Vector
    pitch: Vector


class Slab(NamedTuple):
    """The address of a piece's first pixel, and the bytes to the next row and the next slice."""

    address: Any
    pitch: Any
    apart: Any


def _stage_box(
    block: WindowBlock, step: Record, side: int, at: Sequence[Vector], piece: Piece, slab: Vector
) -> None:
    """Stage a piece of the 2-D slice whose image and mask are `at` these addresses."""
    (code, job, (*_, rows, columns)), scale = block[:3], step.scale
    top, left = piece.top * scale, piece.left * scale
    image = at[0] + top * rows.stride[side] + left * columns.stride[side]
    mask = at[1] + top * rows.stride[MASK] + left
    strides = (rows.stride[side], columns.stride[side], job.channel_stride[side])
    height = code.minimum(piece.bottom * scale, rows.size) - top
    width = code.minimum(piece.right * scale, columns.size) - left
    source = (image, *strides, mask, rows.stride[MASK], height, width)
    alarm = block.totals + 24
    code.call(step.stage[side], *source, slab, piece.pitch, 2 * job.side_slabs, step.mix, alarm)


def _stage(
    block: WindowBlock, step: Record, side: int, at: Sequence[Vector], piece: Piece, slab: Vector
) -> None:
    """Stage a piece with the pixels around it, and the same piece of the slices beside it.

    The gradient's routine copies the other way.
    """
    code, item = block.code, step.slab_item
    up = code.minimum(piece.top, step.reach)
    back = code.minimum(piece.left, 1 if side == GRADIENT else code.constant(MARGIN, INDEX) // item)
    wider = piece._replace(
        top=piece.top - up,
        bottom=code.minimum(piece.bottom + step.reach, piece.height),
        left=piece.left - back,
        right=code.minimum(piece.right + 1, piece.width),
    )
    _stage_box(block, step, side, at, wider, slab - up * piece.pitch - back * item)
    beside, apart = piece.beside, code.constant(0, INDEX)
    for axis in block.axes[:-2]:
        steps = (axis.window > 1).to(INDEX)
        apart = apart + steps * block.job.slab_size
        for sign in (-1, 1):
            with code.when((beside & steps) > 0):
                moved = (at[0] + sign * axis.stride[side], at[1] + sign * axis.stride[MASK])
                _stage_box(block, step, side, moved, piece, slab + sign * apart)
            beside = beside >> steps


def _sum_slab(
    block: WindowBlock,
    step: Record,
    side: int,
    piece: Piece,
    slabs: tuple[Slab, Slab],
    places: Sequence[Vector],
    is_begun: Vector,
) -> None:
    """Add the rows of a slab to the sums of the block's windows, or spread their derivatives.

    `slabs` are this image's and the other's. `places` are the addresses of this slot's pivots, of
    the counts if they are wanted, of the pixels to fetch ahead, and of the slab's derivatives.
    """
    (code, job, axes), (own, other), (pivots, counts, ahead, slopes) = block[:3], slabs, places
    size, count, columns = piece.right - piece.left, block.lengths[-1], block.base + job.columns
    tall, wide = (axis.window // step.scale for axis in axes[-2:])
    across = (columns, ceil_divide(size, step.group), wide // step.group, count)
    # Bytes of the image for each row of the slab.
    stride = axes[-1].stride[side] * size * step.scale * step.scale
    block_top = block.extent(-2, step.scale)[0]
    bands = (piece.top - block_top) // tall, ceil_divide(piece.bottom - block_top, tall)
    for band in code.loop(*bands):
        start, first = block_top + band * tall, band * count
        stop = code.minimum(start + tall, piece.bottom)
        for row in code.loop(code.maximum(start, piece.top), stop, step.max_rows):
            rows, down = code.minimum(step.max_rows, stop - row), row - piece.top
            begun = ((row > start) | is_begun).to(INDEX)
            inside = (own.address + down * own.pitch, own.pitch, own.apart, rows, size)
            plane = (row, piece.height, piece.left, piece.width, piece.beside)
            where = (*inside, *plane, wide, count, first, begun)
            if side == REF:
                with code.when((counts > 0) & (step.count_columns > 0)):
                    code.call(step.count_columns, *where, columns)
                    divisors = counts + step.divisors + 8 * first
                    code.call(step.count_windows, *across, divisors, job.pitch, begun)
            with code.when(step.sum_columns[side] > 0):
                out = code.where(step.clear > 0, slopes + down * own.pitch, columns)
                ours = (step.settings, out, block.totals + 24, pivots, pivots - job.side_size)
                theirs = (other.address + down * other.pitch, other.pitch)
                share = step.part * rows * abs(stride) // code.maximum(step.parts, 1)
                coming = ahead + down * stride + code.where(stride < 0, 0 - share, share)
                rest = (job.pitch, block.base + job.spare, coming, step.pace[side])
                code.call(step.sum_columns[side], *where, *ours, *theirs, *rest)
            with code.when(step.sum_windows[side] > 0):
                sums = pivots + job.pitch + 8 * first
                code.call(step.sum_windows[side], *across, sums, job.pitch, begun)


def _find_slice(
    block: WindowBlock, arrays: Sequence[Vector], index: Vector
) -> tuple[list[Vector], Vector, Vector, list[Vector]]:
    """Return the addresses of a block's `index`th slice, and `Piece.beside`.

    Then whether it has a slice on every side, and each image's bytes to one of those.
    """
    code, arrays = block.code, list(arrays)
    beside, bit = code.constant(0, INDEX), code.constant(1, INDEX)
    apart = [block.axes[0].stride[side] for side in (REF, DIST)]
    for number, axis in enumerate(block.axes[:-2]):
        start, stop, size = block.extent(number)
        index, position = index // (stop - start), start + index % (stop - start)
        arrays = [at + position * axis.stride[side] for side, at in enumerate(arrays)]
        steps, sides = axis.window > 1, (position > 0, position + 1 < size)
        beside = beside + bit * ((steps & sides[0]).to(INDEX) + 2 * (steps & sides[1]).to(INDEX))
        bit = code.where(steps, 4 * bit, bit)
        apart = [code.where(steps, axis.stride[side], apart[side]) for side in (REF, DIST)]
    return arrays, beside, beside.equals(bit - 1), apart


def sum_slice(
    block: WindowBlock, passes: Record, arrays: Sequence[Vector], index: Vector, counts: Vector
) -> None:
    """Run the passes that are staged with the first on the `index`th 2-D slice of a block.

    `counts` is their address if they are wanted, and otherwise 0.
    """
    (code, job, (*_, rows, columns)), base, scale = block[:3], block.base, passes.scale
    arrays, beside, is_inside, apart = _find_slice(block, arrays, index)
    (y0, y1, height), (x0, x1, width) = block.extent(-2, scale), block.extent(-1, scale)
    most_columns = job.slab_columns // scale
    pitch = slab_pitch(most_columns, passes.slab_item)
    # A slot's own slab lies amid those of the slices beside it.
    origin = (job.side_slabs - job.slab_size) // 2 + pitch + MARGIN
    slopes = base + job.slopes + origin

    for top in code.loop(y0, y1, passes.slab_rows):
        for left in code.loop(x0, x1, most_columns):
            bottom = code.minimum(top + passes.slab_rows, y1)
            right = code.minimum(left + most_columns, x1)
            piece = Piece(top, bottom, left, right, height, width, beside, pitch)
            is_begun = (index > 0) | (left > x0)
            # Vectors read past the ends of a row, so there must be image on all sides.
            in_place = (passes.in_place > 0) & (top > 0) & (bottom + 1 < height) & is_inside
            other = Slab(0, 0, 0)
            for side in (REF, DIST):
                line, stride = rows.stride[side], columns.stride[side]
                staged = (base + job.slabs + side * job.side_slabs + origin, pitch, job.slab_size)
                direct = (arrays[side] + top * line + left * stride, line, apart[side])
                slab = Slab(
                    *(code.where(in_place, *both) for both in zip(direct, staged, strict=True))
                )
                # Taken as one run of memory, the rows below are fetched slab by slab.
                ahead = (bottom + passes.reach) * line + left * (bottom - top) * scale * stride
                with code.when(job.sides > side):
                    with code.when(in_place.equals(False) & (passes.stage[side] > 0)):
                        _stage(block, passes, side, (arrays[side], arrays[MASK]), piece, staged[0])
                    places = (counts, arrays[side] + ahead * scale, slopes)
                    _run_passes(block, passes, side, piece, (slab, other), places, is_begun)
                other = slab
            with code.when(passes.stage[GRADIENT] > 0):
                _stage(block, passes, GRADIENT, (arrays[GRADIENT], arrays[MASK]), piece, slopes)


def _run_passes(
    block: WindowBlock,
    passes: Record,
    side: int,
    piece: Piece,
    slabs: tuple[Slab, Slab],
    places: Sequence[Vector],
    is_begun: Vector,
) -> None:
    """Run each pass on its own plane of one image's slabs."""
    code, job, (counts, ahead, slopes) = block.code, block.job, places
    rows, columns = piece.bottom - piece.top, piece.right - piece.left
    for number in code.loop(0, passes.planes):
        step, move = passes + number, 2 * number * job.side_slabs
        own, other = (slab._replace(address=slab.address + move) for slab in slabs)
        if side == DIST:
            with code.when(step.clear > 0):
                used = job.side_slabs - job.slab_size + (rows + 2) * piece.pitch
                code.call(step.clear, block.base + job.slopes + move, used)
        pivots = block.base + job.sums + (2 * number + side) * job.side_size
        _sum_slab(
            block, step, side, piece, (own, other), (pivots, counts, ahead, slopes + move), is_begun
        )
        if side == DIST:
            with code.when(step.squared_error > 0):
                pair = (*other[:2], *own[:2], rows, columns)
                code.call(step.squared_error, *pair, step.settings, block.totals + 8)
