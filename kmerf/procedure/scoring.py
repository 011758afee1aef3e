"""Score permutations by id, in batches that are distributed over the workers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product

import numpy as np

from kmerf.inference.scores import PermutationIds, Scorer
from kmerf.statistics.covariance import ForestCovariance
from kmerf.statistics.interface import ExecutionContext, Statistic
from kmerf.support.arrays import Float64Array
from kmerf.support.parallel import SECONDS_PER_TASK, open_backend_pool, split_range
from kmerf.support.random_streams import derive_seed

_SECONDS_PER_PERMUTED_ROW = 1e-8
# A late round may hold one permutation. Its trees are split into this many tasks, whatever the
# worker count, unless that would make a task as short as its startup overhead.
_MIN_TASK_COUNT, _MIN_TASK_SECONDS = 8, 1e-3


class ScoringTask:
    """The picklable state that a worker needs to score any permutation ids."""

    def __init__(self, statistic: Statistic | ForestCovariance, context: ExecutionContext) -> None:
        self.statistic, self.seed = statistic, derive_seed("permutations", context.seed)
        self.design, self.canonical_order = context.split.design, context.split.canonical_order

    def __call__(self, ids: PermutationIds, trees: range | None) -> Float64Array:
        """Return the scores: for a forest, sums over `trees`, or the surrogates if it is None."""
        indices = self.design.draw_permutations(ids, self.seed)
        # Negative ids form the pilot sample, which must not depend on the observed order of y.
        indices[ids < 0] = self.canonical_order[indices[ids < 0]]
        if not isinstance(self.statistic, ForestCovariance):
            return self.statistic.compute_scores(indices)
        if trees is None:
            return self.statistic.compute_surrogate_scores(indices)
        return self.statistic.sum_tree_scores(indices, trees)


def _split_ids(
    ids: PermutationIds, seconds_per_id: float, context: ExecutionContext, n_workers: int
) -> list[PermutationIds]:
    seconds = _SECONDS_PER_PERMUTED_ROW * len(context.split.test_rows) + seconds_per_id
    batches = split_range(range(len(ids)), SECONDS_PER_TASK / seconds, n_workers)
    return [ids[batch.start : batch.stop] for batch in batches]


def compute_permutation_scores(
    statistic: Statistic, context: ExecutionContext, ids: PermutationIds
) -> Float64Array:
    """Return the scores of a statistic without trees, for the permutations `ids`."""
    with open_backend_pool(ScoringTask(statistic, context), context.workers) as (run, n_workers):
        batches = _split_ids(ids, statistic.estimate_seconds(), context, n_workers)
        return np.concatenate(list(run([(batch, None) for batch in batches])))


@contextmanager
def open_scorer(
    statistic: ForestCovariance,
    context: ExecutionContext,
    map_ids: Callable[[PermutationIds], PermutationIds],
) -> Iterator[Scorer]:
    """Yield a scorer whose sums do not depend on the worker count.

    `map_ids` converts the test's permutation ids to those of the design.
    """
    with open_backend_pool(ScoringTask(statistic, context), context.workers) as (run, n_workers):

        def make_batches(ids: PermutationIds, n_trees: int) -> list[PermutationIds]:
            return _split_ids(map_ids(ids), statistic.estimate_seconds(n_trees), context, n_workers)

        class BatchScorer:
            def sum_tree_scores(self, ids: PermutationIds, trees: range) -> Float64Array:
                per_id = statistic.estimate_seconds(len(trees))
                seconds = max(per_id * len(ids) / _MIN_TASK_COUNT, _MIN_TASK_SECONDS)
                chunks = split_range(trees, len(trees) * min(seconds, SECONDS_PER_TASK) / per_id)
                tasks = list(product(make_batches(ids, len(chunks[0])), chunks))
                sums: list[Float64Array] = []
                for (batch, chunk), partial in zip(tasks, run(tasks), strict=True):
                    sums.append(partial if chunk.start == trees.start else sums.pop() + partial)
                    context.update_progress(len(batch) * len(chunk))
                return np.concatenate(sums)

            def compute_surrogate_scores(self, ids: PermutationIds) -> Float64Array:
                return np.concatenate(list(run([(batch, None) for batch in make_batches(ids, 0)])))

        yield BatchScorer()
