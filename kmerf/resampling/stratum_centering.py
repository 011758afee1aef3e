"""Remove the differences between strata, which no permutation changes.

Trees would otherwise waste splits on them. Permuting within strata preserves each stratum's mean,
so the test stays exact.
"""

from dataclasses import replace

import numpy as np

from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.encoding.predictors import Predictors
from kmerf.inputs.encoding.response import NumericResponse, select_response_unit_rows
from kmerf.support.arrays import BoolArray, Float64Array, Int64Array
from kmerf.support.grouping import compute_group_means

# A column is centered if the strata's adjusted R-squared exceeds this. Below it there is little to
# gain, and centering would break ties and spread outliers over their stratum.
_MIN_EXPLAINED_FRACTION = 0.1
# Centered values are rounded, so that the order of summation cannot break a tie.
_ROUNDING_DECIMALS = 11


def center_within_strata(dataset: EncodedDataset) -> EncodedDataset:
    """Center a numeric y, and add a centered copy of x's numeric columns to the features."""
    if not dataset.strata.any():
        return dataset
    y = dataset.response
    if isinstance(y, NumericResponse):
        unit_rows = select_response_unit_rows(y.labels, dataset.clusters)
        means, is_explained = _analyze_strata(y.points[unit_rows], dataset.strata[unit_rows])
        if is_explained.any():
            points = y.points - means[dataset.strata] * is_explained
            y = y.with_points(points.round(_ROUNDING_DECIMALS))
    x = _insert_centered_features(dataset.predictors, dataset.strata)
    return replace(dataset, predictors=x, response=y)


def _insert_centered_features(x: Predictors, strata: Int64Array) -> Predictors:
    if not isinstance(x.matrix, np.ndarray):  # Centering would make the matrix dense.
        return x
    # Halves cannot overflow when they are subtracted.
    scaled = x.matrix / 2 - x.matrix.min(axis=0) / 2
    scaled /= np.where(scaled.any(axis=0), scaled.max(axis=0), 1)
    means, is_explained = _analyze_strata(scaled, strata)
    # A binary column gains nothing from centering.
    features = np.flatnonzero(is_explained & ((scaled > 0) & (scaled < 1)).any(axis=0))
    centered = (scaled[:, features] - means[:, features][strata]).round(_ROUNDING_DECIMALS)
    features, centered = features[centered.any(axis=0)], centered[:, centered.any(axis=0)]
    if not len(features):
        return x
    matrix = np.insert(x.matrix, features, centered, axis=1)
    column_indices = np.insert(x.column_indices, features, x.column_indices[features])
    return replace(x, matrix=matrix, column_indices=column_indices)


def _analyze_strata(values: Float64Array, strata: Int64Array) -> tuple[Float64Array, BoolArray]:
    """Return the stratum means, and a mask of the columns that differ enough between strata."""
    means = compute_group_means(values, strata)
    within_variance = ((values - means[strata]) ** 2).sum(axis=0) / max(len(values) - len(means), 1)
    return means, within_variance < (1 - _MIN_EXPLAINED_FRACTION) * values.var(axis=0, ddof=1)
