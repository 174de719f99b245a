"""Read PNG, still or animated, through imagecodecs.

Pillow cuts colour to 8 bits, refuses large profiles and comments, and decodes the pixels to
find EXIF that comes after them. So the chunks are walked here.
"""

import struct
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from .layout import exif_orientation, make_picture
from .picture import Cicp, Picture, Profile, check_size
from .profiles import from_numbers

_MAX_PROFILE_BYTES = 2**24
# What a frame's control chunk asks for.
_DISPOSE_TO_EMPTY, _DISPOSE_TO_PREVIOUS, _BLEND_OVER = 1, 2, 1


def read_png(path: Path, max_pixels: int) -> Picture:
    import imagecodecs

    data = path.read_bytes()
    width, height = struct.unpack_from(">II", data, 16)
    chunks = _chunks(data)
    tags = {kind: data[span] for kind, span in chunks if kind not in (b"IDAT", b"fdAT")}
    controls = [span for kind, span in chunks if kind == b"fcTL" and b"acTL" in tags]
    check_size(path, width * height * max(len(controls), 1), max_pixels)
    frames = len(controls) > 1
    if not controls:
        pixels = imagecodecs.png_decode(data)
    elif len(controls) != int.from_bytes(tags[b"acTL"][:4]):
        raise EOFError("frames are missing")
    else:
        pixels = _animation(data, chunks, controls)[slice(None) if frames else 0]
    orientation = exif_orientation(tags.get(b"eXIf"))
    return make_picture(
        pixels, path, orientation=orientation, frames=frames, profile=_profile(tags)
    )


def _chunks(data: bytes) -> list[tuple[bytes, slice]]:
    """The kind of each chunk, and where its content is."""
    chunks, start, kind = [], 8, b""
    while start + 8 <= len(data) and kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", data, start)
        chunks.append((kind, slice(start + 8, start + 8 + length)))
        start += length + 12
    return chunks


def _profile(tags: dict[bytes, bytes]) -> Profile | None:
    if b"cICP" in tags:
        return Cicp(tags[b"cICP"][0], tags[b"cICP"][1])
    if b"iCCP" not in tags and b"sRGB" not in tags and len(tags.get(b"cHRM", b"")) == 32:
        xy = [number / 1e5 for number in struct.unpack(">8I", tags[b"cHRM"])]  # White is first.
        gamma = int.from_bytes(tags.get(b"gAMA", b""))
        return from_numbers((*xy[2:], *xy[:2]), 1e5 / gamma if gamma else None) if all(xy) else None
    with suppress(zlib.error):  # Viewers pass over a faulty profile.
        packed = tags.get(b"iCCP", b"").partition(b"\0")[2][1:]
        return zlib.decompressobj().decompress(packed, _MAX_PROFILE_BYTES)
    return None


def _animation(data: bytes, chunks: list[tuple[bytes, slice]], controls: list[slice]) -> np.ndarray:
    """The frames as they are shown, without the poster that may come before them.

    Pillow 13 and imagecodecs 2026.3, the last for Python 3.11, both lay frames over each other
    wrongly. So the decoder is told that each frame just replaces its box, and they are laid here.
    """
    import imagecodecs

    plain = bytearray(data)
    for span in controls:
        plain[span.stop - 2 : span.stop] = b"\0\0"
        check = zlib.crc32(plain[span.start - 4 : span.stop])
        plain[span.stop : span.stop + 4] = check.to_bytes(4)
    decoded = imagecodecs.apng_decode(plain)
    width, height = struct.unpack_from(">II", data, 16)
    poster = next(kind for kind, _ in chunks if kind in (b"IDAT", b"fcTL")) == b"IDAT"
    frames = decoded.reshape(len(controls) + poster, height, width, -1)[int(poster) :]
    canvas = np.zeros_like(frames[0])
    for frame, span in zip(frames, controls, strict=True):
        columns, rows, left, top, dispose, blend = struct.unpack(">4xIIII4xBB", data[span])
        box = np.s_[top : top + rows, left : left + columns]
        before = canvas[box].copy()
        blended = blend == _BLEND_OVER and frame.shape[-1] in (2, 4)
        canvas[box] = _over(frame[box], before) if blended else frame[box]
        frame[...] = canvas
        if dispose in (_DISPOSE_TO_EMPTY, _DISPOSE_TO_PREVIOUS):
            canvas[box] = before if dispose == _DISPOSE_TO_PREVIOUS else 0
    return frames


def _over(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Composite two layers with straight alpha."""
    full = np.iinfo(top.dtype).max
    upper = top[..., -1:] / full
    lower = bottom[..., -1:] / full * (1 - upper)
    alpha = upper + lower
    colour = (top[..., :-1] * upper + bottom[..., :-1] * lower) / np.where(alpha, alpha, 1)
    return np.concatenate([colour, alpha * full], axis=-1).round()
