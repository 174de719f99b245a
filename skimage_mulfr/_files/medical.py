"""Readers for NIfTI and DICOM. Values are rescaled, and axes keep their stored order."""

import gzip
import math
import os
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from .layout import make_picture
from .picture import FileError, Picture, StrPath, blame, check_size, import_extra

# Archives and scanners leave such files among the slices.
_NOTES = ("", ".csv", ".json", ".md", ".txt", ".xml")


def read_nifti(path: Path, max_pixels: int) -> Picture:
    """The axes are x, y and z, then time as a batch, then components as channels."""
    nibabel = import_extra("nibabel", "nifti", path)
    # `nibabel.load` would go by the extension.
    with path.open("rb") as raw:
        zipped = raw.peek(2).startswith(b"\x1f\x8b")
        stream: Any = gzip.GzipFile(fileobj=raw) if zipped else raw
        opening = stream.read(348)
        first = opening.endswith(b"n+1\0")
        if not first and opening[4:8] != b"n+2\0":
            raise FileError(path, "is compressed with gzip, but is not NIfTI; unpack it")
        kind = nibabel.Nifti1Image if first else nibabel.Nifti2Image
        image = kind.from_file_map(kind.make_file_map({"image": stream}), mmap=False)
        check_size(path, math.prod(image.shape), max_pixels)
        voxels = np.asarray(image.dataobj)
    if voxels.dtype.kind == "c" or voxels.ndim > 5:
        raise FileError(path, f"is not a picture: it holds {voxels.dtype} of shape {voxels.shape}")
    if voxels.dtype.names:
        voxels = np.stack([voxels[name] for name in voxels.dtype.names], axis=-1)
    spatial = min(image.ndim, 3)
    voxels = voxels.squeeze(tuple(a for a in range(spatial, voxels.ndim) if voxels.shape[a] == 1))
    timed = math.prod(image.shape[3:4]) > 1
    placed = spatial == 3 and (image.header["sform_code"] or image.header["qform_code"])
    codes = nibabel.aff2axcodes(image.affine) if placed else ""
    return Picture(
        voxels.astype(voxels.dtype.newbyteorder("="), copy=False),
        str(path),
        channel_axis=voxels.ndim - 1 if voxels.ndim > spatial + timed else None,
        batch_axis=3 if timed else None,
        stack_axis=int(np.argmin(image.shape[:3])) if spatial == 3 else None,
        axes_declared=True,
        directions="".join(codes) if codes and all(codes) else None,
    )


def read_dicom(path: Path, max_pixels: int) -> Picture:
    """Several frames are a batch if they are timed, as in ultrasound, and otherwise a volume."""
    dataset = _dataset(path)
    pixels = _frames(dataset, path, max_pixels)
    if len(pixels) == 1:
        return _picture(pixels[0], path)
    timed = any(tag in dataset for tag in ("FrameTime", "FrameTimeVector", "CineRate"))
    return _picture(pixels, path, frames=timed, pages=not timed)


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


def read_dicom_series(folder: Path, max_pixels: int) -> Picture:
    """Stack the slices by their position in the patient, whatever their names."""
    paths = _slices(folder)
    headers = {path: _dataset(path, stop_before_pixels=True) for path in paths}
    shared = "SeriesInstanceUID", "Rows", "Columns"
    if len({tuple(header.get(tag) for tag in shared) for header in headers.values()}) > 1:
        raise FileError(folder, "holds several DICOM series or sizes; give each its own folder")
    first = headers[paths[0]]
    check_size(folder, len(paths) * first.Rows * first.Columns, max_pixels)
    across, down = np.array(first.ImageOrientationPatient, float).reshape(2, 3)
    normal = np.cross(across, down)

    def place(path: Path) -> tuple[float, int]:
        position = np.array(headers[path].ImagePositionPatient, float)
        return round(position @ normal, 3), headers[path].get("InstanceNumber") or 0

    volume = np.concatenate([_frames(_dataset(p), p, max_pixels) for p in sorted(paths, key=place)])
    directions = "".join(map(_direction, (normal, down, across)))
    return replace(_picture(volume, folder, pages=True), directions=directions)


