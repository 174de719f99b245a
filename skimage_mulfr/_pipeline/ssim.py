"""scikit-image's SSIM over the pixels that the score used."""

from typing import Any

import numpy as np
from scipy import ndimage
from skimage.metrics import structural_similarity

from .._metric.details import Rp2Details
from .load import Frame

WINDOW = 7  # scikit-image's default


def frame_ssim(frame: Frame, details: Rp2Details) -> float | None:
    """Return the mean SSIM of the windows with no invalid pixel, or None if there is none."""
    # Channels, and axes too short for SSIM's window, are taken plane by plane.
    shape, channel_axis = frame.ref.shape, frame.options["channel_axis"]
    across = [axis for axis, n in enumerate(shape) if axis == channel_axis or n < WINDOW]
    plane = [n for axis, n in enumerate(shape) if axis not in across]
    if not plane:
        return None

    def planes(image: Any) -> np.ndarray:
        return np.moveaxis(np.asarray(image), across, range(len(across))).reshape(-1, *plane)

    ref, dist = planes(frame.ref), planes(frame.dist)
    options = {"data_range": details.data_range, "channel_axis": 0, "win_size": WINDOW}
    valid = ~np.isnan(planes(details.map))
    if valid.all():
        return float(structural_similarity(ref, dist, **options))
    # The filters would carry a NaN along its whole row.
    ref, dist = np.where(valid, ref, 0), np.where(valid, dist, 0)
    _, local = structural_similarity(ref, dist, full=True, **options)
    whole = ndimage.minimum_filter(valid, (1, *[WINDOW] * len(plane)), mode="constant")
    return float(local[whole].mean(dtype=float)) if whole.any() else None
