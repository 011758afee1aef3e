"""Permutation ids for a design so small that random permutations would repeat."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kmerf.resampling.design import PermutationDesign
from kmerf.support.arrays import Int64Array

_MAX_BATCH_ELEMENTS, _MAX_BATCH_SIZE = 1_000_000, 256


class DistinctPermutationIds:
    """Enumerates each distinct permutation once: the observed data first, the rest at random."""

    def __init__(self, design: PermutationDesign, seed: int) -> None:
        self._ids, self._remaining_ids = np.empty(0, np.int64), _generate_distinct_ids(design, seed)

    def __call__(self, permutation_ids: Int64Array) -> Int64Array:
        """Map ids to those that `draw_permutations` takes. Negative (pilot) ids are unchanged."""
        if (n_new := permutation_ids.max() + 1 - len(self._ids)) > 0:
            self._ids = np.append(self._ids, np.fromiter(self._remaining_ids, np.int64, n_new))
        distinct_ids = permutation_ids.copy()
        distinct_ids[permutation_ids >= 0] = self._ids[permutation_ids[permutation_ids >= 0]]
        return distinct_ids


def _generate_distinct_ids(design: PermutationDesign, seed: int) -> Iterator[int]:
    """Draw permutations and skip duplicates. Finding all n takes about n log n draws."""
    # With one row per response unit, the permutations are the same but much shorter.
    by_unit = replace(design, unit_start=np.arange(len(design.unit_start), dtype=np.uint32))
    size = min(_MAX_BATCH_ELEMENTS // len(design.labels) + 1, _MAX_BATCH_SIZE)
    seen: set[bytes] = set()
    for start in itertools.count(0, size):
        labels = design.labels[by_unit.draw_permutations(np.arange(start, start + size), seed)]
        if design.is_categorical and design.is_cluster_level:
            labels = _canonicalize_labels(labels)
        for permutation_id, key in enumerate(map(np.ndarray.tobytes, labels), start):
            if key not in seen:
                seen.add(key)
                yield permutation_id
        if len(seen) >= design.n_distinct_permutations:
            return


def _canonicalize_labels(labels: Int64Array) -> Int64Array:
    """Replace each class by the index of its first occurrence in its row."""
    first_indices = [(labels == label).argmax(axis=1) for label in range(labels.max() + 1)]
    return np.take_along_axis(np.column_stack(first_indices), labels, axis=1)
