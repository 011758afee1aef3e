"""A marginal statistic for each column."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kmerf.inputs.encoding.predictors import Predictors
from kmerf.statistics.adaptive.column_models import ColumnModels
from kmerf.statistics.adaptive.components import Units, build_response_components
from kmerf.statistics.adaptive.cross_products import (
    ResampleBatch,
    estimate_seconds_per_permutation,
    generate_batches,
)
from kmerf.statistics.adaptive.effects import EffectDescriber
from kmerf.statistics.adaptive.response_units import ResponseUnits
from kmerf.support.arrays import Float64Array, PermutationIndices


class ColumnStatistic:
    """Log Bayes factors by permutation and element of `columns`."""

    def __init__(self, x: Predictors, units: Units) -> None:
        self.x, self.units = x, units
        y, compact_y = build_response_components(units)
        self.models = ColumnModels(x, y, compact_y, units)
        self.columns, self.size = self.models.columns, self.models.size

    def compute_scores(self, permutation_indices: PermutationIndices) -> Float64Array:
        """Return log Bayes factors by permutation and hypothesis."""
        assert isinstance(self.units, ResponseUnits)
        return self.score_resamples(permutation_indices[:, self.units.design.first_rows])

    def score_resamples(self, resamples: NDArray[Any]) -> Float64Array:
        """Return log Bayes factors by resample of the units and hypothesis."""
        return np.vstack(list(map(self._score_batch, generate_batches(resamples, self.size))))

    def estimate_seconds(self) -> float:
        """Return the approximate time to score one permutation."""
        return estimate_seconds_per_permutation(self.size, self.units.count)

    def _score_batch(self, batch: ResampleBatch) -> Float64Array:
        return self.models(batch)[0].astype(np.float32)

    def describe_effects(self, indices: list[int]) -> list[str]:
        """Return the `effect` labels of the hypotheses at `indices`."""
        observed = self.units.observed_batch
        describe = EffectDescriber(self.models, self.x, self.units.y, observed).describe_column
        return list(map(describe, self.columns[indices].tolist()))
