"""What the page shows of each kind of input, in both of its forms."""

import os
import shutil
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from skimage import data

from skimage_mulfr import evaluate
from skimage_mulfr._report.html import picture_store


def test_table_sorts_by_number_and_returns_to_the_top(show, grey, noisy):
    ref = grey[:32, :32]
    outputs = [ref, 255 - ref, *(noisy(ref, 1 + n) for n in range(28))]
    reader = show(evaluate(ref, outputs))
    assert reader.column("output")[-1] == "dist[0]identical"
    worst_first, scroller = reader.column("PSNR"), reader.page.locator("#list .scroll")
    values = sorted(worst_first, key=float)
    assert (float(values[0]) < 10, values[-1]) == (True, "inf")
    for expected in (values, values[::-1], worst_first):
        assert scroller.evaluate("e => (e.scrollTop = 200, e.scrollTop)") == 200
        reader.page.locator("#pairs").get_by_role("button", name="PSNR").click()
        assert (reader.column("PSNR"), scroller.evaluate("e => e.scrollTop")) == (expected, 0)

    # A method has the same colour of its own in the ranking and in the chart.
    swatches = reader.styles("#ranking .swatch", "backgroundColor")
    dots = reader.styles("[id^=PathCollection] :is(use, path):not(defs *)", "fill")
    assert (len(set(swatches)), dots) == (30, swatches)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX file names")
