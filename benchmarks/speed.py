"""Time against hyppo, scikit-learn and ranger. Run: python -m benchmarks.speed"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from hyppo.independence import KMERF as HyppoKMERF
from joblib import Parallel, delayed
from scipy.stats import gmean
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import kmerf
from benchmarks.common import measure_seconds, parse_arguments, print_header, print_row
from benchmarks.seeds import BORDERLINE_PVALUES
from kmerf.forest.options import ForestSpec
from kmerf.forest.training import grow_observed_forest, make_forest
from kmerf.inputs.dataset import encode_dataset

SHAPES = [(100, 1), (100, 10), (100, 100), (100, 1000), (1000, 10), (1000, 100)]
KINDS = ["regression", "2 classes", "5 classes", "10-column y", "mostly zeros", "categorical x"]
COLUMNS = [f"{n}x{p}" for n, p in SHAPES]
STRONG_SIGNAL = 3.0
ADAPTIVE = partial(kmerf.independence_test, adaptive=True)
# hyppo's exact test is timed on this many trees a forest, and one forest for each worker.
HYPPO_TREES = 100
BISECTION_STEPS = 6


def draw_dataset(kind, n, p, strength, seed=0):
    """Return x, y, and a numeric encoding of x for the other libraries."""
    rng = np.random.default_rng([n, p, seed])
    x = rng.normal(size=(n, p))
    if kind == "mostly zeros":
        x = rng.poisson(3, (n, p)) * (x > 1.0)
    if kind == "categorical x":
        x = np.digitize(x, [-0.43, 0.43])
    signal = ((x[:, 0] - x[:, 0].mean()) / x[:, 0].std())[:, None]
    y = (strength * signal + rng.normal(size=(n, 10 if kind == "10-column y" else 1))).squeeze()
    if "classes" in kind:
        y = pd.qcut(y, int(kind[0]), labels=False)
    if kind == "categorical x":
        x = pd.DataFrame(x).astype("category")
        return x, y, pd.get_dummies(x).to_numpy(float)
    return x, y, x.astype(float)


def get_forest_kind(kind):
    return "classifier" if "classes" in kind else "regressor"


def run_kmerf(kind, x, y, **options):
    options = {"forest": get_forest_kind(kind), "workers": 2, "random_state": 0} | options
    return kmerf.independence_test(x, y, **options)


def time_kmerf(kind, n, p, strength, count=1):
    """Return the mean time of the default test over `count` datasets."""
    datasets = (draw_dataset(kind, n, p, strength, seed)[:2] for seed in range(count))
    return np.mean([measure_seconds(run_kmerf, kind, x, y) for x, y in datasets])


def time_hyppo_forest(kind, x, y, ntrees=500):
    """Time one hyppo forest: the cost of one permutation, and of hyppo's default test."""
    warnings.simplefilter("ignore")
    y = 1.0 * y.reshape(len(y), -1)
    HyppoKMERF(get_forest_kind(kind), 1).statistic(x, y)  # hyppo compiles on its first call.
    return measure_seconds(HyppoKMERF(get_forest_kind(kind), ntrees).statistic, x, y)


def time_borderline_call(kind, n, p):
    """Return the seconds and p-value of the first default call whose p-value is borderline.

    The signal strength is bisected, on one dataset after another.
    """
    for seed in itertools.count():
        low, high = 0.0, 16 / np.sqrt(n)
        for _ in range(BISECTION_STEPS):
            x, y, _ = draw_dataset(kind, n, p, middle := (low + high) / 2, seed)
            start = time.perf_counter()
            pvalue = run_kmerf(kind, x, y).pvalue
            if BORDERLINE_PVALUES[0] <= pvalue <= BORDERLINE_PVALUES[1]:
                return time.perf_counter() - start, pvalue
            low, high = (middle, high) if pvalue > BORDERLINE_PVALUES[1] else (low, middle)


