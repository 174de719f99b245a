"""Intervals that leave out one group of pairs at a time.

A percentile bootstrap is far too narrow with few groups. The jackknife with Student's t widens
as it should, and needs no seed. For means it is then stretched towards a likely long tail.
"""

import math
from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._model.intervals import Scale, critical_value, jackknife_error, jackknife_interval

CONFIDENCE_LEVEL = 0.95
# How far a mean's interval stretches for relative spread and for skewness. Both were chosen by
# simulation: `benchmarks/dataset_coverage.py` shows what they give.
SPREAD_STRETCH, SKEW_STRETCH = 7.0, 1.5
# A lead's interval is this much longer at both ends. Otherwise equal methods, of which one is
# mostly a little ahead and now and then far behind, had a clear lead in up to 9% of data sets.
LEAD_STRETCH = 0.2
# Groups that differ by less than this agree, up to rounding.
_ROUNDING = 1e-14

Floats = NDArray[np.float64]
Interval = tuple[float, float] | tuple[None, None]


def group_numbers(labels: Iterable[Hashable]) -> NDArray[np.intp]:
    """Number the distinct labels from 0, in order of appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], dtype=np.intp)


def group_interval(
    estimate: float, left_out: ArrayLike, sizes: NDArray[np.intp], scale: Scale
) -> Interval:
    """Return the interval of `estimate`, given its value without each group, and their `sizes`.

    Both ends are None where the groups say nothing of the spread: when they all agree, or when
    the statistic is undefined without one of them.
    """
    forward = {"log": np.log, "fisher": np.arctanh}.get(scale, np.positive)
    with np.errstate(all="ignore"):
        error = jackknife_error(forward(left_out))
        if not (np.isfinite(forward(estimate)) and _ROUNDING < error < math.inf):
            return None, None
        return jackknife_interval(estimate, error, _degrees(sizes), CONFIDENCE_LEVEL, scale)


def score_interval(scores: ArrayLike, groups: NDArray[np.intp]) -> Interval:
    """Return the interval of the mean of `scores` from 0 to 1, whose `group_numbers` are `groups`.

    Examples
    --------
    >>> score_interval([0.97, 0.98, 0.99], group_numbers("aaa"))
    (None, None)
    >>> [round(end, 3) for end in score_interval([0.97, 0.98, 0.99] * 2, group_numbers("abcdef"))]
    [0.959, 0.989]
    """
    scores = np.asarray(scores, dtype=float)
    if len(sizes := np.bincount(groups)) < 2:
        return None, None
    means = np.bincount(groups, scores) / sizes
    # Scores near 1 can only stray far downwards, those near 0 upwards, and middling ones not far.
    spread = _relative_error(means, sizes) - _relative_error(1 - means, sizes)
    return _stretched(means, sizes, spread, (0.0, 1.0))


def lead_interval(leads: ArrayLike, groups: NDArray[np.intp], limit: float = 1.0) -> Interval:
    """Return the interval of the mean of paired differences, which lie within ±`limit`."""
    leads = np.asarray(leads, dtype=float)
    if len(sizes := np.bincount(groups)) < 2:
        return None, None
    means = np.bincount(groups, leads) / sizes
    # Methods differ most on the hardest pictures, so a lead's long tail points away from 0.
    spread = math.copysign(_relative_error(np.abs(means), sizes), leads.mean())
    return _stretched(means, sizes, spread, (-limit, limit), 1 + LEAD_STRETCH)


def _stretched(
    means: Floats,
    sizes: NDArray[np.intp],
    spread: float,
    limits: tuple[float, float],
    least: float = 1,
) -> Interval:
    """Student's interval for the mean of all pairs, with each end moved out for a long tail.

    A small sample often misses the few hard pictures that weigh on the true mean, and then looks
    both better and steadier than the truth. Its own skewness cannot tell, but a wide relative
    spread of positive quantities does foretell a tail. Both stretches fade as groups are added.
    The sign of `spread` says which end it moves.
    """
    mean, left_out = _means_without_each(means, sizes)
    if not (error := jackknife_error(left_out)) > _ROUNDING:
        return None, None
    pulls = left_out.mean() - left_out
    skew = np.sum(pulls**3) / np.sum(pulls**2) ** 1.5
    reach = critical_value(CONFIDENCE_LEVEL, _degrees(sizes)) * error
    down, up = (
        reach
        * (least + SPREAD_STRETCH * max(side * spread, 0) + SKEW_STRETCH * max(side * skew, 0))
        for side in (-1, 1)
    )
    return float(max(mean - down, limits[0])), float(min(mean + up, limits[1]))


def _relative_error(means: Floats, sizes: NDArray[np.intp]) -> float:
    mean, left_out = _means_without_each(means, sizes)
    return jackknife_error(left_out) / mean if mean > 0 else 0.0


def _means_without_each(means: Floats, sizes: NDArray[np.intp]) -> tuple[float, Floats]:
    """From the groups' means, return the mean of all pairs, and that without each group."""
    sums, count = means * sizes, sizes.sum()
    return sums.sum() / count, (sums.sum() - sums) / (count - sizes)


def _degrees(sizes: NDArray[np.intp]) -> float:
    # One large group among small ones is worth little more than one: Kish's effective number.
    return max(1.0, sizes.sum() ** 2 / np.sum(sizes**2) - 1)
