"""NIfTI and DICOM."""

import sys

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as itk
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import Dataset, encaps, uid
from saving import GREY, RGB, aligned, damaged, save, score, tiff

from skimage_mulfr import evaluate
from skimage_mulfr._files.formats.read import read_image
from skimage_mulfr._files.pairing.folders import pair_paths
from skimage_mulfr._files.picture import FileError

# Slices, rows and columns.
VOLUME = np.stack([np.roll(GREY, 5 * k, axis=1) for k in range(5)]).astype(np.int16) * 8 - 99
# The same in NIfTI's usual x (right), y (anterior) and z.
RAS = VOLUME.T[::-1, ::-1]


def dicom(path, pixels, kind="MONOCHROME2", bits=16, **tags):
    dataset = Dataset()
    dataset.SOPClassUID, dataset.SeriesInstanceUID = uid.CTImageStorage, "1.2.3"
    dataset.set_pixel_data(np.ascontiguousarray(pixels), kind, bits)
    dataset.update(tags)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def series(folder, volume):
    """Names and numbers run against position, and each slice has its own intercept."""
    for k, pixels in enumerate(volume):
        place = {
            "ImagePositionPatient": [0, 0, 3 * k - 5],
            "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        }
        dicom(
            folder / f"IM{9 - k}",
            pixels + k,
            RescaleSlope=1,
            RescaleIntercept=-k,
            InstanceNumber=9 - k,
            **place,
        )
    (folder / "LICENSE").write_text("CC BY")
    return folder


def nifti(path, voxels, affine=None, kind=nibabel.Nifti1Image):
    kind(voxels, np.eye(4) if affine is None else affine).to_filename(path)
    return path


def test_dicom_is_rescaled(tmp_path):
    picture = read_image(dicom(tmp_path / "a", VOLUME[0], RescaleSlope=0.5, RescaleIntercept=-1024))
    assert_array_equal(picture.pixels, VOLUME[0] / 2 - 1024)
    assert (picture.bit_depth, picture.for_viewing) == (None, False)


def test_enhanced_dicom_rescales_each_frame(tmp_path):
    groups = [Dataset() for _ in VOLUME]
    for k, group in enumerate(groups):
        group.PixelValueTransformationSequence = [Dataset()]
        group.PixelValueTransformationSequence[0].update(
            {"RescaleSlope": k + 1, "RescaleIntercept": 0}
        )
    picture = read_image(dicom(tmp_path / "a", VOLUME, PerFrameFunctionalGroupsSequence=groups))
    assert_array_equal(picture.pixels, VOLUME * np.arange(1, 6)[:, None, None])
    assert (picture.stack_axis, picture.batch_axis) == (0, None)


def test_dicom_kinds(tmp_path):
    assert_array_equal(read_image(dicom(tmp_path / "a", 255 - GREY, "MONOCHROME1", 8)).pixels, GREY)
    clip = read_image(dicom(tmp_path / "b", np.stack([RGB, RGB]), "RGB", 8, FrameTime=40))
    assert (clip.batch_axis, clip.channel_axis, clip.bit_depth) == (0, 3, 8)


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.HTJ2KLossless, lambda p: imagecodecs.htj2k_encode(p, reversible=True)),
        (uid.JPEG2000Lossless, lambda p: imagecodecs.jpeg2k_encode(p, codecformat="j2k")),
        (
            uid.JPEGLosslessSV1,
            lambda p: imagecodecs.jpeg_encode(p, lossless=True, bitspersample=12),
        ),
    ],
)
def test_signed_lossless_jpeg_in_dicom(tmp_path, syntax, encode):
    dataset = pydicom.dcmread(dicom(tmp_path / "a", VOLUME[0], bits=12))
    dataset.PixelData = encaps.encapsulate([bytes(encode(VOLUME[0].astype(np.uint16) % 4096))])
    dataset["PixelData"].is_undefined_length = True
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(tmp_path / "a")
    assert_array_equal(read_image(tmp_path / "a").pixels, VOLUME[0], strict=True)


