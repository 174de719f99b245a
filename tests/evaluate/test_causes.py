"""A failed pair is told its real mistake and the option that undoes it, or else nothing."""

import io
import re

import dask.array as da
import imagecodecs
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data

from skimage_mulfr import evaluate
from skimage_mulfr._evaluate.run import row


def jpeg(picture, quality=85):
    file = io.BytesIO()
    Image.fromarray(picture.round().clip(0, 255).astype("u1")).save(file, "JPEG", quality=quality)
    return np.array(Image.open(file))


def cause(ref, dist, limit=0.99, **options):
    channel_axis = -1 if ref.shape[-1] == 3 else None
    return evaluate(ref, dist, channel_axis=channel_axis, fail_under=limit, **options)[0]["cause"]


def framed(picture, width):
    return np.pad(picture[width:-width, width:-width], [[width] * 2] * 2 + [[0, 0]])


def blotted(picture):
    picture = picture.copy()
    picture[:40, 60:100] = 0
    return picture


# A mistake, its message, and the options that it advises.
UNDONE = [
    (
        lambda a: ndimage.shift(a * 1.0, (1.5, -3, 0), mode="nearest"),
        r"the output is moved by x −3\.0, y \+1\.5; use align=True",
        {"align": True},
    ),
    (
        lambda a: 0.6 * a,
        r"the exposure differs \(contrast × 0\.(59|6)\d*; brightness -4\d\); use match_exp.*",
        {"match_exposure": True},
    ),
    (
        lambda a: a + np.array([20, 0, 0]),
        r"there is a colour cast \(red \+(19|2\d), green .\d, blue .\d\); use match_exposure=True",
        {"match_exposure": True},
    ),
    (
        lambda a: 255 * (a / 255) ** 0.5,
        r'a gamma of about 0\.5 was applied; use undo="gamma"',
        {"undo": "gamma"},
    ),
    (lambda a: a[::-1], 'the output is upside down; use undo="flip"', {"undo": "flip"}),
    (lambda a: a[:, ::-1], 'the output is mirrored; use undo="flip"', {"undo": "flip"}),
    (lambda a: a[::-1, ::-1], 'the output is turned by 180°; use undo="flip"', {"undo": "flip"}),
    (
        lambda a: a[..., [1, 2, 0]],
        'the output is in the order GBR, not RGB; use undo="order"',
        {"undo": "order"},
    ),
    (
        lambda a: (a @ [0.299, 0.587, 0.114])[..., None].repeat(3, 2),
        "the output is grey: its colour was removed; use luma=True",
        {"luma": True},
    ),
    (
        lambda a: framed(a, 8),
        "the output is wrong along a border of 8 pixels; use crop=8",
        {"crop": 8},
    ),
]


@pytest.mark.parametrize(("mistake", "message", "options"), UNDONE)
def test_a_mistake_is_named_and_its_option_undoes_it(photo, mistake, message, options):
    dist = jpeg(mistake(photo), 92)
    assert re.fullmatch(message, cause(photo, dist))
    assert evaluate(photo, dist, channel_axis=-1, fail_under=0.95, **options).passed


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda a: 255 - a, "the output is a negative"),
        (lambda a: a * [1, 0, 0], "green and blue are erased"),
        (lambda a: 0 * a, "the scene is erased"),
        (lambda a: ndimage.gaussian_filter(a * 1.0, (2, 2, 0)), "the output is blurred (σ about 2"),
        (lambda a: a + np.random.default_rng(0).normal(0, 20, a.shape), "the output is noisy"),
    ],
)
def test_a_mistake_without_an_option_gets_no_advice(photo, mistake, message):
    said = cause(photo, jpeg(mistake(photo)))
    assert said.startswith(message)
    assert "use" not in said


@pytest.mark.parametrize(
    "damage",
    [
        lambda a: jpeg(a, 5),
        lambda a: jpeg(a, 30),
        blotted,
        lambda a: ndimage.rotate(a, 4, reshape=False, mode="nearest"),
        lambda a: data.coffee()[:128, :160],
    ],
)
def test_if_no_cause_fits_nothing_is_said(photo, damage):
    assert cause(photo, damage(photo), 1) is None


