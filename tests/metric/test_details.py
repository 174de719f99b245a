"""`rp2_details`, `rp2_difference`, their intervals, and `SufficientStats`."""

import dataclasses
import pickle

import numpy as np
import plain
import pytest
from plain import posterize
from scipy import special, stats
from scipy.ndimage import gaussian_filter
from skimage.metrics import peak_signal_noise_ratio

from skimage_mulfr import SufficientStats, rp2_details, rp2_difference, structural_rp2


@pytest.mark.parametrize("features", [plain.DEFAULT, "gradient", "perceptual"])
def test_score_map_shift_and_gain_whatever_the_features(cat, features):
    dist, options = cat * [1, 0.5, 1.5] + [10, 0, -3], {"data_range": 255, "channel_axis": -1}
    details = rp2_details(cat, dist, 8, features, **options)
    score, damage = structural_rp2(cat, dist, 8, features, full=True, **options)
    assert details.score == score
    np.testing.assert_array_equal(details.map, damage)
    np.testing.assert_array_equal(details.window_map, damage[::8, ::8])
    np.testing.assert_allclose(details.contrast_gain, [1, 0.5, 1.5])
    np.testing.assert_allclose(details.brightness_shift, (dist - cat).mean(axis=(0, 1)))
    np.testing.assert_allclose(details.pixel_std, np.std([cat, dist], axis=(1, 2)))
    assert details.mean_squared_error == pytest.approx(np.mean((dist - cat) ** 2))


def test_scores_of_single_features_and_channels(cat):
    dist = posterize(cat)
    details = rp2_details(cat, dist, channel_axis=-1)
    alone = {name: plain.score(cat, dist, 8, [name], channel_axis=-1) for name in plain.FIVE}
    assert details.feature_scores == pytest.approx(alone)
    by_channel = [plain.score(cat[..., c], dist[..., c]) for c in range(3)]
    assert details.channel_scores == pytest.approx(by_channel)
    assert details.feature_shifts["mean"] == pytest.approx((dist.mean() - cat.mean()) / 255)
    assert details.psnr == pytest.approx(peak_signal_noise_ratio(cat, dist))


def test_the_spread_of_window_means(cam):
    expected = cam.reshape(64, 8, 64, 8).mean(axis=(1, 3)).std()
    np.testing.assert_allclose(rp2_details(cam, 255 - cam).window_std, [[expected]] * 2)


def test_flat_channels(cam):
    ref, dist = np.dstack([cam, 0 * cam, 0 * cam, cam]), np.dstack([cam, 0 * cam, cam, 0 * cam])
    details = rp2_details(ref, dist, channel_axis=-1)
    assert details.channel_scores.tolist() == [1, 1, 0, 0]
    np.testing.assert_array_equal(details.contrast_gain, [1, np.nan, np.nan, 0])


def test_the_slope_is_of_dist_on_ref_and_unbounded(cam):
    details = rp2_details(cam / 10, 1.0 * cam + 51, features="mean", data_range=255)
    assert details.swapped is True
    assert (details.slope, *details.intercept) == pytest.approx((10, 0.2))


def test_the_result_is_frozen_and_owes_nothing_to_its_inputs(cam):
    dist, mask = posterize(cam), cam > 20
    _, expected = structural_rp2(cam, dist, mask=mask, full=True)
    error = np.mean((1.0 * cam - dist)[mask] ** 2)
    details = rp2_details(cam, dist, mask=mask)
    cam[:], dist[:], mask[:] = 0, 0, True
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(details)).map, expected)
    assert details.mean_squared_error == pytest.approx(error)
    with pytest.raises(dataclasses.FrozenInstanceError):
        details.score = 1


def test_changing_one_attribute_changes_no_other(cam):
    details, untouched = (rp2_details(cam, posterize(cam)) for _ in range(2))
    details.stats.sxx[:] = details.stats.mean_x[:] = 0
    assert (details.slope, details.feature_shifts) == (untouched.slope, untouched.feature_shifts)
    np.testing.assert_array_equal(details.intercept, untouched.intercept)


