"""x and the design as numbers, and their encoding together with a response."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from kmerf.inputs.argument_tables import resolve_argument_tables
from kmerf.inputs.conversion.types import Table
from kmerf.inputs.diagnostics.covariates import check_integer_codes, reject_identifier_covariates
from kmerf.inputs.diagnostics.duplicates import drop_duplicate_rows
from kmerf.inputs.diagnostics.identifiers import drop_identifier_columns
from kmerf.inputs.diagnostics.leakage import check_leaked_columns, check_total_row
from kmerf.inputs.diagnostics.serial import check_file_order, reject_undeclared_series
from kmerf.inputs.distances.matrices import PrecomputedDistances, format_row_label
from kmerf.inputs.distances.metrics import (
    Metric,
    is_absolute_difference,
    make_metric_distances,
    parse_metric,
)
from kmerf.inputs.distances.principal_coordinates import make_distance_response
from kmerf.inputs.encoded_dataset import EncodedDataset, Interactions, argsort_by_design
from kmerf.inputs.encoding.columns import (
    NumericTable,
    encode_table,
    join_columns,
    require_dense_memory,
)
from kmerf.inputs.encoding.groups import compute_sorted_codes, encode_groups
from kmerf.inputs.encoding.predictors import Predictors, encode_columns, encode_predictors
from kmerf.inputs.encoding.response import (
    Response,
    encode_response,
    factorize_rows,
    select_response_unit_rows,
)
from kmerf.inputs.encoding.survival import (
    encode_entries,
    encode_events,
    reject_undeclared_survival,
    validate_censored_response,
    validate_entries,
)
from kmerf.inputs.encoding.times import TimeAxis, encode_index_times, encode_times
from kmerf.inputs.interactions import FormulaInteractions, encode_interactions
from kmerf.inputs.missing import select_usable_rows
from kmerf.inputs.validation import validate_choice, validate_integer
from kmerf.support.arrays import BoolArray, Int64Array
from kmerf.support.messages import (
    DataError,
    format_value,
    join_names,
    join_truncated,
    translate_syntax,
)


@dataclass(frozen=True)
class Dataset:
    """x and the design as numbers, for any number of responses.

    Attributes
    ----------
    design : dict
        Those of "strata", "clusters", "covariates", "time", "event" and "entry" that were declared.
    index : pandas.Index or None
        The row labels, for messages.
    time_axis : TimeAxis or None
        The declared times, or else those of a time index, unless ``time=False``.
    checks_row_order : bool
        Whether to check for serial correlation, as when `time` is unset.
    sample_side : {"x", "y"} or None
        In a k-sample test, the side that holds the sample labels.
    terms : list of str or None
        The formula's term for each column of x.
    x_table : Table or None
        x before encoding, column for column, from which plots take their labels.
    formula_interactions : FormulaInteractions or None
        The formula's interaction terms. They are tested only if `interactions` selects them.
    """

    x: NumericTable
    design: dict[str, NumericTable]
    missing: str
    duplicates: str
    metric: Metric | PrecomputedDistances | None
    index: pd.Index | None
    time_axis: TimeAxis | None
    checks_row_order: bool
    terms: list[str] | None
    x_table: Table | None
    sample_side: str | None = None
    formula_interactions: FormulaInteractions | None = None
    interactions: Interactions | None = None
    lags: int = 0
    _predictor_cache: list[tuple[Int64Array, Predictors]] = field(
        default_factory=list, init=False, repr=False
    )

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"x_table": None, "_predictor_cache": []}  # Workers need x only once.

    def without_row_checks(self) -> Dataset:
        """Return the dataset for the members of a family, whose rows were checked as a whole."""
        return replace(self, duplicates="keep", checks_row_order=False)

    def select_interactions(self, labels: list[str], others: list[NumericTable]) -> Dataset:
        """Return the dataset that tests these interactions, given the covariates and `others`."""
        formula = self.formula_interactions
        assert formula
        design = dict(self.design)
        tables = [*others, *filter(None, [design.pop("covariates", None)])]
        design |= formula.join_other_columns(tables)
        interactions = formula.select(labels)
        return replace(self, x=formula.variables, design=design, interactions=interactions)

    def encode(
        self, y: NumericTable, forest: str, row_mask: BoolArray | bool = True
    ) -> EncodedDataset:
        """Encode x with one response `y`, in the usable rows of `row_mask`."""
        x, design, events = self.x, list(self.design.values()), self.design.get("event")
        messages = [message for table in (x, y, *design) for message in table.warning_messages]
        rows, n_dropped = select_usable_rows(x, y, design, row_mask, self.missing, messages)
        rows = self._sort_by_time(
            drop_duplicate_rows(x, y, self.design, rows, self.duplicates, messages)
        )
        strata, clusters = (
            self._encode_groups("strata", rows),
            self._encode_groups("clusters", rows),
        )
        if self.design.keys() & {"strata", "clusters"}:
            order = argsort_by_design(strata, clusters)
            rows, strata, clusters = rows[order], strata[order], pd.factorize(clusters[order])[0]
        response = self._encode_response(y, rows, clusters, forest, messages)
        axis = self.time_axis if "time" in self.design else None
        dataset = EncodedDataset(
            self._encode_predictors(rows),
            response,
            strata,
            clusters,
            rows,
            n_dropped,
            warning_messages=(),
            covariates=self._encode_covariates("covariates", rows),
            times=axis.table.values[rows, 0] if axis else None,
            dates=axis.dates[rows] if axis and axis.dates is not None else None,
            events=events.values[rows, 0] == 1 if events else None,
            entries=self.design["entry"].values[rows, 0] if "entry" in self.design else None,
            group_names={
                name: join_names(list(table.names))
                for name, table in self.design.items()
                if name in ("strata", "clusters") and table.is_named
            },
            interactions=self.interactions,
            lags=self.lags,
            lagged_covariates=self._encode_covariates("lagged covariates", rows),
        )
        if not isinstance(self.metric, PrecomputedDistances):
            messages += [*check_leaked_columns(x, y, events, rows), *check_total_row(x, y)]
        if dataset.covariates is not None:
            messages += check_integer_codes(dataset, self.design["covariates"])
        # A subject's start-stop rows are consecutive and similar, but have uncorrelated scores.
        if self.checks_row_order and clusters.max() + 1 == len(rows) and dataset.entries is None:
            # Follow-up always shortens with the date of entry, which is no serial correlation.
            if self.time_axis and not events:
                reject_undeclared_series(dataset, self.time_axis, self.sample_side)
            messages += check_file_order(dataset)
        return replace(dataset, warning_messages=tuple(messages))

    def _encode_groups(self, argument_name: str, rows: Int64Array) -> Int64Array:
        if argument_name in self.design:
            return factorize_rows(self.design[argument_name].values[rows])
        return np.arange(len(rows)) if argument_name == "clusters" else np.zeros_like(rows)

    def _sort_by_time(self, rows: Int64Array) -> Int64Array:
        """Sort each series or cluster by time, so that the file's order has no effect."""
        is_declared = "time" in self.design
        if self.time_axis is None or not (is_declared or "clusters" in self.design):
            return rows
        times = self.time_axis.table.values[rows, 0]
        groups = [self.design[name] for name in ("clusters", "strata") if name in self.design]
        name = "clusters" if "clusters" in self.design else "strata"
        is_repeat = pd.DataFrame({0: self._encode_groups(name, rows), 1: times}).duplicated()
        if not is_declared and (is_repeat.any() or np.isnan(times).any()):
            return rows
        if is_repeat.any():
            scope = f" in the same {'cluster' if name == 'clusters' else 'stratum'}" * bool(groups)
            raise DataError(
                f"{self.time_axis.table.format_label(0)} repeats: {is_repeat.sum():,} of "
                f"{len(rows):,} rows, such as "
                f"{format_row_label(self.index, rows[is_repeat.argmax()])}, have the time of "
                f"another{scope}. A series needs one row for each time. For a panel, pass each "
                "row's series as strata."
            )
        keys = [codes for table in groups for codes in compute_sorted_codes(table, rows)]
        return rows[np.lexsort([times, *keys])]

    def _encode_predictors(self, rows: Int64Array) -> Predictors:
        """Encode x, or reuse it, with its cached ranks, if the last response had the same rows."""
        for cached_rows, predictors in self._predictor_cache[:]:
            if np.array_equal(rows, cached_rows):
                return predictors
        predictors = encode_predictors(self.x, rows)
        self._predictor_cache[:] = [(rows, predictors)]
        return predictors

    def _encode_covariates(self, name: str, rows: Int64Array) -> Predictors | None:
        if (table := self.design.get(name)) is None:
            return None
        require_dense_memory(table.values, "covariates")
        covariates = encode_columns(table, rows)
        return covariates if len(covariates.column_indices) else None

    def _encode_response(
        self,
        y: NumericTable,
        rows: Int64Array,
        clusters: Int64Array,
        forest: str,
        warning_messages: list[str],
    ) -> Response:
        if "event" in self.design:
            validate_censored_response(y, self.design["event"], rows, forest)
            if "entry" in self.design:
                validate_entries(y, self.design["entry"], rows)
            return encode_response(y, rows, clusters, "regressor", warning_messages)
        if self.metric is None or is_absolute_difference(self.metric, y):
            reject_undeclared_survival(y)
            return encode_response(y, rows, clusters, forest, warning_messages)
        if forest == "classifier":
            raise DataError('forest="classifier" takes classes, not distances. Pass forest="auto".')
        labels = factorize_rows(np.nan_to_num(y.values[rows], copy=False))
        if not labels.any():
            raise DataError(
                f"{y.argument_name} is the same in the {len(rows):,} rows used, so it cannot "
                "depend on anything."
            )
        if isinstance(self.metric, PrecomputedDistances):
            return make_distance_response("y (distances)", self.metric.take(rows), clusters)
        # A cluster-level y counts once, or a permutation would change the metric's parameters.
        unit_rows = select_response_unit_rows(labels, clusters)
        distances = make_metric_distances(y, rows, unit_rows, self.metric, self.index)
        name = self.metric if isinstance(self.metric, str) else "custom"
        return make_distance_response(f"y ({name} distances)", distances, clusters)


