"""Small designs, whose distinct permutations are each scored once."""

import itertools

import numpy as np
import pytest
from helpers import run_small_test

from kmerf.resampling.design import build_validated_design
from kmerf.resampling.distinct_permutations import DistinctPermutationIds


@pytest.mark.parametrize(
    ("labels", "strata", "clusters", "is_categorical", "count"),
    [
        ([0, 1, 2, 3, 4], [0] * 5, range(5), False, 120),
        ([0, 0, 0, 1, 1, 1], [0] * 6, range(6), True, 10),
        ([0, 0, 1, 1, 2], [0] * 5, range(5), True, 15),
        ([0, 1, 0, 1, 0, 1], [0, 0, 1, 1, 2, 2], range(6), True, 4),
        ([0, 1, 1, 2, 2, 2, 0, 0, 0], [0] * 9, [0, 1, 1, 2, 2, 2, 3, 3, 3], False, 12),
        ([0, 1, 1, 0, 0, 1, 1, 0], [0] * 8, [0, 0, 1, 1, 2, 2, 3, 3], True, 6),
    ],
)
def test_each_permutation_occurs_once_and_the_observed_first(
    labels, strata, clusters, is_categorical, count
):
    design = build_validated_design(
        np.array(labels), np.array(strata), np.array(clusters), is_categorical
    )
    distinct = DistinctPermutationIds(design, 3)
    first_ids, ids = distinct(np.array([-2, 1])), distinct(np.arange(count))
    assert list(first_ids) == [-2, ids[1]]
    permuted_labels = design.labels[design.draw_permutations(ids, 3)]
    assert list(permuted_labels[0]) == labels
    if is_categorical and design.is_cluster_level:
        permuted_labels = [np.equal.outer(row, row) for row in permuted_labels]
    assert (
        len({row.tobytes() for row in permuted_labels}) == design.n_distinct_permutations == count
    )


@pytest.mark.parametrize("adaptive", [False, True])
@pytest.mark.parametrize("method", ["race", "permutation"])
def test_pvalues_are_uniform_over_all_permutations_of_y(rng, method, adaptive):
    """This is exactness itself, through the public function: 4 values have 24 orders."""
    x, clusters = rng.normal(size=(8, 3)), np.arange(8) // 2
    results = [
        run_small_test(
            x, np.array(y)[clusters], clusters=clusters, method=method, adaptive=adaptive
        )
        for y in itertools.permutations([0.0, 1.0, 3.0, 7.0])
    ]
    ranks = np.sort([round(24 * result.pvalue) for result in results])
    assert (ranks > np.arange(24)).all()
    assert ranks[0] <= 4
    assert "all 24 distinct permutations" in " ".join(str(results[0].summary()).split())
