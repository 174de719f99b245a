"""Each method's means and worst cases, and how the methods compare: in all, and by data set."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from ..._report.results import Entry
from ..._report.tables.answer import answer
from ..._report.tables.notes import notes
from ..metrics.table import Metric
from ..run.cases import Case, Roster
from ..run.row import Scored
from ..settings import Settings
from .curves import bd_rates, check_anchor, find_curves, mean_curves, name_codec, off_curves
from .data_sets import name_sets
from .intervals import student
from .ranking import rank

WORST_CASES = 3


def check_breakdown(cases: Sequence[Case], settings: Settings) -> None:
    """Refuse a column or an anchor that the pairs do not have, before any is scored."""
    if settings.by is not None:
        name_sets([case.names | case.columns for case in cases], settings.by)
    if settings.anchor is not None:
        codecs = (name_codec(case.names["method"], case.columns, True) for case in cases)
        check_anchor(settings.anchor, codecs)


def summarize_run(
    scored: Sequence[Scored], cases: Sequence[Case], roster: Roster, settings: Settings
) -> Entry:
    """Return the summary of the `scored` pairs of `cases`, with all of the roster's methods."""
    rows: list[Entry] = [each.row | {"bpp": each.rate} for each in scored]
    kinds = Counter(row["features"] for row in rows)
    # Two kinds of score are never averaged. Each is a data set, and the commonest stands for the
    # run, unless another metric ranks.
    compared, limited_to = rows, None
    if len(kinds) > 1 and settings.rank_by in (None, "rp2"):
        limited_to = kinds.most_common(1)[0][0]
        compared = [row for row in rows if row["features"] == limited_to]
    elif len(kinds) > 1:
        compared = [row | {"rp2": None} for row in rows]
    whole = _compare(compared, settings)
    # Among the settings of rival codecs, the one that spends most bits would simply win.
    rivals = settings.anchor is not None or len(whole["curves"]) > 1
    ranges: list[float] = [row["data_range"] for row in rows]
    summary = {
        "answer": None,
        "pairs": len(rows),
        "flagged": sum(bool(row["flags"]) for row in rows),
        "scores": dict(kinds),
        "data_range_min": min(ranges, default=None),
        "data_range_max": max(ranges, default=None),
        "data_range_differs": len(set(ranges)) > 1,
        "methods": _describe(rows, roster.methods, settings.metrics),
        **whole,
        "limited_to": limited_to,
        "compares_codecs": rivals and settings.rank_by is None,
        "sets": [
            {"set": name, "methods": _describe(own, (), settings.metrics)} | _compare(own, settings)
            for name, own in _data_sets(rows, cases, settings.by, len(kinds) > 1).items()
        ],
        "renamed": roster.renamed,
        "skipped": [str(path) for path in roster.skipped],
    }
    titles = {metric.name: metric.title for metric in settings.metrics}
    for part in [*summary["sets"], summary]:
        part["answer"] = answer(part, summary, titles, settings.anchor)
    return summary | {"notes": notes(summary, rows)}


def _data_sets(
    rows: Sequence[Entry], cases: Sequence[Case], by: str | None, by_score: bool
) -> dict[str, list[Entry]]:
    labels = name_sets([case.names | case.columns for case in cases], by) if cases else None
    sets: dict[str, list[Entry]] = defaultdict(list)
    for index, row in enumerate(rows if labels or by_score else ()):
        parts = [labels[index]] if labels else []
        sets[", ".join(parts + [f"{row['features']} score"] * by_score)].append(row)
    return sets


def _compare(rows: Sequence[Entry], settings: Settings) -> Entry:
    """The ranking, curves and BD-rates of rows that may be averaged."""
    metrics, anchor = settings.metrics, settings.anchor
    by = next((each for each in metrics if each.name == settings.rank_by), metrics[0])
    signs, codecs = {each.name: each.sign for each in metrics}, find_curves(rows, bool(anchor))
    lone = off_curves(rows, codecs)
    return rank(rows, metrics, by, settings.waived) | {
        **mean_curves(codecs, lone, list(signs)),
        "bd_rate": [] if anchor is None else bd_rates(codecs | lone, anchor, signs),
    }


def _describe(
    rows: Sequence[Entry], methods: Iterable[str], metrics: Sequence[Metric]
) -> list[Entry]:
    """An entry for each method that has rows, and for the other `methods` too."""
    by_method: dict[str, list[Entry]] = {method: [] for method in methods}
    for row in rows:
        by_method.setdefault(row["method"], []).append(row)
    return [{"method": method} | _means(own, metrics) for method, own in by_method.items()]


def _means(rows: list[Entry], metrics: Sequence[Metric]) -> Entry:
    is_mixed = len({row["features"] for row in rows}) > 1
    means: Entry = {"mean_ssim": None}
    for metric in metrics:
        name = metric.name
        # One exact copy would make the mean PSNR infinite, and hide all the others.
        finite = [row for row in rows if row[name] != math.inf]
        values = [] if is_mixed and metric is metrics[0] else [row[name] for row in finite]
        test = student(values, (row["group"] for row in finite), *metric.limits)
        mean = math.inf if rows and not finite else test.mean
        means |= {f"mean_{name}": mean, f"{name}_low": test.low, f"{name}_high": test.high}
    channels = {len(row.get("channel_rp2", ())) for row in rows}
    if len(channels) == 1 and "channel_rp2" in rows[0] and not is_mixed:
        means["mean_channel_rp2"] = np.mean([row["channel_rp2"] for row in rows], axis=0).tolist()
    worst = heapq.nsmallest(WORST_CASES, rows, key=lambda row: row["rp2"])
    return {
        "pairs": len(rows),
        "flagged": sum(bool(row["flags"]) for row in rows),
        "identical": sum(row["psnr"] == math.inf for row in rows),
        **means,
        "mean_bpp": student([row["bpp"] for row in rows], range(len(rows))).mean,
        "worst": [{key: row[key] for key in ("ref", "dist", "rp2")} for row in worst],
    }
