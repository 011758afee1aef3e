"""A permutation's score: the limit of nested bounds computed from more and more of its trees."""

import math
from collections.abc import Iterator

import numpy as np

from kmerf.inference.pilot import PilotSample
from kmerf.inference.scores import PermutationIds, ScoreCombiner, Scorer
from kmerf.support.arrays import Int64Array

# Rounds double the tree count up to this. Later rounds add less, since they dominate the cost.
_MAX_DOUBLING_TREES = 32
# A bound's half-width in standard errors, and its increase for each remaining doubling of the
# trees: the earlier a bound fails, the larger its error.
_BASE_MARGIN, _MARGIN_PER_DOUBLING = 1.25, 1 / 3
# Below this z-score the p-value exceeds 0.3, and needs only one significant digit.
_MIN_REFINED_ZSCORE = 0.5


def generate_rounds(ntrees: int) -> Iterator[range]:
    """Yield each round's trees, which end at 1, 2, 4, 8, 16, 32, 48, 64, 96, 128, 192 and so on."""
    start = 0
    while start < ntrees:
        step = max(start, 1) if start < _MAX_DOUBLING_TREES else 2 ** (start.bit_length() - 2)
        yield range(start, min(start + step, ntrees))
        start += step


class ScoreBounds:
    """Bounds on the scores of some permutations. Each round's lie within the previous round's."""

    def __init__(
        self,
        permutation_ids: PermutationIds,
        scorer: Scorer,
        pilot: PilotSample,
        combine: ScoreCombiner | None,
    ) -> None:
        self.permutation_ids, count = permutation_ids, len(permutation_ids)
        self.scorer, self.pilot, self.combine = scorer, pilot, combine
        self.surrogate_scores = scorer.compute_surrogate_scores(permutation_ids)
        self.sums, self.tree_counts = np.zeros(count), np.zeros(count, np.int64)
        self.lower, self.upper = np.full(count, -np.inf), np.full(count, np.inf)

    def refine_bounds(self, indices: Int64Array, trees: range) -> None:
        """Score the next round's `trees` for the permutations at `indices`."""
        self.sums[indices] += self.scorer.sum_tree_scores(self.permutation_ids[indices], trees)
        self.tree_counts[indices] = trees.stop
        moments, ntrees = self.pilot.get_null_moments(trees.stop), self.pilot.rounds[-1].stop
        means = moments.predict_means(
            self.surrogate_scores[indices], self.sums[indices], trees.stop, ntrees
        )
        margin = _BASE_MARGIN + _MARGIN_PER_DOUBLING * math.log2(ntrees / trees.stop)
        width = margin * moments.compute_standard_error(trees.stop, ntrees)
        widths = np.where(moments.compute_zscores(means + width) < _MIN_REFINED_ZSCORE, 0, width)

        bounds = [means - widths, means + widths]
        if self.combine:
            ids = self.permutation_ids[indices]
            bounds = [self.combine(ids, moments.compute_zscores(bound)) for bound in bounds]
        previous = self.lower[indices], self.upper[indices]
        self.lower[indices], self.upper[indices] = (bound.clip(*previous) for bound in bounds)
