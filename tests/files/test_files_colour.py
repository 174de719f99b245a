"""Colour profiles, backgrounds and declared no-data."""

import io
import struct

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms
from saving import (
    GREY,
    RGB,
    SAMPLES,
    aligned,
    cmyk_image,
    codec,
    exif,
    pillow,
    png_chunk,
    psnr,
    raw_png,
    save,
    score,
    slide,
    tiff,
    wide,
    with_alpha,
)

from skimage_mulfr._definition.errors import OptionError
from skimage_mulfr._files import lazy
from skimage_mulfr._files.formats.read import read_image
from skimage_mulfr._files.picture import FileError

ADOBE, SRGB = imagecodecs.cms_profile("adobergb"), imagecodecs.cms_profile("srgb")
ODD = (SAMPLES / "odd-curve.icc").read_bytes()


def tagged(path, pixels, icc):
    return save(path, pixels, pillow(icc_profile=icc))


def coded(path, primaries, transfer):
    tag = png_chunk(b"cICP", bytes([primaries, transfer, 0, 1]))
    path.write_bytes(raw_png(64, 48, 8, 2, RGB.reshape(48, -1), before=tag))
    return path


def converted(pixels, source, target):
    profiles = (ImageCms.ImageCmsProfile(io.BytesIO(icc)) for icc in (source, target))
    return np.asarray(ImageCms.profileToProfile(Image.fromarray(pixels), *profiles, 1))


def jp2(path, pixels):
    def box(kind, content):
        return struct.pack(">I4s", len(content) + 8, kind) + content

    header = box(b"ihdr", struct.pack(">IIH4B", 48, 64, 3, 7, 7, 0, 0)) + box(
        b"colr", b"\2\0\0" + ADOBE
    )
    start = box(b"jP  ", b"\r\n\x87\n") + box(b"ftyp", b"jp2 \0\0\0\0jp2 ") + box(b"jp2h", header)
    path.write_bytes(start + box(b"jp2c", imagecodecs.jpeg2k_encode(pixels, codecformat="j2k")))


@pytest.mark.parametrize("name", ["b.png", "b.tif", "b.webp", "b.jp2"])
def test_no_reader_applies_the_profile(tmp_path, name):
    writer = jp2 if name == "b.jp2" else pillow(icc_profile=ADOBE, lossless=True)
    picture = read_image(save(tmp_path / name, RGB, writer))
    assert picture.profile == ADOBE
    assert_array_equal(picture.pixels, RGB)


@pytest.mark.parametrize("name", ["b.jpg", "b.avif"])
def test_lossy_formats_report_their_profile(tmp_path, name):
    assert read_image(tagged(tmp_path / name, RGB, ADOBE)).profile == ADOBE


@pytest.mark.parametrize(
    ("name", "icc"), [("odd-curve.jxl", ODD), ("adobe.jxl", ADOBE)], ids=["icc", "numbers"]
)
def test_lossy_jpegxl_comes_in_the_space_of_its_original(tmp_path, name, icc):
    ref = tagged(tmp_path / "a.png", RGB, icc)
    assert psnr(ref, SAMPLES / name) > 37
    assert aligned(ref, SAMPLES / name).dist.dtype == np.uint8


def test_chromaticities_and_gamma_of_a_png(tmp_path):
    xy = struct.pack(">8I", 31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000)
    chunks = png_chunk(b"gAMA", (45471).to_bytes(4)) + png_chunk(b"cHRM", xy)
    (tmp_path / "a.png").write_bytes(raw_png(64, 48, 8, 2, RGB.reshape(48, -1), before=chunks))
    assert score(tmp_path / "a.png", tagged(tmp_path / "b.png", RGB, ADOBE)) == 1.0


@pytest.mark.parametrize("icc", [ADOBE, ODD], ids=["adobe", "odd"])
def test_right_conversion_agrees_and_a_dropped_profile_does_not(tmp_path, icc):
    wide_gamut = converted(RGB, SRGB, icc)
    ref = tagged(tmp_path / "a.png", wide_gamut, icc)
    right, dropped = save(tmp_path / "b.png", RGB), save(tmp_path / "c.png", wide_gamut)
    assert min(psnr(ref, right), psnr(right, ref)) > 48
    assert psnr(ref, dropped) < 36
    assert_array_equal(aligned(ref, dropped, ignore_profiles=True).dist, wide_gamut, strict=True)


