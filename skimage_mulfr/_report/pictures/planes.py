"""One plane of a pair as 8-bit pictures: reference, output and damage map."""

import math
import zlib
from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from ..results import ShownPair
from .damage import coloured, worst_plane

# Rows and columns of a plane.
Region = tuple[slice, slice]

# Damage is blurred over about this many pixels, so that the worst region is no lone window.
_REGION_SIGMA = 16
# The worst region ends this many pixels from its peak.
_REGION_REACH = 128
# Black and white are set from a sample of at most this many rows and columns.
_SAMPLE = 512
# This share of the pixels at either end may be hot or dead, and then sets neither black nor white.
_EXTREME_SHARE = 0.001
# The viewer can step so many planes to either side, and to so many slices in all.
NEAR_PLANES, MOST_SLICES = 4, 48
# Each slice of an array with more values than this may cost a long read, so it gets few.
_HUGE = 2**28


class Slice(NamedTuple):
    """Which plane of a volume is shown, and which channel, unless they make a colour picture."""

    plane: tuple[int, ...]
    channel: int | None


def worst_slice(pair: ShownPair) -> Slice:
    """Return the plane and the channel with most damage."""
    channel = pair.channel
    if pair.ref.ndim <= 3:
        return Slice((), channel)
    # A region or a layer of windows spans several planes. Take the one that differs most there.
    box = pair.focus
    if box is None:
        local = pair.window_map.mean(axis=0) if channel is None else pair.channel_map(channel)
        slab = zip(worst_plane(local, None)[1], pair.window, strict=False)
        box = (*(slice(at * size, (at + 1) * size) for at, size in slab), *np.s_[:, :])
    spans = (range(n)[span] for n, span in zip(pair.ref.shape[1:-2], box, strict=False))
    slices = (Slice(plane, channel) for plane in product(*spans))
    return max(slices, key=lambda part: Plane(pair, part).error((box[-2], box[-1])))


def _channels(channel: int | None) -> slice:
    return slice(None) if channel is None else slice(channel, channel + 1)


def _over_3x3(join: np.ufunc, flags: np.ndarray) -> np.ndarray:
    """Join each pixel with its neighbours, in a tenth of the time of SciPy's morphology."""
    flags = np.pad(flags, 1, "edge")
    flags = join(join(flags[:-2], flags[2:]), flags[1:-1])
    return join(join(flags[:, :-2], flags[:, 2:]), flags[:, 1:-1])


