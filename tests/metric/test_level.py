"""The default counts level and contrast; named features score as they did without it."""

import dask.array as da
import numpy as np
import plain
import pytest
from scipy import ndimage

from skimage_mulfr import PERCEPTUAL, Feature, rp2_details, structural_rp2


@pytest.mark.parametrize(
    "change", [lambda a: a / 2, lambda a: a + 40, lambda a: 64 + a / 2, lambda a: a**1.1]
)
def test_level_is_a_factor_on_the_five(cam, change):
    x, y = 1.0 * cam, change(1.0 * cam)
    apart = (x - y).reshape(64, 8, 64, 8).mean(axis=(1, 3))
    level = 1 - np.mean(apart**2) / (apart.mean() ** 2 + x.var() + y.var())
    details = rp2_details(x, y, data_range=255)
    assert details.level == pytest.approx(level)
    assert level < 0.9
    for others in (plain.FIVE, ("gradient",)):
        alone = structural_rp2(x, y, 8, others, data_range=255)
        both = structural_rp2(x, y, 8, (*others, "level"), data_range=255)
        assert both == pytest.approx(level * alone)
    assert details.score == structural_rp2(x, y, 8, (*plain.FIVE, "level"), data_range=255)


def test_it_may_join_the_preset(cam):
    details = rp2_details(cam, cam // 2, features=(*PERCEPTUAL, "level"))
    assert details.level == pytest.approx(0.5, abs=0.01)
    assert details.score == pytest.approx(
        details.level * structural_rp2(cam, cam // 2, 8, PERCEPTUAL)
    )
    assert details.map.mean() == pytest.approx(details.score)


def test_mulfr_is_the_four_and_forgives_tone(cam):
    coarse = plain.posterize(cam)
    assert structural_rp2(cam, coarse, 8, "mulfr") == structural_rp2(cam, coarse, 8, plain.FOUR)
    assert structural_rp2(cam / 1, cam + 1024.0, 8, "mulfr", data_range=255) == pytest.approx(1)


@pytest.mark.parametrize("hold", [np.asarray, da.from_array])
@pytest.mark.parametrize("features", [plain.DEFAULT, ("gradient", "level")])
def test_the_map_shows_where_the_level_is_wrong(cam, hold, features):
    dist, mask = 1.0 * cam, cam > 20
    dist[256:, 256:] += 60
    score, damage = structural_rp2(
        hold(cam), dist, 8, features, data_range=255, mask=mask, full=True
    )
    assert score == pytest.approx(plain.score(cam, dist, 8, features, mask=mask))
    damage = np.asarray(damage)
    assert np.nanmean(damage) == pytest.approx(score)
    assert np.nanmean(damage[300:, 300:]) < 0.8 < 0.98 < np.nanmean(damage[:200])


def test_the_interval_is_about_the_score_with_level(cam):
    details = rp2_details(cam / 1, cam + 40.0, data_range=255)
    low, high = details.confidence_interval()
    assert 0.7 < low < details.score < high < 0.95


@pytest.mark.parametrize(
    "call", [lambda: Feature("level", weight=2), lambda: structural_rp2([0], [0], 1, "level")]
)
def test_it_is_no_column(call):
    with pytest.raises(ValueError, match="factor"):
        call()


@pytest.mark.parametrize("dtype", ["i2", "f4"])
@pytest.mark.parametrize("hold", [np.asarray, da.from_array])
def test_a_window_of_values_clips_both_images(cam, hold, dtype):
    ref = (8 * cam.astype(int) - 1000).astype(dtype)
    dist = ndimage.uniform_filter(ref, 3)
    expected = plain.score(ref.clip(-160.5, 240), dist.clip(-160.5, 240), data_range=400.5)
    found = structural_rp2(hold(ref), hold(dist), data_range=(-160.5, 240))
    assert found == pytest.approx(expected, abs=1e-6)


def test_clipped_values_have_no_slope(cam):
    ref, dist = 1.0 * cam, plain.posterize(cam) + 0.5
    grad = structural_rp2(ref, dist, data_range=(50, 200), gradient=True)[1]
    inner = structural_rp2(ref.clip(50, 200), dist.clip(50, 200), data_range=150, gradient=True)[1]
    np.testing.assert_allclose(grad, inner * ((dist > 50) & (dist < 200)))


@pytest.mark.parametrize("ends", [(5, 5), (9, 1), (0, np.inf), (0, "1"), (0, 1, 2)])
def test_a_bad_window_of_values_is_refused(cam, ends):
    with pytest.raises(ValueError, match=r"data_range must be .* \(low, high\)"):
        structural_rp2(cam, cam, data_range=ends)
