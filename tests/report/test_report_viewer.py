"""Reaching the damage in the viewer, and returning to it by its address."""

from pathlib import Path

import numpy as np
import pytest
from browsing import Reader
from skimage import data

from skimage_mulfr import evaluate
from skimage_mulfr._report.pictures.planes import Plane, worst_slice

FORMS = ["page.html", "site"]


def shaded(values, black, white):
    return np.rint(255 * np.clip((values.astype(float) - black) / (white - black), 0, 1))


def set_levels(reader, black, white):
    reader.page.fill("#white", str(white))
    reader.page.fill("#black", str(black))


def differs_from(reader, picture):
    """Return by how many levels the middle of the stage departs from `picture`."""
    pixels, place = reader.middle()
    step = len(pixels) // 40
    return np.abs(pixels[::step, ::step] - np.atleast_3d(picture)[place]).max()


@pytest.mark.parametrize("sigma", [0, 4])
def test_a_volume_opens_on_its_zeroed_slice_wherever_that_lies(sigma, noisy):
    ref = np.stack([data.camera()[100 + 2 * z :, 200 + z :][:32, :32] for z in range(27)])
    for z in range(len(ref)):
        dist = noisy(ref, sigma)
        dist[z] = 0
        assert worst_slice(evaluate(ref, dist)._pair_reader().shown_pair(0, None)).plane == (z,)


def test_stepping_through_planes_and_channels_keeps_the_place(show, grey, noisy):
    ref = np.array([[noisy(grey, 9, 20 * c + z)[:64, :64] for z in range(12)] for c in range(2)])
    outputs = {"zeroed": ref.copy(), "noisy": noisy(ref, 2)}
    outputs["zeroed"][1, 6] = 0
    reader = show(evaluate(ref, outputs, channel_axis=0))
    reader.page.locator("#pairs").get_by_role("link", name="zeroed").click()
    reader.press("ff+")
    place = reader.view()
    assert reader.text("#shown").startswith("Plane 6, channel 1.")
    reader.press("..")
    assert reader.shows(ref[1, 8])
    reader.page.locator("#plane").fill("2")
    reader.page.select_option("#channel", "0")
    assert reader.shows(ref[0, 2])
    reader.page.locator("#outputs").get_by_role("button", name="noisy").click()
    assert (reader.shows(outputs["noisy"][0, 2]), reader.view()) == (True, place)


@pytest.mark.parametrize("form", FORMS)
def test_a_hot_pixel_sets_no_level_and_the_reader_sets_any(show, grey, form):
    ref = grey.astype(np.uint16) * 16 + np.arange(grey.shape[1], dtype=np.uint16) % 16
    ref[5, 5] = 65535
    dist = ref.copy()
    dist[60:70, 80:90] //= 2
    reader = show(evaluate(ref, dist), form)
    reader.press("ff")
    black, white = (float(reader.page.input_value(name)) for name in ("#black", "#white"))
    assert (white < 4096, differs_from(reader, shaded(dist, black, white))) == (True, 0)
    # Neither the narrow window nor the wide one could be had from the 8-bit picture.
    for levels in ((400, 500), (-1000, 9000)):
        set_levels(reader, *levels)
        assert differs_from(reader, shaded(dist, *levels)) <= 1
    reader.page.get_by_role("button", name="Reset").click()
    assert differs_from(reader, shaded(dist, black, white)) == 0


def test_black_and_white_of_a_photograph_in_a_folder(show, photo, noisy):
    dist = noisy(photo, 5)
    reader = show(evaluate(photo, dist, channel_axis=-1), "site")
    reader.press("ff")
    for levels in ((60, 145), (-100, 410)):
        set_levels(reader, *levels)
        assert differs_from(reader, shaded(dist, *levels)) <= 2


