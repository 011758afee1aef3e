"""Corrections of a family of p-values for multiple testing."""

import numpy as np
from numpy.typing import ArrayLike

from kmerf.support.arrays import Float64Array


def adjust_holm(pvalues: ArrayLike) -> Float64Array:
    """Return Holm's adjusted p-values.

    statsmodels' version runs the garbage collector, which takes longer than a small test.
    """
    values = np.asarray(pvalues, float)
    order, adjusted = np.argsort(values), np.empty(len(values))
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return adjusted.clip(max=1)


def adjust_benjamini_hochberg(pvalues: ArrayLike) -> Float64Array:
    """Return Benjamini and Hochberg's adjusted p-values."""
    from scipy.stats import false_discovery_control

    return np.atleast_1d(false_discovery_control(pvalues))
