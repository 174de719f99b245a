"""The error of tone and colour: how far the best line between two pictures is from y = x."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._definition.measuring.cells import DETAIL_SHARE
from ..._definition.measuring.design import FAINT
from ..._definition.scoring.blank import NOISE_SHARE
from ..._model.stats import Moments, pool
from .viewing import View

type Floats = NDArray[np.float64]

# A sum of squares that is only rounding.
_NONE = 1e-18


class Tone(NamedTuple):
    """The moments of a pair's cells, in data ranges."""

    # Of the means of the channels, and then of any chromas.
    moments: Moments
    # (3, channel): the weighted sums of the variances within cells, of ref, dist and dist − ref.
    within: Floats
    view: View | None

    @classmethod
    def of_cells(cls, means: Floats, within: Floats, weights: Floats, view: View | None) -> Tone:
        """`means` is (2, channel, cell), and `within` (3, channel, cell)."""
        if view is not None:
            means = np.concatenate([means, view.chromas @ means], axis=1)
        moments = pool(Moments(weights[None], means[0], means[1], 0.0, 0.0, 0.0), axis=1)
        return cls(moments, within @ weights, view)

    @property
    def channels(self) -> int:
        return self.within.shape[1]

    def merged(self, other: Tone) -> Tone:
        """Return the tone of both parts of a picture, or of both frames."""
        both = Moments(*map(np.array, zip(self.moments, other.moments, strict=True)))
        return Tone(pool(both, axis=0), self.within + other.within, self.view)

    def line(self) -> tuple[Floats, Floats]:
        """Return the shift and the gain of each channel and chroma.

        The gain is the least-squares slope, drawn toward 1 where there is no scene to lose.
        """
        (weight, x, y, sxx, syy, sxy), n = self.moments, self.channels
        # What varies little beside the detail within cells is noise.
        floor = NOISE_SHARE * self.within[0]
        if self.view is not None:
            # Codecs mix the primaries, and drop contrast that is too faint to see. In a mask,
            # though, that is all there is.
            floor = np.where(np.arange(len(x)) < n, floor.mean(), 0)
            floor += weight * min(FAINT**2, self.mean_squares().max())
        bend = (sxy - sxx) / np.maximum(sxx, floor + _NONE)
        # Thin lines lose colour when they are coded. So the finer a change, the larger it must be.
        mismatch = np.abs(sxx + syy - 2 * sxy)[:n].sum()
        fineness = DETAIL_SHARE * self.within[2].sum() / (mismatch + _NONE)
        bend[n:] *= np.minimum((bend[n:] / (fineness + _NONE)) ** 2, 1)
        return y - x, np.maximum(1 + bend, 0)

    def contrast_changes(self) -> Floats:
        """Return how far each gain is from 1, with halving as far as doubling; at most 2."""
        gain = self.line()[1]
        return 2 * np.abs(gain - 1) / (gain + 1)

    def variances(self) -> Floats:
        """Return the (2, channel) variances of the pixels of `ref` and `dist`."""
        between = np.array(self.moments[3:5])[:, : self.channels]
        return np.abs(between + self.within[:2]) / (self.moments.weight + _NONE)

    def mean_squares(self) -> Floats:
        """Return each channel's mean square, in the picture where it is greater."""
        means = np.array(self.moments[1:3])[:, : self.channels]
        return (means**2 + self.variances()).max(axis=0)

    def worst(self) -> tuple[float, str]:
        """Return the greatest error, and the name of the channel that has it.

        It is the root mean square by which a channel's line would move a ramp of one data range.
        The errors of the two chromas make one.
        """
        errors = np.hypot(self.line()[0], self.contrast_changes() / math.sqrt(12))
        channel = int(errors[: self.channels].argmax())
        colour = math.hypot(*errors[self.channels :])
        if colour >= errors[channel] and colour:
            return colour, "colour"
        name = f"channel {channel}" if self.channels > 1 else "brightness"
        return float(errors[channel]), name if self.view is None else self.view.names[channel]
