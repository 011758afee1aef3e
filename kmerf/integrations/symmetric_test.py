"""Conditional independence tests among the columns of one table, symmetric in x and y."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Literal

import joblib
import numpy as np
import pandas as pd

from kmerf.api.execution import run_test
from kmerf.api.options import parse_options
from kmerf.inputs.conversion.tables import to_table
from kmerf.inputs.dataset import encode_dataset
from kmerf.inputs.diagnostics.duplicates import drop_duplicate_rows
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.encoding.columns import NumericTable, encode_table
from kmerf.inputs.missing import MIN_ROWS
from kmerf.inputs.validation import RandomState, validate_choice
from kmerf.integrations.significance import validate_alpha
from kmerf.procedure.columns import run_feature_tests
from kmerf.procedure.dispatch import stratify_for_permutation
from kmerf.support.arrays import Int64Array
from kmerf.support.messages import (
    DataError,
    DeterminedVariableError,
    emit_warnings,
    format_value,
    join_truncated,
)

DIRECTION_COUNT = 2


class SymmetricTest:
    """Cached p-values for columns given by index. `PgmpyTest` documents the parameters.

    Attributes
    ----------
    names : pandas.Index
        The column names.
    digest : str
        A hash of the data and of the options that affect a p-value.
    """

    def __init__(
        self,
        data: object,
        *,
        categorical: Iterable[Hashable] = (),
        reps: int = 2000,
        adjustment: Literal["flexible", "linear"] = "flexible",
        duplicates: Literal["auto", "keep", "drop", "raise"] = "auto",
        time: Literal[False] | None = None,
        workers: int = -1,
        random_state: RandomState = None,
    ) -> None:
        if time is not None and time is not False:
            raise ValueError(
                "time must be False or None, since this test requires independent rows; got "
                f"{type(time).__name__}. For a series, use independence_test with time and lags."
            )
        validate_choice("duplicates", duplicates, "auto", "keep", "drop", "raise")
        options = {"reps": reps, "adjustment": adjustment, "random_state": random_state}
        self.settings = parse_options(options | {"workers": workers, "progress": False})[0]
        frame = _convert_frame(data, categorical)
        table = encode_table(to_table(frame, "data"))
        rows = _select_rows(table, duplicates)
        self.names, self._frame, self._values = frame.columns, frame.iloc[rows], table.values[rows]
        # Sorting columns by these makes each p-value independent of their order and names.
        self._column_hashes = [
            joblib.hash((values.copy(), index in table.levels))
            for index, values in enumerate(self._values.T)
        ]
        self.digest = joblib.hash((self._column_hashes, reps, adjustment, self.settings.seed))
        self._checks_row_order = time is None
        self._pvalues: dict[tuple[int, ...], float] = {}
        self._determined_pairs: set[tuple[int, int]] = set()

    def validate_alpha(self, name: str, alpha: object) -> float:
        """Return `alpha`, or raise if an effect that one direction finds cannot attain it."""
        return validate_alpha(name, alpha, self.settings.reps, DIRECTION_COUNT)

    def compute_pvalue(self, x: int, y: int, covariates: Iterable[int]) -> float:
        """Return the p-value for the independence of columns `x` and `y` given `covariates`."""
        get_hash = self._column_hashes.__getitem__
        columns = (*sorted((x, y), key=get_hash), *sorted(set(covariates), key=get_hash))
        if len(set(columns)) < len(columns):
            raise ValueError(
                "The two variables must differ from each other and from the conditioning set; got "
                f"{self._format_test(columns)}."
            )
        if columns not in self._pvalues:
            try:
                self._pvalues[columns] = self._test_both_directions(columns)
            except DataError as error:
                error.add_note(f"The test was of {self._format_test(columns)}.")
                raise
        return self._pvalues[columns]

    def _test_both_directions(self, columns: tuple[int, ...]) -> float:
        x, y, *covariates = columns
        rows = np.flatnonzero(~np.isnan(self._values[:, columns]).any(axis=1))
        if len(rows) < MIN_ROWS:
            raise DataError(f"The test needs at least {MIN_ROWS} complete rows; got {len(rows)}.")
        if not np.ptp(self._values[np.ix_(rows, [x, y])], axis=0).all():
            return 1.0
        try:
            directions = [self._encode(rows, *pair, covariates) for pair in ((x, y), (y, x))]
            if stratify_for_permutation(directions[0]) is None:
                return self._compute_approximate_pvalue(directions)
            return self._compute_exact_pvalue(directions)
        except DeterminedVariableError:
            self._warn_determined(columns)
            return 1.0

    def _encode(self, rows: Int64Array, x: int, y: int, covariates: list[int]) -> EncodedDataset:
        return encode_dataset(
            self._frame.iloc[rows, [x]],
            self._frame.iloc[rows, [y]],
            "auto",
            covariates=self._frame.iloc[rows, covariates] if covariates else None,
            duplicates="keep",
            time=None if self._checks_row_order and not covariates else False,
        )

    def _compute_approximate_pvalue(self, directions: list[EncodedDataset]) -> float:
        """Combine by Simes's rule, which loses almost no power where the directions agree."""
        pvalues = [run_test(dataset, self.settings).pvalue for dataset in directions]
        return min(DIRECTION_COUNT * min(pvalues), max(pvalues))

    def _compute_exact_pvalue(self, directions: list[EncodedDataset]) -> float:
        """Combine by rules that hold under any dependence, unlike Simes's."""
        # A forest for each permutation would cost over ten times as much as the column's own
        # basis functions. The one tree is for the importance, which is not used.
        settings = replace(self.settings, forest=replace(self.settings.forest, ntrees=1))
        # Class indicators span every function of the response, so the reverse direction adds none.
        classified = [dataset for dataset in directions if dataset.response.is_categorical]
        pvalues = [
            run_feature_tests(dataset, settings, interactions=False).pvalue.item()
            for dataset in classified or directions
        ]
        return max(pvalues) if classified else min(DIRECTION_COUNT * min(pvalues), 1.0)

    def _warn_determined(self, columns: tuple[int, ...]) -> None:
        if (pair := (columns[0], columns[1])) not in self._determined_pairs:
            self._determined_pairs.add(pair)
            message = (
                f"In the test of {self._format_test(columns)}, the conditioning set determines one "
                "of the two variables, so the p-value is 1. A search then removes their edge, even "
                "a causal one. Remove variables that are computed from others."
            )
            emit_warnings([message])

    def _format_test(self, columns: tuple[int, ...]) -> str:
        x, y, *covariates = (format_value(self.names[column]) for column in columns)
        return f"{x} and {y}" + f" given {join_truncated(covariates)}" * bool(covariates)


