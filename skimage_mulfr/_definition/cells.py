"""What one cell of one channel adds to the sums of the regions that it lies in."""

from .types import Array, Namespace

# Coding and noise change the detail within cells far more than their means, so it counts less.
DETAIL_SHARE = 0.25


def cell_terms(
    mean_x: Array,
    mean_y: Array,
    variance_x: Array,
    variance_y: Array,
    variance_apart: Array,
    weight: Array,
    per_mean: Array,
    per_variance: Array,
    per_apart: Array,
    centre: Array,
    gain: Array,
    offset: Array,
    share: Array,
    xp: Namespace,
) -> tuple[Array, ...]:
    """Return its error, spread, level and error in detail, then how bright it is and that error.

    The `per_` factors bring the tables to data ranges, and `dist` is taken times `gain` plus
    `offset`. Levels are about a `centre`, where they keep their digits.
    """
    x, y = mean_x * per_mean - centre, mean_y * (per_mean * gain) + (offset - centre)
    xx, yy = variance_x * per_variance, variance_y * (per_variance * gain)
    apart = (1 - gain) * (xx - yy) + variance_apart * (per_apart * gain)
    shift, level, counted = xp.square(y - x), x + y, weight * share
    error = shift + DETAIL_SHARE * apart
    spread = shift + DETAIL_SHARE * (xx + gain * yy) + 0.5 * xp.square(level)
    bright = xp.square(xp.maximum(x, 0)) * weight
    return (
        error * counted,
        spread * counted,
        level * weight,
        apart * counted,
        bright,
        bright * apart,
    )
