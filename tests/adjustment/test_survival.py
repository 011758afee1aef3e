import numpy as np
import pytest
from conditional_data import draw_censored, fit_nuisance
from helpers import assert_identical, run_small_test
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import survdiff

from kmerf.adjustment.scores import compute_scores


@pytest.mark.parametrize("adaptive", [False, True])
def test_hazard_ratio_is_detected(rng, adaptive):
    x = rng.normal(size=(200, 2))
    times, events = draw_censored(rng, 1.5 * x[:, 0])
    result = run_small_test(x, times, event=events, adaptive=adaptive)
    assert (result.pvalue, result.exact) == (0.01, False)
    assert result.feature_importances.idxmax() == "x0"


def test_score_of_a_group_is_the_stratified_logrank_statistic(rng):
    group, strata = rng.integers(2, size=150), np.arange(150) // 50
    times, events = draw_censored(rng, group / 2 + strata)
    fit = fit_nuisance(group, times, event=events, strata=strata)
    (model,) = fit.likelihood_models
    scores = compute_scores(model, model.residualize(fit.linear_terms), np.arange(150))
    expected = survdiff(times, events, group, strata=strata)[0]
    np.testing.assert_allclose(scores.observed**2 / scores.variance, expected, 1e-6)


def test_default_power_approaches_the_cox_model(rng):
    pvalues = []
    for _ in range(40):
        x, covariate = rng.normal(size=(2, 120))
        times, events = draw_censored(rng, 0.4 * x + covariate / 2)
        actual = run_small_test(
            x, times, event=events, covariates=covariate, ntrees=8, random_state=rng
        )
        pvalues.append([actual.pvalue, PHReg(times, np.c_[x, covariate], events).fit().pvalues[0]])
    power, cox_power = np.mean(np.array(pvalues) <= 0.05, axis=0)
    assert power >= 0.75 * cox_power


def test_covariate_explains_the_hazard_of_its_proxy(rng):
    covariate, noise = rng.normal(size=(2, 400))
    (times, events), x = draw_censored(rng, covariate), covariate + noise / 2
    assert run_small_test(x, times, event=events).pvalue == 0.01
    fit = fit_nuisance(x, times, event=events, covariates=covariate)
    rows = fit.dataset.source.row_indices
    correlations = np.corrcoef([fit.residuals[:, 0], covariate[rows], x[rows]])[0]
    assert abs(correlations[1]) < 0.02
    assert abs(correlations[2]) < 0.1


def test_only_the_ranks_of_the_times_matter(rng):
    x = rng.normal(size=(100, 2))
    times, events = draw_censored(rng, x[:, 0] / 4)
    assert_identical(
        run_small_test(x, 365 * times**3, event=events), run_small_test(x, times, event=events)
    )


def test_stratum_without_events_is_accepted(rng):
    x, strata = rng.normal(size=150), np.arange(150) // 50
    times, events = draw_censored(rng, 1.5 * x)
    for empty_stratum in range(3):
        has_event = events & (strata != empty_stratum)
        assert run_small_test(x, times, event=has_event, strata=strata).pvalue == 0.01


def test_censored_series_is_refused(rng):
    x = rng.normal(size=50)
    times, events = draw_censored(rng, x)
    with pytest.raises(ValueError, match="censored times cannot be"):
        run_small_test(x, times, event=events, time=True)
