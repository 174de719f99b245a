"""The checks, a failure's cause, aligning and the learned score, through each interface."""

import subprocess
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar

import numpy as np

from skimage_mulfr import evaluate, rp2_details, structural_rp2

from .cases import HD, Call, Case

SIZES = {"128×192": (128, 192), "1080p": HD}
# The function neither names causes nor aligns.
JOBS = [
    *(f"{job}, function" for job in ("score", "checks", "learned")),
    *(f"{job}, evaluate" for job in ("checks", "cause", "align", "learned")),
    *(f"{job}, command" for job in ("checks", "cause", "align", "learned")),
]


def job_call(name: str, size: str, folder: Path) -> Call:
    """Return one of `JOBS` for an RGB pair. For a cause and for aligning, the output is moved."""
    job, interface = name.split(", ")
    ref, dist = Case((*SIZES[size], 3), channel_axis=-1).pair()
    dist = np.roll(dist, (2, -3), (0, 1)) if job in ("cause", "align") else dist
    features = "learned" if job == "learned" else "perceptual"
    if interface == "function" and job == "checks":
        return lambda: rp2_details(ref, dist, features=features, channel_axis=-1).worst_region
    if interface == "function":
        return partial(structural_rp2, ref, dist, features=features, channel_axis=-1)
    limit = 0.999 if job == "cause" else 0.1
    if interface == "evaluate":
        options = {"features": features, "fail_under": limit, "align": job == "align"}
        return partial(evaluate, ref, dist, channel_axis=-1, **options)
    paths = [folder / f"{job}-{role}.npy" for role in ("ref", "dist")]
    for path, image in zip(paths, (ref, dist), strict=True):
        np.save(path, image)
    flags = f"--channel-axis -1 --features {features} --fail-under {limit}".split()
    command = [sys.executable, "-m", "skimage_mulfr", "compare", *paths, *flags]

    def run() -> None:
        done = subprocess.run(command + ["--align"] * (job == "align"), capture_output=True)
        if done.returncode != (job == "cause"):
            raise RuntimeError(done.stderr.decode())

    return run


class Jobs:
    params: ClassVar = [list(SIZES), JOBS]
    param_names: ClassVar = ["RGB input", "job"]

    def setup(self, size: str, name: str) -> None:
        if "learned" in name and not find_spec("torch"):
            raise NotImplementedError("PyTorch is not installed.")
        self.scratch = tempfile.TemporaryDirectory()
        self.call = job_call(name, size, Path(self.scratch.name))
        if "command" not in name:
            self.call()

    def teardown(self, size: str, name: str) -> None:
        self.scratch.cleanup()

    def time_job(self, size: str, name: str) -> None:
        self.call()
