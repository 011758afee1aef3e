"""The entry point that the R package calls through reticulate."""

import warnings
from collections.abc import Callable
from typing import Any

import pandas as pd

import kmerf
from kmerf.api.plotting import build_effects_plot_spec, build_proximity_plot_spec
from kmerf.api.proximity import compute_kernel_with_row_indices
from kmerf.inputs.alignment import align_rows
from kmerf.inputs.conversion.r_adapter import deserialize_table
from kmerf.inputs.conversion.tables import to_table
from kmerf.inputs.conversion.types import Table
from kmerf.report.htest import build_htest_fields
from kmerf.report.plotting.spec import PlotSpec
from kmerf.report.serialization import serialize_fields
from kmerf.statistics.estimates.estimate import compute_confidence_bounds
from kmerf.statistics.fit import Fit
from kmerf.support.messages import use_r_syntax


def call_function(name: str, tables: list[Any], options: dict[str, object]) -> dict[str, object]:
    """Call the function `name`, and return its serialized value or error, and its warnings."""
    function = _INTERNAL_FUNCTIONS.get(name) or getattr(kmerf, name)
    with use_r_syntax(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", kmerf.KMERFWarning)
        try:
            arguments = {key: _deserialize_option(key, value) for key, value in options.items()}
            reply = {
                "value": _serialize_value(function(*map(_deserialize_tables, tables), **arguments))
            }
        except (MemoryError, TypeError, ValueError) as error:
            reply = {"error": str(error)}
    return reply | {"warnings": list(dict.fromkeys(str(warning.message) for warning in caught))}


def _align_row_numbers(*row_numbers: Table) -> list[object]:
    """Align the row numbers of a formula's variables, before R applies ``subset``."""
    tables = align_rows([to_table(numbers, numbers.names[0]) for numbers in row_numbers])
    return [table.cells.to_numpy() for table in tables]


def _compute_interval(alpha: float, **fit: Any) -> list[float]:
    """Return the ``1 - alpha`` confidence interval from the `fit` stored in an ``htest``."""
    return [*Fit(**fit).interval(alpha)]


def _compute_bounds(columns: Table, alpha: float) -> list[object]:
    """Return the ``1 - alpha`` confidence bounds of the estimates in a table's `columns`."""
    arguments = {name: column.to_numpy(float) for name, column in columns.cells.items()}
    return [bounds.tolist() for bounds in compute_confidence_bounds(**arguments, alpha=alpha)]


_INTERNAL_FUNCTIONS: dict[str, Callable[..., object]] = {
    "build_effects_plot_spec": build_effects_plot_spec,
    "compute_bounds": _compute_bounds,
    "compute_interval": _compute_interval,
    "compute_kernel_with_row_indices": compute_kernel_with_row_indices,
    "align_rows": _align_row_numbers,
    "build_proximity_plot_spec": build_proximity_plot_spec,
}


def _deserialize_tables(serialized: dict[str, Any]) -> object:
    """Deserialize a table, or a dict of samples by name."""
    if isinstance(serialized.get("form"), str):
        return deserialize_table(serialized)
    return {name: deserialize_table(sample) for name, sample in serialized.items()}


def _deserialize_option(name: str, value: object) -> object:
    if isinstance(value, dict) and "row_kind" in value:
        return deserialize_table(value)
    if isinstance(value, list):
        return [_deserialize_option(name, part) for part in value]
    # R's numeric literals are doubles, so 5.0 becomes 5. max_samples=1 stays a fraction.
    if name == "max_samples" and value == 1:
        return 1.0
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _serialize_value(value: object) -> object:
    if isinstance(value, kmerf.KMERFResult):
        return serialize_fields(build_htest_fields(value))
    if isinstance(value, PlotSpec):
        return value.serialize()
    if isinstance(value, pd.DataFrame):
        index = value.index.to_frame().astype(str).add_prefix("index ")
        columns = [*index.items(), *value.items()]
        vectors = serialize_fields({name: column.to_numpy() for name, column in columns})
        return {
            "columns": vectors,
            "attributes": {name: value.attrs.get(name) for name in ("exact", "methods")},
        }
    return value
