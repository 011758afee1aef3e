"""Pairwise interactions, as products of two features' linear basis functions."""

import numpy as np

from kmerf.inputs.encoding.columns import to_dense
from kmerf.inputs.encoding.predictors import Predictors
from kmerf.statistics.adaptive.basis_functions import LINEAR_BASIS_INDEX, build_rank_basis
from kmerf.statistics.adaptive.bayes_factors import FeatureBlock
from kmerf.statistics.adaptive.components import ResponseComponents, Units
from kmerf.statistics.adaptive.flip_units import FlipUnits
from kmerf.support.arrays import Int64Array


def count_pairs(x: Predictors) -> int:
    """Count the pairs of features that come from different columns."""
    return int(len(x.column_indices) ** 2 - (np.bincount(x.column_indices) ** 2).sum()) // 2


def list_pairs(x: Predictors) -> tuple[Int64Array, ...]:
    """Return the indices of the first and of the second feature of each such pair."""
    return np.nonzero(x.column_indices[:, None] < x.column_indices)


def build_product_block(x: Predictors, y: ResponseComponents, units: Units) -> FeatureBlock:
    """Return the products. Under sign flips they exclude the product of the fitted values."""
    linear = build_rank_basis(to_dense(x.matrix), 1)[LINEAR_BASIS_INDEX]
    first, second = list_pairs(x)
    products = linear[first] * linear[second]
    if isinstance(units, FlipUnits):
        # That is a function of the covariates, which the nuisance basis was not selected for.
        fitted = (linear - units.center(linear)).astype(linear.dtype)
        products -= fitted[first] * fitted[second]
    return FeatureBlock(units.average_rows(products), 1, y, units)
