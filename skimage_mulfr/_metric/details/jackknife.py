"""The jackknife over spatial blocks: cut the windows into blocks, and leave each out in turn."""

import math
from functools import lru_cache

import numpy as np

from ..._backends.numpy import InMemory, box_moments_of_tables
from ..._backends.protocol import Boxes, Measurement, Request
from ..._backends.simd import kernel
from ..._definition.measuring.planes import window_sums
from ..._definition.pair import Pair
from ..._definition.scoring.rules import judge
from ..._model.stats import Moments
from ..comparison import Comparison

# More blocks would be smaller than coarse textures, and so no longer independent.
MOST_BLOCKS, FEWEST_BLOCKS, WINDOWS_PER_BLOCK = 16, 8, 4
# Blocks are cut on a grid of at most this many cells, whatever the size of the image.
_CELLS = 1 << 16


def cut_blocks(*measured: tuple[Comparison, Measurement]) -> Boxes:
    """Return boxes of windows that are compact, and hold about equal shares of valid windows."""
    grid, window = measured[0][0].pair.grid, measured[0][0].pair.window
    counts = [int(found.totals[0, 0]) for _, found in measured]
    wanted = MOST_BLOCKS if min(counts) >= MOST_BLOCKS * WINDOWS_PER_BLOCK else FEWEST_BLOCKS
    if max(counts) == math.prod(grid):
        boxes = _cut_full_grid(grid, window, wanted)
    else:
        boxes = _cut(
            np.sum([_valid_by_cell(*each) for each in measured], axis=0), grid, window, wanted
        )
    if min(counts) < FEWEST_BLOCKS * WINDOWS_PER_BLOCK or len(boxes) < FEWEST_BLOCKS:
        raise ValueError(
            f"Too few blocks for an interval: it needs {FEWEST_BLOCKS} blocks of "
            f"{WINDOWS_PER_BLOCK} valid windows, which {min(counts)} windows do not make. "
            "Use a larger image or mask, or a smaller window."
        )
    return boxes


def _valid_by_cell(job: Comparison, found: Measurement) -> np.ndarray:
    xp = job.backend.xp
    if found.weights is None:
        valid = job.pair.valid()[0, 0]
        for axis, (cells, size) in enumerate(
            zip(_cell(job.pair.grid), job.pair.window, strict=True)
        ):
            valid = np.logical_or.reduceat(valid, range(0, valid.shape[axis], cells * size), axis)
        return valid
    used = xp.astype(found.weights > 0, xp.float64)
    return job.backend.concrete(window_sums(used, _cell(job.pair.grid), xp))[0, 0]


def _cell(grid: tuple[int, ...]) -> tuple[int, ...]:
    side = 1
    while math.prod(-(-length // side) for length in grid) > _CELLS:
        side += 1 + side // 8
    return tuple(min(side, length) for length in grid)


@lru_cache(maxsize=16)
def _cut_full_grid(grid: tuple[int, ...], window: tuple[int, ...], wanted: int) -> Boxes:
    cells = np.ones([-(-length // side) for length, side in zip(grid, _cell(grid), strict=True)])
    return _cut(cells, grid, window, wanted)


def _cut(cells: np.ndarray, grid: tuple[int, ...], window: tuple[int, ...], wanted: int) -> Boxes:
    """Halve the count again and again, across the longest side of what is valid."""
    cell, every = _cell(grid), range(len(grid))

    def halve(box: list[slice], parts: int) -> list[list[slice]]:
        if parts == 1:
            return [box]
        profiles = [cells[tuple(box)].sum(tuple(b for b in every if b != a)) for a in every]
        lengths = [np.count_nonzero(profile) for profile in profiles]
        axis = max(every, key=lambda a: (lengths[a] > 1, lengths[a] * cell[a] * window[a]))
        if lengths[axis] < 2:
            return [box]
        running = profiles[axis].cumsum()
        middle = box[axis].start + 1 + int(np.abs(2 * running - running[-1]).argmin())
        halves = (slice(box[axis].start, middle), slice(middle, box[axis].stop))
        return [
            part
            for half in halves
            for part in halve([*box[:axis], half, *box[axis + 1 :]], parts // 2)
        ]

    return tuple(
        tuple(range(n)[s.start * c : s.stop * c] for s, c, n in zip(box, cell, grid, strict=True))
        for box in halve([slice(0, length) for length in cells.shape], wanted)
    )


def expected_blocks(pair: Pair) -> Boxes:
    """Return what `cut_blocks` will for a large pair, if all its windows turn out valid."""
    return _cut_full_grid(pair.grid, pair.window, MOST_BLOCKS)


def scores_without_each(job: Comparison, found: Measurement, boxes: Boxes) -> np.ndarray:
    """Return the score with each block left out."""
    if isinstance(found.x, np.ndarray):
        blocks = box_moments_of_tables(found, boxes)
    elif found.by_box and boxes in found.by_box:
        blocks = found.by_box[boxes]
    else:
        assert isinstance(job.backend, InMemory)
        blocks = job.backend.box_moments(job.pair, Request(job.design(True).columns), boxes)
    count = len(boxes)
    others = (np.arange(count)[:, None] + np.arange(1, count)).ravel() % count
    parts = np.array(blocks).take(others, axis=1)
    rest = Moments(*kernel.merged(parts, count))
    return judge(rest, job.design(True).fit, job.options.symmetric, job.pair.data_range).score
