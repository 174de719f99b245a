"""Fit the MULFR model to two tables.

Dividing y by √λ makes the errors in x and y equally large, so every formula here is for
λ = 1. Only the slope and the variances are scaled back.
"""

import math
from numbers import Real
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .fit_result import MulfrFit
from .line import direction
from .stats import SufficientStats, as_table

# A correlation below this is the rounding of its sum.
_NO_CORRELATION = 1e-15


class _Cloud(NamedTuple):
    """The centred tables, seen along and across the fitted line."""

    slope: float
    signal: float  # the sum of squares along the line, less that across it
    across: float  # the sum of squared distances from the line

    @property
    def stretch(self) -> float:
        return 1 + self.slope**2

    @property
    def r2(self) -> float:
        explained = self.signal * (self.slope**2 / self.stretch)
        return explained / (explained + self.across) if explained else 0.0


class _Errors(NamedTuple):
    """What the two methods disagree on."""

    error_variance: float
    slope_variance: float
    height_variance: float
    r2_error: float
    df: float


def fit_mulfr(
    x: ArrayLike,
    y: ArrayLike,
    *,
    error_ratio: float = 1.0,
    method: Literal["corrected", "published"] = "corrected",
) -> MulfrFit:
    """Fit Y = α + βX, with one slope for all columns, when both tables are measured with error.

    Parameters
    ----------
    x, y : (n, p) or (n,) array_like
        The observations: true values plus independent normal errors, equally large in
        every row and column.
    error_ratio : float, optional
        λ, the known variance of the errors in `y` over that in `x`.
    method : {"corrected", "published"}, optional
        ``"published"`` gives the error variance, covariance and intervals of Results 3, 5
        and 9 of [1]_. Those intervals miss their stated level, so use it only to reproduce
        that text. Slope, intercepts and `r2` are the same.

    Returns
    -------
    MulfrFit
        The estimates, with methods for intervals, residuals and fitted true values.
        A perfect fit has intervals of no width. A horizontal line has an `r2` of 0.

    Raises
    ------
    ValueError
        If the shapes differ, there are fewer than 3 rows, a value is not finite, an option
        is invalid, or the best line is vertical or not unique.

    References
    ----------
    .. [1] "Multidimensional Unreplicated Linear Functional Relationship Model with Single Slope
           and Its Coefficient of Determination", Chapter 4 of a thesis. Section 4.1 has the
           model and its estimates, and Section 4.3 has R_p².

    Examples
    --------
    >>> fit = fit_mulfr([0.1, 0.9, 2.1, 2.9, 4.0], [1.0, 3.1, 4.9, 7.1, 8.9])
    >>> round(fit.slope, 2), [round(end, 2) for end in fit.slope_interval()]
    (2.02, [1.69, 2.36])
    """
    if method not in ("corrected", "published"):
        raise ValueError(f"method must be 'corrected' or 'published', not {method!r}.")
    if not isinstance(error_ratio, Real) or not 0 < error_ratio < math.inf:
        raise ValueError(
            "error_ratio, the variance of y's errors over that of x's, must be a positive "
            f"finite number, not {error_ratio!r}."
        )
    ratio, root = float(error_ratio), math.sqrt(error_ratio)
    x, y = as_table(x, "x"), as_table(y, "y")
    n, p = x.shape
    if n < 3 or p < 1:
        raise ValueError(
            f"A fit needs at least 3 rows and 1 column, but x has shape {x.shape}. "
            "Put one observation in each row."
        )
    with np.errstate(over="ignore", invalid="ignore"):
        stats = SufficientStats.from_tables(x, y)
    slope, signal = _best_line(stats, ratio)
    # From the sums alone this would cancel to nothing on a tight fit.
    misses = (y - stats.mean_y) / root - slope * (x - stats.mean_x)
    misses -= misses.mean(axis=0)  # the rounding of large means
    cloud = _Cloud(slope, signal, float(np.square(misses / math.hypot(1, slope)).sum()))
    errors = (_published if method == "published" else _corrected)(cloud, n, p)
    for sums in (stats.mean_x, stats.mean_y, stats.sxx, stats.syy, stats.sxy):
        sums.flags.writeable = False
    return MulfrFit(
        slope=slope * root,
        error_variance=errors.error_variance,
        r2=cloud.r2,
        error_ratio=ratio,
        method=method,
        df=errors.df,
        stats=stats,
        _slope_variance=errors.slope_variance * ratio,
        _height_variance=errors.height_variance * ratio,
        _r2_error=errors.r2_error,
    )


def _best_line(stats: SufficientStats, ratio: float) -> tuple[float, float]:
    """Return the slope and the signal of `_Cloud`."""
    sxx, syy = float(stats.sxx.sum()), float(stats.syy.sum()) / ratio
    if not 1e-290 < sxx + syy < 1e290:
        raise ValueError(
            "x and y are both constant, or their spread is too small or large to square in "
            "float64. Give rows that differ, in units that keep the spread within 1e±140."
        )
    sxy = float(stats.sxy.sum()) / math.sqrt(ratio)
    if abs(sxy) <= _NO_CORRELATION * math.sqrt(sxx) * math.sqrt(syy):
        sxy = 0.0
    signal = math.hypot(syy - sxx, 2 * sxy)
    if signal <= _NO_CORRELATION * (sxx + syy):
        raise ValueError(
            "x and y are uncorrelated (Sxy = 0) and equally spread, so every line through "
            "the means fits alike. Check that their rows correspond."
        )
    run, rise = direction(sxx, syy, sxy)
    if abs(run) <= 1e-75 * abs(rise):
        raise ValueError(
            "The best line is vertical: x is constant, or uncorrelated with y (Sxy = 0) and "
            "less spread. Exchange x and y, and invert error_ratio, to fit it with slope 0."
        )
    return rise / run, signal


def _corrected(cloud: _Cloud, n: int, p: int) -> _Errors:
    m = (n - 1) * p
    variance = cloud.across / (m - 1)
    noise = variance / cloud.signal
    angle_variance = noise + m * noise**2
    # logit(r2) = log(sin²(angle) · signal / across). The angle and the sums along and across
    # the line are uncorrelated, so the delta method is a sum of positive terms.
    from_angle = 4 * angle_variance / cloud.slope**2 if cloud.r2 else math.inf
    from_along = 4 * noise + 2 * m * noise**2
    from_across = 2 * m * (noise + 1 / (m - 1)) ** 2
    return _Errors(
        error_variance=variance,
        slope_variance=cloud.stretch**2 * angle_variance,
        height_variance=cloud.stretch * variance / n,
        r2_error=math.sqrt(from_angle + from_along + from_across),
        df=m - 1,
    )


def _published(cloud: _Cloud, n: int, p: int) -> _Errors:
    """Return Results 3, 5 and 9 of the reference in `fit_mulfr`, as printed."""
    variance = cloud.across / (p * (n - 2))
    # Result 5 is ordinary regression on the fitted true X, with its inverses multiplied out.
    fitted_spread = (cloud.signal + cloud.across) / cloud.stretch
    slope_variance = variance / fitted_spread
    # Result 9 scales the slope's interval by Sxy / Syy, which is r2 / slope.
    r2_error = math.sqrt(slope_variance) * cloud.r2 / abs(cloud.slope) if cloud.r2 else 0.0
    return _Errors(variance, slope_variance, variance / n, r2_error, df=math.inf)
