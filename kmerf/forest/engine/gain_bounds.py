"""Prune most features of a sparse x by an upper bound on their gain, without a scan.

One side of any split has only rows in which the feature is nonzero. By the Cauchy-Schwarz
inequality, the gain is at most those rows' sum of squares over the weight of the other rows.
"""

from typing import NamedTuple

import numpy as np

from kmerf.forest.engine.constants import WEIGHT_MASK
from kmerf.forest.engine.ranks import RankedFeatures
from kmerf.forest.engine.scan import ScanBuffers
from kmerf.forest.engine.simd import count_trailing_zeros
from kmerf.support.arrays import Float64Array, Int64Array, UInt32Array
from kmerf.support.compilation import compile_inline, to_signed


class GainBounds(NamedTuple):
    """Two sums for each feature, and a bit set of the features with any. Zero between nodes."""

    squares: Float64Array
    weights: Float64Array
    touched: Int64Array


def allocate_gain_bounds(n_features: int) -> GainBounds:
    """Allocate the scratch arrays for one thread."""
    return GainBounds(
        np.zeros(n_features), np.zeros(n_features), np.zeros(n_features // 64 + 1, np.int64)
    )


@compile_inline
def accumulate_feature_sums(
    bounds: GainBounds, scan: ScanBuffers, features: RankedFeatures, rows: UInt32Array
) -> None:
    """Add the rows of a node, after `prepare_node_scan`, to the sums of their nonzero features."""
    for row in rows:
        weighted, squares = scan.weighted[row], 0.0
        for channel in range(len(weighted)):
            squares += (channel & (scan.width - 1) > 0) * float(weighted[channel]) ** 2
        weight = float(weighted[0] & WEIGHT_MASK)
        for feature in features.row_features[features.row_start[row] : features.row_start[row + 1]]:
            bounds.squares[feature] += squares / weight
            bounds.weights[feature] += weight
            bounds.touched[np.uint32(feature >> 6)] |= 1 << to_signed(feature & 63)


@compile_inline
def find_next_candidate(bounds: GainBounds, scan: ScanBuffers, start: int, min_gain: float) -> int:
    """Return the next feature whose bound reaches `min_gain`, clearing the sums up to it."""
    required = min_gain * (scan.totals[0] & WEIGHT_MASK)
    for word in range(np.uint64(start >> 6), np.uint64(len(bounds.touched))):
        while bounds.touched[word]:
            feature = np.uint64(64 * to_signed(word) + count_trailing_zeros(bounds.touched[word]))
            bounds.touched[word] &= bounds.touched[word] - 1
            upper_bound = bounds.squares[feature] + min_gain * bounds.weights[feature]
            bounds.squares[feature] = bounds.weights[feature] = 0
            if upper_bound >= required:
                return to_signed(feature)
    return len(bounds.squares)
