"""Renew docs/report.png, from the root of the repository. Needs Playwright and Chromium.

python benchmarks/report_picture.py
"""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from skimage_mulfr import evaluate


def main() -> None:
    run = evaluate("data/original", ["data/jpeg-q20", "data/jpeg-q75"], fail_under={"psnr": 30})
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        run.write_report(path := Path(scratch, "report.html"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1180, "height": 640})
        page.goto(path.as_uri())
        page.wait_for_selector("#stage[aria-busy=false]")
        height = page.locator("#list").evaluate("list => list.offsetTop") - 2
        clip = {"x": 0, "y": 0, "width": 1180, "height": height}
        page.screenshot(path="docs/report.png", full_page=True, clip=clip)


if __name__ == "__main__":
    main()