def test_dicom_without_a_preamble(tmp_path):
    dataset = Dataset(pydicom.dcmread(dicom(tmp_path / "a", VOLUME[0])))
    dataset.preamble, dataset.file_meta = None, pydicom.FileMetaDataset()
    dataset.save_as(tmp_path / "a.dcm", implicit_vr=True)
    assert_array_equal(read_image(tmp_path / "a.dcm").pixels, VOLUME[0])


def test_series_is_a_volume_in_order_of_position(tmp_path):
    assert_array_equal(read_image(series(tmp_path / "a", VOLUME)).pixels, VOLUME)
    dicom(tmp_path / "a" / "IM6", VOLUME[0], SeriesInstanceUID="1.2.4")
    with pytest.raises(FileError, match="several DICOM series"):
        read_image(tmp_path / "a")


def test_series_pair_by_their_folders_and_radiographs_by_their_files(tmp_path):
    for name in ("1.2.3", "1.2.4"):
        series(tmp_path / "ct" / name, VOLUME)
        dicom(tmp_path / "xray" / f"{name}.dcm", VOLUME[0])
    for folder in (tmp_path / "ct", tmp_path / "xray"):
        assert [pair.name for pair in pair_paths(folder, folder).pairs] == ["1.2.3", "1.2.4"]


def test_a_reader_gets_the_slices_of_a_series(tmp_path):
    folder = series(tmp_path / "a", VOLUME)
    assert len(evaluate(folder, folder)) == 1
    assert (
        len(
            evaluate(folder, folder, pattern="IM*", reader=lambda p: pydicom.dcmread(p).pixel_array)
        )
        == 5
    )


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_nifti_is_rescaled_and_keeps_its_order(tmp_path, name, kind):
    kind(RAS / 7, np.eye(4), dtype=np.int16).to_filename(tmp_path / name)
    picture = read_image(tmp_path / name)
    assert_allclose(picture.pixels, RAS / 7, atol=0.01)
    assert aligned(tmp_path / name, tmp_path / name).window(8) == (8, 8, 1)


def test_nifti_time_is_a_batch(tmp_path):
    path = nifti(tmp_path / "a.nii", np.stack([RAS, RAS], axis=-1))
    assert_array_equal(score(path, path), [1.0, 1.0])


def test_volumes_and_masks_meet_in_the_patient_however_they_are_stored(tmp_path):
    slices, ras = series(tmp_path / "a", VOLUME), nifti(tmp_path / "b.nii", RAS)
    las = nifti(tmp_path / "c.nii", RAS[::-1], np.diag([-1, 1, 1, 1]))
    assert score(slices, ras) == score(ras, slices) == score(ras, las) == 1.0
    inside = np.zeros_like(RAS)
    inside[:32] = 1
    half, mask = nifti(tmp_path / "d.nii", RAS * inside), nifti(tmp_path / "m.nii", inside)
    assert evaluate(slices, half, mask=mask)[0]["rp2"] == 1.0


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.dcm"])
def test_truncated_large_or_without_its_extra(tmp_path, monkeypatch, name):
    path = (dicom if name == "a.dcm" else nifti)(tmp_path / name, VOLUME)
    with pytest.raises(FileError, match="declares 15,360 pixels"):
        read_image(path, max_pixels=15_359)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(FileError, match="truncated"):
        read_image(path)
    module, extra = ("pydicom", "dicom") if name == "a.dcm" else ("nibabel", "nifti")
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(FileError, match=rf"skimage-mulfr\[{extra}\]"):
        read_image(path)


AXIAL, SAGITTAL = [1, 0, 0, 0, 1, 0], [0, 1, 0, 0, 0, -1]


def placed(folder, planes, positions, orientations):
    for k, (plane, position, cosines) in enumerate(
        zip(planes, positions, orientations, strict=True)
    ):
        tags = {"ImagePositionPatient": list(position), "ImageOrientationPatient": cosines}
        dicom(
            folder / f"{k * 7 % 11}.dcm", plane, InstanceNumber=k, PixelSpacing=[0.5, 0.8], **tags
        )
    return folder


