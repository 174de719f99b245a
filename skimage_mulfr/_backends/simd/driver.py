"""The outer loops of the compiled pass. `layout` decides everything that they read.

Threads claim tiles. A tile is walked in blocks of windows, and a block is measured by one pass
for each plane. For the gradient, further passes then go back from its windows to its pixels.
"""

import numpy as np

from .adjoint import PULLS
from .jit import address_of, call, claim, data_of, entry, helper
from .moments import STATE, finish_moments
from .records import (
    COUNT,
    COUNT_SETS,
    COUNTS_HEADER,
    DIST,
    FIRST,
    GRADIENT,
    HIGH,
    LOW,
    MASK,
    REF,
    Integers,
    Record,
    ceil_divide,
)
from .slabs import extent, sum_slice


@helper
def _measure_block(
    job: Record,
    axes: np.ndarray,
    passes: np.ndarray,
    arrays: Integers,
    place: np.ndarray,
    scratch: np.ndarray,
    totals: np.ndarray,
    pulls: int,
) -> int:
    """Make a block's features and add them to the moments. Return the address of its weights."""
    base, size, slices, edges = address_of(scratch), 1, 1, 0
    for a in range(len(axes)):
        first, count = place[FIRST, a], place[COUNT, a]
        size *= count
        edges = 4 * edges + int(first == 0) + 2 * int(first + count == axes[a].grid)
        if a < len(axes) - 2:
            start, stop, _ = extent(axes[a], first, count, 1)
            slices *= stop - start
    header = (job.counts + edges % COUNT_SETS * job.counts_size) // 8
    counts, counting = base + 8 * header, job.masked or scratch[header] != edges
    scratch[header] = edges
    weights, features, error = counts + COUNTS_HEADER, base + job.features, address_of(totals) + 8

    slot = 0
    for number in range(len(passes)):
        step, slot = passes[number], slot + 2
        if step.planes:
            slot, strides, together = 0, job.channel_stride, passes[number : number + step.planes]
            own = (
                arrays[REF] + step.channel * strides[REF],
                arrays[DIST] + step.channel * strides[DIST],
                arrays[MASK],
                arrays[GRADIENT] + step.channel * strides[GRADIENT],
            )
            places = (base, counts if counting else 0, error + 16)
            for index in range(slices):
                sum_slice(job, axes, together, own, place, index, places, error)
        divisors = counts + step.divisors
        if counting and step.weigh:
            call(step.weigh, (divisors, job.pitch, size, job.window_pixels, weights, counts + 8))
        if step.make_features:
            # With one image, it stands for both.
            sums, out = base + job.sums + slot * job.side_size, features + step.row * job.pitch
            rows = (sums, sums + (job.sides - 1) * job.side_size, out, out + job.rows * job.pitch)
            extra = error if job.add_moments else pulls + 8 * PULLS * step.row
            rest = (divisors, weights, job.pitch, size, step.settings, extra)
            call(step.make_features, (*rows, *rest))

    totals[0] += scratch[header + 1]
    totals[2] += scratch[header + 2]
    whole = int(scratch[header + 2] == size * job.window_pixels)
    for row in range(job.rows if job.add_moments else 0):
        x = features + row * job.pitch
        y = x + (job.sides - 1) * job.rows * job.pitch
        call(job.add_moments, (x, y, weights, size, whole, base + job.state + 8 * STATE * row))
    return weights


@helper
def _store_block(
    job: Record,
    axes: np.ndarray,
    order: np.ndarray,
    item: int,
    place: np.ndarray,
    rows: Integers,
    table: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Copy the `rows` of a block's features and weights into the tables of the whole pair."""
    last = len(axes) - 1
    corner, size = 0, place[COUNT, last]
    for a in range(len(axes)):
        corner += place[FIRST, a] * axes[a].table_stride
    bands = (axes[last - 1].table_stride, place[COUNT, last - 1], size)
    call(
        job.copy_bands, (address_of(weights) + item * weights.strides[0] + corner, rows[1], *bands)
    )
    corner += address_of(table) + item * table.strides[1]
    for side in range(job.sides):
        for row in range(job.rows):
            if order[row] < table.shape[2]:
                to = corner + side * table.strides[0] + order[row] * table.strides[2]
                call(job.copy_bands, (to, rows[0] + (side * job.rows + row) * job.pitch, *bands))


@entry
def measure_tiles(
    jobs: np.ndarray,
    axes: np.ndarray,
    passes: np.ndarray,
    order: np.ndarray,
    identities: Integers,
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

    `identities` has the `id` of the four arrays, then of the gradient's pulls by item and row.
    `claims` has a zero for each tile to be measured, and one more that counts the threads.
    For each tile, `totals` gets its weighted windows, its squared error, its valid pixels, and 1
    if a value may be far.
    """
    job = jobs[0]
    scratch = scratch[(-address_of(scratch) & 63) // 8 :]
    for index in range(job.state // 8, job.state // 8 + STATE * job.rows):
        scratch[index] = 0
    for index in range(COUNT_SETS):
        scratch[(job.counts + index * job.counts_size) // 8] = -1

    # Each thread begins elsewhere and carries on in order, so what it fetched ahead is its own.
    begin = claim(claims, job.tiles) * job.tiles // threads
    for turn in range(job.tiles):
        tile = (begin + turn) % job.tiles
        if claim(claims, tile):
            continue
        item, rest = divmod(tile, job.item_tiles)
        arrays = (
            data_of(identities[REF]) + item * job.item_stride[REF],
            data_of(identities[DIST]) + item * job.item_stride[DIST],
            data_of(identities[MASK]) + item * job.item_stride[MASK],
            data_of(identities[GRADIENT]) + item * job.item_stride[GRADIENT],
        )
        pulls = data_of(identities[4]) + 8 * PULLS * job.rows * item
        for a in range(len(axes) - 1, -1, -1):
            rest, index = divmod(rest, ceil_divide(axes[a].grid, axes[a].tile))
            place[LOW, a] = place[FIRST, a] = index * axes[a].tile
            place[HIGH, a] = min(place[LOW, a] + axes[a].tile, axes[a].grid)

        a = 0
        while a >= 0:
            for a in range(len(axes)):
                place[COUNT, a] = min(axes[a].block, place[HIGH, a] - place[FIRST, a])
            at = _measure_block(job, axes, passes, arrays, place, scratch, totals[tile], pulls)
            if weights.size:
                rows = (address_of(scratch) + job.features, at)
                _store_block(job, axes, order, item, place, rows, table, weights)
            # Advance like an odometer.
            a = len(axes) - 1
            while a >= 0 and place[FIRST, a] + axes[a].block >= place[HIGH, a]:
                place[FIRST, a] = place[LOW, a]
                a -= 1
            if a >= 0:
                place[FIRST, a] += axes[a].block

        for row in range(job.rows if job.add_moments else 0):
            finish_moments(scratch, job.state // 8 + STATE * row, moments, tile, order[row])
