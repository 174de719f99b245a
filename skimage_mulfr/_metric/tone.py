"""The error of tone and colour: how far the best line between two pictures is from y = x."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._definition.blank import NOISE_SHARE
from .._definition.design import FAINT
from .._model.stats import Moments, pool
from .viewing import View

type Floats = NDArray[np.float64]


class Tone(NamedTuple):
    """The moments of the cells' means and variances, in data ranges.

    The columns are the means of the channels and then of any chromas; then the channels' variances.
    """

    moments: Moments
    channels: int
    view: View | None

    @classmethod
    def of_cells(cls, x: Floats, y: Floats, weights: Floats, view: View | None) -> Tone:
        """`x` and `y` hold each cell's means and variances as (2, channel, cell)."""
        chromas = np.empty((0, x.shape[1])) if view is None else view.chromas
        x, y = (np.concatenate([means, chromas @ means, within]) for means, within in (x, y))
        moments = pool(Moments(weights[None], x, y, 0.0, 0.0, 0.0), axis=1)
        return cls(moments, chromas.shape[1], view)

    def merged(self, other: Tone) -> Tone:
        """Return the tone of both parts of a picture, or of both frames."""
        both = Moments(*map(np.array, zip(self.moments, other.moments, strict=True)))
        return self._replace(moments=pool(both, axis=0))

    def line(self) -> tuple[Floats, Floats]:
        """Return the shift and the gain of each channel and chroma.

        The gain is the least-squares slope, drawn toward 1 where there is no scene to lose.
        """
        weight, x, y, sxx, _, sxy = self.moments
        count = len(x) - self.channels
        # What varies little beside the detail within cells is noise, or thin lines that may bleed.
        within = x[count:]
        floor = NOISE_SHARE * np.append(within, [within.mean()] * (count - self.channels))
        if self.view is not None:
            # Codecs drop contrast that is too faint to see. In a mask, that is all there is.
            floor += min(FAINT**2, self.mean_squares().max())
        bend = (sxy - sxx)[:count] / np.maximum(sxx[:count], (floor + 1e-20) * weight + 1e-40)
        return (y - x)[:count], np.maximum(1 + bend, 0)

    def contrast_changes(self) -> Floats:
        """Return how far each gain is from 1, with halving as far as doubling; at most 2."""
        gain = self.line()[1]
        return 2 * np.abs(gain - 1) / (gain + 1)

    def variances(self) -> tuple[Floats, Floats]:
        """Return the variance of each channel's pixels, in `ref` and in `dist`."""
        (weight, x, y, sxx, syy, _), n = self.moments, self.channels
        weight = max(weight.item(), 1e-30)
        return x[-n:] + sxx[:n] / weight, y[-n:] + syy[:n] / weight

    def mean_squares(self) -> Floats:
        """Return each channel's mean square, in the picture where it is greater."""
        means = np.array(self.moments[1:3])[:, : self.channels]
        return np.abs(means**2 + self.variances()).max(axis=0)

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
