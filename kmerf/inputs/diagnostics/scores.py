"""Rank-based scores that the diagnostics share."""

import pandas as pd

from kmerf.inputs.encoding.columns import to_dense
from kmerf.inputs.encoding.predictors import Predictors
from kmerf.support.arrays import Float64Array, Int64Array
from kmerf.support.grouping import center_within_groups

# The diagnostics run in every test, so they inspect a bounded part of the data.
MAX_COLUMNS, MAX_ROWS = 50, 3000


def select_leading_features(predictors: Predictors, rows: Int64Array) -> Float64Array:
    """Return `rows` of the first `MAX_COLUMNS` features, dense."""
    return to_dense(predictors.matrix[:, :MAX_COLUMNS][rows])


def compute_normal_scores(values: Float64Array, groups: Int64Array) -> Float64Array:
    """Return the normal quantiles of each column's ranks, centered within `groups`."""
    from scipy.special import ndtri

    ranks = pd.DataFrame(values).rank().to_numpy()
    return center_within_groups(ndtri((ranks - 0.5) / len(ranks)), groups).round(12)
