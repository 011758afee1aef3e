"""Detection of duplicate rows, as opposed to ties in discrete data.

A duplicate has both the x and the y of its original, which no permutation has, so a few of them
make null data significant.
"""

import numpy as np
import pandas as pd

from kmerf.inputs.encoding.columns import NumericTable
from kmerf.inputs.encoding.response import factorize_rows
from kmerf.support.arrays import BoolArray, Int64Array
from kmerf.support.messages import DataError

MAX_DUPLICATE_FRACTION = 0.05
_ALPHA = 1e-3
# Repeated rows must exceed their expected count, and partial ties fall short of it, by this factor.
_MIN_RATIO = 4
# The chance that this many distinct rows all have even counts is below 2 ** -12.
_MIN_REPLICATED_ROWS = 12
_MAX_CLASSES, _MAX_COLUMNS, _LEADING_COLUMNS = 10, 200, 20


def drop_duplicate_rows(
    x: NumericTable,
    y: NumericTable,
    design: dict[str, NumericTable],
    rows: Int64Array,
    duplicates: str,
    warning_messages: list[str],
) -> Int64Array:
    """Return `rows` after the `duplicates` policy. A duplicate repeats x, y and the design."""
    # Clusters are permuted whole, so duplicates within them are harmless.
    if duplicates == "keep" or (duplicates == "auto" and "clusters" in design):
        return rows
    y_codes = factorize_table_rows([y], rows)
    if y_codes.max() + 1 == len(rows):
        return rows
    x_codes = factorize_table_rows([x, *design.values()], rows)
    codes = pd.factorize(x_codes * len(rows) + y_codes)[0]
    is_duplicate = pd.Series(codes).duplicated().to_numpy(copy=True)
    counts = np.bincount(codes)
    is_replicated = len(counts) >= _MIN_REPLICATED_ROWS and np.gcd.reduce(counts) > 1
    if duplicates == "auto" and is_duplicate.any() and not is_replicated:
        is_candidate = ~_find_boundary_rows(x if x_codes.max() > y_codes.max() else y, rows)
        if "entry" in design:  # Splitting follow-up at common times makes intervals that tie.
            is_candidate &= design["event"].values[rows, 0] == 1
        is_duplicate &= is_candidate
        if (
            not is_duplicate.any()
            or _has_partial_ties(x_codes[is_candidate], y_codes[is_candidate])
            or _is_plausible([x, y, *design.values()], rows[is_candidate], codes[is_candidate])
        ):
            return rows
    if not (count := int(is_duplicate.sum())):
        return rows
    finding = f"{count:,} of {len(rows):,} rows are exact duplicates of another"
    if duplicates == "raise" or (
        duplicates == "auto" and count > MAX_DUPLICATE_FRACTION * len(rows)
    ):
        raise DataError(
            f"{finding}, which can make null data significant. Pass "
            'duplicates="drop" to count each once, duplicates="keep" if they are independent '
            "observations, or clusters if they are repeated measures."
        )
    warning_messages.append(
        f'{finding}, and were dropped. Pass duplicates="keep" if they are independent '
        "observations, or clusters if they are repeated measures."
    )
    return rows[~is_duplicate]


def factorize_table_rows(tables: list[NumericTable], rows: Int64Array) -> Int64Array:
    """Return codes that are equal where `rows` are equal in all `tables`."""
    # A few columns separate most rows, so only those that are still tied are compared further.
    tied, groups = np.arange(len(rows)), np.zeros(len(rows), np.int64)
    for values in (table.values for table in tables):
        is_dense = isinstance(values, np.ndarray)
        for column in range(min(values.shape[1], _LEADING_COLUMNS + 1) if is_dense else 1):
            if not is_dense:
                block = values.tocsr()[rows[tied]]
                spans = map(slice, block.indptr[:-1], block.indptr[1:], strict=True)
                keys = [block.indices[s].tobytes() + block.data[s].tobytes() for s in spans]
                cells = np.array(keys, object)
            elif column == _LEADING_COLUMNS:  # Adding 0.0 turns -0.0 into 0.0.
                cells = np.array([(values[row] + 0.0).tobytes() for row in rows[tied]], object)
            else:
                cells = values[rows[tied], column]
            codes = pd.factorize(cells, use_na_sentinel=False)[0]
            groups = pd.factorize(groups * len(rows) + codes)[0]
            is_tied = np.bincount(groups)[groups] > 1
            tied, groups = tied[is_tied], groups[is_tied]
            if not len(tied):
                return np.arange(len(rows))
    codes = np.arange(len(rows))
    codes[tied] = len(rows) + groups
    return pd.factorize(codes)[0]


