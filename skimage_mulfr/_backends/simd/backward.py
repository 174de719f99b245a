"""The derivative of the score: from the fit to windows, to their sums, and to pixels.

docs/gradient.md derives each step. Tiles are measured again, so nothing per window is kept.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..._definition.duals import Dual, Duals
from ..._definition.pair import Pair, Tile
from ..._definition.passes import Pass, group_columns, pixel_unit
from ..._definition.planes import along, make_plane, per_item, repeat_to
from ..._definition.statistics import STATISTICS, terms_of
from ..._definition.terms import reciprocal
from ..._definition.types import Array
from ..protocol import Measurement, Request
from . import kernel
from .adjoint import spread
from .layout import mean_rows
from .threads import map_tasks

# A tile's plane and its derivative should stay in the cache.
TILE_PIXELS = 1 << 18


class _Level(NamedTuple):
    """The tile's channels at one scale."""

    # With a border of two along each stepping axis, and NaN where there is no valid pixel.
    channels: np.ndarray
    # How many pixels each averages, and the derivative by each.
    counts: Array
    total: np.ndarray


def derivative(
    pair: Pair, request: Request, found: Measurement, side: int, workers: int | None
) -> np.ndarray:
    """Return each item's derivative by ref (0) or dist (1), with axes (item, channel, *spatial)."""
    dtype = (pair.ref, pair.dist)[side].dtype
    narrow = dtype.kind == "f" and dtype.itemsize <= 4
    grad = np.empty_like(pair.dist, np.float32 if narrow else np.float64, subok=False)
    passes = [plan for plan in group_columns(request.columns, pair.channels) if plan.columns]
    # A window's feature moves the score by a mix of both images' features, less this centre.
    by_own, by_other = found.verdict.derivatives(side)
    of_x, of_y = (by_other, 2 * by_own) if side else (2 * by_own, by_other)
    centre = of_x[:, None] * found.moments.mean_x + of_y[:, None] * found.moments.mean_y

    def fill(tile: Tile) -> None:
        # Pixels in the tile feel the windows around it too.
        ends = zip(tile[1:], pair.grid, strict=True)
        around = [slice(max(s.start - 1, 0), min(s.stop + 1, length)) for s, length in ends]
        ring = kernel.readable(pair.cut((tile[0], *around), request.halo))
        near = kernel.measure(ring, request, workers=1, means=True)
        p, items = len(request.columns), tile[0]
        slopes = near.x[:, :p] * per_item(of_x[items], near.x)
        slopes += near.y[:, :p] * per_item(of_y[items], near.y)
        slopes -= per_item(centre[items], slopes)
        slopes *= near.weights
        means = iter((near.y if side else near.x)[:, p:].swapaxes(0, 1))
        factors = [(plan, _by_sums(plan, slopes, means, pair.data_range)) for plan in passes]
        part, corner = pair.cut(tile, 2 * request.halo), [int(s.start > 0) for s in tile[1:]]
        _fill_tile(grad[pair.pixels(tile)], part, side, factors, corner)

    map_tasks(fill, pair.tiles(TILE_PIXELS * pair.channels), workers)
    return grad


def _by_sums(
    plan: Pass, slopes: np.ndarray, rows: Iterator[Array], data_range: float
) -> np.ndarray:
    """Return for each window the derivative by each term's sum, and then the plane's mean."""
    terms, unit = terms_of(plan.columns), pixel_unit(data_range)
    per_pixel, per_step, *means = islice(rows, mean_rows(plan))
    duals = {t.name: Dual(mean, {t.name: 1}) for t, mean in zip(terms, means, strict=True)}
    out, place = np.zeros((len(terms) + 1, *per_pixel.shape)), list(duals)
    for name, column in plan.columns.items():
        value = STATISTICS[name].value(duals, plan.softness[name], Duals(np))
        for key, slope in value.slopes.items():
            out[place.index(key)] += slopes[:, column] * (slope * plan.weights[name] * unit)
    for row, term in zip(out, terms, strict=False):
        row *= term.factor(per_pixel, per_step, 1 / (data_range * unit))
    if "mean" in duals:
        out[-1] = duals["mean"].value * (data_range * unit)
    return out


