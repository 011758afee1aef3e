"""Encoding of columns of any type as floats, with NaN for missing values."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from kmerf.inputs.conversion.types import Table
from kmerf.inputs.encoding.text import (
    check_ambiguous_labels,
    has_fractional_numbers,
    has_too_many_levels,
    parse_levels,
)
from kmerf.support.arrays import Float64Array, Matrix
from kmerf.support.memory import require_memory
from kmerf.support.messages import (
    DataError,
    DataTypeError,
    format_column_label,
    format_value,
    translate_syntax,
)

_MAX_EXACT_INTEGER = 2**53
_BINARY_LABELS = {"true": 1, "yes": 1, "1": 1, "1.0": 1, "false": 0, "no": 0, "0": 0, "0.0": 0}
# Encoding and standardizing a dense table holds about this many copies of it.
_DENSE_COPIES = 4

type Levels = NDArray[np.object_]


@dataclass(frozen=True)
class NumericTable:
    """A table as one float matrix, dense or sparse.

    A column of labels holds indices into its entry of `levels`. A dropped column is wholly NaN.
    `is_named` and `explicit_names` are those of the `Table`. `integer_names` and
    `categorical_names` are the columns whose dtype was integer or categorical.
    """

    argument_name: str
    names: pd.Index
    values: Any
    levels: dict[int, Levels] = field(default_factory=dict)
    warning_messages: tuple[str, ...] = ()
    is_named: bool = True
    explicit_names: frozenset[Hashable] = frozenset()
    integer_names: frozenset[Hashable] = frozenset()
    categorical_names: frozenset[Hashable] = frozenset()

    def format_label(self, column: int) -> str:
        """Return a column's name for the start of a message."""
        return format_column_label(self.argument_name, self.names[column])

    def get_column(self, column: int) -> Float64Array:
        """Return one column, dense."""
        return to_dense(self.values[:, [column]]).ravel()

    def select(self, columns: Sequence[int]) -> NumericTable:
        """Return the columns at these indices."""
        levels = {new: self.levels[old] for new, old in enumerate(columns) if old in self.levels}
        return replace(
            self, names=self.names[columns], values=self.values[:, columns], levels=levels
        )

    def compute_missing_mask(self) -> Any:
        """Return a mask of the missing cells, which is sparse if the table is."""
        if isinstance(self.values, np.ndarray):
            return np.isnan(self.values)
        mask = self.values.copy()
        mask.data = np.isnan(mask.data)
        return mask

    def find_shared_columns(self, other: NumericTable) -> list[int]:
        """Return the columns that `other` has too, with the same name and values."""
        other_columns = {name: column for column, name in enumerate(other.names)}
        return [
            column
            for column, name in enumerate(self.names)
            if name in other_columns
            and any(
                np.array_equal(values, other.get_column(other_columns[name]), equal_nan=True)
                for values in (self.get_column(column), self.to_binary(column))
                if values is not None
            )
        ]

    def to_binary(self, column: int) -> Float64Array | None:
        """Return a column as 0 and 1, if its values or labels mean false and true."""
        values = self.get_column(column)
        if column in self.levels:
            codes = [_BINARY_LABELS.get(str(v).strip().lower(), -1) for v in self.levels[column]]
            values = decode_levels(values, np.array(codes))
        return values if np.isin(values[~np.isnan(values)], (0, 1)).all() else None


def decode_levels(codes: Float64Array, levels: NDArray[Any]) -> NDArray[Any]:
    """Return the element of `levels` at each of `codes`, and NaN where a code is NaN."""
    return np.append(levels, np.nan)[np.nan_to_num(codes, nan=-1).astype(np.int64)]


def to_dense(values: Any) -> NDArray[Any]:
    """Return a dense or sparse array as a dense one."""
    return values if isinstance(values, np.ndarray) else values.toarray()


def to_frame(table: Table) -> pd.DataFrame:
    """Return a table's cells as a dense frame."""
    if not table.is_sparse:
        return table.cells
    require_dense_memory(table.cells, table.argument_name)
    return pd.DataFrame(table.cells.toarray(), columns=table.names)


