"""Where the damage is: each window's share of the score."""

import math

from .._backends.protocol import Measurement
from .._definition.planes import per_item
from .._definition.types import Array
from .comparison import Comparison


def window_map(job: Comparison, found: Measurement) -> Array:
    """Return the map with one value for each window, with axes (item, channel, *grid)."""
    xp, channels, verdict, moments = job.backend.xp, job.pair.channels, found.verdict, found.moments
    of_ref, of_dist = (per_item(each, found.x) for each in (verdict.of_ref, verdict.of_dist))
    centres = of_ref * per_item(moments.mean_x, found.x) + of_dist * per_item(
        moments.mean_y, found.x
    )
    errors: dict[int | None, Array] = {}
    for index, (_, channel) in enumerate(job.columns):
        own = (slice(None), slice(index, index + 1), ...)
        residual = found.x[own] * of_ref
        residual += found.y[own] * of_dist
        residual -= centres[own]
        if channel in errors:
            errors[channel] += residual**2
        else:
            errors[channel] = residual**2
    if None in errors:
        # A feature of a colour belongs to all channels alike.
        mixed = errors.pop(None) / channels
        errors = {channel: errors.get(channel, 0) + mixed for channel in range(channels)}
    error = xp.concat(list(errors.values()), axis=1) if channels > 1 else errors[0]
    cost = channels * moments.weight[:, 0] * verdict.cost
    result = per_item(verdict.best, error) - per_item(cost, error) * error
    return xp.where(found.weights > 0, result, math.nan)


def pixel_map(job: Comparison, found: Measurement) -> Array:
    """Return the map at the input's size and in the user's axes, with NaN at invalid pixels."""
    xp, axes = job.backend.xp, job.axes
    windows, valid = axes.restore(window_map(job, found), xp), job.pair.valid(xp)
    sizes, shape = [1] * len(axes.order), list(windows.shape)
    spatial = axes.order[-len(job.pair.window) :]
    for axis, size, length in zip(spatial, job.pair.window, job.pair.stop, strict=True):
        sizes[axis], shape[axis] = size, length
    valid = None if valid is None else axes.restore(valid, xp)
    return job.backend.enlarge(windows, sizes, shape, valid)
