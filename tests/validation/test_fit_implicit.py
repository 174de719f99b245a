import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit, elementwise, least_squares

from skimage_mulfr import fit_mulfr
from skimage_mulfr.validation import ConvergenceError, fit_implicit


def line(points, theta):
    x, y = np.hsplit(points, 2)
    return y - theta[:-1] - theta[-1] * x


def circle(points, theta):
    return np.sum((points - theta[:2]) ** 2, axis=1) - theta[2] ** 2


def noisy_line(n=30, p=1, slope=2, sigma=0.05):
    rng = np.random.default_rng(n)
    x = rng.normal(1, size=(n, p))
    return rng.normal(np.hstack([x, 1 + slope * x]), sigma)


def noisy_arc(n=30):
    angles = np.linspace(0, 3, n)
    return np.random.default_rng(0).normal(np.c_[1 + 2 * np.cos(angles), 2 * np.sin(angles)], 0.05)


@pytest.mark.parametrize("p", [1, 4])
def test_reproduces_the_mulfr_slope_and_first_order_variance(p):
    points = noisy_line(256, p, slope=1, sigma=0.02)
    x, y = np.hsplit(points, 2)
    closed, fit = fit_mulfr(x, y), fit_implicit(line, points, np.zeros(p + 1), 0.02**2)
    assert_allclose(fit.parameters, [*closed.intercept, closed.slope], rtol=1e-9)
    assert_allclose(fit.points, np.hstack(closed.fitted_values(x, y)), atol=1e-9)
    assert fit.df == closed.df
    assert fit.chi_squared / fit.df * 0.02**2 == pytest.approx(closed.error_variance)
    true_x = closed.fitted_values(x, y)[0]
    first_order = (1 + closed.slope**2) * 0.02**2 / np.sum((true_x - x.mean(axis=0)) ** 2)
    assert fit.covariance[-1, -1] == pytest.approx(first_order, rel=1e-8)
    assert_allclose(fit.covariance * fit.chi_squared / fit.df, closed.covariance, rtol=1e-3)


@pytest.mark.parametrize("start", [(1, 0, 2), (0, 0, 1), (2, -1, 5)])
def test_circle_is_the_geometric_fit_whatever_its_equation(start):
    points = noisy_arc()
    best = least_squares(
        lambda c: (np.linalg.norm(points - c[:2], axis=1) - c[2]) / 0.05, start, ftol=1e-14
    )
    fit = fit_implicit(circle, points, start, 0.05**2)
    assert_allclose(fit.parameters, best.x, atol=1e-6)
    assert_allclose(fit.distances, np.abs(best.fun), atol=1e-4)


@pytest.mark.parametrize("inner", [(1.732, -0.0068), (-1.594, 0.0137), (1.6, 0.03)])
def test_ellipse_with_a_point_between_its_sides(inner):
    def ellipse(points, theta):
        return np.sum(((points - theta[:2]) / theta[2:]) ** 2, axis=1) - 1

    def distances(theta):
        x, y = np.abs(points - theta[:2]).T
        a, b = theta[2:]

        def slope(t, x, y):
            return (b * b - a * a) * np.sin(t) * np.cos(t) + a * x * np.sin(t) - b * y * np.cos(t)

        # The nearest point lies in the point's own quadrant, where the slope has one root.
        t = elementwise.find_root(slope, (0, np.pi / 2), args=(x, y)).x
        return np.hypot(x - a * np.cos(t), y - b * np.sin(t))

    angles = np.linspace(0.1, 6.2, 200)
    outline = np.random.default_rng(0).normal(np.c_[3 * np.cos(angles), np.sin(angles)], 0.02)
    points = np.vstack([outline, inner])
    fit = fit_implicit(ellipse, points, [0, 0, 3, 1], 1.0)
    assert_allclose(fit.distances, distances(fit.parameters), atol=1e-8)
    assert_allclose(fit.parameters, least_squares(distances, fit.parameters).x, atol=1e-6)


@pytest.mark.parametrize(("sigma", "share"), [(0.5, 0.79), (1, 0.44)])
def test_first_order_variance_falls_short_as_documented(sigma, share):
    points = noisy_line(5000, slope=1, sigma=sigma)
    fit = fit_implicit(line, points, [1, 1], sigma**2)
    full = fit_mulfr(*points.T).covariance
    assert fit.covariance[1, 1] / full[1, 1] == pytest.approx(share, abs=0.03)


def test_exact_x_is_weighted_regression():
    def decay(x, height, rate):
        return height * np.exp(-rate * x)

    x, sigma = np.linspace(0, 4, 20), np.linspace(0.01, 0.05, 20)
    y = np.random.default_rng(0).normal(decay(x, 3, 0.7), sigma)
    expected, covariance = curve_fit(decay, x, y, sigma=sigma, absolute_sigma=True)
    noise = sigma[:, None, None] ** 2 * np.diag([0, 1])
    # At this start the rate has no effect yet.
    fit = fit_implicit(lambda p, t: p[:, 1] - decay(p[:, 0], *t), np.c_[x, y], [0, 0], noise)
    assert_allclose(fit.parameters, expected, rtol=1e-6)
    assert_allclose(fit.covariance, covariance, rtol=1e-4)


