"""Reconcile the bit depths of two pictures."""

from dataclasses import replace

import numpy as np

from .lazy import computable
from .picture import Picture


def full_scale(picture: Picture) -> int:
    """The value of white, and of opaque alpha."""
    if picture.bit_depth:
        return 2**picture.bit_depth - 1
    dtype = picture.pixels.dtype
    return np.iinfo(dtype).max if dtype.kind in "iu" else 1


def common_scale(ref: Picture, dist: Picture) -> tuple[Picture, Picture, float | None]:
    """Put `dist` in the units of `ref` if their depths differ, and give the range if known."""
    if ref.bit_depth is None or dist.bit_depth is None:
        return ref, dist, None
    if ref.bit_depth == dist.bit_depth:
        return ref, dist, _declared_range(ref)
    shallow, deep = sorted((ref, dist), key=full_scale)
    if _holds_unscaled(deep, shallow):
        return ref, dist, full_scale(shallow)
    factor, remainder = divmod(full_scale(ref), full_scale(dist))
    if not remainder:
        pixels = computable(dist).astype(ref.pixels.dtype) * factor
        return ref, replace(dist, pixels=pixels, bit_depth=ref.bit_depth), full_scale(ref)
    # A division keeps whole results exact: 65535 / 257 is 255.
    real = real_type(deep)
    pixels = computable(dist).astype(real) / (full_scale(dist) / full_scale(ref))
    dist = replace(dist, pixels=pixels, bit_depth=ref.bit_depth)
    return replace(ref, pixels=computable(ref).astype(real)), dist, full_scale(ref)


def _holds_unscaled(deep: Picture, shallow: Picture) -> bool:
    """Whether a 16-bit file is only a container for the 10 or 12 bits that the other declares."""
    return bool(
        deep.bit_depth == 16
        and full_scale(shallow) > 255
        and deep.pixels.max() <= full_scale(shallow)
    )


def _declared_range(ref: Picture) -> float | None:
    """The range, unless the depth is a mere container that cameras and scanners part fill."""
    if ref.bit_depth not in (16, 32, 64) or ref.alpha:
        return full_scale(ref)
    if ref.bit_depth == 16 and type(ref.pixels) is np.ndarray:
        # A dark picture widened from 8 bits (by 257) must not pass for one of 12 or 14 bits.
        peak = ref.pixels.max()
        if 0 < peak < 2**14 and peak % 257 == 0 and not (ref.pixels % 257).any():
            return full_scale(ref)
    return None


def real_type(picture: Picture) -> np.dtype:
    """The smallest float type that holds the samples exactly."""
    return np.result_type(picture.pixels.dtype, np.float32)
