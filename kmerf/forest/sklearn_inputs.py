"""Convert x, y and the parameters that refer to columns to the form that scikit-learn fits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmerf.inputs.encoding.predictors import Predictors
from kmerf.inputs.encoding.response import Response, factorize_rows
from kmerf.support.arrays import BoolArray, Int64Array, Matrix
from kmerf.support.memory import require_memory
from kmerf.support.messages import format_value


def encode_sklearn_features(
    x: Predictors, parameters: dict[str, Any]
) -> tuple[Matrix, Int64Array, dict[str, Any]]:
    """Return the matrix to fit, the index in x of each of its features, and parameter overrides.

    The user's `monotonic_cst` and `categorical_features` refer to columns, the overrides to
    features. Each column in `categorical_features` becomes a single feature of codes.
    """
    is_categorical = _parse_categorical_features(parameters.get("categorical_features"), x)
    is_categorical = is_categorical[x.column_indices]
    # A numeric column's last feature has its raw values; a stratum-centered copy precedes it.
    features = np.flatnonzero(~is_categorical | (np.diff(x.column_indices, append=-1) != 0))
    matrix, overrides = _rescale_to_float32(x.matrix), dict[str, Any](categorical_features=None)
    if is_categorical.any():
        hint = "Omit categorical_features to keep x sparse."
        require_memory(4 * matrix.shape[0] * len(features), "A dense copy of x", hint)
        matrix = _to_dense(matrix[:, features])
        overrides["categorical_features"] = is_categorical[features]
        for index in np.flatnonzero(is_categorical[features]):
            column = x.column_indices[features[index]]
            sources = x.column_indices == column if column in x.levels else features[[index]]
            matrix[:, index] = factorize_rows(_to_dense(x.matrix[:, sources]))
    if parameters.get("monotonic_cst") is not None:
        signs = _parse_monotonic_constraints(parameters["monotonic_cst"], x)
        overrides["monotonic_cst"] = signs[x.column_indices[features]]
    return matrix, features, overrides


def _to_dense(matrix: Matrix) -> NDArray[Any]:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _parse_categorical_features(value: Any, x: Predictors) -> BoolArray:
    """Return a mask of x's columns, from names, indices, a mask or "from_dtype"."""
    if isinstance(value, str) and value == "from_dtype":
        return x.is_categorical
    entries, n_columns = np.ravel([] if value is None else value), len(x.names)
    if entries.dtype == bool and len(entries) == n_columns:
        return entries
    keys = range(n_columns) if entries.dtype.kind in "iu" else list(x.names)
    if entries.dtype == bool or not set(entries.tolist()) <= set(keys):
        raise ValueError(
            'categorical_features must be "from_dtype", or names, zero-based indices or a boolean '
            f"mask of x's {n_columns:,} columns; got {format_value(value)}."
        )
    return np.array([key in entries.tolist() for key in keys])


def _parse_monotonic_constraints(constraints: Any, x: Predictors) -> NDArray[Any]:
    """Return the constraint on each column's features, from a sequence or a mapping by name."""
    if hasattr(constraints, "keys"):
        for name in set(constraints.keys()) - set(x.names):
            raise ValueError(
                f"monotonic_cst names {format_value(name)}, which is not a column of x."
            )
        constraints = [constraints.get(name, 0) for name in x.names]
    if np.shape(constraints) != (len(x.names),):
        raise ValueError(
            f"monotonic_cst needs one entry for each of x's {len(x.names):,} columns; got shape "
            f"{np.shape(constraints)}."
        )
    signs = np.array(constraints)
    for column, levels in x.levels.items():
        labels = [str(level).lower() for level in levels]
        if labels == ["false"]:
            signs[column] *= -1
        elif signs[column] and labels not in ([], ["true"]):
            raise ValueError(
                f"monotonic_cst constrains {format_value(x.names[column])}, whose labels have "
                "no order. Set its entry to 0, or make the column an ordered category."
            )
    return signs


def _rescale_to_float32(matrix: Matrix) -> Matrix:
    """Rescale each feature, since scikit-learn uses float32 and ignores differences below 1e-7."""
    if not isinstance(matrix, np.ndarray):
        scaled = matrix.multiply(1e3 / abs(matrix).max(axis=0).toarray().clip(1e-300)).tocsr()
        scaled.indices, scaled.indptr = scaled.indices.astype("i"), scaled.indptr.astype("i")
        return scaled.astype(np.float32)
    scaled = np.empty(matrix.shape, np.float32)
    for feature, column in enumerate(matrix.T):
        levels = np.unique(column) / 2
        spacing = np.median(np.diff(levels)) if len(levels) > 1 else 1.0
        scaled[:, feature] = ((column / 2 - levels[len(levels) // 2]) / spacing).clip(-1e30, 1e30)
    return scaled


def select_sklearn_targets(response: Response, parameters: dict[str, Any]) -> NDArray[Any]:
    """Return the encoded y, or the original y if a parameter refers to its scale or labels."""
    original = response.targets if response.original is None else response.original
    if response.is_categorical:
        is_named = isinstance(parameters.get("class_weight"), dict)
        is_ordered = parameters.get("monotonic_cst") is not None
        return np.array(original.tolist()) if is_named or is_ordered else response.labels
    uses_scale = parameters.get("ccp_alpha") or parameters.get("min_impurity_decrease")
    is_poisson = parameters.get("criterion") == "poisson"
    y = original if uses_scale or is_poisson else response.targets
    return y[:, 0] if y.shape[1:] == (1,) else y
