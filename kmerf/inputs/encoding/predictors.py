"""Encoding of the columns of x as the features that trees split on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kmerf.inputs.encoding.columns import Levels, NumericTable, stack_columns, to_dense
from kmerf.support.arrays import BoolArray, Float64Array, Int64Array, Matrix
from kmerf.support.messages import DataError, format_value, join_truncated

# Indicators are kept sparse beyond this many cells.
_MAX_DENSE_INDICATOR_CELLS = 5_000_000
# Missing values become plus or minus this, and the others are scaled into [-1, 1].
MISSING_SENTINEL = 4.0


@dataclass(frozen=True)
class Predictors:
    """Finite features that vary, dense or sparse, and the index of each one's column.

    `levels` has, for each column of labels, the label that each of its features indicates, or
    None for the indicator of missing values.
    """

    matrix: Any
    column_indices: Int64Array
    names: pd.Index
    levels: dict[int, Levels] = field(default_factory=dict)
    _cache: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    def get_cached[Value](self, compute: Callable[[Any], Value]) -> Value:
        """Return ``compute(matrix)``, which is computed once for all responses."""
        if compute not in self._cache:
            self._cache[compute] = compute(self.matrix)
        return self._cache[compute]

    @property
    def is_categorical(self) -> BoolArray:
        """A mask of the columns that hold unordered categories, text or booleans."""
        return np.isin(np.arange(len(self.names)), list(self.levels))

    @property
    def tested_names(self) -> pd.Index:
        """The names of the columns that have features: not constant, empty or dropped ones."""
        return self.names[np.unique(self.column_indices)]

    def take(self, rows: NDArray[np.integer]) -> Predictors:
        """Return `rows` of every feature, whether or not it varies among them."""
        return replace(self, matrix=self.matrix[rows])

    def sum_by_column(self, per_feature: Float64Array) -> Float64Array:
        """Sum each row's values over the features of each original column."""
        used, first = np.unique(self.column_indices, return_index=True)
        summed = np.zeros((len(per_feature), len(self.names)))
        summed[:, used] = np.add.reduceat(per_feature, first, axis=1)
        return summed


def encode_predictors(x: NumericTable, rows: Int64Array) -> Predictors:
    """Encode `rows` of x, in that order, or raise if nothing in them varies."""
    predictors = encode_columns(x, rows)
    if not len(predictors.column_indices):
        names = join_truncated(map(format_value, x.names))
        subject = "it" if len(x.names) == 1 else f"each column ({names})"
        message = f"{x.argument_name} does not vary: {subject} is constant or empty."
        raise DataError(" ".join([message, *x.warning_messages]))
    return predictors


def encode_columns(x: NumericTable, rows: Int64Array) -> Predictors:
    """Encode `rows` of a table, in that order."""
    values = x.values if np.array_equal(rows, np.arange(x.values.shape[0])) else x.values[rows]
    minimum, maximum = to_dense(values.min(axis=0)).ravel(), to_dense(values.max(axis=0)).ravel()
    needs_encoding = np.isnan(minimum)
    needs_encoding[list(x.levels)] = True
    numeric_columns = np.flatnonzero(~needs_encoding & (minimum < maximum))
    blocks = [values if len(numeric_columns) == len(minimum) else values[:, numeric_columns]]
    column_indices, levels = [numeric_columns], {}
    for index in np.flatnonzero(needs_encoding).tolist():
        column = to_dense(values[:, [index]]).ravel()
        if index in x.levels:
            block, label_codes = _encode_indicators(column)
            levels[index] = np.array([*x.levels[index], None], object)[label_codes]
        else:
            block = _encode_missing_as_extremes(column)
        blocks.append(block)
        column_indices.append(np.full(block.shape[1], index))
    sources = np.concatenate(column_indices)
    if len(blocks) == 1:
        return Predictors(blocks[0], sources, x.names, levels)
    order = np.argsort(sources, kind="stable")
    return Predictors(stack_columns(blocks)[:, order], sources[order], x.names, levels)


def _encode_indicators(column: Float64Array) -> tuple[Matrix, Int64Array]:
    """Return an indicator for each label, in order of appearance so that names have no effect.

    Also returns each indicator's label code, which is -1 for missing values.
    """
    codes, labels = pd.factorize(np.nan_to_num(column, nan=-1).astype(np.int64))
    if len(labels) <= 2:
        return codes[:, None].astype(float)[:, : len(labels) - 1], labels[1:]
    if len(codes) * len(labels) <= _MAX_DENSE_INDICATOR_CELLS:
        return np.eye(len(labels))[codes], labels
    from scipy.sparse import csc_array

    return csc_array((np.ones(len(codes)), (np.arange(len(codes)), codes))), labels


def _encode_missing_as_extremes(column: Float64Array) -> Float64Array:
    """Return features with missing values minimum and maximum, so a split can go either way."""
    is_missing = np.isnan(column)
    if is_missing.all():
        return np.empty((len(column), 0))
    minimum, maximum = np.nanmin(column), np.nanmax(column)
    if minimum == maximum:
        return is_missing[:, None].astype(float)
    scaled = column / max(-minimum, maximum)
    return np.column_stack(
        [
            np.where(is_missing, -MISSING_SENTINEL, scaled),
            np.where(is_missing, MISSING_SENTINEL, scaled),
        ]
    )
