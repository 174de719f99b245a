"""A video frame's Y, Cb and Cr as they are stored, which stand for an array at the size of Y."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np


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
