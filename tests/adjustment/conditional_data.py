"""Simulated data and accessors that the tests of the adjustment share."""

import numpy as np
import pytest

from kmerf.adjustment.dataset import build_conditional_dataset
from kmerf.adjustment.fitting import NuisanceFit
from kmerf.inputs.dataset import encode_dataset

# Strict, so that an improved selection fails the test until its mark is removed.
KNOWN_SELECTION_ERROR = pytest.mark.xfail(
    reason="the selected nuisance basis loses signal", raises=AssertionError, strict=True
)


def fit_nuisance(x, y, **data_options):
    dataset = encode_dataset(x, y, "auto", **data_options)
    return NuisanceFit(build_conditional_dataset(dataset), is_flexible=True)


def draw_confounded(rng, row_count=150):
    """Return x and y that are independent given the third value, two covariates."""
    covariates = rng.normal(size=(row_count, 2))
    confounder = np.sin(2 * covariates[:, :1]) + covariates[:, :1] * covariates[:, 1:]
    values = confounder + rng.normal(size=(row_count, 3)) / 2
    return values[:, :2], values[:, 2], covariates


def draw_censored(rng, log_hazards, log_follow_up=0.0):
    """Return exponential times and their event indicators."""
    times, limits = rng.exponential(size=(2, len(log_hazards)))
    times, limits = times / np.exp(log_hazards), 2 * limits * np.exp(log_follow_up)
    return np.minimum(times, limits), times <= limits
