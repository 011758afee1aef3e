"""Encoding of `time`, and of an index of dates."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from kmerf.inputs.conversion.r_row_names import R_PERIOD_INDEX
from kmerf.inputs.conversion.tables import to_table
from kmerf.inputs.conversion.types import Table
from kmerf.inputs.encoding.columns import NumericTable, encode_table
from kmerf.inputs.encoding.text import ISO_DATE
from kmerf.support.arrays import BoolArray, Int64Array
from kmerf.support.messages import DataError, format_value

_TIME_TYPES = ("datetime64", "datetime", "date", "period", "timedelta64")
_MAX_TIME_COLUMNS = 6


class TimeAxis(NamedTuple):
    """Each row's time as one numeric column, and its wall-clock date if it has one."""

    table: NumericTable
    dates: pd.DatetimeIndex | None = None

    def compute_seasons(self, rows: Int64Array) -> BoolArray:
        """Return indicators of month, weekday and hour, or without dates, of common cycles."""
        if self.dates is None:
            ticks = np.unique(self.table.values[rows, 0], return_inverse=True)[1]
            phases = [ticks % period for period in (4, 7, 12)]
        else:
            dates = self.dates[rows]
            phases = [field.to_numpy() for field in (dates.month, dates.day_of_week, dates.hour)]
        return np.hstack([phase[:, None] == np.unique(phase) for phase in phases])


def encode_times(table: Table) -> TimeAxis:
    """Encode `time`: dates as seconds, and periods as their ordinals."""
    if table.is_sparse or not 1 <= len(table.names) <= _MAX_TIME_COLUMNS:
        raise DataError(
            f"time must be 1 to {_MAX_TIME_COLUMNS} dense columns of numbers or dates; got "
            f"{len(table.names):,}. For a panel, pass each row's series as strata."
        )
    if len(table.names) > 1:
        return _combine_time_columns(table)
    column = table.cells.iloc[:, 0]
    if isinstance(column.dtype, pd.PeriodDtype):
        ordinals = np.where(column.isna(), np.nan, column.array.asi8)
        return TimeAxis(NumericTable("time", table.names, ordinals[:, None]), _parse_dates(column))
    times = encode_table(Table("time", table.cells, table.names))
    if times.levels or (np.isnan(times.values).all() and column.notna().any()):
        raise DataError(
            f"{times.format_label(0)} holds labels, such as "
            f"{format_value(column.dropna().iloc[0])}, which have no order. Pass numbers, dates "
            "or ordered categories."
        )
    return TimeAxis(times, _parse_dates(column))


def _combine_time_columns(table: Table) -> TimeAxis:
    """Count the steps of the last column, such as the quarter, since the start of the first."""
    columns = [encode_times(column).table.values[:, 0] for column in table.split_columns()]
    ticks = np.zeros(table.row_count)
    for index, column in enumerate(columns):
        levels = np.unique(column[~np.isnan(column)])
        # A year that has no rows is a gap, but a value that no year has is not a season.
        unit = np.diff(levels).min() if len(levels) > 1 else 1
        ranks = column / unit if index == 0 else np.searchsorted(levels, column) + 0 * column
        ticks = ticks * len(levels) + ranks
    name = ", ".join(map(str, table.names))
    return TimeAxis(NumericTable("time", pd.Index([name]), ticks[:, None]))


def _parse_dates(column: pd.Series) -> pd.DatetimeIndex | None:
    """Return a column's wall-clock dates, or None if it holds no dates."""
    match pd.api.types.infer_dtype(column):
        case "period":
            return pd.PeriodIndex(column).to_timestamp()
        case "datetime64":
            return pd.DatetimeIndex(column).tz_localize(None)
        case "datetime" | "date":
            return pd.DatetimeIndex([pd.Timestamp(date).tz_localize(None) for date in column])
        case "string" if column.str.strip().str.fullmatch(ISO_DATE).any():
            local = column.str.strip().str.replace(r"(Z|[+-]\d\d:?\d\d)$", "", regex=True)
            return pd.DatetimeIndex(pd.to_datetime(local, format="ISO8601"))
    return None


def find_time_level(index: pd.Index | None) -> pd.Index | None:
    """Return the level of `index` that holds dates, periods or durations, if exactly one does."""
    levels = [] if index is None else map(index.get_level_values, range(index.nlevels))
    time_levels = [level for level in levels if level.inferred_type in _TIME_TYPES]
    return time_levels[0] if len(time_levels) == 1 else None


def encode_index_times(tables: list[Table]) -> TimeAxis | None:
    """Encode the first time index among aligned `tables`."""
    for table in tables:
        if (level := find_time_level(table.index)) is not None:
            axis = encode_times(to_table(level, "time"))
            return TimeAxis(axis.table) if level.name == R_PERIOD_INDEX else axis
    return None
