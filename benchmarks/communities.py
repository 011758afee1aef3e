"""Distances as y, against vegan's adonis2. Run: python -m benchmarks.communities"""

import subprocess
import tempfile

import numpy as np
from scipy.spatial.distance import pdist, squareform

import kmerf
from benchmarks.common import (
    format_percent,
    measure_seconds,
    parse_arguments,
    print_header,
    print_row,
    run_trials,
)

REPS, SPECIES_COUNT = 99, 40


def draw_log_linear_community(rng, gradients, strength):
    """Return overdispersed counts, as proportions, whose log means are linear in `gradients`."""
    responses = strength * rng.normal(size=(gradients.shape[1], SPECIES_COUNT))
    means = np.exp(rng.normal(1.5, 1, SPECIES_COUNT) + gradients @ responses)
    counts = rng.poisson(means * rng.gamma(2, 0.5, means.shape))
    return counts / counts.sum(axis=1, keepdims=True)


def draw_unimodal_community(rng, x, strength):
    """Return proportions of species that each have an optimum near 0 in the first column."""
    optima, tolerances = rng.normal(0, 0.4, SPECIES_COUNT), rng.lognormal(0, 0.5, SPECIES_COUNT)
    fit = np.exp(-(((x[:, :1] - optima) / tolerances) ** 2) / 2)
    means = np.exp(
        rng.normal(1.5, 1, SPECIES_COUNT) + strength * rng.normal(size=SPECIES_COUNT) * fit
    )
    counts = rng.poisson(means * rng.gamma(2, 0.5, means.shape))
    return counts / counts.sum(axis=1, keepdims=True)


FAMILIES = {
    "one linear gradient of 1": (1, lambda rng, x: draw_log_linear_community(rng, x, 0.11)),
    "one linear gradient of 3": (3, lambda rng, x: draw_log_linear_community(rng, x[:, :1], 0.14)),
    "three linear gradients of 3": (3, lambda rng, x: draw_log_linear_community(rng, x, 0.08)),
    "unimodal on one of 3": (3, lambda rng, x: draw_unimodal_community(rng, x, 0.55)),
    "two linear gradients of 30": (
        30,
        lambda rng, x: draw_log_linear_community(rng, x[:, :2], 0.17),
    ),
}


def run_permanova(x, y, rng):
    """Return the overall p-value of adonis2(vegdist(y) ~ ., x), from an equivalent of its F."""
    squares = squareform(pdist(y, "braycurtis")) ** 2
    basis = np.linalg.qr(x - x.mean(axis=0))[0]
    permutations = [np.arange(len(x))] + [rng.permutation(len(x)) for _ in range(REPS)]
    explained = np.array(
        [-(squares @ basis[permutation] * basis[permutation]).sum() for permutation in permutations]
    )
    return np.mean(explained >= explained[0])


def run_kmerf(x, y, **options):
    return kmerf.independence_test(x, y, metric="braycurtis", **options).pvalue


def report_power(count):
    print_header(f"60 samples of {SPECIES_COUNT} species", "Adaptive", "PERMANOVA")
    for name, (p, draw) in FAMILIES.items():

        def run_trial(rng, seed, p=p, draw=draw):
            x = rng.normal(size=(60, p))
            y, options = draw(rng, x), {"reps": REPS, "random_state": seed, "workers": 1}
            return run_kmerf(x, y, adaptive=True, **options), run_permanova(x, y, rng)

        print_row(
            name, *map(format_percent, (run_trials(run_trial, name, count) <= 0.05).mean(axis=0))
        )


def time_adonis2(x, y):
    code = (
        "d <- read.table(commandArgs(TRUE)); x <- d[1:5]; y <- d[-(1:5)]; loadNamespace('vegan');"
        "cat('', system.time(vegan::adonis2(vegan::vegdist(y) ~ ., x, by = NULL))[[3]])"
    )
    with tempfile.NamedTemporaryFile() as file:
        np.savetxt(file.name, np.hstack([x, y]))
        run = subprocess.run(["Rscript", "-e", code, file.name], check=True, stdout=subprocess.PIPE)
    return float(run.stdout.split()[-1])


def report_speed(count):
    print_header("2,000 samples, 5 columns", "Adaptive", "Published", "adonis2")
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 5))
    run_kmerf(
        x[:50], draw_log_linear_community(rng, x[:50], 0), adaptive=True
    )  # Compile before any timing.
    for name, strength in ("noise", 0), ("a clear gradient", 0.1):
        y = draw_log_linear_community(rng, x[:, :1], strength)
        times = [
            measure_seconds(run_kmerf, x, y, adaptive=adaptive, random_state=0)
            for adaptive in (True, False)
        ]
        print_row(name, *(f"{value:.1f} s" for value in (*times, time_adonis2(x, y))))


PARTS = {"power": report_power, "speed": report_speed}

if __name__ == "__main__":
    options = parse_arguments(__doc__, PARTS, datasets=200)
    for part in options.parts:
        PARTS[part](options.datasets)
