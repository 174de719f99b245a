"""The forms that a covariance may take, reduced to square roots."""

import numpy as np
from numpy.typing import ArrayLike

from ._checks import Floats, finite_array

_EPS = np.finfo(float).eps


def square_root(covariance: Floats, name: str) -> Floats:
    """Return L with L L' = covariance, for stacked matrices. Null directions get zero columns.

    It factors the correlations, so that small units are not mistaken for a lack of rank.
    """
    variances = np.diagonal(covariance, axis1=-2, axis2=-1)
    deviations = np.sqrt(np.maximum(variances, 0))
    # A row without variance can only be rounding, which is judged against the largest entry.
    largest = deviations.max(axis=-1, keepdims=True)
    units = np.where(deviations > 0, deviations, np.where(largest > 0, largest, 1.0))
    correlation = covariance / units[..., :, None] / units[..., None, :]
    if np.abs(correlation - correlation.mT).max() > 1e-6:
        raise ValueError(f"{name} must be symmetric. For separate variances use np.diag.")
    values, vectors = np.linalg.eigh((correlation + correlation.mT) / 2)
    if values.min() < -1e-8 or np.any((largest == 0) & (variances < 0)):
        raise ValueError(
            f"{name} must be positive semidefinite, but some direction has a negative variance."
        )
    values[values <= 8 * _EPS * values.shape[-1] * values[..., -1:]] = 0
    return deviations[..., :, None] * vectors * np.sqrt(values)[..., None, :]


def noise_blocks(covariance: ArrayLike, shape: tuple[int, ...], name: str) -> Floats:
    """Return (blocks, k, k) square roots for the independent runs of k values in flat data.

    The points of the data lie along its last axis; in 1-D data each value is a point.
    """
    given = finite_array(covariance, name)
    size = int(np.prod(shape))
    d = shape[-1] if len(shape) > 1 else 1
    n = size // d
    blocks: Floats
    if given.shape in ((), (n,)):
        blocks = given.reshape(-1, 1, 1) * np.eye(d)
    elif given.shape in ((d, d), (n, d, d)):
        blocks = given.reshape(-1, d, d)
    elif given.shape == (size, size):
        blocks, n = given[None], 1
    else:
        per_point = f"a matrix for every point {(d, d)} or for each {(n, d, d)}, " if d > 1 else ""
        raise ValueError(
            f"{name} has shape {given.shape}. For data of shape {shape}, give one variance, "
            f"{n} variances, {per_point}or the full matrix {(size, size)}. Variances that differ "
            "between coordinates go on the diagonal of a matrix."
        )
    roots = square_root(blocks, name)
    if not roots.any():
        raise ValueError(f"{name} is zero. Give the variance of the noise in the data.")
    return np.broadcast_to(roots, (n, *roots.shape[1:]))


def apply(matrices: Floats, vectors: Floats) -> Floats:
    """Multiply each of a stack of matrices with its own vector."""
    return np.einsum("nij,nj->ni", matrices, vectors)
