"""The neighbor agreement surrogate against the literal formulas."""

import numpy as np
import oracle
import pytest
from helpers import build_permutation_test

from kmerf.kernel import neighbor_agreement
from kmerf.kernel.neighbor_agreement import NeighborAgreement


def make_surrogate(statistic, leaves):
    return NeighborAgreement(leaves, statistic.kernel.build_matrix(), statistic.design.unit_start)


@pytest.mark.parametrize("kind", ["numbers", "classes", "columns"])
@pytest.mark.parametrize("design", ["rows", "clusters", "cluster-level y"])
def test_agreement_is_proportional_to_the_covariance_with_the_leaves(rng, kind, design):
    clusters = np.repeat(np.arange(24), [2, 3, 1] * 8)
    y = {
        "numbers": rng.normal(size=48),
        "classes": rng.permutation(np.arange(48) % 4).astype(str),
        "columns": rng.normal(size=(48, 3)),
    }[kind]
    y = y[clusters] if design == "cluster-level y" else y
    options = {} if design == "rows" else {"clusters": clusters}
    statistic = build_permutation_test(rng.normal(size=(48, 3)), y, **options)[1].forest_statistic
    leaves = rng.integers(6, size=(10, 48), dtype=np.uint32)
    indices = statistic.design.draw_permutations(np.arange(6), 0)
    ratios = make_surrogate(statistic, leaves)(indices) / statistic.kernel.compute_scores(
        leaves[None], indices
    )
    assert ratios[0] > 0
    np.testing.assert_allclose(ratios, ratios[0])


def test_only_the_most_frequent_pairs_are_kept(rng, monkeypatch):
    monkeypatch.setattr(neighbor_agreement, "_MAX_PAIRS_PER_ROW", 2)
    leaves = rng.integers(4, size=(200, 30), dtype=np.uint32)
    kernel = oracle.u_center(-oracle.compute_distances(rng.normal(size=30)))
    proximities = np.tril(oracle.compute_proximity(leaves), -1)
    proximities[proximities <= np.sort(proximities, axis=None)[-61]] = 0
    order = rng.permutation(30).astype(np.uint32)
    actual = NeighborAgreement(leaves, kernel, np.arange(31, dtype=np.uint32))(order[None])
    assert actual[0] == pytest.approx(np.sum(proximities * kernel[np.ix_(order, order)]))


def test_agreement_detects_an_interaction_that_root_gains_miss(rng):
    x = rng.normal(size=(150, 3))
    test = build_permutation_test(x, np.sign(x[:, 0] * x[:, 1]), ntrees=200)[1]
    indices = test.design.draw_permutations(np.arange(100), 0)
    scores = test.forest_statistic.compute_surrogate_scores(indices)
    root_zscore, neighbor_zscore = (scores[0] - scores[1:].mean(axis=0)) / scores[1:].std(axis=0)
    assert root_zscore < 4 < neighbor_zscore
