"""Read any supported file with the one reader that is right for its format."""

import logging
import os
import re
import stat
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar, copy_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..alignment.geometry import turned
from ..lazy import computable, is_zarr, read_npy, read_zarr
from ..picture import MAX_PIXELS, Directions, FileError, Picture, StrPath, blame
from . import compressed, dicom, linear_light, nifti_itk, other_stills
from .tiff import read_tiff


class FileFormat(NamedTuple):
    """`signature` is a pattern for the first bytes of a file. Folders go by `suffixes`."""

    name: str
    suffixes: str
    signature: bytes
    read: Callable[[Path, int], Picture]
    # TGA and old DICOM have no signature, only a likely opening, so the suffix must agree.
    needs_name: bool = False


_JPEG2000 = ".jp2 .j2k .j2c .jpc .jpf .jph .jpx"
_NIFTI = rb".{344}n\+1\0|....n\+2\0|\x1f\x8b"
_RADIANCE = FileFormat("Radiance", "", rb"#\?[A-Z]", linear_light.read_radiance)
FORMATS = (
    # First, because its opening 128 bytes may be anything, even a TIFF header.
    FileFormat("DICOM", ".dcm .dicom .ima", rb".{128}DICM", dicom.read_dicom),
    FileFormat("PNG", ".png .apng", rb"\x89PNG", compressed.read_png),
    FileFormat("JPEG", ".jpg .jpeg .jpe .jfif .mpo", rb"\xff\xd8\xff", compressed.read_jpeg),
    FileFormat("TIFF", ".tif .tiff .btf .svs", rb"II[*+]\0|MM\0[*+]", read_tiff),
    FileFormat("WebP", ".webp", rb"RIFF....WEBP", compressed.read_webp),
    FileFormat("AVIF", ".avif", rb"....ftyp(....){,12}avi[fs]", compressed.read_avif),
    FileFormat(
        "HEIC", ".heic .heif .hif", rb"....ftyp(....){,12}he[iv][cxms]", other_stills.read_heic
    ),
    FileFormat("JPEG 2000", _JPEG2000, rb"....jP  |\xffO\xffQ", compressed.read_jpeg2000),
    FileFormat("JPEG XL", ".jxl", rb"....JXL |\xff\n", compressed.read_jpegxl),
    FileFormat("BMP", ".bmp", rb"BM.{13}\0\0\0", compressed.read_bmp),
    FileFormat("GIF", ".gif", rb"GIF8[79]a", other_stills.read_plain),
    FileFormat("QOI", ".qoi", rb"qoif", compressed.read_qoi),
    FileFormat("PNM", ".pbm .pgm .ppm .pnm .pam", rb"P[1-7]\s", other_stills.read_netpbm),
    FileFormat("PFM", ".pfm", rb"P[Ff]4?\s", other_stills.read_netpbm),
    FileFormat("OpenEXR", ".exr", rb"v/1\x01", linear_light.read_exr),
    _RADIANCE,
    FileFormat("NIfTI", ".nii .nii.gz", _NIFTI, nifti_itk.read_nifti),
    FileFormat("NRRD", ".nrrd .nhdr", rb"NRRD000", nifti_itk.read_itk),
    FileFormat("MetaImage", ".mha .mhd", rb"(Comment|ObjectType|NDims) *=", nifti_itk.read_itk),
    FileFormat("DDS", ".dds", rb"DDS \|", other_stills.read_plain),
    FileFormat("PCX", ".pcx", rb"\n[\0\2\3\5]\x01", other_stills.read_plain),
    FileFormat("SGI", ".sgi", rb"\x01\xda[\0\1]\x01", other_stills.read_plain),
    FileFormat("Sun raster", ".ras", rb"Y\xa6j\x95", other_stills.read_plain),
    FileFormat("Photoshop", "", rb"8BPS\0\x01.{16}\0\x08\0[\1-\3]", other_stills.read_plain),
    FileFormat("ICO", "", rb"\0\0\x01\0[^\0]\0", other_stills.read_plain),
    FileFormat(".npy", ".npy", rb"\x93NUMPY", read_npy),
    FileFormat("TGA", ".tga", rb".[\0\1][\1-\3\t-\v]", other_stills.read_plain, needs_name=True),
    FileFormat("DICOM", ".dcm", rb"[\2\x08]\0|\0\x08", dicom.read_dicom, needs_name=True),
)
_SUFFIXES = tuple(suffix for entry in FORMATS for suffix in entry.suffixes.split())

