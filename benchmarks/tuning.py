"""The families that the adaptive test is tuned on. `evaluation` has the test set."""

import numpy as np

from benchmarks.generators import (
    EFFECT_ZSCORE,
    draw_binary,
    draw_classes,
    draw_correlated,
    draw_counts,
    draw_factors,
    draw_heavy_tailed,
    draw_heteroscedastic,
    draw_mean_shift,
    make_normal_family,
    make_real_family,
)


def draw_dense_and_correlated(rng):
    x = draw_correlated(rng, 80, 20, 0.5)
    return x, draw_mean_shift(rng, x @ rng.normal(0.5, 1, 20))


def draw_one_factor(rng):
    x = draw_factors(rng, 120, [4, 2, 3, 3, 6, 2])
    return x, draw_mean_shift(rng, np.array([0, 1, 0.3, -1])[x[0].cat.codes])


def draw_slope_in_one_group(rng):
    x = draw_factors(rng, 150, [2, 3]).assign(**{name: rng.normal(size=150) for name in "abc"})
    return x, draw_mean_shift(rng, x["a"] * (x[0] == 1))


def draw_abundances(rng):
    depth = rng.lognormal(0, 0.3, (60, 1))
    x = rng.poisson(depth * rng.lognormal(0, 1, 40) * rng.gamma(0.7, 4, (60, 40)))
    return x, draw_binary(rng, np.log1p(x[:, :2]).sum(axis=1))


def draw_gene_module(rng):
    x, activity = rng.normal(size=(40, 2000)), rng.normal(size=40)
    x[:, :150] += np.outer(activity, rng.choice([-1, 1], 150))
    return x, draw_binary(rng, activity)


def draw_class_dispersion(rng):
    x, is_second = rng.normal(size=(100, 12)), np.arange(100) % 2 == 1
    x[is_second] *= np.exp(EFFECT_ZSCORE * np.sqrt(2 / x.size))
    return x, is_second


def draw_genotypes(rng):
    x = rng.binomial(2, rng.uniform(0.15, 0.5, 25), (200, 25))
    return x, draw_mean_shift(rng, x[:, 0] + 0.7 * x[:, 1])


def draw_rare_exposure(rng):
    x = np.column_stack([rng.random((20_000, 3)) < [0.05, 0.3, 0.5], rng.normal(size=(20_000, 2))])
    return x, draw_binary(rng, x[:, 0], prevalence=0.2)


# A family's name seeds its data.
TUNING_FAMILIES = {
    "slope, 30x1": make_normal_family(30, 1, lambda rng, x: draw_mean_shift(rng, x[:, 0])),
    "slope, 100x10": make_normal_family(100, 10, lambda rng, x: draw_mean_shift(rng, x[:, 0])),
    "parabola, 80x5": make_normal_family(80, 5, lambda rng, x: draw_mean_shift(rng, x[:, 0] ** 2)),
    "threshold, 120x8": make_normal_family(
        120, 8, lambda rng, x: draw_mean_shift(rng, x[:, 0] > 0.7)
    ),
    "wave, 150x2": make_normal_family(
        150, 2, lambda rng, x: draw_mean_shift(rng, np.sin(2.5 * x[:, 0]))
    ),
    "product, 100x5": make_normal_family(
        100, 5, lambda rng, x: draw_mean_shift(rng, x[:, 0] * x[:, 1])
    ),
    "spread, 100x6": make_normal_family(100, 6, lambda rng, x: draw_heteroscedastic(rng, x[:, 0])),
    "heavy tails, 60x6": make_normal_family(
        60, 6, lambda rng, x: draw_heavy_tailed(rng, x[:, 0] + x[:, 1], 2)
    ),
    "Poisson, 70x4": make_normal_family(
        70, 4, lambda rng, x: draw_counts(rng, x[:, 0] - x[:, 1], mean=2)
    ),
    "three classes, 90x6": make_normal_family(
        90, 6, lambda rng, x: draw_classes(rng, x[:, :3] * [1, 1, 0])
    ),
    "three outcomes, 60x5": make_normal_family(
        60, 5, lambda rng, x: draw_mean_shift(rng, x[:, [0, 0, 0]])
    ),
    "dense and correlated, 80x20": draw_dense_and_correlated,
    "one category, 120x6": draw_one_factor,
    "slope in one group, 150x5": draw_slope_in_one_group,
    "abundances, 60x40": draw_abundances,
    "wider in one class, 100x12": draw_class_dispersion,
    "genotypes, 200x25": draw_genotypes,
    "diabetes, 45x4": make_real_family("diabetes", 45, "target", ["age", "sex", "s1", "s6"]),
    "votes, 120x5": make_real_family(
        "anes96", 120, "vote", ["popul", "TVnews", "age", "educ", "income"]
    ),
    "cars and trains, 80x3": make_real_family(
        "modechoice", 80, "mode", ["gc", "hinc", "psize"], ["mode"]
    ),
    "gene module, 40x2000": draw_gene_module,
    "additive, 6000x6": make_normal_family(
        6000, 6, lambda rng, x: draw_mean_shift(rng, x[:, 0] + abs(x[:, 1]))
    ),
    "rare exposure, 20000x5": draw_rare_exposure,
}
