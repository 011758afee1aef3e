"""Alignment of the rows of several tables, by label where they have labels."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from kmerf.inputs.conversion.r_row_names import require_same_order, select_alignable_indexes
from kmerf.inputs.conversion.types import Table
from kmerf.inputs.encoding.columns import to_frame
from kmerf.inputs.encoding.text import is_identifier_name
from kmerf.support.arrays import Int64Array
from kmerf.support.messages import DataError, format_value


def align_rows(tables: list[Table]) -> list[Table]:
    """Check that `tables` have the same rows, and return them in one order."""
    first = tables[0]
    for table in tables:
        if table.row_count != first.row_count:
            raise DataError(
                f"{first.argument_name} has {first.row_count:,} rows but {table.argument_name} "
                f"has {table.row_count:,}. Each needs one row for each observation."
                + _format_shape_hint(first, table)
            )
    indexes = select_alignable_indexes([(table.argument_name, table.index) for table in tables])
    tables = [replace(table, index=index) for table, index in zip(tables, indexes, strict=True)]
    reference = next((table for table in tables if table.index is not None), first)
    aligned = [_reindex_table(table, reference) for table in tables]
    require_same_order([(table.argument_name, table.index) for table in tables])
    return aligned


def _reindex_table(table: Table, reference: Table) -> Table:
    if table.index is None or table.index.equals(reference.index):
        return table
    if (order := _match_labels(table.index, reference.index)) is None:
        raise DataError(
            f"The indexes of {reference.argument_name} and {table.argument_name} do not hold the "
            "same unique labels, so their rows cannot be aligned. Use one index, or align them by "
            "position with .reset_index(drop=True)."
        )
    return table.take(order, reference.index)


def _match_labels(labels: pd.Index, targets: pd.Index) -> Int64Array | None:
    """Return each target's index in `labels`, if both hold the same unique values."""
    if not (len(labels) == len(targets) and labels.is_unique and targets.is_unique):
        return None
    order = labels.get_indexer(targets)
    return order if (order >= 0).all() else None


def find_id_column_order(y: Table, source: Table) -> Int64Array | None:
    """Return the row order of y that matches `source`, if a column of that holds y's row labels.

    Raises if both tables have the same ID column, in different orders.
    """
    if source.is_sparse or y.row_count != source.row_count:
        return None
    labels = y.index
    if labels is not None and labels.inferred_type == "string" and labels.is_unique:
        if source.index is not None and not set(labels).isdisjoint(map(str, source.index)):
            return None
        for index in np.flatnonzero([dtype.kind in "OU" for dtype in source.cells.dtypes]):
            order = _match_labels(labels, pd.Index(source.cells.iloc[:, index].astype(str)))
            if order is not None:
                return order
    elif labels is None or source.index is None or labels.equals(source.index):
        is_comparable = y.names.is_unique and source.names.is_unique and not y.is_sparse
        for name in set(y.names).intersection(source.names) if is_comparable else ():
            if y.cells[name].dtype.kind in "OU" or is_identifier_name(name):
                order = _match_labels(
                    *(pd.Index(table.cells[name].dropna().astype(str)) for table in (y, source))
                )
                if order is not None and (np.diff(order) != 1).any():
                    raise DataError(
                        f"{source.argument_name} and {y.argument_name} have their "
                        f"{format_value(name)} in different orders, so their rows do not "
                        "correspond. Sort both by it."
                    )
    return None


def join_tables(argument_name: str, tables: list[Table]) -> Table:
    """Align `tables`, and concatenate their columns."""
    tables = align_rows(tables)
    frame = pd.concat([to_frame(table).reset_index(drop=True) for table in tables], axis=1)
    index = next((table.index for table in tables if table.index is not None), None)
    return Table(argument_name, frame, frame.columns, index, tables[0].is_named)


def _format_shape_hint(first: Table, other: Table) -> str:
    if len(first.names) == other.row_count:
        return f" If the rows of {first.argument_name} are variables, transpose it."
    if first.row_count > 3 and other.row_count == math.comb(first.row_count, 2):
        return f' If {other.argument_name} holds distances between rows, pass metric="precomputed".'
    if other.row_count > 3 and first.row_count == math.comb(other.row_count, 2):
        return (
            f' If {first.argument_name} holds distances, pass it as y, with metric="precomputed".'
        )
    return ""
