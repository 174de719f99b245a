"""Nearly blank pictures have no line to fit, so those that agree are lent a shared texture."""

from functools import reduce
from operator import add

from ..._model.stats import Moments
from ..measuring.design import FAINT, Fit
from ..types import Array, Namespace
from .level import Levels

# Window means agree while their mismatch is within this share of the variance inside the windows,
# which is noise, plus this share of their own spread.
NOISE_SHARE, SCENE_SHARE = 0.25, 0.1
# Nothing is lent once the mismatch is this many times what noise and rounding explain.
LOST_SCENE = 5.0
# A constant picture is lent this many `FAINT` textures, so that a level of noise costs about 0.03.
LENT_TEXTURES = 4.0
# A variance of this share of another counts as none beside it.
NEGLIGIBLE = 1e-3


def lent_texture(
    moments: Moments, fit: Fit, levels: Levels, spread: Array, data_range: float, xp: Namespace
) -> Array:
    """Return what to add to Sxx, Syy and Sxy, given the `spread` of the flatter picture.

    It falls smoothly to 0 as that picture reaches a `FAINT` texture, or if a scene was lost.
    """
    # Half a level, for 8 to 16 bits.
    rounding = (0.5 / min(max(data_range, 255.0), 65535.0)) ** 2
    least, rows = NEGLIGIBLE * rounding, []
    for mean, variance in fit.pixels:
        x, y = moments.mean_x, moments.mean_y
        varying = (
            x[variance] + y[variance] + (moments.sxx[mean] + moments.syy[mean]) / moments.weight
        )
        live = varying / (varying + least)
        # Near 0, one level is much of all there is, as in a mask of 0 and 1.
        rounded = xp.minimum(SCENE_SHARE**2 * (x[mean] * x[mean] + y[mean] * y[mean]), rounding)
        vxx, vyy, vxy = (field[variance] / moments.weight for field in moments[3:])
        rows.append((live, live * rounded, vxx + vyy - 2 * vxy))
    # Constant channels raise neither the floor nor the allowance for rounding.
    live, rounded, uneven = (reduce(add, column) for column in zip(*rows, strict=True))
    noise = NOISE_SHARE * levels.within + rounded + least
    # Variances that differ much in a few windows are a lost scene too, such as stars.
    mismatch = levels.mismatch / (noise + SCENE_SHARE * levels.scene)
    mismatch = mismatch + uneven * NOISE_SHARE**2 / (noise * FAINT**2)
    left = xp.maximum(1 - xp.abs(mismatch) / LOST_SCENE, 0.0)
    floor = fit.floor * xp.maximum(live, 1.0)
    lacking = xp.maximum(1 - spread / floor, 0.0) * (left * left)
    return LENT_TEXTURES * floor * (lacking * lacking)
