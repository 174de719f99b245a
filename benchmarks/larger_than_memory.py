"""Score two 4 GiB Zarr arrays, and print the time and each process's peak memory.

    python benchmarks/larger_than_memory.py [--side 65536]

At the full size, it needs Linux, 10 GiB of temporary disk, and 9 GiB of memory for the score to
compare with.
"""

import argparse
import os
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from command_speed import run as run_command
from distributed import Client, LocalCluster
from suite.cases import Case

from skimage_mulfr import rp2_details, structural_rp2

# Neither side is a multiple of the window.
CHUNKS = (4099, 4003)


def peak_mib() -> int:
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) // 1024


def write(side: int, paths: list[str]) -> None:
    for path, band in zip(paths, Case((CHUNKS[0], side)).pair(), strict=True):
        array = zarr.create_array(path, shape=(side, side), chunks=CHUNKS, dtype="uint8")
        for top in range(0, side, CHUNKS[0]):
            array[top : top + CHUNKS[0]] = np.roll(band, top, axis=1)[: side - top]


def in_memory(paths: list[str]) -> tuple[float, list[int]]:
    return structural_rp2(*(zarr.open_array(path)[...] for path in paths)), [peak_mib()]


def threads(paths: list[str]) -> tuple[float, list[int]]:
    return structural_rp2(*map(zarr.open_array, paths)), [peak_mib()]


def threads_with_interval(paths: list[str]) -> tuple[float, list[int]]:
    details = rp2_details(*map(zarr.open_array, paths))
    details.confidence_interval()
    return details.score, [peak_mib()]


def cluster(paths: list[str], stop_after: float | None = None) -> tuple[float, list[int]]:
    options: dict[str, Any] = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(host="127.0.0.1", **options) as local, Client(local) as client:
        before = set(client.run(os.getpid).values())
        if stop_after:
            threading.Timer(stop_after, os.kill, (min(before), signal.SIGKILL)).start()
        score = structural_rp2(*map(zarr.open_array, paths))
        if stop_after and set(client.run(os.getpid).values()) == before:
            raise RuntimeError("The score was done before the worker was stopped.")
        return score, [peak_mib(), *client.run(peak_mib).values()]


def cluster_losing_a_worker(paths: list[str]) -> tuple[float, list[int]]:
    return cluster(paths, stop_after=4)


def in_a_new_process(func: Any, paths: list[str]) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(func, paths).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--side", type=int, default=65536)
    side = parser.parse_args().side
    with tempfile.TemporaryDirectory() as scratch:
        paths = [f"{scratch}/{name}.zarr" for name in ("ref", "dist")]
        in_a_new_process(partial(write, side), paths)
        print("| run | time | peak MiB of each process | difference in score |\n|---|---|---|---|")
        expected, times = None, {}
        for run in (in_memory, threads, threads_with_interval, cluster, cluster_losing_a_worker):
            start = time.perf_counter()
            score, peaks = in_a_new_process(run, paths)
            seconds, expected = time.perf_counter() - start, expected or score
            times[run] = seconds
            cells = [run.__name__.replace("_", " "), f"{seconds:.0f} s", str(peaks)[1:-1]]
            print(f"| {' | '.join(cells)} | {abs(score - expected):.0e} |", flush=True)
        seconds, peak = run_command([sys.executable, "-m", "skimage_mulfr", "compare", *paths])
        print(f"| the command | {seconds:.0f} s | {peak:.0f} | |")
        print(f"\nThe command takes {seconds / times[threads]:.2f} times the score on threads.")


if __name__ == "__main__":
    main()
