"""Marginal tests of all columns, with multiple-testing corrections."""

import numpy as np
import pandas as pd

from kmerf.inference.multiple_testing import (
    compute_marginal_pvalues,
    compute_qvalues,
    compute_step_down_pvalues,
)
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.encoding.predictors import Predictors
from kmerf.procedure.dispatch import reject_formula_interactions, stratify_for_permutation
from kmerf.procedure.interaction_test import list_column_pairs, score_column_pairs
from kmerf.procedure.planning import prepare_test
from kmerf.procedure.scoring import compute_permutation_scores
from kmerf.procedure.settings import Settings
from kmerf.procedure.sign_flip_test import SignFlipDesign
from kmerf.resampling.train_test_split import make_full_split
from kmerf.statistics.adaptive.components import Units
from kmerf.statistics.adaptive.response_units import ResponseUnits
from kmerf.statistics.column_statistic import ColumnStatistic
from kmerf.statistics.interface import ExecutionContext
from kmerf.statistics.observed_forest import ObservedForest
from kmerf.statistics.residual_forest import ResidualForest
from kmerf.support.arrays import Float64Array
from kmerf.support.memory import require_memory
from kmerf.support.messages import emit_warnings
from kmerf.support.parallel import open_progress_bar

# A column with a larger p-value gets no `effect` label.
_MAX_DESCRIBED_PVALUE = 0.05
# The values reported for a constant or dropped column.
_UNTESTED = {"zscore": 0.0, "pvalue": 1.0, "pvalue_adjusted": 1.0, "qvalue": 1.0, "effect": ""}


def run_feature_tests(
    dataset: EncodedDataset, settings: Settings, interactions: bool
) -> pd.DataFrame:
    """Return `feature_test`'s table."""
    reject_formula_interactions(dataset)
    input_dataset, fractions, pairs = dataset, None, np.empty((0, 2), np.int64)
    if interactions:
        pairs = list_column_pairs(dataset.predictors, settings.reps)
    stratified = stratify_for_permutation(dataset)
    tree_count = (settings.forest if stratified else settings.residual_forest).ntrees
    with open_progress_bar(settings.progress, tree_count, " trees") as update_progress:
        if stratified:
            dataset, split = prepare_test(stratified, settings)
            emit_warnings(dataset.warning_messages)
            units = ResponseUnits(split.full_design, dataset.response)
            statistic = _build_statistic(dataset.predictors, units, settings)
            context = ExecutionContext(split, settings.seed, settings.workers, update_progress)
            importances = ObservedForest(dataset, settings.forest, context).importances
            # These scores need no trees, so no row is held out.
            context = context._replace(split=make_full_split(dataset, split.full_design))
            scores = compute_permutation_scores(statistic, context, np.arange(settings.reps + 1))
            min_pvalue = 1 / split.full_design.n_distinct_permutations
        else:
            design = SignFlipDesign(dataset, settings)
            emit_warnings(design.warning_messages)
            x, fractions = design.fit.dataset.predictors, design.residual_fractions
            statistic = _build_statistic(x, design.units, settings)
            importances = ResidualForest(
                design.units,
                settings.residual_forest,
                settings.seed,
                settings.workers,
                update_progress,
            ).importances
            signs = design.generate_signs(settings.reps)
            scores = np.vstack(list(map(statistic.score_resamples, signs)))
            min_pvalue = 1 / design.distinct_count

    n_columns, n_pairs = len(dataset.predictors.names), len(pairs)
    if n_pairs:
        pair_scores, messages = score_column_pairs(input_dataset, pairs, settings)
        emit_warnings(messages)
        # All pairs together get at most the prior weight of all columns. If the columns were
        # permuted, the maximum combines two independent null distributions, as Sidak's bound does.
        pair_scores -= np.log(max(1, n_pairs / len(statistic.columns)))
        scores = np.hstack([scores, pair_scores])
    pvalues = compute_marginal_pvalues(scores)
    tested = pd.DataFrame(
        {
            "zscore": _compute_zscores(scores),
            "pvalue": pvalues.clip(min_pvalue),
            "pvalue_adjusted": compute_step_down_pvalues(scores).clip(min_pvalue),
            "qvalue": np.maximum(compute_qvalues(scores), pvalues).clip(min_pvalue),
            "effect": "",
        }
    )
    is_described = tested.pvalue <= _MAX_DESCRIBED_PVALUE
    tested.loc[is_described, "effect"] = "interact"
    described = np.flatnonzero(is_described[: len(statistic.columns)]).tolist()
    tested.loc[described, "effect"] = statistic.describe_effects(described)
    tested.index = np.concatenate([statistic.columns, n_columns + np.arange(n_pairs)])
    untested = pd.DataFrame(_UNTESTED, np.setdiff1d(np.arange(n_columns), statistic.columns))
    table = pd.concat([tested.iloc[np.lexsort((-tested.zscore, tested.pvalue_adjusted))], untested])
    # A split belongs to one column, so a pair has no importance of its own.
    table.insert(0, "importance", np.append(importances, np.zeros(n_pairs))[table.index])
    if fractions is not None or n_pairs:  # A printed table does not show its attrs.
        table["exact"] = (table.index < n_columns) & (fractions is None)
    if fractions is not None:
        table["residual_fraction"] = np.append(fractions, np.full(n_pairs, np.nan))[table.index]
    names = dataset.predictors.names
    pair_names = pd.Index([f"{names[a]}:{names[b]}" for a, b in pairs], dtype=object)
    table.index = (names.append(pair_names) if n_pairs else names)[table.index]
    table.attrs = {"seed": settings.seed, "exact": "exact" not in table}
    return table


def _build_statistic(x: Predictors, units: Units, settings: Settings) -> ColumnStatistic:
    statistic = ColumnStatistic(x, units)
    count = len(x.names)
    purpose = f"Comparing {count:,} hypotheses over {settings.reps:,} resamples"
    require_memory(20 * settings.reps * count, purpose, "Lower reps.")
    return statistic


def _compute_zscores(scores: Float64Array) -> Float64Array:
    """Standardize the square root of the log Bayes factor, which scales like a z-score."""
    roots = np.sqrt(scores - scores.min(axis=0))
    stds = roots[1:].std(axis=0, dtype=float)
    return (roots[0] - roots[1:].mean(axis=0)) / np.where(stds > 1e-2, stds, np.inf)
