"""The `Forest` interface over the numba engine."""

import threading
from typing import Any

import numpy as np

from kmerf.forest.engine.constants import LANE_COUNT, count_blocks
from kmerf.forest.engine.histogram import MAX_COMPARED_BINS
from kmerf.forest.engine.oob_statistics import (
    EMPTY_EVALUATION_SET,
    OOB_IMPORTANCE,
    EvaluationSet,
    OOBAccumulator,
)
from kmerf.forest.engine.ranks import RankedFeatures
from kmerf.forest.engine.row_values import MAX_ROW_COUNT, count_channels
from kmerf.forest.engine.scan import NARROW_CHUNK_WIDTH, choose_chunk_width
from kmerf.forest.engine.tree import grow_tree
from kmerf.forest.engine.workspace import (
    QuantizedTargets,
    TreeParameters,
    Workspace,
    allocate_workspace,
)
from kmerf.forest.interface import ForestOutput, allocate_forest_output
from kmerf.forest.options import (
    resolve_bootstrap_size,
    resolve_max_features,
    resolve_stopping_criteria,
)
from kmerf.inputs.encoding.response import Response, factorize_rows
from kmerf.support.arrays import (
    BoolArray,
    Float32Array,
    LeafIndices,
    PermutationIndices,
    UInt32Array,
)
from kmerf.support.batching import AdaptiveBatcher
from kmerf.support.compilation import compile_cached

_MAX_SEARCH_BYTES = 64e6
# Above this many rows, the histogram is faster than the table.
_MAX_TABLE_ROWS = 24
_NO_GAINS = np.empty((0, 0), np.float32)


class CompiledForest:
    """Fits trees on the rows that `cluster_start` covers, and assigns every row to a leaf."""

    def __init__(
        self,
        features: RankedFeatures,
        response: Response,
        cluster_start: UInt32Array,
        options: dict[str, Any],
        seed: int,
    ) -> None:
        n_train, n_features = int(cluster_start[-1]), len(features.mode_rank)
        n_draws = resolve_bootstrap_size(options, len(cluster_start) - 1)
        max_features = resolve_max_features(options, n_features, response.is_categorical)
        max_weight = max(n_train, n_draws * int(np.diff(cluster_start).max()))
        self.features = features
        self.targets = _quantize_targets(response, bits=min(40, 61 - max_weight.bit_length()))
        self.tree_parameters = TreeParameters(
            seed,
            cluster_start,
            n_draws,
            max_features,
            *resolve_stopping_criteria(options, n_train),
            *_choose_capacities(features, self.targets, max_features),
        )
        n_rows, n_channels = features.by_feature.shape[1], self.targets.channels.shape[1]
        n_searched = n_train * max_features
        if not features.is_dense:
            # Such trees are hundreds of levels deep, but visit only the stored elements.
            n_searched = min(n_searched, 100 * len(features.row_features))
        n_operations = np.log2(n_train) * (n_searched * np.sqrt(n_channels) + 10 * n_rows)
        self.seconds_per_tree = float(1e-9 * n_operations)
        # Cached per thread: on wide data, mapping new memory for each task stalls all threads.
        self._workspaces: dict[int, Workspace] = {}
        self._batcher = AdaptiveBatcher()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_workspaces": {}}

    def grow(
        self,
        permutation_indices: PermutationIndices,
        trees: range,
        evaluation_set: EvaluationSet | None = None,
    ) -> ForestOutput:
        """Grow `trees` once for each row of `permutation_indices`."""
        n_rows, n_features = self.features.by_feature.shape[1], len(self.features.mode_rank)
        shape = len(permutation_indices), len(trees), n_rows
        output = allocate_forest_output(shape, n_features, evaluation_set)
        is_evaluated = evaluation_set is not None
        evaluation_set = evaluation_set or EMPTY_EVALUATION_SET
        workspace = self.get_workspace()
        for batch in self._batcher.generate_batches(len(permutation_indices) * len(trees)):
            _grow_trees(
                self.features, self.targets, self.tree_parameters, permutation_indices, trees.start,
                batch.start, batch.stop, workspace, is_evaluated, evaluation_set, *output,
                _NO_GAINS,
            )  # fmt: skip
        output.oob_accumulator.importances[OOB_IMPORTANCE] *= self.targets.step_size
        output.oob_accumulator.predictions[:] *= self.targets.step_size
        return output

    def compute_root_gains(self, permutation_indices: PermutationIndices) -> Float32Array:
        """Return the gain of each feature's best split of all training rows, by permutation.

        A gain is at most 0 if the feature has no split, or if a sparse search has pruned it.
        """
        n_rows, n_features = self.features.by_feature.shape[1], len(self.features.mode_rank)
        count = len(permutation_indices)
        stump = self.tree_parameters._replace(
            n_draws=0, max_features=n_features, min_leaf=1, min_split=2, max_depth=1
        )
        gains = np.empty((count, n_features), np.float32)
        _grow_trees(
            self.features, self.targets, stump, permutation_indices, 0, 0, count,
            self.get_workspace(), False, EMPTY_EVALUATION_SET,
            *allocate_forest_output((count, 1, n_rows), n_features, None), gains,
        )  # fmt: skip
        return gains

    def get_workspace(self) -> Workspace:
        """Return this thread's scratch arrays."""
        thread = threading.get_ident()
        if thread not in self._workspaces:
            self._workspaces[thread] = allocate_workspace(
                self.features, self.targets, self.tree_parameters
            )
        return self._workspaces[thread]


