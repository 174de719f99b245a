"""From moments to the score: the MULFR fit, under the rules that make it safe for images.

docs/definition.md gives the reasons. This is arithmetic over a namespace `xp`, on floats for one
NumPy item and otherwise on arrays over the items. Both sides of every choice stay finite, so
that automatic derivatives do too.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._model.line import FLOATS, direction, residual_sum
from ..._model.stats import Moments
from ..measuring.design import Fit
from ..types import Array, Namespace
from .blank import NEGLIGIBLE, NOISE_SHARE, lent_texture
from .level import level_factor, levels_of
from .standardise import standardised_sums
from .tape import Tape, Taped, slopes

# Sxx, Syy and Sxy.
type Sums = tuple[Array, Array, Array]

# Any line fits two points.
MIN_WINDOWS = 3
# Without a bound on the slope, a nearly black copy would score well.
MAX_SLOPE = 4.0
# Window means that correlate below this are a negative, which keeps its variances and edges.
INVERTED = -0.5
# As a share of a fit's floor, a spread that is only rounding.
_NO_SPREAD = 1e-8


class Verdict(NamedTuple):
    """A score and how it is shared among the windows.

    A column's error in a window is the square of ``of_ref * x + of_dist * y``, about the means
    unless the column has an entry in `gains`, by which it is then multiplied. The score is `best`
    less `cost` times the windows' mean error, less `level_cost` times the mean squared difference
    of their means.
    """

    score: Array = None
    # Whether `dist` plays X.
    swapped: Array = None
    best: Array = None
    cost: Array = None
    of_ref: Array = None
    of_dist: Array = None
    gains: dict[int, Array] | None = None
    level: Array = 1.0
    level_cost: Array = None


def judge(
    moments: Moments, fit: Fit, symmetric: bool, data_range: float, xp: Namespace = np
) -> Verdict:
    """Score each row of (B, p) moments."""
    lists, xp = _by_column(moments, xp)
    return decide(lists, fit, symmetric, data_range, xp)


def by_moments(moments: Moments, fit: Fit, symmetric: bool, data_range: float) -> Moments:
    """Return the derivative of each item's score by each of its NumPy moments."""
    lists, xp = _by_column(moments, np)
    taped = Moments(lists.weight, *([Taped(each) for each in field] for field in lists[1:]))
    score = decide(taped, fit, symmetric, data_range, Tape(xp), whole=False).score
    # A score of 1 is the greatest, so any slope there is rounding.
    found, zero = slopes((score, 1.0 * (score < 1))), 0 * lists.weight
    fields = np.array([[zero + found.get(each, 0) for each in field] for field in taped[1:]])
    return Moments(None, *fields.reshape(5, len(lists.sxx), -1).swapaxes(1, 2))


def _by_column(moments: Moments, xp: Namespace) -> tuple[Moments, Namespace]:
    """Return each field as a list over the columns, and the namespace of their entries."""
    if xp is np and len(moments.weight) == 1:
        return Moments(moments.weight.item(0), *[f.tolist()[0] for f in moments[1:]]), FLOATS
    columns = range(moments.sxx.shape[1])
    return Moments(moments.weight[:, 0], *[[f[:, i] for i in columns] for f in moments[1:]]), xp


def _spreads(moments: Moments, chosen: Sequence[int]) -> Sums:
    """Return Sxx, Syy and Sxy of some columns, per unit of weight."""
    weight, _, _, of_x, of_y, of_both = moments
    # One order of addition for floats and arrays, so a batch changes no bit.
    sxx = syy = sxy = 0 * weight
    for index in chosen:
        sxx, syy, sxy = sxx + of_x[index], syy + of_y[index], sxy + of_both[index]
    return sxx / weight, syy / weight, sxy / weight


