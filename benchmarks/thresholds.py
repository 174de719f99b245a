"""Print the scores of ordinary coding and of broken outputs, from which to choose a threshold.

python benchmarks/thresholds.py FOLDER [FOLDER ...] [--video]

Each folder of photographs gets a table. `--video` adds clips that FFmpeg makes from the last one.
"""

import argparse
import subprocess
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
from photographs import encode, read_folder
from PIL import Image

from skimage_mulfr import evaluate

LIMIT = 0.95


def jpeg_xl(photo: np.ndarray) -> np.ndarray:
    return imagecodecs.jpegxl_decode(imagecodecs.jpegxl_encode(photo, distance=2, effort=5))


def avif(photo: np.ndarray) -> np.ndarray:
    coded = imagecodecs.avif_encode(photo, level=60, speed=9, pixelformat="yuv420")
    return imagecodecs.avif_decode(coded)


def hole(photo: np.ndarray, side: int) -> np.ndarray:
    """A black square, on an ordinary JPEG, where the picture is as bright as its median."""
    copy, lattice = encode(photo, "JPEG", 75).copy(), photo[:-side:21, :-side:21].mean(axis=-1)
    at = np.unravel_index(np.abs(lattice - np.median(lattice)).argmin(), lattice.shape)
    copy[21 * at[0] :, 21 * at[1] :][:side, :side] = 0
    return copy


STILLS = {
    "JPEG 90": partial(encode, codec="JPEG", quality=90),
    "JPEG 75": partial(encode, codec="JPEG", quality=75),
    "WebP 75": partial(encode, codec="WEBP", quality=75),
    "AVIF 60": avif,
    "JPEG XL, distance 2": jpeg_xl,
    "JPEG 20": partial(encode, codec="JPEG", quality=20),
    "JPEG 5": partial(encode, codec="JPEG", quality=5),
    "a black hole of 32×32": partial(hole, side=32),
}
# FFmpeg's filter and x264's CRF.
CLIPS = {
    "x264, CRF 23": ("null", 23),
    "x264, CRF 28": ("null", 28),
    "x264, CRF 40": ("null", 40),
    "colour removed": ("hue=s=0", 23),
    "U and V exchanged": ("shuffleplanes=0:2:1", 23),
    "4 frames mirrored": ("hflip=enable='between(n,10,13)'", 23),
    "10 frames frozen": ("split[a][b];[a][b]freezeframes=10:19:9", 23),
    "2 frames late": ("tpad=start=2:start_mode=clone,trim=end_frame=100", 23),
}


def show(name: str, runs: list) -> None:
    rows = [row for run in runs for row in run]
    cells = [
        f"{np.median(values):.3f} ({min(values):.3f} to {max(values):.3f})"
        for values in ([row[key] for row in rows] for key in ("rp2", "rp2_local"))
    ]
    failed = sum(len(run.summary["failures"]) for run in runs)
    flags = Counter(flag for row in rows for flag in row["flags"])
    flagged = ", ".join(f"{flag} {count}" for flag, count in flags.most_common())
    print(f"| {name} | {' | '.join(cells)} | {failed} of {len(rows)} | {flagged} |", flush=True)


def ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)


def make_clip(photos: list[np.ndarray], path: Path) -> None:
    """100 frames of 640×360 that pan and zoom over the photographs, with grain, cuts and a fade."""
    length = 100 // len(photos)
    for number, photo in enumerate(photos):
        image = Image.fromarray(photo)
        for step in range(length):
            width = min(image.width, image.height * 16 / 9) * (0.8 - 0.002 * step)
            left, top = image.width * 0.003 * step, image.height * 0.001 * step
            box = left, top, left + width, top + width * 9 / 16
            frame = image.resize((640, 360), box=box, reducing_gap=2)
            frame.save(path.with_name(f"{number * length + step}.ppm"))
    effects = "format=yuv420p,noise=c0s=4:c0f=t,fade=out:75:20"
    ffmpeg("-i", path.with_name("%d.ppm"), "-vf", effects, path)


def clips(photos: list[np.ndarray], folder: Path) -> None:
    refs = [folder / f"{number}.y4m" for number in range(len(photos) // 4)]
    for number, ref in enumerate(refs):
        make_clip(photos[4 * number :][:4], ref)
    for name, (effect, crf) in CLIPS.items():
        runs = []
        for ref in refs:
            ffmpeg("-i", ref, "-vf", effect, "-c:v", "libx264", "-crf", crf, folder / "out.mp4")
            runs.append(evaluate(ref, folder / "out.mp4", fail_under=LIMIT))
        show(name, runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--video", action="store_true")
    arguments = parser.parse_args()
    for place in arguments.folders:
        pictures = read_folder(place, 128)
        print(
            f"\n{place}\n\n| output | rp2 | rp2_local | fail {LIMIT} | flags |\n" + "|---" * 5 + "|"
        )
        for title, damage in STILLS.items():
            score = partial(evaluate, channel_axis=-1, fail_under=LIMIT)
            show(title, [score(picture, damage(picture)) for picture in pictures])
    if arguments.video:
        with tempfile.TemporaryDirectory() as scratch:
            clips(pictures, Path(scratch))
