"""A video frame's Y, Cb and Cr: what they mean, and how they are stored."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..colour.models import ycbcr_matrix


class Planes(NamedTuple):
    """The meaning of a frame's Y, Cb and Cr, whose chroma is repeated to the size of its luma."""

    # The level of black in each plane, and what stretches the plane to the full range.
    zeros: tuple[float, ...]
    gains: tuple[float, ...]
    # How many samples each plane of the reference really has.
    samples: tuple[int, ...]
    matrix: int

    def to_rgb(self, planes: np.ndarray, white: float) -> np.ndarray:
        """Return (3, rows, columns) planes as R, G and B in the same layout and dtype."""
        mix = ycbcr_matrix(self.matrix)
        centred = planes - np.array(self.zeros, np.float32)[:, None, None]
        rgb = np.tensordot((mix.T * self.gains).astype(np.float32), centred, 1)
        return rgb.round().clip(0, white).astype(planes.dtype)


class Subsampled:
    """Acts as (3, rows, columns), but repeats the chroma only if it is read as an array.

    `upright` turns (rows, columns, ...) as they are to be shown. Missing planes are `neutral`.
    """

    ndim = 3

    def __init__(
        self, stored: list[np.ndarray], neutral: int, upright: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        self._stored, self._neutral, self._upright = stored, neutral, upright
        self._whole: np.ndarray | None = None
        self.planes = [upright(plane) for plane in stored]
        self.shape, self.dtype = (3, *self.planes[0].shape), stored[0].dtype

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if self._whole is None:
            whole = np.empty((3, *self._stored[0].shape), self.dtype)
            whole[len(self._stored) :] = self._neutral
            for target, plane in zip(whole, self._stored, strict=False):
                _repeat_into(target, plane)
            self._whole = np.moveaxis(self._upright(np.moveaxis(whole, 0, -1)), -1, 0)
        return np.array(self._whole, dtype, copy=copy)

    def __getitem__(self, index: Any) -> np.ndarray:
        return np.asarray(self)[index]


def _repeat_into(target: np.ndarray, plane: np.ndarray) -> None:
    """Fill `target` with each sample of a subsampled plane, repeated."""
    down, across = (
        1 << round(math.log2(whole / part))
        for whole, part in zip(target.shape, plane.shape, strict=True)
    )
    if across == 2:  # One multiplication writes both copies, far quicker than `repeat`.
        wide = np.dtype(f"u{2 * plane.itemsize}")
        plane = np.multiply(plane, 1 + 256**plane.itemsize, dtype=wide).view(plane.dtype)
    elif across > 2:
        plane = plane.repeat(across, axis=1)
    for row in range(down):
        part = target[row::down]
        part[...] = plane[: len(part), : part.shape[1]]
