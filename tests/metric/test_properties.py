"""The properties claimed for R_p², in the forms in which they are true."""

import numpy as np
import plain
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skimage_mulfr import fit_mulfr, rp2_details, structural_rp2, window_features

seeds = st.integers(0, 2**32)
slopes = st.floats(0.3, 3) | st.floats(-3, -0.3)


def tables(seed, slope, noise=0.5, p=3):
    rng = np.random.default_rng(seed)
    true = rng.standard_normal((40, p))
    return (gain * true + noise * rng.standard_normal(true.shape) for gain in (1, slope))


def spread_ratio(x, y):
    return y.var(axis=0).sum() / x.var(axis=0).sum()


@given(seeds, st.floats(0, 3))
def test_the_score_lies_in_the_unit_interval(seed, noise):
    assert 0 <= structural_rp2(*plain.noisy_pair((24, 24), seed, noise), data_range=1) <= 1


@given(seeds, slopes)
def test_r2_is_bounded_below_by_the_ratio_of_spreads(seed, slope):
    x, y = tables(seed, slope)
    assert max(1 - 1 / spread_ratio(x, y), 0) <= fit_mulfr(x, y).r2 <= 1


@given(seeds, slopes)
def test_exchanging_tables_converts_r2_by_the_ratio_of_spreads(seed, slope):
    x, y = tables(seed, slope)
    assert fit_mulfr(y, x).r2 == pytest.approx(spread_ratio(x, y) * (fit_mulfr(x, y).r2 - 1) + 1)


@given(seeds)
def test_the_symmetric_score_is_the_lower_direction(seed):
    x, y = plain.noisy_pair((32, 32), seed)
    one_way = [structural_rp2(*p, data_range=1, symmetric=False) for p in ((x, y), (y, x))]
    assert structural_rp2(x, y, data_range=1) == structural_rp2(y, x, data_range=1) == min(one_way)


@given(seeds, slopes)
def test_r2_is_one_for_any_exact_line_not_only_equality(seed, slope):
    x, y = tables(seed, slope, noise=0)
    assert fit_mulfr(x, y + np.array([1, 2, 3])).r2 == pytest.approx(1, abs=1e-12)


@given(seeds, st.sampled_from(["u1", "f4", "f8"]))
def test_equal_images_score_exactly_one(seed, dtype):
    image = (255 * plain.noisy_pair((37, 45), seed)[0]).astype(dtype)
    assert structural_rp2(image, image.copy(), data_range=255) == 1.0


@given(seeds, st.floats(-1e4, 1e4), st.floats(-1e4, 1e4))
def test_shifts_are_free_without_level_and_a_common_one_with_it(seed, a, b):
    x, y = plain.noisy_pair((32, 32), seed)
    for features, other in (("mulfr", b), (plain.FIVE, b), (plain.DEFAULT, a)):
        expected = pytest.approx(structural_rp2(x, y, 8, features, data_range=1), abs=1e-9)
        assert structural_rp2(x + a, y + other, 8, features, data_range=1) == expected


@given(seeds, st.integers(-250, 250))
def test_a_common_scale_changes_nothing(seed, exponent):
    x, y = plain.noisy_pair((32, 32), seed)
    expected, scale = structural_rp2(x, y, data_range=1), 10.0**exponent
    assert structural_rp2(x * scale, y * scale, data_range=scale) == pytest.approx(expected)


def test_separate_scales_do_change_r2():
    x, y = tables(0, 1)
    assert fit_mulfr(3 * x, 3 * y).r2 == pytest.approx(fit_mulfr(x, y).r2)
    assert fit_mulfr(3 * x, y).r2 < fit_mulfr(x, y).r2 - 0.05


@given(seeds, slopes)
def test_the_interval_holds_its_estimate_and_stays_in_the_unit_interval(seed, slope):
    fit = fit_mulfr(*tables(seed, slope))
    low, high = fit.r2_interval()
    assert 0 <= low <= fit.r2 <= high <= 1


@given(seeds, slopes)
def test_one_column_gives_the_univariate_formula_with_sxy_squared(seed, slope):
    x, y = (table[:, 0] for table in tables(seed, slope, p=1))
    (sxx, sxy), (_, syy) = np.cov(x, y)
    expected = (syy - sxx + np.sqrt((syy - sxx) ** 2 + 4 * sxy**2)) / (2 * syy)
    assert fit_mulfr(x, y).r2 == pytest.approx(expected)


def test_within_the_slope_bounds_the_score_is_the_models_r2(cam):
    details = rp2_details(cam, cam // 2, features=plain.FOUR)
    assert details.score == pytest.approx(fit_mulfr(*details.tables()[:2]).r2)


def test_detail_is_further_dimensions_of_the_same_fit(cam):
    def table(image):
        pixels = image.reshape(64, 8, 64, 8).swapaxes(1, 2).reshape(-1, 64) / 255
        departures = 4 * (pixels - pixels.mean(axis=1, keepdims=True)) / 8
        features = window_features(image)[0]
        both = np.hstack([features - features.mean(axis=0), departures])
        # Mirrored rows have means of 0, so no dimension gets an intercept.
        return np.vstack([both, -both])

    dist = plain.posterize(cam)
    details, expected = rp2_details(cam, dist, 8, plain.FIVE), fit_mulfr(table(cam), table(dist))
    assert details.slope == pytest.approx(expected.slope)
    assert details.score == pytest.approx(min(expected.r2, fit_mulfr(table(dist), table(cam)).r2))
    lengths = np.linalg.norm(table(dist)[:4096, 4:], axis=1)
    np.testing.assert_allclose(details.tables()[1][:, 4], lengths, atol=1e-12)
    np.testing.assert_allclose(window_features(dist, 8, "detail")[0][:, 0], lengths, atol=1e-12)


@pytest.mark.parametrize("case", plain.reference_cases(), ids=lambda case: case[0])
def test_the_map_averages_to_the_score(case):
    _, ref, dist, options, _ = case
    score, damage = structural_rp2(ref, dist, data_range=255, full=True, **options)
    assert np.nanmean(damage) == pytest.approx(score, abs=1e-12)


def test_the_map_finds_the_damage(cat):
    dist = cat.copy()
    dist[80:88, 160:168, 1] = 255
    _, damage = structural_rp2(cat, dist, channel_axis=-1, full=True)
    assert (damage[80:88, 160:168, 1] == damage.min()).all()
    assert damage.min() < 0 < damage[..., 0].min()
