"""Find a node's best split with the search that suits its size."""

import numpy as np

from kmerf.forest.engine.constants import LANE_COUNT
from kmerf.forest.engine.histogram import (
    MAX_BINS_PER_ROW,
    Histogram,
    compress_histogram_ranks,
    find_histogram_row,
    search_histogram,
)
from kmerf.forest.engine.prefix_sums import (
    assign_row_slots,
    find_table_threshold,
    search_table,
    update_table,
)
from kmerf.forest.engine.rank_compression import compress_ranks
from kmerf.forest.engine.ranks import RankedFeatures
from kmerf.forest.engine.row_values import (
    needs_requantization,
    quantize_outputs,
    update_node_totals,
)
from kmerf.forest.engine.scan import ScanBuffers, prepare_node_scan, reset_node_scan
from kmerf.forest.engine.splits import evaluate_features, select_best_candidate
from kmerf.forest.engine.workspace import Node, QuantizedTargets, TreeParameters, Workspace
from kmerf.support.arrays import UInt32Array
from kmerf.support.compilation import compile_inline, to_signed

# The searches, from the largest nodes to the smallest.
SCAN, HISTOGRAM, TABLE = 0, 1, 2


@compile_inline
def _load_histogram_ranks(
    histogram: Histogram, scan: ScanBuffers | None, features: RankedFeatures, rows: UInt32Array
) -> int:
    """Give the histogram a subtree's ranks, and return an upper bound on them."""
    assign_row_slots(histogram.row_slots, histogram.ranks, features.by_row, rows)
    if scan is None:
        return histogram.ranks.shape[1]
    # The data has more ranks than the histogram has bins.
    for feature in range(len(features.mode_rank)):
        block, lane = feature // LANE_COUNT, feature % LANE_COUNT
        if histogram.level_counts[block] > len(rows):
            ranks, column = scan.selected_ranks[: len(rows)], histogram.ranks[block, :, lane]
            for slot in range(len(rows)):
                ranks[slot] = column[slot]
            compress_ranks(scan.bits, ranks, scan.bin_indices, histogram.level_counts[block])
            for slot in range(len(rows)):
                column[slot] = scan.bin_indices[slot]
    return len(rows)


@compile_inline
def find_best_split(
    features: RankedFeatures,
    targets: QuantizedTargets,
    parameters: TreeParameters,
    permutation: UInt32Array,
    workspace: Workspace,
    histogram: Histogram | None,
    scan: ScanBuffers | None,
    node: Node,
    sibling_rows: UInt32Array,
) -> tuple[int, int, int, int]:
    """Return the best feature (or -1), the last rank that goes left, the search and its bin count.

    `histogram` and `scan` are those of `workspace`: numba prunes only arguments that are None.
    """
    table, candidates, row_values = workspace.table, workspace.candidates, workspace.row_values
    rows, min_leaf = workspace.in_bag_rows[node.start : node.stop], parameters.min_leaf
    search, max_bins, gains, total = node.search, node.max_bins, candidates.feature_gains, 0
    if search != TABLE and len(rows) <= parameters.table_capacity:
        assign_row_slots(table.row_slots, table.entries, features.by_row, rows)
        search = TABLE
    if histogram is not None:
        if search == SCAN and len(rows) <= parameters.histogram_capacity:
            search, max_bins = HISTOGRAM, _load_histogram_ranks(histogram, scan, features, rows)
        if search == HISTOGRAM and max_bins > MAX_BINS_PER_ROW * len(rows):
            compress_histogram_ranks(histogram, rows, max_bins)
            max_bins = len(rows)

    if search != SCAN:
        has_sums = node.has_sums != 0 and search == node.search and max_bins == node.max_bins
        has_sums = has_sums and not needs_requantization(row_values, rows)
        if not has_sums:
            quantize_outputs(row_values, rows, workspace.weights, targets.outputs, permutation)
        sources = sibling_rows if has_sums else rows
        total = update_node_totals(row_values, sources, has_sums)
        if search == TABLE:
            update_table(table, row_values.values, rows, sources, has_sums)
            search_table(table, row_values, len(rows), total, min_leaf, gains)
        elif histogram is not None:
            search_histogram(
                histogram, row_values, sources, has_sums, max_bins, total, min_leaf, gains
            )
    elif scan is not None:
        prepare_node_scan(scan, rows)

    count = len(candidates.features)
    if scan is not None and (search == SCAN or parameters.max_features < count):
        count = evaluate_features(
            candidates, parameters.max_features, workspace.stream, search == SCAN, scan,
            workspace.bounds, features, workspace.in_bag_rows, node.start, node.stop, min_leaf,
        )  # fmt: skip
        gains = candidates.gains
        if search == SCAN:
            reset_node_scan(scan, rows)
    best = select_best_candidate(gains, count, workspace.stream)
    if best < 0:
        return -1, 0, search, max_bins

    feature, threshold = to_signed(candidates.features[best]), candidates.thresholds[best]
    if search == TABLE:
        threshold = np.uint32(find_table_threshold(table, len(rows), feature, gains[best]))
    elif histogram is not None and search == HISTOGRAM:
        row = find_histogram_row(
            histogram, row_values, rows, feature, max_bins, total, min_leaf,
            candidates.feature_gains,
        )  # fmt: skip
        threshold = features.by_feature[feature, row]
    return feature, to_signed(threshold), search, max_bins
