"""Inputs on which image metrics tend to be silently wrong."""

import tracemalloc

import numpy as np
import plain
import pytest
from PIL import Image
from plain import posterize
from skimage import data

from skimage_mulfr import rp2_details, structural_rp2


@pytest.fixture(scope="module")
def posterized():
    return pytest.approx(plain.score(data.camera(), posterize(data.camera())), abs=1e-6)


@pytest.mark.parametrize(
    ("convert", "data_range"),
    [
        (lambda a: a.astype("u2") * 257, 65535),
        (lambda a: a / 255, 1),
        (lambda a: a.astype("f4") / 255, "auto"),
        (lambda a: a.astype("f4") + 60000, 255),
        (lambda a: a + 1e12, 255),
        (lambda a: a.astype("f4") * 1e30, 255e30),
        (lambda a: a.astype("i2") - 1000, 255),
        (lambda a: a.astype("f2"), 255),
        (lambda a: a.astype(">u2"), "auto"),
        (lambda a: a.astype(">f8"), np.uint8(255)),
        (lambda a: a.tolist(), 255),
        (Image.fromarray, None),
    ],
)
def test_the_same_picture_scores_the_same_however_it_is_stored(
    cam, posterized, convert, data_range
):
    pair = convert(cam), convert(posterize(cam))
    assert structural_rp2(*pair, data_range=data_range) == posterized


def test_uint8_does_not_wrap():
    ref = np.random.default_rng(0).choice(np.array([0, 255], np.uint8), (64, 64))
    dist = np.roll(ref, 1)
    assert structural_rp2(ref, dist) == pytest.approx(plain.score(ref, dist))
    assert rp2_details(ref, dist).mean_squared_error == pytest.approx(
        np.mean((1.0 * ref - dist) ** 2)
    )


def test_booleans_from_pillow_hold_255_for_true(cam):
    ref, dist = (np.asarray(Image.fromarray(cam > level)) for level in (100, 110))
    assert structural_rp2(ref, dist) == pytest.approx(plain.score(ref, dist, data_range=1))
    assert structural_rp2(ref, cam > 100) == 1


@pytest.mark.parametrize("features", [plain.DEFAULT, "perceptual"])
@pytest.mark.parametrize("size", [64, 65, 71])
@pytest.mark.parametrize("edge", [np.s_[-1], np.s_[:, -1]])
def test_damage_in_the_last_row_or_column_counts(cam, size, edge, features):
    ref = cam[100 : 100 + size, 200 : 200 + size]
    dist = ref.copy()
    dist[edge] = 255 - dist[edge]
    assert structural_rp2(ref, dist, features=features) < 0.999


@pytest.mark.parametrize("features", [plain.DEFAULT, "perceptual", lambda b: np.nanmax(b, (1, 2))])
@pytest.mark.parametrize("rubbish", [np.nan, np.inf, -3e38])
def test_values_under_a_mask_change_nothing(cam, rubbish, features):
    mask = np.random.default_rng(0).random(cam.shape) < 0.8
    mask[:50] = False
    clean = [image.astype("f4") for image in (cam, posterize(cam))]
    dirty = [np.where(mask, image, np.float32(rubbish)) for image in clean]
    options = {"features": features, "mask": mask, "data_range": "auto"}
    assert structural_rp2(*dirty, **options) == structural_rp2(*clean, **options)


def test_every_way_to_leave_pixels_out_agrees(cat):
    ref, dist = cat / 255, posterize(cat) / 255
    holes = np.random.default_rng(0).random((2, *cat.shape)) < 0.02
    mask = ~holes.any(axis=(0, 3))
    options = {"data_range": 1, "channel_axis": -1}
    expected = pytest.approx(plain.score(ref, dist, mask=mask, **options), abs=1e-9)
    for form in (mask, mask.astype("u1") * 255, mask.astype(int), np.asfortranarray(mask)):
        assert structural_rp2(ref, dist, mask=form, **options) == expected
    hidden = np.ma.array(ref, mask=holes[0]), np.ma.array(dist, mask=holes[1])
    assert structural_rp2(*hidden, **options) == expected
    filled = (image.filled(np.nan) for image in hidden)
    score, damage = structural_rp2(*filled, nan_policy="omit", full=True, **options)
    assert score == expected
    assert np.isnan(damage[~mask]).all()


