"""Metrics on request and users' own: their means, thresholds, rankings and disagreements."""

import json
import math
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage, stats
from skimage import data
from skimage.metrics import normalized_root_mse

from skimage_mulfr import correlate, evaluate, structural_rp2


def mae(ref, dist):
    return np.abs(ref - dist.astype(float)).mean()


def read(path):
    return np.asarray(Image.open(path))


def test_both_of_our_scores(photo, noisy):
    dist = noisy(photo, 9)
    (row,) = evaluate(photo, dist, channel_axis=-1, metrics=["default", "perceptual"])
    assert row["default"] == pytest.approx(structural_rp2(photo, dist, channel_axis=-1))
    assert row["perceptual"] == row["rp2"] != row["default"]


def test_a_function_of_which_less_is_better(folders):
    run = evaluate(
        "ref", ["bad", "good"], metrics={"mae": mae}, rank_by="mae", fail_under={"mae": 5}
    )
    values = [mae(read(row["ref"]), read(row["dist"])) for row in run]
    assert [row["mae"] for row in run] == pytest.approx(values)
    bad, best = run.summary["methods"][0], run.summary["ranking"][0]
    assert bad["mae_low"] < bad["mean_mae"] == pytest.approx(np.mean(values[:4]))
    assert bad["mean_mae"] < bad["mae_high"]
    assert (best["method"], best["lead_is_clear"]) == ("good", True)
    assert best["lead"] == pytest.approx(np.mean(values[:4]) - np.mean(values[4:]))
    reasons = [failure["reasons"] for failure in run.summary["failures"]]
    assert reasons == [[f"mae {value:.5f} is over 5"] for value in values[:4]]


def test_which_way_a_function_runs(grey, noisy):
    def decibels(ref, dist):
        return -10 * math.log10(mae(ref, dist))

    def declared(ref, dist):
        return dist.std()

    declared.higher_is_better = False
    functions = {"db": decibels, "mae": mae, "std": declared, "flat": lambda ref, dist: 1}
    run = evaluate(grey, noisy(grey, 9), metrics=functions)
    assert run.settings["lower_is_better"] == ["mae", "std"]
    assert evaluate(grey, grey, metrics={"mae": mae}, fail_under={"mae": 1}).passed


def test_a_function_gets_prepared_copies(photo, noisy):
    shapes = []

    def vandal(ref, dist):
        shapes.append(ref.shape)
        ref[...] = 0
        return 1

    ref, outputs = photo.copy(), [noisy(photo, 3)] * 2
    evaluate(ref, outputs, channel_axis=-1, crop=4, metrics={"vandal": vandal})
    assert set(shapes) == {(120, 152, 3)}
    np.testing.assert_array_equal(ref, photo)


def test_a_function_that_fails_costs_only_its_pair(folders):
    with pytest.warns(UserWarning, match="the metric odd gave no number .ZeroDivisionError"):
        run = evaluate("ref", ["ref", "bad"], metrics={"odd": lambda a, b: 1 / int(mae(a, b))})
    assert (len(run), len(run.errors)) == (4, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": "lpips"}, "metrics takes ssim, ssim_gaussian, perceptual, learned, default"),
        ({"metrics": {"psnr": mae}}, "a column 'psnr' already"),
        ({"metrics": {"method": mae}}, "a column 'method' already"),
        ({"metrics": {"mae": 3}}, "maps a name to a function"),
        ({"rank_by": "mae"}, "rank_by must be one of rp2, psnr"),
        ({"offset": 1.5}, "offset must be an integer"),
    ],
)
def test_refusals(grey, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(grey, grey, **options)


def test_a_clear_disagreement_is_told(save, cli):
    for n in range(8):
        scene = data.grass()[50 * n :, 100:][:96, :96] // 2 + 40
        save(f"ref/{n}.png", scene)
        save(f"lifted/{n}.png", scene + 11)
        save(f"soft/{n}.png", ndimage.gaussian_filter(scene, 0.6))
    command = "compare", "ref", "soft", "lifted", "--allow-gain-shift", "--window", "4"
    assert "lifted clearly leads soft by rp2, but is clearly behind by psnr" in cli(*command).stdout
    by_psnr = cli(*command, "--rank-by", "PSNR").stdout
    assert "soft clearly leads lifted by psnr, but is clearly behind by rp2" in by_psnr
    assert "disagree" not in cli("compare", "ref", "soft", "ref").stdout


def test_the_command_imports_a_function(folders, cli, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("my_metrics.py").write_text(
        "print('Setting up')\ndef peak(ref, dist):\n    return abs(ref - 1.0 * dist).max()\n"
    )
    names = "ssim,Peak=my_metrics:peak, nrmse=skimage.metrics:normalized_root_mse"
    options = "--metrics", names, "--rank-by", "Peak", "--fail-under", "peak=20", "--format", "json"
    result = cli("compare", "ref", "bad", "good", *options)
    run = json.loads(result.stdout)
    for row in run["results"]:
        ref, dist = read(row["ref"]), read(row["dist"])
        assert row["peak"] == np.abs(ref - dist.astype(int)).max()
        assert row["nrmse"] == pytest.approx(normalized_root_mse(ref, dist))
    assert run["summary"]["answer"].startswith("good wins by peak: it beats bad on 4 of 4")
    assert (result.exit_code, len(run["summary"]["failures"])) == (1, 4)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("x=absent_module:f", "No module named 'absent_module'"),
        ("x=math:absent", "has no attribute 'absent'"),
        ("x=math:pi", "maps a name to a function"),
        ("x=", "cannot load ''"),
        ("math:hypot", "name=package.module:function"),
    ],
)
def test_a_function_that_the_command_cannot_import(folders, cli, monkeypatch, given, message):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    result = cli("compare", "ref", "bad", "--metrics", given)
    assert (result.exit_code, result.stdout, message in result.stderr) == (2, "", True)


def test_correlate_takes_them_too(folders):
    files = [(f"ref/{n}.png", f"{method}/{n}.png") for method in ("good", "bad") for n in "abcd"]
    pairs = [{"ref": ref, "dist": dist, "score": n} for n, (ref, dist) in enumerate(files)]
    found = correlate(pairs, metrics=["ssim_gaussian", {"mae": mae}]).statistics
    found = {entry["metric"]: entry["spearman"] for entry in found}
    assert set(found) == {"rp2", "perceptual", "ssim", "psnr", "ssim_gaussian", "mae"}
    expected = stats.spearmanr([mae(*map(read, pair)) for pair in files], range(8)).statistic
    assert found["mae"] == pytest.approx(expected)


def test_the_correlate_command_as_markdown(folders, cli, tmp_path):
    lines = [f"ref/{n}.png,{m}/{n}.png,{s}" for s, m in enumerate(("bad", "good")) for n in "abcd"]
    (tmp_path / "p.csv").write_text("\n".join(["ref,dist,score", *lines]))
    table = cli("correlate", "p.csv", "--metrics", "ssim_gaussian", "--format", "markdown").stdout
    (line,) = (line for line in table.splitlines() if r"ssim\_gaussian" in line)
    assert f"{stats.spearmanr(range(8), [0] * 4 + [1] * 4).statistic:.3f}" in line
