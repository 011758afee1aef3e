"""Power at the 5% level. Run: python -m benchmarks.power"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

import kmerf
from benchmarks.common import format_percent, parse_arguments, print_header, print_row, run_trials
from benchmarks.evaluation import EVALUATION_FAMILIES
from benchmarks.peer_comparison import TESTS, compare_with_peers, plot_powers
from benchmarks.simulations import FAMILIES
from benchmarks.tuning import TUNING_FAMILIES


def compute_pvalue(x, y, seed, **options):
    return kmerf.independence_test(x, y, random_state=seed, workers=1, **options).pvalue


def report_sequential_power(count):
    """Compare the sequential and full tests on the same data, permutations and trees."""

    def discretize(x):
        return np.digitize(x, [-0.43, 0.43])

    signals = {
        "noise, 30x4": lambda x, noise: noise,
        "linear, 30x4": lambda x, noise: 0.6 * x[:, 0] + noise,
        "quadratic, 30x4": lambda x, noise: 0.6 * x[:, 0] ** 2 + noise,
        "two classes, 30x4": lambda x, noise: 0.8 * x[:, 0] + noise > 0,
        "two classes, 50x200": lambda x, noise: 1.3 * x[:, 0] + noise > 0,
        "interaction, 50x4": lambda x, noise: x[:, 0] * x[:, 1] + noise,
        "interaction, 50x15": lambda x, noise: 4 * x[:, 0] * x[:, 1] + noise,
        "interaction of three, 60x3": lambda x, noise: 1.5 * x.prod(axis=1) + noise,
        "interaction in two classes, 60x4": lambda x, noise: 2.5 * x[:, 0] * x[:, 1] + noise > 0,
        "categorical x, 40x4": lambda x, noise: 1.3 * (discretize(x[:, 0]) == 1) + noise,
        "categorical interaction, 50x3": (
            lambda x, noise: 1.4 * (discretize(x[:, 0]) == discretize(x[:, 1])) + noise
        ),
    }
    print_header(
        "y and n x p", "Race", "Textbook", "Race alone", "Textbook alone", "Rank correlation"
    )
    for name, signal in signals.items():
        n, p = map(int, name.split()[-1].split("x"))

        def run_trial(rng, seed, name=name, signal=signal, n=n, p=p):
            x = rng.normal(size=(n, p))
            y = signal(x, rng.normal(size=n))
            x = pd.DataFrame(discretize(x)).astype("category") if "categorical" in name else x
            return [
                compute_pvalue(x, y, seed, method=method, reps=99)
                for method in ("race", "permutation")
            ]

        pvalues = run_trials(run_trial, name, count // 3)
        sequential, full = pvalues.T <= 0.05
        rates = np.mean([sequential, full, sequential & ~full, full & ~sequential], axis=1)
        print_row(name, *map(format_percent, rates), f"{spearmanr(*pvalues.T).statistic:.2f}")


def report_holdout_power(count):
    """Compare training fractions with refitting, at the size where "auto" starts to hold out."""
    fractions = (1 / 4, 1 / 3, 1 / 2, 2 / 3)
    signals = {
        "linear": lambda x, noise: 0.16 * x[:, 0] + noise,
        "interaction": lambda x, noise: 0.25 * x[:, 0] * x[:, 1] + noise,
        "two classes": lambda x, noise: 0.2 * x[:, 0] + noise > 0,
    }
    print_header(
        "y", "Race", *(f"Holdout, {format_percent(fraction)}% training" for fraction in fractions)
    )
    for name, signal in signals.items():

        def run_trial(rng, seed, signal=signal):
            x, options = rng.normal(size=(1000, 5)), {"reps": 39, "ntrees": 128}
            y, pvalues = signal(x, rng.normal(size=1000)), []
            for fraction in fractions:
                kmerf.resampling.train_test_split.TRAINING_FRACTION = fraction
                pvalues.append(compute_pvalue(x, y, seed, method="holdout", **options))
            return [compute_pvalue(x, y, seed, method="race", **options), *pvalues]

        print_row(
            name,
            *map(format_percent, (run_trials(run_trial, name, count // 2) <= 0.05).mean(axis=0)),
        )


def report_feature_selection(count):
    """Select 3 signal columns among 200, one of which is a null factor of 50 levels."""

    def run_trial(rng, seed):
        x = pd.DataFrame(rng.normal(size=(200, 200)))
        x[199] = pd.Categorical(rng.integers(50, size=200))
        y = x[0] + x[1] + x[2] + rng.normal(size=200)
        # The trees affect only the importances.
        table = kmerf.feature_test(x, y, reps=199, ntrees=1, random_state=seed, workers=1)
        selected = set(table.index[table.pvalue_adjusted <= 0.05])
        return {0, 1, 2} <= selected, bool(selected - {0, 1, 2}), 199 in selected

    print_header("All three found", "Any noise column found", "The category found")
    print_row(
        *(
            format_percent(fraction, 1)
            for fraction in run_trials(run_trial, "features", count).mean(axis=0)
        )
    )


PARTS = {
    "race": report_sequential_power,
    "holdout": report_holdout_power,
    "features": report_feature_selection,
}
FAMILY_SETS = {"tuning": TUNING_FAMILIES, "evaluation": EVALUATION_FAMILIES, **FAMILIES}
FLAGS = {
    "tests": {"nargs": "*", "choices": TESTS, "default": TESTS, "help": "the columns to run"},
    "baseline": {"type": Path, "help": "a saved table from which to take the other columns"},
}

if __name__ == "__main__":
    options = parse_arguments(__doc__, PARTS | FAMILY_SETS, FLAGS, datasets=300)
    for part in options.parts:
        if part in FAMILY_SETS:
            table = compare_with_peers(
                FAMILY_SETS[part], options.datasets, options.tests, options.baseline
            )
            if part == "evaluation" and list(table) == TESTS:
                plot_powers(table, Path(__file__).parents[1] / "docs" / "power.png")
        else:
            PARTS[part](options.datasets)
