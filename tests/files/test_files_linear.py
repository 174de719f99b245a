"""OpenEXR, PFM and Radiance hold linear light."""

import imagecodecs
import numpy as np
import OpenEXR
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saving import GREY, RGB, aligned, codec, save, score, with_alpha
from skimage import color

from skimage_mulfr._files.picture import FileError
from skimage_mulfr._files.read import read_image

LIGHT = (color.rgb2xyz(RGB) @ np.linalg.inv(color.colorconv.xyz_from_rgb).T).astype(np.float32)


def exr(prefix="", names="RGBA", dtype=np.float32, others=(), **header):
    def write(path, pixels):
        planes = {
            prefix + name: plane
            for name, plane in zip(names, np.moveaxis(pixels, -1, 0), strict=False)
        }
        planes |= dict.fromkeys(others, pixels[::-1, :, 0])
        channels = {name: np.ascontiguousarray(plane, dtype) for name, plane in planes.items()}
        OpenEXR.File(dict(header), channels).write(str(path))

    return write


def pfm(path, pixels):
    path.write_bytes(b"PF\n64 48\n-1.0\n" + pixels[::-1].astype("<f4").tobytes())


WRITERS = {
    "float.exr": exr(),
    "half.exr": exr(dtype=np.float16, compression=OpenEXR.PIZ_COMPRESSION),
    "depth.exr": exr(others=["Z", "normal.R", "normal.G", "normal.B"]),
    "blender.exr": exr("View.Combined.", others=["View.Diffuse." + name for name in "RGB"]),
    "a.pfm": pfm,
    "a.hdr": codec(imagecodecs.rgbe_encode, header=True),
    "a.jxl": codec(imagecodecs.jpegxl_encode, lossless=True, effort=1),
}


@pytest.mark.parametrize("name", WRITERS)
def test_beside_eight_bits_light_is_shown_as_a_viewer_does(tmp_path, name):
    light, shown = LIGHT.copy(), RGB.copy()
    light[0, 0], shown[0, 0] = 50, 255
    paths = save(tmp_path / "a.png", shown), save(tmp_path / name, light, WRITERS[name])
    # Radiance's three colours share one exponent.
    for pair in (aligned(*paths), aligned(*paths[::-1])):
        assert_allclose(pair.ref, pair.dist, atol=3 if name == "a.hdr" else 0)
        assert (pair.data_range, pair.for_viewing) == (255, True)


@pytest.mark.parametrize("name", ["float.exr", "half.exr", "a.pfm", "a.hdr"])
def test_truncated(tmp_path, capsys, name):
    path = save(tmp_path / name, LIGHT, WRITERS[name])
    data = path.read_bytes()
    for length in (30, len(data) // 2, len(data) - 3):
        path.write_bytes(data[:length])
        with pytest.raises(FileError, match="truncated"):
            read_image(path)
    assert not capsys.readouterr().out
    path.write_bytes(data)
    with pytest.raises(FileError, match="declares 3,072 pixels"):
        read_image(path, max_pixels=3071)


def scored(tmp_path, ref, dist):
    return score(save(tmp_path / "a.exr", ref, exr()), save(tmp_path / "b.exr", dist, exr()))


def test_a_highlight_neither_hides_damage_nor_is_ignored(tmp_path):
    ref, ruined = LIGHT.copy(), LIGHT[::-1].copy()
    ref[:4, :4] = ruined[:4, :4] = 1e4
    assert scored(tmp_path, ref, ruined) < 0.7
    dimmer = np.where(ref > 1, ref / 2, ref)
    assert 0.99 < scored(tmp_path, ref, dimmer) < 1
    assert scored(tmp_path, ref, ref.clip(0, 1)) < scored(tmp_path, ref, dimmer) - 0.01


@pytest.mark.parametrize("unit", [1e-3, 1e4])
def test_the_unit_of_light_does_not_matter(tmp_path, unit):
    noisy = LIGHT + np.random.default_rng(0).normal(0, 0.02, LIGHT.shape)
    assert scored(tmp_path, LIGHT * unit, noisy * unit) == pytest.approx(
        scored(tmp_path, LIGHT, noisy), abs=1e-5
    )


def test_array_beside_a_linear_file_is_linear(tmp_path):
    ref = save(tmp_path / "a.exr", LIGHT * 9, exr())
    assert score(ref, save(tmp_path / "b.npy", LIGHT * 9, np.save)) == 1.0


def test_alpha_of_exr_is_premultiplied(tmp_path):
    alpha = GREY[..., None] / 255
    ref = save(tmp_path / "a.exr", np.dstack([LIGHT * alpha, alpha]), exr())
    pair = aligned(ref, save(tmp_path / "b.png", with_alpha(RGB, GREY)))
    assert_array_equal(pair.ref, pair.dist)


def test_primaries_of_exr(tmp_path):
    # ITU-R BT.2087 gives this matrix from BT.709 to BT.2020.
    matrix = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    xy = 0.708, 0.292, 0.17, 0.797, 0.131, 0.046, 0.3127, 0.329
    wide = save(tmp_path / "b.exr", 30 * LIGHT @ np.transpose(matrix), exr(chromaticities=xy))
    pair = aligned(save(tmp_path / "a.exr", 30 * LIGHT, exr()), wide)
    assert_allclose(pair.ref, pair.dist, atol=0.002)


def test_exr_is_placed_in_its_display_window(tmp_path):
    def box(*corners):
        return tuple(np.array(corners, np.int32).reshape(2, 2))

    writer = exr(dataWindow=box(-4, 10, 59, 57), displayWindow=box(0, 0, 69, 49))
    expected = np.zeros((50, 70, 3), np.float32)
    expected[10:, :60] = LIGHT[:40, 4:]
    assert_array_equal(read_image(save(tmp_path / "a.exr", LIGHT, writer)).pixels, expected)


def test_exr_without_one_picture(tmp_path):
    depth = read_image(save(tmp_path / "a.exr", LIGHT, exr(names="Z")))
    assert (depth.pixels.shape, depth.linear, depth.for_viewing) == ((48, 64), False, False)
    writer = exr("left.", others=["right." + name for name in "RGB"])
    with pytest.raises(FileError, match=r"several colour layers \(left, right\)"):
        read_image(save(tmp_path / "a.exr", LIGHT, writer))
