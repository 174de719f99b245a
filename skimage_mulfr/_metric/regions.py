"""The worst small region of a pair, judged against its own contrast.

Pixels are gathered in cells, and a region is two cells along each axis, so regions overlap by half.
Its score is R_p² of its pixels about the line y = x, with a texture lent to both pictures:

    1 − Σ(y − x)² / (Sxx + Syy + shift² + lent)

The run's features would not do. Alone in a blank region, they rate noise against its removal as 0.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._backends.numpy import InMemory, join
from .._backends.protocol import Measurement, Request
from .._backends.simd.rowwise import add_rows
from .._definition.cells import DETAIL_SHARE, cell_terms
from .._definition.design import Plain, design_for
from .._definition.features import Feature
from .._definition.pair import Pair, Tile, spans
from .._definition.planes import along
from .details_result import Rp2Details

Floats = NDArray[np.float64]

# A cell's side, by the number of axes that it spans. Beyond two axes it is 4.
_SIDES = {1: 32, 2: 8}
# The lent texture grows by this many times the picture's mean error in detail, which is noise.
NOISE_ALLOWANCE = 4.0
# Values in a block. It bounds the memory where pixels are read, for lazy arrays too.
BLOCK_SAMPLES = 1 << 24
_FEATURES = (Feature("mean"),)


class Yardstick(NamedTuple):
    """What regions are held against. Arrays are by channel, and in data ranges."""

    # The standard deviation of the lent texture.
    texture: Floats
    # Each channel's weight, if they are judged together as the eye sees them, not one by one.
    shares: tuple[float, ...] | None
    # The (gain, offset) that undoes a change to the whole picture, which is no local damage.
    undo: tuple[Floats, Floats] | None


class Region(NamedTuple):
    """A score, and its pixels along each spatial axis. `channel` is None if they were pooled."""

    score: float
    channel: int | None
    box: tuple[range, ...]


class Survey(NamedTuple):
    """The worst region, and what the cells tell of each channel, in data ranges."""

    worst: Region
    # (2, C): in `ref` and `dist`, the standard deviation of the cells' means.
    scene: Floats
    # (C,): what that would be in `ref` if it held only white noise.
    noise: Floats
    # (2, C): the standard deviation of the cells' variances, which lone stars or spots make large.
    unevenness: Floats
    squared_error: Floats


def survey_regions(details: Rp2Details, pixels: Callable[[], Pair], yardstick: Yardstick) -> Survey:
    """Look at the cells block by block. The `pixels` are read unless `details` has the cells."""
    job, design, found = details._job, details._design, details._found
    pair, worst, parts = job.pair._replace(window=_cell(job.pair)), [], []
    at_hand = isinstance(found.x, np.ndarray) and found.x.shape[1] == len(design.columns)
    if not (at_hand := at_hand and pair.window == job.pair.window):
        # The score's own valid pixels, which are without far values.
        pair = pair._replace(ref=pixels().ref, dist=pixels().dist)
        design, host = design_for(_FEATURES, pair.channels, True), InMemory(job.options.workers)
        request = Request(design.columns, stored=len(design.columns))
    centres = details.pixel_mean[0] / details.data_range
    cells = _cells(found, design.plain, centres, yardstick) if at_hand else []
    for block in _blocks(pair):
        if not at_hand:
            found = host.gather(pair.cut(block).map_arrays(job.backend.concrete), request)
            parts.append(Measurement(found.moments, found.totals))
            cells = _cells(found, design.plain, centres, yardstick)
        own = [[rows[block] if at_hand else rows for rows in each] for each in cells]
        loss = reduce(np.minimum, [_losses(each, pair.window, yardstick) for each in own])
        channel, *corner = map(int, np.unravel_index(loss.argmax(), loss.shape))
        score = min(1.0, max(0.0, 1 - float(loss[channel, *corner])))
        axes = zip(block[1:], corner, pair.window, pair.stop, strict=True)
        box = [range(n)[(s.start + i) * w :][: 2 * w if w > 1 else 1] for s, i, w, n in axes]
        worst.append(Region(score, None if len(loss) == 1 else channel, tuple(box)))

    moments = np.array((join(parts, 1) if len(parts) > 1 else found).moments)[:, 0]
    weight = max(moments[0, 0], 1e-30)
    (x, y, sxx, syy, sxy), (variance, _, *uneven, _), (apart, *_) = (
        moments[1:, columns] / np.power.outer(factors, [1, 1, 2, 2, 2]).T
        for columns, factors in design.plain
    )
    return Survey(
        min(worst, key=lambda region: region.score),
        np.sqrt(np.maximum([sxx, syy], 0) / weight),
        np.sqrt(np.maximum(variance, 0) / max(math.prod(pair.window) - 1, 1)),
        np.sqrt(np.maximum(uneven, 0) / weight),
        np.maximum((sxx + syy - 2 * sxy) / weight + (x - y) ** 2 + apart, 0),
    )


def _cell(pair: Pair) -> tuple[int, ...]:
    """Planes that the run's window keeps apart stay so, and a small picture gets small cells."""
    spanned = [size > 1 or max(pair.window) == 1 for size in pair.window]
    side = _SIDES.get(sum(spanned), 4)
    return tuple(
        max(1, min(side, n // 4)) if on else 1 for on, n in zip(spanned, pair.stop, strict=True)
    )


def _blocks(pair: Pair) -> Iterator[Tile]:
    """Yield compact blocks of cells. A region that a border cuts still counts with each half."""
    cells, shape = BLOCK_SAMPLES / (pair.channels * math.prod(pair.window)), list(pair.grid)
    while math.prod(shape) > max(cells, 1):
        longest = shape.index(max(shape))
        shape[longest] = -(-shape[longest] // 2)
    return itertools.product([slice(None)], *map(spans, pair.grid, shape))


def _cells(
    found: Measurement, plain: tuple[Plain, ...], centres: Floats, yardstick: Yardstick
) -> list[list[np.ndarray]]:
    """Return the weights and `cell_terms` as (channel, *grid), plain and with any change undone.

    Channels that are judged together are added up, but for their levels.
    """
    channels, weights, shares = len(centres), found.weights[0, 0], yardstick.shares
    counts = [1, 1, channels, 1] if shares else [channels] * 6
    changes = [(np.ones(channels), np.zeros(channels))]
    changes += [yardstick.undo] if yardstick.undo else []
    # In the tables' own order, which is not always that of the axes.
    order = sorted(range(weights.ndim), key=lambda axis: -weights.strides[axis])
    back, cells = [0, *(1 + order.index(axis) for axis in range(weights.ndim))], []
    for gains, offsets in changes:
        shape = [weights.shape[axis] for axis in order]
        terms = [np.zeros((count, *shape), np.float32).transpose(back) for count in counts]
        for c in range(channels):
            (mean, variance, apart), x, y = (p.columns[c] for p in plain), found.x[0], found.y[0]
            tables = x[mean], y[mean], x[variance], y[variance], x[apart], weights
            numbers = [1 / p.factors[c] for p in plain]
            numbers += [centres[c], gains[c], offsets[c], shares[c] if shares else 1]
            add_rows(cell_terms, tables, numbers, [rows[c % len(rows)] for rows in terms])
        cells.append([weights[None].astype(np.float32), *terms])
    return cells


def _losses(cells: list[np.ndarray], cell: tuple[int, ...], yardstick: Yardstick) -> np.ndarray:
    """Return 1 less each region's score."""
    weights, error, spread, level, detail_error, *bright = cells
    axes = [axis for axis, size in enumerate(cell, 1) if size > 1 and weights.shape[axis] > 1]

    def pooled(table: np.ndarray) -> np.ndarray:
        if yardstick.shares is None:
            return table
        return np.einsum("c,c...", np.array(yardstick.shares, table.dtype), table)[None]

    def sums(table: np.ndarray) -> np.ndarray:
        for axis in axes:
            table = table[along(axis, slice(1, None))] + table[along(axis, slice(-1))]
        return table

    def total(table: np.ndarray) -> np.ndarray:
        return table.sum(tuple(range(1, table.ndim)), keepdims=True)

    noise = total(detail_error) / (weights.sum() or 1)
    if bright:  # Counted photons are noisiest in bright places, however few those are.
        noise = np.maximum(noise, total(bright[1]) / (total(bright[0]) + 1e-30))
    texture = pooled(yardstick.texture.reshape(-1, *[1] * len(cell)) ** 2)
    lent = texture + NOISE_ALLOWANCE * DETAIL_SHARE * noise
    error, spread = (
        sums(error),
        sums(spread) - pooled(sums(level) ** 2) / (2 * sums(weights) + 1e-20),
    )
    # Lent for a whole region, so that a few pixels at a mask's edge do not pass for one.
    return error / (np.maximum(spread, error / 2) + lent.astype(np.float32) * 2 ** len(axes))
