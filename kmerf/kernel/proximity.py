"""The forest's proximity kernel and its variance."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kmerf.kernel.centering import MAX_DENSE_ROWS, UCentering
from kmerf.support.arrays import BoolArray, Float64Array, Int64Array, LeafIndices
from kmerf.support.compilation import compile_cached

_SAMPLED_TREE_PAIRS = 100
_NO_LEAF = np.uint32(0xFFFFFFFF)


@compile_cached
def _fill_proximities(by_row: LeafIndices, start: int, stop: int, kernel: Float64Array) -> None:
    for row in range(start, stop):
        row_leaves = by_row[row]
        for other in range(row + 1):
            other_leaves, n_matches, n_trees = by_row[other], np.int32(0), np.int32(0)
            for tree in range(len(row_leaves)):
                is_valid = max(row_leaves[tree], other_leaves[tree]) != _NO_LEAF
                n_matches = np.int32(
                    n_matches + (is_valid & (row_leaves[tree] == other_leaves[tree]))
                )
                n_trees = np.int32(n_trees + is_valid)
            kernel[row, other] = kernel[other, row] = n_matches / n_trees if n_trees else 0.0
        kernel[row, row] = 1


def compute_proximities(leaves: LeafIndices, is_excluded: BoolArray | None = None) -> Float64Array:
    """Return the fraction of trees in which two rows share a leaf, of those excluding neither."""
    by_row = leaves.T.copy()
    if is_excluded is not None:
        by_row[is_excluded.T] = _NO_LEAF
    n_rows = len(by_row)
    kernel = np.empty((n_rows, n_rows))
    step = max(1, 500_000_000 // by_row.size)  # Short calls keep Ctrl-C responsive.
    for start in range(0, n_rows, step):
        _fill_proximities(by_row, start, min(start + step, n_rows), kernel)
    return kernel


def compute_proximity_variance(leaves: LeafIndices, centering: UCentering) -> float:
    """Return the variance of the centered proximity kernel; for many rows, an estimate."""
    n_trees, n_rows = leaves.shape
    if n_rows <= MAX_DENSE_ROWS:
        kernel = centering.center_kernel(compute_proximities(leaves))
        return centering.compute_inner_product(kernel, kernel)
    # The variance is the mean covariance of two trees, which costs O(n) for each pair.
    variances, covariances, previous = [], [], None
    for labels in leaves[: _SAMPLED_TREE_PAIRS + 1]:
        sums = _sum_same_leaf_weights(labels, centering)
        total = centering.compute_weighted_sum(sums)
        variances.append(centering.compute_covariance(total, sums, sums))
        if previous is not None:
            joint_sums = _sum_same_leaf_weights(_factorize_pairs(labels, previous[0]), centering)
            total = centering.compute_weighted_sum(joint_sums)
            covariances.append(centering.compute_covariance(total, sums, previous[1]))
        previous = labels, sums
    return float(np.mean(variances) + (n_trees - 1) * np.mean(covariances or [0])) / n_trees


def _factorize_pairs(first: NDArray[np.integer], second: NDArray[np.integer]) -> Int64Array:
    return pd.factorize(first.astype(np.int64) << 32 | second)[0]


def _sum_same_leaf_weights(labels: NDArray[np.integer], centering: UCentering) -> Float64Array:
    """Return each row's total weight of the rows in other clusters that have its label."""
    weights = centering.weights
    sums = np.bincount(labels, weights)[labels]
    if not centering.is_clustered:
        return sums - weights
    leaf_clusters = _factorize_pairs(labels, centering.clusters)
    return sums - np.bincount(leaf_clusters, weights)[leaf_clusters]
