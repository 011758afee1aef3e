"""Encoding of y as a response: the trees' targets, and the kernel's distances."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kmerf.inputs.encoding.columns import NumericTable
from kmerf.inputs.encoding.text import has_too_many_levels
from kmerf.support.arrays import Float64Array, Int64Array
from kmerf.support.memory import require_memory
from kmerf.support.messages import DataError, format_value, join_truncated
from kmerf.support.principal_components import compute_principal_components

# Beyond this many columns, the trees split on their leading principal components.
MAX_TARGET_COLUMNS = 30
# The number of targets that the engine sums in one vector.
TARGET_COMPONENT_COUNT = 7


@dataclass(frozen=True)
class Response(ABC):
    """y, independent of its unit and offset.

    `labels` are equal where rows of y are. `original` has y's values in the user's units, for the
    options of scikit-learn that are stated in them. It is None if there are none, as for
    distances. Distances times `scale` are in y's units. `names` are those of the classes, or of
    the coordinates if there are several.
    """

    name: str
    labels: Int64Array
    original: NDArray[Any] | None
    scale: float
    names: tuple[Any, ...] = field(default=(), kw_only=True)
    is_categorical: ClassVar[bool] = False

    @property
    @abstractmethod
    def targets(self) -> Float64Array:
        """The columns whose squared error the trees reduce."""

    @property
    def low_rank_projection(self) -> Float64Array:
        """At most `MAX_TARGET_COLUMNS` columns with about the targets' distances."""
        return self.targets

    @abstractmethod
    def compute_distances(self) -> Float64Array:
        """Return the matrix of pairwise distances."""

    def take(self, rows: NDArray[np.integer]) -> Self:
        """Return the response of `rows`."""
        by_row = {name: v for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **{name: values[rows] for name, values in by_row.items()})


class CategoricalResponse(Response):
    """Labels, any two of which are at distance 1."""

    is_categorical = True

    @property
    def targets(self) -> Float64Array:
        """Indicators, on which squared error is the Gini impurity. Two classes need only one."""
        n_rows, n_classes = len(self.labels), len(self.names)
        purpose = f"A forest on {n_classes:,} classes of {n_rows:,} rows"
        require_memory(50 * n_rows * n_classes, purpose, "Merge some classes.")
        return 1.0 * (self.labels[:, None] == (np.arange(n_classes) if n_classes > 2 else 1))

    @property
    def low_rank_projection(self) -> Float64Array:
        """The indicators or, for many classes, their projection on random signs."""
        if len(self.names) <= MAX_TARGET_COLUMNS:
            return self.targets
        signs = np.random.default_rng(0).choice([-1, 1], (len(self.names), MAX_TARGET_COLUMNS))
        return signs[self.labels] / MAX_TARGET_COLUMNS**0.5

    def compute_distances(self) -> Float64Array:
        """Return 1 between classes, and 0 within them."""
        return 1.0 * (self.labels[:, None] != self.labels)


@dataclass(frozen=True)
class NumericResponse(Response):
    """Points at Euclidean distances.

    Attributes
    ----------
    principal_components : ndarray or None
        The leading principal components of wide points.
    unplaced : float
        The variance of y that the points do not represent.
    """

    points: Float64Array
    principal_components: Float64Array | None = None
    unplaced: float = 0.0
    has_principal_coordinates: ClassVar[bool] = False

    @property
    def targets(self) -> Float64Array:
        """The points themselves, unless they are wide."""
        return self.points if self.principal_components is None else self.principal_components

    def with_points(self, points: Float64Array) -> Self:
        """Return the response with new `points`."""
        labels = factorize_rows(points)
        return replace(
            self,
            labels=labels,
            points=points,
            principal_components=_project_if_wide(points, labels),
        )

    def compute_distances(self) -> Float64Array:
        """Return the matrix of Euclidean distances."""
        if self.principal_components is None:
            from scipy.spatial.distance import cdist

            return cdist(self.points, self.points)
        from sklearn.metrics.pairwise import euclidean_distances

        # This uses a matrix product, whose rounding error would separate equal rows.
        return euclidean_distances(self.points) * (self.labels[:, None] != self.labels)


def _project_if_wide(points: Float64Array, labels: Int64Array) -> Float64Array | None:
    if points.shape[1] <= MAX_TARGET_COLUMNS:
        return None
    # Equal rows count once, so that cluster sizes have no effect.
    distinct = points[np.unique(labels, return_index=True)[1]]
    centered = distinct - distinct.mean(axis=0)
    return compute_principal_components(centered, TARGET_COMPONENT_COUNT)[labels]


def is_cluster_level_response(labels: Int64Array, clusters: Int64Array) -> bool:
    """Return True if y is constant within each cluster, which then counts as one observation."""
    return bool((labels == labels[np.unique(clusters, return_index=True)[1]][clusters]).all())


def select_response_unit_rows(labels: Int64Array, clusters: Int64Array) -> Int64Array:
    """Return one row for each response unit: each cluster if y is cluster-level, or each row."""
    first_rows = np.unique(clusters, return_index=True)[1]
    return first_rows if is_cluster_level_response(labels, clusters) else np.arange(len(labels))


