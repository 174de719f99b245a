"""Shift by correlation: where a template matches a noisy image best, to a fraction of a pixel."""

import numpy as np
from scipy.optimize import minimize

from skimage_mulfr.validation import propagate_covariance, validate_estimator

VARIANCE = 0.02**2
rows, columns = np.indices((15, 15)) - 7
truth = np.array([0.3, -0.6])


def template(shift):
    """A tilted blob of unit energy, which keeps the image's border from biasing the peak."""
    r, c = rows - shift[0], columns - shift[1]
    blob = np.exp(-(r**2 + r * c + 2 * c**2) / 8)
    return blob / np.linalg.norm(blob)


def criterion(image, shift):
    """The correlation, negated so that the best shift is a minimum."""
    return -np.sum(image * template(shift))


def estimator(image):
    return minimize(lambda shift: criterion(image, shift), [0, 0]).x


image = 3 * template(truth)
predicted = propagate_covariance(criterion, image, truth, VARIANCE)
result = validate_estimator(
    estimator, image, VARIANCE, mean=truth, covariance=predicted.covariance, trials=300
)
print("standard errors of the shift:", np.sqrt(np.diag(predicted.covariance)).round(5))
print(result)
