"""Equality constraints on the parameters of a criterion, by Lagrange multipliers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from ._checks import Floats, Function, UserFunction
from ._differences import TRUSTED, derivative, first_steps

_USAGE = "constraint(parameters) returns a number or an array that is zero at `parameters`."
# Equations whose normals differ by less than this repeat one another.
_REDUNDANT = 1e-7


class Tangent(NamedTuple):
    """What makes a constrained minimum a free one."""

    lagrangian: Function  # the criterion, plus the curvature that the constraints add
    basis: Floats  # (k, r): the directions that the constraints leave free
    values: Floats  # (c,)
    jacobian: Floats  # (c, k)

    def require_met(self, parameters: Floats, errors: Floats) -> None:
        allowed = np.abs(self.jacobian) @ (0.1 * errors + 1e-6 * np.abs(parameters)) + 1e-12
        if np.any(np.abs(self.values) > allowed):
            raise ValueError(
                f"`parameters` does not meet the constraint, which returns {self.values} there "
                "instead of 0. Pass the minimiser of the constrained problem."
            )


def linearise_constraint(
    constraint: Callable[[Floats], ArrayLike], criterion: Function, parameters: Floats
) -> Tangent:
    """Return the tangent space and the Lagrangian at a constrained minimum."""
    equations = UserFunction(constraint, "constraint", _USAGE, parameters)
    theta = parameters.ravel()

    # Measure each parameter in steps that the criterion notices, whatever its units.
    bends = [
        derivative(criterion, theta, axis, step, order=2)
        for axis, step in zip(np.eye(theta.size), first_steps(theta), strict=True)
    ]
    fallback = 1e-3 * (np.abs(theta).max() or 1.0)
    units = np.array([bend.step if bend.trusted else fallback for bend in bends])
    gradient = np.array([derivative(criterion, theta, way, 1.0).value for way in np.diag(units)])

    rows = []
    for index in range(equations.value.size):

        def equation(at: Floats, index: int = index) -> Floats:
            return equations(at).ravel()[index]

        slopes = [derivative(equation, theta, way, 1.0) for way in np.diag(units)]
        rows.append([slope.value for slope in slopes])
        if not max(slope.error for slope in slopes) < TRUSTED * np.linalg.norm(rows[-1]):
            raise ValueError(
                f"Constraint {index} has no usable gradient at `parameters`. Write it so that "
                "it crosses zero smoothly: h, not h**2 or abs(h)."
            )
    lengths = np.linalg.norm(rows, axis=1)
    normals = np.array(rows) / lengths[:, None]
    free = linalg.null_space(normals, rcond=_REDUNDANT)
    if free.shape[1] == 0:
        raise ValueError("The constraint fixes every parameter, so there is nothing to propagate.")
    multipliers = np.linalg.lstsq(normals.T, -gradient, rcond=_REDUNDANT)[0] / lengths
    return Tangent(
        lambda at: criterion(at) + multipliers @ equations(at).ravel(),
        units[:, None] * free,
        equations.value.ravel(),
        np.array(rows) / units,
    )
