"""Where albums are kept: inside the page as far as they fit, or all of them in a folder."""

import base64
import json
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from .album import Album
from .lineup import Lineup
from .results import Witness

# The pictures of one file take at most this, so that it is easy to send and quick to open.
PAGE_BYTES = 20_000_000
# It shows every failure that fits, but no more than this many other pairs.
PAGE_PASSES = 100

# What a pixel of a photograph costs, as PNG in Base64, for its output and a share of the rest.
_BYTES_PER_PIXEL = 3
_SMALLEST_CLOSE_UP = 448**2


class _Full(Exception):
    """The page has no room for another picture."""


def albums_in_page(lineup: Lineup, witness: Witness) -> dict[int, Album]:
    """Return albums by picture: of the failures, then of their neighbours and the worst."""
    wanted = min(len(lineup.order), len(lineup.failed) + PAGE_PASSES)
    area = PAGE_BYTES / _BYTES_PER_PIXEL / max(1, wanted)
    # How well pictures compress is known only by trying. Smaller close-ups beat missing ones.
    while True:
        albums, all_fit = _fill_page(lineup, witness, max(area, _SMALLEST_CLOSE_UP))
        if all_fit or area <= _SMALLEST_CLOSE_UP:
            return albums
        area /= 3


def _fill_page(lineup: Lineup, witness: Witness, area: float) -> tuple[dict[int, Album], bool]:
    room = PAGE_BYTES
    albums: dict[int, Album] = {}

    def keep(name: str, content: bytes) -> str:
        nonlocal room
        url = f"data:image/{Path(name).suffix[1:]};base64,{base64.b64encode(content).decode()}"
        # Its name and place are written too, which counts when pictures are tiny.
        if (room := room - len(url) - 200) < 0:
            raise _Full
        return url

    def album(picture: int) -> Album:
        return albums.setdefault(picture, Album(witness, keep, area))

    failed = set(lineup.failed)
    home = {i: picture for picture, own in enumerate(lineup.pictures) for i in own if i in failed}
    with suppress(_Full):
        for index in lineup.failed:
            album(home[index]).add(index)
        passes = PAGE_PASSES
        for picture, own in enumerate(lineup.pictures):
            others = [index for index in own if index not in failed][:passes]
            passes -= len(others)
            for index in others:
                album(picture).add(index)
            if picture in albums:
                albums[picture].complete()
    return albums, room >= 0


def albums_in_folder(lineup: Lineup, witness: Witness, folder: Path, workers: int) -> None:
    """Write every album. Each thread holds one pair at a time."""

    def write(picture: int, indices: list[int]) -> None:
        own = folder / str(picture)
        own.mkdir()

        def keep(name: str, content: bytes) -> str:
            (own / name).write_bytes(content)
            return f"{folder.name}/{picture}/{name}"

        album = Album(witness, keep)
        for index in indices:
            album.add(index)
        album.complete()
        # A script, since a page on file:// may load those but not JSON.
        script = f"receiveAlbum({picture}, {json.dumps(album.describe())});\n"
        (own / "album.js").write_text(script, encoding="ascii")

    pool = ThreadPoolExecutor(workers, "skimage-mulfr-report")
    pending: deque[Future[None]] = deque()
    try:
        for task in enumerate(lineup.pictures):
            pending.append(pool.submit(write, *task))
            if len(pending) > 4 * workers:
                pending.popleft().result()
        for future in pending:
            future.result()
    finally:
        pool.shutdown(cancel_futures=True)
