"""Broken pictures fail the README's threshold and say why; sound ones pass."""

import io
import json
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage import data

from skimage_mulfr import evaluate, structural_rp2


def coded(pixels, codec="JPEG", quality=90):
    Image.fromarray(pixels).save(file := io.BytesIO(), codec, quality=quality)
    return np.asarray(Image.open(file))


def judge(ref, dist, **options):
    """Return the row, and the reasons why it fails."""
    if getattr(ref, "shape", ())[2:] == (3,):
        options["channel_axis"] = -1
    run = evaluate(ref, dist, **{"fail_under": 0.95} | options)
    return run[0], "; ".join(reason for f in run.summary["failures"] for reason in f["reasons"])


def chart(heights=(120, 200, 90, 160), labels=("North", "South", "East", "West")):
    image = Image.new("RGB", (800, 500), "white")
    pen = ImageDraw.Draw(image)
    pen.line([(50, 20), (50, 450), (780, 450)], "black")
    for number, (height, label) in enumerate(zip(heights, labels, strict=True)):
        left = 101 + 170 * number
        pen.rectangle((left, 450 - 2 * height, left + 90, 449), "#1f77b4")
        pen.text((left + 30, 460), label, "black")
    return np.asarray(image)


def covers(row, y, x):
    top, bottom, left, right = row["local_box"]
    return top < y.stop and y.start < bottom and left < x.stop and x.start < right


def test_coarse_jpeg_of_a_large_smooth_photograph_fails():
    photo = np.asarray(Image.fromarray(data.rocket()).resize((1600, 1068), Image.BICUBIC))
    assert judge(photo, coded(photo, quality=5))[1].startswith("rp2 0.")
    assert judge(photo, coded(photo, quality=75))[1] == ""


@pytest.mark.parametrize("features", ["auto", "default"])
@pytest.mark.parametrize(("top", "side"), [(700, 40), (296, 16), (299, 16)])
def test_a_hole_fails_and_is_found(features, top, side):
    photo = np.tile(data.chelsea(), (4, 4, 1))
    dist, span = photo.copy(), slice(top, top + side)
    dist[span, span] = 0
    row, why = judge(photo, dist, features=features, allow_gain_shift=True)
    assert row["rp2"] > 0.95
    assert covers(row, span, span)
    assert why.startswith(f"the region at x {row['local_box'][2]}-")


def test_a_chart_with_a_missing_label_or_a_wrong_bar():
    row, why = judge(chart(), chart(labels=("North", "", "East", "West")))
    assert "is damaged" in why
    assert covers(row, slice(460, 472), slice(301, 335))
    row, why = judge(chart(), chart(heights=(120, 200, 95, 160)))
    assert "is damaged" in why
    assert covers(row, slice(260, 270), slice(441, 532))
    assert judge(chart(), coded(chart(), quality=75))[1] == ""


def test_a_local_limit_replaces_the_built_in_one(photo):
    dist = photo.copy()
    dist[32:48, 64:80] = 0
    row, why = judge(photo, dist, fail_under={"rp2_local": 0.6})
    assert why.startswith(f"the region at {row['local_place']} is damaged")
    assert f"(rp2_local {row['rp2_local']:.5f} is under 0.6)" in why
    assert judge(photo, dist, fail_under={"rp2": 0.1, "rp2_local": 0})[1] == ""


@pytest.mark.parametrize("lazy", [False, True])
def test_a_hole_in_a_volume_is_found_across_blocks(monkeypatch, lazy):
    monkeypatch.setattr("skimage_mulfr._metric.regions.survey.BLOCK_SAMPLES", 32**3)
    volume = 2 + ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 30, (64, 64, 64)), 4)
    dist = volume.copy()
    dist[28:36, 44:52, 28:36] = -2
    if lazy:
        volume = pytest.importorskip("dask.array").from_array(volume, 32)
    row, why = judge(volume, dist, fail_under=0.1)
    assert "the region at index [" in why
    assert np.abs(np.reshape(row["local_box"], (3, 2)).mean(axis=1) - (32, 48, 32)).max() <= 8


def test_declared_no_data_is_masked(tmp_path, grey):
    def write(name, heights):
        framed = np.pad(heights.astype("f4"), 24, constant_values=-9999)
        tifffile.imwrite(tmp_path / name, framed, extratags=[(42113, "s", 0, "-9999")])
        return tmp_path / name

    row, why = judge(write("a.tif", grey), write("b.tif", grey[::-1]))
    assert row["rp2"] == pytest.approx(structural_rp2(grey / 1, grey[::-1] / 1, data_range="auto"))
    assert why.startswith("rp2 0.")
    mask = np.indices((176, 208))[1] < 104
    row = judge(tmp_path / "a.tif", write("c.tif", grey + 2.0), mask=mask)[0]
    assert row["brightness_shift"] == pytest.approx(2)


