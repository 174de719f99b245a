import json
import multiprocessing
import signal
import threading
import weakref
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from skimage_mulfr import evaluate


def read(path):
    return np.asarray(Image.open(path))


def test_shared_reference_is_decoded_once(folders):
    seen = []
    evaluate("ref", ["good", "bad"], reader=lambda p: seen.append(p) or read(p), workers=4)
    assert Counter(seen) == Counter(Path().glob("*/*.png"))


def test_pairs_run_at_the_same_time(folders):
    together = threading.Barrier(2, timeout=30)

    def reader(path):
        if path.parent.name == "good":
            together.wait()
        return read(path)

    assert evaluate("ref", "good", reader=reader, workers=2).passed


def test_few_pictures_are_held_at_once(grey):
    alive, counts = weakref.WeakValueDictionary(), []

    def reader(path):
        alive[path] = picture = grey.copy()
        counts.append(len(alive))
        return picture

    pairs = [{"ref": f"r{i}", "dist": f"{method}{i}"} for method in "ab" for i in range(40)]
    assert len(evaluate(pairs=pairs, reader=reader, workers=2)) == 80
    assert max(counts) <= 8


def test_process_pool_gives_the_same_rows(folders):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        remote = evaluate("ref", ["good", "bad"], executor=pool)
        with pytest.warns(UserWarning, match="(?i)pickle|local object"):
            assert not evaluate("ref", "good", executor=pool, reader=lambda path: 0).passed
    assert remote.results == evaluate("ref", ["good", "bad"]).results


def test_dask_executor_gives_the_same_rows(folders):
    distributed = pytest.importorskip("distributed")
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1"}
    options |= dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    with distributed.Client(n_workers=1, **options) as client:
        remote = evaluate("ref", ["good", "bad"], executor=client.get_executor())
    assert remote.results == evaluate("ref", ["good", "bad"]).results


def test_executor_stays_open(grey):
    with ThreadPoolExecutor(1) as pool:
        evaluate(grey, grey, executor=pool)
        assert evaluate(grey, grey, executor=pool).passed


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_keeps_finished_rows(folders, cli, monkeypatch):
    from skimage_mulfr._evaluate.run import load

    released, real = threading.Event(), load.read_image

    def interrupted_at_c(path, **options):
        if path == Path("ref/c.png"):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            released.wait(30)
        return real(path, **options)

    monkeypatch.setattr(load, "read_image", interrupted_at_c)
    # A shell starts its background jobs with the signal ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        result = cli("compare", "ref", "good", "--workers", 1, "-o", "out.json")
    finally:
        released.set()
        signal.signal(signal.SIGINT, handler)
    document = json.loads(Path("out.json").read_text())
    assert result.exit_code == 130
    assert [Path(row["dist"]).name for row in document["results"]] == ["a.png", "b.png"]
    assert not document["summary"]["passed"]
    assert "Interrupted with 2 of 4" in result.stderr
