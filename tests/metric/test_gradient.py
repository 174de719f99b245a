"""`gradient=True` against finite differences."""

import inspect

import numpy as np
import plain
import pytest

from skimage_mulfr import Feature, structural_rp2
from skimage_mulfr._backends.simd import kernel, layout

MIXED = ["gradient", Feature("variance", scale=2, weight=9), Feature("edge_density", color=(1, 2))]
CASES = {
    "default": ((29, 37), {}),
    "one way": ((29, 37), {"symmetric": False}),
    "signal": ((100,), {"window": 5}),
    "volume": ((9, 10, 11), {"window": (3, 4, 5)}),
    "slices": ((3, 17, 19), {"window": (1, 8, 8)}),
    "columns": ((17, 19), {"window": (4, 1)}),
    "pixels": ((9, 9), {"window": 1}),
    "colour": ((21, 26, 3), {"channel_axis": -1}),
    "batch": ((21, 2, 26, 3), {"channel_axis": 1, "batch_axis": 3}),
    "preset": ((35, 43, 3), {"channel_axis": -1, "features": "perceptual"}),
    "with the preset": ((35, 43, 3), {"channel_axis": -1, "features": ["perceptual", "detail"]}),
    "nearly blank": ((29, 37), {"data_range": 9000}),
    "grey preset": ((35, 43), {"features": "perceptual", "window": 16}),
    "declared": ((2, 27, 30), {"channel_axis": 0, "features": MIXED}),
    **{name: ((29, 37), {"features": name}) for name in plain.FIVE},
    "level": ((29, 37), {"features": ("gradient", "level")}),
}


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("gain", [0.7, 1.4])
@pytest.mark.parametrize(("shape", "options"), CASES.values(), ids=CASES)
def test_agrees_with_finite_differences(shape, options, gain, masked):
    rng = np.random.default_rng(0)
    ref, dist = plain.noisy_pair(shape)
    ref, dist = 50 * ref, 50 * gain * dist
    others = [options.get(name) for name in ("channel_axis", "batch_axis")]
    spatial = np.delete(shape, [axis for axis in others if axis is not None])
    options = {"data_range": 90, "mask": rng.random(spatial) < 0.85 if masked else None} | options
    score, grad = structural_rp2(ref, dist, gradient=True, **options)
    np.testing.assert_array_equal(score, structural_rp2(ref, dist, **options))

    for index in [0, dist.size - 1, *rng.integers(dist.size, size=25)]:
        nudge = np.zeros(shape)
        nudge.flat[index] = step = options["data_range"] * 1e-7
        up, down = (np.sum(structural_rp2(ref, dist + n, **options)) for n in (nudge, -nudge))
        assert grad.flat[index] == pytest.approx(
            (up - down) / (2 * step), abs=1e-5 * abs(grad).max()
        )


def test_with_the_slope_at_its_bound():
    ref, dist = plain.noisy_pair((32, 32))
    dist, nudge = 0.22 * dist, 1e-7 * np.random.default_rng(1).standard_normal(ref.shape)
    _, grad = structural_rp2(ref, dist, features="mean", data_range=1, gradient=True)
    up, down = (plain.score(ref, dist + n, 8, ["mean"], data_range=1) for n in (nudge, -nudge))
    assert (grad * nudge).sum() == pytest.approx((up - down) / 2, rel=1e-5)


@pytest.mark.parametrize("features", [plain.DEFAULT, "perceptual"])
def test_tiles_and_layouts_change_nothing(cat, monkeypatch, features):
    # Without ties between mixed pixels, which rounding would break either way.
    ref = cat[:75, :100]
    dist = np.random.default_rng(0).integers(0, 200, ref.shape, np.uint8) // 4 + ref // 2
    options = {"features": features, "channel_axis": -1, "gradient": True, "data_range": 255}
    options["mask"] = ref[..., 0] % 7 > 0
    _, expected = structural_rp2(1.0 * ref, 1.0 * dist, **options)
    for name, value in {"TILE_SAMPLES": 200, "SLAB_ROWS": 1, "MAX_COLUMNS": 32}.items():
        monkeypatch.setattr(layout, name, value)
    monkeypatch.setattr(kernel, "lay_out", inspect.unwrap(kernel.lay_out))
    _, grad, damage = structural_rp2(np.asfortranarray(ref), dist, full=True, **options)
    np.testing.assert_allclose(grad, expected, atol=1e-5 * abs(expected).max())
    assert (grad[np.isnan(damage)] == 0).all()


def test_degenerate_items_have_no_gradient_and_spoil_no_other():
    ref, dist = plain.noisy_pair((32, 32))
    holed = np.where(np.eye(32), np.nan, dist)
    options = {"data_range": 1, "gradient": True, "nan_policy": "omit"}
    batch = np.stack([holed, ref, 0 * ref, 1 - ref])
    scores, grads = structural_rp2(ref, batch, batch_axis=0, **options)
    assert scores[1:].tolist() == [1, 0, 0]
    np.testing.assert_allclose(grads[0], structural_rp2(ref, holed, **options)[1], atol=1e-14)
    assert np.isfinite(grads).all()
    assert not grads[1:].any()
    assert not grads[0].diagonal().any()


def test_a_function_has_no_derivative(cam):
    feature = Feature("peak", lambda blocks: blocks.max(axis=(1, 2)))
    with pytest.raises(ValueError, match=r"'peak'.*without a derivative"):
        structural_rp2(cam, cam, features=feature, gradient=True)
