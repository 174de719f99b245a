"""Put decoded samples in the one layout, upright."""

import struct
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .picture import Alpha, FileError, Picture, Profile

_ORIENTATION_TAG = 274
TURNED = "the pixels are turned upright, as a tag asks"
FURTHER = "pictures besides the main one, such as a preview, mask or gain map, are left out"


def make_picture(
    pixels: Any,
    path: Path,
    *,
    depth: int | None = None,
    alpha: Alpha | None = "straight",
    orientation: int | None = None,
    frames: bool = False,
    pages: bool = False,
    profile: Profile | None = None,
    linear: bool = False,
    notes: Iterable[str] = (),
    is_alpha_guessed: bool = False,
) -> Picture:
    """Wrap ``[frames,] [pages,] y, x [, channel]`` samples, turned by their EXIF orientation.

    `depth` defaults to the whole of an unsigned dtype. `alpha` says what a second or fourth
    channel is, if it is the last. Nothing is copied.
    """
    if pixels.ndim == 2 + frames + pages:
        pixels = pixels[..., None]
    pixels = turned(pixels, orientation, frames + pages)
    channels = pixels.shape[-1]
    alpha = alpha if channels in (2, 4) else None
    bit_depth = (depth or 8 * pixels.itemsize) if pixels.dtype.kind in "bu" else None
    grey_or_rgb = channels - bool(alpha) in (1, 3) and not pages
    return Picture(
        pixels[..., 0] if channels == 1 else pixels,
        str(path),
        channel_axis=None if channels == 1 else pixels.ndim - 1,
        batch_axis=0 if frames else None,
        stack_axis=int(frames) if pages else None,
        alpha=alpha,
        bit_depth=bit_depth,
        axes_declared=True,
        for_viewing=grey_or_rgb and (linear or (bit_depth is not None and bit_depth <= 16)),
        profile=profile or None,
        linear=linear,
        is_alpha_guessed=is_alpha_guessed,
        notes=(*notes, *[TURNED] * (orientation in range(2, 9))),
    )


def arranged(samples: Any, axes: str, path: Path) -> tuple[Any, bool, int]:
    """Reorder axes with OME's names to frames, pages, rows, columns and one axis of channels.

    Those of length 1 go. Also return whether there are frames, and how many axes are pages.
    """
    if "Y" not in axes or "X" not in axes:
        raise FileError(path, f"is not a picture: its axes are {axes}")
    rank = {"T": 0, "Y": 2, "X": 3, "C": 4, "S": 5}
    order = sorted(range(len(axes)), key=lambda i: rank.get(axes[i], 1))
    kept = [i for i in order if axes[i] in "YX" or (samples.shape[i] > 1 and axes[i] not in "CS")]
    frames = axes[kept[0]] == "T"
    shape = [samples.shape[i] for i in kept]
    return samples.transpose(order).reshape(*shape, -1), frames, len(kept) - 2 - frames


def without_unused_alpha(picture: Picture) -> Picture:
    """Writers of BMP and TGA pad pixels with zeros, which viewers do not take for transparency."""
    if picture.alpha and not picture.pixels[..., -1].any():
        note = "alpha that is zero throughout is taken for padding"
        return picture.changed(note, pixels=picture.pixels[..., :-1], alpha=None)
    return picture


def turned(pixels: Any, orientation: int | None, first: int = 0) -> Any:
    """Return an upright view of samples whose rows and columns are the axes from `first` on."""
    before, flipped = (slice(None),) * first, slice(None, None, -1)
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(first, first + 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[*before, :, flipped]
    return pixels[*before, flipped] if orientation in (3, 4, 7, 8) else pixels


def exif_orientation(exif: bytes | None) -> int | None:
    """As in viewers, EXIF that is missing or garbled leaves the picture as stored."""
    if exif:
        from PIL import Image

        with suppress(SyntaxError, struct.error):
            tags = Image.Exif()
            tags.load(exif)
            return tags.get(_ORIENTATION_TAG)
    return None
