"""Kinds of file that a decoder's plain call gets wrong, or refuses."""

import struct
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from saving import GREY, RGB, SAMPLES, codec, exif, png_chunk, psnr, save, tiff, wide, with_alpha

from skimage_mulfr._files.formats.read import read_image
from skimage_mulfr._files.picture import FileError


@pytest.mark.parametrize(
    ("name", "depth"), [("eight.heic", 8), ("ten.heic", 10), ("ycbcr.tif", 8), ("411.jp2", 8)]
)
def test_lossy_file_is_close_to_its_original(tmp_path, name, depth):
    assert read_image(SAMPLES / name).bit_depth == depth
    assert psnr(save(tmp_path / "a.png", RGB), SAMPLES / name) > 34


def test_avif_is_cropped_and_then_turned(tmp_path):
    ref = save(tmp_path / "a.png", np.rot90(RGB[10:40, 6:46]))
    assert psnr(ref, SAMPLES / "cropped.avif") > 34


def test_jpeg2000_with_channels_of_unlike_depths_is_refused(tmp_path):
    data = bytearray(imagecodecs.jpeg2k_encode(RGB, codecformat="j2k"))
    data[45] = 5  # The second component's depth, less one.
    (tmp_path / "a.j2k").write_bytes(data)
    with pytest.raises(FileError, match=r"not supported .*dtype mismatch"):
        read_image(tmp_path / "a.j2k")


def test_twelve_bit_jpeg(tmp_path):
    pixels = RGB * np.uint16(16)
    data = imagecodecs.jpeg_encode(pixels, level=100, bitspersample=12, subsampling="444")
    tags = exif(6).tobytes()
    segment = b"\xff\xe1" + (len(tags) + 2).to_bytes(2) + tags
    (tmp_path / "a.jpg").write_bytes(data[:2] + segment + data[2:])
    picture = read_image(tmp_path / "a.jpg")
    assert picture.bit_depth == 12
    assert_allclose(picture.pixels, np.rot90(pixels, -1), atol=4)


@pytest.mark.parametrize("bits", [(4, 4, 4, 4), (5, 5, 5, 1), (4, 4, 4, 0)])
def test_bmp_with_bit_fields(tmp_path, bits):
    tops, shifts = 2 ** np.array(bits) - 1, np.cumsum([0, *bits[:3]])
    levels = with_alpha(RGB, GREY) >> (8 - np.array(bits))
    rows = (levels << shifts).sum(axis=-1).astype("<u2")[::-1].tobytes()
    info = struct.pack("<IiiHHII16x4I52x", 108, 64, 48, 1, 16, 3, len(rows), *(tops << shifts))
    (tmp_path / "a.bmp").write_bytes(
        struct.pack("<2sIII", b"BM", 122 + len(rows), 0, 122) + info + rows
    )
    count = 3 + bool(bits[3])
    expected = levels[..., :count] * (255 / tops[:count])
    assert_allclose(read_image(tmp_path / "a.bmp").pixels, expected, atol=1)


def test_pnm_declares_its_depth(tmp_path):
    pixels = RGB * np.uint16(4)
    (tmp_path / "a.ppm").write_bytes(b"P6 64 48 1023\n" + pixels.astype(">u2").tobytes())
    picture = read_image(tmp_path / "a.ppm")
    assert picture.bit_depth == 10
    assert_array_equal(picture.pixels, pixels, strict=True)


def test_black_is_one_in_pbm_and_zero_in_pam(tmp_path):
    (tmp_path / "a.pbm").write_bytes(b"P1\n2 1\n1 0\n")
    header = b"P7\nWIDTH 2\nHEIGHT 1\nDEPTH 1\nMAXVAL 1\nTUPLTYPE BLACKANDWHITE\nENDHDR\n"
    (tmp_path / "a.pam").write_bytes(header + b"\0\1")
    for name in ("a.pbm", "a.pam"):
        picture = read_image(tmp_path / name)
        assert (picture.pixels.tolist(), picture.bit_depth) == ([[0, 1]], 1)


@pytest.mark.parametrize(
    "options",
    [
        {"colormap": np.arange(768, dtype=np.uint16).reshape(3, 256)[:, ::-1] * 80},
        {"photometric": "miniswhite"},
    ],
    ids=["table", "inverted"],
)
def test_imagej_display_table_leaves_the_values(tmp_path, options):
    writer = tiff(description="ImageJ=1.54f\n", metadata=None, **options)
    assert_array_equal(read_image(save(tmp_path / "a.tif", GREY, writer)).pixels, GREY)


