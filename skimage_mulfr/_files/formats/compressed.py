"""Readers for the formats that imagecodecs decodes, at their full depth.

It reports depth and colour space, but not orientation, and accepts a truncated JPEG or QOI.
"""

import math
import re
import struct
import zlib
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from ..colour import profiles
from ..colour.models import CMYK, cmyk_to_rgb
from ..colour.profiles import LINEAR, PRIMARIES, SRGB
from ..layout import FURTHER, TURNED, exif_orientation, make_picture, without_unused_alpha
from ..picture import Cicp, FileError, Picture, Profile, check_size, import_extra
from .jpegxl_header import jpegxl_flags

_MAX_PROFILE_BYTES = 2**24
_JPEG_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)


def _decode(codec: str, data: bytes, path: Path, max_pixels: int) -> tuple[Any, dict[str, Any]]:
    """The pixels, and what the header says. Frames come first, if there are several."""
    import imagecodecs

    info = getattr(imagecodecs, f"{codec}_info")(data)
    frames = info.setdefault("frames", 1)
    size = info["shape"][frames > 1 and codec != "apng" :][:2]
    check_size(path, frames * math.prod(size), max_pixels)
    return getattr(imagecodecs, f"{codec}_decode")(data), info


def _picture(pixels: Any, info: dict[str, Any], path: Path, **declared: Any) -> Picture:
    cicp = Cicp(info["primaries"], info["transfer"]) if info.get("transfer") else None
    found: Any = {"depth": info.get("bitspersample"), "profile": info.get("iccprofile") or cicp}
    return make_picture(pixels, path, frames=info["frames"] > 1, **found | declared)


def read_png(path: Path, max_pixels: int) -> Picture:
    data, tags, start = path.read_bytes(), {}, 8
    while start + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, start)
        tags[kind] = memoryview(data)[start + 8 : start + 8 + length]
        start = len(data) if kind == b"IEND" else start + length + 12
    pixels, info = _decode("apng" if b"acTL" in tags else "png", data, path, max_pixels)
    notes: list[str] = []
    profile: Profile | None = None
    # libpng drops profiles for flaws that other formats' readers forgive.
    with suppress(zlib.error):
        packed = bytes(tags.get(b"iCCP", b"")).partition(b"\0")[2][1:]
        profile = zlib.decompressobj().decompress(packed, _MAX_PROFILE_BYTES)
    if info.get("first_frame_hidden"):
        info["frames"] -= 1
        pixels = pixels[1:] if info["frames"] > 1 else pixels[1]
        notes.append("the poster before the animation is left out")
    if b"cICP" in tags:
        profile = Cicp(tags[b"cICP"][0], tags[b"cICP"][1])
        if not tags[b"cICP"][3]:
            white = np.iinfo(pixels.dtype).max
            levels = ((np.arange(white + 1) * 256 / (white + 1) - 16) / 219).clip(0, 1) * white
            has_alpha = pixels.ndim > 2 + (info["frames"] > 1) and pixels.shape[-1] in (2, 4)
            colours = pixels[..., :-1] if has_alpha else pixels
            colours[...] = levels.round().astype(pixels.dtype)[colours]
            notes.append("narrow-range values are stretched to the full range")
    elif not profile and b"sRGB" not in tags:
        xy = [n / 1e5 for (n,) in struct.iter_unpack(">I", tags.get(b"cHRM", b"")[:32])]
        xy, gamma = xy[2:] + xy[:2], 1e5 / (int.from_bytes(tags.get(b"gAMA", b"")) or 45455)
        # Programs write a gamma of 2.2 for sRGB, and any gamma alone without meaning it.
        is_usual = abs(gamma - 2.2) < 0.05
        if len(xy) == 8 and all(xy):
            is_srgb = is_usual and np.allclose(xy, PRIMARIES[1], atol=0.001)
            profile = (
                None if is_srgb else Cicp(2, 13, tuple(xy), gamma if b"gAMA" in tags else None)
            )
        elif not is_usual:
            notes.append(f"a gamma of {gamma:.2g} without chromaticities is not applied")
    orientation = exif_orientation(bytes(tags.get(b"eXIf", b"")))
    how = {"orientation": orientation, "profile": profile, "notes": notes}
    return _picture(pixels, info, path, depth=None, **how)


def read_jpeg(path: Path, max_pixels: int) -> Picture:
    data, exif, notes, start = path.read_bytes(), b"", [], 2
    while (segment := _JPEG_SEGMENT.search(data, start)) and segment[1] != b"\xda":
        start = segment.end() + max(int.from_bytes(segment[2]) - 2, 0)
        content = data[segment.end() : start]
        exif = exif or content * content.startswith(b"Exif\0")
        notes += [FURTHER] * content.startswith(b"MPF\0")
    if data.find(b"\xff\xd9", start) < 0:
        raise EOFError("the file ends early")
    pixels, info = _decode("jpeg", data, path, max_pixels)
    if info["num_components"] == 4:  # Writers follow Adobe in storing inks inverted.
        white = 2 ** info["bitspersample"] - 1
        pixels, notes = cmyk_to_rgb(white - pixels, white, info.pop("iccprofile")), [*notes, CMYK]
    return _picture(pixels, info, path, orientation=exif_orientation(exif), notes=notes)


