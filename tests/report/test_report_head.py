"""What the page says first, what its charts name, and what reaches paper."""

from pathlib import Path

import numpy as np
import pypdfium2
import pytest
from browsing import Reader
from PIL import Image
from skimage import data

from skimage_mulfr import evaluate
from skimage_mulfr._report.html import picture_store

LONG = [f"restormer-large-finetuned-on-everything-checkpoint-{n}" for n in ("0100", "0200")]


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    path = tmp_path_factory.mktemp("sample") / "page.html"
    run = evaluate("data/original", ["data/jpeg-q20", "data/jpeg-q75"], fail_under={"psnr": 30})
    run.write_report(path)
    return run, path


@pytest.fixture
def phone(browser, tmp_path):
    reader = Reader(browser, 390)

    def open_report(run):
        run.write_report(tmp_path / "page.html")
        return reader.open(tmp_path / "page.html")

    yield open_report
    reader.close()


@pytest.mark.parametrize("width", [1366, 390])
def test_answer_and_ranking_are_on_the_first_screen(browser, sample, width):
    reader = Reader(browser, width).open(sample[1])
    assert reader.text("#answer") == sample[0].summary["answer"]
    box = reader.page.locator("#ranking").bounding_box()
    assert box["y"] + box["height"] < 657
    assert reader.texts("#curves section:first-child .legend span") == ["jpeg", "q20", "q75"]
    reader.close()


def test_a_flag_is_named_and_is_never_under_a_green_pass(show, photo, noisy):
    tinted = (photo + np.array([-25, 0, 25])).clip(0, 255).astype(np.uint8)
    how = {"channel_axis": -1, "fail_under": {"psnr": 15}}
    run = evaluate(photo, {"tinted": tinted, "fine": noisy(photo, 2)}, **how)
    reader = show(run)
    assert (run.passed, reader.texts(".status")) == (True, ["Limits met, but 1 flagged"])
    assert reader.page.locator(".status.passed").count() == 0
    assert reader.texts("#flagged a") == [run[0]["dist"]]
    assert run[0]["findings"][0] in reader.text("#flagged")
    assert show(evaluate(photo, noisy(photo, 2), **how)).texts(".status.passed") == ["Passed"]


def test_a_method_with_missing_outputs_is_marked(show, folders):
    Path("good/a.png").unlink()
    with pytest.warns(UserWarning, match="Not every pair"):
        reader = show(evaluate("ref", ["good", "bad"]))
    assert reader.texts("#ranking .name") == ["good1 missing", "bad"]
    assert reader.text("#answer").endswith("Left out: 1 picture missing for good.")


def test_a_mark_means_one_method_in_every_chart(show, save, photo):
    picture = Image.open(save("ref.png", photo))
    names = [f"{codec}-q{q}.{codec}" for codec in ("jpeg", "webp") for q in (20, 50, 90)]
    for name in names:
        picture.save(name, quality=int(name[6:8]))
    picture.save("mystery.jpeg", quality=35)
    reader = show(evaluate("ref.png", [*names, "mystery.jpeg"], anchor="jpeg"))

    def marks(selector):
        styles = (reader.styles(f"{selector} .swatch", k) for k in ("backgroundColor", "clipPath"))
        return list(zip(*styles, strict=True))

    curve, listed = "#curves section:first-child", marks("#methods")
    assert (len(set(listed)), marks(curve), marks("#charts")) == (7, listed, listed)
    points = reader.styles(f"{curve} [id^=line2d] [clip-path] use", "fill")
    assert points == [colour for colour, _ in listed]
    named = reader.page.locator(f"{curve} svg text").all_text_contents()
    assert {name[5:] for name in names} | {"mystery.jpeg"} <= set(named)
    assert reader.texts(f"{curve} .legend b") == ["jpeg", "webp"]
    assert "On no curve" in reader.text(curve)


def test_charts_and_the_phones_list_follow_the_ranking(phone, folders):
    run = evaluate("ref", ["good", "bad"], metrics="ssim_gaussian", rank_by="ssim")
    reader = phone(run)
    assert reader.texts("#pairs th:visible") == ["output", "SSIM", "rp2"]
    assert reader.texts("#charts h2") == ["SSIM by method", "SSIM against file size"]
    worst = f"{min(row['ssim'] for row in run):.5f}"
    assert (reader.column("SSIM")[0], reader.texts("#outputs b")[-1]) == (worst, worst)


def test_long_names_are_whole_on_a_phone_and_never_move_the_picture(phone, grey, noisy):
    reader = phone(evaluate(grey, {name: noisy(grey, 3 + n) for n, name in enumerate(LONG)}))
    tops = set()
    for key, name in zip("012", ["Reference", *LONG], strict=True):
        reader.press(key)
        assert reader.text("#captions") == name
        fits = "e => e.scrollWidth <= e.clientWidth && e.getBoundingClientRect().right < 390"
        assert reader.page.locator("#captions .shown").evaluate(fits)
        tops.add(reader.page.locator("#frame").evaluate("e => e.offsetTop"))
    assert len(tops) == 1
    ticks = reader.page.locator("#charts [id^=ytick] text").all_text_contents()
    assert [tick[-4:] for tick in ticks] == ["0100", "0200"]


def test_two_kinds_of_score_get_their_own_tables_and_charts(show, save, grey, noisy):
    refs = [save("a.png", grey), save("b.png", grey.T), grey[::-1], grey[:, ::-1]]
    outputs = {
        name: [noisy(ref, sigma) for ref in (grey, grey.T, *refs[2:])]
        for name, sigma in (("a", 2), ("b", 9))
    }
    run = evaluate(refs, outputs)
    assert [row["features"] for row in run] == (["perceptual"] * 2 + ["default"] * 2) * 2
    titles = show(run).texts("h2")
    for kind in ("perceptual", "default"):
        own = f"{kind} score: Ranking on 2 shared references", f"{kind} score: Methods"
        assert {*own, f"rp2 ({kind}) by method"} <= set(titles)
    assert not any(title.startswith(("Ranking", "Methods")) for title in titles)


def test_print_holds_every_row_metric_heading_and_mark(show, monkeypatch):
    monkeypatch.setattr(picture_store, "PAGE_BYTES", 20_000)
    refs = [data.grass()[:16, n : n + 16] for n in range(60)]
    outputs = {"soft": [ref // 2 * 2 for ref in refs], "hard": [ref // 64 * 64 for ref in refs]}
    run = evaluate(refs, outputs, metrics=["ssim", "ssim_gaussian"], fail_under={"psnr": 40})
    reader = show(run)
    pages = list(pypdfium2.PdfDocument(reader.page.pdf(format="A4")))
    texts = [" ".join(page.get_textpage().get_text_range().split()) for page in pages]
    whole = " ".join(texts)
    assert all(f"{row['ssim']:.5f} {row['ssim_gaussian']:.5f}" in whole for row in run)
    assert all(failure["reasons"][0] in whole for failure in run.summary["failures"])
    assert (len(run), len(run.summary["failures"])) == (120, 60)

    listing = [n for n, text in enumerate(texts) if text.count(" 255") > 5]
    assert len(listing) > 1
    assert all("picture output rp2" in texts[n] for n in listing)
    # The list holds no chart, so a method's colour there is its mark.
    pixels = pages[listing[1]].render(2, rev_byteorder=True).to_numpy()[..., :3]
    for colour in reader.styles("#ranking .swatch", "backgroundColor"):
        rgb = np.array(colour[4:-1].split(","), int)
        assert (np.abs(pixels - rgb).max(axis=-1) < 2).sum() > 200
