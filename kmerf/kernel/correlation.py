"""The unbiased correlation of two kernels that the user supplies."""

import numpy as np
from numpy.typing import ArrayLike

from kmerf.kernel.centering import UCentering
from kmerf.support.arrays import Float64Array

# A centered kernel this small relative to its entries is rounding error.
_MIN_RELATIVE_STD = 1e-13


def kernel_correlation(kx: ArrayLike, ky: ArrayLike) -> float:
    """Return the unbiased correlation of two kernels on the same observations.

    Each kernel is U-centered with its diagonal set to zero, and the result is
    ``tr(Lx Ly) / (|Lx| |Ly|)``. It can be negative, and it is 0 if a centered
    kernel is zero. For a matrix of distances ``d``, pass ``-d``.

    Parameters
    ----------
    kx, ky : array_like of shape (n, n)
        Symmetric similarities, with n of at least 4.

    Returns
    -------
    float

    Notes
    -----
    A kernel from `proximity_kernel` was fitted to its y. Permuting that y against it does
    not give a valid p-value; `independence_test` refits the forest for each permutation.

    Examples
    --------
    >>> import numpy as np, kmerf
    >>> y = np.arange(10.0)
    >>> distances = abs(y[:, None] - y)
    >>> round(kmerf.kernel_correlation(-distances, -3 * distances), 6)
    1.0
    """
    first, second = _validate_kernel(kx, "kx"), _validate_kernel(ky, "ky")
    if first.shape != second.shape:
        raise ValueError(f"kx has {len(first):,} rows but ky has {len(second):,}.")
    centering = UCentering(np.arange(len(first)))
    kernels = map(centering.center_kernel, (first, second))
    stds = [np.sqrt(centering.compute_inner_product(kernel, kernel)) for kernel in kernels]
    if min(stds) < _MIN_RELATIVE_STD:
        return 0.0
    return float(centering.compute_inner_product(first, second) / np.prod(stds))


def _validate_kernel(kernel: ArrayLike, name: str) -> Float64Array:
    matrix = np.ma.filled(np.ma.array(kernel, dtype=float, copy=True), np.nan)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or len(matrix) < 4:
        raise ValueError(
            f"{name} must be a square matrix of at least 4 rows, but has shape {matrix.shape}."
        )
    matrix = np.asarray(matrix)
    np.fill_diagonal(matrix, 0)
    if not np.isfinite(matrix).all():
        raise ValueError(f"{name} has a missing or infinite value. Drop that observation.")
    matrix /= np.abs(matrix).max() or 1.0
    if not np.allclose(matrix, matrix.T, rtol=0, atol=1e-6):
        raise ValueError(f"{name} is not symmetric. Pass a matrix of pairwise similarities.")
    return matrix
