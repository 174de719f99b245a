"""Readers for JPEG and the other plain formats of integer pixels.

Pillow reads most headers and the 8-bit formats. imagecodecs decodes the deeper ones, but
ignores orientation and accepts a truncated JPEG or QOI.
"""

import struct
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np

from . import pillow
from .headers import jpeg_depth_offset
from .layout import make_picture
from .picture import Picture, check_size

_BMP_BIT_FIELDS = (3, 6)


def read_jpeg(path: Path, max_pixels: int) -> Picture:
    """Only the main picture: a phone's further ones (MPO) are previews and gain maps."""
    data = path.read_bytes()
    if (at := jpeg_depth_offset(data)) is None:
        return pillow.decode(pillow.open_header("Jpeg", data, path, max_pixels), path)
    depth, height, width = struct.unpack_from(">BHH", data, at)
    check_size(path, height * width, max_pixels)
    # Pillow reads the header only if it says 8 bits, and a size within Pillow's own limit.
    tame = data[:at] + struct.pack(">BHH", 8, min(height, 1), min(width, 1)) + data[at + 5 :]
    header = pillow.open_header("Jpeg", tame, path, max_pixels)
    if depth == 8:
        return pillow.decode(pillow.jpeg_image(header, (width, height), data), path)
    import imagecodecs

    if data.find(b"\xff\xd9", at) < 0:
        raise EOFError("the file ends early")
    pixels = imagecodecs.jpeg8_decode(data)
    return make_picture(pixels, path, depth=depth, **pillow.declared(header))


def read_webp(path: Path, max_pixels: int) -> Picture:
    import imagecodecs

    data = path.read_bytes()
    header = pillow.open_header("WebP", data, path, max_pixels)
    if header.is_animated:
        return pillow.decode(header, path)
    # Unlike Pillow's WebP decoder, this one lets other threads run.
    return make_picture(imagecodecs.webp_decode(data), path, **pillow.declared(header))


def read_gif(path: Path, max_pixels: int) -> Picture:
    stream = _NoEarlyEnd(path.read_bytes() + b";")  # Some writers leave out this closing mark.
    return pillow.decode(pillow.open_header("Gif", stream, path, max_pixels), path)


class _NoEarlyEnd(BytesIO):
    """Pillow would take the end of a truncated GIF for the end of its animation."""

    def read(self, size: int | None = -1) -> bytes:
        if not (data := super().read(size)) and size:
            raise OSError("the file ends early")
        return data


def read_bmp(path: Path, max_pixels: int) -> Picture:
    import imagecodecs

    data = path.read_bytes()
    length, width, height, compression = struct.unpack_from("<Iii4xI", data.ljust(34), 14)
    if length >= 40 and compression in _BMP_BIT_FIELDS:  # Pillow knows only a few layouts.
        check_size(path, abs(width * height), max_pixels)
        picture = make_picture(imagecodecs.bmp_decode(data), path)
    else:
        picture = pillow.decode(pillow.open_header("Bmp", data, path, max_pixels), path)
    if length == 124 and data[70:74] == b"DEBM":  # The header says that a profile is embedded.
        start, size = struct.unpack_from("<II", data, 126)
        picture = replace(picture, profile=data[14 + start :][:size])
    return _without_unused_alpha(picture)


def read_tga(path: Path, max_pixels: int) -> Picture:
    header = pillow.open_header("Tga", path.read_bytes(), path, max_pixels)
    return _without_unused_alpha(pillow.decode(header, path))


def _without_unused_alpha(picture: Picture) -> Picture:
    """Writers of BMP and TGA pad pixels with zeros, which viewers do not take for transparency."""
    if picture.alpha and not picture.pixels[..., -1].any():
        return replace(picture, pixels=picture.pixels[..., :-1], alpha=None)
    return picture


def read_qoi(path: Path, max_pixels: int) -> Picture:
    import imagecodecs

    data = path.read_bytes()
    pillow.open_header("Qoi", data, path, max_pixels)
    if b"\0\0\0\0\0\0\0\x01" not in data[14:]:
        raise EOFError("the file ends early")
    return make_picture(imagecodecs.qoi_decode(data), path)


def read_netpbm(path: Path, max_pixels: int) -> Picture:
    """PBM, PGM, PPM and PAM, and PFM, which holds linear light."""
    import netpbmfile

    with netpbmfile.NetpbmFile(path) as file:
        check_size(path, file.frames * file.height * file.width, max_pixels)
        pixels = file.asarray().reshape(-1, file.height, file.width, file.depth)
    frames = len(pixels) > 1
    pixels = (pixels if frames else pixels[0]).astype(pixels.dtype.newbyteorder("="))
    if pixels.dtype.kind == "f":  # The rows run from the bottom up.
        return make_picture(pixels[..., ::-1, :, :], path, frames=frames, linear=True)
    if pixels.dtype.kind == "b":  # True is black.
        pixels = (~pixels).astype(np.uint8)
    depth = file.maxval.bit_length()
    if file.maxval != 2**depth - 1:  # White may be any number. Fill the dtype, as viewers do.
        depth = 8 * pixels.itemsize
        pixels = (pixels * ((2**depth - 1) / file.maxval)).round().astype(pixels.dtype)
    return make_picture(pixels, path, depth=depth, frames=frames)