@pytest.mark.parametrize(("dtype", "count"), [(np.uint16, 4), (np.uint16, 3), (np.uint8, 3)])
def test_an_erased_dim_channel_shows_in_the_picture_and_the_map(show, grey, dtype, count):
    ref = np.stack([grey * dtype(np.iinfo(dtype).max // 255)] * count)
    ref[1] = grey // 20 + 1
    dist = ref.copy()
    dist[1] = 0
    run = evaluate(ref, dist, channel_axis=0)
    reader = show(run)
    reader.press("f")
    assert differs_from(reader, shaded(ref[1], ref[1].min(), ref[1].max())) == 0
    reader.press("fm")
    reader.page.locator("#opacity").fill("1")
    assert reader.middle()[0][..., 0].min() > 200
    pair = run._pair_reader().shown_pair(0, None)  # What --map writes.
    assert Plane(pair, worst_slice(pair)).damage(np.s_[:, :])[..., 0].min() > 200


@pytest.mark.parametrize("form", FORMS)
def test_a_copied_address_shows_the_same(show, grey, noisy, form):
    refs = [np.stack([noisy(own, 9, z) for z in range(8)]) for own in (grey, grey[::-1])]
    reader = show(evaluate(refs, {n: [noisy(r, len(n)) for r in refs] for n in ("a", "bcd")}), form)
    reader.settle()
    assert "#" not in reader.page.url
    reader.press("n")
    reader.settle()
    reader.press("1d++")
    reader.page.locator("#plane").fill("4")
    set_levels(reader, 20, 180)
    reader.page.locator("#stage").focus()
    reader.page.keyboard.press("ArrowDown")
    reader.page.locator("#stage").blur()
    reader.page.wait_for_function("location.hash === address()")  # A pan is noted after a pause.
    parts = "#picture", "#captions", "#shown"
    seen, said, address = reader.stage(), list(map(reader.text, parts)), reader.page.url
    reader.page.goto("about:blank")
    reader.page.goto(address)
    reader.settle()
    reader.page.locator("#stage").blur()
    assert np.array_equal(reader.stage(), seen)
    assert (list(map(reader.text, parts)), said[1].split()) == (said, ["Reference", "a"])


def test_back_restores_the_filters_with_their_list(show, folders, tmp_path):
    reader = show(evaluate("ref", ["good", "bad"]))
    page = reader.page
    page.select_option("#method", label="good")
    page.fill("#search", "c.png")
    first = reader.text("#picture")
    page.locator("#pairs a").click()
    page.fill("#search", "")
    page.go_back()
    page.wait_for_function("listed.length == 1")
    assert (page.input_value("#search"), reader.text("#picture")) == ("c.png", first)

    (tmp_path / "other.html").write_text("elsewhere")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    assert (page.input_value("#search"), reader.column("output")) == ("c.png", ["good"])


def test_an_address_that_fits_no_longer_opens_the_page(show, folders):
    reader = show(evaluate("ref", "bad"))
    first = reader.text("#picture")
    reader.page.goto(f"{reader.page.url}#pair-99&scene=7&channel=4&x=a&method=9&sort=99&levels=3")
    reader.settle()
    assert (reader.text("#picture"), reader.text("#count")) == (first, "4 of 4")


def test_the_reference_appears_in_the_same_place_and_mode(show, noisy):
    ref = data.camera()
    dist = noisy(ref, 2)
    dist[200:230, 20:50] = 255
    reader = show(evaluate(ref, dist))
    place, before = reader.view(), reader.stage()
    reader.page.locator("#outputs").get_by_role("button", name="Reference").click()
    pixels, pane = reader.stage(), before.shape[1] // 2 - 2
    assert (reader.view(), reader.texts("#modes [aria-pressed=true]")) == (place, ["Side by side"])
    assert np.array_equal(pixels[:, -pane:], before[:, :pane])
    reader.press("f")
    assert reader.view() != place  # A wider pane meets the picture's edge.
    reader.press("s")
    assert reader.view() == place


def test_a_finger_on_the_small_map_scrolls_the_page(browser, tmp_path, noisy):
    evaluate(data.camera(), noisy(data.camera(), 9)).write_report(tmp_path / "page.html")
    reader = Reader(browser, 390).open(tmp_path / "page.html")
    page, overview, place = reader.page, reader.page.locator("#overview"), reader.view()
    overview.scroll_into_view_if_needed()
    page.screenshot()  # Touches are aimed by what is on the screen, so let the scroll be drawn.
    box, top = overview.bounding_box(), page.evaluate("scrollY")
    touch = page.context.new_cdp_session(page)
    for kind, rise in [("touchStart", 0), *(("touchMove", n) for n in (5, 30, 60))]:
        point = {"x": box["x"] + 9, "y": box["y"] + box["height"] - 9 - rise}
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})
    page.wait_for_function(f"scrollY > {top}")
    assert reader.view() == place
    overview.click(position={"x": 9, "y": box["height"] - 9})
    assert reader.view() != place
    reader.close()


def test_a_missing_tile_is_told_for_as_long_as_it_shows(show, noisy, tmp_path):
    ref = np.tile(data.camera()[:64], 3)
    reader = show(evaluate(ref, {"a": noisy(ref, 9), "b": noisy(ref, 2)}), "site")
    reader.settle()
    tile = Path("site", reader.page.evaluate("sceneSet.urls[slice.dist.tiles[0][4]]"))
    (tmp_path / tile).unlink()
    reader.page.reload()
    reader.settle()
    for key, is_told in (("a", True), ("1", False), ("2", True)):
        reader.press(key)
        reader.settle()
        assert (tile.name in reader.text("#problem")) == is_told


def test_places_are_those_of_the_file_whatever_was_cropped(show, grey):
    ref = np.stack([np.roll(grey, z, axis=1)[:64, :96] for z in range(28)])
    dist = ref.copy()
    dist[17] = 0
    reader = show(evaluate(ref, dist, crop=6))
    reader.press("a")
    reader.settle()
    assert reader.text("#shown").startswith("Plane 17. 84 × 52 pixels, centred on x 48, y 32.")
