"""Numerical derivatives that find their own step.

`scipy.differentiate` only shrinks a given step, and a step in proportion to the value fails
for a large offset. Here the step moves either way, until neighbouring steps agree best.
Once a step is known, SciPy's Jacobian and Hessian would do, but they call the function more
often, and the Jacobian's memory grows with the square of the number of values.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from ._checks import Floats, Function

# Steps form a ladder. An irrational ratio keeps rounded values from agreeing by accident.
_RATIO = math.e
_RUNGS = 140
# Relative errors: one that ends the search, and one that shows the right range is found.
_EXACT, _PLAUSIBLE = 1e-9, 1e-2
# A derivative with a larger relative error is not used for a result.
TRUSTED = 1e-3


class Derivative(NamedTuple):
    value: Floats
    error: float  # an estimate of the norm of the value's error
    step: float  # the best start for a search nearby

    @property
    def trusted(self) -> bool:
        return bool(self.error < TRUSTED * np.linalg.norm(self.value))


def first_steps(values: Floats) -> Floats:
    """Return steps to start from when nothing is known of the scale."""
    return 1e-10 * np.where(values == 0, 1.0, np.abs(values))


def _extrapolate(fine: Floats, coarse: Floats) -> Floats:
    """Cancel the error of order step² between neighbouring rungs (Richardson)."""
    return fine + (fine - coarse) / (_RATIO**2 - 1)


def fixed_slope(func: Function, point: Floats, direction: Floats, step: float) -> Floats:
    """Return the derivative along `direction`, from a step that `derivative` has chosen."""
    fine, coarse = (
        (func(point + h * direction) - func(point - h * direction)) / (2 * h)
        for h in (step / _RATIO**2, step / _RATIO)
    )
    return _extrapolate(fine, coarse)


def derivative(
    func: Function, point: Floats, direction: Floats, step: float, order: int = 1
) -> Derivative:
    """Return the first or second derivative along `direction`, searching from `step`."""
    centre = func(point)

    @cache
    def differences(rung: int) -> tuple[Floats, Floats]:
        h = step * _RATIO**rung
        up, down = func(point + h * direction) - centre, func(point - h * direction) - centre
        return (up - down) / (2 * h), (up + down) / h / h

    def flat(rung: int) -> bool:
        return not any(part.any() for part in differences(rung))

    @cache
    def estimate(rung: int) -> tuple[float, Derivative]:
        """Return the relative error and the result, from this rung and the three below it."""
        h = step * _RATIO**rung
        if flat(rung):
            return math.inf, Derivative(np.zeros_like(centre), 0.0, h)
        ladder = np.array([differences(k)[order - 1] for k in range(rung - 3, rung + 1)])
        below, value, above = _extrapolate(ladder[:-1], ladder[1:])
        error = float(np.linalg.norm([value - below, value - above]))
        size = float(np.linalg.norm(value))
        if order == 1:
            # A slope of zero has no relative error, so a steady curvature counts as size too.
            bend, finer_bend = differences(rung)[1], differences(rung - 1)[1]
            if np.linalg.norm(bend - finer_bend) < _PLAUSIBLE * np.linalg.norm(bend):
                size += h * float(np.linalg.norm(bend))
        relative = error / size if 0 < size < math.inf and error < math.inf else math.inf
        return relative, Derivative(value, error, h)

    best = 0
    for sense in (-1, 1):
        rung = 0
        while estimate(best)[0] > _EXACT and abs(rung) < _RUNGS:
            if flat(rung) if sense < 0 else not np.isfinite(differences(rung)[1]).all():
                break
            if estimate(best)[0] < _PLAUSIBLE and sense * (rung - best) >= 4:
                break
            rung += 5 if flat(rung) else sense
            if estimate(rung)[0] < estimate(best)[0]:
                best = rung
    return estimate(best)[1]
