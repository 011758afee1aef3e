"""Split search for nodes of intermediate size, a block of features at a time.

The histogram has a bin for each rank of each feature, so its cumulative sums determine the gain of
every threshold. The larger child of a split keeps the histogram minus the smaller child's rows,
which are few when y is noisy. Once most bins are empty, the node's ranks are made consecutive.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kmerf.forest.engine.constants import (
    CONSTANT_FEATURE_GAIN,
    GAIN_TIE_RATIO,
    LANE_COUNT,
    NO_SPLIT_GAIN,
    allocate_aligned_zeros,
    count_blocks,
)
from kmerf.forest.engine.ranks import RankedFeatures
from kmerf.forest.engine.row_values import (
    RowValues,
    compute_gains,
    count_channels,
    square_centered_sums,
)
from kmerf.forest.engine.simd import (
    broadcast_scalar,
    load_vector,
    maximize_lanes,
    select_lanes,
    store_vector,
)
from kmerf.support.arrays import Float32Array, Int64Array, UInt32Array
from kmerf.support.compilation import compile_inline, to_signed

# With more bins than this for each row, a node's ranks are made consecutive.
MAX_BINS_PER_ROW = 3
# Up to this many bins, comparing a row with each is faster than indexing the bins lane by lane.
MAX_COMPARED_BINS = 8


class Histogram(NamedTuple):
    """One thread's `ranks` by block, slot and lane, and `bins` by block, bin, channel and lane.

    `level_counts` has each block's largest number of distinct values. `rank_map`, `squares` and
    `gains` are by bin and lane, for one block.
    """

    ranks: NDArray[np.int32]
    row_slots: UInt32Array
    bins: NDArray[np.int32]
    level_counts: Int64Array
    rank_map: NDArray[np.int32]
    squares: Float32Array
    gains: Float32Array


def allocate_histogram(
    capacity: int, n_rows: int, features: RankedFeatures, n_outputs: int
) -> Histogram:
    """Allocate a histogram for nodes of up to `capacity` rows, whose ranks are below it."""
    n_features = len(features.mode_rank)
    n_blocks, block_starts = count_blocks(n_features), np.arange(0, n_features, LANE_COUNT)
    level_counts = np.maximum.reduceat(np.diff(features.level_start), block_starts)
    n_bins, stride = min(capacity, level_counts.max()), count_channels(n_outputs) * LANE_COUNT
    return Histogram(
        ranks=allocate_aligned_zeros((n_blocks, capacity, LANE_COUNT), np.int32),
        row_slots=np.zeros(n_rows, np.uint32),
        bins=allocate_aligned_zeros((n_blocks, n_bins, stride), np.int32),
        level_counts=level_counts,
        rank_map=allocate_aligned_zeros((n_bins, LANE_COUNT), np.int32),
        squares=allocate_aligned_zeros((n_bins, LANE_COUNT), np.float32),
        gains=allocate_aligned_zeros((n_bins, LANE_COUNT), np.float32),
    )


@compile_inline
def compress_histogram_ranks(histogram: Histogram, rows: UInt32Array, max_bins: int) -> None:
    """Replace the ranks of `rows`, which are below `max_bins`, by ranks below their count."""
    ranks, rank_map = histogram.ranks, histogram.rank_map
    zero = broadcast_scalar(np.int32(0), LANE_COUNT)
    for block in range(len(ranks)):
        n_bins = min(max_bins, histogram.level_counts[block])
        if n_bins <= len(rows):
            continue
        for index in range(n_bins):
            store_vector(rank_map, index * LANE_COUNT, zero)
        for row in rows:
            slot = histogram.row_slots[row]
            for lane in range(LANE_COUNT):
                rank_map[np.uint32(ranks[block, slot, lane]), lane] = 1
        n_below = zero
        for index in range(n_bins):
            is_present = load_vector(rank_map, index * LANE_COUNT, LANE_COUNT)
            store_vector(rank_map, index * LANE_COUNT, n_below)
            n_below = n_below + is_present
        for row in rows:
            slot = histogram.row_slots[row]
            for lane in range(LANE_COUNT):
                ranks[block, slot, lane] = rank_map[np.uint32(ranks[block, slot, lane]), lane]


@compile_inline
def _update_block(
    histogram: Histogram,
    values: NDArray[np.int32],
    block: int,
    n_bins: int,
    sources: UInt32Array,
    subtract: bool,
) -> None:
    """Set a block's bins to the sums of the `values` of `sources`, or subtract those."""
    bins, ranks, sign = histogram.bins[block], histogram.ranks[block], 1 - 2 * subtract
    stride, zero = bins.shape[1], broadcast_scalar(np.int32(0), LANE_COUNT)
    for offset in range(0, 0 if subtract else n_bins * stride, LANE_COUNT):
        store_vector(bins, offset, zero)
    for pair in range(values.shape[1] >> 1):
        channel, start = np.uint32(2 * pair), 2 * pair * LANE_COUNT
        for index in range(n_bins if n_bins <= MAX_COMPARED_BINS else 0):
            first = second = zero
            for row in sources:
                is_in_bin = (
                    load_vector(ranks, histogram.row_slots[row] * LANE_COUNT, LANE_COUNT) == index
                )
                value = broadcast_scalar(values[row, channel], LANE_COUNT)
                first = first + select_lanes(is_in_bin, value, 0)
                value = broadcast_scalar(values[row, np.uint32(channel + 1)], LANE_COUNT)
                second = second + select_lanes(is_in_bin, value, 0)
            offset = index * stride + start
            store_vector(bins, offset, load_vector(bins, offset, LANE_COUNT) + first * sign)
            offset += LANE_COUNT
            store_vector(bins, offset, load_vector(bins, offset, LANE_COUNT) + second * sign)
        if n_bins <= MAX_COMPARED_BINS:
            continue
        for row in sources:
            slot = histogram.row_slots[row]
            first_value = sign * values[row, channel]
            second_value = sign * values[row, np.uint32(channel + 1)]
            for lane in range(LANE_COUNT):
                rank = np.uint32(ranks[slot, lane])
                bins[rank, np.uint64(start + lane)] += first_value
                bins[rank, np.uint64(start + LANE_COUNT + lane)] += second_value


