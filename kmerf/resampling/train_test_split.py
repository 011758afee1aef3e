"""The training and test rows, for tests that refit the forest and for the holdout test."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.encoding.predictors import Predictors
from kmerf.resampling.canonical_order import compute_canonical_order
from kmerf.resampling.design import (
    MIN_CLUSTERS,
    TRAINING_FRACTION,
    PermutationDesign,
    build_design,
    expand_run_codes,
    find_run_starts,
)
from kmerf.support.arrays import PermutationIndices, UInt32Array
from kmerf.support.messages import DataError

RowIndices = NDArray[np.integer]

# Beyond this, further rows add more power as test rows than as training rows.
MAX_TRAINING_ROWS = 30_000
# With few clusters the effective sample size is small, so this many rows lose little information.
_SUBSAMPLE_ROW_COUNT = 1500


@dataclass(frozen=True)
class TrainTestSplit:
    """The dataset's rows, ordered for the forest and the kernel.

    The forest receives x's rows in `row_order` (None if unchanged). It is fitted to the rows that
    `cluster_start` covers, with the y of the dataset's rows
    ``training_response_rows[permutation_indices]``. `design` covers `test_rows`; its response units
    have the y of `test_response_rows`, and `canonical_order` sorts them. `full_design` covers all
    the rows.
    """

    row_order: RowIndices | None
    cluster_start: UInt32Array
    training_response_rows: RowIndices
    permutation_indices: PermutationIndices
    design: PermutationDesign
    test_rows: range
    test_response_rows: RowIndices
    full_design: PermutationDesign
    canonical_order: UInt32Array

    @property
    def is_holdout(self) -> bool:
        """True if the test rows are disjoint from the training rows."""
        return self.test_rows.start > 0

    def expand_permutations(self, permutation_indices: PermutationIndices) -> PermutationIndices:
        """Extend permutations of the test rows to all response units; the others stay fixed."""
        design, full = self.design, self.full_design
        if design is full:
            return permutation_indices[:, design.first_rows]
        # The full design's permutation unit that contains each tested one.
        first_rows = self.test_response_rows[design.permutation_unit_start[:-1]]
        tested = np.searchsorted(full.cluster_start, first_rows, side="right") - 1
        sources = np.tile(full.permutation_unit_start[:-1], (len(permutation_indices), 1))
        starts = full.permutation_unit_start[tested][design.permutation_unit_codes]
        sources[:, tested] = starts[permutation_indices[:, design.cluster_start[:-1]]]
        if full.is_cluster_level:
            return sources
        return sources[:, full.permutation_unit_codes] + full.positions

    def reorder_predictors(self, x: Predictors) -> Predictors:
        """Return x with its rows in the forest's order."""
        return x if self.row_order is None else x.take(self.row_order)


def make_full_split(dataset: EncodedDataset, design: PermutationDesign) -> TrainTestSplit:
    """Train on, and test, every row."""
    unit_rows, rows = design.first_rows, range(len(dataset.row_indices))
    order = compute_canonical_order(design, dataset.response.take(unit_rows))
    starts, identity = design.cluster_start, design.observed_permutation
    return TrainTestSplit(None, starts, unit_rows, identity, design, rows, unit_rows, design, order)


def subsample_clusters(dataset: EncodedDataset, design: PermutationDesign) -> TrainTestSplit:
    """Train and test on evenly spaced rows of each cluster."""
    sizes = np.diff(design.cluster_start).astype(np.int64)
    max_size = -(-_SUBSAMPLE_ROW_COUNT // len(sizes))
    if sizes.max() <= max_size:
        return make_full_split(dataset, design)
    positions = np.arange(len(dataset.row_indices)) - design.cluster_start[dataset.clusters]
    rows = np.flatnonzero(positions * max_size % sizes[dataset.clusters] < max_size)
    # Keep the original blocks, although subsampling makes more clusters equal in size.
    clusters, labels = dataset.clusters[rows], dataset.response.labels[rows]
    blocks = expand_run_codes(design.block_start)[clusters]
    subsample_design = build_design(
        labels, blocks, clusters, design.is_cluster_level, design.is_categorical
    )
    split = make_full_split(dataset.take(rows), subsample_design)
    unit_rows = rows[split.test_response_rows]
    return replace(
        split,
        row_order=rows,
        training_response_rows=unit_rows,
        test_response_rows=unit_rows,
        full_design=design,
    )


def make_holdout_split(
    dataset: EncodedDataset, design: PermutationDesign, seed: int
) -> TrainTestSplit:
    """Train on some clusters, and test on the others."""
    n_rows = len(dataset.row_indices)
    fraction = min(TRAINING_FRACTION, MAX_TRAINING_ROWS / n_rows)
    is_training = design.select_training_rows(fraction, np.random.default_rng(seed))
    training_rows, test_rows = np.flatnonzero(is_training), np.flatnonzero(~is_training)
    clusters = pd.factorize(dataset.clusters[test_rows])[0]
    if len(training_rows) < 2 or clusters.max(initial=0) + 1 < MIN_CLUSTERS:
        raise DataError(
            f'method="holdout" requires at least 2 training rows and {MIN_CLUSTERS} test clusters; '
            f'got {len(training_rows)} and {len(set(clusters))}. Pass method="race".'
        )
    labels, strata = dataset.response.labels[test_rows], dataset.strata[test_rows]
    test_design = build_design(
        labels, strata, clusters, design.is_cluster_level, design.is_categorical
    )
    unit_rows = test_rows[test_design.first_rows]
    return TrainTestSplit(
        row_order=np.concatenate([training_rows, test_rows]),
        cluster_start=find_run_starts(dataset.clusters[training_rows]),
        training_response_rows=training_rows,
        permutation_indices=np.arange(len(training_rows), dtype=np.uint32)[None],
        design=test_design,
        test_rows=range(len(training_rows), n_rows),
        test_response_rows=unit_rows,
        full_design=design,
        canonical_order=compute_canonical_order(test_design, dataset.response.take(unit_rows)),
    )
