"""The tree grower.

No tree is stored. Out-of-bag rows are partitioned at each split as it is made, so a tree's only
outputs are each row's leaf and the out-of-bag statistics.
"""

import numpy as np

from kmerf.forest.engine.constants import ROW_COUNT_INCREMENT
from kmerf.forest.engine.gini import LABEL_CHANNEL
from kmerf.forest.engine.node_search import SCAN, find_best_split
from kmerf.forest.engine.oob_statistics import (
    EvaluationSet,
    OOBAccumulator,
    accumulate_oob_statistics,
)
from kmerf.forest.engine.partitioning import (
    find_midpoint_rank,
    partition_rows,
    scatter_sparse_ranks,
)
from kmerf.forest.engine.ranks import RankedFeatures
from kmerf.forest.engine.scan import ScanBuffers
from kmerf.forest.engine.splits import reset_candidates, split_row_pair
from kmerf.forest.engine.workspace import Node, QuantizedTargets, TreeParameters, Workspace
from kmerf.support.arrays import Int64Array, UInt32Array
from kmerf.support.compilation import compile_inline, to_signed
from kmerf.support.random_streams import draw_integer, seed_stream


@compile_inline
def _draw_bootstrap_sample(workspace: Workspace, parameters: TreeParameters) -> int:
    """Draw whole clusters with replacement, and return the number of distinct in-bag rows."""
    starts, weights = parameters.cluster_start, workspace.weights
    n_clusters, n_train = len(starts) - 1, starts[-1]
    for row in range(n_train):
        weights[row] = parameters.n_draws == 0
    for _ in range(parameters.n_draws):
        cluster = np.uint32(draw_integer(workspace.stream, n_clusters))
        if n_clusters == n_train:
            weights[cluster] += 1
        else:
            for row in range(starts[cluster], starts[cluster + 1]):
                weights[row] += 1
    n_in_bag, n_oob = np.uint64(0), np.uint64(0)
    for row in range(len(weights)):
        workspace.in_bag_rows[n_in_bag] = workspace.oob_rows[n_oob] = row
        n_in_bag += np.uint64(weights[row] > 0)
        n_oob += np.uint64(weights[row] == 0)
    return to_signed(n_in_bag)


@compile_inline
def _apply_bootstrap_weights(
    scan: ScanBuffers | None,
    weights: UInt32Array,
    targets: QuantizedTargets,
    permutation: UInt32Array,
    rows: UInt32Array,
) -> None:
    """Write each row's outputs, times its bootstrap weight, to the scan's buffer."""
    if scan is None:
        return
    for row in rows:
        weighted, channels = scan.weighted[row], targets.channels[permutation[row]]
        for channel in range(len(channels)):
            is_count_channel = channel & (targets.width - 1) == 0
            row_count = is_count_channel * ROW_COUNT_INCREMENT
            weighted[channel] = channels[channel] * weights[row] + row_count
        if targets.n_labels:
            weighted[LABEL_CHANNEL] = channels[LABEL_CHANNEL]


@compile_inline
def _is_splittable(
    rows: UInt32Array,
    depth: int,
    targets: QuantizedTargets,
    permutation: UInt32Array,
    parameters: TreeParameters,
) -> bool:
    if len(rows) < parameters.min_split or depth >= parameters.max_depth:
        return False
    label = targets.labels[permutation[rows[0]]]
    for row in rows[1:]:  # noqa: SIM110 (numba has no generator expressions)
        if targets.labels[permutation[row]] != label:
            return True
    return False


@compile_inline
def _write_record(records: Int64Array, index: int, fields: tuple[int, ...]) -> None:
    for field in range(len(fields)):
        records[np.uint32(index), field] = fields[field]


@compile_inline
def _read_node(row: Int64Array) -> Node:
    return Node(row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7])