@pytest.mark.parametrize("form", ["page.html", "site"])
def test_names_stay_text(show, save, grey, form):
    names = ["<img src=x onerror=alert(1)>", "</script><script>alert(2)", "$\\x{$\x01猫", "<!--<b>"]
    paths = [save(f"{name}.png", grey // 2) for name in names]
    outputs = dict(zip(names, paths, strict=True)) | {"gone": "<svg onload=alert(3)>"}
    outputs[names[1]] = save("'\"<script>.png", grey // 2)
    with pytest.warns(UserWarning, match="onload"):
        run = evaluate(save("<u>ref.png", grey), outputs, fail_under=1)
    reader = show(run, form)
    reader.settle()
    shown = {name.replace("\x01", r"\x01") for name in names}
    assert set(reader.texts("#pairs a")) == shown
    assert reader.text("#picture") == "<u>ref.png"
    assert "<svg onload=alert(3)>" in reader.text("#errors")
    assert reader.page.locator("img, u, [onerror], [onload], main script").count() == 0


@pytest.mark.parametrize(("shape", "axis"), [((900,), None), ((2, 40, 1100), 0), ((9,) * 4, None)])
def test_any_array_gets_pictures(show, shape, axis):
    rng = np.random.default_rng(0)
    ref = rng.normal(size=shape)
    dist = ref + rng.normal(0, 0.3, shape)
    dist.flat[3] = np.nan
    reader = show(evaluate(ref, dist, channel_axis=axis, nan_policy="omit", window=4))
    assert len(np.unique(reader.stage())) > 30
    assert "as black and" in reader.text("#shown")


def test_volume_shows_each_damaged_plane_for_every_method(show, grey, noisy):
    ref = np.stack([noisy(grey, 3, seed) for seed in range(20)])
    outputs = {"deep": ref.copy(), "high": ref.copy()}
    outputs["deep"][14, 40:80] = noisy(grey, 80)[40:80]
    outputs["high"][3, 40:80] = noisy(grey, 20)[40:80]
    reader = show(evaluate(ref, outputs))
    reader.page.get_by_role("button", name="Flip").click()
    assert reader.shows(outputs["deep"][14])
    reader.page.locator("#outputs").get_by_role("button", name="high").click()
    assert reader.shows(ref[14])
    reader.page.get_by_role("button", name="plane 3: worst").click()
    assert reader.shows(outputs["high"][3])


def test_hidden_values_do_not_wash_out_the_picture(show, grey):
    ref = grey.astype(np.float32)
    ref[:8] = -9999
    reader = show(evaluate(np.ma.masked_less(ref, 0), ref // 16 * 16, data_range=255))
    reader.press("f")
    assert reader.shows(grey)


def test_flagged_series_shows_the_flagged_frame(show, grey, noisy):
    ref = np.stack([noisy(grey // 2, 2, seed) for seed in range(6)])
    dist = ref.copy()
    dist[1], dist[4, 60:76, 60:76] = np.roll(ref[1], 3, axis=1), 255
    run = evaluate(ref, dist, batch_axis=0, fail_under=0.1)
    assert run[0]["worst_frames"][0] == 1
    reader = show(run)
    reader.press("ff")
    assert reader.shows(dist[4])
    assert reader.texts("#scenes button") == ["frame 4: flagged", "frame 1: worst"]
    assert "failed" in reader.text("#frames")
    other = reader.page.locator("#scenes button").last
    other.click()
    reader.page.get_by_role("button", name="Worst region").click()
    assert (reader.shows(dist[1]), other.get_attribute("aria-pressed")) == (True, "true")


def test_transparency_lies_on_a_checkerboard(show, save):
    ref, dist = np.zeros((2, 64, 64, 4), np.uint8)
    ref[16:48, 16:32, 3] = dist[16:48, 32:48, 3] = 255
    ref[44:52], dist[44:52] = (255, 0, 0, 128), (255, 0, 0, 128)
    reader = show(evaluate(save("a.png", ref), save("b.png", dist)))
    for picture in (ref, dist):
        reader.press("f")
        pixels, place = reader.middle()
        alpha = picture[place][..., 3].repeat(len(pixels) // 40, 0).repeat(len(pixels) // 40, 1)
        assert set(pixels[alpha == 255].flat) == {0}
        assert set(pixels[alpha == 0].flat) == {0x99, 0xCC}
        red = np.unique(pixels[alpha == 128][:, 0])
        assert red == pytest.approx([(255 + 0x99) / 2, (255 + 0xCC) / 2], abs=1.5)


def test_4k_pair_can_be_inspected_anywhere_in_a_folder(show):
    ref = np.tile(data.camera(), (5, 8))[:2160, :3840]
    dist = ref // 4 * 4
    dist[2030:2070, 3050:3090] = 255 - ref[2030:2070, 3050:3090]  # Where four tiles meet.
    reader = show(evaluate(ref, dist), "site")
    reader.press("ff")
    assert reader.view()[:2] == pytest.approx([3070, 2040], abs=40)
    assert reader.shows(dist)
    assert sum(url.endswith(".png") for url in reader.requests) <= 2 * 4
    overview = reader.page.locator("#overview")
    for x, y in ((3, 3), (overview.bounding_box()["width"] - 3, 60)):
        overview.click(position={"x": x, "y": y})
        assert reader.shows(dist)
        assert reader.view()[1] < 1000


def test_large_picture_in_one_file_is_exact_where_it_is_worst(show, monkeypatch):
    monkeypatch.setattr(picture_store, "PAGE_BYTES", 3_000_000)
    ref = np.random.default_rng(0).integers(0, 200, (700, 1400, 3), np.uint8)
    dist = ref + 1
    dist[500:532, 1100:1132] = 255
    reader = show(evaluate(ref, dist, channel_axis=-1))
    reader.press("ff")
    assert reader.shows(dist)
    assert reader.view()[:2] == pytest.approx([1116, 516], abs=16)
    assert "the rest is a preview" in reader.text("#shown")


def test_one_file_keeps_failures_first_and_says_what_it_left_out(show, folders, monkeypatch):
    run = evaluate("ref", ["good", "bad"], fail_under={"psnr": 30})
    worst = [row["dist"] for row in sorted(run, key=lambda row: row["psnr"])]
    monkeypatch.setattr(picture_store, "PAGE_BYTES", 50_000)
    reader = show(run)
    kept = reader.texts("#failures a")
    assert 0 < len(kept) < 4
    assert (kept, len(reader.texts("#pairs a"))) == (worst[: len(kept)], len(kept))
    assert f"{len(kept)} of 8 pairs. It leaves out {4 - len(kept)} that" in reader.text("#left-out")


def test_folder_holds_every_pair_and_loads_each_on_demand(show, folders, tmp_path):
    run = evaluate("ref", ["good", "bad"])
    reader = show(run, "site")
    os.rename("site", "moved #1")
    for name in ("ref", "good", "bad"):
        shutil.rmtree(name)
    reader.open(tmp_path / "moved #1/index.html")
    seen = set()
    for count in range(1, 5):
        reader.page.wait_for_selector("#locator:visible")
        reader.settle()
        assert sum(url.endswith("scenes.js") for url in reader.requests) == count
        seen.add(reader.text("#picture"))
        assert reader.page.locator("#problem, #left-out").filter(visible=True).count() == 0
        reader.press("n")
    assert (seen, len(reader.texts("#pairs a"))) == ({row["ref"] for row in run}, 8)


def test_long_list_is_built_in_parts(show, grey, monkeypatch):
    monkeypatch.setattr(picture_store, "PAGE_PASSES", 2)
    reader = show(evaluate([grey[:16, n : n + 16] for n in range(120)], [grey[:16, :16]] * 120))
    assert (len(reader.column("rp2")), reader.text("#count")) == (100, "120 of 120")
    reader.page.locator("#more").click()
    assert len(reader.column("rp2")) == 120
    reader.page.fill("#search", "ref[117]")
    assert reader.column("picture") == ["ref[117]"]


def test_run_without_rows(show, save):
    with pytest.warns(UserWarning, match="absent"):
        reader = show(evaluate("absent.png", "other.png"))
    assert reader.text(".status") == "Incomplete"
    assert "missing" in reader.text("#errors")


def test_file_gone_since_scoring(show, folders):
    run = evaluate("ref/a.png", "bad/a.png")
    Path("bad/a.png").unlink()
    assert show(run).text("#problem").startswith("No pictures: bad/a.png")


@pytest.mark.parametrize("hold", [np.asarray, da.from_array])
def test_a_map_that_would_outweigh_the_pictures_is_coarsened(monkeypatch, photo, noisy, hold):
    monkeypatch.setattr("skimage_mulfr._metric.details.measure.SMALL_TABLE_BYTES", 0)
    run = evaluate(hold(photo), hold(noisy(photo, 9)), window=1, channel_axis=-1)
    assert run._pair_reader().shown_pair(0, None).window_map.shape == (3, 16, 20)
