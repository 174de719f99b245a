import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import differentiate, special, stats

from skimage_mulfr import fit_mulfr

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "coverage_tables.py"))
N, P = 10, 4


def tables(slope):
    rng = np.random.default_rng(0)
    truth = rng.normal(1, size=(N, P))
    return rng.normal(truth, 0.4), rng.normal(1 + slope * truth, 0.4)


def sums(x, y):
    dx, dy = x - x.mean(axis=0), y - y.mean(axis=0)
    return np.array([np.sum(dx * dx), np.sum(dy * dy), np.sum(dx * dy)])


def around(centre, reach):
    return np.array([centre - reach, centre + reach])


@pytest.mark.parametrize("setting", [(1, 0.02, 1, 4), (0.5, 0.5, 4, 1), (-1, 0.5, 0.25, 4)])
def test_coverage(setting):
    coverage = SCRIPT["measure"](SCRIPT["Setting"](*setting), trials=2000, seed=0)
    assert_allclose(coverage[:3], 0.95, atol=0.02)


@pytest.mark.parametrize("slope", [0.5, -3])
@pytest.mark.parametrize("ratio", [1, 4])
def test_covariance_and_its_intervals_follow_the_documented_formulas(slope, ratio):
    x, y = tables(slope)
    fit = fit_mulfr(x, y, error_ratio=ratio)
    beta, variance, m, mean = fit.slope, fit.error_variance, (N - 1) * P, x.mean(axis=0)
    spread = sums(x, y)[2] / beta
    of_slope = (ratio + beta**2) * variance / spread + m * ratio * variance**2 / spread**2
    of_intercept = (ratio + beta**2) * variance * np.eye(P) / N + np.outer(mean, mean) * of_slope
    assert_allclose(fit.covariance[:P, :P], of_intercept)
    assert_allclose(fit.covariance[P], np.r_[-mean, 1] * of_slope)
    t = stats.t.ppf(0.95, m - 1)
    assert_allclose(fit.slope_interval(0.9), around(beta, t * np.sqrt(of_slope)))
    reach = t * np.sqrt(np.diag(of_intercept))
    assert_allclose(fit.intercept_interval(0.9), around(fit.intercept, reach))


@pytest.mark.parametrize("slope", [0.5, -3])
@pytest.mark.parametrize("ratio", [1, 4])
def test_r2_interval_is_the_delta_method_on_the_three_sums(slope, ratio):
    def logit(s):
        return special.logit((s[1] - s[0] + np.hypot(s[1] - s[0], 2 * s[2])) / (2 * s[1]))

    x, y = tables(slope)
    fit, s = fit_mulfr(x, y, error_ratio=ratio), sums(x, y / np.sqrt(ratio))
    b, v, m = fit.slope / np.sqrt(ratio), fit.error_variance, (N - 1) * P
    linear = np.array([[4, 0, 2 * b], [0, 4 * b * b, 2 * b], [2 * b, 2 * b, 1 + b * b]])
    covariance = v * s[2] / b * linear + m * v**2 * np.diag([2, 2, 1])
    gradient = differentiate.jacobian(logit, s, initial_step=0.01).df
    reach = stats.t.ppf(0.975, m - 1) * np.sqrt(gradient @ covariance @ gradient)
    assert_allclose(fit.r2_interval(), special.expit(around(logit(s), reach)))


@pytest.mark.parametrize("slope", [0.5, -3])
@pytest.mark.parametrize("ratio", [1, 4])
def test_published_method_is_results_3_5_and_9(slope, ratio):
    x, y = tables(slope)
    fit = fit_mulfr(x, y, error_ratio=ratio, method="published")
    alpha, beta = fit.intercept, fit.slope
    variance = np.sum((y - alpha - beta * x) ** 2) / (P * (N - 2) * (ratio + beta**2))
    true_x = (ratio * x + beta * (y - alpha)) / (ratio + beta**2)
    total = true_x.sum(axis=0)[:, None]
    information = np.block([[N * np.eye(P), total], [total.T, np.sum(true_x**2)]])
    assert fit.error_variance == pytest.approx(variance)
    assert_allclose(fit.covariance, ratio * variance * np.linalg.inv(information))
    ends = around(beta, stats.norm.ppf(0.975) * np.sqrt(fit.covariance[P, P]))
    assert_allclose(fit.slope_interval(), ends)
    _, syy, sxy = sums(x, y)
    assert_allclose(fit.r2_interval(), np.sort(ends * sxy / syy))


@pytest.mark.parametrize("level", [0, 1, 95, np.nan, "0.95"])
@pytest.mark.parametrize("name", ["slope_interval", "intercept_interval", "r2_interval"])
def test_bad_confidence_level(name, level):
    with pytest.raises(ValueError, match="confidence_level"):
        getattr(fit_mulfr(*tables(1)), name)(confidence_level=level)
