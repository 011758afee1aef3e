"""Power and speed of the conditional test, against the F-test, Cox's test and causal-learn's KCI.

Run: python -m benchmarks.conditional.power [monotone] [nonmonotone] [speed]
"""

import multiprocessing
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.regression.linear_model import OLS

import kmerf
from benchmarks.common import measure_seconds, print_header, print_row
from benchmarks.conditional.runner import (
    Report,
    create_parser,
    format_percent,
    format_ratio,
    parse_count,
    simulate_tests,
)
from benchmarks.conditional.sampling import apply_censoring, draw_binary, draw_correlated

# Effect sizes by row count, at which the F-test or Cox's test has a power of 85% to 90%.
MONOTONE_SIZES = {
    "linear": {40: 0.72, 200: 0.29},
    "saturating": {40: 0.79, 200: 0.32},
    "convex": {40: 0.78, 200: 0.29},
    "binary_exposure": {40: 1.28, 200: 0.52},
    "skewed_noise": {40: 0.73, 200: 0.29},
    "binary_outcome": {40: 2.15, 200: 0.69},
    "censored_outcome": {40: 0.9, 200: 0.335},
}
# Minimum power, as a fraction of the peer's, by adjustment and row count.
MIN_POWER_RATIOS = {"default": {40: 0.75, 200: 0.9}, "linear": {40: 0.9, 200: 0.9}}

# Each effect's target, its term in x and the covariates z, and its size. At that size, an F-test of
# the true term (on squared residuals, for a variance) has a power of about 95% at 200 rows.
NONMONOTONE_EFFECTS = {
    "u_shape_quadratic": ("mean", lambda x, z: x**2, 0.195),
    "u_shape_valley": ("mean", lambda x, z: -np.exp(-2 * x**2), 0.7),
    "variance_increasing": ("variance", lambda x, z: np.tanh(x), 0.42),
    "variance_at_extremes": ("variance", lambda x, z: np.minimum(np.abs(x), 2), 0.345),
    "modified_by_number": ("mean", lambda x, z: x * z[:, 1], 0.26),
    "modified_by_class": ("mean", lambda x, z: x * z[:, 3], 0.28),
}


def draw_confounded(rng, row_count):
    """Return x, 4 covariates that explain 40% of its unit variance, and their linear term in y."""
    z = draw_correlated(rng, row_count, 4, 0.25)
    z[:, 3] = np.sign(z[:, 3])
    x = z @ [0.4, 0.25, -0.25, 0.35] + np.sqrt(0.6) * rng.normal(size=row_count)
    return x, z, z @ [0.6, 0.3, -0.5, 0.5]


def draw_monotone(rng, name, row_count, size):
    x, z, confounding = draw_confounded(rng, row_count)
    term, noise = x, rng.normal(size=row_count)
    match name:
        case "saturating":
            term = 1.5 * np.tanh(x)
        case "convex":
            term = np.logaddexp(0, 2 * x)
        case "binary_exposure":
            x = term = (x > 0.2).astype(float)
        case "skewed_noise":
            noise = (rng.gamma(2, size=row_count) - 2) / np.sqrt(2)
    predictor = confounding + size * term
    match name:
        case "binary_outcome":
            outcome = {"y": draw_binary(rng, predictor)}
        case "censored_outcome":
            event_time = rng.weibull(1.3, row_count) * np.exp(-predictor / 1.3)
            outcome = apply_censoring(event_time, rng.uniform(0.5, 5, row_count))
        case _:
            outcome = {"y": predictor + noise}
    return {"x": x, "covariates": z, **outcome}


def draw_nonmonotone(rng, name, row_count=200):
    target, compute_term, size = NONMONOTONE_EFFECTS[name]
    x, z, confounding = draw_confounded(rng, row_count)
    effect, noise = size * compute_term(x, z), rng.normal(size=row_count)
    y = confounding + (effect + noise if target == "mean" else np.exp(effect) * noise)
    return {"x": x, "y": y, "covariates": z}


def run_kmerf(arguments, seed, **options):
    return kmerf.independence_test(**arguments, **options, workers=1, random_state=seed).pvalue


def run_regression(arguments, seed):
    """Return the p-value of x in Cox's model (Wald) if y is censored, else the partial F-test's."""
    design = np.column_stack([arguments["x"], arguments["covariates"]])
    if "event" in arguments:
        return PHReg(arguments["y"], design, status=arguments["event"]).fit().pvalues[0]
    return OLS(arguments["y"], np.column_stack([design, np.ones(len(design))])).fit().pvalues[0]


def run_kci(arguments, seed):
    # causal-learn is optional: the part "monotone" runs without it.
    from causallearn.utils.KCI.KCI import KCI_CInd

    x, y = arguments["x"][:, None], arguments["y"][:, None]
    return KCI_CInd().compute_pvalue(x, y, arguments["covariates"])[0]


