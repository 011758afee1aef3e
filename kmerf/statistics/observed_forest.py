"""The forest fitted to the observed y, with its importances and out-of-bag fit."""

import math

import numpy as np
import pandas as pd

from kmerf.forest.engine.oob_statistics import IMPURITY_IMPORTANCE, OOB_IMPORTANCE, EvaluationSet
from kmerf.forest.interface import Forest, ForestOutput
from kmerf.forest.options import ForestSpec
from kmerf.forest.training import grow_observed_forest, make_forest
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.statistics.fit import compute_oob_fit, compute_within_stratum_variance
from kmerf.statistics.interface import ExecutionContext
from kmerf.support.random_streams import derive_seed

# Held-out rows are evaluated too, unless the targets have more elements than this.
_MAX_EVALUATED_ELEMENTS = 20_000_000


class ObservedForest:
    """Grows all trees on construction.

    Attributes
    ----------
    importances : ndarray
        By column, the fraction of y's within-stratum variance that its splits explain out of bag.
    impurity : ndarray
        By column, the fraction of the impurity decrease.
    fit : Fit
        The out-of-bag R-squared of the whole forest.
    """

    def __init__(
        self, dataset: EncodedDataset, spec: ForestSpec, context: ExecutionContext
    ) -> None:
        self.context, split = context, context.split
        self.x = split.reorder_predictors(dataset.predictors)
        self.y = dataset.response.take(split.training_response_rows)
        rows = np.arange(len(dataset.row_indices)) if split.row_order is None else split.row_order
        if len(rows) * self.y.low_rank_projection.shape[1] > _MAX_EVALUATED_ELEMENTS:
            rows = rows[: split.permutation_indices.size]
        y, strata = dataset.response.take(rows), pd.factorize(dataset.strata[rows])[0]
        evaluation_set = EvaluationSet(np.ascontiguousarray(y.low_rank_projection), strata)
        self.forest, (leaves, accumulator, _) = self._grow_forest(spec, evaluation_set)
        impurity = self.x.sum_by_column(accumulator.importances)[IMPURITY_IMPORTANCE]
        self.leaves, self.impurity = leaves[0], impurity / (impurity.sum() or 1.0)
        has_clusters = len(split.cluster_start) <= split.cluster_start[-1]
        if not (spec.has_oob_clusters if has_clusters else spec.has_oob_rows):
            _, (_, accumulator, _) = self._grow_forest(
                spec.with_cluster_bootstrap(), evaluation_set
            )
        variance = compute_within_stratum_variance(y, strata) or math.inf
        importances = self.x.sum_by_column(accumulator.importances)[OOB_IMPORTANCE]
        self.importances = importances / spec.ntrees / variance
        self.fit = compute_oob_fit(evaluation_set, accumulator, dataset.clusters[rows], variance)

    def _grow_forest(
        self, spec: ForestSpec, evaluation_set: EvaluationSet
    ) -> tuple[Forest, ForestOutput]:
        split, seed, workers, update_progress = self.context
        forest = make_forest(self.x, self.y, split.cluster_start, spec, derive_seed("trees", seed))
        indices, rows = split.permutation_indices, split.test_rows
        return forest, grow_observed_forest(
            forest, indices, spec.ntrees, rows, workers, update_progress, evaluation_set
        )