@pytest.mark.parametrize("dim", ["scene", "noise"])
def test_an_erased_dim_channel(tmp_path, grey, dim):
    faint = (
        grey.T.reshape(grey.shape) if dim == "scene" else np.random.default_rng(0).permuted(grey)
    )
    ref = np.stack([grey.astype("u2") * 149, faint.astype("u2") * 3])
    for name, pixels in (("a", ref), ("b", ref * np.uint16([1, 0])[:, None, None])):
        tifffile.imwrite(tmp_path / f"{name}.ome.tif", pixels, metadata={"axes": "CYX"})
    row, why = judge(tmp_path / "a.ome.tif", tmp_path / "b.ome.tif", allow_gain_shift=True)
    assert "of channel 1 is damaged" in why
    assert (row["contrast_gain"], row["tone_channel"]) == (0, "channel 1")


def test_one_lost_spot_among_many_in_noise():
    rng, spots = np.random.default_rng(0), np.zeros((256, 256))
    spots[20::40, 21::40] = 3000
    truth = ndimage.gaussian_filter(spots, 2) + 5
    spots[100, 141] = 0
    row, why = judge(truth, rng.poisson(ndimage.gaussian_filter(spots, 2) + 5) / 1, fail_under=0.5)
    assert "is damaged" in why
    assert covers(row, slice(100, 101), slice(141, 142))


def test_a_hole_in_a_dim_channel(grey):
    ref = np.stack([grey.astype("u2") * 149, grey[::-1].astype("u2") * 3 + 300])
    dist = ref.copy()
    dist[1, 40:60, 40:60] = 0
    assert "of channel 1 is damaged" in judge(ref, dist, channel_axis=0)[1]


@pytest.mark.parametrize("features", ["auto", "default"])
def test_a_faint_scene_that_is_lost_fails_with_the_function_s_score(save, photo, grey, features):
    mask, dark = (grey > 100).astype(np.uint8), photo // 24
    for ref, dist in ((mask, 1 - mask), (dark, 0 * dark), (5 + mask, 0 * mask)):
        row, why = judge(save("a.png", ref), save("b.png", dist), features=features)
        named = {"features": "perceptual"} if features == "auto" else {}
        axis = -1 if ref.ndim == 3 else None
        assert row["rp2"] == pytest.approx(structural_rp2(ref, dist, channel_axis=axis, **named))
        assert "is damaged" in why or "tone_error" in why


