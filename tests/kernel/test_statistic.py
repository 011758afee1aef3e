"""The statistic against the literal formulas, and against hyppo."""

import numpy as np
import oracle
import pytest
from helpers import build_permutation_test, get_forest_row_indices, run_small_test
from hypothesis import given
from hypothesis import strategies as st

import kmerf
from kmerf.kernel import proximity, response_kernel
from kmerf.kernel.centering import UCentering

KINDS = ["normal", "tied", "cauchy", "two classes", "five classes", "three columns"]


def draw_y(rng, kind, n):
    return {
        "normal": 100 + 7 * rng.normal(size=n),
        "tied": rng.permutation(np.arange(n) % 3),
        "cauchy": rng.standard_cauchy(size=n),
        "two classes": rng.permutation(np.array(["a", "b"])[np.arange(n) % 2]),
        "five classes": rng.permutation(np.array(list("abcde"))[np.arange(n) % 5]),
        "three columns": rng.normal(size=(n, 3)) * [1, 10, 100],
    }[kind]


def compute_y_kernel(y, units=slice(None)):
    if y.dtype.kind == "U":
        return -1.0 * (y[:, None] != y)
    return -oracle.compute_distances(y / y[units].std(axis=0, ddof=1) if y.ndim == 2 else y)


@given(
    seed=st.integers(0, 10_000),
    n=st.integers(10, 80),
    kind=st.sampled_from(KINDS),
    depth=st.sampled_from([None, 1, 3]),
)
def test_statistic_equals_the_dense_formulas(seed, n, kind, depth):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(n, 3)), draw_y(rng, kind, n)
    options = {"ntrees": 15, "random_state": seed, "max_depth": depth}
    result, kx = run_small_test(x, y, reps=1, **options), kmerf.proximity_kernel(x, y, **options)
    assert result.statistic == pytest.approx(
        oracle.compute_correlation(kx, compute_y_kernel(y)), abs=1e-12
    )
    assert result.covariance == pytest.approx(
        oracle.compute_covariance(kx, compute_y_kernel(y)), abs=1e-12
    )
    assert kmerf.kernel_correlation(kx, compute_y_kernel(y)) == pytest.approx(
        result.statistic, abs=1e-12
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("is_cluster_level", [True, False])
@pytest.mark.parametrize("method", ["race", "holdout"])
def test_clustered_statistic_excludes_within_cluster_pairs(rng, kind, is_cluster_level, method):
    clusters = rng.permutation(np.repeat(np.arange(24), [2, 3, 1] * 8))
    x = rng.normal(size=(48, 3))
    y = draw_y(rng, kind, 24)[clusters] if is_cluster_level else draw_y(rng, kind, 48)
    dataset, run, leaves = build_permutation_test(
        x, y, clusters=clusters, method=method, max_depth=3
    )
    rows = get_forest_row_indices(dataset, run)[run.context.split.test_rows.start :]
    groups = np.unique(clusters[rows], return_inverse=True)[1]
    units = np.unique(clusters, return_index=True)[1] if is_cluster_level else slice(None)
    ky = compute_y_kernel(y, units)[np.ix_(rows, rows)]
    expected = oracle.compute_clustered_correlation(oracle.compute_proximity(leaves), ky, groups)
    assert run.forest_statistic.correlation == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("kind", KINDS)
def test_permutation_score_equals_the_statistic_of_permuted_data(rng, kind):
    x, y = rng.normal(size=(30, 3)), draw_y(rng, kind, 30)
    _, run, _ = build_permutation_test(x, y)
    permutation_indices = run.design.draw_permutations(np.array([7]), 0)
    expected = build_permutation_test(x, y[permutation_indices[0]])[1].forest_statistic.observed
    (total,) = run.forest_statistic.sum_tree_scores(permutation_indices, range(20))
    assert total / 20 == pytest.approx(expected, abs=1e-12)


def test_an_extreme_outlier_in_y_costs_no_precision(x, y):
    extreme, moderate = np.append(y[:-1], 1e15), np.append(y[:-1], 10)
    kx = kmerf.proximity_kernel(x, extreme, ntrees=40, random_state=1)
    assert run_small_test(x, extreme).statistic == pytest.approx(
        oracle.compute_correlation(kx, compute_y_kernel(moderate)), abs=1e-12
    )


def test_a_single_case_gives_a_pvalue_of_one(x):
    with pytest.warns(kmerf.KMERFWarning, match="varies too little"):
        assert tuple(run_small_test(x, np.arange(60) == 7)) == (0, 1)


@pytest.mark.parametrize("size", [1, 4])
@pytest.mark.parametrize("depth", [None, 2])
def test_estimated_proximity_variance_is_close(rng, monkeypatch, size, depth):
    x = rng.normal(size=(800, 4))
    _, _, leaves = build_permutation_test(
        x, x[:, 0] + rng.normal(size=800), ntrees=200, max_depth=depth
    )
    centering = UCentering(np.arange(800) // size)
    exact = proximity.compute_proximity_variance(leaves, centering)
    monkeypatch.setattr(proximity, "MAX_DENSE_ROWS", 0)
    assert proximity.compute_proximity_variance(leaves, centering) == pytest.approx(exact, rel=0.06)


@pytest.mark.parametrize("columns", [2, 10])
def test_sliced_distances_are_close(rng, monkeypatch, columns):
    x = rng.normal(size=(400, 3))
    y = rng.normal(size=(400, columns)) + x[:, :1]
    exact = run_small_test(x, y)
    monkeypatch.setattr(response_kernel, "MAX_DENSE_ROWS", 0)
    sliced = run_small_test(x, y)
    assert sliced.statistic != exact.statistic
    assert sliced.statistic == pytest.approx(exact.statistic, rel=0.1)
    assert sliced.covariance == pytest.approx(exact.covariance, rel=0.1)


def test_oob_kernel_is_uncorrelated_with_a_null_y(rng):
    x, y = rng.normal(size=(150, 5)), rng.random(150) < 0.5
    in_sample, oob_kernel = (
        kmerf.proximity_kernel(x, y, oob=oob, random_state=0) for oob in (False, True)
    )
    ky = y[:, None] == y
    assert kmerf.kernel_correlation(in_sample, ky) > 0.15
    assert abs(kmerf.kernel_correlation(oob_kernel, ky)) < 0.03
    np.testing.assert_array_equal(np.diag(oob_kernel), 1)
    sklearn_kernel = kmerf.proximity_kernel(x, y, oob=True, random_state=0, criterion="gini")
    reseeded = kmerf.proximity_kernel(x, y, oob=True, random_state=1)
    assert np.linalg.norm(oob_kernel - sklearn_kernel) < 1.1 * np.linalg.norm(oob_kernel - reseeded)


@pytest.mark.parametrize(
    ("kx", "message"),
    [
        (np.eye(3), "at least 4"),
        (np.ones((5, 4)), "square"),
        (np.triu(np.ones((5, 5))), "not symmetric"),
        (np.full((5, 5), np.nan), "missing or infinite"),
        (np.eye(6), "6 rows but ky has 5"),
    ],
)
def test_invalid_kernels_raise(kx, message):
    with pytest.raises(ValueError, match=message):
        kmerf.kernel_correlation(kx, np.eye(5))


def test_a_constant_kernel_has_zero_correlation(y):
    assert kmerf.kernel_correlation(np.full((60, 60), 0.1), compute_y_kernel(y)) == 0


@pytest.mark.filterwarnings("ignore:A column-vector y")
@pytest.mark.parametrize("forest", ["regressor", "classifier"])
def test_agrees_with_hyppo(x, y, forest):
    from hyppo.independence import KMERF

    y = (1.0 * (y > 0) if forest == "classifier" else y)[:, None]
    reference = KMERF(forest, ntrees=1500, random_state=0)
    expected = reference.statistic(x, y)
    stat, _, extras = kmerf.KMERF(forest, ntrees=1500).test(x, y, reps=1, random_state=0)
    assert stat == pytest.approx(expected, abs=0.01)
    np.testing.assert_allclose(extras["feat_importance"], reference.importances, atol=0.015)
