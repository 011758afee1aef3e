"""The ranks of x, which every tree of every permutation shares."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kmerf.forest.engine.constants import LANE_COUNT, allocate_aligned_zeros, count_blocks
from kmerf.support.arrays import Float64Array, Int64Array, Matrix, UInt32Array
from kmerf.support.memory import require_memory

if TYPE_CHECKING:
    from scipy.sparse import csc_array

# A sparse x with at most this many elements is ranked as a dense one.
_MAX_DENSE_ELEMENTS = 5_000_000
# Above this density, every element gets a rank: exception lists would be slow to search.
_MAX_SPARSE_DENSITY = 0.05
_CHUNK_SIZE = 2_000_000


class RankedFeatures(NamedTuple):
    """Each feature's distinct values (`levels`), and each row's rank among them.

    A feature in which most rows have the mode also lists its other rows, the exceptions. For a
    large sparse x they are also listed by row, in `row_features`. `by_feature` is filled only if
    `is_dense`, and `by_row` only if `has_row_major_ranks`.
    """

    by_feature: UInt32Array
    by_row: NDArray[np.int32]
    levels: Float64Array
    level_start: Int64Array
    mode_rank: UInt32Array
    exception_start: Int64Array
    exception_row: UInt32Array
    exception_rank: UInt32Array
    row_start: Int64Array
    row_features: UInt32Array
    is_dense: bool
    has_row_major_ranks: bool


def rank_features(matrix: Matrix) -> RankedFeatures:
    """Rank the columns of a float array or of a SciPy sparse array."""
    n_elements, is_sparse = matrix.shape[0] * matrix.shape[1], not isinstance(matrix, np.ndarray)
    is_full = matrix.size > _MAX_SPARSE_DENSITY * n_elements
    purpose = f"Ranking x's {matrix.shape[0]:,} rows and {matrix.shape[1]:,} features"
    n_bytes = 60 * matrix.size + 4 * n_elements * is_full if is_sparse else 25 * n_elements
    require_memory(n_bytes, purpose, "Use fewer rows or columns.")
    if isinstance(matrix, np.ndarray):
        return _rank_dense(matrix)
    if n_elements > _MAX_DENSE_ELEMENTS:
        return _rank_sparse(matrix.tocsc(copy=True), is_full)
    return _rank_dense(matrix.toarray())


def _compute_offsets(counts: Int64Array) -> Int64Array:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def _rank_dense(matrix: Float64Array) -> RankedFeatures:
    n_rows, n_features = matrix.shape
    ranks = np.empty((n_features, n_rows), np.uint32)
    step = max(1, _CHUNK_SIZE // n_rows)
    parts = [
        _rank_columns(matrix[:, start : start + step], ranks[start : start + step])
        for start in range(0, n_features, step)
    ]
    levels, n_levels, mode, n_exceptions, rows, row_ranks = map(
        np.concatenate, zip(*parts, strict=True)
    )
    by_row = allocate_aligned_zeros((n_rows, count_blocks(n_features) * LANE_COUNT), np.int32)
    by_row[:, :n_features] = ranks.T
    return RankedFeatures(
        ranks,
        by_row,
        levels,
        _compute_offsets(n_levels),
        mode,
        _compute_offsets(n_exceptions),
        rows,
        row_ranks,
        row_start=np.empty(0, np.int64),
        row_features=np.empty(0, np.uint32),
        is_dense=True,
        has_row_major_ranks=True,
    )


def _rank_columns(columns: Float64Array, ranks: UInt32Array) -> tuple[NDArray[Any], ...]:
    values = np.ascontiguousarray(columns.T)
    order = np.argsort(values, axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    is_new = np.ones(values.shape, bool)
    is_new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    ordered_ranks = np.cumsum(is_new, axis=1, dtype=np.uint32) - np.uint32(1)
    np.put_along_axis(ranks, order, ordered_ranks, axis=1)
    # A value that most rows have is the median.
    mode = ordered_ranks[:, values.shape[1] // 2]
    is_exception = ranks != mode[:, None]
    is_exception[2 * is_exception.sum(axis=1) > values.shape[1]] = False
    rows = np.nonzero(is_exception)[1].astype(np.uint32)
    n_levels, n_exceptions = is_new.sum(axis=1), is_exception.sum(axis=1)
    return ordered[is_new], n_levels, mode, n_exceptions, rows, ranks[is_exception]


def _rank_sparse(matrix: csc_array, is_dense: bool) -> RankedFeatures:
    n_rows, n_features = matrix.shape
    # The engine requires sorted row indices and no explicit zeros.
    matrix.sort_indices()
    matrix.eliminate_zeros()
    # One extra entry per feature represents all of its zeros.
    entry_features = np.repeat(np.arange(n_features), np.diff(matrix.indptr))
    features = np.concatenate([entry_features, np.arange(n_features)])
    values = np.concatenate([matrix.data, np.zeros(n_features)])
    order = np.lexsort((values, features))
    is_new = np.ones(len(order), bool)
    is_new[1:] = (np.diff(values[order]) != 0) | (np.diff(features[order]) != 0)
    level_start = _compute_offsets(np.bincount(features[order][is_new]))
    ranks = np.empty(len(order), np.uint32)
    ranks[order] = np.cumsum(is_new) - 1 - level_start[features[order]]
    by_feature = np.empty((n_features if is_dense else 0, n_rows), np.uint32)
    if is_dense:
        by_feature[:] = ranks[len(entry_features) :, None]
        by_feature[entry_features, matrix.indices] = ranks[: len(entry_features)]
    by_row = matrix.tocsr()
    return RankedFeatures(
        by_feature=by_feature,
        by_row=np.empty((0, 0), np.int32),
        levels=values[order][is_new],
        level_start=level_start,
        mode_rank=ranks[len(entry_features) :],
        exception_start=matrix.indptr.astype(np.int64),
        exception_row=matrix.indices.astype(np.uint32),
        exception_rank=ranks[: len(entry_features)],
        row_start=by_row.indptr.astype(np.int64),
        row_features=by_row.indices.astype(np.uint32),
        is_dense=is_dense,
        has_row_major_ranks=False,
    )
