"""The convention for the model of `fit_implicit`, and how a breach of it is noticed."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ._checks import Floats, UserFunction

_USAGE = (
    "model(points, parameters) gets all n points at once, as an (n, d) array, and returns (n,) "
    "or, for q <= d equations, (n, q). Take coordinates as points[:, 0] or `x, y = points.T`, "
    "and join equations with np.column_stack."
)

Equations = Callable[[Floats, Floats], Floats]


def checked_model(
    model: Callable[[Floats, Floats], ArrayLike], points: Floats, start: Floats, deviations: Floats
) -> Equations:
    """Return the model as a function from (parameters, points) to an (n, q) array."""
    n, d = points.shape
    func = UserFunction(model, "model", _USAGE, points, start)
    shape = func.value.shape
    if shape[:1] != (n,) or len(shape) > 2 or func.value.size > n * d:
        raise ValueError(f"model returned shape {shape} for {n} points. {_USAGE}")
    # A model written for one point can return the right shape by chance, so move half the
    # points and watch the others.
    shift = deviations * np.random.default_rng(0).uniform(0.5, 1, points.shape)
    for moved in (np.arange(n) % 2 == 0, np.arange(n) % 2 == 1):
        change = np.abs(func(points + moved[:, None] * shift, start) - func.value)
        if np.any(change[~moved] > 1e-6 * change[moved].max(initial=0)):
            raise ValueError(f"Each row that model returns must use its own point only. {_USAGE}")
    return lambda theta, x: func(x, theta).reshape(n, -1)