def report_exact_speedup(options, shapes=SHAPES):
    """Report the speedup over hyppo's exact test, and the time on null data over its default's."""
    print_header(
        "Data", "n x p", "Noise", "Borderline", "Strong signal", "Borderline p", "Noise / default"
    )
    speedups, null_ratios = [], []
    with Parallel(2) as parallel:
        for kind, (n, p) in itertools.product(options.kinds, shapes):
            _, y, numeric_x = draw_dataset(kind, n, p, 0)
            trees = HYPPO_TREES if n * p > 10_000 else 500
            pair = parallel(delayed(time_hyppo_forest)(kind, numeric_x, y, trees) for _ in range(2))
            forest_seconds = np.mean(pair) * 500 / trees
            null_seconds = time_kmerf(kind, n, p, 0, options.datasets)
            borderline_seconds, pvalue = time_borderline_call(kind, n, p)
            times = null_seconds, borderline_seconds, time_kmerf(kind, n, p, STRONG_SIGNAL)
            speedups.append(forest_seconds * 1001 / 2 / np.array(times))
            null_ratios.append(null_seconds / forest_seconds)
            cells = format_speedups(speedups[-1])
            print_row(kind, f"{n}x{p}", *cells, f"{pvalue:.3f}", f"{null_ratios[-1]:.2f}")
    means, worst = format_speedups(gmean(speedups)), format_speedups(np.min(speedups, axis=0))
    print_row("**geometric mean**", "", *means, "", f"{gmean(null_ratios):.2f}")
    print_row("**worst**", "", *worst, "", f"{max(null_ratios):.2f}")


def format_speedups(speedups):
    return [f"{float(f'{speedup:.2g}'):,.0f}" for speedup in speedups]


def report_default_times(options):
    """Time the default regression tests of hyppo and kmerf."""
    print_header("n x p", "hyppo's default", "Ours: noise", "Ours: strong signal")
    times = []
    for n, p in [*SHAPES, (300, 30), (40, 300), (3000, 5)]:
        x, y, _ = draw_dataset("regression", n, p, 0)
        peer_seconds = measure_seconds(HyppoKMERF().test, x, y)
        null_seconds = time_kmerf("", n, p, 0, options.datasets)
        times.append([peer_seconds, null_seconds, time_kmerf("", n, p, STRONG_SIGNAL)])
        print_row(f"{n}x{p}", *(f"{value:.2g}" for value in times[-1]))
    plot_times(np.array(times[: len(SHAPES)]))


def plot_times(times):
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(1, 2, figsize=(8, 3.2), sharey=True, layout="constrained")
    shapes = np.array(SHAPES)
    labels = ["hyppo's default (not valid)", "kmerf, noise", "kmerf, strong signal"]
    for ax, fixed, value, name in zip(
        axes, (0, 1), (100, 10), ("Columns, p", "Rows, n"), strict=True
    ):
        mask = shapes[:, fixed] == value
        ax.loglog(shapes[mask, 1 - fixed], times[mask], "o-", label=labels)
        ax.set(xlabel=name, title=f"{'np'[fixed]} = {value}")
    axes[0].set_ylabel("Seconds")
    axes[0].legend(frameon=False)
    figure.savefig(Path(__file__).parents[1] / "docs" / "times.png", dpi=110)


def fit_kmerf_forest(kind, x, y, ntrees):
    dataset = encode_dataset(x, y, get_forest_kind(kind))
    rows, spec = np.arange(len(y) + 1, dtype=np.uint32), ForestSpec("auto", ntrees, {})
    trees = make_forest(dataset.predictors, dataset.response, rows, spec, 0)
    grow_observed_forest(trees, rows[None, :-1], ntrees, range(len(y)), 1, lambda done: None)


def fit_sklearn_forest(kind, x, y, ntrees):
    forest = (RandomForestClassifier if "classes" in kind else RandomForestRegressor)(ntrees)
    return forest.fit(x, y).apply(x), forest.feature_importances_


