"""Large files stay on disk until their pixels are asked for."""

import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from saving import GREY, RGB, aligned, damaged, save, score, tiff, wide, with_alpha

from skimage_mulfr._files import lazy
from skimage_mulfr._files.alignment.align import align
from skimage_mulfr._files.formats.read import read_image, read_mask
from skimage_mulfr._files.picture import FileError

da = pytest.importorskip("dask.array")
zarr = pytest.importorskip("zarr")

ODD = RGB[:45, :61]
TILED = {"tile": (16, 16), "compression": "zlib"}


@pytest.fixture
def all_is_large(monkeypatch):
    monkeypatch.setattr(lazy, "LARGE_BYTES", 0)
    monkeypatch.setattr("skimage_mulfr._files.formats.tiff._BLOCK_SIDE", 32)


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (ODD[..., 0], {}),
        (ODD[..., 0], {"photometric": "miniswhite", "extratags": [(274, "H", 1, 6)]}),
        (ODD[..., 0], {"colormap": np.arange(768, dtype=np.uint16).reshape(3, 256) * 80}),
        (ODD, {"compression": "jpeg"}),
        (wide(ODD), {"byteorder": ">", "predictor": True}),
        (with_alpha(ODD, 9), {"photometric": "separated"}),
        (np.moveaxis(ODD, -1, 0), {"photometric": "rgb", "planarconfig": "separate"}),
        (np.moveaxis(ODD, -1, 0), {"photometric": "minisblack"}),
        (
            np.stack([ODD.T, 255 - ODD.T]),
            {"ome": True, "photometric": "minisblack", "metadata": {"axes": "ZCYX"}},
        ),
    ],
    ids=["grey", "white", "palette", "jpeg", "16", "cmyk", "planar", "pages", "ome"],
)
def test_tiled_tiff_reads_lazily_what_it_reads_whole(tmp_path, request, pixels, options):
    path = save(tmp_path / "a.tif", pixels, tiff(**TILED | options))
    whole = read_image(path)
    request.getfixturevalue("all_is_large")
    picture = read_image(path, max_pixels=256)
    assert isinstance(picture.pixels, da.Array)
    assert picture.pixels.npartitions >= 4
    assert_array_equal(picture.pixels.compute(), whole.pixels, strict=True)
    assert (picture.channel_axis, picture.bit_depth) == (whole.channel_axis, whole.bit_depth)


@pytest.mark.usefixtures("all_is_large")
def test_limit_applies_to_what_is_decoded_at_once(tmp_path):
    np.save(tmp_path / "a.npy", GREY)
    for path in (tmp_path / "a.npy", save(tmp_path / "a.tif", GREY, tiff(byteorder=">"))):
        pixels = read_image(path, max_pixels=1).pixels
        assert isinstance(pixels, da.Array)
        assert_array_equal(pixels, GREY)
    zarr.create_array(tmp_path / "a.zarr", data=GREY, chunks=(16, 16))
    assert_array_equal(read_image(tmp_path / "a.zarr", max_pixels=256).pixels.compute(), GREY)
    tiled = save(tmp_path / "b.tif", GREY, tiff(**TILED))
    strips = save(tmp_path / "c.tif", GREY, tiff(compression="zlib"))
    for path in (tmp_path / "a.zarr", tiled, strips):
        with pytest.raises(FileError, match="above the limit"):
            read_image(path, max_pixels=255)


@pytest.mark.usefixtures("all_is_large")
def test_truncated_tiled_tiff_is_refused_on_opening(tmp_path):
    path = save(tmp_path / "a.tif", GREY, tiff(**TILED))
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(FileError, match="truncated"):
        read_image(path)


@pytest.mark.usefixtures("all_is_large")
def test_damaged_tile_is_blamed_on_its_file(tmp_path):
    path = save(tmp_path / "a.tif", GREY, tiff(**TILED))
    path.write_bytes(path.read_bytes()[:-50] + bytes(50))
    with pytest.raises(FileError, match=r"a\.tif: .*damaged"):
        read_image(path).pixels.compute()


def test_aligning_lazily_gives_the_same_arrays(tmp_path, request):
    ref = save(tmp_path / "a.tif", with_alpha(RGB, GREY), tiff(**TILED))
    dist = save(tmp_path / "b.tif", with_alpha(wide(GREY), 999), tiff(extrasamples=[2]))
    whole = aligned(ref, dist)
    request.getfixturevalue("all_is_large")
    pair = aligned(ref, dist)
    assert_array_equal([pair.ref.compute(), pair.dist.compute()], [whole.ref, whole.dist])


def test_aligning_gigabytes_takes_no_memory(tmp_path):
    shape = 2**15, 2**15
    zarr.create_array(tmp_path / "b.zarr", shape=shape, dtype="uint16", chunks=(4096, 4096))
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, shape).flush()
    tracemalloc.start()
    try:
        pair = align(read_image(tmp_path / "a.npy"), read_image(tmp_path / "b.zarr"))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2**24
    assert (pair.ref.shape, pair.ref.dtype, pair.data_range) == (shape, np.float32, 255)


@pytest.mark.usefixtures("all_is_large")
def test_mask_stays_lazy(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=(GREY > 99) * np.uint8(255), chunks=(16, 16))
    assert_array_equal(read_mask(tmp_path / "a.zarr").compute(), GREY > 99, strict=True)


def test_zarr_group_points_to_an_array(tmp_path):
    zarr.open_group(tmp_path / "a.zarr").create_array("0", data=GREY)
    with pytest.raises(FileError, match=r"name one of its arrays, such as .*a\.zarr.0"):
        read_image(tmp_path / "a.zarr")


def test_missing_extra_is_named(tmp_path, monkeypatch):
    zarr.create_array(tmp_path / "a.zarr", data=GREY)
    monkeypatch.setitem(sys.modules, "zarr", None)
    with pytest.raises(FileError, match=r"skimage-mulfr\[dask\]"):
        read_image(tmp_path / "a.zarr")


def test_lazy_files_score_as_loaded_ones(tmp_path, request):
    ref = save(tmp_path / "a.tif", RGB, tiff(**TILED))
    expected = score(ref, save(tmp_path / "b.png", damaged(RGB)))
    zarr.create_array(tmp_path / "b.zarr", data=damaged(RGB), chunks=(20, 30, 3))
    np.save(tmp_path / "b.npy", damaged(RGB))
    request.getfixturevalue("all_is_large")
    for name in ("b.zarr", "b.npy"):
        assert score(ref, tmp_path / name) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr_declares_its_axes(tmp_path, version):
    stored = np.random.default_rng(0).integers(0, 4096, (1, 2, 3, 16, 24), dtype=np.uint16)
    kinds = {"t": "time", "c": "channel"} | dict.fromkeys("zyx", "space")
    axes = [{"name": name, "type": kind} for name, kind in kinds.items()]
    tags = {"multiscales": [{"axes": axes, "datasets": [{"path": "s0"}, {"path": "s1"}]}]}
    tags = tags if version == 2 else {"ome": tags}
    group = zarr.open_group(tmp_path / "a.ome.zarr", zarr_format=version, attributes=tags)
    group.create_array("s0", data=stored, chunks=(1, 1, 1, 8, 8))
    writer = tiff(ome=True, photometric="minisblack", metadata={"axes": "TCZYX"})
    pair = aligned(tmp_path / "a.ome.zarr", save(tmp_path / "b.tif", stored, writer))
    assert (pair.batch_axis, pair.stack_axis, pair.channel_axis) == (None, 0, 3)
    assert_array_equal([pair.ref, pair.dist], [np.moveaxis(stored[0], 0, -1)] * 2)