@compile_inline
def grow_tree(
    features: RankedFeatures,
    targets: QuantizedTargets,
    parameters: TreeParameters,
    permutation: UInt32Array,
    tree: int,
    workspace: Workspace,
    leaves: UInt32Array,
    is_evaluated: bool,
    evaluation_set: EvaluationSet,
    oob_accumulator: OOBAccumulator,
) -> None:
    """Grow a tree in which row i has the y of unit ``permutation[i]``; write each row's leaf.

    If `is_evaluated`, add its statistics on `evaluation_set` to `oob_accumulator`.
    """
    seed_stream(workspace.stream, parameters.seed, tree)
    reset_candidates(workspace.candidates)
    n_in_bag = _draw_bootstrap_sample(workspace, parameters)
    n_oob, stack = len(workspace.weights) - n_in_bag, workspace.stack
    if n_in_bag > max(parameters.table_capacity, parameters.histogram_capacity):
        rows = workspace.in_bag_rows[:n_in_bag]
        _apply_bootstrap_weights(workspace.scan, workspace.weights, targets, permutation, rows)
    node, sibling_rows = Node(0, n_in_bag, 0, n_oob, 0, SCAN, 0, 0), workspace.in_bag_rows[:0]
    stack_size, n_leaves, n_splits = 0, 0, 0
    while True:
        start, stop, oob_start, oob_stop, depth, search, _, max_bins = node
        rows, oob_rows = workspace.in_bag_rows[start:stop], workspace.oob_rows[oob_start:oob_stop]
        feature, threshold = -1, 0
        is_splittable = _is_splittable(rows, depth, targets, permutation, parameters)
        if is_splittable and len(rows) == 2:
            feature, threshold = split_row_pair(features, rows, workspace.stream)
        if is_splittable and feature < 0:
            feature, threshold, search, max_bins = find_best_split(
                features, targets, parameters, permutation, workspace, workspace.histogram,
                workspace.scan, node, sibling_rows,
            )  # fmt: skip
        if feature < 0:
            for row in rows:
                leaves[row] = n_leaves
            for row in oob_rows:
                leaves[row] = n_leaves
            n_leaves += 1
            if stack_size == 0:
                break
            stack_size -= 1
            node = _read_node(stack[np.uint32(stack_size)])
            continue

        if features.is_dense:
            ranks = features.by_feature[feature]
        else:
            ranks = workspace.sparse_ranks
            scatter_sparse_ranks(features, feature, rows, oob_rows, ranks)
        n_left, next_rank = partition_rows(rows, ranks, threshold, workspace.scratch)
        middle, oob_middle = start + n_left, oob_start
        if len(oob_rows):
            threshold = find_midpoint_rank(features, feature, threshold, next_rank)
            oob_middle += partition_rows(oob_rows, ranks, threshold, workspace.scratch)[0]
        if is_evaluated:
            split = feature, start, middle, stop, oob_start, oob_middle, oob_stop
            _write_record(workspace.split_buffer.splits, n_splits, split)
            n_splits += 1

        # The child that keeps its parent's sums comes first, while its sibling's values are intact.
        left = start, middle, oob_start, oob_middle
        right = middle, stop, oob_middle, oob_stop
        first, second = (
            (left, right) if search == SCAN or 2 * n_left >= len(rows) else (right, left)
        )
        node = Node(first[0], first[1], first[2], first[3], depth + 1, search, 1, max_bins)
        _write_record(stack, stack_size, (*second, depth + 1, search, to_signed(0), max_bins))
        sibling_rows, stack_size = workspace.in_bag_rows[second[0] : second[1]], stack_size + 1
    if is_evaluated:
        in_bag_rows, oob_rows = workspace.in_bag_rows[:n_in_bag], workspace.oob_rows[:n_oob]
        accumulate_oob_statistics(
            workspace.split_buffer, n_splits, in_bag_rows, oob_rows, leaves, workspace.weights,
            targets.outputs, permutation, evaluation_set, oob_accumulator,
        )  # fmt: skip
