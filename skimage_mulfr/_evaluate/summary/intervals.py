"""Student's intervals over groups of pairs.

The standard error is the jackknife's, with one group left out at a time. For groups of equal size
that is exactly `scipy.stats.ttest_1samp` on the groups' means, without its slow import.
"""

import math
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from ..._model.intervals import Scale, critical_value, jackknife_error, jackknife_interval

CONFIDENCE_LEVEL = 0.95
# How likely `groups_needed` are to show a lead that is as large as it seems.
POWER = 0.8
# Groups that differ by less than this agree, up to rounding.
_ROUNDING = 1e-14

Floats = NDArray[np.float64]
Interval = tuple[float, float] | tuple[None, None]


class MeanTest(NamedTuple):
    """A mean, its interval, and the two-sided test that it is 0. What is unknown is None."""

    mean: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    groups_needed: int | None = None

    def named(self, key: str) -> dict[str, float | None]:
        """Return the mean and the ends, as `key`, ``{key}_low`` and ``{key}_high``."""
        return {key: self.mean, f"{key}_low": self.low, f"{key}_high": self.high}


def group_numbers(labels: Iterable[Hashable]) -> NDArray[np.intp]:
    """Number the distinct labels from 0, in order of appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], dtype=np.intp)


def student(
    values: ArrayLike, labels: Iterable[Hashable], least: float = -math.inf, most: float = math.inf
) -> MeanTest:
    """Test the mean of `values`, whose groups are `labels`. The ends are cut to the limits.

    Examples
    --------
    >>> [round(each, 3) for each in student([1.0, 2.0, 4.0], "abc")]
    [2.333, -1.461, 6.128, 0.118, 6]
    >>> student([1.0, 2.0], "aa").low is None
    True
    """
    values, groups = np.asarray(values, dtype=float), group_numbers(labels)
    if not (len(values) and np.isfinite(values).all()):
        return MeanTest()
    mean, sizes = float(values.mean()), np.bincount(groups)
    if len(sizes) < 2:
        return MeanTest(mean)
    error = jackknife_error(np.bincount(groups, mean - values) / (len(values) - sizes))
    reach = critical_value(CONFIDENCE_LEVEL, _degrees(sizes)) * error
    ends = max(mean - reach, min(least, mean)), min(mean + reach, most)
    if not mean:
        return MeanTest(mean, *ends, 1.0)
    p_value = 2 * scipy.special.stdtr(_degrees(sizes), -abs(mean) / error) if error else 0.0
    # Guenther (1981), Sample size formulas for normal theory T tests.
    z, z_power = scipy.special.ndtri([(1 + CONFIDENCE_LEVEL) / 2, POWER])
    needed = len(sizes) * ((z + z_power) * error / mean) ** 2 + z**2 / 2
    return MeanTest(mean, *ends, float(p_value), math.ceil(needed))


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


def _degrees(sizes: NDArray[np.intp]) -> float:
    # One large group among small ones is worth little more than one: Kish's effective number.
    return max(1.0, sizes.sum() ** 2 / np.sum(sizes**2) - 1)
