"""The full permutation test, which the sequential test approximates at a lower cost."""

import numpy as np

from kmerf.inference.permutation_result import PermutationResult
from kmerf.inference.pilot import NullMoments
from kmerf.inference.scores import ScoreCombiner, Scorer, is_exceedance


def run_full_permutation_test(
    scorer: Scorer, reps: int, ntrees: int, combine: ScoreCombiner | None = None
) -> PermutationResult:
    """Score the observed data and `reps` permutations on all `ntrees` trees."""
    permutation_ids = np.arange(reps + 1)
    # The difference between the two halves estimates the variance between trees.
    halves = [half for half in (range(ntrees // 2), range(ntrees // 2, ntrees)) if half]
    sums = np.column_stack([scorer.sum_tree_scores(permutation_ids, half) for half in halves])
    scores = means = sums.sum(axis=1) / ntrees
    if combine:
        # These moments must treat all permutations symmetrically. The reported ones exclude the
        # observed data, since a strong signal would inflate the standard deviation.
        zscores = NullMoments.from_sums(sums, halves).compute_zscores(means)
        scores = combine(permutation_ids, zscores)
    exceeds, moments = is_exceedance(scores[1:], scores[0]), NullMoments.from_sums(sums[1:], halves)
    rank, std = 1 + int(exceeds.sum()), moments.compute_monte_carlo_std(ntrees, ntrees)
    return PermutationResult("permutation", rank, reps + 1, means[1:], exceeds, moments, std)
