"""A Jacobian in the coordinates that make it orthonormal.

Correlated parameters, such as the intercept and slope of points far from the origin, have all
but parallel columns, and what tells them apart is lost in the columns' errors. Differencing
again along the weak direction itself recovers it, or shows that there is nothing to recover.
"""

from typing import NamedTuple

import numpy as np

from ._checks import Floats, Function
from ._differences import derivative

# Directions count as distinct when the columns' matrix is conditioned better than this.
DISTINCT = 1e-2


class Jacobian(NamedTuple):
    columns: Floats  # (m, r): orthonormal derivatives along `basis`
    basis: Floats  # (k, r): the directions in which the function changes
    error: float  # of the columns
    steps: Floats  # (k,): the steps from which to start at a point nearby
    point: Floats

    def require_full_rank(self) -> None:
        if self.basis.shape[1] < len(self.basis):
            raise ValueError(
                f"The parameters are not identifiable at {self.point}: the points determine "
                f"only {self.basis.shape[1]} of {len(self.basis)} directions. Remove redundant "
                "parameters (such as a common factor), add points, or start closer."
            )


def orthonormal_jacobian(func: Function, point: Floats, steps: Floats) -> Jacobian:
    """Differentiate `func`, given a first step for each coordinate."""
    basis, restart = np.diag(steps), steps
    for attempt in range(4):
        slopes = [derivative(func, point, direction, 1.0) for direction in basis.T]
        kept = [slope for slope in slopes if slope.trusted]
        usable = np.array([slope.trusted for slope in slopes])
        if not kept:
            return Jacobian(np.empty((func(point).size, 0)), basis[:, :0], 0.0, restart, point)
        lengths = np.array([np.linalg.norm(slope.value) for slope in kept])
        basis = basis[:, usable] / lengths
        if attempt == 0:
            restart = steps.copy()
            restart[usable] /= lengths
        columns = np.column_stack([slope.value for slope in kept]) / lengths
        left, sizes, right = np.linalg.svd(columns, full_matrices=False)
        distinct = sizes > DISTINCT
        basis = basis @ right.T / np.maximum(sizes, 1e-8)
        if distinct.all():
            break
    error = max(slope.error / length for slope, length in zip(kept, lengths, strict=True))
    return Jacobian(left[:, distinct], basis[:, distinct], error, restart, point)
