import json
from concurrent.futures import Future
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import optimize, special
from skimage import data
from skimage.metrics import structural_similarity

from skimage_mulfr import correlate, structural_rp2
from skimage_mulfr._evaluate.summary.agreement import agreement


@pytest.fixture
def rated(save, noisy):
    """Five scenes with two kinds of damage at two levels; returns the arrays too."""
    rng, lines, arrays = np.random.default_rng(0), ["Ref;Dist;Score;Kind"], []
    for scene in range(5):
        ref = data.camera()[90 + 50 * scene :, 200:][:64, :64]
        save(f"{scene}.png", ref)
        for level in (4, 16):
            for kind, dist in (("noise", noisy(ref, level)), ("[b]ands", ref // level * level)):
                name = save(f"{scene}{kind}{level}.png", dist)
                lines.append(f"{scene}.png;{name};{50 - level + rng.normal(0, 3):.1f};{kind}")
                arrays.append((ref, dist))
    Path("rated.csv").write_text("\n".join(lines))
    return arrays


def test_ranks_match_pandas(rated):
    table = pd.read_csv("rated.csv", sep=";")
    table["rp2"] = [structural_rp2(*pair) for pair in rated]
    table["perceptual"] = [structural_rp2(*pair, features="perceptual") for pair in rated]
    table["ssim"] = [structural_similarity(*pair) for pair in rated]
    table["psnr"] = [-np.mean((ref - dist.astype(float)) ** 2) for ref, dist in rated]
    statistics = correlate("rated.csv").statistics
    assert len(statistics) == 3 * 4
    for entry in statistics:
        own = table if entry["kind"] is None else table[table["Kind"] == entry["kind"]]
        assert (entry["pairs"], entry["groups"]) == (len(own), 5)
        for name in ("spearman", "kendall"):
            assert entry[name] == pytest.approx(own[entry["metric"]].corr(own["Score"], name))
    for entry in statistics[:4]:
        assert entry["spearman_low"] < entry["spearman"] < entry["spearman_high"]


def test_command(cli, rated):
    Path("0noise4.png").unlink()
    result = cli("correlate", "rated.csv", "--plot", "plot.png")
    assert result.exit_code == 2
    assert "0noise4.png" in result.stderr
    assert "Overall (19 pairs, 5 scenes)" in result.stdout
    assert "[b]ands (10 pairs" in result.stdout
    assert Image.open("plot.png").size == (2000, 1500)


def test_ctrl_c_has_its_exit_status(cli, rated, monkeypatch):
    def interrupt(futures):
        raise KeyboardInterrupt

    # Tasks that never finish.
    monkeypatch.setattr(
        "skimage_mulfr._evaluate.run.parallel.ThreadPoolExecutor.submit", lambda *_: Future()
    )
    monkeypatch.setattr("skimage_mulfr._evaluate.run.parallel.as_completed", interrupt)
    result = cli("correlate", "rated.csv")
    assert result.exit_code == 130
    assert "Interrupted with 20 of 20" in result.stderr


def test_too_little_data_gives_nulls(cli, folders):
    Path("p.csv").write_text("ref,dist,score\nref/a.png,ref/a.png,9\nref/a.png,bad/a.png,1\n")
    result = cli("correlate", "p.csv", "--format", "json", "--plot", "plot.svg")
    entry = json.loads(result.stdout, parse_constant=pytest.fail)["statistics"][0]
    assert result.exit_code == 0
    assert entry["spearman"] is entry["rmse"] is entry["kendall_low"] is None


@pytest.mark.parametrize("text", ["ref,dist\na,b\n", "ref,dist,score\na,b,good\n"])
def test_scores_are_required(cli, save, text):
    Path("p.csv").write_text(text)
    result = cli("correlate", "p.csv")
    assert result.exit_code == 2
    assert "score" in result.stderr


@pytest.mark.parametrize("sign", [1, -1])
def test_logistic_fit_matches_curve_fit(sign):
    def curve(x, offset, height, centre, steepness):
        return offset + height * special.expit(steepness * (x - centre))

    rng, truth = np.random.default_rng(1), (10, sign * 70, 31, 0.4)
    x = np.append(rng.uniform(20, 45, 80), np.inf)
    y = curve(x, *truth) + rng.normal(0, 4, len(x))
    capped = np.minimum(x, 1e6)
    fitted = curve(capped, *optimize.curve_fit(curve, capped, y, truth)[0])
    found = agreement(x, y, np.arange(len(x)) % 4)
    assert found["pearson"] == pytest.approx(np.corrcoef(fitted, y)[0, 1], abs=1e-6)
    assert found["rmse"] == pytest.approx(np.sqrt(np.mean((fitted - y) ** 2)), rel=1e-5)
    assert np.sign(found["spearman"]) == sign
    assert found["spearman_low"] is None


def test_intervals_follow_scenes_not_pairs():
    rng = np.random.default_rng(2)
    x = rng.normal(size=12)
    y, scenes = x + rng.normal(size=12), np.arange(12)
    once = agreement(x, y, scenes)
    copied = agreement(np.tile(x, 10), np.tile(y, 10), np.tile(scenes, 10))
    for key in ("spearman_low", "spearman_high", "kendall_low"):
        assert copied[key] == pytest.approx(once[key])
