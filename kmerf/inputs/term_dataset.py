"""The columns of x grouped into terms, each of which is tested with the others as covariates."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kmerf.inputs.alignment import join_tables
from kmerf.inputs.conversion.tables import to_table
from kmerf.inputs.conversion.types import Table
from kmerf.inputs.dataset import Dataset, build_dataset, encode_response_table
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.encoding.columns import NumericTable, join_columns
from kmerf.support.arrays import BoolArray, Int64Array
from kmerf.support.messages import DataError, format_value, join_truncated


@dataclass(frozen=True)
class TermDataset:
    """A dataset, a mask of the rows that all terms use, and each term's column indices.

    `y_table` is y before encoding.
    """

    raw_dataset: Dataset
    y: NumericTable
    is_used: BoolArray
    columns: dict[Hashable, list[int]]
    feature_counts: Int64Array
    y_table: Table

    @property
    def widest_term(self) -> Hashable:
        """The term with the most features, which is adjusted for the fewest."""
        return max(self.columns, key=lambda term: self.feature_counts[self.columns[term]].sum())

    @property
    def labels(self) -> list[Hashable]:
        """The main effects, then the interactions."""
        formula = self.raw_dataset.formula_interactions
        return [*self.columns, *(formula.terms if formula else ())]

    def encode(self, term: Hashable, forest: str) -> EncodedDataset:
        """Encode one term as x, and the others as additional covariates."""
        x, design = self.raw_dataset.x, dict(self.raw_dataset.design)
        is_other = _find_nonempty_columns(x)
        is_other[self.columns.get(term, [])] = False
        others = [x.select(np.flatnonzero(is_other).tolist())] if is_other.any() else []
        if term not in self.columns:
            raw_dataset = self.raw_dataset.select_interactions([str(term)], others)
            return raw_dataset.encode(self.y, forest, self.is_used)
        if others and self.raw_dataset.lags:  # Their present can depend on both y and x's past.
            design["lagged covariates"] = others.pop()
        if covariates := others + ([design["covariates"]] if "covariates" in design else []):
            design["covariates"] = join_columns("covariates", covariates)
        raw_dataset = replace(self.raw_dataset, x=x.select(self.columns[term]), design=design)
        return raw_dataset.encode(self.y, forest, self.is_used)


def build_term_dataset(
    x: Any, y: Any, blocks: Any, forest: str, data_options: dict[str, Any]
) -> tuple[TermDataset, tuple[str, ...]]:
    """Return the dataset of a test of terms, and the warnings about its data as a whole."""
    if not isinstance(blocks, Mapping | None):
        raise TypeError(
            'terms must map each name to its columns, as {"diet": ["fat", "sugar"]} does.'
        )
    members = {
        term: list(names) if pd.api.types.is_list_like(names) else [names]
        for term, names in (blocks or {}).items()
    }
    explicit_names = frozenset().union(*members.values())
    if isinstance(x, Mapping) and any(np.ndim(value) == 2 for value in x.values()):
        x, implied_members = _join_blocks(x)
        members = implied_members | members
    raw_dataset, response = build_dataset(
        x, y, explicit_names=explicit_names, has_separate_terms=True, **data_options
    )
    y = encode_response_table(response)
    whole = raw_dataset.encode(y, forest)
    is_used = np.isin(np.arange(len(y.values)), whole.row_indices)
    is_nonempty = _find_nonempty_columns(raw_dataset.x)  # Empty and dropped columns are not terms.
    columns = {} if raw_dataset.interactions else _group_columns_by_term(raw_dataset, members)
    columns = {term: indices for term, indices in columns.items() if is_nonempty[indices].any()}
    x = replace(raw_dataset.x, warning_messages=())
    raw_dataset = replace(raw_dataset.without_row_checks(), x=x)
    counts = np.bincount(whole.predictors.column_indices, minlength=len(x.names))
    return TermDataset(raw_dataset, y, is_used, columns, counts, response), whole.warning_messages


def _find_nonempty_columns(x: NumericTable) -> BoolArray:
    return x.compute_missing_mask().sum(axis=0) < x.values.shape[0]


def _join_blocks(x: Mapping[Hashable, Any]) -> tuple[Table, dict[Hashable, list[Hashable]]]:
    """Return a mapping of tables as one table, and the names of each one's columns in it."""
    tables = {name: to_table(value, str(name)) for name, value in x.items()}
    blocks: dict[Hashable, list[Hashable]] = {
        name: [f"{name}.{column}" for column in table.names] if len(table.names) > 1 else [name]
        for name, table in tables.items()
    }
    joined = join_tables("x", list(tables.values()))
    names = pd.Index([column for columns in blocks.values() for column in columns])
    cells = joined.cells.set_axis(names, axis=1)
    return Table("x", cells, names, joined.index), blocks


def _group_columns_by_term(
    raw_dataset: Dataset, blocks: dict[Hashable, list[Hashable]]
) -> dict[Hashable, list[int]]:
    names = raw_dataset.x.names.tolist()
    default_terms = raw_dataset.terms or names
    term_by_column = dict[int, Hashable]()
    for block, members in blocks.items():
        for member in members:
            pairs = enumerate(zip(names, default_terms, strict=True))
            matches = [index for index, pair in pairs if member in pair]
            if not matches:
                raise DataError(
                    f"The term {format_value(block)} names {format_value(member)}, but x has only "
                    f"{join_truncated(map(format_value, names), 8)}."
                )
            for column in matches:
                if term_by_column.setdefault(column, block) != block:
                    raise DataError(
                        f"{format_value(member)} is in both {format_value(term_by_column[column])} "
                        f"and {format_value(block)}, so neither can be tested given the other. "
                        "Put it in one."
                    )
    columns: dict[Hashable, list[int]] = {}
    for column, term in enumerate(default_terms):
        if column not in term_by_column and term in blocks:
            raise DataError(
                f"The term {format_value(term)} has the name of a column outside it. Rename it."
            )
        columns.setdefault(term_by_column.get(column, term), []).append(column)
    return columns
