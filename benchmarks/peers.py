"""The tests that kmerf is compared with, each at its own exact level.

All get the same encoding: indicators for factors, and every other column standardized.
"""

import numpy as np
import pandas as pd
from hyppo.independence import HHG, MGC
from scipy.linalg import orth
from scipy.spatial.distance import cdist
from scipy.stats import rankdata, zscore

REPS = 99
# Beyond this many rows, a kernel is replaced by its Nyström approximation on this many landmarks.
MAX_KERNEL_ROWS = 300
# y's approximate kernel keeps this many eigenvectors: nearly all of it, for one column.
_Y_COMPONENTS = 8


def encode_numeric(table):
    frame = pd.DataFrame(table)
    frame = frame.loc[:, frame.nunique() > 1]
    factors = frame.select_dtypes("category")
    numbers = zscore(frame.drop(columns=factors.columns).to_numpy(float))
    if factors.empty:
        return numbers
    indicators = pd.get_dummies(factors).to_numpy(float)
    # Different levels have a squared distance of 2, the mean for a standardized column.
    return np.hstack([numbers, indicators[:, indicators.any(axis=0)]])


def _compute_pvalue(statistic, n, rng):
    """Return the permutation p-value of ``statistic(order)`` at the identity order."""
    null = np.array([statistic(rng.permutation(n)) for _ in range(REPS)])
    return (1 + np.sum(null >= statistic(np.arange(n)) - 1e-9)) / (REPS + 1)


def _center(values):
    return values - values.mean(axis=0)


def run_f_test(x, y, rng):
    """Return a permutation p-value (y may be skewed) of F, or of Pillai's trace for a 2-D y."""
    x, y = orth(_center(x)), orth(_center(y))
    if x.shape[1] >= len(x) - 1:
        return np.nan
    return _compute_pvalue(lambda order: np.sum((x.T @ y[order]) ** 2), len(x), rng)


def run_spearman_test(x, y, rng):
    """Return the permutation p-value of the largest absolute Spearman correlation."""
    x, y = zscore(rankdata(x, axis=0)), zscore(rankdata(y, axis=0))
    return _compute_pvalue(lambda order: np.abs(x.T @ y[order]).max(), len(x), rng)


def _compute_distance_kernel(points, others):
    norms = [np.linalg.norm(rows, axis=1) for rows in (points, others)]
    return np.add.outer(*norms) - cdist(points, others)


def _compute_gaussian_kernel(points, others):
    """Use the median distance as the width, as hyppo does, but drop zeros to support classes."""
    distances = cdist(others, others)
    width = np.median(distances[distances > 0])
    return np.exp(-cdist(points, others, "sqeuclidean") / (2 * width**2))


def _u_center(kernel):
    n = len(kernel)
    np.fill_diagonal(kernel, 0)
    sums = kernel.sum(axis=0)
    kernel += sums.sum() / ((n - 1) * (n - 2)) - np.add.outer(sums, sums) / (n - 2)
    np.fill_diagonal(kernel, 0)
    return kernel


def _compute_nystroem_features(kernel, points):
    landmarks = points[:MAX_KERNEL_ROWS]
    values, vectors = np.linalg.eigh(kernel(landmarks, landmarks))
    kept = values > 1e-8 * values[-1]
    return _center(kernel(points, landmarks) @ (vectors[:, kept] / np.sqrt(values[kept])))


def _run_kernel_test(kernel, x, y, rng):
    if len(x) <= MAX_KERNEL_ROWS:
        x, y = _u_center(kernel(x, x)), _u_center(kernel(y, y))
        return _compute_pvalue(lambda order: np.vdot(x, y[order][:, order]), len(x), rng)
    x, y = _compute_nystroem_features(kernel, x), _compute_nystroem_features(kernel, y)
    y = y @ np.linalg.eigh(y.T @ y)[1][:, -_Y_COMPONENTS:]
    x, y = x.astype(np.float32), y.astype(np.float32)
    x_norms, y_norms = np.sum(x**2, axis=1), np.sum(y**2, axis=1)
    return _compute_pvalue(
        lambda order: np.sum((x.T @ y[order]) ** 2) - x_norms @ y_norms[order], len(x), rng
    )


# These return a p-value.
BY_PERMUTATION = {
    "Dcorr": lambda x, y, rng: _run_kernel_test(_compute_distance_kernel, x, y, rng),
    "Hsic": lambda x, y, rng: _run_kernel_test(_compute_gaussian_kernel, x, y, rng),
    "F-test": run_f_test,
    "Rank correlation": run_spearman_test,
}

# These are too slow to permute. Their critical value is pooled over a family's datasets.
BY_CRITICAL_VALUE = {"MGC": MGC, "HHG": HHG}
MAX_HYPPO_ROWS, HYPPO_REPS = 160, 4


def compute_hyppo_statistics(name, x, y, rng):
    """Return hyppo's observed statistic, followed by those of `HYPPO_REPS` permutations."""
    if len(x) > MAX_HYPPO_ROWS:
        return np.full(HYPPO_REPS + 1, np.nan)
    x, y, test = cdist(x, x), cdist(y, y), BY_CRITICAL_VALUE[name](compute_distance=None)
    permutations = [np.arange(len(x)), *(rng.permutation(len(x)) for _ in range(HYPPO_REPS))]
    return [test.statistic(x, y[order][:, order]) for order in permutations]
