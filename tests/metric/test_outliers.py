"""A sun, hot pixels and no-data values must not hide damage elsewhere."""

from contextlib import nullcontext
from functools import partial

import dask.array as da
import numpy as np
import plain
import pytest

from skimage_mulfr import Feature, rp2_details, structural_rp2

PLACES = {"sun": np.s_[20:28, 20:28], "hot": np.s_[::50, ::50], "border": np.s_[:, :24]}


def spoiled(cam, place, value, dtype="f8"):
    """Linear light and a damaged copy, both with far values, and where they have none."""
    ref = ((cam[::4, ::4] / 255) ** 2.2).astype(dtype)
    dist, mask = np.roll(ref, 2, axis=0), np.ones(ref.shape, bool)
    ref[PLACES[place]] = dist[PLACES[place]] = value
    mask[PLACES[place]] = False
    return ref, dist, mask


@pytest.mark.parametrize("features", [plain.DEFAULT, "perceptual", lambda b: np.nanmax(b, (1, 2))])
@pytest.mark.parametrize("data_range", [1, "auto"])
@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("sun", 1000),
        ("sun", 12),
        ("hot", 65535),
        ("border", -9999),
        ("border", -3e38),
        ("border", 9.97e36),
    ],
)
def test_outliers_are_left_out(cam, place, value, data_range, features):
    ref, dist, mask = spoiled(cam, place, value, "f4")
    expected = structural_rp2(ref, dist, 8, features, data_range=1, mask=mask, full=True)
    found = structural_rp2(ref, dist, 8, features, data_range=data_range, full=True)
    assert found[0] == pytest.approx(expected[0])
    assert found[0] < 0.9
    np.testing.assert_allclose(found[1], expected[1], atol=1e-5)


@pytest.mark.parametrize("library", ["dask.array", "array_api_strict", "torch", "jax.numpy"])
def test_on_every_backend_and_in_a_batch(cam, library):
    ref, dist, mask = spoiled(cam, "sun", 1000, "f4")
    dists = np.stack([dist, np.where(mask, dist, 0.5), 1.05 * dist + 1e3]).astype("f4")
    expected = [
        plain.score(ref, d, data_range=1, mask=m)
        for d, m in zip(dists, [mask, None, mask], strict=True)
    ]
    xp = plain.library(library)
    lazy = da.from_array(dists, (2, 50, 70)) if xp is da else xp.asarray(dists)
    scores = structural_rp2(ref, lazy, data_range="auto", batch_axis=0)
    np.testing.assert_allclose(np.from_dlpack(scores), expected, atol=1e-5)


def test_gradient_psnr_and_small_masks(cam):
    ref, dist, mask = spoiled(cam, "sun", 1000)
    grads = [
        structural_rp2(ref, dist, data_range=1, gradient=True, mask=m)[1] for m in (None, mask)
    ]
    np.testing.assert_allclose(*grads, atol=1e-15)
    dist[~mask] = 990
    assert not structural_rp2(ref, dist, data_range=1, gradient=True)[1][~mask].any()
    error = rp2_details(ref, dist, data_range=1).mean_squared_error
    assert error == pytest.approx(np.mean((ref - dist) ** 2))
    dist[~mask] = 1000
    large = [np.pad(image, (0, 900)) for image in (ref, dist)]
    inside = np.pad(np.ones(ref.shape, bool), (0, 900))
    expected = plain.score(ref, dist, data_range=1, mask=mask)
    assert structural_rp2(*large, data_range=1, mask=inside) == pytest.approx(expected)


def test_a_far_value_in_one_image_is_damage(cam):
    ref, dist, _ = spoiled(cam, "sun", 1000)
    assert structural_rp2(ref, ref.clip(0, 1), data_range=1) == 0
    assert structural_rp2(dist.clip(0, 1), dist, data_range=1) == 0


def test_bytes_in_a_tiny_range(cam):
    ref = cam // 64
    dist = np.roll(ref, 9, axis=0)
    ref[:8, :8] = dist[:8, :8] = 255
    expected = structural_rp2(ref, dist, data_range=3, mask=ref < 255)
    assert structural_rp2(ref, dist, data_range=3) == expected


