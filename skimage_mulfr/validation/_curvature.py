"""The directions in which a criterion has unit curvature at its minimum."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ._checks import Array
from ._differences import along, derivative, fixed_slope
from ._jacobian import DISTINCT

Scalar = Callable[[Array], Array]

NOT_IDENTIFIABLE = (
    "The parameters are not identifiable: in some direction the criterion is flat, or not "
    "smooth. Remove redundant parameters, pass `constraint`, or add data."
)


class Bowl(NamedTuple):
    """A criterion's second derivatives at one point."""

    basis: Array  # (k, r): directions along which the Hessian is well conditioned
    steps: Array  # (r,): a good step along each
    hessian: Array  # (r, r)

    def gradient(self, func: Scalar, point: Array) -> Array:
        pairs = zip(self.basis.T, self.steps, strict=True)
        return np.array([fixed_slope(along(func, point, way), step) for way, step in pairs])

    def solve(self, gradients: Array) -> Array:
        """Return the moves of the minimum that such changes of the gradient cause."""
        return -np.linalg.solve(self.hessian, gradients)


def measure_bowl(func: Scalar, point: Array, basis: Array, rise: float) -> Bowl:
    """Measure the Hessian in the span of `basis`, with steps that raise `func` by about `rise`.

    Weak directions are differenced again on their own, for the reason given in `_jacobian`.
    """
    for attempt in range(5):
        bends = [derivative(func, point, direction, 1.0, order=2) for direction in basis.T]
        if not all(bend.trusted for bend in bends):
            break
        diagonal = np.array([bend.value for bend in bends])
        bowl = Bowl(basis, np.array([bend.step for bend in bends]), np.diag(diagonal))
        for i, j in itertools.combinations(range(len(bends)), 2):
            bowl.hessian[i, j] = bowl.hessian[j, i] = _mixed(func, point, bowl, i, j)
        units = np.sqrt(np.abs(diagonal))
        correlation = bowl.hessian / units / units[:, None]
        if not np.isfinite(correlation).all():
            break
        values, vectors = np.linalg.eigh(correlation)
        if values[0] < -DISTINCT:
            raise ValueError(
                "`parameters` is not a minimum: the criterion curves down in some direction, "
                "or leaves it undetermined. Pass the minimiser, and negate a criterion that is "
                "to be maximised."
            )
        # The first round only finds the scales.
        if attempt and values[0] > DISTINCT:
            return bowl._replace(basis=basis / units, steps=bowl.steps * units, hessian=correlation)
        basis = basis * (np.sqrt(rise) / units)
        if values[0] <= DISTINCT:
            basis = basis @ vectors / np.sqrt(np.maximum(np.abs(values), 1e-8))
    raise ValueError(NOT_IDENTIFIABLE)


def _mixed(func: Scalar, point: Array, bowl: Bowl, i: int, j: int) -> Array:
    def slope(at: Array) -> Array:
        return fixed_slope(along(func, at, bowl.basis[:, i]), bowl.steps[i])

    return fixed_slope(along(slope, point, bowl.basis[:, j]), bowl.steps[j])
