"""Damage maps as files of their own."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from ..output import folder_place, sealed, write_whole
from ..results import PairReader
from .encoding import encode
from .planes import Plane, worst_slice

# A larger map skips pixels, as no viewer would open it.
MAP_PIXELS = 2**26

_MAP_FORMATS = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp")


def map_paths(target: Path, names: Sequence[str]) -> list[Path]:
    """Return where the map of each named output goes: to the picture `target`, or that folder."""
    if not target.suffix or target.is_dir():
        target, digits = folder_place(target), len(str(len(names)))
        return [target / f"{n:0{digits}}-{Path(name).stem}.png" for n, name in enumerate(names, 1)]
    if target.suffix.lower() not in _MAP_FORMATS:
        raise ValueError(f"{target}: a map's name must end in one of {' '.join(_MAP_FORMATS)}.")
    if len(names) > 1:
        raise ValueError(f"{target}: there are {len(names)} pairs, so name a folder for the maps.")
    return [target] * len(names)


def write_map(pair_reader: PairReader, index: int, path: Path) -> None:
    """Write the map of one row's worst frame, at the size of its pictures."""
    *_, worst = pair_reader.frames_to_show(index)
    pair = pair_reader.shown_pair(index, worst)
    plane = Plane(pair, worst_slice(pair))
    step = math.ceil(math.sqrt(math.prod(plane.shape) / MAP_PIXELS))
    image = Image.fromarray(plane.damage(np.s_[::step, ::step]))
    write_whole(path, sealed(encode(image, path.suffix)))