def test_outliers_that_differ_count_by_their_ratio(cam):
    ref, dist, mask = spoiled(cam, "sun", 1000)
    equal, close, apart = (
        rp2_details(ref, np.where(mask, dist, sun), data_range=1) for sun in (1000, 990, 400)
    )
    assert close.score == pytest.approx(equal.score, abs=0.01)
    assert apart.score < equal.score / 2
    assert apart.worst_region.score < 0.5


def test_no_data_in_one_band_does_not_hide_the_others(cat):
    ref = cat / 255
    ref[100:140, 200:240, 0] = -9999
    wiped = ref.copy()
    wiped[100:140, 200:240, 1:] = 0
    assert structural_rp2(ref, ref, data_range="auto", channel_axis=-1) == 1
    details = rp2_details(ref, wiped, data_range="auto", channel_axis=-1)
    assert (details.data_range, details.worst_region.score < 0.5) == (1, True)


def test_a_range_that_is_far_too_small_is_refused(cam):
    with pytest.raises(ValueError, match=r"2 times data_range=1.*true range.*no-data"):
        structural_rp2(1.0 * cam, cam // 32 * 32.0, data_range=1)


def noisy_floats(cam):
    rng, ref = np.random.default_rng(0), 100 + 3.0 * cam[::2, ::2]
    return ref, ref + rng.normal(0, 40, ref.shape), rng


@pytest.mark.parametrize("data_range", [765, "auto"])
def test_no_number_of_hot_pixels_is_special(cam, data_range):
    ref, dist, rng = noisy_floats(cam)
    clean = structural_rp2(ref, dist, data_range=data_range)
    places, values = rng.permutation(ref.size), rng.uniform(1e4, 1e5, 600)
    for count in (1, 2, 16, 17, 100, 600):
        ref.flat[places[:count]] = dist.flat[places[:count]] = values[:count]
        assert structural_rp2(ref, dist, data_range=data_range) == pytest.approx(clean, abs=0.003)


@pytest.mark.parametrize("data_range", [765, "auto"])
@pytest.mark.parametrize("place", ["hot", "border"])
def test_no_size_of_outliers_is_special(cam, place, data_range):
    ref, dist, _ = noisy_floats(cam)
    scores = []
    for value in np.linspace(0, -3000, 200):
        ref[PLACES[place]] = dist[PLACES[place]] = value
        scores.append(structural_rp2(ref, dist, data_range=data_range))
    assert np.abs(np.diff(scores)).max() < 0.02
    masked = structural_rp2(ref, dist, data_range=data_range, mask=ref > 0)
    assert scores[-1] == pytest.approx(masked)


def test_when_traced_they_give_nan(cam):
    jax = plain.library("jax")
    ref, dist, _ = spoiled(cam, "sun", 1000, "f4")
    score = jax.jit(lambda x, y: structural_rp2(x, y, data_range=1))
    assert np.isnan(score(ref, dist))
    assert score(ref.clip(0, 1), dist) == 0
    assert np.isnan(score(*(np.where(np.arange(128) < 40, 3.9, a.clip(0, 1)) for a in (ref, dist))))
    ref, dist = ref.clip(0, 1), dist.clip(0, 1)
    ref[9, 9] = dist[99, 99] = 4
    assert score(ref, dist) == pytest.approx(structural_rp2(ref, dist, data_range=1), abs=1e-5)


@pytest.mark.parametrize(
    ("dtype", "top", "hot", "expected"),
    [
        ("u2", 4095, 65535, 4095),
        ("u2", 4095, 16383, 4095),
        ("f4", 1, 4, 1),
        ("f4", 1, -9999, 1),
        ("i2", 2040, 32767, 2040),
    ],
)
def test_one_hot_pixel_does_not_decide_the_range(cam, dtype, top, hot, expected):
    ref = (cam * (top / 255)).astype(dtype)
    ref[77, 78] = hot
    assert rp2_details(ref, ref, data_range="auto").data_range == pytest.approx(expected)


def test_stars_do_decide_it():
    rng, (row, column) = np.random.default_rng(0), np.indices((512, 512))
    sky = rng.normal(200, 5, row.shape)
    for y, x, peak in zip(*rng.uniform(9, 500, (2, 8)), np.geomspace(500, 6e4, 8), strict=True):
        sky += peak * np.exp(-((row - y) ** 2 + (column - x) ** 2) / 5)
    assert rp2_details(*[sky.astype("u2")] * 2, data_range="auto").data_range == 65535


@pytest.mark.parametrize("data_range", [1, "auto"])
@pytest.mark.parametrize("padding", [100, 900])
def test_no_data_may_fill_most_of_the_picture(cam, data_range, padding):
    scene = cam[100:196, 200:296] / 255
    ref, dist = (
        np.pad(a, (0, padding), constant_values=-9999) for a in (scene, np.roll(scene, 2, 0))
    )
    expected = structural_rp2(ref, dist, data_range=1, mask=ref >= 0)
    assert structural_rp2(ref, dist, data_range=data_range) == pytest.approx(expected)


def test_what_the_automatic_range_keeps_and_drops(cam):
    def found(ref):
        return rp2_details(ref, ref, data_range="auto").data_range

    rng, (row, column) = np.random.default_rng(0), np.indices(cam.shape)
    disc = (row - 200) ** 2 + (column - 200) ** 2 < 400
    subject = rng.normal(100, 5, cam.shape) + disc * (1500 + 2.0 * cam)
    tissue = np.where(row < 200, -1000, 30) + rng.normal(0, 15, cam.shape)
    for ref in (subject, tissue, 7.0 * disc):
        assert found(ref) == pytest.approx(np.ptp(ref))
    assert found(np.where(row < 10, 65535, cam.astype("u2") * 16).astype("u2")) == 4095
    assert found(np.where(row < 10, -99, cam / 255)) == 1


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_in_a_channel_that_is_measured_only_at_a_coarser_scale(cat, dtype):
    ref, dist = cat.astype(dtype), plain.posterize(cat).astype(dtype)
    ref[100, 100, 1] = dist[100, 100, 1] = 60000
    colours = {"red": ((1, 0, 0), 1), "green": ((0, 1, 0), 2), "blue": ((0, 0, 1), 2)}
    features = [Feature(n, "mean", color=c, scale=s, floor=0.01) for n, (c, s) in colours.items()]
    score = partial(structural_rp2, ref, dist, 8, features, data_range=255, channel_axis=-1)
    assert score() == pytest.approx(score(mask=ref[..., 1] < 60000), abs=1e-5)


def test_when_the_only_feature_is_a_function(cam):
    ref, dist = cam.astype("f4"), plain.posterize(cam).astype("f4")
    ref[40:44, 40:44] = dist[40:44, 40:44] = -1e7
    feature = Feature("level", partial(np.nanmean, axis=(1, 2)), floor=0.01)
    score = partial(structural_rp2, ref, dist, 8, feature, data_range=255)
    assert score() == pytest.approx(score(mask=ref >= 0), abs=1e-9)


@pytest.mark.parametrize(("far", "near"), [(1.9, 1.9), (2.2, 1.6), (2.9, 0.2), (-2.5, -1)])
def test_they_fade_along_a_straight_line(far, near):
    ref = np.random.default_rng(0).choice([0.25, 0.375, 0.5, 0.5, 0.625, 0.75], (64, 64))
    dist = np.roll(ref, 1)

    def pair(distance):
        ref[9, 9] = dist[9, 9] = 0.5 + distance
        return ref, dist

    expected = plain.score(*pair(near), data_range=1)
    assert structural_rp2(*pair(far), data_range=1) == pytest.approx(expected)


@pytest.mark.parametrize("share", [0.09, 0.11])
def test_a_tenth_of_the_values_may_be_outliers_that_differ(share):
    ref, dist = np.random.default_rng(0).random((2, 60, 60))
    ref.flat[: int(share * ref.size)] += 100
    dist.flat[: int(share * ref.size)] += 100
    with pytest.raises(ValueError, match="11% of") if share > 0.1 else nullcontext():
        assert structural_rp2(ref, dist, data_range=1) < 0.5


@pytest.mark.parametrize(("rows", "expected"), [(15, 1000), (16, 1)])
def test_the_range_of_a_tiny_picture_has_all_its_values(rows, expected):
    ref = np.random.default_rng(0).random((rows, 16))
    ref[0, 0], ref[5, 5] = 0, 1000
    assert rp2_details(ref, ref, 4, data_range="auto").data_range == expected
