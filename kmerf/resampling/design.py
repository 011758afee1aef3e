"""The permutations of y that a design allows: unrestricted, within strata, or of whole clusters.

A *response unit* has one value of y: it is a row, or a cluster in which y is constant. A
*permutation unit* moves as a whole: it is one response unit, or a cluster of them. Permutation
units are exchanged within *blocks*: strata, subdivided by cluster size if y varies within clusters.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kmerf.inputs.encoding.response import factorize_rows, is_cluster_level_response
from kmerf.support.arrays import (
    BoolArray,
    Float64Array,
    Int64Array,
    PermutationIndices,
    UInt32Array,
)
from kmerf.support.compilation import compile_cached
from kmerf.support.messages import DataError
from kmerf.support.random_streams import RandomStream, draw_integer, seed_stream

OBSERVED_PERMUTATION_ID = 0
MIN_CLUSTERS = 4
# A smaller block goes to one side of a holdout split: part of it would leave little to permute.
_MIN_DIVISIBLE_BLOCK_SIZE = 4
# Trees fitted to few rows have larger leaves, so more pairs of test rows share a leaf.
TRAINING_FRACTION = 1 / 4
# A rare class needs one training member and a pair of test members.
_MIN_DIVISIBLE_CLASS_SIZE = 3
# At any sample size, a class gets this many training members, or its `TRAINING_FRACTION`.
_TARGET_TRAINING_CLASS_SIZE = 50


def find_run_starts(codes: NDArray[np.integer]) -> UInt32Array:
    """Return the start index of each run of equal codes, followed by ``len(codes)``."""
    changes = np.flatnonzero(codes[1:] != codes[:-1]) + 1
    return np.concatenate([[0], changes, [len(codes)]]).astype(np.uint32)


@compile_cached
def _draw_permutations(
    unit_start: UInt32Array,
    cluster_start: UInt32Array,
    block_start: UInt32Array,
    seed: int,
    permutation_ids: Int64Array,
    stream: RandomStream,
    sources: UInt32Array,
    permutation_indices: UInt32Array,
) -> None:
    for index in range(len(permutation_ids)):
        seed_stream(stream, seed, permutation_ids[index])
        for cluster in range(len(sources)):
            sources[cluster] = cluster_start[cluster]
        is_observed = permutation_ids[index] == OBSERVED_PERMUTATION_ID
        for block in range(0 if is_observed else len(block_start) - 1):
            members = sources[block_start[block] : block_start[block + 1]]
            for last in range(1, len(members)):
                other = np.uint32(draw_integer(stream, last + 1))
                members[last], members[other] = members[other], members[last]
        for cluster in range(len(sources)):
            for unit in range(cluster_start[cluster], cluster_start[cluster + 1]):
                source = sources[cluster] + unit - cluster_start[cluster]
                for row in range(unit_start[unit], unit_start[unit + 1]):
                    permutation_indices[index, row] = source


@dataclass(frozen=True)
class PermutationDesign:
    """The permutations of y that are equally likely under the null hypothesis.

    The `*_start` arrays delimit runs: of rows for each response unit, of response units for each
    permutation unit, and of permutation units for each block. `labels` encode the units' y.
    """

    unit_start: UInt32Array
    permutation_unit_start: UInt32Array
    block_start: UInt32Array
    labels: Int64Array
    is_cluster_level: bool
    is_categorical: bool

    def draw_permutations(self, permutation_ids: Int64Array, seed: int) -> PermutationIndices:
        """Return, by permutation and row, the response unit whose y the row receives."""
        permutation_indices = np.empty((len(permutation_ids), int(self.unit_start[-1])), np.uint32)
        scratch = np.empty(1, np.uint64), np.empty(len(self.permutation_unit_start) - 1, np.uint32)
        offsets = self.unit_start, self.permutation_unit_start, self.block_start
        _draw_permutations(*offsets, seed, permutation_ids, *scratch, permutation_indices)
        return permutation_indices

    @property
    def observed_permutation(self) -> PermutationIndices:
        """The identity permutation."""
        return self.draw_permutations(np.array([OBSERVED_PERMUTATION_ID]), 0)

    @property
    def first_rows(self) -> UInt32Array:
        """The first row of each response unit."""
        return self.unit_start[:-1]

    @property
    def cluster_start(self) -> UInt32Array:
        """The first row of each permutation unit, followed by the number of rows."""
        return self.unit_start[self.permutation_unit_start]

    @property
    def permutation_unit_codes(self) -> Int64Array:
        """The permutation unit of each response unit."""
        return expand_run_codes(self.permutation_unit_start)

    @property
    def positions(self) -> UInt32Array:
        """The index of each response unit within its permutation unit."""
        starts = self.permutation_unit_start[self.permutation_unit_codes]
        return np.arange(len(self.labels), dtype=np.uint32) - starts

    @cached_property
    def patterns(self) -> Int64Array:
        """Codes that are equal for permutation units with the same sequence of y."""
        if self.is_cluster_level:
            return self.labels
        sequences = np.split(self.labels, self.permutation_unit_start[1:-1])
        return pd.factorize(np.array([sequence.tobytes() for sequence in sequences], object))[0]

    @property
    def y_varies_within_a_block(self) -> bool:
        """True if some permutation changes y."""
        return not is_cluster_level_response(self.patterns, expand_run_codes(self.block_start))

    @cached_property
    def n_distinct_permutations(self) -> float:
        """The number of distinct permutations of y, or infinity beyond 1e15.

        Permutations that differ only by a renaming of classes count once.
        """
        blocks = expand_run_codes(self.block_start)
        tie_counts = np.bincount(factorize_rows(np.column_stack([blocks, self.patterns])))
        log_count = sum_log_factorials(np.bincount(blocks)) - sum_log_factorials(tie_counts)
        if log_count > math.log(1e15):
            return math.inf
        if self.is_categorical and self.is_cluster_level:
            profiles = pd.Series(blocks).groupby(self.labels).agg(tuple)
            log_count -= sum_log_factorials(profiles.value_counts().to_numpy())
        return float(round(math.exp(log_count)))

    def clip_to_min_pvalue(self, pvalues: float | Float64Array) -> Any:
        """Clip Monte Carlo p-values to the design's minimum attainable p-value."""
        return np.maximum(pvalues, 1 / self.n_distinct_permutations)

    @cached_property
    def response_classes(self) -> Int64Array:
        """Each permutation unit's class or, for other responses, 1 if its y is in a minority."""
        if self.is_categorical and self.is_cluster_level:
            return self.labels
        counts = np.bincount(self.patterns)
        return (2 * counts <= counts.sum())[self.patterns].astype(np.int64)

    def select_training_rows(self, fraction: float, generator: np.random.Generator) -> BoolArray:
        """Mark the rows of about `fraction` of the permutation units, balanced on y by block.

        A rare class gets a larger fraction. Permuting y among the unmarked units leaves the
        probability of the selection unchanged, so they remain exchangeable.
        """
        blocks, sizes = expand_run_codes(self.block_start), np.diff(self.block_start)
        is_divisible = (sizes >= _MIN_DIVISIBLE_BLOCK_SIZE)[blocks]

        def permute_codes(codes: Int64Array) -> Int64Array:
            # The order in which labels first appear depends on the permutation.
            return generator.permutation(int(codes.max()) + 1)[codes]

        def pool_small_blocks[T: np.number](values: NDArray[T]) -> NDArray[T]:
            maxima = np.maximum.reduceat(values, self.block_start[:-1].astype(np.int64))
            return np.where(is_divisible, values, maxima[blocks])

        probabilities, is_rare = _compute_training_probabilities(self.response_classes, fraction)
        # A rare class is contiguous, so that it gets its fraction however the blocks divide it.
        rare_classes = pool_small_blocks((1 + permute_codes(self.response_classes)) * is_rare)
        keys = generator.permutation(len(blocks)), permute_codes(self.patterns)
        order = np.lexsort((*keys, permute_codes(blocks), rare_classes))
        is_segment_start = is_divisible[order]
        is_segment_start[find_run_starts(blocks[order])[:-1]] = True
        probabilities = pool_small_blocks(probabilities)[order][is_segment_start]
        is_selected = _draw_systematic_sample(probabilities, generator)
        is_training = np.empty(len(blocks), bool)
        is_training[order] = is_selected[np.cumsum(is_segment_start) - 1]
        return np.repeat(is_training, np.diff(self.cluster_start))


