"""The viewer's pictures of one reference and its outputs.

A scene set has scenes. A scene is one frame, plane and region, in which outputs can be flipped in
place. A still picture that is stored whole needs just one; in a video, each output's worst frame
is a scene. Each output has a layer in a scene. A layer has slices: that of the scene, then the
planes and channels to which the reader can step. A slice is reference, output and map, as lossless
tiles.
"""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import batched, product

from ..._backends.simd.threads import map_tasks
from ..pictures.encoding import PREVIEW, encode_preview, encode_tile
from ..pictures.planes import Plane, Region, Slice, worst_slice
from ..results import Entry, PairReader
from ..text import printable

TILE = 1024
# Other planes and channels have their values, which are most of their size, over so many pixels.
NEIGHBOUR_CLOSE_UP = 256**2
# So many pictures are made side by side, and held until they are kept.
_AT_ONCE = 24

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
    point: tuple[int, int] | None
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
        return {"frame": self.frame, "size": self.shape[::-1], "layers": self.layers}


class SceneSet:
    """Collects scenes. Of a picture larger than `area` pixels, the worst part gets tiles.

    While `spare` returns a number of pixels, a scene also gets neighbouring slices of that size,
    and the values from which the reader can set black and white.
    """

    def __init__(
        self,
        pair_reader: PairReader,
        keep: Keep,
        workers: int,
        area: float = math.inf,
        spare: Callable[[], int] = lambda: TILE**2,
    ) -> None:
        self._pair_reader, self._keep, self._area, self._spare = pair_reader, keep, area, spare
        self._workers = workers
        self._scenes: list[Scene] = []
        self._urls: dict[str, str] = {}
        self._problems: dict[int, str] = {}
        # The scene that each row opens on.
        self.homes: dict[int, int] = {}

    def add(self, index: int) -> None:
        """Show a row at its worst."""
        with self._noting_problems(index):
            for frame, reason in self._pair_reader.frames_to_show(index).items():
                pair = self._pair_reader.shown_pair(index, frame)
                plane = Plane(pair, part := worst_slice(pair))
                point = plane.worst_point()
                place = frame, part, plane.shape
                alike = (s for s in self._scenes if (s.frame, s.part, s.shape) == place)
                fresh = Scene(frame, part, point, plane.around(point, self._area), plane.shape)
                scene = next((s for s in alike if s.holds(point)), fresh)
                layer = self._layer(plane, scene)
                scene.layers[index] = layer | {"reason": reason or "worst"}
                if scene is fresh:
                    self._scenes.append(scene)
                self.homes.setdefault(index, self._scenes.index(scene))

    def complete(self) -> None:
        """Show the rows in each other's scenes too."""
        for index, scene in product(self.homes, self._scenes[:FULL_SCENES]):
            if index not in scene.layers:
                with self._noting_problems(index):
                    pair = self._pair_reader.shown_pair(index, scene.frame)
                    if (plane := Plane(pair, scene.part)).shape == scene.shape:
                        scene.layers[index] = self._layer(plane, scene)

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

    def _layer(self, plane: Plane, scene: Scene) -> Entry:
        slices = [self._slice(plane, scene.region, scene, TILE**2)]
        for other in plane.neighbours():
            if area := self._spare():
                region = other.around(scene.point, area)
                slices.append(self._slice(other, region, scene, NEIGHBOUR_CLOSE_UP))
        return {"slices": slices}

    def _slice(self, plane: Plane, region: Region, scene: Scene, most_values: int) -> Entry:
        point = plane.worst_point(region)
        found: Entry = {
            "plane": plane.index,
            "channel": plane.part.channel,
            "corner": plane.corner[::-1],
            "box": _box(region),
            "worst": point and point[::-1],
            "levels": plane.levels,
            "isAsStored": plane.is_as_stored,
            **self._pictures(plane, region),
        }
        if self._spare():
            area = min(most_values, math.prod(span.stop - span.start for span in region))
            part = plane.around(scene.point, area)
            for name, content in zip(("ref", "dist"), plane.values(part), strict=False):
                found[name]["values"] = [*_box(part), self._kept(_name(content, ".bin"), content)]
        return found

    def _pictures(self, plane: Plane, region: Region) -> Entry:
        """Keep the tiles of reference, output and map, and previews unless one tile is all."""
        tiles = list(product(*map(_tiles, region)))
        is_whole = tiles == [tuple(slice(0, length) for length in plane.shape)]
        cuts = {"ref": plane.reference, "dist": plane.output, "map": plane.damage}

        def make(task: tuple[tuple[slice, ...] | None, str]) -> tuple[str, bytes]:
            tile, name = task
            if tile is None:
                # Skipping rows first keeps the cost of a huge scan down; Pillow filters the rest.
                sample = plane.sample(PREVIEW * (2 if name == "map" else 4))
                content, suffix = encode_preview(cuts[name](sample))
                return _name(content, suffix), content
            pixels = cuts[name]((tile[0], tile[1]))
            file = _name(str(pixels.shape).encode() + pixels.data, ".png")
            return file, b"" if file in self._urls else encode_tile(pixels)

        found: Entry = {name: {"tiles": [], "preview": None} for name in cuts}
        for tasks in batched(
            product(tiles + [None] * (not is_whole), cuts), _AT_ONCE, strict=False
        ):
            for (tile, name), file in zip(
                tasks, map_tasks(make, tasks, self._workers), strict=True
            ):
                if tile is None:
                    found[name]["preview"] = self._kept(*file)
                else:
                    found[name]["tiles"].append([*_box(tile), self._kept(*file)])
        return found

    def _kept(self, name: str, content: bytes) -> str:
        """Keep a file and return its name. Equal ones, as references are, are kept once."""
        if name not in self._urls:
            self._urls[name] = self._keep(name, content)
        return name


def _name(content: bytes, suffix: str) -> str:
    return hashlib.sha256(content).hexdigest()[:16] + suffix


def _box(region: Region) -> list[int]:
    rows, columns = region
    return [columns.start, rows.start, columns.stop, rows.stop]


def _tiles(span: slice) -> list[slice]:
    return [slice(at, min(at + TILE, span.stop)) for at in range(span.start, span.stop, TILE)]
