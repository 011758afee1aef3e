"""Split search one feature at a time, for large nodes and for sampled features.

Rows are summed into one bin for each of the node's distinct values, in order. Cumulative sums of
the bins then determine the gain of every threshold.

Sums are integers, so they are exact in any order. They are stored in chunks of `width` channels:
first a packed count (the row count above bit 32, the bootstrap weight below it), then the weighted
outputs. For three or more classes, the channels are a packed count and a label.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kmerf.forest.engine.constants import (
    CONSTANT_FEATURE_GAIN,
    GAIN_TIE_RATIO,
    NO_SPLIT_GAIN,
    ROW_COUNT_INCREMENT,
    WEIGHT_MASK,
    allocate_aligned_zeros,
)
from kmerf.forest.engine.gini import (
    GiniBuffers,
    allocate_gini_buffers,
    clear_class_weights,
    count_classes,
    sweep_classes,
)
from kmerf.forest.engine.rank_compression import BitSet, allocate_bit_set, compress_ranks
from kmerf.forest.engine.ranks import RankedFeatures
from kmerf.forest.engine.simd import (
    Vector,
    broadcast_scalar,
    count_trailing_zeros,
    extract_lane,
    load_vector,
    make_lane_indices,
    maximize_lanes,
    pack_mask,
    reduce_max,
    reduce_sum,
    select_lanes,
    store_vector,
    to_float,
    to_integer,
)
from kmerf.support.arrays import Float64Array, Int64Array, UInt32Array
from kmerf.support.compilation import compile_inline, to_signed

NARROW_CHUNK_WIDTH, WIDE_CHUNK_WIDTH = 2, 8


class ScanBuffers(NamedTuple):
    """One thread's scratch arrays. `bins` and `in_node` are zero between nodes."""

    width: int
    weighted: Int64Array
    totals: Int64Array
    in_node: NDArray[np.uint8]
    selected_rows: UInt32Array
    selected_ranks: UInt32Array
    bin_indices: UInt32Array
    bits: BitSet
    bins: Int64Array
    packed_counts: Int64Array
    sums_of_squares: Float64Array
    output_mask: Int64Array
    is_multiclass: bool
    gini: GiniBuffers


def choose_chunk_width(n_outputs: int) -> int:
    """Return the number of channels that are summed at once."""
    return NARROW_CHUNK_WIDTH if n_outputs == 1 else WIDE_CHUNK_WIDTH


def allocate_scan_buffers(n_rows: int, n_channels: int, width: int, n_labels: int) -> ScanBuffers:
    """Allocate the scratch arrays for `n_rows` training rows."""
    selected_rows, selected_ranks, bin_indices = np.empty((3, n_rows + 1), np.uint32)
    return ScanBuffers(
        width=width,
        weighted=allocate_aligned_zeros((n_rows, n_channels), np.int64),
        totals=allocate_aligned_zeros((n_channels,), np.int64),
        in_node=np.zeros(n_rows, np.uint8),
        selected_rows=selected_rows,
        selected_ranks=selected_ranks,
        bin_indices=bin_indices,
        bits=allocate_bit_set(n_rows),
        bins=allocate_aligned_zeros((n_rows * width,), np.int64),
        packed_counts=allocate_aligned_zeros((n_rows + WIDE_CHUNK_WIDTH,), np.int64),
        sums_of_squares=allocate_aligned_zeros((n_rows + WIDE_CHUNK_WIDTH,), np.float64),
        output_mask=-np.minimum(np.arange(WIDE_CHUNK_WIDTH, dtype=np.int64), 1),
        is_multiclass=n_labels > 0,
        gini=allocate_gini_buffers(n_rows, n_labels),
    )


@compile_inline
def reset_node_scan(scan: ScanBuffers, rows: UInt32Array) -> None:
    """Undo `prepare_node_scan`'s marking of `rows`."""
    for row in rows:
        scan.in_node[row] = 0
    if scan.is_multiclass:
        clear_class_weights(scan.gini.node_weights, scan.weighted, rows)


