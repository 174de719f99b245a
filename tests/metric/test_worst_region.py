"""The worst region and the error of tone, against their definitions in plain float64."""

import io

import dask.array as da
import numpy as np
import plain
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data

from skimage_mulfr import rp2_details


def cells(image):
    """The means and variances of 8×8 cells, as (channel, row, column), in data ranges."""
    planes = np.moveaxis(np.atleast_3d(image) / 255, -1, 0)
    split = planes.reshape(len(planes), planes.shape[1] // 8, 8, -1, 8)
    return split.mean(axis=(2, 4)), split.var(axis=(2, 4))


def mean(values):
    return values.mean(axis=(-2, -1), keepdims=True)


def lines(ref, dist):
    """Each channel's and chroma's shift and gain, and the greatest mean square."""
    (x, within), (y, _) = cells(ref), cells(dist)
    square = max((np.atleast_3d(a / 255) ** 2).mean(axis=(0, 1)).max() for a in (ref, dist))
    floor = mean(within) / 4
    if len(x) == 3:
        x, y = (np.concatenate([a, np.tensordot([plain.BLUE, plain.RED], a, 1)]) for a in (x, y))
        floor = np.reshape([floor.mean()] * 3 + [0, 0], (5, 1, 1)) + min((3 / 255) ** 2, square)
    sxx, sxy = mean((x - mean(x)) ** 2), mean((x - mean(x)) * (y - mean(y)))
    bend = (sxy - sxx) / np.maximum(sxx, floor + 1e-20)
    fineness = mean(cells(1.0 * dist - ref)[1]).sum() / 8 / (y - x)[:3].var(axis=(1, 2)).sum()
    bend[3:] *= np.minimum((bend[3:] / fineness) ** 2, 1)
    return mean(y - x), np.maximum(1 + bend, 0), square


def tone_error(ref, dist):
    shift, gain, _ = lines(ref, dist)
    errors = np.hypot(shift, 2 * (gain - 1) / (gain + 1) / np.sqrt(12)).ravel()
    return max(*errors[:3], np.linalg.norm(errors[3:]))


def region_scores(ref, dist):
    (x, vx), (y, vy), (_, apart) = cells(ref), cells(dist), cells(1.0 * dist - ref)
    shares, unseen = (plain.LUMA, 0.01) if len(x) == 3 else ([1], 0)
    shift, gain, square = lines(ref, dist)
    before, after = (np.atleast_3d(a / 255).var(axis=(0, 1))[:, None, None] for a in (ref, dist))
    line = shift[: len(x)] + (gain[: len(x)] - 1) * (x - mean(x))

    def over_regions(values):
        return np.lib.stride_tricks.sliding_window_view(values, (2, 2), (1, 2)).mean(axis=(3, 4))

    def pooled(values):
        return np.tensordot(shares, values, 1)

    error = pooled(over_regions((x - y) ** 2 + apart / 8))
    contrast = pooled(over_regions((x + y) ** 2 / 2 + (vx + vy) / 8) - over_regions(x + y) ** 2 / 2)
    rounding = (0.5 / 255) ** 2
    before = before + np.minimum(shift[: len(x)] ** 2, rounding) + 1e-20
    by_tone = pooled(over_regions(line**2 * np.minimum(16 * after / before, 1)))
    unnoticed = pooled(over_regions(np.minimum(apart, rounding) + (unseen * x) ** 2))
    weights = contrast / (contrast + rounding) + 32 / error.size

    def typical(values):
        return np.quantile(values, 0.75, weights=weights, method="inverted_cdf")

    allowed = 64 * typical(error)
    contrast = contrast + min(allowed, (6 / 255) ** 2 * min(400 * square, 1)) + 1e-10
    ratio = min(40 * (typical(error / contrast) + 0.0015), 2)
    tolerated = ratio * contrast + np.minimum(2 * by_tone, allowed) + unnoticed + 1e-10
    return tolerated / (tolerated + error)


def jpeg(pixels, quality):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def changed(image, by, box=np.s_[40:58, 66:83]):
    copy = 1.0 * image
    copy[box] += by
    return copy


CAT, CAMERA = data.chelsea()[:256, 100:356], data.camera()[:256, 128:384]
NOISE = np.random.default_rng(0).standard_normal(CAMERA.shape)
PAGE = np.full(CAT.shape, 240.0)
SPOTS = 90.0 * (NOISE > 3.6)
LINE = np.eye(256)[..., None]
THREE = 90.0 * np.diag(np.isin(np.arange(256), [20, 60, 100]))
# Between them, these put each constant to work, with scores far from both 0 and 1.
PAIRS = {
    "coded": (CAT, jpeg(CAT, 50)),
    "coded grey": (CAMERA, jpeg(CAMERA, 75)),
    "a patch": (CAT, changed(CAT, 6, np.s_[120:140, 60:80])),
    "a patch in slight noise": (CAMERA, changed(CAMERA, 3) + NOISE / 2),
    "a patch in strong noise": (CAMERA, changed(CAMERA, 14) + 12 * NOISE),
    "a shade": (PAGE, changed(PAGE, 3)),
    "one pixel": (CAMERA, changed(CAMERA, 14, np.s_[3, 3])),
    "a patch in a little noise": (PAGE[..., 0], changed(PAGE[..., 0], 3) + NOISE),
    "a thin line fades": (PAGE - LINE * [200, 100, 40], PAGE - LINE * [150, 110, 80]),
    "spots beside spots": (SPOTS, SPOTS * np.where(np.arange(256) < 128, 0.9, 0.75)),
    "three spots fade": (THREE, THREE / 2),
    "dim": (CAMERA / 100, changed(CAMERA / 100, 1) + NOISE / 2),
    "spots lost": (SPOTS, SPOTS * (np.arange(256) < 20)),
    "less contrast": (CAT, changed(0.7 * CAT + 20, 15)),
    "no contrast": (CAMERA / 20, 4 + CAMERA / 200),
    "less colour": (CAT, (CAT + CAT.mean(axis=2, keepdims=True)) / 2),
    "faint": (PAGE + CAT / 40, PAGE + CAT / 80),
    "blurred": (CAMERA, ndimage.gaussian_filter(CAMERA, 1)),
}


@pytest.mark.parametrize("name", PAIRS)
def test_they_are_as_defined(name):
    ref, dist = PAIRS[name]
    details = rp2_details(ref, dist, data_range=255, channel_axis=2 if ref.ndim == 3 else None)
    scores, (score, channel, box) = region_scores(ref, dist), details.worst_region
    assert score == pytest.approx(scores.min(), abs=0.008)
    assert scores[box[0].start // 8, box[1].start // 8] == pytest.approx(score, abs=0.008)
    assert (channel, ref[box].shape[:2]) == (None, (16, 16))
    assert details.tone_error == pytest.approx(tone_error(ref, dist), abs=1e-6)


@pytest.mark.parametrize("window", [1, 5, 8, 32])
@pytest.mark.parametrize("hold", [np.array, np.asfortranarray, da.from_array])
def test_neither_the_window_nor_later_changes_matter(window, hold):
    ref, dist = PAIRS["a patch in slight noise"]
    expected = rp2_details(ref, dist, data_range=255).worst_region
    held = hold(dist.copy())
    details = rp2_details(ref, held, window, data_range=255)
    if isinstance(held, np.ndarray):
        held[:] = 0
    assert details.worst_region.box == expected.box
    assert details.worst_region.score == pytest.approx(expected.score, abs=1e-4)


def test_an_erased_lesion_is_found_in_a_volume():
    rng = np.random.default_rng(0)
    tissue = 100 + ndimage.gaussian_filter(rng.normal(0, 200, (2, 48, 56, 40)), (0, 2, 2, 2))
    distance = np.linalg.norm(np.indices(tissue.shape[1:]).T - (30, 20, 25), axis=-1).T
    ref = tissue + np.array([0, 40])[:, None, None, None] * (distance < 4)
    dist = tissue + rng.normal(0, 2, ref.shape)
    details = rp2_details(ref, dist, data_range="auto", channel_axis=0)
    score, channel, box = details.worst_region
    assert details.score > 0.95
    assert (score < 0.5, channel, distance[box].min()) == (True, 1, 0)


def test_what_a_mask_hides_is_no_region():
    dist, mask = changed(CAMERA, 90) + NOISE, changed(0 * CAMERA, 1) == 0
    assert rp2_details(CAMERA, dist, data_range=255).worst_region.score < 0.1
    assert rp2_details(CAMERA, dist, data_range=255, mask=mask).worst_region.score > 0.7
