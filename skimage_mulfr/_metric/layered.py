"""Score a checked pair by the layers of a network. PyTorch is imported only when that is asked."""

import math
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from .._definition import values
from .._definition.learned import Learned, check_picture
from .._definition.pair import Pair
from .._definition.types import Array
from .comparison import Comparison
from .measuring import faded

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
    module = _source_module()
    if source.extractor is None:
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
    _check_library(job.pair.dist)
    backend, xp, symmetric = job.backend, job.backend.xp, job.options.symmetric
    if not backend.traced and backend.dtype_code(job.pair.ref)[1:] != "1":
        job = job._replace(pair=faded(job) or job.pair)
    pair = job.pair
    if isinstance(pair.dist, np.ndarray):
        scores, slopes, maps = [], [], list[Any]()
        for item in range(pair.items):
            found, slope = describe_item(job, item, gradient)
            scores.append(found.fit(symmetric)[0])
            slopes.append(slope)
            maps.append(found.map(scores[-1], pair.stop) if full else None)
        every = np.concatenate(slopes) if gradient else None
        damage = as_map(job, np.concatenate(maps)) if full else None
        return LayerScores(job, np.concatenate(scores), every, damage)

    if gradient:
        raise ValueError("gradient=True is for NumPy arrays. For tensors, call score.backward().")
    found = _describe(job, pair, valid := pair.valid(xp), remember=False)
    score = found.fit(symmetric)[0]
    if len(pair.ref) != pair.items:
        # A convolution may round differently in batches of different sizes.
        differs = pair.ref != pair.dist if valid is None else (pair.ref != pair.dist) & valid
        score = xp.where(xp.any(differs, axis=(1, 2, 3)), score, 1.0)
    return LayerScores(job, score, None, as_map(job, found.map(score, pair.stop)) if full else None)


def describe_item(job: Comparison, item: int = 0, gradient: bool = False) -> tuple[Any, Array]:
    """Return the layers of one item of NumPy arrays, and the score's `gradient` or None."""
    _check_library(job.pair.dist)
    torch = _source_module().torch
    pair = job.pair.cut((slice(item, item + 1), *job.pair.whole[1:]))
    images = [each if job.as_rgb is None else job.as_rgb(each[0])[None] for each in pair[:2]]
    with torch.inference_mode(False), torch.set_grad_enabled(gradient):
        ref, dist = (torch.from_numpy(_shareable(each)) for each in images)
        valid = None if (flags := pair.valid()) is None else torch.from_numpy(_shareable(flags))
        if gradient:
            dist = (dist if dist.is_floating_point() else dist.float()).requires_grad_()
        found = _describe(job, pair._replace(ref=ref, dist=dist), valid, remember=True)
        if not gradient:
            return found.settled(), None
        slope = torch.autograd.grad(found.fit(job.options.symmetric)[0], dist)[0].numpy()
        return found.settled(), slope.astype("f4" if job.has_narrow_floats else "f8")


def _check_library(image: Array) -> None:
    if not isinstance(image, (np.ndarray, _source_module().torch.Tensor)):
        raise ValueError(
            "The learned score takes NumPy arrays and PyTorch tensors. Convert these with "
            "np.asarray."
        )


def _shareable(array: np.ndarray) -> np.ndarray:
    """Return `array`, or a copy if PyTorch cannot use its memory."""
    if array.dtype.char not in "?Bfd" or not array.dtype.isnative:
        return array.astype("f4" if array.itemsize < 4 else "f8")
    steps_fit = all(step >= 0 and step % array.itemsize == 0 for step in array.strides)
    return array if array.flags.writeable and steps_fit else array.copy()


def _describe(job: Comparison, tensors: Pair, valid: Array, remember: bool) -> Any:
    check_picture(tensors.stop, tensors.channels, tensors.window)
    is_checked = not job.backend.traced
    if is_checked and valid is not None and (count := valid.sum((1, 2, 3)).min()) < LEAST_PIXELS:
        raise ValueError(
            f"The learned score needs at least {LEAST_PIXELS} valid pixels in each picture, and "
            f"one has {count}. Use a larger mask."
        )
    found = _source_module().describe(tensors, valid, job.options.source, remember)
    if is_checked and not math.isfinite(
        sum([e.std.detach().sum() for e in found.refs + found.dists])
    ):
        for side in (0, 1):  # It names the image that holds NaN or infinity.
            values.extremes(job.pair, side, job.backend.survey)
        raise ValueError("A layer is not finite. Check data_range, and any extractor of your own.")
    return found


def as_map(job: Comparison, planes: Array) -> Array:
    """Return (B, 1, H, W) values in the user's axes, in every channel, and NaN where invalid."""
    xp, pair = job.backend.xp, job.pair
    if (valid := pair.valid(xp)) is not None:
        planes = xp.where(valid, planes, math.nan)
    planes = xp.astype(planes, xp.float32) if job.has_narrow_floats else planes
    return job.axes.restore(xp.concat([planes] * pair.channels, axis=1), xp)
