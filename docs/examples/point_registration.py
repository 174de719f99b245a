"""Point registration: the rotation and shift between two noisy sets of matched points."""

import numpy as np

from skimage_mulfr.validation import fit_implicit, validate_estimator

VARIANCE = 0.05**2


def move(points, pose):
    cos, sin = np.cos(pose[0]), np.sin(pose[0])
    return points @ [[cos, sin], [-sin, cos]] + pose[1:]


def model(pairs, pose):
    """Two equations for each row (source x, source y, target x, target y)."""
    return move(pairs[:, :2], pose) - pairs[:, 2:]


def estimator(pairs):
    """The closed-form solution, with points as complex numbers."""
    source, target = (pairs[:, 0::2] + 1j * pairs[:, 1::2]).T
    angle = np.angle(np.vdot(source - source.mean(), target - target.mean()))
    shift = target.mean() - np.exp(1j * angle) * source.mean()
    return [angle, shift.real, shift.imag]


truth = np.array([0.4, 3.0, -1.0])
source = np.random.default_rng(0).uniform(0, 10, (15, 2))
pairs = np.hstack([source, move(source, truth)])

# A fit to the ideal points gives the covariance that any efficient estimator has.
predicted = fit_implicit(model, pairs, [0, 0, 0], VARIANCE)
result = validate_estimator(estimator, pairs, VARIANCE, mean=truth, covariance=predicted.covariance)
print("standard errors of angle, x, y:", np.sqrt(np.diag(predicted.covariance)).round(5))
print(result)