def _find_boundary_rows(table: NumericTable, rows: Int64Array) -> BoolArray:
    """Return a mask of the rows that are at the minimum, or the maximum, of several columns.

    Those are point masses, such as empty samples or readings beyond a detection limit.
    """
    values = table.values[rows]
    if len(table.names) == 1:
        return np.zeros(len(rows), bool)
    if not isinstance(values, np.ndarray):
        return (values != 0).sum(axis=1) == 0
    is_above, is_below = values > np.fmin.reduce(values), values < np.fmax.reduce(values)
    return ~(is_above.any(axis=1) & is_below.any(axis=1))


def _has_partial_ties(x_codes: Int64Array, y_codes: Int64Array) -> bool:
    """Return True if rows that tie on the finer of x and y often differ on the other.

    The ties then come from the measurement, as when x is recorded once for each site.
    """
    coarse, fine = sorted((x_codes, y_codes), key=lambda codes: len(pd.unique(codes)))
    is_distinct = ~pd.Series(fine * (coarse.max() + 1) + coarse).duplicated().to_numpy()
    mixed_count = np.count_nonzero(np.bincount(fine[is_distinct]) > 1)
    sizes, counts = np.unique(np.bincount(fine), return_counts=True)
    frequencies = np.sort(np.bincount(coarse))[-100:] / len(coarse)
    expected = counts @ ((1 - (frequencies ** sizes[:, None]).sum(axis=1)) * (sizes > 1))
    return bool(mixed_count * _MIN_RATIO > expected)


def _is_plausible(tables: list[NumericTable], rows: Int64Array, row_codes: Int64Array) -> bool:
    """Return True if chance explains how many of the distinct `row_codes` repeat.

    The reference is their expected number after shuffling each column within the classes.
    """
    from scipy.special import pdtrc

    class_tables = [
        table
        for table in tables
        if len(table.names) == 1
        and table.argument_name not in ("strata", "covariates", "time")
        and (table.levels or len(pd.unique(table.get_column(0))) <= _MAX_CLASSES)
    ]
    classes = factorize_table_rows(class_tables, rows)
    sizes = np.bincount(classes)
    pair_counts = sizes * (sizes - 1) / 2
    codes_by_order = {}
    for table in tables:
        nonzero_counts = (table.values != 0).sum(axis=0)
        for column in np.argsort(-nonzero_counts, kind="stable")[:_MAX_COLUMNS].tolist():
            codes = pd.factorize(table.get_column(column)[rows], sort=True, use_na_sentinel=False)[
                0
            ]
            # A column and a monotone function of it count once.
            codes_by_order[min(hash(c.tobytes()) for c in (codes, codes.max() - codes))] = codes
    expected = pair_counts.copy()
    for codes in codes_by_order.values():
        cells, counts = np.unique(classes * len(rows) + codes, return_counts=True)
        expected *= np.bincount(cells // len(rows), counts * (counts - 1) / 2) / pair_counts.clip(1)
    _, first_rows, counts = np.unique(row_codes, return_index=True, return_counts=True)
    repeated_count = np.count_nonzero(counts > 1)
    # The shuffle understates ties of correlated columns. Those leave more rows that tie in the
    # finer half of the columns only, which duplicates do not.
    columns = sorted(codes_by_order.values(), key=np.max)[len(codes_by_order) // 2 :]
    half_codes = factorize_rows(np.column_stack([classes, *columns])[first_rows])
    return bool(
        repeated_count < _MIN_RATIO * expected.sum()
        or pdtrc(repeated_count - 1, expected.sum()) > _ALPHA
        or repeated_count <= len(first_rows) - (half_codes.max() + 1)
    )
