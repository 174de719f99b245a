"""Gather a pair's pixels in cells, and find its worst region and its tone from them.

A region is two cells along each axis, so regions overlap by half. The run's own features would
not do for this: alone in a blank region, they rate noise against its removal as 0.
"""

import math
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from ..._backends.numpy import InMemory, blocks_of
from ..._backends.protocol import BlockReview, Measurement
from ..._backends.simd.rowwise import add_rows
from ..._definition.features import Feature
from ..._definition.measuring.cells import ROUNDING, cell_terms
from ..._definition.measuring.design import Design, Plain, design_for
from ..._definition.measuring.planes import along
from ..._definition.pair import Pair, Tile, spans
from ..._definition.scoring.rules import MAX_SLOPE
from ..comparison import Comparison
from .scores import Table, local_scores
from .tone import Tone
from .viewing import View

# In a picture for viewing, an error under this share of the brightness cannot be seen.
WEBER_FRACTION = 0.01
# Dim pictures, such as masks of 0 and 1, are judged on this many times their root mean square,
# where that is less than the data range.
OWN_SCALE = 20.0
# Values in a block, which is judged on its own. It bounds the memory, for lazy arrays too.
BLOCK_SAMPLES = 1 << 24
# A cell's side, by the number of axes that it spans. Beyond two axes it is 4.
_SIDES = {1: 32, 2: 8}
# About so many cells of a block settle its tone.
_TONE_CELLS = 1 << 11
# So many sums fit the second-level cache with their temporaries.
_CACHED_CELLS = 1 << 16


class Region(NamedTuple):
    """A part of a pair, and its score.

    Attributes
    ----------
    score : float
        From 0 to 1. Under 0.5, its error is an outlier among those of the picture's regions.
    channel : int or None
        None if there is only one, or if they were judged together as colours.
    box : tuple of slice
        Its pixels along each spatial axis.
    """

    score: float
    channel: int | None
    box: tuple[slice, ...]


class Survey(NamedTuple):
    """What the cells tell. `sums` is (4, channel): the whole picture as one region in time."""

    worst: Region
    tone: Tone
    sums: Table


def has_cells(job: Comparison, design: Design, found: Measurement) -> bool:
    """Return whether the score's own tables hold the cells, so that no pixel need be read."""
    is_whole = isinstance(found.x, np.ndarray) and found.x.shape[1] == len(design.columns)
    return is_whole and _cell(job.pair) == job.pair.window


def survey_cells(
    job: Comparison, design: Design, found: Measurement, view: View | None, may_fade: bool = False
) -> Survey:
    """Look at the cells block by block. A frame that `may_fade` to black is not just dim."""
    if has_cells(job, design, found):
        review = cell_review(job.pair, view, may_fade, design)
        blocks = blocks_of(job.pair.grid, review.block)
        parts = [review.look(each, [table[0][each] for table in found[2:5]]) for each in blocks]
    else:
        assert isinstance(job.backend, InMemory)
        parts = found.reviewed or job.backend.review(
            job.pair, cell_review(job.pair, view, may_fade)
        )
    if not any(parts):  # Scattered pixels can fill windows of the score, and yet no cell.
        raise ValueError("No region has valid pixels that touch. Use a mask of larger parts.")
    worst, tones, sums, counts = zip(*filter(None, parts), strict=True)
    means = sum(sums[1:], sums[0]) / sum(counts)
    return Survey(min(worst, key=lambda each: each.score), reduce(Tone.merged, tones), means)


