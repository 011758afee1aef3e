"""One permutation test: rank the observed statistic among those of the permutations."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from kmerf.inference.full import run_full_permutation_test
from kmerf.inference.permutation_result import PermutationResult
from kmerf.inference.scores import PermutationIds
from kmerf.inference.sequential import estimate_tree_budget, run_sequential_test
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.procedure.scoring import compute_permutation_scores, open_scorer
from kmerf.procedure.settings import Settings
from kmerf.resampling.distinct_permutations import DistinctPermutationIds
from kmerf.resampling.train_test_split import TrainTestSplit
from kmerf.statistics.adaptive.statistic import (
    BayesFactorStatistic,
    combine_with_forest,
    compute_model_weights,
)
from kmerf.statistics.covariance import ForestCovariance
from kmerf.statistics.interface import ExecutionContext
from kmerf.support.arrays import Float64Array
from kmerf.support.random_streams import derive_seed


class PermutationTest:
    """The test of a prepared dataset. Construction grows the forest on the observed y."""

    def __init__(
        self,
        dataset: EncodedDataset,
        split: TrainTestSplit,
        settings: Settings,
        update_progress: Callable[[int], object] = lambda trees: None,
    ) -> None:
        self.dataset, self.settings, self.design = dataset, settings, split.design
        self.context = ExecutionContext(split, settings.seed, settings.workers, update_progress)
        self.forest_statistic = ForestCovariance(dataset, settings.forest, self.context)
        self.adaptive_statistic = (
            BayesFactorStatistic(dataset, split) if settings.adaptive else None
        )
        self.models = self.adaptive_statistic.models if self.adaptive_statistic else None
        self.forest, self.covariance = (
            self.forest_statistic.observed_forest,
            self.forest_statistic.covariance,
        )
        self.distinct_count, self.tested_row_count = (
            self.design.n_distinct_permutations,
            len(split.test_rows),
        )
        refit_method = "race" if settings.is_sequential else "permutation"
        self.method = "holdout" if split.is_holdout else refit_method

    @property
    def warning_messages(self) -> tuple[str, ...]:
        """The warnings about the statistic and the dataset."""
        return (*self.forest_statistic.warning_messages, *self.dataset.warning_messages)

    def compute_result(self, reps: int) -> PermutationResult:
        """Run the test on `reps` permutations, or on all distinct ones if there are no more."""
        self._log_bayes_factors = np.empty(0)
        self._map_ids: Callable[[PermutationIds], PermutationIds] = np.asarray
        if 1 < self.design.n_distinct_permutations <= reps + 1:
            seed = derive_seed("permutations", self.context.seed)
            self._map_ids = DistinctPermutationIds(self.design, seed)
        run_test = run_sequential_test if self.settings.is_sequential else run_full_permutation_test
        reps, ntrees = _clip_reps(reps, self.context.split), self.settings.forest.ntrees
        combine = self._combine_scores if self.adaptive_statistic else None
        with open_scorer(self.forest_statistic, self.context, self._map_ids) as scorer:
            return run_test(scorer, reps, ntrees, combine)

    def _combine_scores(self, ids: PermutationIds, zscores: Float64Array) -> Float64Array:
        """Combine forest `zscores` with the other models' Bayes factors, computed on demand."""
        new_ids = np.arange(len(self._log_bayes_factors), ids.max() + 1)
        if (statistic := self.adaptive_statistic) and len(new_ids):
            scores = compute_permutation_scores(statistic, self.context, self._map_ids(new_ids))
            self._log_bayes_factors = np.append(self._log_bayes_factors, scores)
        return combine_with_forest(self._log_bayes_factors[ids], zscores)

    def compute_reported_scores(self, result: PermutationResult) -> tuple[float, Float64Array]:
        """Return the observed statistic and the null distribution, on the reported scale."""
        scores = np.append(self.forest_statistic.observed, result.null_scores)
        if self.adaptive_statistic:
            zscores = result.null_moments.compute_zscores(scores)
            scores = self._combine_scores(np.arange(len(zscores)), zscores)
        else:
            scores /= self.forest_statistic.proximity_std
        return float(scores[0]), result.clip_null_scores(scores[1:], scores[0])

    def compute_model_weights(self, result: PermutationResult) -> pd.Series:
        """Return each alternative model's posterior weight."""
        assert self.models
        observed = self.models(self.models.units.observed_batch.resamples)[0]
        zscore = result.null_moments.compute_zscores(np.array(self.forest_statistic.observed))
        return compute_model_weights(self.models, observed, float(zscore))


def _clip_reps(reps: int, split: TrainTestSplit) -> int:
    # Test rows may have a single distinct permutation, which is then compared with itself.
    return int(min(reps, max(split.design.n_distinct_permutations - 1, 1)))


def estimate_tree_count(split: TrainTestSplit, settings: Settings) -> int:
    """Return a likely upper bound on the number of trees grown, for the progress bar."""
    ntrees, reps = settings.forest.ntrees, _clip_reps(settings.reps, split)
    budget = estimate_tree_budget(reps, ntrees) if settings.is_sequential else (reps + 1) * ntrees
    return ntrees + budget
