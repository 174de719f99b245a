"""Reconcile the bit depths of two pictures."""

from dataclasses import replace

import numpy as np

from ..lazy import computable
from ..picture import Picture


def full_scale(picture: Picture) -> int:
    """The value of white, and of opaque alpha."""
    if picture.bit_depth:
        return 2**picture.bit_depth - 1
    dtype = picture.pixels.dtype
    return np.iinfo(dtype).max if dtype.kind in "iu" else 1


def common_scale(ref: Picture, dist: Picture) -> tuple[Picture, Picture, float | None]:
    """Put `dist` in the units of `ref` if their depths differ, and give the range if known."""
    if ref.mirror is not None and dist.mirror is not None and ref.mirror != dist.mirror:
        # Equal values must stay equal, though their files invert them about different points.
        dist = replace(
            dist, pixels=dist.pixels.astype(real_type(dist)) + (ref.mirror - dist.mirror)
        )
    if ref.bit_depth is None or dist.bit_depth is None:
        return ref, dist, None
    if ref.bit_depth == dist.bit_depth:
        return ref, dist, _declared_range(ref)
    shallow, deep = sorted((ref, dist), key=full_scale)
    if _holds_unscaled(deep, shallow):
        note = f"the 16 bits are taken to hold {shallow.bit_depth}-bit values"
        ref, dist = (each.changed(note) if each is deep else each for each in (ref, dist))
        return ref, dist, full_scale(shallow)
    dist = dist.changed(f"{dist.bit_depth} bits are scaled to the reference's {ref.bit_depth}")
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
    """Whether 16 bits are only a container for the other's 10 or 12, or for its 8 of labels."""
    is_plain = shallow.bit_depth == 8 and deep.channels == shallow.channels == 1
    is_plain = is_plain and isinstance(deep.pixels, np.ndarray)  # A lazy one is not read for it.
    is_container = deep.bit_depth == 16 and (is_plain or full_scale(shallow) > 255)
    return bool(is_container and deep.pixels.max() <= full_scale(shallow))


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


def exact(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Rescaled `values` in their stored `dtype` if it holds them, since it sets their range."""
    with np.errstate(invalid="ignore"):
        stored = values.astype(dtype)
    if np.array_equal(stored, values):
        return stored
    return values.astype(np.result_type(dtype, np.float32)) if values.dtype.kind == "f" else values


def real_type(picture: Picture) -> np.dtype:
    """The smallest float type that holds the samples exactly."""
    return np.result_type(picture.pixels.dtype, np.float32)
