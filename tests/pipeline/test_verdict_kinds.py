"""The verdict does not hang on how a picture is stored, and its message names the real mistake."""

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


def test_labels_have_the_range_of_both(save):
    (row,) = evaluate(save("a.png", BIG), save("b.png", BIG + 3 * SMALL))
    assert (row["data_range"], row["features"]) == (3, "default")
    assert row["psnr"] == pytest.approx(-10 * np.log10(SMALL.mean()))


@pytest.mark.parametrize("scene", [data.camera, data.page, data.text])
def test_a_dark_photograph_is_no_label_image(scene):
    dark = scene() // 31
    assert evaluate(dark, jpeg(dark, 75))[0]["data_range"] == 255
    assert not reasons(dark, jpeg(dark, 75))
    assert "the scene is erased" in reasons(dark, 0 * dark)


def test_a_measurement_in_the_run_does_not_save_a_coarse_picture(save, grey):
    photo = data.colorwheel()
    save("ref/a.png", photo), save("out/a.png", jpeg(photo, 12))
    alone = reasons("ref", "out")
    assert alone.startswith("rp2 0.")
    assert not reasons("ref", "out", features="default")
    save("ref/depth.png", grey.astype("u2") * 9), save("out/depth.png", grey.astype("u2") * 9)
    assert reasons("ref", "out").startswith(f"{alone} with the perceptual preset")


def test_a_lossy_output_makes_a_pair_for_viewing(save, grey):
    shallow, deep = save("a.png", grey), save("b.png", grey.astype("u2") * 257)
    first, second = (evaluate(ref, save("c.jpg", grey))[0] for ref in (shallow, deep))
    assert second["features"] == "perceptual"
    assert second["rp2"] == pytest.approx(first["rp2"])


def test_floats_may_overshoot(photo):
    ref, dist = photo / 255, jpeg(photo, 20) / 255
    before = evaluate(ref, dist, channel_axis=-1)[0]["rp2"]
    ref[0, 0, 0], ref[0, 1, 0] = dist[0, 0, 0], dist[0, 1, 0] = 1.001, -0.001
    assert evaluate(ref, dist, channel_axis=-1)[0]["rp2"] == pytest.approx(before, abs=1e-3)


@pytest.mark.parametrize(
    ("form", "features"),
    [
        (lambda a: a / 1, "auto"),
        (lambda a: a / 127.5 - 1, "auto"),
        (lambda a: a.astype("u2") * 257, "auto"),
        (lambda a: a.astype("u2") * 4, "perceptual"),
    ],
)
def test_rgb_in_other_forms_is_judged_as_in_8_bits(form, features):
    ref = data.colorwheel()
    dist = jpeg(ref, 75)
    (plain,) = evaluate(ref, dist, channel_axis=-1)
    (row,) = evaluate(form(ref), form(dist), channel_axis=-1, features=features)
    assert (row["flags"], row["local_channel"]) == ([], None)
    assert row["rp2_local"] == pytest.approx(plain["rp2_local"], abs=0.01)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda a: a[::-1], "the output is upside down"),
        (lambda a: a[:, ::-1], "the output is mirrored"),
        (lambda a: a[::-1, ::-1], "the output is turned by 180°"),
        (lambda a: a[..., ::-1], "the output is in the order BGR, not RGB"),
        (lambda a: (a @ [0.3, 0.59, 0.11])[..., None].repeat(3, 2), "the output is grey"),
        (lambda a: 255 * (a / 255) ** 2.2, "a gamma of about 2.2 was applied"),
        (lambda a: 16 + a * (219 / 255), "contrast gain is 0.8"),
        (lambda a: a + np.array([12, 0, 0]), "there is a colour cast (red +1"),
        (lambda a: a * [1, 0, 0], "green and blue are erased"),
    ],
)
def test_the_first_reason_is_the_real_mistake(photo, mistake, message):
    dist = jpeg(mistake(photo).round().clip(0, 255).astype(np.uint8), 95)
    said = [why for why in reasons(photo, dist).split("; ") if not why.startswith("rp2 ")]
    assert said[0].startswith(message)
