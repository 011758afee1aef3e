"""The alternative models of the adaptive test: a Bayes factor for each kind of dependence."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmerf.inputs.encoding.predictors import Predictors
from kmerf.statistics.adaptive import column_pairs, row_features
from kmerf.statistics.adaptive.basis_functions import build_rank_basis
from kmerf.statistics.adaptive.bayes_factors import (
    RADIUS_PRIORS,
    FeatureBlock,
    compute_one_sided_log_bayes_factor,
    log_sum_exp,
)
from kmerf.statistics.adaptive.column_models import ColumnModels, choose_basis_size
from kmerf.statistics.adaptive.components import Units, build_response_components
from kmerf.statistics.adaptive.cross_products import ResampleBatch, generate_batches
from kmerf.statistics.adaptive.response_units import DenseOrSparse, ResponseUnits
from kmerf.support.arrays import Float64Array

# The values are the index labels of a result's `views`.
SINGLE_COLUMN_MODEL = "columns, each by itself"
DENSE_LINEAR_MODEL = "slopes of many columns"
ROW_SUMMARY_MODEL = "the rows' sums and main axes"
RADIUS_MODEL = "the rows' distance from the centre"
SINGLE_PAIR_MODEL = "one pair of columns"
DENSE_PAIR_MODEL = "many pairs of columns"
NEIGHBOR_MODEL = "neighbouring rows"
# Rounded from the optimum on the families in benchmarks/tuning.py and simulations.py.
MODEL_PRIORS = {
    SINGLE_COLUMN_MODEL: 0.52,
    DENSE_LINEAR_MODEL: 0.11,
    ROW_SUMMARY_MODEL: 0.09,
    RADIUS_MODEL: 0.10,
    SINGLE_PAIR_MODEL: 0.12,
    DENSE_PAIR_MODEL: 0.02,
    NEIGHBOR_MODEL: 0.04,
}
# These sum many small effects, and are standardized on the reference permutations.
_DENSE_MODELS = (DENSE_LINEAR_MODEL, DENSE_PAIR_MODEL, NEIGHBOR_MODEL)

# Exactly one column is non-null with this prior probability; otherwise about this many are.
_ONE_COLUMN_PRIOR, _EXPECTED_COLUMN_COUNT = 0.6, 3
# Beyond these sizes a model costs more than the forest, which detects the same alternatives.
_MAX_PAIRS, _MAX_PAIR_ELEMENTS, _MAX_NEIGHBOR_UNITS = 5000, 100_000_000, 5000
# With a larger basis of y, the multivariate models use the compact components.
_MAX_MULTIVARIATE_BASIS_SIZE = 200


class AlternativeModels:
    """All alternative models that the shape of the data allows."""

    def __init__(self, x: Predictors, units: Units) -> None:
        self.x, self.units = x, units
        self.y, self.compact_y = build_response_components(units)
        self.columns = ColumnModels(x, self.y, self.compact_y, units)
        self.summaries: FeatureBlock | None = None
        self.radius: FeatureBlock | None = None
        self.pairs: FeatureBlock | None = None
        self.graph: DenseOrSparse | None = None
        if len(self.columns.columns) > 1:
            self._add_multivariate_models()
        blocks: list[FeatureBlock | None] = [self.summaries, self.radius, self.pairs]
        self.size = self.columns.size + sum(block.size for block in blocks if block)
        # A single column has no dense model to standardize, so one resample gives the names.
        null = self._compute_raw_scores(units.reference_resamples[: None if self.summaries else 1])
        self.names = list(null)
        self._nulls = {name: _ChiSquareNull(null[name]) for name in _DENSE_MODELS if name in null}

    def _add_multivariate_models(self) -> None:
        x, y, units = self.x, self.y, self.units
        if self.compact_y and len(y.basis) > _MAX_MULTIVARIATE_BASIS_SIZE:
            y = self.compact_y
        coordinates = row_features.compute_unit_coordinates(x.matrix, units)
        size = choose_basis_size(units, units.count, y)
        basis = build_rank_basis(row_features.compute_row_summaries(coordinates), size)
        self.summaries = FeatureBlock(basis.reshape(-1, units.count), size, y, units)
        basis = build_rank_basis(row_features.compute_radii(coordinates), 3)
        self.radius = FeatureBlock(basis[:, 0], 3, y, units, RADIUS_PRIORS)
        if self.compact_y is None:
            return
        if column_pairs.count_pairs(x) <= min(_MAX_PAIRS, _MAX_PAIR_ELEMENTS // x.matrix.shape[0]):
            self.pairs = column_pairs.build_product_block(x, self.compact_y, units)
        # A sum over pairs of neighbors has no contributions by row to flip.
        if units.count <= _MAX_NEIGHBOR_UNITS and isinstance(units, ResponseUnits):
            self.graph = row_features.build_neighbor_graph(coordinates)

    def __call__(self, resamples: NDArray[Any]) -> Float64Array:
        """Return log Bayes factors by resample and model, in the order of `names`."""
        scores = self._compute_raw_scores(resamples)
        for name, null in self._nulls.items():
            scores[name] = null.compute_log_bayes_factors(scores[name])
        return np.column_stack(list(scores.values()))

    def _compute_raw_scores(self, resamples: NDArray[Any]) -> dict[str, Float64Array]:
        parts = list(map(self._score_batch, generate_batches(resamples, self.size)))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _score_batch(self, batch: ResampleBatch) -> dict[str, NDArray[np.floating]]:
        by_column, chi_squares = self.columns(batch)
        single = _log_mean_exp(by_column)
        scores = {SINGLE_COLUMN_MODEL: single}
        if not (self.summaries and self.radius):
            return scores
        mixed = _mix_with_null(by_column, min(0.5, _EXPECTED_COLUMN_COUNT / by_column.shape[1]))
        scores[SINGLE_COLUMN_MODEL] = np.logaddexp(
            single + np.log(_ONE_COLUMN_PRIOR), mixed.sum(axis=1) + np.log(1 - _ONE_COLUMN_PRIOR)
        )
        linear = np.hstack([values[:, 0, 0] for values in chi_squares])
        scores[DENSE_LINEAR_MODEL] = linear.sum(axis=1, dtype=float)
        by_radius, by_summary = (
            block.compute_log_bayes_factors(block.compute_chi_squares(batch))
            for block in (self.radius, self.summaries)
        )
        scores[RADIUS_MODEL] = by_radius[:, 0]
        priors = row_features.SUMMARY_PRIORS[: by_summary.shape[1]]
        scores[ROW_SUMMARY_MODEL] = log_sum_exp(by_summary + np.log(priors / priors.sum()), axis=1)
        if self.pairs:
            by_pair = self.pairs.compute_chi_squares(batch)
            scores[SINGLE_PAIR_MODEL] = _log_mean_exp(self.pairs.compute_log_bayes_factors(by_pair))
            scores[DENSE_PAIR_MODEL] = by_pair[:, 0, 0].sum(axis=1, dtype=float)
        if self.graph is not None and (y := self.compact_y):
            permuted = batch.permute(y.basis)
            autocovariances = (permuted * (self.graph @ permuted)).sum(axis=0, dtype=float)
            weights = y.priors[: len(y.pools)] ** 0.5 @ y.pools
            scores[NEIGHBOR_MODEL] = (autocovariances.reshape(len(single), -1) * weights).sum(1)
        return scores


class _ChiSquareNull:
    """A shifted and scaled chi-square that matches three moments of a sample of null scores."""

    def __init__(self, scores: Float64Array) -> None:
        self.mean, self.std = float(scores.mean()), float(scores.std())
        if self.std <= 1e-5 * np.abs(scores).max():
            self.std = np.inf
        skewness = np.mean(((scores - self.mean) / self.std) ** 3)
        # A small sample tends to underestimate skewness, hence the lower bound.
        self.df = 8 / max(skewness, 0.3) ** 2

    def compute_log_bayes_factors(self, scores: Float64Array) -> Float64Array:
        return compute_one_sided_log_bayes_factor((scores - self.mean) / self.std, self.df)


def _log_mean_exp(values: NDArray[np.floating]) -> NDArray[np.floating]:
    return log_sum_exp(values, axis=1) - np.log(values.shape[1])


def _mix_with_null(log_bayes_factors: Float64Array, probability: float) -> Float64Array:
    """Return the log Bayes factors if each column is non-null with this prior `probability`."""
    log_odds = log_bayes_factors + np.log(probability / (1 - probability))
    return np.log1p(-probability) + log_odds.clip(0) + np.log(1 + np.exp(-np.abs(log_odds)))
