"""Review blocks of lazy arrays. Tiles make the tables, and each block joins those it touches."""

import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from dask import delayed
from dask.delayed import Delayed

from .._definition.pair import Pair, Tile, tile_shape
from .dask_tiles import Tiling, chunks_of, within
from .numpy import InMemory, as_tile, blocks_of
from .protocol import BlockReview, Found, Measurement, Request

# A block of a review waits for every chunk that it touches. This bounds the waiting tables.
WAITING_BYTES = 1 << 29
_TILE = InMemory(workers=1)


def looks_in_passing(pair: Pair, review: BlockReview) -> list[Delayed]:
    """Return tasks to compute with the score, or none if too much would have to wait."""
    can_wait = _waiting_bytes(pair, review) <= WAITING_BYTES
    return _looks(pair, review, None, _or_error) if can_wait else []


def looks_in_parts(pair: Pair, review: BlockReview) -> Iterator[list[Delayed]]:
    """Take as many blocks at a time as can wait. Chunks across two such parts are reread."""
    grid = pair._replace(window=review.window).grid
    shape = grid
    if _waiting_bytes(pair, review) > WAITING_BYTES:
        counts = [-(-length // size) for length, size in zip(grid, review.block, strict=True)]
        most = WAITING_BYTES // _table_bytes(review, review.block)
        shape = tuple(np.multiply(tile_shape(counts, most), review.block).tolist())
    return (_looks(pair, review, part, operator.call) for part in blocks_of(grid, shape))


def _table_bytes(review: BlockReview, grid: Sequence[int]) -> int:
    return 8 * (2 * len(review.columns) + 1) * math.prod(grid)


def _review_halo(pair: Pair, review: BlockReview) -> int:
    """Return 0 to spare a review the seams, unless they are needed or come with the score."""
    axes = zip(chunks_of(pair)[2:], review.window, strict=True)
    has_seams = any(size % window for sizes, window in axes for size in sizes[:-1])
    # A pixel without valid neighbours does not count.
    return int(has_seams or pair.mask is not None or bool(pair.hidden) or pair.omit_nan)


def _waiting_bytes(pair: Pair, review: BlockReview) -> float:
    """Return the size of the tables in a front that sweeps blocks and chunks which interlock."""
    lengths, fronts = [], []
    for sizes, window, block in zip(chunks_of(pair)[2:], review.window, review.block, strict=True):
        edges = np.cumsum([0, *sizes])
        is_shared = (edges % (block * window) == 0) & (not _review_halo(pair, review))
        length = int(np.diff([0, *edges[is_shared], edges[-1]]).max())
        lengths.append(-(-length // window))
        fronts.append((block * window + max(sizes)) / length)
    return _table_bytes(review, lengths) * max((each for each in fronts if each < 1), default=1)


def _looks(
    pair: Pair, review: BlockReview, part: Tile | None, call: Callable[..., Any]
) -> list[Delayed]:
    """Return a task for each block in a part of the pair, or in all of it."""
    pair = pair._replace(window=review.window)
    part = part or pair.whole
    request = Request(review.columns, stored=len(review.columns))
    tiling = Tiling(pair.cut(part), _review_halo(pair, review), request.stored)
    tables = tiling.tasks(lambda tile, _: _TILE.gather(tile, request))[0, 0]
    looks = []
    for _, *block in blocks_of(pair.cut(part).grid, review.block):
        touched = [
            {
                n: span
                for n, span in enumerate(axis)
                if span.start < at.stop and at.start < span.stop
            }
            for axis, at in zip(tiling.windows, block, strict=True)
        ]
        boxes = list(itertools.product(*(axis.values() for axis in touched)))
        moved = zip(block, part[1:], strict=True)
        place = (part[0], *(slice(at.start + s.start, at.start + s.stop) for s, at in moved))
        look = partial(_look_at_block, partial(call, review.look, place), block, boxes)
        looks.append(delayed(look)(*(tables[index] for index in itertools.product(*touched))))
    return looks


def _look_at_block(
    look: Callable[[list[np.ndarray]], Found],
    block: list[slice],
    boxes: list[tuple[range, ...]],
    *tiles: Measurement,
) -> Found:
    box = [range(span.start, span.stop) for span in block]
    tables = [np.empty((table.shape[1], *map(len, box))) for table in tiles[0][2:5]]
    for own, tile in zip(boxes, tiles, strict=True):
        for table, (part,) in zip(tables, tile[2:5], strict=True):
            table[as_tile(within(own, box))] = part[as_tile(within(box, own))]
    return look(tables)


def _or_error(func: Callable[..., Found], *arguments: object) -> Found | Exception:
    """The values are unchecked so far, and the score will say better what is wrong with them."""
    try:
        with np.errstate(invalid="raise", over="raise"):
            return func(*arguments)
    except (ValueError, ArithmeticError) as error:
        return error
