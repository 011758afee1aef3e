"""Distances and wide tables as y."""

import numpy as np
import oracle
import pytest
from helpers import build_permutation_test, run_small_test
from scipy.spatial.distance import cdist

from kmerf.inputs.distances import principal_coordinates


@pytest.mark.parametrize("landmarks", [600, 20])
def test_coordinates_reproduce_euclidean_distances(rng, monkeypatch, landmarks):
    monkeypatch.setattr(principal_coordinates, "_MAX_LANDMARKS", landmarks)
    points = rng.normal(size=(40, 5))[rng.integers(40, size=90)]
    y = principal_coordinates.make_distance_response(
        "y", lambda a, b: cdist(points[a], points[b]), np.arange(90)
    )
    np.testing.assert_allclose(
        y.scale * oracle.compute_distances(y.points), cdist(points, points), atol=1e-7
    )
    assert oracle.is_same_partition(y.labels, points[:, 0])


def test_kernel_uses_exact_distances(rng, x):
    counts = rng.poisson(np.exp(x[:, :1] + rng.normal(size=(60, 12)))) + 1
    _, test, leaves = build_permutation_test(x, counts, metric="braycurtis")
    kx, ky = oracle.compute_proximity(leaves), -cdist(counts, counts, "braycurtis")
    assert test.forest_statistic.correlation == pytest.approx(
        oracle.compute_correlation(kx, ky), abs=1e-12
    )
    assert test.forest_statistic.covariance == pytest.approx(
        oracle.compute_covariance(kx, ky), abs=1e-12
    )


def test_wide_y_has_exact_kernel_and_principal_component_targets(rng, x):
    y = rng.normal(size=(60, 100)) + x[:, :1]
    dataset, test, leaves = build_permutation_test(x, y)
    standardized = (y - y.mean(axis=0)) / y.std(axis=0, ddof=1)
    expected = oracle.compute_correlation(
        oracle.compute_proximity(leaves), -oracle.compute_distances(standardized)
    )
    assert test.forest_statistic.correlation == pytest.approx(expected, abs=1e-9)
    first = np.linalg.svd(standardized)[0][:, 0]
    assert dataset.response.targets.shape == (60, 7)
    assert abs(np.corrcoef(dataset.response.targets[:, 0], first)[0, 1]) == pytest.approx(1)


@pytest.mark.parametrize("adaptive", [False, True])
def test_large_distance_response_is_tested_on_principal_coordinates(rng, adaptive):
    x = rng.normal(size=(6000, 2))
    counts = rng.poisson(np.exp(np.outer(abs(x[:, 1]), [0.3, -0.3, 0, 0.2]) + 2))
    result = run_small_test(x, counts, metric="braycurtis", adaptive=adaptive, reps=19, ntrees=8)
    assert (result.pvalue, result.feature_importances.idxmax()) == (0.05, "x1")
