"""Features with a `floor`: each is measured against its own spread, and a shift counts."""

from ..._model.stats import Moments
from ..features import sees_grey
from ..measuring.design import Fit
from ..types import Array, Namespace

# Added to the spread of brightness when asking whether two pictures are related at all.
_BLANK = 0.0005


def standardised_sums(
    moments: Moments, fit: Fit, others: tuple[Array, Array, Array], xp: Namespace
) -> tuple[tuple[Array, Array, Array], Array, dict[int, Array]]:
    """Return (Sxx, Syy, Sxy), the sum of squared differences, and each column's factor.

    `others` are the three sums of the columns without a floor.
    """
    (sxx, syy, sxy), gains = others, {}
    error, apart, spread = sxx + syy - 2 * sxy, 0 * moments.weight, _BLANK
    for index, feature, partner in fit.standardised:
        weight, shift = feature.weight, 0.0
        if partner is None:
            shift = moments.mean_x[index] - moments.mean_y[index]
            shift = shift * shift
            # About the mean of both pictures, so that the line has no intercept.
            xx, yy, xy = (field[index] / moments.weight for field in moments[3:])
            xx, yy, own = xx + shift / 4, yy + shift / 4, xx + yy - 2 * xy + shift
        else:
            xx, yy = weight * moments.mean_x[index], weight * moments.mean_y[index]
            own = weight * moments.mean_x[partner]
        squared = weight * weight
        gains[index] = gain = 1 / ((xx + yy) / squared + feature.floor)
        sxx, syy, error = sxx + gain * xx, syy + gain * yy, error + gain * own
        if feature.func in ("mean", "detail") and not feature.emphasis:
            grey = sees_grey(feature.color)
            apart = apart + (own if grey else shift) / squared
            spread = spread + ((xx + yy) + shift / 2 if grey else shift) / squared

    # All pictures share a texture of spread 1, and their differences count double.
    both, lead = 1 + (sxx + syy) / 2 + 3 * error / 4, sxx - syy
    unrelated = apart / spread
    for _ in range(3):
        unrelated = xp.minimum(unrelated * unrelated, 1.0)
    return (both + lead, both - lead, (both - 2 * error) * (1 - unrelated)), error, gains
