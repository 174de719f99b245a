"""Give two pictures the same axes, or say how their sizes differ."""

from dataclasses import replace
from typing import Any

from .._definition.errors import Keyword
from .fit import Fit, fitted, spatial_axes
from .picture import FileError, Picture

_OPPOSITES = "LR", "AP", "IS"


def common_axes(ref: Picture, dist: Picture, fit: Fit | None = None) -> tuple[Picture, Picture]:
    """Return the pictures with one spatial shape. Their channels and frames may lie anywhere."""
    dist = replace(dist, pixels=in_order_of(dist.pixels, ref.pixels))
    ref, dist = _borrow_axes(ref, dist, fit), _borrow_axes(dist, ref, fit)
    dist = turned(dist, ref.directions)
    colours = {ref.colours, dist.colours}
    (ours, frames), (theirs, own_frames) = _extent(ref), _extent(dist)
    can_fit = len(ours) == len(theirs) and frames == own_frames
    can_fit = can_fit and (len(colours) == 1 or colours == {1, 3})
    if can_fit and fit is not None:
        return fitted(ref, dist, fit)
    if not can_fit or ours != theirs:
        cause = f"size mismatch: {_describe(dist)}, but {ref.name} is {_describe(ref)}"
        advice: Any = "; use ", Keyword("align", True), " if one is part of the other, or "
        advice += Keyword("fit", "crop"), " or ", Keyword("fit", "resize")
        raise FileError(dist.name, cause, *(advice if can_fit else ()))
    return ref, dist


def in_order_of(array: Any, ref: Any) -> Any:
    """Transpose an xarray whose dimensions all have namesakes in `ref`. Leave anything else."""
    names, order = getattr(array, "dims", None), getattr(ref, "dims", None)
    if not (isinstance(names, tuple) and isinstance(order, tuple) and set(names) <= set(order)):
        return array
    return array.transpose(*(name for name in order if name in names))


def _borrow_axes(picture: Picture, other: Picture, fit: Fit | None) -> Picture:
    """A bare array takes the meaning of its axes and values from a file of the same shape."""
    chosen = zip(picture.axes[:2], other.axes[:2], strict=True)
    agree = all(ours in (None, theirs) for ours, theirs in chosen)
    if picture.axes_declared or not other.axes_declared or not agree:
        return picture
    shape, theirs = picture.pixels.shape, other.pixels.shape
    if fit is not None and len(shape) == len(theirs):  # Only channels and frames need agree.
        shape = tuple((theirs if a in spatial_axes(other) else shape)[a] for a in range(len(shape)))
    if shape != theirs and not (other.alpha and shape == (*theirs[:-1], theirs[-1] - 1)):
        return picture
    alpha = other.alpha if shape == theirs else None
    return replace(
        other,
        pixels=picture.pixels,
        name=picture.name,
        bit_depth=picture.bit_depth,
        alpha=alpha,
        linear=other.linear and picture.pixels.dtype.kind == "f",
        profile=None if other.linear else other.profile,
    )


def turned(volume: Picture, directions: str | None) -> Picture:
    """Order and flip the axes of a medical volume so that they point in `directions`."""
    if not volume.directions or not directions or volume.directions == directions:
        return volume
    pairs = [next(pair for pair in _OPPOSITES if letter in pair) for letter in directions]
    found = [[a for a, letter in enumerate(volume.directions) if letter in pair] for pair in pairs]
    if any(len(axes) != 1 for axes in found):  # A slab at 45 degrees has no nearest direction.
        return volume
    order = [axes[0] for axes in found]
    steps = [1 if volume.directions[axis] in directions else -1 for axis in order]
    pixels = volume.pixels.transpose(*order, *range(3, volume.pixels.ndim))
    pixels = pixels[tuple(slice(None, None, step) for step in steps)]
    stack = order.index(volume.stack_axis or 0)
    return replace(volume, pixels=pixels, stack_axis=stack, directions=directions)


def _extent(picture: Picture) -> tuple[tuple[int, ...], int | None]:
    """The spatial shape, and the number of frames."""
    shape, axes = picture.pixels.shape, picture.axes
    return axes.without(shape, *axes[:2]), None if axes.batch is None else shape[axes.batch]


def _describe(picture: Picture) -> str:
    if not picture.axes_declared:
        return f"an array of shape {tuple(picture.pixels.shape)}"
    spatial, frames = _extent(picture)
    counts = [(frames, "frames"), (picture.colours > 1 and picture.colours, "channels")]
    if picture.directions or picture.stack_axis not in (None, int(frames is not None)):
        size = f"{'×'.join(map(str, spatial))} voxels"
    else:
        size = f"{'×'.join(map(str, spatial[:-3:-1]))} pixels"
        counts.insert(1, (len(spatial) > 2 and spatial[0], "pages"))
    return ", ".join([size, *(f"{n} {what}" for n, what in counts if n)])
