"""A result's null distribution is consistent with its p-value."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import build_permutation_test, run_small_test
from matplotlib import pyplot

OPTION_SETS = [{}, {"method": "holdout"}, {"method": "permutation"}, {"adaptive": True}]


@pytest.mark.parametrize("options", OPTION_SETS, ids=str)
@pytest.mark.parametrize("strength", [0, 0.4, 3])
def test_the_pvalue_is_a_count_in_the_null_distribution(rng, x, strength, options):
    for seed in range(3):
        result = run_small_test(
            x, strength * x[:, 0] + rng.normal(size=60), random_state=seed, **options
        )
        n_exceedances = sum(result.null_distribution >= result.statistic)
        n_drawn = len(result.null_distribution)
        if "stopped at 20 exceedances" in " ".join(str(result.summary()).split()):
            assert (n_exceedances, result.pvalue) == (20, 20 / n_drawn)
        else:
            assert (n_drawn, result.pvalue) == (99, (1 + n_exceedances) / 100)


@pytest.mark.parametrize("options", [{}, {"method": "holdout"}, {"adaptive": True}], ids=str)
def test_sequential_null_distribution_estimates_the_full_tests_values(rng, x, options):
    """Both tests draw the same permutations. An estimate from a few trees is only approximate."""
    y = rng.normal(size=60)
    result = run_small_test(x, y, ntrees=200, **options)
    actual = result.null_distribution
    _, run, _ = build_permutation_test(x, y, ntrees=200, **options)
    run.settings = replace(run.settings, method="permutation")
    statistic, expected = run.compute_reported_scores(run.compute_result(99))
    expected = expected[: len(actual)]
    assert np.mean((actual >= result.statistic) == (expected >= statistic)) > 0.75
    assert abs(actual.mean() - expected.mean()) < expected.std()
    assert 0.5 < actual.std() / expected.std() < 2


def test_plot_highlights_the_exceedances(rng, x):
    result = run_small_test(x, rng.normal(size=60))
    n_below, n_exceedances = (sum(bars.datavalues) for bars in result.plot()[0].containers)
    pyplot.close()
    assert n_exceedances == sum(result.null_distribution >= result.statistic) > 0
    assert n_below + n_exceedances == len(result.null_distribution)


def test_shrunken_null_scores_have_about_the_full_forests_std(x):
    """Without shrinkage, a single tree's score has three times the standard deviation."""
    y = 10 * x[:, 0] + x[:, 1]
    sequential, full = (
        run_small_test(x, y, ntrees=200, method=method) for method in ("race", "permutation")
    )
    assert 0.5 < np.std(sequential.null_distribution) / np.std(full.null_distribution) < 2


@pytest.mark.parametrize("is_categorical", [False, True])
def test_every_seed_holds_out_the_same_rows(x, y, is_categorical):
    runs = [
        build_permutation_test(
            x, y > 0 if is_categorical else y, method="holdout", random_state=seed
        )[1]
        for seed in (1, 2)
    ]
    np.testing.assert_array_equal(*(run.context.split.row_order for run in runs))
    assert runs[0].forest_statistic.observed != runs[1].forest_statistic.observed


def test_large_pvalue_stops_at_ten_exceedances(rng, x):
    results = [
        run_small_test(x, rng.normal(size=60), reps=1000, random_state=seed) for seed in range(12)
    ]
    early = [result for result in results if len(result.null_distribution) <= 50]
    assert len(early) >= 4
    for result in early:
        assert sum(result.null_distribution >= result.statistic) == 10
        assert result.pvalue == 10 / len(result.null_distribution)
