"""What one cell of one channel adds to the sums of the regions that it lies in."""

from ..types import Array, Namespace

# Coding and noise change the detail within cells far more than their means, so it counts less.
DETAIL_SHARE = 0.125
# Half a level of 8 bits, squared. So much error in detail is no more than rounding.
ROUNDING = (0.5 / 255) ** 2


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
    shift: Array,
    bend: Array,
    unseen: Array,
    share: Array,
    xp: Namespace,
) -> tuple[Array, ...]:
    """Return its error, contrast, error by the tone line, unnoticeable error, and level.

    The `per_` factors bring the tables to data ranges. Levels are about a `centre`, where they
    keep their digits. The tone line adds `shift` there, and has a slope of 1 + `bend`. An error
    of `unseen` times the brightness cannot be seen.
    """
    x, y = mean_x * per_mean - centre, mean_y * per_mean - centre
    apart, counted = variance_apart * per_apart, weight * share
    detail = DETAIL_SHARE * per_variance * (variance_x + variance_y)
    return (
        counted * (xp.square(y - x) + DETAIL_SHARE * apart),
        counted * (0.5 * xp.square(x + y) + detail),
        counted * xp.square(shift + bend * x),
        counted * (xp.minimum(apart, ROUNDING) + xp.square(unseen * (x + centre))),
        weight * (x + y),
    )
