"""The entry point."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from .._backends.protocol import Request
from .._definition.features import DEFAULT_FEATURES, FeaturesLike
from .._definition.options import options_among
from .layered import measure_layers
from .maps import pixel_map
from .measuring import measure
from .shortcuts import checked, recall


def structural_rp2(
    ref: Any,
    dist: Any,
    window: int | Sequence[int] = 8,
    features: FeaturesLike = DEFAULT_FEATURES,
    *,
    data_range: float | tuple[float, float] | Literal["auto"] | None = None,
    channel_axis: int | None = None,
    batch_axis: int | None = None,
    mask: Any = None,
    nan_policy: Literal["raise", "omit"] = "raise",
    symmetric: bool = True,
    gradient: bool = False,
    full: bool = False,
    win_size: int | Sequence[int] | None = None,
    workers: int | None = None,
    **unknown: Any,
) -> Any:
    """Return R_p², the structural similarity of two images, from 0 to 1.

    Both images are cut into windows, features are measured in each, and one
    errors-in-variables line is fitted to all of them. The score is its R², which by default is
    multiplied by ``level``, a factor for how far that line is from y = x.

    Parameters
    ----------
    ref, dist : array_like
        Real images of one shape, with any number of spatial axes. What a masked array hides
        in any channel is left out of both. Dask and Zarr arrays are read chunk by chunk.
        PyTorch, JAX and other array API tensors are scored on their device, and give tensors.
    window : int or sequence of int
        The side of a window, or one for each spatial axis.
    features : str, Feature, callable, or a sequence of them
        What to measure. ``"perceptual"`` is the set for pictures that are made to be looked at.
        ``"learned"`` and `Learned` take features from a network, which forgives small shifts and
        regrown texture. They need the extra ``learned``.
        ``"mulfr"`` is R_p² as published, for which brightness is free and contrast nearly so.
    data_range : float, (float, float) or "auto", optional
        The span that values could take. Needed unless both images are uint8 or both bool.
        ``(low, high)`` clips both images to that window of values, and ``"auto"`` infers a span
        from the valid pixels of `ref`. Values more than 2 spans from the median in both images,
        such as a sun or a mark for no data, fade out of the score.
    channel_axis : int, optional
        The axis of colour channels. All channels enter one fit.
    batch_axis : int, optional
        The axis of separate images, each of which gets a score. A `ref` without this axis is
        compared with each; axis numbers then refer to `dist`.
    mask : array_like of bool, optional
        True where pixels count. Of the spatial shape, or with the batch axis as well.
    nan_policy : {"raise", "omit"}
        Whether NaN is an error, or drops its pixel from every channel of both images.
    symmetric : bool
        Whether the order of the images is irrelevant. If False, the score is the share of
        `dist` that `ref` explains, which can rise with damage.
    gradient : bool
        Also return the derivative of the score with respect to `dist`. For NumPy input;
        tensors have their library's automatic differentiation.
    full : bool
        Also return the map.
    win_size : int, optional
        SSIM's name for `window`.
    workers : int, optional
        The most threads to use. It changes no bit of the result.
    **unknown
        SSIM's other keywords are accepted at their defaults, and anything else is refused.

    Returns
    -------
    score : numpy.float64 or array
        With `batch_axis`, one for each item.
    grad : ndarray
        If `gradient`. In the shape and units of `dist`, and 0 at invalid pixels.
    map : array
        If `full`. Of the shape of `dist`, NaN at invalid pixels, with a ``nanmean`` equal to
        the score. Badly damaged windows go below 0. Lazy for Dask and Zarr input, and
        float32 for float32 and float16 images.

    Raises
    ------
    ValueError
        If the shapes differ, an axis is shorter than its window, fewer than 3 windows are
        valid, a valid pixel is not finite, `data_range` is missing or far too small, or
        integers stand beside floats in [0, 1].
    TypeError
        For an unknown keyword. For one of SSIM's, the message says what to do instead.

    See Also
    --------
    rp2_details : The fit behind the score, and its confidence interval.

    Examples
    --------
    >>> from skimage import data
    >>> photo = data.camera()
    >>> print(round(structural_rp2(photo, photo // 32 * 32), 4))
    0.9317
    >>> cat = data.chelsea()
    >>> score, damage = structural_rp2(cat, cat // 32 * 32, channel_axis=-1, full=True)
    >>> print(round(score, 2), damage.shape)
    0.78 (300, 451, 3)
    """
    call = options_among(locals())
    plain = not (gradient or full or unknown) and win_size is batch_axis is None
    known = recall(ref, dist, mask, call) if plain else None
    if known and known.shortcut and (quick := known.shortcut(ref, dist, mask)) is not None:
        return np.float64(quick)
    job = checked("structural_rp2", ref, dist, mask, call, win_size, unknown)
    backend, given, extras = job.backend, job.pair.dist, []
    if job.options.source is not None:
        job, score, slopes, damage = measure_layers(job, gradient, full)
    else:
        design = job.design()
        stored = design.mapped if full else 0
        request = Request(design.columns, design.fit, stored, job.options.symmetric)
        if known:
            known.shortcut = backend.shortcut(job.pair, request)
        job, found = measure(job, request, backend.backward if gradient else backend.measure)
        score, slopes = found.verdict.score, found.gradient
        damage = pixel_map(job, design, found) if full else None
    if isinstance(score, float):
        score = np.float64(score) if batch_axis is None else np.array([score])
    elif batch_axis is None:
        score = score[0]
    if gradient:
        extras.append(job.axes.restore(slopes, backend.xp))
        if job.pair.dist is not given or isinstance(job.options.data_range, tuple):
            # Values that were clipped or faded have no slope.
            extras[0] *= job.axes.restore(job.pair.dist, np) == np.asarray(dist)
    if full:
        extras.append(damage)
    score, *extras = [backend.export(each, job.pair) for each in (score, *extras)]
    return (score, *extras) if extras else score
