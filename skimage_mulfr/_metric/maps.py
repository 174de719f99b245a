"""Where the damage is: each window's share of the score."""

import math
from typing import Any

import numpy as np

from .._windows.pair import Measurement
from .._windows.planes import along
from .inputs import Job
from .score import Verdict


def per_item(value: Any, like: Any, xp: Any) -> Any:
    """Return one value for each item in a shape that broadcasts against `like`."""
    return xp.reshape(value, (-1, *[1] * (like.ndim - 1))) if getattr(value, "ndim", 0) else value


def residuals(found: Measurement, verdict: Verdict, index: int, xp: Any) -> Any:
    """Return Y − βX about the means, for one column: shape (B, 1, *grid)."""
    swapped, slope = verdict.swapped * 1.0, verdict.slope
    of_ref, of_dist = swapped - (1 - swapped) * slope, (1 - swapped) - swapped * slope
    centre = of_ref * found.moments.mean_x[:, index] + of_dist * found.moments.mean_y[:, index]
    x, y = (table[:, index : index + 1, ...] for table in (found.x, found.y))
    return x * per_item(of_ref, x, xp) + y * per_item(of_dist, x, xp) - per_item(centre, x, xp)


def window_map(job: Job, found: Measurement, verdict: Verdict) -> Any:
    """Return the map with one value for each window, with axes (item, channel, *grid)."""
    xp, channels = job.executor.xp, job.pair.channels
    errors: dict[int | None, Any] = {}
    for index, column in enumerate(job.columns):
        error = residuals(found, verdict, index, xp) ** 2
        errors[column.channel] = errors.get(column.channel, 0) + error
    # A feature of a colour belongs to all channels alike.
    mixed = errors.pop(None, 0) / channels
    error = xp.concat([errors.get(channel, 0) + mixed for channel in range(channels)], axis=1)

    flat, weight = verdict.flat * 1.0, found.moments.weight[:, 0]
    cost = (1 - flat) * channels * weight / (verdict.spread * (1 + verdict.slope**2))
    best = 1 - flat * (1 - verdict.score)
    result = per_item(best, error, xp) - per_item(cost, error, xp) * error
    return xp.where(found.weights > 0, result, math.nan)


def pixel_map(job: Job, windows: Any, valid: Any) -> Any:
    """Spread a window map over the pixels, in the user's axes, with NaN where not `valid`."""
    xp, pair = job.executor.xp, job.pair
    result = job.axes.restore(windows, xp)
    spatial = zip(job.axes.order[-len(pair.window) :], pair.window, pair.stop, strict=True)
    # From the last axis, so that the one full-size step copies whole rows.
    for axis, size, length in reversed(list(spatial)):
        if xp is np:
            result = np.repeat(result, np.diff(range(0, length, size), append=length), axis)
        else:
            result = xp.repeat(result, size, axis=axis)[along(axis, slice(0, length))]
    if valid is None:
        return result
    valid = job.axes.restore(valid, xp)
    if xp is not np:
        return xp.where(valid, result, math.nan)
    np.copyto(result, math.nan, where=~valid)
    return result
