"""Put decoded samples in the one layout, upright."""

from pathlib import Path
from typing import Any

import numpy as np

from .picture import Alpha, Picture


def make_picture(
    pixels: Any,
    path: Path,
    *,
    depth: int | None = None,
    alpha: Alpha | None = None,
    orientation: Any = 1,
    frames: bool = False,
    pages: bool = False,
) -> Picture:
    """Wrap ``[frames,] [pages,] y, x, channel`` samples, turned by their EXIF orientation.

    `depth` defaults to the whole of an unsigned dtype. Nothing is copied.
    """
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(-3, -2)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[..., ::-1, :]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[..., ::-1, :, :]
    grey = pixels.shape[-1] == 1
    return Picture(
        pixels[..., 0] if grey else pixels,
        str(path),
        channel_axis=None if grey else pixels.ndim - 1,
        batch_axis=0 if frames else None,
        stack_axis=int(frames) if pages else None,
        alpha=alpha,
        bit_depth=(depth or 8 * pixels.itemsize) if pixels.dtype.kind in "bu" else None,
        axes_declared=True,
    )


def cmyk_to_rgb(samples: Any, full: float) -> Any:
    """Convert inks, with no colour profile, in their own dtype. Later channels are kept."""
    inks = samples[..., :4].astype(np.result_type(samples.dtype, np.float32))
    rgb = (full - inks[..., :3]) * (full - inks[..., 3:]) / full
    if samples.dtype.kind != "f":
        rgb = rgb.round()
    return np.concatenate([rgb.astype(samples.dtype), samples[..., 4:]], axis=-1)
