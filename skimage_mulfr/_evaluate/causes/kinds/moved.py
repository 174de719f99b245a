"""The output is moved, or one picture is a part of the other."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import scipy

from ...._definition.errors import Keyword
from ...._definition.types import Array
from ..arrays import as_floats, real_type
from ..contract import Cause, PairView
from ..registration import mismatch, overlap, register, shared_detail

_LOBES = 3
# A bar of one colour varies by less than this share of the picture's contrast, even once coded.
_FLAT = 0.1


@dataclass
class Moved(Cause):
    """`shift` is, for each axis, where the output has the reference's first pixel."""

    shift: np.ndarray
    option = Keyword("align", True)

    @classmethod
    def fit(cls, view: PairView) -> Self | None:
        shift = register(view)
        # Unrelated pictures too match best somewhere, and a scaled copy has many places to try.
        if mismatch(view, shift) > 1 / 2:
            return None
        is_part = view.ref.shape != view.dist.shape
        return None if is_part and shared_detail(overlap(view, shift.round())) < 0.6 else cls(shift)

    def undo(self, view: PairView) -> PairView:
        whole = self.shift.round()
        dist, mask = view.dist, view.mask
        for axis, fraction in enumerate((self.shift - whole).tolist()):
            if fraction:
                resample = partial(_resampled, axis=axis + 1, fraction=fraction)
                dist = _with_neighbours(
                    dist.astype(real_type(dist), copy=False), resample, axis + 1
                )
                if mask is not None:  # What a mask hides may be anything, and has now spread.
                    reach = {"size": 2 * _LOBES + 1, "axis": axis, "mode": "nearest"}
                    erode = partial(scipy.ndimage.minimum_filter1d, **reach)
                    mask = _with_neighbours(mask, erode, axis)
        return overlap(replace(view, dist=dist, mask=mask), whole)

    def __str__(self) -> str:
        sizes = [f"{size:+z.1f}".replace("-", "−") for size in self.shift]
        by = f"x {sizes[1]}, y {sizes[0]}" if len(sizes) == 2 else f"[{', '.join(sizes)}]"
        return f"the output is moved by {by}"


def kept_share(whole: PairView, part: PairView) -> float:
    """Return the share of the reference that is in `part`. Bars of one colour are no loss."""
    if whole.shape == part.shape:
        return 1.0
    values = part.samples()[0]
    tolerance = _FLAT * values.std(axis=1).max() if values.size else 0
    share = 1.0
    for axis, length in enumerate(part.shape):
        start = part.origin[axis] - whole.origin[axis]
        lines = np.moveaxis(whole.ref, axis + 1, 0)
        lost = (_beyond_bar(a, tolerance) for a in (lines[:start], lines[start + length :][::-1]))
        share *= length / (length + sum(lost))
    return share


def _beyond_bar(lines: Array, tolerance: float) -> int:
    """Count the `lines`, which run inwards from an edge, that are left after any bar."""
    if not len(lines):
        return 0
    # Large volumes are sampled, lest they be loaded whole.
    across = [slice(None, None, n // 256 | 1) for n in lines.shape[2:]]
    values = np.nan_to_num(as_floats(lines[:, :, *across])).reshape(*lines.shape[:2], -1)
    colour = np.median(values[0], axis=1, keepdims=True)
    is_bar = np.square(values - colour, dtype=float).mean(axis=(1, 2)) <= tolerance**2
    return len(lines) - int(np.logical_and.accumulate(is_bar).sum())


@np.errstate(invalid="ignore", over="ignore")
def _resampled(image: np.ndarray, axis: int, fraction: float) -> np.ndarray:
    """Return the values a `fraction` further along an axis, by Lanczos. What is masked spreads."""
    length, taps = image.shape[axis], np.arange(-_LOBES, _LOBES) + (fraction > 0)
    padded = image.take(np.arange(taps[0], taps[-1] + length).clip(0, length - 1), axis)
    near = [padded[*[slice(None)] * axis, k : k + length] for k in range(len(taps))]
    weights = np.sinc(taps - fraction) * np.sinc((taps - fraction) / _LOBES)
    mixed = sum(map(np.multiply, near, (weights / weights.sum()).astype(image.dtype)))
    # Kept within the range of the nearest pixels, a hard edge does not ring.
    sides = near[_LOBES - 1 : _LOBES + 1]
    return np.minimum(np.maximum(mixed, np.minimum(*sides)), np.maximum(*sides))


def _with_neighbours(array: Array, apply: Callable[[np.ndarray], np.ndarray], axis: int) -> Array:
    if isinstance(array, np.ndarray):
        return apply(array)
    return array.map_overlap(apply, {axis: _LOBES}, "none", meta=array._meta)
