"""What is done to a pair before any metric sees it: a border, exposure and luma, in that order."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._backends.choose import choose_backend
from .._definition.axes import find_axes, whole_number
from .._definition.errors import Keyword, OptionError
from .._definition.options import Options
from .._definition.pair import Pair
from .._definition.types import Array, Namespace, Survey
from .._definition.values import refuse_not_finite
from .._metric.comparison import check_pair

# ITU-R BT.601 in studio range: the weights of R, G and B, and black, as shares of white.
LUMA_WEIGHTS = 65.481 / 255, 128.553 / 255, 24.966 / 255
LUMA_BLACK = 16 / 255


@dataclass(frozen=True)
class Preparation:
    """How pairs are made ready; `evaluate` documents the fields."""

    fit: str | None = None
    crop: int = 0
    match_exposure: bool = False
    luma: bool = False

    def __post_init__(self) -> None:
        if self.fit not in (None, "crop", "resize"):
            raise OptionError(Keyword("fit"), f' must be "crop" or "resize", not {self.fit!r}.')
        if whole_number(self.crop) is None or self.crop < 0:
            raise OptionError(Keyword("crop"), f" must be an integer >= 0, not {self.crop!r}.")


class Exposure(NamedTuple):
    """For each channel, ``gain * dist + offset`` is what was scored."""

    gain: list[float]
    offset: list[float]


class Prepared(NamedTuple):
    """A pair in the user's layout, and the options that now describe it."""

    ref: Array
    dist: Array
    mask: Array
    options: Options
    exposure: Exposure | None = None


def prepare(
    given: Prepared, steps: Preparation, has_alpha: bool = False, stack_axis: int | None = None
) -> Prepared:
    """Apply `steps` to one picture or volume, which stays lazy if it is.

    With `has_alpha`, the last channel is alpha, and the others are premultiplied. A border is
    cut from every spatial axis but the `stack_axis`, along which a file's pages lie.
    """
    if steps.crop:
        given = _without_border(given, steps.crop, stack_axis)
    if not (steps.match_exposure or steps.luma):
        return given
    # An output whose exposure is to be matched may be on any scale, so it is not checked here.
    ref, dist, mask, options, _ = given
    other = ref if steps.match_exposure else dist
    plain = replace(options, features="mean")
    white = check_pair(ref, other, mask, plain, on_host=True, fit=False).pair.data_range
    backend, (ref, dist, mask) = choose_backend([ref, dist, mask], options.workers, on_host=True)
    axes = find_axes(dist.ndim, None, options.channel_axis)
    images, hidden = zip(backend.adopt(ref), backend.adopt(dist), strict=True)
    ref, dist = (axes.arrange(image, np) for image in images)
    masked = tuple(axes.arrange(each, np) for each in hidden if each is not None)
    if mask is not None:
        mask, unknown = backend.adopt(mask)
        mask = (mask != 0 if unknown is None else (mask != 0) & ~unknown)[None, None]
    shape, omit = dist.shape[2:], options.nan_policy == "omit"
    pair = Pair(ref, dist, (1,) * len(shape), (0,) * len(shape), shape, white, mask, masked, omit)

    exposure, valid = None, pair._replace(omit_nan=False).valid(backend.xp)
    real = np.result_type(ref.dtype, dist.dtype, np.float32)
    ref, dist = ref.astype(real, copy=False), dist.astype(real, copy=False)
    if steps.match_exposure:
        exposure = _fit_exposure(pair, has_alpha, backend.survey)
        dist = _exposed(dist, exposure, _cover(dist, white, has_alpha))
    if steps.luma:
        ref, dist = _luma(ref, white, has_alpha), _luma(dist, white, has_alpha)
        if not has_alpha:
            options = replace(options, channel_axis=None)
            axes = find_axes(len(shape), None, None)
    mask = None if valid is None else valid[0, 0]
    options = replace(options, data_range=white)
    return Prepared(axes.restore(ref, np), axes.restore(dist, np), mask, options, exposure)