def _compute_training_probabilities(
    classes: Int64Array, fraction: float
) -> tuple[Float64Array, BoolArray]:
    """Return each permutation unit's training probability, and whether its class is rare."""
    counts = np.bincount(classes)
    # With many classes, each gets no more than an equal part of the training rows.
    equal_count = fraction * len(classes) / np.count_nonzero(counts)
    target_count = min(_TARGET_TRAINING_CLASS_SIZE, equal_count)
    counts = counts[classes]
    probabilities = np.clip(target_count / counts, fraction, max(fraction, TRAINING_FRACTION))
    is_minimal = counts == _MIN_DIVISIBLE_CLASS_SIZE
    probabilities[is_minimal] = max(fraction, min(target_count, 1) / _MIN_DIVISIBLE_CLASS_SIZE)
    return probabilities, fraction * counts < target_count


def _draw_systematic_sample(
    probabilities: Float64Array, generator: np.random.Generator
) -> BoolArray:
    """Select by systematic sampling: unit steps from a random start along the cumulative sum."""
    return np.diff(np.floor(generator.random() + np.cumsum(probabilities)), prepend=0) > 0


def expand_run_codes(starts: UInt32Array) -> Int64Array:
    """Return the run index of each element."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def sum_log_factorials(counts: Int64Array) -> float:
    """Return ``sum(log(count!))``."""
    values, frequencies = np.unique(counts, return_counts=True)
    return float(sum(n * math.lgamma(k + 1) for k, n in zip(values, frequencies, strict=True)))


def build_design(
    labels: Int64Array,
    strata: Int64Array,
    clusters: Int64Array,
    is_cluster_level: bool,
    is_categorical: bool,
) -> PermutationDesign:
    """Build the design of sorted rows. `is_cluster_level` means y is constant in each cluster."""
    cluster_start = find_run_starts(clusters)
    blocks = strata[cluster_start[:-1]]
    if is_cluster_level:
        unit_start, cluster_units = cluster_start, np.arange(len(cluster_start), dtype=np.uint32)
    else:
        unit_start, cluster_units = np.arange(len(labels) + 1, dtype=np.uint32), cluster_start
        blocks = factorize_rows(np.column_stack([blocks, np.diff(cluster_start)]))
    labels = labels[unit_start[:-1]]
    return PermutationDesign(
        unit_start, cluster_units, find_run_starts(blocks), labels, is_cluster_level, is_categorical
    )


def build_validated_design(
    labels: Int64Array, strata: Int64Array, clusters: Int64Array, is_categorical: bool = False
) -> PermutationDesign:
    """Build the design of sorted rows, or raise `DataError` if it allows no test."""
    first_rows = np.unique(clusters, return_index=True)[1][clusters]
    if (strata != strata[first_rows]).any():
        raise DataError(
            "Clusters must be nested in strata, but a cluster has rows in more than one stratum. "
            "Pass strata that contain whole clusters (such as sites), or only one of the two."
        )
    if clusters.max() + 1 < MIN_CLUSTERS:
        raise DataError(
            f"The test needs at least {MIN_CLUSTERS} clusters, but there are "
            f"{clusters.max() + 1}. To permute rows within each, pass them as strata."
        )
    design = build_design(
        labels, strata, clusters, is_cluster_level_response(labels, clusters), is_categorical
    )
    if design.y_varies_within_a_block:
        return design
    if design.is_cluster_level:
        raise DataError(
            "y is constant within each stratum, so permuting within strata cannot change it. "
            "If the strata are subjects measured repeatedly, pass them as clusters."
        )
    raise DataError(
        "Exchanging whole clusters cannot change y: it varies within them, and no two of the same "
        "size (and stratum) differ in it. To test within each cluster, pass them as strata."
    )


def check_permutation_count(n_permutations: float) -> list[str]:
    """Return a warning message if the minimum attainable p-value exceeds 0.05."""
    if 1 / n_permutations <= 0.05:
        return []
    return [
        f"The data allow only {n_permutations:.0f} distinct permutations, so the p-value cannot "
        f"fall below {1 / n_permutations:.3g}, however strong the dependence. Use more "
        "independent rows or clusters, or fewer and larger strata."
    ]
