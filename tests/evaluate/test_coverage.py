"""What the intervals cover on photographs: those over a data set, and those of one pair."""

import io

import numpy as np
import pytest
from PIL import Image
from skimage import data

from skimage_mulfr import rp2_difference, structural_rp2
from skimage_mulfr._evaluate.metrics.table import decibels
from skimage_mulfr._evaluate.summary.intervals import student

DRAWS = 2000
# The sizes of a data set's groups.
DESIGNS = {str(count): [1] * count for count in (3, 5, 12, 24)}
FEATURES = [{}, {"features": "perceptual"}]


def jpeg(picture, quality):
    Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def crops_of(picture, side=256):
    corners = np.random.default_rng(0).integers(0, np.subtract(picture.shape[:2], side), (30, 2))
    return [picture[top : top + side, left : left + side] for top, left in corners]


@pytest.fixture(scope="module")
def photos():
    return [data.astronaut(), data.chelsea(), data.coffee(), data.rocket()]


@pytest.fixture(scope="module", params=["default", "perceptual", "lognormal"])
def pool(request, photos):
    """The scores of a worse and a better method on a population of pictures."""
    if request.param == "lognormal":
        rng = np.random.default_rng(0)
        loss = np.minimum(rng.lognormal(-4.5, 1.2, 5000), 1)
        return 1 - loss, 1 - loss * rng.uniform(0.4, 0.8, len(loss))
    options = FEATURES[request.param == "perceptual"] | {"channel_axis": -1}
    crops = [crop for photo in photos for crop in crops_of(photo)]
    return np.array([[structural_rp2(c, jpeg(c, q), **options) for c in crops] for q in (15, 25)])


def intervals(population, sizes):
    groups = np.repeat(np.arange(len(sizes)), sizes).tolist()
    samples = np.random.default_rng(1).choice(population, (DRAWS, len(sizes)))
    return np.transpose([student(sample[groups], groups)[1:3] for sample in samples])


def coverage(ends, truth):
    return np.mean((ends[0] <= truth) & (truth <= ends[1]))


@pytest.mark.parametrize("design", DESIGNS)
def test_a_lead_in_decibels_is_covered_and_found(pool, design):
    worse, better = decibels(pool)
    ends = intervals(better - worse, DESIGNS[design])
    assert 0.92 <= coverage(ends, np.mean(better - worse)) <= 0.97
    assert np.mean(ends[0] > 0) >= (0.95 if len(DESIGNS[design]) > 5 else 0.3)


@pytest.mark.parametrize("sizes", [(5, 5), (1, 4, 12), (2, 9, 3, 1, 6), (1, 2, 3, 10) * 3])
def test_unequal_groups_are_covered(sizes):
    assert coverage(intervals(np.random.default_rng(0).normal(size=20_000), sizes), 0) >= 0.93


@pytest.mark.parametrize("options", FEATURES, ids=["default", "perceptual"])
def test_a_random_sample_of_regions_covers_the_mean_of_such_samples(photos, options):
    rng, held, options = np.random.default_rng(0), [], options | {"channel_axis": -1}
    for photo in photos:
        trio, (height, width) = (photo, jpeg(photo, 15), jpeg(photo, 40)), photo.shape[:2]
        rows, columns, samples = -(-height // 32), -(-width // 32), []
        for _ in range(40):
            chosen = rng.permutation(rows * columns).reshape(rows, columns) < 32
            mask = chosen.repeat(32, 0).repeat(32, 1)[:height, :width]
            samples.append(rp2_difference(*trio, mask=mask, **options))
        targets = [np.mean([(s.a.score, s.difference) for s in samples], axis=0)]
        if "features" not in options:
            # The default has no coarse features to feel a mask's edges.
            whole = rp2_difference(*trio, **options)
            targets.append((whole.a.score, whole.difference))
        ends = [
            np.transpose([each.confidence_interval() for each in group])
            for group in ([s.a for s in samples], samples)
        ]
        held.append(
            [coverage(*both) for target in targets for both in zip(ends, target, strict=True)]
        )
    assert np.mean(held, axis=0).min() >= 0.9