@compile_cached
def _grow_trees(
    features: RankedFeatures,
    targets: QuantizedTargets,
    tree_parameters: TreeParameters,
    permutation_indices: PermutationIndices,
    first_tree: int,
    start: int,
    stop: int,
    workspace: Workspace,
    is_evaluated: bool,
    evaluation_set: EvaluationSet,
    leaves: LeafIndices,
    oob_accumulator: OOBAccumulator,
    in_bag: BoolArray,
    root_gains: Float32Array,
) -> None:
    """Grow the trees of a range of steps. Stumps use this too, so the grower compiles once."""
    gains = workspace.candidates.feature_gains
    for step in range(start, stop):
        index, tree = divmod(step, leaves.shape[1])
        for feature in range(root_gains.shape[1]):
            gains[feature] = 0
        grow_tree(
            features, targets, tree_parameters, permutation_indices[index], first_tree + tree,
            workspace, leaves[index, tree], is_evaluated, evaluation_set, oob_accumulator,
        )  # fmt: skip
        for row in range(leaves.shape[2] if is_evaluated else 0):
            in_bag[tree, row] = workspace.weights[row] > 0
        for feature in range(root_gains.shape[1]):
            root_gains[index, feature] = gains[feature]


def _quantize_targets(response: Response, bits: int) -> QuantizedTargets:
    """Quantize y to `bits` bits, so that the engine's sums are exact."""
    # An extreme outlier is isolated whatever its value, so clip it to keep the others' precision.
    points = response.low_rank_projection
    magnitudes = np.abs(points[points != 0])
    limit = 2.0**24 * np.median(magnitudes) if len(magnitudes) else 0.0
    points = points.clip(-limit, limit)
    max_magnitude = float(np.abs(points).max()) or 1.0
    outputs = np.ascontiguousarray(np.rint(points / max_magnitude * 2.0**bits))
    n_labels = len(response.names) if response.is_categorical and outputs.shape[1] > 1 else 0
    labels = response.labels if response.is_categorical else factorize_rows(outputs)
    values = labels[:, None] if n_labels else outputs
    n_rows, n_values = values.shape
    width = choose_chunk_width(n_values)
    channels = np.zeros((n_rows, -(-n_values // (width - 1)) * width), np.int64)
    is_count_channel = np.arange(channels.shape[1]) % width == 0
    channels[:, is_count_channel] = 1
    channels[:, np.flatnonzero(~is_count_channel)[:n_values]] = values
    return QuantizedTargets(
        outputs, channels, labels.astype(np.uint32), width, n_labels, max_magnitude / 2.0**bits
    )


def _choose_capacities(
    features: RankedFeatures, targets: QuantizedTargets, max_features: int
) -> tuple[int, int]:
    """Return the node sizes up to which the table, and then the histogram, are the fastest."""
    if not features.has_row_major_ranks or targets.n_labels > targets.outputs.shape[1]:
        return 0, 0
    n_blocks = count_blocks(len(features.mode_rank))
    n_channels = count_channels(targets.outputs.shape[1])
    max_capacity = int(_MAX_SEARCH_BYTES / (n_blocks * (2 + n_channels) * LANE_COUNT * 4))
    scan_cost = 1 if targets.width == NARROW_CHUNK_WIDTH else targets.channels.shape[1] / 6
    cost_ratio = max_features * scan_cost / (n_blocks * n_channels)
    if cost_ratio < 1:
        return min(int(36 * cost_ratio), max_capacity) if cost_ratio > 0.25 else 0, 0
    has_few_levels = np.diff(features.level_start).max() <= MAX_COMPARED_BINS
    table_capacity = _MAX_TABLE_ROWS // (3 if has_few_levels else 1)
    n_rows = len(features.by_row)
    return min(table_capacity, max_capacity), min(MAX_ROW_COUNT, max_capacity, n_rows)
