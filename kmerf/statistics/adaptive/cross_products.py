"""Z-scores of x's basis functions against y's, for a batch of permutations."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kmerf.inputs.encoding.columns import to_dense
from kmerf.support.arrays import Float32Array, Float64Array, UInt32Array
from kmerf.support.parallel import SECONDS_PER_TASK

if TYPE_CHECKING:
    from kmerf.statistics.adaptive.response_units import DenseOrSparse, ResponseUnits

# A batch of about this many elements fits in the CPU cache, ...
_BATCH_ELEMENTS = 2_000_000
# ... but BLAS needs this many permutations to amortize reading a long x.
_MIN_BATCH_SIZE = 16
# Z-scores with a smaller tail weight are not corrected.
_MIN_TAIL_WEIGHT = 0.05


class ResampleBatch:
    """Permutations of the units or their signs, with a cache of the permuted bases."""

    def __init__(self, resamples: NDArray[Any]) -> None:
        self.resamples, self._cache = resamples, dict[int, Float32Array]()

    def permute(self, basis: Float32Array) -> Float32Array:
        """Return the permuted `basis`, with shape (units, permutations * basis functions)."""
        if id(basis) not in self._cache:
            permuted = np.take(np.ascontiguousarray(basis.T), self.resamples.T, axis=0)
            self._cache[id(basis)] = permuted.reshape(len(permuted), -1)
        return self._cache[id(basis)]


def generate_batches(resamples: NDArray[Any], n_scores: int) -> Iterator[ResampleBatch]:
    """Split resamples into batches, given that each produces `n_scores` z-scores."""
    size = max(_BATCH_ELEMENTS // resamples.shape[1], _MIN_BATCH_SIZE)
    size = max(min(_BATCH_ELEMENTS // n_scores, size), 1)
    for start in range(0, len(resamples), size):
        yield ResampleBatch(resamples[start : start + size])


def estimate_seconds_per_permutation(n_scores: int, n_units: int) -> float:
    """Return the approximate time per permutation, capped so that a task holds a full batch."""
    return min(n_scores * (1e-8 + 4e-11 * n_units), SECONDS_PER_TASK / _MIN_BATCH_SIZE)


class CrossProducts:
    """Standardizes cross products by their mean and variance over the design's permutations."""

    def __init__(self, x: DenseOrSparse, y: Float32Array, units: ResponseUnits) -> None:
        self.x, self.y = units.quantize(x), y
        squares = self.x * self.x
        if units.design.is_cluster_level:
            mean, variance = _compute_exact_moments(self.x, squares, y, units)
        else:
            mean, variance = self._estimate_moments(units.reference_resamples)
        self.mean, self.has_variance = mean.astype(np.float32), variance > 1
        self.scale = (np.where(self.has_variance, variance, np.inf) ** -0.5).astype(np.float32)
        kurtosis = np.outer(_compute_kurtosis(y * y), _compute_kurtosis(squares)) / units.count
        tail_weights = (2 / 3 * np.sqrt(kurtosis)).clip(_MIN_TAIL_WEIGHT / 10)
        self.tail_weights = tail_weights.astype(np.float32)
        self.has_heavy_tails = bool(self.tail_weights.max() > _MIN_TAIL_WEIGHT)

    def _estimate_moments(self, permutations: UInt32Array) -> tuple[Float64Array, Float64Array]:
        """Sample the moments, which depend on autocorrelation when whole series are permuted."""
        total, squares = np.zeros((2, len(self.y), self.x.shape[0]))
        for batch in generate_batches(permutations, total.size):
            sums = compute_cross_products(self.x, self.y, batch).astype(float)
            total, squares = total + sums.sum(axis=0), squares + (sums * sums).sum(axis=0)
        count = len(permutations)
        return total / count, (squares - total**2 / count) / count

    def compute_centered_sums(self, batch: ResampleBatch) -> Float32Array:
        """Return cross products minus their null mean, in the shape of the z-scores."""
        sums = compute_cross_products(self.x, self.y, batch)
        return np.subtract(sums, self.mean, out=sums)

    def compute_zscores(self, batch: ResampleBatch) -> Float32Array:
        """Return z-scores by permutation, basis function of y and basis function of x."""
        sums = self.compute_centered_sums(batch)
        return np.multiply(sums, self.scale, out=sums)

    def compute_chi_squares(self, batch: ResampleBatch) -> Float32Array:
        """Return squared z-scores, shrunk where their null distribution is heavy-tailed.

        The correction follows a Poisson tail, which a rare level against a rare class has.
        """
        magnitudes = np.abs(self.compute_zscores(batch))
        if not self.has_heavy_tails:
            return np.square(magnitudes, out=magnitudes)
        shrunk = magnitudes * self.tail_weights
        shrunk += 1
        np.log(shrunk, out=shrunk)
        shrunk /= self.tail_weights
        return np.multiply(shrunk, magnitudes, out=shrunk)


def compute_cross_products(x: DenseOrSparse, y: Float32Array, batch: ResampleBatch) -> Float32Array:
    """Return ``y @ x.T`` for each permutation, permuting whichever basis is smaller."""
    shape = len(batch.resamples), len(y), x.shape[0]
    if len(y) <= max(x.shape[0], _MIN_BATCH_SIZE):
        return np.ascontiguousarray(batch.permute(y).T @ x.T).reshape(shape)
    inverses, identity = np.empty_like(batch.resamples), np.arange(y.shape[1])
    np.put_along_axis(inverses, batch.resamples, identity, axis=1)
    sums = ResampleBatch(inverses).permute(to_dense(x)).T @ y.T
    return np.ascontiguousarray(sums.reshape(shape[0], shape[2], shape[1]).transpose(0, 2, 1))


def _compute_exact_moments(
    x: DenseOrSparse, squares: DenseOrSparse, y: Float32Array, units: ResponseUnits
) -> tuple[Float64Array, Float64Array]:
    """Return each cross product's mean and variance under free permutation within orbits."""
    sizes, sum_by_orbit = units.orbit_sizes, units.sum_by_orbit
    x_sums, y_sums = sum_by_orbit(x).astype(float), sum_by_orbit(y.astype(float))
    y_variances = (sum_by_orbit(y.astype(float) ** 2) - y_sums**2 / sizes) / (sizes - 1).clip(1)
    variance = y_variances @ sum_by_orbit(squares).T - y_variances / sizes @ (x_sums * x_sums).T
    return y_sums / sizes @ x_sums.T, variance


def _compute_kurtosis(squares: DenseOrSparse) -> Float64Array:
    """Return the positive part of each row's excess kurtosis, from its squared values."""
    second, fourth = (power.sum(axis=1, dtype=float) for power in (squares, squares * squares))
    return (squares.shape[1] * fourth / second.clip(1) ** 2 - 3).clip(0)
