import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from skimage_mulfr import evaluate, structural_rp2

HOSTILE = ["<img src=x onerror=alert(1)>.png", "[red]a.png", "=1+1.png", ":smile:$x_$.png"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX file names and links")


def test_table_shows_scores_and_ranking(cli, folders):
    result = cli("compare", "ref", "bad", "good")
    assert (result.exit_code, result.stderr) == (0, "")
    for row in evaluate("ref", ["bad", "good"]):
        assert any(
            line.startswith(row["dist"]) and f" {row['rp2']:.5f} " in line
            for line in result.stdout.splitlines()
        )
    ranking = result.stdout.partition("Ranking on 4 shared references")[2]
    assert ranking.index("good") < ranking.index("bad")


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("ref good --fail-under 0.95", 0),
        ("ref good bad --fail-under 0.99", 1),
        ("ref good --fail-under 0.9 --fail-under PSNR=60", 1),
        ("ref good --fail-under psnr=60 --fail-under psnr=10", 1),
        ("ref bad --fail-under ssim=0.9", 1),
        ("ref bad absent --fail-under 0.99", 2),
    ],
)
def test_exit_status(cli, folders, arguments, status):
    result = cli("compare", *arguments.split())
    assert result.exit_code == status
    assert ("failed: " in result.stderr) == (status > 0)
    assert "a.png" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("ref", "at least one DIST"),
        ("ref good --pairs p.csv", "or else --pairs"),
        ("--pairs absent.csv", "absent.csv"),
        ("ref good good", "twice"),
        ("ref good --window 8.5", "--window"),
        ("ref good --features nope", "nope"),
        ("ref good --data-range big", "--data-range"),
        ("ref good --fail-under 95%", "--fail-under"),
        ("ref good --mask absent", "absent"),
        ("ref good --map one.png", "name a folder"),
        ("ref good --report ref", "folder"),
        ("ref good --report ref/a.png/page.html", "input"),
        ("ref good --report same.html -o same.html", "two outputs"),
        ("ref good --report same/ -o same", "two outputs"),
        ("ref good --report same/1-a.png --map same", "two outputs"),
    ],
)
def test_bad_usage_is_one_line(cli, folders, arguments, cause):
    result = cli("compare", *arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert cause in line


def test_metric_options_arrive(cli, save):
    rng = np.random.default_rng(0)
    ref = rng.random((2, 4, 16, 16))
    dist = ref * 0.9 + rng.normal(0, 0.1, ref.shape)
    dist[0, 0, 0, 0] = np.nan
    flags = "--window 1,4,4 --features mean,gradient --channel-axis 0 --data-range 2"
    flags += " --nan-policy omit --no-symmetric --format json"
    result = cli("compare", save("a.npy", ref), save("b.npy", dist), *flags.split())
    options = {"channel_axis": 0, "data_range": 2, "nan_policy": "omit", "symmetric": False}
    expected = structural_rp2(ref, dist, (1, 4, 4), ("mean", "gradient"), **options)
    assert json.loads(result.stdout)["results"][0]["rp2"] == pytest.approx(expected)


@posix_only
def test_names_stay_text(cli, save, grey):
    names = [*HOSTILE, "a\x1b[2J\nb\u202e.png"]
    paths = [save("ref.png", grey), *(save(name, grey // 2) for name in names)]
    shown = [*HOSTILE, r"a\x1b[2J\nb\u202e.png"]
    table = cli("compare", *paths, "--fail-under", 1)
    for stream in (table.stdout, table.stderr):
        assert all(name in stream for name in shown)
        assert "\x1b" not in stream
    text = cli("compare", *paths, "--format", "csv").stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["dist"] for row in rows[:3]] == [*HOSTILE[:2], "'=1+1.png"]
    assert "\x1b" not in text
    assert float(rows[0]["brightness_shift"]) < 0


def test_own_columns_are_no_formulas(cli, folders):
    Path("p.csv").write_text("ref,dist,@head,dmos\nref/a.png,bad/a.png,-2+3,-1.5\n")
    assert cli("compare", "--pairs", "p.csv", "-o", "out.csv").stdout == ""
    (row,) = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert (row["'@head"], row["dmos"]) == ("'-2+3", "-1.5")


@posix_only
@pytest.mark.parametrize("option", ["--output", "--report", "--map"])
@pytest.mark.parametrize("target", ["ref/a.png", "good/../ref/a.png", "link.png", "ref/b.png"])
def test_inputs_are_never_replaced(cli, folders, option, target):
    os.symlink("ref/a.png", "link.png")
    before = Path(target).read_bytes()
    result = cli("compare", "ref", "good/a.png", option, target)
    assert (result.exit_code, Path(target).read_bytes()) == (2, before)
    assert "is an input" in result.stderr


def test_pairs_table_is_an_input(cli, folders):
    Path("p.csv").write_text("ref,dist\nref/a.png,bad/a.png\n")
    assert "is an input" in cli("compare", "--pairs", "p.csv", "-o", "p.csv").stderr


def test_failed_write_leaves_the_old_file(cli, folders, monkeypatch):
    def disk_full(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    Path("out.csv").write_text("old")
    before = set(os.listdir())
    monkeypatch.setattr(Path, "write_bytes", disk_full)
    result = cli("compare", "ref", "good", "-o", "out.csv")
    assert (result.exit_code, result.stderr) == (2, "error: out.csv: No space left on device\n")
    assert (Path("out.csv").read_text(), set(os.listdir())) == ("old", before)


def run_command(arguments, **streams):
    command = [sys.executable, "-m", "skimage_mulfr", *arguments.split()]
    return subprocess.run(command, check=False, **streams).returncode


@posix_only
def test_closed_pipe_changes_neither_status_nor_files(folders):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        assert run_command("compare ref good absent --map maps", stdout=pipe, stderr=pipe) == 2
    assert len(os.listdir("maps")) == 4


@posix_only
def test_redirected_stdout_is_never_replaced(folders):
    Path("log").write_text("earlier")
    with open("log", "a") as log:
        assert run_command("compare ref good -o /dev/stdout", stdout=log) == 2
    assert Path("log").read_text() == "earlier"


def test_one_failed_output_costs_no_other(cli, folders, monkeypatch):
    def disk_full(path, content):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("skimage_mulfr._cli.streams.write_whole", disk_full)
    result = cli("compare", "ref", "bad", "--fail-under", 1, "-o", "out.csv", "--map", "maps")
    assert result.exit_code == 2
    assert len(os.listdir("maps")) == result.stderr.count("failed: ") == 4


def test_errors_name_the_mask_and_the_options(cli, save, photo, grey):
    paths = save("a.npy", photo), save("b.npy", photo)
    assert "pass --channel-axis 2;" in cli("compare", *paths).stderr
    result = cli("compare", *paths, "--channel-axis", 2, "--mask", save("m.png", grey[:9] > 99))
    assert result.stderr.startswith("error: m.png: size mismatch")


def test_options_are_flags_in_the_command_and_keywords_in_python(cli, save, grey):
    ref = np.stack([grey] * 2) / 255
    dist = ref.copy()
    dist[1, 5, 5] = np.nan
    # The name looks like an option, and must be left as it is.
    paths = save("a.npy", ref), save("my batch_axis b.npy", dist)
    message = "my batch_axis b.npy: frame 1: dist holds NaN. Leave those pixels out with {} or"
    stderr = cli("compare", *paths, "--batch-axis", 0).stderr
    assert stderr.startswith("error: " + message.format("--nan-policy omit"))
    with pytest.warns(UserWarning, match="NaN"):
        (error,) = evaluate(*paths, batch_axis=0).errors
    assert type(error["message"]) is str
    assert error["message"].startswith(message.format('nan_policy="omit"'))
    assert cli("compare", *paths, "--window", 0).stderr.startswith("error: --window must be")


def test_huge_map_skips_pixels(cli, save, photo, noisy, monkeypatch):
    paths = save("a.png", photo), save("b.png", noisy(photo, 9))
    cli("compare", *paths, "--map", "whole.png")
    monkeypatch.setattr("skimage_mulfr._report.pictures.map_files.MAP_PIXELS", 64 * 80)
    cli("compare", *paths, "--map", "less.png")
    assert np.array_equal(Image.open("less.png"), np.asarray(Image.open("whole.png"))[::2, ::2])


def test_map_is_bright_where_the_damage_is(cli, save, photo):
    dist = photo.copy()
    dist[32:48, 96:112] = 255
    result = cli("compare", save("a.png", photo), save("b.png", dist), "--map", "map.png")
    brightness = np.asarray(Image.open("map.png").convert("L"))
    assert (result.exit_code, brightness.shape) == (0, photo.shape[:2])
    assert brightness[32:48, 96:112].min() > 100
    assert np.array_equal(brightness > 0, (photo != dist).any(axis=-1))


def test_maps_of_many_pairs_fill_a_folder(cli, folders):
    cli("compare", "ref", "good", "bad", "--map", "maps")
    assert sorted(os.listdir("maps")) == [f"{i + 1}-{n}.png" for i, n in enumerate("abcd" * 2)]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        ("compare --help", {"scipy.special", "numba"}),
        ("compare ref/a.png good/a.png", {"scipy.special", "scipy.ndimage", "scipy.optimize"}),
        ("compare ref good", {"matplotlib", "pandas", "skimage", "scipy.stats", "jinja2", "dask"}),
    ],
)
def test_start_up_imports_little(folders, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "skimage_mulfr", *arguments.split()]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & unwanted