def _without_border(given: Prepared, width: int, stack_axis: int | None) -> Prepared:
    shape, axes = given.dist.shape, find_axes(given.dist.ndim, None, given.options.channel_axis)
    cut = [axis not in (axes.channel, stack_axis) for axis in range(len(shape))]
    if (side := min(np.compress(cut, shape))) <= 2 * width:
        raise OptionError(Keyword("crop", width), f" leaves nothing of a side of {side} pixels.")
    inside = [slice(width, -width) if wanted else slice(None) for wanted in cut]
    ref, dist, mask = given[:3]
    if hasattr(ref, "chunks") or hasattr(dist, "chunks"):  # Slicing would load a Zarr array.
        backend = choose_backend([ref, dist, None], None, on_host=True)[0]
        ref, dist = (a if hasattr(a, "dask") else backend.adopt(a)[0] for a in (ref, dist))
    if mask is not None and np.shape(mask) == axes.without(shape, axes.channel):
        mask = mask if hasattr(mask, "shape") else np.asarray(mask)
        mask = mask[tuple(span for axis, span in enumerate(inside) if axis != axes.channel)]
    return given._replace(ref=ref[tuple(inside)], dist=dist[tuple(inside)], mask=mask)


def _cover(image: Array, white: float, has_alpha: bool) -> Array:
    """What an offset is multiplied by: premultiplied colours have it only where they are seen."""
    return image[:, -1:] / white if has_alpha else None


def _fit_exposure(pair: Pair, has_alpha: bool, survey: Survey) -> Exposure:
    """The least-squares line from each channel of the output to the reference's."""
    # The second pass is about the means, so that a large offset costs no digits.
    sums = partial(_sums, has_alpha=has_alpha)
    with np.errstate(invalid="ignore", over="ignore"):
        totals = np.sum(survey(pair, partial(sums, centres=np.zeros((2, 1, 1)))), axis=0)
    if not np.isfinite(totals).all():
        refuse_not_finite(pair, survey)
    centres = totals[1:3] / np.where(totals[0] > 0, totals[0], 1)
    *_, shared, spread = np.sum(survey(pair, partial(sums, centres=centres[..., None])), axis=0)
    # A negative is no exposure: it gets a gain of 0, like an output that shows nothing.
    gain = np.maximum(shared, 0) / np.where(spread > 0, spread, np.inf)
    return Exposure(gain.tolist(), (centres[0] - gain * centres[1]).tolist())


def _sums(tile: Pair, xp: Namespace, centres: np.ndarray, has_alpha: bool) -> np.ndarray:
    """For each channel: the weight, the sums of ref and dist, of their product and of dist²."""
    valid = tile.valid(xp)
    counted = slice(None) if valid is None else valid.reshape(-1)
    ref, dist = (a.reshape(tile.channels, -1)[:, counted].astype(float) for a in tile[:2])
    cover = dist[-1:] / tile.data_range if has_alpha else np.ones_like(dist[:1])
    colours = slice(tile.channels - has_alpha)
    with np.errstate(invalid="ignore", over="ignore"):
        ref, dist = ref[colours] - centres[0] * cover, dist[colours] - centres[1] * cover
        products = (cover, cover), (ref, cover), (dist, cover), (ref, dist), (dist, dist)
        return np.array(np.broadcast_arrays(*((a * b).sum(axis=1) for a, b in products)))


def _exposed(dist: Array, exposure: Exposure, cover: Array) -> Array:
    gain, offset = (
        np.array(each, dist.dtype).reshape(1, -1, *[1] * (dist.ndim - 2)) for each in exposure
    )
    with np.errstate(invalid="ignore", over="ignore"):  # What a mask hides may be anything.
        if cover is None:
            return dist * gain + offset
        return np.concatenate([dist[:, :-1] * gain + cover * offset, dist[:, -1:]], axis=1)


def _luma(image: Array, white: float, has_alpha: bool) -> Array:
    """Unrounded. Grey counts as equal R, G and B, so it scores the same however it was saved."""
    colours = image.shape[1] - has_alpha
    if colours not in (1, 3):
        raise OptionError(Keyword("luma", True), f" is for RGB or grey, not {colours} channels.")
    black = LUMA_BLACK * (image[:, -1:] if has_alpha else white)
    with np.errstate(invalid="ignore"):
        luma = black + sum(w * image[:, c % colours, None] for c, w in enumerate(LUMA_WEIGHTS))
    # Alpha is weighed against three colours, so beside it luma stands for all three.
    return np.concatenate([luma] * 3 + [image[:, -1:]], axis=1) if has_alpha else luma
