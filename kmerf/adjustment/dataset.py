"""The data of a test by score contributions: what is tested, and what it is adjusted for."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kmerf.adjustment.series import build_series_terms, is_time_series
from kmerf.adjustment.transforms import standardize_raw
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.encoding.columns import to_dense
from kmerf.inputs.encoding.predictors import Predictors
from kmerf.inputs.encoding.response import NumericResponse, factorize_rows
from kmerf.support.arrays import BoolArray, Float64Array, Int64Array
from kmerf.support.messages import DataError

# The fit's time grows with the square of the number of covariate features.
MAX_COVARIATE_FEATURES = 500
# A factor with more levels gets an intercept for each, which needs no column in the basis.
_MAX_INDICATOR_LEVELS = 30


class TooManyCovariatesError(DataError):
    """The covariates have more features than the nuisance model can fit."""


class AdditiveTerms(NamedTuple):
    """The `columns` that an interaction's null model always has.

    `is_excluded` marks the pairs of leading covariates whose joint functions it cannot have.
    """

    columns: Float64Array
    is_excluded: BoolArray


@dataclass(frozen=True)
class ConditionalDataset:
    """Dense standardized covariates beside x and y. All arrays have the rows of `source`.

    Attributes
    ----------
    source : EncodedDataset
        The rows that are used, with the user's values and design.
    predictors : Predictors
        x or, for a time series, its innovations.
    responses : ndarray
        The coordinates or class indicators of y or, for a numeric series, their innovations.
    covariates : ndarray
        The `user_covariate_count` features of the user's covariates, then those of a series.
    fixed_effects : ndarray
        The groups that each have an intercept: the strata, crossed with one large factor.
    """

    source: EncodedDataset
    predictors: Predictors
    responses: Float64Array
    covariates: Float64Array
    user_covariate_count: int
    fixed_effects: Int64Array
    additive: AdditiveTerms | None = None


def build_conditional_dataset(
    dataset: EncodedDataset,
    main_effects: Float64Array | None = None,
    additive: AdditiveTerms | None = None,
) -> ConditionalDataset:
    """Collect the covariates, and drop the rows of a series that have no past."""
    covariates, fixed_effects = _split_covariates(dataset)
    if main_effects is not None:
        covariates = np.hstack([main_effects, covariates])
    y, count = dataset.response, covariates.shape[1]
    responses = y.points if isinstance(y, NumericResponse) else y.targets
    if not is_time_series(dataset):
        return ConditionalDataset(
            dataset, dataset.predictors, responses, covariates, count, fixed_effects, additive
        )
    lagged = np.hstack([covariates, additive.columns]) if additive else covariates
    rows, predictors, responses, past = build_series_terms(dataset, responses, lagged)
    additive = additive and additive._replace(columns=additive.columns[rows])
    covariates = standardize_raw(np.hstack([covariates[rows], past]))
    fixed_effects = factorize_rows(fixed_effects[rows, None])
    return ConditionalDataset(
        dataset.take(rows), predictors, responses, covariates, count, fixed_effects, additive
    )


def _split_covariates(dataset: EncodedDataset) -> tuple[Float64Array, Int64Array]:
    """Return the standardized covariates without the largest factor, and the fixed effects."""
    if (covariates := dataset.covariates) is None:
        return np.empty((len(dataset.strata), 0)), dataset.strata
    counts = np.bincount(covariates.column_indices)
    matrix, fixed_effects = covariates.matrix, dataset.strata
    if counts.max() > _MAX_INDICATOR_LEVELS:
        is_level = covariates.column_indices == counts.argmax()
        codes = matrix[:, np.flatnonzero(is_level)] @ np.arange(counts.max())
        matrix = matrix[:, np.flatnonzero(~is_level)]
        fixed_effects = factorize_rows(np.column_stack([dataset.strata, codes]))
    if matrix.shape[1] > MAX_COVARIATE_FEATURES:
        raise TooManyCovariatesError(
            f"covariates supports at most {MAX_COVARIATE_FEATURES} columns and factor levels; got "
            f"{matrix.shape[1]:,}. Pass fewer covariates, or their principal components."
        )
    return standardize_raw(to_dense(matrix)), fixed_effects
