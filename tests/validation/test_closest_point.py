import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar

from skimage_mulfr.validation import ConvergenceError, closest_point


@pytest.mark.parametrize("equations", [1, 2, 4])
def test_planes_match_the_closed_form(equations):
    rng = np.random.default_rng(equations)
    normals, root, point = rng.normal(size=(equations, 4)), rng.normal(size=(4, 4)), np.ones(4)
    covariance, miss = root @ root.T, normals @ point - 1
    pull = np.linalg.solve(normals @ covariance @ normals.T, miss)
    found = closest_point(lambda x: normals @ x - 1, point, covariance)
    assert_allclose(found.point, point - covariance @ normals.T @ pull, atol=1e-7)
    assert found.distance == pytest.approx(math.sqrt(miss @ pull))


@pytest.mark.parametrize("point", [(2.1, 0.3), (0.5, 0.2), (3, 4), (-40, 25), (0, 2), (0.3, 0)])
@pytest.mark.parametrize("covariance", [np.eye(2), np.array([[0.02, 0.005], [0.005, 0.01]])])
def test_ellipse_matches_a_search_along_it(point, covariance):
    def distance(angle):
        offset = np.stack([2 * np.cos(angle), np.sin(angle)], axis=-1) - point
        return np.sqrt(np.vecdot(offset @ np.linalg.inv(covariance), offset))

    angles = np.linspace(0, 2 * np.pi, 1000)
    near = angles[distance(angles).argmin()]
    best = minimize_scalar(distance, (near - 0.01, near + 0.01))
    found = closest_point(lambda x: (x[0] / 2) ** 2 + x[1] ** 2 - 1, point, covariance)
    assert found.distance == pytest.approx(best.fun, rel=1e-8)


@pytest.mark.parametrize("point", [(1.732, -0.0068), (-1.504, 0.0015), (-1.594, 0.0137)])
def test_takes_the_nearer_of_two_facing_sides(point):
    angles = np.linspace(0, 2 * np.pi, 100_000)
    nearest = np.hypot(3 * np.cos(angles) - point[0], np.sin(angles) - point[1]).min()
    found = closest_point(lambda x: (x[0] / 3) ** 2 + x[1] ** 2 - 1, point, 1.0)
    assert found.distance == pytest.approx(nearest)


def test_leaves_a_maximum_on_the_axis_of_symmetry():
    found = closest_point(lambda x: x[1] - x[0] ** 2, [0, 2], 1.0)
    assert_allclose(np.abs(found.point), [math.sqrt(1.5), 1.5], rtol=1e-6)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
@pytest.mark.parametrize("in_own_units", [True, False])
def test_units_and_offsets(scale, offset, in_own_units):
    sigma = scale if in_own_units else 1.0
    point = offset + scale * np.array([3, 4])
    found = closest_point(lambda x: np.sum((x - offset) ** 2) - scale**2, point, sigma**2)
    assert_allclose((found.point - offset) / scale, [0.6, 0.8], atol=1e-5)
    assert found.distance == pytest.approx(4 * scale / sigma, rel=1e-6)


def test_equations_in_unlike_units():
    found = closest_point(lambda x: [1e12 * (x @ x - 1), 1e-12 * x[2]], [3, 4, 2], 1.0)
    assert_allclose(found.point, [0.6, 0.8, 0], atol=1e-7)


def test_steps_back_from_outside_the_domain():
    found = closest_point(lambda x: math.log(x[0]) + 5, [3], 100)
    assert_allclose(found.point, [math.exp(-5)])


def test_exact_coordinate_stays():
    found = closest_point(lambda x: x[1] - x[0] ** 2, [2, 5], [0, 4])
    assert_allclose([*found.point, found.distance], [2, 4, 0.5])


def test_point_on_the_surface():
    assert closest_point(lambda x: x @ x - 25, [3, 4], 1).distance == 0


@pytest.mark.parametrize(
    ("constraint", "point"),
    [
        (lambda x: x @ x + 1, [1, 2]),
        (lambda x: x @ x - 1, [0, 0]),
        (lambda x: [x[0], 2 * x[0] - 1], [1, 2]),
        (lambda x: 1.0, [1, 2]),
    ],
)
def test_no_answer_is_an_error(constraint, point):
    with pytest.raises(ConvergenceError, match="No nearest point"):
        closest_point(constraint, point, 1.0)


@pytest.mark.parametrize(
    ("constraint", "point", "covariance", "message"),
    [
        (lambda x: x[:, 0], [1, 2], 1, "gets one point"),
        (lambda x: [1, 2, 3], [1, 2], 1, "returned 3 numbers"),
        (np.sum, [[1, 2]], 1, "one point of shape"),
        (np.sum, [1, np.nan], 1, r"point must be finite.* index \[1\]"),
        (np.sum, [1, 2], np.eye(3), "covariance has shape"),
        (np.sum, [1, 2], -1e-12, "semidefinite"),
        (np.sum, [1, 2], [[1, 2], [2, 1]], "semidefinite"),
        (np.sum, [1, 2], [[1, 0], [0.5, 1]], "symmetric"),
        (np.sum, [1, 2], 0, "is zero"),
    ],
)
def test_bad_input(constraint, point, covariance, message):
    with pytest.raises(ValueError, match=message):
        closest_point(constraint, point, covariance)