def test_cross_covariance_is_the_response_to_each_coordinate():
    x, noise = np.array([0.0, 1, 2, 5]), np.array([[2, 1], [1, 3]]) * 1e-4
    points = np.c_[x, 1 + 2 * x]
    fit = fit_implicit(line, points, [0, 1], noise)
    nudged = points.copy()
    nudged[3] += 1e-2 * noise[0]
    change = fit_implicit(line, nudged, [0, 1], noise).parameters - fit.parameters
    assert_allclose(fit.cross_covariance[:, 3, 0], change / 1e-2, rtol=1e-4)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e6), (1, 1e9)])
def test_line_in_any_units_and_far_away(scale, offset):
    points = noisy_line() * scale + offset
    near = fit_implicit(line, (points - offset) / scale, [0, 1], 0.05**2)
    fit = fit_implicit(line, points, [0, 1], (0.05 * scale) ** 2)
    assert fit.parameters[1] == pytest.approx(near.parameters[1], abs=1e-5)
    assert fit.covariance[1, 1] == pytest.approx(near.covariance[1, 1], rel=1e-4)


def test_line_that_starts_with_the_wrong_sign():
    fit = fit_implicit(line, noisy_line(), [0, -3], 0.05**2)
    assert fit.parameters[1] == pytest.approx(fit_mulfr(*noisy_line().T).slope)


def test_badly_scaled_parameters():
    units, offset = np.array([1e-12, 1e12, 1]), np.array([0, 0, 1e8])
    plain = fit_implicit(circle, noisy_arc(), [0, 0, 1], 0.05**2)
    fit = fit_implicit(
        lambda p, t: circle(p, (t - offset) / units), noisy_arc(), [0, 0, 1 + 1e8], 0.05**2
    )
    assert_allclose((fit.parameters - offset) / units, plain.parameters, atol=1e-6)
    assert_allclose(fit.covariance / np.outer(units, units), plain.covariance, atol=1e-8)


@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_size_of_the_covariance_does_not_move_the_fit(factor):
    plain, fit = (fit_implicit(circle, noisy_arc(), [0, 0, 1], v) for v in (1, factor))
    assert_allclose(fit.parameters, plain.parameters, atol=1e-6)
    assert_allclose(fit.covariance / factor, plain.covariance, atol=1e-6)


def test_work_and_memory_are_linear():
    def cost(n):
        calls = []
        points = noisy_line(n)
        tracemalloc.start()
        fit_implicit(lambda *args: calls.append(1) or line(*args), points, [1, 2], 0.05**2)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array([len(calls), peak / n])

    assert np.all(cost(8000) < 1.5 * cost(800))


@pytest.mark.parametrize(
    "model",
    [
        lambda p, t: line(p, t[:2]),
        lambda p, t: line(p, np.array([t[0] + t[2], t[1]])),
        lambda p, t: line(p, np.array([t[0], t[1] * t[2]])),
        lambda p, t: t[0] + t[1] * p[:, 0] - t[2] * p[:, 1],
    ],
    ids=["unused", "sum", "product", "common factor"],
)
def test_unidentifiable_parameters(model):
    with pytest.raises(ValueError, match="not identifiable"):
        fit_implicit(model, noisy_line(), [0.5, 1.5, 1.1], 0.05**2)


def test_too_few_points():
    with pytest.raises(ValueError, match="only 2 of 3"):
        fit_implicit(circle, noisy_arc(2), [1, 0, 2], 0.05**2)


def test_non_convergence():
    with pytest.raises(ConvergenceError, match="after 1 iterations"):
        fit_implicit(circle, noisy_arc(), [0, 0, 1], 0.05**2, max_iterations=1)
    with pytest.raises(ConvergenceError, match="no nearest point"):
        fit_implicit(lambda p, t: np.sum(p**2, axis=1) - t, noisy_arc(), -1, 0.05**2)


def test_error_names_the_point_without_a_projection():
    points = np.vstack([noisy_arc(), [0, 0]])
    with pytest.raises(ConvergenceError, match="point 30 has"):
        fit_implicit(circle, points, [0, 0, 1], np.diag([0.01, 0.04]))


@pytest.mark.parametrize("n", [2, 3, 30])
@pytest.mark.parametrize(
    "model",
    [
        lambda p, t: p[1] - t[0] - t[1] * p[0],
        lambda p, t: np.linalg.norm(p - t) - 1,
        lambda p, t: float(p[1]) - t[0],
        lambda p, t: p[:, 1] - p[:, 1].mean() - t[0] - t[1] * p[:, 0],
    ],
)
def test_model_written_for_one_point_or_mixing_rows(model, n):
    with pytest.raises(ValueError, match="gets all n points at once"):
        fit_implicit(model, noisy_line(n), [0, 1], 0.01)


def test_bad_input():
    with pytest.raises(ValueError, match="independent points"):
        fit_implicit(line, noisy_line(), [0, 1], np.eye(60))
    with pytest.raises(ValueError, match=r"shape \(n, d\)"):
        fit_implicit(line, [1, 2, 3], [0, 1], 1)
    with pytest.raises(ValueError, match="float64"):
        fit_implicit(lambda p, t: line(p, t).astype("float32"), noisy_line(), [0, 1], 1)
    with pytest.raises(TypeError, match="must be a function"):
        fit_implicit(noisy_line(), noisy_line(), [0, 1], 1)
