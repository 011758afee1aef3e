"""The nuisance models' scores, against statsmodels and literal formulas."""

import numpy as np
import pytest
from conditional_data import draw_censored
from numpy.testing import assert_allclose
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.discrete.discrete_model import Logit
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.regression.linear_model import GLS, OLS

from kmerf.adjustment import models
from kmerf.adjustment.fitting import _make_conditional_logit
from kmerf.adjustment.models import Groups, LinearModel, LogisticModel
from kmerf.adjustment.scores import compute_scores
from kmerf.adjustment.survival import CoxModel, RiskSets, TimeVaryingCoxModel

ROW_COUNT = 90
ROWS = np.arange(ROW_COUNT)
START = np.zeros((ROW_COUNT, 1))


@pytest.fixture(params=[1, 3], ids=["unstratified", "stratified"])
def strata(request):
    return ROWS * request.param // ROW_COUNT


@pytest.fixture
def basis(rng):
    return rng.normal(size=(ROW_COUNT, 2))


@pytest.fixture
def term(rng, basis):
    return basis[:, :1] + rng.normal(size=(ROW_COUNT, 1))


@pytest.fixture
def _without_penalty(monkeypatch):
    monkeypatch.setattr(models, "_RIDGE", 0.0)
    monkeypatch.setattr(models, "_NEWTON_TOLERANCE", 1e-18)


def add_intercepts(basis, strata):
    return np.c_[basis, strata[:, None] == np.unique(strata)]


def compute_score_statistic(model, term):
    scores = compute_scores(model, model.residualize(term), ROWS)
    return scores.observed.item() / scores.variance.item() ** 0.5


def compute_expected_statistic(full_model, null_parameters):
    """Return Rao's signed statistic for the first parameter of a statsmodels model."""
    parameters = np.r_[0, null_parameters]
    inverse_information = np.linalg.inv(-full_model.hessian(parameters))
    return full_model.score(parameters)[0] * inverse_information[0, 0] ** 0.5


@pytest.mark.parametrize("correlation", [0.0, 0.6])
def test_linear_score_statistic_matches_gls(rng, basis, term, strata, correlation):
    clusters = np.repeat(np.arange(18), [2, 3, 4, 5, 7, 9] * 3)
    sigma = correlation * (clusters[:, None] == clusters) + (1 - correlation) * np.eye(ROW_COUNT)
    y, design = basis @ [1, -1] + strata + rng.normal(size=ROW_COUNT), add_intercepts(basis, strata)
    null, full = (GLS(y, exog, sigma).fit() for exog in (design, np.c_[term, design]))
    model = LinearModel(basis, Groups(strata, clusters), correlation).fit(y[:, None])
    assert_allclose(model.residualize(y[:, None])[:, 0], null.resid, atol=1e-10)
    expected = np.sign(full.params[0]) * np.sqrt((null.ssr - full.ssr) / null.scale)
    assert_allclose(compute_score_statistic(model, term), expected)


def test_linear_contributions_give_the_hc2_variance(rng, basis, strata):
    y, design = np.exp(basis[:, 0]) * rng.normal(size=ROW_COUNT), add_intercepts(basis, strata)
    expected = OLS(y, design).fit(cov_type="HC2")
    # A coefficient is the sum of y times this term.
    term = np.linalg.pinv(design)[:1].T
    model = LinearModel(basis, Groups(strata, ROWS)).fit(y[:, None])
    contributions = compute_scores(model, term, ROWS).contributions
    assert_allclose(np.square(contributions).sum() * expected.scale, expected.bse[0] ** 2)


def test_contributions_are_summed_by_unit_and_response(rng, basis, term, strata):
    responses, units = rng.normal(size=(ROW_COUNT, 2)), rng.permutation(ROWS % 7)
    model = LinearModel(basis, Groups(strata, ROWS))
    residualized = model.residualize(term)
    actual = compute_scores(model.fit(responses), residualized, units).contributions
    for column, y in enumerate(responses.T):
        fit = OLS(y, add_intercepts(basis, strata)).fit()
        by_row = residualized[:, 0] * fit.get_influence().resid_studentized_internal
        assert_allclose(actual[:, column, 0], np.bincount(units, by_row))


def test_intraclass_correlation_recovers_the_simulated_value(rng):
    clusters = np.arange(12_000) // 4
    values = rng.normal(size=(3000, 1))[clusters] * [0, 1, 3] + rng.normal(size=(12_000, 3))
    actual = Groups(0 * clusters, clusters).estimate_intraclass_correlation(values)
    assert_allclose(actual, [0, 0.5, 0.9], atol=0.03)


@pytest.mark.usefixtures("_without_penalty")
def test_logistic_fit_and_score_statistic_match_logit(rng, basis, term, strata):
    y = 1.0 * (basis @ [1, -0.5] + strata / 2 > rng.logistic(size=ROW_COUNT))
    design = add_intercepts(basis, strata)
    null = Logit(y, design).fit(disp=False)
    model = LogisticModel(basis, Groups(strata, ROWS), y[:, None]).fit(START)
    assert_allclose(model.residuals[:, 0], null.resid_response, atol=1e-7)
    assert_allclose(model.inflation[:, 0] ** -2, 1 - null.get_influence().hat_matrix_diag, 1e-6)
    expected = compute_expected_statistic(Logit(y, np.c_[term, design]), null.params)
    assert_allclose(compute_score_statistic(model, term), expected, 1e-6)


