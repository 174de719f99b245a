"""Readers for OpenEXR and Radiance, which hold linear light."""

import math
import re
from io import BytesIO
from pathlib import Path

import numpy as np

from .layout import make_picture
from .picture import FileError, Picture, check_size
from .profiles import LINEAR

# What renderers call the finished picture among their layers, in lower case.
_MAIN_LAYERS = ("combined", "beauty", "rgba", "rgb")


def read_radiance(path: Path, max_pixels: int) -> Picture:
    import imagecodecs

    data = path.read_bytes()
    size = re.search(rb"\n\n(\S+) (\d+) (\S+) (\d+)\n", data)
    if size is None:
        raise EOFError("the header ends early")
    if b"rle_xyze" in data[: size.start()] or (size[1], size[3]) != (b"-Y", b"+X"):
        raise FileError(path, "holds XYZ, or rows in an unusual order, which is not supported")
    height, width = int(size[2]), int(size[4])
    check_size(path, height * width, max_pixels)
    # The decoder stumbles on some lines that headers may have, so it gets a plain one.
    plain = b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe" + data[size.start() :]
    return make_picture(imagecodecs.rgbe_decode(plain), path, linear=True)


def read_exr(path: Path, max_pixels: int) -> Picture:
    """The colours and alpha of the first part. Without colours, its channels are measurements."""
    import Imath
    import OpenEXR

    data = path.read_bytes()
    header = OpenEXR.File(BytesIO(data), header_only=True).header()
    stored, shown = (np.array(header[key], int)[:, ::-1] for key in ("dataWindow", "displayWindow"))
    for first, last in (stored, shown):
        check_size(path, math.prod((last - first + 1).tolist()), max_pixels)
    subsampled = any(c.xSampling * c.ySampling > 1 for c in header["channels"])
    if subsampled or "deep" in str(header.get("type")):
        raise FileError(path, "has deep or subsampled pixels, which are not supported")
    available = sorted(channel.name for channel in header["channels"])
    names = _colour_channels(available, path)
    # `File` would decode every layer, and report damage on standard output, among the results.
    file, kind = OpenEXR.InputFile(BytesIO(data)), Imath.PixelType(Imath.PixelType.FLOAT)
    planes = [np.frombuffer(plane, np.float32) for plane in file.channels(names or available, kind)]
    pixels = np.stack(planes, axis=-1).reshape(*(stored[1] - stored[0] + 1), -1)
    pixels = _in_window(pixels, stored, shown)
    if not names:
        return make_picture(pixels, path, alpha=None)
    xy = header.get("chromaticities")
    profile = LINEAR._replace(xy=tuple(xy)) if xy else None
    return make_picture(pixels, path, alpha="premultiplied", profile=profile, linear=True)


def _colour_channels(names: list[str], path: Path) -> list[str]:
    """R, G, B or Y, and A, of the main layer. Depth, normals and other passes are left out."""
    layers = [n[:-1] for n in names if re.fullmatch(r"(.+\.)?R", n) and f"{n[:-1]}G" in names]
    main = [layer for layer in layers if layer.lower().split(".")[-2:][0] in _MAIN_LAYERS]
    if "" in layers or len(main or layers) == 1:
        layer = "" if "" in layers else (main or layers)[0]
        wanted = [layer + letter for letter in "RGBA"]
        return [name for name in wanted if name in names] if wanted[2] in names else []
    if layers:
        listed = ", ".join(layer[:-1] for layer in main or layers)
        raise FileError(path, f"has several colour layers ({listed}); save one as its own file")
    return [name for name in "YA" if name in names] if "Y" in names and "X" not in names else []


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
