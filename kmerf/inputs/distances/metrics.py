"""Distances between the rows of y under a metric, computed in blocks."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kmerf.inputs.distances.matrices import format_row_label
from kmerf.inputs.encoding.columns import NumericTable
from kmerf.support.arrays import BoolArray, Float64Array, Int64Array
from kmerf.support.messages import DataError, format_value, join_truncated

type Metric = str | Callable[[Float64Array, Float64Array], float]

_BINARY_METRICS = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
_ABUNDANCE_METRICS = ("braycurtis", "jensenshannon")
# For one column, each of these is the absolute difference.
_MINKOWSKI_METRICS = ("chebyshev", "cityblock", "euclidean", "minkowski")
# R's Canberra distance is SciPy's divided by the number of columns that are not 0 in both rows.
_CANBERRA_METRICS = ("canberra", "meancanberra")
_QUADRATIC_METRICS = ("mahalanobis", "seuclidean", "sqeuclidean")
_OTHER_METRICS = (*_CANBERRA_METRICS, "correlation", "cosine", "hamming", *_QUADRATIC_METRICS)
_NAMES = sorted((*_BINARY_METRICS, *_ABUNDANCE_METRICS, *_MINKOWSKI_METRICS, *_OTHER_METRICS))
# The names in vegan, R's dist() and scikit-learn.
_ALIASES = {
    "bray": "braycurtis",
    "manhattan": "cityblock",
    "maximum": "chebyshev",
    "binary": "jaccard",
    "l1": "cityblock",
    "l2": "euclidean",
}
_NONZERO_ROW_METRICS = (*_ABUNDANCE_METRICS, "cosine", "dice", "sokalsneath")
# A custom metric is validated on this many rows, in 400 calls.
_VALIDATED_ROWS = 20


def parse_metric(metric: Any) -> Metric | None:
    """Return None, "precomputed", a SciPy metric's own name, or the user's function."""
    if callable(metric):
        # SciPy runs compiled code for a metric that is passed by name.
        is_from_scipy = getattr(metric, "__module__", "") == "scipy.spatial.distance"
        return metric.__name__ if is_from_scipy and metric.__name__ in _NAMES else metric
    if metric is None:
        return None
    if isinstance(metric, str):
        name = metric.lower().replace("-", "").replace("_", "")
        if (name := _ALIASES.get(name, name)) in (*_NAMES, "precomputed"):
            return name
    suggestions = difflib.get_close_matches(str(metric), [*_NAMES, "precomputed"], n=1)
    raise ValueError(
        'metric must be "precomputed", a function of two rows, or one of '
        f"{join_truncated(_NAMES, 99)}, "
        f"not {format_value(metric) if np.isscalar(metric) else type(metric).__name__}."
        + "".join(f" Did you mean {format_value(name)}?" for name in suggestions)
    )


def is_metric_name(text: str) -> bool:
    """Return True if `text` is a name that `metric` accepts."""
    return text in _NAMES or text in _ALIASES


def is_absolute_difference(metric: object, y: NumericTable) -> bool:
    """Return True if `metric` gives the distances that y has by default."""
    return metric in _MINKOWSKI_METRICS and len(y.names) == 1 and not y.levels


@dataclass(frozen=True)
class MetricDistances:
    """Distances between `points`, which are the `rows` of the user's table."""

    points: Float64Array
    metric: Metric
    rows: Int64Array
    index: pd.Index | None

    def __call__(self, first: Int64Array, second: Int64Array) -> Float64Array:
        """Return the distances from the rows `first` to the rows `second`."""
        from scipy.spatial.distance import cdist

        left, right = self.points[first], self.points[second]
        if self.metric == "meancanberra":
            double_zero_counts = (left == 0).astype(float) @ (right == 0).T
            block = cdist(left, right, "canberra") / (left.shape[1] - double_zero_counts).clip(1)
        else:
            block = cdist(left, right, self.metric)
        # For equal rows, SciPy may take the square root of a negative rounding error.
        if self.metric == "jensenshannon":
            block = np.nan_to_num(block, copy=False)
        if not (block.min(initial=0) >= -1e-9 and block.max(initial=0) < np.inf):
            a, b = np.argwhere(~(np.isfinite(block) & (block >= -1e-9)))[0]
            raise DataError(
                f"The metric gives {block[a, b]:g} between {self.format_row(first[a])} and "
                f"{self.format_row(second[b])}, but a distance must be finite and at least 0."
            )
        block[np.equal.outer(first, second)] = 0
        return block.clip(0, out=block)

    def format_row(self, row: int) -> str:
        """Return the user's label for one of the points."""
        return format_row_label(self.index, int(self.rows[row]))


