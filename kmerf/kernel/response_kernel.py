"""The centered kernel of y: its negated distances."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kmerf.inputs.encoding.response import NumericResponse, Response, center_and_scale
from kmerf.kernel.centering import MAX_DENSE_ROWS, UCentering
from kmerf.kernel.pair_sums import KernelDecomposition, sum_decomposed_kernel, sum_dense_kernel
from kmerf.support.arrays import (
    Float64Array,
    Int64Array,
    LeafIndices,
    PermutationIndices,
    UInt32Array,
)

_MIN_DIRECTIONS = 24
_SAMPLED_PAIRS = 100_000
# A centered variance below this fraction of the raw second moment is rounding error.
_MIN_RELATIVE_VARIANCE = 1e-13


@dataclass(frozen=True)
class ResponseKernel:
    """The kernel of y. `std` is its standard deviation, and `scale` restores y's own scale."""

    values: KernelDecomposition | Float64Array
    unit_start: UInt32Array
    n_pairs: int
    std: float
    scale: float

    @property
    def seconds_per_tree(self) -> float:
        """The approximate cost of scoring one tree."""
        passes = len(self.values.units) if isinstance(self.values, KernelDecomposition) else 4
        return 3e-9 * passes * int(self.unit_start[-1])

    def build_matrix(self) -> Float64Array:
        """Return the weighted, centered kernel of the response units as a dense matrix."""
        if not isinstance(self.values, KernelDecomposition):
            return self.values
        matrix = np.zeros((len(self.unit_start) - 1,) * 2)
        for units, *fields in zip(*self.values, strict=True):
            indices = np.argsort(units)
            groups, weights, earlier_values, later_values = (field[indices] for field in fields)
            is_pair = (indices[:, None] < indices) & (groups[:, None] == groups)
            matrix += is_pair * (earlier_values[:, None] + later_values)
        return (matrix + matrix.T) * weights * weights[:, None]

    def compute_scores(
        self, leaves: LeafIndices, permutation_indices: PermutationIndices
    ) -> Float64Array:
        """Return each permutation's sum of covariances over its trees, divided by `std`."""
        if not self.std:
            return np.zeros(len(permutation_indices))
        if isinstance(self.values, KernelDecomposition):
            sums = sum_decomposed_kernel(self.values, self.unit_start, leaves, permutation_indices)
        else:
            sums = sum_dense_kernel(self.values, self.unit_start, leaves, permutation_indices)
        return sums / (self.n_pairs * self.std)


def build_response_kernel(
    response: Response,
    centering: UCentering,
    unit_start: UInt32Array,
    seed: int,
    has_large_leaves: bool,
) -> ResponseKernel:
    """Build the kernel of a response that has one row for each response unit.

    With a dense kernel, the cost of a tree is proportional to the number of pairs in its leaves.
    """
    scale, n_units = response.scale, len(response.labels)
    values: KernelDecomposition | Float64Array
    if response.is_categorical and len(response.names) > 2:
        values, variance = _build_class_kernel(response.labels, centering)
    elif response.targets.shape[1] == 1:
        y = response.targets[:, 0]
        # Centering removes everything beyond the second most extreme value on each side. Clipping
        # first prevents one outlier from destroying the precision of the other values.
        y, clipped_scale = center_and_scale(y.clip(*np.partition(y, [1, -2])[[1, -2]]))
        values, variance = _build_univariate_kernel(y, centering)
        scale *= clipped_scale
    elif isinstance(response, NumericResponse) and (
        n_units > MAX_DENSE_ROWS or (has_large_leaves and not response.has_principal_coordinates)
    ):
        values, variance = _build_sliced_kernel(response.points, centering, seed)
    else:
        values, variance = _build_dense_kernel(response, centering)
    return ResponseKernel(values, unit_start, centering.n_pairs, math.sqrt(variance), scale)


class _Component(NamedTuple):
    """A component of a `KernelDecomposition` by unit, before sorting by `key` and centering."""

    groups: NDArray[np.number]
    key: Float64Array
    earlier_values: Float64Array
    later_values: Float64Array


def _make_distance_component(y: Float64Array) -> _Component:
    """Return the component for ``-abs(y[i] - y[j])``: the lower value minus the higher."""
    return _Component(np.zeros(len(y)), y, y, -y)


def _zero_if_negligible(variance: float, second_moment: float) -> float:
    return variance if variance > _MIN_RELATIVE_VARIANCE * second_moment else 0.0


def _build_class_kernel(
    labels: Int64Array, centering: UCentering
) -> tuple[KernelDecomposition, float]:
    zeros, halves = np.zeros(len(labels)), np.full(len(labels), 0.5)
    components = [_make_distance_component(zeros), _Component(labels, zeros, halves, halves)]
    kernel, sums, _ = _build_decomposition(components, centering)
    matches = centering.compute_weighted_sum(sums)
    variance = centering.compute_covariance(matches, sums, sums)
    return kernel, _zero_if_negligible(variance, matches / centering.n_pairs)


