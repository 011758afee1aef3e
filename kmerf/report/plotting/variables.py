"""One column as a variable to plot: its levels or scale, in the user's units and labels."""

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from kmerf.inputs.conversion.types import Table
from kmerf.inputs.encoding.columns import NumericTable
from kmerf.report.plotting.spec import CLASS_COLORS, Axis, AxisScale
from kmerf.support.arrays import Float64Array, Int64Array
from kmerf.support.messages import truncate_name

# A numeric column with at most this many values, and this many rows per value, is discrete.
_MAX_DISCRETE_VALUES, _MIN_ROWS_PER_VALUE = len(CLASS_COLORS), 3
# Beyond this many levels, the rarest are merged.
MAX_LEVELS = 12
# A log scale requires (max - median) / (median - min) and max / min to exceed these.
_MIN_SKEW_RATIO, _MIN_RANGE_RATIO = 12, 30
# Years 1000 to 9000. matplotlib cannot label years outside 1 to 9999, margins included.
_MIN_DAY, _MAX_DAY = -354_285, 2_567_655
_AXIS_LABEL_WIDTH, _LEGEND_TITLE_WIDTH, _LEVEL_WIDTH = 36, 24, 20
MISSING_LEVEL = "(missing)"


def format_number(value: float) -> str:
    """Format a number with 3 significant digits, or as an integer from 100 to 10 million."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"


def format_label(name: str, remarks: Sequence[str], width: int = _AXIS_LABEL_WIDTH) -> str:
    """Put the nonempty `remarks` below `name`: on one line if they fit, or else wrapped."""
    line = ", ".join(filter(None, remarks))
    parts = [line] if len(line) <= width else remarks
    return "\n".join([name, *(line for part in parts for line in textwrap.wrap(part, width))])


@dataclass(frozen=True)
class PlotVariable:
    """Numeric `values`, with NaN for missing values, or indices into `levels`.

    `remarks` describe the transformations applied. On a log scale, `values` is the base-10
    logarithm of the data plus `log_offset`. `format_value` formats a value in the user's units.
    """

    name: str
    values: Float64Array
    levels: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    scale: AxisScale = "linear"
    log_offset: float = 0.0
    ticks: Mapping[float, str] = field(default_factory=dict)
    format_value: Callable[[float], str] = format_number

    @property
    def axis(self) -> Axis:
        """The axis for `values`."""
        label = format_label(self.name, [*self.remarks, self.describe_log("log scale")])
        return Axis(label, self.scale, self.ticks)

    @property
    def legend_title(self) -> str:
        """The title of a legend, whose entries are in the user's units on any scale."""
        return format_label(self.name, self.remarks, _LEGEND_TITLE_WIDTH)

    def describe_log(self, text: str) -> str:
        """Return `text` preceded by any `log_offset`, or "" if the scale is not logarithmic."""
        offset = f"plus {format_number(self.log_offset)}, " * bool(self.log_offset)
        return offset + text if self.scale == "log" else ""

    def add_remark(self, remark: str) -> PlotVariable:
        """Return a copy with one more remark."""
        return replace(self, remarks=(*self.remarks, remark))


