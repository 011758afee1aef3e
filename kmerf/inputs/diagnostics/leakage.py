"""Warnings about columns and rows that were computed from the others."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from kmerf.inputs.encoding.columns import NumericTable, to_dense
from kmerf.support.arrays import Int64Array

_MIN_SUMMED_VALUES, _MAX_SUMMED_COLUMNS = 6, 200
# This many rows rule out nearly every column.
_PREVIEW_ROWS = 20


def check_leaked_columns(
    x: NumericTable, y: NumericTable, events: NumericTable | None, rows: Int64Array
) -> Iterator[str]:
    """Yield a warning for each column of x that copies y or `events`, unless it is all of x."""
    if len(x.names) == 1:
        return
    preview = to_dense(x.values[rows[:_PREVIEW_ROWS]])
    for y_column, values in enumerate(y.values[rows].T):
        if not values.min() < values.max():
            continue
        is_candidate = (preview == values[:_PREVIEW_ROWS, None]).all(axis=0)
        for column in np.flatnonzero(is_candidate).tolist():
            has_same_levels = list(x.levels.get(column, [])) == list(y.levels.get(y_column, []))
            if has_same_levels and np.array_equal(x.get_column(column)[rows], values):
                yield (
                    f"{x.format_label(column)} is a copy of {y.names[y_column]}, so the test "
                    "will find that y depends on itself. Remove it from x."
                )
    if events is None:
        return
    is_event = events.values[rows, 0] == 1
    is_same_status = is_event == is_event[0]
    is_candidate = ((preview == preview[0]) == is_same_status[:_PREVIEW_ROWS, None]).all(axis=0)
    for column in [] if is_same_status.all() else np.flatnonzero(is_candidate).tolist():
        codes = pd.factorize(x.get_column(column)[rows])[0]
        if np.array_equal(codes, ~is_same_status) and x.names[column] not in x.explicit_names:
            yield (
                f"{x.format_label(column)} determines which times are censored. If it is the "
                "event indicator, remove it from x."
            )


def check_total_row(x: NumericTable, y: NumericTable) -> Iterator[str]:
    """Yield a warning if the last row is the sum of the others, as in a spreadsheet."""
    if not isinstance(x.values, np.ndarray) or len(x.values) < _MIN_SUMMED_VALUES:
        return
    for table in (y, x):
        for column, values in enumerate(table.values[:, :_MAX_SUMMED_COLUMNS].T):
            others, last = values[:-1], values[-1]
            if (
                column not in table.levels
                and abs(last) / 2 > abs(others[0])
                and np.isclose(np.nansum(others / last), 1, rtol=1e-6)
                and np.nanmax(np.abs(others)) < abs(last) / 2
                and len(pd.unique(others)) >= _MIN_SUMMED_VALUES
            ):
                yield (
                    f"{table.format_label(column)} ends with the sum of its other values. If the "
                    "last row holds totals, remove it."
                )
                return