@compile_inline
def _sweep_block(
    histogram: Histogram,
    row_values: RowValues,
    block: int,
    n_bins: int,
    total: int,
    min_leaf: int,
    feature_gains: Float32Array,
) -> None:
    """Write a block's gain for each bin, and its best gain for each feature."""
    bins, zero = histogram.bins[block], broadcast_scalar(np.int32(0), LANE_COUNT)
    stride, n_outputs = bins.shape[1], row_values.n_outputs
    for channel in range(2, 1 + n_outputs):
        counts, sums, mean = zero, zero, row_values.means[channel]
        for index in range(n_bins):
            counts = counts + load_vector(bins, index * stride, LANE_COUNT)
            sums = sums + load_vector(bins, index * stride + channel * LANE_COUNT, LANE_COUNT)
            squares = square_centered_sums(counts, sums, mean)
            if channel > 2:
                squares = squares + load_vector(histogram.squares, index * LANE_COUNT, LANE_COUNT)
            store_vector(histogram.squares, index * LANE_COUNT, squares)
    counts, sums, max_counts, mean = zero, zero, zero, row_values.means[1]
    best = broadcast_scalar(np.float32(NO_SPLIT_GAIN), LANE_COUNT)
    for index in range(n_bins):
        bin_counts = load_vector(bins, index * stride, LANE_COUNT)
        counts, max_counts = counts + bin_counts, maximize_lanes(bin_counts, max_counts)
        sums = sums + load_vector(bins, index * stride + LANE_COUNT, LANE_COUNT)
        squares = square_centered_sums(counts, sums, mean)
        if n_outputs > 1:
            squares = squares + load_vector(histogram.squares, index * LANE_COUNT, LANE_COUNT)
        gains = compute_gains(counts, squares, total, min_leaf)
        store_vector(histogram.gains, index * LANE_COUNT, gains)
        best = maximize_lanes(gains, best)
    best = select_lanes(max_counts < total, best, CONSTANT_FEATURE_GAIN)
    store_vector(feature_gains, block * LANE_COUNT, best)


@compile_inline
def search_histogram(
    histogram: Histogram,
    row_values: RowValues,
    sources: UInt32Array,
    subtract: bool,
    max_bins: int,
    total: int,
    min_leaf: int,
    feature_gains: Float32Array,
) -> None:
    """Fill the bins from `sources`, or subtract those, and write every feature's best gain."""
    # The first block comes last, so its gains are kept: with few features, it has the best.
    for block in range(len(histogram.bins) - 1, -1, -1):
        n_bins = min(max_bins, histogram.level_counts[block])
        _update_block(histogram, row_values.values, block, n_bins, sources, subtract)
        _sweep_block(histogram, row_values, block, n_bins, total, min_leaf, feature_gains)


@compile_inline
def find_histogram_row(
    histogram: Histogram,
    row_values: RowValues,
    rows: UInt32Array,
    feature: int,
    max_bins: int,
    total: int,
    min_leaf: int,
    feature_gains: Float32Array,
) -> int:
    """Return a row with the last rank that goes left in the lowest of a feature's best splits."""
    block, lane = feature // LANE_COUNT, np.uint32(feature % LANE_COUNT)
    if block:
        n_bins = min(max_bins, histogram.level_counts[block])
        _sweep_block(histogram, row_values, block, n_bins, total, min_leaf, feature_gains)
    # An empty bin repeats the previous gain, so the first tied bin has a row.
    min_tied_gain, rank, index = feature_gains[feature] * GAIN_TIE_RATIO, 0, 0
    while histogram.gains[np.uint32(rank), lane] < min_tied_gain:
        rank += 1
    ranks = histogram.ranks[block]
    while ranks[histogram.row_slots[rows[np.uint32(index)]], lane] != rank:
        index += 1
    return to_signed(rows[np.uint32(index)])