def build_dataset(
    x: object,
    y: object,
    *,
    data: object = None,
    missing: str = "drop",
    duplicates: str = "auto",
    metric: object = None,
    time: object = None,
    lags: object = None,
    explicit_names: frozenset[Hashable] = frozenset(),
    has_separate_terms: bool = False,
    x_argument_name: str = "x",
    y_argument_name: str = "y",
    **design_arguments: object,
) -> tuple[Dataset, Table]:
    """Return x and the design as numbers, and y as a table whose rows are aligned with them.

    With `has_separate_terms`, the caller selects each column or interaction to test.
    """
    validate_choice("missing", missing, "drop", "keep", "raise")
    validate_choice("duplicates", duplicates, "auto", "keep", "drop", "raise")
    distances: Metric | PrecomputedDistances | None = parse_metric(metric)
    lag_count = 0 if lags is None else validate_integer("lags", lags)
    time_flag = bool(time) if isinstance(time, bool | np.bool_) else None
    design_arguments["time"] = time if time_flag is None else None
    tables = resolve_argument_tables(
        x,
        y,
        data,
        {name: value for name, value in design_arguments.items() if value is not None},
        distances == "precomputed",
        x_argument_name,
        y_argument_name,
    )
    response, aligned = tables.y, [tables.x, tables.y, *tables.design]
    if tables.matrix is not None:
        if distances not in (None, "precomputed"):
            raise TypeError(f"{y_argument_name} already holds distances. Omit metric.")
        distances = PrecomputedDistances(tables.matrix, response.cells.iloc[:, 0].to_numpy())
        response = response.select([1])
    design, time_axis = _encode_design(tables.design)
    if distances is not None and "event" in design:
        raise TypeError("Censored times take no metric. Omit metric.")
    if time is None or time_flag:
        time_axis = encode_index_times(aligned)
    if time_flag:
        row_numbers = np.arange(response.row_count, dtype=float)[:, None]
        time_axis = time_axis or TimeAxis(NumericTable("time", pd.Index(["time"]), row_numbers))
        design["time"] = time_axis.table
    if lag_count and ("time" not in design or design.keys() & {"clusters", "event"}):
        raise TypeError(
            "lags requires a series: pass time, without clusters or event. For a panel, pass each "
            "row's series as strata."
        )
    if lag_count and tables.x.interactions:
        raise TypeError("lags does not support interaction terms. Write a + b in place of a * b.")
    explicit_names |= tables.x.explicit_names
    predictors = encode_table(replace(tables.x, explicit_names=explicit_names))
    kept = _select_unadjusted_columns(predictors, design)
    interactions, isolated_labels = None, list[str]()
    if tables.x.interactions:
        adjusted = set(range(len(predictors.names))) - set(kept)
        interactions, isolated_labels = encode_interactions(
            tables.x.interactions, predictors, adjusted
        )
    if not (kept or isolated_labels):
        names = join_truncated(map(format_value, predictors.names))
        raise DataError(f"Nothing is left to test: all of x ({names}) is adjusted for.")
    if kept and isolated_labels and not has_separate_terms:
        raise DataError(
            f"The interaction {isolated_labels[0]} and the column "
            f"{format_value(predictors.names[kept[0]])} have different null hypotheses, so they "
            f"cannot be tested jointly. Use {translate_syntax('term_test')}."
        )
    is_interaction_only, kept = not kept, kept or list(range(len(predictors.names)))
    is_whole = len(kept) == len(predictors.names)
    dataset = Dataset(
        drop_identifier_columns(predictors if is_whole else predictors.select(kept)),
        design,
        missing,
        duplicates,
        distances,
        index=next((table.index for table in aligned if table.index is not None), None),
        time_axis=time_axis,
        checks_row_order=time is None,
        terms=tables.terms and [tables.terms[column] for column in kept],
        x_table=tables.x if is_whole else tables.x.select(kept),
        formula_interactions=interactions,
        lags=lag_count,
    )
    if is_interaction_only:
        dataset = dataset.select_interactions(isolated_labels, [])
    return dataset, response


