"""Strata, clusters, several samples and held-out rows."""

import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from helpers import assert_identical, build_permutation_test, get_forest_row_indices, run_small_test
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import chisquare

import kmerf
from kmerf.resampling.design import build_validated_design
from kmerf.statistics.covariance import ForestCovariance


def draw_permuted_labels(design, count):
    return design.labels[design.draw_permutations(np.arange(1, count + 1), 0)]


@pytest.mark.parametrize(
    ("labels", "strata", "clusters", "count"),
    [
        ([0, 1, 2, 3], [0, 0, 0, 0], [0, 1, 2, 3], 24),
        ([0, 0, 1, 2, 2], [0] * 5, range(5), 30),
        ([0, 1, 2, 3, 4], [0, 0, 1, 1, 1], range(5), 12),
        ([0, 1, 1, 2, 2, 2, 0, 0, 0], [0] * 9, [0, 1, 1, 2, 2, 2, 3, 3, 3], 12),
        ([0, 1, 2, 3, 4, 5, 6, 7], [0] * 8, [0, 1, 2, 2, 3, 3, 4, 4], 12),
        ([0, 1, 1, 0, 0, 1, 2, 2], [0] * 4 + [1] * 4, [0, 0, 1, 1, 2, 2, 3, 3], 4),
    ],
)
def test_distinct_permutations_are_counted_and_equally_likely(labels, strata, clusters, count):
    design = build_validated_design(np.array(labels), np.array(strata), np.array(clusters))
    counts = Counter(map(tuple, draw_permuted_labels(design, 6000)))
    assert design.n_distinct_permutations == len(counts) == count
    assert tuple(labels) in counts
    assert chisquare(list(counts.values())).pvalue > 0.001


@given(
    seed=st.integers(0, 10_000),
    is_cluster_level=st.booleans(),
    method=st.sampled_from(["race", "holdout"]),
)
def test_y_moves_only_as_the_design_allows(seed, is_cluster_level, method):
    rng = np.random.default_rng(seed)
    clusters = rng.permutation(np.repeat(np.arange(40), rng.integers(1, 4, 40)))
    strata, n = clusters % 3, len(clusters)
    y = rng.normal(size=40)[clusters] if is_cluster_level else rng.normal(size=n)
    dataset, run, _ = build_permutation_test(
        rng.normal(size=n), y, strata=strata, clusters=clusters, method=method, ntrees=1
    )
    split = run.context.split
    ordered = get_forest_row_indices(dataset, run)
    rows = ordered[split.test_rows.start :]
    permutation_indices = dataset.row_indices[
        split.test_response_rows[split.design.draw_permutations(np.array([5]), 0)[0]]
    ]
    np.testing.assert_array_equal(strata[permutation_indices], strata[rows])
    moves = set(zip(clusters[permutation_indices], clusters[rows], strict=True))
    assert len(moves) == len(set(clusters[rows])) == len(set(clusters[permutation_indices]))
    assert is_cluster_level or sorted(permutation_indices) == sorted(rows)
    assert not set(clusters[ordered[: split.test_rows.start]]) & set(clusters[rows])


def test_trees_do_not_depend_on_held_out_y(x, y):
    _, run, leaves = build_permutation_test(x, y, method="holdout")
    tested, changed = run.context.split.test_response_rows, y.copy()
    changed[tested] = y[tested[::-1]]
    dataset = build_permutation_test(x, changed)[0]
    refitted = ForestCovariance(dataset, run.settings.forest, run.context)
    np.testing.assert_array_equal(refitted.leaves, leaves)


def test_holdout_divides_a_rare_class_and_keeps_pairs_together(rng):
    x, y = rng.normal(size=(200, 2)), np.arange(200) < 4
    assert (
        y[build_permutation_test(x, y, method="holdout")[1].context.split.test_response_rows].sum()
        == 3
    )
    pairs = np.arange(200) // 2
    split = build_permutation_test(x, np.arange(200) % 2, strata=pairs, method="holdout")[
        1
    ].context.split
    assert set(np.bincount(pairs[split.test_response_rows])) == {0, 2}


