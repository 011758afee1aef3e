"""For every model and design, scoring a permutation equals scoring the permuted y as data."""

import warnings

import numpy as np
from helpers import build_permutation_test
from hypothesis import given, settings
from hypothesis import strategies as st

from kmerf.statistics.adaptive.response_units import ResponseUnits
from kmerf.statistics.column_statistic import ColumnStatistic

RESPONSES = {
    "tied numbers": lambda rng, n: rng.permutation(np.arange(n) % 5) + 0.1,
    "skewed numbers": lambda rng, n: rng.lognormal(0, 3, n).round(1),
    "two classes": lambda rng, n: rng.permutation(np.arange(n) % 2 == 0),
    "three classes": lambda rng, n: rng.permutation(np.repeat(list("abc"), [n - 11, 5, 6])),
    "tied columns": lambda rng, n: rng.integers(3, size=(n, 3)) * [0.1, 1, 7],
    "wide": lambda rng, n: rng.integers(3, size=(n, 40)),
    "distances": lambda rng, n: rng.poisson(2, size=(n, 6)) + np.eye(6)[0],
}


def draw_dataset(rng, response, design):
    sizes = {"cluster-level y": rng.integers(1, 5, 24), "series": np.full(12, 3)}.get(
        design, [1] * 36
    )
    clusters = np.repeat(np.arange(len(sizes)), sizes)
    y = (
        RESPONSES[response](rng, 24)[clusters]
        if design == "cluster-level y"
        else RESPONSES[response](rng, 36)
    )
    options = {"metric": "braycurtis"} if response == "distances" else {}
    if design != "free":
        options |= {"clusters": clusters, "strata": clusters % (9 if design == "strata" else 2)}
    if design == "strata" and y.dtype == float:
        y = (y.T + clusters % 9).T
    n = len(y)
    x = {
        "a": rng.normal(size=n) + clusters % 2,
        "b": rng.poisson(1, n),
        "c": rng.choice(list("uvw"), n),
    }
    return x, y, options


def compute_all_scores(test, permutation_indices):
    units = ResponseUnits(test.design, test.dataset.response)
    by_column = ColumnStatistic(test.dataset.predictors, units).compute_scores(permutation_indices)
    by_model = test.adaptive_statistic.models(permutation_indices[:, test.design.first_rows])
    return np.column_stack(
        [
            100 * test.forest_statistic.sum_tree_scores(permutation_indices, range(8)),
            by_model,
            by_column,
        ]
    )


@settings(max_examples=100)
@given(
    seed=st.integers(0, 10_000),
    response=st.sampled_from(list(RESPONSES)),
    design=st.sampled_from(["free", "strata", "cluster-level y", "series"]),
)
def test_permutation_score_equals_observed_score_of_permuted_y(seed, response, design):
    x, y, options = draw_dataset(np.random.default_rng(seed), response, design)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*copies")
        dataset, test, _ = build_permutation_test(x, y, adaptive=True, ntrees=8, **options)
        permutation_indices, permuted_y = (
            test.design.draw_permutations(np.array([7]), seed),
            y.copy(),
        )
        permuted_y[dataset.row_indices] = y[
            dataset.row_indices[test.design.first_rows[permutation_indices[0]]]
        ]
        other = build_permutation_test(x, permuted_y, adaptive=True, ntrees=8, **options)[1]
    np.testing.assert_allclose(
        compute_all_scores(other, other.design.observed_permutation),
        compute_all_scores(test, permutation_indices),
        atol=1e-3,
    )


def test_holdout_bayes_factor_permutes_only_test_rows(x, y):
    _, test, _ = build_permutation_test(x, y, adaptive=True, method="holdout")
    test_rows, permutation_indices = (
        test.context.split.test_response_rows,
        test.design.draw_permutations(np.array([3]), 0),
    )
    permuted_y = y.copy()
    permuted_y[test_rows] = y[test_rows[permutation_indices[0]]]
    other = build_permutation_test(x, permuted_y, adaptive=True)[1]
    expected = other.adaptive_statistic.compute_scores(other.design.observed_permutation)
    np.testing.assert_allclose(
        test.adaptive_statistic.compute_scores(permutation_indices), expected, atol=2e-3
    )