# The decoders log remarks on sound files (any interlaced PNG) and on faults that end in a
# FileError anyway. Only those made during our own reading are dropped.
_outside = ContextVar("outside_read_image", default=True)
for _library in ("imagecodecs", "nibabel.global", "tifffile"):
    logging.getLogger(_library).addFilter(lambda record: _outside.get())


def is_image(path: StrPath) -> bool:
    """Whether the name is that of an image. A damaged file is one too, so that it is reported."""
    name = os.fspath(path).lower()
    if name.endswith(".hdr"):  # ENVI and Analyze give this name to the header beside their pixels.
        with suppress(FileError):
            return bool(re.match(_RADIANCE.signature, first_bytes(Path(path))))
    return name.endswith((*_SUFFIXES, ".hdr")) or is_one_picture(path)


def is_one_picture(folder: StrPath) -> bool:
    """Whether a folder is a Zarr store or a DICOM series."""
    return is_zarr(folder) or dicom.is_dicom_series(folder)


def first_bytes(path: Path) -> bytes:
    """The opening of a file, or a `FileError` if there is nothing to read."""
    with blame(path, "cannot be opened"):
        if not stat.S_ISREG(path.stat().st_mode):
            raise FileError(path, "is a folder or a device, not a file")
        with path.open("rb") as file:
            opening = file.read(348)
    if not opening:
        raise FileError(path, "the file is empty")
    return opening


def format_of(path: Path, opening: bytes) -> FileFormat | None:
    """The format of a file that begins with `opening`."""
    named = (f for f in FORMATS if not f.needs_name or path.suffix.lower() == f.suffixes)
    return next((f for f in named if re.match(f.signature, opening, re.DOTALL)), None)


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
    if dicom.is_dicom_series(path):
        with blame(path, "cannot be read as a DICOM series"):
            return dicom.read_dicom(path, max_pixels)
    opening = first_bytes(path)
    if entry := format_of(path, opening):
        with blame(path, f"the {entry.name} data are truncated, damaged or unsupported"):
            return entry.read(path, max_pixels)
    names = ", ".join(dict.fromkeys(entry.name for entry in FORMATS))
    raise FileError(path, f"is not an image in a known format ({names})")


def read_mask(
    path: StrPath, *, max_pixels: int = MAX_PIXELS, directions: Directions | None = None
) -> Any:
    """Read black and one other colour as a boolean array without channels; True counts.

    Transparent pixels are black. More colours are refused: the ringing of a JPEG
    or the labels of a segmentation have no one reading. A volume is turned to lie in
    `directions`.
    """
    return as_mask(turned(read_image(path, max_pixels=max_pixels), directions))


def as_mask(picture: Picture) -> Any:
    """The work of `read_mask`, for a picture that is already read."""
    pixels = computable(picture)
    if picture.channel_axis is None:
        pixels = pixels[..., None]
    if picture.alpha:
        pixels = pixels[..., :-1] * (pixels[..., -1:] != 0)
    mask = (pixels != 0).any(axis=-1)
    colour = pixels.max(axis=tuple(range(mask.ndim)))
    if not np.all((pixels == colour).all(axis=-1) == mask):
        cause = "has several values besides 0" if mask.any() else "is all black"
        advice = "save what counts as white on black, losslessly"
        raise FileError(picture.name, f"the mask {cause}; {advice}")
    return mask
