"""Bring two pictures to one shape and one scale, without changing what they show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .lazy import computable
from .picture import FileError, Picture


@dataclass(frozen=True, eq=False)
class AlignedPair:
    """Two arrays of one shape, in the reference's units.

    `data_range` is None unless the files settle it. With `has_alpha`, the last channel is
    alpha and the colours before it are premultiplied, that is, seen against black.
    """

    ref: Any
    dist: Any
    channel_axis: int | None = None
    batch_axis: int | None = None
    stack_axis: int | None = None
    data_range: float | None = None
    has_alpha: bool = False

    def window(self, window: int | Sequence[int]) -> int | Sequence[int]:
        """The window to use: `window`, but 1 along a stack that is shorter than it."""
        if self.stack_axis is None or not isinstance(window, int | np.integer):
            return window
        if self.ref.shape[self.stack_axis] >= window:
            return window
        spatial = [a for a in range(self.ref.ndim) if a not in (self.channel_axis, self.batch_axis)]
        return tuple(1 if axis == self.stack_axis else window for axis in spatial)


def align(ref: Picture, dist: Picture) -> AlignedPair:
    """Make two pictures comparable, or raise `FileError`. Lazy pixels stay lazy."""
    ref, dist = _borrow_axes(ref, dist), _borrow_axes(dist, ref)
    _check_shapes(ref, dist)
    ref, dist = _drop_opaque_alpha(ref), _drop_opaque_alpha(dist)
    ref, dist, data_range = _common_scale(ref, dist)
    has_alpha = bool(ref.alpha or dist.alpha)
    if has_alpha and (ref.bit_depth is None) != (dist.bit_depth is None):
        raise FileError(
            dist.name,
            f"transparency has no common scale with {ref.name}; "
            "save both as unsigned integers or both as floats",
        )
    if has_alpha or ref.pixels.shape != dist.pixels.shape:
        # Grey is repeated, not colour reduced, so that a colour cast in one of them counts.
        colours = max(3 if has_alpha else 1, _colours(ref), _colours(dist))
        ref, dist = _expand(ref, colours, has_alpha), _expand(dist, colours, has_alpha)
    axes = ref.channel_axis, ref.batch_axis, ref.stack_axis
    return AlignedPair(ref.pixels, dist.pixels, *axes, data_range, has_alpha)


def _borrow_axes(picture: Picture, other: Picture) -> Picture:
    """A bare array takes the meaning of its axes from a file of the same shape."""
    if picture.axes_declared or not other.axes_declared:
        return picture
    shape, theirs = picture.pixels.shape, other.pixels.shape
    if shape != theirs and not (other.alpha and shape == (*theirs[:-1], theirs[-1] - 1)):
        return picture
    alpha = other.alpha if shape == theirs else None
    return replace(
        other, pixels=picture.pixels, name=picture.name, bit_depth=picture.bit_depth, alpha=alpha
    )


def _colours(picture: Picture) -> int:
    return picture.channels - bool(picture.alpha)


def _extent(picture: Picture) -> tuple[list[int], int | None]:
    """The spatial shape, and the number of frames."""
    shape, frames = picture.pixels.shape, picture.batch_axis
    spatial = [n for axis, n in enumerate(shape) if axis not in (picture.channel_axis, frames)]
    return spatial, None if frames is None else shape[frames]


def _describe(picture: Picture) -> str:
    if not picture.axes_declared:
        return f"an array of shape {tuple(picture.pixels.shape)}"
    (*pages, height, width), frames = _extent(picture)
    counts = [(frames, "frames"), (pages and pages[0], "pages")]
    counts.append((_colours(picture) > 1 and _colours(picture), "channels"))
    return ", ".join([f"{width}×{height} pixels", *(f"{n} {what}" for n, what in counts if n)])


def _check_shapes(ref: Picture, dist: Picture) -> None:
    if _extent(ref) != _extent(dist) or (
        _colours(ref) != _colours(dist) and {_colours(ref), _colours(dist)} != {1, 3}
    ):
        raise FileError(
            dist.name, f"size mismatch: {_describe(dist)}, but {ref.name} is {_describe(ref)}"
        )


def _full_scale(picture: Picture) -> int:
    if picture.bit_depth:
        return 2**picture.bit_depth - 1
    dtype = picture.pixels.dtype
    return np.iinfo(dtype).max if dtype.kind in "iu" else 1


def _drop_opaque_alpha(picture: Picture) -> Picture:
    if picture.alpha and picture.pixels[..., -1].min() >= _full_scale(picture):
        if picture.channels == 2:
            return replace(picture, pixels=picture.pixels[..., 0], alpha=None, channel_axis=None)
        return replace(picture, pixels=picture.pixels[..., :-1], alpha=None)
    return picture


def _common_scale(ref: Picture, dist: Picture) -> tuple[Picture, Picture, float | None]:
    """Put `dist` in the units of `ref` if their depths differ, and give the range if known."""
    if ref.bit_depth is None or dist.bit_depth is None:
        return ref, dist, None
    if ref.bit_depth == dist.bit_depth:
        return ref, dist, _declared_range(ref)
    shallow, deep = sorted((ref, dist), key=_full_scale)
    if _holds_unscaled(deep, shallow):
        return ref, dist, _full_scale(shallow)
    factor, remainder = divmod(_full_scale(ref), _full_scale(dist))
    if not remainder:
        pixels = computable(dist).astype(ref.pixels.dtype) * factor
        return ref, replace(dist, pixels=pixels, bit_depth=ref.bit_depth), _full_scale(ref)
    # A division keeps whole results exact: 65535 / 257 is 255.
    real = _real_type(deep)
    pixels = computable(dist).astype(real) / (_full_scale(dist) / _full_scale(ref))
    dist = replace(dist, pixels=pixels, bit_depth=ref.bit_depth)
    return replace(ref, pixels=computable(ref).astype(real)), dist, _full_scale(ref)


def _holds_unscaled(deep: Picture, shallow: Picture) -> bool:
    """Whether a 16-bit file is only a container for the 10 or 12 bits that the other declares."""
    return bool(
        deep.bit_depth == 16
        and _full_scale(shallow) > 255
        and deep.pixels.max() <= _full_scale(shallow)
    )


def _declared_range(ref: Picture) -> float | None:
    """The range, unless the depth is a mere container that cameras and scanners part fill."""
    if ref.bit_depth not in (16, 32, 64) or ref.alpha:
        return _full_scale(ref)
    if ref.bit_depth == 16 and type(ref.pixels) is np.ndarray:
        # A dark picture widened from 8 bits (by 257) must not pass for one of 12 or 14 bits.
        peak = ref.pixels.max()
        if 0 < peak < 2**14 and peak % 257 == 0 and not (ref.pixels % 257).any():
            return _full_scale(ref)
    return None


def _real_type(picture: Picture) -> np.dtype:
    return np.result_type(picture.pixels.dtype, np.float32)


def _expand(picture: Picture, colours: int, with_alpha: bool) -> Picture:
    """Give the picture `colours` channels and, if asked, an alpha that they are weighted by."""
    if _colours(picture) == colours and not with_alpha:
        return picture
    pixels, full = computable(picture), _full_scale(picture)
    if picture.channel_axis is None:
        pixels = pixels[..., None]
    else:
        pixels = np.moveaxis(pixels, picture.channel_axis, -1)
    if with_alpha:
        pixels = pixels.astype(_real_type(picture))
    colour = np.broadcast_to(pixels[..., : _colours(picture)], (*pixels.shape[:-1], colours))
    if with_alpha:
        alpha = pixels[..., -1:] if picture.alpha else np.full_like(pixels[..., :1], full)
        if picture.alpha == "straight":
            colour = colour * (alpha / full)
        colour = np.concatenate([colour, alpha], axis=-1)
    return replace(picture, pixels=colour, channel_axis=colour.ndim - 1)
