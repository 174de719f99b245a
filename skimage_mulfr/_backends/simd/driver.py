"""The outer loops of the compiled pass. `layout` decides everything that they read.

Threads claim tiles. A tile is walked in blocks of windows, and a block is measured by one pass
for each plane. For the gradient, further passes then go back from its windows to its pixels.
"""

import logging
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .adjoint import PULLS
from .jit import routine
from .moments import STATE, finish_moments
from .records import AXIS, COUNT_SETS, COUNTS_HEADER, JOB, MASK, PASS, Record, ceil_divide
from .slabs import WindowBlock, sum_slice
from .vectors import DOUBLE, INDEX, Code, Variable, Vector


class Arrays(NamedTuple):
    """The `id` of each array that the driver takes."""

    jobs: Vector
    axes: Vector
    passes: Vector
    # The table column of each row of features.
    order: Vector
    ref: Vector
    dist: Vector
    mask: Vector
    gradient: Vector
    # For the gradient, by item and row.
    pulls: Vector
    # A zero for each tile to be measured, and one more that counts the threads.
    claims: Vector
    moments: Vector
    # For each tile: its weighted windows, squared error, valid pixels, and 1 if a value may be far.
    totals: Vector
    table: Vector
    weights: Vector
    scratch: Vector


def _nested(code: Code, ranges: Sequence[Sequence[Vector]]) -> Iterator[list[Vector]]:
    """Emit a loop for each (start, stop, step), with the first outermost."""
    if not ranges:
        yield []
        return
    for index in code.loop(*ranges[0]):
        yield from ([index, *inner] for inner in _nested(code, ranges[1:]))


def _measure_block(
    block: WindowBlock, passes: Record, images: Sequence[Vector], pulls: Vector
) -> Vector:
    """Make a block's features and add them to the moments. Return the address of its weights."""
    code, job, base = block.code, block.job, block.base
    size, edges = math.prod(block.lengths), code.constant(0, INDEX)
    for axis, first, count in zip(block.axes, block.first, block.lengths, strict=True):
        edges = (
            4 * edges + first.equals(0).to(INDEX) + 2 * axis.grid.equals(first + count).to(INDEX)
        )
    outer = map(block.extent, range(len(block.axes) - 2))
    slices = math.prod(stop - start for start, stop, _ in outer)
    counts = base + job.counts + edges % COUNT_SETS * job.counts_size
    header, tally = code.pointer(counts, INDEX), code.pointer(counts + 8, DOUBLE)
    counting = (job.masked > 0) | header[0].equals(edges).equals(False)
    header[0] = edges
    weights, features = counts + COUNTS_HEADER, base + job.features

    slot = Variable(code.constant(0, INDEX))
    for number in code.loop(0, job.passes):
        step = passes + number
        slot.set(code.where(step.planes > 0, code.constant(0, INDEX), slot.get() + 2))
        with code.when(step.planes > 0):
            own = [at + step.channel * job.channel_stride[n] for n, at in enumerate(images)]
            own[MASK] = images[MASK]
            for index in code.loop(0, slices):
                sum_slice(block, step, own, index, code.where(counting, counts, 0))
        divisors = counts + step.divisors
        with code.when(counting & (step.weigh > 0)):
            code.call(step.weigh, divisors, job.pitch, size, job.window_pixels, weights, counts + 8)
        with code.when(step.make_features > 0):
            # With one image, it stands for both.
            sums, out = (
                base + job.sums + slot.get() * job.side_size,
                features + step.row * job.pitch,
            )
            rows = (sums, sums + (job.sides - 1) * job.side_size, out, out + job.rows * job.pitch)
            extra = code.where(job.add_moments > 0, block.totals + 8, pulls + 8 * PULLS * step.row)
            rest = (divisors, weights, job.pitch, size, step.settings, extra)
            code.call(step.make_features, *rows, *rest)

    totals = code.pointer(block.totals, DOUBLE)
    totals[0], totals[2] = totals[0] + tally[0], totals[2] + tally[1]
    whole = tally[1].equals((size * job.window_pixels).to(DOUBLE)).to(INDEX)
    with code.when(job.add_moments > 0):
        for row in code.loop(0, job.rows):
            x = features + row * job.pitch
            y = x + (job.sides - 1) * job.rows * job.pitch
            code.call(
                job.add_moments, x, y, weights, size, whole, base + job.state + 8 * STATE * row
            )
    return weights


