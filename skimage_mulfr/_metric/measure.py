"""Measure a checked call, refuse what the measurement shows to be unusable, and score it."""

import math

import numpy as np

from .._windows.pair import Measurement, Request
from . import values
from .inputs import MIN_WINDOWS, Job
from .score import Verdict, judge


def measure(job: Job, request: Request, least_windows: int = MIN_WINDOWS) -> Measurement:
    """Return finite moments of enough windows, or raise ValueError."""
    found = job.executor.measure(job.pair, request)
    moments, windows = found.moments, found.totals[:, 0]
    if not math.isfinite(moments.sxx.max()) or not math.isfinite(moments.syy.max()):
        values.refuse_not_finite(job.pair, job.executor.survey)
    if windows[item := int(windows.argmin())] < least_windows:
        where = "" if job.axes.batch is None else f" in item {item}"
        raise ValueError(
            f"A fit needs at least {least_windows} windows with valid pixels, and there are "
            f"{windows[item]:.0f}{where}. Use a larger mask or a smaller window; scattered "
            "pixels without valid neighbours need window=1."
        )
    return found


def verdict_of(job: Job, found: Measurement, symmetric: bool) -> Verdict:
    """Return the final verdict: floats for one item, else arrays."""
    verdict = judge(found.moments, job.columns, bool(symmetric))
    if verdict.flat is False or not np.any(verdict.flat):
        return verdict
    equal = values.equal_items(job.pair, job.executor.survey)
    score = np.where(verdict.flat & equal, 1.0, verdict.score)
    return verdict._replace(score=score.item() if job.pair.items == 1 else score)
