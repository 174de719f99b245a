"""Limits that every pair must reach."""

import math
from collections.abc import Iterable, Mapping, Sequence

from .._definition.errors import Keyword, OptionError
from .._report.results import Entry
from .flags import TONE_FLAGS, explain
from .metrics import METRICS, Metric

_ON_RP2 = ("rp2", "rp2_min", "rp2_local")
_BY_PRESET = "with the perceptual preset, which a picture for viewing must pass in a mixed run too"


def check_limits(
    given: Iterable[tuple[str, float | str]], metrics: Sequence[Metric]
) -> dict[str, float]:
    """Return the strictest limit of each metric."""
    bounded = dict.fromkeys(_ON_RP2, True) | {m.name: m.bounded for m in [*METRICS, *metrics]}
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
    rows: Iterable[Entry],
    presets: Iterable[Entry | None],
    limits: Mapping[str, float],
    allow_gain_shift: bool,
    signs: Mapping[str, int],
) -> list[Entry]:
    """Return one entry for each pair that misses a limit, with all its reasons.

    A row's entry in `presets` must reach the limits on rp2 too, so that a picture for viewing
    does not pass merely because measurements have joined its run.
    """
    flags_count = any(metric.startswith("rp2") for metric in limits)
    allowed = TONE_FLAGS if allow_gain_shift else frozenset()
    failures = []
    for index, (row, preset) in enumerate(zip(rows, presets, strict=True)):
        misses = (_miss(row, name, limit, signs.get(name, 1)) for name, limit in limits.items())
        reasons = list(filter(None, misses))
        if preset is not None and not reasons:
            misses = (_miss(preset, name, limits[name], 1) for name in limits if name in _ON_RP2)
            reasons = [f"{miss} {_BY_PRESET}" for miss in misses if miss]
        if flags_count:
            # A limit on the worst region replaces the built-in one.
            reasons += _flag_reasons(row, allowed | ({"local"} if "rp2_local" in limits else set()))
        if reasons:
            names = {key: row[key] for key in ("ref", "dist", "method")}
            failures.append(names | {"row": index, "reasons": reasons})
    return failures


def _miss(row: Entry, metric: str, limit: float, sign: int) -> str | None:
    # A still picture is its own worst frame.
    value = row.get(metric, row["rp2"])
    if value is None:
        return f"{metric} could not be computed"
    where = f" at {row['local_place']}" if metric == "rp2_local" else ""
    if metric == "rp2_min" and "frames" in row:
        where = f" in frame {row['worst_frames'][0]}"
    if sign * value >= sign * limit:
        return None
    return f"{metric} {value:.5f} is {'under' if sign > 0 else 'over'} {limit:g}{where}"


def _flag_reasons(row: Entry, allowed: frozenset[str]) -> list[str]:
    found = dict(zip(row["flags"], row["findings"], strict=True))
    return explain({flag: text for flag, text in found.items() if flag not in allowed})
