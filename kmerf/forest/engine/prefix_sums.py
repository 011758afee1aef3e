"""Split search for small nodes, a block of features at a time.

For each row and feature, the table has the sums over the node's rows at or below that row's value,
which determine the gain of that threshold. Comparing every pair of rows fills it without sorting or
branching. After a split, the larger child keeps its entries minus the smaller child's rows, so a
pair is compared about once per tree, not once per level.

A row's slot has a vector of ranks, then one vector for each channel of the row values.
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
from kmerf.forest.engine.row_values import (
    RowValues,
    compute_gains,
    count_channels,
    square_centered_sums,
)
from kmerf.forest.engine.simd import (
    Vector,
    broadcast_scalar,
    load_vector,
    maximize_lanes,
    minimize_lanes,
    select_lanes,
    store_vector,
)
from kmerf.support.arrays import Float32Array, UInt32Array
from kmerf.support.compilation import compile_inline, to_signed

_UNROLL_FACTOR = 4
# A slot's ranks + 1, and its sums in two channels.
_ChannelPair = tuple[Vector, Vector, Vector]


class PrefixSumTable(NamedTuple):
    """One thread's table, by block of features, slot, channel and lane.

    An update lists its source rows' offsets, and their values in two channels at a time.
    `gains` are the current node's, by block, index of the row in the node, and lane.
    """

    entries: NDArray[np.int32]
    row_slots: UInt32Array
    slots: UInt32Array
    source_offsets: UInt32Array
    first_values: NDArray[np.int32]
    second_values: NDArray[np.int32]
    gains: Float32Array


def allocate_table(capacity: int, n_rows: int, n_features: int, n_outputs: int) -> PrefixSumTable:
    """Allocate a table for nodes of up to `capacity` rows. The last slot is padding."""
    n_blocks, stride = count_blocks(n_features), (1 + count_channels(n_outputs)) * LANE_COUNT
    return PrefixSumTable(
        entries=allocate_aligned_zeros((n_blocks, capacity + 1, stride), np.int32),
        row_slots=np.zeros(n_rows, np.uint32),
        slots=np.zeros(capacity + _UNROLL_FACTOR, np.uint32),
        source_offsets=np.zeros(capacity, np.uint32),
        first_values=np.zeros(capacity, np.int32),
        second_values=np.zeros(capacity, np.int32),
        gains=allocate_aligned_zeros((n_blocks * capacity * LANE_COUNT,), np.float32),
    )


@compile_inline
def assign_row_slots(
    row_slots: UInt32Array,
    entries: NDArray[np.int32],
    ranks_by_row: NDArray[np.int32],
    rows: UInt32Array,
) -> None:
    """Assign each row of a subtree a slot, and copy its ranks to the start of its `entries`."""
    n_blocks, n_slots, stride = entries.shape
    for slot in range(len(rows)):
        row = rows[slot]
        row_slots[row] = slot
        for block in range(n_blocks):
            ranks = load_vector(ranks_by_row, (row * n_blocks + block) * LANE_COUNT, LANE_COUNT)
            store_vector(entries, (block * n_slots + slot) * stride, ranks)


@compile_inline
def _load_pair(
    entries: NDArray[np.int32], offset: int, channel: int, keep_mask: int
) -> _ChannelPair:
    sums = offset + (1 + channel) * LANE_COUNT
    first = load_vector(entries, sums, LANE_COUNT)
    second = load_vector(entries, sums + LANE_COUNT, LANE_COUNT)
    # Only a strict comparison is a single instruction, hence rank + 1.
    return load_vector(entries, offset, LANE_COUNT) + 1, first & keep_mask, second & keep_mask


@compile_inline
def _add_if_below(
    pair: _ChannelPair, ranks: Vector, first_value: Vector, second_value: Vector
) -> _ChannelPair:
    threshold, first, second = pair
    is_below = threshold > ranks
    first = first + select_lanes(is_below, first_value, 0)
    return threshold, first, second + select_lanes(is_below, second_value, 0)


@compile_inline
def _store_pair(entries: NDArray[np.int32], offset: int, channel: int, pair: _ChannelPair) -> None:
    store_vector(entries, offset + (1 + channel) * LANE_COUNT, pair[1])
    store_vector(entries, offset + (2 + channel) * LANE_COUNT, pair[2])


@compile_inline
def update_table(
    table: PrefixSumTable,
    values: NDArray[np.int32],
    rows: UInt32Array,
    sources: UInt32Array,
    subtract: bool,
) -> None:
    """Set the entries of `rows` to the sums of the `values` of `sources`, or subtract those."""
    entries, slots = table.entries, table.slots
    n_blocks, n_slots, stride = entries.shape
    for index in range(len(rows)):
        slots[index] = table.row_slots[rows[index]]
    for index in range(_UNROLL_FACTOR):
        slots[np.uint32(len(rows) + index)] = n_slots - 1
    keep_mask, sign = -to_signed(subtract), 1 - 2 * subtract
    first_values, second_values = table.first_values, table.second_values
    for pair in range(values.shape[1] >> 1):
        channel = 2 * pair
        for source in range(len(sources)):
            row = sources[source]
            table.source_offsets[source] = table.row_slots[row] * stride
            first_values[source] = sign * values[row, np.uint32(channel)]
            second_values[source] = sign * values[row, np.uint32(channel + 1)]
        for block in range(n_blocks):
            base = block * n_slots * stride
            # Four slots and two channels at once share each load and stay in registers.
            for index in range(0, len(rows), _UNROLL_FACTOR):
                offset_a = base + slots[np.uint32(index)] * stride
                offset_b = base + slots[np.uint32(index + 1)] * stride
                offset_c = base + slots[np.uint32(index + 2)] * stride
                offset_d = base + slots[np.uint32(index + 3)] * stride
                a = _load_pair(entries, offset_a, channel, keep_mask)
                b = _load_pair(entries, offset_b, channel, keep_mask)
                c = _load_pair(entries, offset_c, channel, keep_mask)
                d = _load_pair(entries, offset_d, channel, keep_mask)
                for source in range(len(sources)):
                    ranks = load_vector(entries, base + table.source_offsets[source], LANE_COUNT)
                    first = broadcast_scalar(first_values[source], LANE_COUNT)
                    second = broadcast_scalar(second_values[source], LANE_COUNT)
                    a = _add_if_below(a, ranks, first, second)
                    b = _add_if_below(b, ranks, first, second)
                    c = _add_if_below(c, ranks, first, second)
                    d = _add_if_below(d, ranks, first, second)
                _store_pair(entries, offset_a, channel, a)
                _store_pair(entries, offset_b, channel, b)
                _store_pair(entries, offset_c, channel, c)
                _store_pair(entries, offset_d, channel, d)


@compile_inline
def search_table(
    table: PrefixSumTable,
    row_values: RowValues,
    n_rows: int,
    total: int,
    min_leaf: int,
    feature_gains: Float32Array,
) -> None:
    """Write every feature's best gain, after `update_table` for the node's `n_rows` rows."""
    entries, means = table.entries, row_values.means
    n_blocks, n_slots, stride = entries.shape
    first_mean = means[1]
    for block in range(n_blocks):
        best = broadcast_scalar(np.float32(NO_SPLIT_GAIN), LANE_COUNT)
        min_counts = broadcast_scalar(np.int32(total), LANE_COUNT)
        for index in range(n_rows):
            offset = (block * n_slots + table.slots[index]) * stride + LANE_COUNT
            counts = load_vector(entries, offset, LANE_COUNT)
            sums = load_vector(entries, offset + LANE_COUNT, LANE_COUNT)
            squares = square_centered_sums(counts, sums, first_mean)
            for channel in range(2, 1 + row_values.n_outputs):
                sums = load_vector(entries, offset + channel * LANE_COUNT, LANE_COUNT)
                squares = squares + square_centered_sums(counts, sums, means[np.uint32(channel)])
            gains = compute_gains(counts, squares, total, min_leaf)
            store_vector(table.gains, (block * n_rows + index) * LANE_COUNT, gains)
            best, min_counts = maximize_lanes(gains, best), minimize_lanes(counts, min_counts)
        best = select_lanes(min_counts < total, best, CONSTANT_FEATURE_GAIN)
        store_vector(feature_gains, block * LANE_COUNT, best)


@compile_inline
def find_table_threshold(table: PrefixSumTable, n_rows: int, feature: int, gain: float) -> int:
    """Return the last rank that goes left in the lowest of a feature's splits with `gain`."""
    block, lane = np.uint32(feature) // np.uint32(LANE_COUNT), np.uint32(feature & LANE_COUNT - 1)
    min_tied_gain, lowest = gain * GAIN_TIE_RATIO, 1 << 31
    for index in range(n_rows):
        offset = np.uint64((to_signed(block) * n_rows + index) * LANE_COUNT + lane)
        rank = table.entries[block, table.slots[index], lane]
        lowest = min(lowest, rank + ((table.gains[offset] < min_tied_gain) << 31))
    return lowest
