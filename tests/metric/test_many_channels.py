"""Thousands of channels cost in proportion."""

import tracemalloc

import numpy as np
import pytest

from skimage_mulfr import rp2_details, structural_rp2
from skimage_mulfr._definition.features import Feature
from skimage_mulfr._definition.measuring.design import design_for


def test_the_design_takes_memory_in_proportion():
    peaks = []
    for channels in (200, 800):
        tracemalloc.start()
        design_for((Feature("mean"), Feature("gradient")), channels, True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 8 * peaks[0]


def test_each_of_many_channels_scores_as_it_does_alone():
    ref = np.random.default_rng(0).integers(0, 256, (100, 32, 32), np.uint8)
    dist = ref // np.arange(1, 101, dtype=np.uint8)[:, None, None]
    alone = structural_rp2(ref, dist, batch_axis=0)
    assert rp2_details(ref, dist, channel_axis=0).channel_scores == pytest.approx(alone)
