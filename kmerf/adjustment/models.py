"""Regression models of y on a nuisance basis, and the score contributions of further terms.

Each model has an intercept for each stratum, which is profiled out. Its information operator H
maps a direction of the linear predictor to the change in the score residuals, so one projection
and one Newton iteration serve all models.
"""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from kmerf.support.arrays import BoolArray, Float64Array, Int64Array
from kmerf.support.grouping import center_within_groups, compute_group_means

# A ridge penalty keeps the coefficients of standardized columns finite under separation.
_RIDGE = 0.5
_MAX_NEWTON_STEPS, _MAX_STEP_SIZE, _NEWTON_TOLERANCE = 30, 4.0, 1e-3
# Leverages and intraclass correlations are clipped here, since 1 - value is a divisor.
_MAX_FRACTION = 0.99


@dataclass(frozen=True)
class Groups:
    """Each observation's stratum and cluster, as codes from 0."""

    strata: Int64Array
    clusters: Int64Array

    @cached_property
    def cluster_sizes(self) -> Float64Array:
        """The size of each observation's cluster, as a column."""
        return np.bincount(self.clusters)[self.clusters, None].astype(float)

    @cached_property
    def is_clustered(self) -> bool:
        """Whether any cluster has two observations."""
        return bool(self.cluster_sizes.max() > 1)

    @cached_property
    def degrees_of_freedom(self) -> int:
        """The number of observations minus the number of strata."""
        return len(self.strata) - int(self.strata.max()) - 1

    def average_strata(self, values: Float64Array) -> Float64Array:
        """Return the mean of each observation's stratum, in a shape that broadcasts."""
        if self.degrees_of_freedom == len(values) - 1:
            return values.sum(axis=0, keepdims=True) / len(values)
        return compute_group_means(values, self.strata)[self.strata]

    def average_clusters(self, values: Float64Array) -> Float64Array:
        """Return the mean of each observation's cluster."""
        return compute_group_means(values, self.clusters)[self.clusters]

    def estimate_intraclass_correlation(self, residuals: Float64Array) -> Float64Array:
        """Return each column's one-way ANOVA estimate, clipped to be a valid weight."""
        within = np.square(center_within_groups(residuals, self.clusters)).sum(axis=0)
        within /= len(residuals) - self.clusters.max() - 1
        return (1 - within / (residuals.var(axis=0) + 1e-300)).clip(0, _MAX_FRACTION)


class NuisanceModel:
    """A fitted model. All arrays have one row for each observation.

    Attributes
    ----------
    residuals : ndarray
        The score residuals, one column for each response, divided by the root of the dispersion.
    weights : ndarray
        ``H @ 1`` before the intercepts are profiled out, as a column.
    """

    residuals: Float64Array
    weights: Float64Array
    # The observation of each of the model's rows, if they differ.
    observations: Int64Array | slice = slice(None)

    def __init__(self, basis: Float64Array, groups: Groups) -> None:
        self.basis, self.groups = basis, groups

    def center(self, values: Float64Array) -> Float64Array:
        """Subtract each stratum's weighted mean."""
        average = self.groups.average_strata
        return values - average(self.weights * values) / average(self.weights)

    def apply_information(self, centered: Float64Array) -> Float64Array:
        """Return ``H @ centered``."""
        return self.weights * centered

    def residualize(self, values: Float64Array) -> Float64Array:
        """Remove from each column its projection on the intercepts and the basis, under H."""
        basis, dual = self._projection
        centered = self.center(values)
        return centered - basis @ (dual.T @ centered)

    def compute_contributions(self, terms: Float64Array, column: int) -> Float64Array:
        """Return each observation's leverage-corrected score for residualized `terms`."""
        return terms * self._inflated_residuals[:, column, None]

    @cached_property
    def _projection(self) -> tuple[Float64Array, Float64Array]:
        basis = self.center(self.basis)
        weighted = self.apply_information(basis)
        return basis, weighted @ np.linalg.pinv(basis.T @ weighted, 1e-10, hermitian=True)

    @cached_property
    def _stratum_leverage(self) -> Float64Array:
        sizes = np.bincount(self.groups.strata)[self.groups.strata, None]
        return self.weights / (self.groups.average_strata(self.weights) * sizes)

    @cached_property
    def inflation(self) -> Float64Array:
        """The HC2 factors ``1 / sqrt(1 - leverage)`` of MacKinnon and White, as a column."""
        leverage = np.multiply(*self._projection).sum(axis=1, keepdims=True)
        return _compute_inflation(leverage + self._stratum_leverage)

    @cached_property
    def _inflated_residuals(self) -> Float64Array:
        if not self.groups.is_clustered:
            return self.residuals * self.inflation
        # A cluster's mean residual shrinks by the leverage of the cluster as a whole.
        average = self.groups.average_clusters
        leverage = np.multiply(*map(average, self._projection)).sum(axis=1, keepdims=True)
        leverage = self.groups.cluster_sizes * (leverage + average(self._stratum_leverage))
        between = average(self.residuals)
        return between * _compute_inflation(leverage) + (self.residuals - between) * self.inflation


