"""Each method's means and worst cases, and the ranking of the methods."""

import heapq
import math
from collections.abc import Iterable, Sequence

import numpy as np

from .._report.results import Entry
from .metrics import METRICS, Metric
from .ranking import column_mean, mean_interval, rank
from .resample import group_numbers

WORST_CASES = 3


def summarize(
    rows: Sequence[Entry],
    methods: Iterable[str],
    allow_gain_shift: bool = False,
    metrics: Sequence[Metric] = METRICS[:2],
    rank_by: str | None = None,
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
        "methods": [_describe(method, own, metrics) for method, own in by_method.items()],
        **rank(rows, metrics, rank_by, allow_gain_shift),
    }


def _describe(method: str, rows: list[Entry], metrics: Sequence[Metric]) -> Entry:
    means: Entry = {"mean_ssim": None}
    for metric in metrics:
        mean, name = column_mean(rows, metric.name), metric.name
        finite = [] if mean is None else [row for row in rows if math.isfinite(row[name])]
        groups = group_numbers(row["group"] for row in finite)
        low, high = mean_interval(np.array([row[name] for row in finite]), groups, metric)
        means |= {f"mean_{name}": mean, f"{name}_low": low, f"{name}_high": high}
    if len({len(row.get("channel_rp2", ())) for row in rows}) == 1 and "channel_rp2" in rows[0]:
        means["mean_channel_rp2"] = np.mean([row["channel_rp2"] for row in rows], axis=0).tolist()
    worst = heapq.nsmallest(WORST_CASES, rows, key=lambda row: row["rp2"])
    return {
        "method": method,
        "pairs": len(rows),
        "flagged": sum(bool(row["flags"]) for row in rows),
        "identical": sum(row["psnr"] == math.inf for row in rows),
        **means,
        "mean_bpp": column_mean(rows, "bpp"),
        "worst": [{key: row[key] for key in ("ref", "dist", "rp2")} for row in worst],
    }
