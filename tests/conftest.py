import os
import re
from pathlib import Path

import browsing
import numpy as np
import pytest
from PIL import Image
from skimage import data
from typer.testing import CliRunner

from skimage_mulfr._cli import app

# JAX compiles each small operation, and PyTorch's idle threads would spin beside other workers.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--thorough"):
        lines = Path(__file__).with_name("thorough.txt").read_text().splitlines()
        slow = re.compile("|".join(line for line in lines if not line.startswith("#")))
        config.hook.pytest_deselected(items=[item for item in items if slow.match(item.name)])
        items[:] = [item for item in items if not slow.match(item.name)]


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="Also run those in thorough.txt.")
    parser.addoption(
        "--check-addresses",
        action="store_true",
        help="In tests/metric, check each load and store of compiled routines against its buffer.",
    )


@pytest.fixture(scope="session")
def photo():
    return np.ascontiguousarray(data.chelsea()[60:188, 100:260])


@pytest.fixture(scope="session")
def grey():
    return np.ascontiguousarray(data.camera()[80:208, 160:320])


@pytest.fixture(scope="session")
def noisy():
    def add_noise(image, sigma, seed=0):
        noise = np.random.default_rng(seed).normal(0, sigma, image.shape)
        return np.clip(np.rint(image + noise), 0, 255).astype(np.uint8)

    return add_noise


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Save a picture below an empty working folder."""
    monkeypatch.chdir(tmp_path)

    def write(name, pixels):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".npy":
            np.save(path, pixels)
        else:
            Image.fromarray(pixels).save(path)
        return path

    return write


@pytest.fixture
def folders(save, noisy):
    """Four scenes in ref/, lightly damaged in good/ and heavily in bad/."""
    for index, name in enumerate("abcd"):
        scene = data.camera()[100 + 40 * index :, 180:][:96, :96]
        save(f"ref/{name}.png", scene)
        save(f"good/{name}.png", noisy(scene, 2, index))
        save(f"bad/{name}.png", noisy(scene, 20, index))


@pytest.fixture
def cli():
    def invoke(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    return invoke


@pytest.fixture(scope="module")
def browser():
    yield from browsing.launch()


@pytest.fixture
def show(browser, tmp_path):
    """Write a run's report and open it."""
    reader = browsing.Reader(browser)

    def open_report(run, name="report.html"):
        run.write_report(tmp_path / name)
        return reader.open(tmp_path / name / ("" if "." in name else "index.html"))

    yield open_report
    reader.close()
