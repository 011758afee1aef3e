"""Parsing and validation of precomputed distances."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kmerf.inputs.conversion.r_row_names import (
    R_DIGIT_STRING_INDEX,
    R_NAME_INDEX,
    R_POSITIONAL_KINDS,
)
from kmerf.inputs.conversion.tables import is_distance_matrix, to_table
from kmerf.inputs.conversion.types import Table
from kmerf.support.arrays import BoolArray, Float64Array, Int64Array
from kmerf.support.memory import require_memory
from kmerf.support.messages import DataError, format_value, is_r_syntax

# Relative to the largest distance. It allows for single precision, and for seven printed digits.
_RELATIVE_TOLERANCE = 1e-6
_ROW_CHUNK_SIZE = 256


@dataclass(frozen=True)
class PrecomputedDistances:
    """Distances between rows that are at `indices` in `matrix`."""

    matrix: Float64Array
    indices: Int64Array

    def __call__(self, first: Int64Array, second: Int64Array) -> Float64Array:
        """Return the distances from the rows `first` to the rows `second`."""
        return self.matrix[np.ix_(self.indices[first], self.indices[second])]

    def take(self, rows: Int64Array) -> PrecomputedDistances:
        """Return the distances between `rows`."""
        return PrecomputedDistances(self.matrix, self.indices[rows])


def parse_distance_matrix(
    value: Any, argument_name: str, x_index: pd.Index | None
) -> tuple[Float64Array, Table]:
    """Return validated square distances, and a table with one row for each of their rows.

    The table's first column is the row's index in the matrix, which alignment carries along. The
    second represents y where rows are compared: it is equal for rows at distance 0.
    """
    if is_distance_matrix(value):
        matrix, labels = (
            _to_float_matrix(to_table(value.data, argument_name)),
            _convert_ids(value.ids, x_index),
        )
    else:
        table = _align_columns_with_rows(to_table(value, argument_name))
        matrix = _to_float_matrix(table)
        labels = table.index if matrix.shape[1] > 1 else None
    matrix = _validate_distances(_to_square_matrix(matrix, argument_name), argument_name, labels)
    summary = {"matrix row": np.arange(len(matrix)), "distances": (matrix == 0).argmax(axis=1)}
    if labels is not None and x_index is not None:
        labels = _restore_label_types(labels, x_index)
    frame = pd.DataFrame(summary)
    return matrix, Table(argument_name, frame, frame.columns, labels)


def _convert_ids(ids: Any, x_index: pd.Index | None) -> pd.Index | None:
    """Return a distance matrix's row labels, or None for scikit-bio's default "0", "1", ..."""
    if ids is None or isinstance(ids, pd.Index):
        return ids
    if (ids := list(ids)) != [str(row) for row in range(len(ids))]:
        return pd.Index(ids)
    x_labels = [] if x_index is None else list(map(str, x_index))
    if x_labels != ids and set(x_labels) == set(ids):
        raise DataError(
            f'The distances have the default ids "0" to "{ids[-1]}", and the index of x has those '
            "numbers in another order, so it is unclear which rows correspond. To align by "
            "position, use .reset_index(drop=True) on x. To align by number, use .sort_index()."
        )
    return None


def _restore_label_types(labels: pd.Index, index: pd.Index) -> pd.Index:
    """Return labels that were converted to text as the elements of `index` that they spell."""
    if labels.name in (R_NAME_INDEX, R_DIGIT_STRING_INDEX):  # These have their is_diagonal rules.
        return labels
    if labels.inferred_type != "string" or index.inferred_type == "string" or index.nlevels > 1:
        return labels
    text = index.astype(str)
    order = text.get_indexer(labels) if text.is_unique else np.array([-1])
    return index[order] if (order >= 0).all() else labels


def _align_columns_with_rows(table: Table) -> Table:
    """Order a labelled matrix's columns as its rows, whose labels may be in its first column."""
    if table.is_sparse:
        return table
    n_rows, n_columns = table.cells.shape
    if n_columns == n_rows + 1:
        labels = pd.Index(table.cells.iloc[:, 0].to_numpy())
        if set(labels.astype(str)) == set(table.names[1:].astype(str)):
            table = replace(table.select(slice(1, None)), index=labels)
    if table.index is None or table.index.nlevels > 1 or table.names.nlevels > 1:
        return table
    rows, columns = table.index.astype(str), table.names.astype(str)
    if len(rows) != len(columns) or not columns.is_unique or rows.equals(columns):
        return table
    order = columns.get_indexer(rows)
    return table.select(order) if rows.is_unique and (order >= 0).all() else table