def test_holdout_requires_two_training_rows_and_four_test_clusters(x, y):
    with pytest.raises(ValueError, match="2 training rows and 4 test clusters; got 15 and 3"):
        run_small_test(x, y, clusters=np.arange(60) // 15, method="holdout")
    assert run_small_test(x, y, clusters=np.arange(60) // 6, method="holdout").method == "holdout"


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"strata": np.arange(60)}, "cannot change it"),
        ({"clusters": np.arange(60) % 3}, "at least 4 clusters"),
        ({"clusters": np.arange(60) // 15, "y": np.arange(60) % 15}, "pass them as strata"),
        ({"clusters": np.arange(59)}, "clusters has 59"),
        ({"clusters": "subject"}, "needs data"),
        ({"strata": "site", "data": {"place": range(60)}}, 'names "site"'),
        ({"strata": np.full(60, np.nan)}, "only missing"),
    ],
)
def test_invalid_designs_raise(x, y, design, message):
    with pytest.raises(ValueError, match=message):
        run_small_test(x, **{"y": y} | design)


def test_clusters_that_cross_strata_are_tested_by_sign_flips(x, y):
    result = run_small_test(
        x, y, strata=np.arange(60) // 20, clusters=np.arange(60) % 20, adaptive=True
    )
    assert (result.method, result.pvalue) == ("sign-flip", 0.01)


def test_design_arguments_may_name_columns(x, y):
    data = pd.DataFrame(x).add_prefix("x").assign(y=y, a=np.arange(60) % 2, b=np.arange(60) % 3)
    expected = run_small_test(x, y, strata=np.arange(60) % 6)
    assert_identical(run_small_test("y ~ .", data=data, strata=["a", "b"]), expected)
    assert_identical(run_small_test(data.drop(columns="y"), y, strata=["a", "b"]), expected)


@pytest.mark.filterwarnings("ignore:The data allow only")
def test_tiny_samples_run():
    for seed, adaptive in itertools.product(range(50), [False, True]):
        result = run_small_test(
            range(1, 7), [1, 1, 1, 4, 5, 6], random_state=seed, adaptive=adaptive
        )
        assert 1 / 120 <= result.pvalue <= 1
        assert np.isfinite([result.statistic, *result.null_distribution]).all()


def test_clusters_keep_their_power(rng):
    rejections = []
    for seed in range(20):
        subjects = np.repeat(np.arange(24), rng.integers(2, 7, 24))
        group = np.arange(24) % 2
        traits = rng.normal(size=(24, 5)) + np.outer(group, [2.5, 0, 0, 0, 0])
        x = traits[subjects] + 0.3 * rng.normal(size=(len(subjects), 5))
        rejections.append(
            run_small_test(x, group[subjects], clusters=subjects, random_state=seed).pvalue <= 0.05
        )
    assert np.mean(rejections) >= 0.9


def run_ksample_test(*samples, **options):
    return kmerf.ksample_test(*samples, reps=199, ntrees=40, random_state=1, **options)


def test_ksample_of_constants_and_of_unequal_sizes(rng):
    assert run_ksample_test([1] * 5, [2] * 5).pvalue < 0.03
    assert run_ksample_test(rng.normal(size=3) + 8, rng.normal(size=97)).pvalue < 0.03


def test_ksample_is_a_test_against_the_labels(x):
    frame, labels = pd.DataFrame(x, columns=list("abcd")), np.repeat(list("uvw"), [10, 20, 30])
    expected = run_small_test(x, labels, reps=199)
    assert_identical(run_ksample_test(frame[:10], frame[10:30][list("dcba")], x[30:]), expected)
    assert_identical(run_ksample_test(*map(sparse.csr_array, np.split(x, [10, 30]))), expected)
    with pytest.raises(ValueError, match='same distinct columns: "e", "d"'):
        run_ksample_test(frame, frame.rename(columns={"d": "e"}))
    with pytest.raises(ValueError, match="has 4 columns but sample 2 has 3"):
        run_ksample_test(x, x[:, :3])
    with pytest.raises(TypeError, match="two or more"):
        run_ksample_test(x)


def test_ksample_takes_its_design_in_three_forms(x):
    pairs = np.arange(30)
    a, b = (pd.DataFrame(part).add_prefix("x") for part in (x[:30], x[30:]))
    expected = run_ksample_test(a, b, strata=np.tile(pairs, 2))
    assert "30 strata" in str(expected.summary())
    assert_identical(run_ksample_test(a, b, strata=[pairs, pairs]), expected)
    assert_identical(
        run_ksample_test(a.assign(pair=pairs), b.assign(pair=pairs), strata="pair"), expected
    )
