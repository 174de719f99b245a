"""Checks on the caller's arrays and functions."""

from collections.abc import Callable
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating]
Mask = NDArray[np.bool]
Function = Callable[[Floats], Floats]
Equations = Callable[[Floats, Floats], Floats]

_MODEL_USAGE = (
    "model(points, parameters) gets all n points at once, as an (n, d) array, and returns (n,) "
    "or, for q <= d equations, (n, q). Take coordinates as points[:, 0] or `x, y = points.T`, "
    "and join equations with np.column_stack."
)


class ConvergenceError(RuntimeError):
    """An iteration did not reach a solution."""


def finite_array(values: ArrayLike, name: str) -> Floats:
    """Return a float copy of real, finite, non-empty values."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}.")
    if array.size == 0:
        raise ValueError(f"{name} is empty; it needs at least one value.")
    bad = np.ma.getmask(values) | ~np.isfinite(array)
    if bad.any():
        place = f" at index {np.argwhere(bad)[0].tolist()}" if array.ndim else ""
        raise ValueError(f"{name} must be finite, but is NaN, infinite or masked{place}.")
    return array.astype(np.float64)


def whole_number(value: int, name: str, least: int) -> int:
    """Return `value` if it is an integer of at least `least`."""
    if not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


class UserFunction:
    """The caller's function, checked once at the given arguments, then safe to probe nearby.

    Later calls take arguments of any shape with the right size. Outside the function's domain
    they return NaN, which makes a search take a shorter step.
    """

    def __init__(self, func: Callable[..., ArrayLike], name: str, usage: str, *args: Floats):
        if not callable(func):
            raise TypeError(f"{name} must be a function, not {type(func).__name__}. {usage}")
        self._func = func
        self._shapes = [arg.shape for arg in args]
        try:
            value = self._call(args)
        except (TypeError, ValueError, IndexError) as error:
            shapes = " and ".join(map(str, self._shapes))
            raise ValueError(f"{name} failed on shapes {shapes}: {error}. {usage}") from error
        self.value = finite_array(value, f"What {name} returns at the given values")
        if getattr(value, "dtype", None) in (np.float16, np.float32):
            raise ValueError(f"{name} must compute in float64; derivatives need the digits.")

    def _call(self, args: tuple[Floats, ...]) -> ArrayLike:
        # Copies, in case the function works in place.
        shaped = zip(args, self._shapes, strict=True)
        return self._func(*(arg.reshape(shape).copy() for arg, shape in shaped))

    def __call__(self, *args: Floats) -> Floats:
        try:
            return np.array(self._call(args), dtype=np.float64)
        except ArithmeticError, ValueError:
            return np.full_like(self.value, np.nan)


def checked_model(
    model: Callable[[Floats, Floats], ArrayLike], points: Floats, start: Floats, deviations: Floats
) -> Equations:
    """Return the model as a function from (parameters, points) to an (n, q) array."""
    n, d = points.shape
    func = UserFunction(model, "model", _MODEL_USAGE, points, start)
    shape = func.value.shape
    if shape[:1] != (n,) or len(shape) > 2 or func.value.size > n * d:
        raise ValueError(f"model returned shape {shape} for {n} points. {_MODEL_USAGE}")
    # A model written for one point can return the right shape by chance, so move half the
    # points and watch the others.
    shift = deviations * np.random.default_rng(0).uniform(0.5, 1, points.shape)
    for moved in (np.arange(n) % 2 == 0, np.arange(n) % 2 == 1):
        change = np.abs(func(points + moved[:, None] * shift, start) - func.value)
        if np.any(change[~moved] > 1e-6 * change[moved].max(initial=0)):
            raise ValueError(
                f"Each row that model returns must use its own point only. {_MODEL_USAGE}"
            )
    return lambda theta, x: func(x, theta).reshape(n, -1)
