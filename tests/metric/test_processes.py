"""Threads, fork, and the cache of compiled code."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import plain
import pytest

import skimage_mulfr
from skimage_mulfr import structural_rp2

SCORE = """
import skimage_mulfr
from skimage.data import camera
print(skimage_mulfr.__file__, round(skimage_mulfr.structural_rp2(camera(), camera() // 2), 6))
"""


def run(code, cwd=None, **environment):
    inherited = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=cwd, env=inherited | environment, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode()


def large_score(dtype="u1", workers=None):
    ref = np.random.default_rng(0).integers(0, 256, (1500, 1500)).astype(dtype)
    return structural_rp2(ref, plain.posterize(ref), data_range=255, workers=workers)


@pytest.mark.parametrize("dtype", ["u1", "f4", ">u2"])
def test_workers_change_no_bit(dtype):
    assert len({large_score(dtype, workers) for workers in (None, 1, 2, 7)}) == 1


def test_many_threads_at_once():
    dtypes = ["u1", "f4", ">u2", "i4"] * 8
    with ThreadPoolExecutor(16) as pool:
        scores = list(pool.map(large_score, dtypes))
    assert scores == [large_score(dtype) for dtype in dtypes[:4]] * 8


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_after_fork():
    expected = large_score()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(large_score, ["u1"] * 4).get(60) == [expected] * 4


def test_while_the_interpreter_shuts_down():
    code = """
import atexit, numpy as np
from skimage_mulfr import structural_rp2
image = np.arange(4e6).reshape(2000, 2000).astype("f4")
atexit.register(lambda: print(structural_rp2(image, image, data_range=4e6)))
"""
    assert run(code) == "1.0\n"


def test_a_second_process_loads_the_cache(tmp_path):
    options = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_DEBUG_CACHE": "1"}
    first, second = run(SCORE, **options), run(SCORE, **options)
    assert second.count("data loaded") == first.count("data saved") > 0
    assert "saved" not in second
    assert second.endswith(" 0.984853\n")


def test_with_nowhere_to_write_a_cache(tmp_path):
    source, package = Path(skimage_mulfr.__file__).parent, tmp_path / "skimage_mulfr"
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in a folder's place stops even root, whom permissions do not.
    blocker = package / "_backends" / "simd" / "__pycache__"
    blocker.touch()
    output = run(SCORE, tmp_path, HOME=str(blocker), XDG_CACHE_HOME=str(blocker))
    assert output.endswith(f"{tmp_path.name}{os.sep}skimage_mulfr{os.sep}__init__.py 0.984853\n")
    assert not list(tmp_path.rglob("*.nbi"))
