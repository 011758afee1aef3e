"""The sequential test on synthetic scores, where exactness can be checked by enumeration."""

import itertools
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kmerf.inference.full import run_full_permutation_test
from kmerf.inference.permutation_result import PermutationResult, combine_two_stage_results
from kmerf.inference.pilot import NullMoments, PilotSample
from kmerf.inference.score_bounds import ScoreBounds, generate_rounds
from kmerf.inference.sequential import run_sequential_test

PILOT_SIZE = 96


@dataclass
class TableScorer:
    """Scores by permutation and tree, with the pilot in the last rows. It counts the trees read."""

    scores: np.ndarray
    surrogate_scores: np.ndarray
    log_bayes_factors: np.ndarray
    tree_count: int = 0

    def sum_tree_scores(self, permutation_ids, trees):
        self.tree_count += len(permutation_ids) * len(trees)
        return self.scores[permutation_ids, trees.start : trees.stop].sum(axis=1)

    def compute_surrogate_scores(self, permutation_ids):
        return self.surrogate_scores[permutation_ids, None]

    def combine(self, permutation_ids, zscores):
        return np.logaddexp(self.log_bayes_factors[permutation_ids], zscores.clip(0) ** 2 / 2)

    def reorder(self, order):
        rows = [*order, *range(-PILOT_SIZE, 0)]
        return TableScorer(
            self.scores[rows], self.surrogate_scores[rows], self.log_bayes_factors[rows]
        )

    def run_test(self, test_function=run_sequential_test, is_combined=False, **options):
        reps, ntrees = len(self.scores) - PILOT_SIZE - 1, self.scores.shape[1]
        return test_function(self, reps, ntrees, self.combine if is_combined else None, **options)


def make_gaussian_scorer(
    rng, permutation_count, trees, observed=None, variance_ratio=10, is_predictable=True
):
    """`variance_ratio` is the variance between trees over that between permutations.

    It is 2 to 60 in real forests. The surrogate explains half of the null variance, and half of the
    observed score if `is_predictable`, otherwise none of it.
    """
    explained, unexplained = np.sqrt(0.5) * rng.normal(size=(2, permutation_count + PILOT_SIZE))
    if observed is not None:
        explained[0] = observed / 2 if is_predictable else 0
        unexplained[0] = observed - explained[0]
    errors = np.sqrt(variance_ratio) * rng.standard_normal((len(explained), trees), np.float32)
    return TableScorer(
        (explained + unexplained)[:, None] + errors, explained, rng.normal(size=len(explained))
    )


def make_scorer(seed, permutation_count, trees, kind):
    rng = np.random.default_rng(seed)
    scorer = make_gaussian_scorer(rng, permutation_count, trees)
    if kind == "outliers":
        scorer.scores[:2] += [[100], [50]]
    return scorer.reorder(rng.integers(2, size=permutation_count)) if kind == "tied" else scorer


STRATEGIES = {
    "seed": st.integers(0, 10_000),
    "trees": st.sampled_from([1, 3, 8, 20, 70]),
    "kind": st.sampled_from(["smooth", "tied", "outliers"]),
    "is_combined": st.booleans(),
}


@given(
    permutation_count=st.integers(2, 12),
    test_function=st.sampled_from([run_sequential_test, run_full_permutation_test]),
    **STRATEGIES,
)
def test_rank_is_uniform_over_the_choice_of_observed_permutation(
    permutation_count, test_function, seed, trees, kind, is_combined
):
    scorer, indices = (
        make_scorer(seed, permutation_count, trees, kind),
        np.arange(permutation_count),
    )
    ranks = [
        scorer.reorder(np.roll(indices, k)).run_test(test_function, is_combined).rank
        for k in indices
    ]
    assert (np.sort(ranks) > indices).all()
    if kind != "tied":
        assert sorted(ranks) == list(indices + 1)


