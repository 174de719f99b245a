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
from numba.core.codegen import get_host_cpu_features

import skimage_mulfr
from skimage_mulfr import structural_rp2

UNSET = ("NUMBA_CACHE_DIR", "OMP_NUM_THREADS", "LOKY_MAX_CPU_COUNT")
COMPILING = "skimage-mulfr: compiling for this machine, once."
# Prints the package's place, the score, and whether anything had to be compiled.
SCORE = """
import numba.core.event, numpy as np, skimage_mulfr
ref = np.random.default_rng(0).integers(0, 256, (64, 64), "u1")
with numba.core.event.install_recorder("numba:run_pass") as passes:
    score = skimage_mulfr.structural_rp2(ref, ref // 2)
print(skimage_mulfr.__file__, score, bool(passes.buffer), sep="\\n")
"""
# Writing fails past the first bytes of a file, as on a disk that fills up.
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"


def run(code, cwd=None, **environment):
    inherited = {k: v for k, v in os.environ.items() if k not in UNSET}
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=cwd, env=inherited | environment, capture_output=True)
    assert (done.returncode, done.stderr.decode().replace(COMPILING, "").strip()) == (0, "")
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


def test_a_small_call_does_not_count_cores():
    assert run(f"{SCORE}import sys; print('loky' in sys.modules)").endswith("\nFalse\n")


# A machine of 64 cores, whose container has the quota in QUOTA.
THREADS = """
import builtins, io, os, threading, time
import numpy as np
os.cpu_count, os.sched_getaffinity = lambda: 64, lambda pid: set(range(64))
quota, exists, real_open = "/sys/fs/cgroup/cpu.max", os.path.exists, open
os.path.exists = lambda path: path == quota or exists(path)
builtins.open = lambda path, *args, **options: (
    io.StringIO(os.environ["QUOTA"]) if path == quota else real_open(path, *args, **options)
)
from skimage_mulfr import evaluate
from skimage_mulfr._backends.simd.threads import thread_count
readers, image = set(), np.random.default_rng(0).integers(0, 256, (32, 32), "u1")
def reader(path):
    readers.add(threading.get_ident())
    time.sleep(0.05)
    return image
evaluate(pairs=[{"ref": f"r{i}", "dist": f"d{i}"} for i in range(8)], reader=reader)
print(len(readers), thread_count(None, 100), thread_count(5, 100))
"""


@pytest.mark.parametrize(
    ("quota", "omp", "expected"),
    [
        ("150000 100000", "", "2 2 2"),
        ("max 100000", "3,1", "3 3 5"),
        ("400000 100000", "1", "1 1 4"),
    ],
)
def test_quota_and_omp_limit_pairs_and_threads(quota, omp, expected):
    environment = {"QUOTA": quota} | ({"OMP_NUM_THREADS": omp} if omp else {})
    assert run(THREADS, **environment).strip() == expected


def small_score():
    ref = np.random.default_rng(0).integers(0, 256, (64, 64), "u1")
    return structural_rp2(ref, ref // 2)


def compiles(cache, first=""):
    """Check the score of a new process, and return whether it had to compile."""
    _, score, compiled = run(first + SCORE, NUMBA_CACHE_DIR=str(cache)).splitlines()
    assert float(score) == small_score()
    return compiled == "True"


@pytest.fixture(scope="module")
def warm_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    assert compiles(folder)
    return folder


@pytest.fixture
def cached_files(warm_cache, tmp_path):
    """The files of a copy of the cache in `tmp_path`, from the quickest to compile."""
    shutil.copytree(warm_cache, tmp_path, dirs_exist_ok=True)
    return sorted(tmp_path.rglob("*.nbc"), key=lambda path: path.stat().st_size)


def test_a_second_process_loads_the_cache(warm_cache):
    assert not compiles(warm_cache)


def test_only_a_first_run_says_that_it_compiles(tmp_path):
    command, environment = [sys.executable, "-c", SCORE], {"NUMBA_CACHE_DIR": str(tmp_path)}
    for expected in (COMPILING, ""):
        done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
        assert done.stderr.strip() == expected


def zero_machine_code(content):
    """The file still unpickles, and the object file in it keeps its header."""
    start = max(content.find(b"\x7fELF"), 0) + 64
    return content[:start] + bytes(256) + content[start + 256 :]


def test_a_broken_cache_is_compiled_again_and_heals(cached_files, tmp_path):
    breakages = [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: bytes(len(content)),
        lambda content: cached_files[-1].read_bytes(),
        zero_machine_code,
    ]
    broken = dict(zip([*cached_files[:4], cached_files[-1]], breakages, strict=True))
    for path, damage in broken.items():
        path.write_bytes(damage(path.read_bytes()))
    before = {path: path.read_bytes() for path in cached_files}
    assert compiles(tmp_path)
    assert {path for path in cached_files if path.read_bytes() != before[path]} == set(broken)
    assert not compiles(tmp_path)


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_full_disk_under_the_cache(cached_files, tmp_path):
    cached_files[0].unlink()
    assert compiles(tmp_path, f"import sys; sys.dont_write_bytecode = True; {FULL_DISK}")
    assert cached_files[0].stat().st_size == 100
    assert compiles(tmp_path)
    assert not compiles(tmp_path)


def test_with_nowhere_to_write_a_cache(tmp_path):
    source, package = Path(skimage_mulfr.__file__).parent, tmp_path / "skimage_mulfr"
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in a folder's place stops even root, whom permissions do not.
    blocker = package / "_backends" / "simd" / "__pycache__"
    blocker.touch()
    output = run(SCORE, tmp_path, HOME=str(blocker), XDG_CACHE_HOME=str(blocker))
    assert output.splitlines() == [str(package / "__init__.py"), str(small_score()), "True"]
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.parametrize("features", ["", "+avx2,+fma"], ids=["generic", "AVX2"])
def test_a_plainer_processor_gives_the_same_scores(features, capsys):
    if features and "+avx2" not in get_host_cpu_features():
        pytest.skip("This processor has no AVX2.")
    code = """
from functools import partial
from skimage import data
from skimage_mulfr import structural_rp2
ref = data.chelsea()
score = partial(structural_rp2, data_range=255, channel_axis=-1)
dist = ref // 32 * 32
print(score(ref, dist), score(ref, dist, 8, "perceptual"), score(ref, dist, mask=ref[..., 0] > 99))
print(score(ref.astype("f4"), dist.astype("f4"), 7))
"""
    exec(code, {})
    expected = list(map(float, capsys.readouterr().out.split()))
    found = run(code, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES=features)
    assert list(map(float, found.split())) == pytest.approx(expected, abs=1e-7)
