"""The result of a permutation test, and its Monte Carlo error."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from kmerf.inference.pilot import NullMoments
from kmerf.support.arrays import BoolArray, Float64Array

_TAIL_PROBABILITY = 0.025
# The standard deviation between trees of a high-scoring permutation, relative to a typical one.
_UPPER_TAIL_STD_RATIO = 1.25


@dataclass(frozen=True)
class PermutationResult:
    """A p-value of ``rank / permutation_count``.

    `null_scores` are the forest scores of the counted permutations, from id 1 on, and
    `is_exceedance` marks those at or above the observed score. `null_moments` exclude the observed
    data. `monte_carlo_std` is the standard deviation of the observed z-score between seeds.
    """

    scheme: str
    rank: int
    permutation_count: int
    null_scores: Float64Array
    is_exceedance: BoolArray
    null_moments: NullMoments
    monte_carlo_std: float

    @property
    def pvalue(self) -> float:
        """The p-value."""
        return self.rank / self.permutation_count

    def clip_null_scores(self, null: Float64Array, statistic: float) -> Float64Array:
        """Clip each estimated null value to the side of `statistic` on which it was counted."""
        just_below = np.nextafter(statistic, -np.inf)
        return np.where(self.is_exceedance, null.clip(min=statistic), null.clip(max=just_below))

    @property
    def interval(self) -> tuple[float, float]:
        """An approximate 95% confidence interval for the median p-value over seeds.

        The Clopper-Pearson interval covers the sampling of permutations. The error due to the trees
        is added to it on the z-score scale.
        """
        from scipy.special import betaincinv, ndtr, ndtri

        n_above, n_below = self.rank - 1, self.permutation_count - self.rank
        lower = betaincinv(n_above, n_below + 1, _TAIL_PROBABILITY) if n_above else 0.0
        upper = betaincinv(n_above + 1, n_below, 1 - _TAIL_PROBABILITY) if n_below else 1.0
        center = ndtri((self.rank - 0.5) / self.permutation_count)
        tree_error = ndtri(_TAIL_PROBABILITY) * _UPPER_TAIL_STD_RATIO * self.monte_carlo_std
        half_widths = np.hypot(ndtri([lower, upper]) - center, tree_error)
        lower, upper = ndtr(center + np.array([-1, 1]) * half_widths)
        return float(lower), float(upper)


def combine_two_stage_results(
    first_stage: PermutationResult, max_rank: int, run_second_stage: Callable[[], PermutationResult]
) -> PermutationResult:
    """Run the second stage if ``first_stage.rank <= max_rank``; cap p at that rank's p-value.

    This is valid at every level: at or above the cap it rejects when the first stage does, and
    below it only when the second does. The minimum of the two p-values would not be valid.
    """
    if first_stage.rank > max_rank:
        return first_stage
    return min(run_second_stage(), replace(first_stage, rank=max_rank), key=attrgetter("pvalue"))
