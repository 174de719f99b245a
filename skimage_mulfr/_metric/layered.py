"""Score a checked pair by the layers of a network. PyTorch is imported only when that is asked."""

import math
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from .._definition import values
from .._definition.learned import Learned, check_picture
from .._definition.pair import Pair
from .._definition.types import Array
from .comparison import Comparison
from .measuring import _faded

# As many as one window of the other scores has.
LEAST_PIXELS = 64


class LayerScores(NamedTuple):
    """The comparison as it was scored, each item's score, and what else was asked for."""

    job: Comparison
    score: Array
    # With axes (item, channel, *spatial).
    gradient: Array
    # In the user's axes.
    map: Array


def require(source: Learned) -> None:
    """Load what a source needs on the CPU, so that a run can fail before its first pair."""
    if (module := _source_module()) and source.extractor is None:
        module.network_on(module.torch.device("cpu"), source.weights)


def _source_module() -> ModuleType:
    try:
        from .._learned import source
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"The learned score needs {error.name}. Install it with: "
            "pip install 'skimage-mulfr[learned]'"
        ) from error
    return source


def measure_layers(job: Comparison, gradient: bool, full: bool) -> LayerScores:
    """Score NumPy arrays item by item, and tensors as one batch on their device."""
    backend, xp = job.backend, job.backend.xp
    if not backend.traced and backend.dtype_code(job.pair.ref)[1:] != "1":
        job = job._replace(pair=_faded(job) or job.pair)
    pair, symmetric = job.pair, job.options.symmetric
    slopes, maps = [], []
    if isinstance(pair.dist, np.ndarray):
        scores = []
        for item in range(pair.items):
            found = describe_item(job, item, slopes=slopes if gradient else None)
            scores.append(found.fit(symmetric)[0])
            maps += [found.map(scores[-1], pair.stop).numpy()] if full else []
        score = np.concatenate(scores)
    else:
        valid = pair.valid(xp)
        found = _describe(job, pair, valid, remember=False)
        if gradient:
            backend.backward(pair, None)  # type: ignore[arg-type]
        score = found.fit(symmetric)[0]
        if len(pair.ref) != pair.items:
            # A convolution may round differently in batches of different sizes.
            differs = pair.ref != pair.dist if valid is None else (pair.ref != pair.dist) & valid
            score = xp.where(xp.any(differs, axis=(1, 2, 3)), score, 1.0)
        maps = [found.map(score, pair.stop)] if full else []
    damage = as_map(job, xp.concat(maps)) if full else None
    return LayerScores(job, score, np.concatenate(slopes) if gradient else None, damage)


def describe_item(
    job: Comparison,
    item: int,
    as_rgb: Callable[[Array], Array] | None = None,
    slopes: list[np.ndarray] | None = None,
) -> Any:
    """Return the layers of one item of NumPy arrays, and add its gradient to any `slopes`."""
    torch, pair = _source_module().torch, job.pair
    if isinstance(pair.dist, np.ndarray):
        pair = pair.cut((slice(item, item + 1), *pair.whole[1:]))
    valid = pair.valid(job.backend.xp)
    images = [each if as_rgb is None else as_rgb(each[0])[None] for each in pair[:2]]
    ref, dist = (torch.from_numpy(_shareable(each)) for each in images)
    valid = None if valid is None else torch.from_numpy(_shareable(valid))
    with torch.inference_mode(False), torch.set_grad_enabled(slopes is not None):
        if slopes is not None:
            dist = (dist if dist.is_floating_point() else dist.float()).requires_grad_()
        found = _describe(job, pair._replace(ref=ref, dist=dist), valid, remember=True).doubled()
        if slopes is not None:
            slope = torch.autograd.grad(found.fit(job.options.symmetric)[0], dist)[0].numpy()
            slopes.append(slope.astype("f4" if job.has_narrow_floats else "f8"))
    return found


def _shareable(array: Array) -> np.ndarray:
    """Return `array`, or a copy if PyTorch cannot use its memory."""
    if not isinstance(array, np.ndarray):
        raise ValueError(
            "The learned score takes NumPy arrays and PyTorch tensors. Convert these with "
            "np.asarray."
        )
    if array.dtype.char not in "?Bfd" or not array.dtype.isnative:
        return array.astype("f4" if array.itemsize < 4 else "f8")
    return array if array.flags.writeable and min(array.strides) >= 0 else array.copy(order="K")


def _describe(job: Comparison, tensors: Pair, valid: Array, remember: bool) -> Any:
    module, is_checked = _source_module(), not job.backend.traced
    if not isinstance(tensors.dist, module.torch.Tensor):
        _shareable(tensors.dist)
    check_picture(tensors.stop, tensors.channels)
    if is_checked and valid is not None and (count := valid.sum((1, 2, 3)).min()) < LEAST_PIXELS:
        raise ValueError(
            f"The learned score needs at least {LEAST_PIXELS} valid pixels in each picture, and "
            f"one has {count}. Use a larger mask."
        )
    found = module.describe(tensors, valid, job.options.source, remember)
    if is_checked and not sum([each.std.sum() for each in found.refs + found.dists]).isfinite():
        values.refuse_not_finite(job.pair, job.backend.survey)
    return found


def as_map(job: Comparison, planes: Array) -> Array:
    """Return (B, 1, H, W) values in the user's axes, in every channel, and NaN where invalid."""
    xp, pair = job.backend.xp, job.pair
    if (valid := pair.valid(xp)) is not None:
        planes = xp.where(valid, planes, math.nan)
    planes = xp.astype(planes, xp.float32) if job.has_narrow_floats else planes
    return job.axes.restore(xp.concat([planes] * pair.channels, axis=1), xp)
