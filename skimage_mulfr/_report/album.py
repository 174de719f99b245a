"""The viewer's pictures of one reference and its outputs.

An album has scenes. A scene is one frame, plane and region, in which outputs can be flipped in
place. A still picture that is stored whole needs just one; in a video, each output's worst frame
is a scene. Each output has a layer in a scene: reference, output and map, as lossless tiles.
"""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import product

import numpy as np
from PIL import Image

from .pictures import Plane, Region, Slice, encode, worst_slice
from .results import Entry, Evidence, Witness
from .text import printable

TILE = 1024
PREVIEW = 800

# So many scenes show every output. Later ones show only those whose worst place they are, or the
# cost would grow with the square of the number of methods.
FULL_SCENES = 3

# Keeps a file of this name and content, and returns its URL.
Keep = Callable[[str, bytes], str]


@dataclass
class Scene:
    """One place in a picture, and the layers of the rows that are shown there."""

    frame: int | None
    part: Slice
    region: Region
    shape: tuple[int, ...]
    layers: dict[int, Entry] = field(default_factory=dict)

    def holds(self, point: Sequence[int] | None) -> bool:
        """Return whether a point lies well inside the region, or where the picture ends."""
        for at, span, length in zip(point or (), self.region, self.shape, strict=False):
            margin = (span.stop - span.start) // 8
            if not span.start + margin * (span.start > 0) <= at:
                return False
            if not at < span.stop - margin * (span.stop < length):
                return False
        return True

    def describe(self) -> Entry:
        """Return what the viewer needs."""
        (rows, columns), (plane, channel) = self.region, self.part
        places = {"frame": self.frame, "plane": ", ".join(map(str, plane)), "channel": channel}
        return {
            "name": ", ".join(f"{k} {at}" for k, at in places.items() if at not in (None, "")),
            "size": self.shape[::-1],
            "region": [columns.start, rows.start, columns.stop, rows.stop],
            "layers": self.layers,
        }


class Album:
    """Collects scenes. Of a picture larger than `area` pixels, the worst part gets tiles."""

    def __init__(self, witness: Witness, keep: Keep, area: float = math.inf) -> None:
        self._witness, self._keep, self._area = witness, keep, area
        self._scenes: list[Scene] = []
        self._urls: dict[str, str] = {}
        self._problems: dict[int, str] = {}
        # The scene that each row opens on.
        self.homes: dict[int, int] = {}

    def add(self, index: int) -> None:
        """Show a row at its worst."""
        with self._noting_problems(index):
            for frame, reason in self._witness.frames_to_show(index).items():
                pair = self._witness.evidence(index, frame)
                part = worst_slice(pair)
                plane = Plane(pair, part)
                point = plane.worst_point()
                place = frame, part, plane.shape
                alike = (s for s in self._scenes if (s.frame, s.part, s.shape) == place)
                fresh = Scene(frame, part, plane.around(point, self._area), plane.shape)
                scene = next((s for s in alike if s.holds(point)), fresh)
                layer = self._layer(pair, plane, scene)
                scene.layers[index] = layer | {"reason": reason or "worst"}
                if scene is fresh:
                    self._scenes.append(scene)
                self.homes.setdefault(index, self._scenes.index(scene))

    def complete(self) -> None:
        """Show the rows in each other's scenes too."""
        for index, scene in product(self.homes, self._scenes[:FULL_SCENES]):
            if index not in scene.layers:
                with self._noting_problems(index):
                    pair = self._witness.evidence(index, scene.frame)
                    if (plane := Plane(pair, scene.part)).shape == scene.shape:
                        scene.layers[index] = self._layer(pair, plane, scene)

    def describe(self) -> Entry:
        """Return what the viewer needs."""
        scenes = [scene.describe() for scene in self._scenes]
        return {
            "scenes": scenes,
            "homes": self.homes,
            "problems": self._problems,
            "urls": self._urls,
        }

    @contextmanager
    def _noting_problems(self, index: int) -> Iterator[None]:
        try:
            yield
        except (ValueError, MemoryError) as error:  # The file may have changed since it was scored.
            self._problems[index] = printable(error)

    def _layer(self, pair: Evidence, plane: Plane, scene: Scene) -> Entry:
        point, (black, white) = plane.worst_point(scene.region), plane.levels
        as_stored = (black, white) == (0, pair.data_range) and white == 255
        layer: Entry = {
            "worst": point and point[::-1],
            "levels": None if as_stored else [f"{black:.4g}", f"{white:.4g}"],
        }
        regions = list(product(*map(_tiles, scene.region)))
        is_whole = regions == [tuple(slice(0, length) for length in plane.shape)]
        for name, cut in {
            "ref": plane.reference,
            "dist": plane.output,
            "map": plane.damage,
        }.items():
            tiles = [
                [x.start, y.start, x.stop, y.stop, self._file(cut((y, x)))] for y, x in regions
            ]
            # Skipping rows first keeps the cost of a huge scan down; Pillow filters the rest.
            sample = plane.sample(PREVIEW * (2 if name == "map" else 4))
            preview = None if is_whole else self._file(cut(sample), is_preview=True)
            layer[name] = {"tiles": tiles, "preview": preview}
        return layer

    def _file(self, pixels: np.ndarray, is_preview: bool = False) -> str:
        """Keep a picture and return its name. Equal ones, as references are, are kept once."""
        digest = hashlib.sha256(str(pixels.shape).encode())
        digest.update(pixels.data)
        suffix = ".webp" if is_preview else ".png"
        name = digest.hexdigest()[:16] + suffix
        if name not in self._urls:
            image, options = Image.fromarray(pixels), {"compress_level": 3}
            if is_preview:
                image.thumbnail((PREVIEW, PREVIEW))
                options = {"quality": 85, "method": 2}
            self._urls[name] = self._keep(name, encode(image, suffix, **options))
        return name


def _tiles(span: slice) -> list[slice]:
    return [slice(at, min(at + TILE, span.stop)) for at in range(span.start, span.stop, TILE)]
