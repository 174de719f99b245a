"""One plane of a pair as 8-bit pictures: reference, output and damage map."""

import io
import math
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from .damage import coloured, worst_plane
from .results import Evidence

# Rows and columns of a plane.
Region = tuple[slice, slice]

# Damage is blurred over about this many pixels, so that the worst region is no lone window.
_REGION_SIGMA = 16
# The worst region ends this many pixels from its peak.
_REGION_REACH = 128
# Black and white are set from a sample of at most this many rows and columns.
_SAMPLE = 1024


class Slice(NamedTuple):
    """Which plane of a volume is shown, and which channel, unless they make a colour picture."""

    plane: tuple[int, ...]
    channel: int | None


def worst_slice(pair: Evidence) -> Slice:
    """Return the plane and the channel with most damage."""
    local, channel = pair.window_map, None
    if len(pair.ref) not in (1, 3) and not pair.has_alpha:
        channel = int(np.nansum(1 - local, axis=tuple(range(1, local.ndim))).argmax())
        channel = channel if pair.focus_channel is None else pair.focus_channel
    if pair.ref.ndim <= 3:
        return Slice((), channel)
    # A layer of windows spans several planes. Take the one that differs most in its worst region.
    slab = worst_plane(local[_channels(channel)], 0)[1]
    if pair.focus is not None:
        slab = tuple(at // size for at, size in zip(pair.focus[:-2], pair.window, strict=False))
    spans = zip(slab, pair.window, pair.ref.shape[1:], strict=False)
    planes = list(product(*(range(n)[i * size :][:size] for i, size, n in spans)))
    first = Plane(pair, Slice(planes[0], channel))
    region = first.around(first.worst_point(), 256**2)
    slices = (Slice(plane, channel) for plane in planes)
    return max(slices, key=lambda part: Plane(pair, part).error(region))


def _channels(channel: int | None) -> slice:
    return slice(None) if channel is None else slice(channel, channel + 1)


class Plane:
    """Cuts pictures from one slice of a pair. Only the pixels asked for are loaded."""

    def __init__(self, pair: Evidence, part: Slice) -> None:
        self._pair, self._part = pair, part
        # A signal is a picture of one row.
        self.shape: tuple[int, ...] = (1, *pair.ref.shape[1:])[-2:]
        self._window = (1, *pair.window)[-2:]

    def reference(self, region: Region) -> np.ndarray:
        """Return a region of the reference as grey, RGB or RGBA bytes."""
        return self._to_bytes(self._cut(self._pair.ref, region))

    def output(self, region: Region) -> np.ndarray:
        """Return a region of the output, on the reference's scale so that a shift or gain shows."""
        return self._to_bytes(self._cut(self._pair.dist, region))

    def damage(self, region: Region) -> np.ndarray:
        """Return a region of the map as RGB bytes."""
        rows, columns = (
            np.unique(np.arange(n)[part] // size, return_inverse=True)
            for n, part, size in zip(self.shape, region, self._window, strict=True)
        )
        local = self._local[np.ix_(rows[0], columns[0])]
        colours, scored = (
            cells.take(rows[1], axis=0).take(columns[1], axis=1)
            for cells in (coloured(local), ~np.isnan(local))
        )
        # One fit serves the whole picture, so damage in one place leaves residuals in all others.
        ref, dist = (self._cut(image, region) for image in self._pair[:2])
        equal = np.logical_and.reduce([ref[..., c] == dist[..., c] for c in range(ref.shape[-1])])
        # Lone pixels that are equal by chance would only speckle the map.
        colours[ndimage.grey_opening(equal, 3) & scored] = 0
        return colours

    def error(self, region: Region) -> float:
        """Return the sum of squared differences in a region."""
        ref, dist = (self._cut(image, region) for image in self._pair[:2])
        with np.errstate(all="ignore"):  # Pixels that are left out may hold anything.
            return float(np.nansum((ref.astype(float) - dist) ** 2, where=self._valid(region)))

    def worst_point(self, region: Region = np.s_[:, :]) -> tuple[int, int] | None:
        """Return the row and column at the middle of the worst damage in a region, if any."""
        sigma = [_REGION_SIGMA / side for side in self._window]
        damage = ndimage.gaussian_filter(np.nan_to_num(1.0 - self._local), sigma)
        middles = [
            np.minimum(np.arange(cells) * side + side // 2, n - 1)
            for cells, side, n in zip(damage.shape, self._window, self.shape, strict=True)
        ]
        rows, columns = (
            np.isin(middle, np.arange(n)[part])
            for middle, n, part in zip(middles, self.shape, region, strict=True)
        )
        damage *= np.outer(rows, columns)
        if damage.max() < 1e-9:
            return None
        # The peak of a hole lies anywhere in it, so move to the middle of the damage close by.
        peak: tuple[int, ...] = tuple(map(int, np.unravel_index(damage.argmax(), damage.shape)))
        if self._pair.focus is not None:
            point = (0, *self._pair.focus)[-2:]
            cell = tuple(at // side for at, side in zip(point, self._window, strict=True))
            peak = cell if damage[cell] > 1e-9 else peak
        near = [abs(at - at[i]) <= _REGION_REACH for at, i in zip(middles, peak, strict=True)]
        patches = ndimage.label((damage > damage[peak] / 2) & np.outer(*near))[0]
        cells = np.nonzero(patches == patches[peak])
        return round(middles[0][cells[0]].mean()), round(middles[1][cells[1]].mean())

    def around(self, point: Sequence[int] | None, area: float) -> Region:
        """Return the region of about `area` pixels around a point, or the whole if that fits."""
        height, width = self.shape
        area = min(area, height * width)
        across = min(width, math.ceil(max(math.sqrt(area), area / height)))
        sizes = min(height, math.ceil(area / across)), across
        middle = point or (height // 2, width // 2)
        top, left = (
            max(0, min(centre - size // 2, n - size))
            for centre, size, n in zip(middle, sizes, self.shape, strict=True)
        )
        return slice(top, top + sizes[0]), slice(left, left + sizes[1])

    def sample(self, side: int) -> Region:
        """Return the whole plane with so many pixels skipped that no side exceeds `side`."""
        step = math.ceil(max(self.shape) / side)
        return np.s_[::step, ::step]

    @cached_property
    def levels(self) -> tuple[float, float]:
        """The values shown as black and white: the data range, unless that would hide the scene."""
        region, full = self.sample(_SAMPLE), float(self._pair.data_range)
        pixels = self._cut(self._pair.ref, region)
        valid = pixels[np.isfinite(pixels) & self._valid(region)]
        if self._pair.has_alpha or not valid.size:
            return 0.0, full
        low, high = float(valid.min()), float(valid.max())
        # A dark photograph is meant to look dark, but measurements often use little of their range.
        faint = low < high < full / (16 if full == 255 else 4)
        if low >= 0 and high <= full and not faint:
            return 0.0, full
        return low, high if high > low else low + full

    @cached_property
    def _local(self) -> np.ndarray:
        slab = (i // size for i, size in zip(self._part.plane, self._pair.window, strict=False))
        own = self._pair.window_map[_channels(self._part.channel), *slab]
        return np.atleast_2d(np.asarray(own.mean(axis=0)))

    def _cut(self, image: Any, region: Region) -> np.ndarray:
        """Part of the plane as (row, column, channel)."""
        channels = _channels(self._part.channel if len(image) > 1 else None)
        index = (*self._part.plane, *region)[1 - image.ndim :]
        pixels = np.moveaxis(np.asarray(image[channels, *index]), 0, -1)
        return pixels.reshape(-1, *pixels.shape[-2:])

    def _valid(self, region: Region) -> np.ndarray | bool:
        return True if self._pair.mask is None else self._cut(self._pair.mask, region) != 0

    def _to_bytes(self, pixels: np.ndarray) -> np.ndarray:
        black, white = self.levels
        if pixels.dtype != np.uint8 or (black, white) != (0, 255) or self._pair.has_alpha:
            with np.errstate(all="ignore"):  # Pixels may be left out, or have no alpha.
                scaled = (pixels.astype(float) - black) / (white - black)
                if self._pair.has_alpha:
                    scaled[..., :-1] /= scaled[..., -1:]
            pixels = np.rint(255 * np.nan_to_num(np.clip(scaled, 0, 1))).astype(np.uint8)
        return np.ascontiguousarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def encode(image: Image.Image, suffix: str, **options: int) -> bytes:
    """Return the file of `image` in the format that has this suffix."""
    file = io.BytesIO()
    image.save(file, Image.registered_extensions()[suffix.lower()], **options)
    return file.getvalue()
