"""Rankings and means of made-up scores, against SciPy's tests."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from skimage_mulfr import evaluate
from skimage_mulfr._evaluate.metrics.table import choose_metrics
from skimage_mulfr._evaluate.run.cases import Roster
from skimage_mulfr._evaluate.summary.summarize import summarize_run

SCORES = np.random.default_rng(0).uniform(0.6, 0.99, (2, 7)) ** [[1], [3]]


def summary_of(values, key="rp2", rank_by=None, **columns):
    """`values` has each method's `key` by reference, and `columns` functions of both."""
    rows = [
        {"ref": str(ref), "dist": f"{method}{ref}", "method": method, "group": ref, "flags": []}
        | {"rp2": 0.9, "psnr": 30.0, "ssim": 0.9, "features": "default", "data_range": 255}
        | {key: value}
        | {name: cell(method, ref) for name, cell in columns.items()}
        for method, own in values.items()
        for ref, value in enumerate(own)
    ]
    metrics, waived = choose_metrics("ssim"), frozenset({"tone"})
    settings = SimpleNamespace(
        metrics=metrics, rank_by=rank_by, by=None, anchor=None, waived=waived
    )
    roster = Roster()
    roster.methods = dict.fromkeys(values)
    scored = [SimpleNamespace(row=row, rate=None) for row in rows]
    return summarize_run(scored, [], roster, settings)


def ends(entry, key):
    return pytest.approx((entry[f"{key}_low"], entry[f"{key}_high"]))


@pytest.mark.parametrize("key", ["rp2", "ssim", "psnr"])
def test_a_lead_is_students_paired_test_in_decibels(key):
    decibels = -10 * np.log10(1 - SCORES)
    a, b = decibels if key == "psnr" else SCORES
    summary = summary_of({"b": b, "a": a}, key, rank_by=key)
    first, second = summary["ranking"]
    test = stats.ttest_rel(*decibels)
    assert (first["method"], second["lead"], second["lead_db"]) == ("a", None, None)
    assert first["lead_db"] == pytest.approx(np.mean(decibels[0] - decibels[1]))
    assert tuple(test.confidence_interval()) == ends(first, "lead_db")
    assert first["p_value"] == pytest.approx(test.pvalue)
    assert (first["won"], first["lost"], first["tied"]) == (sum(a > b), sum(a < b), 0)

    plain = tuple(stats.ttest_rel(a, b).confidence_interval())
    assert (plain, plain) == (ends(first, "lead"), ends(second, "behind_best"))
    own = tuple(stats.ttest_1samp(b, 0).confidence_interval())
    assert (own, own) == (ends(second, key), ends(summary["methods"][0], key))


def test_the_mean_in_decibels_ranks():
    first, second = summary_of({"steady": [0.9] * 3, "sharp": [0.999, 0.999, 0.6]})["ranking"]
    assert (first["method"], first["mean_rp2"] < second["mean_rp2"]) == ("sharp", True)
    assert second["mean_rp2_db"] == pytest.approx(10)


def test_the_readmes_example_is_clear(cli):
    opening = cli("compare", "data/original", "data/jpeg-q20", "data/jpeg-q75").stdout
    run = evaluate("data/original", ["data/jpeg-q20", "data/jpeg-q75"])
    low, high = -10 * np.log10(1 - np.reshape([row["rp2"] for row in run], (2, 3)))
    assert opening.splitlines()[0] == run.summary["answer"]
    said = (
        f"jpeg-q75 wins by rp2: it beats jpeg-q20 on 3 of 3 pictures, by {np.mean(high - low):.2f}"
    )
    assert (opening.startswith(said), "no more pictures are needed" in opening) == (True, True)


def test_the_pictures_needed_give_a_power_of_80_percent():
    leads = 0.4 + stats.zscore(np.arange(6.0), ddof=1)
    summary = summary_of({"a": 30 + leads, "b": [30.0] * 6}, "psnr", "psnr")
    count = summary["ranking"][0]["groups_needed"]
    power = stats.nct.sf(stats.t.ppf(0.975, count - 1), count - 1, 0.4 * count**0.5)
    assert power == pytest.approx(0.8, abs=0.01)
    assert f"not clear: about {count} pictures are needed" in summary["answer"]


def test_copies_within_a_group_add_no_confidence():
    a, b = [0.9, 0.8, 0.95], [0.88, 0.81, 0.9]
    once = summary_of({"a": a, "b": b})["ranking"][0]
    copied = summary_of({"a": a * 20, "b": b * 20}, group=lambda _, ref: ref % 3)
    assert (once["lead_db_low"], once["lead_db_high"]) == ends(copied["ranking"][0], "lead_db")
    assert (once["lead_is_clear"], "groups are needed" in copied["answer"]) == (False, True)


