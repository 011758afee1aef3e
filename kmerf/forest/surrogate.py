"""What predicts a forest's score before its trees are grown: root gains, and null forests."""

import numpy as np

from kmerf.forest.compiled import CompiledForest
from kmerf.forest.interface import Forest
from kmerf.support.arrays import Float64Array, LeafIndices, PermutationIndices
from kmerf.support.parallel import SECONDS_PER_TASK, open_thread_pool, split_range

TREES_PER_NULL_PERMUTATION = 4
# The norm of the gains lies between a sum and a maximum, as does a tree's choice among the features
# that it samples. These are its orders when a node samples few of them, and all.
_MIN_NORM_ORDER, _MAX_NORM_ORDER = 3, 5


class RootGainSurrogate:
    """Evaluates all features on all rows once, whereas a tree may sample few of either.

    On wide data it is as informative as a hundred trees, at the cost of a few.
    """

    def __init__(self, forest: CompiledForest) -> None:
        self.forest, parameters = forest, forest.tree_parameters
        fraction = parameters.max_features / len(forest.features.mode_rank)
        self.order = _MAX_NORM_ORDER if fraction == 1 else _MIN_NORM_ORDER
        depth = np.log2(parameters.cluster_start[-1])
        self.seconds = 2 * forest.seconds_per_tree / fraction / depth

    def __call__(self, permutation_indices: PermutationIndices) -> Float64Array:
        """Return a score for each permutation of y, on an arbitrary scale."""
        gains = self.forest.compute_root_gains(permutation_indices).clip(0).astype(float)
        return np.linalg.norm(gains, self.order, axis=1)


def grow_null_forest(
    forest: Forest, permutation_indices: PermutationIndices, workers: int
) -> LeafIndices:
    """Return the leaves, by tree and row, of a few different trees for each permutation of y."""

    def grow_batch(indices: range) -> list[LeafIndices]:
        count = TREES_PER_NULL_PERMUTATION
        return [
            forest.grow(permutation_indices[i : i + 1], range(i * count, (i + 1) * count)).leaves[0]
            for i in indices
        ]

    size = SECONDS_PER_TASK / (TREES_PER_NULL_PERMUTATION * forest.seconds_per_tree)
    with open_thread_pool(grow_batch, workers) as (run, n_threads):
        batches = split_range(range(len(permutation_indices)), size, n_threads)
        return np.vstack([leaves for part in run([(b,) for b in batches]) for leaves in part])
