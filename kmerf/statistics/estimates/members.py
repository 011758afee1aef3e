"""The partial R-squared and the estimate of one term, or of one pair of groups."""

from functools import reduce

import numpy as np

from kmerf.adjustment.fitting import NuisanceFit
from kmerf.adjustment.series import is_time_series
from kmerf.adjustment.transforms import standardize_raw
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.encoding.columns import to_dense
from kmerf.inputs.encoding.predictors import MISSING_SENTINEL, Predictors
from kmerf.statistics.estimates.coefficients import (
    estimate_log_hazard_ratios,
    estimate_log_odds_ratio,
    estimate_slope,
    rescale_columns,
)
from kmerf.statistics.estimates.estimate import Estimate, make_missing_estimate
from kmerf.statistics.estimates.nuisance import Nuisance, get_fitted_nuisance, select_nuisance
from kmerf.statistics.estimates.partial_rsquared import (
    PartialFit,
    compute_partial_fit,
    make_least_squares_loss,
    make_response_loss,
)
from kmerf.statistics.estimates.projection import sum_squares
from kmerf.statistics.estimates.shifts import estimate_variable_shift
from kmerf.statistics.estimates.variable import Variable
from kmerf.support.arrays import Matrix

SERIES = make_missing_estimate("a series is tested on its innovations, which have no unit")
_MULTIVARIATE = make_missing_estimate("the outcome is multivariate")
_SEVERAL_COEFFICIENTS = make_missing_estimate("several columns or levels")


def estimate_term(
    dataset: EncodedDataset,
    fit: NuisanceFit | None,
    adjustment: str,
    factors: list[Variable],
    y: Variable | None,
) -> tuple[PartialFit, Estimate]:
    """Estimate the term that is the product of `factors`, which are none for a block of columns.

    `fit` is the test's, if it has one. `y` is None unless it is one column. The variables have the
    rows of the user's table.
    """
    features = (fit.dataset if fit else dataset).predictors.matrix
    size = int(dataset.clusters.max()) + 1
    if fit and is_time_series(dataset):
        unplaced = getattr(dataset.response, "unplaced", 0.0)
        loss = make_least_squares_loss(fit.dataset.responses, unplaced)
        return compute_partial_fit(loss, features, get_fitted_nuisance(fit), size), SERIES
    if fit and dataset.interactions:
        nuisance = get_fitted_nuisance(fit)
    else:
        outcome = dataset.response.low_rank_projection
        nuisance = select_nuisance(dataset, features, outcome, adjustment, fit)
    if dataset.events is not None:
        size = min(size, int(dataset.events.sum()))
    factors = [factor.take(dataset.row_indices) for factor in factors]
    if dataset.interactions and len(factors) == 2:
        [term] = dataset.interactions.tested.values()
        features = _multiply_features(dataset.predictors, term)
    loss = make_response_loss(dataset, nuisance)
    # A spline of a product is not part of the interaction.
    partial_fit = compute_partial_fit(loss, features, nuisance, size * (not dataset.interactions))
    return partial_fit, _estimate_coefficient(dataset, nuisance, factors, y)


def _multiply_features(x: Predictors, term: tuple[tuple[int, ...], ...]) -> Matrix:
    """Return the products of two variables' features, which the test may have rank-transformed."""
    first, second = (
        standardize_raw(to_dense(x.matrix[:, np.flatnonzero(np.isin(x.column_indices, columns))]))
        for columns in term
    )
    return (first[:, :, None] * second[:, None]).reshape(len(first), -1)


