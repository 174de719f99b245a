"""Read DICOM. Slices are put in order by their place, in one file or in a folder of them."""

import os
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ..._definition.errors import Keyword
from ..alignment.depth import exact
from ..layout import make_picture
from ..picture import FileError, Picture, StrPath, blame, check_size, import_extra

# Archives and scanners leave such files among the slices.
_NOTES = ("", ".csv", ".json", ".md", ".txt", ".xml")
_DAMAGED = "the DICOM data are truncated, damaged or unsupported"
_PER_FRAME = "PerFrameFunctionalGroupsSequence"
_GROUPS = "PixelMeasures PlanePosition PlaneOrientation FrameContent PixelValueTransformation"
_ONE_BY_ONE = "; compare its files one by one with ", Keyword("pattern", "*")


def read_dicom(path: Path, max_pixels: int) -> Picture:
    """Read a file, or a folder that `is_dicom_series`. Values are rescaled."""
    paths, headers, planes = _slices(path) or [path], [], []
    for dataset in map(_dataset, paths):
        if not any(f"{kind}PixelData" in dataset for kind in ("", "Float", "DoubleFloat")):
            cause = "has no pixels: it is a report, plan or index, or is truncated"
            raise FileError(dataset.filename, cause)
        count = int(dataset.get("NumberOfFrames") or 1)
        check_size(path, len(paths) * count * dataset.Rows * dataset.Columns, max_pixels)
        with blame(dataset.filename, _DAMAGED):
            planes += list(_stored(dataset, count))
        dataset.pop("PixelData", None)
        headers += [_header(dataset, index) for index in range(count)]
    if len({(h.get("SeriesInstanceUID"), h.Rows, h.Columns) for h in headers}) > 1:
        raise FileError(path, "holds several DICOM series or sizes; give each its own folder")
    order, grid, notes = _layout(headers, path)
    first, is_timed, is_volume = headers[0], *(n > 1 for n in order.shape)
    pixels = np.stack([_values(planes[i], headers[i]) for i in order.flat])
    mirror = nodata = None
    if first.PhotometricInterpretation == "MONOCHROME1":  # The lowest value is white.
        top = 2 ** first.get("BitsStored", 1) - 1
        ends = np.array([0, top]) - (top + 1) // 2 * first.get("PixelRepresentation", 0)
        mirror = sum(_values(ends.astype(planes[0].dtype), first).tolist())
        pixels = exact(mirror - pixels.astype(np.result_type(pixels, "f4")), planes[0].dtype)
        notes.append("MONOCHROME1 is inverted")
    if (padding := first.get("PixelPaddingValue")) is not None and first.SamplesPerPixel == 1:
        # The tag is often unsigned where the pixels are signed.
        ends = np.array([padding, first.get("PixelPaddingRangeLimit", padding)])
        low, high = np.sort(ends.astype(planes[0].dtype))
        holes = np.stack([(low <= planes[i]) & (planes[i] <= high) for i in order.flat])
        if holes.any():
            pixels[holes] = nodata = pixels[holes].min().item()
    if any((0x6000 + 2 * plane, 0x3000) in header for header in headers for plane in range(16)):
        notes.append("the overlay is left out")
    pixels = pixels.reshape(*(n for n in order.shape if n > 1), *pixels.shape[1:])
    picture = make_picture(pixels, path, alpha=None, frames=is_timed, pages=is_volume, notes=notes)
    # Deep grey samples are amounts, such as Hounsfield units, and not shares of white.
    depth = picture.bit_depth if picture.bit_depth == 8 or picture.channels == 3 else None
    return replace(
        picture, for_viewing=False, bit_depth=depth, grid=grid, nodata=nodata, mirror=mirror
    )


def is_dicom_series(folder: StrPath) -> bool:
    """Whether a folder holds the slices of one volume, and no other pictures."""
    if len(paths := _slices(folder)) < 2 or not find_spec("pydicom"):
        return False
    try:
        first, last = (_dataset(path, stop_before_pixels=True) for path in (paths[0], paths[-1]))
    except FileError:  # The files are then read one by one, and the bad one is reported.
        return False
    single = int(first.get("NumberOfFrames") or 1) == 1
    placed = single and all(header.get("ImagePositionPatient") for header in (first, last))
    return placed and first.get("SeriesInstanceUID") == last.get("SeriesInstanceUID")


def _slices(folder: StrPath) -> list[Path]:
    """The DICOM files of a folder, or none as soon as it is seen to hold anything else."""
    found = []
    try:
        with os.scandir(folder) as entries:
            for path in (Path(e) for e in entries if e.name[0] != "." and e.name != "DICOMDIR"):
                if not path.is_file():
                    return []
                with path.open("rb") as file:
                    marked = file.read(132).endswith(b"DICM")
                if marked or path.suffix.lower() == ".dcm":
                    found.append(path)
                elif path.suffix.lower() not in _NOTES:
                    return []
    except OSError:
        return []
    return sorted(found)


