import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

from skimage_mulfr import fit_mulfr


def tables(slope=2.0, n=40, p=3, sigma=0.2):
    rng = np.random.default_rng(n + p)
    truth = rng.normal(np.arange(p), size=(n, p))
    return rng.normal(truth, sigma), rng.normal(1 + slope * truth, sigma)


@pytest.mark.parametrize("slope", [0.5, 1, 2, -1])
@pytest.mark.parametrize("ratio", [0.25, 1, 4])
def test_one_column_matches_a_solver_over_the_line_and_every_true_value(slope, ratio):
    x, y = (table[:, 0] for table in tables(slope, p=1))

    def errors(unknowns):
        intercept, slope, truth = unknowns[0], unknowns[1], unknowns[2:]
        return np.r_[x - truth, (y - intercept - slope * truth) / np.sqrt(ratio)]

    best = least_squares(errors, np.r_[0, 0, x], "cs", ftol=None, xtol=1e-14, gtol=1e-13)
    fit = fit_mulfr(x, y, error_ratio=ratio)
    assert_allclose([*fit.intercept, fit.slope], best.x[:2], rtol=1e-7)
    assert_allclose(fit.fitted_values(x, y), [best.x[2:], best.x[0] + best.x[1] * best.x[2:]], 1e-5)
    assert fit.error_variance == pytest.approx(2 * best.cost / (len(x) - 2))


@pytest.mark.parametrize("slope", [0.01, 1, 100, -1])
@pytest.mark.parametrize("ratio", [0.25, 1, 4])
@pytest.mark.parametrize("p", [1, 4, 12])
def test_matches_the_svd_of_the_stacked_centred_tables(slope, ratio, p):
    x, y = tables(slope, p=p)
    stacked = np.c_[(x - x.mean(axis=0)).ravel(), (y - y.mean(axis=0)).ravel() / np.sqrt(ratio)]
    _, sizes, (axis, _) = np.linalg.svd(stacked, full_matrices=False)
    fit = fit_mulfr(x, y, error_ratio=ratio)
    assert fit.slope == pytest.approx(np.sqrt(ratio) * axis[1] / axis[0], rel=1e-11)
    assert fit.r2 == pytest.approx(1 - sizes[1] ** 2 / np.sum(stacked[:, 1] ** 2), abs=1e-12)
    assert fit.error_variance == pytest.approx(sizes[1] ** 2 / (39 * p - 1), rel=1e-11)


def test_residuals_of_new_rows():
    fit = fit_mulfr(*tables())
    x, y = tables(n=5)
    assert_allclose(fit.residuals(x, y), y - fit.intercept - fit.slope * x)
    with pytest.raises(ValueError, match=r"shape \(k, 3\)"):
        fit.fitted_values(x[0], y[0])


@pytest.mark.parametrize(("sigma", "offset"), [(1e-11, 0), (1e-5, 1e7)])
def test_error_variance_does_not_cancel(sigma, offset):
    x, y = tables(n=2000, sigma=sigma)
    assert fit_mulfr(x + offset, y - offset).error_variance / sigma**2 == pytest.approx(1, rel=0.06)


@pytest.mark.parametrize("scale", [1e-120, 1e120])
def test_units_change_nothing(scale):
    x, y = tables()
    plain, scaled = fit_mulfr(x, y), fit_mulfr(x * scale, y * scale)
    assert_allclose(scaled.slope_interval(), plain.slope_interval())
    assert_allclose(scaled.r2_interval(), plain.r2_interval())


@pytest.mark.parametrize("method", ["corrected", "published"])
def test_perfect_fit(method):
    fit = fit_mulfr([0, 1, 2], [1, -1, -3], method=method)
    assert (fit.slope, fit.r2, fit.error_variance) == (-2, 1, 0)
    assert (fit.slope_interval(), fit.r2_interval()) == ((-2, -2), (1, 1))
    assert not fit.covariance.any()


@pytest.mark.parametrize("y", [[0.1, 0.1, 0.1, 0.1], [0.1, 0.2, 0.2, 0.1]])
def test_horizontal_line(y):
    fit = fit_mulfr([0.1, 0.4, 0.7, 1.0], y)
    assert (fit.slope, fit.r2, fit.r2_interval()) == (0, 0, (0, 1))
    assert np.isfinite(fit.covariance).all()


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        ([0.1, 0.1, 0.1], [1, 2, 4], {}, "vertical"),
        ([0.1, 0.2, 0.2, 0.1], [0.1, 0.4, 0.7, 1.0], {}, "vertical"),
        ([1, 0, -1, 0], [0, 1, 0, -1], {}, "fits alike"),
        ([1, 1, 1], [2, 2, 2], {}, "both constant"),
        ([0, 1e200, 2e200], [0, 1e200, 3e200], {}, "too small or large"),
        ([1, 2], [1, 2], {}, "at least 3 rows"),
        (np.ones((5, 0)), np.ones((5, 0)), {}, "1 column"),
        ([1, 2, 3], [1, 2, 3, 4], {}, "same shape"),
        ([1, 2, np.nan], [1, 2, 3], {}, "NaN"),
        ([1, 2, 3], [1, 2, 3], {"error_ratio": 0}, "error_ratio"),
        ([1, 2, 3], [1, 2, 3], {"error_ratio": np.nan}, "error_ratio"),
        ([1, 2, 3], [1, 2, 3], {"method": "exact"}, "method"),
    ],
)
def test_bad_input(x, y, options, message):
    with pytest.raises(ValueError, match=message):
        fit_mulfr(x, y, **options)


def test_result_is_frozen_and_pickles():
    fit = fit_mulfr(*tables())
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.slope = 1
    with pytest.raises(ValueError, match="read-only"):
        fit.stats.mean_x[0] = 1
    assert repr(pickle.loads(pickle.dumps(fit))) == repr(fit)


def test_repr_tells_the_ends_of_a_narrow_interval_apart():
    fit = fit_mulfr(*tables(sigma=1e-4))
    *_, low, _, high = repr(fit).rstrip(")").split()
    assert float(low) < fit.r2 < float(high) < 1
