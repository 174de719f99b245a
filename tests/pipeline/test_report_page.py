import os
import shutil
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pytest
from PIL import Image

from skimage_mulfr import evaluate


def missing(tool):
    """Skip, except in CI, where a skip would pass unseen."""
    (pytest.fail if "CI" in os.environ else pytest.skip)(f"{tool} is not installed")


@pytest.fixture(scope="module")
def browser():
    try:
        import playwright.sync_api as api
    except ImportError:
        missing("Playwright")
    names = ("chromium", "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, names)), None) or missing("Chromium")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def show(browser, tmp_path):
    """Open a run's report, and check that it loads nothing else and raises nothing."""
    page, events, path = browser.new_page(), [], tmp_path / "report.html"
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    page.on("pageerror", events.append)
    page.on("request", lambda r: r.url.startswith("data:") or events.append(r.url))

    def open_report(run):
        run.write_report(path)
        page.goto(path.as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return page

    yield open_report
    page.close()
    assert events == [path.as_uri()]


def column(page, title):
    index = page.locator("#pairs th").all_inner_texts().index(title)
    return page.locator(f"#pairs td:nth-child({index + 1})").all_inner_texts()


def test_page_has_every_part_and_fits_a_phone(show, folders):
    run = evaluate("ref", ["bad", "good"], fail_under=0.99)
    page = show(run)
    assert page.locator(".status").inner_text() == "Failed"
    assert "good" in page.locator("#ranking tbody tr").first.inner_text()
    assert page.locator(".charts img").count() == 2
    worst = page.locator("#worst article").first
    assert min(run, key=lambda row: row["rp2"])["dist"] in worst.inner_text()
    boxes = [image.bounding_box() for image in worst.locator("img").all()]
    assert len(boxes) == 3
    assert len({box["y"] for box in boxes}) == 1
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_table_sorts_by_number(show, folders, save):
    save("bad/a.png", np.zeros((96, 96), np.uint8))
    page = show(evaluate("ref", ["good", "ref", "bad"]))
    values = sorted(map(float, column(page, "PSNR")))
    assert (values[0] < 10, values[-1]) == (True, np.inf)
    for expected in (values, values[::-1]):
        page.locator("#pairs").get_by_role("button", name="PSNR").click()
        assert list(map(float, column(page, "PSNR"))) == expected


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX file names")
def test_names_stay_text(show, save, grey):
    names = ["<img src=x onerror=alert(1)>.png", '"><script>alert(2)', "$\\x{$\x01猫.png", "_a.png"]
    paths = [save(name if name.endswith("png") else f"{name}.png", grey // 2) for name in names]
    with pytest.warns(UserWarning, match="onload"):
        run = evaluate(save("ref.png", grey), [*paths, "<svg onload=alert(3)>"], fail_under=1)
    page = show(run)
    assert column(page, "output")[:2] == [names[0], f"{names[1]}.png"]
    assert "<svg onload=alert(3)>" in page.locator("#errors").inner_text()
    assert page.locator("script, svg, [onerror]").count() == 1


@pytest.mark.parametrize(
    ("shape", "axis"), [((900,), None), ((16, 24, 24), None), ((2, 40, 700), 0), ((40, 40, 5), -1)]
)
def test_any_array_gets_pictures(show, shape, axis):
    rng = np.random.default_rng(0)
    ref = rng.normal(size=shape)
    dist = ref + rng.normal(0, 0.3, shape)
    dist.flat[3] = np.nan
    page = show(evaluate(ref, dist, channel_axis=axis, nan_policy="omit"))
    assert page.locator("#worst img").count() == (6 if max(shape) > 560 else 3)


def test_close_up_shows_the_damaged_plane_and_place(show):
    ref = np.random.default_rng(0).integers(0, 200, (3, 3, 300, 900), np.uint8)
    dist = ref.copy()
    dist[2, :, 200:232, 600:632] = 255
    page = show(evaluate(ref, dist, channel_axis=1, window=(1, 8, 8)))
    assert "plane 2" in page.locator("figcaption").first.inner_text()
    before, after, damage = (
        np.asarray(Image.open(urlopen(image.get_attribute("src"))))
        for image in page.locator("#worst img").all()[3:]
    )
    changed = (before != after).all(axis=-1)
    assert changed.sum() == 32 * 32
    assert damage[changed].mean() > 200 > 100 > damage[~changed].mean()


def test_run_without_rows(show, save):
    with pytest.warns(UserWarning, match="absent"):
        page = show(evaluate("absent.png", "other.png"))
    assert page.locator(".status").inner_text() == "Incomplete"


def test_file_gone_since_scoring(folders):
    run = evaluate("ref", "bad")
    Path("bad/a.png").unlink()
    run.write_report("report.html")
    assert "No pictures: " in Path("report.html").read_text(encoding="utf-8")


def test_volume_shows_the_damaged_plane(tmp_path, grey, noisy):
    ref = np.stack([grey] * 20)
    dist = ref.copy()
    dist[14, 40:80] = noisy(grey, 50)[40:80]
    evaluate(ref, dist).write_report(tmp_path / "report.html")
    assert "Output, plane 14" in (tmp_path / "report.html").read_text(encoding="utf-8")
