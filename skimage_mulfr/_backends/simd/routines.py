"""Choose the routines of one pass, and the numbers that they read."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._definition.far_values import FAR
from ..._definition.passes import Pass, pixel_unit
from ..._definition.statistics import STATISTICS, terms_of
from .columns import GROUP, Form, count_columns, sum_columns, summed_terms
from .moments import make_features, weigh
from .stage import NEAR_STRIDES, Storage, find_pivot, lanes_of, stage
from .sums import sum_squared_error, sum_windows
from .vectors import VECTOR_BYTES

# More slabs at once would crowd the cache.
MOST_PLANES = 4
# For each plane, the channels that it is made of.
Used = tuple[tuple[int, ...], ...]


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
    narrow = np.result_type(*dtypes, np.float32) == np.float32
    return "float32" if narrow and 1e-20 < data_range < 1e20 else "float64"


def staging_runs(plans: list[Pass], lanes: Sequence[object], interleaved: bool) -> list[slice]:
    """Return the runs of passes that can share one staging, which reads the image once for all."""
    starts = [0]
    for number, (last, plan) in enumerate(pairwise(plans), 1):
        alike = last.columns and (last.scale, lanes[number - 1]) == (plan.scale, lanes[number])
        next_channel = interleaved and plan.channel == last.channel + 1
        related = last.mix and plan.mix if last.mix or plan.mix else next_channel
        if not (alike and related and number - starts[-1] < MOST_PLANES):
            starts.append(number)
    return [slice(*ends) for ends in pairwise([*starts, len(plans)])]


def mixture(plans: list[Pass], real: bool, data_range: float) -> tuple[Used, np.ndarray]:
    """Return the channels that each plane of a run is made of, and the `mix` for `stage`."""
    factors = []
    for plan in plans:
        # A factor of 0 is skipped, unless its channel is `real` and could hold a NaN to notice.
        mixed = {c: w for c, w in enumerate(plan.mix or ()) if w or real} or {0: 0.0}
        factors.append(mixed if plan.mix else {plan.channel - plans[0].channel: 1.0})
    scaled = [pixel_unit(data_range) * w for own in factors for w in own.values()]
    return tuple(map(tuple, factors)), np.array([FAR / 2 * data_range, *scaled])


def stager(source: Source, plans: list[Pass], used: Used, slab: str, masked: bool) -> int:
    """Return the routine that stages a run of passes."""
    size, channels = source.dtype.itemsize, len(plans[0].mix or plans)
    stride = next((s for s in NEAR_STRIDES if s * size == source.column_stride), None)
    packed = 1 < channels <= (stride or 0) and source.channel_stride == size
    storage = Storage(source.dtype.name, stride, channels, packed)
    return stage(storage=storage, planes=used, lane=slab, scale=plans[0].scale, masked=masked)


def prepare_staging(
    records: np.ndarray, plans: list[Pass], sources: list[Source], data_range: float, masked: bool
) -> np.ndarray:
    """Complete the first of a run of prepared records. Return numbers that must outlive it."""
    leader = records[0]
    slab = {1: "uint8", 2: "int16", 4: "float32", 8: "float64"}[int(leader["lane_size"])]
    used, mix = mixture(plans, any(source.dtype.kind == "f" for source in sources), data_range)
    # Counting alone reads no pixel, except for the marks of a mask.
    for side, source in enumerate(sources[: 2 if plans[0].columns else int(masked)]):
        leader["stage"][side] = stager(source, plans, used, slab, masked)
    leader["mix"], leader["planes"] = mix.ctypes.data, len(plans)
    leader["reach"] = records["reach"].max()
    leader["in_place"] &= len(plans) == 1
    return mix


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
    """Fill in a `PASS` record, but for staging. Return the numbers that it points to.

    They must outlive it. `share` says which of how many parts of the coming pixels it fetches.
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

    unit = 1.0 if lane == "int16" else pixel_unit(data_range)
    values = [1 / (data_range * unit), data_range * unit]
    for name in statistics:
        values += [plan.weights[name], plan.softness[name]]
    numbers = np.array(values)
    record["numbers"] = numbers.ctypes.data
    # Rows above and below a slab are staged only if something looks at them.
    looking = (counting and masked) or not all(term.is_centred for term in terms_of(statistics))
    record["reach"] = stepping[1] and looking
    record["scale"], record["channel"] = plan.scale, plan.channel
    record["lane_size"] = np.dtype(form.slab).itemsize
    return numbers
