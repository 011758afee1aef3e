"""Slow, literal implementations of the method's formulas."""

import numpy as np


def compute_proximity(leaves):
    return np.mean([tree[:, None] == tree for tree in leaves], axis=0)


def u_center(kernel):
    n = len(kernel)
    kernel = np.array(kernel, float)
    np.fill_diagonal(kernel, 0)
    rows, columns = kernel.sum(axis=1, keepdims=True), kernel.sum(axis=0, keepdims=True)
    centered = kernel - rows / (n - 2) - columns / (n - 2) + kernel.sum() / ((n - 1) * (n - 2))
    np.fill_diagonal(centered, 0)
    return centered


def compute_distances(y):
    y = np.asarray(y, float).reshape(len(y), -1)
    return np.sqrt(((y[:, None] - y) ** 2).sum(axis=2))


def compute_covariance(kx, ky):
    n = len(kx)
    return np.trace(u_center(kx) @ u_center(ky)) / (n * (n - 3))


def compute_correlation(kx, ky):
    return compute_covariance(kx, ky) / np.sqrt(
        compute_covariance(kx, kx) * compute_covariance(ky, ky)
    )


def compute_clustered_correlation(kx, ky, clusters):
    """Center by weighted least squares over the pairs of rows in different clusters."""
    first, second = np.nonzero(clusters[:, None] != clusters)
    sizes = np.bincount(clusters)[clusters]
    roots = 1 / np.sqrt(sizes[first] * sizes[second])
    effects = (np.eye(len(kx))[first] + np.eye(len(kx))[second]) * roots[:, None]
    residuals = []
    for kernel in (kx, ky):
        values = kernel[first, second] * roots
        residuals.append(values - effects @ np.linalg.lstsq(effects, values, rcond=None)[0])
    a, b = residuals
    return a @ b / np.sqrt((a @ a) * (b @ b))


def is_same_partition(first, second):
    return np.array_equal(first[:, None] == first, second[:, None] == second)


def sum_path_contributions(model, x, is_tested_feature):
    """Return Saabas's decomposition, summed over the tested features."""
    tree, paths = model.tree_, model.decision_path(x).toarray() > 0
    predictions = np.zeros((len(x), tree.n_outputs))
    for node in np.flatnonzero(tree.children_left > 0):
        if is_tested_feature[tree.feature[node]]:
            for child in tree.children_left[node], tree.children_right[node]:
                predictions[paths[:, child]] += (tree.value[child] - tree.value[node])[:, 0]
    return predictions
