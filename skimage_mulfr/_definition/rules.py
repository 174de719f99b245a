"""The score of measured windows: the MULFR fit under the four rules that make it safe."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from .._model.line import FLOATS, direction, residual_sum
from .._model.stats import Moments
from .features import Column, sees_grey
from .types import Array, Namespace

MIN_WINDOWS = 3
# Mean squared spread of the features at or below which an image counts as flat.
FLAT = 1e-12
MAX_SLOPE = 4.0
INVERTED = -0.5
# Window means that spread less than this differ by rounding only, and have no correlation.
_NO_SPREAD = 1e-26


class Verdict(NamedTuple):
    """A score and the line behind it, as arrays over the items, or floats for one NumPy item.

    A window's residual is ``of_ref * x + of_dist * y`` about the means. The score is `best`
    less `cost` times the weighted sum of the squared residuals.
    """

    score: Array = None
    best: Array = None
    cost: Array = None
    of_ref: Array = None
    of_dist: Array = None
    # Whether `dist` plays X.
    swapped: Array = None
    # A flat pair scores 0 until it is `settled`: only its pixels can tell whether it should be 1.
    flat: Array = None

    def settled(self, equal: Array, xp: Namespace) -> "Verdict":
        """Return the verdict with a score of 1 for the flat items that are `equal`."""
        score, best = (xp.where(self.flat & equal, 1.0, each) for each in (self.score, self.best))
        return self._replace(score=score, best=best)

    def derivatives(self, side: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the derivatives by the sum of squares of ref (0) or dist (1), and by Sxy."""
        # The slope is optimal or at a bound, so it can be held fixed: only SSE and Syy move.
        cost = np.atleast_1d(np.where(self.score > 0, self.cost, 0.0))
        by_spread = cost * (self.of_ref**2 + self.of_dist**2) * (1 - self.score)
        by_own = np.where(self.swapped == bool(side), 0, by_spread) - cost * self[3 + side] ** 2
        return by_own, -2 * cost * self.of_ref * self.of_dist


def decide(weight: Array, sums: Array, mean_sums: Array, symmetric: bool, xp: Namespace) -> Verdict:
    """Apply the rules to (Sxx, Syy, Sxy) of all columns and of the brightness columns.

    Both sides of every choice stay finite, so that automatic derivatives do too.
    """
    sxx, syy, sxy = sums
    flat = (sxx <= FLAT * weight) | (syy <= FLAT * weight)
    swapped = (syy > sxx) & symmetric
    sxx, syy = xp.where(swapped, syy, sxx), xp.where(swapped, sxx, syy)

    mxx, myy, mxy = mean_sums
    spread_out = (mxx > _NO_SPREAD * weight) & (myy > _NO_SPREAD * weight)
    inverted = spread_out & (mxy < INVERTED * (xp.sqrt(abs(mxx)) * xp.sqrt(abs(myy))))
    unrelated = flat | inverted | (sxy <= 0)

    spread = xp.where(flat, 1.0, syy)
    sxx, syy, sxy = [xp.where(unrelated, 1.0, total) for total in (sxx, syy, sxy)]
    run, rise = direction(sxx, syy, sxy, xp)
    rise = xp.where(rise > MAX_SLOPE * run, MAX_SLOPE * run, rise)
    slope = xp.where(run > MAX_SLOPE * rise, 1 / MAX_SLOPE, rise / run)
    score = 1 - residual_sum(sxx, syy, sxy, slope) / syy
    horizontal = unrelated | (score < 0)
    score = xp.where(horizontal, 0.0, xp.where(score > 1, 1.0, score))
    slope = xp.where(horizontal, 0.0, slope)
    best, cost = [xp.where(flat, 0.0, v) for v in (1 + 0 * slope, 1 / (spread * (1 + slope**2)))]
    of_ref, of_dist = xp.where(swapped, 1.0, -slope), xp.where(swapped, -slope, 1.0)
    return Verdict(score, best, cost, of_ref, of_dist, swapped, flat)


def judge(
    moments: Moments, columns: Sequence[Column], symmetric: bool, xp: Namespace = np
) -> Verdict:
    """Score each row of (B, p) moments on the first columns. One NumPy row gives plain floats."""
    means = [
        i for i, c in enumerate(columns) if c.feature.func == "mean" and sees_grey(c.feature.color)
    ]
    if xp is np and len(moments.weight) == 1:
        rows = [field.tolist()[0][: len(columns)] for field in moments[3:]]
        weight, xp = moments.weight.item(0), FLOATS
    else:
        rows = [[field[:, i] for i in range(len(columns))] for field in moments[3:]]
        weight = moments.weight[:, 0]
    # One order of addition for floats and arrays, so a batch changes no bit.
    sums = [reduce(add, row, 0 * weight) for row in rows]
    mean_sums = [reduce(add, [row[i] for i in means], 0 * weight) for row in rows]
    return decide(weight, sums, mean_sums, symmetric, xp)
