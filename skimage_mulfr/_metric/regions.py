"""The worst small region of a pair, judged against its own contrast.

Pixels are gathered in cells, and a region is two cells along each axis, so regions overlap by half.
Its score is R_p² of its pixels about the line y = x, with a texture lent to both pictures:

    1 − Σ(y − x)² / (Sxx + Syy + shift² + lent)

The run's features would not do. Alone in a blank region, they rate noise against its removal as 0.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._backends.numpy import InMemory, join
from .._backends.protocol import Measurement, Request
from .._definition.design import design_for
from .._definition.features import Feature
from .._definition.pair import Pair, Tile, spans
from .._definition.planes import along
from .comparison import Comparison

Floats = NDArray[np.float64]

# A cell's side, by the number of axes that it spans. Beyond two axes it is 4.
_SIDES = {1: 32, 2: 8}
# Coding and noise change the detail within cells far more than their means, so it counts less.
DETAIL_SHARE = 0.25
# The lent texture grows by this many times the picture's mean error in detail, which is noise.
NOISE_ALLOWANCE = 4.0
# Values in a block. It bounds the memory, for lazy arrays too.
BLOCK_SAMPLES = 1 << 24
_FEATURES = (Feature("mean"), Feature("detail", weight=1))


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


def survey_regions(job: Comparison, yardstick: Yardstick) -> Survey:
    """Measure the cells of one item block by block."""
    pair, host = job.pair._replace(window=_cell(job.pair)), InMemory(job.options.workers)
    columns = design_for(_FEATURES, pair.channels, False).columns[: 3 * pair.channels]
    worst, parts = [], []
    for block in _blocks(pair):
        found = host.gather(
            pair.cut(block).map_arrays(job.backend.concrete), Request(columns, stored=len(columns))
        )
        parts.append(Measurement(found.moments, found.totals))
        score, channel, corner = _worst(found, pair.window, yardstick)
        axes = zip(block[1:], corner, pair.window, pair.stop, strict=True)
        box = [range(n)[(s.start + i) * w :][: 2 * w if w > 1 else 1] for s, i, w, n in axes]
        worst.append(Region(score, channel, tuple(box)))

    moments = (parts[0] if len(parts) == 1 else join(parts, 1)).moments
    weight, x, y, sxx, syy, sxy = (field[0] for field in moments)
    mean, variance, apart = _rows(pair.channels)
    weight = max(weight[0], 1e-30)
    error = (sxx + syy - 2 * sxy)[mean] / weight + (x - y)[mean] ** 2 + x[apart]
    return Survey(
        min(worst, key=lambda region: region.score),
        np.sqrt(np.maximum([sxx[mean], syy[mean]], 0) / weight),
        np.sqrt(np.maximum(x[variance], 0) / max(math.prod(pair.window) - 1, 1)),
        np.sqrt(np.maximum([sxx[variance], syy[variance]], 0) / weight),
        np.maximum(error, 0),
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


def _rows(channels: int) -> tuple[slice, slice, slice]:
    """Where each channel's mean, variance, and variance of the difference are in the tables."""
    return slice(0, 2 * channels, 2), slice(1, 2 * channels, 2), slice(2 * channels, None)


def _worst(
    found: Measurement, cell: tuple[int, ...], yardstick: Yardstick
) -> tuple[float, int | None, list[int]]:
    """Return the score, the channel and the first cell of a block's worst region."""
    mean, variance, apart = _rows(len(yardstick.texture))
    # Means about the block's own keep their digits in float32, which halves the work.
    centre = _by_channel(found.moments.mean_x[0, mean], cell)
    x, y = ((table[0, mean] - centre).astype(np.float32) for table in (found.x, found.y))
    tables = found.x[0, variance], found.y[0, variance], found.x[0, apart]
    xx, yy, dd = (table.astype(np.float32) for table in tables)
    weights = found.weights[0].astype(np.float32)

    loss = _losses(x, y, xx + yy, dd, weights, cell, yardstick)
    if yardstick.undo is not None:
        gain, offset = (_by_channel(each, cell) for each in yardstick.undo)
        gain, offset = gain.astype(np.float32), (offset + (gain - 1) * centre).astype(np.float32)
        dd, yy = (1 - gain) * (xx - gain * yy) + gain * dd, gain * gain * yy
        undone = _losses(x, gain * y + offset, xx + yy, dd, weights, cell, yardstick)
        loss = np.minimum(loss, undone)
    channel, *corner = map(int, np.unravel_index(loss.argmax(), loss.shape))
    score = min(1.0, max(0.0, 1 - float(loss[channel, *corner])))
    return score, None if len(loss) == 1 else channel, corner


def _losses(
    x: np.ndarray,
    y: np.ndarray,
    detail: np.ndarray,
    detail_error: np.ndarray,
    weights: np.ndarray,
    cell: tuple[int, ...],
    yardstick: Yardstick,
) -> np.ndarray:
    """Return 1 less each region's score, from (channel, *grid) tables of the cells."""
    axes = [axis for axis, size in enumerate(cell, 1) if size > 1 and x.shape[axis] > 1]

    def pooled(table: np.ndarray) -> np.ndarray:
        if yardstick.shares is None:
            return table
        return np.einsum("c,c...", np.array(yardstick.shares, table.dtype), table)[None]

    def sums(table: np.ndarray) -> np.ndarray:
        for axis in axes:
            table = table[along(axis, slice(1, None))] + table[along(axis, slice(-1))]
        return table

    shift, both, detail_error = pooled((y - x) ** 2), x + y, pooled(detail_error) * weights
    every = tuple(range(1, x.ndim))
    noise = detail_error.sum(every, keepdims=True) / (weights.sum() or 1)
    if yardstick.shares is None:
        # Counted photons are noisiest in bright places, however few those are.
        bright = np.maximum(x, 0) ** 2
        share = bright / ((bright * weights).sum(every, keepdims=True) + 1e-30)
        noise = np.maximum(noise, (detail_error * share).sum(every, keepdims=True))
    lent = pooled(_by_channel(yardstick.texture**2, cell)) + NOISE_ALLOWANCE * DETAIL_SHARE * noise
    error = sums(shift * weights + DETAIL_SHARE * detail_error)
    spread = sums((shift + DETAIL_SHARE * pooled(detail) + pooled(both * both) / 2) * weights)
    spread -= pooled(sums(both * weights) ** 2) / (2 * sums(weights) + 1e-20)
    # Lent for a whole region, so that a few pixels at a mask's edge do not pass for one.
    return error / (np.maximum(spread, error / 2) + lent.astype(np.float32) * 2 ** len(axes))


def _by_channel(values: Floats, cell: tuple[int, ...]) -> Floats:
    return values.reshape(-1, *[1] * len(cell))