def find_column_indices(names: pd.Index, requested: Iterable[Hashable]) -> list[int]:
    """Return the index in `names` of each of `requested`."""
    requested = [requested] if isinstance(requested, str) else list(requested)
    if unknown := [name for name in requested if name not in names]:
        raise ValueError(
            f"data has no column {format_value(unknown[0])}. Its columns are "
            f"{join_truncated(map(format_value, names))}."
        )
    return [names.get_loc(name) for name in requested]


def _convert_frame(data: object, categorical: Iterable[Hashable]) -> pd.DataFrame:
    """Return a copy of `data` without row labels, and with the `categorical` columns converted."""
    table = to_table(data, "x")  # The default names x0, x1, ... are also pgmpy's.
    if table.is_sparse:
        raise DataError("data must be dense; got a sparse matrix. Convert it with toarray().")
    if len(table.names) < 2 or not table.names.is_unique:
        raise DataError(
            "data must have at least 2 columns, with distinct names; got "
            f"{join_truncated(map(format_value, table.names))}."
        )
    names = table.names[find_column_indices(table.names, categorical)]
    return table.cells.reset_index(drop=True).astype(dict.fromkeys(names, "category")).copy()


def _select_rows(table: NumericTable, duplicates: str) -> Int64Array:
    """Apply `duplicates` to whole rows, and warn once about missing values and constant columns."""
    values, messages = pd.DataFrame(table.values), list[str]()
    for mask, finding in (
        (values.isna().any(), "have missing values. Each test uses its own complete rows"),
        (values.nunique() < 2, "are constant, so every test of them has a p-value of 1"),
    ):
        if mask.any():
            names = join_truncated(map(format_value, table.names[mask.to_numpy()]))
            messages.append(f"Some columns of data ({names}) {finding}.")
    # The diagnostic takes an x and a y. The column with the most distinct values serves as y.
    *others, finest = np.argsort(values.nunique().to_numpy(), kind="stable").tolist()
    rows = drop_duplicate_rows(
        table.select(others),
        table.select([finest]),
        {},
        np.arange(len(values)),
        duplicates,
        messages,
    )
    emit_warnings(messages)
    return rows
