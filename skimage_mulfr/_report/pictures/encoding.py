"""Pictures of grey, RGB or RGBA bytes as files."""

import io

import imagecodecs
import numpy as np
from PIL import Image

PREVIEW = 800


def encode(image: Image.Image, suffix: str, **options: int) -> bytes:
    """Return the file of `image` in the format that has this suffix."""
    file = io.BytesIO()
    image.save(file, Image.registered_extensions()[suffix.lower()], **options)
    return file.getvalue()


def encode_tile(pixels: np.ndarray) -> bytes:
    """Return a PNG. Pillow tries every filter on every row, which is slow and gains nothing."""
    return bytes(imagecodecs.png_encode(pixels, level=3, filter=imagecodecs.PNG.FILTER.UP))


def encode_preview(pixels: np.ndarray) -> tuple[bytes, str]:
    """Return a small, lossy copy and its suffix. Only transparency is worth the time of WebP."""
    image = Image.fromarray(pixels)
    image.thumbnail((PREVIEW, PREVIEW), Image.Resampling.BILINEAR, reducing_gap=1)
    suffix = ".webp" if image.has_transparency_data else ".jpeg"
    return encode(image, suffix, quality=80, optimize=True), suffix
