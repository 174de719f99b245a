"""The directions in which a criterion has unit curvature at its minimum."""

import itertools
from functools import partial
from typing import NamedTuple

import numpy as np

from ._checks import Floats, Function
from ._differences import derivative, fixed_slope
from ._jacobian import DISTINCT

NOT_IDENTIFIABLE = (
    "The parameters are not identifiable: in some direction the criterion is flat, or not "
    "smooth. Remove redundant parameters, pass `constraint`, or add data."
)


class Bowl(NamedTuple):
    """A criterion's second derivatives at one point."""

    basis: Floats  # (k, r): directions along which the Hessian is well conditioned
    steps: Floats  # (r,): a good step along each
    hessian: Floats  # (r, r)

    def gradient(self, func: Function, point: Floats) -> Floats:
        pairs = zip(self.basis.T, self.steps, strict=True)
        return np.array([fixed_slope(func, point, way, step) for way, step in pairs])

    def solve(self, gradients: Floats) -> Floats:
        """Return the moves of the minimum that such changes of the gradient cause."""
        return -np.linalg.solve(self.hessian, gradients)


def measure_bowl(func: Function, point: Floats, basis: Floats, rise: float) -> Bowl:
    """Measure the Hessian in the span of `basis`, with steps that raise `func` by about `rise`.

    Weak directions are differenced again on their own, for the reason given in `_jacobian`.
    """
    for attempt in range(5):
        bends = [derivative(func, point, direction, 1.0, order=2) for direction in basis.T]
        if not all(bend.trusted for bend in bends):
            break
        diagonal = np.array([bend.value for bend in bends])
        steps, hessian = np.array([bend.step for bend in bends]), np.diag(diagonal)
        for i, j in itertools.combinations(range(len(bends)), 2):
            slope = partial(fixed_slope, func, direction=basis[:, i], step=steps[i])
            hessian[i, j] = hessian[j, i] = fixed_slope(slope, point, basis[:, j], steps[j])
        units = np.sqrt(np.abs(diagonal))
        correlation = hessian / units / units[:, None]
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
            return Bowl(basis / units, steps * units, correlation)
        basis = basis * (np.sqrt(rise) / units)
        if values[0] <= DISTINCT:
            basis = basis @ vectors / np.sqrt(np.maximum(np.abs(values), 1e-8))
    raise ValueError(NOT_IDENTIFIABLE)
