"""Read any supported file with the one reader that is right for its format."""

import logging
import re
import stat
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from . import raster
from .lazy import computable, is_zarr, read_npy, read_zarr
from .picture import MAX_PIXELS, FileError, Picture, StrPath, blame
from .tiff import read_tiff


class Format(NamedTuple):
    """`signature` is a pattern for the first bytes of a file."""

    name: str
    suffixes: str
    signature: bytes
    read: Callable[[Path, int], Picture]


FORMATS = (
    Format("PNG", ".png .apng", rb"\x89PNG", raster.read_png),
    Format("JPEG", ".jpg .jpeg .jpe .jfif .mpo", rb"\xff\xd8\xff", raster.read_jpeg),
    Format("TIFF", ".tif .tiff .btf", rb"II[*+]\0|MM\0[*+]", read_tiff),
    Format("WebP", ".webp", rb"RIFF....WEBP", raster.read_webp),
    Format("AVIF", ".avif", rb"....ftyp(....)*avi[fs]", raster.read_avif),
    Format(
        "JPEG 2000", ".jp2 .j2k .j2c .jpc .jpf .jpx", rb"....jP  |\xffO\xffQ", raster.read_jpeg2000
    ),
    Format("JPEG XL", ".jxl", rb"....JXL |\xff\n", raster.read_jpegxl),
    Format("BMP", ".bmp", rb"BM.{13}\0\0\0", raster.read_bmp),
    Format("GIF", ".gif", rb"GIF8[79]a", raster.read_gif),
    Format(".npy", ".npy", rb"\x93NUMPY", read_npy),
)
_SUFFIXES = {suffix for entry in FORMATS for suffix in entry.suffixes.split()}

# The decoders log remarks on sound files (any interlaced PNG) and on faults that end in a
# FileError anyway. Only those made during our own reading are dropped.
_outside = ContextVar("outside_read_image", default=True)
for _library in ("imagecodecs", "tifffile"):
    logging.getLogger(_library).addFilter(lambda record: _outside.get())


def is_image(path: StrPath) -> bool:
    """Whether the name is that of an image. A damaged file is one too, so that it is reported."""
    return Path(path).suffix.lower() in _SUFFIXES or is_zarr(path)


def first_bytes(path: Path) -> bytes:
    """The opening of a file, or a `FileError` if there is nothing to read."""
    with blame(path, "cannot be opened"):
        if not stat.S_ISREG(path.stat().st_mode):
            raise FileError(path, "is a folder or a device, not a file")
        with path.open("rb") as file:
            opening = file.read(64)
    if not opening:
        raise FileError(path, "the file is empty")
    return opening


def read_image(path: StrPath, *, max_pixels: int = MAX_PIXELS) -> Picture:
    """Read a picture, upright and at its full depth, or raise `FileError`.

    The content decides the format, since downloads often have the wrong extension.
    Safe to call from several threads.
    """
    return copy_context().run(_read, Path(path), max_pixels)


def _read(path: Path, max_pixels: int) -> Picture:
    _outside.set(False)
    with blame(path, "cannot be read as Zarr"):
        if is_zarr(path):
            return read_zarr(path, max_pixels)
    opening = first_bytes(path)
    for entry in FORMATS:
        if re.match(entry.signature, opening, re.DOTALL):
            with blame(path, f"the {entry.name} data are truncated, damaged or unsupported"):
                return entry.read(path, max_pixels)
    names = ", ".join(entry.name for entry in FORMATS)
    raise FileError(path, f"is not an image in a known format ({names})")


def read_mask(path: StrPath, *, max_pixels: int = MAX_PIXELS) -> Any:
    """Read black and one other colour as a boolean array without channels; True counts.

    Transparent pixels are black. More colours are refused: the ringing of a JPEG
    or the labels of a segmentation have no one reading.
    """
    picture = read_image(path, max_pixels=max_pixels)
    pixels = computable(picture)
    if picture.channel_axis is None:
        pixels = pixels[..., None]
    if picture.alpha:
        pixels = pixels[..., :-1] * (pixels[..., -1:] != 0)
    mask = (pixels != 0).any(axis=-1)
    colour = pixels.max(axis=tuple(range(mask.ndim)))
    if not np.all((pixels == colour).all(axis=-1) == mask):
        cause = "has several values besides 0" if mask.any() else "is all black"
        raise FileError(path, f"the mask {cause}; save what counts as white on black, losslessly")
    return mask
