"""Tell masks and label images, in which one level is a whole class, from dark pictures."""

from typing import Any

import numpy as np

from .lazy import computable
from .picture import Picture

MAX_LABEL = 63
# So few classes may lie within one another, and so step by 1 as a picture's shades do.
_MAX_NESTED = 3
# Classes fill areas, so at most this share of neighbours differ. In noise, more do.
_EDGE_SHARE = 0.25
# About so many pixels are searched for edges.
_SAMPLES = 1 << 22


def label_range(ref: Picture, dist: Picture) -> int | None:
    """Return the greatest label of the two, or None unless they hold labels."""
    if dist.lossy or not (ours := _small_values(ref)) or not (theirs := _small_values(dist)):
        return None
    if _is_drawn(*ours) and (theirs[1] <= max(ours[1], 1) or _is_drawn(*theirs)):
        return max(ours[1], theirs[1]) or None
    return None


def _small_values(picture: Picture) -> tuple[Any, int] | None:
    """The pixels and their maximum, if they are one channel of integers up to `MAX_LABEL`."""
    if picture.channels != 1 or picture.pixels.dtype.kind not in "iu":
        return None
    if (picture.bit_depth or 8) < 8 or 0 in picture.pixels.shape or not picture.pixels.shape:
        return None
    pixels = computable(picture)
    # The middle alone rules out most pictures, and spares a large one from being read whole.
    middle = pixels[tuple(slice(n // 2, n // 2 + 16) for n in pixels.shape)]
    if np.asarray(middle).max() > MAX_LABEL:
        return None
    high = int(np.asarray(pixels.max()))
    return (pixels, high) if high <= MAX_LABEL and int(np.asarray(pixels.min())) >= 0 else None


def _is_drawn(pixels: Any, high: int) -> bool:
    """Whether there are flat areas with edges between them, and no gradual shades."""
    rows = np.asarray(pixels[:: max(1, pixels.size // _SAMPLES)]).squeeze().astype(np.int8)
    steps = np.abs(np.diff(np.atleast_1d(rows)))
    edges, jumps = np.count_nonzero(steps), np.count_nonzero(steps > 1)
    # A dark picture's edges are soft, and so take several steps in a row.
    soft = np.count_nonzero((steps[..., 1:] > 0) & (steps[..., :-1] > 0))
    is_sharp = 3 * jumps > edges > 4 * soft
    return bool(edges <= _EDGE_SHARE * steps.size and (high <= _MAX_NESTED or is_sharp))
