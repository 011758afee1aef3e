"""Power with strata, unequal clusters and rare classes."""

import numpy as np
import pytest
from helpers import assert_calibrated, build_permutation_test, run_small_test
from hypothesis import given
from hypothesis import strategies as st

import kmerf
from kmerf.resampling.design import build_validated_design

SEVEN_SIZES = [20, 50, 100, 200, 300, 400, 21]
FEW_EFFECTIVE_CLUSTERS = pytest.mark.xfail(
    reason="these sizes cap a self-normalized score at 1.98", raises=AssertionError, strict=True
)


def test_within_pair_shift_is_detected_despite_large_between_pair_variance(rng):
    subjects, is_after = np.repeat(np.arange(15), 2), np.tile([False, True], 15)
    for seed in range(20):
        x = 3 * rng.normal(size=(15, 3))[subjects] + 0.3 * rng.normal(size=(30, 3))
        x[:, 0] += 1.5 * is_after
        assert run_small_test(x, is_after, strata=subjects, random_state=seed).pvalue <= 0.05


@pytest.mark.parametrize("effect", [lambda raw: raw, lambda raw: 1.5 * abs(raw)])
def test_stratum_centering_keeps_linear_and_raw_value_effects(rng, effect):
    sites = np.repeat(np.arange(10), 12)
    for seed in range(10):
        x = 2 * rng.normal(size=(10, 5))[sites] + rng.normal(size=(120, 5))
        y = effect(x[:, 0]) + 5 * rng.normal(size=10)[sites] + 0.5 * rng.normal(size=120)
        result = run_small_test(x, y, strata=sites, random_state=seed)
        assert (result.pvalue <= 0.05, result.feature_importances.idxmax()) == (True, "x0")


@pytest.mark.filterwarnings("ignore:There are only 7 independent")
@pytest.mark.parametrize(
    ("sizes", "adaptive"),
    [
        (np.arange(20, 400, 6), False),
        pytest.param(SEVEN_SIZES, False, marks=FEW_EFFECTIVE_CLUSTERS),
        pytest.param(SEVEN_SIZES, True, marks=FEW_EFFECTIVE_CLUSTERS),
    ],
)
def test_clusters_of_distinct_sizes_attain_the_minimum_pvalue(rng, sizes, adaptive):
    clusters = np.repeat(np.arange(len(sizes)), sizes)
    x = rng.normal(size=(len(clusters), 2))
    y = x[:, 0] + 0.1 * rng.normal(size=len(x))
    result = run_small_test(x, y, clusters=clusters, ntrees=8, reps=999, adaptive=adaptive)
    assert result.pvalue <= 0.02
    assert (result.nobs, result.exact) == (len(x), False)


def test_unequal_clusters_are_valid_with_random_intercepts(rng):
    clusters = np.repeat(np.arange(12), np.arange(12) + 3)

    def compute_pvalue(seed):
        x, y = 3 * rng.normal(size=(2, 12))[:, clusters] + rng.normal(size=(2, len(clusters)))
        return run_small_test(x, y, clusters=clusters, reps=19, ntrees=4, random_state=seed).pvalue

    assert_calibrated([compute_pvalue(seed) for seed in range(300)], (0.05, 0.1, 0.5))


@given(sizes=st.lists(st.integers(2, 30), min_size=10, max_size=30), seed=st.integers(0, 99))
def test_unequal_clusters_keep_every_row(sizes, seed):
    rng = np.random.default_rng(seed)
    clusters = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    x, y = rng.normal(size=(2, len(clusters)))
    assert run_small_test(x, y, clusters=clusters, ntrees=4, reps=19).nobs == len(clusters)


def test_one_short_cluster_costs_the_others_no_rows(rng):
    clusters = np.repeat(np.arange(11), [2] + [9] * 10)
    assert run_small_test(*rng.normal(size=(2, 92)), clusters=clusters).nobs == 92


@pytest.mark.parametrize("values", [[1, 1, 1], [1, 2, 3]])
def test_three_cases_among_many_rows_are_detected(rng, values):
    for seed in range(8):
        x, y = rng.normal(size=(5001, 3)), np.zeros(5001)
        x[:3, 0], y[:3] = x[:3, 0] + 6, values
        assert run_small_test(x, y, reps=39, ntrees=128, random_state=seed).pvalue <= 0.05


@pytest.mark.parametrize(("n_cases", "expected_count"), [(3, 1), (12, 3), (40, 10), (400, 50)])
@pytest.mark.parametrize("n_strata", [1, 7])
def test_a_rare_class_gets_training_rows_at_any_training_fraction(
    rng, n_cases, expected_count, n_strata
):
    rows = np.arange(20_000)
    y = np.where(rng.permutation(rows) < n_cases, 2, rows % 2)
    design = build_validated_design(y, rows * n_strata // len(rows), rows, is_categorical=True)
    for _ in range(10):
        assert (y[design.select_training_rows(0.01, rng)] == 2).sum() == expected_count


def test_a_minimum_pvalue_above_five_percent_warns():
    values = [0, 0, 0, 1, 1, 1]
    with pytest.warns(kmerf.KMERFWarning, match=r"cannot fall below 0\.1,.*more independent rows"):
        assert run_small_test(values, values).pvalue >= 0.1


@pytest.mark.parametrize("is_cluster_level", [True, False])
def test_large_clusters_are_subsampled_for_trees_but_not_for_bayes_factors(rng, is_cluster_level):
    sizes = np.repeat([300, 1300], 4) if is_cluster_level else np.full(8, 800)
    clusters = np.repeat(np.arange(8), sizes)
    x = rng.normal(size=(len(clusters), 2)) + clusters[:, None] * is_cluster_level
    y = clusters % 4 + 0.0 if is_cluster_level else x[:, 0] + rng.normal(size=len(x))
    options = {"clusters": clusters, "adaptive": True, "ntrees": 4}
    _, run, leaves = build_permutation_test(x, y, method="auto", **options)
    assert leaves.shape == (4, 8 * 188)
    assert (
        run.design.n_distinct_permutations == run.context.split.full_design.n_distinct_permutations
    )
    full_run, permutation_ids = build_permutation_test(x, y, **options)[1], np.arange(6)
    np.testing.assert_array_equal(
        *(
            test.adaptive_statistic.compute_scores(
                test.design.draw_permutations(permutation_ids, 0)
            )
            for test in (run, full_run)
        )
    )
    assert "1,504 rows subsampled" in " ".join(
        str(run_small_test(x, y, **options).summary()).split()
    )


def test_exact_adaptive_test_finds_within_cluster_slope_despite_random_intercepts(rng):
    """A mixed model's z-score is about 6, and one that ignores the intercepts is about 2."""
    subjects = np.repeat(np.arange(30), 5)
    for seed in range(10):
        x = rng.normal(size=150)
        y = 0.55 * x + 3 * rng.normal(size=30)[subjects] + rng.normal(size=150)
        result = run_small_test(x, y, clusters=subjects, adaptive=True, random_state=seed)
        assert (result.exact, result.pvalue <= 0.05) == (True, True)


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [(np.full(12, 4), (True, "published")), (np.arange(2, 14), (False, "adaptive"))],
)
def test_clusters_default_to_the_adaptive_test_only_under_sign_flips(rng, sizes, expected):
    clusters = np.repeat(np.arange(12), sizes)
    result = run_small_test(*rng.normal(size=(2, len(clusters))), clusters=clusters)
    assert (result.exact, result.test) == expected