def time_in_r(function, x, y, *arguments):
    """Return the seconds that benchmarks/timings.R reports for `function`."""
    with tempfile.NamedTemporaryFile() as file:
        np.column_stack([y, x]).T.astype(float).tofile(file.name)
        script = Path(__file__).with_name("timings.R")
        command = ["Rscript", script, function, file.name, *map(str, (len(y), *arguments))]
        return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def report_forest_speedup():
    """Report the single-thread speedup of one forest over scikit-learn's / ranger's."""
    print_header("Data", *COLUMNS)
    for kind in KINDS:
        cells = []
        for n, p in SHAPES:
            x, y, numeric_x = draw_dataset(kind, n, p, 0)
            ntrees = 40 if n * p > 10_000 else 500
            kmerf_seconds = measure_seconds(fit_kmerf_forest, kind, x, y, 500) / 500
            others = [measure_seconds(fit_sklearn_forest, kind, numeric_x, y, ntrees)]
            if y.ndim == 1:  # ranger supports only a 1-D y.
                others.append(time_in_r("ranger", numeric_x, y, ntrees, get_forest_kind(kind)))
            cells.append(" / ".join(f"{other / ntrees / kmerf_seconds:.0f}" for other in others))
        print_row(kind, *cells)


def report_interface_times():
    """Time each interface on a strong signal, and the speedup from a second worker."""
    print_header("n x p", "Python", "`KMERF` class", "R", "Python, 1 worker", "Gain from 2")
    for n, p, count in [(100, 10, 9), (700, 25, 3), (100, 10_000, 1)]:
        x, y, _ = draw_dataset("regression", n, p, STRONG_SIGNAL)
        calls = [
            lambda x=x, y=y: run_kmerf("", x, y),
            lambda x=x, y=y: kmerf.KMERF().test(x, y, workers=2, random_state=0),
            lambda x=x, y=y: run_kmerf("", x, y, workers=1),
        ]
        direct, wrapped, serial = (
            np.median([measure_seconds(c) for _ in range(count)]) for c in calls
        )
        times = direct, wrapped, time_in_r("kmerf", x, y, count), serial
        print_row(f"{n}x{p}", *(f"{value:.3g}" for value in times), f"{serial / direct:.2f}")


def print_ratio(name, seconds, baseline, baseline_seconds):
    ratio = seconds / baseline_seconds
    print_row(name, f"{seconds:.3g}", baseline, f"{baseline_seconds:.3g}", f"{ratio:.2f}")


def report_edge_case_times():
    """Time edge-case inputs against similar typical ones, on a strong signal."""
    print_header("Input", "Seconds", "Neighbour", "Seconds", "Ratio")
    rng = np.random.default_rng(0)

    def time_test(x, y, **options):
        return measure_seconds(run_kmerf, "", x, y, forest="auto", **options)

    for n_clusters, size in (6, 1000), (20, 500):
        clusters = np.repeat(np.arange(n_clusters), size)
        x = rng.normal(size=(len(clusters), 8)) + (clusters % 2)[:, None]
        for kind, y in ("one y each", clusters % 2), ("y varying", x[:, 0] + x[:, 1] ** 2):
            name = f"{n_clusters} clusters of {size:,} rows, {kind}"
            print_ratio(name, time_test(x, y, clusters=clusters), "no clusters", time_test(x, y))
    x = rng.random(3001) < 0.5
    y = rng.normal(size=(3001, 2)) + x[:, None]
    print_ratio(
        "binary x, 2-column y, 3,000 rows", time_test(x[1:], y[1:]), "3,001 rows", time_test(x, y)
    )
    x, y, _ = draw_dataset("", 5000, 10, 30)
    many, few = (pd.Categorical(pd.qcut(y, count, labels=False)) for count in (1000, 10))
    print_ratio("1,000 classes, 5000x10", time_test(x, many), "10 classes", time_test(x, few))
    x, y, _ = draw_dataset("", 2000, 10, 1)
    wide = rng.normal(size=(2000, 5000)) + 0.1 * x[:, :1]
    for name, adaptive in ("published", False), ("adaptive", True):
        times = (time_test(x, each, adaptive=adaptive) for each in (wide, y))
        print_ratio(f"5,000 columns of y, 2000x10, {name}", next(times), "one column", next(times))
    x, y, _ = draw_dataset("", 100_000, 25, STRONG_SIGNAL)
    kmerf_seconds = time_test(x[:, :20], y + x[:, 20] ** 2, covariates=x[:, 20:])
    print_ratio("5 covariates, 100000x20", kmerf_seconds, "none", time_test(x[:, :20], y))


