"""Each method's means and worst cases, and the ranking of the methods."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np

from .._report.results import Entry, is_flagged, is_flat
from .metrics import offered
from .resample import group_numbers, lead_interval, score_interval

WORST_CASES = 3


def summarize(rows: Sequence[Entry], methods: Iterable[str]) -> Entry:
    """Return the summary of `rows`, listing all `methods`, even those with no scored pair."""
    by_method: dict[str, list[Entry]] = {method: [] for method in methods}
    for row in rows:
        by_method[row["method"]].append(row)
    ranges = [row["data_range"] for row in rows]
    return {
        "pairs": len(rows),
        "flagged": sum(map(is_flagged, rows)),
        "flat": sum(map(is_flat, rows)),
        "data_range_min": min(ranges, default=None),
        "data_range_max": max(ranges, default=None),
        "data_range_differs": len(set(ranges)) > 1,
        "methods": [_describe(method, own) for method, own in by_method.items()],
        **_rank(by_method, "rp2"),
    }


def _describe(method: str, rows: list[Entry]) -> Entry:
    counted = [row for row in rows if not is_flat(row)]
    scores = [row["rp2"] for row in counted]
    low, high = score_interval(scores, group_numbers(row["group"] for row in counted))
    worst = heapq.nsmallest(WORST_CASES, counted, key=lambda row: row["rp2"])
    return {
        "method": method,
        "pairs": len(rows),
        "flagged": sum(map(is_flagged, rows)),
        "flat": len(rows) - len(counted),
        "identical": sum(row["psnr"] == math.inf for row in counted),
        "mean_rp2": _mean(counted, "rp2"),
        "rp2_low": low,
        "rp2_high": high,
        **{f"mean_{metric.name}": _mean(counted, metric.name) for metric in offered()[1:]},
        "mean_bpp": _mean(counted, "bpp"),
        "worst": [{key: row[key] for key in ("ref", "dist", "rp2")} for row in worst],
    }


def _mean(rows: list[Entry], key: str) -> float | None:
    """Return the mean of a column, or None if there is no row or one lacks a value."""
    if not rows or any(row.get(key) is None for row in rows):
        return None
    # One perfect copy would make the mean PSNR infinite, and hide all the others.
    return fmean([row[key] for row in rows if row[key] < math.inf] or [math.inf])


def _rank(by_method: dict[str, list[Entry]], metric: str) -> Entry:
    """Rank on the references that all methods share, so that skipping hard ones gains nothing."""
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    group_of: dict[str, str] = {}
    for method, rows in by_method.items():
        for row in rows:
            if not is_flat(row):
                scores[method][row["ref"]].append(row[metric])
                group_of.setdefault(row["ref"], row["group"])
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

    ranking = []
    for method, runner_up in zip(order, [*order[1:], None], strict=True):
        low, high = score_interval(table[method], groups)
        lead = difference("lead", method, runner_up)
        ranking.append(
            {
                "rank": 1 + sum(mean > means[method] for mean in means.values()),
                "method": method,
                f"mean_{metric}": means[method],
                f"{metric}_low": low,
                f"{metric}_high": high,
                **lead,
                "lead_is_clear": None if lead["lead_low"] is None else lead["lead_low"] > 0,
                **difference("behind_best", order[0], method),
            }
        )
    return {
        "shared_references": len(shared),
        "shared_groups": int(groups.max()) + 1,
        "ranking": ranking,
    }