def item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return [dataset]


def by_itk(folder, path):
    itk.WriteImage(itk.ReadImage(itk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))), path)
    return path


@pytest.mark.parametrize("cosines", [AXIAL, SAGITTAL, [0.8, 0.6, 0, 0, 0, -1]])
def test_enhanced_file_series_and_itks_copies_are_one_volume(tmp_path, cosines):
    normal = np.cross(cosines[:3], cosines[3:])
    positions = [(np.array([9, -4, 2]) - 3 * k * normal).round(4).tolist() for k in range(5)]
    slices = placed(tmp_path / "a", VOLUME, positions, [cosines] * 5)
    order = [3, 0, 4, 1, 2]
    frames = [item(PlanePositionSequence=item(ImagePositionPatient=positions[k]))[0] for k in order]
    shared = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=cosines),
        PixelMeasuresSequence=item(PixelSpacing=[0.5, 0.8]),
    )
    groups = {"PerFrameFunctionalGroupsSequence": frames, "SharedFunctionalGroupsSequence": shared}
    enhanced = dicom(tmp_path / "b.dcm", VOLUME[order], **groups)
    copies = [
        by_itk(slices, tmp_path / f"c.{suffix}") for suffix in ("nii.gz", "nrrd", "mha", "mhd")
    ]
    nibabel.as_closest_canonical(nibabel.load(copies[0])).to_filename(tmp_path / "ras.nii")
    for other in (slices, *copies, tmp_path / "ras.nii"):
        for pair in (aligned(enhanced, other), aligned(other, enhanced)):
            assert_array_equal(pair.ref, pair.dist)
            assert len(pair.notes) == (other != slices)
            assert all("reordered" in note for note in pair.notes)


def test_a_series_of_several_times_is_a_batch_of_volumes(tmp_path):
    times, positions = np.stack([VOLUME, VOLUME[:, ::-1]]), [(0, 0, k) for k in range(5)] * 2
    folder = placed(tmp_path / "a", np.concatenate(times), positions, [AXIAL] * 10)
    picture = read_image(folder)
    assert_array_equal(picture.pixels, times)
    assert (picture.batch_axis, picture.stack_axis) == (0, 1)
    assert evaluate(folder, nifti(tmp_path / "b.nii", times.T[::-1, ::-1]))[0]["rp2"] == 1


@pytest.mark.parametrize(
    ("heights", "last", "cause"),
    [(range(5), SAGITTAL, "several orientations"), ([0, 0, 1, 1, 2], AXIAL, "more slices at some")],
)
def test_slices_that_are_no_volume(tmp_path, heights, last, cause):
    folder = placed(tmp_path / "a", VOLUME, [(0, 0, z) for z in heights], [AXIAL] * 4 + [last])
    with pytest.raises(FileError, match=f"{cause}.*pattern"):
        read_image(folder)
    assert len(evaluate(folder, folder, pattern="*")) == 5


def test_a_missing_slice_is_noted(tmp_path):
    folder = placed(tmp_path / "a", VOLUME, [(0, 0, z) for z in (0, 1, 2, 4, 5)], [AXIAL] * 5)
    assert "unevenly spaced" in aligned(folder, folder).notes[0]


@pytest.mark.parametrize("limit", [{}, {"PixelPaddingRangeLimit": -1990}])
def test_padding_is_no_image(tmp_path, limit):
    ref, dist = VOLUME[0].copy(), damaged(VOLUME[0])
    ref[:16], dist[:16] = -2000 + np.arange(64) % 9 * bool(limit), 0
    path = dicom(tmp_path / "a", ref, RescaleSlope=0.5, RescaleIntercept=-1024)
    dataset = pydicom.dcmread(path)
    for tag, value in ({"PixelPaddingValue": -2000} | limit).items():
        dataset.add_new(tag, "SS", value)
    dataset.save_as(path)
    (row,) = evaluate(path, dicom(tmp_path / "b", dist, RescaleSlope=0.5, RescaleIntercept=-1024))
    assert row["psnr"] == pytest.approx(evaluate(ref[16:] / 2, dist[16:] / 2)[0]["psnr"])


