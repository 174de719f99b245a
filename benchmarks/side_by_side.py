"""Print the tables of docs/speed.md. Within a row, the calls take turns in one process.

    python benchmarks/side_by_side.py [peers] [cliffs] [uses] [growth] [start] [training] [jobs]

The last two need PyTorch, and "training" pytorch-msssim.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from skimage.metrics import structural_similarity
from suite import jobs
from suite.cases import CASES, HD, PEERS, UHD, Case, ours, race
from suite.score import extra_mib
from suite.variants import libraries, uses, variants

from skimage_mulfr import structural_rp2

HD_RGB = Case((*HD, 3), channel_axis=-1)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def ms(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 2 else 1 if ratio < 20 else 0}f}×"


def show_peers() -> None:
    def row(name: str, case: Case, **options: str) -> list[str]:
        pair = case.pair()
        calls = {peer: call for peer, make in PEERS.items() if (call := make(case, *pair))}
        seconds = race(calls | {"ours": (own := partial(ours(case, *pair), **options))})
        ratios = [times(seconds[p] / seconds["ours"]) if p in calls else "–" for p in PEERS]
        return [name, ms(seconds["ours"]), *ratios, f"{extra_mib(own):.1f} MiB"]

    rows = [row(*item) for item in CASES.items()]
    rows.append(row("4K uint8 RGB, preset", CASES["4K uint8 RGB"], features="perceptual"))
    table(["input", "time", *PEERS, "extra memory"], rows)


def _relative(title: str, timed: dict[str, dict[str, float]]) -> None:
    def cell(seconds: dict[str, float], name: str) -> str:
        if name == "plain":
            return ms(seconds[name])
        return times(seconds[name] / seconds["plain"]) if name in seconds else "–"

    names = dict.fromkeys(name for seconds in timed.values() for name in seconds)
    table([title, *timed], ([n, *(cell(each, n) for each in timed.values())] for n in names))


def show_cliffs() -> None:
    cases = {name: case for name, case in CASES.items() if name.startswith(("4K", "1080p"))}
    _relative("variant", {name: race(variants(case), 3, 0.03) for name, case in cases.items()})


def show_uses() -> None:
    cases = {"100×130 grey": Case((100, 130)), "1080p grey": Case(HD), "1080p RGB": HD_RGB}
    timed = {}
    for name, case in (cases | {"4K grey": Case(UHD)}).items():
        timed[name] = race(
            uses(case) | libraries(case) | {"filling a map": partial(np.full, case.shape, 1.0)}
        )
    _relative("use", timed)


def show_growth() -> None:
    def row(dtype: str, rows: int) -> list[str]:
        small = Case((rows, 8000), dtype)
        pair = small.pair()
        large = ours(small, *(np.tile(image, (5, 2)) for image in pair))
        seconds = race({"small": ours(small, *pair), "large": large})
        ratio = times(seconds["large"] / seconds["small"])
        return [f"{rows}×8000 {dtype}", ms(seconds["small"]), ratio, f"{extra_mib(large):.1f} MiB"]

    header = ["input", "time", "ten times the pixels", "their extra memory"]
    table(header, [row("uint8", 8000), row("float32", 4000)])


def show_start() -> None:
    def python(*arguments: str, **environment: str) -> None:
        command = [sys.executable, *arguments]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)

    def first_ever() -> None:
        with tempfile.TemporaryDirectory() as empty:
            compare(NUMBA_CACHE_DIR=empty)

    files = "data/original/cat.png", "data/jpeg-q20/cat.jpg"
    script = (
        "from skimage import io; from skimage.metrics import structural_similarity; "
        f"print(structural_similarity(*map(io.imread, {files}), channel_axis=-1))"
    )
    compare = partial(python, "-m", "skimage_mulfr", "compare", *files)
    calls = {"a scikit-image script": partial(python, "-c", script), "the command": compare}
    seconds = race(calls | {"the command, with an empty cache": first_ever}, rounds=3)
    peer = seconds["a scikit-image script"]
    rows = ([name, ms(value), times(value / peer)] for name, value in seconds.items())
    table(["the README's first pair", "time", "relative"], rows)


def show_jobs() -> None:
    timed = {}
    for size in jobs.SIZES:
        with tempfile.TemporaryDirectory() as folder:
            calls = {name: jobs.job_call(name, size, Path(folder)) for name in jobs.JOBS}
            timed[size] = race(calls, rounds=2)
    table(["job", *timed], ([n, *(ms(each[n]) for each in timed.values())] for n in jobs.JOBS))


def show_training() -> None:
    import pytorch_msssim
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    shape = (16, 3, *(HD if device == "cuda" else (256, 256)))
    target = torch.rand(shape, device=device)
    output = (target + 0.05 * torch.randn_like(target)).requires_grad_()
    score = partial(structural_rp2, target, output, data_range=1, batch_axis=0, channel_axis=1)
    losses = {
        "peer": lambda: pytorch_msssim.ssim(target, output, data_range=1),
        "default": score,
        "perceptual": partial(score, features="perceptual"),
        "tensor operations (`full=True`)": lambda: score(full=True)[0],
    }

    def step(name: str) -> float:
        # Reading a number back waits for the device.
        return torch.autograd.grad(losses[name]().mean(), output)[0][0, 0, 0, 0].item()

    seconds = race({name: partial(step, name) for name in losses})
    peer = seconds.pop("peer")
    rows = ([name, ms(value), times(peer / value)] for name, value in seconds.items())
    table([f"{'×'.join(map(str, shape))} float32, {device}", "time", "pytorch-msssim"], rows)

    def gradient_row(name: str, case: Case) -> list[str]:
        pair, options = case.pair(), case.options | {"gradient": True}
        functions = (structural_rp2, structural_similarity)
        own, other = race({f.__name__: partial(f, *pair, **options) for f in functions}).values()
        return [name, ms(own), times(other / own)]

    cases = {"uint8 grey": Case(HD), "float32 grey": Case(HD, "float32"), "uint8 RGB": HD_RGB}
    table(
        ["`gradient=True`, 1080p", "time", "scikit-image"], map(gradient_row, cases, cases.values())
    )


SECTIONS = {
    "peers": show_peers,
    "cliffs": show_cliffs,
    "uses": show_uses,
    "growth": show_growth,
    "start": show_start,
    "training": show_training,
    "jobs": show_jobs,
}

if __name__ == "__main__":
    if set(sys.argv[1:]) - set(SECTIONS):
        sys.exit(__doc__)
    for section in sys.argv[1:] or [name for name in SECTIONS if name not in ("training", "jobs")]:
        SECTIONS[section]()
