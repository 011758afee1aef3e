"""Encoding of strata and clusters, in which any value is a label."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kmerf.inputs.conversion.types import Table
from kmerf.inputs.encoding.columns import Levels, NumericTable, factorize_column
from kmerf.inputs.encoding.text import check_ambiguous_labels
from kmerf.inputs.validation import is_number
from kmerf.support.arrays import Float64Array, Int64Array
from kmerf.support.messages import DataError, DataTypeError, format_value

# The bin labels of pandas.cut and R's cut().
_BIN_LABEL = re.compile(r"[(\[][-+\d.e]*(inf)?, ?[-+\d.e]*(inf)?[)\]]", re.IGNORECASE)


def encode_groups(table: Table) -> NumericTable:
    """Encode each column's labels as codes."""
    name = table.argument_name
    if table.is_sparse:
        raise DataTypeError(f"{name} must hold one label for each row, not a sparse matrix.")
    groups = NumericTable(name, table.names, np.empty(table.cells.shape), is_named=table.is_named)
    messages = list[str]()
    for index, (_, column) in enumerate(table.cells.items()):
        label = groups.format_label(index)
        codes, levels = groups.values[:, index], groups.levels[index] = factorize_column(
            column, label
        )
        messages += check_ambiguous_labels([v for v in levels if isinstance(v, str)], label)
        if name == "strata" and len(levels):
            messages += _check_continuous_strata(codes, levels, label)
    return replace(groups, warning_messages=tuple(messages))


def _check_continuous_strata(codes: Float64Array, levels: Levels, label: str) -> Iterator[str]:
    """Warn or raise if strata are a measurement, raw or binned."""
    hint = "To adjust for a measurement, pass it as covariates."
    if len(levels) > 1 and all(_BIN_LABEL.fullmatch(str(level)) for level in levels):
        yield (
            f"{label} holds bins, such as {levels[0]}. The binned variable still varies within "
            f"each, and can make x and y dependent there. {hint}"
        )
    sizes = np.bincount(codes[~np.isnan(codes)].astype(np.int64))
    singleton_count = int((sizes == 1).sum())
    if 2 * singleton_count > sizes.sum() and all(map(is_number, levels)):
        message = (
            f"{label} looks continuous: {singleton_count:,} of {sizes.sum():,} rows have a unique "
            f"value, such as {format_value(levels[sizes.argmin()])}. In a stratum of one row, "
            f"permuting y cannot change it. {hint}"
        )
        # Whole numbers may label matched sets, many of which lost their other rows.
        if singleton_count == sizes.sum() or any(level % 1 for level in levels):
            raise DataError(message)
        yield message


def compute_sorted_codes(groups: NumericTable, rows: Int64Array) -> list[Int64Array]:
    """Return each column's labels as codes that do not depend on the order of the rows."""
    return [
        np.argsort(np.argsort(levels.astype(str)))[groups.values[rows, column].astype(np.int64)]
        for column, levels in groups.levels.items()
    ]
