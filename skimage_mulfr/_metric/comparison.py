"""Check two images against each other and the options, and choose what will measure them."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from .._backends.choose import choose_backend
from .._backends.protocol import Backend
from .._definition import values
from .._definition.axes import Axes, find_axes
from .._definition.errors import Keyword, OptionError
from .._definition.features import Feature, check_suits
from .._definition.measuring.design import Design, design_for
from .._definition.options import Options
from .._definition.pair import Pair
from .._definition.scoring.rules import MIN_WINDOWS
from .._definition.types import Array

_remembered_design = lru_cache(maxsize=64)(design_for)
# Beside a source of layers, the windows serve only for shift, gain, PSNR and the worst region.
_PLAIN = (Feature("mean"),)


class Comparison(NamedTuple):
    """A checked call: the pair, how the user laid it out, and how it is to be scored."""

    pair: Pair
    axes: Axes
    options: Options
    backend: Backend
    # Whether both images are float32 or float16, so that maps are float32.
    has_narrow_floats: bool
    # For a network, if the channels of one image are neither grey nor RGB.
    as_rgb: Callable[[Array], Array] | None = None

    def design(self, with_plain: bool = False) -> Design:
        """Return the columns to measure, and their fit."""
        make = design_for if self.backend.traced else _remembered_design
        return make(_window_features(self.options), self.pair.channels, with_plain)


def _window_features(options: Options) -> tuple[Feature, ...]:
    return _PLAIN if options.source is not None else options.features


def check_pair(
    ref: Array, dist: Array, mask: Array, options: Options, on_host: bool = False, fit: bool = True
) -> Comparison:
    """Check everything that can be checked before the windows are measured.

    With `on_host`, tensors are copied to NumPy. Unless it is for a `fit`, one window will do.
    """
    if hasattr(ref, "dims"):
        dist, mask = _in_order_of(ref, dist), _in_order_of(ref, mask)
    features = _window_features(options)
    # These need the images in their own library.
    functions = options.source is not None or any(callable(each.func) for each in features)
    backend, (ref, dist, mask) = choose_backend(
        [ref, dist, mask], options.workers, on_host, functions
    )
    xp = backend.xp
    (ref, ref_hidden), (dist, dist_hidden) = backend.adopt(ref), backend.adopt(dist)
    dtypes = (backend.dtype_code(ref), backend.dtype_code(dist))
    for name, image, code in (("ref", ref, dtypes[0]), ("dist", dist, dtypes[1])):
        if code[0] not in "biuf":
            raise ValueError(
                f"{name} must be an array of real numbers, not of {image.dtype}. Read files "
                "first, and compare complex data by its magnitude or by its parts as channels."
            )

    shape = tuple(dist.shape)
    axes = find_axes(len(shape), options.batch_axis, options.channel_axis)
    own_refs = tuple(ref.shape) == shape
    if not own_refs and tuple(ref.shape) != axes.without(shape, axes.batch):
        raise OptionError(
            f"ref and dist must have the same shape, not {tuple(ref.shape)} and {shape}. Crop "
            "or resize one of them, or pass ",
            *(Keyword("batch_axis"), " to compare one ref with many."),
        )
    if 0 in shape:
        raise ValueError(f"The images are empty: their shape is {shape}.")
    spatial = axes.without(shape, axes.batch, axes.channel)
    window = _check_window(options.window, spatial, axes, MIN_WINDOWS if fit else 1)

    hidden = [
        axes.arrange(each, xp, batch=own)
        for each, own in ((ref_hidden, own_refs), (dist_hidden, True))
        if each is not None
    ]
    if mask is not None:
        mask, mask_hidden = backend.adopt(mask)
        mask = _check_mask(mask, shape, axes, backend)
        if mask_hidden is not None:
            hidden.append(_check_mask(mask_hidden, shape, axes, backend))
    omit_nan = options.nan_policy == "omit" and "f" in (dtypes[0][0], dtypes[1][0])
    images = (axes.arrange(ref, xp, batch=own_refs), axes.arrange(dist, xp))
    data_range: Array = options.data_range or (255.0 if dtypes == ("u1", "u1") else None)
    ends = data_range if isinstance(data_range, tuple) else None
    data_range = data_range if ends is None else ends[1] - ends[0]
    known = data_range is not None and not isinstance(data_range, str)
    region = (window, (0,) * len(spatial), spatial)
    pair = Pair(*images, *region, data_range if known else 1.0, mask, tuple(hidden), omit_nan)
    check_suits(features, len(spatial), pair.channels)

    if mask is not None and backend.dtype_code(mask)[0] != "b" and not backend.traced:
        values.check_integer_mask(pair, backend.survey)
    if dtypes[0] != dtypes[1] and not backend.traced:
        values.refuse_mixed_scales(pair, dtypes, backend.survey)
    if ends is not None:
        ref, dist = (_clipped(image, ends, backend) for image in pair[:2])
        pair = pair._replace(ref=ref, dist=dist)
    if not known:
        pair = pair._replace(data_range=values.find_range(data_range, pair, dtypes, backend.survey))
    return Comparison(pair, axes, options, backend, all(c in ("f2", "f4") for c in dtypes))


def _clipped(image: Array, ends: tuple[float, float], backend: Backend) -> Array:
    """Return floats within `ends`, which need not be whole or fit the image's own type."""
    xp = backend.xp
    real = getattr(xp, exact_float(backend, image))
    return xp.clip(xp.astype(image, real, copy=False), *ends)


