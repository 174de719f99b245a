"""Choose the routines of one pass, and the numbers that they read."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..._definition.far_values import FAR
from ..._definition.passes import Pass, pixel_unit
from ..._definition.statistics import STATISTICS, terms_of
from .columns import GROUP, Form, count_columns, sum_columns, summed_terms
from .moments import make_features, weigh
from .stage import NEAR_STRIDES, VECTOR_BYTES, find_pivot, lanes_of, stage
from .sums import sum_squared_error, sum_windows


class Source(NamedTuple):
    """How one image lies in memory; strides are in bytes."""

    dtype: np.dtype
    channel_stride: int
    row_stride: int
    column_stride: int


def _lane(plan: Pass, dtypes: list[np.dtype], data_range: float) -> str:
    """Return the narrowest type in which the pass loses nothing that matters."""
    exact = not plan.is_derived and all(STATISTICS[name].exact for name in plan.columns)
    if exact and dtypes == [np.uint8] * 2:
        limits = [t.softness(plan.softness, data_range) for t in terms_of(plan.columns) if t.soft]
        if all(limit.is_integer() and 1 <= limit < 2**15 for limit in limits):
            return "int16"
    if plan.is_derived:
        # Mixing rounds to the size of the values, which only for bytes is near that of the range.
        narrow = all(dtype.itemsize == 1 for dtype in dtypes)
    else:
        narrow = np.result_type(*dtypes, np.float32) == np.float32
    return "float32" if narrow and 1e-20 < data_range < 1e20 else "float64"


def _stager(source: Source, plan: Pass, lane: str, masked: bool) -> int:
    size, channels = source.dtype.itemsize, len(plan.mix or [1])
    stride = next((s for s in NEAR_STRIDES if s * size == source.column_stride), None)
    return stage(
        dtype=source.dtype.name,
        lane=lane,
        stride=stride,
        channels=channels,
        packed=1 < channels <= (stride or 0) and source.channel_stride == size,
        scale=plan.scale,
        masked=masked,
        watching=size > 1 and plan.scale == 1,
    )


def _reducer(summed: Iterable[str], form: Form, width: int) -> int:
    width //= 1 + form.paired
    padded = 1 << (width - 1).bit_length() if width <= GROUP else None
    types = tuple(map(form.stored_type, summed))
    return sum_windows(types=types, padded=padded, exact=padded == width)


def prepare(
    record: np.void,
    plan: Pass,
    sources: list[Source],
    window: tuple[int, ...],
    data_range: float,
    share: tuple[int, int],
    *,
    masked: bool,
    transposed: bool,
    with_means: bool,
    counting: bool,
    weighing: bool,
    squared_error: bool,
) -> np.ndarray:
    """Fill in a `PASS` record. Return the numbers that it points to, which must outlive it.

    `share` says which of how many parts of the coming pixels this pass fetches.
    """
    lane = _lane(plan, [source.dtype for source in sources], data_range)
    stepping = (sum(size > 1 for size in window[:-2]), window[-2] > 1, window[-1] > 1)
    statistics, width = tuple(plan.columns), window[-1] // plan.scale
    form = Form(lane, masked, stepping, paired=lane == "int16" and width % 2 == 0)
    record["paired"] = form.paired
    # Bytes of the image that this pass fetches ahead, for each vector that it sums.
    record["part"], parts = share
    for side, source in enumerate(sources):
        if parts and 0 < source.column_stride <= 4 * source.dtype.itemsize:
            record["pace"][side] = source.column_stride * plan.scale**2 * lanes_of(lane) // parts
    record["parts"], fetches = parts, min(-(-int(record["pace"].max()) // 64), 4)

    if counting:
        record["count_columns"] = count_columns(form=form)
        record["count_windows"] = _reducer([lane] * (2 + masked), form, width)
        record["weigh"] = weigh(masked=masked, weighing=weighing)
    if statistics:
        turned = transposed and any(STATISTICS[name].planar for name in statistics)
        summed = [form.sum_type(term) for term in summed_terms(statistics, lane)]
        for side, joint in enumerate((False, plan.is_joint)):
            record["sum_columns"][side] = sum_columns(
                form=form, statistics=statistics, transposed=turned, fetches=fetches, joint=joint
            )
            own = summed[:-1] if plan.is_joint and not joint else summed
            record["sum_windows"][side] = _reducer(own, form, width)
        # Plain rows of bytes are a slab already.
        plain = all(s.column_stride == 1 and s.row_stride >= VECTOR_BYTES for s in sources)
        record["in_place"] = plain and form.slab == "uint8" and not (stepping[0] or squared_error)
        record["make_features"] = make_features(
            lane=lane, emphasis=tuple(plan.emphasis.items()), with_means=with_means
        )
        record["find_pivot"] = 0 if lane == "int16" else find_pivot(lane=lane)
    if squared_error:
        record["squared_error"] = sum_squared_error(form=form)
    # Counting alone reads no pixel, except for the marks of a mask.
    for side in range(2 if statistics else int(masked)):
        record["stage"][side] = _stager(sources[side], plan, form.slab, masked)

    unit = 1.0 if lane == "int16" else pixel_unit(data_range)
    values = [1 / (data_range * unit), data_range * unit]
    for name in statistics:
        values += [plan.weights[name], plan.softness[name]]
    numbers = np.array(
        [*values, *(unit * factor for factor in plan.mix or [1]), FAR / 2 * data_range]
    )
    record["numbers"] = numbers.ctypes.data
    record["mix"] = numbers[len(values) :].ctypes.data
    record["both_slabs"] = squared_error or plan.is_joint
    record["scale"], record["channel"] = plan.scale, plan.channel
    record["lane_size"] = np.dtype(form.slab).itemsize
    return numbers
