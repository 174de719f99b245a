"""The likelihood-ratio test of a mean and a covariance together."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, special

from ._checks import Floats, finite_array
from ._noise import square_root


@dataclass(frozen=True, eq=False)
class MeanCovarianceResult:
    """The result of `mean_covariance_test` and `validate_estimator`.

    Attributes
    ----------
    statistic : float
        −2 log of the likelihood ratio.
    df : int
        r (r + 1) / 2 + r, for a covariance of rank r.
    pvalue : float
        Small if the samples contradict the mean or the covariance.
    samples : (n, k) ndarray
        What was tested; it shows which of the two is off.
    """

    statistic: float
    df: int
    pvalue: float
    samples: Floats = field(repr=False)


def mean_covariance_test(
    samples: ArrayLike, mean: ArrayLike, covariance: ArrayLike
) -> MeanCovarianceResult:
    """Test whether normal samples have the given mean and covariance.

    The p-value is from the statistic's large-sample chi-squared distribution, so it needs many
    more samples than dimensions.

    Parameters
    ----------
    samples : (n, k) or (n,) array_like
        Independent draws, one in each row.
    mean : (k,) array_like or float
        The mean under the null hypothesis.
    covariance : (k, k) array_like or float
        The covariance under it. If that is singular, the samples are projected orthogonally
        on its range, and what lies outside is not tested.

    Returns
    -------
    MeanCovarianceResult
        With `statistic`, `df` and `pvalue`.

    Raises
    ------
    ValueError
        If the shapes disagree, a value is not finite, `covariance` is zero or not positive
        semidefinite, or there are no more samples than its rank.

    References
    ----------
    .. [1] "Validating Image Analysis Algorithms", slides headed "Hypothesis Testing".

    Examples
    --------
    >>> samples = np.random.default_rng(0).normal(size=(1000, 2))
    >>> mean_covariance_test(samples, [0, 0], np.eye(2)).pvalue > 0.05
    True
    >>> mean_covariance_test(samples, [0, 0], np.eye(2) / 2).pvalue < 1e-30
    True
    """
    table = finite_array(samples, "samples")
    if table.ndim not in (1, 2):
        raise ValueError(f"samples must have shape (n, k) or (n,), not {table.shape}.")
    table = table.reshape(len(table), -1)
    centre, whiten = null_hypothesis(mean, covariance)
    n, rank = len(table), len(whiten)
    if table.shape[1] != centre.size:
        raise ValueError(
            f"samples has shape {table.shape}, but mean has {centre.size} values. "
            "Put one sample in each row."
        )
    if n <= rank:
        raise ValueError(f"A covariance of rank {rank} needs more than {rank} samples, not {n}.")

    white = (table - centre) @ whiten.T
    bias = white.mean(axis=0)
    # The trace and the log determinant, by the eigenvalues of the whitened scatter.
    ratios = np.linalg.svdvals(white - bias) ** 2 / n
    with np.errstate(divide="ignore"):
        statistic = float(n * (np.sum(ratios - 1 - np.log(ratios)) + bias @ bias))
    df = rank * (rank + 1) // 2 + rank
    return MeanCovarianceResult(statistic, df, float(special.chdtrc(df, statistic)), table)


def null_hypothesis(mean: ArrayLike, covariance: ArrayLike) -> tuple[Floats, Floats]:
    """Return the (k,) mean, and the (rank, k) matrix that whitens the covariance's range."""
    centre = finite_array(mean, "mean").ravel()
    matrix = np.atleast_2d(finite_array(covariance, "covariance"))
    if matrix.shape != (centre.size, centre.size):
        raise ValueError(
            f"covariance must have shape {(centre.size, centre.size)} for a mean of "
            f"{centre.size} values, not {np.shape(covariance)}. For variances use np.diag."
        )
    root = square_root(matrix, "covariance")
    if not root.any():
        raise ValueError("covariance is zero, which leaves no direction to test.")
    # With the large rows first, QR stays accurate for the small ones.
    order = np.argsort(-np.diag(matrix))
    q, r = np.linalg.qr(root[order][:, root.any(axis=0)])
    return centre, linalg.solve_triangular(r, q.T)[:, np.argsort(order)]
