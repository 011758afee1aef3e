"""Choose a forest's backend, and grow all of its trees on the observed y."""

from collections.abc import Callable

import numpy as np

from kmerf.forest.compiled import CompiledForest
from kmerf.forest.engine.oob_statistics import EMPTY_EVALUATION_SET, EvaluationSet, OOBAccumulator
from kmerf.forest.engine.ranks import rank_features
from kmerf.forest.interface import Forest, ForestOutput
from kmerf.forest.options import ForestSpec
from kmerf.forest.sklearn_adapter import SklearnForest
from kmerf.inputs.encoding.predictors import Predictors
from kmerf.inputs.encoding.response import Response
from kmerf.support.arrays import Float64Array, PermutationIndices, UInt32Array
from kmerf.support.memory import require_memory
from kmerf.support.parallel import SECONDS_PER_TASK, open_thread_pool, split_range

ProgressCallback = Callable[[int], object]

_MAX_TREES_PER_TASK = 125


def make_forest(
    x: Predictors, response: Response, cluster_start: UInt32Array, spec: ForestSpec, seed: int
) -> Forest:
    """Return a forest whose training rows are those that `cluster_start` covers."""
    if not spec.is_compiled:
        return SklearnForest(x, response, cluster_start, spec, seed)
    return CompiledForest(x.get_cached(rank_features), response, cluster_start, spec.options, seed)


def grow_observed_forest(
    forest: Forest,
    permutation_indices: PermutationIndices,
    ntrees: int,
    rows: range,
    workers: int,
    update_progress: ProgressCallback,
    evaluation_set: EvaluationSet = EMPTY_EVALUATION_SET,
) -> ForestOutput:
    """Grow `ntrees` trees for one permutation, and keep the leaves of `rows`.

    `in_bag` is kept unless rows are held out. Trees are evaluated on `evaluation_set`.
    """
    purpose = f"A forest of {ntrees:,} trees on {len(rows):,} rows"
    require_memory(5 * ntrees * len(rows), purpose, "Lower ntrees, or use fewer rows.")
    leaves = np.empty((1, ntrees, len(rows)), np.uint32)
    in_bag = np.empty((ntrees, len(rows) * (rows.start == 0)), bool)

    def grow_batch(trees: range) -> OOBAccumulator:
        output = forest.grow(permutation_indices, trees, evaluation_set)
        leaves[:, trees.start : trees.stop] = output.leaves[:, :, rows.start :]
        in_bag[trees.start : trees.stop] = output.in_bag[:, : in_bag.shape[1]]
        return output.oob_accumulator

    # The batches do not depend on `workers`, so neither does the order of summation.
    size = min(SECONDS_PER_TASK / forest.seconds_per_tree, _MAX_TREES_PER_TASK)
    batches, totals = split_range(range(ntrees), size), list[Float64Array]()
    with open_thread_pool(grow_batch, workers) as (run, _):
        for trees, sums in zip(batches, run([(batch,) for batch in batches]), strict=True):
            totals = list(map(np.add, totals, sums, strict=True) if totals else sums)
            update_progress(len(trees))
    return ForestOutput(leaves, OOBAccumulator(*totals), in_bag)
