"""Carry derivatives by features back to the pixels of one tile."""

from typing import Any, NamedTuple

import numpy as np

from .._backends.simd.adjoint import spread
from .._definition.features import Column
from .._definition.formulas import DIVISORS, STATISTICS, reciprocal, window_statistic
from .._definition.pair import Pair
from .._definition.passes import Pass, pixel_unit
from .._definition.planes import along, make_plane, repeat_to


class Nearby(NamedTuple):
    """The windows of a tile and those around it."""

    # For each column, the score's derivative by it.
    slopes: list[np.ndarray]
    table: np.ndarray
    # Where the tile's first window is among them.
    corner: list[int]


class _Level(NamedTuple):
    """The tile's channels at one scale."""

    # With a border of two along each stepping axis, and NaN where there is no valid pixel.
    channels: np.ndarray
    # How many pixels each averages, and the derivative by each.
    counts: Any
    total: np.ndarray


def fill_tile(
    target: np.ndarray,
    tile: Pair,
    side: int,
    columns: tuple[Column, ...],
    passes: list[tuple[Pass, dict[str, int]]],
    nearby: Nearby,
) -> None:
    """Write a tile's derivative. Each pass comes with the table columns that help with it."""
    image = np.broadcast_to((tile.ref, tile.dist)[side], tile.dist.shape)
    valid = tile.valid()
    levels = {
        scale: _level(image, valid, tile, scale, target) for scale in {p.scale for p, _ in passes}
    }
    # A pass at full scale covers every channel, or has a peer for each.
    if 1 not in levels:
        target[...] = 0
    written = set()
    for plan, helpers in passes:
        level = levels[plan.scale]
        by_plane = _plane_derivative(level, tile, columns, plan, helpers, nearby)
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
    level: _Level,
    tile: Pair,
    columns: tuple[Column, ...],
    plan: Pass,
    helpers: dict[str, int],
    nearby: Nearby,
) -> np.ndarray:
    """Return the derivative of one pass's features by the pixels of its plane."""
    unit = pixel_unit(tile.data_range)
    data_range = tile.data_range * unit
    softness = plan.softness(columns, data_range)
    per_pixel, per_step = (nearby.table[:, helpers[name]] for name in DIVISORS)
    terms, factors = tuple(STATISTICS[name].terms[-1] for name in plan.columns), []
    for term, (name, index) in zip(terms, plan.columns.items(), strict=True):
        # About the window's own mean, each statistic is linear in its last term.
        sums = {"value": 0, term: 1}
        by_sum = window_statistic(name, sums, per_pixel, per_step, 0, 1 / data_range, softness, np)
        factors.append(nearby.slopes[index][:, 0] * by_sum * (columns[index].feature.weight * unit))
    # Only the variance reads the means.
    factors.append(
        nearby.table[:, helpers["mean"]] * data_range if "mean" in helpers else 0 * by_sum
    )

    windows, inside = [np.arange(tile.items)], [slice(None)]
    axes = zip(tile.window, nearby.corner, level.total.shape[2:], per_pixel.shape[1:], strict=True)
    for size, first, length, count in axes:
        reach = int(size > 1)
        index_of = first + np.arange(-reach, length + reach) // (size // plan.scale)
        windows.append(np.minimum(np.maximum(index_of, 0), count - 1))
        inside.append(slice(2 * reach, 2 * reach + length))

    own = slice(None) if plan.mix else slice(plan.channel, plan.channel + 1)
    plane = np.ascontiguousarray(make_plane(level.channels[:, own], None, plan.mix, 1, np)[0][:, 0])
    stepping = [axis for axis, size in enumerate(tile.window, 1) if size > 1]
    return spread(plane, stepping, np.stack(factors), windows, terms, softness)[*inside]


def _level(image: np.ndarray, valid: Any, tile: Pair, scale: int, target: np.ndarray) -> _Level:
    unit, counts = pixel_unit(tile.data_range), valid
    if scale > 1:
        pixels = np.multiply(image, unit, dtype=float, order="C")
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
    channels = np.empty(shape)
    for axis, span in enumerate(place[2:], 2):
        channels[along(axis, slice(span.start))] = np.nan
        channels[along(axis, slice(span.stop, None))] = np.nan
    np.multiply(image[*source], unit, out=channels[*place], dtype=float)
    if counts is not None:
        np.copyto(channels[*place], np.nan, where=counts[*source] == 0)
    if scale == 1:
        return _Level(channels, None, target)
    return _Level(channels, counts[*inside], np.empty(image[*inside].shape))
