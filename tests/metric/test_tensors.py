"""PyTorch, JAX and the array API standard. A missing library is skipped, except in CI."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import plain
import pytest
from skimage import data

from skimage_mulfr import Feature, rp2_details, structural_rp2

BATCH = {"data_range": 1, "batch_axis": 0, "channel_axis": 1}
POSTERIZED = plain.score(data.camera(), plain.posterize(data.camera()))


@pytest.fixture(params=["array_api_strict", "torch", "jax.numpy", "jax.numpy elsewhere"])
def xp(request, monkeypatch):
    name, _, elsewhere = request.param.partition(" ")
    library = plain.library(name)
    if elsewhere:  # As on a GPU, where JAX's own operations do the work.
        monkeypatch.setattr("skimage_mulfr._backends.jax.Jax.is_in_host_memory", False)
    return library


@pytest.fixture
def torch():
    return plain.library("torch")


@pytest.fixture
def jax():
    return plain.library("jax")


def awkward_batch():
    """Items: noisy, with more contrast, equal, constant, negative, and both constant."""
    ref, dist = plain.noisy_pair((6, 3, 27, 35))
    dist[1] *= 1.5
    dist[2], dist[3], dist[4] = ref[2], 0.5, 1 - ref[4]
    ref[5] = dist[5] = 0.3
    return ref, dist


@pytest.mark.parametrize("case", plain.reference_cases(), ids=lambda case: case[0])
def test_reference_values(xp, case):
    _, ref, dist, options, expected = case
    ref, dist = (xp.asarray(image.astype("f4")) for image in (ref, dist))
    score, damage = structural_rp2(ref, dist, data_range=255, full=True, **options)
    assert type(score) is type(damage) is type(ref)
    assert (score.shape, score.dtype, damage.shape) == ((), ref.dtype, ref.shape)
    assert float(score) == pytest.approx(expected, abs=1e-5)
    assert np.nanmean(np.from_dlpack(damage), dtype=float) == pytest.approx(expected, abs=1e-5)
    assert float(structural_rp2(ref, dist, data_range=255, **options)) == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize("features", [plain.DEFAULT, "perceptual"])
def test_batches_masks_and_nan(xp, features):
    ref, dist = (image.astype("f4") for image in awkward_batch())
    dist[0, 1, 3, 4] = np.nan
    mask = np.random.default_rng(0).random((6, 27, 35)) < 0.9
    options = BATCH | {
        "features": features,
        "nan_policy": "omit",
        "data_range": "auto",
        "full": True,
    }
    for own in (ref, ref[0]):
        expected = structural_rp2(own, dist, mask=mask, **options)
        found = structural_rp2(own, xp.asarray(dist), mask=xp.asarray(mask.astype("u1")), **options)
        np.testing.assert_allclose(np.from_dlpack(found[0]), expected[0], atol=1e-5)
        np.testing.assert_allclose(np.from_dlpack(found[1]), expected[1], atol=1e-3)


def test_integers_offsets_and_details(xp, cam):
    pair = cam, plain.posterize(cam)
    expected = pytest.approx(POSTERIZED, abs=1e-5)
    assert float(structural_rp2(*map(xp.asarray, pair), full=True)[0]) == expected
    shifted = (xp.asarray(image.astype("f4") + 60000) for image in pair)
    assert float(structural_rp2(*shifted, data_range=255, full=True)[0]) == expected
    assert rp2_details(*map(xp.asarray, pair)).score == expected


@pytest.mark.filterwarnings("ignore:invalid value")
def test_bad_values_are_refused(xp, cam):
    ref = cam.astype("f4")
    dist = np.where(cam == 7, np.inf, ref)
    with pytest.raises(ValueError, match="dist holds infinity"):
        structural_rp2(
            xp.asarray(ref), xp.asarray(dist), 8, "edge_density", data_range=1, full=True
        )
    with pytest.raises(ValueError, match="ref holds integers"):
        structural_rp2(xp.asarray(cam), xp.asarray(ref / 255), data_range=1)
    with pytest.raises(ValueError, match="differentiate the score"):
        structural_rp2(xp.asarray(cam), cam, gradient=True)


def test_none_of_them_is_imported_for_numpy():
    code = """