def _direction(vector: np.ndarray) -> str:
    """DICOM's x, y and z point to the patient's left, posterior and superior."""
    axis = np.abs(vector).argmax()
    return ("LPS" if vector[axis] > 0 else "RAI")[axis]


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
    with blame(path, "the DICOM data are truncated, damaged or unsupported"):
        dataset = pydicom.dcmread(path, force=True, **options)
    # Old files begin without a preamble, and do not name their encoding.
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, little = dataset.original_encoding
        name = f"{'Implicit' if implicit else 'Explicit'}VR{'Little' if little else 'Big'}Endian"
        dataset.file_meta.TransferSyntaxUID = getattr(pydicom.uid, name)
    return dataset


def _picture(pixels: np.ndarray, path: Path, frames: bool = False, pages: bool = False) -> Picture:
    """Deep grey samples are amounts, such as Hounsfield units, and not shares of white."""
    picture = make_picture(pixels, path, alpha=None, frames=frames, pages=pages)
    scaled = picture.bit_depth == 8 or picture.channels == 3
    return replace(picture, for_viewing=False, bit_depth=picture.bit_depth if scaled else None)


def _frames(dataset: Any, path: Path, max_pixels: int) -> np.ndarray:
    """The frames along a first axis, as RGB or as rescaled values."""
    from pydicom.pixels import apply_color_lut, apply_modality_lut

    if not any(f"{kind}PixelData" in dataset for kind in ("", "Float", "DoubleFloat")):
        raise FileError(path, "has no pixels: it is a report, plan or index, or is truncated")
    count = int(dataset.get("NumberOfFrames") or 1)
    check_size(path, count * dataset.Rows * dataset.Columns, max_pixels)
    with blame(path, "the DICOM data are truncated, damaged or unsupported"):
        stored = _stored(dataset, count)
    stored = stored.astype(stored.dtype.newbyteorder("="), copy=False)
    kind = dataset.PhotometricInterpretation
    if kind == "PALETTE COLOR":
        return apply_color_lut(stored, dataset)
    if dataset.SamplesPerPixel > 1:
        return stored
    if kind == "MONOCHROME1":  # The lowest value is white.
        stored = 2**dataset.BitsStored - 1 - stored if stored.dtype.kind == "u" else -1 - stored
    frames = [apply_modality_lut(frame, _rescale(dataset, i)) for i, frame in enumerate(stored)]
    values = np.stack(frames)
    if "DoseGridScaling" in dataset:
        values = values * float(dataset.DoseGridScaling)
    narrow = values.dtype == np.float64 and stored.itemsize <= 2
    return values.astype(np.float32) if narrow else values


def _rescale(dataset: Any, frame: int) -> Any:
    """Where the slope and intercept are. An enhanced file keeps them in functional groups."""
    groups = list(dataset.get("PerFrameFunctionalGroupsSequence", []))[frame : frame + 1]
    for group in (*groups, *dataset.get("SharedFunctionalGroupsSequence", [])):
        if group.get("PixelValueTransformationSequence"):
            return group.PixelValueTransformationSequence[0]
    return dataset


def _stored(dataset: Any, count: int) -> np.ndarray:
    """pydicom needs further packages for lossless and 12-bit JPEG, which imagecodecs has."""
    import imagecodecs
    from pydicom import encaps, uid

    syntax = dataset.file_meta.TransferSyntaxUID
    jpeg_ls = syntax in uid.JPEGLSTransferSyntaxes
    deep_jpeg = syntax in uid.JPEGTransferSyntaxes and syntax != uid.JPEGBaseline8Bit
    if not (jpeg_ls or deep_jpeg) or dataset.PhotometricInterpretation.startswith("YBR"):
        pixels = dataset.pixel_array
        return pixels if count > 1 else pixels[None]
    decode = imagecodecs.jpegls_decode if jpeg_ls else imagecodecs.jpeg_decode
    frames = encaps.generate_frames(dataset.PixelData, number_of_frames=count)
    pixels = np.stack([decode(frame) for frame in frames])
    if dataset.PixelRepresentation:  # Signed: spread the top stored bit over those above it.
        unused = 8 * pixels.itemsize - dataset.BitsStored
        pixels = (pixels << unused).view(f"i{pixels.itemsize}") >> unused
    return pixels