def test_penalized_logistic_fit_is_finite_under_separation(basis, term, strata):
    outcome = 1.0 * (basis[:, :1] > 0)
    model = LogisticModel(basis, Groups(strata, ROWS), outcome).fit(START)
    assert np.abs(model.linear_predictor).max() < 20
    assert np.abs(model.residuals).mean() < 0.2
    assert abs(compute_score_statistic(model, term)) < 4


@pytest.mark.usefixtures("_without_penalty")
@pytest.mark.parametrize("decimals", [9, 0], ids=["distinct", "tied"])
def test_cox_fit_and_score_statistic_match_phreg(rng, basis, term, strata, decimals):
    times, events = draw_censored(rng, basis @ [0.7, -0.3])
    times = times.round(decimals) + 1
    null, full = (
        PHReg(times, exog, events, strata=strata, ties="breslow")
        for exog in (basis, np.c_[term, basis])
    )
    parameters = null.fit().params
    risk_sets = RiskSets(times, events, strata, 0 * times)
    model = CoxModel(basis, Groups(strata, ROWS), risk_sets).fit(START)
    actual = OLS(model.linear_predictor, add_intercepts(basis, strata)).fit().params[:2]
    assert_allclose(actual, parameters, 1e-6)
    expected = compute_expected_statistic(full, parameters)
    assert_allclose(compute_score_statistic(model, term), expected, 1e-5)


@pytest.mark.parametrize("entry_fraction", [0.0, 0.6])
def test_cox_residuals_and_information_match_risk_set_sums(rng, basis, strata, entry_fraction):
    times, events = draw_censored(rng, basis[:, 0])
    times, hazards = np.ceil(3 * times), np.exp(basis @ [0.7, -0.3])
    entries = np.floor(entry_fraction * rng.random(ROW_COUNT) * times)
    martingales, score_residuals, information = 1.0 * events, 0 * basis, np.zeros((2, 2))
    for row in np.flatnonzero(events):
        is_at_risk = (strata == strata[row]) & (entries < times[row]) & (times[row] <= times)
        probabilities = hazards * is_at_risk / (hazards @ is_at_risk)
        deviations = basis - probabilities @ basis
        martingales -= probabilities
        score_residuals += ((row == ROWS) - probabilities)[:, None] * deviations
        information += deviations.T * probabilities @ deviations
    model = CoxModel(basis, Groups(strata, ROWS), RiskSets(times, events, strata, entries))
    model.linear_predictor = np.log(hazards)[:, None]
    model.update()
    assert_allclose(model.residuals[:, 0], martingales, atol=1e-9)
    assert_allclose(basis.T @ model.apply_information(basis), information)
    actual = model.compute_contributions(basis, 0) / model.inflation**2
    assert_allclose(actual, score_residuals, atol=1e-9)


@pytest.mark.usefixtures("_without_penalty")
def test_matched_sets_match_conditional_logit(rng, basis, term):
    sets, utilities = ROWS // 3, (basis[:, 0] + rng.gumbel(size=ROW_COUNT)).reshape(-1, 3)
    y = 1.0 * (utilities == utilities.max(axis=1, keepdims=True)).ravel()
    parameters = ConditionalLogit(y, basis, groups=sets).fit(method="newton", disp=False).params
    model = _make_conditional_logit(basis, Groups(sets, ROWS), y, ROWS >= 0).fit(START)
    full = ConditionalLogit(y, np.c_[term, basis], groups=sets)
    expected = compute_expected_statistic(full, parameters)
    assert_allclose(compute_score_statistic(model, term), expected, 1e-4)


def test_time_varying_cox_model_matches_statsmodels_on_its_episodes(rng):
    """The hazards of the two groups cross, so a constant coefficient does not fit them."""
    group = rng.choice([-1.0, 1.0], 600)
    basis = np.c_[group, rng.normal(size=600)]
    times, events = rng.weibull(np.exp(0.5 * group)), rng.random(600) < 0.8
    strata, entries = np.zeros(600, np.int64), np.full(600, -np.inf)
    constant = CoxModel(
        basis, Groups(strata, np.arange(600)), RiskSets(times, events, strata, entries)
    ).fit(np.zeros((600, 1)))
    model = TimeVaryingCoxModel(constant, 2)
    episodes = model.risk_sets
    starts = episodes.entries.clip(0)
    assert_allclose(np.bincount(model.observations, episodes.times - starts), times)
    assert_allclose(np.bincount(model.observations, episodes.events[:, 0]), events)
    # Column 2 is a linear combination of the others.
    columns = np.delete(model.basis, 2, axis=1)
    expected = PHReg(episodes.times, columns, episodes.events[:, 0], entry=starts + 1e-12).fit()
    difference = columns @ expected.params - model.linear_predictor[:, 0]
    assert difference.std() < 0.05 * (columns @ expected.params).std()
    assert np.ptp(model.linear_predictor) > 2 * np.ptp(constant.linear_predictor)
