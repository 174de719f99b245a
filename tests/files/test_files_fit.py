"""Pictures of different sizes, cropped or resized."""

import dask.array as da
import numpy as np
import pytest
from PIL import Image
from skimage import data

from skimage_mulfr._files.alignment.crop_resize import fitted
from skimage_mulfr._files.picture import Picture

PHOTO = data.chelsea()[100:160, 150:230]


def resized(pixels, shape, **declared):
    ref = Picture(np.zeros(shape), channel_axis=declared.get("channel_axis"))
    return fitted(ref, Picture(pixels, **declared), "resize")[1].pixels


def by_pillow(plane, height, width):
    plane = Image.fromarray(plane.astype(np.float32))
    return np.asarray(plane.resize((width, height), Image.Resampling.BICUBIC))


def test_crop_keeps_the_common_top_left_and_all_frames():
    frames = np.stack([PHOTO] * 2)
    ref, dist = (Picture(p, "", 3, 0) for p in (frames[:, :50], frames[:, :, :70]))
    for picture in fitted(ref, dist, "crop"):
        np.testing.assert_array_equal(picture.pixels, frames[:, :50, :70])


@pytest.mark.parametrize("size", [(240, 320), (25, 33), (60, 120)])
def test_resize_is_bicubic_and_rounded(size):
    found = resized(PHOTO, (*size, 3), channel_axis=2, bit_depth=8)
    expected = np.dstack([by_pillow(PHOTO[..., c], *size) for c in range(3)]).clip(0, 255)
    assert found.dtype == np.uint8
    assert np.abs(found - expected).max() < 0.501


def test_overshoot_stays_within_the_depth():
    step = np.repeat(np.array([[0, 1023]] * 4, np.uint16), 4, axis=1)
    found = resized(step, (16, 32), bit_depth=10)
    assert (found.min(), found.max()) == (0, 1023)
    assert (np.diff(found.astype(int)) >= 0).all()


def test_unseen_colours_do_not_bleed():
    sprite = np.full((8, 8, 4), (0, 255, 0, 0), np.uint8)
    sprite[2:6, 2:6] = 200, 0, 0, 255
    found = resized(sprite, (32, 32, 4), channel_axis=2, alpha="straight", bit_depth=8)
    assert {tuple(colour) for colour in found[found[..., 3] > 0, :3]} == {(200, 0, 0)}


def test_missing_values_spoil_only_their_neighbours():
    plane, hole = np.full((20, 20), 5.0), np.zeros((20, 20), bool)
    hole[10, 10] = True
    spoilt = np.isnan(resized(np.where(hole, np.nan, plane), (40, 40)))
    assert spoilt.sum() == 8 * 8
    declared = resized(np.where(hole, -9999, plane), (40, 40), nodata=-9999)
    np.testing.assert_allclose(declared, np.where(spoilt, -9999, 5))
    np.testing.assert_array_equal(resized(np.ma.array(plane, mask=hole), (40, 40)).mask, spoilt)


def test_a_lazy_volume_stays_lazy(monkeypatch):
    monkeypatch.setattr("skimage_mulfr._files.lazy.LARGE_BYTES", 0)
    volume = np.random.default_rng(0).random((6, 10, 12), np.float32)
    lazy = resized(da.from_array(volume, 4), (12, 15, 12))
    assert isinstance(lazy, da.Array)
    expected = np.dstack([by_pillow(volume[..., x], 12, 15) for x in range(12)])
    np.testing.assert_allclose(lazy.compute(), expected, atol=1e-6)
