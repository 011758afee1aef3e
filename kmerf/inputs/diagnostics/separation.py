"""Detection of a column that separates the samples of a k-sample test perfectly."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from kmerf.inputs.encoding.columns import NumericTable, to_dense
from kmerf.support.arrays import BoolArray, Int64Array, Matrix
from kmerf.support.messages import DataError, format_value, join_truncated, translate_syntax

# A column with more labels than this, each in one sample only, identifies subjects and not arms.
_MAX_ARMS = 10
_ALPHA = 0.05


def check_separating_columns(table: NumericTable, samples: list[Int64Array]) -> Iterator[str]:
    """Raise if a column may be the one that defined the `samples`, unless no other varies.

    If chance could produce such a column, as in a few rows of wide data, yield a warning instead.
    """
    all_rows = np.concatenate(samples)
    constant_counts = np.sum([_find_constant(table.values[rows]) for rows in samples], axis=0)
    varies = ~_find_constant(table.values[all_rows])
    separates = varies & (constant_counts == len(samples))
    for column, levels in table.levels.items():
        # One arm against the rest.
        if varies[column] and constant_counts[column] and len(levels) <= _MAX_ARMS:
            values = table.values[:, column]
            level_count = sum(len(pd.unique(values[rows])) for rows in samples)
            separates[column] |= level_count == len(pd.unique(values[all_rows]))
    names = [name for name in table.names[separates] if name not in table.explicit_names]
    if not names or not (varies & ~separates).any():
        return
    message = (
        f"The samples are perfectly separated by {join_truncated(map(format_value, names))}. "
        "Remove a column by which the samples were split."
    )
    if 2 * int(varies.sum()) / math.comb(len(all_rows), min(20, *map(len, samples))) < _ALPHA:
        raise DataError(
            f"{message} To test a measured one, use {translate_syntax('independence_test')} with "
            "the sample labels as y."
        )
    yield message


def _find_constant(values: Matrix) -> BoolArray:
    """Return a mask of the columns that hold one value, or only missing values."""
    minima, maxima = to_dense(values.min(axis=0)).ravel(), to_dense(values.max(axis=0)).ravel()
    is_empty = np.isnan(values).all(axis=0) if isinstance(values, np.ndarray) else False
    return (minima == maxima) | is_empty
