"""Intervals that leave out one group of pairs at a time.

A percentile bootstrap is far too narrow with few groups. The jackknife with Student's t widens
as it should, and needs no seed.
"""

import math
from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._model.intervals import Scale, jackknife_error, jackknife_interval

CONFIDENCE_LEVEL = 0.95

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
    # One large group among small ones is worth little more than one: Kish's effective number.
    df = max(1.0, sizes.sum() ** 2 / np.sum(sizes**2) - 1)
    forward = {"log": np.log, "fisher": np.arctanh}.get(scale, np.positive)
    with np.errstate(all="ignore"):
        error = jackknife_error(forward(left_out))
        if not (np.isfinite(forward(estimate)) and 1e-14 < error < math.inf):
            return None, None
        if scale == "logit":
            # The delta method, as a mean can be exactly 1 once its only damaged group is gone.
            error /= estimate * (1 - estimate)
        return jackknife_interval(estimate, error, df, CONFIDENCE_LEVEL, scale)


def mean_interval(values: ArrayLike, groups: NDArray[np.intp], scale: Scale) -> Interval:
    """Return the interval of the mean of `values`, whose `group_numbers` are `groups`.

    Examples
    --------
    >>> mean_interval([1.0, 2.0, 3.0], group_numbers("aaa"), "linear")
    (None, None)
    >>> [round(end, 2) for end in mean_interval([1.0, 2.0, 3.0], group_numbers("abc"), "linear")]
    [-0.48, 4.48]
    """
    values = np.asarray(values, dtype=float)
    sizes = np.bincount(groups)
    if len(sizes) < 2:
        return None, None
    left_out = (values.sum() - np.bincount(groups, values)) / (len(values) - sizes)
    return group_interval(float(values.mean()), left_out, sizes, scale)
