"""The out-of-bag R-squared of the forest.

Forest predictions overfit, so their raw R-squared is well below 0 under the null hypothesis. They
are therefore shrunk toward the mean by the optimal factor in [0, 1]. The result is their squared
correlation with y, or the raw R-squared if that factor is 1. Given covariates, the predictions are
one more regressor beside the nuisance basis, and the result is its partial R-squared.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kmerf.forest.engine.oob_statistics import EvaluationSet, OOBAccumulator
from kmerf.inputs.encoding.response import NumericResponse, Response
from kmerf.support.arrays import Float64Array, Int64Array
from kmerf.support.grouping import compute_group_means

# Out-of-bag predictions are mutually dependent, which doubles the null variance.
VARIANCE_INFLATION = 2.0
# Keeps Fisher's transform finite.
_MAX_CORRELATION = 1 - 1e-9


@dataclass(frozen=True)
class Fit:
    """An R-squared of ``scale * correlation**2``, with the correlation's sign.

    `error` is the standard error of Fisher's transform of the correlation, on `df` degrees
    of freedom. Stored results name these fields. Those of format 2 have no `min_correlation`, so
    their estimate and interval can be negative.
    """

    correlation: float
    scale: float
    error: float
    df: int
    min_correlation: float = -1.0

    @property
    def rsquared(self) -> float:
        """The estimate."""
        return self._to_rsquared(self.correlation)

    def interval(self, alpha: float) -> tuple[float, float]:
        """Return an approximate ``1 - alpha`` confidence interval for the value on new data."""
        from scipy.special import stdtrit

        center, margin = math.atanh(self.correlation), self.error * stdtrit(self.df, 1 - alpha / 2)
        lower, upper = math.tanh(center - margin), math.tanh(center + margin)
        return self._to_rsquared(max(lower, self.min_correlation)), self._to_rsquared(upper)

    def _to_rsquared(self, correlation: float) -> float:
        return float(self.scale * correlation * abs(correlation))


def _center(values: Float64Array, strata: Int64Array) -> Float64Array:
    means = compute_group_means(values, strata)[strata] if strata.any() else values.mean(axis=0)
    return values - means


def _compute_variance(centered: Float64Array, strata: Int64Array) -> float:
    return float((centered**2).sum() / max(len(strata) - int(strata.max()) - 1, 1))


def compute_within_stratum_variance(y: Response, strata: Int64Array) -> float:
    """Return y's total within-stratum variance, including the part outside the trees' targets."""
    if isinstance(y, NumericResponse):
        return _compute_variance(_center(y.points, strata), strata) + y.unplaced
    return _compute_variance(_center(y.low_rank_projection, strata), strata)


def compute_oob_fit(
    evaluation_set: EvaluationSet,
    oob_accumulator: OOBAccumulator,
    clusters: Int64Array,
    variance: float,
    basis: Float64Array | None = None,
) -> Fit:
    """Return the fit of the out-of-bag predictions, relative to y's total `variance`.

    If the targets are residuals, `basis` holds the regressors that they are orthogonal to.
    """
    strata, clusters = evaluation_set.strata, pd.factorize(clusters)[0]
    targets = _center(evaluation_set.targets, strata)
    weights = (1 - 1 / np.bincount(strata))[strata] / np.maximum(oob_accumulator.exposures, 1e-9)
    predicted = oob_accumulator.predictions * weights[:, None]
    if basis is not None:
        predicted = predicted - basis @ np.linalg.lstsq(basis.T @ basis, basis.T @ predicted)[0]
    products, squares, totals = (
        (a * b).sum(axis=1) for a, b in ((predicted, targets), (predicted,) * 2, (targets,) * 2)
    )
    df = max(int(clusters.max() - strata.max()), 1)
    if squares.sum() <= 1e-18 * totals.sum() or not totals.any():
        return Fit(0.0, 1.0, 1 / math.sqrt(df), df, 0.0)
    norm = math.sqrt(squares.sum() * totals.sum())
    # Leaving a row out moves its prediction away from it, so a negative correlation is an artifact.
    correlation = float(np.clip(products.sum() / norm, 0, _MAX_CORRELATION))
    influences = products / norm - correlation / 2 * (
        squares / squares.sum() + totals / totals.sum()
    )
    sandwich = (np.bincount(clusters, influences) ** 2).sum() * (clusters.max() + 1) / df
    # The sandwich estimate is unstable in small samples, so normal theory gives a lower bound.
    z_variance = max(sandwich / (1 - correlation**2) ** 2, 1 / (df * targets.shape[1]))
    slope = products.sum() / squares.sum()
    efficiency = 1 - (1 - 1 / slope) ** 2 if basis is None and slope > 1 else 1
    scale = efficiency * min(_compute_variance(targets, strata) / variance, 1)
    return Fit(correlation, float(scale), math.sqrt(VARIANCE_INFLATION * z_variance), df, 0.0)
