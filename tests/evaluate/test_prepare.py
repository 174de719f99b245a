"""Borders, luma and exposure, against plain NumPy and scikit-image."""

from types import SimpleNamespace

import dask.array as da
import numpy as np
import pytest
from skimage.color import rgb2ycbcr

from skimage_mulfr import evaluate
from skimage_mulfr._definition.options import Options
from skimage_mulfr._evaluate.run.prepare import Preparation, prepare
from skimage_mulfr._files.alignment.align import AlignedPair


def ready(ref, dist, mask=None, *, alpha=False, stack=None, options=(), **steps):
    channel = -1 if ref.shape[-1] < 6 else None
    how = Options(**{"data_range": "auto", "channel_axis": channel} | dict(options))
    pair = AlignedPair(ref, dist, how.channel_axis, stack_axis=stack, has_alpha=alpha, mask=mask)
    pair, how, undone = prepare(pair, how, Preparation(**steps))
    return SimpleNamespace(**vars(pair), options=how, undone=undone)


def fitted_line(ref, dist):
    return np.polyfit(dist.ravel().astype(float), ref.ravel().astype(float), 1)


def test_a_border_goes_from_images_and_mask_but_not_from_pages(photo):
    found = ready(photo, photo, photo[..., 0] > 99, crop=4)
    np.testing.assert_array_equal(found.dist, photo[4:-4, 4:-4])
    np.testing.assert_array_equal(found.mask, photo[4:-4, 4:-4, 0] > 99)
    volume = np.zeros((12, 20, 20))
    assert ready(volume, volume, crop=2).ref.shape == (8, 16, 16)
    assert ready(volume, volume, crop=2, stack=0).ref.shape == (12, 16, 16)
    with pytest.raises(ValueError, match="crop=6 leaves nothing of a side of 12"):
        ready(volume, volume, crop=6)


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("f8", 1)])
def test_luma_is_that_of_scikit_image(photo, dtype, white):
    image = (photo * (white / 255)).astype(dtype)
    found = ready(image, image, luma=True)
    np.testing.assert_allclose(found.ref * (255 / white), rgb2ycbcr(photo)[..., 0], rtol=1e-6)
    assert (found.options.channel_axis, found.options.data_range) == (None, white)


def test_luma_of_grey_channels_first_and_too_many(photo, grey):
    thrice = np.dstack([grey] * 3)
    np.testing.assert_array_equal(*(ready(a, a, luma=True).ref for a in (grey, thrice)))
    first = np.moveaxis(photo, -1, 0)
    found = ready(first, first, luma=True, options={"channel_axis": 0}).ref
    np.testing.assert_array_equal(found, ready(photo, photo, luma=True).ref)
    with pytest.raises(ValueError, match="RGB or grey, not 5 channels"):
        ready(*[np.dstack([grey] * 5)] * 2, luma=True)


def test_exposure_is_each_channels_least_squares_line(photo, noisy):
    dist = noisy(photo, 9) * np.array([1e-3, 2e-3, 5e-4]) + [0.1, 0.2, 0.3]
    found = ready(photo, dist, match_exposure=True)
    lines = np.array([fitted_line(photo[..., c], dist[..., c]) for c in range(3)])
    np.testing.assert_allclose(np.c_[found.undone[0].gain, found.undone[0].offset], lines)
    np.testing.assert_allclose(found.dist, dist * lines[:, 0] + lines[:, 1])


@pytest.mark.parametrize("how", ["mask", "masked array", "nan", "lazy"])
def test_exposure_is_fitted_on_valid_pixels(grey, noisy, how):
    dist, kept = noisy(grey, 9) / 20 + 1e6, np.ones(grey.shape, bool)
    kept[:40] = False
    holed = np.where(kept, dist, np.nan)
    found = {
        "mask": lambda **steps: ready(grey, holed, kept, **steps),
        "masked array": lambda **steps: ready(grey, np.ma.array(holed, mask=~kept), **steps),
        "nan": lambda **steps: ready(grey, holed, options={"nan_policy": "omit"}, **steps),
        "lazy": lambda **steps: ready(grey, da.from_array(holed, 50), kept, **steps),
    }[how](match_exposure=True)
    gain, offset = fitted_line(grey[40:], dist[40:] - 1e6)
    np.testing.assert_allclose(found.dist[40:], (dist[40:] - 1e6) * gain + offset, atol=1e-5)
    assert isinstance(found.dist, da.Array) == (how == "lazy")
    assert np.ma.is_masked(found.dist) == (how == "masked array")
    with pytest.warns(UserWarning, match="dist holds NaN"):
        evaluate(grey, holed, match_exposure=True)


@pytest.mark.parametrize("count", [1, 17, 4000])
@pytest.mark.parametrize("marks", [(-9999, -9999), (65535, 65535), (None, 65535)])
def test_outlying_values_do_not_move_the_exposure(grey, count, marks):
    ref, dist = grey.flatten() * 1.0, grey.flatten() / 10
    places = np.random.default_rng(0).choice(grey.size, count, replace=False)
    ref[places], dist[places] = marks[0] or ref[places], marks[1]
    found = ready(ref.reshape(grey.shape), dist.reshape(grey.shape), match_exposure=True)
    assert found.undone[0].gain == pytest.approx([10])
    if marks[0]:
        np.testing.assert_allclose(found.dist, found.ref, atol=1e-6)


def test_the_exposure_has_no_cliff_and_stars_are_no_outliers(grey):
    gains, ref, dist = [], grey[:40, :40] * 1.0, grey[:40, :40] / 10
    for mark in np.geomspace(10, 1000, 150):
        ref[0, 0] = dist[0, 0] = -mark
        gains += ready(ref, dist, match_exposure=True).undone[0].gain.tolist()
    assert np.abs(np.diff(gains)).max() < 0.25
    rng = np.random.default_rng(0)
    ref = np.where(rng.random((200, 200)) < 0.002, 5e4, 100) + rng.normal(0, 1, (200, 200))
    dist = ref / 20 + rng.normal(0, 5, ref.shape)
    (exposure,) = ready(ref, dist, match_exposure=True).undone
    assert exposure.gain[0] == pytest.approx(fitted_line(ref, dist)[0])


def test_a_negative_and_a_blank_are_not_rescued(grey):
    for dist in (255 - grey, np.full_like(grey, 7)):
        found = ready(grey, dist, match_exposure=True)
        np.testing.assert_allclose(found.dist, grey.mean(), rtol=1e-6)


def test_alpha_is_kept_and_weighs_the_offset(photo):
    alpha = np.broadcast_to(np.linspace(0, 1, photo.shape[1])[:, None], (*photo.shape[:2], 1))
    ref, dist = (np.dstack([c * alpha, 255 * alpha]) for c in (photo, photo / 4 + 30))
    options = {"data_range": 255}
    found = ready(ref, dist, alpha=True, options=options, match_exposure=True)
    np.testing.assert_allclose(found.dist, ref, atol=1e-9)
    found = ready(ref, ref, alpha=True, options=options, luma=True)
    luma = rgb2ycbcr(photo)[..., :1] * alpha
    np.testing.assert_allclose(found.ref, np.dstack([luma] * 3 + [255 * alpha]), atol=1e-9)


@pytest.mark.parametrize("steps", [{"fit": "pad"}, {"crop": -1}, {"crop": 1.5}, {"crop": True}])
def test_bad_steps(steps):
    with pytest.raises(ValueError, match=f"{next(iter(steps))} must be"):
        Preparation(**steps)
