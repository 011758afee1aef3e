"""Bias and coverage of R-squared and of estimates. Run: python -m benchmarks.effect_size"""

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import kmerf
from benchmarks.common import format_percent, parse_arguments, print_header, print_row, run_trials
from tests.estimands import ESTIMANDS, estimate_effect
from tests.nulls import NULLS

# The effect size does not depend on the permutations.
FIT_ONLY_OPTIONS = {"reps": 1, "workers": 1}
SIGNALS = {
    "weak slope, 60x5": (60, 5, lambda x, noise: 0.5 * x[:, 0] + noise[:, 0]),
    "curve, 200x10": (200, 10, lambda x, noise: x[:, 0] ** 2 + noise[:, 0]),
    "nearly exact, 100x3": (100, 3, lambda x, noise: x[:, 0] + 0.1 * noise[:, 0]),
    "heavy tails, 150x5": (150, 5, lambda x, noise: x[:, 0] + noise[:, 0] * abs(noise[:, 1])),
    "two classes, 100x5": (100, 5, lambda x, noise: x[:, 0] + x[:, 1] + noise[:, 0] > 0),
    "three columns, 100x5": (100, 5, lambda x, noise: x[:, :3] + noise),
}


def report_null_bias(count):
    print_header("Null", "Mean R-squared, 50 rows", "Interval holds 0")
    for name in [name for name in NULLS if name != "n = 8"]:

        def run_trial(rng, seed, name=name):
            result = kmerf.independence_test(
                **NULLS[name](rng, 50), random_state=seed, **FIT_ONLY_OPTIONS
            )
            return result.rsquared, np.prod(result.conf_int()) <= 0

        mean, covered = run_trials(run_trial, name, count).mean(axis=0)
        print_row(name, f"{mean:z.3f}", format_percent(covered))


def compute_test_rsquared(x, y, new_x, new_y, seed):
    """Return the R-squared of scikit-learn's forest on new rows, after optimal shrinkage."""
    if y.dtype == bool:
        predicted = RandomForestClassifier(random_state=seed).fit(x, y).predict_proba(new_x)[:, 1]
    else:
        predicted = RandomForestRegressor(random_state=seed).fit(x, y).predict(new_x)
    predicted, targets = predicted - predicted.mean(axis=0), new_y - new_y.mean(axis=0)
    slope = np.clip((predicted * targets).sum() / (predicted**2).sum(), 0, 1)
    return 1 - ((targets - slope * predicted) ** 2).sum() / (targets**2).sum()


def report_coverage(count):
    print_header("Signal", "Mean R-squared", "On fresh data", "Covered")
    for name, (n, p, signal) in SIGNALS.items():

        def run_trial(rng, seed, n=n, p=p, signal=signal):
            x = rng.normal(size=(n + 3000, p))
            y = signal(x, rng.normal(size=(len(x), 3)))
            result = kmerf.independence_test(x[:n], y[:n], random_state=seed, **FIT_ONLY_OPTIONS)
            truth, (lower, upper) = (
                compute_test_rsquared(x[:n], y[:n], x[n:], y[n:], seed),
                result.conf_int(),
            )
            return result.rsquared, truth, lower <= truth <= upper

        estimate, truth, covered = run_trials(run_trial, name, count // 2).mean(axis=0)
        print_row(name, f"{estimate:.3f}", f"{truth:.3f}", format_percent(covered))


def report_partial_coverage(count):
    """Compare with the population's partial R-squared, for a step that a forest can fit exactly."""
    print_header("Rows", "Mean partial R-squared", "In the population", "Covered")

    def draw_data(rng, n):
        z = rng.normal(size=(n, 3))
        x = z[:, 0] + rng.normal(size=n) > 0
        return x, x + z.sum(axis=1) + rng.normal(size=n), z

    x, y, z = draw_data(np.random.default_rng(0), 1_000_000)
    full, reduced = (np.linalg.lstsq(np.c_[np.ones(len(y)), d], y)[1] for d in (np.c_[z, x], z))
    truth = (1 - full / reduced).item()
    for n in 100, 500:

        def run_trial(rng, seed, n=n):
            x, y, z = draw_data(rng, n)
            result = kmerf.independence_test(
                x, y, covariates=z, random_state=seed, **FIT_ONLY_OPTIONS
            )
            lower, upper = result.conf_int()
            return result.rsquared, lower <= truth <= upper

        estimate, covered = run_trials(run_trial, str(n), count).mean(axis=0)
        print_row(n, f"{estimate:.3f}", f"{truth:.3f}", format_percent(covered))


def report_estimates(count):
    print_header("Estimand", "True", "Mean estimate", "Covered", "Missing")
    for name in ESTIMANDS:

        def run_trial(rng, seed, name=name):
            row, truth = estimate_effect(name, rng)
            return truth, row.estimate, row.conf_low <= truth <= row.conf_high

        trials = run_trials(run_trial, name, 2 * count)
        is_missing = np.isnan(trials[:, 1])
        truth, estimate, covered = trials[~is_missing].mean(axis=0)
        percentages = map(format_percent, (covered, is_missing.mean()))
        print_row(name, f"{truth:.2f}", f"{estimate:z.2f}", *percentages)


PARTS = {
    "null": report_null_bias,
    "coverage": report_coverage,
    "partial": report_partial_coverage,
    "estimates": report_estimates,
}

if __name__ == "__main__":
    options = parse_arguments(__doc__, PARTS, datasets=200)
    for part in options.parts:
        PARTS[part](options.datasets)
