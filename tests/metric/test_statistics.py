"""The contract of a statistic: on every backend it is its plain version, with a true gradient."""

import hashlib
import re
from pathlib import Path
from types import SimpleNamespace

import dask.array as da
import numpy as np
import plain
import pytest

from skimage_mulfr import Feature, structural_rp2, window_features
from skimage_mulfr._definition.measuring import statistics

RECIPE = re.search(
    r"## Adding a statistic.*?```python\n(.*?)```",
    (Path(__file__).parents[2] / "CONTRIBUTING.md").read_text("utf-8"),
    re.DOTALL,
)[1]
OWN = [name for name in statistics.STATISTICS if name != statistics.DETAIL_OF_DIFFERENCE]
NAMES = list(dict.fromkeys([*OWN, *re.findall(r'define\(\s*"(\w+)"', RECIPE)]))
BACKENDS = ["numpy", "dask", "array_api_strict", "jax.numpy", "torch", "torch operations"]


@pytest.fixture(scope="module")
def defined():
    """Follow the recipe. Return what each statistic is called in the table."""
    # Compiled code is cached by name, and the cache does not watch the recipe.
    suffix = hashlib.sha256(RECIPE.encode()).hexdigest()[:8]
    names, define = {name: name for name in statistics.STATISTICS}, statistics.define

    def define_if_new(name, *arguments, **keywords):
        if name not in names:
            names[name] = name + suffix
            define(names[name], *arguments, **keywords)

    exec(RECIPE, vars(statistics) | {"define": define_if_new})
    yield names
    for name, added in names.items():
        if added != name:
            del statistics.STATISTICS[added]


def score_and_gradient(backend, ref, dist, **options):
    if backend == "numpy":
        return structural_rp2(ref, dist, gradient=True, **options)
    if backend == "dask":
        return structural_rp2(da.from_array(ref, 11), da.from_array(dist, 13), **options), None
    xp = plain.library(backend.split()[0])
    if backend == "array_api_strict":
        return float(structural_rp2(xp.asarray(ref), xp.asarray(dist), **options)), None
    if backend == "jax.numpy":
        jax = plain.library("jax")
        score = jax.value_and_grad(lambda y: structural_rp2(ref, y, **options))
        score, grad = jax.jit(score)(xp.asarray(dist, "float32"))
        return float(score), np.asarray(grad)
    tensor = xp.tensor(dist, dtype=xp.float32, requires_grad=True)
    score = structural_rp2(xp.tensor(ref), tensor, full=backend != "torch", **options)
    score = score if backend == "torch" else score[0]
    score.backward()
    return score.item(), tensor.grad.numpy()


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("form", ["bytes", "masked, mixed, reduced and in Fortran order"])
@pytest.mark.parametrize("name", NAMES)
def test_a_statistic_is_its_plain_version_with_a_true_gradient(defined, name, form, backend):
    rng = np.random.default_rng(0)
    ref, dist = (40 + 150 * image for image in plain.noisy_pair((35, 43, 2)))
    # A constant window, where a square root has no slope.
    ref[:8, :8] = dist[:8, :8] = 90
    plane, options = {}, {"data_range": 255, "channel_axis": -1, "mask": None}
    if form == "bytes":
        ref, dist = ref.astype("u1"), dist.astype("u1")
    else:
        ref, dist = np.asfortranarray(ref), np.asfortranarray(dist)
        plane, options["mask"] = {"scale": 2, "color": (0.7, 0.2)}, rng.random((35, 43)) < 0.6
        # These two options are the same for every statistic, so a few stand for all.
        if name in ("gradient", "edge_slant", "std", "detail"):
            floor = 0.01 if name in ("edge_slant", "detail") else None
            plane |= {"emphasis": name != "detail", "floor": floor}

    def expected(image):
        return plain.score_of(
            ref, image, [SimpleNamespace(**vars(feature) | {"func": name})], **options
        )

    feature = Feature(name, defined[name], **plane)
    score, grad = score_and_gradient(backend, ref, dist, features=feature, **options)
    assert 0.01 < expected(dist) < 0.99999
    assert score == pytest.approx(expected(dist), abs=2e-6)
    for _ in range(0 if grad is None else 2):
        # Whole pixels sit on kinks, whose two sides a central difference averages one at a time.
        nudge = np.zeros(dist.shape)
        nudge[rng.integers(9, 35), rng.integers(9, 43), 0] = 1e-4
        slope = (expected(dist + nudge) - expected(dist - nudge)) / 2
        assert np.isfinite(grad).all()
        assert (grad * nudge).sum() == pytest.approx(slope, abs=1e-7 * float(abs(grad).max()))


@pytest.mark.parametrize("window", [4, 6, 7])
@pytest.mark.parametrize("scale", [1, 2])
def test_whole_sums_equal_real_ones_at_every_kind_of_width(cam, window, scale):
    names = [name for name in OWN if statistics.STATISTICS[name].exact and name != "detail"]
    features = [Feature(name, scale=scale) for name in names]
    for mask in (None, cam[:90, :150] % 5 > 0):
        options = {"window": window * scale, "features": features, "data_range": 255, "mask": mask}
        whole, real = (window_features(cam[:90, :150].astype(t), **options) for t in ("u1", "f8"))
        np.testing.assert_allclose(whole[0], real[0], atol=1e-6)


def test_a_mistake_in_a_definition_is_an_error():
    with pytest.raises(ValueError, match="taken"):
        statistics.define("mean", [statistics.MEAN])
    with pytest.raises(ValueError, match="taken"):
        statistics.define("other", [statistics.Term("step", lambda pixel, *_: pixel.value, 1)])
