"""The score of measured windows: the MULFR fit under the four rules that make it safe."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._model.line import FLOATS, direction, residual_sum
from .._model.stats import Moments
from .features import Column

# Mean squared spread of the features at or below which an image counts as flat.
FLAT = 1e-12
MAX_SLOPE = 4.0
INVERTED = -0.5
# Window means that spread less than this differ by rounding only, and have no correlation.
_NO_SPREAD = 1e-26


class Verdict(NamedTuple):
    """A score and the line behind it, for one item or an array of them."""

    # 0 if flat: only the pixels can tell whether it should be 1.
    score: Any
    flat: Any
    # Whether `dist` plays X.
    swapped: Any
    # Of Y on X, after the rules.
    slope: Any
    # Y's sum of squares, or 1 if flat.
    spread: Any


def decide(weight: Any, sums: Any, mean_sums: Any, symmetric: bool, xp: Any) -> Verdict:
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
    sxx, syy, sxy = (xp.where(unrelated, 1.0, total) for total in (sxx, syy, sxy))
    run, rise = direction(sxx, syy, sxy, xp)
    rise = xp.where(rise > MAX_SLOPE * run, MAX_SLOPE * run, rise)
    slope = xp.where(run > MAX_SLOPE * rise, 1 / MAX_SLOPE, rise / run)
    score = 1 - residual_sum(sxx, syy, sxy, slope) / syy
    horizontal = unrelated | (score < 0)
    score = xp.where(horizontal, 0.0, xp.where(score > 1, 1.0, score))
    return Verdict(score, flat, swapped, xp.where(horizontal, 0.0, slope), spread)


def judge(moments: Moments, columns: Sequence[Column], symmetric: bool, xp: Any = np) -> Verdict:
    """Score each row of (B, p) moments on the first columns. One NumPy row gives plain floats."""
    means = [index for index, column in enumerate(columns) if column.is_brightness]
    if xp is np and len(moments.weight) == 1:
        rows = [field[0].tolist() for field in moments[3:]]
        weight, xp = float(moments.weight[0, 0]), FLOATS
    else:
        rows = [[field[:, i] for i in range(len(columns))] for field in moments[3:]]
        weight = moments.weight[:, 0]

    def add(row: Any, chosen: Any) -> Any:
        # One order of addition for floats and arrays, so a batch changes no bit.
        total = 0 * weight
        for index in chosen:
            total = total + row[index]
        return total

    sums, mean_sums = ([add(row, some) for row in rows] for some in (range(len(columns)), means))
    return decide(weight, sums, mean_sums, symmetric, xp)
