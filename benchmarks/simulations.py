"""More families that the adaptive test is tuned on, as generators of (x, y) by name."""

from functools import partial

import numpy as np
from hyppo.tools import SIMULATIONS

ROW_COUNT = 100

HYPPO_DIMENSIONS = {
    "joint_normal": 3,
    "circle": 4,
    "ellipse": 4,
    "sin_sixteen_pi": 5,
    "square": 5,
    "diamond": 5,
    "spiral": 10,
    "sin_four_pi": 10,
    "multiplicative_noise": 10,
    "step": 20,
    "quadratic": 20,
    "w_shaped": 20,
    "fourth_root": 20,
    "two_parabolas": 20,
    "uncorrelated_bernoulli": 30,
}

# Weights, means and standard deviations, from Marron and Wand (1992).
MIXTURES = {
    "skewed": ([1, 1, 3], [0, 1 / 2, 13 / 12], [1, 2 / 3, 5 / 9]),
    "kurtotic": ([2, 1], [0, 0], [1, 1 / 10]),
    "outlier": ([1, 9], [0, 0], [1, 1 / 10]),
    "bimodal": ([1, 1], [-1, 1], [2 / 3, 2 / 3]),
    "separated bimodal": ([1, 1], [-3 / 2, 3 / 2], [1 / 2, 1 / 2]),
    "skewed bimodal": ([3, 1], [0, 3 / 2], [1, 1 / 3]),
    "trimodal": ([9, 9, 2], [-6 / 5, 6 / 5, 0], [3 / 5, 3 / 5, 1 / 4]),
    "claw": ([5, 1, 1, 1, 1, 1], [0, -1, -1 / 2, 0, 1 / 2, 1], [1] + [1 / 10] * 5),
}


def draw_from_hyppo(name, p, rng):
    np.random.seed(rng.integers(2**32))  # noqa: NPY002 (hyppo draws from the global state)
    x, y = SIMULATIONS[name](ROW_COUNT, p)
    return x, y[:, 0]


def draw_two_samples(name, rng):
    is_second = np.arange(ROW_COUNT) >= ROW_COUNT // 2
    x = rng.normal(size=(ROW_COUNT, 10 if name in MIXTURES else 30))
    if name in MIXTURES:
        weights, means, stds = map(np.array, MIXTURES[name])
        components = rng.choice(len(weights), ROW_COUNT // 2, p=weights / weights.sum())
        x[is_second, 0] = rng.normal(means[components], stds[components])
    elif name == "location":
        x[is_second] += 0.16 * rng.choice([-1, 1], 30)
    elif name == "scale":
        x[is_second] *= 1.09
    else:
        x[is_second] = 0.93 * x[is_second] + np.sqrt(1 - 0.93**2) * rng.normal(
            size=(ROW_COUNT // 2, 1)
        )
    return x, 1.0 * is_second


def draw_regression(name, rng):
    x, noise = rng.normal(size=(ROW_COUNT, 15)), rng.normal(size=ROW_COUNT)
    factor = rng.normal(size=ROW_COUNT)
    if name == "latent factor":
        return x + 0.6 * np.outer(factor, rng.normal(size=15)), np.tanh(2 * factor) + 2 * noise
    if name == "counts":
        counts = rng.poisson(np.exp(x))
        return counts, rng.poisson(1 + 0.5 * np.log1p(counts[:, :4]).sum(axis=1)) * 1.0
    y = {
        "interaction": x[:, 0] * x[:, 1] + 0.5 * noise,
        "threshold": 1.2 * (x[:, 0] > 0.8) + noise,
        "heteroscedastic": np.exp(0.5 * x[:, 0]) * noise,
        "heavy tails": x[:, 0] + rng.standard_cauchy(ROW_COUNT),
        "dense linear": 0.15 * x @ rng.choice([-1, 1], 15) + noise,
        "bump": 2 * np.exp(-2 * x[:, 0] ** 2) + noise,
        "maximum": x[:, :6].max(axis=1) + 0.8 * noise,
        "logistic": 1.0 * (x[:, 0] - x[:, 1] + 2 * rng.logistic(size=ROW_COUNT) > 0),
    }[name]
    return x, y


REGRESSION_NAMES = [
    *("interaction", "threshold", "heteroscedastic", "heavy tails", "dense linear"),
    *("bump", "maximum", "logistic", "latent factor", "counts"),
]

FAMILIES = {
    "hard": {
        f"{name} {p}": partial(draw_from_hyppo, name, p) for name, p in HYPPO_DIMENSIONS.items()
    },
    "two-sample": {
        name: partial(draw_two_samples, name)
        for name in [*MIXTURES, "location", "scale", "correlation"]
    },
    "varied": {name: partial(draw_regression, name) for name in REGRESSION_NAMES},
}
