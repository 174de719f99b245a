"""Bring two pictures to one shape and one scale, without changing what they show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._definition.axes import Axes, find_axes
from ..._definition.errors import Keyword
from ..colour.common_space import background_colour, common_colour, laid_on
from ..lazy import computable
from ..picture import OPAQUE, Directions, FileError, Picture
from ..video.planes import Planes
from ..video.tally import StreamTally
from .crop_resize import Fit
from .depth import common_scale, full_scale, real_type
from .geometry import common_axes

# A dropped profile is looked for in about so many frames and samples a side, blurred so widely.
_FRAMES, _SIDE, _BLUR = 8, 256, 16


@dataclass(frozen=True, eq=False)
class AlignedPair:
    """Two arrays of one shape, in the reference's units.

    `data_range` is None unless the files settle it. With `has_alpha`, the last channel is
    alpha and the colours before it are premultiplied, that is, seen against black.
    `for_viewing` is whether the reference was made to be looked at, which only a file has
    `declared`. `mask` has no channel axis, and is False where the reference declares that it has
    no data. `directions` are the reference's. `is_mislabelled` is whether the output has the
    reference's values under another colour profile. A video's frame has the `tallies` of both
    files, and `planes` if its channels are Y, Cb and Cr. If the output was cropped, `area` is the
    number of pixels in a frame before that, which its bits paid for. Its arrays may be
    `Subsampled`, which NumPy converts.
    """

    ref: Any
    dist: Any
    channel_axis: int | None = None
    batch_axis: int | None = None
    stack_axis: int | None = None
    data_range: float | None = None
    has_alpha: bool = False
    for_viewing: bool = False
    mask: Any = None
    directions: Directions | None = None
    declared: bool = False
    is_mislabelled: bool = False
    tallies: tuple[StreamTally, StreamTally] | None = None
    planes: Planes | None = None
    area: int | None = None
    # The share of the reference's pixels that are left after cropping to a common size.
    kept: float = 1.0
    # A video frame's number in the reference, from 0.
    frame_number: int | None = None
    # Where the first pixel lies in the reference file, by spatial axis. Empty means zeros.
    origin: tuple[int, ...] = ()
    # A sentence for whatever the files hold that was dropped, converted or reoriented.
    notes: tuple[str, ...] = ()

    @property
    def axes(self) -> Axes:
        return find_axes(self.ref.ndim, self.batch_axis, self.channel_axis)

    def window(self, window: int | Sequence[int]) -> int | Sequence[int]:
        """The window to use: `window`, but 1 along a stack that is shorter than it."""
        stack, axes = self.stack_axis, self.axes
        if stack is None or not isinstance(window, int | np.integer):
            return window
        sizes = tuple(1 if axis == stack else window for axis in range(self.ref.ndim))
        return window if self.ref.shape[stack] >= window else axes.without(sizes, *axes[:2])


def align(
    ref: Picture,
    dist: Picture,
    *,
    ignore_profiles: bool = False,
    background: str | None = None,
    fit: Fit | None = None,
    keep_alpha: bool = False,
    nan_policy: str = "raise",
) -> AlignedPair:
    """Make two pictures comparable, or raise `FileError`. Lazy pixels stay lazy.

    With `ignore_profiles`, values are compared as stored, whatever colours they stand for.
    Transparent pictures are laid on the `background`, a CSS colour such as "white" or "#808080".
    Opaque alpha is dropped, unless `keep_alpha` asks for the same channels in every frame.
    """
    area = dist.area if fit == "crop" else None
    ref, dist = _settle_alpha(ref, dist), _settle_alpha(dist, ref)
    are_floats = ref.pixels.dtype.kind == dist.pixels.dtype.kind == "f"
    if nan_policy == "omit" and are_floats and (ref.axes_declared or dist.axes_declared):
        ref, dist = _without_infinity(ref), _without_infinity(dist)
    whole = math.prod(ref.pixels.shape)
    ref, dist = common_axes(ref, dist, fit)
    kept = math.prod(ref.pixels.shape) / whole if whole else 1.0
    mask = _has_data(ref, dist)
    if mask is not None:
        ref = ref.changed("pixels that are declared to hold no data are left out")
    if not keep_alpha:
        ref, dist = _drop_opaque_alpha(ref), _drop_opaque_alpha(dist)
    if background is not None:
        ref, dist = (laid_on(background_colour(background), picture) for picture in (ref, dist))
    _refuse_lone_transparency(ref, dist)
    _refuse_lone_transparency(dist, ref)
    stored = ref, dist
    ref, dist, data_range = common_colour(ref, dist, ignore_profiles)
    # An output that was converted agrees better by its profile than by its stored values.
    converted = data_range is not None and not any(picture.linear for picture in stored)
    converted = converted and ref.area == dist.area
    is_mislabelled = converted and _error(ref, dist) > 1.5 * _error(*stored) + (0.5 / 255) ** 2
    if data_range is None:
        ref, dist, data_range = common_scale(ref, dist)
    has_alpha = bool(ref.alpha or dist.alpha)
    if has_alpha and (ref.bit_depth is None) != (dist.bit_depth is None):
        advice = "save both as unsigned integers or both as floats"
        raise FileError(dist.name, f"transparency has no common scale with {ref.name}; {advice}")
    if has_alpha or (ref.channels, ref.axes) != (dist.channels, dist.axes):
        # Grey is repeated, not colour reduced, so that a colour cast in one of them counts.
        colours = max(3 if has_alpha else 1, ref.colours, dist.colours)
        if mask is not None and ref.batch_axis:
            mask = np.moveaxis(mask, ref.batch_axis, 0)
        ref, dist = _expand(ref, colours, has_alpha), _expand(dist, colours, has_alpha)
    stack_axis = dist.stack_axis if ref.stack_axis is None else ref.stack_axis
    return AlignedPair(
        ref.pixels,
        dist.pixels,
        ref.channel_axis,
        ref.batch_axis,
        stack_axis,
        data_range,
        has_alpha,
        for_viewing=_is_for_viewing(stored[0]),
        mask=mask,
        directions=ref.directions,
        declared=ref.axes_declared,
        is_mislabelled=is_mislabelled,
        area=area,
        kept=kept,
        notes=sentences(ref.notes, dist.notes),
    )


def sentences(ours: Sequence[str], theirs: Sequence[str]) -> tuple[str, ...]:
    """Say which of the two files each note is about."""
    places = dict.fromkeys(ours, "the reference")
    places |= {note: "both files" if note in ours else "the output" for note in theirs}
    return tuple(f"In {place}, {note}." for note, place in places.items())


def _settle_alpha(picture: Picture, other: Picture) -> Picture:
    """A last channel that may be a band is one, unless the other file shows it to be alpha."""
    is_shown = other.channels != picture.channels or (other.alpha and not other.is_alpha_guessed)
    if not (picture.alpha and picture.is_alpha_guessed) or is_shown:
        return picture
    note = "the last channel is scored like the others, not as alpha"
    return picture.changed(note, alpha=None, for_viewing=False)


def _without_infinity(picture: Picture) -> Picture:
    """Renderers write infinity for an overflow or an endless depth. As NaN, it can be left out."""
    pixels = picture.pixels
    if not (type(pixels) in (np.ndarray, np.memmap) and np.isinf(pixels).any()):
        return picture
    pixels = np.where(np.isinf(pixels), np.nan, pixels)
    return picture.changed("infinite pixels are left out", pixels=pixels)


def _is_for_viewing(picture: Picture) -> bool:
    """Plain grey in 16 bits is how microscopes, scanners and depth cameras save their values."""
    measured = picture.bit_depth == 16 and picture.colours == 1 and not picture.profile
    return picture.for_viewing and not measured


def _error(*pictures: Picture) -> float:
    """The mean squared difference of local mean colours from 0 to 1, which coding hardly moves."""
    from scipy.ndimage import uniform_filter

    samples = []
    for picture in pictures:
        pixels = computable(picture)[..., None if picture.channel_axis is None else slice(None)]
        frames = (slice(None, None, n // _FRAMES | 1) for n in pixels.shape[:-3])
        rows, columns = (slice(None, None, n // _SIDE | 1) for n in pixels.shape[-3:-1])
        lattice = np.asarray(pixels[*frames, rows, columns, : picture.colours], np.float32)
        samples.append(lattice / full_scale(picture))
    return float(np.mean(uniform_filter(samples[0] - samples[1], _BLUR, axes=(-3, -2)) ** 2))


def _has_data(ref: Picture, dist: Picture) -> Any:
    """Where the reference has data, or None. A hole in the output alone is damage, and counts."""
    value = dist.nodata if ref.nodata is None else ref.nodata
    if value is None or (ref.nodata is None and ref.area != dist.area):
        return None

    def holes(picture: Picture) -> Any:
        pixels = computable(picture)
        with np.errstate(over="ignore"):
            found = np.isnan(pixels) if np.isnan(value) else pixels == value
        if picture.channel_axis is None:
            return found
        # Unsigned samples declare 0 or 255, which one band of a sound pixel may well have.
        return (found.all if pixels.dtype.kind == "u" else found.any)(axis=picture.channel_axis)

    return ~(holes(ref) & holes(dist)) if ref.nodata is None else ~holes(ref)


def _refuse_lone_transparency(picture: Picture, other: Picture) -> None:
    """The other may be a render on any colour."""
    if not picture.alpha or other.alpha:
        return
    if picture.pixels[..., -1].min() < full_scale(picture) * OPAQUE:
        cause = f"has transparency, but {other.name} has none; name the colour behind it with "
        raise FileError(picture.name, cause, Keyword("background", "white"))


def _drop_opaque_alpha(picture: Picture) -> Picture:
    if picture.alpha and picture.pixels[..., -1].min() >= full_scale(picture):
        if picture.channels == 2:
            return replace(picture, pixels=picture.pixels[..., 0], alpha=None, channel_axis=None)
        return replace(picture, pixels=picture.pixels[..., :-1], alpha=None)
    return picture


def _expand(picture: Picture, colours: int, with_alpha: bool) -> Picture:
    """Put frames first and `colours` channels last; if asked, with an alpha that weights them."""
    pixels, full = computable(picture), full_scale(picture)
    batch, channel, stack = picture.batch_axis, picture.channel_axis, picture.stack_axis
    order = sorted(picture.axes.order, key=lambda axis: axis == channel)
    pixels = pixels.transpose(order)[..., None if channel is None else slice(None)]
    if with_alpha:
        pixels = pixels.astype(real_type(picture))
    colour = np.broadcast_to(pixels[..., : picture.colours], (*pixels.shape[:-1], colours))
    if with_alpha:
        alpha = pixels[..., -1:] if picture.alpha else np.full_like(pixels[..., :1], full)
        if picture.alpha == "straight":
            colour = colour * (alpha / full)
        colour = np.concatenate([colour, alpha], axis=-1)
    return replace(
        picture,
        pixels=colour,
        channel_axis=colour.ndim - 1,
        batch_axis=None if batch is None else 0,
        stack_axis=None if stack is None else order.index(stack),
    )
