import itertools
from math import comb

import pytest

from skimage_mulfr.validation import performance_sample_size, performance_test


def tail(passes, cases, share):
    counts = range(max(passes, 0), cases + 1)
    return sum(comb(cases, k) * share**k * (1 - share) ** (cases - k) for k in counts)


@pytest.mark.parametrize("passes", [0, 85, 97, 100])
def test_pvalue_is_the_binomial_tail(passes):
    result = performance_test(passes, 100, required_share=0.9)
    assert result.pvalue == pytest.approx(tail(passes, 100, 0.9))


@pytest.mark.parametrize(
    ("required", "true", "power", "level"),
    [
        (0.9, 0.97, 0.8, 0.05),
        (0.5, 0.7, 0.9, 0.01),
        (0.05, 0.2, 0.8, 0.05),
        (0.95, 1, 0.99, 0.05),
        (0.01, 0.99, 0.8, 0.05),
        (0.5, 0.99, 0.9, 0.0625),
        (0.5, 0.99, 0.9, 1e-15),
    ],
)
def test_sample_size_is_the_first_that_a_full_search_finds(required, true, power, level):
    for cases in itertools.count(1):
        passes = next(k for k in range(cases + 1, -1, -1) if tail(k - 1, cases, required) > level)
        if tail(passes, cases, true) >= power:
            break
    plan = performance_sample_size(
        required_share=required, true_share=true, power=power, significance=level
    )
    assert (plan.cases, plan.min_passes) == (cases, passes)
    assert plan.power == pytest.approx(tail(passes, cases, true))
    assert plan.significance == pytest.approx(tail(passes, cases, required))


def test_large_plan_approaches_the_normal_formula():
    plan = performance_sample_size(required_share=0.5, true_share=0.5005)
    assert plan.cases == pytest.approx(((1.64485 + 0.84162) * 0.5 / 0.0005) ** 2, rel=1e-3)


def test_bad_input():
    with pytest.raises(ValueError, match="passes first"):
        performance_test(10, 9, required_share=0.9)
    with pytest.raises(ValueError, match="whole number"):
        performance_test(0.9, 10, required_share=0.9)
    with pytest.raises(ValueError, match="between 0 and 1"):
        performance_test(9, 10, required_share=90)
    with pytest.raises(ValueError, match="above required_share"):
        performance_sample_size(required_share=0.9, true_share=0.9)
    with pytest.raises(ValueError, match="significance must be at least"):
        performance_sample_size(required_share=0.5, true_share=0.9, significance=1e-20)
    with pytest.raises(ValueError, match="Claim a lower share"):
        performance_sample_size(required_share=0.5, true_share=0.5 + 1e-9)
