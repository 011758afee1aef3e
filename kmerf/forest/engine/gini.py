"""Sweep a feature for three or more classes, at a cost independent of their number.

A side's sum of squares is the sum over classes of its squared centered class weight. That follows
from three running sums, in each of which moving a row changes only one class.
"""

from typing import NamedTuple

import numpy as np

from kmerf.forest.engine.constants import WEIGHT_MASK
from kmerf.support.arrays import Float64Array, Int64Array, UInt32Array
from kmerf.support.compilation import compile_inline, to_signed

# The two channels of a row's weighted values.
PACKED_COUNT_CHANNEL, LABEL_CHANNEL = 0, 1
_END = -1


class GiniBuffers(NamedTuple):
    """Class weights, which are zero between nodes, and a linked list of each bin's rows."""

    node_weights: Int64Array
    side_weights: Int64Array
    squares: Float64Array
    heads: Int64Array
    links: Int64Array


def allocate_gini_buffers(n_rows: int, n_classes: int) -> GiniBuffers:
    """Allocate the scratch arrays for one thread."""
    node_weights, side_weights = np.zeros((2, n_classes), np.int64)
    return GiniBuffers(node_weights, side_weights, np.zeros(1), *np.full((2, n_rows + 1), _END))


@compile_inline
def count_classes(gini: GiniBuffers, weighted: Int64Array, rows: UInt32Array) -> int:
    """Accumulate a node's class weights, and return its packed count."""
    packed_count, squares = 0, 0
    for row in rows:
        weight = weighted[row, PACKED_COUNT_CHANNEL] & WEIGHT_MASK
        label = np.uint64(weighted[row, LABEL_CHANNEL])
        squares += weight * (2 * gini.node_weights[label] + weight)
        gini.node_weights[label] += weight
        packed_count += weighted[row, PACKED_COUNT_CHANNEL]
    gini.squares[0] = squares
    return packed_count


@compile_inline
def clear_class_weights(class_weights: Int64Array, weighted: Int64Array, rows: UInt32Array) -> None:
    """Reset the weights of the classes of `rows` to zero."""
    if len(class_weights) < len(rows):
        for label in range(len(class_weights)):
            class_weights[label] = 0
    else:
        for row in rows:
            class_weights[np.uint64(weighted[row, LABEL_CHANNEL])] = 0


@compile_inline
def sweep_classes(
    gini: GiniBuffers,
    weighted: Int64Array,
    rows: UInt32Array,
    bin_indices: UInt32Array,
    n_bins: int,
    mode: int,
    total: int,
    sums_of_squares: Float64Array,
    packed_counts: Int64Array,
) -> None:
    """Write each threshold's sum of squares and left packed count; `rows` omit the bin `mode`.

    Both sides of a split have the same sum of squares, so the side without that bin is swept.
    """
    heads, links, inverse_weight = gini.heads, gini.links, 1 / (total & WEIGHT_MASK)
    for index in range(len(rows)):
        links[index], heads[bin_indices[index]] = heads[bin_indices[index]], index
    for from_right in range(2):
        packed_count, squares, cross_product = 0, 0, 0
        for step in range(n_bins - 1 - mode if from_right else mode):
            bin_index = np.uint64(n_bins - 1 - step if from_right else step)
            index, heads[bin_index] = heads[bin_index], _END
            while index != _END:
                row, index = rows[np.uint64(index)], links[np.uint64(index)]
                weight = weighted[row, PACKED_COUNT_CHANNEL] & WEIGHT_MASK
                label = np.uint64(weighted[row, LABEL_CHANNEL])
                squares += weight * (2 * gini.side_weights[label] + weight)
                cross_product += weight * gini.node_weights[label]
                gini.side_weights[label] += weight
                packed_count += weighted[row, PACKED_COUNT_CHANNEL]
            fraction = (packed_count & WEIGHT_MASK) * inverse_weight
            threshold = np.uint64(to_signed(bin_index) - from_right)
            correction = fraction * (2 * cross_product - fraction * gini.squares[0])
            sums_of_squares[threshold] = max(squares - correction, 0.0)
            packed_counts[threshold] = total - packed_count if from_right else packed_count
        clear_class_weights(gini.side_weights, weighted, rows)
    heads[np.uint64(mode)] = _END
    packed_counts[np.uint64(n_bins - 1)] = total
