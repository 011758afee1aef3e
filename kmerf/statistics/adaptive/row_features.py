"""Features of whole rows of x: summaries, radii and the nearest-neighbor graph."""

import numpy as np

from kmerf.adjustment.fitting import MAX_DENSE_ELEMENTS
from kmerf.inputs.encoding.columns import to_dense
from kmerf.statistics.adaptive.components import Units
from kmerf.statistics.adaptive.response_units import DenseOrSparse
from kmerf.support.arrays import Float64Array
from kmerf.support.principal_components import compute_principal_components

# The prior weights of the row sum and of three principal components.
SUMMARY_PRIORS = np.array([0.45, 0.4, 0.1, 0.05])

# Standardized values are clipped, so that no single one dominates a distance.
_MAX_ZSCORE = 5.0
_NEIGHBOR_COUNT = 12
_DISTANCE_CHUNK_SIZE = 4_000_000


def compute_unit_coordinates(matrix: DenseOrSparse, units: Units) -> DenseOrSparse:
    """Return the standardized features, by unit and feature."""
    if matrix.shape[0] * matrix.shape[1] <= MAX_DENSE_ELEMENTS:
        matrix = to_dense(matrix)
    # Scaling into [-1, 1] first keeps squares from overflowing.
    scaled = matrix * (1 / np.ravel(to_dense(abs(matrix).max(axis=0))).clip(1e-300))
    centered = units.center(units.average_rows(scaled.T))
    stds = np.sqrt((centered * centered).sum(axis=1) / units.count)
    standardized = (centered * (1 / np.where(stds > 1e-14, stds, np.inf))[:, None]).T
    if isinstance(standardized, np.ndarray):
        return standardized.clip(-_MAX_ZSCORE, _MAX_ZSCORE)
    return standardized.tocsr()


def compute_row_summaries(coordinates: DenseOrSparse) -> Float64Array:
    """Return each unit's sum and leading principal components."""
    components = compute_principal_components(coordinates, min(3, *coordinates.shape))
    # Rounding error would otherwise break ties between rows.
    return np.column_stack([coordinates.sum(axis=1), components]).round(7)


def compute_radii(coordinates: DenseOrSparse) -> Float64Array:
    """Return each unit's distance from the centroid, as a column."""
    return np.sqrt((coordinates * coordinates).sum(axis=1)).round(7)[:, None]


def build_neighbor_graph(coordinates: DenseOrSparse) -> DenseOrSparse:
    """Return the nearest-neighbor adjacency matrix, with weights that decay with rank."""
    from scipy.sparse import csr_array

    n_units, squares = coordinates.shape[0], (coordinates * coordinates).sum(axis=1)
    count, step = min(_NEIGHBOR_COUNT, n_units // 3), max(1, _DISTANCE_CHUNK_SIZE // n_units)
    chunks = []
    for start in range(0, n_units, step):
        rows = np.arange(start, min(start + step, n_units))
        distances = (squares - 2 * to_dense(coordinates[rows] @ coordinates.T)).round(7)
        distances[rows - start, rows] = np.inf
        nearest = np.argpartition(distances, count, axis=1)[:, :count]
        order = np.argsort(np.take_along_axis(distances, nearest, axis=1), axis=1)
        chunks.append(np.take_along_axis(nearest, order, axis=1))
    weights = np.tile(np.exp(-3 * np.arange(count, dtype=np.float32) / count), n_units)
    indptr = count * np.arange(n_units + 1)
    return csr_array((weights, np.vstack(chunks).ravel(), indptr), (n_units, n_units))
