"""Out-of-bag statistics of a tree that is stored as node arrays, as scikit-learn's are."""

import numpy as np
from numpy.typing import NDArray

from kmerf.forest.engine.oob_statistics import (
    EvaluationSet,
    OOBAccumulator,
    SplitBuffer,
    accumulate_oob_statistics,
    allocate_split_buffer,
)
from kmerf.support.arrays import Float64Array, Int64Array, LeafIndices, UInt32Array
from kmerf.support.compilation import compile_cached


def accumulate_stored_tree(
    splits: Int64Array,
    nodes: NDArray[np.integer],
    leaves: LeafIndices,
    weights: UInt32Array,
    outputs: Float64Array,
    permutation: UInt32Array,
    evaluation_set: EvaluationSet,
    oob_accumulator: OOBAccumulator,
) -> None:
    """Add one tree's out-of-bag statistics to `oob_accumulator`.

    `splits` has a row (node, left child, right child, feature) for each split, parents first.
    `nodes` is each row's terminal node, and `leaves` numbers those nodes consecutively.
    """
    counts, starts = np.zeros((2, 2 * len(splits) + 1, 2), np.int64)
    _accumulate(
        splits, np.ascontiguousarray(nodes, np.int64), leaves, weights, outputs, permutation,
        evaluation_set, oob_accumulator, counts, starts, np.empty((2, len(nodes)), np.uint32),
        allocate_split_buffer(len(nodes) + 1, len(nodes)),
    )  # fmt: skip


@compile_cached
def _accumulate(
    splits: Int64Array,
    nodes: Int64Array,
    leaves: LeafIndices,
    weights: UInt32Array,
    outputs: Float64Array,
    permutation: UInt32Array,
    evaluation_set: EvaluationSet,
    oob_accumulator: OOBAccumulator,
    counts: Int64Array,
    starts: Int64Array,
    sorted_rows: UInt32Array,
    split_buffer: SplitBuffer,
) -> None:
    """Sort the in-bag (subset 0) and OOB (subset 1) rows by node, as partitioning would."""
    for row, node in enumerate(nodes):
        counts[node, int(weights[row] == 0)] += 1
    for split in splits[::-1]:
        for subset in range(2):
            counts[split[0], subset] = counts[split[1], subset] + counts[split[2], subset]
    for index, split in enumerate(splits):
        node, left, right, record = split[0], split[1], split[2], split_buffer.splits[index]
        record[0] = split[3]
        for subset in range(2):
            start = starts[node, subset]
            record[3 * subset + 1] = starts[left, subset] = start
            record[3 * subset + 2] = starts[right, subset] = start + counts[left, subset]
            record[3 * subset + 3] = start + counts[node, subset]
    for row, node in enumerate(nodes):
        subset = int(weights[row] == 0)
        sorted_rows[subset, starts[node, subset]] = row
        starts[node, subset] += 1
    accumulate_oob_statistics(
        split_buffer, len(splits), sorted_rows[0, : counts[0, 0]], sorted_rows[1, : counts[0, 1]],
        leaves, weights, outputs, permutation, evaluation_set, oob_accumulator,
    )  # fmt: skip