def _encode_design(tables: list[Table]) -> tuple[dict[str, NumericTable], TimeAxis | None]:
    design, time_axis, covariates = dict[str, NumericTable](), None, []
    for table in tables:
        match name := table.argument_name:
            case "covariates":  # From the argument, or from a formula.
                covariates.append(reject_identifier_covariates(encode_table(table)))
                design[name] = join_columns(name, covariates)
            case "time":
                time_axis = encode_times(table)
                design[name] = time_axis.table
            case "entry":
                design[name] = encode_entries(table)
            case _:
                design[name] = encode_events(table) if name == "event" else encode_groups(table)
    if (entries := design.get("entry")) and "event" not in design:  # No time is censored.
        design["event"] = NumericTable("event", pd.Index(["event"]), np.ones_like(entries.values))
    return design, time_axis


def _select_unadjusted_columns(x: NumericTable, design: dict[str, NumericTable]) -> list[int]:
    """Return the columns of x that were not also passed as covariates, time, event or entry."""
    repeated = set()
    for name in design.keys() & {"covariates", "time", "event", "entry"}:
        columns = x.find_shared_columns(design[name])
        is_response = name in ("event", "entry")
        repeated |= {i for i in columns if not (is_response and x.names[i] in x.explicit_names)}
    return [column for column in range(len(x.names)) if column not in repeated]


def encode_response_table(y: Table) -> NumericTable:
    """Encode y's columns as numbers."""
    table = encode_table(y, is_response=True)
    return drop_identifier_columns(table) if len(table.names) > 1 else table


def encode_dataset(x: object, y: object, forest: str, **data_options: Any) -> EncodedDataset:
    """Encode the data of a test with one response."""
    dataset, response = build_dataset(x, y, **data_options)
    return dataset.encode(encode_response_table(response), forest)
