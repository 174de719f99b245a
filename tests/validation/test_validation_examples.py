import runpy
from pathlib import Path

import numpy as np
import pytest

from skimage_mulfr import validation

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


@pytest.mark.parametrize(
    ("name", "df"),
    [
        ("curve_fitting", 5),
        ("point_registration", 9),
        ("exterior_orientation", 27),
        ("correlation_shift", 5),
    ],
)
def test_example_predicts_its_estimator(name, df):
    example = runpy.run_path(str(EXAMPLES / f"{name}.py"))
    result, truth = example["result"], example["truth"]
    assert result.df == df
    assert result.pvalue > 0.01
    halved = example["predicted"].covariance / 2
    assert validation.mean_covariance_test(result.samples, truth, halved).pvalue < 1e-10
    np.testing.assert_allclose(result.samples.std(axis=0), np.sqrt(2 * np.diag(halved)), rtol=0.15)


def test_public_names():
    assert {getattr(validation, name).__name__ for name in validation.__all__} == {
        "ClosestPoint",
        "ConvergenceError",
        "ImplicitFit",
        "MeanCovarianceResult",
        "PropagatedCovariance",
        "SamplePlan",
        "closest_point",
        "fit_implicit",
        "mean_covariance_test",
        "performance_sample_size",
        "performance_test",
        "propagate_covariance",
        "validate_estimator",
    }
