"""Readers for the formats that are decoded whole.

Pillow reads most headers and the 8-bit formats. It cuts deeper samples to 8 bits, so
imagecodecs decodes the others; that in turn ignores orientation and accepts a truncated JPEG.
"""

import math
import struct
from contextlib import suppress
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from .headers import avif_depth, jpeg2000_depths, jpegxl_header, png_header
from .layout import cmyk_to_rgb, make_picture
from .picture import Alpha, FileError, Picture, check_size

_ORIENTATION_TAG = 274


def read_jpeg(path: Path, max_pixels: int) -> Picture:
    """Only the main picture: a phone's further ones (MPO) are previews and gain maps."""
    return _decode_with_pillow(_open("Jpeg", path, max_pixels)[1], path)


def read_bmp(path: Path, max_pixels: int) -> Picture:
    return _decode_with_pillow(_open("Bmp", path, max_pixels)[1], path)


def read_gif(path: Path, max_pixels: int) -> Picture:
    return _decode_with_pillow(_open("Gif", path, max_pixels, _NoEarlyEnd)[1], path)


def read_png(path: Path, max_pixels: int) -> Picture:
    import imagecodecs

    data = path.read_bytes()
    # Pillow refuses large profiles and comments, and decodes the pixels to find late EXIF.
    header = png_header(data)
    check_size(path, header.pixels, max_pixels)
    if not header.animated:
        return _wrap(imagecodecs.png_decode(data), path, exif=header.exif)
    if header.depth == 16:
        raise FileError(path, "is a 16-bit animated PNG, which cannot be read at full depth")
    return _decode_with_pillow(_open("Png", path, max_pixels)[1], path)


def read_webp(path: Path, max_pixels: int) -> Picture:
    import imagecodecs

    data, header = _open("WebP", path, max_pixels)
    if header.is_animated:
        return _decode_with_pillow(header, path)
    # Unlike Pillow's WebP decoder, this one lets other threads run.
    return _wrap(imagecodecs.webp_decode(data), path, exif=header.info.get("exif"))


def read_avif(path: Path, max_pixels: int) -> Picture:
    import imagecodecs

    data, header = _open("Avif", path, max_pixels)
    pixels = imagecodecs.avif_decode(data)
    depth = avif_depth(data) if pixels.itemsize > 1 else 8
    frames = header.is_animated
    return _wrap(pixels, path, depth=depth, exif=header.info.get("exif"), frames=frames)


def read_jpeg2000(path: Path, max_pixels: int) -> Picture:
    import imagecodecs

    data, header = _open("Jpeg2K", path, max_pixels)
    if header.mode in ("P", "PA"):
        return _decode_with_pillow(header, path)
    depth, *others = jpeg2000_depths(data)
    if others:
        raise FileError(path, "has channels of different bit depths, which is not supported")
    pixels = imagecodecs.jpeg2k_decode(data, planar=False)
    if header.mode == "CMYK":
        pixels = cmyk_to_rgb(pixels, 2**depth - 1)
    return _wrap(pixels, path, depth=depth)


def read_jpegxl(path: Path, max_pixels: int) -> Picture:
    import imagecodecs

    data = path.read_bytes()
    header = jpegxl_header(data)
    check_size(path, header.pixels, max_pixels)
    if header.other_channels:
        raise FileError(path, "has channels besides colour and alpha; save it as TIFF")
    pixels = imagecodecs.jpegxl_decode(data)
    # An animation of one frame comes without a frame axis.
    frames = header.animated and math.prod(pixels.shape[1:3]) == header.pixels
    return _wrap(
        pixels, path, depth=header.depth, frames=frames, premultiplied=header.premultiplied
    )


class _NoEarlyEnd(BytesIO):
    """Pillow would take the end of a truncated GIF for the end of its animation."""

    def read(self, size: int | None = -1) -> bytes:
        if not (data := super().read(size)) and size:
            raise OSError("the file ends early")
        return data


def _open(
    plugin: str, path: Path, max_pixels: int, stream: type[BytesIO] = BytesIO
) -> tuple[bytes, Any]:
    """The file's bytes, and its header as a Pillow image that is not yet decoded."""
    data = path.read_bytes()
    # `Image.open` would apply Pillow's own pixel limit, which only a global can change.
    image = getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")(stream(data))
    check_size(path, image.width * image.height * getattr(image, "n_frames", 1), max_pixels)
    return data, image


def _orientation(exif: bytes | None) -> Any:
    """As in viewers, EXIF that is missing or garbled leaves the picture as stored."""
    if exif:
        from PIL import Image

        with suppress(SyntaxError, struct.error):
            tags = Image.Exif()
            tags.load(exif)
            return tags.get(_ORIENTATION_TAG)
    return None


def _decode_with_pillow(image: Any, path: Path) -> Picture:
    if getattr(image, "is_animated", False):
        # An animated PNG may begin with a poster that is no part of the animation.
        indices = range(int(getattr(image, "default_image", False)), image.n_frames)
        frames = np.empty((len(indices), image.height, image.width, 4), np.uint8)
        for frame, index in zip(frames, indices, strict=True):
            image.seek(index)
            frame[...] = image.convert("RGBA")
        return _wrap(frames, path, exif=image.info.get("exif"), frames=True)
    if image.mode == "CMYK":
        pixels = cmyk_to_rgb(np.asarray(image), 255)
    else:
        opaque = "L" if image.mode in ("1", "L") else "RGB"
        mode = "RGBA" if image.has_transparency_data else opaque
        pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    return _wrap(pixels, path, exif=image.info.get("exif"))


def _wrap(
    pixels: np.ndarray,
    path: Path,
    *,
    depth: int | None = None,
    exif: bytes | None = None,
    frames: bool = False,
    premultiplied: bool = False,
) -> Picture:
    """In these formats a second or fourth channel is always alpha."""
    if pixels.ndim == 2 + frames:
        pixels = pixels[..., None]
    alpha: Alpha | None = None
    if pixels.shape[-1] in (2, 4):
        alpha = "premultiplied" if premultiplied else "straight"
    orientation = _orientation(exif)
    return make_picture(
        pixels, path, depth=depth, alpha=alpha, orientation=orientation, frames=frames
    )
