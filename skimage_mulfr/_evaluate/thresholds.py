"""Lower limits that every pair must reach."""

import math
from collections.abc import Iterable, Mapping

from .._definition.errors import Keyword, OptionError
from .._report.results import Entry, is_flagged, is_flat
from .metrics import offered


def check_limits(given: Iterable[tuple[str, float | str]]) -> dict[str, float]:
    """Return the strictest limit of each metric."""
    bounded = {"rp2": True, "rp2_min": True} | {m.name: m.bounded for m in offered()}
    limits: dict[str, float] = {}
    for metric, limit in given:
        if metric not in bounded:
            raise ValueError(f"A threshold is for one of {', '.join(bounded)}, not {metric!r}.")
        if isinstance(limit, str) or math.isnan(limit):
            raise OptionError(Keyword("fail_under"), f" for {metric} is not a number: {limit!r}.")
        if bounded[metric] and not 0 <= limit <= 1:
            raise ValueError(
                f"A threshold for {metric} lies between 0 and 1, not at {limit:g}. "
                "For decibels, name the metric: psnr."
            )
        limits[metric] = max(float(limit), limits.get(metric, -math.inf))
    return limits


def find_failures(
    rows: Iterable[Entry], limits: Mapping[str, float], allow_gain_shift: bool
) -> list[Entry]:
    """Return one entry for each pair that misses a limit, with all its reasons."""
    flags_count = not allow_gain_shift and any(metric.startswith("rp2") for metric in limits)
    failures = []
    for row in rows:
        if is_flat(row):
            continue
        # A still picture is its own worst frame.
        values = {"rp2_min": row["rp2"]} | row
        reasons = [
            f"{metric} could not be computed"
            if values[metric] is None
            else f"{metric} {values[metric]:.5f} is under {limit:g}"
            for metric, limit in limits.items()
            if values[metric] is None or not values[metric] >= limit
        ]
        if flags_count and is_flagged(row):
            reasons += [_flag_reason(row, flag) for flag in row["flags"]]
        if reasons:
            names = {key: row[key] for key in ("ref", "dist", "method")}
            failures.append(names | {"reasons": reasons})
    return failures


def _flag_reason(row: Entry, flag: str) -> str:
    if flag == "gain":
        return f"contrast gain is {row['contrast_gain']:.3f}"
    return f"brightness is shifted by {row['brightness_shift']:+.4g}"