def make_metric_distances(
    y: NumericTable, rows: Int64Array, units: Int64Array, metric: Metric, index: pd.Index | None
) -> MetricDistances:
    """Return the distances between `rows` of y.

    Parameters that SciPy would estimate for each block are estimated once, from the rows `units`.
    """
    points = _select_points(y, rows, metric)
    if metric in _BINARY_METRICS:
        points = points != 0
    elif metric in ("seuclidean", "mahalanobis"):
        points = _whiten_points(points, units, metric)
        metric = "euclidean"
    distances = MetricDistances(points, metric, rows, index)
    if callable(metric):
        _validate_custom_metric(distances, metric)
    else:
        _validate_rows(distances, y.argument_name)
    return distances


def _select_points(y: NumericTable, rows: Int64Array, metric: Metric) -> Float64Array:
    values = y.values[rows]
    for column, levels in y.levels.items():
        binary = y.to_binary(column)
        if binary is None and metric != "hamming":
            raise DataError(
                f"{y.format_label(column)} holds labels, such as {format_value(levels[0])}, but "
                'a metric needs numbers. Remove it, or pass metric="hamming".'
            )
        values[:, column] = values[:, column] if binary is None else binary[rows]
    is_nonempty = ~np.isnan(values[0])
    return np.ascontiguousarray(values if is_nonempty.all() else values[:, is_nonempty])


def _whiten_points(points: Float64Array, units: Int64Array, metric: str) -> Float64Array:
    """Return points whose Euclidean distances are the standardized or Mahalanobis ones."""
    points = points[:, np.ptp(points, axis=0) > 0]
    points = (points - points[units].mean(axis=0)) / points[units].std(axis=0, ddof=1)
    if metric == "seuclidean" or not points.size:
        return points
    _, singular_values, axes = np.linalg.svd(points[units], full_matrices=False)
    is_nonzero = singular_values > 1e-8 * singular_values[0]
    if is_nonzero.sum() >= len(units) - 1:
        raise DataError(
            f"With {points.shape[1]:,} columns and {len(units):,} rows, all Mahalanobis distances "
            'are equal. Use fewer columns, or metric="seuclidean".'
        )
    return points @ (axes[is_nonzero].T * np.sqrt(len(units) - 1) / singular_values[is_nonzero])


def _validate_rows(distances: MetricDistances, argument_name: str) -> None:
    """Raise if a named metric is undefined for some rows."""
    points, metric = distances.points, distances.metric

    def reject_rows(is_invalid: BoolArray, reason: str) -> None:
        if len(invalid_rows := np.flatnonzero(is_invalid)):
            raise DataError(
                f"metric={format_value(metric)} is not defined for a row of {argument_name} that "
                f"{reason}: {join_truncated(map(distances.format_row, invalid_rows.tolist()))}. "
                "Remove those rows, or use another metric."
            )

    if metric in _ABUNDANCE_METRICS:
        reject_rows(points.min(axis=1) < 0, "has negative values")
    if metric in _NONZERO_ROW_METRICS:
        reject_rows(~points.any(axis=1), "is empty (all zeros)")
    if metric == "correlation":
        reject_rows(np.ptp(points, axis=1) == 0, "is constant")


def _validate_custom_metric(distances: MetricDistances, metric: Callable[..., float]) -> None:
    """Raise unless the user's function behaves as a distance on a few rows."""
    rows = np.unique(np.linspace(0, len(distances.points) - 1, _VALIDATED_ROWS).astype(np.int64))
    try:
        diagonal = np.array([float(metric(point, point)) for point in distances.points[rows]])
    except (TypeError, ValueError) as error:
        raise DataError(
            f"metric must take two rows and return one number, but it failed: {error}"
        ) from error
    block = distances(rows, rows)
    tolerance = 1e-6 * block.max()
    if not (np.abs(diagonal) <= tolerance).all():
        raise DataError("metric must return 0 between a row and itself; a similarity does not.")
    if np.abs(block - block.T).max() > tolerance:
        raise DataError("metric must be symmetric, but it depends on the order of its arguments.")
