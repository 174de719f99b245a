import math

import numpy as np
import pytest
from scipy import stats

from skimage_mulfr._evaluate.resample import lead_interval, score_interval
from skimage_mulfr._evaluate.summary import summarize


def summary_of(scores, group=str, psnr=lambda ref: 30.0):
    rows = [
        {"ref": str(ref), "dist": f"{method}{ref}", "method": method, "group": group(ref)}
        | {"rp2": score, "psnr": psnr(ref), "flags": [], "data_range": 255, "bpp": None}
        for method, own in scores.items()
        for ref, score in enumerate(own)
    ]
    return summarize(rows, scores)


def test_lead_is_the_paired_t_interval_stretched_away_from_zero():
    b = np.random.default_rng(0).uniform(0.6, 0.95, 7)
    leads = np.linspace(0.004, 0.016, 7)
    first, second = summary_of({"b": b, "a": b + leads})["ranking"]
    low, high = stats.ttest_rel(b + leads, b).confidence_interval()
    reach = high - 0.01
    expected = low - 0.2 * reach, high + reach * (0.2 + 7 * stats.sem(leads) / 0.01)
    assert (first["method"], first["lead_is_clear"], second["lead"]) == ("a", True, None)
    assert (first["lead_low"], first["lead_high"]) == pytest.approx(expected)
    assert (second["behind_best_low"], second["behind_best_high"]) == pytest.approx(expected)


def test_intervals_mirror_and_keep_their_bounds():
    scores, groups = np.array([0.99, 0.98, 0.97, 0.999, 0.9, 0.96]), np.arange(6)
    low, high = score_interval(scores, groups)
    assert score_interval(1 - scores, groups) == pytest.approx((1 - high, 1 - low))
    low, high = lead_interval(1 - scores, groups)
    assert lead_interval(scores - 1, groups) == pytest.approx((-high, -low))
    assert score_interval([1, 0.2], groups[:2]) == (0, 1)
    assert lead_interval([0.8, 0], groups[:2]) == (-1, 1)
    assert score_interval([1, 1], groups[:2]) == score_interval([], groups[:0]) == (None, None)


def test_copies_within_a_group_add_no_confidence():
    a, b = [0.9, 0.8, 0.95], [0.88, 0.81, 0.9]
    once = summary_of({"a": a, "b": b})["ranking"][0]
    copied = summary_of({"a": a * 20, "b": b * 20}, group=lambda ref: ref % 3)["ranking"][0]
    assert copied.pop("lead_disputed_by") == once.pop("lead_disputed_by")
    assert copied == pytest.approx(once)
    assert once["lead_is_clear"] is False


def test_one_group_gives_no_interval():
    summary = summary_of({"a": [0.9, 0.8], "b": [0.5, 0.3]}, group=lambda ref: "patient")
    best = summary["ranking"][0]
    assert best["lead_low"] is best["lead_is_clear"] is summary["methods"][0]["rp2_low"] is None


def test_skipping_a_hard_picture_gains_nothing():
    summary = summary_of({"skips": [0.9, 0.9], "whole": [0.92, 0.93, 0.1]})
    assert summary["ranking"][0]["method"] == "whole"
    assert summary["methods"][1]["worst"][0] == {"ref": "2", "dist": "whole2", "rp2": 0.1}


def test_equal_methods_share_a_rank():
    ranking = summary_of({"a": [0.9, 0.8], "b": [0.9, 0.8]})["ranking"]
    assert [entry["rank"] for entry in ranking] == [1, 1]
    assert not ranking[0]["lead_is_clear"]


def test_identical_pair_does_not_hide_the_mean_psnr():
    (method,) = summary_of({"a": [1, 0.9]}, psnr=[math.inf, 31.0].__getitem__)["methods"]
    assert (method["mean_psnr"], method["identical"]) == (31, 1)


@pytest.mark.parametrize("sizes", [(5, 5), (1, 4, 12), (2, 9, 3, 1, 6), (3,) * 20])
def test_coverage_with_few_unequal_groups(sizes):
    rng = np.random.default_rng(1)
    groups = np.repeat(np.arange(len(sizes)), sizes)
    hits = 0
    for _ in range(1000):
        values = rng.normal(size=len(sizes))[groups] + rng.normal(0, 0.3, len(groups))
        low, high = lead_interval(values, groups, math.inf)
        hits += low <= 0 <= high
    assert hits >= 930
