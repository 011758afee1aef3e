"""A table and its rows' groups, as the pairs of groups to compare."""

import itertools
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kmerf.inputs.argument_tables import resolve_design_table
from kmerf.inputs.conversion.tables import convert_if_r_object, is_distance_matrix, to_table
from kmerf.inputs.conversion.types import Table
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.encoding.columns import decode_levels
from kmerf.inputs.encoding.groups import encode_groups
from kmerf.inputs.encoding.text import has_too_many_levels
from kmerf.inputs.ksample.dataset import KSampleDataset, build_ksample_dataset
from kmerf.support.arrays import BoolArray
from kmerf.support.messages import DataError, format_value, join_truncated


@dataclass(frozen=True)
class PairwiseDataset:
    """A k-sample dataset, a mask of its usable rows, and pairs of indices into its group names."""

    ksample_dataset: KSampleDataset
    is_used: BoolArray
    pairs: list[tuple[int, int]]

    def encode(self, pair: tuple[int, int], forest: str) -> EncodedDataset:
        """Encode the rows of two groups."""
        samples = self.ksample_dataset
        return samples.encode_rows(forest, self.is_used & np.isin(samples.groups, pair))


def build_pairwise_dataset(
    x: Any, groups: object, reference: object, forest: str, data_options: dict[str, Any]
) -> tuple[PairwiseDataset, tuple[str, ...]]:
    """Return the dataset of a pairwise test, and the warnings about its data as a whole."""
    x = convert_if_r_object(x, "x")
    if isinstance(x, str):
        raise TypeError("x must be a table or distances here, not a formula. Pass groups with it.")
    sources = [] if data_options["data"] is None else [to_table(data_options["data"], "data")]
    if not is_distance_matrix(x):
        sources.append(x := to_table(x, "x"))
    table, owner = resolve_design_table(groups, "groups", sources)
    if isinstance(x, Table) and not (x.is_sparse or table.is_sparse):
        # The groups are named, or passed as one of x's own columns.
        x = x.drop_columns(
            name
            for name, column in table.cells.items()
            if name in set(x.names) and (owner or column.equals(x.cells.get(name)))
        )
    samples = build_ksample_dataset(x, _make_group_labels(table), **data_options)
    whole = samples.encode(forest)
    present = np.flatnonzero(samples.count_group_sizes(whole)).tolist()
    if reference is None:
        pairs = list(itertools.combinations(present, 2))
    else:
        first = _find_reference(reference, {i: samples.group_names[i] for i in present})
        pairs = [(first, second) for second in present if second != first]
    is_used = np.isin(np.arange(len(samples.groups)), whole.row_indices)
    samples = replace(samples, raw_dataset=samples.raw_dataset.without_row_checks())
    return PairwiseDataset(samples, is_used, pairs), whole.warning_messages


def _make_group_labels(table: Table) -> Table:
    """Return one categorical column, with its levels in their declared order, or else sorted."""
    groups = encode_groups(table)
    columns = [decode_levels(groups.values[:, i], levels) for i, levels in groups.levels.items()]
    if len(columns) > 1:
        crossed = pd.DataFrame(columns).T.dropna().astype(str).agg(", ".join, axis=1)
        labels = pd.Categorical(crossed.reindex(range(len(groups.values))))
    else:
        declared = getattr(table.cells.dtypes.iloc[0], "categories", None)
        labels = pd.Categorical(columns[0].tolist(), declared).remove_unused_categories()
    group_count, row_count = len(labels.categories), int(pd.notna(labels).sum())
    if group_count < 2 or has_too_many_levels(group_count, row_count):
        raise DataError(
            f"groups must put the rows into two or more groups, but it has {group_count:,} "
            f"distinct {'value' if group_count == 1 else 'values'} in {row_count:,} rows."
        )
    name = table.names[0] if len(columns) == 1 else ", ".join(map(str, table.names))
    frame = pd.DataFrame({name: labels})
    return Table("groups", frame, frame.columns, table.index)


def _find_reference(reference: object, names: dict[int, Hashable]) -> int:
    for index, name in names.items() if pd.api.types.is_scalar(reference) else []:
        if name == reference or str(name) == str(reference):
            return index
    raise DataError(
        f"reference is {format_value(reference)}, but the groups are "
        f"{join_truncated(map(format_value, names.values()), 12)}."
    )
