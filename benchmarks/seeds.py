"""Variation of the p-value between seeds. Run: python -m benchmarks.seeds

Each row is one data set, whose signal is scaled until its p-value is near 0.05. The sequential test
was tuned on none of these families.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtri

import kmerf
from benchmarks.common import format_percent, parse_arguments, print_header, print_row, run_trials
from benchmarks.generators import draw_correlated, draw_factors
from kmerf.api.options import parse_options
from kmerf.inputs.dataset import encode_dataset
from kmerf.procedure.planning import prepare_test
from kmerf.procedure.run import PermutationTest

BORDERLINE_PVALUES = (0.025, 0.09)
_SEARCH_STEPS, _SEARCH_SEEDS = 7, 2
_NULL_DATASETS = 10


def _make_generator(p, signal):
    def draw(rng, n):
        x = draw_correlated(rng, n, p, 0.3)
        return x, signal(x)

    return draw


def _draw_factor_signal(rng, n):
    x = draw_factors(rng, n, [4, 2, 3, 5])
    return x, x[0].cat.codes.to_numpy() % 2


def _draw_count_signal(rng, n):
    x = rng.poisson(0.7, (n, 12))
    return x, x[:, 0] + x[:, 1]


def _make_discretizer(count):
    return lambda latent: pd.qcut(latent, count, labels=False).astype(str)


# A family is (row count, generator of x and the signal, map from signal plus noise to y).
REFIT_FAMILIES = {
    "slope, 50x6": (50, _make_generator(6, lambda x: x[:, 0]), np.asarray),
    "parabola, 40x3": (40, _make_generator(3, lambda x: x[:, 0] ** 2), np.asarray),
    "interaction, 70x5": (70, _make_generator(5, lambda x: x[:, 0] * x[:, 3]), np.asarray),
    "skewed y, 45x10": (45, _make_generator(10, lambda x: x[:, :3].sum(axis=1)), np.exp),
    "categorical x, 60x4": (60, _draw_factor_signal, np.asarray),
    "counts, two classes, 80x12": (80, _draw_count_signal, _make_discretizer(2)),
    "three classes, 60x8": (
        60,
        _make_generator(8, lambda x: x[:, 0] + x[:, 4]),
        _make_discretizer(3),
    ),
    "two classes, 40x100": (40, _make_generator(100, lambda x: x[:, 0]), _make_discretizer(2)),
}
LARGE_FAMILIES = {
    "slope, 500x7": (500, _make_generator(7, lambda x: x[:, 0]), np.asarray),
    "slope, 90x200": (90, _make_generator(200, lambda x: x[:, 0]), np.asarray),
    "two classes, 90x200": (90, _make_generator(200, lambda x: x[:, 0]), _make_discretizer(2)),
    "two classes, 100x1000": (100, _make_generator(1000, lambda x: x[:, 0]), _make_discretizer(2)),
}
HOLDOUT_FAMILIES = {
    "slope, 1200x4": (1200, _make_generator(4, lambda x: x[:, 0]), np.asarray),
    "interaction, 1200x4": (1200, _make_generator(4, lambda x: x[:, 0] * x[:, 3]), np.asarray),
    "categorical x, 1200x4": (1200, _draw_factor_signal, np.asarray),
    "counts, two classes, 1200x12": (1200, _draw_count_signal, _make_discretizer(2)),
    "three classes, 1200x8": (
        1200,
        _make_generator(8, lambda x: x[:, 0] + x[:, 4]),
        _make_discretizer(3),
    ),
}
PARTS = {
    "published": (REFIT_FAMILIES, {}),
    "large": (LARGE_FAMILIES, {}),
    "adaptive": (REFIT_FAMILIES, {"adaptive": True}),
    "holdout": (HOLDOUT_FAMILIES, {"method": "holdout"}),
}


def draw_borderline_dataset(family, options, rng):
    """Draw a dataset and bisect its signal strength to p = 0.05, using only seeds from 1,000."""
    n, draw, transform = family
    while True:
        (x, signal), noise = draw(rng, n), rng.normal(size=n)
        low, high = 0.0, 16 / np.sqrt(n) / signal.std()
        for _ in range(_SEARCH_STEPS):
            y = transform((middle := (low + high) / 2) * signal + noise)
            results = [
                kmerf.independence_test(x, y, reps=299, random_state=1000 + k, workers=1, **options)
                for k in range(_SEARCH_SEEDS)
            ]
            z_error = np.mean([ndtri(min(result.pvalue, 0.5)) for result in results]) - ndtri(0.05)
            if abs(z_error) < 0.15:
                return x, y
            low, high = (middle, high) if z_error > 0 else (low, middle)


def report_seed_variation(families, options, n_seeds, n_datasets):
    rows = []
    for name, family in families.items():

        def run_trial(rng, _, family=family):
            x, y = draw_borderline_dataset(family, options, rng)
            results = [
                kmerf.independence_test(x, y, random_state=seed, workers=1, **options)
                for seed in range(n_seeds)
            ]
            pvalues = np.array([result.pvalue for result in results])
            lower, upper = np.transpose([result._account.interval for result in results])
            median = np.median(pvalues)
            return median, pvalues.std(ddof=1), np.mean((lower <= median) & (median <= upper))

        for median, std, coverage in run_trials(run_trial, name, n_datasets):
            print_row(name, f"{median:.3f}", f"{std:.3f}", format_percent(coverage))
            rows.append([median, std, coverage])
    table = np.array(rows)
    lower, upper = BORDERLINE_PVALUES
    table = table[(table[:, 0] >= lower) & (table[:, 0] <= upper)]
    median, std, coverage = table.mean(axis=0)
    label = f"**Mean of the {len(table)} with a median from {lower} to {upper}**"
    print_row(label, f"{median:.3f}", f"{std:.3f}", format_percent(coverage))
    print_row("**Largest SD of those**", "", f"{table[:, 1].max():.3f}", "")


def count_trees(x, y, **options):
    settings, data_options = parse_options(options | {"random_state": 0, "workers": 1})
    counts = []
    dataset = encode_dataset(x, y, forest=settings.forest.kind, **data_options)
    test = PermutationTest(*prepare_test(dataset, settings), settings, counts.append)
    test.compute_result(settings.reps)
    return sum(counts)


def report_tree_counts(count):
    """Report the number of trees that a call scores, averaged over the families."""
    print_header("Trees", "Noise, median", "Noise, mean", "Borderline", "Strong signal")
    for part in ("published", "adaptive"):
        families, options = PARTS[part]
        counts = []
        for name, family in families.items():

            def run_trial(rng, _, family=family, options=options):
                n, draw, transform = family
                x, signal = draw(rng, n)
                ys = [transform(noise) for noise in rng.normal(size=(_NULL_DATASETS, n))]
                ys.append(transform(signal / signal.std() + 0.3 * rng.normal(size=n)))
                cases = [*((x, y) for y in ys), draw_borderline_dataset(family, options, rng)]
                return [count_trees(*case, **options) for case in cases]

            counts.extend(run_trials(run_trial, name, count))
        null, (strong, borderline) = np.array(counts)[:, :-2], np.mean(counts, axis=0)[-2:]
        summaries = np.median(null), null.mean(), borderline, strong
        print_row(part, *(f"{round(value, -2):,.0f}" for value in summaries))


if __name__ == "__main__":
    settings = parse_arguments(__doc__, [*PARTS, "trees"], seeds=16, datasets=2)
    for part in settings.parts:
        if part == "trees":
            report_tree_counts(settings.datasets)
            continue
        print_header(part, "Median p", "SD between seeds", "Intervals that cover the median")
        report_seed_variation(*PARTS[part], settings.seeds, settings.datasets)
