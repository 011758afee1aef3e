"""Concatenation of samples into one table, with a label for each row's sample."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kmerf.inputs.alignment import align_rows
from kmerf.inputs.conversion.containers import get_package_name
from kmerf.inputs.conversion.tables import (
    convert_if_r_object,
    is_distance_matrix,
    make_default_names,
    to_table,
)
from kmerf.inputs.conversion.types import Table
from kmerf.inputs.distances.matrices import resembles_distance_matrix
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.encoding.columns import to_frame
from kmerf.inputs.encoding.times import find_time_level
from kmerf.inputs.ksample.dataset import KSampleDataset, build_ksample_dataset
from kmerf.support.arrays import Int64Array
from kmerf.support.messages import (
    DataError,
    DataTypeError,
    format_value,
    join_truncated,
    translate_syntax,
)

_DESIGN_ARGUMENTS = {"strata", "clusters", "covariates", "time", "event", "entry"}


def combine_samples(samples: Sequence[object], data_options: dict[str, Any]) -> KSampleDataset:
    """Stack two or more samples, and their design, against each row's sample label."""
    tables = _convert_samples(samples, data_options.get("metric"))
    design = {
        name: _stack_design_argument(data_options[name], name, tables)
        for name in data_options.keys() & _DESIGN_ARGUMENTS
    }
    codes = np.repeat(np.arange(len(tables)), [table.row_count for table in tables])
    labels = pd.Categorical.from_codes(codes, [table.argument_name for table in tables])
    stacked = _stack_tables(tables, "x")
    # Only times are kept of the row labels, for the check of serial correlation.
    times = [level for table in tables if (level := find_time_level(table.index)) is not None]
    if len(times) == len(tables) and len({level.dtype for level in times}) == 1:
        stacked = replace(stacked, index=times[0].append(times[1:]))
    return build_ksample_dataset(stacked, to_table(labels, "sample"), **data_options | design)


def encode_samples(
    samples: Sequence[object], forest: str, data_options: dict[str, Any]
) -> tuple[EncodedDataset, Int64Array]:
    """Return the dataset of a k-sample test, and the number of its rows from each sample."""
    return encode_combined_samples(combine_samples(samples, data_options), forest)


def encode_combined_samples(
    combined: KSampleDataset, forest: str
) -> tuple[EncodedDataset, Int64Array]:
    """Return what `encode_samples` does, from samples that are already stacked."""
    dataset = combined.encode(forest)
    sizes = combined.count_group_sizes(dataset)
    if not sizes.all():
        raise DataError(f"{combined.group_names[sizes.argmin()]} has no complete rows. Omit it.")
    return dataset, sizes


def _convert_samples(samples: Sequence[object], metric: object) -> list[Table]:
    by_name = {f"sample {number}": sample for number, sample in enumerate(samples, 1)}
    if len(samples) == 1 and isinstance(samples[0], Mapping):
        by_name = {str(name): sample for name, sample in samples[0].items()}
    by_name = {name: convert_if_r_object(sample, name) for name, sample in by_name.items()}
    tables = [to_table(s, name) for name, s in by_name.items() if not is_distance_matrix(s)]
    if (
        (isinstance(metric, str) and metric == "precomputed")
        or len(tables) < len(by_name)
        or any(map(resembles_distance_matrix, tables))
    ):
        raise DataError(
            "Distances within each sample say nothing of those between samples. Pass the samples' "
            "tables and a metric, or pass all the distances as y to "
            f"{translate_syntax('independence_test')}, with the groups as x."
        )
    if len(tables) < 2:
        raise DataTypeError("Pass two or more samples, each as its own argument.")
    for table in tables:
        if not table.row_count:
            raise DataError(f"{table.argument_name} has no rows.")
    return tables


