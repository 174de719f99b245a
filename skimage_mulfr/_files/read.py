"""Read any supported file with the one reader that is right for its format."""

from pathlib import Path

import numpy as np

from .layout import make_picture
from .lazy import is_zarr, read_npy
from .picture import MAX_PIXELS, Picture, StrPath, blame


def is_image(path: StrPath) -> bool:
    return is_zarr(path) or Path(path).suffix.lower() in (".png", ".jpg", ".webp", ".npy", ".tif")


def read_image(path: StrPath, *, max_pixels: int = MAX_PIXELS) -> Picture:
    from PIL import Image

    path = Path(path)
    with blame(path, "is not an image"):
        if path.suffix == ".npy":
            return read_npy(path, max_pixels)
        return make_picture(np.atleast_3d(np.asarray(Image.open(path))), path)


def read_mask(path: StrPath, *, max_pixels: int = MAX_PIXELS) -> np.ndarray:
    """A boolean array of the picture's spatial shape; True counts."""
    return read_image(path, max_pixels=max_pixels).pixels != 0
