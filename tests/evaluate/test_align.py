"""`align` and `ignore` for pictures and volumes, and places in the reference's own coordinates."""

import json

import dask.array as da
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data

from skimage_mulfr import evaluate


def row_of(ref, dist, **options):
    (row,) = evaluate(ref, dist, channel_axis=-1 if ref.shape[-1] == 3 else None, **options)
    return row


def some_shift(rng, ndim):
    return np.exp(rng.uniform(np.log(0.3), np.log(20), ndim)) * rng.choice([-1, 1], ndim)


@pytest.fixture(scope="module")
def scene():
    return data.chelsea()[20:220, 60:360]


@pytest.mark.parametrize("seed", range(8))
def test_a_picture_s_shift_is_found_to_a_tenth(grey, noisy, seed):
    shift = some_shift(np.random.default_rng(seed), 2)
    dist = noisy(ndimage.shift(grey * 1.0, shift, order=1 + 2 * (seed % 2)), 3)
    assert row_of(grey, dist, align=True)["align_shift"] == pytest.approx(shift, abs=0.1)


@pytest.mark.parametrize("lazy", [np.asarray, lambda a: da.from_array(a, 40)])
def test_a_volume_s_shift_is_found_to_a_tenth(lazy):
    volume = ndimage.gaussian_filter(data.binary_blobs(64, n_dim=3, rng=0).astype("f4"), 1.5)
    shift = [0.3, -19.6, 4.5]
    row = row_of(lazy(volume), lazy(ndimage.shift(volume, shift, mode="nearest")), align=True)
    assert row["align_shift"] == pytest.approx(shift, abs=0.1)
    assert row["rp2"] > 0.995


def test_a_pair_in_place_scores_as_without_the_option(photo, noisy):
    dist = noisy(photo, 12)
    plain, aligned = row_of(photo, dist), row_of(photo, dist, align=True)
    assert (aligned["align_shift"], aligned["corrections"]) == ([0, 0], [])
    assert (aligned["rp2"], aligned["psnr"]) == (plain["rp2"], plain["psnr"])


@pytest.mark.parametrize("box", [np.s_[8:-8, 8:-8], np.s_[101:165, 233:297], np.s_[:, 5:]])
def test_a_crop_scores_as_the_true_crop_does(scene, noisy, box):
    dist = noisy(scene[box], 4)
    found, true = row_of(scene, dist, align=True), row_of(scene[box], dist)
    assert found["align_shift"] == [-(span.start or 0) for span in box]
    assert (found["rp2"], found["psnr"]) == pytest.approx((true["rp2"], true["psnr"]))
    assert found["scored_share"] == pytest.approx(dist.size / scene.size)
    larger = row_of(scene[box], noisy(scene, 4), align=True)
    assert (larger["scored_share"], larger["rp2"]) == (1, pytest.approx(true["rp2"], abs=0.02))


def test_a_corner_fails_but_bars_are_no_loss(scene, save):
    assert row_of(scene, scene[:64, :64], align=True)["flags"] == ["share"]
    boxed = np.pad(scene, [(45, 55), (0, 0), (0, 0)], constant_values=16)
    Image.fromarray(boxed).save(path := save("a.png", scene).with_name("boxed.jpg"), quality=95)
    (row,) = evaluate(path, "a.png", align=True)
    assert row["scored_share"] > 0.96
    assert row["corrections"] == ["the output is moved by x +0.0, y −45.0"]
    assert row_of(boxed, scene[:100], align=True)["scored_share"] == 0.5


def test_a_scaled_copy_is_not_found_and_another_picture_is_not_moved(scene):
    with pytest.warns(UserWarning, match='neither is found in the other; .* use fit="resize"'):
        evaluate(scene, scene[::2, ::2], channel_axis=-1, align=True)
    other = row_of(scene, data.coffee()[:200, :300], align=True)
    assert (other["align_shift"], other["scored_share"]) == ([0, 0], 1)


def test_of_equal_matches_the_nearest_is_taken():
    tiles = data.checkerboard()
    assert row_of(tiles[3:-7], tiles[:-10], align=True)["align_shift"] == [3, 0]


def test_what_a_mask_hides_does_not_spread(grey):
    ref, mask = grey / 255, np.ones(grey.shape, bool)
    dist = ndimage.shift(ref, (0, 2.5), mode="nearest")
    ref[50:70, 50:70], dist[50:70, 52:72], mask[50:70, 50:70] = np.nan, np.nan, False
    row = row_of(ref, dist, mask=mask, align=True, data_range=1)
    assert row["align_shift"] == pytest.approx([0, 2.5], abs=0.1)
    assert row["rp2"] > 0.98


@pytest.mark.parametrize("options", [{}, {"crop": 50}, {"align": True}, {"align": True, "crop": 9}])
def test_places_are_the_reference_s(scene, options):
    dist = scene.copy()
    dist[100:116, 200:216] = 0
    row = row_of(scene, dist[21:, 37:] if "align" in options else dist, **options)
    top, bottom, left, right = row["local_box"]
    assert [(top + bottom) / 2, (left + right) / 2] == pytest.approx([108, 208], abs=10)
    assert row["local_place"] == f"x {left}-{right - 1}, y {top}-{bottom - 1}"


def test_ignore_is_a_mask_in_the_reference_s_coordinates(scene, noisy, save, cli):
    dist, mask = noisy(scene, 3), np.ones(scene.shape[:2], bool)
    for box in (np.s_[20:50, 100:170], np.s_[180:, 280:]):
        dist[box], mask[box] = 0, False
    paths = save("a.png", scene), save("b.png", dist)
    boxes = "--ignore", "100,20,70,30", "--ignore", "280,180,99,99"
    printed = cli("compare", *paths, *boxes, "--crop", 4, "--format", "json").stdout
    (row,) = json.loads(printed)["results"]
    assert (row["rp2"], row["flags"]) == (evaluate(*paths, mask=mask, crop=4)[0]["rp2"], [])
    mask[:99] = True
    row = row_of(scene, dist[7:, 11:], align=True, mask=mask, ignore=(100, 20, 70, 30))
    assert (row["align_shift"], row["flags"]) == ([-7, -11], [])


def test_ignore_reaches_every_slice(grey):
    ref = np.stack([grey] * 8)
    dist = ref.copy()
    dist[:, 10:20, 30:60] = 0
    assert row_of(ref, dist, ignore=[(30, 10, 30, 10)])["psnr"] == np.inf


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("ignore", box) for box in ["1,2,3", "a,2,3,4", (1, 2, 0, 4), (-1, 2, 3, 4), 5]),
        *(("ignore", box) for box in [[(0.5, 2, 3, 4)], (0, 0, 0, 0)]),
        *(("frames", span) for span in ["5", "5:2", "::0", "-5:", "1:2:3:4", 7, slice(-1)]),
        ("undo", "blur"),
    ],
)
def test_bad_options_are_refused(grey, name, value):
    with pytest.raises(ValueError, match=f"^{name} takes"):
        evaluate(grey, grey, **{name: value})
