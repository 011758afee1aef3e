import numpy as np
import pandas as pd
import pytest
from conditional_data import KNOWN_SELECTION_ERROR, draw_confounded, fit_nuisance
from helpers import run_small_test
from sklearn.datasets import load_diabetes
from statsmodels.datasets import statecrime
from statsmodels.regression.linear_model import OLS

import kmerf
from kmerf import KMERFWarning
from kmerf.adjustment.selection import LINK_THRESHOLDS
from kmerf.inputs.term_dataset import TermDataset


def fit_ols(y, *columns):
    return OLS(np.asarray(y), np.column_stack([np.ones(len(y)), *columns])).fit()


@pytest.mark.parametrize("adaptive", [False, True])
def test_effect_is_detected_and_attributed_under_nonlinear_confounding(rng, adaptive):
    x, y, covariates = draw_confounded(rng)
    assert run_small_test(x, y).pvalue == 0.01
    result = run_small_test(x, y + x[:, 1], covariates=covariates, adaptive=adaptive)
    assert (result.pvalue, result.exact) == (0.01, False)
    assert result.feature_importances.argmax() == 1


@pytest.mark.parametrize(
    "confounder",
    [
        lambda a, b, c: 100 * a,
        lambda a, b, c: np.sin(3 * a) + b**2,
        lambda a, b, c: 2 * a * b,
        lambda a, b, c: 2 * a * b * c,
        lambda a, b, c: 3.0 * ((a > 0.2) & (b < 0.5)),
        lambda a, b, c: 3.0 * (a + b > c),
        lambda a, b, c: 2 * np.sin(2 * (a + b)),
    ],
    ids=["linear", "additive", "product", "triple product", "corner", "oblique", "ridge"],
)
def test_residuals_recover_the_noise(rng, confounder):
    covariates, noise = rng.normal(size=(1000, 3)), rng.normal(size=(1000, 2))
    x, y = (confounder(*covariates.T)[:, None] + noise).T
    fit = fit_nuisance(x, y, covariates=covariates)
    residuals = np.c_[fit.residualize_rows(fit.linear_terms), fit.residuals]
    correlations = np.corrcoef(residuals.T, noise[fit.dataset.source.row_indices].T)
    assert min(correlations[0, 2], correlations[1, 3]) > 0.85
    assert abs(correlations[0, 1]) < 4 / 1000**0.5


def test_linear_confounding_rarely_selects_nonlinear_terms(rng):
    def count_selected_terms():
        covariates = rng.normal(size=(60, 4))
        x, y = covariates.sum(axis=1) + rng.normal(size=(2, 60))
        return fit_nuisance(x, y, covariates=covariates).selected_count

    assert sum(count_selected_terms() > len(LINK_THRESHOLDS) for _ in range(40)) <= 10


@pytest.mark.parametrize(("adjustment", "min_ratio"), [("flexible", 0.6), ("linear", 0.75)])
def test_power_on_weak_effects_approaches_the_f_test(rng, adjustment, min_ratio):
    """Each limit is about 2.5 standard errors below the benchmark's target, 0.75 or 0.9."""
    pvalues = []
    for _ in range(60):
        covariates = rng.normal(size=(40, 4))
        x, y = covariates.sum(axis=1) / 2 + rng.normal(size=(2, 40))
        y += 0.6 * x
        options = {"adjustment": adjustment, "ntrees": 8, "random_state": rng}
        actual = run_small_test(x, y, covariates=covariates, **options).pvalue
        pvalues.append([actual, fit_ols(y, x, covariates).pvalues[1]])
    power, f_test_power = np.mean(np.array(pvalues) <= 0.05, axis=0)
    assert power >= min_ratio * f_test_power


@pytest.mark.parametrize("adjustment", ["flexible", "linear"])
def test_term_test_detects_the_strong_terms_of_a_real_regression(rng, adjustment):
    x, y = load_diabetes(return_X_y=True, as_frame=True)
    x = x[["sex", "bmi", "bp", "s3", "s5"]].assign(noise=rng.normal(size=len(y)))
    table = kmerf.term_test(
        x, y, adjustment=adjustment, reps=199, ntrees=16, random_state=0, workers=1
    )
    is_strong = fit_ols(y, x).pvalues[1:] < 1e-3
    assert is_strong.sum() == 5
    assert table.pvalue[is_strong].max() <= 0.02
    assert table.pvalue["noise"] > 0.01


@pytest.mark.parametrize(
    "adjustment", [pytest.param("flexible", marks=KNOWN_SELECTION_ERROR), "linear"]
)
def test_effect_in_a_small_real_table_survives_removing_a_row(adjustment):
    states = statecrime.load_pandas().data.drop("District of Columbia")
    covariates = ["urban", "white", "single"]
    assert fit_ols(states.poverty, states.hs_grad, states[covariates]).pvalues[1] < 1e-4
    for state in states.index[::2]:
        options = {"covariates": covariates, "adjustment": adjustment, "ntrees": 8}
        assert (
            run_small_test("poverty ~ hs_grad", data=states.drop(state), **options).pvalue <= 0.05
        )


@pytest.mark.parametrize(
    "make_y",
    [
        lambda x, modifier, noise: x**2 + noise,
        lambda x, modifier, noise: np.exp(0.7 * x) * noise,
        lambda x, modifier, noise: x * modifier + noise,
        lambda x, modifier, noise: x * np.sign(modifier) + noise > 0,
    ],
    ids=["U shape", "variance", "effect modification", "binary effect modification"],
)
def test_effects_without_a_slope_are_detected(rng, make_y):
    for seed in range(3):
        x, noise, *covariates = rng.normal(size=(4, 200))
        y = make_y(x, covariates[0], noise)
        assert (
            run_small_test(x, y, covariates=np.transpose(covariates), random_state=seed).pvalue
            == 0.01
        )


