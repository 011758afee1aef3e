"""Data generators for the families in `tuning` and `evaluation`.

Every simulated effect is `EFFECT_ZSCORE` standard errors for an oracle test that knows its form,
at any n. The oracle has about 90% power at the 5% level, so the families differ only in the cost
of searching for the effect. A real dataset is subsampled to about the same difficulty.
"""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax

EFFECT_ZSCORE = 3.5


def _scale_signal(signal, information=1.0):
    """Center and scale `signal`, given the Fisher `information` of one row."""
    centered = np.asarray(signal, float) - np.mean(signal, axis=0)
    return EFFECT_ZSCORE * centered / np.sqrt(information * np.sum(centered**2))


def draw_mean_shift(rng, signal):
    """Return normal values whose mean is linear in `signal`, which may have several columns."""
    return _scale_signal(signal) + rng.normal(size=np.shape(signal))


def draw_heavy_tailed(rng, signal, df):
    return _scale_signal(signal, (df + 1) / (df + 3)) + rng.standard_t(df, len(signal))


def draw_heteroscedastic(rng, signal):
    """Return normal values whose log standard deviation is linear in `signal`."""
    return np.exp(_scale_signal(signal, 2)) * rng.normal(size=len(signal))


def draw_counts(rng, signal, mean, dispersion=0.0):
    """Return Poisson or negative binomial counts whose log mean is linear in `signal`."""
    rates = mean * np.exp(_scale_signal(signal, mean / (1 + dispersion * mean)))
    if dispersion:
        rates = rates * rng.gamma(1 / dispersion, dispersion, len(rates))
    return rng.poisson(rates)


def draw_binary(rng, signal, prevalence=0.5):
    """Return two classes whose log odds are linear in `signal`."""
    return rng.random(len(signal)) < expit(
        logit(prevalence) + _scale_signal(signal, prevalence * (1 - prevalence))
    )


def draw_classes(rng, signals):
    """Return one class per column of `signals`, with log odds that are linear in it."""
    count = signals.shape[1]
    probabilities = softmax(
        _scale_signal(signals - signals.mean(axis=1, keepdims=True), 1 / count), axis=1
    )
    drawn = (rng.random((len(probabilities), 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return pd.Categorical(drawn)


def draw_correlated(rng, n, p, correlation):
    """Return normal columns with an AR(1) `correlation`."""
    x = rng.normal(size=(n, p))
    for column in range(1, p):
        x[:, column] = correlation * x[:, column - 1] + np.sqrt(1 - correlation**2) * x[:, column]
    return x


def draw_factors(rng, n, levels):
    """Return one uniform categorical column for each level count in `levels`."""
    return pd.DataFrame(rng.integers(levels, size=(n, len(levels)))).astype("category")


def make_normal_family(n, p, response):
    """Make a family of independent normal columns, whose y is ``response(rng, x)``."""

    def draw(rng):
        x = rng.normal(size=(n, p))
        return x, response(rng, x)

    return draw


@cache
def _load_table(name):
    from sklearn import datasets as sklearn_datasets
    from statsmodels import datasets

    if hasattr(datasets, name):
        return getattr(datasets, name).load_pandas().data
    return getattr(sklearn_datasets, f"load_{name}")(as_frame=True).frame


def make_real_family(name, n, response, predictors, factors=()):
    """Make a family of n rows of a table from scikit-learn or statsmodels."""

    def draw(rng):
        table = _load_table(name).astype(dict.fromkeys(factors, "category"))
        rows = table.sample(n, random_state=rng).reset_index(drop=True)
        return rows[predictors], rows[response]

    return draw
