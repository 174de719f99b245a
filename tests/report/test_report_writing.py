"""Writing a report: what it may replace, what it holds in memory, and its charts."""

import os
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import ndimage

from skimage_mulfr import evaluate, plot_fit, rp2_details
from skimage_mulfr._report.pictures import charts
from skimage_mulfr._report.pictures.damage import coloured
from skimage_mulfr._report.pictures.planes import Plane, worst_slice


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("name", "page"), [("v1.0/", "v1.0/index.html"), ("a/b", "a/b/index.html"), ("p.htm", "p.htm")]
)
def test_name_chooses_the_form(cli, folders, name, page):
    assert cli("compare", "ref/a.png", "bad/a.png", "--report", name).exit_code == 0
    assert Path(page).read_text(encoding="utf-8").lstrip().startswith("<!doctype html>")


def test_folder_replaces_only_an_earlier_report(folders, monkeypatch):
    evaluate("ref", "bad").write_report("site/")
    Path("site/notes.txt").write_text("mine")
    before, run = files("site"), evaluate("ref/a.png", "good/a.png")

    def disk_full(path, content):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", disk_full)
        with pytest.raises(OSError, match="No space"):
            run.write_report("site/")
    assert (files("site"), len(os.listdir("site"))) == (before, 3)
    run.write_report("site/")
    assert set(files("site")) & set(before) == {Path("site/index.html"), Path("site/notes.txt")}
    assert len(os.listdir("site")) == 3


@pytest.mark.parametrize(("name", "cause"), [("web/", "not a report's"), (".", "holds inputs")])
def test_folder_of_other_things_is_refused(cli, folders, name, cause):
    os.mkdir("web")
    Path("web/index.html").write_text("my home page")
    before, result = files("."), cli("compare", "ref", "bad", "--report", name)
    assert (result.exit_code, result.stdout, files(".")) == (2, "", before)
    assert cause in result.stderr


def test_memory_does_not_grow_with_the_pairs(save):
    scene = np.tile(np.arange(256, dtype=np.uint8), (512, 2))
    peaks = []
    for count in (2, 2, 20):  # The first run also loads modules and fonts.
        for n in range(count):
            save(f"ref/{n}.bmp", np.roll(scene, n))
            save(f"out/{n}.bmp", np.roll(scene, n) // 8 * 8)
        run = evaluate("ref", "out", workers=1)
        tracemalloc.start()
        run.write_report("site/")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 4 * scene.nbytes


@pytest.mark.parametrize("region", [np.s_[:, :], np.s_[3:50, 11:60], np.s_[::3, ::3]])
def test_the_map_is_black_where_patches_are_equal(photo, region):
    dist = photo ^ (np.random.default_rng(0).random(photo.shape) < 0.05)
    pair = evaluate(photo, dist, channel_axis=-1)._pair_reader().shown_pair(0, None)
    local = pair.window_map.mean(axis=0).repeat(8, 0).repeat(8, 1)
    expected = coloured(local[: len(photo), : photo.shape[1]][region])
    expected[ndimage.grey_opening((photo == dist).all(-1)[region], 3)] = 0
    assert np.array_equal(Plane(pair, worst_slice(pair)).damage(region), expected)


def test_log_axis_shows_numbers():
    for rates in ([0.2, 0.9, 8], [0.001, 24]):
        rows = {"a": [{"bpp": rate, "rp2": 0.9} for rate in rates]}
        dots = charts.Dots(rows, "rp2", "rp2", charts.marks_of(["a"], []), bool)
        svg = charts.inline_svg(partial(charts.draw_rates, dots=dots))
        assert "$" not in svg
        assert ">1</text>" in svg


@pytest.mark.parametrize(
    "names",
    [
        [f"{size}-model/with/a/long/shared/ending/outputs" for size in ("small", "large")],
        [f"a/long/shared/beginning/of/paths/{n}/and/a/long/shared/ending" for n in (1, 2)],
        ["x" * 40, *(f"{'a' * 20}{n}{'b' * 20}" for n in (1, 2))],
        ["a" * 30, "a" * 31],
    ],
)
def test_shortened_names_stay_distinct(names):
    short = charts.labels(names)
    assert len(set(short)) == len(names)
    assert max(map(len, short)) <= 28


def test_legend_covers_no_data(grey, noisy):
    ax = plot_fit(rp2_details(grey, noisy(grey, 9)), ax=Figure(layout="constrained").subplots())
    ax.figure.draw_without_rendering()
    assert not ax.get_legend().get_window_extent().overlaps(ax.get_window_extent())
