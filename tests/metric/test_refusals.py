"""Bad input gets an error that names the cause and the remedy."""

import numpy as np
import pytest

from skimage_mulfr import rp2_details, rp2_difference, structural_rp2, window_features

GREY = np.random.default_rng(0).integers(0, 256, (32, 32), np.uint8)
REAL, RGB = GREY / 255, np.dstack([GREY] * 3)


def with_pixel(value, dtype="f8"):
    image = REAL.astype(dtype)
    image[-1, -1] = value
    return image


@pytest.mark.parametrize("function", [structural_rp2, rp2_details])
@pytest.mark.parametrize(
    ("ref", "dist", "options", "message"),
    [
        (GREY, GREY[1:], {}, r"same shape, not \(32, 32\) and \(31, 32\)"),
        (RGB, RGB, {}, "length 3.*channel_axis=2.*batch_axis=2.*smaller window"),
        (RGB, RGB, {"channel_axis": 3}, "not an axis"),
        (RGB, RGB, {"channel_axis": True}, "not an axis"),
        (GREY[0], GREY[0], {"channel_axis": 0}, "at least one axis"),
        (GREY[:0], GREY[:0], {}, "empty"),
        (GREY * 1j, GREY * 1j, {}, "real numbers"),
        ("a.png", "b.png", {}, "Read files first"),
        (REAL, REAL, {}, 'data_range must be given.*"auto".*from 0 to 1'),
        (GREY, GREY > 9, {}, "data_range must be given"),
        *(
            (GREY, GREY, {"data_range": r}, "positive, finite")
            for r in (0, -1, np.nan, np.inf, "x")
        ),
        (GREY, REAL, {"data_range": 255}, "ref holds integers up to 255.*img_as_float"),
        (REAL, GREY, {"data_range": "auto"}, "dist holds integers"),
        *((GREY, GREY, {"window": w}, "window must be") for w in (0, 2.5, (8,), "8", True, None)),
        (GREY, GREY, {"window": (32, 16)}, "at least 3 windows"),
        (GREY, GREY, {"window": 4, "win_size": 7}, "only one"),
        (GREY, GREY, {"mask": GREY > 255}, "there are 0"),
        (GREY, GREY, {"mask": np.indices((32, 32)).sum(0) % 2 == 0}, "window=1"),
        (GREY, GREY, {"mask": GREY % 3}, "only 0 and 1 or 0 and 255"),
        (GREY, GREY, {"mask": GREY}, "only 0 and 1 or 0 and 255"),
        (GREY, GREY, {"mask": REAL}, "must be boolean"),
        (RGB, RGB, {"mask": RGB > 0, "channel_axis": 2}, r"spatial shape, \(32, 32\)"),
        (GREY, GREY, {"features": ()}, "empty"),
        (GREY, GREY, {"features": "entropy"}, "Unknown feature 'entropy'.*edge_density"),
        (GREY, GREY, {"features": ["mean", "mean"]}, "repeated"),
        (GREY, GREY, {"features": [3]}, "takes names"),
        (GREY, GREY, {"nan_policy": "propagate"}, "nan_policy must be"),
        (GREY, GREY, {"workers": 0}, "workers must be"),
        (REAL, with_pixel(1e300), {"data_range": 1}, "too large"),
        (REAL, with_pixel(np.inf), {"data_range": 1, "nan_policy": "omit"}, "dist holds infinity"),
        (with_pixel(np.nan), REAL, {"data_range": "auto"}, 'ref holds NaN.*"omit"'),
    ],
)
def test_refused(function, ref, dist, options, message):
    with pytest.raises(ValueError, match=message):
        function(ref, dist, **options)


@pytest.mark.parametrize("mask", [None, np.indices((32, 32))[0] > 0])
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.parametrize("features", ["mean", "edge_density", "perceptual", lambda b: b[:, 1, 0]])
def test_no_feature_hides_a_pixel_that_is_not_finite(features, value, name, mask):
    with pytest.raises(ValueError, match=f"dist holds {name}"):
        structural_rp2(REAL, with_pixel(value, "f4"), 8, features, data_range=1, mask=mask)


def test_a_batch_names_the_item_without_windows():
    images, masks = np.stack([GREY, GREY]), np.stack([GREY >= 0, GREY > 255])
    with pytest.raises(ValueError, match="in item 1"):
        structural_rp2(images, images, batch_axis=0, mask=masks)


@pytest.mark.parametrize(
    ("keyword", "advice"),
    [("multichannel", "channel_axis=-1"), ("sigma", "window="), ("K1", "remove"), ("typo", "typo")],
)
def test_keywords_of_ssim_get_advice(keyword, advice):
    for function, images in ((structural_rp2, 2), (rp2_difference, 3), (window_features, 1)):
        with pytest.raises(TypeError, match=f"{function.__name__}.*{advice}"):
            function(*[GREY] * images, **{keyword: True})


def test_win_size_is_window():
    assert structural_rp2(GREY, GREY // 3, win_size=7) == structural_rp2(GREY, GREY // 3, 7)


def test_keywords_of_ssim_that_change_nothing_are_accepted():
    neutral = {"gaussian_weights": False, "use_sample_covariance": True, "K1": 0.01, "sigma": 1.5}
    assert structural_rp2(GREY, GREY // 3, **neutral) == structural_rp2(GREY, GREY // 3)
    assert rp2_difference(GREY, GREY, GREY, **neutral).difference == 0
