"""Conversion of R's data, from reticulate or rpy2.

Both bridges turn some kinds of NA into ordinary values, so `serialize_table.R` sends each column
as doubles, which keep NA as NaN, along with its levels.
"""

from collections.abc import Callable, Mapping
from functools import cache
from importlib.resources import files
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from kmerf.inputs.conversion.r_row_names import convert_r_row_names
from kmerf.inputs.conversion.types import DistanceMatrix, FormulaVariable, Table
from kmerf.support.arrays import Float64Array
from kmerf.support.messages import DataError


def deserialize_table(fields: Mapping[str, Any]) -> Table | DistanceMatrix:
    """Rebuild an object from the output of R's ``serialize_table``."""
    values = np.ravel(np.asarray(fields["values"], float))
    # R's NA is a signaling NaN, on which NumPy's arithmetic would warn.
    values = np.where(np.isnan(values), np.nan, values)
    argument_name, form = fields["argument_name"], fields["form"]
    if form == "dist":  # R's lower triangle by column is SciPy's upper triangle by row.
        return DistanceMatrix(values, _make_index(fields, np.ravel(fields["shape"])[0]))
    names = pd.Index(list(fields["names"]))
    if form == "sparse":
        from scipy.sparse import csc_array

        rows, starts, shape = (np.ravel(fields[key]) for key in ("rows", "starts", "shape"))
        cells = csc_array((values, rows, starts), shape=tuple(shape))
        return Table(argument_name, cells, names, _make_index(fields, shape[0]))
    by_column = values.reshape(len(names), len(values) // max(len(names), 1))
    index = _make_index(fields, by_column.shape[1])
    frame = _decode_columns(fields, by_column)
    return Table(
        argument_name,
        frame.set_axis(names, axis=1).reindex(range(len(index))).set_axis(index),
        names,
        index,
        is_named=list(names) != [argument_name],  # R names a vector after its argument.
        is_survival=form == "Surv",
        explicit_names=frozenset(compress(names, np.ravel(fields.get("explicit", [])))),
        interactions=tuple(
            tuple(FormulaVariable(label, tuple(columns), flag) for label, columns, flag in term)
            for term in fields.get("interactions", [])
        ),
    )


def _make_index(fields: Mapping[str, Any], row_count: int) -> pd.Index:
    return convert_r_row_names(fields["row_kind"], fields["row_labels"], row_count)


def _decode_columns(fields: Mapping[str, Any], by_column: Float64Array) -> pd.DataFrame:
    date_columns = np.ravel(fields.get("date_columns", [])).astype(int)
    integer_columns = np.ravel(fields.get("integer_columns", [])).astype(int)
    if not (fields.get("coded") or len(date_columns) or len(integer_columns)):
        return pd.DataFrame(by_column.T)
    columns = dict(enumerate(by_column))
    for index in integer_columns:
        columns[index] = by_column[index].astype(np.int64)
    for index in date_columns:
        if not np.isinf(by_column[index]).any():  # Otherwise the encoder names the column.
            columns[index] = np.rint(1e6 * by_column[index]).astype("datetime64[us]")
    for index, kind, levels in fields["coded"]:
        codes = np.nan_to_num(by_column[index] - 1, nan=-1).astype(np.int64)
        if kind == "integer":
            columns[index] = pd.array(list(map(int, levels))).take(codes, allow_fill=True)
        else:
            column = pd.Categorical.from_codes(codes, list(levels), ordered=kind == "ordered")
            columns[index] = column.astype(object) if kind == "text" else column
    return pd.DataFrame(columns)


@cache
def _load_serializer() -> Callable[..., Any]:
    from rpy2 import rinterface

    source = files("kmerf.inputs.conversion").joinpath("serialize_table.R").read_text("utf-8")
    guarded = "function(...) tryCatch(serialize_table(...), error = conditionMessage)"
    return rinterface.evalr(f"local({{{source}\n{guarded}}}, new.env(parent = baseenv()))")


def convert_rpy2_object(value: object, argument_name: str) -> Table | DistanceMatrix:
    """Convert an rpy2 vector, factor, matrix, data frame, ``ts``, ``dist`` or ``Surv``."""
    from rpy2.rinterface import StrSexpVector

    serialized = _load_serializer()(value, StrSexpVector([argument_name]))
    if isinstance(serialized, StrSexpVector):
        raise DataError(serialized[0])
    fields = dict(zip(serialized.names, map(_convert_field, serialized), strict=True))
    fields["coded"] = [(int(index[0]), *rest) for index, *rest in fields.get("coded", [])]
    return deserialize_table(fields)


def _convert_field(value: Any) -> Any:
    from rpy2.rinterface import ListSexpVector, StrSexpVector

    if isinstance(value, ListSexpVector):
        return list(map(_convert_field, value))
    if isinstance(value, StrSexpVector):
        return value[0]
    return np.array(value.memoryview() if len(value) else [])  # rpy2 has no empty memoryview.
