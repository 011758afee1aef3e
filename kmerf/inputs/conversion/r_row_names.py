"""Selection of the R row names by which tables can be aligned.

R keeps the old row numbers when it reorders a data frame. A frame that was shuffled by mistake
and one that was sorted to match another thus look alike, and neither alignment is safe.
`serialize_table.R` reports the kind of row names, which becomes the name of the index.
"""

from typing import Any

import numpy as np
import pandas as pd

from kmerf.support.messages import DataError, format_value

R_UNNAMED_INDEX = "R unnamed"
R_NAME_INDEX = "R names"  # Text that the user assigned.
R_INTEGER_INDEX = "R numbers"  # A data frame's current or former row numbers, or IDs.
R_DIGIT_STRING_INDEX = "R digits"  # Such numbers as the names of a vector, matrix or dist.
R_PERIOD_INDEX = "R periods"  # The times of a ts.
R_POSITIONAL_KINDS = (R_UNNAMED_INDEX, R_PERIOD_INDEX)
_NUMBERED_KINDS = (R_INTEGER_INDEX, R_DIGIT_STRING_INDEX)
_KINDS = (R_NAME_INDEX, *R_POSITIONAL_KINDS, *_NUMBERED_KINDS)

type ArgumentIndex = tuple[str, pd.Index]


def convert_r_row_names(kind: str, labels: Any, row_count: int) -> pd.Index:
    """Return the index for row names that `serialize_table.R` described."""
    name = f"R {kind}"
    if name == R_UNNAMED_INDEX:
        return pd.RangeIndex(row_count, name=name)
    if name == R_PERIOD_INDEX:
        # Only order and spacing matter, so days can represent any frequency.
        return pd.PeriodIndex.from_ordinals(np.ravel(labels), freq="D", name=name)
    return pd.Index(np.ravel(labels) if name == R_INTEGER_INDEX else list(labels), name=name)


def select_alignable_indexes(tables: list[tuple[str, pd.Index | None]]) -> list[pd.Index | None]:
    """Return each argument's index, or None where its rows must be matched by position."""
    present = [(name, index) for name, index in tables if index is not None]
    pandas_indexes = [index for _, index in present if index.name not in _KINDS]
    if len(pandas_indexes) == len(present):
        return [index for _, index in tables]
    if series := [table for table in present if table[1].name == R_PERIOD_INDEX]:
        _require_same_times(series)
    # Beside R's tables, pandas' default index is no label, unless another pandas index is one.
    is_default = all(index.equals(pd.RangeIndex(len(index))) for index in pandas_indexes)
    labeled = {
        position: (name, index)
        for position, (name, index) in enumerate(tables)
        if index is not None
        and index.name not in R_POSITIONAL_KINDS
        and (index.name in _KINDS or not is_default)
    }
    indexes: list[pd.Index | None] = [None] * len(tables)
    if labeled:
        reference = min(labeled.values(), key=lambda table: table[1].name in _NUMBERED_KINDS)
        for position, table in labeled.items():
            indexes[position] = _translate_labels(table, reference)
    if series:
        require_same_order([(name, i) for (name, _), i in zip(tables, indexes, strict=True)])
        return [i if getattr(i, "name", None) == R_PERIOD_INDEX else None for _, i in tables]
    return indexes


def require_same_order(tables: list[tuple[str, pd.Index | None]]) -> None:
    """Raise if two indexes differ while another argument has none to align it by."""
    indexed = [(name, index) for name, index in tables if index is not None]
    positional = [name for name, index in tables if index is None]
    for name, index in indexed[1:] if positional else []:
        if not index.equals(indexed[0][1]):
            raise DataError(
                f"{indexed[0][0]} and {name} have their rows in different orders, and "
                f"{positional[0]} has no names to say which it follows. Put them in one order."
            )


def _translate_labels(table: ArgumentIndex, reference: ArgumentIndex) -> pd.Index | None:
    """Return a table's labels as the reference's, or None if the two are unrelated."""
    (argument_name, index), (reference_name, reference_index) = table, reference
    if index.equals(reference_index) or index.name not in _KINDS:
        return index
    text, reference_text = index.astype(str), reference_index.astype(str)
    if text.equals(reference_text):
        return reference_index
    if len(unmatched := text.difference(reference_text, sort=False)):
        if index.name != R_NAME_INDEX:
            return None
        raise DataError(
            f"{argument_name} has a row named {format_value(unmatched[0])}, but {reference_name} "
            "has none, so their rows cannot be paired by name. Use the same names, or pair them by "
            "position: remove the names of one, with unname() or rownames() <- NULL."
        )
    is_row_numbers = text.isin(np.arange(1, len(text) + 1).astype(str)).all()
    if is_row_numbers and (index.name == R_INTEGER_INDEX or reference_index.name != R_NAME_INDEX):
        raise DataError(
            f"{reference_name} and {argument_name} have the row numbers 1 to {len(text):,} in "
            "different orders, so it is unclear which rows belong together. If equal numbers do, "
            "put both in one order. If the rows are in matching order already, remove the "
            "numbers, with rownames() <- NULL or unname()."
        )
    return reference_index[reference_text.get_indexer(text)]


def _require_same_times(series: list[ArgumentIndex]) -> None:
    for argument_name, index in series:
        if not index.equals(series[0][1]):
            raise DataError(
                f"{series[0][0]} and {argument_name} are series over different times. Restrict "
                "them to their common times with ts.intersect() or window()."
            )
