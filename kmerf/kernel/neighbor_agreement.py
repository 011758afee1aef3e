"""A surrogate for a forest's score: y's kernel, summed over the rows that are often neighbors.

Forests fitted to any y tend to put the same rows of x in a leaf. With few columns, that part of the
proximity kernel explains most of a score, and it responds to interactions.
"""

import numpy as np

from kmerf.kernel.proximity import compute_proximities
from kmerf.support.arrays import Float64Array, LeafIndices, PermutationIndices, UInt32Array
from kmerf.support.compilation import compile_cached

# Beyond this many rows, the n x n matrices take longer than the trees that they save.
MAX_NEIGHBOR_ROWS = 2000
# Beyond this many features, neighbors depend too much on y for the score to be a useful predictor.
MAX_NEIGHBOR_FEATURES = 64
# With this many pairs for each row, a permutation costs less than one tree.
_MAX_PAIRS_PER_ROW = 64
_SECONDS_PER_PAIR = 1.5e-9


class NeighborAgreement:
    """Scores permutations against the proximities of `leaves`, which must not favor any of them.

    `response_kernel` is the weighted, centered kernel of the response units.
    """

    def __init__(
        self, leaves: LeafIndices, response_kernel: Float64Array, unit_start: UInt32Array
    ) -> None:
        proximities, sizes = np.tril(compute_proximities(leaves), -1), np.diff(unit_start)
        positive, max_pairs = proximities[proximities > 0], _MAX_PAIRS_PER_ROW * len(proximities)
        cutoff = 0.0
        if len(positive) > max_pairs:
            cutoff = np.partition(positive, -max_pairs - 1)[-max_pairs - 1]
        rows, neighbors = np.nonzero(proximities > cutoff)
        row_weights = np.repeat(1 / sizes, sizes)
        self.weights = proximities[rows, neighbors] * row_weights[rows] * row_weights[neighbors]
        self.row_start = np.searchsorted(rows, np.arange(len(proximities) + 1)).astype(np.uint32)
        self.neighbors, self.response_kernel = neighbors.astype(np.uint32), response_kernel
        self.seconds = _SECONDS_PER_PAIR * len(rows)

    def __call__(self, permutation_indices: PermutationIndices) -> Float64Array:
        """Return a score for each permutation of y, on an arbitrary scale."""
        sums = np.empty(len(permutation_indices))
        pairs = self.row_start, self.neighbors, self.weights
        _sum_weighted_pairs(*pairs, self.response_kernel, permutation_indices, sums)
        return sums


@compile_cached
def _sum_weighted_pairs(
    row_start: UInt32Array,
    neighbors: UInt32Array,
    weights: Float64Array,
    kernel: Float64Array,
    permutation_indices: PermutationIndices,
    sums: Float64Array,
) -> None:
    for index in range(len(sums)):
        total = 0.0
        for row in range(len(row_start) - 1):
            unit = permutation_indices[index, row]
            for pair in range(row_start[row], row_start[row + 1]):
                total += weights[pair] * kernel[unit, permutation_indices[index, neighbors[pair]]]
        sums[index] = total
