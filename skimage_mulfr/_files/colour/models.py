"""Turn inks, palettes and YCbCr into RGB, in the samples' own dtype."""

from typing import Any

import numpy as np

from ..._definition.features import YCBCR
from ..lazy import per_pixel
from .profiles import RELATIVE_COLORIMETRIC, colour_space

CMYK = "CMYK is converted to sRGB"

# The red and blue parts of luma, by the matrix's number in ITU-T H.273. 5 and 6 are BT.601.
LUMA_PARTS = {1: (0.2126, 0.0722), 4: (0.3, 0.11), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}
LUMA_PARTS |= dict.fromkeys((5, 6), YCBCR["luma"][::2])


def ycbcr_matrix(number: int) -> np.ndarray:
    """The RGB of Y, Cb and Cr in full range, as rows. An unknown matrix is taken for BT.601's."""
    red, blue = LUMA_PARTS.get(number, LUMA_PARTS[5])
    green, u, v = 1 - red - blue, 2 - 2 * blue, 2 - 2 * red
    return np.array([[1, 1, 1], [0, -u * blue / green, u], [v, -v * red / green, 0]], np.float32)


YCBCR_TO_RGB = ycbcr_matrix(5)


def cmyk_to_rgb(samples: Any, full: float, icc: bytes | None = None) -> Any:
    """Convert inks to sRGB, through their profile if they have one. Later channels are kept."""
    import imagecodecs

    profiled = colour_space(icc) == "cmyk"

    def convert(block: np.ndarray) -> np.ndarray:
        inks = block[..., :4].astype(np.result_type(block.dtype, np.float32))
        if icc and profiled:
            spaces: Any = {"colorspace": "cmyk", "outcolorspace": "rgb"}
            spaces["intent"] = RELATIVE_COLORIMETRIC
            wide = (inks * (65535 / full)).round().astype(np.uint16).reshape(1, -1, 4)
            rgb = imagecodecs.cms_transform(wide, icc, imagecodecs.cms_profile("srgb"), **spaces)
            rgb = rgb.reshape(*inks.shape[:-1], 3) * (full / 65535)
        else:
            rgb = (full - inks[..., :3]) * (full - inks[..., 3:]) / full
        return np.concatenate([rgb if block.dtype.kind == "f" else rgb.round(), block[..., 4:]], -1)

    return per_pixel(convert, samples, samples.shape[-1] - 1, samples.dtype)


def ycbcr_to_rgb(samples: Any, full: int) -> Any:
    centre = np.array([0, 1, 1], np.float32) * ((full + 1) // 2)

    def convert(block: np.ndarray) -> np.ndarray:
        return ((block - centre) @ YCBCR_TO_RGB).round().clip(0, full)

    return per_pixel(convert, samples, 3, samples.dtype)


def palette_to_rgb(samples: Any, colormap: np.ndarray) -> Any:
    """Look up the first channel in a TIFF's colour map. A second channel is alpha."""
    # Entries have 16 bits. Writers widen 8-bit colours by 257, by 256 or not at all.
    table = colormap.T
    if table.max() < 256:
        table = table.astype(np.uint8)
    elif not (table % 257).any() or not (table % 256).any():
        table = (table >> 8).astype(np.uint8)
    gain = np.iinfo(table.dtype).max / np.iinfo(samples.dtype).max

    def look_up(block: np.ndarray) -> np.ndarray:
        alpha = (block[..., 1:] * gain).astype(table.dtype)
        return np.concatenate([table[block[..., 0]], alpha], axis=-1)

    return per_pixel(look_up, samples, samples.shape[-1] + 2, table.dtype)
