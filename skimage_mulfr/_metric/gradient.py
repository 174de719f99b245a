"""The derivative of the score: through the fit to the features, then to sums, then to pixels."""

from functools import lru_cache
from typing import Any

import numpy as np

from .._compiled.adjoint import spread
from .._compiled.threads import map_tasks
from .._executors.memory import InMemory
from .._model.stats import Moments
from .._windows.features import Column
from .._windows.formulas import DIVISORS, STATISTICS, reciprocal, window_statistic
from .._windows.pair import Measurement, Pair, Request, Tile
from .._windows.passes import Pass, group_columns, pixel_unit
from .._windows.planes import make_plane, repeat_to
from .inputs import Job
from .maps import combine, full_map, line_factors
from .measure import measure, shaped_score, verdict_of
from .score import Verdict

# A tile's plane and its derivative should stay in the cache.
TILE_PIXELS = 1 << 17


def score_with_gradient(job: Job, symmetric: bool, full: bool) -> tuple[Any, ...]:
    """Return what `structural_rp2` does with ``gradient=True``."""
    if type(job.executor) is not InMemory:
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
    return (shaped_score(job, verdict.score), grad, *([full_map(job, found, verdict)] * full))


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


def measure_for_gradient(job: Job) -> Measurement:
    """Measure a pair, keeping all that `derivative` reads."""
    columns, _ = _with_helpers(job.columns, job.pair.channels)
    return measure(job, Request(columns, stored=len(columns)))


def derivative(job: Job, found: Measurement, verdict: Verdict, side: int) -> np.ndarray:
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
        _fill_tile(target, part, side, job.columns, passes, slopes, near[2 + side], corner)

    map_tasks(fill, pair.tiles(TILE_PIXELS * pair.channels), job.executor.workers)
    return grad


def _fill_tile(
    target: np.ndarray,
    tile: Pair,
    side: int,
    columns: tuple[Column, ...],
    passes: list[tuple[Pass, dict[str, int]]],
    slopes: list[np.ndarray],
    table: np.ndarray,
    corner: list[int],
) -> None:
    """Write the derivative of a tile, whose first window is at `corner` in `slopes` and `table`."""
    image, valid = (tile.ref, tile.dist)[side], tile.valid()
    image = np.broadcast_to(image, tile.dist.shape)
    unit = pixel_unit(tile.data_range)
    data_range = tile.data_range * unit
    # By scale: the reduced channels, how many pixels each averages, and the derivative by them.
    levels: dict[int, tuple[Any, Any, Any]] = {}

    target[...] = 0
    for plan, helpers in passes:
        scale = plan.scale
        if scale not in levels:
            levels[scale] = _level(image, valid, unit, tile, scale, target)
        channels, _, total = levels[scale]
        own = slice(None) if plan.mix else slice(plan.channel, plan.channel + 1)
        plane, _ = make_plane(channels[:, own], None, plan.mix, 1, np)

        softness = plan.softness(columns, data_range)
        per_pixel, per_step = (table[:, helpers[name]] for name in DIVISORS)
        terms, factors = tuple(STATISTICS[name].terms[-1] for name in plan.columns), []
        for term, (name, index) in zip(terms, plan.columns.items(), strict=True):
            # About the window's own mean, each statistic is linear in its last term.
            sums = {"value": 0, term: 1}
            by_sum = window_statistic(
                name, sums, per_pixel, per_step, 0, 1 / data_range, softness, np
            )
            factors.append(slopes[index][:, 0] * by_sum * (columns[index].feature.weight * unit))
        factors.append(table[:, helpers["mean"]] * data_range if "mean" in helpers else per_pixel)

        stepping = [axis for axis, size in enumerate(tile.window, 1) if size > 1]
        windows, inside = [np.arange(tile.items)], [slice(None)]
        for size, first, length, count in zip(
            tile.window, corner, total.shape[2:], per_pixel.shape[1:], strict=True
        ):
            reach = int(size > 1)
            index = first + np.arange(-reach, length + reach) // (size // scale)
            windows.append(np.minimum(np.maximum(index, 0), count - 1))
            inside.append(slice(2 * reach, 2 * reach + length))
        plane = np.ascontiguousarray(plane[:, 0])
        by_plane = spread(plane, stepping, np.stack(factors), windows, terms, softness)[*inside]
        for channel, factor in enumerate(plan.mix) if plan.mix else [(plan.channel, 1)]:
            total[:, channel] += by_plane if factor == 1 else factor * by_plane

    for scale, (_, counts, total) in levels.items():
        if scale > 1:
            # Each valid pixel has an equal share in its square's mean.
            share = total * reciprocal(counts, np)
            for axis in (3, 2):
                share = repeat_to(share, scale, target.shape[axis], axis)
            target += share if valid is None else share * valid[tile.pixels(tile.whole)]


def _level(
    image: np.ndarray, valid: Any, unit: float, tile: Pair, scale: int, target: np.ndarray
) -> tuple[Any, Any, Any]:
    """Return the reduced channels with a border of two, NaN where there is no valid pixel."""
    counts = valid
    if scale > 1:
        valid = np.ones((1, 1, *image.shape[2:]), bool) if valid is None else valid
        pixels = np.multiply(image, unit, out=np.zeros(image.shape), where=valid, dtype=float)
        (image, counts), unit = make_plane(pixels, valid, None, scale, np), 1.0

    shape = list(image.shape[:2])
    source, place, inside = ([slice(None)] * 2 for _ in range(3))
    for size, start, stop, length in zip(
        tile.window, tile.start, tile.stop, image.shape[2:], strict=True
    ):
        start, stop, border = start // scale, -(-stop // scale), 2 * (size > 1)
        low, high = max(start - border, 0), min(stop + border, length)
        shape.append(stop - start + 2 * border)
        inside.append(slice(start, stop))
        source.append(slice(low, high))
        place.append(slice(low - start + border, high - start + border))
    channels = np.full(shape, np.nan)
    where = True if counts is None else counts[*source] > 0
    np.multiply(image[*source], unit, out=channels[*place], where=where, dtype=float)
    if scale == 1:
        return channels, None, target
    return channels, counts[*inside], np.zeros(image[*inside].shape)
