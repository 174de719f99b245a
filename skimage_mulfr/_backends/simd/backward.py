"""The derivative of the score: from the fit to windows, to their sums, and to pixels.

docs/gradient.md derives each step. Tiles are measured again, so nothing per window is kept.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

import numpy as np

from ..._definition.pair import Pair, Tile
from ..._definition.passes import Pass, pixel_unit
from ..._definition.planes import per_item, repeat_to, window_sums
from ..._definition.rules import by_moments
from ..._definition.statistics import STATISTICS, terms_of
from ..._definition.tape import Tape, Taped, slopes
from ..._definition.terms import DIFFERENCE, reciprocal
from ..._definition.types import Array
from ..protocol import Measurement, Request
from . import kernel
from .adjoint import spread
from .bordered import BORDER, bordered_planes
from .layout import mean_rows, useful_passes
from .routines import staging_runs
from .threads import map_tasks

# A tile's plane and its derivative should stay in the cache.
TILE_PIXELS = 1 << 18


def derivative(
    pair: Pair, request: Request, found: Measurement, side: int, workers: int | None
) -> np.ndarray:
    """Return each item's derivative by ref (0) or dist (1), with axes (item, channel, *spatial)."""
    dtype = (pair.ref, pair.dist)[side].dtype
    narrow = dtype.kind == "f" and dtype.itemsize <= 4
    grad = np.empty_like(pair.dist, np.float32 if narrow else np.float64, subok=False)
    passes = [plan for plan in useful_passes(request.columns, pair.channels) if plan.columns]
    assert request.fit is not None
    moments = found.moments
    by = by_moments(moments, request.fit, request.symmetric, pair.data_range)
    # The derivative by a window's feature, for x and for y, is its weight times a mix of both.
    mixes = [(2 * by.sxx, by.sxy, by.mean_x), (by.sxy, 2 * by.syy, by.mean_y)]
    mixes = [
        (
            of_x,
            of_y,
            by_mean / moments.weight[:, :1] - (of_x * moments.mean_x + of_y * moments.mean_y),
        )
        for of_x, of_y, by_mean in mixes
    ]

    def fill(tile: Tile) -> None:
        # Pixels in the tile feel the windows around it too.
        ends = zip(tile[1:], pair.grid, strict=True)
        around = [slice(max(s.start - 1, 0), min(s.stop + 1, length)) for s, length in ends]
        ring = kernel.readable(pair.cut((tile[0], *around), request.halo))
        near = kernel.measure(ring, request, workers=1, means=True)
        p, by_features = len(request.columns), []
        for mix in mixes:
            of_x, of_y, constant = (per_item(each[tile[0]], near.x) for each in mix)
            by_features.append(
                (near.x[:, :p] * of_x + near.y[:, :p] * of_y + constant) * near.weights
            )
        means = zip(near.x[:, p:].swapaxes(0, 1), near.y[:, p:].swapaxes(0, 1), strict=True)
        factors = [(plan, _by_sums(plan, by_features, means, side, pair)) for plan in passes]
        part, corner = (
            kernel.readable(pair.cut(tile, BORDER * request.halo)),
            [int(s.start > 0) for s in tile[1:]],
        )
        _fill_tile(grad[pair.pixels(tile)], part, side, factors, corner)

    map_tasks(fill, pair.tiles(TILE_PIXELS * pair.channels), workers)
    return grad


def _by_sums(
    plan: Pass, by_features: list[Array], rows: Iterator[Array], side: int, pair: Pair
) -> np.ndarray:
    """Return for each window the derivative by each term's sum, then both images' means."""
    terms, unit = terms_of(plan.columns), pixel_unit(pair.data_range)
    (per_pixel, _), (per_step, _), *means = islice(rows, mean_rows(plan))
    both = [{t.name: each[s] for t, each in zip(terms, means, strict=True)} for s in (0, 1)]
    own = both[side] = {name: Taped(mean) for name, mean in both[side].items()}
    if plan.is_joint:
        both[1 - side][DIFFERENCE.name] = own[DIFFERENCE.name]
    results = []
    for name, column in plan.columns.items():
        values = STATISTICS[name].values(both, plan.softness[name], plan.emphasis[name], Tape(np))
        results += [
            (v, by[:, column] * plan.weights[name])
            for v, by in zip(values, by_features, strict=True)
        ]
    found, out = slopes(*results), np.zeros((len(terms) + 2, *per_pixel.shape))
    data_range = pair.data_range * unit
    for row, term in zip(out, terms, strict=False):
        row += (
            found.get(own[term.name], 0) * unit * term.factor(per_pixel, per_step, 1 / data_range)
        )
    if "mean" in own:
        out[-2], out[-1] = own["mean"].value * data_range, both[1 - side]["mean"] * data_range
    return out


