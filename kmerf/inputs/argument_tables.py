"""Resolution of a call's arguments to aligned tables: x, y and the design."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kmerf.inputs.alignment import align_rows, find_id_column_order, join_tables
from kmerf.inputs.conversion.r_row_names import R_UNNAMED_INDEX
from kmerf.inputs.conversion.tables import (
    convert_if_r_object,
    is_distance_matrix,
    reject_distance_matrix,
    to_table,
)
from kmerf.inputs.conversion.types import Table
from kmerf.inputs.distances.matrices import parse_distance_matrix, resembles_distance_matrix
from kmerf.inputs.encoding.groups import encode_groups
from kmerf.inputs.encoding.survival import RIGHT_CENSORING_HINT
from kmerf.inputs.encoding.times import encode_index_times, encode_times
from kmerf.inputs.formula import evaluate_formula
from kmerf.support.arrays import Float64Array
from kmerf.support.messages import (
    DataError,
    DataTypeError,
    format_value,
    join_truncated,
    translate_syntax,
)


@dataclass(frozen=True)
class ArgumentTables:
    """Tables whose rows are in one order.

    If y is a distance `matrix`, its table is the one that `parse_distance_matrix` describes.
    `terms` has the formula's term for each column of x.
    """

    x: Table
    y: Table
    design: list[Table]
    matrix: Float64Array | None
    terms: list[str] | None


def resolve_argument_tables(
    x: Any,
    y: Any,
    data: object,
    design: dict[str, object],
    is_precomputed: bool,
    x_name: str,
    y_name: str,
) -> ArgumentTables:
    """Evaluate a formula, look up the columns that `design` names, and align all rows."""
    x, y = convert_if_r_object(x, x_name), convert_if_r_object(y, y_name)
    formula = x if isinstance(x, str) and "~" in x else None
    if formula and data is None:
        y, data = None, y
    if formula and data is None:
        raise TypeError('A formula takes its columns from data: ("y ~ a + b", data=frame).')
    if not formula and y is None:
        raise TypeError(f'Pass x and {y_name}, or a formula and data: ("y ~ .", data=frame).')
    if type(y).__name__ == "CensoredData":  # SciPy's, which loses the order of the rows.
        raise DataTypeError(f"CensoredData cannot be aligned with x. {RIGHT_CENSORING_HINT}")
    x = to_table(data, "data") if formula else to_table(x, x_name)
    source = x if formula else None if data is None else to_table(data, "data")
    for table in filter(None, (source, x)):
        _reject_unsplit_file(table)

    matrix, order = None, None
    if y is not None and (is_precomputed or is_distance_matrix(y)):
        matrix, y = parse_distance_matrix(y, y_name, x.index)
    elif y is not None:
        y = to_table(y, y_name)
        _reject_undeclared_distances(y)
    if y is not None and (order := find_id_column_order(y, x)) is not None:
        y = y.take(order, x.index)

    sources = [source] if source else [x] if matrix is not None else [x, y]
    tables, used_names = [], {name: list[Hashable]() for name in ("data", x_name, y_name)}
    for name, value in design.items():
        table, owner = resolve_design_table(value, name, sources)
        if owner:
            used_names[owner] += list(table.names)
        elif order is not None and (np.diff(order) != 1).any() and _is_positional(table):
            raise DataError(
                f"{x.argument_name} and {y_name} have their rows in different orders, and {name} "
                "has no names to say which it follows. Put them in one order."
            )
        tables += [table] if len(table.names) else []

    terms = None
    if formula:
        reserved = [*used_names["data"], *(y.names if y and matrix is None else [])]
        make_lag_keys = partial(_make_lag_keys, x, list(tables))
        x, left, declared, terms = evaluate_formula(formula, x, reserved, bool(y), make_lag_keys)
        for name in design.keys() & {table.argument_name for table in declared} - {"covariates"}:
            raise TypeError(f"The formula already declares {name}. Omit the argument {name}.")
        tables += declared
        if left:
            y = replace(left, argument_name=y_name)
            if is_precomputed:
                matrix, y = parse_distance_matrix(y, y_name, x.index)
            else:
                _reject_undeclared_distances(y)
    else:
        x, y = x.drop_columns(used_names[x_name]), y.drop_columns(used_names[y_name])
    if resembles_distance_matrix(x):
        reject_distance_matrix(x_name)
    for table in (x, *tables):
        if table.is_survival:
            raise DataError(
                f"{table.argument_name} holds censored times, which can only be the outcome. If "
                "they are two ordinary columns, pass a data frame."
            )
    if y.is_survival:
        if "event" in design:
            raise TypeError(f"{y_name} already has an event indicator. Omit event.")
        tables.append(replace(y.select([0]), argument_name="event"))
        if len(y.names) == 3:
            if "entry" in design:
                raise TypeError(f"{y_name} already has start times. Omit entry.")
            tables.append(replace(y.select([2]), argument_name="entry"))
        y = y.select([1])
    x, y, *tables = align_rows([x, y, *tables])
    return ArgumentTables(x, y, tables, matrix, terms)


def resolve_design_table(
    value: Any, argument_name: str, sources: list[Table]
) -> tuple[Table, str | None]:
    """Convert a design argument. If it names columns, also return their source's name."""
    row_count = sources[0].row_count if sources else None
    is_short = isinstance(value, list | tuple | pd.Index) and len(value) != row_count
    if is_short and len(value) and all(np.shape(part) == (row_count,) for part in value):
        parts = [to_table(part, f"{argument_name}{i}") for i, part in enumerate(value)]
        return join_tables(argument_name, parts), None
    if not (isinstance(value, str) or (is_short and all(isinstance(name, str) for name in value))):
        return to_table(value, argument_name), None
    names = [value] if isinstance(value, str) else list(value)
    frames = [table for table in sources if not table.is_sparse]
    for table in frames:
        if all(name in table.names for name in names):
            columns = table.select(table.names.get_indexer_for(list(dict.fromkeys(names))))
            return replace(columns, argument_name=argument_name), table.argument_name
    if len(set(names)) < len(names):  # Labels of the wrong length, which alignment reports.
        return to_table(value, argument_name), None
    if not frames or not frames[0].is_named:
        raise DataError(
            f"{argument_name}={format_value(value)} names a column, which needs data. Pass the "
            "column itself."
        )
    unknown = next(name for name in names if name not in frames[0].names)
    raise DataError(
        f"{argument_name} names {format_value(unknown)}, but {frames[0].argument_name} has only "
        f"{join_truncated(map(format_value, frames[0].names), 8)}."
    )


