"""Readers for NIfTI, NRRD and MetaImage, which store x first."""

import gzip
import math
from pathlib import Path
from typing import Any

import numpy as np

from ..picture import FileError, Picture, check_size, import_extra


def read_nifti(path: Path, max_pixels: int) -> Picture:
    """SimpleITK would read a NaN as 0, and a truncated file as if it ended in zeros."""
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
        voxels, header = np.asarray(image.dataobj), image.header
    unit = {"meter": 1e3, "micron": 1e-3}.get(header.get_xyzt_units()[0], 1)
    # NIfTI's x and y point the other way from DICOM's.
    grid = image.affine.T[[3, 0, 1, 2], :3] * [-unit, -unit, unit]
    return _volume(voxels, grid if header["sform_code"] or header["qform_code"] else None, path)


def read_itk(path: Path, max_pixels: int) -> Picture:
    itk = import_extra("SimpleITK", "itk", path)
    reader = itk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    check_size(path, math.prod(size := reader.GetSize()), max_pixels)
    image, count = reader.Execute(), len(size)
    steps = np.reshape(image.GetDirection(), (count, count)) * image.GetSpacing()
    grid = np.pad([image.GetOrigin(), *steps.T], (0, 2))[:4, :3]
    voxels = itk.GetArrayFromImage(image).reshape(*(1,) * (4 - count), *size[::-1], -1)
    return _volume(voxels.transpose(3, 2, 1, 0, 4), grid, path)


def _volume(voxels: np.ndarray, grid: np.ndarray | None, path: Path) -> Picture:
    """Wrap x, y, z, time and components. One slice gets rows and columns, as any picture has."""
    if voxels.dtype.kind == "c" or voxels.ndim > 5:
        raise FileError(path, f"is not a picture: it holds {voxels.dtype} of shape {voxels.shape}")
    voxels = voxels.reshape(*voxels.shape, *(1,) * (5 - voxels.ndim))
    if voxels.dtype.names:
        voxels = np.concatenate([voxels[name] for name in voxels.dtype.names], axis=-1)
    spatial = [axis for axis in range(3) if voxels.shape[axis] > 1]
    spatial = spatial if len(spatial) == 3 else spatial[::-1]
    has_time, has_channels = (n > 1 for n in voxels.shape[3:])
    pixels = np.moveaxis(voxels, spatial, range(len(spatial))).squeeze()
    return Picture(
        pixels.astype(pixels.dtype.newbyteorder("="), copy=False),
        str(path),
        channel_axis=pixels.ndim - 1 if has_channels else None,
        batch_axis=len(spatial) if has_time else None,
        stack_axis=int(np.argmin(voxels.shape[:3])) if len(spatial) == 3 else None,
        axes_declared=True,
        grid=None if grid is None else grid[[0, *(axis + 1 for axis in spatial)]],
        is_x_first=len(spatial) == 3,
        notes=("the one slice is read with x across and y down",) * (len(spatial) == 2),
    )
