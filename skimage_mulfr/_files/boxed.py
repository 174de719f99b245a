"""Readers for the formats that come in ISO boxes: AVIF, HEIC, JPEG 2000 and JPEG XL."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from . import pillow
from .colour_models import cmyk_to_rgb
from .headers import avif_header, jpeg2000_header
from .jpegxl_header import jpegxl_header
from .layout import make_picture
from .picture import Alpha, Cicp, FileError, Picture, Profile, check_size, import_extra
from .profiles import LINEAR, is_linear

# The steps of colour in 4:4:4, 4:2:2 and 4:2:0, which are all that imagecodecs can undo.
_USUAL_STEPS = ((1, 1), (2, 1), (2, 2))


def read_avif(path: Path, max_pixels: int) -> Picture:
    import imagecodecs

    data = path.read_bytes()
    image = pillow.open_header("Avif", data, path, max_pixels)
    pixels, header = imagecodecs.avif_decode(data), avif_header(data)
    declared = pillow.declared(image)
    pixels = pixels[(slice(None),) * image.is_animated + header.crop]
    declared["profile"] = declared["profile"] or header.cicp
    return make_picture(pixels, path, depth=header.depth, frames=image.is_animated, **declared)


def read_heic(path: Path, max_pixels: int) -> Picture:
    """Only the main picture, which libheif crops and turns."""
    heif = import_extra("pi_heif", "heic", path)
    file = heif.open_heif(path.read_bytes(), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    check_size(path, math.prod(file.size), max_pixels)
    # A copy, since the decoded bytes live only as long as `file`.
    pixels, info = np.array(file), file.info
    nclx = info.get("nclx_profile")
    cicp = nclx and Cicp(nclx["color_primaries"], nclx["transfer_characteristics"])
    alpha: Alpha = "premultiplied" if file.premultiplied_alpha else "straight"
    profile = info.get("icc_profile") or cicp
    return make_picture(pixels, path, depth=info["bit_depth"], alpha=alpha, profile=profile)


def read_jpeg2000(path: Path, max_pixels: int) -> Picture:
    import imagecodecs

    data = path.read_bytes()
    image, header = pillow.open_header("Jpeg2K", data, path, max_pixels), jpeg2000_header(data)
    depth, *others = set(header.depths)
    if others:
        raise FileError(path, "has channels of different bit depths, which is not supported")
    first, *rest = header.steps
    colour, extra = set(rest[:2]), set(rest[2:])
    usual = {first, *extra} == {(1, 1)} and len(colour) <= 1 and colour <= set(_USUAL_STEPS)
    if extra and colour != {(1, 1)} and (header.icc or len(header.codestream) == len(data)):
        usual = False  # With alpha, only a box would tell it that the colours are YCbCr.
    if not usual:
        # Pillow undoes any subsampling, but shears a picture that is not of whole steps.
        whole = not any(image.width % x or image.height % y for x, y in header.steps)
        if depth != 8 or first != (1, 1) or not whole:
            steps = ", ".join(f"{x}×{y}" for x, y in header.steps)
            raise FileError(path, f"has channels subsampled by {steps}, which is not supported")
    if image.mode in ("P", "PA") or not usual:
        return replace(pillow.decode(image, path), profile=header.icc)
    # Given the boxes, imagecodecs would apply their profile.
    coded = bytes(header.codestream) if header.icc else data
    pixels = imagecodecs.jpeg2k_decode(coded, planar=False)
    if image.mode == "CMYK":
        return make_picture(cmyk_to_rgb(pixels, 2**depth - 1, header.icc), path, depth=depth)
    return make_picture(pixels, path, depth=depth, profile=header.icc)


def read_jpegxl(path: Path, max_pixels: int) -> Picture:
    import imagecodecs

    data = path.read_bytes()
    header = jpegxl_header(data)
    check_size(path, header.pixels, max_pixels)
    if header.other_channels:
        raise FileError(path, "has channels besides colour and alpha; save it as TIFF")
    # libjxl decodes lossy pixels with an ICC profile to linear sRGB. imagecodecs reports no
    # profile, and its integers would lose the shadows and every colour outside sRGB.
    relit = header.has_icc and header.xyb
    if relit and header.animated:
        raise FileError(path, "is a lossy animation with an ICC profile, which is not supported")
    profile: Profile | None = header.cicp
    if header.has_icc:
        pyjpegxl = import_extra("pyjpegxl", "jxl", path)
        profile = pyjpegxl.probe(data).icc
    if relit:
        pixels = pyjpegxl.decode_to_numpy(data, dtype="float32")[1]
    else:
        pixels = imagecodecs.jpegxl_decode(data)
    picture = make_picture(
        pixels,
        path,
        depth=header.depth,
        alpha="premultiplied" if header.premultiplied else "straight",
        # An animation of one frame comes without a frame axis.
        frames=header.animated and math.prod(pixels.shape[1:3]) == header.pixels,
        profile=profile,
        linear=pixels.dtype.kind == "f" and profile is not None and is_linear(profile),
    )
    if pixels.dtype.kind == "u" and header.cicp and header.cicp[:2] == LINEAR[:2]:
        # imagecodecs labels all deep samples so, whatever they are. Take them as stored.
        return replace(picture, profile=None, for_viewing=False)
    return replace(picture, for_viewing=True)