def _to_float_matrix(table: Table) -> Float64Array:
    if table.is_sparse:
        raise DataError(
            f"{table.argument_name} is sparse, but a distance is needed for each pair of rows."
        )
    try:
        return table.cells.astype(float).to_numpy()
    except TypeError, ValueError:
        raise DataError(
            f"{table.argument_name} must hold only distances, but it holds text. Make any column "
            "of labels its index."
        ) from None


def _to_square_matrix(matrix: Float64Array, argument_name: str) -> Float64Array:
    n_rows, n_columns = matrix.shape
    if n_rows == n_columns:
        return matrix
    size = (1 + math.isqrt(1 + 8 * n_rows)) // 2
    if n_columns != 1 or math.comb(size, 2) != n_rows:
        raise DataError(
            "Precomputed distances must be square, or condensed as by SciPy's pdist, but "
            f"{argument_name} has {n_rows:,} rows and {n_columns:,} columns. To compute them from "
            f"{argument_name}, pass a "
            'metric, such as metric="braycurtis".'
        )
    from scipy.spatial.distance import squareform

    require_memory(8 * size**2, f"A matrix of distances for {size:,} rows", "Pass a metric.")
    return squareform(matrix[:, 0], checks=False)


def _validate_distances(
    matrix: Float64Array, argument_name: str, labels: pd.Index | None
) -> Float64Array:
    """Return `matrix` exactly symmetric with a zero diagonal, or raise if it is not nearly so."""

    def reject_entries(is_invalid: BoolArray, start: int, constraint: str) -> None:
        if is_invalid.any():
            row, column = np.argwhere(is_invalid)[0] + [start, 0]
            raise DataError(
                f"The distances in {argument_name} must be {constraint}, but that from "
                f"{format_row_label(labels, row)} to {format_row_label(labels, column)} is "
                f"{matrix[row, column]:g}"
                + f", and back {matrix[column, row]:g}" * (constraint == "symmetric")
                + "."
            )

    starts = range(0, len(matrix), _ROW_CHUNK_SIZE)
    for start in starts:
        reject_entries(~np.isfinite(matrix[start : start + _ROW_CHUNK_SIZE]), start, "finite")
    tolerance, is_exact = _RELATIVE_TOLERANCE * matrix.max(initial=0), True
    for start in starts:
        block = matrix[start : start + _ROW_CHUNK_SIZE]
        is_diagonal = np.eye(len(block), len(matrix), start, bool)
        reject_entries(
            is_diagonal & (np.abs(block) > tolerance), start, "0 on the diagonal (not similarities)"
        )
        reject_entries(block < -tolerance, start, "at least 0")
        asymmetry = np.abs(block - matrix[:, start : start + _ROW_CHUNK_SIZE].T)
        reject_entries(asymmetry > tolerance, start, "symmetric")
        is_exact &= not (asymmetry.any() or block[is_diagonal].any() or block.min() < 0)
    if is_exact:
        return matrix
    upper = np.triu(matrix, 1).clip(0)
    return upper + upper.T


def format_row_label(labels: pd.Index | None, row: int) -> str:
    """Return a row's label for a message, or else its number in the user's language."""
    if labels is None or labels.name in R_POSITIONAL_KINDS:
        return f"row {row + is_r_syntax()}"
    return f"row {format_value(labels[row])}"


def resembles_distance_matrix(table: Table) -> bool:
    """Return True for a square table that is 0 on its diagonal, and symmetric or a triangle."""
    n_rows, n_columns = table.cells.shape
    if n_rows < 4 or n_columns - n_rows not in (0, 1) or table.is_sparse:
        return False
    cells = _align_columns_with_rows(table).cells.iloc[:, -n_rows:]
    if not all(dtype.kind in "fiu" for dtype in set(cells.dtypes)):
        return False
    corner = np.nan_to_num(cells.iloc[:_ROW_CHUNK_SIZE, :_ROW_CHUNK_SIZE].astype(float).to_numpy())
    tolerance = _RELATIVE_TOLERANCE * corner.max()
    if corner.min() < -tolerance or corner.diagonal().max() > tolerance:
        return False
    upper, lower = np.triu(corner, 1), np.triu(corner.T, 1)
    is_symmetric = np.abs(upper - lower).max() <= tolerance or not (upper.any() and lower.any())
    # An adjacency matrix is symmetric too, but mostly zero.
    return bool(
        is_symmetric and np.count_nonzero(np.maximum(upper, lower)) > math.comb(len(corner), 2) / 2
    )
