"""The peak signal-to-noise ratio."""

import math


def psnr(mean_squared_error: float, data_range: float) -> float:
    """Return it in dB, which is infinite if there is no error."""
    return 20 * math.log10(data_range / mean_squared_error**0.5) if mean_squared_error else math.inf
