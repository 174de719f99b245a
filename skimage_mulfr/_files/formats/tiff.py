"""Read TIFF. tifffile gives the samples as stored; their meaning is worked out here."""

import math
import struct
from dataclasses import replace
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ..colour.models import CMYK, cmyk_to_rgb, palette_to_rgb, ycbcr_to_rgb
from ..layout import FURTHER, arranged, make_picture
from ..lazy import from_disk, is_large
from ..picture import Alpha, FileError, Picture, blame, check_size

_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB, _PALETTE, _CMYK, _YCBCR = 0, 1, 2, 3, 5, 6
_JPEG_COMPRESSIONS = (6, 7, 33007, 34892)
_YCBCR_COMPRESSIONS = (33003, 33004)
_JPEG2000_COMPRESSIONS = (*_YCBCR_COMPRESSIONS, 33005, 34712)
_ALPHAS: dict[tuple[int, ...], Alpha] = {(1,): "premultiplied", (2,): "straight"}
# Tiles are joined into Dask chunks of about this many pixels a side.
_BLOCK_SIDE = 2048


def read_tiff(path: Path, max_pixels: int) -> Picture:
    """C and S axes are channels, T is a batch, and Z or unnamed pages are spatial."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        _check_page_chain(tiff)
        samples, axes, page = _load(tiff, path, max_pixels)
        samples, frames, stacks = arranged(samples, axes, path)
        extras = tuple(page.extrasamples)
        icc = page.tags.valueof("InterColorProfile")
        samples, depth = _to_grey_or_rgb(samples, page, path)
        orientation, nodata = page.tags.valueof("Orientation"), page.tags.valueof("GDAL_NODATA")
        is_plain = any("axes" not in tags for tags in tiff.shaped_metadata or ())
        # A pyramid's levels hold nothing new, and are not counted.
        notes = [FURTHER] * (len(tiff.series) > 1 and axes[0] != "Z")
        notes += [CMYK] * (page.photometric == _CMYK)
        if page.photometric in (_MIN_IS_WHITE, _PALETTE) and (tiff.is_imagej or tiff.is_ome):
            notes.append("the display table is not applied")
        measured = tiff.is_ome or tiff.is_imagej or tiff.is_geotiff or nodata is not None
    # The X of RGBX is constant. A fourth sample that varies is a band, such as infrared.
    is_rgbx = page.photometric == _RGB and extras in ((), (0,)) and samples.shape[-1] == 4
    if is_rgbx and not measured and samples[..., 3].min() == samples[..., 3].max():
        samples = samples[..., :3]
        notes.append("a constant fourth sample is taken for padding")
    # tifffile labels any plain array RGBA. It is believed of interleaved bytes that are somewhere
    # opaque.
    is_guessed = is_plain and extras == (2,)
    if is_guessed and axes[-1] == "S" and depth == 8 and samples[..., -1].max() == 255:
        is_guessed = False
        notes += ["the fourth channel is taken for alpha"] * bool(samples[..., -1].min() < 255)
    picture = make_picture(
        samples,
        path,
        depth=depth,
        # Among several extra samples, "alpha" is often a mislabelled spectral band.
        alpha=None if "C" in axes else _ALPHAS.get(extras),
        orientation=orientation,
        frames=frames,
        pages=stacks == 1,
        profile=None if page.photometric == _CMYK else icc,
        notes=notes,
        is_alpha_guessed=is_guessed,
    )
    return replace(
        picture,
        axes_declared=stacks <= 1,
        for_viewing=picture.for_viewing and not (measured or stacks or "C" in axes),
        nodata=_nodata(nodata, page),
    )


def _nodata(text: str | None, page: Any) -> float | None:
    """tifffile gives 0 for no value, and for some that GDAL writes, such as float32's lowest."""
    if page.photometric not in (_MIN_IS_BLACK, _RGB):
        return None
    try:
        return float((text or "").replace(",", "."))
    except ValueError:
        return None


def _check_page_chain(tiff: Any) -> None:
    """tifffile only logs a link to a page that is missing, and goes on with the rest."""
    if not len(tiff.pages):
        raise EOFError("it has no pages")
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    link = tiff.filehandle.read(tiff.tiff.offsetsize)
    if struct.unpack(tiff.tiff.offsetformat, link)[0]:
        raise EOFError("pages are missing")


