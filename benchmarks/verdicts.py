"""Print how often the verdict is wrong, on sound and broken outputs of this script's own making.

python benchmarks/verdicts.py PHOTOGRAPHS [PHOTOGRAPHS ...] [--scans FOLDER] [--clips FOLDER]

Plots and pages are drawn here. `--scans` holds NIfTI volumes or DICOM slices, and `--clips`
videos, which need FFmpeg. Scenes with even numbers are for choosing constants (`--half 0`), and
the odd ones for reporting.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import verdict_corpus as corpus
from photographs import read_folder

from skimage_mulfr import evaluate
from skimage_mulfr._files.formats.read import read_image

LIMIT = 0.95
DRAWN_SCENES = 20


def scans_of(folder: Path) -> Iterator[list[np.ndarray]]:
    """Yield for each file its one slice, or three slices and a part of its volume."""
    for path in sorted(folder.iterdir()):
        values = np.asarray(read_image(path).pixels, float)
        if values.ndim == 2:
            yield [values]
            continue
        slices = [values.take(n // 2, axis) for axis, n in enumerate(values.shape)]
        yield [*slices, values[tuple(slice(n // 2 - 64, n // 2) for n in values.shape)]]


def outputs(arguments: argparse.Namespace, scratch: Path) -> Iterator[tuple[str, corpus.Output]]:
    def half(scenes: object) -> list:
        return list(enumerate(scenes))[arguments.half :: 2]

    for folder in arguments.photographs:
        for seed, photo in half(read_folder(folder, 128)):
            yield from (("photographs", each) for each in corpus.photograph(photo, seed))
    for seed, _ in half(range(DRAWN_SCENES)):
        yield from (("plots", each) for each in corpus.plot(seed))
        yield from (("pages", each) for each in corpus.page(seed))
    for seed, parts in half(scans_of(arguments.scans) if arguments.scans else ()):
        yield from (("scans", each) for part in parts for each in corpus.scan(part, seed))
    for seed, path in half(sorted(arguments.clips.iterdir()) if arguments.clips else ()):
        yield from (("clips", each) for each in corpus.clip(path, seed, scratch))


def main(arguments: argparse.Namespace, scratch: Path) -> None:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    scores: dict[tuple[str, str], list[float]] = defaultdict(list)
    for content, (kind, name, ref, dist) in outputs(arguments, scratch):
        axis = -1 if np.shape(ref)[2:] == (3,) else None
        run = evaluate(ref, dist, channel_axis=axis, fail_under=LIMIT)
        (row,), is_bug = run, kind != "sound"
        found = {"bugs": is_bug, "caught": is_bug and not run.passed}
        found |= {"by a check": is_bug and bool(row["flags"]), "sound": not is_bug}
        found |= {"failed by a check": not is_bug and bool(row["flags"])}
        if not is_bug:
            scores[content, name].append(row["rp2"])
        for key in (content, "all"):
            counts[key].update(name for name, holds in found.items() if holds)
        if found["failed by a check"] or (is_bug and run.passed):
            numbers = (f"{key} {row[key]:.3f}" for key in ("rp2", "rp2_local", "tone_error"))
            print(f"wrong: {content}, {kind}, {name}: {', '.join(numbers)}", flush=True)
    for (content, name), own in scores.items():
        print(f"{content}, {name}: rp2 {np.median(own):.3f} ({min(own):.3f} to {max(own):.3f})")
    print(f"\n| | {' | '.join(found)} |\n{'|---' * (len(found) + 1)}|")
    for content in sorted(counts, key=lambda name: name == "all"):
        print(f"| {content} | {' | '.join(str(counts[content][key]) for key in found)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photographs", nargs="*", type=Path)
    parser.add_argument("--scans", type=Path)
    parser.add_argument("--clips", type=Path)
    parser.add_argument("--half", type=int, choices=(0, 1), default=1)
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args(), Path(folder))
