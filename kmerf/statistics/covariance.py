"""The published statistic: the covariance of a forest's proximity kernel with y's."""

import math
from functools import cached_property

import numpy as np

from kmerf.forest.compiled import CompiledForest
from kmerf.forest.engine.ranks import rank_features
from kmerf.forest.interface import FixedForest, Forest
from kmerf.forest.options import ForestSpec
from kmerf.forest.surrogate import (
    TREES_PER_NULL_PERMUTATION,
    RootGainSurrogate,
    grow_null_forest,
)
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.encoding.predictors import Predictors
from kmerf.inputs.encoding.response import factorize_rows
from kmerf.kernel.centering import UCentering
from kmerf.kernel.neighbor_agreement import (
    MAX_NEIGHBOR_FEATURES,
    MAX_NEIGHBOR_ROWS,
    NeighborAgreement,
)
from kmerf.kernel.proximity import compute_proximity_variance
from kmerf.kernel.response_kernel import build_response_kernel
from kmerf.statistics.interface import ExecutionContext
from kmerf.statistics.observed_forest import ObservedForest
from kmerf.support.arrays import Float64Array, PermutationIndices
from kmerf.support.messages import format_value
from kmerf.support.random_streams import derive_seed

# A proximity kernel with less variance than this is treated as constant.
_MIN_VARIANCE = 1e-14
# With more duplicates per row, summing over a leaf's pairs costs twice as much as projections.
_MAX_DUPLICATES = 250
# The null forest has half as many trees as the observed one, up to this many.
_MAX_NULL_TREES = 256
# Its permutations have ids from this one down, which the pilot sample's do not reach.
_FIRST_NULL_PERMUTATION_ID = -1_000_000

_CONSTANT_Y_WARNING = (
    "y varies too little among the tested rows (at most 1 value differs from the rest), "
    "so the statistic is 0."
)
_CONSTANT_PROXIMITY_WARNING = (
    "The proximity kernel is constant, so the statistic is 0. If each leaf holds a single row, "
    "set bootstrap={} or raise min_samples_leaf."
)


def _count_duplicates(x: Predictors) -> float:
    """Return the mean number of rows identical to a row, itself included."""
    if not isinstance(x.matrix, np.ndarray):
        return 1.0
    return float((np.bincount(factorize_rows(x.matrix)) ** 2).sum() / len(x.matrix))


class ForestCovariance:
    """Scores permutations of y in standard deviations of its kernel. Grows the observed forest."""

    def __init__(
        self, dataset: EncodedDataset, spec: ForestSpec, context: ExecutionContext
    ) -> None:
        split, self.design = context.split, context.split.design
        self.observed_forest = observed = ObservedForest(dataset, spec, context)
        self.leaves = observed.leaves
        self.forest: Forest = FixedForest(self.leaves) if split.is_holdout else observed.forest
        has_large_leaves = (
            observed.y.low_rank_projection.shape[1] > 1
            and _count_duplicates(observed.x) > _MAX_DUPLICATES
        )
        self.kernel = build_response_kernel(
            dataset.response.take(split.test_response_rows),
            UCentering(self.design.permutation_unit_codes),
            self.design.unit_start,
            derive_seed("directions", 0),  # Any directions are valid, so the seed is fixed.
            has_large_leaves,
        )
        total = self.kernel.compute_scores(self.leaves[None], self.design.observed_permutation)[0]
        self.observed = float(total) / spec.ntrees
        self.surrogates: list[RootGainSurrogate | NeighborAgreement] = []
        if not split.is_holdout:
            self.surrogates.append(self._make_root_gain_surrogate(context))
            n_rows, n_features = observed.x.matrix.shape
            is_small = n_rows <= MAX_NEIGHBOR_ROWS and n_features <= MAX_NEIGHBOR_FEATURES
            if is_small and not has_large_leaves:
                self.surrogates.append(self._make_neighbor_agreement(spec.ntrees, context))

    def _make_root_gain_surrogate(self, context: ExecutionContext) -> RootGainSurrogate:
        if isinstance(self.forest, CompiledForest):
            return RootGainSurrogate(self.forest)
        features, y = self.observed_forest.x.get_cached(rank_features), self.observed_forest.y
        return RootGainSurrogate(CompiledForest(features, y, context.split.cluster_start, {}, 0))

    def _make_neighbor_agreement(self, ntrees: int, context: ExecutionContext) -> NeighborAgreement:
        count = math.ceil(min(ntrees / 2, _MAX_NULL_TREES) / TREES_PER_NULL_PERMUTATION)
        ids = _FIRST_NULL_PERMUTATION_ID - np.arange(count)
        indices = self.design.draw_permutations(ids, derive_seed("permutations", context.seed))
        # Like the pilot sample, the null forest must not depend on the observed order of y.
        indices = context.split.canonical_order[indices]
        leaves = grow_null_forest(self.forest, indices, context.workers)
        context.update_progress(len(leaves))
        return NeighborAgreement(leaves, self.kernel.build_matrix(), self.design.unit_start)

    def __getstate__(self) -> dict[str, object]:
        # A worker needs only the trees, not their training data.
        return {name: value for name, value in vars(self).items() if name != "observed_forest"}

    def sum_tree_scores(
        self, permutation_indices: PermutationIndices, trees: range
    ) -> Float64Array:
        """Return each permutation's score, summed over `trees`."""
        is_observed = np.array_equal(permutation_indices, self.design.observed_permutation)
        forest = FixedForest(self.leaves) if is_observed else self.forest
        leaves = forest.grow(permutation_indices, trees).leaves
        return self.kernel.compute_scores(leaves, permutation_indices)

    def compute_surrogate_scores(self, permutation_indices: PermutationIndices) -> Float64Array:
        """Return cheap predictors of the score, by permutation and surrogate (none if holdout)."""
        scores = [surrogate(permutation_indices) for surrogate in self.surrogates]
        return np.reshape(scores, (len(scores), len(permutation_indices))).T

    def estimate_seconds(self, trees: int) -> float:
        """Return the approximate time per permutation for `trees` trees, or at 0 the surrogates."""
        if not trees:
            return sum(surrogate.seconds for surrogate in self.surrogates)
        return trees * (self.forest.seconds_per_tree + self.kernel.seconds_per_tree)

    @property
    def covariance(self) -> float:
        """The observed covariance, in the unit of y."""
        return self.observed * self.kernel.std * self.kernel.scale

    @cached_property
    def proximity_std(self) -> float:
        """The proximity kernel's standard deviation, which converts scores to correlations."""
        clusters = np.repeat(self.design.permutation_unit_codes, np.diff(self.design.unit_start))
        variance = compute_proximity_variance(self.leaves, UCentering(clusters))
        # An estimated variance could make the correlation slightly exceed 1.
        return max(variance**0.5, abs(self.observed)) if variance > _MIN_VARIANCE else math.inf

    @property
    def correlation(self) -> float:
        """The observed correlation."""
        return self.observed / self.proximity_std

    @property
    def warning_messages(self) -> list[str]:
        """A warning if either kernel is constant, which forces the statistic to 0."""
        if not self.kernel.std:
            return [_CONSTANT_Y_WARNING]
        is_constant = self.proximity_std == math.inf
        return [_CONSTANT_PROXIMITY_WARNING.format(format_value(True))] * is_constant