def report_feature_times():
    """Time the adaptive test, `feature_test`, and `screen` against baselines."""
    print_header("Call", "Seconds", "Compared with", "Seconds", "Ratio")
    for n, p, count in (100, 10, 4), (60, 500, 2), (1000, 20, 1), (20_000, 10, 1):
        sizes = 0, 3 / n**0.5, STRONG_SIGNAL
        data = [draw_dataset("", n, p, size, seed)[:2] for size in sizes for seed in range(count)]
        adaptive, default, columns = (
            np.mean([measure_seconds(call, *d, random_state=0) for d in data])
            for call in (ADAPTIVE, kmerf.independence_test, kmerf.feature_test)
        )
        print_ratio(f"`adaptive=True`, {n}x{p}", adaptive, "the default", default)
        print_ratio(f"`feature_test`, {n}x{p}", columns, "the default", default)
    x, y, _ = draw_dataset("", 100, 20, 0)
    default = measure_seconds(HyppoKMERF().test, x, y)
    ys = np.random.default_rng(0).normal(size=(100, 100))
    kmerf.screen(x, ys[:, :1])  # Exclude import time, as for hyppo.
    print_ratio(
        "`screen`, an outcome of noise, 100x20",
        measure_seconds(kmerf.screen, x, ys) / 100,
        "hyppo's default",
        default,
    )


def report_startup_times():
    """Time a process that compiles the engine, and one that loads it from the cache."""
    print_header("Process", "Seconds", "Compared with", "Seconds", "Ratio")
    script = (
        "import kmerf, numpy as n; x = n.random.rand(100, 10); kmerf.independence_test(x, x.sum(1))"
    )
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        first, later, _, peer_seconds = (
            measure_seconds(
                subprocess.run, [sys.executable, "-c", code], env=environment, check=True
            )
            for code in (script, script, "import hyppo.independence", "import hyppo.independence")
        )
    print_ratio("the first process ever, 100x10", first, "a later one", later)
    print_ratio("a later process, 100x10", later, "`import hyppo.independence`", peer_seconds)


def compile_engine():
    """Compile every combination of searches that the benchmarks use, before any timing."""
    for kind in KINDS:
        for n, p in (50, 3), (50, 30), (3000, 30):
            run_kmerf(kind, *draw_dataset(kind, n, p, 1)[:2], adaptive=True, reps=1, ntrees=1)
    run_kmerf("", *draw_dataset("", 50, 3, 1)[:2], covariates=np.sin(np.arange(50)))


GRID_PARTS = {
    "exact": report_exact_speedup,
    "exact-small": partial(report_exact_speedup, shapes=SHAPES[:3]),
    "defaults": report_default_times,
}
OTHER_PARTS = {
    "forest": report_forest_speedup,
    "interfaces": report_interface_times,
    "features": report_feature_times,
    "startup": report_startup_times,
    "edge-cases": report_edge_case_times,
}
FLAGS = {"kinds": {"nargs": "*", "choices": KINDS, "default": KINDS, "help": "for `exact`"}}

if __name__ == "__main__":
    arguments = parse_arguments(__doc__, GRID_PARTS | OTHER_PARTS, FLAGS, datasets=20)
    warnings.simplefilter("ignore")
    compile_engine()
    HyppoKMERF(ntrees=1).test(*draw_dataset("", 50, 3, 1)[:2])
    for part in arguments.parts:
        if part in GRID_PARTS:
            GRID_PARTS[part](arguments)
        else:
            OTHER_PARTS[part]()