def exact_float(backend: Backend, *images: Array) -> str:
    """Return the name of the least float type that holds the values of all the images."""
    codes = [backend.dtype_code(image) for image in images]
    return "float32" if all(code[1:] in ("1", "2") or code == "f4" for code in codes) else "float64"


def _in_order_of(ref: Array, other: Array) -> Array:
    """Transpose an xarray object so that the dimensions it shares with `ref` are in that order."""
    shared = iter([name for name in ref.dims if name in getattr(other, "dims", ())])
    names = [next(shared) if name in ref.dims else name for name in getattr(other, "dims", ())]
    return other.transpose(*names) if names else other


def _check_window(
    window: int | tuple[int, ...], spatial: tuple[int, ...], axes: Axes, least: int
) -> tuple[int, ...]:
    sizes = window if isinstance(window, tuple) else (window,) * len(spatial)
    if len(sizes) != len(spatial):
        wanted = f"one integer, or one for each of the {len(spatial)} spatial axes"
        raise OptionError(Keyword("window"), f" must be {wanted}, not {window!r}.")
    for axis, length, size in zip(axes.order[-len(spatial) :], spatial, sizes, strict=True):
        if length < size:
            raise OptionError(
                f"Axis {axis} has length {length}, less than its window of {size}. If it holds ",
                *("channels, pass ", Keyword("channel_axis", axis)),
                *("; if separate images, ", Keyword("batch_axis", axis)),
                ". Otherwise use a smaller window, which can be given for each axis.",
            )
    count = math.prod([-(-length // size) for length, size in zip(spatial, sizes, strict=True)])
    if count < least:
        raise ValueError(
            f"A fit needs at least {least} windows, and a size of {spatial} holds {count} of "
            f"{sizes}. Use a smaller window."
        )
    return sizes


def _check_mask(mask: Array, shape: tuple[int, ...], axes: Axes, backend: Backend) -> Array:
    if backend.dtype_code(mask)[0] not in "biu":
        raise ValueError(f"mask must be boolean, not {mask.dtype}. Pass mask > 0, for example.")
    shared, own = axes.mask_shapes(shape)
    if tuple(mask.shape) not in (shared, own):
        either = str(shared) if shared == own else f"{shared}, or {own} for one per item"
        raise ValueError(
            f"mask must have the images' spatial shape, {either}, not {tuple(mask.shape)}."
        )
    return axes.arrange(mask, backend.xp, batch=tuple(mask.shape) == own, channel=False)
