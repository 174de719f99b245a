"""The derivative of the score: through the fit to the features, then tile by tile to pixels."""

from functools import lru_cache
from typing import Any

import numpy as np

from .._backends.memory import InMemory
from .._backends.simd.threads import map_tasks
from .._definition.features import Column
from .._definition.formulas import DIVISORS
from .._definition.pair import Measurement, Request, Tile
from .._definition.passes import group_columns
from .._definition.rules import Verdict
from .._model.stats import Moments
from .comparison import Comparison
from .gradient_tile import Nearby, fill_tile
from .maps import combine, full_map, line_factors
from .measure import measure, shaped_score, verdict_of

# A tile's plane and its derivative should stay in the cache.
TILE_PIXELS = 1 << 18


def score_with_gradient(job: Comparison, symmetric: bool, full: bool) -> tuple[Any, ...]:
    """Return what `structural_rp2` does with ``gradient=True``."""
    if type(job.backend) is not InMemory:
        raise ValueError(
            "gradient=True is for NumPy arrays. For tensors, differentiate the score with their "
            "library; for Dask and Zarr arrays, load them first."
        )
    for feature, _ in job.columns:
        if not isinstance(feature.func, str):
            raise ValueError(
                f"Feature {feature.name!r} is a function without a derivative. Use built-in "
                "statistics with gradient=True, or write it for tensors and differentiate those."
            )
    found = measure_for_gradient(job)
    verdict = verdict_of(job, found, symmetric)
    grad = job.axes.restore(derivative(job, found, verdict, side=1), np)
    score = shaped_score(job, verdict.score)
    return (score, grad, full_map(job, found, verdict)) if full else (score, grad)


@lru_cache(maxsize=64)
def _with_helpers(columns: tuple[Column, ...], channels: int) -> tuple[tuple[Column, ...], Any]:
    """Add the columns that each pass's derivative needs. Return them, and the passes with them."""
    extended, passes = list(columns), []
    for plan in group_columns(columns, channels):
        if plan.columns:
            model, helpers = columns[min(plan.columns.values())], {}
            for name in ("mean",) * ("variance" in plan.columns) + DIVISORS:
                if (column := model.sibling(name)) not in extended:
                    extended.append(column)
                helpers[name] = extended.index(column)
            passes.append((plan, helpers))
    return tuple(extended), passes


def measure_for_gradient(job: Comparison) -> Measurement:
    """Measure a pair, keeping all that `derivative` reads."""
    columns, _ = _with_helpers(job.columns, job.pair.channels)
    return measure(job, Request(columns, stored=len(columns)))


def derivative(job: Comparison, found: Measurement, verdict: Verdict, side: int) -> np.ndarray:
    """Return each item's derivative by ref (0) or dist (1), with axes (item, channel, *spatial)."""
    pair, halo = job.pair, 2 * Request(job.columns).halo
    # The slope is optimal or at a bound, so it can be held fixed: only SSE and Syy move.
    factors = line_factors(verdict, np)
    gain = np.where(verdict.slope > 0, 2 / verdict.spread, 0.0)
    mix = [-gain * factors[side] * factor / (1 + verdict.slope**2) for factor in factors]
    mix[side] = mix[side] + np.where(verdict.swapped == bool(side), 0, gain * (1 - verdict.score))
    mix = [np.broadcast_to(each, pair.items) for each in mix]

    dtype = (pair.ref, pair.dist)[side].dtype
    narrow = dtype.kind == "f" and dtype.itemsize <= 4
    grad = np.empty_like(pair.dist, np.float32 if narrow else np.float64, subok=False)
    _, passes = _with_helpers(job.columns, pair.channels)

    def fill(tile: Tile) -> None:
        # Pixels in the tile feel the windows around it too.
        around = (tile[0], slice(None), *(slice(max(s.start - 1, 0), s.stop + 1) for s in tile[1:]))
        moments = Moments(*(field[tile[0]] for field in found.moments))
        near = Measurement(moments, None, *(table[around] for table in found[2:]))
        slopes = [
            near.weights * combine(near, index, mix[0][tile[0]], mix[1][tile[0]])
            for index in range(len(job.columns))
        ]
        part, target = pair.cut(tile, halo), grad[pair.pixels(tile)]
        corner = [int(span.start > 0) for span in tile[1:]]
        fill_tile(
            target,
            part,
            side,
            job.columns,
            passes,
            Nearby(slopes, near.y if side else near.x, corner),
        )

    map_tasks(fill, pair.tiles(TILE_PIXELS * pair.channels), job.backend.workers)
    return grad
