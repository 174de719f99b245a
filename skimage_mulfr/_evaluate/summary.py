"""Each method's means and worst cases, and the ranking of the methods."""

import heapq
import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np

from .._report.results import Entry
from .flags import TONE_FLAGS
from .metrics import offered
from .resample import group_numbers, lead_interval, score_interval

WORST_CASES = 3


def summarize(
    rows: Sequence[Entry], methods: Iterable[str], allow_gain_shift: bool = False
) -> Entry:
    """Return the summary of `rows`, listing all `methods`, even those with no scored pair."""
    by_method: dict[str, list[Entry]] = {method: [] for method in methods}
    for row in rows:
        by_method[row["method"]].append(row)
    ranges = [row["data_range"] for row in rows]
    return {
        "pairs": len(rows),
        "flagged": sum(bool(row["flags"]) for row in rows),
        "data_range_min": min(ranges, default=None),
        "data_range_max": max(ranges, default=None),
        "data_range_differs": len(set(ranges)) > 1,
        "methods": [_describe(method, own) for method, own in by_method.items()],
        **_rank(by_method, "rp2", TONE_FLAGS if allow_gain_shift else frozenset()),
    }


def _describe(method: str, rows: list[Entry]) -> Entry:
    scores = [row["rp2"] for row in rows]
    low, high = score_interval(scores, group_numbers(row["group"] for row in rows))
    worst = heapq.nsmallest(WORST_CASES, rows, key=lambda row: row["rp2"])
    return {
        "method": method,
        "pairs": len(rows),
        "flagged": sum(bool(row["flags"]) for row in rows),
        "identical": sum(row["psnr"] == math.inf for row in rows),
        "mean_rp2": _mean(rows, "rp2"),
        "rp2_low": low,
        "rp2_high": high,
        **{f"mean_{metric.name}": _mean(rows, metric.name) for metric in offered()[1:]},
        "mean_bpp": _mean(rows, "bpp"),
        "worst": [{key: row[key] for key in ("ref", "dist", "rp2")} for row in worst],
    }


def _mean(rows: list[Entry], key: str) -> float | None:
    """Return the mean of a column, or None if there is no row or one lacks a value."""
    if not rows or any(row.get(key) is None for row in rows):
        return None
    # One perfect copy would make the mean PSNR infinite, and hide all the others.
    return fmean([row[key] for row in rows if row[key] < math.inf] or [math.inf])


def _rank(by_method: dict[str, list[Entry]], metric: str, allowed: frozenset[str]) -> Entry:
    """Rank on the references that all methods share, so that skipping hard ones gains nothing."""
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    group_of: dict[str, str] = {}
    flags: dict[tuple[str, str], set[str]] = defaultdict(set)
    for method, rows in by_method.items():
        for row in rows:
            ref = unicodedata.normalize("NFC", row["ref"])
            scores[method][ref].append(row[metric])
            flags[method, ref] |= set(row["flags"]) - allowed
            group_of.setdefault(ref, row["group"])
    shared = [ref for ref in group_of if all(ref in own for own in scores.values())]
    if not shared:
        return {"shared_references": 0, "shared_groups": 0, "ranking": []}

    groups = group_numbers(group_of[ref] for ref in shared)
    table = {name: np.array([fmean(own[ref]) for ref in shared]) for name, own in scores.items()}
    means = {name: float(column.mean()) for name, column in table.items()}
    order = sorted(means, key=lambda name: -means[name])

    def difference(key: str, better: str | None, worse: str | None) -> dict[str, float | None]:
        ends: tuple[float | None, ...] = (None, None, None)
        if better is not None and worse is not None and better != worse:
            paired = table[better] - table[worse]
            ends = (float(paired.mean()), *lead_interval(paired, groups))
        return dict(zip((key, f"{key}_low", f"{key}_high"), ends, strict=True))

    def rests_on_flags(better: str, worse: str) -> bool:
        """Whether the lead is unclear without the pairs where only the leader has some flag."""
        fair = np.array([flags[better, ref] <= flags[worse, ref] for ref in shared])
        paired = table[better] - table[worse]
        if fair.all() or paired[~fair].mean() <= 0:
            return False
        low, _ = lead_interval(paired[fair], group_numbers(groups[fair]))
        return low is None or low <= 0

    ranking = []
    for method, runner_up in zip(order, [*order[1:], None], strict=True):
        low, high = score_interval(table[method], groups)
        lead = difference("lead", method, runner_up)
        doubtful = runner_up is not None and rests_on_flags(method, runner_up)
        is_clear = None if lead["lead_low"] is None else lead["lead_low"] > 0
        place = 1 + sum(mean > means[method] for mean in means.values())
        ranking.append(
            {
                # A score of 0 says only that the outputs are unrelated to their references.
                "rank": place if means[method] else None,
                "method": method,
                f"mean_{metric}": means[method],
                f"{metric}_low": low,
                f"{metric}_high": high,
                **lead,
                "lead_is_clear": False if doubtful else is_clear,
                "lead_rests_on_flags": doubtful,
                **difference("behind_best", order[0], method),
            }
        )
    return {
        "shared_references": len(shared),
        "shared_groups": int(groups.max()) + 1,
        "ranking": ranking,
    }
