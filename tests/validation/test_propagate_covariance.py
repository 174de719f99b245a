import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.optimize import minimize

from skimage_mulfr.validation import propagate_covariance

T = np.linspace(0, 1, 6)
DESIGN = np.c_[np.ones(6), T]
Y = np.random.default_rng(0).normal(1 + 2 * T, 0.1)
BEST = np.linalg.lstsq(DESIGN, Y)[0]


def squares(y, theta):
    return np.sum((y.ravel() - DESIGN @ theta) ** 2)


def random_covariances(*shape):
    root = np.random.default_rng(1).normal(size=(*shape, shape[-1]))
    return 0.01 * root @ root.mT


@pytest.mark.parametrize(
    ("shape", "given", "full"),
    [
        ((6,), 0.5, 0.5 * np.eye(6)),
        ((6,), T, np.diag(T)),
        ((6,), random_covariances(6), random_covariances(6)),
        ((3, 2), [1, 2, 3], np.diag([1, 1, 2, 2, 3, 3])),
        ((3, 2), random_covariances(2), np.kron(np.eye(3), random_covariances(2))),
        ((3, 2), random_covariances(3, 2), block_diag(*random_covariances(3, 2))),
        ((3, 2), np.ones((6, 6)), np.ones((6, 6))),
    ],
)
def test_linear_least_squares_with_each_form_of_covariance(shape, given, full):
    response = np.linalg.pinv(DESIGN)
    result = propagate_covariance(squares, Y.reshape(shape), BEST, given)
    assert_allclose(result.covariance, response @ full @ response.T, atol=1e-8)
    assert_allclose(result.cross_covariance, (response @ full).reshape(2, *shape), atol=1e-8)


def test_nonlinear_criterion_matches_the_response_of_its_minimiser():
    def robust(y, theta):
        return np.sum(np.log(np.cosh(5 * (y - theta[0] * np.exp(theta[1] * T)))))

    def estimate(y):
        return minimize(lambda t: robust(y, t), [1, 1], jac="cs", tol=1e-10).x

    response = np.array([estimate(Y + e) - estimate(Y - e) for e in 1e-4 * np.eye(6)]).T / 2e-4
    result = propagate_covariance(robust, Y, estimate(Y), 0.01)
    assert_allclose(result.cross_covariance, 0.01 * response, atol=1e-7)


@pytest.mark.parametrize(
    ("units", "offset"), [([1e-12, 1e12], 0), ([1e12, 1e-12], 0), ([1, 1], 1e8)]
)
def test_badly_scaled_parameters(units, offset):
    result = propagate_covariance(
        lambda y, t: np.log1p(squares(y, (t - offset) / units)), Y, BEST * units + offset, 0.01
    )
    expected = 0.01 * np.linalg.inv(DESIGN.T @ DESIGN)
    assert_allclose(result.covariance / np.outer(units, units), expected, rtol=1e-4)


@pytest.mark.parametrize("offset", [1e3, 1e6, 1e9])
def test_line_far_from_the_origin(offset):
    result = propagate_covariance(
        lambda y, t: np.sum((y - t[0] - t[1] * (T + offset)) ** 2),
        Y + offset,
        [BEST[0] + offset - BEST[1] * offset, BEST[1]],
        0.01,
    )
    shear = np.array([[1, -offset], [0, 1]])
    expected = 0.01 * shear @ np.linalg.inv(DESIGN.T @ DESIGN) @ shear.T
    assert_allclose(result.covariance, expected, rtol=1e-4)


@pytest.mark.parametrize("variance", [1e-14, 1e14])
def test_result_is_proportional_to_the_covariance(variance):
    result = propagate_covariance(lambda y, t: np.sqrt(squares(y, t)), Y, BEST, variance)
    assert_allclose(result.covariance / variance, np.linalg.inv(DESIGN.T @ DESIGN), rtol=1e-5)


@pytest.mark.parametrize(
    "criterion", [lambda x, u: np.sum((x - u) ** 2), lambda x, u: -x @ u], ids=["squares", "linear"]
)
@pytest.mark.parametrize("x", [np.array([1.0, 2, 2]), np.array([0.0, 0, 3])])
@pytest.mark.parametrize("units", [np.ones(3), np.array([1e-6, 1, 1e6])])
def test_curved_constraint_gives_the_derivative_of_normalising(criterion, x, units):
    result = propagate_covariance(
        lambda x, t: criterion(x, t / units),
        x,
        x / 3 * units,
        0.01,
        constraint=lambda t: np.sum((t / units) ** 2) - 1,
    )
    response = (np.eye(3) - np.outer(x, x) / 9) / 3
    assert_allclose(result.cross_covariance / units[:, None], 0.01 * response, atol=1e-9)


def test_redundant_constraints_on_a_matrix():
    # The rotation nearest to I + E is I + (E − E') / 2, to first order.
    result = propagate_covariance(
        lambda m, r: np.sum((m - r) ** 2),
        np.eye(3),
        np.eye(3),
        1e-4,
        constraint=lambda r: r.T @ r - np.eye(3),
    )
    transpose = np.eye(9).reshape(3, 3, 9).swapaxes(0, 1).reshape(9, 9)
    assert_allclose(result.covariance, 1e-4 * (np.eye(9) - transpose) / 2, atol=1e-11)


@pytest.mark.parametrize("miss", [0, 1e-7, -1e-7, 1e-4, -1e-4])
@pytest.mark.parametrize(
    "reduce",
    [lambda t: t[:2], lambda t: [t[0], t[1] + t[2] - 1], lambda t: [t[0], t[1] * t[2]]],
    ids=["unused", "sum", "product"],
)
def test_unidentifiable_parameters(reduce, miss):
    with pytest.raises(ValueError, match=r"not identifiable|undetermined"):
        propagate_covariance(lambda y, t: squares(y, reduce(t)), Y, [*BEST, 1 + miss], 0.01)


@pytest.mark.parametrize(
    ("criterion", "parameters", "constraint", "message"),
    [
        (squares, BEST + 0.1, None, "does not minimise"),
        (lambda y, t: -squares(y, t), BEST, None, "negate"),
        (lambda y, t: squares(Y, t), BEST, None, "first argument"),
        (lambda y, t: np.abs(y[1:] - t).sum(), np.median(Y[1:]), None, "not smooth"),
        (lambda y, t: y - DESIGN @ t, BEST, None, "returns one number"),
        (lambda t: t, BEST, None, "gets all the data"),
        (lambda y, t: np.nan, BEST, None, "must be finite"),
        (squares, BEST, lambda t: t[0] - 5, "does not meet"),
        (squares, BEST, lambda t: (t[0] - BEST[0]) ** 2, "no usable gradient"),
        (squares, BEST, lambda t: t - BEST, "fixes every parameter"),
    ],
)
def test_bad_input(criterion, parameters, constraint, message):
    with pytest.raises(ValueError, match=message):
        propagate_covariance(criterion, Y, parameters, 0.01, constraint=constraint)


def test_criterion_may_work_in_place():
    def in_place(y, theta):
        y -= DESIGN @ theta
        return y @ y

    result = propagate_covariance(in_place, Y.copy(), BEST, 1)
    assert_allclose(result.covariance, np.linalg.inv(DESIGN.T @ DESIGN), rtol=1e-6)
