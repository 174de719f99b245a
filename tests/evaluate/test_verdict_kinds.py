"""The verdict does not hang on how a picture is stored, or on what else is in its run."""

import io

import numpy as np
import pytest
from PIL import Image
from skimage import data

from skimage_mulfr import evaluate


def jpeg(pixels, quality):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def reasons(ref, dist, **options):
    axis = -1 if getattr(ref, "shape", ())[2:] == (3,) else None
    run = evaluate(ref, dist, channel_axis=axis, fail_under=0.95, **options)
    assert not run.errors
    return "; ".join(why for failure in run.summary["failures"] for why in failure["reasons"])


Y, X = np.mgrid[:96, :96]
BIG = (np.hypot(Y - 30, X - 30) < 20).astype(np.uint8)
SMALL = (np.hypot(Y - 72, X - 72) < 11).astype(np.uint8)
BROKEN_LABELS = {
    "lost": (BIG + SMALL, BIG),
    "moved": (BIG + SMALL, np.roll(BIG + SMALL, 8, 1)),
    "invented": (0 * BIG, BIG),
    "filled": (0 * BIG, 0 * BIG + 1),
    "exchanged": (BIG + 2 * SMALL, 2 * BIG + SMALL),
    "least of many lost": (40 * BIG + SMALL, 40 * BIG),
}


@pytest.mark.parametrize("fault", BROKEN_LABELS)
def test_broken_labels_fail(save, fault):
    ref, dist = BROKEN_LABELS[fault]
    assert reasons(save("a.png", ref), save("b.png", dist))
    assert reasons(*(np.stack([each] * 16).astype("u2") for each in (ref, dist)))
    assert not reasons("a.png", save("deep.png", ref.astype("u2")))


@pytest.mark.parametrize("top", [3, 63, 64, 255])
@pytest.mark.parametrize("merged_into", ["background", "neighbour"])
@pytest.mark.parametrize("dtype", ["u1", "u2", "i4", "f4"])
def test_a_lost_class_fails_whatever_the_top_label(save, top, merged_into, dtype):
    ref = (top * BIG + 2 * SMALL + (Y > 88) * (1 - SMALL)).astype(dtype)
    dist = np.where(SMALL, int(merged_into == "neighbour"), ref).astype(dtype)
    assert "is damaged" in reasons(ref, dist)
    if dtype[0] == "u":
        assert "is damaged" in reasons(save("a.png", ref), save("b.png", dist))


def test_black_with_one_pixel_at_1_passes(save):
    black = np.zeros((96, 96), np.uint8)
    speck = black.copy()
    speck[40, 41] = 1
    for pair in [(black, speck), (speck, black), (save("a.png", black), save("b.png", speck))]:
        assert evaluate(*pair)[0]["rp2"] > 0.999
        assert not reasons(*pair)


@pytest.mark.parametrize("scene", [data.camera, data.page, data.text])
def test_a_dark_photograph_may_be_coded_but_not_lost(scene):
    dark = scene() // 31
    assert evaluate(dark, jpeg(dark, 75))[0]["data_range"] == 255
    assert not reasons(dark, jpeg(dark, 75))
    assert "tone_error" in reasons(dark, 0 * dark)


def test_a_measurement_in_the_run_does_not_save_a_coarse_picture(save, grey):
    photo = data.colorwheel()
    save("ref/a.png", photo), save("out/a.png", jpeg(photo, 12))
    alone = reasons("ref", "out")
    assert alone.startswith("rp2 0.")
    assert not reasons("ref", "out", features="default")
    save("ref/depth.png", grey.astype("u2") * 9), save("out/depth.png", grey.astype("u2") * 9)
    assert reasons("ref", "out") == alone


def test_the_output_does_not_choose_the_score(save, grey):
    for ref, score in [(grey, "perceptual"), (grey.astype("u2") * 257, "default")]:
        rows = evaluate(save("a.png", ref), [save("b.png", grey), save("c.jpg", grey)])
        assert [row["features"] for row in rows] == [score, score]


def test_floats_may_overshoot(photo):
    ref, dist = photo / 255, jpeg(photo, 20) / 255
    before = evaluate(ref, dist, channel_axis=-1)[0]["rp2"]
    ref[0, 0, 0], ref[0, 1, 0] = dist[0, 0, 0], dist[0, 1, 0] = 1.001, -0.001
    assert evaluate(ref, dist, channel_axis=-1)[0]["rp2"] == pytest.approx(before, abs=1e-3)


@pytest.mark.parametrize(
    "form",
    [
        lambda a: a / 1,
        lambda a: a / 127.5 - 1,
        lambda a: a.astype("u2") * 257,
        lambda a: a.astype("u2") * 4,
    ],
)
def test_rgb_in_other_forms_is_judged_as_in_8_bits(form):
    ref = data.colorwheel()
    dist = jpeg(ref, 75)
    (plain,) = evaluate(ref, dist, channel_axis=-1)
    (row,) = evaluate(form(ref), form(dist), channel_axis=-1)
    assert (row["flags"], row["features"]) == ([], "perceptual")
    assert row["rp2_local"] == pytest.approx(plain["rp2_local"], abs=0.02)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda a: a[::-1],
        lambda a: a[:, ::-1],
        lambda a: a[::-1, ::-1],
        lambda a: a[..., ::-1],
        lambda a: (a @ [0.3, 0.59, 0.11])[..., None].repeat(3, 2),
        lambda a: 255 * (a / 255) ** 2.2,
        lambda a: 16 + a * (219 / 255),
        lambda a: a + np.array([12, 0, 0]),
        lambda a: a * [1, 0, 0],
    ],
)
def test_common_mistakes_fail_by_a_check(photo, mistake):
    dist = jpeg(mistake(photo).round().clip(0, 255).astype(np.uint8), 95)
    assert evaluate(photo, dist, channel_axis=-1, fail_under=0).summary["failures"]
