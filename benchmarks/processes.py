"""Time the command beside other metrics' commands, as whole processes that take turns.

    python benchmarks/processes.py FOLDER_OF_PHOTOGRAPHS

It needs `ffmpeg` with libx264, and libjxl's `butteraugli_main`. Let Python keep its bytecode, as
it does for an installed package.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image
from suite.cases import race

COMPARE = [sys.executable, "-m", "skimage_mulfr", "compare"]
FFMPEG = ["ffmpeg", "-v", "error"]
# Few builds of `ffmpeg` have libvmaf, but PyAV's libraries do.
VMAF = """
import av, os, sys
streams = [av.open(path).streams.video[0] for path in sys.argv[1:]]
graph = av.filter.Graph()
sources = [graph.add_buffer(template=stream) for stream in streams]
vmaf, sink = graph.add("libvmaf", f"n_threads={os.cpu_count()}"), graph.add("buffersink")
for number, (stream, source) in enumerate(zip(streams, sources)):
    stream.codec_context.thread_type = "AUTO"
    source.link_to(vmaf, 0, number)
vmaf.link_to(sink)
graph.configure()
for frames in zip(*(stream.container.decode(stream) for stream in streams)):
    for source, frame in zip(sources, frames):
        source.push(frame)
    sink.pull()
del graph
"""


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def show(title: str, seconds: dict[str, float]) -> None:
    ours = next(iter(seconds.values()))
    print(f"\n| {title} | seconds | the command is so many times as fast |\n|---|---|---|")
    for name, value in seconds.items():
        print(f"| {name} | {value:.2f} | {value / ours:.2f}× |", flush=True)


def photographs(paths: list[Path], scratch: Path) -> None:
    folders = [scratch / name for name in ("ref", "dist")]
    for folder in folders:
        folder.mkdir()
    pairs = [(folders[0] / f"{p.stem}.png", folders[1] / f"{p.stem}.jpg") for p in paths]
    for path, (ref, dist) in zip(paths, pairs, strict=True):
        image = Image.open(path).convert("RGB")
        image.thumbnail((1920, 1920))
        image.save(ref)
        image.save(dist, quality=75)

    def butteraugli() -> None:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda pair: run("butteraugli_main", *pair), pairs))

    calls = {"the command": lambda: run(*COMPARE, *folders), "Butteraugli": butteraugli}
    show(f"{len(paths)} photographs, 1920 wide", race(calls, rounds=2))


def video(path: Path, scratch: Path) -> None:
    ref, dist = scratch / "ref.mp4", scratch / "dist.mp4"
    pan = "scale=2880:1620,loop=299:1,crop=1920:1080:3*n:n,format=yuv420p"
    run(*FFMPEG, "-i", path, "-vf", pan, "-preset", "veryfast", "-crf", 18, ref)
    run(*FFMPEG, "-i", ref, "-preset", "veryfast", "-crf", 28, dist)
    calls = {
        "the command": lambda: run(*COMPARE, ref, dist),
        "the command, `--luma`": lambda: run(*COMPARE, ref, dist, "--luma"),
        "FFmpeg's `ssim`": lambda: run(
            *FFMPEG, "-i", dist, "-i", ref, "-lavfi", "ssim", "-f", "null", "-"
        ),
        "libvmaf": lambda: run(sys.executable, "-c", VMAF, dist, ref),
    }
    show("300 frames of 1080p H.264", race(calls, rounds=3))


if __name__ == "__main__":
    files = sorted(Path(sys.argv[1]).iterdir())
    with tempfile.TemporaryDirectory() as temporary:
        video(files[0], Path(temporary))
        photographs(files[:8], Path(temporary))
