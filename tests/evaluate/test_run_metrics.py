"""An entry in the table of metrics is all that a new one needs."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from skimage_mulfr import correlate, evaluate
from skimage_mulfr._evaluate.metrics.table import METRICS, Metric
from skimage_mulfr._evaluate.run import frame


def share_equal(frame):
    return np.mean(frame.comparison.pair.ref == frame.comparison.pair.dist)


@pytest.fixture
def added():
    METRICS.append(Metric("equal", "Equal share", share_equal, "always", ".4f"))
    yield
    METRICS.pop()


def expected(folder):
    pictures = ([np.asarray(Image.open(f"{f}/{n}.png")) for n in "abcd"] for f in ("ref", folder))
    return np.equal(*pictures).mean(axis=(1, 2))


def test_rows_summary_and_thresholds(added, folders):
    run = evaluate("ref", ["good", "bad"], fail_under={"equal": 0.1})
    assert [row["equal"] for row in run] == pytest.approx([*expected("good"), *expected("bad")])
    assert run.summary["methods"][1]["mean_equal"] == pytest.approx(expected("bad").mean())
    assert [failure["method"] for failure in run.summary["failures"]] == ["bad"] * 4
    assert "equal" in run.to_csv().splitlines()[0].split(",")
    with pytest.raises(ValueError, match="equal lies between 0 and 1"):
        evaluate("ref", "good", fail_under={"equal": 2})


def test_frames_are_pooled_and_a_namesake_is_kept(added, grey, noisy):
    ref, dist = np.stack([grey] * 2), np.stack([grey, noisy(grey, 5)])
    (row,) = evaluate(pairs=[{"ref": ref, "dist": dist, "equal": "mine"}], batch_axis=0)
    assert (row["equal"], row["input_equal"]) == (pytest.approx(np.mean(ref == dist)), "mine")


def test_tables_and_report(added, folders, cli):
    result = cli("compare", "ref", "bad", "--fail-under", "equal=0.1", "--report", "page.html")
    page, shares = Path("page.html").read_text(encoding="utf-8"), expected("bad")
    assert (result.exit_code, result.stderr.count("is under 0.1")) == (1, 4)
    for text in (result.stdout, page):
        assert "Equal share" in text
        assert all(f"{share:.4f}" in text for share in (*shares, shares.mean()))
    assert '<button type="button">Equal share</button>' in page


def test_correlate(added, folders, cli):
    pairs = [f"ref/{name}.png,{folder}/{name}.png" for folder in ("good", "bad") for name in "abcd"]
    Path("p.csv").write_text(
        "ref,dist,score\n" + "".join(f"{p},{i}\n" for i, p in enumerate(pairs))
    )
    result = cli("correlate", "p.csv", "--format", "json", "--plot", "plot.svg")
    found = {e["metric"]: e["spearman"] for e in json.loads(result.stdout)["statistics"]}
    spearman = stats.spearmanr([*expected("good"), *expected("bad")], range(8)).statistic
    assert found["equal"] == pytest.approx(spearman)
    assert ">equal</text>" in Path("plot.svg").read_text(encoding="utf-8")
    assert correlate("p.csv").statistics[1]["metric"] == "equal"


def test_a_frame_is_checked_once_for_all_metrics(grey, noisy, monkeypatch):
    calls, real = [], frame.check_pair
    monkeypatch.setattr(frame, "check_pair", lambda *a, **k: calls.append(1) or real(*a, **k))
    black = np.full_like(grey, 16)
    (row,) = evaluate(noisy(black, 1), noisy(black, 1, seed=1), ssim=True)
    assert (row["flags"], len(calls)) == ([], 1)