def _load(tiff: Any, path: Path, max_pixels: int) -> tuple[Any, str, Any]:
    """The samples, their axes (of which only Y and X may have length 1) and a typical page."""
    found = [s for s in tiff.series if not s.keyframe.is_reduced and not s.keyframe.is_mask]
    series, *others = found or tiff.series
    page = series.keyframe
    # A slide's other series are its label and overview.
    appended = bool(others) and series.name != "Baseline"
    _check_colour_model(page, path)
    if appended:
        pages = _appended_pages(tiff, found, path)
        shape, axes = (len(pages), *page.shape), "Z" + page.axes
    else:
        pages, shape, axes = list(series.pages), series.shape, series.axes
    complete = all(p is not None and _is_complete(p) for p in pages)
    nbytes = math.prod(shape) * page.dtype.itemsize
    offset = None if appended or not complete else series.dataoffset
    if offset is not None:  # The samples lie uncompressed, end to end.
        complete = offset + nbytes <= tiff.filehandle.size
    large = complete and is_large(nbytes)
    samples: Any
    if large and offset is not None:
        mapped = np.memmap(path, tiff.byteorder + page.dtype.char, "r", offset, shape)
        samples = from_disk(mapped, path)
    elif large and all(_is_lazy(p, tiff) for p in pages) and find_spec("dask"):
        check_size(path, page.tilelength * page.tilewidth, max_pixels)
        samples = _lazy_pages(path, pages)
    else:
        check_size(path, math.prod(shape) // min(page.samplesperpixel, 4), max_pixels)
        if not complete:
            raise EOFError("pixel data are missing")
        samples = np.stack([p.asarray() for p in pages]) if appended else series.asarray()
    kept = [(n, axis) for n, axis in zip(shape, axes, strict=True) if n > 1 or axis in "YX"]
    return samples.reshape([n for n, _ in kept]), "".join(axis for _, axis in kept), page


def _check_colour_model(page: Any, path: Path) -> None:
    kind = page.photometric
    decoded = page.compression in _JPEG_COMPRESSIONS + _JPEG2000_COMPRESSIONS
    if kind == _YCBCR and decoded and page.planarconfig == 1:
        return
    if kind not in (_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB, _PALETTE, _CMYK):
        name = getattr(kind, "name", kind)
        raise FileError(
            path, f"has the colour model {name}, which is not supported; save it as RGB"
        )


def _appended_pages(tiff: Any, found: list[Any], path: Path) -> list[Any]:
    """The pages of a stack that was written one call at a time, in the file's order."""
    pages = sorted((p.aspage() for s in found for p in s.pages), key=lambda p: p.treeindex)
    kinds = {(p.shape, p.dtype, p.photometric, p.bitspersample) for p in pages}
    if len(kinds) > 1 or tiff.is_ome or any(set(s.axes) & set("CT") for s in found):
        raise FileError(path, f"holds {len(found)} separate images; save each as its own file")
    return pages


def _is_complete(page: Any) -> bool:
    ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
    count = min(len(page.dataoffsets), len(page.databytecounts))
    enough = count >= math.prod(page.keyframe.chunked)
    return enough and max(ends) <= page.parent.filehandle.size


def _is_lazy(page: Any, tiff: Any) -> bool:
    return page.parent is tiff and page.keyframe.is_tiled and page.keyframe.imagedepth == 1


def _lazy_pages(path: Path, pages: list[Any]) -> Any:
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
    """Open the file and decode whole tiles.

    So no handle outlives a task, and tasks can run in other processes. tifffile's Zarr store
    cannot be pickled, and is slower.
    """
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


def _to_grey_or_rgb(samples: Any, page: Any, path: Path) -> tuple[Any, int | None]:
    """Undo the photometric interpretation, and give the depth of the result."""
    # tifffile widens samples of unequal depth, such as 5-6-5, to the whole dtype.
    depth = page.bitspersample if isinstance(page.bitspersample, int) else None
    full = 2 ** (depth or 8) - 1 if samples.dtype.kind in "bu" else 1
    kind = page.photometric
    if page.compression in _JPEG2000_COMPRESSIONS and kind in (_RGB, _YCBCR):
        return ycbcr_to_rgb(samples, full) if _decodes_to_ycbcr(page) else samples, depth
    if kind in (_MIN_IS_WHITE, _PALETTE) and (page.parent.is_imagej or page.parent.is_ome):
        kind = _MIN_IS_BLACK  # A microscopist's table only says how to display the values.
    if samples.dtype.kind == "b":
        samples = samples.astype(np.uint8)
    if kind in (_MIN_IS_BLACK, _RGB, _YCBCR):  # The JPEG decoder has converted YCbCr.
        return samples, depth
    if kind == _CMYK and samples.shape[-1] >= 4:
        return cmyk_to_rgb(samples, full, page.tags.valueof("InterColorProfile")), depth
    if kind == _MIN_IS_WHITE:
        grey = samples.shape[-1] - len(page.extrasamples)
        inverse = ~samples if samples.dtype.kind == "i" else full - samples
        return np.concatenate([inverse[..., :grey], samples[..., grey:]], axis=-1), depth
    if kind == _PALETTE and samples.shape[-1] == 1 + len(page.extrasamples):
        return palette_to_rgb(samples, page.colormap), None
    raise FileError(path, f"has too few or too many samples for the colour model {kind.name}")


def _decodes_to_ycbcr(page: Any) -> bool:
    """libvips and Aperio code YCbCr under their own compression numbers, and call it RGB.

    The decoder converts only what is subsampled or says in a box that it is YCbCr.
    """
    import imagecodecs

    # tifffile writes what it is given under any of the numbers.
    custom = page.compression in _YCBCR_COMPRESSIONS and not page.software.startswith("tifffile")
    claimed = custom or page.photometric == _YCBCR
    if not claimed or page.samplesperpixel != 3 or page.planarconfig != 1:
        return False
    file = page.parent.filehandle
    size, offset = max(zip(page.databytecounts, page.dataoffsets, strict=True))
    file.seek(offset)
    tile = file.read(size)
    return tile.startswith(b"\xff\x4f") and not imagecodecs.jpeg2k_info(tile)["subsampling"]
