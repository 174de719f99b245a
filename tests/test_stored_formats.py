"""What users stored with 0.1.0 opens whole. Never regenerate the files in `stored/`."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage.io import imread
from skimage.metrics import peak_signal_noise_ratio

from skimage_mulfr import SufficientStats, evaluate, structural_rp2

STORED = Path(__file__).parent / "stored"

# 0.1.0 pickled `SufficientStats.from_tables` of the first three rows.
X = np.array([[0, 1], [1, 5], [3, 2], [4, 4], [-2, 7]])
Y = np.array([[1, 0], [2, 9], [7, 4], [6, 3], [0, 8]])
WEIGHTS = np.array([1, 2, 0.5, 1, 3])


def assert_summarises(stats, rows):
    x, y, weights = X[:rows], Y[:rows], WEIGHTS[:rows]
    mean_x, mean_y = np.average(x, 0, weights), np.average(y, 0, weights)
    expected = {
        "weight": weights.sum(),
        "mean_x": mean_x,
        "mean_y": mean_y,
        "sxx": weights @ (x - mean_x) ** 2,
        "syy": weights @ (y - mean_y) ** 2,
        "sxy": weights @ ((x - mean_x) * (y - mean_y)),
    }
    assert type(stats) is SufficientStats
    for field, value in expected.items():
        assert_allclose(getattr(stats, field), value, rtol=1e-13, err_msg=field, strict=True)


@pytest.mark.parametrize("protocol", [2, 5])
def test_pickled_statistics_load_and_merge(protocol):
    stored = pickle.loads((STORED / f"stats-protocol-{protocol}.pickle").read_bytes())
    fresh = SufficientStats.from_tables(X[3:], Y[3:], WEIGHTS[3:])
    assert vars(stored).keys() == vars(fresh).keys()
    assert_summarises(stored, 3)
    assert_summarises(stored + fresh, 5)
    assert_summarises(sum([fresh, stored]), 5)


def test_pairs_table_gives_its_rows():
    run = evaluate(pairs=STORED / "pairs.csv", features="default")
    assert not run.errors
    camera, cat = "../../data/original/camera.png", "../../data/original/cat.png"
    expected = {
        "ref": [camera, camera, cat, cat],
        "dist": [f"../../data/jpeg-q{q}/{n}.jpg" for n in ("camera", "cat") for q in (20, 75)],
        "method": ["low", "high", "low", "all"],
        "group": ["man", "man", "animal", cat],
        "data_range": [255, 255, 510, 255],
        "score": ["2.5", "4.5", "3", "4"],
        "kind": ["jpeg"] * 4,
        "input_psnr": ["30.2", "35.1", "31", ""],
        "note": ["plain", "masked, left half", "café", ""],
    }
    assert {column: [row[column] for row in run] for column in expected} == expected

    masks = [None, imread(STORED / "mask.png") > 0, None, None]
    for row, mask in zip(run, masks, strict=True):
        ref, dist = imread(STORED / row["ref"]), imread(STORED / row["dist"])
        span, axis = row["data_range"], -1 if ref.ndim == 3 else None
        score = structural_rp2(ref, dist, data_range=span, channel_axis=axis, mask=mask)
        kept = ... if mask is None else mask
        psnr = peak_signal_noise_ratio(ref[kept], dist[kept], data_range=span)
        assert (row["rp2"], row["psnr"]) == pytest.approx((score, psnr))