def test_harmless_noise_is_not_blamed_for_a_hole(photo, noisy):
    dist = noisy(data.chelsea(), 5)
    dist[100:112, 200:212] = 255
    (row,) = evaluate(data.chelsea(), dist, channel_axis=-1, fail_under=0.5)
    assert (row["flags"], row["cause"]) == (["local"], None)


def test_the_cause_is_among_the_reasons_and_changes_no_verdict(photo, save, cli):
    paths = save("a.png", photo), save("b.png", np.roll(photo, 2, axis=1))
    failed = cli("compare", *paths, "--fail-under", 0.95)
    assert failed.exit_code == 1
    assert "moved by x +2.0, y +0.0; use --align" in failed.stderr
    assert cli("compare", *paths, "--fail-under", "psnr=10").exit_code == 0


def test_a_pair_that_passes_is_not_looked_at(photo, monkeypatch):
    monkeypatch.setattr(row, "diagnose", None)
    assert cause(photo, jpeg(photo), 0.9) is None


def test_advice_adds_to_what_was_given(photo):
    assert cause(photo, framed(photo, 5), crop=2).endswith("3 pixels; use crop=5")


@pytest.mark.parametrize("lazy", [np.asarray, da.from_array])
@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda a: a[::-1], "the output is reversed along axis 0"),
        (lambda a: np.roll(a, 2, axis=2), "the output is moved by [+0.0, +0.0, +2.0]"),
        (lambda a: a + 1024, "the exposure differs (contrast × 1; brightness +1024)"),
    ],
)
def test_a_large_volume_is_judged_by_an_excerpt(mistake, message, lazy):
    volume = 3e4 * ndimage.uniform_filter(np.random.default_rng(0).random((24, 200, 300), "f4"), 3)
    assert cause(lazy(volume), lazy(mistake(volume))).startswith(message)


def test_what_is_masked_does_not_mislead(grey):
    ref, dist, mask = grey * 1.0, grey * 0.5, np.ones(grey.shape, bool)
    ref[:30], dist[:30], mask[:30] = -9999, np.nan, False
    assert "contrast × 0.5;" in cause(ref, dist, mask=mask)


def test_a_frame_of_a_batch_is_named(grey):
    said = cause(np.stack([grey] * 3), np.stack([grey, grey[::-1], grey]), batch_axis=0)
    assert said == 'the output is upside down in frame 1; use undo="flip"'


@pytest.mark.parametrize("seed", range(25))
def test_looking_for_a_cause_never_costs_a_row(seed):
    rng = np.random.default_rng(seed)
    shape = [(70,), (9, 40), (33, 31), (8, 17, 24)][seed % 4]
    forms = [
        lambda: rng.random(shape),
        lambda: np.full(shape, 0.5),
        lambda: 1.0 * (rng.random(shape) > 0.97),
        lambda: np.where(rng.random(shape) > 0.9, np.nan, rng.random(shape)),
        lambda: np.indices(shape)[-1] % 2.0,
    ]
    scale = rng.choice([1e-20, 1, 1e20])
    ref, dist = (scale * forms[k]() for k in divmod(seed, 5))
    run = evaluate(ref, dist, data_range=scale, nan_policy="omit", fail_under=1)
    assert (len(run), run.errors) == (1, [])


def test_a_dropped_profile_is_named_and_a_conversion_is_not(photo, save):
    primaries = (0.64, 0.33, 0.21, 0.71, 0.15, 0.06)
    icc = imagecodecs.cms_profile(
        "rgb", whitepoint=(0.3127, 0.329, 1), primaries=primaries, gamma=2.2
    )
    srgb, spaces = imagecodecs.cms_profile("srgb"), {"colorspace": "rgb", "outcolorspace": "rgb"}
    converted = imagecodecs.cms_transform(photo, icc, srgb, intent=1, **spaces)
    outputs = [save("dropped.png", jpeg(photo, 20)), save("converted.png", jpeg(converted, 20))]
    Image.fromarray(photo).save("wide.png", icc_profile=icc)
    dropped, kept = evaluate("wide.png", outputs, fail_under=0.99)
    assert dropped["cause"].startswith("the colour profile was dropped")
    assert kept["cause"] is None
