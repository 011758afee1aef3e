"""Basis functions under sign flips: residualized, and scored by their contributions."""

from collections.abc import Sequence

import numpy as np

from kmerf.adjustment.fitting import DETERMINED_FRACTION, MAX_DENSE_ELEMENTS, NuisanceFit
from kmerf.adjustment.models import NuisanceModel
from kmerf.adjustment.scores import Scores, compute_scores, concatenate_scores
from kmerf.adjustment.transforms import reduce_dimension, standardize
from kmerf.inputs.encoding.columns import to_dense
from kmerf.resampling.sign_flips import FlippedScores, assign_flip_units, draw_signs
from kmerf.statistics.adaptive.basis_functions import (
    LINEAR_BASIS_INDEX,
    build_rank_basis,
    compute_gram_schmidt_weights,
)
from kmerf.statistics.adaptive.cross_products import ResampleBatch
from kmerf.statistics.adaptive.response_units import (
    REFERENCE_RESAMPLE_COUNT,
    DenseOrSparse,
    build_stratum_indicators,
)
from kmerf.support.arrays import Float32Array, Float64Array, Int64Array
from kmerf.support.memory import require_memory
from kmerf.support.random_streams import derive_seed

# Beyond this many clusters, random groups of them are flipped, so that a flip's cost is bounded.
# A wide x or y gets fewer groups, to keep their contributions within the element limit.
_MIN_FLIP_UNITS, _MAX_FLIP_UNITS, _MAX_CONTRIBUTION_ELEMENTS = 100, 1000, 20_000_000
# Scores are self-normalized, which takes more rows for each basis function than permutation does.
_CLUSTERS_PER_BASIS_FUNCTION = 10
_MAX_MODIFIERS = 8
_FITTED_CURVE_SIZE = 4


