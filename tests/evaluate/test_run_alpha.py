import numpy as np
import pytest

from skimage_mulfr import correlate, evaluate, structural_rp2


def with_alpha(pixels, alpha):
    return np.dstack([pixels, np.broadcast_to(alpha, pixels.shape[:2]).astype(np.uint8)])


@pytest.mark.parametrize("features", ["perceptual", ("mean", "gradient")])
@pytest.mark.parametrize("picture", ["photo", "grey"])
def test_one_translucent_pixel_changes_no_metric(request, save, noisy, picture, features):
    ref = request.getfixturevalue(picture)
    dist = with_alpha(noisy(ref, 9), 255)
    outputs = [save("opaque.png", dist)]
    dist[0, 0, -1] = 254
    outputs.append(save("translucent.png", dist))
    opaque, translucent = evaluate(save("ref.png", ref), outputs, features=features, ssim=True)
    for metric in ("rp2", "psnr", "ssim"):
        assert translucent[metric] == pytest.approx(opaque[metric], rel=1e-4)


def test_preset_scores_black_ink_by_its_alpha(save, grey, noisy):
    black, damaged = np.zeros_like(grey), noisy(grey, 20)
    paths = save("a.png", with_alpha(black, grey)), save("b.png", with_alpha(black, damaged))
    expected = pytest.approx(structural_rp2(grey, damaged, features="perceptual"), rel=1e-5)
    assert evaluate(*paths, features="perceptual")[0]["rp2"] == expected
    rated = correlate([{"ref": paths[0], "dist": paths[1], "score": 1}])
    assert rated.results[0]["perceptual"] == expected
