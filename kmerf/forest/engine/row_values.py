"""The 32-bit row values that the table and the histogram sum, and the gains of their sums.

A row has one integer per channel: first a packed count (the row count above bit 20, the bootstrap
weight below it), then its weighted outputs.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kmerf.forest.engine.constants import LANE_COUNT, NO_SPLIT_GAIN
from kmerf.forest.engine.simd import Vector, broadcast_scalar, select_lanes, to_float
from kmerf.support.arrays import Float32Array, Float64Array, Int64Array, UInt32Array
from kmerf.support.compilation import compile_inline, to_signed

ROW_COUNT_INCREMENT = 1 << 20
WEIGHT_MASK = ROW_COUNT_INCREMENT - 1
# The largest node whose packed count fits in 31 bits.
MAX_ROW_COUNT = 2**31 // ROW_COUNT_INCREMENT - 1
# An output starts at most this many steps from its node's mean, which float32 holds exactly. It is
# quantized again once the range within a descendant falls to the minimum.
_MAX_QUANTIZED_DEVIATION, _MIN_QUANTIZED_RANGE = 1 << 23, 1 << 19


class RowValues(NamedTuple):
    """The integers by row and channel, and the current node's total and mean by channel."""

    values: NDArray[np.int32]
    totals: Int64Array
    means: Float32Array
    origin: Float64Array
    n_outputs: int


def count_channels(n_outputs: int) -> int:
    """Return the number of channels: the packed count and the outputs, rounded up to even."""
    return (n_outputs + 2) // 2 * 2


def allocate_row_values(n_rows: int, n_outputs: int) -> RowValues:
    """Allocate the scratch arrays for one thread."""
    n_channels = count_channels(n_outputs)
    values, means = np.zeros((n_rows, n_channels), np.int32), np.zeros(n_channels, np.float32)
    return RowValues(values, np.zeros(n_channels, np.int64), means, np.zeros(n_outputs), n_outputs)


@compile_inline
def quantize_outputs(
    row_values: RowValues,
    rows: UInt32Array,
    weights: UInt32Array,
    outputs: Float64Array,
    permutation: UInt32Array,
) -> None:
    """Center a node's outputs, and quantize them to integers whose sums fit in 32 bits."""
    values, origin = row_values.values, row_values.origin
    max_deviation = max_sum = 0.0
    for output in range(row_values.n_outputs):
        total = weight = deviation_sum = 0.0
        for row in rows:
            total += outputs[permutation[row], output] * weights[row]
            weight += weights[row]
        origin[output] = mean = total / weight
        for row in rows:
            deviation = abs(outputs[permutation[row], output] - mean)
            deviation_sum += deviation * weights[row]
            max_deviation = max(max_deviation, deviation)
        max_sum = max(max_sum, deviation_sum)
    # The positive deviations add up to half of the sum, and rounding adds less than the weight.
    scale = min(
        (2**32 - 4 * ROW_COUNT_INCREMENT) / max_sum, _MAX_QUANTIZED_DEVIATION / max_deviation
    )
    for output in range(row_values.n_outputs):
        for row in rows:
            rounded = np.rint((outputs[permutation[row], output] - origin[output]) * scale)
            values[row, 0] = ROW_COUNT_INCREMENT + weights[row]
            values[row, np.uint32(1 + output)] = to_signed(rounded) * weights[row]


@compile_inline
def needs_requantization(row_values: RowValues, rows: UInt32Array) -> bool:
    """Return True if inherited outputs have too little precision left to choose a split."""
    values, first = row_values.values, rows[0]
    first_weight = values[first, 0] & WEIGHT_MASK
    for row in rows:
        weight = values[row, 0] & WEIGHT_MASK
        for channel in range(1, 1 + row_values.n_outputs):
            difference = values[row, channel] * first_weight - values[first, channel] * weight
            if abs(difference) > _MIN_QUANTIZED_RANGE * weight * first_weight:
                return False
    return True


@compile_inline
def update_node_totals(row_values: RowValues, sources: UInt32Array, subtract: bool) -> int:
    """Set the totals and means from `sources`, or subtract those; return the packed count."""
    values, totals, packed_count = row_values.values, row_values.totals, 0
    previous_count = totals[0]
    for channel in range(1, 1 + row_values.n_outputs):
        packed_count = channel_sum = 0
        for row in sources:
            packed_count += values[row, 0]
            channel_sum += values[row, channel]
        packed_count = previous_count - packed_count if subtract else packed_count
        totals[channel] = totals[channel] - channel_sum if subtract else channel_sum
        row_values.means[channel] = totals[channel] / (packed_count & WEIGHT_MASK)
    totals[0] = packed_count
    return packed_count


@compile_inline
def square_centered_sums(packed_counts: Vector, sums: Vector, mean: np.float32) -> Vector:
    """Return one output's contribution to the sums of squares of the left sides."""
    centered = to_float(sums) - to_float(packed_counts & WEIGHT_MASK) * mean
    return centered * centered


@compile_inline
def compute_gains(packed_counts: Vector, squares: Vector, total: int, min_leaf: int) -> Vector:
    """Return the gains of splits whose left sides have `packed_counts`, of the node's `total`."""
    left_weight = to_float(packed_counts & WEIGHT_MASK)
    right_weight = broadcast_scalar(np.float32(total & WEIGHT_MASK), LANE_COUNT) - left_weight
    # A larger minimum would overflow, and also permits no split.
    min_count = min(min_leaf, MAX_ROW_COUNT) * ROW_COUNT_INCREMENT
    max_count = (total | WEIGHT_MASK) - min_count
    is_valid = (packed_counts > min_count) & (packed_counts < max_count)
    return select_lanes(is_valid, squares / (left_weight * right_weight), NO_SPLIT_GAIN)
