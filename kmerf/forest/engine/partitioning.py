"""Partition a node's rows between its two children."""

import numpy as np

from kmerf.forest.engine.ranks import RankedFeatures
from kmerf.support.arrays import UInt32Array
from kmerf.support.compilation import compile_inline, to_signed

# A value at the midpoint goes left, despite any rounding error due to its scale.
_HALF = 0.5 + 1e-9


@compile_inline
def scatter_sparse_ranks(
    features: RankedFeatures,
    feature: int,
    rows: UInt32Array,
    oob_rows: UInt32Array,
    ranks: UInt32Array,
) -> None:
    """Write a sparse feature's ranks into `ranks`, for one node's rows at least."""
    for row in rows:
        ranks[row] = features.mode_rank[feature]
    for row in oob_rows:
        ranks[row] = features.mode_rank[feature]
    for entry in range(features.exception_start[feature], features.exception_start[feature + 1]):
        ranks[features.exception_row[entry]] = features.exception_rank[entry]


@compile_inline
def partition_rows(
    rows: UInt32Array, ranks: UInt32Array, threshold: int, scratch: UInt32Array
) -> tuple[int, int]:
    """Move rows at or below `threshold` to the front; return their count and the next rank."""
    n_left, n_right, min_offset = np.uint64(0), np.uint64(0), np.uint32(0xFFFFFFFF)
    for row in rows:
        rank = ranks[row]
        rows[n_left] = scratch[n_right] = row
        n_left += np.uint64(rank <= threshold)
        n_right += np.uint64(rank > threshold)
        # Ranks at or below the threshold wrap around to large offsets.
        min_offset = min(min_offset, np.uint32(rank - threshold - 1))
    for index in range(n_right):
        rows[n_left + index] = scratch[index]
    return to_signed(n_left), threshold + 1 + to_signed(min_offset)


@compile_inline
def find_midpoint_rank(features: RankedFeatures, feature: int, lower: int, upper: int) -> int:
    """Return the last rank whose value is no nearer to `upper` than to `lower`."""
    levels = features.levels[features.level_start[feature] :]
    origin = levels[np.uint32(lower)]
    half_range = levels[np.uint32(upper)] * _HALF - origin * _HALF
    span = upper - lower
    while span > 1:
        half = span >> 1
        # The sign bit selects the half: a comparison would compile to an unpredictable branch.
        slack = np.float64(half_range - (levels[np.uint32(lower + half)] - origin))
        lower += half & ~(to_signed(slack.view(np.int64)) >> 63)
        span -= half
    return lower
