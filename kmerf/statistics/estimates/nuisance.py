"""What an estimate is adjusted for: the strata, the covariates, and functions of those.

A test selects functions that predict x and y together, which is valid if x has no effect. If it has
one, they fit the noise that x and y share, and bias a slope toward 0. So an estimate has its own
selection: first for x alone, and then for what x leaves of y.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from kmerf.adjustment.additive_selection import AdditiveSelector
from kmerf.adjustment.dataset import AdditiveTerms, build_conditional_dataset
from kmerf.adjustment.fitting import NuisanceFit
from kmerf.adjustment.models import Groups
from kmerf.adjustment.selection import ENTRY_THRESHOLD, LINK_THRESHOLDS, BasisSelector
from kmerf.adjustment.transforms import (
    reduce_dimension,
    reduce_heavy_tails,
    standardize,
    standardize_raw,
)
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.statistics.estimates.likelihood import make_survival_likelihood, maximize_likelihood
from kmerf.statistics.estimates.projection import Projection, sum_squares
from kmerf.support.arrays import BoolArray, Float64Array, Int64Array, Matrix

# Functions are selected for this many principal components of x, and as many of y.
_TARGET_COUNT = 4


class Nuisance(NamedTuple):
    """The regressors, the groups with an intercept each, and the clusters, by row."""

    columns: Float64Array
    strata: Int64Array
    clusters: Int64Array

    def take(self, rows: Int64Array | BoolArray) -> Nuisance:
        """Return `rows`, with the strata and clusters renumbered."""
        groups = (pd.factorize(codes[rows])[0] for codes in (self.strata, self.clusters))
        return Nuisance(self.columns[rows], *groups)

    def build_projection(self, root_weights: Float64Array | None = None) -> Projection:
        """Return the least squares projection on the strata and the regressors."""
        return Projection(self.columns, self.strata, root_weights)


def get_fitted_nuisance(fit: NuisanceFit) -> Nuisance:
    """Return a test's own basis, which holds an interaction's main effects or a series' past."""
    columns = fit.linear_model.basis[fit.observations]
    if len(fit.first_rows) < len(columns):  # The basis has only the clusters' means.
        columns = np.hstack([fit.dataset.covariates, columns])
    return Nuisance(columns, fit.dataset.fixed_effects, fit.dataset.source.clusters)


def select_nuisance(
    dataset: EncodedDataset,
    exposure: Matrix,
    outcome: Matrix,
    adjustment: str,
    fit: NuisanceFit | None = None,
) -> Nuisance:
    """Return the terms beside which `outcome` is regressed on `exposure`.

    The events of censored times replace `outcome`. The test's `fit` can save the selection.
    """
    conditional = fit.dataset if fit else build_conditional_dataset(dataset)
    nuisance = Nuisance(conditional.covariates, conditional.fixed_effects, dataset.clusters)
    if adjustment == "linear" or not nuisance.columns.size:
        return nuisance
    x, y = _reduce_columns(exposure), _reduce_columns(outcome)
    if fit and _is_linear(fit, nuisance, x, y if dataset.events is None else y[:, :0]):
        return nuisance
    groups = Groups(nuisance.strata, nuisance.clusters)
    selector = BasisSelector(nuisance.columns, groups)
    while selector.extend([x], x - selector.residualize(x)):
        pass
    if dataset.events is not None:
        evaluate = make_survival_likelihood(dataset, nuisance.strata)
        maximum = maximize_likelihood(evaluate, np.hstack([x, selector.basis]))
        y = standardize(maximum.likelihood.residuals[:, None])
    # This selector has no functions of y's fitted values, which would contain y's noise.
    selected = AdditiveTerms(selector.basis, np.eye(0, dtype=bool))
    selector = AdditiveSelector(nuisance.columns, groups, selected)
    while True:
        residuals = y - x @ np.linalg.lstsq(selector.residualize(x), y, 1e-6)[0]
        if not selector.extend([residuals], residuals):
            return nuisance._replace(columns=selector.basis)


def _is_linear(fit: NuisanceFit, nuisance: Nuisance, x: Float64Array, y: Float64Array) -> bool:
    """Return True if the test found nothing nonlinear, in the same rows and on the same scale."""
    if fit.selected_count > len(LINK_THRESHOLDS) or len(fit.first_rows) < len(x):
        return False
    residualize, values = nuisance.build_projection().residualize, np.hstack([x, y])
    if not np.array_equal(reduce_heavy_tails(values, residualize), values):
        return False
    # A test adds a few terms whatever their score, so their number does not tell.
    linear, flexible = (sum_squares(f(values)) for f in (residualize, fit.residualize_rows))
    return bool((len(x) * (linear - flexible) < ENTRY_THRESHOLD * flexible).all())


def _reduce_columns(values: Matrix) -> Float64Array:
    values = standardize_raw(values) if isinstance(values, np.ndarray) else values
    return standardize_raw(reduce_dimension(values, _TARGET_COUNT))
