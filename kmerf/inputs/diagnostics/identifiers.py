"""Removal of identifier columns, which predict y in a file that is sorted by it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kmerf.inputs.diagnostics.duplicates import MAX_DUPLICATE_FRACTION, factorize_table_rows
from kmerf.inputs.encoding.columns import NumericTable
from kmerf.inputs.encoding.text import has_too_many_levels, is_identifier_name, is_row_number_name
from kmerf.support.arrays import Int64Array
from kmerf.support.messages import format_value

# Under a name that a measurement may have too, row numbers fill this fraction of their range.
_MIN_ROW_NUMBER_DENSITY = 0.25


def drop_identifier_columns(
    table: NumericTable, samples: Sequence[Int64Array] | None = None
) -> NumericTable:
    """Drop the columns of distinct text, or of distinct integers under an identifier's name.

    Explicit columns stay, and so does a sole numeric column. If `samples` has the rows of each
    sample, integers need only be distinct within each.
    """
    if not isinstance(table.values, np.ndarray):
        return table
    all_rows = np.arange(len(table.values))
    identifiers, warning_messages = [], []
    for column, name in enumerate(table.names.tolist()):
        if name in table.explicit_names or (samples and column in table.levels):
            continue
        if column in table.levels:
            if _is_distinct(table, column, all_rows):
                identifiers.append(column)
            elif name not in table.categorical_names and has_too_many_levels(
                count := len(table.levels[column]), len(all_rows)
            ):
                warning_messages.append(
                    f"{table.format_label(column)} has {count:,} labels in {len(all_rows):,} rows, "
                    f"such as {format_value(table.levels[column][0])}, and is tested as a "
                    "category. If it identifies subjects, pass it as clusters."
                )
        elif len(table.names) > 1 and (
            (is_certain := is_identifier_name(name)) or is_row_number_name(name)
        ):
            min_density = 0 if is_certain else _MIN_ROW_NUMBER_DENSITY
            if all(_is_counter(table, column, rows, min_density) for rows in samples or [all_rows]):
                identifiers.append(column)
    warning_messages += [
        f"{table.format_label(column)} looks like an ID or saved row numbers, and was dropped. To "
        "test it, name it in a formula."
        for column in identifiers
    ]
    if not warning_messages:
        return table
    values = table.values.copy(order="K")
    values[:, identifiers] = np.nan
    return replace(
        table,
        values=values,
        levels={i: levels for i, levels in table.levels.items() if i not in identifiers},
        warning_messages=(*table.warning_messages, *warning_messages),
    )


def _is_distinct(table: NumericTable, column: int, rows: Int64Array) -> bool:
    """Return True if a column's values are distinct, apart from a few wholly duplicate rows."""
    rows = rows[~np.isnan(table.values[rows, column])]
    count = len(pd.unique(table.values[rows, column]))
    if count <= 2 or count < (1 - MAX_DUPLICATE_FRACTION) * len(rows):
        return False
    return count == len(rows) or count == factorize_table_rows([table], rows).max() + 1


def _is_counter(table: NumericTable, column: int, rows: Int64Array, min_density: float) -> bool:
    values = pd.Series(table.values[rows, column]).dropna()
    return bool(
        (values % 1 == 0).all()
        and _is_distinct(table, column, rows)
        and len(values) >= min_density * (values.max() - values.min())
    )
