"""A response that is defined by its distances, and its principal coordinates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from kmerf.inputs.encoding.response import TARGET_COMPONENT_COUNT, NumericResponse
from kmerf.support.arrays import Float64Array, Int64Array
from kmerf.support.messages import DataError
from kmerf.support.principal_components import COMPONENT_RELATIVE_TOLERANCE

# Returns the distances between two sets of rows.
DistanceFunction = Callable[[Int64Array, Int64Array], Float64Array]

# The coordinates are fitted to at most this many rows. Gower's formula projects the others.
_MAX_LANDMARKS = 600
_MAX_COORDINATES = 30
_ROW_CHUNK_SIZE = 4000


@dataclass(frozen=True, kw_only=True)
class DistanceResponse(NumericResponse):
    """`points` are principal coordinates, and `distance_function` takes `row_indices`."""

    distance_function: DistanceFunction
    row_indices: Int64Array
    has_principal_coordinates = True

    def with_points(self, points: Float64Array) -> Self:
        """Return the response with new coordinates and the same distances."""
        return replace(self, points=points, principal_components=points[:, :TARGET_COMPONENT_COUNT])

    def compute_distances(self) -> Float64Array:
        """Return the matrix of pairwise distances."""
        return self.distance_function(self.row_indices, self.row_indices) / self.scale


def make_distance_response(
    name: str, distances: DistanceFunction, clusters: Int64Array
) -> DistanceResponse:
    """Return the response of rows that are in `clusters`."""
    from scipy.linalg import eigh

    rows = np.arange(len(clusters))
    # Every cluster's first row comes before any second row, so that cluster sizes have no effect.
    rank_in_cluster = pd.Series(clusters).groupby(clusters).cumcount().to_numpy()
    tie_breaks = np.random.default_rng(0).random(len(rows))
    landmarks = np.lexsort((tie_breaks, rank_in_cluster))[:_MAX_LANDMARKS]
    block = np.array(distances(landmarks, landmarks), float)
    if not (scale := float(block.max())):
        raise DataError(f"The distances of {name} are all zero, so it cannot depend on anything.")
    is_first = ~np.tril(block == 0, -1).any(axis=1)
    landmarks, squares = landmarks[is_first], (block[is_first][:, is_first] / scale) ** 2
    means = squares.mean(axis=0)
    gram = (means + means[:, None] - means.mean() - squares) / 2
    leading = max(len(gram) - _MAX_COORDINATES, 0), len(gram) - 1
    values, vectors = eigh(gram, subset_by_index=leading)
    kept = np.flatnonzero(values > COMPONENT_RELATIVE_TOLERANCE**2 * len(gram) * values[-1])[::-1]
    weights = vectors[:, kept] / np.sqrt(values[kept])
    weights *= np.sign((vectors[:, kept] ** 3).sum(axis=0) + 1e-9)

    points, keys = np.empty((len(rows), len(kept))), np.empty(len(rows))
    for chunk in np.array_split(rows, -(-len(rows) // _ROW_CHUNK_SIZE)):
        squares = (distances(chunk, landmarks) / scale) ** 2
        points[chunk] = (means - squares) @ weights / 2
        keys[chunk] = (squares * np.sqrt(np.arange(2, len(landmarks) + 2))).sum(axis=1)
    _, first_rows, labels = np.unique(keys, return_index=True, return_inverse=True)
    points = points[first_rows][labels]
    unplaced = max(np.trace(gram) - values[kept].sum(), 0) / len(gram)
    targets = points[:, :TARGET_COMPONENT_COUNT]
    return DistanceResponse(
        name,
        labels,
        None,
        scale,
        points,
        targets,
        unplaced=unplaced,
        distance_function=distances,
        row_indices=rows,
    )