def _dataset(path: Path, **options: bool) -> Any:
    pydicom = import_extra("pydicom", "dicom", path)
    with blame(path, _DAMAGED):
        dataset = pydicom.dcmread(os.fspath(path), force=True, **options)
    # Old files begin without a preamble, and do not name their encoding.
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, little = dataset.original_encoding
        name = f"{'Implicit' if implicit else 'Explicit'}VR{'Little' if little else 'Big'}Endian"
        dataset.file_meta.TransferSyntaxUID = getattr(pydicom.uid, name)
    return dataset


def _header(dataset: Any, frame: int) -> Any:
    """The tags of one frame, which an enhanced file keeps in functional groups."""
    from pydicom import Dataset

    groups = [*dataset.get("SharedFunctionalGroupsSequence", [])]
    groups += dataset.get(_PER_FRAME, [])[frame : frame + 1]
    if not groups:
        return dataset
    header = Dataset(dict(dataset.items()))
    for group in groups:
        for kind in _GROUPS.split():
            for item in group.get(f"{kind}Sequence") or ():
                header.update(item)
    return header


def _layout(headers: list[Any], path: Path) -> tuple[np.ndarray, np.ndarray | None, list[str]]:
    """The frames' numbers by time and slice, their grid in the patient, and notes."""
    first, numbers = headers[0], np.arange(len(headers))
    tags = "ImagePositionPatient", "ImageOrientationPatient"
    # The frames of an older file share one header, which does not place them.
    is_shared = len(headers) > 1 and path.is_file() and _PER_FRAME not in first
    if is_shared or not all(header.get(tag) for header in headers for tag in tags):
        if path.is_dir():
            raise FileError(path, "has slices without a position or an orientation", *_ONE_BY_ONE)
        timed = any(tag in first for tag in ("FrameTime", "FrameTimeVector", "CineRate"))
        return numbers[:, None] if timed else numbers[None], None, []
    positions, orientations = (np.array([h.get(tag) for h in headers], float) for tag in tags)
    advice = _ONE_BY_ONE if path.is_dir() else ()
    if np.ptp(orientations, axis=0).max() > 1e-3:
        raise FileError(path, "has slices in several orientations, so is no volume", *advice)
    across, down = orientations[0].reshape(2, 3)
    heights = positions @ np.cross(across, down)
    numbers = np.argsort(heights)
    # Rounding in the header moves a slice by less than a micrometre.
    stacks = np.split(numbers, np.flatnonzero(np.diff(heights[numbers]) > 1e-3) + 1)
    if len(set(map(len, stacks))) > 1:
        raise FileError(path, "has more slices at some positions than at others", *advice)

    def time(number: Any) -> tuple[float, ...]:
        tags = "TemporalPositionIndex", "TemporalPositionIdentifier", "InstanceNumber"
        return *(headers[number].get(tag) or 0 for tag in tags), number

    order = np.array([sorted(stack, key=time) for stack in stacks]).T
    steps = np.diff(positions[order[0]], axis=0)
    notes = [f"the {len(order)} slices at each position are taken as frames"] * (len(order) > 1)
    if len(steps) and np.ptp(steps, axis=0).max() > 0.1 * np.abs(steps).max():
        notes.append("the slices are unevenly spaced, and some may be missing")
    rows, columns = np.array(first.get("PixelSpacing") or (1, 1), float)
    slices = [steps.mean(axis=0)] if len(steps) else []
    return order, np.array([positions[order[0, 0]], *slices, rows * down, columns * across]), notes


def _values(stored: np.ndarray, header: Any) -> np.ndarray:
    """A frame as RGB, or as rescaled values, which keep their type if it holds them."""
    from pydicom.pixels import apply_color_lut, apply_modality_lut

    if header.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(stored, header)
    if header.SamplesPerPixel > 1:
        return stored
    values = apply_modality_lut(stored, header)
    if "DoseGridScaling" in header:
        values = values * float(header.DoseGridScaling)
    return exact(values, stored.dtype)


def _stored(dataset: Any, count: int) -> np.ndarray:
    """pydicom needs further packages for the codecs of deep samples, which imagecodecs has."""
    import imagecodecs
    from pydicom import encaps, uid
    from pydicom.pixels import pixel_array

    codecs: dict[Any, Any] = dict.fromkeys(uid.JPEGTransferSyntaxes, imagecodecs.jpeg_decode)
    codecs |= dict.fromkeys(uid.JPEGLSTransferSyntaxes, imagecodecs.jpegls_decode)
    codecs |= dict.fromkeys(uid.JPEG2000TransferSyntaxes, imagecodecs.jpeg2k_decode)
    del codecs[uid.JPEGBaseline8Bit]
    decode = codecs.get(dataset.file_meta.TransferSyntaxUID)
    if decode is None or dataset.PhotometricInterpretation.startswith("YBR_FULL"):
        pixels = pixel_array(dataset)
        pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
        return pixels if count > 1 else pixels[None]
    frames = encaps.generate_frames(dataset.PixelData, number_of_frames=count)
    pixels = np.stack([decode(frame) for frame in frames])
    if dataset.PixelRepresentation:  # Signed: spread the top stored bit over those above it.
        unused = 8 * pixels.itemsize - dataset.BitsStored
        pixels = (pixels << unused).view(f"i{pixels.itemsize}") >> unused
    return pixels
