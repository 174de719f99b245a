"""Measure a checked call, refuse what the measurement shows to be unusable, and score it."""

import math
from typing import Any

import numpy as np

from .._definition import values
from .._definition.pair import Measurement, Request
from .._definition.rules import Verdict, judge
from .comparison import MIN_WINDOWS, Comparison


def measure(job: Comparison, request: Request, least_windows: int = MIN_WINDOWS) -> Measurement:
    """Return finite moments of enough windows, or raise ValueError."""
    executor = job.backend
    found = executor.measure(job.pair, request)
    if executor.traced:
        return found
    sxx, syy, totals = map(executor.concrete, (found.moments.sxx, found.moments.syy, found.totals))
    # The greatest is NaN if any is, and `argmax` is far quicker than `max` on few numbers.
    if not math.isfinite(sxx.item(sxx.argmax()) + syy.item(syy.argmax())):
        values.refuse_not_finite(job.pair, job.backend.survey)
    windows = totals[:, 0]
    if windows[item := int(windows.argmin())] < least_windows:
        where = "" if job.axes.batch is None else f" in item {item}"
        raise ValueError(
            f"A fit needs at least {least_windows} windows with valid pixels, and there are "
            f"{windows[item]:.0f}{where}. Use a larger mask or a smaller window; scattered "
            "pixels without valid neighbours need window=1."
        )
    return found


def verdict_of(job: Comparison, found: Measurement, symmetric: bool) -> Verdict:
    """Return the final verdict: floats for one NumPy item, else arrays."""
    xp = job.backend.small_xp
    verdict = judge(found.moments, job.columns, bool(symmetric), xp)
    if xp is not np:
        return _without_branches(job, found, verdict)
    if verdict.flat is False or not np.any(verdict.flat):
        return verdict
    equal = values.equal_items(job.pair, job.backend.survey)
    score = np.where(verdict.flat & equal, 1.0, verdict.score)
    return verdict._replace(score=score.item() if job.pair.items == 1 else score)


def _without_branches(job: Comparison, found: Measurement, verdict: Verdict) -> Verdict:
    """Settle flat items by arithmetic. What could not be refused scores NaN."""
    xp = job.backend.xp
    equal = job.backend.floats(job.pair).equal(xp)
    score = xp.where(verdict.flat & equal, 1.0, verdict.score)
    finite = xp.all(xp.isfinite(found.moments.sxx + found.moments.syy), axis=1)
    usable = finite & (found.totals[:, 0] >= MIN_WINDOWS)
    return verdict._replace(score=xp.where(usable, score, math.nan))


def shaped_score(job: Comparison, score: Any) -> Any:
    """Return scores as the user expects them: an array for a batch, otherwise one number."""
    if job.backend.small_xp is np:
        return score if job.axes.batch is None else np.atleast_1d(score)
    return score[0] if job.axes.batch is None else score
