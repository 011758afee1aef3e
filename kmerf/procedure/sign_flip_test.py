"""One approximate test: rank the observed statistic among sign flips of its contributions."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
import pandas as pd

from kmerf.adjustment.additive import build_additive_dataset
from kmerf.adjustment.dataset import build_conditional_dataset
from kmerf.adjustment.fitting import DETERMINED_FRACTION, NuisanceFit
from kmerf.forest.training import ProgressCallback
from kmerf.inference.permutation_result import PermutationResult
from kmerf.inference.pilot import NullMoments
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.procedure.settings import Settings
from kmerf.resampling.design import MIN_CLUSTERS
from kmerf.resampling.sign_flips import draw_signs
from kmerf.statistics.adaptive.alternatives import AlternativeModels
from kmerf.statistics.adaptive.flip_units import FlipUnits
from kmerf.statistics.adaptive.statistic import (
    average_models,
    combine_with_forest,
    compute_model_weights,
)
from kmerf.statistics.residual_forest import ResidualForest
from kmerf.support.arrays import Float32Array, Float64Array
from kmerf.support.messages import DataError, format_value, join_truncated
from kmerf.support.random_streams import derive_seed

_FLIP_CHUNK_SIZE = 2000
# The type I error was measured down to this many clusters.
_MIN_RELIABLE_CLUSTERS = 10


class SignFlipDesign:
    """A dataset's nuisance fit and flip units."""

    def __init__(self, dataset: EncodedDataset, settings: Settings) -> None:
        self.cluster_count = int(dataset.clusters.max()) + 1
        if self.cluster_count < MIN_CLUSTERS:
            raise DataError(
                f"clusters must have at least {MIN_CLUSTERS} groups; got {self.cluster_count}. To "
                "test within each group, pass them as strata."
            )
        is_flexible = settings.adjustment == "flexible"
        if dataset.interactions:
            self.fit = NuisanceFit(build_additive_dataset(dataset, is_flexible), is_flexible)
        else:
            self.fit = NuisanceFit(build_conditional_dataset(dataset), is_flexible)
        self.dataset, self.seed = self.fit.dataset.source, settings.seed
        self.units = FlipUnits(self.fit, settings.seed)
        # A flip and its negation give the same two-sided statistic.
        self.distinct_count = 2.0 ** min(self.units.flip_count - 1, 1000)
        x = self.fit.dataset.predictors
        counts = np.bincount(x.column_indices, minlength=len(x.names))
        self.residual_fractions = x.sum_by_column(self.fit.residual_fractions[None])[
            0
        ] / counts.clip(1)
        self.residual_fraction = float(self.residual_fractions[counts > 0].max())

    @property
    def warning_messages(self) -> tuple[str, ...]:
        """The dataset's warnings, and any about determined columns or too few clusters."""
        messages, x = list(self.dataset.warning_messages), self.fit.dataset.predictors
        columns = np.unique(x.column_indices)
        if len(names := x.names[columns[self.residual_fractions[columns] < DETERMINED_FRACTION]]):
            messages.append(
                f"The covariates determine {join_truncated(map(format_value, names))}, which is "
                "therefore not tested."
            )
        if self.cluster_count < _MIN_RELIABLE_CLUSTERS:
            messages.append(
                f"There are only {self.cluster_count} independent rows or clusters. With fewer "
                f"than {_MIN_RELIABLE_CLUSTERS}, sign flips may not hold the type I error rate. "
                f"The p-value cannot fall below {1 / self.distinct_count:.2g}."
            )
        return tuple(messages)

    def generate_signs(self, reps: int) -> Iterator[Float32Array]:
        """Yield chunks of signs: a row of zeros for the observed data, then `reps` flips."""
        generator = np.random.default_rng(derive_seed("permutations", self.seed))
        for start in range(0, reps + 1, _FLIP_CHUNK_SIZE):
            count = min(_FLIP_CHUNK_SIZE, reps + 1 - start)
            signs = draw_signs(count, self.units.flip_count, generator)
            signs[0] *= start > 0
            yield signs


class SignFlipTest(ABC):
    """The counterpart of `PermutationTest`. A subclass defines the statistic."""

    method = "sign-flip"
    forest: ResidualForest | None = None
    models: AlternativeModels | None = None
    covariance = np.nan

    def __init__(self, design: SignFlipDesign) -> None:
        self.design, self.dataset = design, design.dataset
        self.distinct_count, self.warning_messages = design.distinct_count, design.warning_messages
        self.tested_row_count = len(design.dataset.row_indices)

    def compute_result(self, reps: int) -> PermutationResult:
        """Run the test on `reps` sign flips."""
        scores = np.concatenate(list(map(self._score, self.design.generate_signs(reps))))
        self._statistic = float(scores[0])
        is_exceedance = scores[1:] >= scores[0]
        rank = max(1 + int(is_exceedance.sum()), int(np.ceil((reps + 1) / self.distinct_count)))
        moments = NullMoments(0, 1, 0)  # The forest's scores are already z-scores.
        return PermutationResult(self.method, rank, reps + 1, scores[1:], is_exceedance, moments, 0)

    def compute_reported_scores(self, result: PermutationResult) -> tuple[float, Float64Array]:
        """Return the observed statistic and the null distribution."""
        return self._statistic, result.null_scores

    def compute_model_weights(self, result: PermutationResult) -> pd.Series:
        """Return each alternative model's posterior weight."""
        assert self.models
        assert self.forest
        observed = self.models(self.design.units.observed_batch.resamples)[0]
        return compute_model_weights(self.models, observed, self.forest.scores.observed.item())

    @abstractmethod
    def _score(self, signs: Float32Array) -> Float64Array:
        """Return the statistic for each row of `signs`."""


class ConditionalTest(SignFlipTest):
    """The test of conditional independence. Construction grows the forest."""

    forest: ResidualForest

    def __init__(
        self, design: SignFlipDesign, settings: Settings, update_progress: ProgressCallback
    ) -> None:
        super().__init__(design)
        self.forest = ResidualForest(
            design.units, settings.residual_forest, settings.seed, settings.workers, update_progress
        )
        self.covariance, self.tested_row_count = self.forest.covariance, self.forest.row_count
        if settings.adaptive:
            self.models = AlternativeModels(design.fit.dataset.predictors, design.units)

    def _score(self, signs: Float32Array) -> Float64Array:
        zscores = self.forest.scores.compute_zscores(signs)[:, 0].astype(float).round(4)
        if self.models is None:
            return zscores
        return combine_with_forest(average_models(self.models, self.models(signs)), zscores)
