"""What the intervals cover on photographs: those over a data set, and those of one pair."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy import stats
from skimage import data

from skimage_mulfr import rp2_difference, structural_rp2
from skimage_mulfr._evaluate.resample import lead_interval, score_interval

DRAWS = 600
# The sizes of a data set's groups, and the least coverage.
DESIGNS = [([1] * 5, 0.90), ([1] * 12, 0.92), ([1] * 24, 0.92), ([1, 2, 3, 10] * 3, 0.92)]
FEATURES = [{}, {"features": "perceptual"}]


def jpeg(picture, quality):
    Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def tiles(picture, side):
    rows, columns = (range(0, length - side + 1, side) for length in picture.shape[:2])
    return [picture[top : top + side, left : left + side] for top in rows for left in columns]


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
    crops = [crop for photo in photos for crop in tiles(photo, 64)]
    return np.array([[structural_rp2(c, jpeg(c, q), **options) for c in crops] for q in (15, 25)])


def intervals(interval, population, sizes):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    samples = np.random.default_rng(1).choice(population, (DRAWS, len(sizes)))
    return np.array([interval(sample[groups], groups) for sample in samples], float).T


def coverage(ends, truth):
    return np.mean((ends[0] <= truth) & (truth <= ends[1]))


@pytest.mark.parametrize(("sizes", "least"), DESIGNS, ids=["5", "12", "24", "unequal"])
def test_mean_and_lead_are_covered(pool, sizes, least):
    worse, better = pool
    assert coverage(intervals(score_interval, worse, sizes), worse.mean()) >= least
    leads = better - worse
    assert coverage(intervals(lead_interval, leads, sizes), leads.mean()) >= least
    # Equal methods: on each picture, either is as likely to be the better one.
    assert coverage(intervals(lead_interval, np.r_[leads, -leads], sizes), 0) >= 0.93


def test_a_real_lead_is_clear(pool):
    low, _ = intervals(lead_interval, pool[1] - pool[0], [1] * 24)
    assert np.mean(low > 0) >= 0.8


@pytest.mark.parametrize(("count", "most"), [(12, 1.35), (2000, 1.05)])
def test_steady_scores_cost_little_width(count, most):
    scores = np.random.default_rng(0).normal(0.9, 0.02, 5000)
    low, high = intervals(score_interval, scores, [1] * count)
    assert np.median(high - low) <= most * 2 * stats.t.ppf(0.975, count - 1) * 0.02 / count**0.5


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
