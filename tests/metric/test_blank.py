"""Blank pictures that look equal score near 1, lost scenes near 0, with no cliff between."""

import numpy as np
import plain
import pytest

from skimage_mulfr import rp2_details, structural_rp2

BOTH = pytest.mark.parametrize("features", [plain.DEFAULT, plain.FOUR, "perceptual"])


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


@BOTH
def test_a_white_page_with_one_pixel_at_254(features):
    page = np.full((200, 300), 255, np.uint8)
    marked = page.copy()
    marked[9, 9] = 254
    assert 0.99 < structural_rp2(page, marked, 8, features) < 1


@BOTH
@pytest.mark.parametrize("shape", [(32, 32, 1), (64, 64, 3)])
def test_a_black_patch_with_one_level_of_noise(features, shape):
    for seed in range(50):
        pair = np.zeros(shape), noise(shape, seed)
        assert structural_rp2(*pair, 8, features, data_range=255, channel_axis=-1) > 0.9


@BOTH
@pytest.mark.parametrize(
    ("a", "b", "low", "high"),
    [
        (0, 0, 1, 1),
        (0.3, 0.3, 1, 1),
        (0, 1e-300, 1, 1),
        (1, 254 / 255, 0.99, 1),
    ],
)
def test_constant_images(features, a, b, low, high):
    pair = np.full((40, 40), float(a)), np.full((40, 40), float(b))
    score, damage = structural_rp2(*pair, 8, features, data_range=1, full=True)
    assert type(score) is np.float64
    assert low <= score <= high
    np.testing.assert_allclose(damage, score)


@pytest.mark.parametrize("features", [plain.DEFAULT, "perceptual"])
def test_constants_far_apart(features):
    pair = np.full((40, 40), 0.3), np.full((40, 40), 0.7)
    score, damage = structural_rp2(*pair, 8, features, data_range=1, full=True)
    assert score < 0.07
    np.testing.assert_allclose(damage, score, atol=1e-12)


@BOTH
@pytest.mark.parametrize("contrast", [10, 250])
def test_stripes_whose_means_differ_by_rounding(features, contrast):
    ref = (2 + contrast * (np.indices((64, 64))[1] % 2)).astype(np.uint8)
    dist = ref.copy()
    ref[9, 9] += 1
    dist[9, 9] -= 1
    assert structural_rp2(ref, dist, 8, features) > 0.999


@pytest.mark.parametrize("window", [8, 16])
def test_the_negative_of_noise_is_still_one(window):
    ref = np.random.default_rng(0).integers(0, 256, (128, 128), np.uint8)
    assert structural_rp2(ref, 255 - ref, window, "mulfr") == 0


@BOTH
def test_a_blank_copy_of_a_scene(cam, features):
    assert structural_rp2(cam, np.full_like(cam, 129), 8, features) < 0.01


def test_faint_scenes_that_were_lost(cam):
    ones, thermal = (cam > 100).astype("u1"), 8000 + cam.astype("u2") // 2
    stars = 255 * (noise(cam.shape) > 4).astype("u1")
    assert structural_rp2(cam // 32, 0 * cam) == 0
    assert structural_rp2(ones, 1 - ones) == 0
    square = np.pad(np.ones((40, 40), "u1"), (50, 166))
    assert structural_rp2(square, 0 * square) == structural_rp2(square, square[::-1]) == 0
    assert structural_rp2(cam / 255, 0.0 * cam, data_range=255) == 0
    assert structural_rp2(stars, 0 * stars) == 0
    assert structural_rp2(thermal, np.full_like(thermal, 8064), data_range="auto") == 0


def test_without_level_a_faint_scene_may_shift_freely(cam):
    pair = cam / 50, cam / 50 + 100
    assert structural_rp2(*pair, features=plain.FIVE, data_range=255) == pytest.approx(1)


@pytest.mark.parametrize(
    "make",
    [
        lambda cam, size: (99 + cam * size / 74, 99 + 0 * cam + 129 * size / 74),
        lambda cam, size: (size * noise(cam.shape), size * noise(cam.shape, 1)),
        lambda cam, size: (0 * cam, 0 * cam + size),
    ],
    ids=["a lost scene", "unrelated noise", "a shift"],
)
def test_the_score_falls_without_a_cliff(cam, make):
    small = 1.0 * cam[::4, ::4]
    pairs = [make(small, size) for size in np.geomspace(0.01, 200, 450)]
    scores = np.array([structural_rp2(*pair, data_range=255) for pair in pairs])
    assert scores[0] > 0.999
    assert scores[-1] < 0.02
    assert -0.1 < np.diff(scores).min() <= np.diff(scores).max() < 0.01
    for pair, score in list(zip(pairs, scores, strict=True))[::25]:
        assert score == pytest.approx(plain.score(*pair), abs=1e-7)
        assert np.mean(rp2_details(*pair, data_range=255).map) == pytest.approx(score)


def test_many_empty_channels_lend_no_texture(cam):
    ref, dist = np.zeros((2, 100, 64, 64), np.uint8)
    ref[0], dist[0] = cam[::8, ::8] // 4, plain.posterize(cam[::8, ::8]) // 4
    assert structural_rp2(ref, dist, channel_axis=0) == pytest.approx(
        structural_rp2(ref[0], dist[0])
    )


@pytest.mark.parametrize("features", [plain.DEFAULT, "perceptual"])
def test_small_unrelated_noise_stays_low(features):
    ref, dist = np.random.default_rng(0).integers(0, 256, (2, 2000, 32, 32), np.uint8)
    assert structural_rp2(ref, dist, 8, features, batch_axis=0).max() < 0.15


@pytest.mark.parametrize("correlation", [-0.45, -0.6])
def test_brightness_may_be_a_little_inverted(correlation):
    x, other = (np.kron(noise((32, 32), seed), np.ones((8, 8))) for seed in (1, 2))
    y, texture = correlation * x + np.sqrt(1 - correlation**2) * other, 30 * noise(x.shape, 3)
    score = structural_rp2(25 * x + texture, 25 * y + texture, 8, plain.FIVE, data_range=255)
    assert (score > 0.5) == (correlation > -0.5)
