"""The inputs of the tree grower, and one thread's scratch arrays."""

from typing import NamedTuple

import numpy as np

from kmerf.forest.engine.constants import allocate_aligned_zeros
from kmerf.forest.engine.gain_bounds import GainBounds, allocate_gain_bounds
from kmerf.forest.engine.histogram import Histogram, allocate_histogram
from kmerf.forest.engine.oob_statistics import SplitBuffer, allocate_split_buffer
from kmerf.forest.engine.prefix_sums import PrefixSumTable, allocate_table
from kmerf.forest.engine.ranks import RankedFeatures
from kmerf.forest.engine.row_values import RowValues, allocate_row_values
from kmerf.forest.engine.scan import ScanBuffers, allocate_scan_buffers
from kmerf.forest.engine.splits import SplitCandidates, allocate_candidates
from kmerf.support.arrays import Float64Array, Int64Array, UInt32Array
from kmerf.support.random_streams import RandomStream


class QuantizedTargets(NamedTuple):
    """y as integer-valued floats, in the scan's chunks of channels, and as labels."""

    outputs: Float64Array
    channels: Int64Array
    labels: UInt32Array
    width: int
    n_labels: int  # 0 unless the scan sweeps labels.
    step_size: float  # One step of `outputs`, on the scale of the targets.


class TreeParameters(NamedTuple):
    """The hyperparameters of a tree. The rows that `cluster_start` covers are the training rows."""

    seed: int
    cluster_start: UInt32Array
    n_draws: int  # 0 for no bootstrap
    max_features: int
    min_leaf: int
    min_split: int
    max_depth: int
    table_capacity: int
    histogram_capacity: int


class Node(NamedTuple):
    """A node's ranges of in-bag and OOB rows, and what it inherits from its parent's search."""

    start: int
    stop: int
    oob_start: int
    oob_stop: int
    depth: int
    search: int
    has_sums: int  # Whether it is the larger child, which keeps its parent's sums.
    max_bins: int  # An upper bound on its ranks in the histogram.


class Workspace(NamedTuple):
    """One thread's scratch arrays. `weights` are the last tree's bootstrap counts.

    A search that no node can use is None, so that numba does not compile it.
    """

    weights: UInt32Array
    in_bag_rows: UInt32Array
    oob_rows: UInt32Array
    scratch: UInt32Array
    sparse_ranks: UInt32Array
    stack: Int64Array
    split_buffer: SplitBuffer
    stream: RandomStream
    candidates: SplitCandidates
    row_values: RowValues
    table: PrefixSumTable
    histogram: Histogram | None
    scan: ScanBuffers | None
    bounds: GainBounds | None


def allocate_workspace(
    features: RankedFeatures, targets: QuantizedTargets, parameters: TreeParameters
) -> Workspace:
    """Allocate the scratch arrays for one thread."""
    n_rows, n_train = features.by_feature.shape[1], int(parameters.cluster_start[-1])
    n_features, n_outputs = len(features.mode_rank), targets.outputs.shape[1]
    weights, in_bag_rows, oob_rows, scratch, sparse_ranks = np.zeros((5, n_rows + 1), np.uint32)
    histogram = scan = bounds = None
    if parameters.histogram_capacity:
        histogram = allocate_histogram(parameters.histogram_capacity, n_train, features, n_outputs)
    if parameters.histogram_capacity < n_rows or parameters.max_features < n_features:
        n_channels = targets.channels.shape[1]
        scan = allocate_scan_buffers(n_train, n_channels, targets.width, targets.n_labels)
    if parameters.max_features == n_features and not (features.is_dense or targets.n_labels):
        bounds = allocate_gain_bounds(n_features)
    return Workspace(
        weights=weights[:n_rows],
        in_bag_rows=in_bag_rows,
        oob_rows=oob_rows,
        scratch=scratch,
        sparse_ranks=sparse_ranks,
        stack=np.empty((n_train + 1, len(Node._fields)), np.int64),
        split_buffer=allocate_split_buffer(n_train, n_rows),
        stream=allocate_aligned_zeros((1,), np.uint64),
        candidates=allocate_candidates(n_features),
        row_values=allocate_row_values(n_train, n_outputs),
        table=allocate_table(parameters.table_capacity, n_train, n_features, n_outputs),
        histogram=histogram,
        scan=scan,
        bounds=bounds,
    )
