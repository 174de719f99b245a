"""`level`: a factor on R_p² for how far the windows' means lie from the line y = x.

R_p² only says how closely they follow some line. Lin's concordance coefficient and SSIM both
multiply such a measure of precision by one of accuracy.
"""

from typing import NamedTuple

from ..._model.stats import Moments
from ..measuring.design import Fit
from ..types import Array, Namespace


class Levels(NamedTuple):
    """Sums over the channels, per unit of weight and in squared data ranges."""

    # Of the windows' means: both images' variances, and that of their difference.
    scene: Array
    mismatch: Array
    # The squared difference of the two images' means.
    shift: Array
    # Both images' mean variances within a window.
    within: Array


def levels_of(moments: Moments, fit: Fit) -> Levels:
    """Return the `Levels` of moments whose fields are lists over the columns."""
    weight, x, y, sxx, syy, sxy = moments
    scene = shared = shift = within = 0 * weight
    for mean, variance in fit.pixels:
        moved = y[mean] - x[mean]
        scene, shared = scene + (sxx[mean] + syy[mean]), shared + sxy[mean]
        shift, within = shift + moved * moved, within + (x[variance] + y[variance])
    return Levels(scene / weight, (scene - 2 * shared) / weight, shift, within)


def level_factor(levels: Levels, lent: Array, xp: Namespace) -> Array:
    """Return the factor, from 0 to 1, for pictures that were `lent` so much texture."""
    scene, mismatch, shift, within = levels
    # The least term keeps 0 / 0 away. Rounding can make the mismatch negative.
    loss = xp.maximum(mismatch + shift, 0.0) / (scene + shift + within + lent + 1e-30)
    return xp.maximum(1 - loss, 0.0)
