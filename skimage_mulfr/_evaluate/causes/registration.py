"""Find the translation between two pictures or volumes, which may differ in size."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
import scipy

from .arrays import blurred, bulk_range, lattice, shrunk, steps_for
from .contract import PairView

# In pixels: the usual and the greatest size of the shrunken pictures that are searched whole, the
# most that is loaded for shrinking, and the part that gives the fraction.
_COARSE, _SEARCHED, _LOADED, _FINE = 2**13, 2**20, 2**22, 2**17
# A shrunken picture keeps so many pixels along each axis, and more if it is a small part.
_LEAST_SIDE = 16
# Nothing is looked for along a shorter axis, such as a few pages.
_THIN = 8
# Coding alone moves the estimate by less, and resampling by so little would only smooth noise.
_NO_FRACTION = 0.07


def register(view: PairView) -> np.ndarray:
    """Return, for each axis, where the output has the reference's first pixel.

    A normalised cross-correlation of shrunken pictures (Padfield, 2012) finds the rough place,
    and an upsampled one at full size (Guizar-Sicairos, 2008) the fraction.
    """
    centred = (np.array(view.dist.shape[1:]) - view.shape) // 2
    rough, steps, busiest = _rough(view)
    found = _refined(view, centred, busiest)
    if (np.abs(rough - found) > steps).any():
        other = _refined(view, rough, busiest)
        # Stripes and tiles match in many places, of which the nearest is the likeliest.
        found = other if mismatch(view, other) < 0.8 * mismatch(view, found) else found
    return np.where(np.abs(found - found.round()) < _NO_FRACTION, found.round(), found) + 0.0


def shared_boxes(
    ours: Sequence[int], theirs: Sequence[int], shift: np.ndarray
) -> list[tuple[slice, ...]]:
    """Return where pictures of two shapes have what both show, for a `shift` of whole pixels."""
    shift = shift.astype(int)
    starts = np.maximum(-shift, 0)
    stops = np.maximum(np.minimum(ours, theirs - shift), starts)
    return [tuple(map(slice, (starts + by).tolist(), (stops + by).tolist())) for by in (0, shift)]


def overlap(view: PairView, shift: np.ndarray) -> PairView:
    """Return what both pictures show, for a `shift` of whole pixels."""
    return view.cut(*shared_boxes(view.shape, view.dist.shape[1:], shift))


def mismatch(view: PairView, shift: np.ndarray) -> float:
    """Return one less the correlation of the overlap, which no change of exposure moves."""
    ref, dist = (image.mean(axis=0) for image in overlap(view, shift.round()).samples())
    if not (ref.size and np.ptp(ref) and np.ptp(dist)):
        return 1.0
    # Equal pictures must tie, whatever the rounding.
    return max(1 - float(np.corrcoef(_tamed(ref), _tamed(dist))[0, 1]), 1e-6)


def _rough(view: PairView) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rough shift, its precision, and the reference's busiest place."""
    from skimage.registration import phase_cross_correlation

    sizes = np.array([view.shape, view.dist.shape[1:]])
    larger = tuple(sizes.max(axis=0).tolist())
    # Volumes have far more pixels for the same side.
    steps = np.array(steps_for(larger, _COARSE * 4 ** (len(larger) > 2)))
    least = _LEAST_SIDE * (4 if 4 * sizes.prod(axis=1).min() < math.prod(larger) else 1)
    steps = np.minimum(steps, np.maximum(sizes.min(axis=0) // least, steps_for(larger, _SEARCHED)))
    strides = np.minimum(steps_for(larger, _LOADED), steps)
    blocks = steps // strides
    steps, every = blocks * strides, tuple(slice(None, None, n) for n in strides.tolist())
    small = [shrunk(_tamed(image), blocks) for image in view.cut(every).greys()]
    shape = np.maximum(*(image.shape for image in small))
    ref, dist = (
        np.pad(_detail(a, 0), [(0, n) for n in shape - a.shape], constant_values=np.nan)
        for a in small
    )
    known = ref == ref, dist == dist
    ref, dist = np.nan_to_num(ref), np.nan_to_num(dist)
    energy = scipy.ndimage.uniform_filter(ref**2, np.maximum(shape // 8, 1), mode="constant")
    busiest = np.array(np.unravel_index(energy.argmax(), energy.shape)) * steps
    if not (ref.any() and dist.any()):
        return (sizes[1] - sizes[0]) // 2, steps, busiest
    shift = phase_cross_correlation(dist, ref, reference_mask=known[1], moving_mask=known[0])[0]
    return np.where(sizes.max(axis=0) < _THIN, 0, shift.round() * steps), steps, busiest


def _refined(view: PairView, start: np.ndarray, busiest: np.ndarray) -> np.ndarray:
    from skimage.registration import phase_cross_correlation

    found = start.astype(float)
    # The taper draws the peak towards 0, so the fraction is measured where the rest is undone.
    for _ in range(3):
        part = overlap(view, whole := found.round())
        if not min(part.shape):
            return start.astype(float)
        ref, dist = _details(part, busiest + view.origin - part.origin, _FINE)
        if not (ref.any() and dist.any()):
            break
        step = phase_cross_correlation(dist, ref, upsample_factor=50, normalization=None)[0]
        found = whole + np.where(np.less(ref.shape, _THIN), 0, step.astype(float).round(2))
        if (np.abs(found - whole) < 0.6).all():
            break
    return found


def shared_detail(view: PairView) -> float:
    """Return the correlation of an aligned pair's detail, which a scaled copy lacks."""
    ref, dist = _details(view, np.array(view.shape) // 2, 2 * _FINE)
    return float(np.vdot(ref, dist) / (np.linalg.norm(ref) * np.linalg.norm(dist) or 1))


def _details(view: PairView, centre: np.ndarray, count: int) -> list[np.ndarray]:
    """Return about `count` pixels of each image's detail, tapered towards the edges."""
    shape = np.array(view.shape)
    sides = np.minimum(shape, round(count ** (1 / (shape >= _THIN).sum().clip(1))))
    corner = (centre - sides // 2).clip(0, shape - sides)
    ref, dist = view.cut(tuple(map(slice, corner.tolist(), (corner + sides).tolist()))).greys()
    tapers = [np.hanning(n + 2)[1:-1] if n >= _THIN else np.ones(n) for n in sides]
    taper = reduce(np.multiply.outer, tapers).astype(ref.dtype)
    # Resampling and coding spoil the phases of the finest detail. NaN in either hides both.
    found = (np.nan_to_num(_detail(_tamed(a + 0 * b), 1)) for a, b in ((ref, dist), (dist, ref)))
    return [image * taper / (np.abs(image).max() or 1) for image in found]


def _tamed(image: np.ndarray) -> np.ndarray:
    """Clip hot pixels and marks for no data, which would outweigh the picture."""
    values = image[lattice(image.shape, _COARSE)]
    if not (values := values[np.isfinite(values)]).size:
        return image
    low, high = bulk_range(values)
    reach = 3 * (high - low) or math.inf
    return image.clip(low - reach, high + reach)


def _detail(image: np.ndarray, finest: float) -> np.ndarray:
    """A difference of Gaussians, which is exactly 0 for a blank picture."""
    image = image - np.fmin.reduce(image, axis=None)
    return blurred(image, finest) - blurred(image, 2)
