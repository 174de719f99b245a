"""A file that cannot be used gets one line with its name and the cause."""

import pickle
import struct
from contextlib import suppress

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from saving import GREY, LOSSLESS, RGB, aligned, codec, pillow, raw_png, save, tiff

from skimage_mulfr._files.formats.read import read_image
from skimage_mulfr._files.picture import FileError


def animation(path, pixels):
    rest = [Image.fromarray(np.roll(pixels, k, axis=0)) for k in (3, 6)]
    Image.fromarray(pixels).save(path, save_all=True, append_images=rest, speed=10)


WRITERS = {
    **{name: writer for name, writer in LOSSLESS.items() if name.startswith("plain")},
    "a.jpg": pillow(),
    "12.jpg": codec(imagecodecs.jpeg_encode, lambda p: p * np.uint16(16), bitspersample=12),
    "progressive.jpg": pillow(progressive=True),
    "lossy.webp": pillow(),
    "lossy.jxl": codec(imagecodecs.jpegxl_encode, distance=1, effort=1),
    "tiled.tif": LOSSLESS["tiled.tif"],
    "jpeg.tif": tiff(compression="jpeg"),
    "pages.tif": tiff(lambda p: np.stack([p] * 3), metadata=None),
    "imagej.tif": tiff(lambda p: np.stack([p] * 3), imagej=True),
    **{f"frames.{suffix}": animation for suffix in ("gif", "png", "webp", "avif", "tif")},
}


def refusal(path, **options):
    with pytest.raises(FileError) as caught:
        read_image(path, **options)
    (line,) = str(caught.value).splitlines()
    assert line.startswith(f"{path}: ")
    return line.removeprefix(f"{path}: ")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", [*WRITERS, "a.npy"])
def test_truncated_file_never_gives_other_pixels(tmp_path, name):
    path = save(tmp_path / name, RGB[:16, :24], WRITERS.get(name, np.save))
    data, whole = path.read_bytes(), np.array(read_image(path).pixels)
    path.write_bytes(data[: len(data) // 2])
    assert "truncated" in refusal(path)
    for length in range(len(data) - 1, 0, -max(7, len(data) // 100)):
        path.write_bytes(data[:length])
        with suppress(FileError):  # Losing only a closing mark does no harm.
            assert_array_equal(read_image(path).pixels, whole, f"cut at {length}")


@pytest.mark.parametrize("name", ["plain.gif", "frames.gif"])
def test_gif_without_its_closing_mark(tmp_path, name):
    path = save(tmp_path / name, RGB, WRITERS[name])
    whole = read_image(path).pixels
    path.write_bytes(path.read_bytes()[:-1])
    assert_array_equal(read_image(path).pixels, whole)


def test_gif_cut_between_frames_is_a_shorter_animation(tmp_path):
    data = save(tmp_path / "a.gif", RGB, animation).read_bytes()
    (tmp_path / "b.gif").write_bytes(data[: data.rindex(b"\x00!\xf9\x04") + 1])
    with pytest.raises(FileError, match=r"b\.gif: size mismatch: .*2 frames.* 3 frames"):
        aligned(tmp_path / "a.gif", tmp_path / "b.gif")


def test_gif_with_bytes_after_its_end(tmp_path):
    path = save(tmp_path / "plain.gif", RGB)
    path.write_bytes(path.read_bytes() + b"<!-- served by a proxy -->")
    assert_array_equal(read_image(path).pixels, RGB)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (b"<html>404 Not Found</html>", "is not an image"),
        (b"BMW sales by quarter, 2019 to 2024", "is not an image"),
    ],
)
def test_not_an_image(tmp_path, content, cause):
    (tmp_path / "a.png").write_bytes(content)
    assert refusal(tmp_path / "a.png").startswith(cause)


def test_not_a_file(tmp_path):
    assert "no such file" in refusal(tmp_path / "a.png")
    assert "folder" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([{}]), "pickled"),
        (np.array(["a"]), "not a picture"),
        (np.zeros((0, 9)), "not a picture"),
    ],
)
def test_npy_that_is_no_picture(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    assert cause in refusal(tmp_path / "a.npy")


def test_size_mismatch_names_both_files_and_sizes(tmp_path):
    ref, dist = save(tmp_path / "a.png", GREY), save(tmp_path / "b.png", RGB[:40])
    with pytest.raises(FileError) as caught:
        aligned(ref, dist)
    expected = f"{dist}: size mismatch: 64×40 pixels, 3 channels, but {ref} is 64×48 pixels"
    assert str(caught.value).startswith(expected)
    assert str(caught.value).endswith('fit="crop" or fit="resize"')


@pytest.mark.parametrize("name", WRITERS)
def test_limit_counts_pixels_of_all_frames(tmp_path, name):
    path = save(tmp_path / name, RGB, WRITERS[name])
    count = 48 * 64 * (3 if name.startswith(("frames", "pages", "imagej")) else 1)
    assert read_image(path, max_pixels=count).pixels.shape[-3:-1] == (48, 64)
    assert refusal(path, max_pixels=count - 1).startswith(f"declares {count:,} pixels")


def test_error_keeps_its_option_through_a_pickle(tmp_path):
    path = save(tmp_path / "a  b.png", RGB)
    with pytest.raises(FileError) as caught:
        read_image(path, max_pixels=9)
    error = pickle.loads(pickle.dumps(caught.value))
    start = f"{path}: declares 3,072 pixels, above the limit of 9; raise it with "
    assert (error.option, str(error)) == ("max_pixels", start + "max_pixels")
    assert error.spelled(lambda keyword: keyword.name.upper()) == start + "MAX_PIXELS"


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
def test_huge_declaration_is_refused_from_the_header(tmp_path, name):
    path, side = save(tmp_path / name, GREY[:48, :48]), 60_000
    if name == "a.jpg":
        sizes = struct.pack(">HH", 48, 48), struct.pack(">HH", side, side)
        path.write_bytes(path.read_bytes().replace(*sizes, 1))
    if name == "a.png":
        path.write_bytes(raw_png(side, side, 8, 0, []))
    if name == "a.tif":
        with tifffile.TiffFile(save(path, GREY), mode="r+") as file:
            for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                file.pages[0].tags[tag].overwrite(side)
    assert refusal(path).startswith("declares 3,600,000,000 pixels, above the limit of 500,000,000")


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp", "a.jp2", "a.avif"])
def test_pillows_own_limit_does_not_apply(tmp_path, monkeypatch, name):
    path = save(tmp_path / name, RGB)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert read_image(path).pixels.shape == RGB.shape