def factorize_rows(values: NDArray[Any]) -> Int64Array:
    """Return codes for the distinct rows of a matrix, in order of appearance."""
    labels = np.zeros(len(values), np.int64)
    for column in values.T:
        codes, levels = pd.factorize(column)
        labels, distinct = pd.factorize(labels * len(levels) + codes)
        if len(distinct) == len(labels):
            break
    return labels


def center_and_scale(
    column: Float64Array, units: Int64Array | slice = slice(None)
) -> tuple[Float64Array, float]:
    """Return `column` centered on the median of the rows `units`, in [-1, 1], and its scale."""
    middle = (len(values := column[units]) - 1) // 2
    # Halves cannot overflow when they are subtracted.
    shifted = column / 2 - np.partition(values, middle)[middle] / 2
    half_range = float(np.abs(shifted).max()) or 1.0
    return shifted / half_range, 2 * half_range


def make_numeric_response(
    name: str, points: Float64Array, names: tuple[str, ...] = ()
) -> NumericResponse:
    """Return a response of `points` that are already scaled."""
    labels = factorize_rows(points)
    return NumericResponse(
        name, labels, None, 1.0, points, _project_if_wide(points, labels), names=names
    )


def encode_response(
    y: NumericTable,
    rows: Int64Array,
    clusters: Int64Array,
    forest: str,
    warning_messages: list[str],
) -> Response:
    """Encode `rows` of y for a `forest` of "auto", "regressor" or "classifier"."""
    values = y.values[rows]
    nonempty = np.flatnonzero(~np.isnan(values[0]))
    varying = np.flatnonzero(values.min(axis=0) < values.max(axis=0)).tolist()
    if not varying:
        label = y.format_label(nonempty[0]) if len(nonempty) == 1 else y.argument_name
        raise DataError(
            f"{label} is constant in the {len(rows):,} rows used, so it cannot depend on anything."
        )
    if len(varying) < len(nonempty):
        constant = y.names[np.setdiff1d(nonempty, varying)]
        warning_messages.append(
            f"Constant columns of {y.argument_name} were dropped: "
            f"{join_truncated(map(format_value, constant))}."
        )
    name = ", ".join(map(str, y.names[varying[:3]]))
    if len(varying) > 1:
        name = f"({name})" if len(varying) <= 3 else f"y ({len(varying):,} columns)"
    labels = factorize_rows(values[:, varying])
    # A cluster-level y counts once, or a permutation would change its center and scale.
    units = select_response_unit_rows(labels, clusters)
    for index in varying:
        is_classified = index in y.levels or (forest == "classifier" and len(varying) == 1)
        count = len(pd.unique(values[:, index])) if is_classified else 0
        if has_too_many_levels(count, len(rows)):
            raise DataError(
                f"{y.format_label(index)} has {count:,} distinct values in {len(rows):,} rows: too "
                'many for classes. Merge classes, or pass numbers with forest="regressor".'
            )
    if len(varying) > 1:
        if forest == "classifier":
            raise DataError(
                f'forest="classifier" takes one column of classes, but {y.argument_name} has '
                f'{len(varying)}. Pass forest="auto", which splits on all of them.'
            )
        blocks = [_standardize_column(values[:, i], i in y.levels, units) for i in varying]
        names = [_make_coordinate_names(y, i, values[:, i]) for i in varying]
        response = make_numeric_response(name, np.hstack(blocks), tuple(chain(*names)))
        is_numeric = y.levels.keys().isdisjoint(varying)
        return replace(response, original=values[:, varying] if is_numeric else None)

    index, n_levels = varying[0], int(labels.max()) + 1
    column, has_labels = values[:, index], index in y.levels
    original = y.levels[index][column.astype(np.int64)] if has_labels else column
    if forest == "classifier" or (forest == "auto" and (has_labels or n_levels == 2)):
        return CategoricalResponse(
            name, labels, original, 1.0, names=tuple(map(_format_class_label, pd.unique(original)))
        )
    if has_labels and n_levels > 2:
        raise DataError(
            f"{y.format_label(index)} holds labels, such as {format_value(original[0])}, which "
            'the regressor cannot order. Pass forest="classifier".'
        )
    column = labels.astype(float) if has_labels else column
    point, scale = center_and_scale(column, units)
    return NumericResponse(name, labels, column, scale, point[:, None])


def _format_class_label(label: object) -> str:
    return f"{label:.15g}" if isinstance(label, float) else str(label)


def _make_coordinate_names(y: NumericTable, index: int, column: Float64Array) -> list[str]:
    if index not in y.levels:
        return [str(y.names[index])]
    return [f"{y.names[index]} = {y.levels[index][int(code)]}" for code in pd.unique(column)]


def _standardize_column(column: Float64Array, has_labels: bool, units: Int64Array) -> Float64Array:
    """Scale a column, or the indicators of its labels, to a total variance of 1."""
    if has_labels:
        codes = pd.factorize(column)[0]
        block = (codes[:, None] == np.arange(codes.max() + 1)).astype(float)
    else:
        block = center_and_scale(column, units)[0][:, None]
    return block / np.sqrt(block[units].var(axis=0, ddof=1).sum())
