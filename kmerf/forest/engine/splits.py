"""Choose a node's split among the features, as scikit-learn's best splitter does."""

from typing import NamedTuple

import numpy as np

from kmerf.forest.engine.constants import (
    CONSTANT_FEATURE_GAIN,
    GAIN_TIE_RATIO,
    LANE_COUNT,
    NO_SPLIT_GAIN,
    allocate_aligned_zeros,
    count_blocks,
)
from kmerf.forest.engine.gain_bounds import (
    GainBounds,
    accumulate_feature_sums,
    find_next_candidate,
)
from kmerf.forest.engine.ranks import RankedFeatures
from kmerf.forest.engine.scan import ScanBuffers, scan_feature
from kmerf.forest.engine.simd import (
    broadcast_scalar,
    count_bits,
    load_vector,
    maximize_lanes,
    pack_mask,
    reduce_max,
    store_vector,
)
from kmerf.support.arrays import Float32Array, UInt32Array
from kmerf.support.compilation import compile_inline, to_signed
from kmerf.support.random_streams import RandomStream, draw_integer


class SplitCandidates(NamedTuple):
    """The features evaluated at a node, in the order drawn, with their gains and thresholds."""

    features: UInt32Array
    gains: Float32Array
    thresholds: UInt32Array
    # Scanned nodes are grown left to right, so a feature that is constant in a node stays
    # constant until the grower passes that node's last row.
    constant_until: UInt32Array
    feature_gains: Float32Array  # By feature, not in the order drawn.


def allocate_candidates(n_features: int) -> SplitCandidates:
    """Allocate the scratch arrays for one thread."""
    features, thresholds, constant_until = np.zeros((3, n_features), np.uint32)
    shape = 2, (count_blocks(n_features) + 1) * LANE_COUNT
    gains, feature_gains = allocate_aligned_zeros(shape, np.float32)
    return SplitCandidates(features, gains, thresholds, constant_until, feature_gains)


@compile_inline
def reset_candidates(candidates: SplitCandidates) -> None:
    """Reset the state left by the previous tree."""
    for feature in range(len(candidates.features)):
        candidates.features[feature] = feature
        candidates.constant_until[feature] = 0


@compile_inline
def _draw_feature(candidates: SplitCandidates, index: int, stream: RandomStream) -> int:
    features = candidates.features
    other = index + draw_integer(stream, len(features) - index)
    features[index], features[other] = features[other], features[index]
    return to_signed(features[index])


@compile_inline
def evaluate_features(
    candidates: SplitCandidates,
    max_features: int,
    stream: RandomStream,
    is_scanned: bool,
    scan: ScanBuffers,
    bounds: GainBounds | None,
    features: RankedFeatures,
    in_bag_rows: UInt32Array,
    start: int,
    stop: int,
    min_leaf: int,
) -> int:
    """Evaluate `max_features` random features, and more until one varies; return the count.

    Unless `is_scanned`, their gains are already in ``candidates.feature_gains``.
    """
    n_features, rows = len(candidates.features), in_bag_rows[start:stop]
    n_evaluated, any_varies, best, feature = 0, False, 0.0, -1
    if bounds is not None:
        accumulate_feature_sums(bounds, scan, features, rows)
    while n_evaluated < n_features and (n_evaluated < max_features or not any_varies):
        # Twice the tolerance, so that every gain that ties in float32 has its threshold.
        min_gain, feature = best * GAIN_TIE_RATIO**2, feature + 1
        if max_features < n_features:
            feature = _draw_feature(candidates, n_evaluated, stream)
        if bounds is not None:
            feature = find_next_candidate(bounds, scan, feature, min_gain * GAIN_TIE_RATIO)
            if feature == n_features:
                break
            candidates.features[n_evaluated] = feature
        gain = CONSTANT_FEATURE_GAIN
        if not is_scanned:
            gain = candidates.feature_gains[feature]
        elif candidates.constant_until[feature] <= start:
            gain, threshold = scan_feature(scan, features, feature, rows, min_leaf, min_gain)
            candidates.thresholds[n_evaluated], candidates.feature_gains[feature] = threshold, gain
            best = max(best, gain)
            if gain == CONSTANT_FEATURE_GAIN:
                candidates.constant_until[feature] = stop
        candidates.gains[n_evaluated] = gain
        any_varies |= gain != CONSTANT_FEATURE_GAIN
        n_evaluated += 1
    padding = broadcast_scalar(np.float32(CONSTANT_FEATURE_GAIN), LANE_COUNT)
    store_vector(candidates.gains, n_evaluated, padding)
    return n_evaluated


@compile_inline
def select_best_candidate(gains: Float32Array, count: int, stream: RandomStream) -> int:
    """Return the index of the best gain, at random among ties, or -1 if no split is valid."""
    best = broadcast_scalar(np.float32(NO_SPLIT_GAIN), LANE_COUNT)
    for first in range(0, count, LANE_COUNT):
        best = maximize_lanes(load_vector(gains, first, LANE_COUNT), best)
    min_tied_gain = reduce_max(best) * GAIN_TIE_RATIO
    if min_tied_gain < 0:
        return -1
    n_tied = 0
    for first in range(0, count, LANE_COUNT):
        n_tied += count_bits(pack_mask(load_vector(gains, first, LANE_COUNT) >= min_tied_gain))
    tie_index, first = draw_integer(stream, n_tied), 0
    tie_mask = pack_mask(load_vector(gains, 0, LANE_COUNT) >= min_tied_gain)
    while tie_index >= count_bits(tie_mask):
        tie_index -= count_bits(tie_mask)
        first += LANE_COUNT
        tie_mask = pack_mask(load_vector(gains, first, LANE_COUNT) >= min_tied_gain)
    # Branchless binary search for the chosen lane.
    for half in (4, 2, 1):
        n_below = count_bits(tie_mask & ((1 << half) - 1))
        is_above = tie_index >= n_below
        tie_index -= n_below * is_above
        first += half * is_above
        tie_mask >>= half * is_above
    return first


@compile_inline
def split_row_pair(
    features: RankedFeatures, rows: UInt32Array, stream: RandomStream
) -> tuple[int, int]:
    """Draw a feature that separates two rows (all such tie), or return -1 after four draws."""
    for _ in range(4 if features.has_row_major_ranks else 0):
        feature = np.uint32(draw_integer(stream, len(features.mode_rank)))
        first, second = features.by_row[rows[0], feature], features.by_row[rows[1], feature]
        if first != second:
            return to_signed(feature), to_signed(min(first, second))
    return -1, 0
