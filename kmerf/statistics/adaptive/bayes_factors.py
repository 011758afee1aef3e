"""Bayes factors of z-scores: an alternative model against the null hypothesis.

Under the alternative, each z-score's mean has a normal prior whose variance is that of a barely
detectable effect.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from kmerf.statistics.adaptive.components import (
    DISPERSION_COMPONENT,
    MEAN_COMPONENT,
    SHAPE_COMPONENT,
    ResponseComponents,
    Units,
)
from kmerf.statistics.adaptive.cross_products import Float32Array, ResampleBatch
from kmerf.statistics.adaptive.response_units import DenseOrSparse
from kmerf.support.arrays import Float64Array

MAX_BASIS_SIZE = 12

# A z-score of about 3.5 is barely detectable among several columns.
_PRIOR_VARIANCE = 12.0
_BASIS_ORDERS = np.arange(1, MAX_BASIS_SIZE + 1)
# Prior variances by curve type (how a response component depends on a column) and basis function.
LINEAR_CURVE, QUADRATIC_CURVE, SMOOTH_CURVE, OSCILLATING_CURVE, HIGH_FREQUENCY_CURVE = range(5)
_CURVE_VARIANCES = np.array(
    [
        _PRIOR_VARIANCE * (_BASIS_ORDERS == 1),
        _PRIOR_VARIANCE * (_BASIS_ORDERS == 2),
        _PRIOR_VARIANCE / _BASIS_ORDERS**2,
        3.0 * (_BASIS_ORDERS <= 6),
        np.full(MAX_BASIS_SIZE, 1.5),
    ]
)
# Prior weights of the curve types. Dispersion often increases toward both ends of a column.
COLUMN_PRIORS = {
    MEAN_COMPONENT: (0.50, 0.12, 0.26, 0.08, 0.04),
    DISPERSION_COMPONENT: (0.30, 0.50, 0.12, 0.06, 0.02),
    SHAPE_COMPONENT: (0.15, 0.35, 0.30, 0.15, 0.05),
}
# A row's radius is already nonlinear, and affects the dispersion as often as the mean.
RADIUS_PRIORS = {
    MEAN_COMPONENT: (0.8, 0.05, 0.15),
    DISPERSION_COMPONENT: (2.4, 0.15, 0.45),
    SHAPE_COMPONENT: (0.5, 0.2, 0.3),
}
# The prior variance is divided by df to this power: the total grows with df, each part shrinks.
_DF_EXPONENT = 0.7

# A dense model's score is treated as a chi-square with at least this many degrees of freedom.
_MIN_DF = 2.0
_DENSE_PRIOR_VARIANCE = 8.0
# The chi-square approximation is unreliable beyond this z-score, so growth becomes logarithmic.
_MAX_RELIABLE_ZSCORE = 4.0


def log_sum_exp[T: np.floating](values: NDArray[T], axis: int | tuple[int, ...]) -> NDArray[T]:
    """Return SciPy's ``logsumexp`` without its checks, which would dominate a small test."""
    largest = values.max(axis=axis, keepdims=True)
    return np.log(np.exp(values - largest).sum(axis=axis)) + largest.squeeze(axis)


def compute_pooled_log_bayes_factor(chi_squares: Float32Array, df: Float64Array) -> Float64Array:
    """Return the log Bayes factor of a sum of `df` squared z-scores with equal prior variances."""
    variance = _PRIOR_VARIANCE / df**_DF_EXPONENT
    return chi_squares * variance / (2 + 2 * variance) - df / 2 * np.log1p(variance)


def compute_one_sided_log_bayes_factor(zscores: Float64Array, df: float) -> Float64Array:
    """Return a log Bayes factor that is nondecreasing in a standardized chi-square on `df`."""
    from scipy.special import log_ndtr

    # The Wilson-Hilferty transform makes a chi-square approximately normal.
    variance, limit = 2 / (9 * np.maximum(df, _MIN_DF)), _MAX_RELIABLE_ZSCORE
    std = np.sqrt(variance)
    normal = (np.cbrt((1 + 3 * zscores * std).clip(0)) - 1 + variance) / std
    clipped = np.minimum(normal, limit)
    shrinkage = _DENSE_PRIOR_VARIANCE / (1 + _DENSE_PRIOR_VARIANCE)
    fit = clipped**2 / 2 + limit**2 * np.log(np.maximum(normal / limit, 1))
    penalty = np.log1p(_DENSE_PRIOR_VARIANCE) / 2
    return np.log(2) + log_ndtr(clipped * shrinkage**0.5) + shrinkage * fit - penalty


class FeatureBlock:
    """Features, such as columns or their products, that each have `basis_size` basis functions.

    `size` is the number of z-scores per permutation.
    """

    def __init__(
        self,
        basis: DenseOrSparse,
        basis_size: int,
        y: ResponseComponents,
        units: Units,
        curve_priors: Mapping[str, Sequence[float]] = COLUMN_PRIORS,
    ) -> None:
        self.y, self.basis_size, self.n_features = y, basis_size, basis.shape[0] // basis_size
        self.products = units.make_products(basis, basis_size, y.basis)
        self.size = self.products.has_variance.size
        n_curves = 1 if basis_size == 1 else SMOOTH_CURVE + 1 if basis_size < 4 else None
        all_priors = np.array([curve_priors[kind] for kind in y.kinds])
        priors = all_priors[:, :n_curves]
        priors = priors * (y.priors * all_priors.sum(1) / priors.sum(1))[:, None]
        df = y.df[:, None, None]
        variances = _CURVE_VARIANCES[: priors.shape[1], :basis_size] / df**_DF_EXPONENT
        is_active = self.products.has_variance.any(axis=0).reshape(basis_size, -1)
        complexity_penalty = df / 2 * np.log1p(variances) @ is_active
        log_priors = np.log(priors / priors.sum())[:, :, None]
        self._weights = (variances / (2 + 2 * variances)).astype(np.float32)
        self._offsets = (log_priors - complexity_penalty).astype(np.float32)

    def compute_chi_squares(self, batch: ResampleBatch) -> Float32Array:
        """Return chi-squares by permutation, response component, basis function and feature."""
        pooled = self.y.pool_chi_squares(self.products.compute_chi_squares(batch))
        return pooled.reshape(*pooled.shape[:2], self.basis_size, self.n_features)

    def score_curves(self, chi_squares: Float32Array) -> Float32Array:
        """Return prior-weighted log Bayes factors by permutation, component, curve and feature."""
        fits = self._weights @ chi_squares if self.basis_size > 1 else self._weights * chi_squares
        return np.add(fits, self._offsets, out=fits)

    def compute_log_bayes_factors(self, chi_squares: Float32Array) -> Float32Array:
        """Return log Bayes factors by permutation and feature."""
        return log_sum_exp(self.score_curves(chi_squares), axis=(1, 2))
