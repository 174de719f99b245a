"""Bring two pictures to one shape and one scale, without changing what they show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._definition.axes import Axes, find_axes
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


def align(ref: Picture, dist: Picture) -> AlignedPair:
    """Make two pictures comparable, or raise `FileError`. Lazy pixels stay lazy."""
    ref, dist = _borrow_axes(ref, dist), _borrow_axes(dist, ref)
    _check_shapes(ref, dist)
    ref, dist = _drop_opaque_alpha(ref), _drop_opaque_alpha(dist)
    ref, dist, data_range = common_scale(ref, dist)
    has_alpha = bool(ref.alpha or dist.alpha)
    if has_alpha and (ref.bit_depth is None) != (dist.bit_depth is None):
        advice = "save both as unsigned integers or both as floats"
        raise FileError(dist.name, f"transparency has no common scale with {ref.name}; {advice}")
    if has_alpha or (ref.pixels.shape, ref.axes) != (dist.pixels.shape, dist.axes):
        # Grey is repeated, not colour reduced, so that a colour cast in one of them counts.
        colours = max(3 if has_alpha else 1, _colours(ref), _colours(dist))
        ref, dist = _expand(ref, colours, has_alpha), _expand(dist, colours, has_alpha)
    stack_axis = dist.stack_axis if ref.stack_axis is None else ref.stack_axis
    axes = ref.channel_axis, ref.batch_axis, stack_axis
    return AlignedPair(ref.pixels, dist.pixels, *axes, data_range, has_alpha)


def _borrow_axes(picture: Picture, other: Picture) -> Picture:
    """A bare array takes the meaning of its axes from a file of the same shape."""
    chosen = zip(picture.axes[:2], other.axes[:2], strict=True)
    agree = all(ours in (None, theirs) for ours, theirs in chosen)
    if picture.axes_declared or not other.axes_declared or not agree:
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


def _extent(picture: Picture) -> tuple[tuple[int, ...], int | None]:
    """The spatial shape, and the number of frames."""
    shape, axes = picture.pixels.shape, picture.axes
    return axes.without(shape, *axes[:2]), None if axes.batch is None else shape[axes.batch]


def _describe(picture: Picture) -> str:
    if not picture.axes_declared:
        return f"an array of shape {tuple(picture.pixels.shape)}"
    (*pages, height, width), frames = _extent(picture)
    counts = [(frames, "frames"), (pages and pages[0], "pages")]
    counts.append((_colours(picture) > 1 and _colours(picture), "channels"))
    return ", ".join([f"{width}×{height} pixels", *(f"{n} {what}" for n, what in counts if n)])


def _check_shapes(ref: Picture, dist: Picture) -> None:
    colours = {_colours(ref), _colours(dist)}
    if _extent(ref) != _extent(dist) or (len(colours) > 1 and colours != {1, 3}):
        cause = f"size mismatch: {_describe(dist)}, but {ref.name} is {_describe(ref)}"
        raise FileError(dist.name, cause)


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
