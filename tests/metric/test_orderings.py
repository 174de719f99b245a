"""Visibly broken pictures must not score above good ones."""

import runpy
from functools import cache
from pathlib import Path

import numpy as np
import plain
import pytest
from scipy.ndimage import gaussian_filter
from skimage import data, transform

from skimage_mulfr import structural_rp2

damages = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/damages.py"))
PHOTOS = [
    photo()[top : top + 192, 100:292]
    for photo, top in [
        (data.astronaut, 20),
        (data.chelsea, 60),
        (data.coffee, 100),
        (data.rocket, 200),
    ]
]


@cache
def scores(kind, features):
    pairs = [(photo, damages["DAMAGES"][kind](photo)) for photo in PHOTOS]
    return np.array([structural_rp2(*pair, 8, features, channel_axis=-1) for pair in pairs])


@pytest.mark.parametrize("features", [plain.DEFAULT, "perceptual"], ids=["default", "preset"])
@pytest.mark.parametrize(("better", "worse"), damages["ORDERINGS"] + damages["FURTHER"][:6])
def test_both_scores(features, better, worse):
    assert (scores(better, features) > scores(worse, features)).all()


@pytest.mark.parametrize(("better", "worse"), damages["TONE"])
def test_the_preset_sees_tone_and_colour(better, worse):
    assert (scores(better, "perceptual") > scores(worse, "perceptual")).all()


def test_the_scale_of_the_preset():
    assert scores("jpeg 5", "perceptual").max() < 0.93
    assert scores("jpeg 90", "perceptual").min() > 0.99
    sky = np.linspace([90, 140, 220], [150, 190, 240], 256)[:, None]
    for ground, grain in [(sky, 0), (sky, 3), (235, 2)]:
        ref = damages["rounded"](ground + grain * damages["normal"]((256, 256, 1)).repeat(3, -1))
        assert (
            structural_rp2(ref, damages["jpeg"](ref, 85), 8, "perceptual", channel_axis=-1) > 0.98
        )


def test_a_denoised_scan_beats_the_noisy_one():
    scan = gaussian_filter(transform.rescale(data.shepp_logan_phantom(), 0.5), 0.7)
    noisy = scan + np.random.default_rng(0).normal(0, 0.04, scan.shape)
    found = [
        structural_rp2(scan, each, data_range=1) for each in (noisy, gaussian_filter(noisy, 0.6))
    ]
    assert found[0] < found[1]
