"""First-order propagation of covariance through a minimisation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.linalg import norm
from numpy.typing import ArrayLike

from ._checks import Floats, Function, UserFunction, finite_array
from ._constraints import linearise_constraint
from ._curvature import NOT_IDENTIFIABLE, Bowl, measure_bowl
from ._differences import derivative, first_steps, fixed_slope
from ._noise import noise_blocks

_USAGE = (
    "criterion(data, parameters) gets all the data at once and returns one number, such as a "
    "sum of squares."
)
_NO_RESPONSE = (
    "The minimum does not follow the noisy data smoothly, or at all. The criterion must be "
    "twice differentiable, and must read the data from its first argument."
)


@dataclass(frozen=True, eq=False)
class PropagatedCovariance:
    """The result of `propagate_covariance`, for k parameters.

    Attributes
    ----------
    covariance : (k, k) ndarray
        Σ_ΘΘ, the covariance of the minimiser. It is singular under a constraint.
    cross_covariance : (k, *data.shape) ndarray
        Σ_ΘX, the covariance of each parameter with each value of the data.
    """

    covariance: Floats
    cross_covariance: Floats = field(repr=False)


@np.errstate(all="ignore")
def propagate_covariance(
    criterion: Callable[[Floats, Floats], ArrayLike],
    data: ArrayLike,
    parameters: ArrayLike,
    covariance: ArrayLike,
    *,
    constraint: Callable[[Floats], ArrayLike] | None = None,
) -> PropagatedCovariance:
    """Find how noise in the data moves the minimiser of a criterion, to first order.

    With g = ∂F/∂Θ, the minimiser moves by ΔΘ = −(∂g/∂Θ)⁻¹ (∂g/∂X) ΔX. The derivatives are
    numerical, and take about 16 calls of `criterion` per parameter and noisy value.

    Parameters
    ----------
    criterion : callable
        F. ``criterion(data, parameters)`` gets arrays of the shapes given here, and returns
        one number. It must be twice differentiable.
    data : array_like
        X, ideal or observed: n values, or n points of d coordinates along the last axis.
    parameters : array_like
        Θ, the minimiser of the criterion for these data.
    covariance : float, (n,), (d, d), (n, d, d) or (n·d, n·d) array_like
        A variance or a matrix, for every point or for each; or that of ``data.ravel()``.
    constraint : callable, optional
        ``constraint(parameters)`` returns the number or array that is held at zero.

    Returns
    -------
    PropagatedCovariance
        With `covariance` and `cross_covariance`.

    Raises
    ------
    ValueError
        If an argument has the wrong form, or `parameters` is not an isolated minimum that
        meets the constraint.

    References
    ----------
    .. [1] "Validating Image Analysis Algorithms", slides headed "Error Propagation" and
           "Covariance Matrix".

    Examples
    --------
    The mean of 4 values has a quarter of their variance:

    >>> squares = lambda data, mean: np.sum((data - mean) ** 2)
    >>> propagate_covariance(squares, [1, 2, 4, 5], 3, 1.0).covariance.round(6)
    array([[0.25]])
    """
    values, minimiser = finite_array(data, "data"), finite_array(parameters, "parameters")
    roots = noise_blocks(covariance, values.shape, "covariance")
    func = UserFunction(criterion, "criterion", _USAGE, values, minimiser)
    if func.value.size != 1:
        raise ValueError(f"criterion returned shape {func.value.shape}. {_USAGE}")
    x, theta, deviations = values.ravel(), minimiser.ravel(), norm(roots, axis=2).ravel()

    def cost(x: Floats, theta: Floats) -> Floats:
        return func(x, theta).reshape(())

    objective: Function = partial(cost, x)
    basis, tangent = np.diag(first_steps(theta)), None
    if constraint is not None:
        tangent = linearise_constraint(constraint, objective, minimiser)
        objective, basis = tangent.lagrangian, tangent.basis

    # One typical draw of the noise sets the scale of the steps, in both arguments.
    draw = deviations * np.random.default_rng(0).normal(size=x.size)
    rise = float(abs(cost(x + draw, theta) - cost(x, theta))) / x.size
    bowl = measure_bowl(objective, theta, basis, rise if 0 < rise < np.inf else 1.0)

    def gradient(x: Floats) -> Floats:
        return bowl.gradient(partial(cost, x), theta)

    # Moves within the bowl's basis, per value of the data and then per unit of whitened noise.
    moves = bowl.solve(_mixed_derivatives(gradient, x, deviations, draw))
    response = np.einsum("rni,nij->rnj", moves.reshape(len(moves), len(roots), -1), roots)
    spread = np.tensordot(bowl.basis, response, 1)
    factor = spread.reshape(theta.size, -1)

    if tangent is not None:
        tangent.require_met(theta, norm(factor, axis=1))
    _require_minimum(objective, theta, bowl, float(norm(response)))
    cross = np.einsum("knj,nij->kni", spread, roots)
    return PropagatedCovariance(factor @ factor.T, cross.reshape(theta.size, *values.shape))


def _mixed_derivatives(gradient: Function, x: Floats, deviations: Floats, draw: Floats) -> Floats:
    """Return ∂g/∂X for the noisy values, with one search for a step to serve them all."""
    probe = derivative(gradient, x, draw, 1.0)
    if not probe.trusted:
        raise ValueError(_NO_RESPONSE)
    mixed = np.zeros((probe.value.size, x.size))
    for index in np.flatnonzero(deviations):
        axis = np.zeros_like(x)
        axis[index] = 1
        mixed[:, index] = fixed_slope(gradient, x, axis, probe.step * deviations[index])
    if not np.isfinite(mixed).all():
        raise ValueError(_NO_RESPONSE)
    return mixed


def _require_minimum(objective: Function, theta: Floats, bowl: Bowl, standard_error: float) -> None:
    """Refuse parameters that a Newton step would move by much of their standard error."""
    newton = bowl.solve(bowl.gradient(objective, theta))
    shift = bowl.basis @ newton
    if norm(newton) > 0.1 * standard_error and np.any(np.abs(shift) > 1e-12 * np.abs(theta)):
        raise ValueError(
            f"`parameters` does not minimise the criterion for these data: {theta + shift} is "
            "nearer the minimum. Pass the minimiser, found to a tighter tolerance if need be."
        )
    # Just beside a curved valley of minima the curvature is positive, but only by the miss.
    for direction, step, bend in zip(bowl.basis.T, bowl.steps, np.diag(bowl.hessian), strict=True):
        there = derivative(objective, theta + shift, direction, step, order=2).value
        if not abs(there - bend) < 0.25 * bend:
            raise ValueError(NOT_IDENTIFIABLE)
