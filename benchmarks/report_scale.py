"""Time the report of many pairs in a browser, and measure the memory that writing it takes.

    python benchmarks/report_scale.py [--pairs 20000] [--repeats 5] [--memory]

Four JPEG settings are scored on 64×64 crops of a photograph, and a tenth of the pairs fail. Both
forms of the report are opened from file://. Needs Playwright and Chromium.
"""

import argparse
import shutil
import statistics
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright
from skimage import data

from skimage_mulfr import evaluate

QUALITIES = (10, 30, 60, 90)
FORMS = {"page.html": "page.html", "folder": "folder/index.html"}

# Each returns the milliseconds until the browser has drawn what it asks for.
USABLE = """async () => {
  while (!document.querySelector("#viewer:has([aria-busy=false]) #locator:not([hidden])"))
    await new Promise(requestAnimationFrame);
  return performance.now();
}"""
AFTER = """async () => {
  const start = performance.now();
  %s;
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""
SEARCH = AFTER % "search.value = '12'; search.dispatchEvent(new Event('input'))"
SORT = AFTER % "search.value = ''; document.querySelector('#pairs th.number').click()"


def score(root: Path, pairs: int):
    photo, rng = data.astronaut(), np.random.default_rng(0)
    methods = [root / f"jpeg-q{quality}" for quality in QUALITIES]
    for folder in (root / "ref", *methods):
        folder.mkdir()
    for number in range(pairs // len(QUALITIES)):
        top, left = rng.integers(0, 448, 2)
        crop = Image.fromarray(photo[top : top + 64, left : left + 64])
        crop.save(root / f"ref/{number}.png", compress_level=1)
        for folder, quality in zip(methods, QUALITIES, strict=True):
            crop.save(folder / f"{number}.jpg", quality=quality)
    return evaluate(root / "ref", methods, fail_under={"psnr": 26})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pairs", type=int, default=20_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--memory", action="store_true", help="trace allocations, which is slow")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        root = Path(scratch)
        run = score(root, options.pairs)
        print(f"{len(run):,} pairs, {len(run.summary['failures']):,} failed")
        # Loads the modules and fonts, which are no cost of the pairs.
        evaluate(root / "ref/0.png", root / "jpeg-q10/0.jpg").write_report(root / "first.html")
        names = ("chromium", "chromium-browser", "google-chrome")
        executable = next(filter(None, map(shutil.which, names)), None)
        browser = playwright.chromium.launch(executable_path=executable)
        for form, page in FORMS.items():
            if options.memory:
                tracemalloc.start()
            start = time.perf_counter()
            run.write_report(root / form)
            cost = f"written in {time.perf_counter() - start:.1f} s"
            if options.memory:
                cost = f"peak {tracemalloc.get_traced_memory()[1] / 2**20:.1f} MiB"
                tracemalloc.stop()
            times = []
            for _ in range(options.repeats):
                tab = browser.new_page(viewport={"width": 1280, "height": 800})
                tab.goto((root / page).as_uri(), wait_until="commit")
                times.append([tab.evaluate(script) for script in (USABLE, SEARCH, SORT)])
                elements = tab.locator("*").count()
                tab.close()
            usable, search, sort = map(statistics.median, zip(*times, strict=True))
            print(
                f"{form}: {cost}; page {(root / page).stat().st_size / 1e6:.1f} MB, "
                f"{elements:,} elements; usable in {usable:.0f} ms, search {search:.0f} ms, "
                f"sort {sort:.0f} ms"
            )


if __name__ == "__main__":
    main()