def _stack_tables(tables: list[Table], argument_name: str) -> Table:
    """Concatenate rows. Named columns are matched by name, and others by position."""
    reference = next((table for table in tables if table.is_named), tables[0])
    if len({table.is_survival for table in tables}) > 1:
        raise DataError("Either all samples or none must be survival data.")
    names = reference.names
    names = names if reference.is_named else make_default_names(argument_name, len(names))
    parts = [_match_columns(table, reference) for table in tables]
    if all(part.is_sparse for part in parts):
        from scipy import sparse

        cells = sparse.vstack([part.cells for part in parts])
    else:
        frames = [to_frame(part).set_axis(names, axis=1) for part in parts]
        cells = pd.concat(frames, ignore_index=True)
        # concat returns plain values unless all samples have the same categories.
        for column, dtypes in enumerate(zip(*(frame.dtypes for frame in frames), strict=True)):
            if declared := {dtype for dtype in dtypes if isinstance(dtype, pd.CategoricalDtype)}:
                cells.isetitem(column, _unify_categories(cells.iloc[:, column], declared))
    return replace(reference, argument_name=argument_name, cells=cells, names=names, index=None)


def _unify_categories(values: pd.Series, dtypes: set[pd.CategoricalDtype]) -> pd.Series:
    """Return `values` as ordered categories if the samples agree on an order, or unordered."""
    orders = [dtype.categories for dtype in dtypes if dtype.ordered]
    for levels in orders:
        if values.dropna().isin(levels).all() and all(
            levels[levels.isin(order)].equals(order) for order in orders
        ):
            return values.astype(pd.CategoricalDtype(levels, ordered=True))
    return values.astype("category")


def _match_columns(table: Table, reference: Table) -> Table:
    """Return `table` with its columns in the order of `reference`."""
    has_same_count = len(table.names) == len(reference.names)
    is_positional = len(table.names) == 1 or table.is_survival or not table.is_named
    if (has_same_count and is_positional) or table.names.equals(reference.names):
        return table
    if not table.is_named:
        raise DataError(
            f"{reference.argument_name} has {len(reference.names):,} columns but "
            f"{table.argument_name} has {len(table.names):,}. All samples need the same columns."
        )
    unmatched = table.names.symmetric_difference(reference.names, sort=False)
    if len(unmatched) or not (has_same_count and table.names.is_unique):
        names = unmatched if len(unmatched) else table.names[table.names.duplicated()]
        raise DataError(
            f"{reference.argument_name} and {table.argument_name} do not have the same distinct "
            f"columns: {join_truncated(map(format_value, names))}. All samples need the same "
            "columns."
        )
    return table.select(table.names.get_indexer(reference.names))


def _stack_design_argument(value: Any, argument_name: str, samples: list[Table]) -> Any:
    """Align a design argument, given whole or for each sample, with the stacked rows."""
    value = convert_if_r_object(value, argument_name)
    is_per_sample = isinstance(value, list | tuple) and len(value) == len(samples)
    if is_per_sample and all(isinstance(v, Table) or pd.api.types.is_list_like(v) for v in value):
        parts = [to_table(part, argument_name) for part in value]
        row_count = sum(sample.row_count for sample in samples)
        if all(part.row_count == row_count for part in parts):  # Columns, not samples.
            columns = (_stack_design_argument(part, argument_name, samples) for part in parts)
            return [column.cells.iloc[:, 0].array for column in columns]
        aligned = [align_rows([*pair])[1] for pair in zip(samples, parts, strict=True)]
        return _stack_tables(aligned, argument_name)
    if not (
        isinstance(value, Table | pd.Series | pd.DataFrame) or get_package_name(value) == "xarray"
    ):
        return value
    table = to_table(value, argument_name)
    indexes = [sample.index for sample in samples if sample.index is not None]
    if table.index is not None and len(indexes) == len(samples) and table.index.is_unique:
        # Samples that were selected from one frame keep that frame's row labels.
        order = table.index.get_indexer(indexes[0].append(indexes[1:]))
        if np.array_equal(np.sort(order), np.arange(table.row_count)):
            return table.take(order, None)
    return replace(table, index=None)