def require_dense_memory(values: Matrix, argument_name: str) -> None:
    """Raise a MemoryError if sparse `values` cannot be processed as a dense array."""
    if not isinstance(values, np.ndarray):
        row_count, column_count = values.shape
        require_memory(
            8 * _DENSE_COPIES * row_count * column_count,
            f"A dense copy of {argument_name} ({row_count:,} rows, {column_count:,} columns)",
            "Only x can stay sparse. Pass fewer columns, such as the leading principal components.",
        )


def stack_columns(blocks: list[Matrix]) -> Any:
    """Concatenate the columns of dense or sparse matrices."""
    if all(isinstance(block, np.ndarray) for block in blocks):
        return np.hstack(blocks)
    from scipy import sparse

    return sparse.hstack([sparse.csc_array(block) for block in blocks], format="csc")


def join_columns(argument_name: str, parts: list[NumericTable]) -> NumericTable:
    """Concatenate the columns of tables that have the same rows."""
    starts = np.cumsum([0, *(len(part.names) for part in parts[:-1])]).tolist()
    return NumericTable(
        argument_name,
        pd.Index([name for part in parts for name in part.names], tupleize_cols=False),
        stack_columns([part.values for part in parts]),
        {
            start + column: levels
            for start, part in zip(starts, parts, strict=True)
            for column, levels in part.levels.items()
        },
        tuple(message for part in parts for message in part.warning_messages),
        integer_names=frozenset().union(*(part.integer_names for part in parts)),
    )


def encode_table(table: Table, is_response: bool = False) -> NumericTable:
    """Encode a table, or raise for a column whose type is ambiguous."""
    if 0 in table.cells.shape:
        axis = "columns" if table.row_count else "rows"
        raise DataError(f"{table.argument_name} is empty: it has no {axis}.")
    encoded = (_encode_sparse if table.is_sparse else _encode_frame)(table, is_response)
    values = encoded.values
    if np.isinf(values if isinstance(values, np.ndarray) else values.data).any():
        column = np.flatnonzero((abs(values) == np.inf).sum(axis=0))[0]
        raise DataError(
            f"{encoded.format_label(column)} holds an infinite value. Replace it with a finite "
            f"one, or with {translate_syntax('NaN')} to mark it missing."
        )
    return replace(encoded, is_named=table.is_named, explicit_names=table.explicit_names)


