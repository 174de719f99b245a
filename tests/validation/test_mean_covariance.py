import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skimage_mulfr import fit_mulfr
from skimage_mulfr.validation import mean_covariance_test, validate_estimator

MEAN, COVARIANCE = np.array([1, -2, 3]), np.array([[2, 1, 0], [1, 3, -1], [0, -1, 1]])


def draw(n, seed=0):
    return np.random.default_rng(seed).multivariate_normal(MEAN, COVARIANCE, n)


def test_statistic_is_twice_the_log_likelihood_ratio():
    samples = draw(5000)
    best = stats.multivariate_normal(samples.mean(axis=0), np.cov(samples.T, bias=True))
    null = stats.multivariate_normal(MEAN, COVARIANCE)
    expected = 2 * np.sum(best.logpdf(samples) - null.logpdf(samples))
    result = mean_covariance_test(samples, MEAN, COVARIANCE)
    assert result.df == 9
    assert_allclose([result.statistic, result.pvalue], [expected, stats.chi2.sf(expected, 9)])


def test_pvalues_are_uniform_under_the_null():
    pvalues = [mean_covariance_test(s, MEAN, COVARIANCE).pvalue for s in draw((1000, 1000))]
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01


@pytest.mark.parametrize(("shift", "factor"), [(0.3, 1), (0, 1.3), (0, 0.7)])
def test_rejects_a_wrong_mean_or_covariance(shift, factor):
    assert mean_covariance_test(draw(1000), MEAN + shift, factor * COVARIANCE).pvalue < 1e-6


@pytest.mark.parametrize(
    "embed",
    [np.diag([1e-12, 1, 1e12]), np.random.default_rng(0).normal(size=(5, 3)), np.eye(4, 3)],
    ids=["units", "singular", "fixed coordinate"],
)
def test_linear_maps_change_nothing(embed):
    plain = mean_covariance_test(draw(200), MEAN, COVARIANCE)
    mapped = mean_covariance_test(draw(200) @ embed.T, embed @ MEAN, embed @ COVARIANCE @ embed.T)
    assert mapped.df == plain.df
    assert mapped.statistic == pytest.approx(plain.statistic)


def test_only_the_range_of_a_singular_covariance_is_tested():
    along, across = np.random.default_rng(0).normal(size=(2, 100, 1))
    samples = along * [0.6, 0.8] + across * [0.8, -0.6]
    result = mean_covariance_test(samples, [0, 0], np.outer([0.6, 0.8], [0.6, 0.8]))
    assert result.statistic == pytest.approx(mean_covariance_test(along[:, 0], 0, 1).statistic)


def test_constant_samples_are_rejected():
    assert mean_covariance_test(np.ones(10), 1, 1).pvalue == 0


@pytest.mark.parametrize(
    ("samples", "covariance", "message"),
    [
        (draw(3), COVARIANCE, "more than 3 samples"),
        (draw(10).T, COVARIANCE, "one sample in each row"),
        (draw((4, 4)), COVARIANCE, "samples must have shape"),
        (draw(10) * np.nan, COVARIANCE, "must be finite"),
        (draw(10), [1, 2, 3], "np.diag"),
        (draw(10), -COVARIANCE, "semidefinite"),
        (draw(10), 0 * COVARIANCE, "is zero"),
    ],
)
def test_bad_input(samples, covariance, message):
    with pytest.raises(ValueError, match=message):
        mean_covariance_test(samples, MEAN, covariance)


def test_accepts_the_mulfr_covariance_and_rejects_the_published_one():
    def estimator(tables):
        fit = fit_mulfr(*tables)
        return [*fit.intercept, fit.slope]

    def predicted(method):
        # A fit estimates σ² from its own tables, which is too rough for 1,000 trials.
        fit = fit_mulfr(*rng.normal(ideal, 0.02), method=method)
        return fit.covariance * 0.02**2 / fit.error_variance

    rng = np.random.default_rng(1)
    x = rng.normal(1, size=(256, 4))
    ideal, truth = np.stack([x, x]), [0, 0, 0, 0, 1]
    result = validate_estimator(
        estimator, ideal, 0.02**2, mean=truth, covariance=predicted("corrected")
    )
    assert result.pvalue > 0.01
    assert mean_covariance_test(result.samples, truth, predicted("published")).pvalue < 1e-30


def test_monte_carlo_noise_has_the_given_covariance_and_follows_the_seed():
    def run(**options):
        return validate_estimator(
            np.copy, MEAN, COVARIANCE, mean=MEAN, covariance=COVARIANCE, **options
        )

    assert_allclose(np.cov(run(trials=4000).samples.T), COVARIANCE, atol=0.2)
    assert_array_equal(run(trials=9).samples, run(trials=9).samples)
    assert run(trials=9, rng=1).statistic != run(trials=9).statistic


@pytest.mark.parametrize(
    ("estimator", "trials", "message"),
    [
        (np.copy, 9, "returned 3 values"),
        (lambda x: np.nan, 9, "trial 0 must be finite"),
        (lambda x: int("no"), 9, "in trial 0 of"),
        (np.mean, 1, "at least 2"),
    ],
)
def test_monte_carlo_failures(estimator, trials, message):
    with pytest.raises(ValueError, match=message):
        validate_estimator(estimator, MEAN, 1, mean=0, covariance=1, trials=trials)
