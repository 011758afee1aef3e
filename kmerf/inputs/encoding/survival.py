"""Encoding and validation of right-censored responses."""

import numpy as np
import pandas as pd

from kmerf.inputs.conversion.types import Table
from kmerf.inputs.encoding.columns import NumericTable, encode_table
from kmerf.support.arrays import Int64Array
from kmerf.support.messages import (
    DataError,
    format_value,
    is_r_syntax,
    join_truncated,
    translate_syntax,
)

RIGHT_CENSORING_HINT = (
    "Only right censoring is supported: pass one time for each row, whether it was observed, and "
    "any entry time."
)


def reject_undeclared_survival(y: NumericTable) -> None:
    """Raise if y is just a non-negative column and a status, unless a formula named both."""
    columns = np.flatnonzero(~np.isnan(y.values).all(axis=0)).tolist()
    if len(columns) != 2 or y.explicit_names.issuperset(y.names[columns]):
        return
    for event, time in (columns, columns[::-1]):
        statuses, times = (pd.Series(y.values[:, i]).dropna().unique() for i in (event, time))
        is_status = len(statuses) == 2 and (
            y.to_binary(event) is not None or set(statuses) == {1, 2}
        )
        if is_status and time not in y.levels and len(times) > 2 and times.min() >= 0:
            formula = "cbind(a, b) ~ ..." if is_r_syntax() else '"a + b ~ ..."'
            raise DataError(
                f"{y.argument_name} may be censored times: {format_value(y.names[time])} is "
                f"non-negative and {format_value(y.names[event])} is binary. As two outcomes, they "
                f"depend on anything that changes follow-up. Use {translate_syntax('event=')} for "
                f"censored times, or name both in a formula, as in {formula}, for two outcomes."
            )


def encode_events(table: Table) -> NumericTable:
    """Encode `event` as 1 where y was observed, and 0 where it is censored."""
    events = encode_table(table, is_response=True)
    columns = [events.to_binary(column) for column in range(len(events.names))]
    for column, values in enumerate(columns):
        if values is None:
            actual = events.levels.get(
                column, pd.Series(events.get_column(column)).dropna().unique()
            )
            labels = (
                f"{value:g}" if isinstance(value, float) else format_value(value)
                for value in sorted(actual, key=str)
            )
            raise DataError(
                f"{events.format_label(column)} holds {join_truncated(labels)}, but must be "
                f"{format_value(True)} or 1 where y was observed, and {format_value(False)} or 0 "
                "where it is right-censored. Select the event's value, as in "
                "Surv(time, status == 2). With competing risks, that tests one cause-specific "
                "hazard, and censors the other causes."
            )
    return NumericTable("event", events.names, np.array(columns).T)


def encode_entries(table: Table) -> NumericTable:
    """Encode `entry`, the time after which each row is at risk."""
    entries = encode_table(table, is_response=True)
    if len(entries.names) != 1 or entries.levels or table.is_sparse:
        raise DataError("entry must be one column of times, in the same unit as y.")
    return entries


def validate_entries(y: NumericTable, entries: NumericTable, rows: Int64Array) -> None:
    """Raise unless each row is at risk for some time."""
    is_empty = entries.values[rows, 0] >= y.values[rows, 0]
    if count := is_empty.sum():
        row = rows[is_empty.argmax()]
        raise DataError(
            f"entry must be less than {y.names[0]}, but is not in {count:,} of {len(rows):,} rows, "
            f"such as ({entries.values[row, 0]:g}, {y.values[row, 0]:g}]. Drop those rows, or "
            "check the order in Surv(start, stop, event)."
        )


def validate_censored_response(
    y: NumericTable, events: NumericTable, rows: Int64Array, forest: str
) -> None:
    """Raise unless y is one column of times, of which some were observed."""
    for table in (y, events):
        if (count := len(table.names)) != 1:
            raise DataError(f"{table.argument_name} has {count:,} columns. {RIGHT_CENSORING_HINT}")
    if y.levels or forest == "classifier":
        cause = f"{y.format_label(0)} holds labels" if y.levels else "The classifier takes classes"
        raise DataError(f'{cause}, which cannot be censored. Pass times, with forest="auto".')
    if not events.values[rows].any():
        raise DataError(
            f"All {len(rows):,} values of {y.argument_name} are censored. event must be "
            f"{format_value(True)} where y was observed, in at least one row."
        )