def bin_by_quantile(variable: PlotVariable, bin_count: int) -> PlotVariable:
    """Discretize into about `bin_count` bins of equal size, labeled with their ranges."""
    if variable.levels:
        return variable
    values = pd.Series(variable.values)
    # With average ranks, a value that most rows share gets a separate bin.
    quantiles = (values.rank() - 0.5) / values.count()
    bins = values.groupby((quantiles * bin_count // 1).fillna(bin_count))
    labels = [_format_range(variable, *ends) for ends in zip(bins.min(), bins.max(), strict=True)]
    return replace(variable, values=1.0 * bins.ngroup().to_numpy(), levels=tuple(labels))


def _format_range(variable: PlotVariable, minimum: float, maximum: float) -> str:
    if np.isnan(minimum):
        return MISSING_LEVEL
    lower, upper = map(variable.format_value, (minimum, maximum))
    return lower if lower == upper else f"{lower} to {upper}"


def get_source_column(table: Table | None, name: object) -> pd.Series | None:
    """Return the column `name` with its original dtype, if `table` has exactly one."""
    if table is None or not isinstance(table.cells, pd.DataFrame):
        return None
    matches = [index for index, candidate in enumerate(table.names) if candidate == name]
    return table.cells.iloc[:, matches[0]] if len(matches) == 1 else None


def choose_duration_unit(source: pd.Series | None) -> tuple[float, str]:
    """Return the length in seconds of a unit for a duration column, and a remark that names it."""
    if source is None or infer_dtype(source) not in ("timedelta64", "timedelta"):
        return 1.0, ""
    max_seconds = pd.to_timedelta(source).abs().max().total_seconds()
    units = (86400.0, "in days"), (3600.0, "in hours"), (60.0, "in minutes")
    return next((unit for unit in units if max_seconds > 3 * unit[0]), (1.0, "in seconds"))


def build_variable(
    table: NumericTable,
    column_index: int,
    source_table: Table | None,
    rows: Int64Array,
    max_levels: int,
    is_categorical: bool | None = None,
) -> PlotVariable:
    """Decode `rows` of a column. By default, numbers are categorical if they have few values."""
    name, values = truncate_name(table.names[column_index]), table.get_column(column_index)[rows]
    source = get_source_column(source_table, table.names[column_index])
    if column_index in table.levels:
        codes = np.unique(values[~np.isnan(values)])
        labels = table.levels[column_index][codes.astype(np.int64)]
        # Use the declared order of the categories, or else alphabetical order.
        categories = None if source is None else getattr(source.dtype, "categories", None)
        keys = labels.astype(str) if categories is None else categories.get_indexer(labels)
        order = np.argsort(keys)
        return _build_categorical(name, values, codes[order], labels[order], max_levels)

    is_date = source is not None and infer_dtype(source).startswith(("date", "period"))
    unit_seconds, remark = choose_duration_unit(source)
    values = _convert_to_days(source)[rows] if is_date else values / unit_seconds
    present = np.flatnonzero(~np.isnan(values))
    distinct, first_indices = np.unique(values[present], return_index=True)
    value_labels: dict[float, str] = {}
    if source is not None and (is_date or getattr(source.dtype, "ordered", False)):
        first_values = source.iloc[rows[present[first_indices]]].astype(str)
        value_labels = dict(zip(distinct, first_values, strict=True))
    if is_categorical is None:
        is_categorical = len(distinct) <= min(_MAX_DISCRETE_VALUES, len(rows) / _MIN_ROWS_PER_VALUE)
    if is_categorical:
        names = [value_labels.get(value, f"{value:.6g}") for value in distinct]
        return _build_categorical(name, values, distinct, names, max_levels)
    if not value_labels:
        return _apply_log_if_skewed(PlotVariable(name, values, remarks=(remark,)), distinct)
    positions = distinct[:: len(distinct) // MAX_LEVELS + 1]
    if is_date:
        is_in_range = distinct[0] >= _MIN_DAY and distinct[-1] <= _MAX_DAY
        positions = distinct[:0] if is_in_range else distinct[[0, -1]]
    ticks = {value: truncate_name(value_labels[value], _LEVEL_WIDTH) for value in positions}
    scale: AxisScale = "date" if is_date else "linear"
    return PlotVariable(
        name, values, scale=scale, ticks=ticks, format_value=value_labels.__getitem__
    )


def _convert_to_days(dates: pd.Series) -> Float64Array:
    """Return dates or periods as days since 1970-01-01, in their own time zone."""
    if infer_dtype(dates) == "period":
        dates = pd.Series(pd.PeriodIndex(dates).to_timestamp())
    is_zoned = isinstance(dates.dtype, pd.DatetimeTZDtype)
    local_times = pd.to_datetime(dates, utc=not is_zoned).dt.tz_localize(None).to_numpy()
    return (local_times - np.datetime64(0, "s")) / np.timedelta64(1, "D")


def _build_categorical(
    name: str,
    values: Float64Array,
    distinct: Float64Array,
    labels: Iterable[object],
    max_levels: int,
) -> PlotVariable:
    names = [*(truncate_name(label, _LEVEL_WIDTH) for label in labels), MISSING_LEVEL]
    codes = pd.Index(distinct).get_indexer(values) % len(names)
    counts = np.bincount(codes)
    kept = np.flatnonzero(counts)
    if len(kept) > max_levels:
        kept = np.sort(np.argsort(-counts, kind="stable")[: max_levels - 1])
    levels = [names[code] for code in kept]
    if merged_count := np.count_nonzero(counts) - len(kept):
        levels.append(f"({merged_count:,} others)")
    return PlotVariable(name, pd.Index(kept).get_indexer(codes) % len(levels) * 1.0, tuple(levels))


def _apply_log_if_skewed(variable: PlotVariable, distinct: Float64Array) -> PlotVariable:
    """Use a log scale for right-skewed nonnegative data, offset if it contains zeros."""
    minimum, maximum = distinct[0], distinct[-1]
    if minimum < 0 or len(distinct) < 3:
        return variable
    # Excluding the minimum keeps zero inflation from counting as skew.
    median, min_positive = (
        np.median(variable.values[variable.values > minimum]),
        minimum or distinct[1],
    )
    is_skewed = maximum - median > _MIN_SKEW_RATIO * (median - minimum)
    if not is_skewed or maximum < _MIN_RANGE_RATIO * min_positive:
        return variable
    offset = min_positive * (minimum == 0)

    def format_value(log: float) -> str:
        return format_number(round((10**log - offset) / min_positive, 6) * min_positive + 0.0)

    values = np.log10(variable.values + offset)
    return replace(
        variable, values=values, scale="log", log_offset=offset, format_value=format_value
    )
