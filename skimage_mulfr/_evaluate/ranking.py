"""Rank methods by one metric, and say whether each lead is clear."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from .._report.results import Entry
from .flags import TONE_FLAGS
from .metrics import Metric
from .resample import Floats, Interval, group_numbers, lead_interval, score_interval


def column_mean(rows: list[Entry], key: str) -> float | None:
    """Return the mean of a column, or None if there is no row or one lacks a value."""
    if not rows or any(row.get(key) is None for row in rows):
        return None
    # One perfect copy would make the mean PSNR infinite, and hide all the others.
    return fmean([row[key] for row in rows if row[key] < math.inf] or [math.inf])


def mean_interval(values: Floats, groups: NDArray[np.intp], metric: Metric) -> Interval:
    """Return the interval of the mean of a metric's `values`."""
    if not np.isfinite(values).all():
        return None, None
    if metric.bounded and (values >= 0).all():  # SSIM may be negative.
        return score_interval(values, groups)
    return lead_interval(values, groups, 1.0 if metric.bounded else math.inf)


class _Shared:
    """Each method's rows for the references that all methods share."""

    def __init__(self, rows: Iterable[Entry]) -> None:
        self.rows: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
        group_of: dict[str, str] = {}
        for row in rows:
            ref = unicodedata.normalize("NFC", row["ref"])
            self.rows[row["method"]][ref].append(row)
            group_of.setdefault(ref, row["group"])
        self.refs = [ref for ref in group_of if all(ref in own for own in self.rows.values())]
        self.groups = group_numbers(group_of[ref] for ref in self.refs)

    def table(self, key: str) -> tuple[dict[str, Floats], NDArray[np.intp]]:
        """Each method's values, and their groups. A method that lacks one is left out."""
        cells = {
            method: np.array([column_mean(own[ref], key) for ref in self.refs], dtype=float)
            for method, own in self.rows.items()
        }
        cells = {method: own for method, own in cells.items() if not np.isnan(own).any()}
        # One perfect copy would make a mean PSNR infinite, so its reference counts for nobody.
        finite = [np.isfinite(own) for own in cells.values() if np.isfinite(own).any()]
        kept = np.all([np.ones(len(self.refs), bool), *finite], axis=0)
        kept |= not kept.any()
        return {method: own[kept] for method, own in cells.items()}, group_numbers(
            self.groups[kept]
        )

    def flags(self, method: str, ref: str) -> set[str]:
        return {flag for row in self.rows[method][ref] for flag in row["flags"]}


def _lead(
    ahead: Floats, behind: Floats, groups: NDArray[np.intp], metric: Metric
) -> tuple[float | None, ...]:
    """The mean paired difference, positive if `ahead` is better, and its interval."""
    if not (len(ahead) and np.isfinite([ahead, behind]).all()):
        return None, None, None
    paired = metric.sign * (ahead - behind)
    return float(paired.mean()), *lead_interval(paired, groups, 1.0 if metric.bounded else math.inf)


def rank(
    rows: Sequence[Entry], metrics: Sequence[Metric], rank_by: str | None, allow_gain_shift: bool
) -> Entry:
    """Rank on the references that all methods share, so that skipping hard ones gains nothing."""
    metric = next((each for each in metrics if each.name == rank_by), metrics[0])
    shared, allowed = _Shared(rows), TONE_FLAGS if allow_gain_shift else frozenset()
    tables = {key: shared.table(key) for key in [*(each.name for each in metrics), "bpp"]}
    table, groups = tables[metric.name]
    merits = {name: metric.sign * own.mean() for name, own in table.items() if shared.refs}
    order = sorted(merits, key=lambda name: -merits[name])

    def difference(key: str, better: str | None, worse: str | None, by: Metric = metric) -> Entry:
        ends: tuple[float | None, ...] = (None, None, None)
        values, own_groups = tables[by.name]
        if better in values and worse in values and better != worse:
            ends = _lead(values[better], values[worse], own_groups, by)
        return dict(zip((key, f"{key}_low", f"{key}_high"), ends, strict=True))

    def rests_on_flags(better: str, worse: str) -> bool:
        """Whether the lead is unclear without the pairs where only the leader has some flag."""
        flags = ((shared.flags(better, ref), shared.flags(worse, ref)) for ref in shared.refs)
        fair = np.array([ours - allowed <= theirs for ours, theirs in flags])
        # Flags are for what our score forgives; they cast no doubt on another metric.
        if metric is not metrics[0] or fair.all():
            return False
        paired = table[better] - table[worse]
        if paired[~fair].mean() <= 0:
            return False
        low, _ = lead_interval(paired[fair], group_numbers(groups[fair]))
        return low is None or low <= 0

    ranking = []
    for method, runner_up in zip_longest(order, order[1:]):
        low, high = mean_interval(table[method], groups, metric)
        lead = difference("lead", method, runner_up)
        doubtful = runner_up is not None and rests_on_flags(method, runner_up)
        is_clear = None if lead["lead_low"] is None else lead["lead_low"] > 0 and not doubtful
        place = 1 + sum(merit > merits[method] for merit in merits.values())
        means = {
            key: own[method].mean() if method in own else None for key, (own, _) in tables.items()
        }
        against = {m.name: difference("lead", runner_up, method, m)["lead_low"] for m in metrics}
        ranking.append(
            {
                # A score of 0 says only that the outputs are unrelated to their references.
                "rank": int(place) if merits[method] or not metric.bounded else None,
                "method": method,
                **{
                    f"mean_{key}": None if mean is None else float(mean)
                    for key, mean in means.items()
                },
                f"{metric.name}_low": low,
                f"{metric.name}_high": high,
                **lead,
                "lead_is_clear": False if doubtful else is_clear,
                "lead_rests_on_flags": doubtful,
                "lead_disputed_by": [
                    name for name, low in against.items() if is_clear and (low or 0) > 0
                ],
                **difference("behind_best", order[0], method),
            }
        )
    return {
        "ranked_by": metric.name,
        "shared_references": len(shared.refs),
        "shared_groups": len(set(shared.groups)),
        "ranking": ranking,
    }
