"""Measure how often the 95% intervals of `fit_mulfr` hold the truth, on simulated tables.

Prints the two tables of docs/statistics.md as Markdown; `--write` also puts them there.
Exits with 1 if a corrected interval covers less than 93% or more than 97% anywhere.
"""

import argparse
import itertools
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skimage_mulfr import fit_mulfr

PAGE = Path(__file__).parents[1] / "docs" / "statistics.md"
ROWS = 256
SLOPES, SIGMAS, RATIOS, COLUMNS = (0.5, 1, 2, -1), (0.02, 0.1, 0.25, 0.5), (0.25, 1, 4), (1, 4)
LOW, HIGH = 0.93, 0.97


class Setting(NamedTuple):
    slope: float
    sigma: float
    ratio: float
    columns: int


class Coverage(NamedTuple):
    slope: float
    intercept: float
    r2: float
    r2_width: float


def measure(setting: Setting, trials: int, seed: int, method: str = "corrected") -> Coverage:
    """Return the share of trials in which each interval held, and the mean width for r2."""
    slope, sigma, ratio, p = setting
    rng = np.random.default_rng(seed)
    # Means away from 0 make the intercept's interval depend on the slope's variance too.
    true_x = rng.normal(size=(ROWS, p))
    true_x = (true_x - true_x.mean(axis=0)) / true_x.std(axis=0, ddof=1) + 1
    intercept = np.arange(1.0, p + 1)
    true_y = intercept + slope * true_x
    true_r2 = slope**2 / (slope**2 + ratio * sigma**2)
    results = []
    for _ in range(trials):
        x, y = rng.normal(true_x, sigma), rng.normal(true_y, sigma * ratio**0.5)
        fit = fit_mulfr(x, y, error_ratio=ratio, method=method)
        intervals = fit.slope_interval(), fit.intercept_interval(), fit.r2_interval()
        held = [
            np.mean((low <= truth) & (truth <= high))
            for (low, high), truth in zip(intervals, (slope, intercept, true_r2), strict=True)
        ]
        results.append([*held, intervals[2][1] - intervals[2][0]])
    return Coverage(*np.mean(results, axis=0))


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def grid_table(grid: dict[Setting, Coverage]) -> str:
    rows = []
    for sigma in SIGMAS:
        shares = np.array([cell[:3] for setting, cell in grid.items() if setting.sigma == sigma])
        rows.append([f"{sigma:g}", *(f"{own.min():.1%} to {own.max():.1%}" for own in shares.T)])
    return markdown(["σ", "slope", "intercept", "R²"], rows)


def published_table(trials: int) -> str:
    rows = []
    for seed, (slope, sigma) in enumerate([(1, 0.02), (1, 1), (2, 0.3)]):
        setting = Setting(slope, sigma, 1, 4)
        old, new = (measure(setting, trials, seed, m) for m in ("published", "corrected"))
        pairs = [f"{old[k]:.1%} → {new[k]:.1%}" for k in range(3)]
        rows.append([f"{slope:g}", f"{sigma:g}", *pairs, f"{old.r2_width / new.r2_width:.2f}"])
    return markdown(["β", "σ", "slope", "intercept", "R²", "R² width, published / corrected"], rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4000, help="per setting (default 4000)")
    parser.add_argument("--write", action="store_true", help=f"update {PAGE.name}")
    options = parser.parse_args()

    settings = itertools.starmap(Setting, itertools.product(SLOPES, SIGMAS, RATIOS, COLUMNS))
    grid = {s: measure(s, options.trials, seed) for seed, s in enumerate(settings)}
    tables = {"coverage": grid_table(grid), "published": published_table(options.trials)}
    print(*tables.values(), sep="\n\n")
    if options.write:
        page = PAGE.read_text(encoding="utf-8")
        for name, table in tables.items():
            between_marks = rf"(?s)(?<=<!-- {name} -->\n).*(?=<!-- end {name} -->)"
            page, found = re.subn(between_marks, f"{table}\n", page)
            if not found:
                parser.error(f"{PAGE} lacks the comments that mark the {name} table.")
        PAGE.write_text(page, encoding="utf-8")
    return int(any(not LOW <= share <= HIGH for cell in grid.values() for share in cell[:3]))


if __name__ == "__main__":
    raise SystemExit(main())