def test_black_for_dark_pictures_ranks_last(photo, noisy):
    refs = [photo, photo[::-1], photo // 24, photo[::-1] // 24]
    honest = [noisy(ref, 2) for ref in refs]
    blacking = [noisy(ref, 1.5) * (ref.max() > 20) for ref in refs]
    run = evaluate(refs, {"blacking": blacking, "honest": honest}, channel_axis=-1)
    assert run.summary["ranking"][0]["method"] == "honest"


def test_a_cast_is_no_local_damage(photo):
    tinted = (photo + np.array([-20, 5, 20])).clip(0, 255).astype(np.uint8)
    assert judge(photo, tinted)[0]["flags"] == ["tone"]


def test_ties_at_zero_are_not_first(cli, save, grey):
    paths = save("ref.png", grey), save("a.png", 0 * grey), save("b.png", 255 - grey)
    assert [e["rank"] for e in evaluate(paths[0], paths[1:]).summary["ranking"]] == [None, None]
    assert "has no rank" in cli("compare", *paths).stdout


WIDE = {
    "Display P3": (0.68, 0.32, 1, 0.265, 0.69, 1, 0.15, 0.06, 1),
    "Adobe RGB": (0.64, 0.33, 1, 0.21, 0.71, 1, 0.15, 0.06, 1),
}


@pytest.mark.parametrize("space", WIDE)
@pytest.mark.parametrize("scene", [data.chelsea, data.astronaut, data.colorwheel])
def test_a_dropped_profile_fails_and_a_conversion_passes(cli, save, space, scene):
    white, photo = (0.3127, 0.329, 1), scene()
    icc = imagecodecs.cms_profile("rgb", whitepoint=white, primaries=WIDE[space], gamma=2.2)
    converted = imagecodecs.cms_transform(
        photo, icc, imagecodecs.cms_profile("srgb"), intent=1, colorspace="rgb", outcolorspace="rgb"
    )
    save("dropped.jpg", coded(photo)), save("converted.png", converted)
    Image.fromarray(photo).save("wide.png", icc_profile=icc)
    assert judge("wide.png", "dropped.jpg")[1] != ""
    assert judge("wide.png", "converted.png")[1] == ""
    stored = cli("compare", "wide.png", "dropped.jpg", "--ignore-profiles", "--fail-under", 0.95)
    assert stored.exit_code == 0


def test_transparency_in_one_file_asks_for_a_background(cli, save, photo, grey):
    ref = Image.fromarray(np.dstack([photo, grey]))
    render = Image.alpha_composite(Image.new("RGBA", ref.size, "white"), ref).convert("RGB")
    paths = save("a.png", np.asarray(ref)), save("b.png", np.asarray(render))
    result = cli("compare", *paths)
    assert (result.exit_code, "--background" in result.stderr) == (2, True)
    assert cli("compare", *paths, "--background", "white", "--fail-under", 0.999).exit_code == 0
    assert judge(*paths, background="black")[1] != ""
    Path("rated.csv").write_text("ref,dist,score\na.png,b.png,1\n")
    assert cli("correlate", "rated.csv", "--background", "white").exit_code == 0
    assert (
        "--background plaid is no colour" in cli("compare", *paths, "--background", "plaid").stderr
    )


def test_skipped_files_are_named_and_namesakes_are_an_error(cli, folders):
    for name in ("ref/notes.txt", "good/notes.txt", "ref/a.psd", "good/a.psd", "ref/e.czi"):
        Path(name).write_text("unread")
    result = cli("compare", "ref", "good", "--fail-under", 0.9)
    assert result.exit_code == 0
    assert "5 files of other formats skipped: ref/a.psd, ref/e.czi" in result.stdout
    Path("good/e.czi").write_bytes(b"")
    result = cli("compare", "ref", "good")
    assert result.exit_code == 2
    assert result.stderr.startswith("error: good/e.czi: neither this nor ref/e.czi")
    assert "--pattern" in result.stderr
    run = evaluate("ref", "good", pattern="*.png")
    assert (run.passed, run.summary["skipped"]) == (True, [])


def test_equal_references_and_equal_names_are_one(grey, noisy):
    pairs = [
        {"ref": ref.copy(), "dist": noisy(ref, sigma), "method": method}
        for ref, accented in ((grey, "caf\u00e9"), (grey[::-1], "cafe\u0301"))
        for method, sigma in ((accented, 2), ("plain", 9))
    ]
    summary = evaluate(pairs=pairs).summary
    assert [entry["method"] for entry in summary["ranking"]] == ["caf\u00e9", "plain"]
    assert summary["shared_references"] == 2


@pytest.mark.parametrize(("codec", "quality"), [("JPEG", 90), ("JPEG", 75), ("WEBP", 75)])
def test_no_false_alarm(noisy, codec, quality):
    paper = noisy(np.full((256, 256, 3), (246, 243, 235)), 1.5)
    sky = noisy(np.linspace((90, 140, 215), (120, 165, 230), 256)[:, None].repeat(256, 1), 3)
    black = noisy(np.full((256, 256, 3), 2), 1)
    dark, red = data.chelsea() // 24, data.chelsea() // np.uint8([1, 100, 100])
    for ref in (paper, sky, black, dark, red, data.astronaut(), data.coffee(), data.colorwheel()):
        assert judge(ref, coded(ref, codec, quality))[1] == ""


@pytest.mark.parametrize("counts", [20, 2000])
@pytest.mark.parametrize("side", [20, 50])
def test_noise_and_its_removal_raise_no_flag(counts, side):
    rng, truth = np.random.default_rng(0), np.zeros((32, 96, 96))
    truth[8:24, 20 : 20 + side, 30 : 30 + side] = counts
    truth = ndimage.gaussian_filter(truth, 2) + counts / 20
    raw = rng.poisson(truth).astype(float)
    for ref, dist in ((truth, raw), (raw, truth), (truth, ndimage.gaussian_filter(raw, 1))):
        assert judge(ref, dist)[0]["flags"] == []


@pytest.mark.parametrize(
    ("name", "form", "score"),
    [
        ("a.png", lambda photo: photo, "perceptual"),
        ("a.tif", lambda photo: photo[..., 0], "perceptual"),
        ("a.tif", lambda photo: photo[..., 0].astype("u2") * 9, "default"),
        ("a.tif", lambda photo: photo[..., 0].astype("f4"), "default"),
        (None, lambda photo: photo, "perceptual"),
        (None, lambda photo: photo / 255, "perceptual"),
        (None, lambda photo: photo / 1e4 + 7, "perceptual"),
        (None, lambda photo: photo[..., 0], "default"),
        (None, lambda photo: photo[..., 0] / 255, "default"),
        (None, lambda photo: np.stack([photo[..., 0]] * 8), "default"),
    ],
)
def test_the_score_suits_the_reference(save, photo, noisy, name, form, score):
    ref, dist = form(photo), form(noisy(photo, 6))
    axis = -1 if ref.shape[2:] == (3,) else None
    inputs = (save(name, ref), save("b" + name, dist)) if name else (ref, dist)
    run = evaluate(*inputs, channel_axis=axis)
    features = {"features": score} if score == "perceptual" else {}
    expected = structural_rp2(ref, dist, channel_axis=axis, data_range="auto", **features)
    assert run[0]["rp2"] == pytest.approx(expected)
    assert run[0]["features"] == run.settings["score"] == score


def test_a_mixed_run_and_an_odd_window_say_which_score_and_why(cli, folders, save, grey):
    alone = [row["rp2"] for row in evaluate("ref", "bad")]
    assert "perceptual preset, as the references" in cli("compare", "ref", "bad").stdout
    assert (
        "default features, as the perceptual" in cli("compare", "ref", "bad", "--window", 5).stdout
    )
    save("ref/z.npy", grey / 1), save("bad/z.npy", grey / 1)
    run = json.loads(cli("compare", "ref", "bad", "--format", "json").stdout)
    assert [row["rp2"] for row in run["results"]] == [*alone, 1]
    assert [row["features"] for row in run["results"]] == ["perceptual"] * 4 + ["default"]
    assert run["settings"]["score"] == "mixed"
    assert "mixes" in run["settings"]["score_reason"]


@pytest.mark.parametrize("masked", [False, True])
def test_a_run_that_keeps_no_tables_gives_the_same(monkeypatch, tmp_path, photo, noisy, masked):
    options = {
        "window": 1,
        "channel_axis": -1,
        "mask": np.tri(128, 160, dtype=bool) if masked else None,
    }
    (kept,) = evaluate(photo, noisy(photo, 9), **options)
    monkeypatch.setattr("skimage_mulfr._metric.details.measure.SMALL_TABLE_BYTES", 0)
    run = evaluate(photo, noisy(photo, 9), **options)
    for key in ("rp2", "rp2_low", "rp2_high", "rp2_local"):
        assert run[0][key] == pytest.approx(kept[key], rel=1e-9)
    run.write_report(tmp_path / "page.html")
    assert '"problems":{}' in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_tensor_beside_linear_light(tmp_path, photo):
    torch = pytest.importorskip("torch")
    light = (photo / 255).astype("f4") ** 2
    (tmp_path / "a.pfm").write_bytes(b"PF\n160 128\n-1\n" + light[::-1].tobytes())
    assert evaluate(tmp_path / "a.pfm", torch.tensor(light, requires_grad=True))[0]["rp2"] == 1


def test_scans_fail_for_their_level_and_for_wiped_tissue():
    pydicom = pytest.importorskip("pydicom")
    path = Path(pydicom.__file__).parent / "data/test_files/J2K_pixelrep_mismatch.dcm"
    dataset = pydicom.dcmread(path)
    head = pydicom.pixels.apply_rescale(dataset.pixel_array, dataset)
    assert "is damaged" in judge(head, np.where((head >= 0) & (head <= 80), 35, head))[1]
    assert judge(head, ndimage.gaussian_filter(head, 0.5))[1] == ""
    for dist in (head + 1024, head / 2):
        assert structural_rp2(head, dist, data_range="auto") < 0.9


@pytest.mark.parametrize("axes", ["on", "off"])
def test_the_only_curve_of_a_plot_may_be_coded_but_not_recoloured(axes):
    def plot(colour):
        canvas, x = FigureCanvasAgg(Figure(figsize=(4, 3))), np.linspace(0, 10, 300)
        ax = canvas.figure.subplots()
        ax.plot(x, np.sin(x), colour)
        ax.axis(axes)
        canvas.draw()
        return np.array(canvas.buffer_rgba())[..., :3]

    ref = plot("C0")
    assert judge(ref, coded(ref, quality=75))[1] == ""
    for colour in ("C2", "C9", "k"):
        assert judge(ref, plot(colour))[1] != ""
