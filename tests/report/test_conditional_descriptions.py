"""The text that describes a sign-flip test."""

import numpy as np
import pandas as pd
import pytest
from helpers import run_small_test
from matplotlib.figure import Figure


def get_summary_text(result):
    return " ".join(str(result.summary()).split())


def get_importance_title(result):
    return result.plot(Figure().subplots(1, 2))[1].get_title()


@pytest.fixture
def data(rng):
    data = pd.DataFrame(rng.normal(size=(120, 3)), columns=["age", "x", "y"])
    rows = np.arange(120)
    return data.assign(days=np.exp(data.y), died=rows % 4 > 0, site=rows % 3)


@pytest.mark.parametrize(("noise_std", "is_testable"), [(0.05, False), (1.0, True)])
def test_small_residual_fraction_is_reported_as_not_testable(data, noise_std, is_testable):
    data["x"] = data.age + noise_std * data.x
    # Orthogonal residuals give a large p-value.
    design = np.c_[np.ones(120), data.age, data.x]
    data["y"] -= design @ np.linalg.lstsq(design, data.y)[0]
    result = run_small_test("y ~ x | age", data=data, adjustment="linear")
    expected = 1 - data.x.corr(data.age) ** 2
    assert result.residual_fraction == pytest.approx(expected)
    summary, title = get_summary_text(result), get_importance_title(result)
    for text in summary, result.methods():
        assert f"leaves {expected:.1%} of the variance of x" in text
        assert ("not testable" not in text) == is_testable
    assert ("not testable" not in title) == is_testable
    assert ("no evidence of dependence" in summary) == is_testable
    assert ("no evidence of dependence" in title) == is_testable


def test_significant_result_is_never_called_not_testable(data):
    result = run_small_test(data.age + data.x / 20, data.x + data.y / 2, covariates=data.age)
    assert result.residual_fraction < 0.01
    assert result.pvalue == 0.01
    assert "not testable" not in get_summary_text(result) + result.methods()


@pytest.mark.parametrize(
    ("formula", "adjustment", "expected"),
    [
        ("y ~ x | age", "linear", "linear: a linear model;"),
        ("y ~ x | age", "flexible", "flexible: a linear model with no nonlinear terms;"),
        ("died ~ x | age", "linear", "linear: a logistic model;"),
        ("Surv(days, died) ~ x | age", "linear", "linear: a Cox model;"),
    ],
)
def test_adjustment_names_its_model(data, formula, adjustment, expected):
    result = run_small_test(formula, data=data, adjustment=adjustment)
    for text in get_summary_text(result), result.methods():
        assert expected in text
        assert "given age" in text
        assert "the covariates were fitted" in text
        assert "permut" not in text


def test_stratified_censoring_mentions_no_covariates(data):
    result = run_small_test("Surv(days, died) ~ x", data=data, strata="site")
    for text in get_summary_text(result), result.methods():
        assert "within each stratum" in text
        assert "an intercept for each of 3 strata (site)" in text
        assert "approximate (some times are censored)" in text
        assert "90 events" in text
        assert "covariate" not in text
    assert "Hemerik, J." in result.methods()


def test_series_and_clusters_state_why_they_are_approximate(data):
    series = run_small_test("y ~ x", data=data, time=True).methods()
    assert "given its own past" in series
    assert "approximate (the rows are a time series)" in series
    subjects = np.repeat(np.arange(15), np.arange(15) + 1)
    clustered = run_small_test("y ~ x", data=data, clusters=subjects).methods()
    assert "15 whole clusters flipped in sign" in clustered
    assert "approximate (the clusters are not exchangeable)" in clustered
