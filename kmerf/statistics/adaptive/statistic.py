"""The adaptive statistic: a model-averaged Bayes factor, with the forest as one more model."""

import numpy as np
import pandas as pd

from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.resampling.train_test_split import TrainTestSplit
from kmerf.statistics.adaptive.alternatives import MODEL_PRIORS, AlternativeModels
from kmerf.statistics.adaptive.bayes_factors import compute_one_sided_log_bayes_factor, log_sum_exp
from kmerf.statistics.adaptive.cross_products import estimate_seconds_per_permutation
from kmerf.statistics.adaptive.response_units import ResponseUnits
from kmerf.support.arrays import Float64Array, PermutationIndices

FOREST_MODEL = "the forest (the published test)"
_FOREST_PRIOR = 0.12
# Forest scores have about the skewness of a chi-square with these degrees of freedom.
_FOREST_DF = 20
# Log Bayes factors are rounded so that float32 error cannot break a tie.
_DECIMALS = 3


class BayesFactorStatistic:
    """The log Bayes factor averaged over all alternative models except the forest.

    Under a holdout split only the test rows are permuted. The training rows keep their y, and so
    act as a prior that is the same for every permutation.
    """

    def __init__(self, dataset: EncodedDataset, split: TrainTestSplit) -> None:
        units = ResponseUnits(split.full_design, dataset.response)
        self.split, self.models = split, AlternativeModels(dataset.predictors, units)

    def compute_scores(self, permutation_indices: PermutationIndices) -> Float64Array:
        """Return the log Bayes factor of each permutation."""
        permutations = self.split.expand_permutations(permutation_indices)
        return average_models(self.models, self.models(permutations))

    def estimate_seconds(self) -> float:
        """Return the approximate time to score one permutation."""
        return estimate_seconds_per_permutation(self.models.size, self.models.units.count)


def _compute_log_priors(models: AlternativeModels) -> Float64Array:
    priors = np.array([MODEL_PRIORS[name] for name in models.names])
    return np.log((1 - _FOREST_PRIOR) * priors / priors.sum())


def average_models(models: AlternativeModels, log_bayes_factors: Float64Array) -> Float64Array:
    """Return each resample's log Bayes factor, from those of `models`."""
    return log_sum_exp(log_bayes_factors + _compute_log_priors(models), axis=1).round(_DECIMALS)


def compute_model_weights(
    models: AlternativeModels, observed: Float64Array, forest_zscore: float
) -> pd.Series:
    """Return each model's posterior weight on the observed data: the result's `views`."""
    weighted = observed + _compute_log_priors(models)
    weighted = np.append(weighted, _score_forest(np.array(forest_zscore)))
    weights = np.exp(weighted - log_sum_exp(weighted, axis=0))
    return pd.Series(weights, [*models.names, FOREST_MODEL], name="share")


def compute_forest_weight(model_weights: pd.Series) -> float:
    """Return the fraction of the forest's Monte Carlo error that the pooled statistic inherits.

    The forest's weight also varies with the seed, hence the square root and the lower bound.
    """
    return float(max(model_weights[FOREST_MODEL], _FOREST_PRIOR) ** 0.5)


def _score_forest(zscores: Float64Array) -> Float64Array:
    return np.log(_FOREST_PRIOR) + compute_one_sided_log_bayes_factor(zscores, _FOREST_DF)


def combine_with_forest(log_bayes_factors: Float64Array, zscores: Float64Array) -> Float64Array:
    """Add the forest model to `log_bayes_factors`. The result is nondecreasing in `zscores`."""
    return np.logaddexp(log_bayes_factors, _score_forest(zscores))
