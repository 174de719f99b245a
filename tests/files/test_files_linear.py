"""OpenEXR, PFM and Radiance hold linear light."""

import imagecodecs
import numpy as np
import OpenEXR
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saving import GREY, RGB, aligned, codec, save, score, with_alpha
from skimage import color

from skimage_mulfr import evaluate
from skimage_mulfr._files.formats.read import read_image
from skimage_mulfr._files.picture import FileError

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
    assert depth.notes == ("the channels are taken as stored: Z",)
    writer = exr("left.", others=["right." + name for name in "RGB"])
    with pytest.raises(FileError, match=r"several colour layers \(left, right\)"):
        read_image(save(tmp_path / "a.exr", LIGHT, writer))


def parts(path, **layers):
    planes = (
        {name: np.ascontiguousarray(plane, np.float32) for name, plane in channels.items()}
        for channels in layers.values()
    )
    OpenEXR.File([OpenEXR.Part({}, *part) for part in zip(planes, layers, strict=True)]).write(
        str(path)
    )
    return path


def test_the_colours_of_a_multi_part_exr_are_found(tmp_path, capsys):
    colours, black = (
        dict(zip("RGB", np.moveaxis(p, -1, 0), strict=True)) for p in (LIGHT, 0 * LIGHT)
    )
    path = parts(tmp_path / "a.exr", depth={"Z": GREY}, diffuse=black, beauty=colours)
    assert_array_equal(read_image(path).pixels, LIGHT)
    assert read_image(path).notes == ("the other layers and channels are left out: depth, diffuse",)
    assert score(path, parts(tmp_path / "b.exr", depth={"Z": GREY}, C=black)) < 0.1
    passes = parts(tmp_path / "c.exr", depth={"Z": GREY}, mask={"M": GREY.T.reshape(48, 64)})
    assert read_image(passes).channels == 2
    path.write_bytes(path.read_bytes()[:-99])
    with pytest.raises(FileError, match="truncated"):
        read_image(path)
    assert not capsys.readouterr().out


def test_exr_adapts_its_white_only_if_it_names_a_neutral(tmp_path):
    ref, xy = save(tmp_path / "a.exr", LIGHT, exr()), (1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1 / 3, 1 / 3)
    pair = aligned(ref, save(tmp_path / "b.exr", color.rgb2xyz(RGB), exr(chromaticities=xy)))
    assert_allclose(pair.ref, pair.dist, atol=0.002)
    grey, white = np.ones_like(LIGHT), np.array([0.32168, 0.33767], np.float32)
    aces = exr(
        chromaticities=(0.7347, 0.2653, 0.0, 1.0, 1e-4, -0.077, *white.tolist()),
        adoptedNeutral=white,
    )
    pair = aligned(save(tmp_path / "a.exr", grey, exr()), save(tmp_path / "b.exr", grey, aces))
    assert_allclose(pair.ref, pair.dist, atol=0.002)


def test_exposure_of_radiance_is_undone(tmp_path):
    plain = save(tmp_path / "a.hdr", LIGHT, WRITERS["a.hdr"])
    path = save(tmp_path / "b.hdr", LIGHT * 8, WRITERS["a.hdr"])
    lines = b"\nEXPOSURE=2\npfilt -e 4\n\tEXPOSURE=9\nEXPOSURE= 4.0e+00\n"
    path.write_bytes(path.read_bytes().replace(b"\n", lines, 1))
    assert_array_equal(read_image(path).pixels, read_image(plain).pixels)
    assert "EXPOSURE" in read_image(path).notes[0]


@pytest.mark.parametrize("names", ["RGB", "Z"])
def test_an_infinite_pixel_can_be_omitted(tmp_path, names):
    light = LIGHT.copy()
    light[5, 5] = np.inf
    ref = save(tmp_path / "a.exr", LIGHT, exr(names=names))
    array = save(tmp_path / "b.npy", light if names == "RGB" else light[..., 0], np.save)
    for dist in (save(tmp_path / "b.exr", light, exr(names=names)), array):
        assert evaluate(ref, dist, nan_policy="omit")[0]["psnr"] == np.inf


@pytest.mark.parametrize(("level", "noise"), [(0, 0), (1e-6, 0), (1e-3, 0), (1e-7, 1e-7)])
def test_an_empty_background_does_not_set_the_exposure(tmp_path, level, noise):
    scene = level + noise * np.random.default_rng(0).random((240, 320, 3))
    scene[:48, :64] = LIGHT
    path, alone = save(tmp_path / "a.exr", scene, exr()), save(tmp_path / "b.exr", LIGHT, exr())
    assert_allclose(aligned(path, path).ref[:48, :64], aligned(alone, alone).ref, atol=0.02)


@pytest.mark.parametrize("alpha", ["assocalpha", "unassalpha"])
@pytest.mark.parametrize("shape", [(48, 64), (45, 61), (3, 40, 60)])
def test_jpegxl_says_whether_it_is_premultiplied(tmp_path, alpha, shape):
    writer = codec(
        imagecodecs.jpegxl_encode, effort=1, extrasample=alpha, usecontainer=len(shape) > 2
    )
    picture = read_image(save(tmp_path / "a.jxl", np.full((*shape, 4), 0.5, np.float32), writer))
    assert picture.alpha == ("premultiplied" if alpha == "assocalpha" else "straight")
