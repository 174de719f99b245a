"""Where the damage is: each window's share of the score."""

import math
from typing import Any

from .._definition.pair import Measurement
from .._definition.rules import Verdict
from .comparison import Comparison


def per_item(value: Any, like: Any) -> Any:
    """Return one value for each item in a shape that broadcasts against `like`."""
    return value[(..., *[None] * (like.ndim - 1))] if getattr(value, "ndim", 0) else value


def line_factors(verdict: Verdict, xp: Any) -> tuple[Any, Any]:
    """Return the factors of ref's and dist's features in the residual Y − βX."""
    swapped, slope = verdict.swapped, verdict.slope
    return xp.where(swapped, 1.0, -slope), xp.where(swapped, -slope, 1.0)


def combine(found: Measurement, index: int, of_ref: Any, of_dist: Any) -> Any:
    """Return a mix of both images' centred features, for one column: shape (B, 1, *grid)."""
    centre = of_ref * found.moments.mean_x[:, index] + of_dist * found.moments.mean_y[:, index]
    x, y = (table[:, index : index + 1, ...] for table in (found.x, found.y))
    result = x * per_item(of_ref, x)
    result += y * per_item(of_dist, x)
    result -= per_item(centre, x)
    return result


def window_map(job: Comparison, found: Measurement, verdict: Verdict) -> Any:
    """Return the map with one value for each window, with axes (item, channel, *grid)."""
    xp, small, channels = job.backend.xp, job.backend.small_xp, job.pair.channels
    factors = line_factors(verdict, small)
    errors: dict[int | None, Any] = {}
    for index, (_, channel) in enumerate(job.columns):
        error = combine(found, index, *factors) ** 2
        if channel in errors:
            errors[channel] += error
        else:
            errors[channel] = error
    if None in errors:
        # A feature of a colour belongs to all channels alike.
        mixed = errors.pop(None) / channels
        errors = {channel: errors.get(channel, 0) + mixed for channel in range(channels)}
    error = xp.concat(list(errors.values()), axis=1) if channels > 1 else errors[0]

    cost = channels * found.moments.weight[:, 0] / (verdict.spread * (1 + verdict.slope**2))
    # A flat pair's map holds its score.
    best, cost = small.where(verdict.flat, verdict.score, 1.0), small.where(verdict.flat, 0.0, cost)
    result = per_item(best, error) - per_item(cost, error) * error
    return xp.where(found.weights > 0, result, math.nan)


def pixel_map(job: Comparison, windows: Any, valid: Any) -> Any:
    """Spread a window map over the pixels, in the user's axes, with NaN where not `valid`."""
    xp, axes = job.backend.xp, job.axes
    sizes, shape = [1] * len(axes.order), list((windows := axes.restore(windows, xp)).shape)
    spatial = axes.order[-len(job.pair.window) :]
    for axis, size, length in zip(spatial, job.pair.window, job.pair.stop, strict=True):
        sizes[axis], shape[axis] = size, length
    valid = None if valid is None else axes.restore(valid, xp)
    return job.backend.enlarge(windows, sizes, shape, valid)


def full_map(job: Comparison, found: Measurement, verdict: Verdict) -> Any:
    """Return the map at the input's size."""
    return pixel_map(job, window_map(job, found, verdict), job.pair.valid(job.backend.xp))