@compile_inline
def _select_non_mode_rows(
    scan: ScanBuffers, features: RankedFeatures, feature: int, rows: UInt32Array
) -> int:
    """Select the node's rows that are not at the mode, whose bin is computed by subtraction."""
    first, stop = features.exception_start[feature], features.exception_start[feature + 1]
    count = np.uint64(0)
    if not features.is_dense or 0 < stop - first < len(rows):
        for entry in range(np.uint64(first), np.uint64(stop)):
            row = features.exception_row[entry]
            if row >= len(scan.in_node):
                break
            scan.selected_rows[count] = row
            scan.selected_ranks[count] = features.exception_rank[entry]
            count += np.uint64(scan.in_node[row])
    else:
        ranks, mode = features.by_feature[feature], features.mode_rank[feature]
        for row in rows:
            rank = ranks[row]
            scan.selected_rows[count] = row
            scan.selected_ranks[count] = rank
            count += np.uint64(rank != mode)
    return to_signed(count)


def _compile_chunk_loops(width: int) -> tuple[Callable[..., None], Callable[..., None]]:
    """Compile the loops over chunks for a vector width, which has to be a constant."""

    @compile_inline
    def center_outputs(scan: ScanBuffers, rows: UInt32Array) -> None:
        weighted, n_channels = scan.weighted, len(scan.totals)
        for chunk in range(0, n_channels, width):
            total = broadcast_scalar(to_signed(0), width)
            for row in rows:
                total = total + load_vector(weighted, row * n_channels + chunk, width)
            weight = extract_lane(total, 0) & WEIGHT_MASK
            mean = to_integer(to_float(total) / weight) & load_vector(scan.output_mask, 0, width)
            for row in rows:
                offset, count = row * n_channels + chunk, weighted[row, 0] & WEIGHT_MASK
                store_vector(weighted, offset, load_vector(weighted, offset, width) - mean * count)
            store_vector(scan.totals, chunk, total - mean * weight)

    @compile_inline
    def accumulate_bins(scan: ScanBuffers, n_selected: int, n_bins: int, has_mode: bool) -> None:
        bins, bin_indices, n_channels = scan.bins, scan.bin_indices, len(scan.totals)
        zero = broadcast_scalar(to_signed(0), width)
        output_mask = load_vector(scan.output_mask, 0, width)
        for chunk in range(0, n_channels, width):
            remainder = load_vector(scan.totals, chunk, width)
            for index in range(n_selected):
                row = scan.selected_rows[index]
                sums = load_vector(scan.weighted, row * n_channels + chunk, width)
                remainder = remainder - sums
                # With a single bin besides the mode's, each store would depend on the previous one.
                if n_bins > 2 or not has_mode:
                    offset = bin_indices[index] * width
                    store_vector(bins, offset, load_vector(bins, offset, width) + sums)
            if has_mode:
                store_vector(bins, bin_indices[np.uint32(n_selected)] * width, remainder)
                if n_bins == 2:
                    sums = load_vector(scan.totals, chunk, width) - remainder
                    store_vector(bins, bin_indices[0] * width, sums)
            left = zero
            for bin_index in range(n_bins):
                left = left + load_vector(bins, bin_index * width, width)
                store_vector(bins, bin_index * width, zero)
                centered_sum = to_float(left & output_mask)
                if width == NARROW_CHUNK_WIDTH:
                    sum_of_squares = extract_lane(centered_sum, 1) ** 2
                else:
                    sum_of_squares = reduce_sum(centered_sum * centered_sum)
                    if chunk:
                        sum_of_squares += scan.sums_of_squares[bin_index]
                scan.sums_of_squares[bin_index] = sum_of_squares
                scan.packed_counts[bin_index] = extract_lane(left, 0)

    return center_outputs, accumulate_bins


_center_narrow, _accumulate_narrow = _compile_chunk_loops(NARROW_CHUNK_WIDTH)
_center_wide, _accumulate_wide = _compile_chunk_loops(WIDE_CHUNK_WIDTH)


