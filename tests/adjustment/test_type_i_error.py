"""The type I error of the sign-flip test. Each check pools a family of null distributions."""

from functools import partial
from itertools import cycle, islice

import numpy as np
import pytest
from conditional_data import fit_nuisance
from helpers import run_small_test
from scipy.signal import lfilter
from scipy.stats import binom

DATASET_COUNT, MAX_REJECTIONS = 400, 35
ROW_COUNT = 80


def assert_type_i_error_controlled(generators, rng):
    """Assert that at most 35 of 400 null datasets (8.75%) are rejected at the 5% level.

    The count is binomial. At a true rate of 5% it has mean 20 and standard deviation 4.4, and
    exceeds 35 with probability 0.0006. At 12% it has mean 48 and standard deviation 6.5, and
    exceeds 35 with probability 0.976. A test that never rejects fails too: at a true rate of 2%,
    the count is 0 with probability 0.0003.
    """
    is_rejected = [
        run_small_test(**generate(rng), ntrees=8, random_state=rng).pvalue <= 0.05
        for generate in islice(cycle(generators), DATASET_COUNT)
    ]
    counts = [sum(is_rejected[index :: len(generators)]) for index in range(len(generators))]
    assert 0 < sum(counts) <= MAX_REJECTIONS, f"rejections by generator: {counts}"


def test_rejection_limit_separates_5_percent_from_12():
    assert binom.sf(MAX_REJECTIONS, DATASET_COUNT, 0.05) < 0.001
    assert binom.sf(MAX_REJECTIONS, DATASET_COUNT, 0.12) > 0.975


def draw_confounded(confounder, rng, is_binary=False):
    covariates = rng.normal(size=(ROW_COUNT, 3))
    x, y = confounder(*covariates.T) + rng.normal(size=(2, ROW_COUNT))
    return {"x": x, "y": y > np.median(y) if is_binary else y, "covariates": covariates}


def draw_heteroscedastic(rng):
    covariates = rng.normal(size=(ROW_COUNT, 2))
    x, y = np.exp(covariates[:, 0] / 2) * rng.normal(size=(2, ROW_COUNT))
    return {"x": x, "y": y, "covariates": covariates}


def draw_series(make_series, rng):
    x, y = (make_series(innovations) for innovations in rng.normal(size=(2, 96)))
    return {"x": x, "y": y, "time": True}


def draw_censored(rng, censoring_effect=0.0, confounding=0.0, stratum_count=1):
    covariate, strata = rng.normal(size=ROW_COUNT), np.arange(ROW_COUNT) % stratum_count
    log_hazards = confounding * covariate + rng.normal(size=stratum_count)[strata]
    x = log_hazards + rng.normal(size=ROW_COUNT)
    times = rng.exponential(np.exp(-log_hazards))
    limits = rng.exponential(2 * np.exp(censoring_effect * x - log_hazards))
    design = {"strata": strata if strata.any() else None}
    design["covariates"] = covariate if confounding else None
    return {"x": x, "y": np.minimum(times, limits), "event": times <= limits, **design}


def draw_informative_sizes(rng, adaptive):
    """Return cases with 6 visits and controls with 2, and an x that is independent noise."""
    subjects = np.repeat(np.arange(24), np.repeat([6, 2], 12))
    x = rng.normal(size=(len(subjects), 2))
    return {"x": x, "y": subjects < 12, "clusters": subjects, "adaptive": adaptive}


def draw_random_intercepts(rng, is_sorted):
    """Return 12 clusters of distinct sizes, optionally with the rows sorted by y."""
    subjects = np.repeat(np.arange(12), np.arange(12) + 2)
    x, y = 2 * rng.normal(size=(2, 12))[:, subjects] + rng.normal(size=(2, len(subjects)))
    order = np.argsort(y) if is_sorted else np.arange(len(y))
    return {"x": x[order], "y": y[order], "clusters": subjects[order], "adaptive": is_sorted}


NULL_FAMILIES = {
    "covariates": [
        partial(draw_confounded, lambda a, b, c: a + b - c),
        partial(draw_confounded, lambda a, b, c: np.sin(2 * a) + b**2),
        partial(draw_confounded, lambda a, b, c: 2.0 * (a > 0.3)),
        partial(draw_confounded, lambda a, b, c: a - b, is_binary=True),
        draw_heteroscedastic,
    ],
    "products of covariates": [
        partial(draw_confounded, lambda a, b, c: 2 * a * b * c),
        partial(draw_confounded, lambda a, b, c: a * b * c),
        partial(draw_confounded, lambda a, b, c: 2 * a * b),
    ],
    "series": [
        partial(draw_series, np.cumsum),
        partial(draw_series, partial(lfilter, [1], [1, -0.7])),
        partial(draw_series, lambda noise: noise + np.arange(96) / 20),
        partial(draw_series, lambda noise: noise + 3 * (np.arange(96) % 12 == 11)),
    ],
    "censoring": [
        partial(draw_censored, censoring_effect=1.5),
        partial(draw_censored, confounding=1.0),
        partial(draw_censored, censoring_effect=1.0, stratum_count=4),
    ],
    "unequal clusters": [
        partial(draw_informative_sizes, adaptive=False),
        partial(draw_informative_sizes, adaptive=True),
        partial(draw_random_intercepts, is_sorted=False),
        partial(draw_random_intercepts, is_sorted=True),
    ],
}


@pytest.mark.slow
@pytest.mark.parametrize("family", NULL_FAMILIES)
def test_type_i_error_is_controlled(rng, family):
    assert_type_i_error_controlled(NULL_FAMILIES[family], rng)


@pytest.mark.slow
def test_product_of_two_columns_does_not_reveal_an_unfitted_product_of_covariates(rng):
    """x's linear model is true, so the test must hold its level although y's is not."""

    def draw(rng):
        covariates = rng.normal(size=(ROW_COUNT, 2))
        x = 2 * covariates + rng.normal(size=(ROW_COUNT, 2))
        y = 0.5 * covariates.prod(axis=1) + rng.normal(size=ROW_COUNT)
        return {"x": x, "y": y, "covariates": covariates, "adjustment": "linear"}

    assert_type_i_error_controlled([draw], rng)


@pytest.mark.slow
def test_sigmoid_of_many_covariates_leaves_residuals_uncorrelated(rng):
    """The mean of 100 z-scores has a standard error of 0.1, so the bound is 4 of those."""
    zscores = []
    for _ in range(100):
        covariates = rng.normal(size=(200, 20))
        x, y = 2 * np.tanh(covariates.sum(axis=1) / 2) + rng.normal(size=(2, 200))
        fit = fit_nuisance(x, y, covariates=covariates)
        products = fit.residualize_rows(fit.linear_terms) * fit.residuals
        zscores.append(products.sum() / np.linalg.norm(products))
    assert abs(np.mean(zscores)) < 0.4
