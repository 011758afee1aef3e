"""Type I error on null data. Run: python -m benchmarks.calibration"""

import sys

import numpy as np
from scipy.stats import binom

import kmerf
from benchmarks.common import format_percent, parse_arguments, print_header, print_row, run_trials
from tests.nulls import NULLS

ROW_COUNT = 30
LEVELS = (0.01, 0.05, 0.1)
# The probability that valid tests fail the run. It is Bonferroni-divided among the checks.
FAMILYWISE_ERROR_RATE = 0.001
# The published and adaptive tests run with their defaults. Exactness does not depend on these two
# values, so the other tests use smaller ones.
REDUCED_OPTIONS = {"reps": 199, "ntrees": 32}


def make_test(**options):
    return lambda **data: kmerf.independence_test(**data, **options).pvalue


TESTS = {
    "published": make_test(),
    "holdout": make_test(method="holdout", **REDUCED_OPTIONS),
    "adaptive": make_test(adaptive=True),
    "feature_test": lambda **data: kmerf.feature_test(
        **data, **REDUCED_OPTIONS
    ).pvalue_adjusted.min(),
}


def count_rejections(part, name, count):
    def run_trial(rng, seed):
        # A quarter of 30 rows would be too few to grow leaves of 5.
        n = 2 * ROW_COUNT if part == "holdout" else ROW_COUNT
        return TESTS[part](**NULLS[name](rng, n), random_state=seed, workers=1)

    pvalues = run_trials(run_trial, part + name, count)
    return [(pvalues <= level).sum() for level in LEVELS]


def report_hyppo_default(count):
    from hyppo.independence import KMERF

    print_header("hyppo's default, n = 100, p = 20", "Rejected at 5%")
    for forest, leaf in ("regressor", 1), ("regressor", 5), ("classifier", 1):

        def run_trial(rng, seed, forest=forest, leaf=leaf):
            x, y = rng.normal(size=(100, 20)), rng.normal(size=100)
            y = 1.0 * (y > 0) if forest == "classifier" else y
            return KMERF(forest, min_samples_leaf=leaf, random_state=seed).test(x, y).pvalue

        print_row(
            f"{forest}, min_samples_leaf={leaf}",
            format_percent(np.mean(run_trials(run_trial, forest, count) <= 0.05)),
        )


def main():
    options, failure_count = parse_arguments(__doc__, [*TESTS, "hyppo"], datasets=2000), 0
    if "hyppo" in options.parts:
        report_hyppo_default(options.datasets // 20)
        options.parts.remove("hyppo")
    if not options.parts:
        return
    print_header("Null", *options.parts)
    n_checks = len(NULLS) * len(options.parts) * len(LEVELS)
    pooled = {part: np.zeros(len(LEVELS)) for part in options.parts}
    for name in NULLS:
        cells = []
        for part in options.parts:
            count = options.datasets
            rejections = count_rejections(part, name, count)
            pooled[part] += np.array(rejections) / count / len(NULLS)
            exceeds_bound = (
                rejections > binom.isf(FAMILYWISE_ERROR_RATE / n_checks, count, LEVELS)
            ).any()
            failure_count += exceeds_bound
            cells.append(
                " / ".join(format_percent(k / count, 1) for k in rejections)
                + " (!)" * int(exceeds_bound)
            )
        print_row(name, *cells)
    print_row(
        "**All**",
        *(" / ".join(format_percent(rate, 1) for rate in pooled[p]) for p in options.parts),
    )
    print(f"\n{failure_count} cells exceed their binomial bound at 1%, 5% or 10%.")
    sys.exit(int(failure_count > 0))


if __name__ == "__main__":
    main()