def _compute_inflation(leverage: Float64Array) -> Float64Array:
    return (1 - leverage.clip(0, _MAX_FRACTION)) ** -0.5


class LinearModel(NuisanceModel):
    """Generalized least squares, with an exchangeable `correlation` within clusters."""

    def __init__(
        self, basis: Float64Array, groups: Groups, correlation: Float64Array | float = 0.0
    ) -> None:
        super().__init__(basis, groups)
        self.weights = (1 - correlation) / (1 + correlation * (groups.cluster_sizes - 1))
        self.is_correlated = bool(np.any(correlation))

    def apply_information(self, centered: Float64Array) -> Float64Array:
        """Multiply by the inverse of the correlation matrix, up to a constant."""
        if not self.is_correlated:
            return centered
        return centered - (1 - self.weights) * self.groups.average_clusters(centered)

    def fit(self, responses: Float64Array) -> Self:
        """Return a model of these standardized `responses` that shares this one's projection."""
        errors = self.residualize(responses)
        model, residuals = copy.copy(self), self.apply_information(errors)
        vars(model).pop("_inflated_residuals", None)
        residual_df = max(self.groups.degrees_of_freedom - self.basis.shape[1], 1)
        variance = (errors * residuals).sum(axis=0) / residual_df
        model.residuals = residuals / np.sqrt(np.where(variance > 1e-14, variance, np.inf))
        return model


class LikelihoodModel(NuisanceModel):
    """A model of one binary or censored response, fitted by Newton's method."""

    name: str
    linear_predictor: Float64Array

    def update(self) -> None:
        """Set `residuals` and `weights` from `linear_predictor`."""
        raise NotImplementedError

    def fit(self, start: Float64Array) -> Self:
        """Maximize the penalized likelihood, from a linear predictor in the basis's span."""
        average, size = self.groups.average_strata, self.basis.shape[1]
        self.linear_predictor = start
        coefficients = self.basis.T @ start / len(start)
        for _ in range(_MAX_NEWTON_STEPS):
            self.update()
            basis = self.center(self.basis)
            information = basis.T @ self.apply_information(basis) + _RIDGE * np.eye(size)
            step = np.linalg.solve(information, basis.T @ self.residuals - _RIDGE * coefficients)
            change = basis @ step + average(self.residuals) / average(self.weights)
            if (self.weights * change**2).sum() < _NEWTON_TOLERANCE:
                return self
            damping = min(1, _MAX_STEP_SIZE / np.abs(change).max())
            self.linear_predictor = self.linear_predictor + damping * change
            coefficients += damping * step
        self.update()
        return self


class LogisticModel(LikelihoodModel):
    """Logistic regression of a column of 0s and 1s, in the rows that `is_included` marks."""

    name = "logistic"

    def __init__(
        self,
        basis: Float64Array,
        groups: Groups,
        outcome: Float64Array,
        is_included: BoolArray | bool = True,
    ) -> None:
        super().__init__(basis, groups)
        self.outcome, self.is_included = outcome, is_included

    def update(self) -> None:
        """Set `residuals` and `weights` from `linear_predictor`."""
        probability = (1 + np.tanh(self.linear_predictor.clip(-20, 20) / 2)) / 2
        self.residuals = np.where(self.is_included, self.outcome - probability, 0)
        self.weights = np.where(self.is_included, probability * (1 - probability), 1e-12)