def evaluate_monotone(report, options):
    """Check each adjustment's target on the power pooled over the effects."""
    tests = {
        "peer": run_regression,
        "default": run_kmerf,
        "linear": partial(run_kmerf, adjustment="linear"),
    }

    def print_powers(label, peer_power, *powers):
        cells = [(format_percent(power), format_ratio(power, peer_power)) for power in powers]
        print_row(label, format_percent(peer_power), *cells[0], *cells[1])

    for row_count in 40, 200:
        print_header(f"Effect, n = {row_count}", "F or Cox", "Default", "Ratio", "Linear", "Ratio")
        powers = []
        for name, sizes in MONOTONE_SIZES.items():
            label = f"{name}, n = {row_count}"
            generate = partial(draw_monotone, name=name, row_count=row_count, size=sizes[row_count])
            tallies = simulate_tests(generate, list(tests.values()), label, options.datasets or 400)
            for test_name, tally in zip(tests, tallies, strict=True):
                report.record_refusals(f"{label}, {test_name}", tally)
            powers.append([tally.power for tally in tallies])
            print_powers(name, *powers[-1])
        pooled = dict(zip(tests, np.mean(powers, axis=0), strict=True))
        print_powers("pooled", *pooled.values())
        for adjustment, min_ratios in MIN_POWER_RATIOS.items():
            label = f"monotone effects, n = {row_count}, {adjustment}"
            report.check_power_ratio(
                label, pooled[adjustment], pooled["peer"], min_ratios[row_count]
            )


def evaluate_nonmonotone(report, options):
    print_header("Effect, n = 200", "KCI", "Default")
    for name in NONMONOTONE_EFFECTS:
        generate = partial(draw_nonmonotone, name=name)
        kci, default = simulate_tests(generate, [run_kci, run_kmerf], name, options.datasets or 200)
        report.record_refusals(f"{name}, KCI", kci)
        report.record_refusals(f"{name}, default", default)
        report.check_higher_power(name, default.power, kci.power)
        print_row(name, format_percent(kci.power), format_percent(default.power))


def measure_test(test, row_count, dataset_count):
    """Return the median seconds of `test` on null data sets, after an untimed warm-up call."""
    draw = partial(draw_monotone, np.random.default_rng(0), "linear", size=0)
    measure_seconds(test, draw(200), 0)
    return statistics.median(
        measure_seconds(test, draw(row_count), seed) for seed in range(dataset_count)
    )


def measure_growth(row_count):
    """Return the seconds of a default test, and the peak resident gigabytes of this process."""
    seconds = measure_test(run_kmerf, row_count, 1)
    unit_bytes = 1 if sys.platform == "darwin" else 1024
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit_bytes / 1e9


def run_term_test(row_count, term_count, seed=0):
    rng = np.random.default_rng(seed)
    x = draw_correlated(rng, row_count, term_count, 0.3)
    y = 0.5 * x[:, 0] + np.abs(x[:, 2]) + rng.normal(size=row_count)
    return kmerf.term_test(x, y, workers=1, random_state=seed)


def evaluate_kci_speed(report):
    seconds, kci_seconds = measure_test(run_kmerf, 2000, 5), measure_test(run_kci, 2000, 1)
    speedup = kci_seconds / seconds
    print_header("Rows", "Default, seconds", "KCI, seconds", "Speedup")
    print_row(2000, f"{seconds:.3f}", f"{kci_seconds:.1f}", f"{speedup:.1f}")
    report.check_target(speedup >= 30, f"speedup over KCI {speedup:.1f}, target at least 30")


def evaluate_growth(report, max_row_count):
    """Count growth as linear if 10 times the rows take at most 15 times the time and memory."""
    print_header("Rows", "Seconds", "Microseconds per row", "Peak GB")
    measurements = []
    # A process for each row count, so that peak memory does not carry over.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for row_count in max_row_count // 100, max_row_count // 10, max_row_count:
            seconds, gigabytes = pool.submit(measure_growth, row_count).result()
            measurements.append((seconds, gigabytes))
            microseconds = 1e6 * seconds / row_count
            print_row(f"{row_count:,}", f"{seconds:.1f}", f"{microseconds:.0f}", f"{gigabytes:.2f}")
    factors = np.divide(measurements[-1], measurements[-2])
    for quantity, factor in zip(("time", "peak memory"), factors, strict=True):
        report.check_target(
            factor <= 15, f"{quantity} grew {factor:.1f}-fold for 10 times the rows, target 15"
        )


def evaluate_term_speed(report):
    print_header("term_test", "Seconds")
    measure_seconds(run_term_test, 300, 4)
    seconds = {}
    for term_count in 4, 40:
        seconds[term_count] = statistics.median(
            measure_seconds(run_term_test, 300, term_count, seed) for seed in range(3)
        )
        print_row(f"300 rows, {term_count} terms", f"{seconds[term_count]:.2f}")
    ratio = seconds[40] / seconds[4]
    print_row("ratio", f"{ratio:.1f}")
    report.check_target(ratio <= 15, f"term_test's time ratio {ratio:.1f}, target at most 15")

    start = time.perf_counter()
    try:
        is_refused = run_term_test(30, 60)["pvalue"].isna().all()
    except ValueError:
        is_refused = True
    elapsed = time.perf_counter() - start
    print_row(f"30 rows, 60 terms: {'refused' if is_refused else 'not refused'}", f"{elapsed:.2f}")
    report.check_target(
        is_refused and elapsed <= 1, "term_test did not refuse 60 terms on 30 rows within 1 second"
    )


def evaluate_speed(report, options):
    """Time kmerf and KCI on one thread each."""
    # Growth is first: on Linux a child's peak memory starts at its parent's, which KCI raises.
    evaluate_growth(report, options.max_rows)
    evaluate_kci_speed(report)
    evaluate_term_speed(report)


PARTS = {
    "monotone": evaluate_monotone,
    "nonmonotone": evaluate_nonmonotone,
    "speed": evaluate_speed,
}


def main():
    parser = create_parser(__doc__, PARTS)
    parser.add_argument(
        "--max-rows", type=parse_count, default=1_000_000, help="the largest row count of speed"
    )
    options, report = parser.parse_args(), Report()
    for name in options.names:
        PARTS[name](report, options)
    report.print_and_exit()


if __name__ == "__main__":
    main()
