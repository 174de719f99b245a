"""Open arrays without loading them: `.npy` by memory map, Zarr through Dask."""

import math
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .layout import arranged, make_picture
from .picture import FileError, Picture, StrPath, check_size, import_extra

_ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")

# Below this, loading an array costs less than a task graph would.
LARGE_BYTES = 256 * 2**20
_BAND_ROWS = 128


def in_chunks(array: Any, path: StrPath) -> Any:
    """Return a Dask array that reads `array` in place, or say how to get Dask."""
    import_extra("dask.array", "dask", path)
    from .._backends.dask_tiles import as_chunked

    return as_chunked(array)


def is_large(nbytes: int) -> bool:
    """Whether so much is better left on disk."""
    return nbytes > LARGE_BYTES


def computable(picture: Picture) -> Any:
    """The pixels as an array to do arithmetic on, which is lazy if they are on disk."""
    pixels = picture.pixels
    in_memory = isinstance(pixels, np.ndarray) and not isinstance(pixels, np.memmap)
    if in_memory or not is_large(4 * math.prod(pixels.shape)):  # The results are often float32.
        return np.asanyarray(pixels)
    if hasattr(pixels, "dask"):
        return pixels
    return in_chunks(pixels, picture.name)


def per_pixel(
    function: Callable[[np.ndarray], np.ndarray], samples: Any, channels: int, dtype: DTypeLike
) -> Any:
    """Map the last axis of `samples` to `channels` values, a part at a time, or lazily."""

    def typed(block: np.ndarray) -> np.ndarray:
        return function(block).astype(dtype, copy=False)

    if not isinstance(samples, np.ndarray):
        chunks, meta = (*samples.chunks[:-1], (channels,)), np.empty((0,) * samples.ndim, dtype)
        return samples.rechunk({-1: -1}).map_blocks(typed, chunks=chunks, meta=meta)
    result = np.empty((*samples.shape[:-1], channels), dtype)
    for top in range(0, samples.shape[-3], _BAND_ROWS):
        band = np.s_[..., top : top + _BAND_ROWS, :, :]
        result[band] = function(samples[band])
    return result


def is_zarr(path: StrPath) -> bool:
    """Whether `path` is a Zarr store, whatever its name."""
    return any(Path(path, marker).is_file() for marker in _ZARR_MARKERS)


def read_npy(path: Path, max_pixels: int) -> Picture:
    """Map a `.npy` file. It takes no memory of its own, so no limit applies."""
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        if "Python objects" in str(error):
            raise FileError(path, "holds pickled Python objects, which are never loaded") from error
        raise
    return _stored_array(from_disk(array, path), path)


def from_disk(mapped: np.ndarray, path: Path) -> Any:
    """Read a large memory map through Dask, so that not even its windows are all held at once."""
    return in_chunks(mapped, path) if is_large(mapped.nbytes) and find_spec("dask") else mapped


def read_zarr(path: Path, max_pixels: int) -> Picture:
    """Open a Zarr array, or OME-Zarr at full resolution. The limit applies to one chunk."""
    zarr = import_extra("zarr", "dask", path)
    array, axes = zarr.open(path, mode="r"), ""
    if isinstance(array, zarr.Group):
        tags = array.attrs.get("ome", array.attrs)
        if "bioformats2raw.layout" in tags and "1" not in array:  # It holds one series.
            return replace(read_zarr(path / "0", max_pixels), name=str(path))
        if "multiscales" not in tags:
            example = "".join(f", such as {path / name}" for name in sorted(array.keys())[:1])
            raise FileError(path, f"is a Zarr group; name one of its arrays{example}")
        scales = tags["multiscales"][0]
        # Before version 0.4 of OME-Zarr axes had only names, and before 0.3 always these.
        named = scales.get("coordinateSystems", [scales])[0].get("axes", "tczyx")
        for axis in ({"name": each} if isinstance(each, str) else each for each in named):
            axes += {"time": "T", "channel": "C"}.get(axis.get("type", ""), axis["name"][0].upper())
        array = array[scales["datasets"][0]["path"]]
    check_size(path, math.prod(array.chunks), max_pixels)
    picture = _stored_array(in_chunks(array, path), path)
    if not axes:
        return picture
    samples, frames, stacks = arranged(picture.pixels, axes, path)
    named = make_picture(samples, path, alpha=None, frames=frames, pages=stacks > 0)
    return replace(named, for_viewing=False, bit_depth=picture.bit_depth)


def _stored_array(array: Any, path: Path) -> Picture:
    if array.dtype.kind not in "buif" or array.ndim == 0 or array.size == 0:
        raise FileError(path, f"is not a picture: it holds {array.dtype} of shape {array.shape}")
    # Wider integers are how NumPy happens to store numbers, not a statement of their scale.
    depth = {"bool": 1, "uint8": 8, "uint16": 16}.get(array.dtype.name)
    return Picture(array, str(path), bit_depth=depth)
