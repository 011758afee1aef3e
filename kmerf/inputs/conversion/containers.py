"""Conversion of other libraries' tables to pandas, with their names and declared types."""

from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kmerf.support.messages import DataError, DataTypeError, format_column_label

if TYPE_CHECKING:
    import narwhals


def get_package_name(value: object) -> str:
    """Return the top-level package of a value's type, without importing it."""
    return type(value).__module__.partition(".")[0]


def convert_columnar(value: Any, argument_name: str) -> pd.DataFrame:
    """Convert a polars or Arrow container by column, since ``to_pandas`` would need pyarrow."""
    import narwhals

    if get_package_name(value) == "pyarrow":
        import pyarrow

        value = pyarrow.table(value if hasattr(value, "schema") else {argument_name: value})
    table = narwhals.from_native(value, allow_series=True)
    if isinstance(table, narwhals.Series):
        table = table.alias(table.name or argument_name).to_frame()
    table = table.collect() if isinstance(table, narwhals.LazyFrame) else table
    return pd.DataFrame(
        {
            name: values
            for column in table.iter_columns()
            for name, values in _flatten_column(column, column.name, argument_name)
        }
    )


def convert_arrow_columns(frame: pd.DataFrame, argument_name: str) -> pd.DataFrame:
    """Replace a frame's Arrow-backed columns, some of which pandas cannot compute with."""
    if not any(isinstance(dtype, pd.ArrowDtype) for dtype in set(frame.dtypes)):
        return frame
    import narwhals

    columns = []
    for name, column in frame.reset_index(drop=True).items():
        if isinstance(column.dtype, pd.ArrowDtype):
            series = narwhals.from_native(column.array.__arrow_array__(), series_only=True)
            parts = _flatten_column(series, name, argument_name)
            columns += [pd.Series(values, name=part_name) for part_name, values in parts]
        else:
            columns.append(column)
    return pd.concat(columns, axis=1).set_axis(frame.index)


def _flatten_column(
    column: narwhals.Series[Any], name: Hashable, argument_name: str
) -> Iterator[tuple[Hashable, object]]:
    """Yield the name and values of a column, or of each part of a struct or fixed-size array."""
    import narwhals

    match dtype := column.dtype:
        case narwhals.Struct():
            for field in dtype.fields:
                part = column.struct.field(field.name)
                yield from _flatten_column(part, f"{name}.{field.name}", argument_name)
        case narwhals.Array():
            rows = [np.full(dtype.shape, np.nan) if r is None else r for r in column.to_numpy()]
            for index, values in enumerate(np.reshape(rows, (len(rows), -1)).T):
                yield f"{name}.{index}", values
        case narwhals.List():
            raise DataTypeError(
                f"{format_column_label(argument_name, name)} holds lists or arrays. Pass each "
                "element as a column."
            )
        case narwhals.Enum():
            yield name, pd.Categorical(column.to_list(), dtype.categories, ordered=True)
        case narwhals.Categorical() if narwhals.is_ordered_categorical(column):
            levels = column.to_arrow().dictionary.drop_null().unique().to_pylist()
            yield name, pd.Categorical(column.to_list(), levels, ordered=True)
        case narwhals.Categorical():
            yield name, pd.Categorical(column.to_list())
        case narwhals.Datetime() if dtype.time_zone:
            yield name, pd.to_datetime(column.to_list())
        # NumPy's floats would round large integers.
        case _ if dtype == narwhals.String or (dtype.is_integer() and column.null_count()):
            yield name, pd.array(column.to_list())
        case _:
            yield name, column.to_numpy()


def convert_xarray(value: Any, argument_name: str) -> tuple[pd.DataFrame, pd.Index | None]:
    """Return the frame, and the first dimension's coordinate, if it has one."""
    is_dataset = hasattr(value, "data_vars")
    if len(value.dims) > (1 if is_dataset else 2):
        raise DataError(
            f"{argument_name} has {len(value.dims)} dimensions. Stack it to one row for each "
            "observation."
        )
    frame = value.to_dataframe()[list(value.data_vars)] if is_dataset else value.to_pandas()
    return pd.DataFrame(frame), value.indexes.get(next(iter(value.dims), None))