def test_colours_outside_srgb_are_not_clipped_into_agreement(tmp_path):
    green = np.full((16, 16, 3), (0, 255, 0), np.uint8)
    pair = aligned(save(tmp_path / "a.png", green), tagged(tmp_path / "b.png", green, ADOBE))
    # sRGB's green has 0.285 of Adobe's red in it, which the sRGB curve shows as 145.
    assert_allclose([pair.ref[0, 0, 0], pair.dist[0, 0, 0]], [145.4, 0], atol=0.5)


def test_equivalent_profiles_change_no_value(tmp_path):
    table = np.linspace(0, 1, 1024)
    table = np.where(table <= 0.04045, table / 12.92, ((table + 0.055) / 1.055) ** 2.4)
    primaries = 0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1
    other = imagecodecs.cms_profile(
        "rgb",
        whitepoint=(0.3127, 0.329, 1),
        primaries=primaries,
        transferfunction=table.astype("f4"),
    )
    paths = [
        tagged(tmp_path / f"{k}.png", RGB, icc)
        for k, icc in enumerate([SRGB, other, None, b"junk" * 99])
    ]
    for path in (*paths, coded(tmp_path / "c.png", 1, 13), coded(tmp_path / "u.png", 2, 2)):
        pair = aligned(paths[0], path)
        assert_array_equal(np.stack([pair.ref, pair.dist]), np.stack([RGB, RGB]), strict=True)


def test_code_points_mean_what_their_profile_means(tmp_path):
    primaries = 0.68, 0.32, 1, 0.265, 0.69, 1, 0.15, 0.06, 1
    icc = imagecodecs.cms_profile(
        "rgb", whitepoint=(0.3127, 0.329, 1), primaries=primaries, gamma=2.2
    )
    assert score(coded(tmp_path / "a.png", 12, 4), tagged(tmp_path / "b.png", RGB, icc)) == 1.0
    assert psnr(tmp_path / "a.png", save(tmp_path / "c.png", converted(RGB, icc, SRGB))) > 48


def test_grey_profile_and_another_depth(tmp_path):
    ref = tagged(tmp_path / "a.png", GREY, imagecodecs.cms_profile("gray", gamma=1.8))
    shown = 1.055 * (GREY / 255) ** (1.8 / 2.4) - 0.055
    dist = save(tmp_path / "b.png", (shown * 65535).clip(0).astype(np.uint16))
    assert psnr(ref, dist) > 55


def test_measurements_take_the_profile_of_their_partner(tmp_path):
    ref = tagged(tmp_path / "a.png", RGB, ADOBE)
    assert score(ref, save(tmp_path / "b.npy", RGB, np.save)) == 1.0
    assert score(ref, save(tmp_path / "b.tif", RGB, tiff(ome=True))) == 1.0


def test_high_dynamic_range_meets_only_its_like(tmp_path):
    pq, plain = coded(tmp_path / "a.png", 9, 16), save(tmp_path / "b.png", RGB)
    assert score(pq, coded(tmp_path / "c.png", 9, 16)) == 1.0
    with pytest.raises(FileError, match=r"a\.png: has high dynamic range \(PQ.*ignore_profiles"):
        aligned(plain, pq)


def test_profiles_convert_lazily(tmp_path, monkeypatch):
    ref = save(tmp_path / "a.tif", with_alpha(RGB, GREY), tiff(tile=(16, 16), iccprofile=ADOBE))
    dist = save(
        tmp_path / "b.png", with_alpha(wide(RGB), wide(GREY)), codec(imagecodecs.png_encode)
    )
    whole = aligned(ref, dist)
    monkeypatch.setattr(lazy, "LARGE_BYTES", 0)
    assert_allclose(aligned(ref, dist).ref.compute(), whole.ref, atol=1e-3)
    assert_allclose(whole.dist[..., 3], GREY, atol=1e-3)


