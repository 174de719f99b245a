"""Reference, output and damage map as pictures."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import to_hex
from PIL import Image

from .._pipeline.load import Frame
from .._pipeline.plan import Pair
from .damage import COLOUR_MAP, TICKS, colour_scale, coloured, worst_plane
from .output import write_whole

if TYPE_CHECKING:
    from .._pipeline.evaluation import Evaluation

# Larger pictures are reduced to this size, and get a close-up, as reducing hides damage.
PANEL = 560
CLOSE_UP = (200, 360)

_MAP_FORMATS = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp")


def scale_legend() -> dict[str, Any]:
    """Return the map's colours from intact to damaged, and where its ticks lie."""
    colours = [to_hex(COLOUR_MAP(position)) for position in np.linspace(1, 0, 17)]
    return {"colours": colours, "ticks": [(t, 1 - float(colour_scale()(t))) for t in TICKS]}


def side_by_side(frame: Frame, details: Any) -> list[dict[str, Any]]:
    """Return views of a pair, each with three PNG panels."""
    channel_axis = frame.options["channel_axis"]
    local, plane = worst_plane(details.map, channel_axis)
    ref, dist = (_plane(image, channel_axis, plane) for image in (frame.ref, frame.dist))
    black, white = _levels(ref[~np.isnan(local)], details.data_range)

    def view(region: Any, note: str) -> dict[str, Any]:
        panels = {
            "Reference": _to_bytes(ref[region], black, white),
            "Output": _to_bytes(dist[region], black, white),
            "Damage": coloured(local[region]),
        }
        small = max(local[region].shape) < PANEL // 3
        return {"panels": {k: _png(v) for k, v in panels.items()}, "note": note, "small": small}

    # Skipping rows first keeps the cost of a huge scan down; Pillow filters the rest.
    step = max(1, max(local.shape) // (4 * PANEL))
    views = [view(np.s_[::step, ::step], f", plane {', '.join(map(str, plane))}" if plane else "")]
    if max(local.shape) > PANEL:
        rows, columns = _worst_region(local)
        views.append(view((rows, columns), f", close up from x={columns.start}, y={rows.start}"))
    return views


def _plane(image: Any, channel_axis: int | None, plane: tuple[int, ...]) -> np.ndarray:
    """One plane as (row, column, channel), with one or three channels."""
    image = image[..., None] if channel_axis is None else np.moveaxis(image, channel_axis, -1)
    pixels = np.asarray(image[plane])
    pixels = pixels.reshape(-1, *pixels.shape[-2:])
    channels = pixels.shape[-1]
    return pixels[..., :3] if channels >= 3 else pixels[..., [0] if channels == 1 else [0, 1, 0]]


def _levels(valid: np.ndarray, data_range: float) -> tuple[float, float]:
    """Black and white, the same for both images so that a shift or a gain shows."""
    low, high = float(valid.min()), float(valid.max())
    if low >= 0 and data_range / 4 <= high <= data_range:
        return 0.0, data_range
    return low, high if high > low else low + data_range


def _to_bytes(pixels: np.ndarray, black: float, white: float) -> np.ndarray:
    scaled = np.nan_to_num(np.clip((pixels.astype(float) - black) / (white - black), 0, 1))
    rounded = np.rint(255 * scaled).astype(np.uint8)
    return rounded[..., 0] if rounded.shape[-1] == 1 else rounded


def _worst_region(local: np.ndarray) -> tuple[slice, slice]:
    """The close-up around the cell, of a coarse grid, with most damage."""
    damage = np.nan_to_num(1 - local)
    for axis, size in enumerate(CLOSE_UP):
        damage = np.add.reduceat(damage, np.arange(0, local.shape[axis], size // 4), axis)
    cell = np.unravel_index(damage.argmax(), damage.shape)
    region = []
    for index, size, length in zip(cell, CLOSE_UP, local.shape, strict=True):
        start = max(0, min(int((index - 1.5) * (size // 4)), length - size))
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


def map_paths(target: Path, pairs: Sequence[Pair]) -> dict[Pair, Path]:
    """Return where each pair's map goes: to the picture `target`, or into that folder."""
    if not target.suffix or target.is_dir():
        digits = len(str(len(pairs)))
        return {
            pair: target / f"{number:0{digits}}-{Path(pair.dist.name).stem}.png"
            for number, pair in enumerate(pairs, 1)
        }
    if target.suffix.lower() not in _MAP_FORMATS:
        raise ValueError(f"{target}: a map's name must end in one of {' '.join(_MAP_FORMATS)}.")
    if len(pairs) > 1:
        raise ValueError(f"{target}: there are {len(pairs)} pairs, so name a folder for the maps.")
    return dict.fromkeys(pairs, target)


def write_maps(evaluation: "Evaluation", paths: dict[Pair, Path]) -> None:
    """Write the map of each scored pair at the size of its pictures."""
    for index, pair in enumerate(evaluation._pairs):
        frame, details = evaluation._inspect(index)
        local, _ = worst_plane(details.map, frame.options["channel_axis"])
        write_whole(paths[pair], _encode(Image.fromarray(coloured(local)), paths[pair].suffix))
