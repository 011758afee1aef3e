"""Encoding of scikit-learn's X and y, for tests whose results are matched to X by column."""

from dataclasses import replace
from typing import Any

import pandas as pd

from kmerf.api.options import parse_options
from kmerf.inputs.conversion.tables import to_table
from kmerf.inputs.dataset import encode_dataset
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.encoding.text import has_too_many_levels
from kmerf.procedure.settings import Settings
from kmerf.support.messages import DataError

# An integer y with more distinct values than this is a count or a measurement.
_MAX_INTEGER_CLASSES = 20
# Only the importances need trees, and no adapter reports those. Dropping the incomplete rows
# would make each column's result depend on the missing values of the others.
_DEFAULT_OPTIONS = {"ntrees": 1, "progress": False, "missing": "keep", "forest": "auto"}


def encode_features(
    X: object, y: object, options: dict[str, Any]
) -> tuple[EncodedDataset, Settings]:
    """Return the dataset, whose predictors have one unique name for each column of `X`."""
    if y is None:
        raise ValueError("Feature selection requires y to be passed, but the target y is None.")
    table, options = to_table(X, "X"), _DEFAULT_OPTIONS | options
    is_declared = any(options.get(name) is not None for name in ("event", "entry", "metric"))
    if options["forest"] == "auto" and not is_declared and _has_integer_classes(y):
        options["forest"] = "classifier"
    settings, data_options = parse_options(options)
    dataset = encode_dataset(table, y, settings.forest.kind, **data_options)
    names = dataset.predictors.names
    if len(names) != len(table.names):
        raise DataError(
            f"Every column of X must be tested, but {len(table.names) - len(names):,} of "
            f"{len(table.names):,} are also covariates or part of the design. Remove them from X, "
            "and pass them as separate tables."
        )
    if not names.is_unique:
        predictors = replace(dataset.predictors, names=pd.RangeIndex(len(names)))
        dataset = replace(dataset, predictors=predictors)
    return dataset, settings


def _has_integer_classes(y: object) -> bool:
    """Return True if `y` is one column of class codes, as scikit-learn's classifiers take."""
    table = to_table(y, "y")
    if table.is_sparse or len(table.names) != 1:
        return False
    column = table.cells.iloc[:, 0]
    if not pd.api.types.is_integer_dtype(column):
        return False
    count = column.nunique()
    return count <= _MAX_INTEGER_CLASSES and not has_too_many_levels(count, len(column))