def _is_positional(table: Table) -> bool:
    return table.index is None or table.index.name == R_UNNAMED_INDEX


def _make_lag_keys(data: Table, design: list[Table], groups: list[Table]) -> pd.DataFrame:
    """Return each row's series codes and, in the last column, its time."""
    tables = align_rows([data, *design, *groups])
    by_name = {table.argument_name: table for table in tables[1:]}
    axis = encode_times(by_name["time"]) if "time" in by_name else encode_index_times(tables)
    times = axis.table.values if axis else np.arange(data.row_count)
    codes = [encode_groups(by_name[n]).values for n in ("strata", "clusters") if n in by_name]
    return pd.DataFrame(np.column_stack([np.zeros(data.row_count), *codes, times]))


def _reject_undeclared_distances(y: Table) -> None:
    if resembles_distance_matrix(y):
        raise DataError(
            f"{y.argument_name} looks like a matrix of distances. If it is, pass "
            f'metric="precomputed"; otherwise it would be read as {len(y.names):,} outcomes.'
        )


def _reject_unsplit_file(table: Table) -> None:
    name = str(table.names[0]) if len(table.names) == 1 else ""
    if ";" in name or "\t" in name:
        reader = translate_syntax("read_csv's sep= and skiprows=")
        raise DataError(
            f"{table.argument_name} has the single column {format_value(name)}. Check {reader}."
        )
