"""One report, used on a desk and a phone, in light and dark."""

from pathlib import Path

import numpy as np
import pytest
from browsing import Reader
from PIL import Image
from skimage import data

import skimage_mulfr
from skimage_mulfr import evaluate

SCREENS = [(1366, "light"), (390, "dark")]
HOLE = np.s_[192:240, 400:448]


@pytest.fixture(scope="module")
def job(tmp_path_factory, noisy):
    """The pictures by path, and the page. One output is missing, and two fail on PSNR alone."""
    root = tmp_path_factory.mktemp("job")
    pictures = {"ref/cup": data.coffee(), "ref/cat": data.chelsea()[:200, :200]}
    pictures |= {"ref/dot": data.chelsea()[100:196, 200:296]}
    for name in ("cup", "cat", "dot"):
        pictures[f"soft/{name}"] = noisy(pictures[f"ref/{name}"], 4)
    pictures["rough/cup"] = pictures["ref/cup"].copy()
    pictures["rough/cup"][HOLE] = (0, 255, 0)
    pictures["rough/cat"] = np.clip(pictures["ref/cat"], 0, 225) + 30
    for name, pixels in pictures.items():
        (root / name).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).save(root / f"{name}.png", compress_level=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        with pytest.warns(UserWarning, match="Not every pair"):
            run = evaluate("ref", ["soft", "rough"], fail_under={"psnr": 30})
        run.write_report("page.html")
    return pictures, Path(root, "page.html")


@pytest.fixture(scope="module", params=SCREENS, ids=lambda screen: f"{screen[0]}-{screen[1]}")
def tab(browser, request):
    reader = Reader(browser, *request.param)
    reader.width, reader.scheme = request.param
    yield reader
    reader.close()


@pytest.fixture
def reader(tab, job):
    yield tab.open(job[1])
    assert tab.requests == [job[1].as_uri()]


def test_viewer(reader, job):
    pictures, page = job[0], reader.page
    page.locator("#failures").get_by_role("link", name="rough/cup.png").click()
    x, y, scale = reader.view()
    assert (192 < y < 240, 400 < x < 448, scale >= 1) == (True, True, True)

    stage = page.locator("#stage")
    stage.tap() if reader.width < 600 else reader.press("f")
    assert reader.text("#captions") == "Reference"
    reader.press("+")
    assert reader.shows(pictures["ref/cup"])
    reader.press(" ")
    assert reader.shows(pictures["rough/cup"])

    # Another method appears in the same place, also after panning.
    box, (x, y, scale) = stage.bounding_box(), reader.view()
    start = box["x"] + 100, box["y"] + 100
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(start[0] + 100, start[1] + 80)
    page.mouse.up()
    page.locator("#outputs").get_by_role("button", name="soft").click()
    assert reader.view() == pytest.approx([x - 100 / scale, y - 80 / scale, scale])
    assert reader.shows(pictures["soft/cup"])

    page.get_by_role("button", name="Divider").click()
    for share, name in ((0.9, "ref/cup"), (0.1, "soft/cup")):
        page.locator("#divider").hover()
        page.mouse.down()
        page.mouse.move(box["x"] + share * box["width"], 300)
        page.mouse.up()
        assert reader.shows(pictures[name])

    page.locator("#outputs").get_by_role("button", name="rough").click()
    page.get_by_role("button", name="Damage map").click()
    page.locator("#opacity").fill("1")
    page.get_by_role("button", name="Worst region").click()
    (pixels, place), scale = reader.middle(140), reader.view()[2]
    changed = (pictures["ref/cup"] != pictures["rough/cup"]).any(axis=-1)[place]
    assert 0 < changed.mean() < 1
    assert np.array_equal(pixels[:: int(scale), :: int(scale)].any(axis=-1), changed)


def test_pinch_and_wheel_zoom_about_their_point(reader):
    page = reader.page
    page.locator("#failures").get_by_role("link", name="rough/cup.png").click()
    reader.press("f")
    reader.stage()  # Touches are aimed by what is on the screen, so let the scroll be drawn.
    (x, y, scale), box = reader.view(), page.locator("#stage").bounding_box()
    left, top = round(box["x"] + box["width"] / 2 + 40), round(box["y"] + box["height"] / 2)
    if reader.width < 600:
        touch = page.context.new_cdp_session(page)
        for kind, gaps in (("touchStart", (0, 50)), ("touchMove", (0, 100)), ("touchEnd", ())):
            points = [{"x": left, "y": top + gap, "id": n} for n, gap in enumerate(gaps)]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        # Touches reach the page by another route than our questions do.
        page.wait_for_function("travel === Infinity && !fingers.size")
    else:
        page.mouse.move(left, top)
        for _ in range(2):
            page.mouse.wheel(0, -50)
            reader.stage()
    assert reader.view() == pytest.approx([x + 20 / scale, y, 2 * scale], abs=0.6)
    assert reader.text("#captions") == "Reference"


def test_failures_and_finding(reader):
    page = reader.page
    assert "2 failed (required: psnr at least 30 and scored_share at least 0.8)" in reader.text(
        "#verdict"
    )
    assert reader.texts("#failures a") == ["rough/cat.png", "rough/cup.png"]
    assert reader.text("#picture") == "ref/cat.png"
    for part in ("#captions", "#outputs", "#ranking", "#methods"):
        assert page.locator(f"{part} .badge.failed").count() == 1
    assert "missing" in reader.text("#errors")
    assert reader.column("picture") == ["ref/cat.png", "", "ref/cup.png", "", "ref/dot.png", ""]

    page.select_option("#state", "failed")
    assert reader.texts("#pairs .badge.failed") == ["failed"] * 2
    page.select_option("#state", "")
    page.select_option("#method", label="rough")
    page.fill("#search", "DOT")
    assert reader.column("output") == ["roughmissing"]
    page.select_option("#method", "")
    page.locator("#pairs").get_by_role("link", name="soft").click()
    page.wait_for_function("document.getElementById('picture').textContent == 'ref/dot.png'")
    assert "missing" in reader.text("#outputs")


def test_everything_can_be_read(reader):
    page = reader.page
    assert page.evaluate("document.documentElement.scrollWidth") == reader.width
    assert page.evaluate(
        "[...document.querySelectorAll('.scroll')].every(e => e.scrollWidth <= e.clientWidth)"
    )
    assert page.locator("#pairs td.number").first.is_visible()
    heights = page.locator("svg text").evaluate_all(
        """texts => texts.map(e => parseFloat(getComputedStyle(e).fontSize)
            * Math.hypot(e.getScreenCTM().a, e.getScreenCTM().b))"""
    )
    assert min(heights) >= 10

    def luminance(selector, style):
        css = page.locator(selector).first.evaluate(f"e => getComputedStyle(e).{style}")
        rgb = np.array(css[4:-1].split(","), float) / 255
        return rgb**2.2 @ (0.2126, 0.7152, 0.0722) + 0.05

    card = luminance("section", "backgroundColor")
    assert (card > 0.5) == (reader.scheme == "light")
    for ink in [("td", "color"), (".hint", "color"), ("a", "color"), ("svg text", "fill")]:
        assert max(luminance(*ink) / card, card / luminance(*ink)) > 4.5

    words = reader.text("body")
    for phrase in ("The score is rp2 with", "in colour", "bits per pixel:", "black is intact"):
        assert phrase in words
    assert f"skimage-mulfr {skimage_mulfr.__version__}" in words
    assert "fail under psnr 30" in reader.text("footer")
    assert not any(raw in reader.text("footer") for raw in ("{", "[", "'", "True", "None"))
