"""Column-wise transformations of dense matrices."""

from collections.abc import Callable

import numpy as np

from kmerf.inputs.encoding.columns import to_dense
from kmerf.support.arrays import BoolArray, Float64Array, Matrix
from kmerf.support.principal_components import compute_principal_components

# Outliers are clipped at this many typical deviations, or rounding would erase the other values.
_MAX_DEVIATION = 1e6
# Residuals are heavy-tailed above the kurtosis of the Laplace distribution.
_MAX_KURTOSIS = 6.0
# Up to this width, an exact eigendecomposition is faster than a randomized one.
_MAX_EXACT_COLUMNS = 100


def standardize(values: Float64Array) -> Float64Array:
    """Return columns with mean 0 and variance 1. A constant column becomes 0."""
    centered = values - values.sum(axis=0) / len(values)
    return centered / compute_root_mean_square(centered)


def standardize_raw(values: Float64Array) -> Float64Array:
    """Standardize the user's columns, which can have any magnitude and extreme outliers."""
    magnitude = np.abs(values).max(axis=0)
    shifted = values / np.where(magnitude > 0, magnitude, 1.0)
    shifted -= np.sort(shifted, axis=0)[len(values) // 2]
    limit = _MAX_DEVIATION * np.sort(np.abs(shifted), axis=0)[3 * len(values) // 4]
    limit = np.where(limit > 0, np.minimum(limit, 2), 2)
    return standardize(shifted.clip(-limit, limit) / limit)


def compute_root_mean_square(values: Float64Array) -> Float64Array:
    """Return each column's root mean square, or 1 if the column is rounding error."""
    root = np.sqrt(np.einsum("i...,i...->...", values, values) / len(values))
    return np.where(root > 1e-12, root, 1.0)


def compute_quantiles(values: Float64Array) -> Float64Array:
    """Return each value's midrank in its column, scaled into (0, 1)."""
    from scipy.stats import rankdata

    return (rankdata(values, axis=0) - 0.5) / len(values)


def compute_normal_scores(values: Float64Array) -> Float64Array:
    """Return the standard normal quantile of each value's midrank."""
    from scipy.special import ndtri

    return ndtri(compute_quantiles(values))


def has_three_values(values: Float64Array) -> BoolArray:
    """Return True for each column that has more than two distinct values."""
    return ((values > values.min(axis=0)) & (values < values.max(axis=0))).any(axis=0)


def reduce_heavy_tails(
    values: Float64Array, residualize: Callable[[Float64Array], Float64Array]
) -> Float64Array:
    """Replace a column by its normal scores if that makes heavy-tailed residuals lighter."""

    def compute_kurtosis(columns: Float64Array) -> Float64Array:
        return np.mean(np.square(np.square(standardize(residualize(columns)))), axis=0)

    kurtosis = compute_kurtosis(values)
    heavy = np.flatnonzero((kurtosis > _MAX_KURTOSIS) & has_three_values(values))
    if not len(heavy):
        return values
    values, scores = values.copy(), standardize(compute_normal_scores(values[:, heavy]))
    is_lighter = compute_kurtosis(scores) < kurtosis[heavy]
    values[:, heavy[is_lighter]] = scores[:, is_lighter]
    return values


def reduce_dimension(values: Matrix, count: int) -> Float64Array:
    """Return the columns or, if there are more than `count`, that many principal components."""
    if values.shape[1] <= count:
        return to_dense(values)
    if not isinstance(values, np.ndarray):
        return compute_principal_components(values, count)
    centered = values - values.mean(axis=0)
    if values.shape[1] > _MAX_EXACT_COLUMNS:
        return compute_principal_components(centered, count)
    return centered @ np.linalg.eigh(centered.T @ centered)[1][:, : -count - 1 : -1]
