"""What only large pictures reach: rows read in place, kept counts, full sums and many tiles."""

import numpy as np
import plain
import pytest

from skimage_mulfr import Feature, rp2_details, structural_rp2, window_features


def bytes_pair(shape):
    return [(image * 255).clip(0, 255).astype("u1") for image in plain.noisy_pair(shape)]


@pytest.mark.parametrize(("shape", "window"), [((91, 6300), 12), ((26, 51, 1030), (9, 16, 16))])
def test_blocks_on_every_side_of_a_middle_one(shape, window):
    ref, dist = bytes_pair(shape)
    expected = plain.score(ref, dist, window)
    for dtype in ("u1", "u2", "f4"):
        pair = ref.astype(dtype), dist.astype(dtype)
        assert structural_rp2(*pair, window, data_range=255) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("dtype", ["f4", "u2"])
def test_a_far_value_is_noticed_in_rows_that_are_read_in_place(dtype):
    ref, dist = (image.astype(dtype) for image in bytes_pair((64, 2048)))
    ref[30, 1000] = dist[30, 1000] = 60000
    expected = structural_rp2(ref, dist, data_range=255, mask=ref < 60000)
    assert structural_rp2(ref, dist, data_range=255) == pytest.approx(expected, abs=1e-12)


def test_what_lies_beside_a_crop_is_not_seen():
    pair = [image.astype("f4") for image in plain.noisy_pair((64, 2045))]
    expected = rp2_details(*pair, data_range=1)
    for outside in (np.nan, 1e30):
        crops = (np.pad(image, 2, constant_values=outside)[2:-2, 2:-2] for image in pair)
        found = rp2_details(*crops, data_range=1)
        assert (found.score, found.psnr) == (expected.score, expected.psnr)


@pytest.mark.parametrize("window", [8, 32, 2048])
@pytest.mark.parametrize("scale", [1, 2])
def test_the_harshest_bytes_overflow_no_sum(window, scale):
    row, column = np.indices((33, 4101)) // scale
    names = ["mean", "variance", "gradient", "edge_orientation", "edge_slant"]
    features = [Feature(name, scale=scale) for name in names]
    options = {"window": (min(window, 32), window), "features": features, "data_range": 255}
    for pattern in ((row + column) // 2 % 2, (row + column) % 2, row >= 0):
        whole, real = (window_features(255 * pattern.astype(t), **options) for t in ("u1", "f8"))
        np.testing.assert_allclose(whole[0], real[0], atol=1e-12)


def test_a_small_variance_beside_far_brighter_windows():
    image = np.random.default_rng(0).normal(0, 1e-4, (40, 2100)) + np.arange(2100) // 5 % 2
    image = image.astype("f4")
    mask = np.random.default_rng(1).random(image.shape) < 0.8
    for valid in (None, mask):
        found, weights = window_features(image, 5, "variance", data_range=1, mask=valid)
        windows = np.where(True if valid is None else valid, image, np.nan).reshape(8, 5, -1, 5)
        expected = np.nanvar(windows, axis=(1, 3), dtype=float).ravel()
        np.testing.assert_allclose(found[weights > 0, 0], expected[weights > 0], rtol=1e-4)


@pytest.mark.parametrize("dtype", ["f4", "u2"])
@pytest.mark.parametrize("window", [8, 64])
def test_a_speck_or_a_ruled_line_costs_no_digits_wherever_it_lies(dtype, window):
    ref = np.full((3 * window, 3 * window), 58981, dtype)
    ref[window + 1, 1] = 0
    for row, column in np.ndindex(4, 4):
        dist = ref.copy()
        dist[row * window // 4 :: window, column * window // 4 :: window] = 7
        dist[-1 - row * window // 4] = 7
        expected = plain.score(ref / 257, dist / 257, window)
        assert structural_rp2(ref, dist, window, data_range=65535) == pytest.approx(
            expected, abs=1e-6
        )


def test_nan_is_noticed_in_a_channel_that_a_colour_ignores():
    ref, dist = plain.noisy_pair((32, 32, 3))
    dist[5, 5, 2] = np.nan
    red = Feature("red", "mean", color=(2, 0, 0), floor=0.1)
    with pytest.raises(ValueError, match="NaN"):
        structural_rp2(ref, dist, 8, red, data_range=1, channel_axis=-1)


@pytest.mark.parametrize(
    ("shape", "options"),
    [((700, 2100, 3), {"channel_axis": -1, "features": "perceptual"}), ((40, 150, 300), {})],
)
def test_the_gradient_of_many_tiles_predicts_a_small_step(shape, options):
    ref, dist = plain.noisy_pair(shape)
    options |= {"data_range": 1}
    _, grad = structural_rp2(ref, dist, gradient=True, **options)
    assert np.array_equal(grad, structural_rp2(ref, dist, gradient=True, workers=1, **options)[1])
    # Along the rows where tiles meet, which each of two tiles adds to.
    step = 1e-7 * np.sign(grad)
    step[np.arange(len(step)) % 8 % 7 > 0] = 0
    up, down = (structural_rp2(ref, dist + sign * step, **options) for sign in (1, -1))
    assert (up - down) / 2 == pytest.approx((grad * step).sum(), rel=1e-4)
