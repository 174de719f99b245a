"""Where the damage is: each window's share of the score."""

import math

import numpy as np

from .._backends.protocol import Measurement
from .._backends.simd.threads import map_tasks
from .._definition.measuring.design import Design
from .._definition.measuring.planes import per_item
from .._definition.pair import spans
from .._definition.types import Array
from .comparison import Comparison

# Windows that NumPy works on at a time, within the cache and on any thread.
_BAND_WINDOWS = 1 << 14


def window_map(job: Comparison, design: Design, found: Measurement) -> Array:
    """Return the map with one value for each window, with axes (item, channel, *grid)."""
    if not isinstance(found.x, np.ndarray) or found.weights.size <= _BAND_WINDOWS:
        return _shares(job, design, found)

    def band(rows: slice) -> np.ndarray:
        x, y, weights = (table[:, :, rows] for table in found[2:5])
        return _shares(job, design, found._replace(x=x, y=y, weights=weights))

    length = found.weights.shape[2]
    bands = spans(length, max(length * _BAND_WINDOWS // found.weights.size, 1))
    return np.concatenate(map_tasks(band, bands, job.options.workers), axis=2)


def _shares(job: Comparison, design: Design, found: Measurement) -> Array:
    xp, channels, verdict, moments = job.backend.xp, job.pair.channels, found.verdict, found.moments
    of_ref, of_dist = (per_item(each, found.x) for each in (verdict.of_ref, verdict.of_dist))
    centres = of_ref * per_item(moments.mean_x, found.x) + of_dist * per_item(
        moments.mean_y, found.x
    )
    errors: dict[int | None, Array] = {}
    gains, partners = verdict.gains or {}, design.partners
    for index, (feature, channel, _) in enumerate(design.columns[: design.fitted]):
        x, y = (table[:, index : index + 1, ...] for table in (found.x, found.y))
        if index in partners:
            # Of the variances of x, y and y − x, that of of_ref · x + of_dist · y.
            apart = found.x[:, partners[index] : partners[index] + 1, ...]
            error = (x * of_ref + y * of_dist) * (feature.weight * (of_ref + of_dist))
            error = error - apart * (feature.weight * of_ref * of_dist)
        else:
            error = x * of_ref + y * of_dist
            error = (error if index in gains else error - centres[:, index : index + 1, ...]) ** 2
        error = error * per_item(gains[index], error) if index in gains else error
        errors[channel] = errors[channel] + error if channel in errors else error
    if None in errors:
        # A feature of a colour belongs to all channels alike.
        mixed = errors.pop(None) / channels
        errors = {channel: errors.get(channel, 0) + mixed for channel in range(channels)}
    error = xp.concat(list(errors.values()), axis=1) if channels > 1 else errors[0]
    cost = channels * verdict.cost
    result = per_item(verdict.best, error) - per_item(cost, error) * error
    if design.fit.level:
        means = [slice(mean, mean + 1) for mean, _ in design.fit.pixels]
        apart = xp.concat([found.y[:, m, ...] - found.x[:, m, ...] for m in means], axis=1)
        result = result - per_item(channels * verdict.level_cost, error) * (apart * apart)
    result = xp.where(found.weights > 0, result, math.nan)
    return xp.astype(result, xp.float32) if job.has_narrow_floats else result


def pixel_map(job: Comparison, design: Design, found: Measurement) -> Array:
    """Return the map at the input's size and in the user's axes, with NaN at invalid pixels."""
    xp, axes = job.backend.xp, job.axes
    windows, valid = axes.restore(window_map(job, design, found), xp), job.pair.valid(xp)
    sizes, shape = [1] * len(axes.order), list(windows.shape)
    spatial = axes.order[-len(job.pair.window) :]
    for axis, size, length in zip(spatial, job.pair.window, job.pair.stop, strict=True):
        sizes[axis], shape[axis] = size, length
    valid = None if valid is None else axes.restore(valid, xp)
    return job.backend.enlarge(windows, sizes, shape, valid)
