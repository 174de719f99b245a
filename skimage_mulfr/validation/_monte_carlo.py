"""Test a predicted covariance by running the estimator on noisy copies of ideal data."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ._checks import Floats, finite_array, whole_number
from ._mean_covariance import MeanCovarianceResult, mean_covariance_test, null_hypothesis
from ._noise import apply, noise_blocks


def validate_estimator(
    estimator: Callable[[Floats], ArrayLike],
    data: ArrayLike,
    data_covariance: ArrayLike,
    *,
    mean: ArrayLike,
    covariance: ArrayLike,
    trials: int = 1000,
    rng: int | np.random.Generator | None = 0,
) -> MeanCovarianceResult:
    """Test whether an estimator has the predicted mean and covariance under normal noise.

    Parameters
    ----------
    estimator : callable
        ``estimator(noisy_data)`` gets an array in the shape of `data`, and returns the estimate.
    data : array_like
        The ideal data, without noise.
    data_covariance : array_like
        The covariance of the noise to add, in any form that `propagate_covariance` takes.
    mean : (k,) array_like or float
        The true parameters.
    covariance : (k, k) array_like or float
        The predicted covariance of the estimate.
    trials : int, optional
        The number of noisy copies.
    rng : int, Generator or None, optional
        The seed. The default makes a run repeatable; None draws fresh noise.

    Returns
    -------
    MeanCovarianceResult
        That of `mean_covariance_test`, with the estimates as its `samples`.

    Raises
    ------
    ValueError
        If an argument has the wrong form, or an estimate is not k finite numbers. An error
        in the estimator passes through: dropping failed trials would bias the test.

    Examples
    --------
    The median of 25 values varies more than their mean:

    >>> prediction = {"mean": 0, "covariance": 1 / 25}
    >>> validate_estimator(np.mean, np.zeros(25), 1.0, **prediction).pvalue > 0.01
    True
    >>> validate_estimator(np.median, np.zeros(25), 1.0, **prediction).pvalue > 0.01
    False
    """
    ideal = finite_array(data, "data")
    roots = noise_blocks(data_covariance, ideal.shape, "data_covariance")
    # Refuse a bad prediction before the trials, not after them.
    centre, whiten = null_hypothesis(mean, covariance)
    whole_number(trials, "trials", len(whiten) + 1)
    generator = np.random.default_rng(rng)

    samples = np.empty((trials, centre.size))
    for trial in range(trials):
        noise = apply(roots, generator.standard_normal(roots.shape[:2]))
        try:
            result = estimator(ideal + noise.reshape(ideal.shape))
        except Exception as error:
            error.add_note(f"Raised by the estimator in trial {trial} of validate_estimator.")
            raise
        estimate = finite_array(result, f"The estimate of trial {trial}")
        if estimate.size != centre.size:
            raise ValueError(
                f"estimator returned {estimate.size} values in trial {trial}, but mean has "
                f"{centre.size}. Return the parameters alone."
            )
        samples[trial] = estimate.ravel()
    return mean_covariance_test(samples, mean, covariance)
