"""Bring two pictures to one shape and one scale, without changing what they show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .depth import common_scale, full_scale, real_type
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
    ref, dist, data_range = common_scale(ref, dist)
    has_alpha = bool(ref.alpha or dist.alpha)
    if has_alpha and (ref.bit_depth is None) != (dist.bit_depth is None):
        raise FileError(
            dist.name,
            f"transparency has no common scale with {ref.name}; "
            "save both as unsigned integers or both as floats",
        )
    if has_alpha or _layout(ref) != _layout(dist):
        # Grey is repeated, not colour reduced, so that a colour cast in one of them counts.
        colours = max(3 if has_alpha else 1, _colours(ref), _colours(dist))
        ref, dist = _expand(ref, colours, has_alpha), _expand(dist, colours, has_alpha)
    stack_axis = dist.stack_axis if ref.stack_axis is None else ref.stack_axis
    axes = ref.channel_axis, ref.batch_axis, stack_axis
    return AlignedPair(ref.pixels, dist.pixels, *axes, data_range, has_alpha)


def _borrow_axes(picture: Picture, other: Picture) -> Picture:
    """A bare array takes the meaning of its axes from a file of the same shape."""
    if picture.axes_declared or not other.axes_declared:
        return picture
    if picture.channel_axis not in (None, other.channel_axis):
        return picture
    if picture.batch_axis not in (None, other.batch_axis):
        return picture
    shape, theirs = picture.pixels.shape, other.pixels.shape
    if shape != theirs and not (other.alpha and shape == (*theirs[:-1], theirs[-1] - 1)):
        return picture
    alpha = other.alpha if shape == theirs else None
    return replace(
        other, pixels=picture.pixels, name=picture.name, bit_depth=picture.bit_depth, alpha=alpha
    )


def _layout(picture: Picture) -> tuple[Any, ...]:
    return tuple(picture.pixels.shape), picture.channel_axis, picture.batch_axis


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


def _drop_opaque_alpha(picture: Picture) -> Picture:
    if picture.alpha and picture.pixels[..., -1].min() >= full_scale(picture):
        if picture.channels == 2:
            return replace(picture, pixels=picture.pixels[..., 0], alpha=None, channel_axis=None)
        return replace(picture, pixels=picture.pixels[..., :-1], alpha=None)
    return picture


def _expand(picture: Picture, colours: int, with_alpha: bool) -> Picture:
    """Put frames first and `colours` channels last; if asked, with an alpha that weights them."""
    pixels, full = computable(picture), full_scale(picture)
    if picture.channel_axis is None:
        picture = replace(picture, channel_axis=pixels.ndim)
        pixels = pixels[..., None]
    batch, stack, channel = picture.batch_axis, picture.stack_axis, picture.channel_axis
    order = sorted(range(pixels.ndim), key=lambda axis: (axis == channel) - (axis == batch))
    pixels = pixels.transpose(order)
    if with_alpha:
        pixels = pixels.astype(real_type(picture))
    count = pixels.shape[-1] - bool(picture.alpha)
    colour = np.broadcast_to(pixels[..., :count], (*pixels.shape[:-1], colours))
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
