"""A p-value is exact if scoring a permutation equals scoring the permuted y as observed data.

This check is deterministic, so it detects leakage far too small for a simulation.
"""

import numpy as np
import pytest
from helpers import build_permutation_test
from nulls import NULLS

from kmerf.statistics.adaptive.response_units import ResponseUnits
from kmerf.statistics.column_statistic import ColumnStatistic

NTREES = 8


def compute_all_scores(test, permutation_indices):
    """Return the forest and surrogate scores, and the joint and marginal log Bayes factors."""
    forest = [
        test.forest_statistic.sum_tree_scores(permutation_indices, range(NTREES)),
        test.forest_statistic.compute_surrogate_scores(permutation_indices),
    ]
    units = ResponseUnits(test.design, test.dataset.response)
    by_column = ColumnStatistic(test.dataset.predictors, units).compute_scores(permutation_indices)
    return np.column_stack(forest), np.column_stack(
        [test.adaptive_statistic.compute_scores(permutation_indices), by_column]
    )


@pytest.mark.parametrize("name", NULLS)
def test_permutation_score_equals_observed_score_of_permuted_y(rng, name):
    arguments = NULLS[name](rng, 36) | {"ntrees": NTREES, "adaptive": True}
    dataset, test, _ = build_permutation_test(**arguments)
    permutation_indices = test.design.draw_permutations(np.arange(1, 4), 0)
    for permutation, *expected in zip(
        permutation_indices, *compute_all_scores(test, permutation_indices), strict=True
    ):
        y = np.array(arguments["y"])
        y[dataset.row_indices] = y[dataset.row_indices[test.design.first_rows[permutation]]]
        other = build_permutation_test(**arguments | {"y": y})[1]
        forest, log_bayes_factors = compute_all_scores(other, other.design.observed_permutation)
        np.testing.assert_allclose(forest[0], expected[0], rtol=1e-5)
        # Log Bayes factors are rounded to three decimals.
        np.testing.assert_allclose(log_bayes_factors[0], expected[1], atol=2e-3)
