"""Keep hot pixels and marks for no data from deciding an automatic data range.

A small, bright subject must decide it, so strays are only a handful of values, or one value over
and over, that a wide gap parts from the rest.
"""

import math
from functools import partial

import numpy as np

from .pair import Pair
from .types import Array, Namespace, Survey

# The gaps, in spans of the rest, that set apart one pixel, a handful, and one repeated value.
_LONE_GAP, _FEW_GAP, _REPEATED_GAP = 0.2, 3.0, 10.0
_HANDFUL = 16
# A repeated value below this, such as -9999, is no data already at `_FEW_GAP`. Air in CT is not.
_NO_DATA = -9000


def _beyond(values: Array, cut: float, sign: int) -> Array:
    return values > cut if sign > 0 else values < cut


def _tile_counts(end: float, cuts: list[float], sign: int, tile: Pair, xp: Namespace) -> list[int]:
    """Count the values beyond each cut but not beyond `end`, and last those at `end`."""
    values = tile.valid_values(0, xp)
    counts = [int(xp.count_nonzero(_beyond(values, cut, sign))) for cut in (*cuts, end)]
    return [*(n - counts[-1] for n in counts[:-1]), int(xp.count_nonzero(values == end))]


def _tile_inner(cut: float, sign: int, tile: Pair, xp: Namespace) -> float:
    """Return `sign` times the outermost value that is not beyond the cut."""
    values = tile.valid_values(0, xp)
    values = values[~_beyond(values, cut, sign)]
    return sign * float((xp.max if sign > 0 else xp.min)(values)) if values.shape[0] else -math.inf


def _trimmed(pair: Pair, end: float, other: float, survey: Survey) -> float:
    """Return one extreme of `ref` without the strays at that end."""
    sign = 1 if end > other else -1
    # If the rest ends at such a cut, `end` lies `gap` of its spans further out.
    lone, few, repeated = (
        end / (1 + gap) + other * (gap / (1 + gap)) for gap in (_LONE_GAP, _FEW_GAP, _REPEATED_GAP)
    )
    repeated = few if end < _NO_DATA else repeated
    counts = np.sum(survey(pair, partial(_tile_counts, end, [lone, few, repeated], sign)), axis=0)
    choices = (
        (repeated, counts[2] == counts[3] > _HANDFUL),
        (few, counts[1] <= _HANDFUL),
        (lone, counts[0] == 1),
    )
    for number, (cut, applies) in enumerate(choices):
        if applies:
            inner = sign * max(survey(pair, partial(_tile_inner, cut, sign)))
            # Of two values that are both common, as in a mask, neither strays.
            return end if number == 0 and inner == other else inner
    return end


def without_strays(pair: Pair, low: float, high: float, survey: Survey) -> tuple[float, float]:
    """Return the extremes of the valid pixels of `ref`, without strays."""
    if math.prod(pair.ref.shape) < _HANDFUL**2:
        return low, high
    top = _trimmed(pair, high, low, survey) if low < high else high
    bottom = _trimmed(pair, low, top, survey) if low < top else low
    if top == high and low < bottom < high:
        # Beside strays below, no gap above could look wide.
        top = _trimmed(pair, high, bottom, survey)
    return bottom, top