def test_one_group_gives_no_interval():
    summary = summary_of({"a": [0.9, 0.8], "b": [0.5, 0.3]}, group=lambda *_: "patient")
    best = summary["ranking"][0]
    assert best["lead_low"] is best["lead_is_clear"] is summary["methods"][0]["rp2_low"] is None
    assert "One group cannot show" in summary["answer"]


def test_skipping_a_hard_picture_gains_nothing_and_is_marked():
    summary = summary_of({"skips": [0.9, 0.9], "whole": [0.92, 0.93, 0.1], "none": []})
    assert [(e["method"], e["missing"]) for e in summary["ranking"]] == [("whole", 0), ("skips", 1)]
    assert summary["methods"][1]["worst"][0] == {"ref": "2", "dist": "whole2", "rp2": 0.1}
    assert summary["answer"].endswith("Left out: 1 picture missing for skips.")
    assert "Not ranked, for want of any rp2: none." in summary["notes"]


def test_a_value_that_cannot_be_computed_costs_its_reference_not_its_method():
    summary = summary_of({"a": [0.9, None, 0.9], "b": [0.8, 0.99, 0.7]}, "ssim", "ssim")
    assert [(e["method"], e["missing"]) for e in summary["ranking"]] == [("a", 1), ("b", 0)]
    assert "The ranking uses 2 of 3 references: a lacks 1." in summary["notes"]


def test_equal_methods_share_a_rank():
    summary = summary_of({"a": [0.9, 0.8], "b": [0.9, 0.8]})
    assert [entry["rank"] for entry in summary["ranking"]] == [1, 1]
    assert summary["answer"] == "a and b are level by rp2 on 2 pictures."


def test_an_exact_copy_is_a_win():
    psnr = {"lossy": [40.0] * 12, "copies": [math.inf] * 9 + [37.0] * 3}
    summary = summary_of(psnr, "psnr", "psnr")
    best = summary["ranking"][0]
    assert (best["method"], best["won"], best["lost"]) == ("copies", 9, 3)
    assert (best["mean_psnr"], summary["shared_references"]) == ((900 + 3 * 37) / 12, 12)
    assert (summary["methods"][1]["mean_psnr"], summary["methods"][1]["identical"]) == (37, 9)
    assert any("exact copy as 100 dB" in note for note in summary["notes"])


def test_one_exact_copy_does_not_hide_a_run_of_wins():
    summary = summary_of({"a": [math.inf] + [31.0] * 7, "b": [30.0] * 8}, "psnr", "psnr")
    assert summary["ranking"][0]["lead_is_clear"] is False
    assert f"(sign test, p = {stats.binomtest(8, 8).pvalue:.3f})" in summary["answer"]


def test_methods_above_the_cap_keep_their_order():
    summary = summary_of({"single": [140.0] * 2, "exact": [math.inf] * 2}, "psnr", "psnr")
    assert [(e["rank"], e["method"]) for e in summary["ranking"]] == [(1, "exact"), (2, "single")]


@pytest.mark.parametrize(("flag", "is_clear"), [("local", False), ("tone", True)])
def test_a_lead_may_rest_on_checks_that_are_not_waived(flag, is_clear):
    scores = {"a": [0.99, 0.991, 0.992], "b": [0.9] * 3}
    best = summary_of(scores, flags=lambda method, _: [flag] * (method == "a"))["ranking"][0]
    assert (best["lead_is_clear"], best["lead_rests_on_flags"]) == (is_clear, not is_clear)


def test_two_kinds_of_score_are_never_averaged():
    scores = {"a": [0.99, 0.98, 0.97, 0.5, 0.4], "b": [0.9, 0.9, 0.9, 0.7, 0.6]}
    kinds = {"features": lambda _, ref: "perceptual" if ref < 3 else "default"}
    summary = summary_of(scores, **kinds)
    found = [
        (part["set"], part["ranking"][0]["method"], part["methods"][0]["mean_rp2"])
        for part in summary["sets"]
    ]
    assert found == [("perceptual score", "a", pytest.approx(0.98)), ("default score", "b", 0.45)]
    assert (summary["limited_to"], summary["ranking"]) == (
        "perceptual",
        summary["sets"][0]["ranking"],
    )
    assert summary["methods"][0]["mean_rp2"] is None
    assert "default score: b " in summary["answer"]
    by_psnr = summary_of(scores, rank_by="psnr", **kinds)
    assert (by_psnr["shared_references"], by_psnr["ranking"][0]["mean_rp2"]) == (5, None)


def test_a_note_that_pairs_share_stands_once():
    def notes(method, ref):
        return ["Its profile was applied."] + ["Alpha was dropped."] * (ref == 1)

    assert summary_of({"a": [0.9] * 3, "b": [0.8] * 3}, notes=notes)["notes"] == [
        "All 6 pairs: Its profile was applied.",
        "a1 and b1: Alpha was dropped.",
    ]
