"""Conversion of any table-like object to a `Table`."""

import os
import sys
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from kmerf.inputs.conversion.containers import (
    convert_arrow_columns,
    convert_columnar,
    convert_xarray,
    get_package_name,
)
from kmerf.inputs.conversion.r_adapter import convert_rpy2_object
from kmerf.inputs.conversion.types import Table
from kmerf.support.messages import DataError, DataTypeError, format_value, join_truncated


def make_default_names(argument_name: str, count: int) -> pd.Index:
    """Return names for `count` unnamed columns."""
    return pd.Index([f"{argument_name}{column if count > 1 else ''}" for column in range(count)])


def is_distance_matrix(value: object) -> bool:
    """Return True for scikit-bio's ``DistanceMatrix``, or an object with its attributes."""
    is_table = get_package_name(value) in ("xarray", "pandas", "numpy", "dask") or isinstance(
        value, pd.DataFrame | pd.Series
    )
    return not is_table and hasattr(value, "data") and not callable(getattr(value, "ids", len))


def reject_distance_matrix(argument_name: str) -> NoReturn:
    """Raise for distances in any argument but y."""
    raise DataError(
        f"{argument_name} holds distances between rows, but trees split on variables. Pass the "
        'distances as y, with metric="precomputed", and the explanatory variables as x.'
    )


def convert_if_r_object(value: Any, argument_name: str) -> Any:
    """Convert an rpy2 object, and return any other value unchanged."""
    is_r_object = get_package_name(value) == "rpy2"
    return convert_rpy2_object(value, argument_name) if is_r_object else value


def to_table(value: Any, argument_name: str) -> Table:
    """Convert a list, mapping, array, frame, series or sparse matrix, without modifying it."""
    value = convert_if_r_object(value, argument_name)
    if isinstance(value, Table):
        return replace(value, argument_name=argument_name)
    if is_distance_matrix(value):
        reject_distance_matrix(argument_name)
    package = get_package_name(value)
    if package == "dask":
        return to_table(value.compute(), argument_name)
    if package == "biom":  # skbio.Table, whose samples are its columns.
        names, index = (pd.Index(value.ids(axis)) for axis in ("observation", "sample"))
        return Table(argument_name, value.matrix_data.T, names, index)
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value):
        matrix = value.reshape((-1, 1)) if value.ndim == 1 else value
        names = make_default_names(argument_name, matrix.shape[1])
        return Table(argument_name, matrix, names, is_named=False)
    if isinstance(value, pd.Series):
        frame = value.to_frame(argument_name if value.name is None else value.name)
        return replace(to_table(frame, argument_name), is_named=value.name is not None)
    if isinstance(value, pd.DataFrame):
        frame = convert_arrow_columns(value, argument_name)
        return Table(argument_name, frame, frame.columns, frame.index)
    if isinstance(value, np.ndarray) and value.dtype.names:
        return _convert_records(pd.DataFrame(value), argument_name)
    index = None
    if package in ("polars", "pyarrow"):
        frame = convert_columnar(value, argument_name)
    elif package == "xarray":
        frame, index = convert_xarray(value, argument_name)
    elif isinstance(value, Mapping):
        frame, index = _convert_mapping(value, argument_name)
    else:
        frame = _convert_sequence(value, argument_name)
    is_named = not frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    names = frame.columns if is_named else make_default_names(argument_name, frame.shape[1])
    return Table(argument_name, frame.set_axis(names, axis=1), names, index, is_named)


def _convert_records(frame: pd.DataFrame, argument_name: str) -> Table:
    """Convert a record array. In scikit-survival's layout, it is survival data."""
    kinds = "".join("n" if dtype.kind in "fium" else dtype.kind for dtype in frame.dtypes)
    names = frame.columns
    if kinds == "bn" and "censored" in names[0].lower():
        raise DataError(
            f"The field {format_value(names[0])} of {argument_name} must be True where the event "
            "was observed, but its name suggests the opposite. Pass the times as y, and the event "
            "indicator as event=."
        )
    if kinds == "bnn" and (frame.iloc[:, 1] < frame.iloc[:, 2]).all():
        raise DataError(
            f"{argument_name} has the fields {join_truncated(map(format_value, names))}, as "
            "start-stop survival data does. Only right censoring is supported. If they are three "
            "variables, pass a data frame."
        )
    return Table(argument_name, frame, names, is_survival=kinds == "bn")


def _convert_mapping(
    value: Mapping[Hashable, Any], argument_name: str
) -> tuple[pd.DataFrame, pd.Index | None]:
    """Join named columns. Those with an index are aligned by it."""
    columns = dict(value)
    for name, column in value.items():
        if get_package_name(column) == "xarray" and column.indexes:
            columns[name] = column.to_pandas()
    frame = convert_arrow_columns(pd.DataFrame(columns), argument_name)
    return frame, frame.index if any(isinstance(c, pd.Series) for c in columns.values()) else None


def _convert_sequence(value: Any, argument_name: str) -> pd.DataFrame:
    if isinstance(value, str | os.PathLike) or not pd.api.types.is_list_like(value, False):
        raise DataTypeError(
            f"{argument_name} must hold one row for each observation (a list, array, series or "
            f"data frame), not {format_value(value)}. To name columns, pass a formula such as "
            '"y ~ ." and data.'
        )
    if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
        return convert_arrow_columns(pd.DataFrame({0: value}), argument_name)
    if hasattr(value, "__array__"):
        array = value if np.ma.isMaskedArray(value) else np.asarray(value)
        if array.ndim > 2:
            raise DataError(
                f"{argument_name} has {array.ndim} dimensions. Reshape it to one row for each "
                "observation."
            )
        if np.ma.isMaskedArray(array) and array.dtype.kind != "f":
            return pd.DataFrame(array.data).mask(np.ma.getmaskarray(array).reshape(len(array), -1))
        return pd.DataFrame(array, copy=False)
    rows: list[Any] = [None if row is np.ma.masked else row for row in value]
    if len({len(row) if pd.api.types.is_list_like(row) else None for row in rows}) > 1:
        raise DataError(f"The rows of {argument_name} differ in length. Pass a rectangular table.")
    return pd.DataFrame(rows)
