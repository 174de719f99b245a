"""A report in a browser, read the way that a person sees it: from screenshots."""

import io
import os
import shutil

import numpy as np
import pytest
from PIL import Image


def missing(tool):
    """Skip, except in CI, where a skip would pass unseen."""
    (pytest.fail if "CI" in os.environ else pytest.skip)(f"{tool} is not installed")


def launch():
    try:
        import playwright.sync_api as api
    except ImportError:
        missing("Playwright")
    names = ("chromium", "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, names)), None) or missing("Chromium")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


class Reader:
    """One tab, which notes dialogs, errors of scripts, and every file that is asked for."""

    def __init__(self, browser, width=1280, scheme="light"):
        size = {"width": width, "height": 657}
        self.page = browser.new_page(viewport=size, color_scheme=scheme, has_touch=width < 600)
        self.page.set_default_timeout(10_000)
        self.troubles, self.requests = [], []
        self.page.on("dialog", lambda d: (self.troubles.append(d.message), d.dismiss()))
        self.page.on("pageerror", lambda error: self.troubles.append(error))
        self.page.on("request", lambda r: r.url.startswith("data:") or self.requests.append(r.url))

    def open(self, path):
        self.requests.clear()
        self.page.goto(path.resolve().as_uri())
        return self

    def close(self):
        self.page.context.close()
        assert self.troubles == []
        assert all(url.startswith("file://") for url in self.requests)

    def text(self, selector):
        return self.page.locator(selector).inner_text()

    def texts(self, selector):
        return self.page.locator(selector).all_inner_texts()

    def styles(self, selector, key):
        return self.page.locator(selector).evaluate_all(
            "(all, key) => all.map(e => getComputedStyle(e)[key])", key
        )

    def column(self, title):
        index = self.page.locator("#pairs th").all_text_contents().index(title)
        return self.page.locator(f"#pairs td:nth-child({index + 1})").all_text_contents()

    def press(self, keys):
        for key in keys:
            self.page.keyboard.press(key)

    def settle(self):
        self.page.wait_for_selector("#stage[aria-busy=false]")

    def stage(self):
        """Return the stage as the screen shows it, less the ring of the keyboard's focus."""
        self.settle()
        self.page.locator("#stage").scroll_into_view_if_needed()
        box = {k: round(v) for k, v in self.page.locator("#stage").bounding_box().items()}
        return np.asarray(Image.open(io.BytesIO(self.page.screenshot(clip=box))).convert("RGB"))

    def view(self):
        """Return x, y and scale."""
        self.settle()
        return self.page.evaluate("[view.x, view.y, view.scale]")

    def middle(self, side=40):
        """Return the pixels at the middle of the stage, and their place in the picture."""
        (x, y, scale), pixels = self.view(), self.stage()
        size = pixels.shape[:2]
        top, left = (np.floor(n / 2 - at * scale + 0.5) for n, at in zip(size, (y, x), strict=True))
        row, column = int(y) - side // 2, int(x) - side // 2
        top, left, span = int(top + row * scale), int(left + column * scale), int(side * scale)
        place = np.s_[row : row + side, column : column + side]
        return pixels[top : top + span, left : left + span], place

    def shows(self, picture):
        """Return whether the stage's middle has exactly the pixels of `picture`, unsmoothed."""
        pixels, place = self.middle()
        scale = len(pixels) // 40
        expected = np.atleast_3d(picture)[place].repeat(scale, 0).repeat(scale, 1)
        return pixels.shape[:2] == expected.shape[:2] and bool((pixels == expected).all())
