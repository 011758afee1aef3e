"""Samples to compare, as a dataset of their rows against their labels."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kmerf.inputs.conversion.types import Table
from kmerf.inputs.dataset import Dataset, build_dataset, encode_response_table
from kmerf.inputs.diagnostics.identifiers import drop_identifier_columns
from kmerf.inputs.diagnostics.separation import check_separating_columns
from kmerf.inputs.distances.matrices import PrecomputedDistances
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.encoding.columns import NumericTable, decode_levels
from kmerf.inputs.ksample.blocks import split_into_blocks
from kmerf.support.arrays import BoolArray, Int64Array
from kmerf.support.messages import format_value, join_truncated


@dataclass(frozen=True)
class KSampleDataset:
    """A dataset with the sample labels on one side and the samples' table on the other.

    The trees predict the label from the table. But distances and censored times can only be a
    response, so with them the labels are x. `groups` has each row's index in `group_names`, or -1.
    `is_present` is False for the rows that only pad a sample.
    """

    raw_dataset: Dataset
    y: NumericTable
    groups: Int64Array
    group_names: list[Hashable]
    is_present: BoolArray

    def encode_rows(self, forest: str, row_mask: BoolArray) -> EncodedDataset:
        """Encode the rows in `row_mask`. Windows of a series are cut into blocks."""
        dataset = self.raw_dataset.encode(self.y, forest, row_mask)
        declared, side = self.raw_dataset.design.keys(), self.raw_dataset.sample_side
        if side and "time" in declared and declared.isdisjoint({"clusters", "event"}):
            return split_into_blocks(dataset, self.groups[dataset.row_indices], side)
        return dataset

    def encode(self, forest: str) -> EncodedDataset:
        """Encode all samples."""
        dataset = self.encode_rows(forest, self.is_present)
        if self.raw_dataset.missing != "keep":
            return dataset
        messages = (*dataset.warning_messages, *self._report_missing_rates(dataset.row_indices))
        return replace(dataset, warning_messages=messages)

    def count_group_sizes(self, dataset: EncodedDataset) -> Int64Array:
        """Return the number of each sample's rows in `dataset`."""
        return np.bincount(self.groups[dataset.row_indices], minlength=len(self.group_names))

    def _report_missing_rates(self, rows: Int64Array) -> Iterator[str]:
        x = self.raw_dataset.x
        mask = x.compute_missing_mask()
        counts = mask[rows].sum(axis=0)
        if not len(columns := np.flatnonzero((counts > 0) & (counts < len(rows)))):
            return
        groups = np.unique(self.groups[rows])
        rates = np.array([mask[rows[self.groups[rows] == g]].mean(axis=0)[columns] for g in groups])
        descriptions = (
            f"{format_value(x.names[columns[i]])} "
            f"({join_truncated(map(_format_percentage, rates[:, i]), 10)})"
            for i in np.argsort(-np.ptp(rates, axis=0), kind="stable")
        )
        yield (
            "Missing values were kept, so groups also differ if their missing rates do. In "
            f"{join_truncated((str(self.group_names[group]) for group in groups), 10)}, those "
            f"rates are: {join_truncated(descriptions, 3)}. To compare only complete rows, pass "
            'missing="drop".'
        )


def _format_percentage(fraction: float) -> str:
    return f"{fraction:.0%}" if fraction >= 0.01 or not fraction else f"{fraction:.2%}"


def build_ksample_dataset(table: object, labels: Table, **options: Any) -> KSampleDataset:
    """Build the dataset of a `Table`, or of distances, with one categorical column of `labels`."""
    is_reversed = (
        not isinstance(table, Table)
        or table.is_survival
        or any(options.get(name) is not None for name in ("metric", "event", "entry"))
    )
    if is_reversed:
        # A row without a label belongs to no sample, even with missing="keep".
        options |= {"missing": "drop"} if options.get("missing") == "keep" else {}
        labels = replace(labels, explicit_names=frozenset(labels.names))
        dataset, response = build_dataset(
            labels, table, x_argument_name=labels.argument_name, y_argument_name="x", **options
        )
    else:
        dataset, response = build_dataset(
            table, labels, y_argument_name=labels.argument_name, **options
        )
    y = encode_response_table(response)
    encoded_labels, values = (dataset.x, y) if is_reversed else (y, dataset.x)
    names = list(labels.cells.iloc[:, 0].cat.categories)
    indices = pd.Index(names).get_indexer(encoded_labels.levels.get(0, []))
    groups = np.nan_to_num(decode_levels(encoded_labels.values[:, 0], indices), nan=-1).astype(int)
    samples = [np.flatnonzero(groups == group) for group in range(len(names))]

    mask = values.compute_missing_mask()
    is_blank, messages = mask.sum(axis=1) == len(values.names), list[str]()
    if np.count_nonzero(mask.sum(axis=0) < len(groups)) == 1:
        # In a single column, a blank row is a missing value unless it pads a shorter sample.
        is_blank &= len({len(rows) for rows in samples}) == 1 and all(
            (np.diff(1 * is_blank[rows]) >= 0).all() for rows in samples
        )
        if is_blank.any():
            messages.append(
                f"{is_blank.sum():,} missing values end groups of equal length. They look like "
                "padding, and were dropped."
            )
    elif not isinstance(dataset.metric, PrecomputedDistances):
        samples = [rows[~is_blank[rows]] for rows in samples if not is_blank[rows].all()]
        if len(samples) > 1:
            values = drop_identifier_columns(values, samples)
            messages += check_separating_columns(values, samples)
    values = replace(values, warning_messages=(*values.warning_messages, *messages))
    x, y = (encoded_labels, values) if is_reversed else (values, encoded_labels)
    dataset = replace(dataset, x=x, sample_side="x" if is_reversed else "y")
    return KSampleDataset(dataset, y, groups, names, ~is_blank)
