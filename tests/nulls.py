"""Null data, for the tests and the calibration benchmark, which seed it by name.

Each generator returns the arguments of a test. For those in `DESIGNS`, a test that ignores the
design nearly always rejects.
"""

import numpy as np


def _make_null(draw_y, p=5, **options):
    return lambda rng, n: {"x": rng.normal(size=(n, p)), "y": draw_y(rng, n), **options}


def _draw_normal(rng, n):
    return rng.normal(size=n)


def _make_class_generator(count):
    return lambda rng, n: rng.permutation(np.arange(n) % count).astype(str)


def draw_ties(rng, n):
    return {"x": rng.integers(3, size=(n, 3)), "y": rng.permutation(np.arange(n) % 4)}


def draw_missing_and_categorical(rng, n):
    x = {"a": np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n))}
    x["b"] = rng.choice(list("uvwx"), n)
    return {"x": x, "y": rng.normal(size=n), "missing": "keep"}


def draw_strata(rng, n, size=None):
    groups = np.arange(n) // (size or n // 4)
    effects = 2 * rng.permutation(groups.max() + 1)[groups]
    # Strata differ in dispersion too, since within-stratum centering removes their means.
    stds = 0.05 ** (effects / effects.max())
    values = effects[:, None] + stds[:, None] * rng.normal(size=(n, 4))
    return {"x": values[:, 1:], "y": values[:, 0], "strata": groups}


def _draw_subjects(rng, sizes):
    subjects = np.repeat(np.arange(len(sizes)), sizes)
    traits = rng.normal(size=(len(sizes), 5))
    return subjects, traits[subjects] + 0.1 * rng.normal(size=(len(subjects), 5))


def draw_cluster_level_y(rng, n):
    subjects, x = _draw_subjects(rng, rng.integers(2, 9, n // 3))
    return {"x": x, "y": rng.permutation(np.arange(n // 3) % 2)[subjects], "clusters": subjects}


def draw_row_level_y(rng, n):
    subjects, x = _draw_subjects(rng, np.arange(n // 3) % 2 + 3)
    y = rng.normal(size=n // 3)[subjects] + 0.2 * rng.normal(size=len(subjects))
    return {"x": x, "y": y, "clusters": subjects}


def draw_clusters_in_strata(rng, n):
    subjects, x = _draw_subjects(rng, rng.integers(2, 6, n // 3))
    sites = subjects % 2
    y = rng.normal(size=n // 3)[subjects] + 3 * sites
    return {"x": x + 3 * sites[:, None], "y": y, "clusters": subjects, "strata": sites}


UNRESTRICTED = {
    "regression": _make_null(_draw_normal),
    "2 classes": _make_null(_make_class_generator(2)),
    "5 classes": _make_null(_make_class_generator(5)),
    "rare class": _make_null(lambda rng, n: rng.permutation(n) < 4),
    "Cauchy y": _make_null(lambda rng, n: rng.standard_cauchy(n)),
    "3-column y": _make_null(lambda rng, n: rng.normal(size=(n, 3))),
    "tied x and y": draw_ties,
    "gaps and categories": draw_missing_and_categorical,
    "p > n": _make_null(_draw_normal, p=80),
    "min_samples_leaf=5": _make_null(_draw_normal, min_samples_leaf=5),
    "n = 8": lambda rng, n: _make_null(_draw_normal)(rng, 8),
}
DESIGNS = {
    "strata": draw_strata,
    "pairs": lambda rng, n: draw_strata(rng, n, size=2),
    "clusters, one y each": draw_cluster_level_y,
    "clusters, varying y": draw_row_level_y,
    "clusters in strata": draw_clusters_in_strata,
}
NULLS = UNRESTRICTED | DESIGNS
