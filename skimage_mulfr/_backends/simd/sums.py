"""Sum column sums across each window, and squared errors across a slab."""

from functools import reduce
from operator import add

import numpy as np

from .columns import COLUMNS_PITCH, GROUP, Form
from .jit import routine
from .stage import is_valid, lanes_of
from .vectors import DOUBLE, Code, Variable, Vector


@routine
def sum_windows(
    code: Code,
    source: Vector,
    columns: Vector,
    window: Vector,
    count: Vector,
    out: Vector,
    out_pitch: Vector,
    accumulate: Vector,
    *,
    types: tuple[str, ...],
    padded: int | None,
    exact: bool,
) -> None:
    """Sum the columns of `count` windows, for each term, into float64 rows.

    Each window is `padded` with zeros to a power of two, unless it is `exact`ly that wide, and
    neighbouring lanes are then added until one is left. None stands for more than a vector.
    """
    position = code.arange(GROUP, np.int32)
    for first in code.loop(0, count, GROUP):
        for number, dtype in enumerate(types):
            base = code.pointer(source, dtype).shift(number * COLUMNS_PITCH)
            wide = "int32" if dtype == "int16" else dtype
            if padded is None:
                wide = "int32" if wide == "int32" else "float64"
                parts = []
                for member in range(GROUP):
                    start = (first + member) * window
                    stop = code.minimum(start + window, columns)
                    total = Variable(code.constant(0, wide, GROUP))
                    for at in code.loop(start, stop, GROUP):
                        inside = position < (stop - at).to(np.int32)
                        total.add(code.where(inside, (base + at).load(GROUP).to(wide), 0))
                    parts.append(total.get())
            elif exact:
                # Whole registers of one window are added first, which takes no shuffle.
                size = min(padded, lanes_of(wide))
                starts = range(0, GROUP * padded, padded if size < padded else GROUP)
                steps = range(0, padded, size) if size < padded else [0]
                parts = [
                    reduce(
                        add,
                        [
                            (base + (first * padded + at + step))
                            .load(size if size < padded else GROUP)
                            .to(wide)
                            for step in steps
                        ],
                    )
                    for at in starts
                ]
                many = GROUP // parts[0].lanes
                parts = [code.concat(parts[i : i + many]) for i in range(0, len(parts), many)]
            else:
                each = [(base + (first + i) * window).load(padded) for i in range(GROUP)]
                inside = (position & (padded - 1)) < window.to(np.int32)
                many = GROUP // padded
                parts = [
                    code.where(inside, code.concat(each[i : i + many]).to(wide), 0)
                    for i in range(0, GROUP, many)
                ]
            wanted = position < (count - first).to(np.int32)
            sums = code.where(wanted, code.fold(parts), 0).to(DOUBLE)
            target = code.pointer(out, DOUBLE).shift(number * out_pitch) + first
            result = Variable(sums)
            with code.when(accumulate > 0):
                result.add(target.load(GROUP))
            target.store(result.get())


@routine
def sum_squared_error(
    code: Code,
    ref: Vector,
    dist: Vector,
    pitch: Vector,
    rows: Vector,
    columns: Vector,
    numbers: Vector,
    out: Vector,
    *,
    form: Form,
) -> None:
    """Add Σ((dist − ref) / range)² over two slabs' valid pixels, then their number, to `out`."""
    lane = form.lane
    lanes, real = lanes_of(lane), lane != "int16"
    index_type = f"int{8 * np.dtype(lane).itemsize}"
    wide = "float64" if real else "int32"
    totals = [Variable(code.constant(0, kind, lanes)) for kind in (wide, index_type)]
    for column in code.loop(0, columns, lanes):
        inside = code.arange(lanes, index_type) < (columns - column).to(index_type)
        for row in code.loop(0, rows):
            x, y = (
                (code.pointer(slab, form.slab).shift(row * pitch) + column).load(lanes).to(lane)
                for slab in (ref, dist)
            )
            valid = inside & is_valid(x) if form.masked else inside
            difference = y.to(DOUBLE) - x.to(DOUBLE) if real else y - x
            totals[0].add(code.square(code.where(valid, difference, 0)))
            totals[1].add(valid.to(index_type))
    per_range = code.pointer(numbers, DOUBLE).load()
    for number, factor in enumerate((per_range * per_range, 1)):
        target = code.pointer(out, DOUBLE) + number
        target.store(target.load() + totals[number].get().to(DOUBLE).total() * factor)
