"""Time the learned score on the CPU beside DISTS at its usual size, and measure its memory.

    python benchmarks/learned_speed.py

It needs Linux, the extra `learned`, and the packages that deep_metrics.py names.
"""

import re
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import damages
import deep_metrics
import numpy as np
import torch
from damages import Picture
from PIL import Image
from skimage import data

from skimage_mulfr import structural_rp2

ROUNDS = 7


def learned(ref: Picture, dist: Picture) -> None:
    structural_rp2(ref, dist, features="learned", channel_axis=-1)


def dists(ref: Picture, dist: Picture) -> None:
    with torch.no_grad():
        # As its script has them. With channels last it would not run as its users run it.
        both = (deep_metrics.at_usual_size(torch.from_numpy(each)) for each in (ref, dist))
        deep_metrics.dists(*(each.contiguous() for each in both))


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def extra_memory(score: Callable[[Picture, Picture], None], ref: Picture, dist: Picture) -> float:
    Path("/proc/self/clear_refs").write_text("5")  # It resets the peak.
    before = megabytes("VmRSS")
    score(ref, dist)
    return megabytes("VmHWM") - before


def main() -> None:
    print(f"{torch.get_num_threads()} threads")
    learned(data.astronaut()[:32, :32], data.astronaut()[:32, :32])
    for size in ((3840, 2160), (256, 256)):
        ref = np.array(Image.fromarray(data.astronaut()).resize(size, Image.Resampling.LANCZOS))
        dist, seconds = damages.jpeg(ref, 30), defaultdict(list)
        memory = extra_memory(learned, ref, dist)
        for turn in range(ROUNDS):
            # A new reference, so that the first of the two calls finds nothing remembered.
            ref = np.roll(ref, turn + 1, axis=1)
            for name, score in (("DISTS", dists), ("learned", learned), ("same ref", learned)):
                start = time.perf_counter()
                score(ref, dist)
                seconds[name].append(time.perf_counter() - start)
        times = {name: 1000 * np.median(each) for name, each in seconds.items()}
        cells = [f"{name} {ms:.0f} ms ({times['DISTS'] / ms:.1f}×)" for name, ms in times.items()]
        print(f"{size[0]}×{size[1]}: {', '.join(cells)}; {memory:.0f} MB extra")


if __name__ == "__main__":
    main()
