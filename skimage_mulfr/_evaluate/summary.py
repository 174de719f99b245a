"""Each method's means and worst cases, and the ranking of the methods."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from .resample import group_numbers, mean_interval
from .rows import Row, is_flagged, is_flat

WORST_CASES = 3


def summarize(rows: Sequence[Row], methods: Iterable[str]) -> dict[str, Any]:
    """Return the summary of `rows`, listing all `methods`, even those with no scored pair."""
    by_method: dict[str, list[Row]] = {method: [] for method in methods}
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
        **_rank(by_method),
    }


def _describe(method: str, rows: list[Row]) -> dict[str, Any]:
    counted = [row for row in rows if not is_flat(row)]
    scores = [row["rp2"] for row in counted]
    low, high = mean_interval(scores, group_numbers(row["group"] for row in counted), "logit")
    # One perfect copy would make the mean PSNR infinite, and hide all the others.
    finite = [row["psnr"] for row in counted if row["psnr"] < math.inf]
    worst = heapq.nsmallest(WORST_CASES, counted, key=lambda row: row["rp2"])
    return {
        "method": method,
        "pairs": len(rows),
        "flagged": sum(map(is_flagged, rows)),
        "flat": len(rows) - len(counted),
        "identical": len(counted) - len(finite),
        "mean_rp2": mean_of(scores),
        "rp2_low": low,
        "rp2_high": high,
        "mean_psnr": mean_of(finite or [row["psnr"] for row in counted]),
        "mean_ssim": mean_of(row.get("ssim") for row in counted),
        "mean_bpp": mean_of(row["bpp"] for row in counted),
        "worst": [{key: row[key] for key in ("ref", "dist", "rp2")} for row in worst],
    }


def mean_of(values: Iterable[float | None]) -> float | None:
    """Return the mean, or None if there is no value or one is missing."""
    listed = list(values)
    known = [value for value in listed if value is not None]
    return fmean(known) if known and len(known) == len(listed) else None


def _rank(by_method: dict[str, list[Row]]) -> dict[str, Any]:
    """Rank on the references that all methods share, so that skipping hard ones gains nothing."""
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    group_of: dict[str, str] = {}
    for method, rows in by_method.items():
        for row in rows:
            if not is_flat(row):
                scores[method][row["ref"]].append(row["rp2"])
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
            ends = (float(paired.mean()), *mean_interval(paired, groups, "linear"))
        return dict(zip((key, f"{key}_low", f"{key}_high"), ends, strict=True))

    ranking = []
    for method, runner_up in zip(order, [*order[1:], None], strict=True):
        low, high = mean_interval(table[method], groups, "logit")
        lead = difference("lead", method, runner_up)
        ranking.append(
            {
                "rank": 1 + sum(mean > means[method] for mean in means.values()),
                "method": method,
                "mean_rp2": means[method],
                "rp2_low": low,
                "rp2_high": high,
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
