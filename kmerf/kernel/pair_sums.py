"""Sum y's centered kernel over the pairs of rows that share a leaf.

That sum equals ``tr(Lx Ly)``: a centered kernel is orthogonal to what centering would subtract from
the other one. Values of y belong to response units, which are rows, or clusters if y is constant
within them. The rows of a unit share its weight.
"""

from typing import NamedTuple

import numpy as np

from kmerf.support.arrays import Float64Array, LeafIndices, PermutationIndices, UInt32Array
from kmerf.support.compilation import compile_cached, compile_inline


class KernelDecomposition(NamedTuple):
    """A kernel as a sum of components, each of which is summed in O(n) for any leaf size.

    Each row of the arrays is a component, and lists the units in some order. Two units in the same
    group, at indices i < j, add ``weights[i] * weights[j] * (earlier_values[i] +
    later_values[j])``.
    """

    units: UInt32Array
    groups: Float64Array
    weights: Float64Array
    earlier_values: Float64Array
    later_values: Float64Array


@compile_inline
def _sum_component(
    kernel: KernelDecomposition,
    component: int,
    unit_order: UInt32Array,
    unit_start: UInt32Array,
    leaves: LeafIndices,
    leaf_totals: Float64Array,
) -> float:
    """Sum a component over one tree, tracking each leaf's (current group, weight, value)."""
    groups, weights = kernel.groups[component], kernel.weights[component]
    earlier_values, later_values = kernel.earlier_values[component], kernel.later_values[component]
    last_leaf = np.uint32(0)
    for leaf in leaves:
        last_leaf = max(last_leaf, leaf)
    for leaf in range(last_leaf + 1):
        leaf_totals[leaf, 0] = -1
    total = 0.0
    if len(unit_order) == len(leaves):
        for index in range(len(unit_order)):
            leaf, group, weight = leaves[unit_order[index]], groups[index], weights[index]
            total += weight * _sum_earlier_pairs(leaf_totals, leaf, group, later_values[index])
            _add_to_leaf(leaf_totals, leaf, group, weight, earlier_values[index])
        return total
    for index in range(len(unit_order)):
        unit_leaves = leaves[unit_start[unit_order[index]] : unit_start[unit_order[index] + 1]]
        group, weight = groups[index], weights[index] / len(unit_leaves)
        for leaf in unit_leaves:
            total += weight * _sum_earlier_pairs(leaf_totals, leaf, group, later_values[index])
        for leaf in unit_leaves:
            _add_to_leaf(leaf_totals, leaf, group, weight, earlier_values[index])
    return total


@compile_inline
def _sum_earlier_pairs(
    leaf_totals: Float64Array, leaf: int, group: float, later_value: float
) -> float:
    return (leaf_totals[leaf, 0] == group) * (
        leaf_totals[leaf, 1] * later_value + leaf_totals[leaf, 2]
    )


@compile_inline
def _add_to_leaf(
    leaf_totals: Float64Array, leaf: int, group: float, weight: float, earlier_value: float
) -> None:
    is_current = leaf_totals[leaf, 0] == group
    leaf_totals[leaf, 1] = is_current * leaf_totals[leaf, 1] + weight
    leaf_totals[leaf, 2] = is_current * leaf_totals[leaf, 2] + weight * earlier_value
    leaf_totals[leaf, 0] = group


@compile_cached
def _sum_components(
    kernel: KernelDecomposition,
    unit_start: UInt32Array,
    leaves: LeafIndices,
    permutation_indices: PermutationIndices,
    scratch: UInt32Array,
    leaf_totals: Float64Array,
    sums: Float64Array,
) -> None:
    inverse_permutation, unit_order = scratch[0], scratch[1]
    for position in range(len(permutation_indices)):
        forest = leaves[position % len(leaves)]
        for unit in range(len(inverse_permutation)):
            inverse_permutation[permutation_indices[position, unit_start[unit]]] = unit
        for component in range(len(kernel.units)):
            for index in range(len(unit_order)):
                unit_order[index] = inverse_permutation[kernel.units[component, index]]
            for tree in range(len(forest)):
                sums[position] += 2 * _sum_component(
                    kernel, component, unit_order, unit_start, forest[tree], leaf_totals
                )


def sum_decomposed_kernel(
    kernel: KernelDecomposition,
    unit_start: UInt32Array,
    leaves: LeafIndices,
    permutation_indices: PermutationIndices,
) -> Float64Array:
    """Return each permutation's pair sum over its trees, for a decomposed kernel."""
    sums, leaf_totals = np.zeros(len(permutation_indices)), np.zeros((int(leaves.max()) + 1, 4))
    scratch = np.empty((2, len(unit_start) - 1), np.uint32)
    _sum_components(kernel, unit_start, leaves, permutation_indices, scratch, leaf_totals, sums)
    return sums


@compile_cached
def _sum_matrix(
    matrix: Float64Array,
    row_weights: Float64Array,
    leaves: LeafIndices,
    permutation_indices: PermutationIndices,
    scratch: UInt32Array,
    sorted_weights: Float64Array,
    sums: Float64Array,
) -> None:
    leaf_starts, leaf_ends, units = scratch[0], scratch[1], scratch[2]
    for position in range(len(permutation_indices)):
        forest = leaves[position % len(leaves)]
        permutation = permutation_indices[position]
        for tree in range(len(forest)):
            # A counting sort: each row is paired with the rows already inserted into its leaf.
            for leaf in range(len(leaf_starts)):
                leaf_starts[leaf] = 0
            for leaf in forest[tree]:
                leaf_starts[leaf + 1] += 1
            leaf_ends[0] = 0
            for leaf in range(1, len(leaf_starts)):
                leaf_ends[leaf] = leaf_starts[leaf] = leaf_starts[leaf] + leaf_starts[leaf - 1]
            for row in range(len(permutation)):
                leaf, values, total = forest[tree, row], matrix[permutation[row]], 0.0
                for index in range(leaf_starts[leaf], leaf_ends[leaf]):
                    total += values[units[index]] * sorted_weights[index]
                sums[position] += 2 * total * row_weights[row]
                units[leaf_ends[leaf]] = permutation[row]
                sorted_weights[leaf_ends[leaf]] = row_weights[row]
                leaf_ends[leaf] += 1


def sum_dense_kernel(
    matrix: Float64Array,
    unit_start: UInt32Array,
    leaves: LeafIndices,
    permutation_indices: PermutationIndices,
) -> Float64Array:
    """Return each permutation's pair sum over its trees, for a dense weighted kernel of units."""
    sizes = np.diff(unit_start)
    row_weights, sums = np.repeat(1 / sizes, sizes), np.zeros(len(permutation_indices))
    scratch = np.empty((3, max(len(row_weights), int(leaves.max()) + 2)), np.uint32)
    buffer = np.empty(len(row_weights))
    _sum_matrix(matrix, row_weights, leaves, permutation_indices, scratch, buffer, sums)
    return sums