def _fill_tile(
    target: Array, tile: Pair, side: int, factors: list[tuple[Pass, Array]], corner: list[int]
) -> None:
    """Write a tile's derivative. `corner` is where its first window is in each pass's `factors`."""
    narrow = np.result_type(*(image.dtype for image in tile[:2]), np.float32) == np.float32
    real, plans = (
        "float32" if narrow and 1e-9 < tile.data_range < 1e9 else "float64",
        [p for p, _ in factors],
    )
    if tile.mask is not None:
        tile = tile._replace(mask=np.ascontiguousarray(tile.mask))
    valid = None if tile.mask is None else tile.mask[tile.pixels(tile.whole)][:, 0]

    # For each channel or mix, the derivative by its plane at each scale.
    levels: dict[Array, dict[int, np.ndarray]] = defaultdict(dict)
    for run in staging_runs(plans, [real] * len(plans), interleaved=True):
        planes = others = bordered_planes(tile, side, plans[run], real)
        if any(plan.is_joint for plan in plans[run]):
            others = bordered_planes(tile, 1 - side, plans[run], real)
        for (plan, own), *both in zip(factors[run], planes, others, strict=True):
            found, level = (
                _by_plane(both, tile, plan, own, corner),
                levels[plan.mix or plan.channel],
            )
            level[plan.scale] = level[plan.scale] + found if plan.scale in level else found

    by_channel: dict[int, list[tuple[float, np.ndarray]]] = defaultdict(list)
    for plane, level in levels.items():
        total = _by_full_scale(level, (len(target), *target.shape[2:]), valid)
        for channel, factor in [(plane, 1)] if isinstance(plane, int) else enumerate(plane):
            by_channel[channel].append((factor, total))
    for channel in range(tile.channels):
        shares = [total if factor == 1 else factor * total for factor, total in by_channel[channel]]
        target[:, channel] = sum(shares[1:], shares[0]) if shares else 0


def _by_plane(
    both: list[np.ndarray], tile: Pair, plan: Pass, factors: np.ndarray, corner: list[int]
) -> np.ndarray:
    """Return the derivative of one pass's features by the pixels of the first of two planes."""
    windows, inside = [np.arange(tile.items)], [slice(None)]
    axes = zip(tile.window, corner, both[0].shape[1:], factors.shape[2:], strict=True)
    for size, first, length, count in axes:
        reach = int(size > 1)
        index_of = first + np.arange(-reach, length - 3 * reach) // (size // plan.scale)
        windows.append(np.minimum(np.maximum(index_of, 0), count - 1))
        inside.append(slice(BORDER * reach, length - BORDER * reach))
    stepping = [axis for axis, size in enumerate(tile.window, 1) if size > 1]
    data_range = tile.data_range * pixel_unit(tile.data_range)
    return spread(both[0], both[1], stepping, factors, windows, plan, data_range)[*inside]


def _by_full_scale(
    level: dict[int, np.ndarray], shape: tuple[int, ...], valid: Array
) -> np.ndarray:
    """Add up the derivatives by a plane at several scales, as one by its pixels."""
    total: Array = None
    last = 1
    # From the coarsest, so that only the last enlargement is at full size.
    for scale in sorted({*level, 1}, reverse=True):
        for axis in () if total is None else (2, 1):
            total = repeat_to(total, last // scale, -(-shape[axis] // scale), axis)
        if scale > 1:
            # Each valid pixel has an equal share in its square's mean.
            if valid is None:
                sides = (np.minimum(scale, n - np.arange(0, n, scale)) for n in shape[1:])
                counts = np.outer(*sides)
            else:
                counts = window_sums(valid[:, None] > 0, (scale, scale), np)[:, 0]
            share = level[scale] * reciprocal(counts.astype(level[scale].dtype), np)
            total, last = share if total is None else total + share, scale
    if total is None:
        return level[1]
    total = total if valid is None else total * (valid > 0)
    return total + level[1] if 1 in level else total
