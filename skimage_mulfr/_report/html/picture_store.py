"""Where scene sets are kept: inside the page as far as they fit, or all of them in a folder."""

import base64
import json
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from ..results import PairReader
from .pair_order import PairOrder
from .scenes import NEIGHBOUR_CLOSE_UP, SceneSet

# The pictures of one file take at most this, so that it is easy to send and quick to open.
PAGE_BYTES = 20_000_000
# It shows every failure that fits, but no more than this many other pairs.
PAGE_PASSES = 100

# What a pixel of a photograph costs, as PNG in Base64, for its output and a share of the rest.
_BYTES_PER_PIXEL = 3
_SMALLEST_CLOSE_UP = 448**2


class _Full(Exception):
    """The page has no room for another picture."""


def scene_sets_in_page(
    pairs: PairOrder, pair_reader: PairReader, workers: int
) -> dict[int, SceneSet]:
    """Return scene sets by picture: of the failures, then of their neighbours and the worst."""
    wanted = min(len(pairs.order), len(pairs.failed) + PAGE_PASSES)
    area = PAGE_BYTES / _BYTES_PER_PIXEL / max(1, wanted)
    # How well pictures compress is known only by trying. Smaller close-ups beat missing ones.
    while True:
        scene_sets, all_fit = _fill_page(pairs, pair_reader, workers, max(area, _SMALLEST_CLOSE_UP))
        if all_fit or area <= _SMALLEST_CLOSE_UP:
            return scene_sets
        area /= 3


def _fill_page(
    pairs: PairOrder, pair_reader: PairReader, workers: int, area: float
) -> tuple[dict[int, SceneSet], bool]:
    room = PAGE_BYTES
    scene_sets: dict[int, SceneSet] = {}

    def keep(name: str, content: bytes) -> str:
        nonlocal room
        url = _data_url(name, content)
        # Its name and place are written too, which counts when pictures are tiny.
        if (room := room - len(url) - 200) < 0:
            raise _Full
        return url

    # Neighbouring slices leave room for the pictures of every pair, or else half of the page.
    reserve = min(
        PAGE_BYTES / 2, 2 * _BYTES_PER_PIXEL * _SMALLEST_CLOSE_UP * (1 + len(pairs.order))
    )

    def scene_set(picture: int) -> SceneSet:
        new = SceneSet(
            pair_reader, keep, workers, area, lambda: NEIGHBOUR_CLOSE_UP * (room > reserve)
        )
        return scene_sets.setdefault(picture, new)

    failed = set(pairs.failed)
    home = {i: picture for picture, own in enumerate(pairs.pictures) for i in own if i in failed}
    with suppress(_Full):
        for index in pairs.failed:
            scene_set(home[index]).add(index)
        passes = PAGE_PASSES
        for picture, own in enumerate(pairs.pictures):
            others = [index for index in own if index not in failed][:passes]
            passes -= len(others)
            for index in others:
                scene_set(picture).add(index)
            if picture in scene_sets:
                scene_sets[picture].complete()
    return scene_sets, room >= 0


def _data_url(name: str, content: bytes) -> str:
    suffix = Path(name).suffix[1:]
    kind = "application/octet-stream" if suffix == "bin" else f"image/{suffix}"
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def scene_sets_in_folder(
    pairs: PairOrder, pair_reader: PairReader, folder: Path, workers: int
) -> None:
    """Write every scene set. Each thread holds one pair at a time."""

    def write(picture: int, indices: list[int]) -> None:
        own = folder / str(picture)
        own.mkdir()

        def keep(name: str, content: bytes) -> str:
            # A page on file:// may show pictures and run scripts, but can read no data.
            if name.endswith(".bin"):
                content = f"receive({json.dumps(_data_url(name, content))});\n".encode()
                name += ".js"
            (own / name).write_bytes(content)
            return f"{folder.name}/{picture}/{name}"

        scene_set = SceneSet(pair_reader, keep, max(workers // len(pairs.pictures), 1))
        for index in indices:
            scene_set.add(index)
        scene_set.complete()
        script = f"receive({json.dumps(scene_set.describe())});\n"
        (own / "scenes.js").write_text(script, encoding="ascii")

    pool = ThreadPoolExecutor(workers, "skimage-mulfr-report")
    pending: deque[Future[None]] = deque()
    try:
        for task in enumerate(pairs.pictures):
            pending.append(pool.submit(write, *task))
            if len(pending) > 4 * workers:
                pending.popleft().result()
        for future in pending:
            future.result()
    finally:
        pool.shutdown(cancel_futures=True)
