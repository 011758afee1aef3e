"""The scorer interface, and the comparison of scores."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from kmerf.support.arrays import BoolArray, Float64Array, Int64Array

PermutationIds = Int64Array

# Maps permutations' forest z-scores to combined scores. It must be non-decreasing in the z-score.
ScoreCombiner = Callable[[PermutationIds, Float64Array], Float64Array]

# Scores this close are tied, and ties count against rejection. Scores are correlations or z-scores,
# centered near 0 under the null hypothesis, so the tolerance is absolute.
TIE_TOLERANCE = 1e-12


class Scorer(Protocol):
    """Scores permutations by id. Negative ids belong to the pilot sample."""

    def sum_tree_scores(self, permutation_ids: PermutationIds, trees: range) -> Float64Array:
        """Return each permutation's sum of scores over `trees`."""

    def compute_surrogate_scores(self, permutation_ids: PermutationIds) -> Float64Array:
        """Return cheap predictors of the mean over many trees, by permutation and surrogate."""


def is_exceedance(scores: Float64Array, threshold: float) -> BoolArray:
    """Return a mask of the scores at or above `threshold`, within `TIE_TOLERANCE`."""
    return scores >= threshold - TIE_TOLERANCE


def standardize_scores(
    values: Float64Array, mean: Float64Array | float, std: Float64Array | float, decimals: int = 6
) -> Float64Array:
    """Return z-scores, which are 0 where `std` is negligible."""
    # Division amplifies rounding error, which must not break a tie.
    return np.round((values - mean) / np.where(std > TIE_TOLERANCE, std, np.inf), decimals)
