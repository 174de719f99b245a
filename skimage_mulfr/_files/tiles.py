"""Present the tiled pages of a TIFF as a Dask array.

Each task opens the file and decodes whole tiles. So no handle outlives a task, tasks can run
in other processes, and tifffile's Zarr store, which fails on part of a tile in some releases,
is not needed.
"""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from .picture import blame

_BLOCK_SIDE = 2048


def lazy_pages(path: Path, pages: list[Any]) -> Any:
    """An array of shape (pages, planes, rows, columns, interleaved samples)."""
    import dask.array as da

    page = pages[0].keyframe
    planes, _, *shape = page.shaped
    sides = [tile * max(1, _BLOCK_SIDE // tile) for tile in (page.tilelength, page.tilewidth)]
    chunks = da.core.normalize_chunks((1, -1, *sides, -1), (len(pages), planes, *shape))
    return da.map_blocks(
        _read_block,
        path=str(path.absolute()),
        offsets=np.array([p.offset for p in pages]),
        # Part of the tasks' names, so that a rewritten file is not taken from a cluster's memory.
        version=path.stat().st_mtime_ns,
        chunks=chunks,
        meta=np.empty((0,) * len(chunks), page.dtype),
    )


def _read_block(path: str, offsets: np.ndarray, version: int, block_info: Any) -> np.ndarray:
    import tifffile

    (index, _), (_, planes), (top, bottom), (left, right), _ = block_info[None]["array-location"]
    with blame(path, "a tile is damaged"), tifffile.TiffFile(path) as tiff:
        tiff.filehandle.seek(int(offsets[index]))
        page = tifffile.TiffPage(tiff, index=index)
        block = np.full(block_info[None]["chunk-shape"], page.nodata, page.dtype)
        height, width = page.tilelength, page.tilewidth
        down, across = -(-page.imagelength // height), -(-page.imagewidth // width)
        corners = product(range(planes), range(top, bottom, height), range(left, right, width))
        for plane, y, x in corners:
            number = (plane * down + y // height) * across + x // width
            tiff.filehandle.seek(page.dataoffsets[number])
            data = tiff.filehandle.read(page.databytecounts[number])
            tile = page.decode(data or None, number, jpegtables=page.jpegtables)[0]
            if tile is not None:  # Sparse files leave empty tiles out.
                target = block[0, plane, y - top :, x - left :][:height, :width]
                target[...] = tile[0, : target.shape[0], : target.shape[1]]
    return block