class FlipUnits:
    """The counterpart of `ResponseUnits` for sign flips. Bases of x stay by row."""

    def __init__(self, fit: NuisanceFit, seed: int) -> None:
        self.fit, self.y = fit, fit.dataset.source.response
        self.count, cluster_count = len(fit.observations), int(fit.groups.clusters.max()) + 1
        self.max_basis_size = cluster_count // _CLUSTERS_PER_BASIS_FUNCTION
        score_count = fit.linear_terms.shape[1] * fit.residuals.shape[1]
        limit = np.clip(
            _MAX_CONTRIBUTION_ELEMENTS // score_count // 10, _MIN_FLIP_UNITS, _MAX_FLIP_UNITS
        )
        self.flip_units = assign_flip_units(fit.groups.clusters, limit, derive_seed("split", seed))
        self.flip_count = int(self.flip_units.max()) + 1
        self.observed_batch = ResampleBatch(np.zeros((1, self.flip_count), np.float32))
        generator = np.random.default_rng(0)
        self.reference_resamples = draw_signs(REFERENCE_RESAMPLE_COUNT, self.flip_count, generator)
        self.leading_covariates = self._select_leading_covariates()

    def _select_leading_covariates(self) -> Float64Array:
        """Return the user's covariates or, if they are many, those most correlated with x or y."""
        dataset = self.fit.dataset
        covariates = dataset.covariates[:, : dataset.user_covariate_count]
        if covariates.shape[1] <= _MAX_MODIFIERS:
            return covariates
        sides = [reduce_dimension(side, 1) for side in (dataset.responses, self.fit.linear_terms)]
        strengths = np.square(covariates.T @ standardize(np.hstack(sides))).sum(axis=1)
        return covariates[:, np.argsort(-strengths)[:_MAX_MODIFIERS]]

    def average_rows(self, basis: DenseOrSparse) -> DenseOrSparse:
        """Return `basis`. It is averaged last, so that no function of it follows cluster size."""
        return basis

    def center(self, basis: DenseOrSparse) -> DenseOrSparse:
        """Residualize each basis function, unless `basis` is sparse and would become dense."""
        if not isinstance(basis, np.ndarray):
            return basis
        residuals = self.fit.residualize_rows(basis.T)
        # Standardizing a determined function's residuals would test their rounding error.
        return (residuals * (residuals.var(axis=0) > DETERMINED_FRACTION * basis.var(axis=1))).T

    def build_basis(self, matrix: Float64Array, features: Int64Array, size: int) -> Float32Array:
        """Return the rank basis of x's `features`, on the scale that the nuisance fit chose."""
        basis, linear = build_rank_basis(matrix, size), to_dense(self.fit.linear_terms[:, features])
        if self.fit.dataset.covariates.shape[1]:
            # A curve in x is partly a curve in its fitted value, which y's model may have missed.
            fitted = (linear - self.fit.residualize_rows(linear)).round(9)
            for curve in build_rank_basis(fitted, min(size, _FITTED_CURVE_SIZE)):
                basis -= np.einsum("kfi,fi->kf", basis, curve)[..., None] * curve
        basis[LINEAR_BASIS_INDEX] = linear.T
        return basis

    def build_modifiers(self) -> Float32Array:
        """Return the variables that may modify an effect, by variable and row."""
        indicators = build_stratum_indicators(self.fit.dataset.fixed_effects)
        return np.vstack([self.leading_covariates.T, indicators], dtype=np.float32)

    def make_products(
        self, basis: DenseOrSparse, basis_size: int, y_basis: Float32Array
    ) -> FlipProducts:
        """Return the scores of `basis`, which has `basis_size` functions for each feature."""
        score_count = basis.shape[0] * len(y_basis)
        require_memory(
            12 * score_count * self.flip_count, "Scoring x's columns", "Pass fewer columns."
        )
        models: Sequence[NuisanceModel] = self.fit.likelihood_models
        models = models or [self.fit.linear_model.fit(y_basis.T.astype(float))]
        feature_count = basis.shape[0] // basis_size
        step = max(
            MAX_DENSE_ELEMENTS // (basis_size * max(self.count, self.flip_count * len(y_basis))), 1
        )
        rows, parts = np.arange(basis.shape[0]).reshape(basis_size, -1), []
        for start in range(0, feature_count, step):
            chunk = to_dense(basis[rows[:, start : start + step].T.ravel()]).T.astype(float)
            terms = self.fit.average(standardize(chunk))
            by_model = [self._score_features(model, terms, basis_size) for model in models]
            parts.append(concatenate_scores(by_model, axis=-2))
        # Reorder from (feature, function) to (function, feature).
        order = np.arange(basis.shape[0]).reshape(-1, basis_size).T.ravel()
        return FlipProducts(*(array[..., order] for array in concatenate_scores(parts, axis=-1)))

    def _score_features(self, model: NuisanceModel, terms: Float64Array, basis_size: int) -> Scores:
        """Residualize and orthonormalize each feature's adjacent `terms`, and score them."""
        residuals = model.residualize(terms)
        by_feature, weighted = (
            values.reshape(len(residuals), -1, basis_size).transpose(1, 0, 2)
            for values in (residuals, model.apply_information(residuals))
        )
        grams = by_feature.transpose(0, 2, 1) @ weighted
        weights = compute_gram_schmidt_weights(grams, model.weights.sum())
        weights *= weights[:, :1, :1] != 0  # The covariates determine this feature.
        orthonormal = (by_feature @ weights.transpose(0, 2, 1)).transpose(1, 0, 2)
        scores = compute_scores(model, orthonormal.reshape(residuals.shape), self.flip_units)
        return scores._replace(contributions=scores.contributions.astype(np.float32))


class FlipProducts:
    """The counterpart of `CrossProducts` for sign flips."""

    def __init__(
        self, observed: Float64Array, variance: Float64Array, contributions: Float64Array
    ) -> None:
        self.scores = FlippedScores(observed, variance, contributions)
        self.has_variance = self.scores.has_variance

    def compute_zscores(self, batch: ResampleBatch) -> Float32Array:
        """Return z-scores by resample, basis function of y and basis function of x."""
        return self.scores.compute_zscores(batch.resamples)

    def compute_chi_squares(self, batch: ResampleBatch) -> Float32Array:
        """Return the squared z-scores."""
        return np.square(self.compute_zscores(batch))
