"""Data with a known effect of x, for the coverage of the estimates' intervals."""

import numpy as np
import pandas as pd
from scipy.special import expit

import kmerf

# The estimates depend on neither the forest nor the resamples.
ESTIMATE_ONLY_OPTIONS = {"reps": 1, "ntrees": 1, "workers": 1, "random_state": 0, "time": False}


def draw_confounded(rng, row_count, column_count=3):
    z = rng.normal(size=(row_count, column_count))
    return z, 0.5 * z[:, 0] + rng.normal(size=row_count), rng.normal(size=row_count)


def make_linear(rng):
    z, x, noise = draw_confounded(rng, 40)
    return {"x": x, "y": x + z.sum(axis=1) + noise, "covariates": z}, 1


def make_heteroscedastic(rng):
    z, x, noise = draw_confounded(rng, 100)
    return {"x": x, "y": x + z.sum(axis=1) + noise * abs(x), "covariates": z}, 1


def make_rare_exposure(rng):
    z, _, noise = draw_confounded(rng, 100)
    x = rng.permutation(100) < 6
    return {"x": x, "y": x + z[:, 0] + noise * (1 + 2 * x), "covariates": z}, 1


def make_curved_confounding(rng):
    z, x, noise = draw_confounded(rng, 300)
    x += z[:, 1] ** 2
    return {"x": x, "y": x + 2 * z[:, 1] ** 2 + np.sin(2 * z[:, 0]) + noise, "covariates": z}, 1


def make_pairs(rng):
    pairs, x = np.arange(30) // 2, np.arange(30) % 2 == 1
    return {
        "x": x,
        "y": x + 3 * rng.normal(size=15)[pairs] + rng.normal(size=30),
        "strata": pairs,
    }, 1


def make_cluster_level_exposure(rng):
    clusters = np.repeat(np.arange(12), rng.integers(3, 20, 12))
    x, y = clusters % 2 == 1, rng.normal(size=12)[clusters] + rng.normal(size=len(clusters))
    return {"x": x, "y": x + y, "clusters": clusters}, 1


def make_random_slopes(rng):
    z, x, noise = draw_confounded(rng, 120)
    clusters = np.arange(120) // 6
    intercepts, slopes = rng.normal(size=(2, 20))[:, clusters]
    y = intercepts + (1 + slopes) * x + z[:, 0] + noise
    return {"x": x, "y": y, "covariates": z, "clusters": clusters}, 1


def make_interaction(rng):
    z, x, noise = draw_confounded(rng, 150)
    data = pd.DataFrame({"a": x, "b": z[:, 0] > 0, "y": x * (z[:, 0] > 0) + x**2 + noise})
    return {"x": "y ~ a:b | a + b", "data": data}, 1


def make_logistic(rng):
    z, x, _ = draw_confounded(rng, 200)
    return {"x": x, "y": rng.random(200) < expit(0.7 * x + z[:, 0] - 1), "covariates": z}, 0.7


def make_small_logistic_strata(rng):
    strata, x = np.arange(240) // 4, rng.normal(size=240)
    y = rng.random(240) < expit(0.7 * x + rng.normal(size=60)[strata])
    return {"x": x, "y": y, "strata": strata}, 0.7


def draw_survival(rng, log_hazards):
    times, follow_up = rng.exponential(np.exp(-log_hazards)), rng.exponential(size=len(log_hazards))
    return {"y": np.minimum(times, follow_up), "event": times <= follow_up}


def make_cox(rng):
    z, x, _ = draw_confounded(rng, 200)
    return {"x": x, "covariates": z} | draw_survival(rng, 0.5 * x + z[:, 0]), 0.5


def make_few_events(rng):
    z, x, _ = draw_confounded(rng, 100)
    return {"x": x, "covariates": z} | draw_survival(rng, 0.5 * x + 0.5 * z[:, 0] - 1.5), 0.5


def make_clustered_cox(rng):
    clusters = np.arange(160) // 8
    x, shared = clusters % 2 == 1, rng.normal(size=20)[clusters]
    return {"x": x, "clusters": clusters} | draw_survival(rng, shared), 0


def make_two_samples(rng):
    return [rng.normal(size=40), rng.normal(1, 3, size=10)], 1


def make_four_samples(rng):
    return list(rng.normal(size=(4, 25))), 0


def make_proportions(rng):
    return [rng.random(60) < 0.1, rng.random(40) < 0.3], 0.2


ESTIMANDS = {
    "slope, 40 rows": make_linear,
    "slope, unequal variances": make_heteroscedastic,
    "6 exposed rows of 100": make_rare_exposure,
    "slope, curved confounding": make_curved_confounding,
    "15 matched pairs": make_pairs,
    "12 unequal clusters": make_cluster_level_exposure,
    "random slopes in 20 clusters": make_random_slopes,
    "interaction": make_interaction,
    "log odds ratio": make_logistic,
    "log odds ratio, strata of 4": make_small_logistic_strata,
    "log hazard ratio": make_cox,
    "log hazard ratio, 22 events": make_few_events,
    "log hazard ratio, 20 clusters": make_clustered_cox,
    "shift, unequal samples": make_two_samples,
    "largest shift of 4 samples": make_four_samples,
    "shift of a proportion": make_proportions,
}


def estimate_effect(name, rng):
    """Return the row of the table for one draw of an estimand's data, and the true value."""
    arguments, truth = ESTIMANDS[name](rng)
    if isinstance(arguments, list):
        return kmerf.ksample_features(*arguments, **ESTIMATE_ONLY_OPTIONS).iloc[0], truth
    return kmerf.term_test(**arguments, **ESTIMATE_ONLY_OPTIONS).iloc[0], truth
