"""One of the user's columns, in its own unit and with its levels in their declared order."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from kmerf.inputs.conversion.types import Table
from kmerf.inputs.encoding.columns import NumericTable, decode_levels
from kmerf.support.arrays import Float64Array, Int64Array
from kmerf.support.messages import format_value

_SECONDS_PER_DAY = 86400


class Variable(NamedTuple):
    """Numbers, or indices into `levels`, with NaN for missing values.

    `unit` is "day", "second", "level" for an ordered factor, or "" for the numbers' own.
    """

    name: str
    values: Float64Array
    levels: tuple[str, ...] = ()
    unit: str = ""

    def take(self, rows: Int64Array) -> Variable:
        """Return `rows`, with only the levels that they have."""
        values = self.values[rows]
        if not self.levels:
            return self._replace(values=values)
        codes, present = pd.factorize(values, sort=True)
        levels = tuple(self.levels[int(code)] for code in present)
        return self._replace(values=np.where(codes < 0, np.nan, codes), levels=levels)

    @property
    def unit_suffix(self) -> str:
        """The phrase that follows a difference of these values."""
        return f" in {self.unit}s" * bool(self.unit)


def decode_variable(table: NumericTable, source_table: Table | None, column: int) -> Variable:
    """Return a column of `table`, with the type that it has in the table that was encoded."""
    name, values = str(table.names[column]), table.get_column(column)
    if source_table is None or source_table.is_sparse:
        return Variable(name, values)
    source = source_table.cells.iloc[:, column]
    categories = getattr(source.dtype, "categories", None)
    if column in table.levels:
        labels = table.levels[column]
        keys = labels.astype(str) if categories is None else categories.get_indexer(labels)
        order = np.argsort(keys)
        names = (format_value(v) if isinstance(v, bool) else str(v) for v in labels[order])
        return Variable(name, decode_levels(values, order.argsort()), tuple(names))
    if getattr(source.dtype, "ordered", False):
        variable = Variable(name, values, (*map(str, source.cat.categories),))
        return variable if source.nunique() == 2 else Variable(name, values, unit="level")
    kind = infer_dtype(source)
    # Text that has no levels spells numbers or dates.
    if kind in ("string", "categorical") and pd.to_numeric(source, "coerce").isna().all():
        kind = "date"
    if kind.startswith(("date", "period")):
        return Variable(name, values / _SECONDS_PER_DAY, unit="day")
    return Variable(name, values, unit="second" * kind.startswith("time"))
