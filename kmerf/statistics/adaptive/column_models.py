"""Marginal Bayes factors: the dependence of y on each column by itself."""

import numpy as np
from numpy.typing import NDArray

from kmerf.adjustment.fitting import MAX_DENSE_ELEMENTS
from kmerf.adjustment.transforms import has_three_values
from kmerf.inputs.encoding.columns import to_dense
from kmerf.inputs.encoding.predictors import Predictors
from kmerf.statistics.adaptive.bayes_factors import (
    MAX_BASIS_SIZE,
    FeatureBlock,
    compute_pooled_log_bayes_factor,
    log_sum_exp,
)
from kmerf.statistics.adaptive.components import MAX_COMPACT_BASIS_SIZE, ResponseComponents, Units
from kmerf.statistics.adaptive.cross_products import Float32Array, ResampleBatch
from kmerf.statistics.adaptive.modification import ModificationModel
from kmerf.statistics.adaptive.response_units import DenseOrSparse
from kmerf.support.arrays import Float64Array, Int64Array
from kmerf.support.memory import require_memory

# Larger tables get a smaller basis, down to the linear and curvature functions.
_MAX_BASIS_ELEMENTS = 150_000_000
# The prior probability that a slope changes with a covariate or the stratum, and a cost limit.
_MODIFICATION_PRIOR, _MAX_MODIFICATION_ELEMENTS = 0.12, 50_000_000
# The prior probability that all levels of a factor differ, rather than one from the rest.
_ALL_LEVELS_PRIOR = 0.6


