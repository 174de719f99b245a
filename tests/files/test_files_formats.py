"""What each format can declare: depth, orientation, colour model, frames and axes."""

import shutil
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from saving import (
    GREY,
    LOSSLESS,
    RGB,
    aligned,
    cmyk_image,
    codec,
    damaged,
    exif,
    netpbm,
    palette_image,
    pillow,
    png_chunk,
    raw_png,
    save,
    score,
    tiff,
    with_alpha,
)

import skimage_mulfr
from skimage_mulfr._files.formats.read import read_image, read_mask
from skimage_mulfr._files.picture import FileError

STACK = np.stack([np.roll(GREY, 5 * k, axis=1) for k in range(9)])
LEVELS = np.random.default_rng(0).random(RGB.shape)


@pytest.mark.parametrize(
    ("depth", "writer"),
    [
        (16, codec(imagecodecs.png_encode)),
        (16, tiff()),
        *(
            (d, codec(imagecodecs.avif_encode, level=100, speed=10, bitspersample=d))
            for d in (10, 12)
        ),
        *((d, codec(imagecodecs.jpeg2k_encode, bitspersample=d)) for d in (10, 12, 16)),
        (12, codec(imagecodecs.jpeg2k_encode, bitspersample=12, codecformat="j2k")),
        *(
            (d, codec(imagecodecs.jpegxl_encode, lossless=True, effort=1, bitspersample=d))
            for d in (10, 12, 14, 16)
        ),
    ],
)
def test_deep_colour_keeps_every_bit_and_its_depth(tmp_path, depth, writer):
    pixels = (LEVELS * 2**depth).astype(np.uint16)
    picture = read_image(save(tmp_path / "a", pixels, writer))
    assert picture.bit_depth == depth
    assert_array_equal(picture.pixels, pixels)


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_shallow_grey_spans_the_whole_range(tmp_path, depth):
    levels = GREY >> (8 - depth)
    bits = np.unpackbits(levels[..., None], axis=-1)[..., -depth:].reshape(len(GREY), -1)
    rows = np.packbits(bits, axis=1)
    (tmp_path / "a.png").write_bytes(raw_png(64, 48, depth, 0, rows))
    for name, kind, stored in (("b", "minisblack", rows), ("w", "miniswhite", ~rows)):
        tifffile.imwrite(tmp_path / name, stored, photometric=kind, metadata=None)
        with tifffile.TiffFile(tmp_path / name, mode="r+") as file:
            file.pages[0].tags["BitsPerSample"].overwrite(depth)
            file.pages[0].tags["ImageWidth"].overwrite(64)
    ref = save(tmp_path / "ref.png", levels * (255 // (2**depth - 1)))
    for name in ("a.png", "b", "w"):
        assert score(ref, tmp_path / name) == score(tmp_path / name, ref) == 1.0


@pytest.mark.parametrize(
    ("name", "options"), [("a.bmp", {}), ("a.gif", {}), ("a.tif", {"compression": "group4"})]
)
def test_black_and_white(tmp_path, name, options):
    ref = save(tmp_path / "ref.png", (GREY > 99).astype(np.uint8) * 255)
    assert score(ref, save(tmp_path / name, GREY > 99, pillow(**options))) == 1.0


def test_min_is_white(tmp_path):
    path = save(tmp_path / "a.tif", 255 - GREY, tiff(photometric="miniswhite"))
    assert_array_equal(read_image(path).pixels, GREY)


def upright(pixels, orientation):
    image = Image.fromarray(pixels)
    image.info["exif"] = exif(orientation).tobytes()
    return np.asarray(ImageOps.exif_transpose(image))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.png", "p.png", "a.jpg", "a.webp", "a.avif", "a.tif", "a.jxl"])
def test_orientation(tmp_path, name, orientation):
    image = palette_image(RGB) if name == "p.png" else Image.fromarray(RGB)

    def read(value):
        path = tmp_path / name
        kind = "JPEG" if name == "a.jxl" else None
        image.save(path, kind, exif=exif(value), speed=10)
        if kind:
            path.write_bytes(imagecodecs.jpegxl_encode_jpeg(path.read_bytes()))
        return read_image(path).pixels

    # The JPEG XL decoder dithers after it turns the picture.
    tolerance = int(name == "a.jxl")
    assert_allclose(read(orientation), upright(read(1), orientation), atol=tolerance)


def test_png_with_exif_after_the_pixels(tmp_path):
    tags = png_chunk(b"eXIf", exif(6).tobytes()[6:])
    (tmp_path / "a.png").write_bytes(raw_png(64, 48, 8, 0, np.array(GREY), after=tags))
    assert_array_equal(read_image(tmp_path / "a.png").pixels, np.rot90(GREY, -1))


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp"])
def test_garbled_exif_is_passed_over(tmp_path, name):
    garbled = save(tmp_path / "bad" / name, RGB, pillow(exif=b"Exif\0\0not any tags"))
    assert_array_equal(read_image(garbled).pixels, read_image(save(tmp_path / name, RGB)).pixels)


def test_png_with_a_large_comment_and_a_faulty_profile_is_read_quietly(tmp_path, caplog):
    extras = png_chunk(b"zTXt", b"Comment\0\0" + zlib.compress(b"x" * 2**21))
    extras += png_chunk(b"iCCP", b"sRGB\0\0" + zlib.compress(b"short"))
    (tmp_path / "a.png").write_bytes(raw_png(64, 48, 8, 0, np.array(GREY), before=extras))
    assert_array_equal(read_image(tmp_path / "a.png").pixels, GREY)
    assert not caplog.records
    imagecodecs.png_decode((tmp_path / "a.png").read_bytes())
    assert caplog.records


def test_png_gamma_is_not_applied(tmp_path):
    gamma = png_chunk(b"gAMA", struct.pack(">I", 100_000))
    (tmp_path / "a.png").write_bytes(raw_png(64, 48, 8, 0, np.array(GREY), before=gamma))
    assert_array_equal(read_image(tmp_path / "a.png").pixels, GREY)


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_cmyk_with_black_ink(tmp_path, name):
    inks = np.dstack([np.asarray(cmyk_image(RGB))[..., :3], GREY])
    Image.frombytes("CMYK", (64, 48), inks.tobytes()).save(tmp_path / name)
    with Image.open(tmp_path / name) as image:
        assert_array_equal(read_image(tmp_path / name).pixels, image.convert("RGB"))


def test_profiled_cmyk_is_converted_as_vips_does(tmp_path):
    if not shutil.which("vips"):
        pytest.skip("needs vips, for its CMYK profile")
    Image.fromarray(RGB).save(tmp_path / "a.png")
    for step in ("a.png b.tif cmyk --input-profile srgb", "b.tif c.png srgb --embedded"):
        subprocess.run(["vips", "icc_transform", *step.split()], cwd=tmp_path, check=True)
    ours, theirs = (read_image(tmp_path / name).pixels for name in ("b.tif", "c.png"))
    assert np.abs(ours - theirs.astype(float)).mean() < 0.5


def test_jpeg_in_tiff_is_rgb(tmp_path):
    path = save(tmp_path / "a.tif", RGB, tiff(compression="jpeg"))
    assert np.abs(read_image(path).pixels - RGB.astype(float)).mean() < 4


@pytest.mark.parametrize("mode", ["YCbCr", "LAB"])
def test_other_colour_models_are_not_taken_for_rgb(tmp_path, mode):
    Image.new(mode, (16, 16)).save(tmp_path / "a.tif")
    with pytest.raises(FileError, match=f"colour model .*{mode.upper()}"):
        read_image(tmp_path / "a.tif")


def test_a_phones_further_pictures_are_left_out(tmp_path):
    mpo = pillow(format="MPO", save_all=True, append_images=[Image.fromarray(RGB[::2, ::2])])
    assert score(save(tmp_path / "a.jpg", RGB), save(tmp_path / "b.jpg", RGB, mpo)) == 1.0


@pytest.mark.parametrize("name", ["a.gif", "a.png", "poster.png", "a.webp", "a.avif", "a.jxl"])
def test_animation_is_a_batch(tmp_path, name):
    frames = np.stack([GREY] * 3)
    frames[1, 10:20, 10:30], frames[2, 30:, 40:] = 0, 255  # Encoders store only what changed.
    ref = save(tmp_path / "ref.tif", frames, tiff(imagej=True, metadata={"axes": "TYX"}))
    first, *rest = (Image.fromarray(frame).convert("RGB") for frame in frames)
    if name == "a.jxl":
        save(tmp_path / name, frames, LOSSLESS["plain.jxl"])
    elif name == "a.avif":
        save(tmp_path / name, np.stack([frames] * 3, axis=-1), LOSSLESS["plain.avif"])
    elif name == "poster.png":
        poster = Image.fromarray(RGB)
        poster.save(
            tmp_path / name, save_all=True, append_images=[first, *rest], default_image=True
        )
    else:
        first.save(tmp_path / name, save_all=True, append_images=rest, lossless=True)
    assert_array_equal(score(ref, tmp_path / name), [1.0, 1.0, 1.0])
    with pytest.raises(FileError, match=r"size mismatch.* 3 frames"):
        aligned(save(tmp_path / "still.png", GREY), tmp_path / name)


def appended(**options):
    def write(path, pages):
        for page in pages:
            tifffile.imwrite(path, page, append=True, **options)

    return write


def pillow_pages(path, pages):
    first, *rest = map(Image.fromarray, pages)
    first.save(path, save_all=True, append_images=rest)


@pytest.mark.parametrize(("count", "window"), [(3, (1, 8, 8)), (4, (1, 8, 8)), (9, 8)])
@pytest.mark.parametrize(
    "writer",
    [
        tiff(photometric="minisblack"),
        tiff(imagej=True, metadata={"axes": "ZYX"}),
        appended(),
        appended(metadata=None),
        pillow_pages,
    ],
    ids=["at once", "imagej", "appended", "appended bare", "pillow"],
)
def test_grey_pages_are_a_volume(tmp_path, writer, count, window):
    volume = STACK[:count]
    files = (
        save(tmp_path / "a.tif", volume, writer),
        save(tmp_path / "b.tif", damaged(volume), writer),
    )
    assert score(*files) == skimage_mulfr.structural_rp2(volume, damaged(volume), window)


def test_pages_can_be_made_a_batch(tmp_path):
    picture = read_image(save(tmp_path / "a.tif", STACK, tiff())).with_axes(batch_axis=0)
    assert (picture.batch_axis, picture.stack_axis) == (0, None)


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_named_axes(tmp_path, kind):
    stored = np.random.default_rng(1).integers(0, 4096, (2, 3, 4, 16, 24), dtype=np.uint16)
    writer = tiff(metadata={"axes": "TZCYX"}, photometric="minisblack", **{kind: True})
    path = save(tmp_path / "a.tif", stored, writer)
    pair = aligned(path, path)
    assert (pair.batch_axis, pair.channel_axis, pair.has_alpha) == (0, 4, False)
    assert (pair.window(8), pair.window(3), pair.window((2, 4, 4))) == ((1, 8, 8), 3, (2, 4, 4))
    assert_array_equal(pair.ref, stored.transpose(0, 1, 3, 4, 2))


def test_unlike_pages_are_refused(tmp_path):
    with pytest.raises(FileError, match="holds 2 separate images"):
        read_image(save(tmp_path / "a.tif", [GREY, GREY[:40]], appended()))


INSIDE = GREY > 99


@pytest.mark.parametrize(
    "pixels",
    [
        INSIDE,
        INSIDE.astype(np.uint8),
        INSIDE * np.uint16(65535),
        INSIDE[..., None] * np.uint8([128, 0, 0]),
        np.dstack([np.full_like(GREY, 255), INSIDE * np.uint8(255)]),
    ],
    ids=["1-bit", "0/1", "16-bit", "red", "white on transparent"],
)
def test_mask(tmp_path, pixels):
    assert_array_equal(read_mask(save(tmp_path / "a.png", pixels)), INSIDE, strict=True)


def test_masks_with_no_one_reading_are_refused(tmp_path):
    with pytest.raises(FileError, match="several values"):
        read_mask(save(tmp_path / "a.jpg", INSIDE * np.uint8(255)))
    with pytest.raises(FileError, match="all black"):
        read_mask(save(tmp_path / "a.png", GREY * 0))


def test_threads_read_what_one_thread_reads(tmp_path):
    paths = [save(tmp_path / name, RGB) for name in LOSSLESS]
    with ThreadPoolExecutor(4) as pool:
        for path, picture in zip(paths * 3, pool.map(read_image, paths * 3), strict=True):
            assert_array_equal(picture.pixels, read_image(path).pixels)


def test_libraries_are_imported_on_first_use():
    heavy = "{'PIL', 'av', 'dask', 'imagecodecs', 'tifffile', 'zarr'}"
    code = f"import sys, skimage_mulfr._files.pairing.folders; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def pam(path, pixels):
    header = "P7\nWIDTH {1}\nHEIGHT {0}\nDEPTH {2}\nMAXVAL 255\nTUPLTYPE BANDS\nENDHDR\n"
    path.write_bytes(header.format(*pixels.shape).encode() + pixels.tobytes())


@pytest.mark.parametrize(
    ("name", "writer"),
    [
        ("a.tif", tiff()),
        ("a.pam", pam),
        ("a.j2k", codec(imagecodecs.jpeg2k_encode, codecformat="j2k")),
        ("a.jp2", codec(imagecodecs.jpeg2k_encode, colorspace="unspecified")),
    ],
)
def test_an_empty_band_is_no_alpha_that_hides_the_others(tmp_path, name, writer):
    ref, dist = with_alpha(RGB, 0), with_alpha(damaged(RGB), 0)
    pair = aligned(save(tmp_path / name, ref, writer), save(tmp_path / f"b{name}", dist, writer))
    assert_array_equal([pair.ref, pair.dist], [ref, dist])
    assert "not as alpha" in pair.notes[0]


@pytest.mark.parametrize(
    ("pixels", "writer", "words"),
    [
        (with_alpha(RGB, 7), tiff(photometric="rgb", extrasamples=[0]), "taken for padding"),
        (with_alpha(RGB, 255 * np.tri(*RGB.shape[:2])), tiff(), "taken for alpha"),
        (GREY, netpbm(510), "values up to 510 are scaled to 16 bits"),
    ],
)
def test_a_guess_or_a_scaling_is_noted(tmp_path, pixels, writer, words):
    assert words in read_image(save(tmp_path / "a.tif", pixels, writer)).notes[0]
