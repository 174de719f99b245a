"""A verdict that is not near its limit survives what should not matter."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data

from skimage_mulfr import evaluate

SCENES = [data.chelsea(), data.coffee(), data.astronaut(), data.camera(), data.page(), data.moon()]


def jpeg(pixels, quality):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.array(Image.open(file))


def draw_pair(rng):
    scene = SCENES[rng.integers(len(SCENES))]
    top, left = rng.integers(0, np.subtract(scene.shape[:2], (96, 120)))
    ref = scene[top : top + 96, left : left + 120] // int(rng.choice([1, 1, 1, 16, 255]))
    hole, (y, x) = ref.copy(), rng.integers(0, 70, 2)
    hole[y : y + 20, x : x + 20] = rng.choice([0, 128])
    outputs = [
        ref,
        jpeg(ref, 90),
        jpeg(ref, 8),
        jpeg(hole, 90),
        hole,
        ref + rng.normal(0, 2, ref.shape),
        ndimage.gaussian_filter(ref, 2, axes=(0, 1)),
        ref * 0.7 + 20,
    ]
    return ref, np.rint(outputs[rng.integers(len(outputs))]).clip(0, 255).astype(np.uint8)


def verdict(ref, dist, **options):
    options = {"channel_axis": 2 if ref.ndim == 3 else None, "fail_under": 0.95} | options
    run = evaluate(ref, dist, **options)
    return run[0], (run.passed, run[0]["features"])


def is_clear(row):
    """Whether some column is well past its limit, or all are well within theirs."""
    margins = [(row["rp2"] - 0.95) / 0.02, (row["rp2_local"] - 0.5) / 0.1]
    return abs(min(*margins, (0.04 - row["tone_error"]) / 0.01)) > 1


@pytest.mark.parametrize("seed", range(60))
def test_a_clear_verdict_holds(seed):
    rng = np.random.default_rng(seed)
    while not is_clear((found := verdict(*(pair := draw_pair(rng))))[0]):
        pass
    (ref, dist), expected, axis = pair, found[1], 2 if pair[0].ndim == 3 else None

    for dtype, scale in [("u2", 257), ("i4", 1000), ("f4", 1 / 255), ("f8", 1e-6)]:
        stored = [(image * float(scale)).astype(dtype) for image in pair]
        assert verdict(*stored, data_range=255 * scale)[1] == expected, dtype
    assert verdict(ref.T, dist.T, channel_axis=axis and 0)[1] == expected

    unrelated = rng.random((2, 40, 40, 5)[: 1 + ref.ndim])
    run = evaluate([ref, unrelated[0]], [dist, unrelated[1]], channel_axis=axis, fail_under=0.95)
    assert [run[0][key] for key in ("rp2", "flags")] == [found[0][key] for key in ("rp2", "flags")]

    pixel = tuple(rng.integers(0, ref.shape))
    nudged = dist.copy()
    nudged[pixel] += nudged[pixel] < 255
    assert verdict(ref, nudged)[1] == expected

    spoiled = np.array(pair, np.float32)
    for count in (1, 16):
        for _ in range(count):
            spoiled[:, *rng.integers(0, ref.shape)] = rng.choice([-9999, 65535])
        assert verdict(*spoiled, data_range=255)[1] == expected