def choose_basis_size(units: Units, n_elements: int, y: ResponseComponents) -> int:
    """Return the basis size per column that the sample size and the cost limits allow."""
    cost_limit = MAX_BASIS_SIZE * MAX_COMPACT_BASIS_SIZE // len(y.basis)
    limit = min(MAX_BASIS_SIZE, _MAX_BASIS_ELEMENTS // n_elements, cost_limit)
    return max(2, min(limit, units.max_basis_size))


class ColumnModels:
    """One block of multivalued features, and one of binary or sparse features.

    `columns` holds the original columns that have features, and `features` each block's features.
    """

    def __init__(
        self,
        x: Predictors,
        y: ResponseComponents,
        compact_y: ResponseComponents | None,
        units: Units,
    ) -> None:
        n_rows, n_features = x.matrix.shape
        matrix = to_dense(x.matrix) if n_rows * n_features <= MAX_DENSE_ELEMENTS else x.matrix
        is_multivalued = _find_multivalued_features(matrix)
        self.y, self.blocks, self.features = y, list[FeatureBlock](), list[Int64Array]()
        linear = []
        if len(features := np.flatnonzero(is_multivalued)):
            n_elements = n_rows * len(features)
            size = choose_basis_size(units, n_elements, y)
            require_memory(20 * size * n_elements, "Scoring x's columns", "Pass fewer columns.")
            basis = units.build_basis(to_dense(matrix[:, features]), features, size).reshape(
                -1, n_rows
            )
            linear.append(basis[: len(features)])
            self.features.append(features)
            self.blocks.append(FeatureBlock(units.average_rows(basis), size, y, units))
        if len(features := np.flatnonzero(~is_multivalued)):
            basis = _build_indicator_basis(matrix[:, features])
            linear.append(basis)
            self.features.append(features)
            self.blocks.append(FeatureBlock(units.average_rows(basis), 1, y, units))
        self.size = sum(block.size for block in self.blocks)
        self.modification, modifiers = None, units.build_modifiers()
        if compact_y and 0 < len(modifiers) * n_rows * n_features <= _MAX_MODIFICATION_ELEMENTS:
            basis = np.vstack([to_dense(part) for part in linear])[
                np.argsort(np.hstack(self.features))
            ]
            self.modification = ModificationModel(basis, modifiers, compact_y, units)
            self.size += self.modification.block.size
        self.columns, self._starts, counts = np.unique(
            x.column_indices, return_index=True, return_counts=True
        )
        self._log_counts = np.log(counts)
        self._factors = np.flatnonzero(x.is_categorical[self.columns] & (counts > 2))
        self._level_weights = _weight_levels(x, self.features[-1], self.columns[self._factors])

    def __call__(self, batch: ResampleBatch) -> tuple[Float64Array, list[Float32Array]]:
        """Return log Bayes factors by permutation and column, and each block's chi-squares.

        A column's Bayes factor is the mean of those of its features.
        """
        chi_squares = [block.compute_chi_squares(batch) for block in self.blocks]
        scores = np.empty((len(batch.resamples), sum(map(len, self.features))))
        for block, features, values in zip(self.blocks, self.features, chi_squares, strict=True):
            scores[:, features] = block.compute_log_bayes_factors(values)
        scores = self._average_features(scores)
        if len(self._factors):
            scores[:, self._factors] = np.logaddexp(
                scores[:, self._factors] + np.log(1 - _ALL_LEVELS_PRIOR),
                self._pool_levels(chi_squares[-1]) + np.log(_ALL_LEVELS_PRIOR),
            )
        if self.modification:
            scores = np.logaddexp(
                scores + np.log1p(-_MODIFICATION_PRIOR), self._score_modification(batch)
            )
        return scores, chi_squares

    def find_modified_columns(self, observed: ResampleBatch) -> Int64Array:
        """Return the columns whose Bayes factor comes mostly from effect modification."""
        if not self.modification:
            return self.columns[:0]
        log_fractions = self._score_modification(observed) - self(observed)[0]
        return self.columns[log_fractions[0] > np.log(0.5)]

    def _score_modification(self, batch: ResampleBatch) -> Float64Array:
        assert self.modification
        scores = self._average_features(self.modification.compute_log_bayes_factors(batch))
        return scores + np.log(_MODIFICATION_PRIOR)

    def _average_features(self, scores: Float64Array) -> Float64Array:
        if scores.shape[1] == len(self.columns):
            return scores
        return np.logaddexp.reduceat(scores, self._starts, axis=1) - self._log_counts

    def _pool_levels(self, chi_squares: Float32Array) -> Float64Array:
        """Pool each factor's indicators as Pearson's chi-square does."""
        pooled = chi_squares.reshape(-1, chi_squares.shape[3]) @ self._level_weights
        df = np.outer(self.y.df, self._level_weights.sum(axis=0).clip(1))
        by_component = compute_pooled_log_bayes_factor(pooled.reshape(-1, *df.shape), df)
        return log_sum_exp(by_component + np.log(self.y.priors)[:, None], axis=1)


def _find_multivalued_features(matrix: DenseOrSparse) -> NDArray[np.bool_]:
    """Return a mask of features with 3 or more values. Sparse ones must be mostly nonzero."""
    if isinstance(matrix, np.ndarray):
        return has_three_values(matrix)
    mask = 2 * (matrix != 0).sum(axis=0) > matrix.shape[0]
    mask[mask] = _find_multivalued_features(to_dense(matrix[:, np.flatnonzero(mask)]))
    return mask


def _build_indicator_basis(matrix: DenseOrSparse) -> DenseOrSparse:
    """Return indicators of the higher value or, if sparse, square roots that damp outliers."""
    if isinstance(matrix, np.ndarray):
        return (matrix > matrix.min(axis=0)).T.astype(np.float32)
    basis = matrix.T.tocsr()
    basis = basis.sign() * abs(basis).sqrt()
    return (basis * (1 / to_dense(abs(basis).max(axis=1)).clip(1e-300)).reshape(-1, 1)).tocsr()


def _weight_levels(x: Predictors, features: Int64Array, factors: Int64Array) -> DenseOrSparse:
    """Return 1 minus each level's relative frequency, by feature and factor."""
    from scipy.sparse import csr_array

    members = np.flatnonzero(np.isin(x.column_indices[features], factors))
    weights = 1 - np.ravel(x.matrix[:, features[members]].mean(axis=0))
    factor_indices = np.searchsorted(factors, x.column_indices[features[members]])
    return csr_array((weights, (members, factor_indices)), (len(features), len(factors)))
