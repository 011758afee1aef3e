"""Effect modification: a slope on a feature that changes with a covariate or the stratum."""

import numpy as np

from kmerf.statistics.adaptive.bayes_factors import (
    FeatureBlock,
    compute_pooled_log_bayes_factor,
    log_sum_exp,
)
from kmerf.statistics.adaptive.components import ResponseComponents, Units
from kmerf.statistics.adaptive.cross_products import ResampleBatch
from kmerf.support.arrays import Float32Array, Float64Array


class ModificationModel:
    """The products of each feature's centered linear function with each modifier."""

    def __init__(
        self, linear: Float32Array, modifiers: Float32Array, y: ResponseComponents, units: Units
    ) -> None:
        centered = units.center(units.average_rows(linear))
        products = (modifiers[:, None] * centered).reshape(-1, units.count)
        self.block, self.modifier_count = FeatureBlock(products, 1, y, units), len(modifiers)

    def compute_log_bayes_factors(self, batch: ResampleBatch) -> Float64Array:
        """Return, by resample and feature, the mean Bayes factor of one modifier and of all."""
        chi_squares, y, count = (
            self.block.compute_chi_squares(batch),
            self.block.y,
            self.modifier_count,
        )
        single = self.block.compute_log_bayes_factors(chi_squares).reshape(
            len(chi_squares), count, -1
        )
        sums = chi_squares.reshape(*chi_squares.shape[:2], count, -1).sum(axis=2)
        pooled = compute_pooled_log_bayes_factor(sums, count * y.df[:, None])
        return np.logaddexp(
            log_sum_exp(single, axis=1) - np.log(count),
            log_sum_exp(pooled + np.log(y.priors)[:, None], axis=1),
        ) - np.log(2)
