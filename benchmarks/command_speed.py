"""Time ``skimage-mulfr compare`` against a plain loop over imageio and scikit-image's SSIM.

    python benchmarks/command_speed.py FOLDER [FOLDER ...]

Each folder holds a pairs.csv with the columns ref and dist. All their pairs form one run. Both
sides are whole processes, start-up included, and take turns. Needs Linux or macOS.
"""

import argparse
import csv
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = [sys.executable, "-m", "skimage_mulfr"]

PLAIN_SCRIPT = """
import csv, sys
import imageio.v3 as imageio
from skimage.metrics import structural_similarity

for row in csv.DictReader(open(sys.argv[1], encoding="utf-8")):
    ref, dist = imageio.imread(row["ref"]), imageio.imread(row["dist"])
    print(structural_similarity(ref, dist, channel_axis=-1 if ref.ndim == 3 else None))
"""


def run(command: list[str]) -> tuple[float, float]:
    """Return the seconds and the peak MiB of a command, which must succeed."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def read_pairs(folders: list[Path]) -> list[tuple[Path, Path]]:
    pairs = []
    for folder in map(Path.resolve, folders):
        with open(folder / "pairs.csv", encoding="utf-8-sig", newline="") as file:
            pairs += [(folder / row["ref"], folder / row["dist"]) for row in csv.DictReader(file)]
    return pairs


def write_table(path: Path, pairs: list[tuple[Path, Path]]) -> str:
    with open(path, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("ref", "dist"), *pairs])
    return str(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    pairs = read_pairs(arguments.folders)

    with tempfile.TemporaryDirectory() as scratch:
        table = write_table(Path(scratch, "pairs.csv"), pairs)
        compare = [*COMMAND, "compare", "--pairs"]
        commands = {
            "plain script": [sys.executable, "-c", PLAIN_SCRIPT, table],
            "command": [*compare, table],
            "command, CSV": [*compare, table, "--format", "csv"],
            "--help": [*COMMAND, "--help"],
        }
        run(commands["command"])  # Fills the caches of compiled code and of the disk.
        rounds = [
            {name: run(command) for name, command in commands.items()}
            for _ in range(arguments.repeats)
        ]
        _, long_peak = run([*compare, write_table(Path(scratch, "long.csv"), pairs * 4)])

    seconds = {name: statistics.median(each[name][0] for each in rounds) for name in commands}
    print(f"{len(pairs)} pairs, {os.cpu_count()} cores, median of {arguments.repeats}\n")
    print("| | seconds | speed-up | peak MiB |\n|---|---|---|---|")
    for name in commands:
        ratio = "" if name == "--help" else f"{seconds['plain script'] / seconds[name]:.1f}×"
        peak = max(each[name][1] for each in rounds)
        print(f"| {name} | {seconds[name]:.2f} | {ratio} | {peak:.0f} |")
    print(f"\nPeak with each pair listed four times: {long_peak:.0f} MiB")


if __name__ == "__main__":
    main()
