"""Give two pictures the same axes, or say how their sizes differ."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._definition.errors import Keyword
from ..lazy import computable
from ..picture import Directions, FileError, Picture
from .crop_resize import Fit, fitted


def common_axes(ref: Picture, dist: Picture, fit: Fit | None = None) -> tuple[Picture, Picture]:
    """Return the pictures with one spatial shape. Their channels and frames may lie anywhere."""
    dist = replace(dist, pixels=in_order_of(dist.pixels, ref.pixels))
    ref, dist = _borrow_axes(ref, dist, fit), _borrow_axes(dist, ref, fit)
    dist = _placed_like(turned(dist, ref.directions), ref)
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
        shape = tuple((theirs if a in other.sizes else shape)[a] for a in range(len(shape)))
    if shape != theirs and not (other.alpha and shape == (*theirs[:-1], theirs[-1] - 1)):
        return picture
    alpha = other.alpha if shape == theirs else None
    return replace(
        other,
        pixels=picture.pixels,
        name=picture.name,
        notes=picture.notes,
        bit_depth=picture.bit_depth,
        alpha=alpha,
        linear=other.linear and picture.pixels.dtype.kind == "f",
        profile=None if other.linear else other.profile,
    )


def turned(volume: Picture, directions: Directions | None) -> Picture:
    """Order and flip the axes of a volume or slice so that they lie in `directions`."""
    if not volume.directions or not directions:
        return volume
    if not (own := volume.directions.in_patient) or not (wanted := directions.in_patient):
        is_reversed = volume.is_x_first != directions.is_x_first and len(volume.sizes) == 3
        return _reordered(volume, [2, 1, 0], [1, 1, 1]) if is_reversed else volume
    lines = str.maketrans("RAI", "LPS")
    order = [own.translate(lines).find(letter) for letter in wanted.translate(lines)]
    # It may lie in another plane, or at 45 degrees.
    if own == wanted or sorted(order) != list(range(len(own))):
        return volume
    return _reordered(volume, order, [1 if own[axis] in wanted else -1 for axis in order])


def _reordered(volume: Picture, order: list[int], steps: list[int]) -> Picture:
    """Take the spatial axes in this `order`, each forwards or backwards."""
    axes, grid = list(volume.sizes), volume.grid
    sources = [axes[index] for index in order]
    flipped = [source for source, step in zip(sources, steps, strict=True) if step < 0]
    pixels = np.moveaxis(np.flip(computable(volume), tuple(flipped)), sources, axes)
    if grid is not None:
        ends = [(volume.pixels.shape[axis] - 1) * (axis in flipped) for axis in axes]
        grid = np.vstack([grid[0] + ends @ grid[1:], grid[1:][order] * np.c_[steps]])
    stack = None if volume.stack_axis is None else axes[sources.index(volume.stack_axis)]
    note = "the axes are reordered or flipped to match the reference's"
    return volume.changed(note, pixels=pixels, grid=grid, stack_axis=stack)


def _placed_like(dist: Picture, ref: Picture) -> Picture:
    """Note how the voxels of `dist` lie otherwise. Nothing is resampled."""
    if ref.grid is None or dist.grid is None or ref.grid.shape != dist.grid.shape:
        return dist
    ours, theirs = (np.linalg.norm(grid[1:], axis=1) for grid in (ref.grid, dist.grid))
    found = []
    if not np.allclose(ours, theirs, rtol=1e-3):
        sizes = ("×".join(f"{n:.4g}" for n in each) for each in (theirs, ours))
        found.append("measure {} mm, not {}".format(*sizes))
    elif np.abs(ref.grid[1:] - dist.grid[1:]).max() > 1e-3 * ours.max():
        found.append("point another way")
    if (distance := np.linalg.norm(ref.grid[0] - dist.grid[0])) > 0.01 * ours.min():
        found.append(f"start {distance:.3g} mm from the reference's origin")
    note = f"the voxels {' and '.join(found)}, but are compared one for one"
    return dist.changed(note) if found else dist


def _extent(picture: Picture) -> tuple[tuple[int, ...], int | None]:
    """The spatial shape, and the number of frames."""
    batch = picture.batch_axis
    return tuple(picture.sizes.values()), None if batch is None else picture.pixels.shape[batch]


def _describe(picture: Picture) -> str:
    if not picture.axes_declared:
        return f"an array of shape {tuple(picture.pixels.shape)}"
    spatial, frames = _extent(picture)
    counts = [(frames, "frames"), (picture.colours > 1 and picture.colours, "channels")]
    if picture.is_x_first or picture.stack_axis not in (None, int(frames is not None)):
        size = f"{'×'.join(map(str, spatial))} voxels"
    else:
        size = f"{'×'.join(map(str, spatial[:-3:-1]))} pixels"
        counts.insert(1, (len(spatial) > 2 and spatial[0], "pages"))
    return ", ".join([size, *(f"{n} {what}" for n, what in counts if n)])
