"""Test and plan for the claim that at least a given share of cases passes."""

import bisect
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from .._model.intervals import check_probability
from ._checks import whole_number

_MOST_CASES = 10**10
# The binomial quantile goes wrong once 1 − significance rounds to 1.
_LEAST_SIGNIFICANCE = 1e-15


@dataclass(frozen=True)
class SamplePlan:
    """The result of `performance_sample_size`.

    Attributes
    ----------
    cases : int
        How many independent cases to run.
    min_passes : int
        How many of them must pass to establish the claim.
    significance : float
        The chance of that at the required share; at most the level asked for.
    power : float
        The chance of that at the true share; at least the power asked for.
    """

    cases: int
    min_passes: int
    significance: float
    power: float


def performance_test(passes: int, cases: int, *, required_share: float) -> Any:
    """Test the claim that at least `required_share` of all cases pass, by the exact binomial.

    The burden of proof is on the claim: a small p-value establishes it.

    Parameters
    ----------
    passes, cases : int
        How many of how many independent cases passed.
    required_share : float
        The claimed share, between 0 and 1.

    Returns
    -------
    scipy.stats BinomTestResult
        `pvalue` is the chance of so many passes or more at the required share, `statistic` is
        the observed share, and ``proportion_ci().low`` is a 95% lower bound on the true one.

    Raises
    ------
    ValueError
        If the counts are impossible, or the share is not between 0 and 1.

    Examples
    --------
    >>> print(f"{performance_test(59, 59, required_share=0.95).pvalue:.3f}")
    0.048
    """
    share = check_probability(required_share, "required_share")
    if whole_number(passes, "passes", 0) > whole_number(cases, "cases", 1):
        raise ValueError(f"passes ({passes}) exceeds cases ({cases}). Give the passes first.")
    return stats.binomtest(passes, cases, share, alternative="greater")


def performance_sample_size(
    *, required_share: float, true_share: float, power: float = 0.8, significance: float = 0.05
) -> SamplePlan:
    """Find the fewest cases with which `performance_test` reaches a given power.

    The power of an exact test rises in a sawtooth, so a few more cases can have less of it.
    Run the planned number.

    Parameters
    ----------
    required_share : float
        The claimed share, between 0 and 1.
    true_share : float
        The share that really passes: above `required_share`, and at most 1.
    power : float, optional
        The least chance of establishing the claim at `true_share`.
    significance : float, optional
        The largest p-value that establishes it; at least 1e-15.

    Returns
    -------
    SamplePlan
        With `cases`, `min_passes`, and the `significance` and `power` that they attain.

    Raises
    ------
    ValueError
        If a probability is out of range, or the shares are too close to tell apart.

    Examples
    --------
    >>> plan = performance_sample_size(required_share=0.95, true_share=1.0)
    >>> plan.cases, plan.min_passes
    (59, 59)
    """
    null = check_probability(required_share, "required_share")
    check_probability(power, "power")
    if check_probability(significance, "significance") < _LEAST_SIGNIFICANCE:
        raise ValueError(
            f"significance must be at least {_LEAST_SIGNIFICANCE}, not {significance}."
        )
    if not null < true_share <= 1:
        raise ValueError(
            f"true_share must be above required_share ({null}) and at most 1, not {true_share}: "
            "no sample can establish the claim otherwise."
        )

    def plan(cases: Any) -> tuple[Any, Any, Any]:
        too_few = stats.binom.isf(significance, cases, null)
        size, reached = (stats.binom.sf(too_few, cases, share) for share in (null, true_share))
        return too_few, size, reached

    def could_suffice(cases: int) -> bool:
        # A test that spends its unused significance on a coin toss is at least as powerful,
        # and its power has no sawtooth, so it can be bisected.
        too_few, size, reached = plan(cases)
        toss = (significance - size) / stats.binom.pmf(too_few, cases, null)
        return reached + toss * stats.binom.pmf(too_few, cases, true_share) >= power - 1e-12

    first = bisect.bisect_left(range(_MOST_CASES), True, lo=1, key=could_suffice)
    while first < _MOST_CASES:
        cases = np.arange(first, first + 1024)
        too_few, size, reached = plan(cases)
        if np.any(reached >= power):
            k = np.argmax(reached >= power)
            return SamplePlan(int(cases[k]), int(too_few[k]) + 1, float(size[k]), float(reached[k]))
        first += len(cases)
    raise ValueError(
        f"Telling {true_share} from {null} takes over {_MOST_CASES:.0e} cases. Claim a lower share."
    )