def test_forest_alone_detects_a_local_interaction(rng):
    x, covariate = rng.uniform(-1, 1, (600, 3)), rng.normal(size=600)
    y = covariate + 2 * (x > 0).all(axis=1) + rng.normal(size=600)
    assert run_small_test(x, y, covariates=covariate, adaptive=False).pvalue == 0.01


def test_linear_adjustment_fits_only_the_covariates(rng):
    covariate, *noise = rng.normal(size=(3, 200))
    x, y = np.abs(2 * covariate) + noise
    linear = run_small_test(x, y, covariates=covariate, adjustment="linear")
    assert linear.residual_fraction == pytest.approx(1 - fit_ols(x, covariate).rsquared)
    assert linear.pvalue == 0.01
    flexible = run_small_test(x, y, covariates=covariate)
    assert flexible.residual_fraction == pytest.approx(noise[0].var() / x.var(), rel=0.25)
    assert flexible.pvalue > 0.01
    with pytest.raises(ValueError, match=r"adjustment must be.*linear"):
        run_small_test(x, y, covariates=covariate, adjustment="spline")


def test_factor_with_many_levels_gets_an_intercept_for_each(rng):
    sites, (age, x, y) = np.arange(240) // 6, rng.normal(size=(3, 240))
    covariates = pd.DataFrame({"site": pd.Categorical(sites), "age": age})
    x, y = [x, y] + 5 * rng.normal(size=40)[sites]
    expected = 1 - fit_ols(x, age, pd.get_dummies(sites, drop_first=True)).rsquared
    result = run_small_test(x, y + x, covariates=covariates, adjustment="linear")
    assert (result.residual_fraction, result.pvalue) == (pytest.approx(expected), 0.01)


def test_matched_pairs_use_a_conditional_logistic_model(rng):
    (covariate, x), rows = rng.normal(size=(2, 200)), np.arange(200)
    utilities = covariate + 1.5 * x + rng.gumbel(size=200)
    result = run_small_test(
        x, utilities > utilities[rows ^ 1], strata=rows // 2, covariates=covariate
    )
    assert (result.pvalue, result.nobs) == (0.01, 200)
    assert "a conditional logistic model" in result.methods()


def test_distances_keep_the_lengths_of_their_axes(rng):
    x, _, covariates = draw_confounded(rng)
    points = rng.normal(size=(150, 2)) * [10, 1]
    residuals = fit_nuisance(x, points, covariates=covariates, metric="euclidean").residuals
    assert 7 < residuals[:, 0].std() / residuals[:, 1].std() < 14


@pytest.mark.parametrize("formula", [lambda a, b: a - 2 * b, lambda a, b: 1e200 * a])
def test_variables_that_the_covariates_determine_are_refused(rng, formula):
    x, y, covariates = draw_confounded(rng)
    determined = formula(*covariates.T)
    with pytest.raises(ValueError, match="y is determined by"):
        run_small_test(x, determined, covariates=covariates)
    with pytest.raises(ValueError, match="every column of x is determined by"):
        run_small_test(determined, y, covariates=covariates)


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b: np.sin(2 * a),
        lambda a, b: (70 + 9 * a) / (1.7 + 0.1 * b) ** 2,
        lambda a, b: a > 0.3,
    ],
    ids=["sine", "ratio", "step"],
)
@pytest.mark.filterwarnings("ignore:The covariates determine")
def test_nonlinear_function_of_the_covariates_has_almost_no_residual(rng, formula):
    _, y, covariates = draw_confounded(rng)
    assert fit_nuisance(formula(*covariates.T), y, covariates=covariates).residual_fractions < 0.05


def test_determined_column_is_not_tested(rng):
    x, y, covariates = draw_confounded(rng)
    x = np.c_[x, 2 * covariates[:, 0]]
    with pytest.warns(KMERFWarning, match='determine "x2"'):
        assert run_small_test(x, y, covariates=covariates).feature_importances["x2"] == 0
    with pytest.warns(KMERFWarning, match='determine "x2"'):
        table = kmerf.feature_test(x, y, covariates=covariates, ntrees=8, random_state=0)
    assert table.pvalue["x2"] == 1


def test_too_many_covariates_are_refused(rng):
    x, y, *covariates = rng.normal(size=(22, 30))
    covariates = np.transpose(covariates)
    with pytest.raises(ValueError, match=r"too many covariates for 30 rows.*20 columns.*most 19"):
        run_small_test(x, y, covariates=covariates)
    assert run_small_test(x, y, covariates=covariates[:, :19]).nobs == 30


def test_term_test_refuses_an_impossible_shape_before_fitting_each_term(rng, monkeypatch):
    calls, encode = [], TermDataset.encode
    monkeypatch.setattr(
        TermDataset, "encode", lambda *arguments: calls.append(1) or encode(*arguments)
    )
    with pytest.raises(ValueError, match="too many covariates for 30 rows"):
        kmerf.term_test(rng.normal(size=(30, 200)), rng.normal(size=30), workers=1)
    assert len(calls) == 1


def test_term_test_tests_a_large_block_whose_neighbor_is_untestable(rng):
    x = {"age": rng.normal(size=30), "genes": rng.normal(size=(30, 40))}
    with pytest.warns(KMERFWarning, match='could not be tested: "age"'):
        table = kmerf.term_test(x, rng.normal(size=30), ntrees=8, random_state=0, workers=1)
    assert table.pvalue.notna().to_dict() == {"genes": True, "age": False}