def _estimate_coefficient(
    dataset: EncodedDataset, nuisance: Nuisance, factors: list[Variable], y: Variable | None
) -> Estimate:
    response = dataset.response
    if y is None or response.original is None or len(response.names) > 2:
        return _MULTIVARIATE
    if not 0 < len(factors) <= 2 or any(len(factor.levels) > 2 for factor in factors):
        return _SEVERAL_COEFFICIENTS
    rows = np.flatnonzero(np.all([~np.isnan(factor.values) for factor in factors], axis=0))
    if len(rows) < len(dataset.row_indices):
        dataset, nuisance = dataset.take(rows), nuisance.take(rows)
    # Subtracting a value changes only the main effects, and keeps a product's digits.
    term = reduce(np.multiply, [factor.values[rows] - factor.values[rows[0]] for factor in factors])
    y = y.take(dataset.row_indices)
    if dataset.events is not None:
        measure, estimate = "log hazard ratio", _estimate_hazard(dataset, term, nuisance)
    elif response.is_categorical:
        label = y.levels[-1] if y.levels else f"{y.values.max():g}"
        measure = f"log odds ratio of {y.name} = {label}"
        estimate = estimate_log_odds_ratio(y.values == y.values.max(), term, nuisance)
    else:
        measure = f"difference in the proportion of {y.levels[-1]}" if y.levels else ""
        measure = measure or f"mean difference{y.unit_suffix}"
        estimate = estimate_slope(y.values, term, nuisance)
    contrast = " x ".join(f"({factor.name} {_describe_contrast(factor)})" for factor in factors)
    contrast = contrast if len(factors) > 1 else _describe_contrast(factors[0])
    return estimate._replace(estimand=estimate.estimand or f"{measure}, {contrast}")


def _estimate_hazard(dataset: EncodedDataset, term: Matrix, nuisance: Nuisance) -> Estimate:
    if dataset.events is None or not dataset.events.any():
        return make_missing_estimate("the rows that have the term have no event")
    return estimate_log_hazard_ratios(dataset, term[:, None], nuisance)[0]


def _describe_contrast(factor: Variable) -> str:
    if factor.levels:
        return f"{factor.levels[-1]} vs {factor.levels[0]}"
    return f"per {factor.unit or 'unit'}"


def estimate_pair(
    dataset: EncodedDataset,
    fit: NuisanceFit | None,
    adjustment: str,
    samples: Variable,
    column: Variable | None,
) -> tuple[PartialFit, Estimate]:
    """Regress the samples' table, which is x in `dataset`, on the two `samples`.

    `column` is that table if it has one column.
    """
    x, samples = dataset.predictors, samples.take(dataset.row_indices)
    if fit and is_time_series(dataset):
        return _fit_samples(fit.dataset.predictors, samples, get_fitted_nuisance(fit)), SERIES
    nuisance = select_nuisance(dataset, samples.values[:, None], x.matrix, adjustment, fit)
    if column is None:
        return _fit_samples(x, samples, nuisance), _MULTIVARIATE
    column = column.take(dataset.row_indices)
    rows = np.flatnonzero(~np.isnan(column.values))
    partial_fit = _fit_samples(x.take(rows), samples.take(rows), nuisance.take(rows))
    return partial_fit, estimate_variable_shift(column, samples, nuisance)


def _fit_samples(x: Predictors, samples: Variable, nuisance: Nuisance) -> PartialFit:
    """Return the partial R-squared of x's columns, each scaled to a variance of 1."""
    matrix, columns = x.matrix, x.column_indices
    if isinstance(matrix, np.ndarray):
        # A numeric column with missing values has two features. Its mean replaces those values.
        has_sentinels = (np.bincount(columns)[columns] == 2) & ~x.is_categorical[columns]
        is_missing = has_sentinels & (abs(matrix) == MISSING_SENTINEL)
        counts = (~is_missing).sum(axis=0).clip(1)
        means = matrix.sum(axis=0, where=has_sentinels & ~is_missing) / counts
        matrix = rescale_columns(np.where(is_missing, means, matrix))[0]
    else:
        matrix = matrix * (1 / to_dense(abs(matrix).max(axis=0)).ravel().clip(1e-300))
    variances = sum_squares(matrix) / matrix.shape[0] - matrix.mean(axis=0) ** 2
    points = matrix * np.bincount(columns, variances).clip(1e-20)[columns] ** -0.5
    loss = make_least_squares_loss(points)
    return compute_partial_fit(loss, samples.values[:, None], nuisance, 0)