def _fill_tile(
    target: Array, tile: Pair, side: int, factors: list[tuple[Pass, Array]], corner: list[int]
) -> None:
    """Write a tile's derivative. `corner` is where its first window is in each pass's `factors`."""
    image = np.broadcast_to((tile.ref, tile.dist)[side], tile.dist.shape)
    valid = tile.valid()
    levels = {s: _level(image, valid, tile, s, target) for s in {plan.scale for plan, _ in factors}}
    # A pass at full scale covers every channel, or has a peer for each.
    if 1 not in levels:
        target[...] = 0
    written = set()
    for plan, own in factors:
        level = levels[plan.scale]
        by_plane = _plane_derivative(level, tile, plan, own, corner)
        for channel, factor in enumerate(plan.mix) if plan.mix else [(plan.channel, 1)]:
            share = by_plane if factor == 1 else factor * by_plane
            if (plan.scale, channel) in written:
                level.total[:, channel] += share
            else:
                level.total[:, channel] = share
                written.add((plan.scale, channel))

    for scale, level in levels.items():
        if scale > 1:
            # Each valid pixel has an equal share in its square's mean.
            share = level.total * reciprocal(level.counts, np)
            for axis in (3, 2):
                share = repeat_to(share, scale, target.shape[axis], axis)
            target += share if valid is None else share * valid[tile.pixels(tile.whole)]


def _plane_derivative(
    level: _Level, tile: Pair, plan: Pass, factors: np.ndarray, corner: list[int]
) -> np.ndarray:
    """Return the derivative of one pass's features by the pixels of its plane."""
    windows, inside = [np.arange(tile.items)], [slice(None)]
    axes = zip(tile.window, corner, level.total.shape[2:], factors.shape[2:], strict=True)
    for size, first, length, count in axes:
        reach = int(size > 1)
        index_of = first + np.arange(-reach, length + reach) // (size // plan.scale)
        windows.append(np.minimum(np.maximum(index_of, 0), count - 1))
        inside.append(slice(2 * reach, 2 * reach + length))

    own = slice(None) if plan.mix else slice(plan.channel, plan.channel + 1)
    plane = np.ascontiguousarray(make_plane(level.channels[:, own], None, plan.mix, 1, np)[0][:, 0])
    stepping = [axis for axis, size in enumerate(tile.window, 1) if size > 1]
    data_range = tile.data_range * pixel_unit(tile.data_range)
    return spread(plane, stepping, factors, windows, plan, data_range)[*inside]


def _level(image: np.ndarray, valid: Array, tile: Pair, scale: int, target: np.ndarray) -> _Level:
    unit, counts = pixel_unit(tile.data_range), valid
    # Bytes lose nothing in float32, which takes half the time.
    real = np.float32 if image.itemsize == 1 and 1e-9 < unit < 1e9 else np.float64
    if scale > 1:
        pixels = np.multiply(image, unit, dtype=real, order="C")
        if valid is None:
            valid = np.ones((1, 1, *image.shape[2:]), bool)
        else:
            np.copyto(pixels, 0, where=~valid)
        (image, counts), unit = make_plane(pixels, valid, None, scale, np), 1.0

    shape = list(image.shape[:2])
    source, place, inside = ([slice(None)] * 2 for _ in range(3))
    axes = zip(tile.window, tile.start, tile.stop, image.shape[2:], strict=True)
    for size, start, stop, length in axes:
        start, stop, border = start // scale, -(-stop // scale), 2 * (size > 1)
        low, high = max(start - border, 0), min(stop + border, length)
        shape.append(stop - start + 2 * border)
        inside.append(slice(start, stop))
        source.append(slice(low, high))
        place.append(slice(low - start + border, high - start + border))
    channels = np.empty(shape, real)
    for axis, span in enumerate(place[2:], 2):
        channels[along(axis, slice(span.start))] = np.nan
        channels[along(axis, slice(span.stop, None))] = np.nan
    np.multiply(image[*source], unit, out=channels[*place], dtype=real)
    if counts is not None:
        np.copyto(channels[*place], np.nan, where=counts[*source] == 0)
    if scale == 1:
        return _Level(channels, None, target)
    return _Level(channels, counts[*inside], np.empty(image[*inside].shape, real))
