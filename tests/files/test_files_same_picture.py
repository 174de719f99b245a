"""One picture gives one score, however it was saved."""

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from saving import (
    GREY,
    LOSSLESS,
    RGB,
    aligned,
    codec,
    damaged,
    palette_image,
    pillow,
    save,
    score,
    tiff,
    wide,
    with_alpha,
)

import skimage_mulfr
from skimage_mulfr._files.alignment.align import align
from skimage_mulfr._files.formats.read import read_image
from skimage_mulfr._files.picture import FileError, Picture


def plain_score(ref, dist, **options):
    channel_axis = -1 if ref.ndim == 3 else None
    return skimage_mulfr.structural_rp2(ref, dist, channel_axis=channel_axis, **options)


@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "colour"])
@pytest.mark.parametrize("name", LOSSLESS)
def test_score_does_not_depend_on_the_saving(tmp_path, name, pixels):
    clean, clean_bad = save(tmp_path / "a.png", pixels), save(tmp_path / "b.png", damaged(pixels))
    saved, bad = save(tmp_path / "a" / name, pixels), save(tmp_path / "b" / name, damaged(pixels))
    assert score(clean, saved) == score(saved, clean) == score(saved, saved) == 1.0
    expected = plain_score(pixels, damaged(pixels))
    assert expected < 0.999
    scores = score(saved, clean_bad), score(clean, bad), score(saved, bad)
    assert_allclose(scores, expected, atol=1e-6)


def test_npy_takes_its_axes_from_the_other_file(tmp_path):
    np.save(tmp_path / "a.npy", RGB)
    for name in ("plain.png", "16-opaque.png"):
        actual = score(tmp_path / "a.npy", save(tmp_path / name, damaged(RGB)))
        assert actual == pytest.approx(plain_score(RGB, damaged(RGB)), abs=1e-6)


def test_channels_first_array_meets_a_colour_file(tmp_path):
    array = Picture.from_array(np.moveaxis(RGB, -1, 0)).with_axes(channel_axis=0)
    pair = align(array, read_image(save(tmp_path / "a.png", RGB)).with_axes(channel_axis=0))
    assert pair.channel_axis == 2
    assert_array_equal([pair.ref, pair.dist], [RGB, RGB])


def test_channel_option_leaves_a_grey_file_alone(tmp_path):
    assert read_image(save(tmp_path / "a.png", GREY)).with_axes(-1).channel_axis is None
    with pytest.raises(FileError, match="channel_axis=2 is out of range"):
        Picture.from_array(GREY).with_axes(2)


def test_grey_against_colour_keeps_the_colour(tmp_path):
    pair = aligned(save(tmp_path / "a.png", GREY), save(tmp_path / "b.png", RGB))
    assert_array_equal(pair.ref, np.dstack([GREY] * 3))
    assert_array_equal(pair.dist, RGB)