@compile_inline
def prepare_node_scan(scan: ScanBuffers, rows: UInt32Array) -> None:
    """Mark a node's rows, and center their outputs on the node's mean."""
    for row in rows:
        scan.in_node[row] = 1
    if scan.is_multiclass:
        scan.totals[0] = count_classes(scan.gini, scan.weighted, rows)
    elif scan.width == NARROW_CHUNK_WIDTH:
        _center_narrow(scan, rows)
    else:
        _center_wide(scan, rows)


@compile_inline
def _compute_gains(scan: ScanBuffers, first: int, n_bins: int, min_leaf: int) -> Vector:
    """Return the gains of splitting above each of a vector of bins, starting at `first`."""
    packed_counts = load_vector(scan.packed_counts, first, WIDE_CHUNK_WIDTH)
    total, min_count = scan.totals[0], min_leaf * ROW_COUNT_INCREMENT
    left = to_float(packed_counts & WEIGHT_MASK)
    right = broadcast_scalar(np.float64(total & WEIGHT_MASK), WIDE_CHUNK_WIDTH) - left
    is_valid = (packed_counts >= min_count) & (packed_counts <= (total | WEIGHT_MASK) - min_count)
    is_valid = is_valid & (make_lane_indices(WIDE_CHUNK_WIDTH) < n_bins - first)
    gains = load_vector(scan.sums_of_squares, first, WIDE_CHUNK_WIDTH) / (left * right)
    return select_lanes(is_valid, gains, NO_SPLIT_GAIN)


@compile_inline
def scan_feature(
    scan: ScanBuffers,
    features: RankedFeatures,
    feature: int,
    rows: UInt32Array,
    min_leaf: int,
    min_gain: float,
) -> tuple[float, int]:
    """Return a feature's best gain and, if it reaches `min_gain`, the last rank that goes left."""
    n_selected = _select_non_mode_rows(scan, features, feature, rows)
    if n_selected == 0:
        return CONSTANT_FEATURE_GAIN, 0
    has_mode = n_selected < len(rows)
    scan.selected_ranks[np.uint32(n_selected)] = features.mode_rank[feature]
    ranks = scan.selected_ranks[: n_selected + has_mode]
    n_levels = features.level_start[feature + 1] - features.level_start[feature]
    n_bins = compress_ranks(scan.bits, ranks, scan.bin_indices, n_levels)
    if n_bins == 1:
        return CONSTANT_FEATURE_GAIN, 0
    if scan.is_multiclass:
        mode = to_signed(scan.bin_indices[np.uint32(n_selected)]) if has_mode else n_bins - 1
        sweep_classes(
            scan.gini, scan.weighted, scan.selected_rows[:n_selected], scan.bin_indices,
            n_bins, mode, scan.totals[0], scan.sums_of_squares, scan.packed_counts,
        )  # fmt: skip
    elif scan.width == NARROW_CHUNK_WIDTH:
        _accumulate_narrow(scan, n_selected, n_bins, has_mode)
    else:
        _accumulate_wide(scan, n_selected, n_bins, has_mode)

    best = broadcast_scalar(NO_SPLIT_GAIN, WIDE_CHUNK_WIDTH)
    for first in range(0, n_bins, WIDE_CHUNK_WIDTH):
        gains = _compute_gains(scan, first, n_bins, min_leaf)
        best = maximize_lanes(gains, best)
    gain = reduce_max(best)
    if gain < min_gain:
        return gain, 0
    first, tie_mask = -WIDE_CHUNK_WIDTH, 0
    while not tie_mask:
        first += WIDE_CHUNK_WIDTH
        tie_mask = pack_mask(_compute_gains(scan, first, n_bins, min_leaf) >= gain * GAIN_TIE_RATIO)
    bin_index, threshold = np.uint32(first + count_trailing_zeros(tie_mask)), np.uint32(0)
    for index in range(len(ranks)):
        threshold = max(threshold, np.uint32(ranks[index] * (scan.bin_indices[index] == bin_index)))
    return gain, to_signed(threshold)
