"""The verdict: each pair's columns against the limits of the run."""

import math
from collections.abc import Iterable, Sequence

from ..._definition.errors import Keyword, OptionError
from ..._report.results import Entry
from ..metrics.table import METRICS, Metric
from ..settings import Settings
from .table import CHECKS

# The score of the worst frame, and their fifth percentile. A still picture is its only frame.
_OF_FRAMES = ("rp2_min", "rp2_p5")


def check_limits(
    given: Iterable[tuple[str, float | str]], metrics: Sequence[Metric]
) -> dict[str, float]:
    """Return the strictest limit of each column."""
    bounded = {m.name: m.bounded for m in [*METRICS, *metrics]} | dict.fromkeys(_OF_FRAMES, True)
    bounded |= {check.column: check.sign > 0 for check in CHECKS}
    ceilings = {check.column for check in CHECKS if check.sign < 0}
    limits: dict[str, float] = {}
    for name, limit in given:
        if name not in bounded:
            raise ValueError(f"A threshold is for one of {', '.join(bounded)}, not {name!r}.")
        if isinstance(limit, str) or math.isnan(limit):
            raise OptionError(Keyword("fail_under"), f" for {name} is not a number: {limit!r}.")
        if bounded[name] and not 0 <= limit <= 1:
            raise ValueError(
                f"A threshold for {name} lies between 0 and 1, not at {limit:g}. "
                "For decibels, name the metric: psnr."
            )
        limits[name] = (min if name in ceilings else max)(float(limit), limits.get(name, limit))
    return limits


def flags_of(row: Entry, settings: Settings) -> Entry:
    """Return the columns that name the checks which a row misses, and say what each found."""
    found = {}
    for check in CHECKS:
        if miss := _miss(check.column, row[check.column], settings.limit_of(check), check.sign):
            found[check.name] = f"{check.finding(row)} ({miss})"
    return {"flags": list(found), "findings": list(found.values())}


def missed_limits(row: Entry, settings: Settings) -> list[str]:
    """Return the limits on metrics that a row misses, but not on one of unknown direction."""
    signs = {metric.name: metric.sign for metric in settings.metrics} | dict.fromkeys(_OF_FRAMES, 1)
    reasons = []
    for name, limit in settings.limits.items():
        if name in signs and (miss := _miss(name, row.get(name, row["rp2"]), limit, signs[name])):
            is_frame = name == "rp2_min" and "frames" in row
            reasons.append(f"{miss} in frame {row['worst_frames'][0]}" if is_frame else miss)
    return reasons


def reasons_of(row: Entry, settings: Settings) -> list[str]:
    """Return why a row fails, and then the cause if one is known."""
    deciding = {check.name for check in CHECKS if settings.is_decided_by(check)}
    findings = zip(row["flags"], row["findings"], strict=True)
    reasons = missed_limits(row, settings) + [text for flag, text in findings if flag in deciding]
    return [*reasons, row["cause"]] if reasons and row["cause"] else reasons


def find_failures(rows: Iterable[Entry], settings: Settings) -> list[Entry]:
    """Return one entry for each pair that misses a limit, with all its reasons."""
    return [
        {key: row[key] for key in ("ref", "dist", "method")} | {"row": index, "reasons": reasons}
        for index, row in enumerate(rows)
        if (reasons := reasons_of(row, settings))
    ]


def _miss(name: str, value: float | None, limit: float, sign: int) -> str | None:
    if value is None:
        return f"{name} could not be computed"
    if sign * value >= sign * limit:
        return None
    return f"{name} {value:.5f} is {'under' if sign > 0 else 'over'} {limit:g}"