def _build_univariate_kernel(
    y: Float64Array, centering: UCentering
) -> tuple[KernelDecomposition, float]:
    kernel, sums, _ = _build_decomposition([_make_distance_component(y)], centering)
    # Squared distances over all pairs, minus those within clusters.
    weights, count = centering.weights, centering.n_clusters
    cluster_means = np.bincount(centering.clusters, weights * y)[centering.clusters]
    mean = centering.compute_weighted_sum(y) / count
    squares = 2 * count * centering.compute_weighted_sum((y - mean) ** 2)
    squares -= 2 * centering.compute_weighted_sum((y - cluster_means) ** 2)
    variance = centering.compute_covariance(squares, sums, sums)
    return kernel, _zero_if_negligible(variance, squares / centering.n_pairs)


def _build_dense_kernel(response: Response, centering: UCentering) -> tuple[Float64Array, float]:
    kernel = response.compute_distances()
    kernel *= -1
    second_moment = centering.compute_inner_product(kernel, kernel)
    variance = centering.compute_inner_product(centering.center_kernel(kernel), kernel)
    kernel *= centering.weights
    kernel *= centering.weights[:, None]
    return kernel, _zero_if_negligible(variance, second_moment)


def _build_sliced_kernel(
    points: Float64Array, centering: UCentering, seed: int
) -> tuple[KernelDecomposition, float]:
    """Approximate Euclidean distance by its mean over projections on random directions."""
    (n_rows, n_columns), generator = points.shape, np.random.default_rng(seed)
    bases = [
        np.linalg.qr(generator.normal(size=(n_columns, min(n_columns, _MIN_DIRECTIONS))))[0]
        for _ in range(-(-_MIN_DIRECTIONS // n_columns))
    ]
    directions = np.hstack(bases)
    mean_length = math.exp(math.lgamma(n_columns / 2) - math.lgamma((n_columns + 1) / 2))
    scale = math.sqrt(math.pi) / mean_length / directions.shape[1]
    projections = np.einsum("ic,cd->di", points, directions * scale)
    components = list(map(_make_distance_component, projections))
    kernel, _, offsets = _build_decomposition(components, centering)
    first, second = generator.integers(n_rows, size=(2, _SAMPLED_PAIRS))
    distances = sum(np.abs(projection[first] - projection[second]) for projection in projections)
    weights = centering.weights[first] * centering.weights[second]
    weights *= centering.clusters[first] != centering.clusters[second]
    variance = np.average((distances + offsets[first] + offsets[second]) ** 2, weights=weights)
    return kernel, float(variance)


def _build_decomposition(
    components: list[_Component], centering: UCentering
) -> tuple[KernelDecomposition, Float64Array, Float64Array]:
    """Return the centered decomposition, the uncentered row sums and the centering offsets.

    The first component must have a single group, since it also carries the centering.
    """
    n_copies = 1 + centering.is_clustered
    shape = (n_copies * len(components), len(centering.weights))
    kernel = KernelDecomposition(np.empty(shape, np.uint32), *(np.empty(shape) for _ in range(4)))
    sums = np.zeros(shape[1])
    for index in range(shape[0]):
        groups, key, earlier_values, later_values = components[index // n_copies]
        # Each component is followed by its within-cluster pairs, with the opposite sign.
        sign = -1 if index % n_copies else 1
        groups = groups * centering.n_clusters + centering.clusters * (sign < 0)
        order = np.lexsort((key, groups))
        unsorted = (groups, centering.weights, sign * earlier_values, sign * later_values)
        kernel.units[index] = order
        for field, values in zip(kernel[1:], unsorted, strict=True):
            field[index] = values[order]
        sums[order] += _compute_row_sums(*(field[index] for field in kernel[1:]))
    offsets = centering.compute_offsets(sums)
    for index in range(n_copies):
        signed = (-1) ** index * offsets[kernel.units[index]]
        kernel.earlier_values[index] -= signed
        kernel.later_values[index] -= signed
    return kernel, sums, offsets


def _compute_row_sums(
    groups: Float64Array,
    weights: Float64Array,
    earlier_values: Float64Array,
    later_values: Float64Array,
) -> Float64Array:
    """Return each unit's weighted sum of a component over the rest of its group."""
    first, stop = np.searchsorted(groups, groups), np.searchsorted(groups, groups, side="right")
    weight, earlier, later = (
        np.concatenate([[0], np.cumsum(weights * values)])
        for values in (1, earlier_values, later_values)
    )
    before = (weight[:-1] - weight[first]) * later_values + earlier[:-1] - earlier[first]
    return before + (weight[stop] - weight[1:]) * earlier_values + later[stop] - later[1:]