import sys, numpy as np, skimage_mulfr
skimage_mulfr.rp2_details(np.eye(64) > 0, np.eye(64) > 0).confidence_interval()
assert not {"torch", "jax", "cupy", "dask", "zarr"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("full", [False, True], ids=["compiled", "operations"])
@pytest.mark.parametrize("whole", [False, True], ids=["smooth", "with ties"])
@pytest.mark.parametrize("features", [plain.DEFAULT, "perceptual"])
def test_autograd_agrees_with_the_analytic_gradient(torch, features, whole, full):
    ref, dist = (np.round(40 * image) if whole else 40 * image for image in awkward_batch())
    options = BATCH | {"features": features, "data_range": 40, "mask": ref[0, 0] > 12}
    tensors = [torch.tensor(image, requires_grad=True) for image in (ref, dist)]
    result = structural_rp2(*tensors, full=full, **options)
    weights = np.arange(1.0, 7)
    ((result[0] if full else result) * torch.tensor(weights)).sum().backward()
    for tensor, pair in zip(tensors, [(dist, ref), (ref, dist)], strict=True):
        expected = structural_rp2(*pair, gradient=True, **options)[1] * weights[:, None, None, None]
        np.testing.assert_allclose(tensor.grad, expected, atol=1e-5 * abs(expected).max())


def test_second_derivatives_and_a_shared_ref(torch):
    ref, dist = plain.noisy_pair((2, 6, 7))
    pair = [torch.tensor(image, requires_grad=True) for image in (ref[0], ref[0] + dist - ref)]

    def score(x, y):
        return structural_rp2(x, y, 3, data_range=1, batch_axis=0)

    assert torch.autograd.gradcheck(score, pair, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(score, pair, fast_mode=True)


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_is_accumulated_in_float32(torch, cam, dtype, full):
    ref, dist = (torch.tensor(a).to(getattr(torch, dtype)) for a in (cam, plain.posterize(cam)))
    with torch.autocast("cpu"):
        result = structural_rp2(ref, dist.requires_grad_(), data_range=255, full=full)
    score = result[0] if full else result
    score.backward()
    assert (score.dtype, dist.grad.dtype) == (torch.float32, dist.dtype)
    assert score.item() == pytest.approx(POSTERIZED, abs=1e-5)


def test_a_function_written_for_tensors(torch):
    ref, dist = map(torch.tensor, plain.noisy_pair((30, 30)))
    own = Feature("own", lambda blocks: blocks.nanmean(dim=(1, 2)))
    dist.requires_grad_()
    grads = [
        torch.autograd.grad(structural_rp2(ref, dist, 8, f, data_range=1), dist)
        for f in (own, "mean")
    ]
    torch.testing.assert_close(*grads)


@pytest.mark.parametrize("features", [plain.DEFAULT, "perceptual"])
def test_torch_compile_makes_one_graph(torch, features):
    ref, dist = awkward_batch()
    scores, expected = structural_rp2(ref, dist, 8, features, gradient=True, **BATCH)
    ref, dist = torch.tensor(ref), torch.tensor(dist, requires_grad=True)

    @torch.compile(fullgraph=True, backend="aot_eager")
    def score(x, y):
        return structural_rp2(x, y, 8, features, **BATCH)

    found = score(ref, dist)
    found.sum().backward()
    np.testing.assert_allclose(found.detach(), scores, atol=1e-9)
    np.testing.assert_allclose(dist.grad, expected, atol=1e-9)


def test_torch_vmap_and_another_device(torch):
    ref, dist = map(torch.tensor, awkward_batch())
    found = torch.vmap(lambda x, y: structural_rp2(x, y, data_range=1, channel_axis=0))(ref, dist)
    torch.testing.assert_close(found, structural_rp2(ref, dist, **BATCH))
    # The meta device has no values, so anything made on the CPU or read back would fail.
    mask = np.ones((27, 35), bool)
    assert structural_rp2(ref.to("meta"), dist.to("meta"), mask=mask, **BATCH).is_meta


def test_jax_jit_and_grad(jax):
    ref, dist = (np.round(40 * image).astype("f4") for image in awkward_batch())
    options = BATCH | {"data_range": 40}
    scores, expected = structural_rp2(ref, dist, gradient=True, **options)
    score = jax.jit(lambda y: structural_rp2(ref, y, **options))
    np.testing.assert_allclose(score(dist), scores, atol=1e-5)
    grad = jax.grad(lambda y: score(y).sum())(dist)
    np.testing.assert_allclose(grad, expected, atol=1e-4 * abs(expected).max())

    dist[0, 0, 0, 0] = np.inf
    assert np.isnan(score(dist)).tolist() == [True] + [False] * 5
    with pytest.raises(ValueError, match="as a number"):
        jax.jit(lambda y: structural_rp2(y, y, **BATCH | {"data_range": "auto"}))(dist)


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "uint4"])
def test_jax_types_that_numpy_lacks(jax, cam, dtype):
    images = [jax.numpy.asarray(image // 16).astype(dtype) for image in (cam, cam // 64 * 64)]
    expected = plain.score(*(np.asarray(image).astype(float) * 17 for image in images))
    for ref in (images[0], np.asarray(images[0])):
        assert structural_rp2(ref, images[1], data_range=15) == pytest.approx(expected, abs=1e-6)
    if "float" in dtype:
        assert rp2_details(*images, data_range=15).score == pytest.approx(expected, abs=1e-6)
    with pytest.raises(ValueError, match="data_range"):
        structural_rp2(*images)


def test_a_jax_score_is_tied_to_a_device_only_if_an_image_is(jax, cam):
    free, tied = jax.numpy.asarray(cam), jax.device_put(cam, jax.devices()[0])
    assert structural_rp2(free, tied).committed
    assert not structural_rp2(free, free).committed


def test_the_restoration_example_gains_from_its_l1_term(torch):
    psnr = runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/restore.py"))["psnr"]
    assert psnr["blurred"] + 1 < psnr["R_p² alone"] < psnr["R_p² and L1"] - 1


def test_constant_colours_under_a_mask(xp):
    rng = np.random.default_rng(0)
    colours = rng.random((2, 40, 3, 1, 1)).astype("f4")
    ref, dist = (xp.asarray(each * np.ones((35, 37), "f4")) for each in colours)
    mask = rng.random((35, 37)) < 0.7
    scores, _ = structural_rp2(ref, dist, 8, "perceptual", mask=mask, full=True, **BATCH)
    expected = structural_rp2(
        *map(np.from_dlpack, (ref, dist)), 8, "perceptual", mask=mask, **BATCH
    )
    np.testing.assert_allclose(np.from_dlpack(scores), expected, atol=1e-5)


def test_32_bit_integers(xp, cam, request):
    pair, expected = (cam, plain.posterize(cam)), pytest.approx(POSTERIZED, abs=1e-5)
    wide = (xp.asarray(image.astype("u4") * 0x01010101) for image in pair)
    assert float(structural_rp2(*wide, data_range="auto", full=True)[0]) == expected
    shifted = [xp.asarray(image.astype("i4") + 10**9) for image in pair]
    if "elsewhere" in request.node.name:
        with pytest.raises(ValueError, match="too large for float32"):
            structural_rp2(*shifted, data_range=255)
    else:
        assert float(structural_rp2(*shifted, data_range=255, full=True)[0]) == expected


def test_torch_in_other_modes(torch):
    ref, dist = plain.noisy_pair((32, 32))
    score, grad = structural_rp2(ref, dist, data_range=1, gradient=True)
    with torch.inference_mode():
        target = torch.tensor(ref)
    output = torch.tensor(dist, requires_grad=True)
    structural_rp2(
        target, output, data_range=1, mask=torch.ones(32, 32).to(torch.uint16)
    ).backward()
    np.testing.assert_allclose(output.grad, grad, atol=1e-12)
    scaled = torch.func.grad(lambda t: t * structural_rp2(ref.astype(">f8"), output, data_range=1))
    assert scaled(torch.tensor(1.0)).item() == pytest.approx(score)


def test_torch_compile_with_varying_shapes_and_ranges(torch):
    def score(x, y, top):
        return structural_rp2(x, y, 8, "perceptual", data_range=top, channel_axis=0)

    compiled = torch.compile(score, fullgraph=True, dynamic=True, backend="eager")
    for size, top in ((27, 1.0), (43, 2.5)):
        pair = [torch.tensor(image) for image in plain.noisy_pair((3, size, 35))]
        torch.testing.assert_close(compiled(*pair, top), score(*pair, top))


@pytest.mark.parametrize("dtype", ["f8", "i8", "i4", "u2"])
def test_numpy_arrays_beside_tensors_on_a_device_without_float64(cam, dtype):
    xp = plain.library("array_api_strict")
    device = xp.Device("no_float64")
    dist = xp.asarray(plain.posterize(cam).astype("f4"), device=device)
    score, _ = structural_rp2(cam.astype(dtype), dist, data_range="auto", mask=cam >= 0, full=True)
    assert (score.device, score.dtype) == (device, xp.float32)
    assert float(score) == pytest.approx(POSTERIZED, abs=1e-5)


@pytest.mark.parametrize("on_host", ["mask", "ref"])
def test_a_host_tensor_follows_the_others_to_their_device(torch, on_host):
    shapes = {"ref": (2, 3, 32, 32), "dist": (2, 3, 32, 32), "mask": (32, 32)}
    given = {k: torch.ones(s, device="cpu" if k == on_host else "meta") for k, s in shapes.items()}
    score = structural_rp2(given["ref"], given["dist"], mask=given["mask"] > 0, **BATCH)
    assert (score.is_meta, score.shape) == (True, (2,))


def test_a_range_with_two_ends_clips_tensors_too(torch, jax):
    ref, dist = (image.astype("f4") for image in plain.noisy_pair((32, 40)))
    expected = structural_rp2(ref.clip(0.2, 0.7), dist.clip(0.2, 0.7), data_range=0.5)

    def score(x, y):
        return structural_rp2(x, y, data_range=(0.2, 0.7))

    tensors = torch.tensor(ref), torch.tensor(dist)
    compiled = torch.compile(score, fullgraph=True, backend="eager")
    found = [score(*tensors), compiled(*tensors), jax.jit(score)(ref, dist)]
    assert list(map(float, found)) == pytest.approx([expected] * 3, abs=1e-5)