@pytest.mark.parametrize("density", [0.2, 0.5, 0.9])
def test_unrelated_noise_under_a_speckled_mask_stays_near_zero(density):
    rng = np.random.default_rng(0)
    ref, dist = rng.integers(0, 256, (2, 512, 512), np.uint8)
    assert structural_rp2(ref, dist, mask=rng.random(ref.shape) < density) < 0.05


def test_an_empty_channel_does_no_harm(cam, posterized):
    ref, dist = (np.dstack([image, 0 * image]) for image in (cam, posterize(cam)))
    assert structural_rp2(ref, dist, channel_axis=-1) == posterized


@pytest.mark.parametrize(
    ("dtype", "low", "high", "expected"),
    [
        ("?", 0, 1, 1),
        ("u1", 0, 3, 255),
        ("u2", 0, 200, 255),
        ("u2", 0, 1024, 4095),
        ("u8", 0, 2**32, 2.0**64),
        ("i2", -10, 90, 100),
        ("i1", -128, 127, 255),
        ("f4", 0.125, 0.25, 1),
        ("f8", 0, 0.125, 0.125),
        ("f8", -0.5, 1, 1.5),
        ("f8", 7, 7, 1),
    ],
)
def test_auto_range(dtype, low, high, expected):
    ref = np.full((24, 24), low, dtype)
    ref[5] = high
    assert rp2_details(ref, np.zeros_like(ref), data_range="auto").data_range == expected


@pytest.mark.parametrize("dtype", ["u1", ">f4"])
def test_a_read_only_memory_map_is_not_copied(tmp_path, cam, dtype):
    np.save(tmp_path / "pair.npy", np.tile([cam, posterize(cam)], (8, 16)).astype(dtype))
    ref, dist = np.load(tmp_path / "pair.npy", mmap_mode="r")[:, ::-1, 1:]
    expected = structural_rp2(ref, dist, data_range=255, workers=2)
    tracemalloc.start()
    try:
        assert structural_rp2(ref, dist, data_range=255, workers=2) == expected
        assert tracemalloc.get_traced_memory()[1] < 16 * 2**20 < ref.size
    finally:
        tracemalloc.stop()


def test_a_list_of_masked_arrays_keeps_its_masks(cam):
    dist = np.ma.masked_greater(posterize(cam), 100)
    assert (
        structural_rp2(cam, [dist, dist], batch_axis=0).tolist() == [structural_rp2(cam, dist)] * 2
    )


@pytest.mark.parametrize(
    ("dtype", "expected"), [("f2", "f4"), ("f4", "f4"), ("f8", "f8"), ("u1", "f8")]
)
def test_the_map_has_the_dtype_that_ssim_gives(cam, dtype, expected):
    pair = cam.astype(dtype), posterize(cam).astype(dtype)
    score, damage = structural_rp2(*pair, data_range=255, full=True)
    assert isinstance(score, np.floating)
    assert damage.dtype == rp2_details(*pair, data_range=255).map.dtype == expected


@pytest.mark.parametrize("features", [plain.DEFAULT, "perceptual"])
def test_a_repeated_call_still_reads_and_checks_the_pixels(cam, features):
    ref, dist = (
        image[:72, :80].astype("f4") for image in (cam[200:, 200:], posterize(cam[200:, 200:]))
    )
    sun = np.s_[:8, :8]

    def score(x, y, window=8):
        found = structural_rp2(x, y, window, features, data_range=255)
        assert found == structural_rp2(x, y, window, features, data_range=255, full=True)[0]
        return found

    assert score(ref, dist) == score(ref, dist) > score(ref, dist[::-1].copy())
    assert score(0 * ref, 0 * ref) == 1
    with pytest.raises(ValueError, match="window must be"):
        score(ref, dist, 8.0)
    ref[sun] = dist[sun] = 1e6
    assert score(ref, dist) < 0.99
    dist[sun] = np.nan
    with pytest.raises(ValueError, match="dist holds NaN"):
        score(ref, dist)


def test_xarray_dimensions_meet_by_name(cam):
    xarray = plain.library("xarray")
    arrays = cam, posterize(cam), cam > 50
    ref, dist, mask = (xarray.DataArray(array, dims=("y", "x")) for array in arrays)
    expected = structural_rp2(*arrays[:2], mask=arrays[2])
    assert structural_rp2(ref, dist.T, mask=mask.T) == expected
    assert structural_rp2(ref, dist.expand_dims("copy", 2).T, mask=mask, batch_axis=0) == [expected]
