"""The learned score. Without PyTorch these are skipped, except in CI."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import plain
import pytest
from PIL import Image
from skimage import data

from skimage_mulfr import Learned, rp2_details, rp2_difference, structural_rp2, window_features

torch = plain.library("torch")
damages = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/damages.py"))
jpeg = damages["jpeg"]
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH = {"features": "learned", "data_range": 1, "batch_axis": 0, "channel_axis": 1}
PHOTO = data.astronaut()[20:212, 120:312].copy()
SMALL = PHOTO[64:128, 64:144].copy()


def score(ref, dist, features="learned", **options):
    axis = -1 if np.ndim(dist) == 3 else None
    return structural_rp2(ref, dist, features=features, channel_axis=axis, **options)


def tensor(*pictures):
    return torch.tensor(np.stack(pictures), device=DEVICE).permute(0, 3, 1, 2) / 255


def plain_score(refs, dists, shape):
    """docs/learned.md, window by window, for layers of (C, h, w) that all have one weight."""
    counts = [round(length / 32) + 1 for length in shape]

    def tent(row, column, size):
        down, across = (
            np.maximum(1 - abs((np.arange(n) + 0.5) / n * (count - 1) - centre), 0)
            for n, count, centre in zip(size, counts, (row, column), strict=True)
        )
        return np.outer(down, across)

    def described(layer):
        tents = [tent(*at, layer.shape[1:]) for at in np.ndindex(*counts)]
        means = np.array([[np.average(c, weights=t) for c in layer] for t in tents])
        squares = np.array([[np.average(c**2, weights=t) for c in layer] for t in tents])
        mean = weights @ means
        return mean, np.sqrt(squares - means**2), (weights @ squares - mean**2).sum()

    weights = np.array([tent(*at, shape).mean() for at in np.ndindex(*counts)])
    error = lead = 0
    for x, y in zip(refs, dists, strict=True):
        (mx, sx, vx), (my, sy, vy) = described(x), described(y)
        total = vx + vy + ((mx - my) ** 2).sum()
        error += (weights @ ((sx - sy) ** 2).sum(1) + ((mx - my) ** 2).sum()) / total
        lead += weights @ (sx**2 - sy**2).sum(1) / total
    u, lead = 0.35 * 3 * error / len(refs), lead / len(refs)
    both = 1 + u * (1 + (u / 0.11) ** 2)
    least = np.linalg.eigvalsh([[both + lead, 1], [1, both - lead]])[0]
    return 1 - least / (both - abs(lead))


def test_an_extractor_of_ones_own_follows_the_definition():
    def layers(images):
        return {"plain": images, "coarse": images[..., ::2, ::2] ** 2}

    dist = damages["noisy"](jpeg(SMALL, 10) // 2)
    both = [layers(each.transpose(2, 0, 1) / 255).values() for each in (SMALL, dist)]
    expected = plain_score(*both, SMALL.shape[:2])
    assert 0.01 < expected < 0.9
    assert score(SMALL, dist, Learned(layers)) == pytest.approx(expected, rel=1e-3)
    details = rp2_details(SMALL, dist, features=Learned(layers), channel_axis=-1)
    assert details.columns == (("plain", None), ("coarse", None))


def test_the_network_is_resnet_18_with_blurs():
    from skimage_mulfr._learned import network, weights

    functional, state = torch.nn.functional, weights.read_weights(None)

    def step(x, convolution, norm, stride=1):
        kernel = state[f"{convolution}.weight"]
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        fields = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(state[f"{norm}.{field}"] for field in fields))

    def blur(x):
        from scipy.ndimage import correlate1d

        for axis in (2, 3):
            x = correlate1d(x, [0.25, 0.5, 0.25], axis, mode="nearest")
        return torch.tensor(x)

    picture = tensor(SMALL).cpu()
    found = network.network_on(picture.device, None)(picture - 0.449)
    mean, spread = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    x = step((picture - mean) / spread, "conv1", "bn1", 2).relu()
    x = blur(functional.max_pool2d(x, 3, 1, 1))[..., ::2, ::2]
    for stage, block in np.ndindex(3, 2):
        name, stride = f"layer{stage + 1}.{block}", 2 if stage and not block else 1
        kept = x = blur(x) if stride == 2 else x
        if stride == 2:
            kept = step(x, f"{name}.downsample.0", f"{name}.downsample.1", 2)
        x = step(x, f"{name}.conv1", f"{name}.bn1", stride).relu()
        x = (kept + step(x, f"{name}.conv2", f"{name}.bn2")).relu()
        if block:
            torch.testing.assert_close(found[f"layer{stage + 1}"], x, atol=1e-3, rtol=1e-3)


def test_the_scale_and_the_swap_rule():
    worse = jpeg(PHOTO, 5)
    assert score(PHOTO, PHOTO.copy()) == 1
    assert score(PHOTO, jpeg(PHOTO, 75)) > 0.95 > score(PHOTO, worse) > 0.3
    assert score(PHOTO, data.coffee()[:192, :192]) < 0.3
    assert score(PHOTO, worse) == pytest.approx(score(worse, PHOTO), abs=1e-9)
    assert score(PHOTO, worse, symmetric=False) != score(worse, PHOTO, symmetric=False)
    flat = np.full((40, 40), 200, np.uint8)
    assert score(flat, flat) == 1
    assert score(flat, flat + 1) > 0.99
    assert score(flat, flat // 4) < 0.95


def test_orderings():
    photo = data.astronaut()[:300, 100:400]
    verdicts = damages["ORDERINGS"][:1] + damages["ORDERINGS"][-6:] + damages["TONE"]
    verdicts += damages["SHIFTS"]
    kinds = sorted({kind for verdict in verdicts for kind in verdict})
    found = {kind: score(photo, damages["DAMAGES"][kind](photo)) for kind in kinds}
    assert [(a, b) for a, b in verdicts if found[a] <= found[b]] == []
    grass = np.dstack([data.grass()] * 3)
    turf, elsewhere = grass[:192, :192], grass[256:448, 256:448]
    assert score(turf, elsewhere) > score(turf, damages["rounded"](damages["blurred"](turf, 1.5)))


def test_every_form_of_a_pair_has_one_score():
    ref, dist = SMALL, jpeg(SMALL, 20)
    expected, frozen = score(ref, dist), ref.copy()
    frozen.flags.writeable = False
    forms = [
        score(frozen, dist[::-1].copy()[::-1]),
        score(ref / 127.5 - 1, dist / 127.5 - 1, data_range=2),
        score(ref.astype(">u2") * 257, (dist.astype("u2") * 257).astype(">u2"), data_range=65535),
        score(ref, dist, mask=np.ones(ref.shape[:2], bool)),
        structural_rp2(tensor(ref), tensor(dist), **BATCH).item(),
    ]
    assert forms == pytest.approx([expected] * len(forms), abs=3e-4)
    grey = [each[..., 1] for each in (ref, dist)]
    assert score(*grey) == pytest.approx(score(*(np.dstack([g] * 3) for g in grey)), abs=1e-5)


def test_a_large_picture_shows_its_pixels_and_its_scale():
    ref = np.asarray(Image.fromarray(data.astronaut()).resize((1100, 1030), Image.LANCZOS))
    kinds = ("jpeg 75", "lanczos x2 of box", "nearest x2 of box", "scanlines", "jpeg 5")
    good, smooth, blocky, lined, bad = (score(ref, damages["DAMAGES"][k](ref)) for k in kinds)
    assert good > 0.95 > bad
    assert smooth > blocky
    assert good > lined


def test_what_is_masked_plays_no_part_and_the_map_finds_the_rest():
    dist, mask = PHOTO.copy(), np.ones(PHOTO.shape[:2], bool)
    dist[130:, 130:], mask[130:, 130:] = 0, False
    assert score(PHOTO, dist, mask=mask) == 1
    dist[20:50, 100:130] = 255
    found, damage = score(PHOTO, dist, mask=mask, full=True)
    holed = np.where(mask[..., None], dist, np.nan)
    assert score(PHOTO / 255, holed / 255, data_range=1, nan_policy="omit") == pytest.approx(
        found, abs=1e-5
    )
    assert (np.isnan(damage) == ~mask[..., None]).all()
    assert np.nanmean(damage) == pytest.approx(found, abs=1e-6)
    row, column, _ = np.unravel_index(np.nanargmin(damage), damage.shape)
    assert (row, column) == pytest.approx((35, 115), abs=24)


def test_a_shared_reference_meets_the_network_once(monkeypatch):
    from skimage_mulfr._learned.network import Network

    seen, original = [], Network.__call__
    monkeypatch.setattr(Network, "__call__", lambda s, x: seen.append(len(x)) or original(s, x))
    ref = SMALL[::-1].copy()
    outputs = np.stack([jpeg(ref, 10), jpeg(ref, 50), ref])
    found = structural_rp2(ref, outputs, features="learned", batch_axis=0, channel_axis=-1)
    assert [score(ref, each) for each in outputs] == found.tolist()
    assert sum(seen) == 1 + 3 + 3
    on_device = structural_rp2(tensor(ref)[0], tensor(*outputs), **BATCH)
    assert sum(seen) == 7 + 1 + 3
    assert on_device.tolist() == pytest.approx(found, abs=3e-4)
    assert on_device[2] == found[2] == 1
    ref[:32] = 0
    assert score(ref, outputs[2]) < 0.9


def test_gradients_match_differences():
    ref, dist = SMALL / 255, jpeg(SMALL, 10) / 255
    mask = np.tri(*SMALL.shape[:2], 30, dtype=bool)
    _, slope = score(ref, dist, data_range=1, mask=mask, gradient=True)
    step = 1e-4 * slope / abs(slope).max()
    above, below = (score(ref, dist + s, data_range=1, mask=mask) for s in (step, -step))
    assert (above - below) / 2 == pytest.approx((slope * step).sum(), rel=0.05)
    assert not slope[~mask].any()

    outputs = tensor(jpeg(SMALL, 10), SMALL, 0 * SMALL).requires_grad_()
    with torch.autocast(DEVICE):
        found = structural_rp2(tensor(SMALL)[0], outputs, mask=torch.tensor(mask), **BATCH)
    found.sum().backward()
    assert outputs.grad.isfinite().all()
    own = outputs.grad[0].permute(1, 2, 0).cpu().numpy()
    assert np.corrcoef(own.ravel(), slope.ravel())[0, 1] > 0.99


def test_tensors_stay_on_their_device_and_compile():
    ref, dist = tensor(SMALL, SMALL), tensor(jpeg(SMALL, 10), SMALL)
    found, damage = structural_rp2(ref.to("meta"), dist.to("meta"), full=True, **BATCH)
    assert (found.is_meta, found.shape, damage.shape) == (True, (2,), dist.shape)
    expected = structural_rp2(ref, dist, **BATCH)
    compiled = torch.compile(structural_rp2, fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(ref, dist, **BATCH), expected)


def test_details():
    good, bad = jpeg(PHOTO, 50), jpeg(PHOTO, 8)
    lead = rp2_difference(PHOTO, good, bad, features="learned", channel_axis=-1)
    details, usual = lead.b, rp2_details(PHOTO, bad, channel_axis=-1)
    assert details.score == score(PHOTO, bad)
    assert details.psnr == pytest.approx(usual.psnr)
    assert details.worst_region.box == usual.worst_region.box
    assert details.map.mean() == pytest.approx(details.score)
    assert details.window_map.shape == usual.window_map.shape
    low, high = details.confidence_interval()
    assert 0 < low < details.score < high < 1
    assert 0 < lead.confidence_interval()[0] < lead.difference
    assert list(details.feature_scores) == list(details.feature_shifts)
    assert details.tables()[0].shape == (7 * 7, len(details.feature_scores))
    assert details.slope == pytest.approx(1, abs=0.2)
    with pytest.raises(ValueError, match="160 pixels"):
        rp2_details(SMALL, SMALL, features="learned", channel_axis=-1).confidence_interval()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: score(SMALL[:31], SMALL[:31]), "at least 32 pixels"),
        (lambda: score(SMALL[..., :2], SMALL[..., :2]), "2 channels"),
        (lambda: structural_rp2(*[np.zeros((32,) * 3, "u1")] * 2, 8, "learned"), "channel_axis"),
        (lambda: score(SMALL, SMALL, window=16), "own windows"),
        (lambda: score(SMALL, SMALL, ["learned", "mean"]), "no other features"),
        (lambda: score(SMALL, SMALL, mask=np.eye(64, 80, 20, bool)), "one has 60"),
        (lambda: score(SMALL / 255, SMALL * np.nan, data_range=1), "dist holds NaN"),
        (lambda: score(SMALL * 1.0, SMALL * 0.9, data_range=1), "data_range"),
        (lambda: score(SMALL, SMALL, Learned(lambda x: x.mean((2, 3)))), r"shape \(1, C, h, w\)"),
        (lambda: score(SMALL, SMALL, Learned(lambda x: x / 0)), "not finite"),
        (lambda: score(*[plain.library("jax.numpy").asarray(SMALL)] * 2), "np.asarray"),
        (lambda: window_features(SMALL[..., 0], features="learned"), "no table"),
        (lambda: Learned("vgg"), "must be a function"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_weights_from_a_folder_are_checked(tmp_path, monkeypatch):
    from skimage_mulfr._learned import weights

    monkeypatch.setenv(weights.VARIABLE, str(tmp_path))
    with pytest.raises(OSError, match=r"not at .*Download https"):
        weights.read_weights(None)
    (tmp_path / weights.FILE).write_bytes(b"other weights")
    with pytest.raises(OSError, match="SHA-256"):
        score(SMALL, SMALL, Learned(weights=tmp_path))
    monkeypatch.undo()
    folder = os.environ.get(weights.VARIABLE) or weights._download().parent
    dist = jpeg(SMALL, 10)
    assert score(SMALL, dist, Learned(weights=folder)) == score(SMALL, dist)


@pytest.mark.parametrize(
    ("first", "message"),
    [
        ("sys.modules['torch'] = None", "pip install 'skimage-mulfr[learned]'"),
        ("os.environ['HF_HUB_OFFLINE'] = '1'", "SKIMAGE_MULFR_WEIGHTS"),
    ],
)
def test_without_the_extra_or_the_network(tmp_path, first, message):
    program = f"""
import os, sys
import numpy as np
from skimage_mulfr import structural_rp2
assert structural_rp2(*[np.eye(40, dtype="u1")] * 2) == 1
assert not {{"torch", "huggingface_hub"}} & set(sys.modules)
{first}
structural_rp2(*[np.eye(40, dtype="u1")] * 2, features="learned")
"""
    empty = os.environ | {"HF_HUB_CACHE": str(tmp_path), "SKIMAGE_MULFR_WEIGHTS": ""}
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, env=empty)
    assert message in run.stderr.splitlines()[-1]
