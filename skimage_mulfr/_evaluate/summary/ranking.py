"""Rank methods by one metric, and say whether each lead is clear."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress, zip_longest

import numpy as np

from ..._report.results import Entry
from ..metrics.table import Metric
from .intervals import Floats, MeanTest, student


class _Shared:
    """Each method's rows for the references on which all methods have a value of `key`."""

    def __init__(self, rows: Iterable[Entry], key: str) -> None:
        found: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
        group_of: dict[str, str] = {}
        for row in rows:
            ref = unicodedata.normalize("NFC", row["ref"])
            group_of.setdefault(ref, row["group"])
            if row[key] is not None:
                found[row["method"]][ref].append(row)
        refs = [ref for ref in group_of if found and all(ref in own for own in found.values())]
        self.rows = {method: [own[ref] for ref in refs] for method, own in found.items() if refs}
        self.groups = [group_of[ref] for ref in refs]
        self.left_out = len(group_of) - len(refs)
        self.missing = {method: len(group_of) - len(own) for method, own in found.items()}

    def column(self, method: str, key: str, scale: Metric | None = None) -> Floats:
        """Return a value for each reference, or NaN; with `scale`, as that metric is ranked."""
        cells = self.rows[method]
        values = np.array([row[key] for own in cells for row in own], dtype=float)
        sizes = np.array(list(map(len, cells)))
        values = values if scale is None else scale.ranked(values)
        return np.add.reduceat(values, sizes.cumsum() - sizes) / sizes

    def plain(self, method: str, metric: Metric) -> Floats:
        """Return the metric in its own units. Decibels are capped, or a mean might be infinite."""
        return self.column(method, metric.name, None if metric.bounded else metric)

    def leads(self, better: str, worse: str, metric: Metric) -> Floats:
        """Return the paired differences by which a ranking is judged, positive for `better`."""
        ours, theirs = (self.column(method, metric.name, metric) for method in (better, worse))
        return metric.sign * (ours - theirs)

    def plain_lead(self, better: str, worse: str | None, metric: Metric) -> MeanTest:
        """Test the paired differences in the metric's own units."""
        if worse in (None, better):
            return MeanTest()
        leads = metric.sign * (self.plain(better, metric) - self.plain(str(worse), metric))
        return student(leads, self.groups, *((-1, 1) if metric.bounded else ()))


def rank(
    rows: Sequence[Entry], metrics: Sequence[Metric], metric: Metric, waived: frozenset[str]
) -> Entry:
    """Rank on the references that all methods share, so that skipping hard ones gains nothing.

    The checks that are `waived` cast no doubt on a lead.
    """
    shared = _Shared(rows, metric.name)
    # Methods that all reach the cap are told apart by how often each has the best value.
    raw = {name: metric.sign * shared.column(name, metric.name) for name in shared.rows}
    top = np.max(list(raw.values()), axis=0) if raw else None
    merits = {
        name: (metric.sign * shared.column(name, metric.name, metric).mean(), sum(own == top))
        for name, own in raw.items()
    }
    order = sorted(merits, key=merits.__getitem__, reverse=True)
    ranking = []
    for method, runner_up in zip_longest(order, order[1:]):
        place = 1 + sum(bool(merit > merits[method]) for merit in merits.values())
        own = student(shared.plain(method, metric), shared.groups, *metric.limits)
        ranking.append(
            {
                # A score of 0 says only that the outputs are unrelated to their references.
                "rank": place if merits[method][0] or not metric.bounded else None,
                "method": method,
                "missing": shared.missing[method],
                **_means(shared, method, metrics),
                f"{metric.name}_low": own.low,
                f"{metric.name}_high": own.high,
                **shared.plain_lead(method, runner_up, metric).named("lead"),
                **_contest(shared, method, runner_up, metrics, metric, waived),
                **shared.plain_lead(order[0], method, metric).named("behind_best"),
            }
        )
    return {
        "ranked_by": metric.name,
        "shared_references": len(shared.groups),
        "shared_groups": len(set(shared.groups)),
        "left_out_references": shared.left_out,
        "ranking": ranking,
    }


def _means(shared: _Shared, method: str, metrics: Sequence[Metric]) -> Entry:
    columns = {}
    for metric in metrics:
        columns[metric.name] = shared.plain(method, metric)
        if metric.bounded:
            columns[f"{metric.name}_db"] = shared.column(method, metric.name, metric)
    columns["bpp"] = shared.column(method, "bpp")
    means = {key: float(own.mean()) for key, own in columns.items()}
    return {f"mean_{key}": None if math.isnan(mean) else mean for key, mean in means.items()}


def _contest(
    shared: _Shared,
    better: str,
    worse: str | None,
    metrics: Sequence[Metric],
    metric: Metric,
    waived: frozenset[str],
) -> Entry:
    """How one method fares against the next, if there is one."""
    test, doubtful, disputes = MeanTest(), False, []
    counts: Entry = dict.fromkeys(("won", "lost", "tied"))
    if worse is not None:
        leads = shared.leads(better, worse, metric)
        test = student(leads, shared.groups)
        ours, theirs = (metric.sign * shared.column(name, metric.name) for name in (better, worse))
        outcomes = ours > theirs, ours < theirs, ours == theirs
        counts = {key: int(own.sum()) for key, own in zip(counts, outcomes, strict=True)}
        if _is_clear(test) and metric is metrics[0]:
            # Checks are for what our score forgives; they cast no doubt on another metric.
            pairs = zip(shared.rows[better], shared.rows[worse], strict=True)
            fair = np.array([_flags(ours) - waived <= _flags(theirs) for ours, theirs in pairs])
            without = student(leads[fair], compress(shared.groups, fair))
            doubtful = bool(leads[~fair].sum() > 0) and not _is_clear(without)
        if _is_clear(test) and not doubtful:
            against = {m.name: shared.leads(worse, better, m) for m in metrics}
            disputes = [
                key for key, own in against.items() if _is_clear(student(own, shared.groups))
            ]
    is_open = test.low is not None and not _is_clear(test)
    return {
        **(test if metric.bounded or metric.in_decibels else MeanTest()).named("lead_db"),
        "p_value": test.p_value,
        **counts,
        "groups_needed": test.groups_needed if is_open else None,
        "lead_is_clear": None if test.low is None else _is_clear(test) and not doubtful,
        "lead_rests_on_flags": doubtful,
        "lead_disputed_by": disputes,
    }


def _is_clear(test: MeanTest) -> bool:
    return test.low is not None and test.low > 0


def _flags(rows: Iterable[Entry]) -> set[str]:
    return {flag for row in rows for flag in row["flags"]}
