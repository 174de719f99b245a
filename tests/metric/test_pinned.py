"""The three scores of the sample pictures, pinned at 0.2.0.

They are this package's own results, and no independent answer. A change that moves one changes
users' scores, and needs an upgrade step in the changelog.
"""

from pathlib import Path

import plain
import pytest
from skimage import io

from skimage_mulfr import structural_rp2

DATA = Path(__file__).parents[2] / "data"
SCORES = {"default": plain.DEFAULT, "perceptual": "perceptual", "learned": "learned"}
PINNED = {
    ("camera", 20): (0.952415, 0.969601, 0.973478),
    ("camera", 75): (0.986381, 0.995264, 0.998491),
    ("cat", 20): (0.908278, 0.938441, 0.949267),
    ("cat", 75): (0.970552, 0.994701, 0.994675),
    ("coffee", 20): (0.940108, 0.952770, 0.966800),
    ("coffee", 75): (0.976304, 0.994746, 0.996037),
}


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize(("picture", "quality"), PINNED)
def test_sample_pictures(picture, quality, score):
    if score == "learned":
        plain.library("torch")
    ref = io.imread(DATA / "original" / f"{picture}.png")
    dist = io.imread(DATA / f"jpeg-q{quality}" / f"{picture}.jpg")
    axis = -1 if ref.ndim == 3 else None
    found = structural_rp2(ref, dist, features=SCORES[score], channel_axis=axis)
    pinned = dict(zip(SCORES, PINNED[picture, quality], strict=True))[score]
    assert found == pytest.approx(pinned, abs=1e-5)
