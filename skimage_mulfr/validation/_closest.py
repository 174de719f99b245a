"""The nearest point of a surface in the Mahalanobis norm."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ._checks import ConvergenceError, Floats, UserFunction, finite_array
from ._noise import noise_blocks
from ._projection import Projector

_USAGE = "constraint(x) gets one point of shape (d,), and returns a number or up to d of them."


@dataclass(frozen=True, eq=False)
class ClosestPoint:
    """The result of `closest_point`.

    Attributes
    ----------
    point : (d,) ndarray
        The nearest point that meets the constraint.
    distance : float
        The Mahalanobis distance to it, not squared.
    """

    point: Floats
    distance: float


@np.errstate(all="ignore")
def closest_point(
    constraint: Callable[[Floats], ArrayLike], point: ArrayLike, covariance: ArrayLike
) -> ClosestPoint:
    """Find the x with ``constraint(x) = 0`` that is nearest to a noisy point.

    The search is local. It iterates to the exact minimum of (x − point)' Σ⁻¹ (x − point) on
    the part of the surface that it reaches from `point`.

    Parameters
    ----------
    constraint : callable
        ``constraint(x)`` gets one point of shape (d,). It returns a number, or a vector for
        several equations.
    point : (d,) array_like
        The observation.
    covariance : float, (d,) or (d, d) array_like
        Σ, as one variance, one for each coordinate, or a matrix. The point does not move in a
        direction without variance.

    Returns
    -------
    ClosestPoint
        With `point` and `distance`.

    Raises
    ------
    ValueError
        If an argument has the wrong shape or is not finite.
    ConvergenceError
        If the surface is not reached, or has no well-defined normals.

    References
    ----------
    .. [1] "Validating Image Analysis Algorithms", slides headed "Closest Distance".

    Examples
    --------
    >>> nearest = closest_point(lambda x: x @ x - 1, [3, 4], 0.25)
    >>> nearest.point.round(6), round(nearest.distance, 6)
    (array([0.6, 0.8]), 8.0)
    """
    observed = finite_array(point, "point")
    if observed.ndim != 1:
        raise ValueError(f"point must be one point of shape (d,), not {observed.shape}.")
    d = observed.size
    blocks = noise_blocks(covariance, (d,), "covariance")
    root = blocks[0] if len(blocks) == 1 else np.diag(blocks.ravel())
    equations = UserFunction(constraint, "constraint", _USAGE, observed)
    if equations.value.size > d:
        raise ValueError(f"constraint returned {equations.value.size} numbers. {_USAGE}")

    def surface(x: Floats) -> Floats:
        return equations(x).reshape(1, -1)

    projector = Projector(observed[None], root[None])
    found, converged = projector.project(surface)
    if not converged[0]:
        raise ConvergenceError(
            "No nearest point with constraint(x) = 0 was found. Check that there is one, that "
            "the equations are smooth and independent, and that at the given point they change "
            "in a direction that has variance."
        )
    found = projector.look_further(surface, found) or found
    return ClosestPoint(projector.locate(found.offset)[0], float(found.distance[0]))