@pytest.mark.parametrize(("max_exceedances", "is_combined"), [(1, False), (2, True), (3, False)])
def test_stopping_early_is_exact_over_every_order(rng, max_exceedances, is_combined):
    scorer, orders = make_gaussian_scorer(rng, 5, 20), list(itertools.permutations(range(5)))
    results = [
        scorer.reorder(order).run_test(
            run_sequential_test, is_combined, max_exceedances=max_exceedances
        )
        for order in orders
    ]
    assert min(len(result.null_scores) for result in results) == max_exceedances
    pvalues = np.array([result.pvalue for result in results])
    for level in np.unique(pvalues):
        assert np.mean(pvalues <= level) == pytest.approx(level)


@given(permutation_count=st.integers(2, 300), max_exceedances=st.integers(1, 30), **STRATEGIES)
def test_skipped_trees_never_change_the_pvalue(
    permutation_count, max_exceedances, seed, trees, kind, is_combined
):
    scorer, all_ids = (
        make_scorer(seed, permutation_count, trees, kind),
        np.arange(permutation_count),
    )
    pilot = PilotSample(scorer, list(generate_rounds(trees)), is_combined)
    bounds = ScoreBounds(all_ids, scorer, pilot, scorer.combine if is_combined else None)
    for round_trees in pilot.rounds:
        bounds.refine_bounds(all_ids, round_trees)
    np.testing.assert_array_equal(bounds.lower, bounds.upper)
    exceedance_ids = np.flatnonzero(bounds.lower >= bounds.lower[0])
    expected = (
        max_exceedances / exceedance_ids[max_exceedances]
        if len(exceedance_ids) > max_exceedances
        else len(exceedance_ids) / permutation_count
    )
    assert (
        scorer.run_test(run_sequential_test, is_combined, max_exceedances=max_exceedances).pvalue
        == expected
    )


@given(st.integers(1, 5000))
def test_rounds_partition_the_trees(ntrees):
    assert list(itertools.chain(*generate_rounds(ntrees))) == list(range(ntrees))


