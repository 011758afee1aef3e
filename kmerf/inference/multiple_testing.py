"""Multiple testing, on scores of shape (permutations, hypotheses). Row 0 is the observed data."""

import numpy as np

from kmerf.support.arrays import Float64Array

# Log Bayes factors are computed in float32, whose rounding error must not break a tie.
_FLOAT32_TIE_TOLERANCE = 1e-4


def _compute_thresholds(scores: Float64Array) -> Float64Array:
    """Return the score at which a permutation counts as an exceedance, for each hypothesis."""
    return scores[0] - _FLOAT32_TIE_TOLERANCE * np.maximum(np.abs(scores[0]), 1)


def compute_marginal_pvalues(scores: Float64Array) -> Float64Array:
    """Return the unadjusted permutation p-value of each hypothesis."""
    return (scores >= _compute_thresholds(scores)).mean(axis=0)


def compute_step_down_pvalues(scores: Float64Array) -> Float64Array:
    """Return Westfall and Young's step-down max-T adjusted p-values."""
    order = np.argsort(scores[0], kind="stable")
    running_maxima = np.maximum.accumulate(scores[:, order], axis=1)
    pvalues = (running_maxima >= _compute_thresholds(scores)[order]).mean(axis=0)
    pvalues[order[::-1]] = np.maximum.accumulate(pvalues[::-1])
    return pvalues


def compute_qvalues(scores: Float64Array) -> Float64Array:
    """Return the minimum estimated false discovery rate at which each hypothesis is rejected.

    Null scores are pooled over hypotheses, so a single discovery among any number of them can reach
    ``1 / len(scores)``.
    """
    order = np.argsort(scores[0], kind="stable")
    thresholds = _compute_thresholds(scores)[order]
    null_counts = scores.size - np.searchsorted(np.sort(scores, axis=None), thresholds)
    discovery_counts = len(order) - np.searchsorted(scores[0, order], thresholds)
    qvalues = np.empty(len(order))
    qvalues[order] = np.minimum.accumulate(null_counts / len(scores) / discovery_counts)
    return qvalues.clip(max=1)
