"""Student intervals, shared by the fit of tables and the jackknives of images and pairs."""

import math
from numbers import Real
from typing import Literal

import numpy as np
import scipy
from numpy.typing import ArrayLike

Scale = Literal["linear", "logit", "log", "fisher"]
_TRANSFORMS = {
    "linear": (np.positive, np.positive),
    "log": (np.log, np.exp),
    "fisher": (np.arctanh, np.tanh),
}


def check_probability(value: float, name: str) -> float:
    """Return `value` as a float if it lies strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < value < 1:
        raise ValueError(
            f"{name} must be a number strictly between 0 and 1 (0.95 for 95%), not {value!r}."
        )
    return float(value)


def critical_value(confidence_level: float, df: float) -> float:
    """Return the half-width of a two-sided Student interval, in standard errors.

    ``df=math.inf`` gives that of the normal distribution.

    Examples
    --------
    >>> round(critical_value(0.95, 15), 3)
    2.131
    """
    tail = (1 - check_probability(confidence_level, "confidence_level")) / 2
    if not df > 0:
        raise ValueError(f"An interval needs degrees of freedom above 0, not {df}.")
    # The lower tail keeps its digits at levels near 1.
    return -float(scipy.special.stdtrit(df, tail))


def jackknife_error(left_out: ArrayLike) -> float:
    """Return the standard error of an estimate, from its values with each group left out."""
    values = np.asarray(left_out)
    return math.sqrt((len(values) - 1) * values.var())


def logit_interval(
    estimate: float, logit_error: float, df: float, confidence_level: float
) -> tuple[float, float]:
    """Return an interval within [0, 1], from the standard error of the estimate's logit.

    An infinite error gives (0, 1). Otherwise an estimate of 0 or 1 is its own interval.

    Examples
    --------
    >>> [round(end, 3) for end in logit_interval(0.9, 0.5, 15, 0.95)]
    [0.756, 0.963]
    """
    reach = critical_value(confidence_level, df) * logit_error
    if reach == float("inf"):
        return 0.0, 1.0
    centre = scipy.special.logit(estimate)
    low, high = scipy.special.expit([centre - reach, centre + reach])
    # The round trip through the logit must not push the estimate out of a narrow interval.
    return float(min(low, estimate)), float(max(high, estimate))


def jackknife_interval(
    estimate: float, error: float, df: float, confidence_level: float, scale: Scale = "linear"
) -> tuple[float, float]:
    """Return the interval of `estimate`, from its standard `error` on a transformed `scale`."""
    if scale == "logit":
        return logit_interval(estimate, error, df, confidence_level)
    forward, back = _TRANSFORMS[scale]
    reach = critical_value(confidence_level, df) * error
    return float(back(forward(estimate) - reach)), float(back(forward(estimate) + reach))
