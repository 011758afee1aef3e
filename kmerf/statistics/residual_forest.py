"""The forest of a conditional test: fitted to y's residuals, and scored out of bag.

A row's prediction comes from trees that saw no row of its cluster, so it is one more basis
function. Only the splits on x contribute to it: splits on the covariates could otherwise find
what the nuisance basis missed, and report it as an effect of x.
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from kmerf.adjustment.fitting import DETERMINED_FRACTION, NuisanceFit
from kmerf.adjustment.models import NuisanceModel
from kmerf.adjustment.scores import compute_scores, concatenate_scores
from kmerf.adjustment.transforms import has_three_values, reduce_dimension
from kmerf.forest.engine.oob_statistics import IMPURITY_IMPORTANCE, OOB_IMPORTANCE, EvaluationSet
from kmerf.forest.options import ForestSpec
from kmerf.forest.training import ProgressCallback, grow_observed_forest, make_forest
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.encoding.columns import stack_columns
from kmerf.inputs.encoding.predictors import Predictors
from kmerf.inputs.encoding.response import (
    TARGET_COMPONENT_COUNT,
    is_cluster_level_response,
    make_numeric_response,
)
from kmerf.resampling.design import find_run_starts
from kmerf.resampling.sign_flips import FlippedScores
from kmerf.statistics.adaptive.flip_units import FlipUnits
from kmerf.statistics.fit import VARIANCE_INFLATION, compute_oob_fit
from kmerf.support.arrays import Float64Array, Int64Array
from kmerf.support.messages import DataError, format_value
from kmerf.support.random_streams import derive_seed

# The forest uses a sample of about this many rows. The basis functions use all of them.
MAX_FOREST_ROWS = 20_000
# Residuals are negatively correlated within a stratum, so smaller strata are resampled whole.
_MAX_RESAMPLED_STRATUM_SIZE = 10
_RESPONSE_SPECIFIC_OPTIONS = ("class_weight", "categorical_features", "monotonic_cst")


def build_residual_predictors(fit: NuisanceFit) -> Predictors:
    """Return x's residuals. Binary and sparse features stay, as theirs would reveal covariates."""
    x, terms = fit.dataset.predictors, fit.linear_terms
    if not isinstance(terms, np.ndarray):
        return x
    # Rounding error would otherwise break ties.
    residuals = np.where(has_three_values(terms), fit.residualize_rows(terms).round(9), terms)
    return replace(x, matrix=residuals * (fit.residual_fractions > DETERMINED_FRACTION))


def build_residual_dataset(fit: NuisanceFit) -> EncodedDataset:
    """Return the residuals of x and y as a dataset, for a kernel of what the covariates leave."""
    source = fit.dataset.source
    response = make_numeric_response(source.response.name, fit.residuals[fit.observations])
    return replace(source, predictors=build_residual_predictors(fit), response=response)


def validate_regression_forest(spec: ForestSpec) -> None:
    """Raise unless the forest's options apply to a regression of residuals."""
    options = (spec.estimator.get_params() if spec.estimator is not None else {}) | spec.options
    invalid = [name for name in _RESPONSE_SPECIFIC_OPTIONS if options.get(name) is not None]
    if options.get("criterion") in ("gini", "entropy", "log_loss", "poisson"):
        invalid.append(f"criterion={format_value(options['criterion'])}")
    if invalid:
        raise DataError(
            "With fitted covariates, time, event or unequal clusters, the forest is a regression "
            f"on residuals, so it cannot be a classifier object or have {invalid[0]}. Omit it."
        )


