"""Selection of the rows that are complete enough to test."""

from collections.abc import Hashable

import numpy as np

from kmerf.inputs.encoding.columns import NumericTable
from kmerf.support.arrays import BoolArray, Int64Array
from kmerf.support.messages import DataError, format_value, join_truncated

MIN_ROWS = 4


def select_usable_rows(
    x: NumericTable,
    y: NumericTable,
    design: list[NumericTable],
    row_mask: BoolArray | bool,
    missing: str,
    warning_messages: list[str],
) -> tuple[Int64Array, int]:
    """Return the rows to test, and the number of incomplete rows that were dropped.

    Rows outside `row_mask`, and rows that are empty in both x and y, are not counted.
    """
    tables = [x, y, *design]
    masks = [table.compute_missing_mask() for table in tables]
    is_empty = np.logical_and.reduce([mask.sum(axis=1) == mask.shape[1] for mask in masks[:2]])
    rows = np.flatnonzero(row_mask & ~is_empty)
    is_incomplete, missing_counts = np.zeros(len(rows), bool), []
    for table, mask in zip(tables, masks, strict=True):
        mask = mask if len(rows) == len(is_empty) else mask[rows]
        counts = mask.sum(axis=0)
        has_values = counts < len(rows)
        # An empty column is ignored only if it came as part of a whole x or y.
        is_optional = table is x or (table is y and has_values.any())
        for column in np.flatnonzero(~has_values).tolist():
            if not is_optional or (len(rows) and table.names[column] in table.explicit_names):
                raise DataError(f"{table.format_label(column)} has only missing values.")
        incomplete_columns = np.flatnonzero(counts * has_values)
        if len(incomplete_columns) and not (table is x and missing == "keep"):
            is_incomplete |= mask[:, incomplete_columns].sum(axis=1) > 0
            missing_counts += [(counts[i], table.names[i]) for i in incomplete_columns]
    if n_dropped := int(is_incomplete.sum()):
        warning_messages.append(_report_dropped_rows(n_dropped, len(rows), missing_counts, missing))
    rows = rows[~is_incomplete]
    if len(rows) < MIN_ROWS:
        raise DataError(f"The test needs at least {MIN_ROWS} complete rows; got {len(rows)}.")
    return rows, n_dropped


def _report_dropped_rows(
    n_dropped: int, row_count: int, missing_counts: list[tuple[int, Hashable]], missing: str
) -> str:
    """Return the warning about dropped rows, or raise if they may not be dropped."""
    largest_first = sorted(missing_counts, key=lambda item: -item[0])
    columns = join_truncated(f"{format_value(name)} ({count:,})" for count, name in largest_first)
    finding = f"{n_dropped:,} of {row_count:,} rows have missing values, in {columns}"
    keep_hint = 'pass missing="keep" to let the trees split on missing values in x'
    if missing == "raise":
        raise DataError(f'{finding}. Pass missing="drop" to drop those rows, or {keep_hint}.')
    if n_dropped > row_count / 2:
        hint = "drop those rows yourself" if missing == "keep" else keep_hint
        raise DataError(
            f"{finding}: too many to drop by default. Remove or impute those columns, or {hint}."
        )
    return f"{finding}. They were dropped."
