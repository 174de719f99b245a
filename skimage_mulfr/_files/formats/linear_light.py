"""Readers for OpenEXR and Radiance, which hold linear light."""

import math
import re
from io import BytesIO
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from ..colour.profiles import LINEAR
from ..layout import make_picture
from ..picture import FileError, Picture, check_size

# What renderers call the finished picture among their layers or parts.
_MAIN_LAYERS = re.compile(r"(^|\.)(combined|beauty|rgba?)(\.main)?$", re.IGNORECASE)
# The number of a part, and a name in it.
_Channel = tuple[int, str]


def read_radiance(path: Path, max_pixels: int) -> Picture:
    import imagecodecs

    data = path.read_bytes()
    header, info = data.partition(b"\n\n")[0], imagecodecs.rgbe_info(data)
    if b"rle_xyze" in header or info["orientation"]:
        raise FileError(path, "holds XYZ, or rows in an unusual order, which is not supported")
    check_size(path, info["height"] * info["width"], max_pixels)
    pixels, notes, profile = imagecodecs.rgbe_decode(data), [], None
    # Each program that scaled the pixels has added a line.
    for kind, text in re.findall(rb"^(EXPOSURE|COLORCORR|PRIMARIES)=(.+)", header, re.MULTILINE):
        numbers = np.array(text.split(), np.float32)
        if kind == b"PRIMARIES" and len(numbers) == 8 and numbers[1::2].all():
            profile = LINEAR._replace(xy=tuple(numbers.tolist()))
        elif kind != b"PRIMARIES" and (numbers > 0).all() and (numbers != 1).any():
            pixels /= numbers
            notes.append(f"the pixels are divided by the header's {kind.decode()}")
    return make_picture(pixels, path, profile=profile, linear=True, notes=notes)


def read_exr(path: Path, max_pixels: int) -> Picture:
    """The colours and alpha of the main layer. Without colours, all channels are measurements."""
    import imagecodecs
    import Imath
    import OpenEXR

    data = path.read_bytes()
    headers = [part.header for part in OpenEXR.File(BytesIO(data), header_only=True).parts]
    available = [
        (part, name)
        for part, header in enumerate(headers)
        for name in sorted(channel.name for channel in header["channels"])
    ]
    colours = _colour_channels(available, [header.get("name", "") for header in headers], path)
    chosen, planes = colours or available, []
    for part, own in groupby(chosen, itemgetter(0)):
        header = headers[part]
        boxes = [np.array(header[key], int)[:, ::-1] for key in ("dataWindow", "displayWindow")]
        for first, last in boxes:
            check_size(path, math.prod((last - first + 1).tolist()), max_pixels)
        subsampled = any(c.xSampling * c.ySampling > 1 for c in header["channels"])
        if subsampled or "deep" in str(header.get("type")).lower():
            raise FileError(path, "has deep or subsampled pixels, which are not supported")
        names = [name for _, name in own]
        if part == 0:  # This older interface reads only the first part, but skips its other layers.
            kind = Imath.PixelType(Imath.PixelType.FLOAT)
            buffers = OpenEXR.InputFile(BytesIO(data)).channels(names, kind)
            found = [np.frombuffer(buffer, "f4") for buffer in buffers]
        else:
            # `File` would report truncation on standard output, among the results.
            imagecodecs.exr_decode(data, index=-1)
            channels = OpenEXR.File(BytesIO(data), separate_channels=True).channels(part)
            found = [channels[name].pixels for name in names]
        pixels = np.stack(found, axis=-1, dtype=np.float32)
        planes.append(_in_window(pixels.reshape(*(boxes[0][1] - boxes[0][0] + 1), -1), *boxes))
    notes = []
    if (boxes[0][0] < boxes[1][0]).any() or (boxes[0][1] > boxes[1][1]).any():
        notes.append("pixels outside the display window are left out")
    if not colours:
        notes.append(f"the channels are taken as stored: {', '.join(name for _, name in chosen)}")
        return make_picture(np.dstack(planes), path, alpha=None, notes=notes)
    if others := [each for each in available if each not in chosen]:
        layers = {
            n.rpartition(".")[0] or (n if p == part else headers[p]["name"]) for p, n in others
        }
        notes.append(f"the other layers and channels are left out: {', '.join(sorted(layers))}")
    # The format asks for no adaptation to its white, unless the file names a neutral.
    xy, is_absolute = header.get("chromaticities"), "adoptedNeutral" not in header
    profile = LINEAR._replace(xy=tuple(xy), is_absolute=is_absolute) if xy else None
    how: Any = {"alpha": "premultiplied", "profile": profile, "linear": True, "notes": notes}
    return make_picture(planes[0], path, **how)


def _colour_channels(channels: list[_Channel], parts: list[str], path: Path) -> list[_Channel]:
    """R, G, B or Y, and A, of the main layer. Depth, normals and other passes are left out."""
    reds = [(part, name[:-1]) for part, name in channels if re.fullmatch(r"(.+\.)?R", name)]
    layers = [(p, layer) for p, layer in reds if all((p, layer + c) in channels for c in "GB")]
    titles = {(part, layer): layer[:-1] or parts[part] for part, layer in layers}
    main = [each for each in layers if _MAIN_LAYERS.search(titles[each])]
    bare = sorted((each for each in layers if not each[1]), key=lambda each: each not in main)
    if not bare and len(main or layers) > 1:
        listed = ", ".join(titles[each] for each in main or layers)
        raise FileError(path, f"has several colour layers ({listed}); save one as its own file")
    greys = [(p, "") for p, name in channels if name == "Y" and (p, "X") not in channels]
    for part, layer in bare or main or layers or greys:
        wanted = [(part, layer + letter) for letter in ("RGBA" if layers else "YA")]
        return [each for each in wanted if each in channels]
    return []


def _in_window(pixels: np.ndarray, stored: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """Writers store only the box that is not empty, or a margin beyond the picture."""
    if np.array_equal(stored, shown):
        return pixels
    canvas = np.zeros((*(shown[1] - shown[0] + 1), pixels.shape[-1]), pixels.dtype)
    first = np.maximum(stored[0], shown[0])
    end = np.maximum(np.minimum(stored[1], shown[1]) + 1, first)
    source, target = (tuple(map(slice, first - box[0], end - box[0])) for box in (stored, shown))
    canvas[target] = pixels[source]
    return canvas
