"""The interface of a forest, and a forest with fixed leaves."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from kmerf.forest.engine.oob_statistics import (
    EMPTY_EVALUATION_SET,
    EvaluationSet,
    OOBAccumulator,
    allocate_oob_accumulator,
)
from kmerf.support.arrays import BoolArray, LeafIndices, PermutationIndices


class ForestOutput(NamedTuple):
    """Trees for several permutations of y.

    `leaves` has shape (permutations, trees, rows). `oob_accumulator` and `in_bag`, of shape (trees,
    rows), are filled only when a single permutation is evaluated.
    """

    leaves: LeafIndices
    oob_accumulator: OOBAccumulator
    in_bag: BoolArray


def allocate_forest_output(
    shape: tuple[int, int, int], n_features: int, evaluation_set: EvaluationSet | None
) -> ForestOutput:
    """Allocate for (permutations, trees, rows); without an `evaluation_set`, only the leaves."""
    is_evaluated = evaluation_set is not None
    return ForestOutput(
        np.empty(shape, np.uint32),
        allocate_oob_accumulator(n_features * is_evaluated, evaluation_set or EMPTY_EVALUATION_SET),
        np.empty((shape[1], shape[2] * is_evaluated), bool),
    )


class Forest(Protocol):
    """Trees that are a deterministic function of their index and of the permutation of y."""

    @property
    def seconds_per_tree(self) -> float:
        """The approximate cost, from the data's shape alone, by which work is split into tasks."""

    def grow(
        self,
        permutation_indices: PermutationIndices,
        trees: range,
        evaluation_set: EvaluationSet | None = None,
    ) -> ForestOutput:
        """Grow `trees` for each row of `permutation_indices`; evaluate them on `evaluation_set`."""


@dataclass(frozen=True)
class FixedForest:
    """Leaves that were fitted without the tested y, so that they serve every permutation."""

    leaves: LeafIndices
    seconds_per_tree = 0.0

    def grow(
        self,
        permutation_indices: PermutationIndices,
        trees: range,
        evaluation_set: EvaluationSet | None = None,
    ) -> ForestOutput:
        """Return the stored leaves of `trees`."""
        leaves = self.leaves[None, trees.start : trees.stop]
        return ForestOutput(
            leaves, allocate_oob_accumulator(0, EMPTY_EVALUATION_SET), np.empty((0, 0), bool)
        )