@pytest.mark.parametrize("max_rank", [1, 5, 10])
def test_two_stage_pvalue_is_valid_when_the_stages_disagree(max_rank):
    """Both ranks are uniform, and the second stage reverses the order of the best 20."""

    def make_result(rank, permutation_count):
        return PermutationResult("race", rank, permutation_count, None, None, None, None)

    second_stage_ranks = np.r_[20:0:-1, 21:101]
    pvalues = np.array(
        [
            combine_two_stage_results(
                make_result(index // 2 + 1, 50), max_rank, partial(make_result, second_rank, 100)
            ).pvalue
            for index, second_rank in enumerate(second_stage_ranks)
        ]
    )
    for level in np.unique(pvalues):
        assert np.mean(pvalues <= level) <= level


@pytest.mark.parametrize(
    ("variance_ratio", "is_predictable"), [(10, True), (10, False), (60, True)]
)
def test_sequential_test_keeps_the_full_tests_power(rng, variance_ratio, is_predictable):
    """Allow a loss of 3 percentage points, plus three standard errors of the paired difference."""
    scorers = (
        make_gaussian_scorer(rng, 200, 128, 2, variance_ratio, is_predictable) for _ in range(200)
    )
    rejects = np.array(
        [
            [
                t.run_test(test_function).pvalue <= 0.05
                for test_function in (run_full_permutation_test, run_sequential_test)
            ]
            for t in scorers
        ]
    )
    losses = rejects @ [1, -1]
    assert 0.3 < rejects[:, 0].mean() < 0.95
    assert losses.mean() < 0.03 + 3 * losses.std() / np.sqrt(len(losses))


def test_seeds_agree_and_the_interval_covers_their_median(rng):
    """Require a standard deviation below 0.025 and 90% coverage, at a true p-value of 0.05."""
    results = [make_gaussian_scorer(rng, 1001, 500, observed=1.645).run_test() for _ in range(150)]
    pvalues = np.array([result.pvalue for result in results])
    lower, upper = np.transpose([result.interval for result in results])
    assert pvalues.std() < 0.025
    assert np.mean((lower <= np.median(pvalues)) & (np.median(pvalues) <= upper)) > 0.9
    assert ((lower < pvalues) & (pvalues < upper)).all()
    # An ideal interval would be four standard deviations wide.
    assert np.median(upper - lower) < 8 * pvalues.std()


@pytest.mark.parametrize(
    ("observed", "max_fraction"), [(30, 1 / 200), (0, 1 / 50), (1.645, 1 / 10)]
)
def test_sequential_test_grows_a_small_fraction_of_the_trees(rng, observed, max_fraction):
    scorers = [make_gaussian_scorer(rng, 1001, 500, observed) for _ in range(10)]
    for scorer in scorers:
        scorer.run_test()
    assert np.mean([scorer.tree_count for scorer in scorers]) < max_fraction * 1001 * 500


@pytest.mark.parametrize("test_function", [run_sequential_test, run_full_permutation_test])
@pytest.mark.parametrize("is_combined", [False, True])
def test_rounding_error_does_not_break_a_tie(test_function, is_combined):
    scorer = TableScorer(np.zeros((100 + PILOT_SIZE, 16)), *np.zeros((2, 100 + PILOT_SIZE)))
    scorer.scores[0] = scorer.surrogate_scores[0] = 1e-16
    result = scorer.run_test(test_function, is_combined)
    assert result.pvalue == result.interval[1] == 1


@pytest.mark.parametrize(
    ("sums", "expected"),
    [
        ([3, 6, 10, 16], [(-1.4, 3.2), (-0.2, 3.2), (0.9, 2.8), (2, 2)]),
        ([-2], [(-2.9, 1.7)]),
        ([1, 0], [(-2, 2.6), (-1.7, 1.7)]),
        ([4, 7, 12, 20], [(-1.1, 3.5), (0.1, 3.4), (1.3, 3.2), (2.5, 2.5)]),
        ([2, 3, 4], [(-1.7, 2.9), (-0.9, 2.4), (-0.2, 1.7)]),
        ([5, 11, 18], [(-0.8, 3.8), (1.1, 3.8), (2.4, 3.8)]),
    ],
)
def test_bounds_match_the_documented_example(sums, expected):
    pilot = SimpleNamespace(
        rounds=list(generate_rounds(8)),
        get_null_moments=lambda trees: NullMoments(0, 1, 4),
    )
    scorer, first = TableScorer(np.zeros((1, 8)), np.zeros(1), None), np.array([0])
    scorer.scores[0, [0, 1, 3, 7][: len(sums)]] = np.diff(sums, prepend=0)
    bounds = ScoreBounds(first, scorer, pilot, None)
    for trees, pair in zip(pilot.rounds, expected, strict=False):
        bounds.refine_bounds(first, trees)
        assert (bounds.lower[0], bounds.upper[0]) == pytest.approx(pair, abs=0.05)


def test_early_and_final_stopping_rules_are_jointly_valid(rng, monkeypatch):
    """Stop at 1 exceedance in 2 permutations or at 3 in all, over every order of 6 scores."""
    for name, value in {
        "_MIN_EXCEEDANCES": 3,
        "_MIN_EARLY_STOP_PVALUE": 0.5,
        "_EARLY_STOP_FRACTION": 0.4,
    }.items():
        monkeypatch.setattr(f"kmerf.inference.sequential.{name}", value)

    def compute_pvalue(scores):
        def sum_tree_scores(permutation_ids, trees):
            return len(trees) * np.where(
                permutation_ids < 0, permutation_ids % 6, scores[permutation_ids.clip(0)]
            )

        return run_sequential_test(
            SimpleNamespace(
                sum_tree_scores=sum_tree_scores,
                compute_surrogate_scores=lambda ids: np.empty((len(ids), 0)),
            ),
            5,
            1,
        ).pvalue

    pvalues = np.array([compute_pvalue(np.array(order, float)) for order in permutations(range(6))])
    assert {0.5, 0.6, 1 / 6} <= set(pvalues)
    assert all(np.mean(pvalues <= level) <= level + 1e-12 for level in set(pvalues))