def decide(
    moments: Moments,
    fit: Fit,
    symmetric: bool,
    data_range: float,
    xp: Namespace,
    whole: bool = True,
) -> Verdict:
    """Score moments whose fields are lists over the columns. Unless `whole`, only score them."""
    sxx, syy, sxy = _spreads(moments, fit.values)
    for index, weight, partner in fit.details:
        xx, yy = weight * moments.mean_x[index], weight * moments.mean_y[index]
        sxx, syy, sxy = sxx + xx, syy + yy, sxy + (xx + yy - weight * moments.mean_x[partner]) / 2

    levels = levels_of(moments, fit)
    if fit.standardised:
        lent = fit.floor
        verdict = _standardised(moments, fit, (sxx, syy, sxy), symmetric, xp, whole)
    else:
        lent, most = 0.0, fit.floor * len(fit.pixels)
        if ((sxx > most) & (syy > most)) is not True:
            lent = lent_texture(moments, fit, levels, xp.minimum(sxx, syy), data_range, xp)
        sums = (sxx + lent, syy + lent, sxy + lent)
        # Means that hardly vary beside the texture, as in fine stripes, have no correlation.
        steady = NEGLIGIBLE * (NOISE_SHARE * levels.within + lent)
        verdict = _plain(moments, fit, sums, steady, symmetric, xp, whole)
        if whole:
            # What is lent lies on the line y = x, so its error belongs to no window.
            off_line = verdict.of_ref + verdict.of_dist
            verdict = verdict._replace(best=verdict.best - verdict.cost * lent * off_line**2)
    if not fit.level:
        return verdict
    level = level_factor(levels, lent, xp)
    if not whole:
        return Verdict(verdict.score * level)
    apart = xp.maximum(levels.mismatch + levels.shift, 1e-30)
    cost = verdict.score * (1 - level) / apart
    return verdict._replace(score=verdict.score * level, level=level, level_cost=cost)


def _standardised(
    moments: Moments, fit: Fit, others: Sums, symmetric: bool, xp: Namespace, whole: bool
) -> Verdict:
    sums, error, gains = standardised_sums(moments, fit, others, xp)
    score, swapped, _, _ = fit_line(*sums, sums[2] < 0, symmetric, xp)
    if not whole:
        return Verdict(score)
    cost, one = (1 - score) / (xp.maximum(error, 0.0) + 1e-30), 1 + 0 * moments.weight
    best = xp.where(error > 1e-15, one, score + cost * error)
    return Verdict(score, swapped, best, cost, one, -1 * one, gains)


def _plain(
    moments: Moments,
    fit: Fit,
    sums: Sums,
    steady: Array,
    symmetric: bool,
    xp: Namespace,
    whole: bool,
) -> Verdict:
    mxx, myy, mxy = _spreads(moments, fit.brightness)
    spreads = xp.sqrt(xp.abs(mxx) + steady + 1e-20) * xp.sqrt(xp.abs(myy) + steady + 1e-20)
    least = _NO_SPREAD * fit.floor
    unrelated = (mxy < INVERTED * spreads) | (sums[0] < least) | (sums[1] < least)
    score, swapped, slope, spread = fit_line(*sums, unrelated, symmetric, xp)
    if not whole:
        return Verdict(score)
    of_ref, of_dist = xp.where(swapped, 1.0, -1 * slope), xp.where(swapped, -1 * slope, 1.0)
    cost = 1 / (xp.maximum(spread, least) * (1 + slope * slope))
    best = xp.where(spread < least, cost * spread, 1.0)
    return Verdict(score, swapped, best, cost, of_ref, of_dist, {})


def fit_line(
    sxx: Array, syy: Array, sxy: Array, unrelated: Array, symmetric: bool, xp: Namespace
) -> tuple[Array, Array, Array, Array]:
    """Return R², whether the images were exchanged, the slope of Y on X, and Y's spread."""
    swapped = (syy > sxx) & symmetric
    sxx, spread = xp.where(swapped, syy, sxx), xp.where(swapped, sxx, syy)
    unrelated = unrelated | (sxy <= 0)
    sxx, syy = xp.where(unrelated, 1.0, sxx), xp.where(unrelated, 1.0, spread)
    sxy = xp.where(unrelated, 1.0, sxy)
    run, rise = direction(sxx, syy, sxy, xp)
    rise = xp.where(rise > MAX_SLOPE * run, MAX_SLOPE * run, rise)
    slope = xp.where(run > MAX_SLOPE * rise, 1 / MAX_SLOPE, rise / run)
    score = 1 - residual_sum(sxx, syy, sxy, slope) / syy
    horizontal = unrelated | (score < 0)
    score = xp.where(horizontal, 0.0, xp.where(score > 1, 1.0, score))
    return score, swapped, xp.where(horizontal, 0.0, slope), spread
