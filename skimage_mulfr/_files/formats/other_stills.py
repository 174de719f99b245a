"""Readers for HEIC, for Netpbm, and through imageio for the remaining formats of 8 bits."""

import math
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from ..layout import FURTHER, TURNED, make_picture, without_unused_alpha
from ..picture import Alpha, Cicp, Picture, check_size, import_extra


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
    notes = [FURTHER] * bool(len(file) > 1 or info.get("aux") or info.get("depth_images"))
    notes += [TURNED] * ((info.get("original_orientation") or 1) > 1)
    return make_picture(
        pixels, path, depth=info["bit_depth"], alpha=alpha, profile=profile, notes=notes
    )


def read_plain(path: Path, max_pixels: int) -> Picture:
    """Only a GIF has frames. The further pictures of others are sizes, layers or faces."""
    import imageio.v3 as iio

    data = path.read_bytes()
    is_gif = data.startswith(b"GIF")
    # Some writers leave out a GIF's closing mark.
    stream = _NoEarlyEnd(data + b";") if is_gif else BytesIO(data)
    # imageio's other plugins guess by the name, and some of them start other programs.
    file: Any = iio.imopen(stream, "r", plugin="pillow")
    with file:
        shape, tags = file.properties(index=...).shape, file.metadata(index=0)
        frames = is_gif and shape[0] > 1
        check_size(path, math.prod(shape[not frames : 3]), max_pixels)
        mode = {"1": "L", "L": "L", "RGB": "RGB"}.get(tags["mode"], "RGBA")
        mode = "RGBA" if frames or "transparency" in tags else mode
        pixels = file.read(index=... if frames else 0, mode=mode)
    if mode == "RGBA" and not frames and pixels[..., 3].min() == 255:
        pixels = pixels[..., :3]
    notes = [FURTHER] * ((shape[0] > 1 and not is_gif) or len(tags.get("sizes", ())) > 1)
    picture = make_picture(
        pixels, path, frames=frames, profile=tags.get("icc_profile"), notes=notes
    )
    return without_unused_alpha(picture) if path.suffix.lower() == ".tga" else picture


class _NoEarlyEnd(BytesIO):
    """Pillow would take the end of a truncated GIF for the end of its animation."""

    def read(self, size: int | None = -1) -> bytes:
        if not (data := super().read(size)) and size:
            raise OSError("the file ends early")
        return data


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
    depth, notes = file.maxval.bit_length(), []
    if file.maxval != 2**depth - 1:  # White may be any number. Fill the dtype, as viewers do.
        depth = 8 * pixels.itemsize
        pixels = (pixels * ((2**depth - 1) / file.maxval)).round().astype(pixels.dtype)
        notes.append(f"values up to {file.maxval} are scaled to {depth} bits")
    how: Any = {"notes": notes, "is_alpha_guessed": not file.tupltype.endswith("ALPHA")}
    return make_picture(pixels, path, depth=depth, frames=frames, **how)
