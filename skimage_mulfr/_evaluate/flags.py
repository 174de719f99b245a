"""Notice what the score forgives (contrast and brightness) and what it cannot judge (flatness)."""

import math

import numpy as np

from .._definition.values import extremes
from .._metric.details import Rp2Details
from .._report.results import Entry
from .frame import Frame

GAIN_LIMITS = (0.8, 1.25)

# As fractions of the data range.
SHIFT_LIMIT = 0.05
FLAT_STD = 0.01
FLAT_SPAN = 0.1
FLAT_ERROR = 0.02
# In steps of the dtype; floats count as having 16 bits.
FLAT_LEVELS = 8


def gain_severity(gain: float | None) -> float:
    """Return how far a gain is from 1, with halving as bad as doubling."""
    if gain is None:
        return 0.0
    return max(gain, 1 / gain) if gain > 0 else np.inf


def check_frame(frame: Frame) -> Entry:
    """Return the shift and gain of the channel that is worst in each, the flags and the range."""
    details, scale = frame.details, float(frame.details.data_range)
    shift = max(map(float, details.brightness_shift), key=abs)
    gain, flags = None, ["flat"]
    if not _is_flat(frame):
        gain = max(_gains(details), key=gain_severity, default=None)
        flags = ["gain"] * (gain is not None and not GAIN_LIMITS[0] <= gain <= GAIN_LIMITS[1])
        flags += ["shift"] * (abs(shift) > SHIFT_LIMIT * scale)
    return {"brightness_shift": shift, "contrast_gain": gain, "flags": flags, "data_range": scale}


def _gains(details: Rp2Details) -> list[float]:
    """The gain of each channel that has contrast to lose; in the others it is a ratio of noise."""
    ref_std, dist_std = details.pixel_std
    # In a dim picture, faint channels are all that there is.
    floor = min(FLAT_STD * details.data_range, ref_std.max() / 4)
    return [
        float(after / before if np.isnan(gain) else gain)
        for gain, before, after in zip(details.contrast_gain, ref_std, dist_std, strict=True)
        if before > floor
    ]


def _is_flat(frame: Frame) -> bool:
    details, pair, scale = frame.details, frame.comparison.pair, frame.details.data_range
    if details.pixel_std.max() > FLAT_STD * scale:
        return False
    if details.mean_squared_error > (FLAT_ERROR * scale) ** 2:
        return False
    if not details.pixel_std.any():
        return True
    # Thermal and microscope pictures use little of their range, but resolve a scene within it.
    level = scale / 65535 if pair.ref.dtype.kind == "f" else 1
    scene, pixels = details.window_std[0], details.pixel_std[0]
    # The means of tiny windows spread nearly as far as noise does.
    noise = pixels * max(0.5, 1.5 / math.sqrt(math.prod(details.window)))
    if np.any(scene > np.maximum(FLAT_LEVELS * level, noise)):
        return False
    # A few stars on black have a tiny spread too, but losing them is damage.
    for channel in range(pair.channels):
        own = np.s_[:, channel : channel + 1]
        alone = pair._replace(ref=pair.ref[own], dist=pair.dist[own])
        ends = (extremes(alone, side, frame.comparison.backend.survey) for side in (0, 1))
        if any(high - low > FLAT_SPAN * scale for low, high in ends):
            return False
    return True
