"""Bring two pictures of different sizes to one, by cropping both or by resizing the output."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..lazy import computable
from ..picture import Picture

# "crop" or "resize", or "keep" for a caller that will find one picture within the other.
Fit = str


def fitted(ref: Picture, dist: Picture, fit: Fit) -> tuple[Picture, Picture]:
    """Return two pictures that have as many spatial axes with one spatial shape."""
    ours, theirs = list(ref.sizes.values()), list(dist.sizes.values())
    if ours == theirs or fit == "keep":
        return ref, dist
    if fit == "resize":
        return ref, _resized(dist, ours)
    common = list(map(min, ours, theirs))
    return _top_left(ref, common), _top_left(dist, common)


def _top_left(picture: Picture, sizes: list[int]) -> Picture:
    stops = dict(zip(picture.sizes, sizes, strict=True))
    part = tuple(slice(stops.get(axis)) for axis in range(picture.pixels.ndim))
    return replace(picture, pixels=computable(picture)[part])


def _resized(picture: Picture, sizes: list[int]) -> Picture:
    """Bicubic, and rounded to the picture's own type, as if it had been saved at this size."""
    stored = computable(picture)
    # As NaN, what is missing spoils the pixels that it would reach, and is found again in them.
    pixels = stored.astype(np.float32)
    if masked := isinstance(stored, np.ma.MaskedArray):
        pixels = pixels.filled(np.nan)
    if picture.nodata is not None and stored.dtype.kind != "u":
        pixels = np.where(stored == picture.nodata, np.nan, pixels)
    if picture.alpha == "straight":  # Or colours that nobody sees would bleed into the others.
        pixels = np.concatenate([pixels[..., :-1] * pixels[..., -1:], pixels[..., -1:]], axis=-1)

    for axis, size in zip(picture.sizes, sizes, strict=True):
        if size != pixels.shape[axis]:
            pixels = _along(pixels, axis, size)

    if picture.alpha == "straight":
        alpha = pixels[..., -1:]
        colours = pixels[..., :-1] / np.where(alpha > 0, alpha, np.inf)
        pixels = np.concatenate([colours, alpha], axis=-1)
    missing = np.isnan(pixels)
    if picture.nodata is not None:
        pixels = np.where(missing, picture.nodata, pixels)
    if stored.dtype.kind != "f":
        pixels = np.where(np.isnan(pixels), 0, pixels).round().clip(*_limits(picture))
    elif picture.alpha:
        pixels = np.concatenate([pixels[..., :-1], pixels[..., -1:].clip(0, 1)], axis=-1)
    pixels = pixels.astype(stored.dtype)
    return replace(picture, pixels=np.ma.array(pixels, mask=missing) if masked else pixels)


def _limits(picture: Picture) -> tuple[float, float]:
    dtype = picture.pixels.dtype
    if picture.bit_depth or dtype.kind == "b":
        low, high = 0, 2 ** (picture.bit_depth or 1) - 1
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    # The greatest 32-bit integer would round up as a float32, and wrap round.
    return low, high if high < 2**24 else float(np.nextafter(np.float32(high), 0))


def _along(pixels: Any, axis: int, size: int) -> Any:
    if not isinstance(pixels, np.ndarray):
        lines = pixels.rechunk(dict.fromkeys(range(pixels.ndim), "auto") | {axis: -1})
        chunks = (*lines.chunks[:axis], (size,), *lines.chunks[axis + 1 :])
        resize = partial(_along, axis=axis, size=size)
        return lines.map_blocks(resize, chunks=chunks, meta=np.empty((0,) * pixels.ndim, "f4"))
    from PIL import Image

    lines = np.moveaxis(pixels, axis, -1)
    sheet = Image.fromarray(lines.reshape(-1, lines.shape[-1]))
    sheet = sheet.resize((size, sheet.height), Image.Resampling.BICUBIC)
    return np.moveaxis(np.asarray(sheet).reshape(*lines.shape[:-1], size), -1, axis)
