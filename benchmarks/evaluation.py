"""The families that evaluate power. Nothing is tuned on them, and none is in `tuning`."""

import numpy as np
import pandas as pd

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


def draw_dose_response(rng):
    dose = np.repeat([0, 1, 3, 10, 30], 6)[:, None]
    return dose, draw_mean_shift(rng, dose[:, 0] / (dose[:, 0] + 3))


def draw_seasons(rng):
    x = rng.uniform(size=(120, 3))
    return x, draw_counts(rng, np.cos(2 * np.pi * (x[:, 0] - 0.1)), mean=5)


def draw_costs(rng):
    x = rng.lognormal(0, 0.7, (80, 8))
    return x, np.exp(draw_mean_shift(rng, np.log(x[:, 0]) + 0.5 * np.log(x[:, 1])))


def draw_questionnaire(rng):
    traits = rng.normal(size=(90, 3))
    answers = np.repeat(traits, 6, axis=1) + rng.normal(size=(90, 18))
    thresholds = [-1.5, -0.5, 0.5, 1.5]
    return np.digitize(answers, thresholds), np.digitize(
        draw_mean_shift(rng, traits[:, 0]), thresholds
    )


def draw_spectra(rng):
    x = draw_correlated(rng, 50, 100, 0.95)
    return x, draw_mean_shift(rng, x[:, 30:40].mean(axis=1))


def draw_sites(rng):
    x = draw_factors(rng, 160, [8, 2, 4]).assign(a=rng.normal(size=160), b=rng.normal(size=160))
    return x, draw_binary(rng, rng.normal(size=8)[x[0].cat.codes], prevalence=0.4)


def draw_two_factors(rng):
    x = draw_factors(rng, 96, [2, 3, 2, 4, 3])
    return x, draw_mean_shift(rng, (x[0] == 1) & (x[1] == 2))


def draw_heteroscedastic_group(rng):
    x = draw_factors(rng, 140, [3, 2]).assign(**{name: rng.normal(size=140) for name in "abc"})
    return x, draw_heteroscedastic(rng, x[0] == 0)


def draw_word_counts(rng):
    x = rng.poisson(2 / np.arange(2, 62) ** 0.7, (150, 60))
    return x, draw_binary(rng, x[:, [1, 4, 7]].sum(axis=1))


def draw_small_shifts(rng):
    x, is_second = rng.normal(size=(70, 15)), np.arange(70) % 2 == 1
    x[is_second] += 2 * EFFECT_ZSCORE / np.sqrt(x.size) * rng.choice([-1, 1], 15)
    return x, is_second


def draw_shared_latent_factor(rng):
    shared = rng.normal(size=50)
    x = np.outer(shared, rng.uniform(0.5, 1.5, 12)) + rng.normal(size=(50, 12))
    return x, draw_mean_shift(rng, np.outer(shared, [1, -1, 0.5, 0.5, 0, 0]))


def draw_tissues(rng):
    programs = rng.normal(size=(45, 5))
    loadings = rng.normal(size=(5, 2000)) * (rng.random((5, 2000)) < 0.1)
    x = programs @ loadings + rng.normal(size=(45, 2000))
    return x, draw_classes(rng, np.outer(programs[:, 0], [1, 0, -1]))


def draw_claims(rng):
    x = pd.DataFrame({"age": rng.uniform(18, 80, 20_000), "value": rng.lognormal(size=20_000)})
    x["urban"], x["years"] = rng.random(20_000) < 0.6, rng.poisson(4, 20_000)
    return x, draw_counts(rng, (x["age"] - 55) ** 2, mean=0.3)


def _compute_gaussian_bump(values):
    return np.exp(-2 * (values - 0.3) ** 2)


# A family's name seeds its data.
EVALUATION_FAMILIES = {
    "dose and response, 30x1": draw_dose_response,
    "hinge, 100x7": make_normal_family(
        100, 7, lambda rng, x: draw_mean_shift(rng, x[:, 0].clip(0.3))
    ),
    "optimum, 110x4": make_normal_family(
        110, 4, lambda rng, x: draw_binary(rng, _compute_gaussian_bump(x[:, 0]))
    ),
    "synergy, 120x6": make_normal_family(
        120, 6, lambda rng, x: draw_mean_shift(rng, (1 + x[:, 0]) * (0.5 + x[:, 1]))
    ),
    "limiting factor, 60x5": make_normal_family(
        60, 5, lambda rng, x: draw_heavy_tailed(rng, x[:, :3].min(1), 4)
    ),
    "overdispersed, 90x12": make_normal_family(
        90, 12, lambda rng, x: draw_counts(rng, x[:, 0], 6, dispersion=1)
    ),
    "rare disease, 300x8": make_normal_family(
        300, 8, lambda rng, x: draw_binary(rng, x[:, :3] @ [3, 2, 1], 0.08)
    ),
    "two outcomes, 80x4": make_normal_family(
        80, 4, lambda rng, x: draw_mean_shift(rng, x[:, :2] ** [1, 2])
    ),
    "seasons, 120x3": draw_seasons,
    "costs, 80x8": draw_costs,
    "questionnaire, 90x18": draw_questionnaire,
    "spectra, 50x100": draw_spectra,
    "sites, 160x5": draw_sites,
    "two factors, 96x5": draw_two_factors,
    "noisier group, 140x5": draw_heteroscedastic_group,
    "words, 150x60": draw_word_counts,
    "small shifts, 70x15": draw_small_shifts,
    "two panels, 50x12": draw_shared_latent_factor,
    "affairs, 80x6": make_real_family(
        "fair",
        80,
        "affairs",
        ["rate_marriage", "age", "children", "religious", "educ", "occupation"],
        ["occupation"],
    ),
    "doctor's visits, 150x6": make_real_family(
        "randhie", 150, "mdvis", ["lncoins", "idp", "lpi", "physlm", "disea", "hlthf"]
    ),
    "tumours, 50x3": make_real_family(
        "breast_cancer", 50, "target", ["mean symmetry", "texture error", "smoothness error"]
    ),
    "tissues, 45x2000": draw_tissues,
    "subgroup, 5500x8": make_normal_family(
        5500, 8, lambda rng, x: draw_binary(rng, (x[:, :2] > 0.3).all(axis=1))
    ),
    "claims, 20000x4": draw_claims,
}