def _store_block(block: WindowBlock, arrays: Arrays, item: Vector, weights: Vector) -> None:
    """Copy a block's features and weights into the (side, item, column, window) tables."""
    code, job, axes = block[:3]
    corner = sum(first * axis.table_stride for first, axis in zip(block.first, axes, strict=True))
    column = axes[0].grid * axes[0].table_stride
    bands = (axes[-2].table_stride, *block.lengths[-2:])
    code.call(
        job.copy_bands, code.data_of(arrays.weights) + item * column + corner, weights, *bands
    )
    order = code.pointer(code.data_of(arrays.order), INDEX)
    for side in code.loop(0, job.sides):
        before = (side * (job.tiles // job.item_tiles) + item) * job.stored
        for row in code.loop(0, job.rows):
            with code.when(order[row] < job.stored):
                target = code.data_of(arrays.table) + (before + order[row]) * column + corner
                source = block.base + job.features + (side * job.rows + row) * job.pitch
                code.call(job.copy_bands, target, source, *bands)


@routine
def measure_tiles(code: Code, arrays: Arrays, threads: Vector, *, ndim: int) -> None:
    """Measure tiles of `ndim` spatial axes until none is left."""
    # This line runs only as the routine is written, and so not once it is in the cache.
    logging.getLogger("skimage_mulfr").warning("skimage-mulfr: compiling for this machine, once.")
    job = Record.of_array(code, arrays.jobs, JOB)
    axes = [Record.of_array(code, arrays.axes, AXIS) + number for number in range(ndim)]
    passes = Record.of_array(code, arrays.passes, PASS)
    claims, order = (code.pointer(code.data_of(a), INDEX) for a in (arrays.claims, arrays.order))
    base = (code.data_of(arrays.scratch) + 63) & -64
    for index in code.loop(0, STATE * job.rows):
        code.pointer(base + job.state, DOUBLE)[index] = 0
    for number in range(COUNT_SETS):
        code.pointer(base + job.counts + number * job.counts_size, INDEX)[0] = -1

    # Each thread begins elsewhere and carries on in order, so what it fetched ahead is its own.
    begin = (claims + job.tiles).claim() * job.tiles // threads
    for turn in code.loop(0, job.tiles):
        tile = (begin + turn) % job.tiles
        with code.when((claims + tile).claim().equals(0)):
            item, rest = tile // job.item_tiles, tile % job.item_tiles
            ranges: list[Sequence[Vector]] = []
            for axis in reversed(axes):
                tiles = ceil_divide(axis.grid, axis.tile)
                rest, low = rest // tiles, rest % tiles * axis.tile
                ranges.insert(0, (low, code.minimum(low + axis.tile, axis.grid), axis.block))
            images = [
                code.data_of(a) + item * job.item_stride[n] for n, a in enumerate(arrays[4:8])
            ]
            pulls = code.data_of(arrays.pulls) + 8 * PULLS * job.rows * item
            totals = code.data_of(arrays.totals) + 32 * tile
            for first in _nested(code, ranges):
                spans = zip(first, ranges, strict=True)
                count = [code.minimum(most, stop - at) for at, (_, stop, most) in spans]
                block = WindowBlock(code, job, axes, first, count, base, totals)
                weights = _measure_block(block, passes, images, pulls)
                with code.when(job.stored > 0):
                    _store_block(block, arrays, item, weights)
            moments = code.pointer(code.data_of(arrays.moments), DOUBLE) + tile * job.table_columns
            for row in code.loop(0, code.where(job.add_moments > 0, job.rows, 0)):
                state = code.pointer(base + job.state, DOUBLE) + STATE * row
                finish_moments(state, moments + order[row], job.tiles * job.table_columns)