class Plane:
    """Cuts pictures from one slice of a pair. Only the pixels asked for are loaded.

    It has the black and white of the plane that it is `like`, if there is one.
    """

    def __init__(self, pair: ShownPair, part: Slice, like: Plane | None = None) -> None:
        self._pair, self.part, self._like = pair, part, like
        # A signal is a picture of one row.
        self.shape: tuple[int, ...] = (1, *pair.ref.shape[1:])[-2:]
        self._window, self.corner = (1, *pair.window)[-2:], (0, *pair.origin)[-2:]
        # Its index in the reference's file, which is what findings name.
        self.index = [at + start for at, start in zip(part.plane, pair.origin, strict=False)]

    def reference(self, region: Region) -> np.ndarray:
        """Return a region of the reference as grey, RGB or RGBA bytes."""
        return self._to_bytes(self._cut(self._pair.ref, region))

    def output(self, region: Region) -> np.ndarray:
        """Return a region of the output, on the reference's scale so that a shift or gain shows."""
        return self._to_bytes(self._cut(self._pair.dist, region))

    def values(self, region: Region) -> list[bytes]:
        """Return a region of reference and output, less black, if bytes cannot hold it.

        Each is the three high bytes of float32, one after the other and deflated. That keeps
        16-bit integers exact. A colour picture has none.
        """
        if self.is_as_stored or (self.part.channel is None and len(self._pair.ref) > 1):
            return []
        with np.errstate(all="ignore"):  # Pixels that are left out may hold anything.
            both = [self._cut(image, region).astype(float) for image in self._pair[:2]]
            both = [(pixels - self.levels[0]).astype(">f4").ravel() for pixels in both]
        return [zlib.compress(own.view("u1").reshape(-1, 4).T[:3].tobytes(), 3) for own in both]

    def neighbours(self) -> list[Plane]:
        """Return the other channels and the planes close by, those one step away first."""
        pair, (plane, channel) = self._pair, self.part
        channels: list[int | None] = [channel]
        if len(pair.ref) > 1 and not (pair.has_alpha or pair.is_plain):
            channels = [*[None] * (len(pair.ref) == 3), *range(len(pair.ref))]
        anchors = {own: Plane(pair, Slice(plane, own)) for own in channels} | {channel: self}
        near = range(-NEAR_PLANES, NEAR_PLANES + 1)
        steps = [n for n in near if 0 <= plane[-1] + n < pair.ref.shape[-3]] if plane else [0]
        most = len(near) if pair.ref.size > _HUGE else MOST_SLICES

        def distance(move: tuple[int, int | None]) -> tuple[bool, int]:
            step, own = move
            across = own != channel and max(1, abs((own or 0) - (channel or 0)))
            return bool(step and across), abs(step) + across

        return [
            Plane(pair, Slice((*plane[:-1], plane[-1] + step), own), anchors[own])
            if step
            else anchors[own]
            for step, own in sorted(product(steps, channels), key=distance)[1:most]
        ]

    def damage(self, region: Region) -> np.ndarray:
        """Return a region of the map as RGB bytes."""
        rows, columns = (
            np.unique(np.arange(n)[part] // size, return_counts=True)
            for n, part, size in zip(self.shape, region, self._window, strict=True)
        )

        def by_pixel(cells: np.ndarray) -> np.ndarray:
            return cells.repeat(columns[1], axis=1).repeat(rows[1], axis=0)

        local = self._local[np.ix_(rows[0], columns[0])]
        colours = by_pixel(coloured(local))
        # One fit serves the whole picture, so damage in one place leaves residuals in all others.
        ref, dist = (self._cut(image, region) for image in self._pair[:2])
        equal = reduce(np.logical_and, (ref[..., c] == dist[..., c] for c in range(ref.shape[-1])))
        # Lone pixels that are equal by chance would only speckle the map.
        intact = _over_3x3(np.logical_or, _over_3x3(np.logical_and, equal))
        colours[np.nonzero(intact & by_pixel(~np.isnan(local)))] = 0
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
            point = (0, *((span.start + span.stop) // 2 for span in self._pair.focus))[-2:]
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
        if self._like is not None:
            return self._like.levels
        region, full = self.sample(_SAMPLE), float(self._pair.data_range)
        pixels = self._cut(self._pair.ref, region)
        values = pixels[np.isfinite(pixels) & self._valid(region)]
        if self._pair.has_alpha or not values.size:
            return 0.0, full
        low, high = float(values.min()), float(values.max())
        extremes = math.ceil(_EXTREME_SHARE * values.size) * (values.size > 2)
        # NumPy selects floats with vector instructions, but not bytes.
        values = values.astype(np.result_type(values, np.float32))
        lower, upper = (float(np.partition(values, at)[at]) for at in (extremes, -1 - extremes))
        if span := upper - lower:
            low, high = low if lower - low < span else lower, high if high - upper < span else upper
        # A dark photograph is meant to look dark, but measurements often use little of their range.
        faint = low < high < full / (16 if full == 255 else 4)
        if low >= 0 and high <= full and not faint:
            return 0.0, full
        return low, high if high > low else low + full

    @property
    def is_as_stored(self) -> bool:
        """Whether its bytes are the pair's own values."""
        return self.levels == (0, 255) and self._pair.dist.dtype == np.uint8

    @cached_property
    def _local(self) -> np.ndarray:
        slab = [i // size for i, size in zip(self.part.plane, self._pair.window, strict=False)]
        if self.part.channel is None:
            return np.atleast_2d(np.asarray(self._pair.window_map[:, *slab].mean(axis=0)))
        return np.atleast_2d(np.asarray(self._pair.channel_map(self.part.channel)[*slab, ...]))

    def _cut(self, image: Any, region: Region) -> np.ndarray:
        """Part of the plane as (row, column, channel)."""
        channels = _channels(self.part.channel if len(image) > 1 else None)
        index = (*self.part.plane, *region)[1 - image.ndim :]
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