def test_monochrome1_is_inverted_after_the_rescale(tmp_path):
    values = GREY * np.uint16(8)
    plain = dicom(tmp_path / "a", values, "MONOCHROME1", 12)
    halved = dicom(
        tmp_path / "b", values // 2 + 50, "MONOCHROME1", 12, RescaleSlope=2, RescaleIntercept=-100
    )
    for pair in (aligned(plain, halved), aligned(halved, plain)):
        assert_array_equal(pair.ref, pair.dist)
    assert_array_equal(read_image(plain).pixels, 4095 - values)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2"])
def test_a_rescale_of_one_and_zero_changes_nothing(tmp_path, dtype):
    rows = []
    for tags in ({}, {"RescaleSlope": 1, "RescaleIntercept": 0}):
        planes = {"a": GREY // 2, "b": damaged(GREY // 2)}
        bits = 8 * int(dtype[1])
        rows += evaluate(
            *(dicom(tmp_path / n, p.astype(dtype), bits=bits, **tags) for n, p in planes.items())
        )
    assert (rows[0]["psnr"], rows[0]["rp2"]) == (rows[1]["psnr"], rows[1]["rp2"])


@pytest.mark.parametrize("name", ["b.nii", "b.nrrd"])
def test_one_slice_by_itk_meets_its_source(tmp_path, name):
    tags = {"ImagePositionPatient": [1, 2, 3], "ImageOrientationPatient": SAGITTAL}
    sources = save(tmp_path / "a.png", GREY[:, :48]), dicom(tmp_path / "a.dcm", VOLUME[0], **tags)
    for source in (*sources, save(tmp_path / "rgb.png", RGB)):
        itk.WriteImage(itk.ReadImage(source), tmp_path / name)
        for pair in (aligned(source, tmp_path / name), aligned(tmp_path / name, source)):
            assert_array_equal(pair.ref, pair.dist)


def test_a_cube_by_itk_meets_its_stack_of_pages(tmp_path):
    stack = save(tmp_path / "a.tif", VOLUME[:, 20:25, 20:25], tiff())
    itk.WriteImage(itk.ReadImage(stack), tmp_path / "b.nii")
    for pair in (aligned(stack, tmp_path / "b.nii"), aligned(tmp_path / "b.nii", stack)):
        assert_array_equal(pair.ref, pair.dist)


@pytest.mark.parametrize(
    ("place", "value", "words"),
    [
        ((2, 2), 2.5, "measure 1×1×2.5 mm, not 1×1×1"),
        ((0, 3), 7, "start 7 mm"),
        ((0, 1), 0.02, "point another way"),
    ],
)
def test_another_grid_is_noted(tmp_path, place, value, words):
    affine = np.eye(4)
    affine[place] = value
    (row,) = evaluate(nifti(tmp_path / "a.nii", RAS), nifti(tmp_path / "b.nii", RAS, affine))
    assert words in row["notes"][0]


@pytest.mark.parametrize("names", [("a.nii", "b.tif", "mask.tif"), ("a.tif", "b.tif", "mask.nii")])
def test_a_mask_of_pages_meets_a_cube_that_has_x_first(tmp_path, names):
    cube = np.stack([np.roll(GREY, k)[:24, :24] for k in range(24)])
    front = np.broadcast_to(np.arange(24)[:, None, None] < 12, cube.shape).astype(np.uint8)
    ref, dist, mask = (tmp_path / name for name in names)
    for path, voxels in ((ref, cube), (dist, cube * front), (mask, front)):
        itk.WriteImage(itk.GetImageFromArray(voxels), path)
    assert evaluate(ref, dist, mask=mask)[0]["psnr"] == np.inf
