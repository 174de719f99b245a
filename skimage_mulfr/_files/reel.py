"""What is known of a video besides its pixels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .colour_models import ycbcr_matrix

# AVI keeps times in the order of decoding, so B-frames move them back by up to so many frames.
_REORDERED = 18


@dataclass
class Reel:
    """Running totals of a video stream, which are complete once its last frame is read."""

    frames: int = 0
    # In bytes, without sound or container.
    size: int = 0
    # Whether decoding it takes work.
    is_coded: bool = True
    # False if reading stopped early, so that `size` is not that of `frames`.
    is_whole: bool = True
    # The share of a reference's frames that lie within the time of its output.
    covered: float = 1.0
    # The earliest and latest time of the current segment, and the steps between its frames.
    _span: tuple[float, float, int] | None = None
    # The seconds and steps of all the segments.
    _elapsed: float = 0.0
    _steps: int = 0

    def count(self, time: float | None) -> None:
        """Count a frame that is shown at `time`. Joined segments may start their clock again."""
        self.frames += 1
        if time is None or self._span is None:
            self._span = None if time is None else (time, time, 0)
            return
        first, last, steps = self._span
        if time <= first or (last - time) * steps > _REORDERED * (last - first):
            self._span = time, time, 0
            return
        self._span = first, max(last, time), steps + 1
        self._elapsed, self._steps = self._elapsed + max(time - last, 0), self._steps + 1

    @property
    def rate(self) -> float | None:
        """Its mean number of frames a second; None if the stream has no clock."""
        return self._steps / self._elapsed if self._elapsed else None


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
