"""The null distribution of score statistics by sign flips (Hemerik, Goeman and Finos, 2020)."""

import numpy as np

from kmerf.support.arrays import Float32Array, Float64Array, Int64Array

# A sandwich variance is noisy where few rows carry a score, as for a rare exposure or outcome. It
# is therefore bounded below by this fraction of the model's variance.
MIN_VARIANCE_RATIO = 0.7
# Residuals from the full slope would underestimate the variance under high leverage.
_SLOPE_SHRINKAGE, _MIN_RESIDUAL_VARIANCE = 0.5, 0.05


def assign_flip_units(clusters: Int64Array, max_count: int, seed: int) -> Int64Array:
    """Return each cluster as a unit or, if there are too many, random groups of clusters."""
    if (cluster_count := int(clusters.max()) + 1) <= max_count:
        return clusters
    return np.random.default_rng(seed).permutation(cluster_count)[clusters] % max_count


def draw_signs(count: int, unit_count: int, generator: np.random.Generator) -> Float32Array:
    """Return `count` rows of independent signs."""
    random_bytes = generator.integers(256, size=(count, -(-unit_count // 8)), dtype=np.uint8)
    return np.unpackbits(random_bytes, axis=1, count=unit_count) * np.float32(2) - 1


class FlippedScores:
    """Standardized scores under sign flips. A row of zeros stands for the observed data.

    The observed data is not the row of ones, because only `contributions` are inflated.
    """

    def __init__(
        self, observed: Float64Array, variance: Float64Array, contributions: Float64Array
    ) -> None:
        sandwich = np.einsum("u...,u...->...", contributions, contributions, dtype=float)
        self.has_variance = (sandwich > 1e-12 * variance) & (variance > 0)
        sandwich = np.where(self.has_variance, sandwich, np.inf)
        self.observed = observed / np.sqrt(np.maximum(sandwich, MIN_VARIANCE_RATIO * variance))
        self._contributions = np.multiply(contributions, sandwich**-0.5, dtype=np.float32)

    def compute_zscores(self, signs: Float32Array) -> Float32Array:
        """Return z-scores with one leading axis for the rows of `signs`."""
        zscores = np.tensordot(signs, self._contributions, 1)
        zscores[signs[:, 0] == 0] = self.observed
        return zscores


class StudentizedScores(FlippedScores):
    """Scores whose variance is estimated again for each flip, around that flip's own slope.

    A true effect of a product inflates the few contributions that have high leverage, which would
    bound its z-score near ``sqrt(n) / 3``. `information` is each unit's fraction of the total.
    """

    def __init__(
        self,
        observed: Float64Array,
        variance: Float64Array,
        contributions: Float64Array,
        information: Float64Array,
    ) -> None:
        super().__init__(observed, variance, contributions)
        self._weighted = np.multiply(self._contributions, information, dtype=np.float32)
        self._concentration = np.square(information).sum(axis=0)

    def compute_zscores(self, signs: Float32Array) -> Float32Array:
        """Return z-scores with one leading axis for the rows of `signs`."""
        zscores = super().compute_zscores(signs)
        covariances = np.tensordot(np.where(signs == 0, 1, signs), self._weighted, 1)
        slopes = _SLOPE_SHRINKAGE * zscores
        variances = 1 - slopes * (2 * covariances - slopes * self._concentration)
        return np.divide(zscores, np.sqrt(variances.clip(_MIN_RESIDUAL_VARIANCE)), out=zscores)
