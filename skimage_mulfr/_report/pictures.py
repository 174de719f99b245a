"""Reference, output and damage map as pictures."""

import io
import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import to_hex
from PIL import Image
from scipy import ndimage

from .damage import COLOUR_MAP, TICKS, colour_scale, coloured, worst_plane
from .output import write_whole
from .results import Evidence, Inspect

# Rows and columns of a plane.
Region = tuple[slice, slice]

# Larger pictures are reduced to this size, and get a close-up, as reducing hides damage.
PANEL = 560
CLOSE_UP = (200, 360)

# A larger map skips pixels, as no viewer would open it.
MAP_PIXELS = 2**26

_MAP_FORMATS = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp")


def scale_legend() -> dict[str, Any]:
    """Return the map's colours from intact to damaged, and where its ticks lie."""
    colours = [to_hex(COLOUR_MAP(position)) for position in np.linspace(1, 0, 17)]
    return {"colours": colours, "ticks": [(t, 1 - float(colour_scale()(t))) for t in TICKS]}


def side_by_side(frame: Evidence) -> list[dict[str, Any]]:
    """Return views of a pair, each with three PNG panels. Only the pixels shown are loaded."""
    local, slab = worst_plane(frame.window_map, 0)
    shape, window = _in_plane(frame.ref.shape[1:]), _in_plane(frame.window)
    rows, columns = _worst_region(local, window, shape)
    plane = _worst_in_slab(frame, slab, (rows, columns))

    # Skipping rows first keeps the cost of a huge scan down; Pillow filters the rest.
    step = max(1, max(shape) // (4 * PANEL))
    regions = [(np.s_[::step, ::step], f", plane {', '.join(map(str, plane))}" if plane else "")]
    if max(shape) > PANEL:
        regions.append(((rows, columns), f", close up from x={columns.start}, y={rows.start}"))

    shown = _cut(frame.ref, plane, regions[0][0])
    if frame.mask is not None:
        shown = shown[_cut(frame.mask, plane, regions[0][0])[..., 0] != 0]
    black, white = _levels(shown[np.isfinite(shown)], frame.data_range)
    stretched = (black, white) != (0, frame.data_range)
    levels = f", shown {black:.4g} to {white:.4g}" if stretched else ""

    views = []
    for region, note in regions:
        ref, dist = (_to_bytes(_cut(image, plane, region), black, white) for image in frame[:2])
        panels = {
            f"Reference{note}{levels}": _png(ref),
            f"Output{note}{levels}": _png(dist),
            f"Damage{note}": _png(_damage(local, frame, region)),
        }
        views.append({"panels": panels, "small": max(shape) < PANEL // 3})
    return views


def _worst_in_slab(frame: Evidence, slab: Sequence[int], region: Region) -> tuple[int, ...]:
    """Of the planes that one layer of windows spans, the one that differs most in `region`."""

    def error(plane: tuple[int, ...]) -> float:
        ref, dist = (_cut(image, plane, region) for image in (frame.ref, frame.dist))
        valid = True if frame.mask is None else _cut(frame.mask, plane, region) != 0
        with np.errstate(all="ignore"):  # Pixels that are left out may hold anything.
            return float(np.nansum((ref.astype(float) - dist) ** 2, where=valid))

    spans = zip(slab, frame.window, frame.ref.shape[1:], strict=False)
    return max(product(*(range(n)[i * size :][:size] for i, size, n in spans)), key=error)


def _in_plane(sizes: Sequence[int]) -> tuple[int, ...]:
    """The sizes down and across. A signal is a picture of one row."""
    return (1, *sizes)[-2:]


def _damage(local: np.ndarray, frame: Evidence, region: Region) -> np.ndarray:
    """The colours of a region of pixels, from the scores of their windows."""
    shape, window = _in_plane(frame.ref.shape[1:]), _in_plane(frame.window)
    rows, columns = (
        np.unique(np.arange(n)[part] // size, return_inverse=True)
        for n, part, size in zip(shape, region, window, strict=True)
    )
    colours = coloured(local[np.ix_(rows[0], columns[0])])
    return colours.take(rows[1], axis=0).take(columns[1], axis=1)


def _cut(image: Any, plane: tuple[int, ...], region: Region) -> np.ndarray:
    """Part of one plane as (row, column, channel), with one or three channels."""
    index = (*plane, *region)[1 - image.ndim :]
    pixels = np.moveaxis(np.asarray(image[:3, *index]), 0, -1)
    pixels = pixels.reshape(-1, *pixels.shape[-2:])
    return pixels[..., [0, 1, 0]] if pixels.shape[-1] == 2 else pixels


def _levels(valid: np.ndarray, data_range: float) -> tuple[float, float]:
    """Black and white, the same for both images so that a shift or a gain shows."""
    low, high = (float(valid.min()), float(valid.max())) if valid.size else (0.0, 0.0)
    if low >= 0 and data_range / 4 <= high <= data_range:
        return 0.0, data_range
    return low, high if high > low else low + data_range


def _to_bytes(pixels: np.ndarray, black: float, white: float) -> np.ndarray:
    scaled = np.nan_to_num(np.clip((pixels.astype(float) - black) / (white - black), 0, 1))
    rounded = np.rint(255 * scaled).astype(np.uint8)
    return rounded[..., 0] if rounded.shape[-1] == 1 else rounded


def _worst_region(local: np.ndarray, window: Sequence[int], shape: Sequence[int]) -> Region:
    """The pixels of a close-up around the patch of windows with most damage."""
    patch = [max(1, size // (2 * side)) for size, side in zip(CLOSE_UP, window, strict=True)]
    damage = ndimage.uniform_filter(np.nan_to_num(1 - local), patch, mode="constant")
    centre = np.unravel_index(damage.argmax(), damage.shape)
    region = []
    for cell, side, size, length in zip(centre, window, CLOSE_UP, shape, strict=True):
        start = max(0, min(int(cell) * side + (side - size) // 2, length - size))
        region.append(slice(start, start + size))
    return region[0], region[1]


def _png(pixels: np.ndarray) -> bytes:
    """Lossless, so that the report adds no damage of its own."""
    image = Image.fromarray(pixels)
    image.thumbnail((PANEL, PANEL))
    return _encode(image, ".png")


def _encode(image: Image.Image, suffix: str) -> bytes:
    file = io.BytesIO()
    image.save(file, Image.registered_extensions()[suffix.lower()])
    return file.getvalue()


def map_paths(target: Path, names: Sequence[str]) -> list[Path]:
    """Return where the map of each named output goes: to the picture `target`, or that folder."""
    if not target.suffix or target.is_dir():
        digits = len(str(len(names)))
        return [target / f"{n:0{digits}}-{Path(name).stem}.png" for n, name in enumerate(names, 1)]
    if target.suffix.lower() not in _MAP_FORMATS:
        raise ValueError(f"{target}: a map's name must end in one of {' '.join(_MAP_FORMATS)}.")
    if len(names) > 1:
        raise ValueError(f"{target}: there are {len(names)} pairs, so name a folder for the maps.")
    return [target] * len(names)


def write_map(inspect: Inspect, index: int, path: Path) -> None:
    """Write the map of one row at the size of its pictures."""
    frame = inspect(index)
    local, _ = worst_plane(frame.window_map, 0)
    step = math.ceil(math.sqrt(math.prod(_in_plane(frame.ref.shape[1:])) / MAP_PIXELS))
    colours = _damage(local, frame, np.s_[::step, ::step])
    write_whole(path, _encode(Image.fromarray(colours), path.suffix))