def _adapt_forest_spec(spec: ForestSpec, row_count: int) -> ForestSpec:
    """Return the forest with defaults that suit prediction rather than a kernel."""
    validate_regression_forest(spec)
    if not spec.is_compiled:
        return spec
    defaults = {
        "max_features": 0.5,
        "max_samples": round(min(0.5, 10 / row_count**0.5), 2),
        "min_samples_leaf": min(5, row_count // 20 + 1),
    }
    options = {name: value for name, value in spec.options.items() if name != "bootstrap"}
    return replace(spec, options=defaults | options)


class ResidualForest:
    """Grows all trees on construction. It has the attributes of `ObservedForest`, and these.

    Attributes
    ----------
    scores : FlippedScores
        The one-sided score of the out-of-bag predictions.
    covariance : float
        Their covariance with the residuals, over the residuals' variance.
    """

    def __init__(
        self,
        units: FlipUnits,
        spec: ForestSpec,
        seed: int,
        workers: int,
        update_progress: ProgressCallback,
    ) -> None:
        fit = units.fit
        rows, groups = _sample_rows(fit, np.random.default_rng(derive_seed("split", seed)))
        self.spec, self.row_count = _adapt_forest_spec(spec, len(rows)), len(rows)
        spec, starts = self.spec, find_run_starts(groups)
        if not (spec.has_oob_clusters if len(starts) <= len(rows) else spec.has_oob_rows):
            spec = spec.with_cluster_bootstrap()
        x, covariates = build_residual_predictors(fit), units.leading_covariates
        if (strata := fit.dataset.fixed_effects).any():
            covariates = np.c_[covariates, strata]
        # The covariates are the features of one more column.
        features = Predictors(
            stack_columns([x.matrix[rows], covariates[rows]]),
            np.append(x.column_indices, np.full(covariates.shape[1], len(x.names))),
            x.names.append(pd.Index([None])),
            x.levels,
        )
        residuals = fit.residuals
        if not fit.likelihood_models:
            residuals = reduce_dimension(residuals, TARGET_COMPONENT_COUNT)
        targets = np.ascontiguousarray(residuals[fit.observations[rows]])
        is_tested = features.column_indices < len(x.names)
        evaluation_set = EvaluationSet(targets, np.zeros(len(rows), np.int64), is_tested)
        response = make_numeric_response(units.y.name, targets)
        forest = make_forest(features, response, starts, spec, derive_seed("trees", seed))
        identity, no_rows = np.arange(len(rows), dtype=np.uint32)[None], range(len(rows), len(rows))
        accumulator = grow_observed_forest(
            forest, identity, spec.ntrees, no_rows, workers, update_progress, evaluation_set
        ).oob_accumulator

        variance = fit.residuals.var(axis=0).sum() + getattr(units.y, "unplaced", 0) or math.inf
        importances = features.sum_by_column(accumulator.importances)[:, :-1]
        self.importances = importances[OOB_IMPORTANCE] / spec.ntrees / variance
        self.impurity = importances[IMPURITY_IMPORTANCE]
        self.impurity /= self.impurity.sum() or 1.0
        basis = fit.linear_model.basis[fit.observations[rows]]
        self.fit = compute_oob_fit(evaluation_set, accumulator, groups, variance, basis)
        predictions = np.zeros((len(fit.observations), targets.shape[1]))
        predictions[rows] = accumulator.predictions / accumulator.exposures.clip(0.5)[:, None]
        self.covariance = float((predictions[rows] * targets).sum() / len(rows) / variance)
        self.scores = _score_predictions(units, residuals, fit.average(predictions))


def _sample_rows(fit: NuisanceFit, generator: np.random.Generator) -> tuple[Int64Array, Int64Array]:
    """Return the forest's rows, and their runs of groups that the bootstrap keeps together."""
    strata, groups = fit.dataset.fixed_effects, fit.dataset.source.clusters
    has_small_strata = len(strata) < _MAX_RESAMPLED_STRATUM_SIZE * (strata.max() + 1)
    if has_small_strata and strata.max() >= 10 and is_cluster_level_response(strata, groups):
        groups = strata
    rows = np.arange(len(groups))
    if len(rows) > MAX_FOREST_ROWS:
        # Whole groups if they are small, and rows of every group otherwise.
        is_small = groups.max() >= MAX_FOREST_ROWS // 10
        draws = (
            generator.random(groups.max() + 1)[groups] if is_small else generator.random(len(rows))
        )
        rows = np.flatnonzero(draws < MAX_FOREST_ROWS / len(rows))
    rows = rows[np.argsort(groups[rows], kind="stable")]
    return rows, pd.factorize(groups[rows])[0]


def _score_predictions(
    units: FlipUnits, residuals: Float64Array, predictions: Float64Array
) -> FlippedScores:
    """Sum the scores of each column of `predictions` against its own column of `residuals`."""
    fit, parts = units.fit, []
    model: NuisanceModel
    for column in range(residuals.shape[1]):
        terms = predictions[:, [column]]
        if fit.likelihood_models:
            model = fit.likelihood_models[column]
        else:  # The linear model standardizes its residuals.
            model = fit.linear_model.fit(residuals[:, [column]])
            terms *= residuals[:, column].std()
        parts.append(compute_scores(model, model.residualize(terms), units.flip_units))
    observed, variance, contributions = (a.sum(axis=-1) for a in concatenate_scores(parts, -1))
    return FlippedScores(observed / VARIANCE_INFLATION**0.5, variance, contributions)
