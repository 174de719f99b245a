"""Measure channels that are stored at a fraction of the first one's size, as a video's chroma is.

The result is that of their samples repeated to full size, without the cost of repeating them.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from .._definition.measuring.design import Column
from .._definition.measuring.statistics import terms_of
from .._definition.pair import Pair
from .._model.stats import Moments
from .protocol import Measurement, Request
from .simd import kernel


def gather_planes(
    pair: Pair,
    planes: Sequence[tuple[np.ndarray, np.ndarray]],
    request: Request,
    workers: int | None,
) -> Measurement | None:
    """Measure each channel's (ref, dist) in `planes`, for a `pair` whose pixels are not read.

    Return None if some column needs the repeated samples.
    """
    parts = []
    for channel, (ref, dist) in enumerate(planes):
        step = pair.stop[0] // len(ref)
        fits = (
            step in (1, 2)
            and ref.shape == dist.shape
            and tuple(step * n for n in ref.shape) == pair.stop
        )
        # A window of one sample would lose the steps between its neighbours.
        fits = fits and (step == 1 or all(n % step == 0 and n > step for n in pair.window))
        if not (fits and (columns := _of_plane(request.columns, len(planes), channel, step))):
            return None
        window = tuple(size // step for size in pair.window)
        own = Pair(
            ref[None, None], dist[None, None], window, pair.start, ref.shape, pair.data_range
        )
        parts.append((own, request._replace(columns=columns), step))

    tables = kernel.empty_tables(pair, request)
    found = [kernel.measure(own, wanted, workers, tables) for own, wanted, _ in parts]
    totals = found[0].totals
    for each, (*_, step) in zip(found[1:], parts[1:], strict=True):
        # The squared error counts each repeat. Windows and pixels are counted once, by the first.
        totals += each.totals * (0, step * step, 0, 1)
    moments = np.sum([each.moments for each in found], axis=0)
    return found[0]._replace(moments=Moments(*moments), totals=totals)


@lru_cache(maxsize=64)
def _of_plane(
    columns: tuple[Column, ...], channels: int, channel: int, step: int
) -> tuple[Column, ...] | None:
    """Restate one channel's columns for its stored plane, and blank the others."""
    restated = []
    for column in columns:
        feature, _, statistic = column
        if not statistic or (single := column.single_channel(channels)) is None:
            return None
        own = single[0] == channel
        # Repeating samples changes no mean or variance, but it does change their neighbours.
        if own and feature.scale % step and not all(t.is_centred for t in terms_of([statistic])):
            return None
        scale = max(feature.scale // step, 1)
        feature = replace(feature, color=(single[1],), scale=scale)
        restated.append(Column(feature, None, statistic if own else ""))
    return tuple(restated)
