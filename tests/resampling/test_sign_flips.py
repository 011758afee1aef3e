from itertools import product

import numpy as np
import pytest
from helpers import run_small_test
from scipy.stats import chisquare, permutation_test

from kmerf import KMERFWarning
from kmerf.api.options import parse_options
from kmerf.inputs.dataset import encode_dataset
from kmerf.procedure.dispatch import open_test
from kmerf.resampling.sign_flips import (
    MIN_VARIANCE_RATIO,
    FlippedScores,
    assign_flip_units,
    draw_signs,
)


def enumerate_signs(unit_count):
    return np.array(list(product([1, -1], repeat=unit_count)), np.float32)


def test_sign_vectors_are_uniform_across_a_byte_boundary(rng):
    signs = draw_signs(40_000, 10, rng)
    assert set(np.unique(signs)) == {-1, 1}
    assert chisquare(np.bincount((signs > 0) @ 2 ** np.arange(10), minlength=1024)).pvalue > 1e-4


def test_enumerated_zscores_match_scipy(rng):
    contributions = rng.normal(size=(9, 1))
    scores = FlippedScores(contributions.sum(axis=0), np.ones(1), contributions)
    actual = scores.compute_zscores(enumerate_signs(9))[:, 0]
    expected = permutation_test(
        contributions.T,
        lambda values: values.sum() / np.linalg.norm(values),
        permutation_type="samples",
    )
    np.testing.assert_allclose(np.sort(actual), np.sort(expected.null_distribution), atol=1e-5)
    np.testing.assert_allclose(scores.compute_zscores(np.zeros((1, 9))), expected.statistic)


def test_model_variance_bounds_a_small_sandwich_variance():
    contributions = np.array([[3.0, 3, 0], [4, 4, 0]])
    scores = FlippedScores(np.full(3, 7.0), np.array([1.0, 400, 1]), contributions)
    np.testing.assert_allclose(scores.observed, [7 / 5, 7 / (400 * MIN_VARIANCE_RATIO) ** 0.5, 0])
    np.testing.assert_array_equal(scores.has_variance, [True, True, False])
    np.testing.assert_allclose(scores.compute_zscores(np.ones((1, 2))), [[1.4, 1.4, 0]], 1e-6)


def test_flip_units_keep_clusters_whole_and_balanced():
    clusters = np.arange(300) // 3
    np.testing.assert_array_equal(assign_flip_units(clusters, 100, 0), clusters)
    units = assign_flip_units(clusters, 10, 0)
    assert not np.ptp(units.reshape(-1, 3), axis=1).any()
    np.testing.assert_array_equal(np.bincount(units), [30] * 10)
    assert (units != assign_flip_units(clusters, 10, 1)).any()


@pytest.mark.parametrize("adaptive", [False, True])
def test_pvalue_matches_complete_enumeration(rng, adaptive):
    clusters = np.repeat(np.arange(11), np.arange(11) + 3)
    x, y = rng.normal(size=(2, len(clusters)))
    settings, data_options = parse_options(
        {"clusters": clusters, "adaptive": adaptive, "ntrees": 20, "random_state": 0}
    )
    with open_test(encode_dataset(x, y, "auto", **data_options), settings) as test:
        result = test.compute_result(19_999)  # Several chunks of signs.
    statistic, null_distribution = test.compute_reported_scores(result)
    expected = np.mean(test._score(enumerate_signs(11)) >= statistic)
    # The Monte Carlo standard error is at most 0.0036.
    assert result.pvalue == pytest.approx(expected, abs=0.014)
    assert result.pvalue == (1 + np.sum(null_distribution >= statistic)) / 20_000


def test_few_clusters_bound_the_pvalue_and_warn(rng):
    clusters = np.repeat(np.arange(6), 20 + np.arange(6))
    x, noise = rng.normal(size=(2, len(clusters)))
    with pytest.warns(KMERFWarning, match=r"only 6 independent.*cannot fall below 0\.031"):
        result = run_small_test(x, x + noise / 10, clusters=clusters, reps=999, adaptive=True)
    assert 1 / 32 <= result.pvalue <= 0.06
