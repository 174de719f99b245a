"""How well a metric follows people's scores."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special, stats

from .intervals import Scale, group_interval

Floats = NDArray[np.float64]

STATISTICS: dict[str, Scale] = {
    "spearman": "fisher",
    "kendall": "fisher",
    "pearson": "fisher",
    "rmse": "log",
}

# The curve has four parameters, and would pass through as many points.
MIN_FIT_PAIRS = 8
# With fewer scenes, ranks move in steps too coarse to show their spread.
MIN_GROUPS = 5
# More scenes than this are left out in blocks, since each costs a fit.
MAX_BLOCKS = 50


@dataclass(frozen=True)
class Logistic:
    """The curve ``offset + height * expit(steepness * (x - centre))``."""

    offset: float
    height: float
    centre: float
    steepness: float

    def __call__(self, x: Floats) -> Floats:
        return self.offset + self.height * special.expit(self.steepness * (x - self.centre))


def fit_logistic(x: Floats, y: Floats, start: Logistic | None = None) -> Logistic | None:
    """Return the least-squares curve, or None for too little data. `x` may hold infinity."""
    finite = x[np.isfinite(x)]
    if len(finite) < MIN_FIT_PAIRS or not np.ptp(finite) or not np.ptp(y):
        return None
    middle, spread = finite.mean(), finite.std()

    def curve(shape: Floats) -> Logistic:
        # Offset and height enter linearly, which leaves two parameters to search.
        centre, steepness = middle + spread * shape[0], math.exp(shape[1]) / spread
        # Far from the centre, only the lower tail of the curve keeps its digits.
        steepness *= 1 if shape[0] > 0 else -1
        rise = special.expit(steepness * (x - centre))
        variance = rise.var()
        height = np.mean((rise - rise.mean()) * y) / variance if variance > 1e-200 else 0.0
        return Logistic(y.mean() - height * rise.mean(), height, centre, steepness)

    def residuals(shape: Floats) -> Floats:
        return (curve(shape)(x) - y) / y.std()

    bounds = np.array([[-20.0, -4.0], [20.0, 5.0]])
    if start is None:
        centres = (np.quantile(finite, [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1]) - middle) / spread
        shapes = [np.array([centre, slope]) for centre in centres for slope in range(-1, 5)]
        guess = min(shapes, key=lambda shape: np.sum(residuals(shape) ** 2))
    else:
        guess = np.array([(start.centre - middle) / spread, np.log(abs(start.steepness) * spread)])
    return curve(optimize.least_squares(residuals, np.clip(guess, *bounds), bounds=bounds).x)


def agreement(x: Floats, y: Floats, groups: NDArray[np.intp]) -> dict[str, float | None]:
    """Return the `STATISTICS` of metric `x` against scores `y`, each with its interval."""
    curve = fit_logistic(x, y)
    blocks = groups % MAX_BLOCKS
    sizes = np.bincount(blocks)
    left_out = []
    if len(sizes) >= MIN_GROUPS:
        for block in range(len(sizes)):
            kept = x[blocks != block], y[blocks != block]
            left_out.append(_statistics(*kept, fit_logistic(*kept, start=curve)))
    result: dict[str, float | None] = {}
    for name, value in _statistics(x, y, curve).items():
        others = [own[name] for own in left_out]
        ends = group_interval(value, others, sizes, STATISTICS[name]) if others else (None, None)
        result[name] = None if math.isnan(value) else value
        result[f"{name}_low"], result[f"{name}_high"] = ends
    return result


def _statistics(x: Floats, y: Floats, curve: Logistic | None) -> dict[str, float]:
    found = dict.fromkeys(STATISTICS, math.nan)
    if len(x) >= 3 and x.min() < x.max() and y.min() < y.max():
        found["spearman"] = float(stats.spearmanr(x, y).statistic)
        found["kendall"] = float(stats.kendalltau(x, y).statistic)
    if curve is not None:
        error = float(np.mean((curve(x) - y) ** 2))
        # For a least-squares fit with an offset, this is the correlation of fit and data.
        found["pearson"] = math.sqrt(max(0.0, 1 - error / y.var()))
        found["rmse"] = math.sqrt(error)
    return found