def cell_review(
    pair: Pair, view: View | None, may_fade: bool = False, design: Design | None = None
) -> BlockReview:
    """Return how to judge compact blocks of cells, from the tables of a design or their own.

    A region that a border cuts still counts with each half.
    """
    design = design or design_for((Feature("mean"),), pair.channels, True)
    pair = pair._replace(window=_cell(pair))
    cells, shape = BLOCK_SAMPLES / (pair.channels * math.prod(pair.window)), list(pair.grid)
    while math.prod(shape) > max(cells, 1):
        longest = shape.index(max(shape))
        shape[longest] = -(-shape[longest] // 2)
    look = partial(_judge_block, pair.map_arrays(lambda _: None), design.plain, view, may_fade)
    return BlockReview(design.columns, pair.window, tuple(shape), look)


def _judge_block(
    pair: Pair,
    plain: tuple[Plain, ...],
    view: View | None,
    may_fade: bool,
    block: Tile,
    tables: list[np.ndarray],
) -> tuple[Region, Tone, Table, np.floating] | None:
    """Return its worst region, its tone, and the totals of its regions' sums and valid shares."""
    if not tables[2].any():
        return None
    tone, worst = _tone(tables, plain, view), []
    sums, coverage = _region_sums(tables, plain, tone, pair.window)
    scales = np.ones(sums.shape[1]) if may_fade else _scales(tone)
    for channel, scale in enumerate(scales.tolist()):
        scores = local_scores(sums[:, channel], coverage.ravel(), scale)
        corner = np.unravel_index(scores.argmin(), coverage.shape)
        where = channel if len(scales) > 1 else None
        worst.append(Region(float(scores.min()), where, _box(pair, block, corner)))
    return min(worst, key=lambda each: each.score), tone, sums.sum(axis=2), coverage.sum()


def _cell(pair: Pair) -> tuple[int, ...]:
    """Planes that the run's window keeps apart stay so, and a small picture gets small cells."""
    spanned = [size > 1 or max(pair.window) == 1 for size in pair.window]
    side = _SIDES.get(sum(spanned), 4)
    return tuple(
        max(1, min(side, n // 4)) if on else 1 for on, n in zip(spanned, pair.stop, strict=True)
    )


def _box(pair: Pair, block: Tile, corner: tuple[np.intp, ...]) -> tuple[slice, ...]:
    box = []
    for span, index, side, length in zip(block[1:], corner, pair.window, pair.stop, strict=True):
        start = (span.start + int(index)) * side
        box.append(slice(start, min(start + (2 * side if side > 1 else 1), length)))
    return tuple(box)


def _tone(tables: list[np.ndarray], plain: tuple[Plain, ...], view: View | None) -> Tone:
    """Return the tone of a lattice of a block's cells."""
    weights = tables[2][0]
    step = (np.count_nonzero(weights) / _TONE_CELLS) ** (1 / weights.ndim)
    lattice = (slice(None), *[slice(None, None, int(step) | 1)] * weights.ndim)

    def sample(side: int, statistic: Plain) -> np.ndarray:
        values = tables[side][lattice][list(statistic.columns)]
        return values.reshape(len(values), -1) / np.array(statistic.factors)[:, None]

    mean, variance, apart = plain
    means = np.array([sample(0, mean), sample(1, mean)])
    within = np.array([sample(0, variance), sample(1, variance), sample(0, apart)])
    return Tone.of_cells(means, within, tables[2][lattice].ravel(), view)


def _scales(tone: Tone) -> np.ndarray:
    """Return the scale of the values of each channel, or of all together, in data ranges."""
    squares = tone.mean_squares()
    squares = squares if tone.view is None else squares.max(keepdims=True)
    return np.minimum(OWN_SCALE * np.sqrt(squares), 1)


def _region_sums(
    tables: list[np.ndarray], plain: tuple[Plain, ...], tone: Tone, cell: tuple[int, ...]
) -> tuple[Table, Table]:
    """Return the (4, channel, region) means of `cell_terms`, and each region's valid share.

    Channels that are judged together are added up.
    """
    (x, y, (weights,)), channels = tables, tone.channels
    shares = (1.0,) * channels if tone.view is None else tone.view.shares
    groups = channels if tone.view is None else 1
    (shifts, gains), (before, after) = tone.line(), tone.variances()
    # What leaves less contrast than the fit's least slope would is no mere change of tone. Nor is
    # a shift of a picture that has no contrast, which may be a mask that was filled.
    before = before + np.minimum(shifts[:channels] ** 2, ROUNDING) + 1e-20
    kept = np.sqrt(np.minimum(MAX_SLOPE**2 * after / before, 1))
    unseen = 0 if tone.view is None else WEBER_FRACTION

    # `add_rows` needs dense rows that are laid out alike, as those of one whole table are.
    order = sorted(range(weights.ndim), key=lambda axis: -weights.strides[axis])
    terms = np.zeros((4 * groups + channels + 1, *weights.transpose(order).shape), np.float32)
    terms[-1] = weights.transpose(order)
    for c in range(channels):
        mean, variance, apart = (p.columns[c] for p in plain)
        rows = x[mean], y[mean], x[variance], y[variance], x[apart], weights
        numbers = [*(1 / p.factors[c] for p in plain), tone.moments.mean_x[c]]
        numbers += [kept[c] * shifts[c], kept[c] * (gains[c] - 1), unseen, shares[c]]
        outputs = [*terms[c % groups : 4 * groups : groups], terms[4 * groups + c]]
        dense = [np.ascontiguousarray(row.transpose(order)) for row in rows]
        add_rows(cell_terms, dense, numbers, outputs)

    axes = [i for i, axis in enumerate(order, 1) if cell[axis] > 1 and weights.shape[axis] > 1]
    terms = _means_of_neighbours(terms, axes)
    terms = terms.transpose(0, *(1 + order.index(axis) for axis in range(weights.ndim)))
    sums, coverage = terms[: 4 * groups].reshape(4, groups, -1), terms[-1]
    # So far the contrast is about the centre of the picture, not that of the region.
    about = np.square(terms[4 * groups : -1].reshape(channels, -1)) / (2 * coverage.ravel() + 1e-20)
    about = about if tone.view is None else np.array([shares], np.float32) @ about
    sums[1] = np.maximum(sums[1] - about, 0)
    return sums, coverage


def _means_of_neighbours(planes: Table, axes: list[int]) -> Table:
    """Average each two along `axes`, in the memory of `planes`, and in parts that fit the cache."""
    shape = [length - (axis in axes) for axis, length in enumerate(planes.shape)]
    means = planes.ravel()[: math.prod(shape)].reshape(shape)
    for some in spans(len(planes), max(_CACHED_CELLS // planes[0].size, 1)):
        part = planes[some]
        for axis in axes:
            part = part[along(axis, slice(1, None))] + part[along(axis, slice(-1))]
        np.multiply(part, 0.5 ** len(axes), out=means[some])
    return means
