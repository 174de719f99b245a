"""Choose the routines of each pass, and the numbers that they read."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._definition.measuring.passes import Pass, pixel_unit
from ..._definition.measuring.statistics import STATISTICS, terms_of
from .adjoint import clear, make_factors, spread_columns, unstage
from .columns import GROUP, count_columns, max_rows, sum_columns, summed_terms
from .features import Recipe, make_features, weigh
from .records import DIST, GRADIENT, PASS, REF
from .settings import far_limit, is_moderate, write_settings
from .source import Source
from .stage import Used, stage
from .strips import Form, width_class
from .sums import sum_squared_error, sum_windows

# More slabs at once would crowd the cache.
MOST_PLANES = 4
# Types that are turned into floats as quickly as they are loaded.
_READ_IN_PLACE = ("uint8", "uint16", "int16", "float32", "float64")


class Planner(NamedTuple):
    """What all the passes over a pair have in common. With a `gradient`, they go back too."""

    sources: list[Source]
    gradient: Source | None
    # In the order of the driver's axes, which may have the two of a picture `transposed`.
    window: tuple[int, ...]
    transposed: bool
    masked: bool
    data_range: float
    squared_error: bool

    @property
    def stepping(self) -> tuple[int, bool, bool]:
        return sum(size > 1 for size in self.window[:-2]), self.window[-2] > 1, self.window[-1] > 1

    def records(self, plans: list[Pass]) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the driver's passes, and the numbers that must outlive them."""
        forms, forward = [self._form(plan) for plan in plans], np.zeros(len(plans), PASS)
        numbers = [write_settings(plan, self.data_range * self._unit(plan)) for plan in plans]
        forward["settings"] = [each.ctypes.data for each in numbers]
        forward["row"] = np.cumsum([0, *(len(plan.outputs) for plan in plans[:-1])])
        shares, compared = self._fetch_shares(plans), set()
        for number, (record, plan, form) in enumerate(zip(forward, plans, forms, strict=True)):
            record["part"], record["parts"] = shares.get(number, (0, 0))
            if number == 0 or plan.scale != plans[number - 1].scale:
                self._count(record, plan, form, weighing=number == 0)
            comparing = self.squared_error and not plan.is_derived and plan.channel not in compared
            if plan.outputs:
                self._measure(record, plan, form, comparing)
                compared |= {plan.channel} if comparing else set()
            self._describe(record, plan, form)

        parts = []
        for run in self._staging_runs(plans, forms):
            used, mix = self._mixture(plans[run])
            numbers.append(mix)
            forward[run.start]["mix"] = mix.ctypes.data
            self._stage(forward[run], plans[run], forms[run.start], used)
            parts.append(forward[run])
            if self.gradient and plans[run.start].outputs:
                parts.append(self._going_back(forward[run], plans[run], used))
        return np.concatenate(parts), numbers

    def _real_lane(self) -> str:
        narrow = np.result_type(*(each.dtype for each in self.sources), np.float32) == np.float32
        return "float32" if narrow and is_moderate(self.data_range) else "float64"

    def _is_exact(self, plan: Pass) -> bool:
        """Return whether the pass can sum whole numbers: bytes, or the sums of four of them."""
        summable = plan.scale == 1 or (plan.scale == 2 and not self.masked)
        if plan.mix or not summable or any(source.dtype != np.uint8 for source in self.sources):
            return False
        shares, terms = [o.softness / o.gain for o in plan.outputs], terms_of(plan.statistics)
        limits = [t.softness(shares, self.data_range * plan.scale**2) for t in terms if t.soft]
        whole = all(limit.is_integer() and 1 <= limit < 2**15 for limit in limits)
        return whole and is_moderate(self.data_range) and all(term.exact for term in terms)

    def _unit(self, plan: Pass) -> float:
        """Return what pixels are multiplied by when they are staged."""
        if self._is_exact(plan):
            return plan.scale**2
        return 1.0 if is_moderate(self.data_range) else pixel_unit(self.data_range)

    def _form(self, plan: Pass) -> Form:
        """Choose the narrowest types in which the pass loses nothing that matters."""
        lane = slab = "int16" if self._is_exact(plan) else self._real_lane()
        # Bytes stay bytes, unless they need room for the mark of a mask.
        if self._is_plain(plan) or (lane == "int16" and not self.masked and plan.scale == 1):
            slab = self.sources[0].dtype.name
        width = width_class(self.window[-1] // plan.scale, lane, slab)
        return Form(lane, slab, self.masked, self.stepping, width)

    def _is_plain(self, plan: Pass) -> bool:
        """Return whether the images' rows are a slab already."""
        ref, dist = self.sources
        alike = ref.dtype == dist.dtype and ref.dtype.name in _READ_IN_PLACE
        rows = ref.has_plain_rows and dist.has_plain_rows and self.stepping[0] <= 1
        return (
            alike and rows and is_moderate(self.data_range) and not (plan.is_derived or self.masked)
        )

    def _fetch_shares(self, plans: list[Pass]) -> dict[int, tuple[int, int]]:
        """Share the fetching of coming pixels among the finest passes, which take longest."""
        finest = min((plan.scale for plan in plans if plan.outputs), default=1)
        readers = defaultdict(list)
        for number, plan in enumerate(plans):
            if plan.outputs and plan.scale == finest:
                readers[0 if self.sources[1].is_interleaved else plan.channel].append(number)
        return {n: (part, len(peers)) for peers in readers.values() for part, n in enumerate(peers)}

    def _describe(self, record: np.void, plan: Pass, form: Form) -> None:
        terms = terms_of(plan.statistics)
        # Rows above and below a slab are staged only if something looks at them.
        looking = (record["weigh"] and self.masked) or not all(term.is_centred for term in terms)
        record["reach"] = self.stepping[1] and looking
        record["scale"], record["channel"], record["group"] = plan.scale, plan.channel, form.group
        record["slab_item"] = np.dtype(form.slab).itemsize
        record["max_rows"] = max_rows(terms, form, self.window[-1], plan.scale)

    def _reducer(self, types: Iterable[str], plan: Pass, form: Form) -> int:
        width = self.window[-1] // plan.scale // form.group
        padded = 1 << (width - 1).bit_length() if width <= GROUP else 0
        return sum_windows(types=tuple(types), padded=padded, exact=padded == width)

    def _count(self, record: np.void, plan: Pass, form: Form, weighing: bool) -> None:
        record["count_columns"] = count_columns(form=form)
        record["count_windows"] = self._reducer([form.sum_type()] * (2 + self.masked), plan, form)
        record["weigh"] = weigh(masked=self.masked, weighing=weighing)

    def _is_turned(self, plan: Pass) -> bool:
        return self.transposed and any(STATISTICS[name].planar for name in plan.statistics)

    def _measure(self, record: np.void, plan: Pass, form: Form, comparing: bool) -> None:
        # Bytes of the image that this pass fetches ahead, for each vector that it sums.
        for side, source in enumerate(self.sources):
            if record["parts"] and 0 < source.column_stride <= 4 * source.dtype.itemsize:
                pixels = plan.scale**2 * form.lanes
                record["pace"][side] = source.column_stride * pixels // record["parts"]
        types = [form.sum_type(term) for term in summed_terms(plan.statistics, form)]
        watching = self._is_plain(plan) and self.sources[0].can_exceed(far_limit(self.data_range))
        for side, joint in enumerate((False, plan.is_joint)):
            record["sum_columns"][side] = sum_columns(
                form=form,
                statistics=plan.statistics,
                transposed=self._is_turned(plan),
                fetches=min(-(-int(record["pace"].max()) // 64), 4),
                joint=joint,
                watching=watching,
            )
            own = types[:-1] if plan.is_joint and not joint else types
            record["sum_windows"][side] = self._reducer(own, plan, form)

        recipes = tuple(
            Recipe(o.statistic, o.emphasis, o.gain != 1, o.weight != 1) for o in plan.outputs
        )
        # Of the form, a row of windows shows only the lanes and the mask.
        rows = form._replace(slab="", stepping=(0, False, False), width=0)
        has_error = comparing and plan.is_joint and not form.is_real
        if self.gradient:
            record["make_features"] = make_factors(
                form=rows, recipes=recipes, lane=self._real_lane()
            )
        else:
            record["make_features"] = make_features(
                form=rows, recipes=recipes, squared_error=has_error
            )
        if comparing and not has_error:
            record["squared_error"] = sum_squared_error(form=rows._replace(slab=form.slab))

    def _staging_runs(self, plans: list[Pass], forms: Sequence[Form]) -> list[slice]:
        """Return the runs of passes that can share one staging, which reads the image once."""
        starts, interleaved = [0], any(source.is_interleaved for source in self.sources)
        for number, (last, plan) in enumerate(pairwise(plans), 1):
            alike = last.outputs and last.scale == plan.scale and forms[number - 1] == forms[number]
            next_channel = interleaved and plan.channel == last.channel + 1
            related = last.mix and plan.mix if last.mix or plan.mix else next_channel
            if not (alike and related and number - starts[-1] < MOST_PLANES):
                starts.append(number)
        return [slice(*ends) for ends in pairwise([*starts, len(plans)])]

    def _mixture(self, plans: list[Pass]) -> tuple[Used, np.ndarray]:
        """Return the channels that each plane of a run is made of, and the `mix` for `stage`."""
        factors, real = [], any(source.dtype.kind == "f" for source in self.sources)
        for plan in plans:
            # A factor of 0 is skipped, unless its channel could hold a NaN to notice.
            mixed = {c: w for c, w in enumerate(plan.mix or ()) if w or real} or {0: 0.0}
            factors.append(mixed if plan.mix else {plan.channel - plans[0].channel: 1.0})
        scaled = [self._unit(plans[0]) * w for own in factors for w in own.values()]
        return tuple(map(tuple, factors)), np.array([far_limit(self.data_range), *scaled])

    def _stager(self, side: int, plans: list[Pass], slab: str, used: Used, watch: bool) -> int:
        source, scale = self.sources[side], plans[0].scale
        return stage(
            storage=source.storage(plans),
            planes=used,
            lane=slab,
            scale=scale,
            masked=self.masked,
            watching=watch and scale == 1 and source.can_exceed(far_limit(self.data_range)),
        )

    def _stage(self, records: np.ndarray, plans: list[Pass], form: Form, used: Used) -> None:
        leader, plain = records[0], self._is_plain(plans[0])
        # Counting alone reads no pixel, except for the marks of a mask.
        for side in range(2 if plans[0].outputs else int(self.masked)):
            leader["stage"][side] = self._stager(side, plans, form.slab, used, not plain)
        leader["planes"], leader["reach"] = len(plans), records["reach"].max()
        leader["in_place"] = plain and len(plans) == 1

    def _going_back(self, forward: np.ndarray, plans: list[Pass], used: Used) -> np.ndarray:
        """Return the passes that take the derivatives by a run's sums to the pixels of `dist`."""
        assert self.gradient is not None
        records, lane, scale = np.zeros(len(plans), PASS), self._real_lane(), plans[0].scale
        width = width_class(self.window[-1] // scale, lane, lane)
        form = Form(lane, lane, self.masked, self.stepping, width)
        for record, plan in zip(records, plans, strict=True):
            self._describe(record, plan, form)
            record["sum_columns"][DIST] = spread_columns(
                form=form, statistics=plan.statistics, transposed=self._is_turned(plan)
            )
        for name in ("settings", "mix", "planes", "reach"):
            records[name] = forward[name]
        records["clear"], stages = clear(), records[0]["stage"]
        for side in (REF, DIST) if any(plan.is_joint for plan in plans) else (DIST,):
            stages[side] = self._stager(side, plans, lane, used, watch=False)
        storage = self.gradient.storage(plans)
        stages[GRADIENT] = unstage(
            storage=storage, planes=used, lane=lane, scale=scale, masked=self.masked
        )
        return records
