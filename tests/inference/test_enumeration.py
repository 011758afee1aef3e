"""Exactness of the whole sequential test, with its forests, surrogates and pilot."""

from itertools import permutations

import numpy as np
from helpers import build_permutation_test


def test_small_pvalues_are_uniform_over_every_order_of_y(rng):
    """A run with under 10 exceedances scores all 120 orders, so its rank is exact."""
    x, y = rng.normal(size=(5, 2)), rng.normal(size=5)
    results = [
        build_permutation_test(x, y[list(order)], ntrees=48)[1].compute_result(119)
        for order in permutations(range(5))
    ]
    pvalues = np.array([result.pvalue for result in results])
    levels = np.unique(pvalues[pvalues <= 10 / 120])
    assert len(levels) >= 5
    np.testing.assert_allclose([np.mean(pvalues <= level) for level in levels], levels)
