"""Exterior orientation: a camera's pose from noisy images of exactly known 3-D points."""

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from skimage_mulfr.validation import propagate_covariance, validate_estimator

FOCAL_LENGTH, VARIANCE = 800, 0.5**2  # in pixels
landmarks = np.random.default_rng(0).uniform(-1, 1, (10, 3))
truth = np.array([0.1, -0.2, 0.3, 0.2, -0.1, 5.0])  # a rotation vector, then a translation


def project(pose):
    seen = Rotation.from_rotvec(pose[:3]).apply(landmarks) + pose[3:]
    return FOCAL_LENGTH * seen[:, :2] / seen[:, 2:]


def criterion(pixels, pose):
    return np.sum((pixels - project(pose)) ** 2)


def estimator(pixels):
    return least_squares(lambda pose: (pixels - project(pose)).ravel(), truth, method="lm").x


pixels = project(truth)
predicted = propagate_covariance(criterion, pixels, truth, VARIANCE)
result = validate_estimator(
    estimator, pixels, VARIANCE, mean=truth, covariance=predicted.covariance, trials=300
)
print("standard errors of the pose:", np.sqrt(np.diag(predicted.covariance)).round(5))
print(result)
