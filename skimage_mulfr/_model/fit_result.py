"""The result of `fit_mulfr`: estimates, their intervals, and values for given rows."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .intervals import critical_value, logit_interval
from .stats import SufficientStats, as_table

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False, repr=False)
class MulfrFit:
    """A fitted line Y = α + βX with one slope and p intercepts; see `fit_mulfr`.

    Attributes
    ----------
    slope : float
        β, shared by all columns.
    intercept : (p,) ndarray
        α, one value for each column.
    error_variance : float
        σ², the variance of the errors in x. That in y is `error_ratio` times as large.
    r2 : float
        R_p² of x and y / √λ, in [0, 1].
    covariance : (p + 1, p + 1) ndarray
        Of the intercepts, then the slope.
    error_ratio : float
        λ, as given.
    method : {"corrected", "published"}
        As given.
    df : float
        The degrees of freedom of the intervals; infinite for ``"published"``.
    stats : SufficientStats
        The means and centred sums of the tables.
    """

    slope: float
    error_variance: float
    r2: float
    error_ratio: float
    method: str
    df: float
    stats: SufficientStats
    _slope_variance: float
    # Of the line's height at the mean of x, which is uncorrelated with the slope.
    _height_variance: float
    # On the logit scale, but on the plain scale for "published".
    _r2_error: float

    @property
    def intercept(self) -> Floats:
        return self.stats.mean_y - self.slope * self.stats.mean_x

    @property
    def covariance(self) -> Floats:
        lever = np.append(-self.stats.mean_x, 1.0)
        heights = np.append(np.full(len(lever) - 1, self._height_variance), 0.0)
        return self._slope_variance * np.outer(lever, lever) + np.diag(heights)

    def slope_interval(self, confidence_level: float = 0.95) -> tuple[float, float]:
        """Return a confidence interval for the slope.

        Parameters
        ----------
        confidence_level : float, optional
            The chance that the interval holds the true value, strictly between 0 and 1.

        Returns
        -------
        low, high : float
            Its ends.
        """
        reach = critical_value(confidence_level, self.df) * math.sqrt(self._slope_variance)
        return self.slope - reach, self.slope + reach

    def intercept_interval(self, confidence_level: float = 0.95) -> tuple[Floats, Floats]:
        """Return a confidence interval for each intercept.

        Parameters
        ----------
        confidence_level : float, optional
            The chance that each interval, alone, holds the true value, strictly between 0 and 1.

        Returns
        -------
        low, high : (p,) ndarray
            Their ends.
        """
        variance = self._height_variance + self.stats.mean_x**2 * self._slope_variance
        reach = critical_value(confidence_level, self.df) * np.sqrt(variance)
        return self.intercept - reach, self.intercept + reach

    def r2_interval(self, confidence_level: float = 0.95) -> tuple[float, float]:
        """Return a confidence interval for the share of y's expected spread that is not error.

        Parameters
        ----------
        confidence_level : float, optional
            The chance that the interval holds the true value, strictly between 0 and 1.

        Returns
        -------
        low, high : float
            Its ends. They lie within [0, 1], except with ``method="published"``.
        """
        if self.method == "published":
            reach = critical_value(confidence_level, self.df) * self._r2_error
            return self.r2 - reach, self.r2 + reach
        return logit_interval(self.r2, self._r2_error, self.df, confidence_level)

    def residuals(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """Return y − α − βx for any rows.

        Parameters
        ----------
        x, y : (k, p) array_like, or (k,) if p is 1
            Observed rows, which need not be those of the fit.

        Returns
        -------
        ndarray
            The residuals, in the shape of `y`. NaN stays NaN.

        Raises
        ------
        ValueError
            Unless `x` and `y` both have the shape (k, p), or (k,) if p is 1.
        """
        rows_x, rows_y = as_table(x, "x"), as_table(y, "y")
        columns = self.stats.mean_x.size
        if rows_x.shape != rows_y.shape or rows_x.shape[1] != columns:
            raise ValueError(
                f"x and y must both have shape (k, {columns}), like the fitted tables, not "
                f"{np.shape(x)} and {np.shape(y)}. Pass a single row as [row]."
            )
        misses = (rows_y - self.stats.mean_y) - self.slope * (rows_x - self.stats.mean_x)
        return misses.reshape(np.shape(y))

    def fitted_values(self, x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        """Return the likeliest true values of any rows: their nearest points on the line.

        Parameters
        ----------
        x, y : (k, p) array_like, or (k,) if p is 1
            Observed rows, which need not be those of the fit.

        Returns
        -------
        X, Y : ndarray
            The true values, in the shapes of `x` and `y`.

        Examples
        --------
        >>> from skimage_mulfr import fit_mulfr
        >>> fit_mulfr([0, 1, 2], [0, 1, 2]).fitted_values([0], [2])
        (array([1.]), array([1.]))
        """
        pull = self.residuals(x, y) / (self.error_ratio + self.slope**2)
        return (
            np.asarray(x, float) + self.slope * pull.reshape(np.shape(x)),
            np.asarray(y, float) - self.error_ratio * pull,
        )

    def __repr__(self) -> str:
        def with_interval(value: float, interval: tuple[float, float]) -> str:
            # Enough digits to tell the ends apart.
            low, high = interval
            ratio = abs(value) / (high - low) if high > low else 1.0
            digits = min(15, max(4, 3 + int(math.log10(max(ratio, 1.0)))))
            return f"{value:.{digits}g}  (95%: {low:.{digits}g} to {high:.{digits}g})"

        intercept = np.array2string(
            self.intercept, threshold=8, formatter={"float_kind": "{:.4g}".format}
        )
        return (
            f"MulfrFit(n={self.stats.weight:.0f}, p={self.stats.mean_x.size}, "
            f"error_ratio={self.error_ratio:g}, method={self.method!r})\n"
            f"  slope           {with_interval(self.slope, self.slope_interval())}\n"
            f"  intercept       {intercept}\n"
            f"  error_variance  {self.error_variance:.4g}\n"
            f"  r2              {with_interval(self.r2, self.r2_interval())}"
        )
