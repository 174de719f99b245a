"""Time the work around the score, as ratios from one run.

    python benchmarks/overheads.py [names] [channels] [report] [--photos FOLDER] [--cpu]

Without `--photos`, scikit-image's samples are enlarged, and then compress better than real ones.
"""

import argparse
import itertools
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from skimage import data

from skimage_mulfr import evaluate, structural_rp2
from skimage_mulfr._files.formats.read import read_image
from skimage_mulfr._files.pairing.folders import pair_paths

type Clock = Callable[[], float]


def least(clock: Clock, work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def names(root: Path, clock: Clock, photos: list[Image.Image]) -> Iterator[str]:
    """Outputs whose names have an ending that their references lack."""
    picture = ImageOps.fit(photos[0], (256, 256))

    def stem(length: int, number: int) -> str:
        words = "".join(f"lr{n}_Seed{n * 7}-" for n in range(length))
        return f"{words[: length // 2]}_{number}_{words[-length:]}"[:length]

    layouts = {f"3 names of {n}": [stem(n, i) for i in range(3)] for n in (54, 104, 208)}
    for count in (100, 1000):
        layouts[f"{count} subfolders"] = [f"{i}/{stem(54, i)}" for i in range(count)]
    for title, stems in layouts.items():
        folders = root / title / "ref", root / title / "dist"
        for name in stems:
            for path in (folders[0] / f"{name}.png", folders[1] / f"{name}_x4_SwinIR.png"):
                path.parent.mkdir(parents=True, exist_ok=True)
                picture.save(path, compress_level=1)
        assert len(pair_paths(*folders).pairs) == len(stems)
        pairing = least(clock, partial(pair_paths, *folders))
        files = list((root / title).rglob("*.png"))
        reading = least(clock, lambda: all(map(read_image, files)), 2)  # noqa: B023
        yield f"{title}: paired in {1e3 * pairing:.1f} ms, {pairing / reading:.2f} of the reading"


def channels(root: Path, clock: Clock, photos: list[Image.Image]) -> Iterator[str]:
    """Every call has another number of channels, so nothing but compiled code is remembered."""
    rng, extra = np.random.default_rng(0), itertools.count(0, 4)

    def first_call(call: Callable[..., Any], count: int) -> None:
        ref = rng.integers(0, 256, (32, 32, count + next(extra)), np.uint8)
        call(ref, ref // 8 * 8, channel_axis=-1)

    for call in (structural_rp2, evaluate):
        times, peaks = [], []
        for count in (400, 4000):
            times.append(least(clock, partial(first_call, call, count), 2))
            tracemalloc.start()
            first_call(call, count)
            peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
            tracemalloc.stop()
        yield (
            f"{call.__name__}, 400 and 4,000 channels: {times[0]:.2f} and {times[1]:.2f} s, "
            f"{times[1] / times[0]:.1f} times; {peaks[0]:.0f} and {peaks[1]:.0f} MiB, "
            f"{peaks[1] / peaks[0]:.1f} times"
        )


def report(root: Path, clock: Clock, photos: list[Image.Image]) -> Iterator[str]:
    """Eight references of 1920×1080, each with one JPEG."""
    for suffix in ("jpg", "png"):
        folders = root / f"{suffix}-ref", root / f"{suffix}-dist"
        for folder in folders:
            folder.mkdir()
        for number, photo in zip(range(8), itertools.cycle(photos)):
            picture = ImageOps.fit(photo, (1920, 1080), bleed=number / 100)
            picture.save(folders[0] / f"{number}.{suffix}", quality=95)
            picture.save(folders[1] / f"{number}.jpg", quality=50)
        scoring, run = least(clock, partial(evaluate, *folders)), evaluate(*folders)
        for form in (root / f"{suffix}.html", root / suffix):
            writing = least(clock, partial(run.write_report, form), 3)
            size = sum(path.stat().st_size for path in (form, *form.rglob("*")))
            yield (
                f"{suffix} references, {'a file' if form.suffix else 'a folder'} of "
                f"{size / 1e6:.0f} MB: {writing:.2f} s, {writing / scoring:.1f} times the scoring"
            )


def main() -> None:
    parts = {part.__name__: part for part in (names, channels, report)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", choices=list(parts))
    parser.add_argument("--photos", type=Path, help="a folder of photographs, 1080p or larger")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    options = parser.parse_args()
    if options.photos:
        photos = [Image.open(path).convert("RGB") for path in sorted(options.photos.iterdir())[:8]]
    else:
        photos = [Image.fromarray(f()) for f in (data.astronaut, data.coffee, data.chelsea)]
    clock = time.process_time if options.cpu else time.perf_counter
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory() as scratch:
            for line in parts[name](Path(scratch), clock, photos):
                print(line, flush=True)


if __name__ == "__main__":
    main()