def _encode_sparse(table: Table, is_response: bool) -> NumericTable:
    from scipy.sparse import csc_array

    if table.cells.dtype.kind == "c":
        raise _make_complex_error(table.argument_name)
    matrix = csc_array(table.cells, dtype=float, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if is_response:
        require_dense_memory(matrix, table.argument_name)
    return NumericTable(
        table.argument_name, table.names, matrix.toarray() if is_response else matrix
    )


def _make_complex_error(label: str) -> DataTypeError:
    return DataTypeError(f"{label} holds complex numbers. Pass their two parts as columns.")


def _encode_frame(table: Table, is_response: bool) -> NumericTable:
    frame, dtypes = table.cells, table.cells.dtypes.tolist()
    # NumPy's numeric columns are converted in one step, which matters for wide tables.
    is_numeric = np.array([isinstance(d, np.dtype) and d.kind in "fiu" for d in dtypes])
    is_integer = np.array([dtype.kind in "iu" for dtype in dtypes])
    if is_numeric.all():
        values = frame.to_numpy(float, copy=True)
    else:
        values = np.zeros(frame.shape, order="F")
        values[:, is_numeric] = frame.loc[:, is_numeric].to_numpy(float)
    if is_integer.any():
        is_numeric &= np.maximum(values.max(axis=0), -values.min(axis=0)) < _MAX_EXACT_INTEGER
    levels, messages = {}, list[str]()
    for index in np.flatnonzero(~is_numeric).tolist():
        label = format_column_label(table.argument_name, table.names[index])
        values[:, index], labels = _encode_column(
            frame.iloc[:, index], label, is_response, messages
        )
        if labels is not None:
            levels[index] = labels
    return NumericTable(
        table.argument_name,
        table.names,
        values,
        levels,
        tuple(messages),
        integer_names=frozenset(table.names[is_integer].tolist()),
        categorical_names=frozenset(table.names[i] for i in levels if dtypes[i] == "category"),
    )


def _encode_column(
    column: pd.Series, label: str, is_response: bool, warning_messages: list[str]
) -> tuple[Float64Array, Levels | None]:
    """Return a column's values, and its levels if it holds labels."""
    values, is_present = np.full(len(column), np.nan), column.notna().to_numpy()
    if not is_present.any():
        return values, None
    if isinstance(column.dtype, pd.CategoricalDtype):
        numbers = column.array.codes[is_present] if column.dtype.ordered else None
    else:
        numbers = _encode_numbers(column if is_present.all() else column[is_present], label)
    if numbers is None:
        return _encode_labels(column, label, is_response, warning_messages)
    values[is_present] = numbers
    return values, None


def _encode_numbers(column: pd.Series, label: str) -> Float64Array | None:
    """Encode a complete column, with times as seconds. Return None if it holds labels."""
    match kind := types.infer_dtype(column):
        case "integer":
            integers = np.array(column.tolist()) if column.dtype == object else column.to_numpy()
            if max(int(integers.max()), -int(integers.min())) >= _MAX_EXACT_INTEGER:
                integers = integers - integers.min()
                integers = integers.view(np.uint64) if integers.dtype == np.int64 else integers
            return integers.astype(float)
        case "floating" | "mixed-integer-float" | "decimal":
            return column.to_numpy(float)
        case "datetime64" | "datetime" | "date" | "period":
            times = pd.PeriodIndex(column).to_timestamp() if kind == "period" else column
            column = pd.Series(pd.to_datetime(times, utc=True))
            return (column - column.min()).dt.total_seconds().to_numpy()
        case "timedelta64" | "timedelta" | "time":
            durations = pd.to_timedelta(column.astype(str) if kind == "time" else column)
            return durations.dt.total_seconds().to_numpy()
        case "complex":
            raise _make_complex_error(label)
    return None


def factorize_column(column: pd.Series, label: str) -> tuple[Float64Array, Levels]:
    """Return a code for each value, and the distinct values. Blank text is missing."""
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:
        raise DataTypeError(
            f"{label} holds lists or arrays. Pass each element as a column."
        ) from None
    levels = np.asarray(distinct, object)
    is_present = np.array([not isinstance(v, str) or bool(v.strip()) for v in levels], bool)
    new_codes = np.where(is_present, np.cumsum(is_present) - 1, np.nan)
    return decode_levels(codes, new_codes), levels[is_present]


def _encode_labels(
    column: pd.Series, label: str, is_response: bool, warning_messages: list[str]
) -> tuple[Float64Array, Levels | None]:
    """Encode labels, or the numbers or dates that they spell."""
    values, levels = factorize_column(column, label)
    counts = np.bincount(values[~np.isnan(values)].astype(np.int64))
    if not len(counts):
        return values, None
    texts, has_repeats = [str(level) for level in levels], counts.max() > 1
    should_parse = True
    if isinstance(column.dtype, pd.CategoricalDtype):
        should_parse = has_too_many_levels(
            len(levels), int(counts.sum())
        ) and has_fractional_numbers(texts)
        # The declared type holds, unless no label repeats, so that labels carry no information.
        if should_parse and has_repeats and not is_response:
            should_parse = False
            warning_messages.append(
                f"{label} is declared as categories, but its {len(levels):,} labels look like "
                f"measurements, such as {format_value(texts[0])}. If they are, convert it to "
                "numbers."
            )
    parsed = (
        parse_levels(texts, counts, label, is_response, warning_messages) if should_parse else None
    )
    if parsed is not None:
        return decode_levels(values, np.asarray(_encode_numbers(parsed, label))), None
    if has_repeats:  # Otherwise the labels are IDs.
        warning_messages += check_ambiguous_labels(texts, label)
    return values, levels
