"""Time and peak memory of default calls on large data. Run: python -m benchmarks.scale"""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy import sparse

import kmerf
from benchmarks.common import measure_seconds, parse_arguments, print_header, print_row

KINDS = ("regression", "separable", "binary x")
CASES = {
    "100k": [(kind, 100_000, p) for kind in KINDS for p in (20, 10)],
    "million": [(kind, 1_000_000, 10) for kind in KINDS],
    "wide": [(kind, 200, 20_000) for kind in KINDS],
    "sparse": [("sparse x", 10_000, 20_000)],
}


def draw_dataset(kind, n, p):
    rng = np.random.default_rng(0)
    if kind == "sparse x":  # 0.05% nonzero
        x = sparse.random_array((n, p), density=5e-4, random_state=rng).tocsr()
        return x, x[:, :500].sum(axis=1) + rng.normal(size=n)
    x = rng.normal(size=(n, p))
    x = 1.0 * (x > 0) if kind == "binary x" else x
    return x, x[:, 0] > 0 if kind == "separable" else 2 * x[:, 0] + rng.normal(size=n)


def time_kmerf(case):
    x, y = draw_dataset(*case)
    # The searches that are compiled depend on the data.
    kmerf.independence_test(x, y, reps=1, ntrees=1)
    start = time.perf_counter()
    result = kmerf.independence_test(x, y, workers=2, random_state=0)
    elapsed = time.perf_counter() - start
    return result.method, elapsed, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def time_sklearn(case):
    """Return the time to fit 500 trees on 2 cores, extrapolated from a smaller forest."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    forest, trees = (
        (RandomForestClassifier, 30) if case[0] == "separable" else (RandomForestRegressor, 4)
    )
    return (
        measure_seconds(forest(trees, n_jobs=2, random_state=0).fit, *draw_dataset(*case))
        * 500
        / trees
    )


if __name__ == "__main__":
    parts = parse_arguments(__doc__, CASES).parts
    print_header("Data", "n x p", "Method", "Seconds", "Peak GB", "scikit-learn's fit", "Ratio")
    # A new process for each case, so that peak memory is measured separately.
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for case in (case for part in parts for case in CASES[part]):
            method, kmerf_seconds, peak_gb = pool.submit(time_kmerf, case).result()
            peer = ["", ""]
            if case[1:] in ((100_000, 20), (10_000, 20_000)):
                sklearn_seconds = pool.submit(time_sklearn, case).result()
                peer = [f"{sklearn_seconds:.0f}", f"{kmerf_seconds / sklearn_seconds:.3f}"]
            print_row(
                case[0],
                f"{case[1]:,} x {case[2]:,}",
                method,
                f"{kmerf_seconds:.1f}",
                f"{peak_gb:.2f}",
                *peer,
            )
