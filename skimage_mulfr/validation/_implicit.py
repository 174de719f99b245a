"""Fit a model f(x, θ) = 0 to points that are noisy in every coordinate."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.linalg import norm
from numpy.typing import ArrayLike

from ._checks import (
    ConvergenceError,
    Equations,
    Floats,
    Function,
    checked_model,
    finite_array,
    whole_number,
)
from ._differences import first_steps
from ._jacobian import orthonormal_jacobian
from ._noise import apply, noise_blocks
from ._projection import Projection, Projector


@dataclass(frozen=True, eq=False)
class ImplicitFit:
    """The result of `fit_implicit`, for n points of d coordinates and k parameters.

    Attributes
    ----------
    parameters : ndarray
        The estimate, in the shape of `start`.
    covariance : (k, k) ndarray
        Its covariance to first order, for the noise as stated. If that is known only up to a
        factor, multiply by ``chi_squared / df``. It is too small when the noise is not small
        beside the spread of the points.
    cross_covariance : (k, n, d) ndarray
        The covariance of each parameter with each observed coordinate.
    points : (n, d) ndarray
        The nearest points on the fitted model.
    distances : (n,) ndarray
        The Mahalanobis distances to them.
    chi_squared : float
        The sum of the squared distances.
    df : int
        Its degrees of freedom: the number of equations over all points, less k.
    """

    parameters: Floats
    covariance: Floats
    cross_covariance: Floats = field(repr=False)
    points: Floats = field(repr=False)
    distances: Floats = field(repr=False)
    chi_squared: float
    df: int


@np.errstate(all="ignore")
def fit_implicit(
    model: Callable[[Floats, Floats], ArrayLike],
    points: ArrayLike,
    start: ArrayLike,
    covariance: ArrayLike,
    *,
    max_iterations: int = 100,
) -> ImplicitFit:
    """Fit ``model(x, θ) = 0`` by the least sum of squared Mahalanobis distances.

    Time and memory are linear in the number of points. The search is local.

    Parameters
    ----------
    model : callable
        ``model(points, parameters)`` gets all points at once, as an (n, d) array. It returns
        (n,), or (n, q) for q equations. Each row may depend on its own point only.
    points : (n, d) array_like
        The observations, independent of one another.
    start : array_like
        A first guess at the parameters.
    covariance : float, (n,), (d, d) or (n, d, d) array_like
        A variance or a matrix, for every point or for each. Zero marks an exact coordinate.
    max_iterations : int, optional
        The most Gauss-Newton steps to take.

    Returns
    -------
    ImplicitFit
        With `parameters`, `covariance` and the fitted points.

    Raises
    ------
    ValueError
        If an argument or `model` has the wrong form, or the points leave a parameter open.
    ConvergenceError
        If no minimum is found from `start`.

    References
    ----------
    .. [1] "Validating Image Analysis Algorithms", slides headed "Covariance For Any Parameter
           Model Fitting Problem" to "General Case Covariance".

    Examples
    --------
    >>> def circle(points, parameters):
    ...     return np.linalg.norm(points - parameters[:2], axis=1) - parameters[2]
    >>> fit = fit_implicit(circle, [[3, 2], [1, 4], [-1, 2], [1, 0]], [0, 1, 1], 0.1**2)
    >>> fit.parameters.round(6), np.sqrt(np.diag(fit.covariance)).round(3)
    (array([1., 2., 2.]), array([0.071, 0.071, 0.05 ]))
    """
    observed, guess = finite_array(points, "points"), finite_array(start, "start")
    whole_number(max_iterations, "max_iterations", 1)
    if observed.ndim != 2:
        raise ValueError(f"points must have shape (n, d), a point a row, not {observed.shape}.")
    roots = noise_blocks(covariance, observed.shape, "covariance")
    if len(roots) != len(observed):
        raise ValueError(
            "fit_implicit takes independent points, so covariance cannot be the full matrix. "
            "Give its (n, d, d) diagonal blocks, or use propagate_covariance."
        )
    equations = checked_model(model, observed, guess, norm(roots, axis=2))
    projector = Projector(observed, roots)

    theta = guess.ravel()
    state, converged = projector.project(partial(equations, theta))
    if not converged.all():
        raise ConvergenceError(
            f"At `start`, point {np.argmin(converged)} has no nearest point on the model. Start "
            "closer, and check that the equations are independent and involve noisy coordinates."
        )

    # A model that is linear in its parameters can start from plain regression. By distance
    # alone, a line that starts with the wrong sign turns to the vertical and cannot pass it.
    plain = _distances(equations, observed, state)
    linear = orthonormal_jacobian(plain, theta, first_steps(theta))
    step = -linear.columns.T @ plain(theta)
    shift = linear.basis @ step
    if norm(plain(theta + shift) - plain(theta) - linear.columns @ step) < 0.01 * norm(step):
        theta, state = _descend(equations, projector, theta, state, shift, 1) or (theta, state)

    # Each look for nearer points moves the fit, which among many points calls for another.
    # That ends once the way since the last look is small beside a standard error.
    travelled = np.inf
    for _ in range(max_iterations):
        fitted = projector.locate(state.offset)
        linear = orthonormal_jacobian(_distances(equations, fitted, state), theta, linear.steps)
        residuals = state.residuals.ravel()
        # The basis is scaled so that this step is in standard errors.
        step = -linear.columns.T @ residuals
        rounding = norm(state.slack) + norm(np.spacing(theta) / linear.steps)
        settled = norm(step) <= max(1e-8, linear.error) * norm(residuals) + rounding
        shift, scatter = linear.basis @ step, np.sqrt(np.mean(residuals**2))
        if not settled and (moved := _descend(equations, projector, theta, state, shift)):
            theta, state = moved
            travelled += float(norm(step))
        elif travelled > 0.1 * scatter and (
            nearer := projector.look_further(partial(equations, theta), state)
        ):
            state, travelled = nearer, 0.0
        elif settled or norm(step) < 0.05 * max(1, scatter):
            break  # rounding hides what is left
        else:
            linear.require_full_rank()
            raise ConvergenceError(
                f"The fit is stuck at {theta}, short of a minimum. Start closer, and check "
                "that the model is smooth."
            )
    else:
        raise ConvergenceError(
            f"The fit is still moving after {max_iterations} iterations, at {theta}. Start "
            "closer, remove outliers, or raise max_iterations."
        )
    linear.require_full_rank()

    # How the parameters follow each point's whitened noise.
    columns = linear.columns.reshape(len(observed), -1, theta.size)
    response = -linear.basis @ columns.mT @ state.normals
    distances = state.distance
    return ImplicitFit(
        parameters=theta.reshape(guess.shape),
        covariance=linear.basis @ linear.basis.T,
        cross_covariance=np.moveaxis(response @ roots.mT, 1, 0),
        points=fitted,
        distances=distances,
        chi_squared=float(distances @ distances),
        df=residuals.size - theta.size,
    )


def _distances(equations: Equations, points: Floats, state: Projection) -> Function:
    """Return the first-order distances of fixed points from the model, as the parameters change."""
    return lambda theta: apply(state.whiten, equations(theta, points)).ravel()


def _descend(
    equations: Equations,
    projector: Projector,
    theta: Floats,
    state: Projection,
    step: Floats,
    tries: int = 30,
) -> tuple[Floats, Projection] | None:
    """Halve the step until the points come closer to the model; None if they never do."""
    distances = norm(state.residuals, axis=1)
    gaps = _distances(equations, projector.locate(state.offset), state)
    for halvings in range(tries):
        trial = theta + step / 2**halvings
        surface = partial(equations, trial)
        # A full step gets the benefit of the doubt, as the sum is flat near its minimum.
        limit = np.sum(distances**2) + (0 if halvings else 4 * norm(distances * state.slack))
        # Points follow a short step. A fresh search costs more, and can take a point to a
        # farther part of the model: a jump that would hide the gain of the step.
        short = norm(gaps(trial)) < 0.3 * norm(distances)
        found, converged = projector.project(surface, state.offset if short else None)
        if short and not converged.all():
            fresh, arrived = projector.project(surface)
            found, converged = found.where(converged, fresh), converged | arrived
        if converged.all() and np.sum(found.residuals**2) < limit:
            return trial, found
    return None
