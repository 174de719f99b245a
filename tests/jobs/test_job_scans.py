"""The page on medical scans, with the real ones that pydicom and NiBabel carry."""

import json
from pathlib import Path

import numpy as np
import pytest
from pages import commands, run_python
from scipy import ndimage

from skimage_mulfr import structural_rp2

nibabel, pydicom = pytest.importorskip("nibabel"), pytest.importorskip("pydicom")
SHIFT = [1.4, -2.0, 0.3]


def write_ct(path, change):
    """Return the Hounsfield units that were written."""
    scan = pydicom.dcmread(Path(pydicom.__file__).parent / "data/test_files/CT_small.dcm")
    units = change(scan.pixel_array + float(scan.RescaleIntercept)).round()
    scan.PixelData = (units - float(scan.RescaleIntercept)).astype("<i2").tobytes()
    scan.save_as(path)
    return units


@pytest.fixture
def scans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    mri = nibabel.load(Path(nibabel.__file__).parent / "tests/data/example4d.nii.gz").slicer[..., 0]
    first = ndimage.gaussian_filter(mri.get_fdata(), 0.7)
    volumes = {"first": first, "second": 3 * ndimage.shift(first, SHIFT, mode="nearest")}
    volumes["brain"] = ndimage.binary_fill_holes(first > 100)
    for name, volume in volumes.items():
        nibabel.save(nibabel.Nifti1Image(volume.astype("f4"), mri.affine), f"{name}.nii.gz")
    noisy = write_ct("low-dose.dcm", lambda units: units + rng.normal(0, 8, units.shape))
    return write_ct("full-dose.dcm", lambda units: units), noisy


def test_the_window_shows_what_the_whole_range_hides(scans, cli):
    command = commands("scans.md")[0]
    assert cli(*command).exit_code == 0
    clipped = (units.clip(-160, 240) + 160 for units in scans)
    expected = structural_rp2(*clipped, data_range=400)
    assert run_python("scans.md")["ct"]["rp2"] == pytest.approx(expected, abs=1e-6)
    write_ct("low-dose.dcm", lambda units: np.where(np.abs(units - 40) < 100, 40, units))
    assert cli(*command).exit_code == 1


def test_a_second_acquisition_is_aligned_and_matched(scans, cli):
    (row,) = json.loads(cli(*commands("scans.md")[1], "--format", "json").stdout)["results"]
    assert row["align_shift"] == run_python("scans.md")["moved_by"]
    assert row["align_shift"] == pytest.approx(SHIFT, abs=0.1)
    assert row["exposure_gain"] == pytest.approx([1 / 3], rel=0.03)
    assert row["rp2"] > 0.98