@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "colour"])
@pytest.mark.parametrize("colour", ["white", "#204080"])
def test_background(tmp_path, pixels, colour):
    layer = Image.fromarray(with_alpha(pixels, GREY[::-1]))
    render = Image.alpha_composite(Image.new("RGBA", layer.size, colour), layer.convert("RGBA"))
    layer.save(tmp_path / "a.png"), render.convert("RGB").save(tmp_path / "b.png")
    pair = aligned(tmp_path / "a.png", tmp_path / "b.png", background=colour)
    assert not pair.has_alpha
    assert_allclose(pair.ref, pair.dist, atol=1)
    for names in ("ab", "ba"):
        with pytest.raises(FileError, match=r"a\.png: has transparency, but .* background="):
            aligned(*(tmp_path / f"{name}.png" for name in names))
    with pytest.raises(OptionError, match='background="whit" is no colour'):
        aligned(tmp_path / "a.png", tmp_path / "b.png", background="whit")


def with_nodata(path, pixels, text):
    return save(path, pixels, tiff(extratags=[(42113, "s", 0, text)] if text else []))


@pytest.mark.parametrize("text", ["-9999", "nan", "-3.4028234663852886e+38"])
def test_no_data_of_the_reference_is_masked_but_not_that_of_the_output(tmp_path, text):
    ref, dist = GREY.astype(np.float32), GREY.astype(np.float32)
    ref[:5], dist[:9] = float(text), float(text)
    expected = np.broadcast_to(np.arange(48)[:, None] >= 5, GREY.shape)
    for declared in ((text, text), (text, None), (None, text)):
        paths = map(with_nodata, (tmp_path / "a.tif", tmp_path / "b.tif"), (ref, dist), declared)
        assert_array_equal(aligned(*paths).mask, expected)


def test_pure_red_is_data_where_zero_means_none(tmp_path):
    pixels = np.array([[(0, 0, 0), (255, 0, 0)]], np.uint8)
    path = with_nodata(tmp_path / "a.tif", pixels, "0")
    assert aligned(path, path).mask.tolist() == [[False, True]]
    assert aligned(*[with_nodata(path, pixels, None)] * 2).mask is None


@pytest.mark.parametrize("pixels", [GREY, RGB, with_alpha(GREY, 9), with_alpha(RGB, 9)])
def test_narrow_range_png(tmp_path, pixels):
    narrow, count = np.atleast_3d(pixels.copy()), np.atleast_3d(pixels).shape[-1]
    colours = np.s_[..., : 3 if count > 2 else 1]
    narrow[colours] = np.round(16 + narrow[colours] * (219 / 255))
    tag = png_chunk(b"cICP", bytes([1, 13, 0, 0]))
    kind = {1: 0, 2: 4, 3: 2, 4: 6}[count]
    (tmp_path / "a.png").write_bytes(raw_png(64, 48, 8, kind, narrow.reshape(48, -1), before=tag))
    picture = read_image(tmp_path / "a.png")
    assert_allclose(picture.pixels, pixels.astype(int), atol=1)
    assert "narrow-range" in picture.notes[0]


@pytest.mark.parametrize("gamma", [1, 2.2])
def test_gamma_beside_srgbs_chromaticities(tmp_path, gamma):
    xy = struct.pack(">8I", 31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000)
    chunks = png_chunk(b"gAMA", round(1e5 / gamma).to_bytes(4)) + png_chunk(b"cHRM", xy)
    (tmp_path / "a.png").write_bytes(raw_png(64, 48, 8, 2, RGB.reshape(48, -1), before=chunks))
    shown = RGB if gamma > 1 else (255 * (1.055 * (RGB / 255) ** (1 / 2.4) - 0.055)).clip(0)
    assert_allclose(aligned(tmp_path / "a.png", save(tmp_path / "b.png", RGB)).ref, shown, atol=0.5)


@pytest.mark.parametrize(
    ("name", "pixels", "writer", "words"),
    [
        ("b.png", np.rot90(RGB), pillow(exif=exif(6)), "turned upright"),
        ("b.jpg", RGB, pillow(cmyk_image), "CMYK"),
        ("b.mpo", RGB, pillow(save_all=True, append_images=[Image.fromarray(RGB)]), "besides"),
        ("b.svs", RGB, slide, "besides the main one"),
        ("b.png", wide(RGB), codec(imagecodecs.png_encode), "16 bits are scaled"),
        ("b.png", RGB, pillow(icc_profile=ADOBE), "colours are converted"),
        ("b.png", RGB, pillow(), None),
    ],
)
def test_what_is_done_to_a_file_is_noted(tmp_path, name, pixels, writer, words):
    notes = aligned(save(tmp_path / "a.png", RGB), save(tmp_path / name, pixels, writer)).notes
    assert [words in note for note in notes] == [True] * bool(words)
