"""Random draws that several families share."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit


def standardize(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def draw_correlated(rng, row_count, column_count, correlation=0.4):
    """Draw standard normal columns i and j with a correlation of ``correlation ** |i - j|``."""
    indices = np.arange(column_count)
    covariance = correlation ** np.abs(indices[:, None] - indices)
    return rng.normal(size=(row_count, column_count)) @ np.linalg.cholesky(covariance).T


def add_noise(rng, signal, explained=0.5):
    """Add normal noise, so that `signal` explains the fraction `explained` of a unit variance."""
    noise = rng.normal(size=signal.shape)
    return np.sqrt(explained) * standardize(signal) + np.sqrt(1 - explained) * noise


def draw_binary(rng, log_odds):
    return (rng.random(log_odds.shape) < expit(log_odds)).astype(float)


def draw_arma(rng, row_count, autoregressive, moving_average=()):
    """Draw a stationary series with standard normal innovations, after a burn-in."""
    innovations = rng.normal(size=row_count + 200)
    return lfilter([1, *moving_average], [1, *np.negative(autoregressive)], innovations)[200:]


def draw_cluster_labels(rng, row_count, cluster_count, min_size=1):
    """Draw sorted labels of `cluster_count` clusters, whose sizes are right-skewed."""
    weights = rng.lognormal(sigma=0.8, size=cluster_count)
    extra_sizes = rng.multinomial(row_count - min_size * cluster_count, weights / weights.sum())
    return np.repeat(np.arange(cluster_count), min_size + extra_sizes)


def apply_censoring(event_time, censoring_time):
    return {"y": np.minimum(event_time, censoring_time), "event": event_time <= censoring_time}
