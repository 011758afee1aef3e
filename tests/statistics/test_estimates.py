"""The estimates and partial R-squared of tables, against statsmodels and closed forms."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from estimands import ESTIMATE_ONLY_OPTIONS, make_curved_confounding, make_linear
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from scipy.special import expit
from scipy.stats import binom, t, ttest_1samp, ttest_ind
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.duration.hazard_regression import PHReg

import kmerf
from kmerf.inputs.dataset import encode_dataset
from kmerf.statistics.estimates.coefficients import estimate_log_odds_ratio, estimate_slope
from kmerf.statistics.estimates.nuisance import Nuisance, select_nuisance
from kmerf.statistics.estimates.projection import Projection, Sandwich


@pytest.fixture
def data(rng):
    frame = pd.DataFrame(rng.normal(size=(120, 2)) * [10, 1] + [50, 0], columns=["age", "z"])
    is_active = rng.random(120) < expit(frame.z)
    frame["arm"] = pd.Categorical(np.where(is_active, "active", "placebo"), ["placebo", "active"])
    frame["site"] = rng.choice(list("abc"), 120)
    frame["y"] = 0.1 * frame.age + is_active + frame.z + rng.normal(size=120) * (1 + is_active)
    return frame


def run_terms(x, y=None, **options):
    return kmerf.term_test(x, y, **ESTIMATE_ONLY_OPTIONS | {"adjustment": "linear"} | options)


def compare_samples(*samples, **options):
    return kmerf.ksample_features(*samples, **ESTIMATE_ONLY_OPTIONS | options)


def test_slopes_and_partial_rsquared_match_least_squares(data):
    table = run_terms("y ~ age + arm + site | z", data=data)
    fit = smf.ols("y ~ age + arm + site + z", data).fit(cov_type="HC2")
    rows, names = table.loc[["age", "arm"]], ["age", "arm[T.active]"]
    np.testing.assert_allclose(rows.estimate, fit.params[names])
    np.testing.assert_allclose(rows.std_error, fit.bse[names])
    margins = t.ppf(0.975, rows.estimate_df) * rows.std_error
    np.testing.assert_allclose(rows.conf_high - rows.estimate, margins)
    assert list(table.estimand) == [
        "mean difference, per unit",
        "mean difference, active vs placebo",
        "none: several columns or levels",
    ]
    reduced = smf.ols("y ~ age + arm + z", data).fit()
    assert table.partial_rsquared["site"] == pytest.approx(1 - fit.ssr / reduced.ssr)
    assert table.df["site"] == 2


def test_interaction_is_the_coefficient_of_the_product(data):
    data["age"] = np.exp(data.age / 6 - 8)  # The test uses its normal scores.
    row = run_terms("y ~ age:arm | age + arm", data=data).iloc[0]
    fit = smf.ols("y ~ age * arm", data).fit(cov_type="HC2")
    assert [row.estimate, row.std_error] == pytest.approx([fit.params.iloc[-1], fit.bse.iloc[-1]])


def test_matched_pairs_give_the_paired_t_interval(rng):
    before, after = rng.normal(size=(2, 15)) + rng.normal(size=15)
    groups = np.repeat(["before", "after"], 15)
    table = kmerf.pairwise_test(
        np.r_[before, after],
        groups,
        reference="before",
        strata=np.arange(30) % 15,
        **ESTIMATE_ONLY_OPTIONS,
    )
    expected = ttest_1samp(after - before, 0).confidence_interval()
    assert table[["conf_low", "conf_high"]].iloc[0].tolist() == pytest.approx(expected)
    assert table.estimand.item() == "mean difference, after vs before"


def test_balanced_clusters_give_the_t_interval_of_their_means(rng):
    clusters = np.arange(60) // 5
    y = rng.normal(size=12)[clusters] + rng.normal(size=60)
    row = run_terms(clusters % 2 == 1, y, clusters=clusters).iloc[0]
    means = y.reshape(12, 5).mean(axis=1)
    expected = ttest_ind(means[1::2], means[::2]).confidence_interval()
    assert [row.conf_low, row.conf_high] == pytest.approx(expected)


def test_sandwich_matches_its_dense_definition(rng):
    strata, clusters, columns = np.arange(48) % 4, np.arange(48) // 3, rng.normal(size=(48, 3))
    design = np.c_[columns, np.eye(4)[strata]]
    weights, y = np.linalg.pinv(design)[0], rng.normal(size=(48, 2)) * (rng.random((48, 2)) < 0.4)
    scores = (np.eye(16)[clusters].T * weights) @ (np.eye(48) - design @ np.linalg.pinv(design))
    scores *= np.sqrt(np.bincount(clusters, weights**2) / (scores**2).sum(axis=1))[:, None]
    sandwich, eigenvalues = (
        Sandwich(Projection(columns, strata), weights, clusters),
        np.linalg.eigvalsh(scores @ scores.T),
    )
    assert sandwich.df == pytest.approx(eigenvalues.sum() ** 2 / (eigenvalues**2).sum())
    for values in y, sparse.csc_array(y):
        np.testing.assert_allclose(
            sandwich.compute_std_errors(values), np.linalg.norm(scores @ y, axis=0)
        )


def test_log_odds_ratio_matches_logistic_regression(data):
    data["case"] = 1 * (data.y > 6)
    data["status"] = pd.Categorical.from_codes(data.case, ["well", "ill"])
    table = run_terms("status ~ age + z + strata(site)", data=data)
    fit = smf.logit("case ~ age + z + site", data).fit(disp=False)
    design, variances = fit.model.exog, fit.predict() * (1 - fit.predict())
    influences = design @ fit.cov_params().to_numpy()
    leverages = (influences * design).sum(axis=1) * variances
    errors = np.sqrt((fit.resid_response**2 / (1 - leverages)) @ influences**2)
    np.testing.assert_allclose(table.estimate, fit.params[["age", "z"]], rtol=1e-4)
    np.testing.assert_allclose(table.std_error, errors[-2:], rtol=1e-4)
    assert table.estimand["age"] == "log odds ratio of status = ill, per unit"


def test_matched_sets_use_the_conditional_likelihood(rng):
    sets, is_case = np.arange(120) // 3, np.arange(120) % 3 == 0
    x = rng.normal(size=120) + is_case + rng.normal(size=40)[sets]
    expected = ConditionalLogit(1 * is_case, x[:, None], groups=sets).fit(disp=False).params[0]
    assert run_terms(x, is_case, strata=sets).estimate.item() == pytest.approx(expected, rel=1e-3)


def test_small_strata_with_several_cases_do_not_bias_the_log_odds_ratio(rng):
    strata, x = np.arange(8000) // 4, rng.normal(size=8000)
    outcome = rng.random(8000) < expit(x + rng.normal(size=2000)[strata])
    actual = estimate_log_odds_ratio(
        outcome, x, Nuisance(np.empty((8000, 0)), strata, np.arange(8000))
    )
    # An intercept for each stratum would give about 1.4.
    assert abs(actual.estimate - 1) < 4 * actual.std_error < 0.2


def test_log_hazard_ratio_matches_cox_regression_with_ties(data, rng):
    times = np.ceil(rng.exponential(5 * np.exp(-data.z)))
    events, entries = rng.random(120) < 0.7, np.floor(rng.random(120) * times / 2) + 0.5
    table = run_terms(data[["age", "z"]], times, event=events, entry=entries, strata=data.site)
    full, reduced = (
        PHReg(times, data[names], events, entries, data.site, ties="efron").fit()
        for names in (["age", "z"], ["age"])
    )
    np.testing.assert_allclose(table.estimate, full.params, rtol=1e-4)
    expected = 1 - np.exp(-2 * (full.llf - reduced.llf) / events.sum())
    assert table.df["z"] == 1
    assert table.partial_rsquared["z"] == pytest.approx(expected, rel=1e-4)


def test_partial_rsquared_of_distances_is_permanova_s(rng):
    groups = np.arange(24) % 3
    counts = rng.poisson(np.exp(rng.normal(size=(3, 12)))[groups])
    squares = squareform(pdist(counts, "braycurtis")) ** 2
    expected = 1 - (squares[groups[:, None] == groups].sum() / 8) / (squares.sum() / 24)
    row = run_terms(groups.astype(str).astype(object) + "a", counts, metric="braycurtis").iloc[0]
    assert row.partial_rsquared == pytest.approx(expected)
    assert row.estimand == "none: the outcome is multivariate"


def test_pair_has_the_mean_eta_squared_of_its_columns(data):
    expected = np.mean([smf.ols(f"{name} ~ arm", data).fit().rsquared for name in ("age", "y")])
    for x in data[["age", "y"]], sparse.csr_array(data[["age", "y"]]):
        table = kmerf.pairwise_test(x, data.arm, **ESTIMATE_ONLY_OPTIONS)
        assert table.partial_rsquared.item() == pytest.approx(expected)


def test_curved_term_has_a_shape_and_a_spline(rng):
    x = pd.DataFrame(rng.normal(size=(200, 2)), columns=["u", "line"])
    for adaptive in True, False:
        y = x.u**2 - x.line + 0.3 * rng.normal(size=200)
        table = run_terms(x, y, reps=99, ntrees=20, adjustment="flexible", adaptive=adaptive)
        assert list(table.effect) == ["curved", "falls"]
        assert table.df["u"] == 4
        assert table.partial_rsquared.min() > 0.8


@pytest.mark.parametrize(
    ("make_data", "count"), [(make_linear, 250), (make_curved_confounding, 40)]
)
def test_selection_of_nonlinear_terms_does_not_bias_a_slope(rng, make_data, count):
    """A basis that is selected for x and y together gives about 0.85 and 0.96."""
    estimates = []
    for _ in range(count):
        arguments = make_data(rng)[0]
        x, y = arguments["x"], arguments["y"]
        dataset = encode_dataset(**arguments, forest="auto", time=False)
        nuisance = select_nuisance(dataset, x[:, None], y[:, None], "flexible")
        estimates.append(estimate_slope(y, x, nuisance))
    table = pd.DataFrame(estimates)
    assert ttest_1samp(table.estimate, 1).pvalue > 1e-3
    miss_count = (abs(table.estimate - 1) > t.ppf(0.975, table.estimate_df) * table.std_error).sum()
    assert miss_count <= binom.isf(1e-4, count, 0.05)


def test_flexible_estimate_removes_a_product_of_binary_covariates(rng):
    z = 1.0 * (rng.random((400, 3)) < [0.5, 0.5, 0]) + [0, 0, 1] * rng.normal(size=(400, 1))
    x, y = 4 * z[:, 0] * z[:, 1] + rng.normal(size=(2, 400))
    flexible, linear = (
        run_terms(x, y, covariates=z, adjustment=name).iloc[0] for name in ("flexible", "linear")
    )
    assert abs(flexible.estimate) < 4 * flexible.std_error < linear.estimate


@pytest.mark.parametrize(
    ("x", "options", "reason"),
    [
        (np.arange(60.0), {"y": np.arange(60) > 30}, "infinite"),
        (np.arange(60) < 30, {"event": np.arange(60) < 30}, "infinite"),
        (np.arange(60) == 7, {"covariates": np.cos(np.arange(60))}, "single row"),
        (np.sin(np.arange(60) ** 2), {"time": True}, "innovations"),
    ],
)
def test_missing_estimate_has_a_reason(rng, x, options, reason):
    row = run_terms(x, **{"y": rng.exponential(size=60)} | options).iloc[0]
    assert reason in row.estimand
    assert row[["estimate", "conf_low", "conf_high"]].isna().all()
    assert 0 <= row.partial_rsquared <= 1


def test_estimate_has_the_unit_of_its_column(data):
    days = data.age.round()
    expected = run_terms(days, data.y).estimate.item()
    row = run_terms(pd.Timestamp("2020") + pd.to_timedelta(days, "D"), data.y).iloc[0]
    assert (row.estimate, row.estimand) == (pytest.approx(expected), "mean difference, per day")
    assert run_terms(days * 1e300, data.y).estimate.item() * 1e300 == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:Missing values were kept")
@pytest.mark.parametrize("covariates", [None, "z"])
def test_shifts_match_least_squares_in_each_column_s_own_rows(data, covariates):
    data.loc[::7, "y"] = np.nan
    samples = {arm: rows[["age", "y", "z"]] for arm, rows in data.groupby("arm")}
    table = compare_samples(samples, covariates=covariates, adjustment="linear")
    for name in "age", "y":
        fit = smf.ols(f"{name} ~ arm + {covariates or 1}", data).fit(cov_type="HC2")
        actual = table.loc[name, ["estimate", "std_error"]].tolist()
        assert actual == pytest.approx([fit.params.iloc[1], fit.bse.iloc[1]])
    assert table.estimand["y"] == "mean difference, active vs placebo"


@pytest.mark.filterwarnings("ignore:Missing values were kept")
def test_shift_does_not_depend_on_missing_rows_or_sparsity(rng):
    samples = [rng.normal(size=(size, 2)) * (rng.random((size, 2)) < 0.6) for size in (20, 30, 50)]
    columns = ["estimate", "conf_low", "conf_high", "estimand"]
    expected = compare_samples(*samples).sort_index()[columns]
    padded = [np.r_[sample, [[np.nan, 1.0]]] for sample in samples]
    pd.testing.assert_frame_equal(compare_samples(*padded).loc[["x0"], columns], expected[:1])
    actual = compare_samples(*map(sparse.csr_array, samples)).sort_index()[columns]
    pd.testing.assert_frame_equal(actual, expected)


def test_largest_shift_has_a_simultaneous_interval(data):
    samples = {site: rows[["y", "arm"]] for site, rows in data.groupby("site")}
    table = compare_samples(samples)
    means = data.groupby("site").y.mean()
    first, second = sorted([means.idxmin(), means.idxmax()])
    row = table.loc["y"]
    assert row.estimand == f"mean difference, {second} vs {first} (the largest of 3)"
    assert row.estimate == pytest.approx(means[second] - means[first])
    margin = t.ppf(1 - 0.025 / 3, row.estimate_df) * row.std_error
    assert row.conf_high - row.estimate == pytest.approx(margin)
    proportions = (data.arm == "active").groupby(data.site).mean()
    assert abs(table.estimate["arm"]) == pytest.approx(np.ptp(proportions))
    assert table.estimand["arm"].startswith("difference in the proportion of active")
