"""Headers and 8-bit pixels through Pillow, which would cut deeper samples to 8 bits."""

from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from .colour_models import cmyk_to_rgb
from .layout import exif_orientation, make_picture
from .picture import Picture, check_size


def open_header(plugin: str, data: bytes | BytesIO, path: Path, max_pixels: int) -> Any:
    """A Pillow image that is not yet decoded, and is within the limit."""
    # `Image.open` would apply Pillow's own pixel limit, which only a global can change.
    kind = getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")
    image = kind(BytesIO(data) if isinstance(data, bytes) else data)
    check_size(path, image.width * image.height * getattr(image, "n_frames", 1), max_pixels)
    return image


def jpeg_image(header: Any, size: tuple[int, int], data: bytes) -> Any:
    """The JPEG in `data`, decoded as its `header` says, but at its true `size`."""
    from PIL import Image

    image = Image.frombytes(header.mode, size, data, "jpeg", header.tile[0].args)
    image.info = header.info
    return image


def declared(image: Any) -> dict[str, Any]:
    """The orientation and the profile, as keywords for `make_picture`."""
    info = image.info
    return {"orientation": exif_orientation(info.get("exif")), "profile": info.get("icc_profile")}


def decode(image: Any, path: Path) -> Picture:
    frames = getattr(image, "is_animated", False)
    if frames:
        pixels = np.empty((image.n_frames, image.height, image.width, 4), np.uint8)
        for index, frame in enumerate(pixels):
            image.seek(index)
            frame[...] = image.convert("RGBA")
    elif image.mode == "CMYK":
        pixels = cmyk_to_rgb(np.asarray(image), 255, image.info.pop("icc_profile", None))
    else:
        opaque = "L" if image.mode in ("1", "L") else "RGB"
        mode = "RGBA" if image.has_transparency_data else opaque
        pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    return make_picture(pixels, path, frames=frames, **declared(image))
