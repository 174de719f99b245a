"""Sum column sums across each window, and squared errors across a slab."""

from collections.abc import Iterator

import numpy as np

from .columns import COLUMNS_PITCH, GROUP
from .jit import routine
from .settings import read_settings
from .strips import Form, is_valid
from .vectors import DOUBLE, Code, Pointer, Variable, Vector, lanes_of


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
    padded: int,
    exact: bool,
) -> None:
    """Sum the columns of `count` windows, for each term, into float64 rows.

    Each window is `padded` with zeros to a power of two, unless it is `exact`ly that wide, and
    neighbouring lanes are then added until one is left. 0 stands for more than a vector.
    """
    position = code.arange(GROUP, np.int32)

    def parts(base: Pointer, first: Vector) -> Iterator[Vector]:
        """Yield the vectors to fold for a group of windows."""
        wide = base.dtype if base.dtype.kind == "f" else np.dtype(np.int32)
        if exact:
            for i in range(0, GROUP * padded, GROUP):
                yield (base + (first * padded + i)).load(GROUP).to(wide)
        elif padded:
            each = [(base + (first + i) * window).load(padded) for i in range(GROUP)]
            inside, many = (position & (padded - 1)) < window.to(np.int32), GROUP // padded
            for i in range(0, GROUP, many):
                yield code.where(inside, code.concat(each[i : i + many]).to(wide), 0)
        for member in () if padded else range(GROUP):
            start, wide = (first + member) * window, DOUBLE if wide.kind == "f" else wide
            stop = code.minimum(start + window, columns)
            total = Variable(code.constant(0, wide, GROUP))
            for at in code.loop(start, stop, GROUP):
                inside = position < (stop - at).to(np.int32)
                total.add(code.where(inside, (base + at).load(GROUP).to(wide), 0))
            yield total.get()

    for first in code.loop(0, count, GROUP):
        for number, dtype in enumerate(types):
            base = code.pointer(source, dtype).shift(number * COLUMNS_PITCH)
            target = code.pointer(out, DOUBLE).shift(number * out_pitch) + first
            sums = code.fold(list(parts(base, first)))
            result = Variable(
                code.where(position < (count - first).to(np.int32), sums, 0).to(DOUBLE)
            )
            with code.when(accumulate > 0):
                result.add(target.load(GROUP))
            target.store(result.get())


@routine
def sum_squared_error(
    code: Code,
    ref: Vector,
    ref_pitch: Vector,
    dist: Vector,
    dist_pitch: Vector,
    rows: Vector,
    columns: Vector,
    settings: Vector,
    out: Vector,
    *,
    form: Form,
) -> None:
    """Add Σ((dist − ref) / range)² over two slabs' valid pixels to `out`."""
    lane, lanes = form.lane, lanes_of(form.lane)
    index_type = f"int{8 * np.dtype(lane).itemsize}"
    total = Variable(code.constant(0, "float64" if form.is_real else "int32", lanes))
    for column in code.loop(0, columns, lanes):
        inside = code.arange(lanes, index_type) < (columns - column).to(index_type)
        for row in code.loop(0, rows):
            x, y = (
                (code.pointer(slab, form.slab).shift(row * pitch) + column).load(lanes).to(lane)
                for slab, pitch in ((ref, ref_pitch), (dist, dist_pitch))
            )
            valid = inside & is_valid(x) if form.masked else inside
            difference = y.to(DOUBLE) - x.to(DOUBLE) if form.is_real else y - x
            total.add(code.square(code.where(valid, difference, 0)))
    add_squared_error(total.get().to(DOUBLE), read_settings(code, settings, 0).per_range, out)


def add_squared_error(sums: Vector, per_range: Vector, out: Vector) -> None:
    target = sums.code.pointer(out, DOUBLE)
    target.store(target.load() + sums.total() * (per_range * per_range))