def test_fourth_sample_that_varies_is_a_band(tmp_path):
    bands = with_alpha(RGB, GREY)
    picture = read_image(save(tmp_path / "a.tif", bands, tiff(photometric="rgb", extrasamples=[0])))
    assert (picture.channels, picture.alpha, picture.for_viewing) == (4, None, False)


def apng(path, depth, frames, poster=None):
    """Each frame is its RGBA pixels, left, top, disposal and blending."""

    def packed(pixels):
        return zlib.compress(
            b"".join(b"\0" + row.astype(f">u{depth // 8}").tobytes() for row in pixels)
        )

    chunks = [(b"IHDR", struct.pack(">IIBBBBB", 64, 48, depth, 6, 0, 0, 0))]
    chunks.append((b"acTL", struct.pack(">II", len(frames), 0)))
    if poster is not None:
        chunks.append((b"IDAT", packed(poster)))
    numbers = iter(range(99))
    for pixels, *place, dispose, blend in frames:
        fields = next(numbers), *pixels.shape[1::-1], *place, 1, 10, dispose, blend
        first = chunks[-1][0] == b"acTL"
        chunks.append((b"fcTL", struct.pack(">5I2H2B", *fields)))
        chunks.append(
            (b"IDAT", packed(pixels))
            if first
            else (b"fdAT", next(numbers).to_bytes(4) + packed(pixels))
        )
    chunks.append((b"IEND", b""))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*chunk) for chunk in chunks))
    return path


@pytest.mark.parametrize("poster", [False, True])
@pytest.mark.parametrize("depth", [8, 16])
def test_apng_frames_are_laid_over_each_other(tmp_path, depth, poster):
    scale = np.uint16(257 if depth == 16 else 1)
    scene, red = with_alpha(RGB), np.full((8, 8, 4), (255, 0, 0, 102), np.uint8)
    keep, empty, previous, replace, over = 0, 1, 2, 0, 1
    frames = [
        (scene * scale, 0, 0, keep, replace),
        (red * scale, 4, 2, previous, over),
        (red * scale, 20, 2, empty, replace),
        (red * scale, 24, 2, keep, over),
    ]
    expected = np.stack([scene] * 4).astype(float)
    expected[1, 2:10, 4:12, :3] = 0.6 * RGB[2:10, 4:12] + 0.4 * red[..., :3]
    expected[2, 2:10, 20:28] = red
    expected[3, 2:10, 20:24], expected[3, 2:10, 24:28] = 0, red[0, 0]
    expected[3, 2:10, 28:32, :3] = 0.6 * RGB[2:10, 28:32] + 0.4 * red[0, 0, :3]
    path = apng(tmp_path / "a.png", depth, frames, scene[::-1] * scale if poster else None)
    assert_allclose(read_image(path).pixels, expected * scale, atol=0.99)


def test_apng_of_one_frame_is_not_its_poster(tmp_path):
    scene = with_alpha(RGB)
    path = apng(tmp_path / "a.png", 8, [(scene, 0, 0, 0, 0)], poster=scene[::-1])
    assert_array_equal(read_image(path).pixels, scene)


@pytest.mark.parametrize(
    ("name", "pixels", "writer", "expected"),
    [
        ("a.jpg", RGB, None, True),
        ("a.png", wide(GREY), codec(imagecodecs.png_encode), True),
        ("a.tif", RGB, tiff(), True),
        ("a.tif", RGB, tiff(ome=True), False),
        ("a.tif", GREY, tiff(imagej=True), False),
        ("a.tif", GREY, tiff(extratags=[(34735, "H", 4, (1, 1, 0, 0))]), False),
        ("a.tif", GREY / 255, tiff(), False),
        ("a.tif", np.stack([GREY] * 5), tiff(), False),
        ("a.npy", GREY, np.save, False),
    ],
)
def test_pictures_for_viewing_are_told_from_measurements(tmp_path, name, pixels, writer, expected):
    assert read_image(save(tmp_path / name, pixels, writer)).for_viewing is expected


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("eight.heic", "pi_heif", "heic"), ("odd-curve.jxl", "pyjpegxl", "jxl")],
)
def test_missing_extra_is_named(monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(FileError, match=rf"skimage-mulfr\[{extra}\]"):
        read_image(SAMPLES / name)


def test_tga_is_known_only_with_its_name(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.png", "TGA")
    with pytest.raises(FileError, match="is not an image in a known format"):
        read_image(tmp_path / "a.png")
