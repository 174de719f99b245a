"""The derivative of the score: from the fit to windows, to their sums, and to pixels.

docs/gradient.md derives each step. Tiles are measured again, so nothing per window is kept.
"""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..._definition.pair import Pair, Tile
from ..._definition.passes import Pass, group_columns, pixel_unit
from ..._definition.planes import along, make_plane, per_item, repeat_to
from ..._definition.rules import by_moments
from ..._definition.statistics import STATISTICS, terms_of
from ..._definition.tape import Tape, Taped, slopes
from ..._definition.terms import DIFFERENCE, reciprocal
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
        part, corner = pair.cut(tile, 2 * request.halo), [int(s.start > 0) for s in tile[1:]]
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
    image, other = (np.broadcast_to(tile[s], tile.dist.shape) for s in (side, 1 - side))
    # Bytes lose nothing in float32, which takes half the time.
    narrow = image.itemsize == other.itemsize == 1 and 1e-9 < tile.data_range < 1e9
    valid = tile.valid()
    reduce = partial(_level, valid=valid, tile=tile, target=target, real="f4" if narrow else "f8")
    levels = {scale: reduce(image, scale) for scale in {plan.scale for plan, _ in factors}}
    others = {scale: reduce(other, scale) for scale in {p.scale for p, _ in factors if p.is_joint}}
    # A pass at full scale covers every channel, or has a peer for each.
    if 1 not in levels:
        target[...] = 0
    written = set()
    for plan, own in factors:
        level = levels[plan.scale]
        by_plane = _plane_derivative([level, others.get(plan.scale)], tile, plan, own, corner)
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
    levels: list[Array], tile: Pair, plan: Pass, factors: np.ndarray, corner: list[int]
) -> np.ndarray:
    """Return the derivative of one pass's features by the pixels of its plane."""
    windows, inside = [np.arange(tile.items)], [slice(None)]
    axes = zip(tile.window, corner, levels[0].total.shape[2:], factors.shape[2:], strict=True)
    for size, first, length, count in axes:
        reach = int(size > 1)
        index_of = first + np.arange(-reach, length + reach) // (size // plan.scale)
        windows.append(np.minimum(np.maximum(index_of, 0), count - 1))
        inside.append(slice(2 * reach, 2 * reach + length))

    own = slice(None) if plan.mix else slice(plan.channel, plan.channel + 1)
    planes = [
        np.ascontiguousarray(make_plane(level.channels[:, own], None, plan.mix, 1, np)[0][:, 0])
        for level in levels[: 1 + plan.is_joint]
    ]
    stepping = [axis for axis, size in enumerate(tile.window, 1) if size > 1]
    data_range = tile.data_range * pixel_unit(tile.data_range)
    return spread(planes[0], planes[-1], stepping, factors, windows, plan, data_range)[*inside]


def _level(image: Array, scale: int, valid: Array, tile: Pair, target: Array, real: str) -> _Level:
    unit, counts = pixel_unit(tile.data_range), valid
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
