"""BD-rate, against the `bjontegaard` package and rates that are known."""

import math

import bjontegaard
import numpy as np
import pytest
from scipy import stats

from skimage_mulfr._evaluate.summary.curves import bd_rates, codec_of, find_curves, mean_curves


def rows(codec, rates, qualities, ref="a"):
    return [
        {"method": f"{codec}-q{n}", "ref": ref, "group": ref, "bpp": rate, "psnr": quality}
        for n, (rate, quality) in enumerate(zip(rates, qualities, strict=True))
    ]


def bd(table, sign=1):
    (entry,) = bd_rates(find_curves(table, True), "old", {"psnr": sign})
    return entry


OLD = rows("old", [1, 2, 4], [30, 33, 36])


@pytest.mark.parametrize(
    ("method", "unasked", "asked"),
    [
        ("jpeg-q20", "jpeg", "jpeg"),
        ("jpeg-xl_d1.5", "jpeg-xl", "jpeg-xl"),
        ("x264-slow-CRF23.mp4", "x264-slow", "x264-slow"),
        ("hevc/qp37.265", "hevc", "hevc"),
        ("av1@500k.ivf", "av1", "av1"),
        ("webp-75", None, "webp"),
        ("net-lambda0.01", None, "net"),
        ("model-v2", None, "model"),
        ("x264", None, None),
        ("q20", None, None),
    ],
)
def test_names(method, unasked, asked):
    assert (codec_of(method), codec_of(method, True)) == (unasked, asked)


@pytest.mark.parametrize("seed", range(5))
def test_the_mean_of_the_packages_rates(seed):
    rng, table, expected = np.random.default_rng(seed), [], []
    for ref in "abcdef":
        curves = [
            (np.cumsum(rng.uniform(0.1, 1, n)), 28 + np.cumsum(rng.uniform(1, 3, n)))
            for n in rng.integers(3, 7, 2)
        ]
        table += rows("old", *curves[0], ref) + rows("new", *curves[1], ref)
        expected.append(bjontegaard.bd_rate(*curves[0], *curves[1], "pchip", False, min_overlap=0))
    rng.shuffle(table)
    found = bd(table)
    assert found["percent"] == pytest.approx(np.mean(expected), abs=1e-9)
    ends = np.maximum(stats.ttest_1samp(expected, 0).confidence_interval(), -100)
    assert [found["low"], found["high"]] == pytest.approx(ends)
    assert found["won"] == np.sum(np.less(expected, 0))
    assert (found["references"], found["reason"]) == (6, None)


def test_a_known_saving_despite_repeated_and_lossless_points():
    found = bd(OLD + rows("new", [0.7, 0.7, 1.4, 2.8, 9], [30, 30, 33, 36, math.inf]))
    assert (found["percent"], found["low"]) == (pytest.approx(-30), None)


def test_a_metric_of_which_less_is_better():
    table = rows("old", [1, 2], [0.4, 0.2]) + rows("new", [2, 4], [0.4, 0.2])
    assert bd(table, -1)["percent"] == pytest.approx(100)


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        (rows("new", [1, 2], [36, 40]), "the curves do not overlap"),
        (rows("new", [1, 2, 3], [30, 35, 34]), "the curve does not rise"),
        (rows("new", [2, 2, 2], [30, 32, 34]), "the curve does not rise"),
        (rows("new", [1], [33]), "the curve has fewer than 2 points"),
        (rows("new", [None, None], [30, 33]), "the curve has an output of unknown size"),
        (rows("new", [1, 2], [30, 33], "b"), "no reference was scored for both it and the anchor"),
    ],
)
def test_a_reason_in_place_of_a_number(new, reason):
    found = bd(OLD + new)
    assert (found["percent"], found["low"], found["reason"]) == (None, None, reason)


def test_references_without_a_rate_are_named_and_must_be_few():
    def table(sound):
        old = [row | {"ref": ref, "group": ref} for ref in "abc" for row in OLD]
        quality = {ref: [30, 33] if ref in sound else [33, 30] for ref in "abc"}
        return old + [row for ref in "abc" for row in rows("new", [2, 4], quality[ref], ref)]

    found = bd(table("ab"))
    assert (found["percent"], found["references"]) == (pytest.approx(100), 2)
    assert found["reason"] == "the curve does not rise for 1 of 3 references"
    assert bd(table("a"))["percent"] is None


def test_mean_curves_use_the_same_references():
    table = OLD + rows("old", [3, 4, 6], [20, 23, 26], "b") + rows("new", [2, 1], [33, 30])
    alone, _ = mean_curves(find_curves(table, False), {}, ["psnr"])["curves"]
    assert [point["psnr"] for point in alone["points"]] == [30, 33, 36]
    (both,) = mean_curves(find_curves(table[:6], False), {}, ["psnr"])["curves"]
    assert both["points"][0] == {"method": "old-q0", "bpp": 2, "psnr": 25}


def test_a_point_is_one_setting_even_where_rates_are_out_of_order():
    table = OLD + rows("old", [1, 2.5, 2.4], [20, 23, 26], "b")
    (curve,) = mean_curves(find_curves(table, False), {}, ["psnr"])["curves"]
    found = [(point["method"], point["psnr"]) for point in curve["points"]]
    assert found == [("old-q0", 25), ("old-q1", 28), ("old-q2", 31)]


def test_references_that_one_codec_lacks_are_counted():
    old = [row | {"ref": ref, "group": ref} for ref in "abc" for row in OLD]
    found = bd(old + rows("new", [2, 4], [30, 33]))
    assert found["reason"] == "it or the anchor has no score for 2 of 3 references"