def read_webp(path: Path, max_pixels: int) -> Picture:
    from PIL.WebPImagePlugin import WebPImageFile

    data = path.read_bytes()
    pixels, info = _decode("webp", data, path, max_pixels)
    exif = WebPImageFile(BytesIO(data)).info.get("exif") if b"EXIF" in data else None
    return _picture(pixels, info, path, orientation=exif_orientation(exif))


def read_avif(path: Path, max_pixels: int) -> Picture:
    from PIL.AvifImagePlugin import AvifImageFile

    data = path.read_bytes()
    pixels, info = _decode("avif", data, path, max_pixels)
    boxes = data[: data.find(b"mdat")]
    notes = [FURTHER] * (b"tmap" in boxes[:64])
    # Neither library applies or reports the crop: a width, a height and the centre's offsets.
    if crop := re.search(rb"\0\0\0\x28clap(.{32})", boxes, re.DOTALL):
        numbers = np.frombuffer(crop[1], ">i4")
        width, height, right, down = numbers[::2] / numbers[1::2].clip(1)
        rows, columns = pixels.shape[info["frames"] > 1 :][:2]
        top, left = int((rows - height) / 2 + down), int((columns - width) / 2 + right)
        if 0 <= top <= rows - height < rows and 0 <= left <= columns - width < columns:
            box = np.s_[top : top + int(height), left : left + int(width)]
            pixels = pixels[:, *box] if info["frames"] > 1 else pixels[box]
            notes.append("the pixels are cropped, as a tag asks")
    orientation = exif_orientation(AvifImageFile(BytesIO(data)).info.get("exif"))
    return _picture(pixels, info, path, orientation=orientation, notes=notes)


def read_jpeg2000(path: Path, max_pixels: int) -> Picture:
    data = path.read_bytes()
    pixels, info = _decode("jpeg2k", data, path, max_pixels)
    if pixels.shape != info["shape"]:  # The header describes the indices of a palette.
        del info["bitspersample"]
    if getattr(info["colorspace"], "name", None) != "CMYK":
        # Only a box in the header can declare alpha, and a bare codestream has none.
        is_declared = b"cdef" in data[: data.find(b"\xffO\xffQ")]
        return _picture(pixels, info, path, is_alpha_guessed=not is_declared)
    pixels = cmyk_to_rgb(pixels, 2 ** info["bitspersample"] - 1, info.pop("iccprofile"))
    return _picture(pixels, info, path, notes=[CMYK])


def read_jpegxl(path: Path, max_pixels: int) -> Picture:
    data = path.read_bytes()
    pixels, info = _decode("jpegxl", data, path, max_pixels)
    if [channel.name for channel in info["extrachannels"]] not in ([], ["ALPHA"]):
        raise FileError(path, "has channels besides colour and alpha; save it as TIFF")
    is_premultiplied, has_icc = jpegxl_flags(data)
    profile: Profile | None = info["iccprofile"]
    is_linear, notes = info["transfer"] == LINEAR.transfer, []
    if is_linear and has_icc and pixels.dtype.kind == "u":
        # libjxl decodes lossy pixels whose profile it cannot name to linear sRGB, in which
        # integers lose the shadows and every colour outside sRGB.
        if info["frames"] > 1:
            raise FileError(path, "is a lossy animation with an ICC profile: not supported")
        pixels = import_extra("pyjpegxl", "jxl", path).decode_to_numpy(data, dtype="float32")[1]
    if info["primaries"] == info["whitepoint"] == 1 and not info["gamma"]:
        profile = SRGB._replace(transfer=int(info["transfer"]))
    if is_unmeant := profile == LINEAR and pixels.dtype.kind == "u":
        profile, notes = None, ["integers that are labelled linear are taken as stored"]
    picture = _picture(
        pixels,
        info,
        path,
        alpha="premultiplied" if is_premultiplied else "straight",
        profile=profile,
        linear=pixels.dtype.kind == "f" and (is_linear or profiles.is_linear(profile or SRGB)),
        notes=notes + [TURNED] * (info["orientation"] > 1),
    )
    return replace(picture, for_viewing=not is_unmeant)


def read_bmp(path: Path, max_pixels: int) -> Picture:
    data = path.read_bytes()
    pixels, info = _decode("bmp", data, path, max_pixels)
    if data[14] == 124 and data[70:74] == b"DEBM":  # The header says that a profile is embedded.
        start, size = struct.unpack_from("<II", data, 126)
        info["iccprofile"] = data[14 + start :][:size]
    return without_unused_alpha(_picture(pixels, info, path, depth=None))


def read_qoi(path: Path, max_pixels: int) -> Picture:
    data = path.read_bytes()
    if b"\0\0\0\0\0\0\0\x01" not in data[14:]:
        raise EOFError("the file ends early")
    return _picture(*_decode("qoi", data, path, max_pixels), path)
