"""The root gain surrogate, which sets the sequential test's prior."""

import numpy as np
import pytest
from helpers import build_permutation_test
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import kmerf


@pytest.mark.parametrize("n_classes", [0, 2, 5])
@pytest.mark.parametrize("options", [{}, {"ccp_alpha": 0.01}])
def test_surrogate_is_the_norm_of_scikit_learns_stump_gains(rng, n_classes, options):
    x = rng.normal(size=(40, 20)).round(1)
    y = (np.arange(40) % n_classes).astype(str) if n_classes else rng.normal(size=40)
    permutation_indices = np.array([rng.permutation(40) for _ in range(5)], np.uint32)

    def compute_gain(column, y):
        stump = (DecisionTreeClassifier if n_classes else DecisionTreeRegressor)(max_depth=1)
        tree = stump.fit(column[:, None], y).tree_
        return tree.impurity * tree.n_node_samples @ [1, -1, -1]

    gains = [
        [compute_gain(column, y[indices]) for column in x.T] for indices in permutation_indices
    ]
    expected = np.linalg.norm(gains, 3 if n_classes else 5, axis=1)
    statistic = build_permutation_test(x, y, ntrees=1, **options)[1].forest_statistic
    actual = statistic.compute_surrogate_scores(permutation_indices)[:, 0]
    np.testing.assert_allclose(actual / actual[0], expected / expected[0], rtol=1e-5)


def test_one_relevant_column_in_a_thousand_survives_the_first_rounds(rng):
    """One node in 32 samples it, so 8 trees alone would often underestimate the observed score."""
    y = np.arange(60) % 2
    for seed in range(10):
        x = rng.normal(size=(60, 1000))
        x[:, 0] += 2.5 * y
        assert kmerf.independence_test(x, y, reps=199, random_state=seed).pvalue <= 0.05
