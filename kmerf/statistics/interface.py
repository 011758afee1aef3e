"""The protocol of a statistic without trees, and the context that statistics run in."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from kmerf.resampling.train_test_split import TrainTestSplit
from kmerf.support.arrays import Float64Array, PermutationIndices


class Statistic(Protocol):
    """A fixed function of the permutation of y that needs no trees."""

    def compute_scores(self, permutation_indices: PermutationIndices) -> Float64Array:
        """Return the statistic of each permutation, along axis 0."""

    def estimate_seconds(self) -> float:
        """Return the approximate time to score one permutation."""


class ExecutionContext(NamedTuple):
    """A test's train-test split, seed, worker count and progress callback."""

    split: TrainTestSplit
    seed: int
    workers: int
    update_progress: Callable[[int], object]
