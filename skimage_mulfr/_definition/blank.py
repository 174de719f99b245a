"""Nearly blank pictures have no line to fit. If they look alike, they are lent a shared texture."""

from functools import reduce
from operator import add

from .._model.stats import Moments
from .design import FAINT, Fit
from .types import Array, Namespace

# The shift, in data ranges, at which two blank pictures score one half.
VISIBLE_SHIFT = 0.02


def lend_texture(
    moments: Moments, fit: Fit, sums: tuple[Array, Array, Array], data_range: float, xp: Namespace
) -> tuple[tuple[Array, Array, Array], Array]:
    """Return (Sxx, Syy, Sxy) with that texture, and the spread of window means that is noise."""
    # A step of 1 in deep data is real, and so is a 255th of any range.
    rounding = (0.5 / min(max(data_range, 255.0), 65535.0)) ** 2
    rows = []
    for mean, variance in fit.pixels:
        xx, yy, xy = (field[mean] / moments.weight for field in moments[3:])
        within = moments.mean_x[variance] + moments.mean_y[variance]
        shift, varying = moments.mean_y[mean] - moments.mean_x[mean], within + xx + yy
        live = varying / (varying + rounding / 1000)
        # Near 0, one level is much of all there is, as in a mask of 0 and 1.
        level = (
            moments.mean_x[mean] * moments.mean_x[mean]
            + moments.mean_y[mean] * moments.mean_y[mean]
        )
        slack = within / 4 + live * xp.minimum(level / 100, rounding)
        vxx, vyy, vxy = (field[variance] / moments.weight for field in moments[3:])
        rows.append((xx + yy, xx + yy - 2 * xy, slack, shift * shift, live, vxx + vyy - 2 * vxy))
    scene, mismatch, slack, shift, live, uneven = (reduce(add, r) for r in zip(*rows, strict=True))

    # Empty channels raise neither the floor nor the allowance for rounding.
    live = xp.maximum(live, 1.0)
    floor, noise = fit.floor * live, slack + rounding / 1000
    shortfall = xp.maximum(floor - xp.minimum(sums[0], sums[1]), 0.0)
    # Window means that disagree by more than noise are a faint scene that was damaged.
    # So are variances that disagree much in a few windows, as where stars were lost.
    agreeing = _fade(mismatch / (noise + scene / 10) + uneven / (noise * 16 * FAINT**2), xp)
    visible = shift / (VISIBLE_SHIFT**2 * live)
    alike = 1 / (1 + visible * visible)
    shared = shortfall * agreeing * alike
    # A shift is free for a scene, but it is all that there is to see of a blank picture.
    own = shared + shortfall * (1 - alike) * _fade(scene / noise, xp)
    return (sums[0] + own, sums[1] + own, sums[2] + shared), shortfall / floor * noise / 16


def _fade(ratio: Array, xp: Namespace) -> Array:
    """Return 1 at 0, falling smoothly to 0 at 5."""
    left = xp.maximum(1 - xp.abs(ratio) / 5, 0.0)
    return (left * left) * (left * left)
