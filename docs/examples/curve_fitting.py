"""Constrained curve fitting: the line a·x + b·y + c = 0, with a² + b² = 1."""

import numpy as np

from skimage_mulfr.validation import propagate_covariance, validate_estimator

VARIANCE = 0.01**2
truth = np.array([0.6, 0.8, -2.0])
points = [1.2, 1.6] + np.linspace(-1, 3, 20)[:, None] * [0.8, -0.6]


def criterion(points, line):
    return np.sum((points @ line[:2] + line[2]) ** 2)


def unit_normal(line):
    return line[0] ** 2 + line[1] ** 2 - 1


def estimator(points):
    centre = points.mean(axis=0)
    normal = np.linalg.svd(points - centre).Vh[-1]
    normal *= np.sign(normal[1])
    return [*normal, -normal @ centre]


# The constraint leaves two of three directions free, so the covariance has rank 2.
predicted = propagate_covariance(criterion, points, truth, VARIANCE, constraint=unit_normal)
result = validate_estimator(
    estimator, points, VARIANCE, mean=truth, covariance=predicted.covariance
)
print("standard errors of a, b, c:", np.sqrt(np.diag(predicted.covariance)).round(5))
print(result)
