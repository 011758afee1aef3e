"""A column's orthonormal basis: linear, curvature, then cosines of its ranks."""

import numpy as np
from numpy.typing import NDArray

from kmerf.support.arrays import Float64Array

LINEAR_BASIS_INDEX, CURVATURE_BASIS_INDEX = 0, 1

_CHUNK_SIZE = 200_000
# A function with less than this fraction of residual variance is collinear with earlier ones.
_COLLINEARITY_TOLERANCE = 1e-6
# The correlation with normal scores that counts as approximately normal. Uniform values reach it.
_MIN_NORMAL_CORRELATION = 0.96


def build_rank_basis(columns: Float64Array, size: int) -> NDArray[np.float32]:
    """Return the basis by function, column and row. Collinear functions are zero."""
    from scipy.special import ndtri
    from scipy.stats import rankdata

    n_rows, n_columns = columns.shape
    # The constant, normal scores and cosines at each possible midrank: 1, 1.5, ..., n_rows.
    quantiles = np.arange(1, 2 * n_rows) / (2 * n_rows)
    lookup = np.cos(np.pi * np.outer(quantiles, np.arange(size + 1)))
    lookup[:, 1] = ndtri(quantiles)
    basis, step = np.empty((size, n_columns, n_rows), np.float32), max(1, _CHUNK_SIZE // n_rows)
    for start in range(0, n_columns, step):
        values = columns[:, start : start + step].T
        raw = np.take(lookup, (2 * rankdata(values, axis=1) - 2).astype(np.int64), axis=0)
        raw[:, :, 1] = _select_linear_function(values, raw[:, :, 1])
        # An exponent of 2 would give the extreme rows too much leverage.
        raw[:, :, 2:3] = np.abs(raw[:, :, 1:2]) ** 1.5
        weights = compute_gram_schmidt_weights(raw.transpose(0, 2, 1) @ raw, n_rows)[:, 1:]
        basis[:, start : start + step] = (weights @ raw.transpose(0, 2, 1)).transpose(1, 0, 2)
    return basis


def _select_linear_function(values: Float64Array, scores: Float64Array) -> Float64Array:
    """Return the standardized `values` where approximately normal, else their normal `scores`."""
    # Halving first keeps the difference from overflowing.
    values = values / 2 - values[:, :1] / 2
    values /= np.abs(values).max(axis=1, keepdims=True).clip(1e-300)
    values -= values.mean(axis=1, keepdims=True)
    values /= values.std(axis=1, keepdims=True).clip(1e-300)
    is_normal = (values * scores).mean(axis=1) > _MIN_NORMAL_CORRELATION * scores.std(axis=1)
    return np.where(is_normal[:, None], values, scores)


def compute_gram_schmidt_weights(grams: Float64Array, squared_norm: float) -> Float64Array:
    """Return the matrices that orthonormalize functions with the Gram matrices `grams`.

    `squared_norm` is that of a typical function, relative to which a collinear one is zero.
    """
    weights = np.tile(np.eye(grams.shape[1]), (len(grams), 1, 1))
    tolerance = _COLLINEARITY_TOLERANCE * squared_norm
    for index in range(grams.shape[1]):
        products = weights[:, index:] @ (grams @ weights[:, index, :, None])
        norm = np.sqrt(np.where(products[:, 0] > tolerance, products[:, 0], np.inf))
        weights[:, index] /= norm
        weights[:, index + 1 :] -= products[:, 1:] / norm[:, None] * weights[:, None, index]
    return weights
