"""Null moments of the scores, estimated on a pilot sample of separate permutations."""

import math
from dataclasses import dataclass

import numpy as np

from kmerf.inference.scores import TIE_TOLERANCE, Scorer, standardize_scores
from kmerf.support.arrays import Float64Array, Int64Array

# These estimate the null standard deviation to about a sixth. More do not improve p-values.
_PILOT_SIZE, _MAX_PILOT_TREES = 32, 32
# A z-score that is combined with Bayes factors must be accurate in itself.
_COMBINED_PILOT_SIZE = 96
# A real signal may be exactly what the surrogates miss, so the prior's variance includes this
# fraction of the variance that they explain.
_DISTRUSTED_FRACTION = 0.5
# Surrogates are computed in float32, whose rounding error must not break a tie.
_SURROGATE_DECIMALS = 3


@dataclass(frozen=True)
class NullMoments:
    """Moments of the infinite-forest score between permutations, and the variance between trees.

    `slopes` are those of the score's regression on the standardized surrogates, which accounts for
    `explained_variance`.
    """

    mean: float
    std: float
    tree_variance: float
    surrogate_means: Float64Array | float = 0.0
    surrogate_stds: Float64Array | float = 0.0
    slopes: Float64Array | float = 0.0
    explained_variance: float = 0.0

    @classmethod
    def from_sums(
        cls, sums: Float64Array, rounds: list[range], surrogate_scores: Float64Array | None = None
    ) -> NullMoments:
        """Estimate the moments from `sums` of shape (permutations, rounds)."""
        tree_counts, count = np.array(list(map(len, rounds))), len(sums)
        surrogate_scores = np.empty((count, 0)) if surrogate_scores is None else surrogate_scores
        means = sums.sum(axis=1) / tree_counts.sum()
        squares = ((sums / tree_counts - means[:, None]) ** 2 @ tree_counts).mean()
        tree_variance = squares / max(len(tree_counts) - 1, 1)
        centers, stds = surrogate_scores.mean(axis=0), surrogate_scores.std(axis=0)
        zscores = standardize_scores(surrogate_scores, centers, stds, _SURROGATE_DECIMALS)
        slopes = _fit_nonnegative_slopes(zscores, means - means.mean())
        fitted = (zscores * slopes).sum(axis=1)
        residual_variance = (means - fitted).var() * count / max(count - 1 - len(slopes), 1)
        unexplained = max(residual_variance - tree_variance / tree_counts.sum(), 0)
        # An underestimated variance would make the bounds too tight, so add its standard error.
        unexplained += residual_variance * math.sqrt(2 / count)
        std = math.sqrt(fitted.var() + unexplained)
        return cls(means.mean(), std, tree_variance, centers, stds, slopes, fitted.var())

    def _convert_to_trees(self, variance: float) -> float:
        """Return the number of trees whose mean has `variance`."""
        return self.tree_variance / variance if self.std > TIE_TOLERANCE else 0.0

    @property
    def _noise_ratio(self) -> float:
        """The variance between trees, relative to that between permutations."""
        return self._convert_to_trees(self.std**2)

    @property
    def _prior_weight(self) -> float:
        """The weight of the surrogate-based prior, in trees."""
        trusted_variance = (1 - _DISTRUSTED_FRACTION) * self.explained_variance
        return self._convert_to_trees(self.std**2 - trusted_variance)

    def predict_means(
        self, surrogate_scores: Float64Array, sums: Float64Array, n_grown: int, ntrees: int
    ) -> Float64Array:
        """Predict the means over `ntrees` trees from `sums` over the first `n_grown`."""
        zscores = standardize_scores(
            surrogate_scores, self.surrogate_means, self.surrogate_stds, _SURROGATE_DECIMALS
        )
        prior_mean = self.mean + (zscores * self.slopes).sum(axis=1)
        posterior_mean = (self._prior_weight * prior_mean + sums) / (self._prior_weight + n_grown)
        return (sums + (ntrees - n_grown) * posterior_mean) / ntrees

    def compute_standard_error(self, n_grown: int, ntrees: int) -> float:
        """Return the standard error of `predict_means`."""
        n_remaining = ntrees - n_grown
        variance_factor = n_remaining + n_remaining**2 / (self._prior_weight + n_grown)
        return math.sqrt(self.tree_variance * variance_factor) / ntrees

    def compute_monte_carlo_std(self, n_grown: int, ntrees: int) -> float:
        """Return the standard deviation of a predicted mean's z-score between seeds."""
        variance = self.compute_standard_error(n_grown, ntrees) ** 2 + self.tree_variance / ntrees
        return math.sqrt(variance) / self.std if self.std > TIE_TOLERANCE else 0.0

    def compute_zscores(self, means: Float64Array) -> Float64Array:
        """Standardize means over many trees."""
        return standardize_scores(means, self.mean, self.std)

    def shrink_means(self, means: Float64Array, n_grown: Int64Array, ntrees: int) -> Float64Array:
        """Shrink means over `n_grown` trees to the variance of means over `ntrees` trees."""
        shrinkage = np.sqrt((1 + self._noise_ratio / ntrees) / (1 + self._noise_ratio / n_grown))
        return means + (shrinkage - 1) * (means - self.mean)


def _fit_nonnegative_slopes(predictors: Float64Array, response: Float64Array) -> Float64Array:
    """Return least-squares slopes, dropping the predictor with the lowest while it is negative."""
    slopes, kept = np.zeros(predictors.shape[1]), np.arange(predictors.shape[1])
    while (fit := np.linalg.lstsq(predictors[:, kept], response)[0]).min(initial=0) < 0:
        kept = np.delete(kept, fit.argmin())
    slopes[kept] = fit
    return slopes


class PilotSample:
    """Estimates each round's null moments, growing trees only on demand.

    Its permutations have negative ids and are independent of those tested, so it favors none.
    """

    def __init__(self, scorer: Scorer, rounds: list[range], is_combined: bool) -> None:
        self.scorer, self.rounds = scorer, rounds
        self.max_size = _COMBINED_PILOT_SIZE if is_combined else _PILOT_SIZE
        self.surrogate_scores = scorer.compute_surrogate_scores(-1 - np.arange(self.max_size))
        self.sums = {trees: np.empty(0) for trees in rounds if trees.stop <= _MAX_PILOT_TREES}
        self.null_moments: dict[int, NullMoments] = {}

    def get_null_moments(self, n_grown: int) -> NullMoments:
        """Return the (cached) null moments for permutations that have `n_grown` trees."""
        size = min(max(n_grown, _PILOT_SIZE), self.max_size)
        if size not in self.null_moments:
            self.null_moments[size] = self._estimate_moments(size)
        return self.null_moments[size]

    def _estimate_moments(self, size: int) -> NullMoments:
        for trees in self.sums:
            if len(new_ids := -1 - np.arange(len(self.sums[trees]), size)):
                scores = self.scorer.sum_tree_scores(new_ids, trees)
                self.sums[trees] = np.append(self.sums[trees], scores)
        sums = np.column_stack([column[:size] for column in self.sums.values()])
        return NullMoments.from_sums(sums, list(self.sums), self.surrogate_scores[:size])
