"""The fraction of y's variation, given the nuisance terms, that a term explains in the sample."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kmerf.adjustment.transforms import has_three_values, standardize_raw
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.encoding.columns import to_dense
from kmerf.inputs.encoding.response import NumericResponse
from kmerf.statistics.estimates.likelihood import make_survival_likelihood, maximize_likelihood
from kmerf.statistics.estimates.nuisance import Nuisance
from kmerf.statistics.estimates.projection import Projection, build_summation, sum_squares
from kmerf.support.arrays import Float64Array, Matrix

# A wider term has no partial R-squared, since the fit's time grows with the square of its width.
_MAX_TERM_FEATURES, _MAX_TERM_ELEMENTS = 500, 100_000_000
# A term with more numeric features is linear in them.
_MAX_CURVED_FEATURES = 10
_KNOT_QUANTILES = (0.05, 0.275, 0.5, 0.725, 0.95)
# With more rows, the principal coordinates stand in for the matrix of distances.
_MAX_DISTANCE_ROWS = 1000
# A smaller fraction of a sum of squares is rounding error.
_ROUNDING_FRACTION = 1e-13

# Returns the log of the variation that a projection leaves, up to a constant.
type LossFunction = Callable[[Projection], float]


class PartialFit(NamedTuple):
    """The partial R-squared of a term, and the degrees of freedom that it was fitted with."""

    partial_rsquared: float = math.nan
    df: float = math.nan


def compute_partial_fit(
    compute_loss: LossFunction, features: Matrix, nuisance: Nuisance, sample_size: int
) -> PartialFit:
    """Fit `features`, and splines of them if those improve the BIC of `sample_size` units.

    A `sample_size` of 0 fits no splines.
    """
    projection = nuisance.build_projection()
    max_count = min(_MAX_TERM_FEATURES, _MAX_TERM_ELEMENTS // features.shape[0])
    if features.shape[1] > max_count:
        return PartialFit()
    null_loss, features = compute_loss(projection), standardize_raw(to_dense(features))
    df = projection.extend(features).shape[1]
    if not df or projection.residual_df < 1:
        return PartialFit()
    loss, numeric = compute_loss(projection), features[:, has_three_values(features)]
    if sample_size and 0 < numeric.shape[1] <= _MAX_CURVED_FEATURES:
        count = projection.extend(np.hstack(list(map(_build_spline, numeric.T)))).shape[1]
        # The residual degrees of freedom keep a small sample from favoring the larger model.
        size = sample_size * projection.residual_df / len(features)
        if count and size > count:
            curved_loss = compute_loss(projection)
            if size * (loss - curved_loss) > count * math.log(sample_size):
                loss, df = curved_loss, df + count
    return PartialFit(min(-math.expm1(loss - null_loss), 1), df)


def _build_spline(values: Float64Array) -> Float64Array:
    """Return the nonlinear functions of a natural cubic spline, with Harrell's five knots."""
    knots = np.unique(np.quantile(values, _KNOT_QUANTILES))
    if len(knots) < 3:
        knots = np.quantile(np.unique(values), (0.1, 0.5, 0.9))
    cubes = (values[:, None] - knots).clip(0) ** 3
    differences = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return standardize_raw(differences[:, :-1] - differences[:, -1:])


def make_least_squares_loss(points: Any, unplaced: float = 0.0) -> LossFunction:
    """Return the loss of dense or sparse columns, which have `unplaced` variance besides."""
    minimum = _ROUNDING_FRACTION * sum_squares(points).sum() + 1e-300

    def compute_loss(projection: Projection) -> float:
        squares = projection.compute_residual_squares(points).sum()
        return math.log(max(squares + unplaced * projection.residual_df, minimum))

    return compute_loss


def _make_survival_loss(dataset: EncodedDataset, nuisance: Nuisance) -> LossFunction:
    """Return the deviance per event, which gives O'Quigley, Xu and Stare's explained randomness."""
    assert dataset.events is not None
    evaluate, count = make_survival_likelihood(dataset, nuisance.strata), dataset.events.sum()
    coefficients: list[float] = []

    def compute_loss(projection: Projection) -> float:
        # Each basis extends the last, so its fit starts from that one's.
        fit = maximize_likelihood(evaluate, projection.basis, coefficients)
        coefficients[:] = fit.coefficients
        return -2 * fit.likelihood.value / count

    return compute_loss


def make_response_loss(dataset: EncodedDataset, nuisance: Nuisance) -> LossFunction:
    """Return the loss of the numbers, classes, distances or censored times of `dataset`."""
    y = dataset.response
    if dataset.events is not None:
        return _make_survival_loss(dataset, nuisance)
    if not isinstance(y, NumericResponse):
        return make_least_squares_loss(build_summation(y.labels, np.ones(len(y.labels))).T)
    if not y.has_principal_coordinates or len(y.points) > _MAX_DISTANCE_ROWS:
        return make_least_squares_loss(y.points - y.points.mean(axis=0), y.unplaced)
    gram = -(y.compute_distances() ** 2) / 2
    minimum = _ROUNDING_FRACTION * len(gram)
    return lambda projection: math.log(max(np.trace(projection.residualize(gram)), minimum))
