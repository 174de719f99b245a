"""Features that users declare, and the perceptual preset."""

import io

import numpy as np
import plain
import pytest
from PIL import Image
from plain import posterize
from scipy.ndimage import gaussian_filter
from skimage import color, data

from skimage_mulfr import (
    PERCEPTUAL,
    Feature,
    available_features,
    register_feature,
    rp2_details,
    structural_rp2,
    window_features,
)


def block_mean(blocks):
    return np.nanmean(blocks, axis=tuple(range(1, blocks.ndim)))


def block_variance(blocks):
    return np.nanvar(blocks, axis=tuple(range(1, blocks.ndim)))


@pytest.mark.parametrize("options", [{}, {"scale": 4, "weight": 3}, {"color": (1, -2, 0.5)}])
def test_a_function_gives_what_the_built_in_statistic_does(cat, options):
    image = np.tile(cat, (2, 2, 1))
    common = {"channel_axis": -1, "mask": np.random.default_rng(0).random(image.shape[:2]) < 0.7}
    own, built_in = (
        ["gradient", Feature("spread", func, **options)] for func in (block_variance, "variance")
    )
    tables = [window_features(image, 8, features, **common)[0] for features in (own, built_in)]
    np.testing.assert_allclose(*tables, atol=1e-6)
    scores = [structural_rp2(image, image // 3, 8, f, **common) for f in (own, built_in)]
    assert scores[0] == pytest.approx(scores[1])


def test_functions_get_bounded_chunks_with_nan_for_absent_pixels(cam):
    seen = []

    def absent(blocks):
        seen.append(blocks.shape)
        return np.isnan(blocks).sum(axis=(1, 2))

    table, weights = window_features(np.tile(cam, (4, 4)), (7, 5), absent)
    np.testing.assert_allclose(table[:, 0], 35 * (1 - weights), atol=1e-12)
    assert {shape[1:] for shape in seen} == {(7, 5)}
    assert max(shape[0] for shape in seen) < len(weights) / 4


def test_functions_get_contiguous_blocks_from_one_row_of_windows(cam):
    layouts = []

    def peak(blocks):
        layouts.append(blocks.flags.c_contiguous)
        return blocks.max(axis=(1, 2))

    structural_rp2(cam[:8], cam[:8] // 2, 8, ["mean", peak])
    assert set(layouts) == {True}


def test_functions_work_on_a_batch_of_volumes_with_one_ref():
    ref, dist = plain.noisy_pair((9, 17, 12))
    dists = np.stack([dist, ref])
    scores = structural_rp2(ref, dists, 4, block_mean, data_range=1, batch_axis=0)
    assert scores == pytest.approx([plain.score(ref, dist, 4, ["mean"], data_range=1), 1])


def test_the_registry(cam):
    register_feature("registered_mean", block_mean)
    assert "registered_mean" in available_features()
    score = structural_rp2(cam, posterize(cam), features="registered_mean")
    assert score == pytest.approx(0.996782955)
    for name in ("registered_mean", "mean", "perceptual"):
        with pytest.raises(ValueError, match="taken"):
            register_feature(name, block_mean)


def test_two_lambdas_are_two_features(cam):
    features = [lambda b: b.min(axis=(1, 2)), lambda b: b.max(axis=(1, 2))]
    assert len(rp2_details(cam, cam // 2, 8, features).feature_scores) == 2


@pytest.mark.parametrize(
    ("func", "message"),
    [(lambda b: b.mean(axis=(1, 2)), "NaN or infinity"), (lambda b: b[:, 0], "one real number")],
)
def test_a_faulty_function_is_named(cat, func, message):
    with pytest.raises(ValueError, match=f"'faulty'.*{message}"):
        structural_rp2(cat, cat, features=Feature("faulty", func), channel_axis=-1)


@pytest.mark.parametrize(
    "options",
    [
        {"weight": 0},
        {"scale": 3},
        {"color": (0, 0)},
        {"color": 0.5},
        {"color": [1] * 300},
        {"softness": 0.1},
        {"func": 1},
        {"floor": 0},
        {"emphasis": True, "func": "detail"},
    ],
)
def test_a_bad_declaration_is_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Feature("mean", **options)


def test_weight_and_softness(cam):
    features = [Feature("mean", weight=3), Feature("edge_density", softness=0.1)]
    expected, _ = plain.table(cam[None] * 2.0 / 255, cam >= 0, (8, 8), ["mean", "edge_density"])
    np.testing.assert_allclose(window_features(cam, 8, features)[0], expected * [1.5, 1])


def perceptual(ref, dist, **options):
    options = {"channel_axis": -1 if ref.ndim == 3 else None, "data_range": 255} | options
    return structural_rp2(ref, dist, features="perceptual", **options)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    "store",
    [
        lambda a: a,
        lambda a: a[:33, :21].astype("f4"),
        lambda a: np.asfortranarray(a),
        lambda a: np.tile(a, (2, 6, 1))[..., ::-1],
        lambda a: np.tile(a, (3, 2, 1)).astype(">u2"),
        lambda a: np.dstack([a, a[..., 0]])[..., :3],
        lambda a: a[..., 1],
    ],
)
def test_the_preset_agrees_with_its_plain_definition(cat, store, masked):
    ref, dist = store(cat), store(posterize(cat))
    options = {"channel_axis": -1 if ref.ndim == 3 else None, "window": 16 if masked else 8}
    if masked:
        options["mask"] = gaussian_filter(np.random.default_rng(0).random(ref.shape[:2]), 1) > 0.47
    score, damage = perceptual(ref, dist, full=True, **options)
    assert score == pytest.approx(plain.score_of(ref, dist, PERCEPTUAL, **options), abs=1e-6)
    assert np.nanmean(damage) == pytest.approx(score)


def jpeg(image, quality):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def turn_chroma(image, factor):
    luma, blue, red = np.moveaxis(color.rgb2ypbpr(image), -1, 0)
    turned = (blue + 1j * red) * factor
    return 255 * color.ypbpr2rgb(np.dstack([luma, turned.real, turned.imag])).clip(0, 1)


DAMAGE = {
    "jpeg": (jpeg, [95, 75, 50, 30, 15, 5]),
    "blur": (lambda a, s: gaussian_filter(1.0 * a, s, axes=(0, 1)), [0.5, 1, 2, 4, 8]),
    "noise": (lambda a, s: a + np.random.default_rng(0).normal(0, s, a.shape), [2, 5, 10, 20, 40]),
    "desaturation": (turn_chroma, [0.8, 0.6, 0.4, 0.2, 0]),
    "hue": (turn_chroma, np.exp(1j * np.radians([10, 30, 60, 90, 135]))),
}


@pytest.mark.parametrize("kind", DAMAGE)
@pytest.mark.parametrize("photo", [data.astronaut, data.chelsea, data.coffee, data.rocket])
def test_the_preset_falls_steadily_with_damage(photo, kind):
    image, (damage, levels) = photo(), DAMAGE[kind]
    scores = [perceptual(image, damage(image, level)) for level in levels]
    assert (np.diff([1, *scores, 0]) < 0).all()


def test_the_preset_is_symmetric_and_exact(cat):
    assert perceptual(cat, posterize(cat)) == perceptual(posterize(cat), cat)
    assert perceptual(cat, cat.copy()) == 1.0
    assert perceptual(cat, 255 - cat) == 0


def test_the_preset_gives_grey_the_score_of_its_rgb_copy(cam):
    as_rgb = perceptual(color.gray2rgb(cam), color.gray2rgb(posterize(cam)))
    assert perceptual(cam, posterize(cam)) == pytest.approx(as_rgb, abs=1e-7)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((32, 32, 32), {"channel_axis": None}, "2-D"),
        ((32, 32, 4), {}, "RGB"),
        ((32, 32), {"window": 12}, "multiple of its scale, 8"),
    ],
)
def test_the_preset_says_what_it_is_for(shape, options, message):
    with pytest.raises(ValueError, match=f"perceptual preset.*{message}"):
        perceptual(np.zeros(shape), np.zeros(shape), **options)


def test_rounding_is_not_taken_for_structure():
    rng = np.random.default_rng(0)
    for colours in rng.integers(128, 256, (10, 2, 3), np.uint8):
        ref, dist = (np.full((67, 69, 3), colour) for colour in colours)
        options = {"mask": rng.random((67, 69)) < 0.7, "channel_axis": -1}
        expected = plain.score_of(ref, dist, PERCEPTUAL, **options)
        assert perceptual(ref, dist, **options) == pytest.approx(expected, abs=1e-5)


def test_a_floor_changes_the_formula_only_if_it_is_asked_for(cam):
    floored, pair = Feature("faint", "mean", weight=1e-6, floor=0.1), (cam, plain.posterize(cam))
    with pytest.raises(ValueError, match=r"'faint' has a floor.*list it first"):
        structural_rp2(*pair, features=["variance", floored])
    assert 0 < structural_rp2(*pair, features=[floored, "variance"]) < 1
    beside = structural_rp2(*pair, features=["variance", "perceptual"])
    assert beside == pytest.approx(structural_rp2(*pair, features=["perceptual", "variance"]))