def test_statistics_merge_in_any_order_and_pickle(cat):
    details = rp2_details(cat, posterize(cat), 8, plain.FOUR, channel_axis=-1)
    x, y, weights = details.tables()
    pieces = np.split(np.random.default_rng(0).permutation(len(x)), [0, 1, 700])
    parts = [SufficientStats.from_tables(x[i] + 1e3, y[i], weights[i]) for i in pieces]
    for merged in (sum(parts), pickle.loads(pickle.dumps(sum(parts[::-1]))), details.stats):
        assert merged.weight == pytest.approx(300 * 451 / 64)
        found = merged.sxx.sum(), merged.syy.sum(), merged.sxy.sum()
        assert found == pytest.approx(plain.sums(x, y, weights))


def test_the_interval_is_a_logit_jackknife_over_sixteen_blocks(cam):
    details = rp2_details(np.asfortranarray(cam), np.asfortranarray(posterize(cam)), 8, plain.FIVE)
    images, valid = [plain.scaled(image, 255, None) for image in (cam, posterize(cam))], cam >= 0
    x, y = (plain.table(image, valid, (8, 8))[0] for image in images)
    rows, columns = np.indices((64, 64)) // 16
    without = []
    for block in range(16):
        kept = 1.0 * (4 * rows + columns != block).ravel()
        detail = plain.detail_sums(*images, valid, (8, 8), kept)
        without.append(plain.r2(*plain.sums(x, y, kept) + 16 * detail))
    reach = stats.t.ppf(0.95, 15) * np.sqrt(15 * special.logit(without).var())
    expected = special.expit(special.logit(details.score) + np.array([-reach, reach]))
    assert details.confidence_interval(0.9) == pytest.approx(expected)


def test_blocks_follow_a_small_mask(cam):
    mask = np.zeros(cam.shape, bool)
    mask[64:192, 192:320] = True
    inside = [image[64:192, 192:320] for image in (cam, posterize(cam))]
    expected = rp2_details(*inside).confidence_interval()
    assert rp2_details(cam, posterize(cam), mask=mask).confidence_interval() == pytest.approx(
        expected
    )


def test_intervals_at_the_ends(cam):
    assert rp2_details(cam, cam).confidence_interval() == (1, 1)
    assert rp2_details(0 * cam, 0 * cam).confidence_interval() == (1, 1)
    assert rp2_details(cam, 255 - cam).confidence_interval() == (0, 0)
    spot = cam.copy()
    spot[20:40, 20:40] = 0
    details = rp2_details(cam, spot)
    low, high = details.confidence_interval()
    assert 0.5 < low < details.score < high < 1
    spot[-1, -1] ^= 1
    assert rp2_details(cam, spot).confidence_interval() == pytest.approx((low, high), abs=1e-4)


def test_too_few_blocks(cam):
    small = cam[:40, :40]
    for result in (rp2_details(small, small // 2), rp2_difference(small, small, small // 2)):
        with pytest.raises(ValueError, match="Too few blocks"):
            result.confidence_interval()


def test_difference_is_a_minus_b(cam):
    result = rp2_difference(cam, posterize(cam), cam // 2, features=plain.FOUR)
    assert result.difference == pytest.approx(0.975822219 - 0.984852744, abs=1e-8)
    low, high = result.confidence_interval()
    exchanged = rp2_difference(cam, cam // 2, posterize(cam), features=plain.FOUR)
    assert exchanged.confidence_interval() == (-high, -low)
    assert rp2_difference(cam, cam // 2, cam // 2).confidence_interval() == (0, 0)


@pytest.mark.parametrize("sigma", [1, 8])
def test_intervals_cover_on_random_textures(sigma):
    rng, results = np.random.default_rng(sigma), []
    for _ in range(300):
        scene = gaussian_filter(rng.standard_normal((256, 256)), sigma, mode="wrap") * sigma / 2
        a, b = scene + rng.normal(0, 0.03, (2, 256, 256))
        result = rp2_difference(scene, a, b, data_range=1)
        results.append(
            (result.a.score, *result.a.confidence_interval(), *result.confidence_interval())
        )
    score, low, high, paired_low, paired_high = np.transpose(results)
    assert 0.90 <= np.mean((low <= score.mean()) & (score.mean() <= high)) <= 0.98
    assert np.mean((paired_low > 0) | (paired_high < 0)) <= 0.10