def test_dark_picture_scores_the_same_at_16_bits(tmp_path):
    dark = GREY // 5
    files = save(tmp_path / "a/16.png", dark), save(tmp_path / "b/16.png", dark // 8 * 8)
    assert score(*files) == pytest.approx(plain_score(dark, dark // 8 * 8), abs=1e-6)


def test_12_bits_in_a_16_bit_tiff_get_4095(tmp_path):
    ref, dist = GREY.astype(np.uint16) * 16, damaged(GREY).astype(np.uint16) * 16
    expected = plain_score(ref, dist, data_range=4095)
    assert abs(expected - plain_score(ref, dist, data_range=65535)) > 1e-4
    first = save(tmp_path / "a.tif", ref, tiff())
    assert score(first, save(tmp_path / "b.tif", dist, tiff())) == expected
    twelve = codec(imagecodecs.jpeg2k_encode, bitspersample=12)
    assert score(first, save(tmp_path / "b.jp2", dist, twelve)) == expected


@pytest.mark.parametrize("name", ["plain.png", "16.png"])
def test_different_depths_are_scaled_to_the_reference(tmp_path, name):
    ten = np.round(RGB * (1023 / 255)).astype(np.uint16)
    avif = codec(imagecodecs.avif_encode, level=100, speed=10, bitspersample=10)
    pair = aligned(save(tmp_path / name, RGB), save(tmp_path / "b.avif", ten, avif))
    assert pair.data_range == (255 if name == "plain.png" else 65535)
    assert_allclose(pair.ref / pair.data_range, RGB / 255, atol=1e-6)
    assert_allclose(pair.dist / pair.data_range, ten / 1023, atol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_values_without_a_scale_are_compared_as_stored(tmp_path, dtype):
    other = save(tmp_path / "b.tif", GREY.astype(dtype), tiff())
    pair = aligned(save(tmp_path / "a.png", GREY), other)
    assert pair.data_range is None
    assert_array_equal(pair.ref, pair.dist)


ALPHA = np.broadcast_to(np.repeat([0, 128, 255, 255], 16), GREY.shape)
TRANSPARENT = {
    "a.png": pillow(),
    "16.png": codec(imagecodecs.png_encode, wide),
    "a.webp": pillow(lossless=True, exact=True),
    "a.tif": pillow(),
    "a.jp2": pillow(),
    "a.avif": codec(imagecodecs.avif_encode, level=100, speed=10),
    "a.jxl": codec(imagecodecs.jpegxl_encode, lossless=True, effort=1),
}


@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "colour"])
@pytest.mark.parametrize("name", TRANSPARENT)
def test_hidden_colour_is_ignored_but_alpha_counts(tmp_path, name, pixels):
    hidden = pixels.copy()
    hidden[ALPHA == 0] = 99
    ref = save(tmp_path / "ref.png", with_alpha(pixels, ALPHA))
    same = save(tmp_path / name, with_alpha(hidden, ALPHA), TRANSPARENT[name])
    assert score(ref, same) == 1.0
    rgb = np.asarray(Image.fromarray(pixels).convert("RGB"))
    seen = np.dstack([rgb * (ALPHA[..., None] / 255), ALPHA])
    solid = np.full_like(ALPHA, 255)
    solid[0, 0] = 0
    expected = plain_score(seen, with_alpha(rgb) * (solid[..., None] > 0), data_range=255)
    assert expected < 0.9
    assert score(same, save(tmp_path / "solid.png", with_alpha(pixels, solid))) == pytest.approx(
        expected, abs=1e-6
    )


def test_alpha_counts_over_black(tmp_path):
    black = np.zeros_like(RGB)
    ref = save(tmp_path / "a.png", with_alpha(black, GREY))
    assert score(ref, save(tmp_path / "b.png", with_alpha(black, GREY[::-1]))) < 0.5


def test_premultiplied_tiff_is_not_weighted_twice(tmp_path):
    seen = np.round(RGB * (ALPHA[..., None] / 255)).astype(np.uint8)
    writer = tiff(photometric="rgb", extrasamples=["assocalpha"])
    dist = save(tmp_path / "b.tif", with_alpha(seen, ALPHA), writer)
    pair = aligned(save(tmp_path / "a.png", with_alpha(RGB, ALPHA)), dist)
    assert_allclose(pair.ref, pair.dist, atol=0.5)


@pytest.mark.parametrize(
    ("name", "pixels", "writer"),
    [
        ("grey.png", damaged(GREY), pillow(transparency=0)),
        ("rgb.png", damaged(RGB), pillow(transparency=(0, 0, 0))),
        ("palette.png", damaged(RGB), pillow(palette_image, transparency=0)),
        ("palette.gif", damaged(RGB), pillow(palette_image, transparency=0)),
    ],
)
def test_one_transparent_colour(tmp_path, name, pixels, writer):
    alpha = 255 * np.atleast_3d(pixels).any(axis=-1)
    assert 0 < alpha.mean() < 255
    ref = save(tmp_path / "ref.png", with_alpha(pixels, alpha))
    assert score(ref, save(tmp_path / name, pixels, writer)) == 1.0


def test_transparent_integers_against_floats_are_refused(tmp_path):
    ref = save(tmp_path / "a.png", with_alpha(RGB, ALPHA))
    writer = tiff(photometric="rgb", extrasamples=["unassalpha"])
    dist = save(tmp_path / "b.tif", np.float32(with_alpha(RGB, ALPHA) / 255), writer)
    with pytest.raises(FileError, match=r"b\.tif: transparency has no common scale"):
        aligned(ref, dist)


def test_aligning_leaves_the_pictures_alone(tmp_path):
    ref = read_image(save(tmp_path / "a.png", with_alpha(RGB, ALPHA)))
    dist = read_image(save(tmp_path / "16.png", GREY))
    align(ref, dist, background="white"), align(dist, ref, background="white")
    assert_array_equal(ref.pixels, with_alpha(RGB, ALPHA))
    assert_array_equal(dist.pixels, wide(GREY))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_four_plain_channels_in_a_tiff_are_no_rgba(tmp_path, axis, dtype):
    bands = np.stack([*np.moveaxis(RGB, -1, 0), GREY > 250], axis).astype(dtype) * 9
    erased = bands.copy()
    np.moveaxis(erased, axis, 0)[1] = 0
    pair = aligned(
        save(tmp_path / "a.tif", bands, tiff()), save(tmp_path / "b.tif", erased, tiff())
    )
    assert not pair.has_alpha
    assert_array_equal([pair.ref, pair.dist], [np.moveaxis(p, axis, -1) for p in (bands, erased)])


def test_a_plain_tiff_beside_rgba_is_rgba(tmp_path):
    ref = save(tmp_path / "a.tif", wide(with_alpha(RGB, ALPHA)), tiff())
    assert score(ref, save(tmp_path / "b.png", with_alpha(RGB, ALPHA))) == pytest.approx(1)


def test_labels_are_the_same_numbers_in_16_bits(tmp_path):
    ref = save(tmp_path / "a.png", GREY // 64)
    assert score(ref, save(tmp_path / "b.png", GREY.astype(np.uint16) // 64)) == 1.0
    assert score(save(ref, GREY), save(tmp_path / "b.png", wide(GREY) * 0)) < 0.1
