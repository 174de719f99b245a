"""Check the user's arguments and turn them into a `Pair`."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._executors.choose import executor_for
from .._windows.features import (
    DEFAULT_FEATURES,
    PERCEPTUAL,
    Column,
    Feature,
    FeaturesLike,
    columns_of,
    resolve_features,
)
from .._windows.formulas import ORIENTED
from .._windows.pair import Pair
from . import values
from .axes import Axes, find_axes, whole_number

MIN_WINDOWS = 3

_NO_CONSTANTS = "R_p² has no stabilising constants, so remove it."
_NO_GAUSSIAN = "R_p² uses disjoint, evenly weighted windows. Remove it, and size them with window=."
_SSIM_KEYWORDS = {
    "multichannel": "Pass channel_axis=-1 for colour images, and nothing for grey ones.",
    "gaussian_weights": _NO_GAUSSIAN,
    "sigma": _NO_GAUSSIAN,
    "truncate": _NO_GAUSSIAN,
    "K1": _NO_CONSTANTS,
    "K2": _NO_CONSTANTS,
    "use_sample_covariance": "R_p² always uses each window's population variance, so remove it.",
    "dynamic_range": "Pass data_range= instead.",
    "im1": "The first image is called ref.",
    "im2": "The second image is called dist.",
}


class Job(NamedTuple):
    """A checked call."""

    pair: Pair
    columns: tuple[Column, ...]
    axes: Axes
    executor: Any


def refuse_keywords(function: str, unknown: Iterable[str]) -> NoReturn:
    """Refuse keywords that do not exist, with advice for those that SSIM has."""
    name = next(iter(unknown))
    message = f"{function}() got an unexpected keyword argument {name!r}."
    raise TypeError(f"{message} {_SSIM_KEYWORDS.get(name, '')}".strip())


def check_inputs(
    ref: Any,
    dist: Any,
    window: int | Sequence[int],
    features: FeaturesLike,
    *,
    data_range: float | str | None,
    channel_axis: int | None,
    batch_axis: int | None = None,
    mask: Any,
    nan_policy: str,
    win_size: int | Sequence[int] | None,
    workers: int | None,
    least_windows: int = MIN_WINDOWS,
    on_host: bool = False,
) -> Job:
    """Check everything that can be checked before the windows are measured.

    With `on_host`, tensors are copied to NumPy.
    """
    if nan_policy not in ("raise", "omit"):
        raise ValueError(f'nan_policy must be "raise" or "omit", not {nan_policy!r}.')
    if workers is not None and (whole_number(workers) or 0) < 1:
        raise ValueError(
            f"workers must be an integer >= 1, or None for all cores, not {workers!r}."
        )
    if win_size is not None:
        if whole_number(window) != 8:
            raise ValueError("win_size is another name for window. Give only one of them.")
        window = win_size
    chosen = resolve_features(features)

    executor = executor_for((ref, dist, mask), workers, on_host)
    xp = executor.xp
    (ref, ref_hidden), (dist, dist_hidden) = executor.adopt(ref), executor.adopt(dist)
    dtypes = (executor.dtype_code(ref), executor.dtype_code(dist))
    for name, image, code in (("ref", ref, dtypes[0]), ("dist", dist, dtypes[1])):
        if code[0] not in "biuf":
            raise ValueError(
                f"{name} must be an array of real numbers, not of {image.dtype}. Read files "
                "first, and compare complex data by its magnitude or by its parts as channels."
            )

    shape = tuple(dist.shape)
    axes = find_axes(len(shape), batch_axis, channel_axis)
    own_refs = tuple(ref.shape) == shape
    if not own_refs and tuple(ref.shape) != axes.without(shape, axes.batch):
        raise ValueError(
            f"ref and dist must have the same shape, not {tuple(ref.shape)} and {shape}. Crop "
            "or resize one of them, or pass batch_axis to compare one ref with many."
        )
    if 0 in shape:
        raise ValueError(f"The images are empty: their shape is {shape}.")
    spatial = axes.without(shape, axes.batch, axes.channel)
    window = _check_window(window, spatial, axes, least_windows)

    hidden = [
        axes.arrange(each, xp, batch=own)
        for each, own in ((ref_hidden, own_refs), (dist_hidden, True))
        if each is not None
    ]
    if mask is not None:
        mask, mask_hidden = executor.adopt(mask)
        mask = _check_mask(mask, shape, axes, executor)
        if mask_hidden is not None:
            hidden.append(_check_mask(mask_hidden, shape, axes, executor))
    omit_nan = nan_policy == "omit" and "f" in (dtypes[0][0], dtypes[1][0])
    images = (axes.arrange(ref, xp, batch=own_refs), axes.arrange(dist, xp))
    pair = Pair(*images, window, (0,) * len(spatial), spatial, 1.0, mask, tuple(hidden), omit_nan)
    for feature in () if features is DEFAULT_FEATURES else chosen:
        _check_feature(feature, pair)

    if mask is not None and executor.dtype_code(mask)[0] != "b" and not executor.traced:
        values.check_integer_mask(pair, executor.survey)
    if dtypes[0] != dtypes[1] and not executor.traced:
        values.refuse_mixed_scales(pair, dtypes, executor.survey)
    pair = pair._replace(data_range=values.resolve_range(data_range, pair, dtypes, executor.survey))
    return Job(pair, columns_of(chosen, pair.channels), axes, executor)


def _check_window(window: Any, spatial: tuple[int, ...], axes: Axes, least: int) -> tuple[int, ...]:
    each = window if type(window) is not int and np.iterable(window) else [window] * len(spatial)
    sizes = tuple(whole_number(size) or 0 for size in each)
    if len(sizes) != len(spatial) or min(sizes) < 1:
        raise ValueError(
            f"window must be an integer >= 1, or one for each of the {len(spatial)} spatial "
            f"axes, not {window!r}."
        )
    for axis, length, size in zip(axes.order[-len(spatial) :], spatial, sizes, strict=True):
        if length < size:
            raise ValueError(
                f"Axis {axis} has length {length}, less than its window of {size}. If it holds "
                f"channels, pass channel_axis={axis}; if separate images, batch_axis={axis}. "
                "Otherwise use a smaller window, which can be given for each axis."
            )
    count = math.prod([-(-length // size) for length, size in zip(spatial, sizes, strict=True)])
    if count < least:
        raise ValueError(
            f"A fit needs at least {least} windows, and a size of {spatial} holds {count} of "
            f"{sizes}. Use a smaller window."
        )
    return sizes


def _check_mask(mask: Any, shape: tuple[int, ...], axes: Axes, executor: Any) -> Any:
    if executor.dtype_code(mask)[0] not in "biu":
        raise ValueError(f"mask must be boolean, not {mask.dtype}. Pass mask > 0, for example.")
    shared, own = axes.without(shape, axes.batch, axes.channel), axes.without(shape, axes.channel)
    if tuple(mask.shape) not in (shared, own):
        either = str(shared) if shared == own else f"{shared}, or {own} for one per item"
        raise ValueError(
            f"mask must have the images' spatial shape, {either}, not {tuple(mask.shape)}."
        )
    return axes.arrange(mask, executor.xp, batch=tuple(mask.shape) == own, channel=False)


def _check_feature(feature: Feature, pair: Pair) -> None:
    window, scale, color = pair.window, feature.scale, feature.color
    if (scale > 1 or feature.func in ORIENTED) and len(window) != 2:
        problem = (
            f"is for 2-D grey or colour images, and these have {len(window)} spatial axes. Pass "
            "channel_axis for colour or batch_axis for a stack, or use the default features"
        )
    elif scale > 1 and any(size % scale for size in window):
        problem = f"needs a window that is a multiple of its scale, {scale}, not {window}"
    elif feature.func in ORIENTED and min(window) < 2:
        problem = f"needs a window of 2 or more along both axes, not {window}"
    elif color is not None and pair.channels not in (1, len(color)):
        problem = (
            f"is for grey images or those of {len(color)} channels (RGB, for the perceptual "
            f"preset), and these have {pair.channels}. Drop any alpha, or use the default features"
        )
    else:
        return
    owner = "The perceptual preset" if feature in PERCEPTUAL else f"Feature {feature.name!r}"
    raise ValueError(f"{owner} {problem}.")
