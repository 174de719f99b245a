"""Hold the learned score to ratings, to fixed orderings and to its scale.

    python benchmarks/learned_quality.py ratings TABLE.csv [--rivals] [--scenes N] [--all]
    python benchmarks/learned_quality.py orderings CONSENSUS.csv
    python benchmarks/learned_quality.py scale FOLDER

Tables are as for tune_perceptual.py, and the same third of their scenes is set aside. Only those
are scored, unless --all is given. --rivals adds DISTS and LPIPS, from deep_metrics.py.
"""

import argparse
import csv
import re
from collections import defaultdict
from pathlib import Path

import damages
import deep_metrics
import numpy as np
import torch
from damages import Picture
from PIL import Image
from scipy.stats import spearmanr
from skimage import data
from tune_perceptual import SEED, read

from skimage_mulfr import structural_rp2

SIZES = [(64, 64), (128, 128), (256, 256), (1280, 720), (3840, 2160)]


def scores(ref: Picture, outputs: list[Picture], features: str = "learned") -> np.ndarray:
    return structural_rp2(ref, np.stack(outputs), features=features, batch_axis=0, channel_axis=-1)


def by_reference(options: argparse.Namespace) -> dict[Path, list[dict[str, str]]]:
    scenes = defaultdict(list)
    for row in csv.DictReader(options.path.read_text().splitlines()):
        # srij has several views of some subjects, which must stay together.
        is_view = row["ref"].startswith("ref/HD-")
        scenes[re.sub(r"(-fast)?\d\.png", "", row["ref"]) if is_view else row["ref"]].append(row)
    names = np.sort(list(scenes))[np.random.default_rng(SEED).permutation(len(scenes))]
    found = defaultdict(list)
    for name in names if options.all else names[: options.scenes or round(len(names) / 3)]:
        for row in scenes[name]:
            found[options.path.parent / row["ref"]].append(row)
    return found


@torch.no_grad()
def ratings(options: argparse.Namespace) -> None:
    columns, rated = defaultdict(list), []
    for path, rows in by_reference(options).items():
        ref, outputs = read(path), [read(options.path.parent / row["dist"]) for row in rows]
        rated += [float(row["score"]) for row in rows]
        for features in ("learned", "perceptual"):
            columns[features].extend(scores(ref, outputs, features))
        for rival in (deep_metrics.dists, deep_metrics.lpips) if options.rivals else ():
            batch = torch.cat(
                [deep_metrics.at_usual_size(torch.tensor(p)) for p in (ref, *outputs)]
            )
            columns[rival.__name__.upper()].extend(-rival(batch[:1], batch[1:]).numpy())
    cells = [f"{name} {spearmanr(each, rated).statistic:.3f}" for name, each in columns.items()]
    print(f"{len(rated)} pairs: {', '.join(cells)}")


def orderings(options: argparse.Namespace) -> None:
    verdicts = damages.ORDERINGS + damages.TONE + damages.SHIFTS
    kinds = sorted({kind for verdict in verdicts for kind in verdict} | {"jpeg 5"})
    refs = list(map(read, by_reference(options)))
    table = [scores(ref, [damages.DAMAGES[kind](ref) for kind in kinds]) for ref in refs]
    found = dict(zip(kinds, np.transpose(table), strict=True))
    for better, worse in verdicts:
        print(f"{better} beats {worse}: {sum(found[better] > found[worse])} of {len(refs)}")
    for kind in ("jpeg 75", "jpeg 20", "jpeg 5", "moved 2 pixels"):
        print(f"{kind}: least, median, most", np.quantile(found[kind], [0, 0.5, 1]).round(3))
    for name, texture in (("grass", data.grass()), ("gravel", data.gravel())):
        turf, elsewhere = (np.dstack([t] * 3) for t in (texture[:256, :256], texture[256:, 256:]))
        blurs = [damages.rounded(damages.blurred(turf, sigma)) for sigma in (1, 2)]
        outputs = [damages.moved(turf, 2), elsewhere, *blurs, damages.jpeg(turf, 10)]
        print(f"{name}: moved, elsewhere, blur 1 and 2, JPEG 10", scores(turf, outputs).round(2))


def scale(options: argparse.Namespace) -> None:
    """Each photograph of the folder, resized, against its JPEGs and against the one before."""
    photos = [Image.fromarray(read(path)) for path in sorted(options.path.iterdir())]
    for size in SIZES:
        refs = [np.array(each.resize(size, Image.Resampling.LANCZOS)) for each in photos]
        found = np.transpose([
            scores(ref, [ref.copy(), damages.jpeg(ref, 75), damages.jpeg(ref, 5), refs[index - 1]])
            for index, ref in enumerate(refs)
        ])  # fmt: skip
        cells = zip(("equal", "JPEG 75", "JPEG 5", "unrelated"), found, strict=True)
        print(size, *(f"{name} {each.min():.3f} to {each.max():.3f};" for name, each in cells))


def main() -> None:
    jobs = {job.__name__: job for job in (ratings, orderings, scale)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", choices=jobs)
    parser.add_argument("path", type=Path)
    parser.add_argument("--rivals", action="store_true")
    parser.add_argument("--scenes", type=int, help="only the first of those that are set aside")
    parser.add_argument("--all", action="store_true", help="also those that the design was made on")
    options = parser.parse_args()
    jobs[options.job](options)


if __name__ == "__main__":
    main()
