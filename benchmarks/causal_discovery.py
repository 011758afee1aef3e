"""Skeleton recovery by causal-learn's PC on random nonlinear graphs, and kmerf's type I error.

KCI takes tens of CPU-minutes for one graph of 2,000 rows, so it runs only if --methods names it.
"""

import time
from functools import partial
from itertools import combinations

import numpy as np
from causallearn.search.ConstraintBased.PC import pc
from causallearn.utils.cit import CIT

import kmerf
from benchmarks.common import format_percent, parse_arguments, print_header, print_row, run_trials

VARIABLE_COUNT, EDGE_COUNT, ALPHA = 10, 12, 0.05
CURVES = (
    lambda x: x,
    lambda x: np.tanh(2 * x),
    lambda x: np.sin(2 * x),
    np.abs,
    np.square,
    lambda x: np.exp(-(x**2)),
)


def standardize(values):
    return (values - values.mean()) / values.std()


def draw_additive_mean(parents, rng):
    weights = rng.uniform(0.5, 1, len(parents)) * rng.choice([-1, 1], len(parents))
    return weights @ [standardize(CURVES[rng.integers(len(CURVES))](x)) for x in parents]


def draw_additive(parents, noise, rng):
    """A random curve of each parent, plus noise."""
    return draw_additive_mean(parents, rng) + noise


def draw_heteroscedastic(parents, noise, rng):
    """The same, with noise whose scale follows the parents."""
    log_scale = np.tanh(draw_additive_mean(parents, rng)) / 2
    return draw_additive_mean(parents, rng) + np.exp(log_scale) * noise


def draw_network(parents, noise, rng):
    """A random neural network of all parents, plus noise."""
    hidden = np.tanh(rng.normal(size=(10, len(parents))) @ parents + rng.normal(size=(10, 1)))
    return standardize(rng.normal(size=10) @ hidden) + noise


FAMILIES = {
    "additive": draw_additive,
    "heteroscedastic": draw_heteroscedastic,
    "network": draw_network,
}


def draw_graph(family, row_count, rng):
    """Return the data, and a mask that is true at [parent, child]. Parents precede children."""
    pairs = rng.permutation(list(combinations(range(VARIABLE_COUNT), 2)))[:EDGE_COUNT]
    is_edge = np.zeros((VARIABLE_COUNT, VARIABLE_COUNT), bool)
    is_edge[*pairs.T] = True
    columns = rng.normal(size=(VARIABLE_COUNT, row_count))
    for child in np.flatnonzero(is_edge.any(axis=0)):
        parents = columns[is_edge[:, child]]
        columns[child] = standardize(FAMILIES[family](parents, columns[child], rng))
    return columns.T, is_edge


def search_skeleton(data, method, seed):
    options = {"random_state": seed, "workers": 1} if method == "kmerf" else {}
    np.random.seed(seed)  # noqa: NPY002 (RCIT draws its features from the global state)
    return pc(data, ALPHA, method, show_progress=False, **options)


def measure_search(family, method, row_count, rng, seed):
    """Return the counts of true, false and missed edges and of tests, and the CPU seconds."""
    data, is_edge = draw_graph(family, row_count, rng)
    kmerf.integrations.register_causal_learn()
    search_skeleton(data[:200, -4:], method, seed)  # Imports and compilation are not timed.
    start = time.process_time()
    result = search_skeleton(data, method, seed)
    seconds = time.process_time() - start
    is_found = np.triu(result.G.graph != 0)
    counts = (is_found & is_edge).sum(), (is_found & ~is_edge).sum(), (is_edge & ~is_found).sum()
    conditional_count = sum("|" in key for key in result.test.pvalue_cache)
    return *counts, conditional_count, seconds


def print_recovery(family, method, trials):
    true_count, false_count, missed_count, test_count, seconds = trials.mean(axis=0)
    fractions = (
        true_count / (true_count + false_count),
        true_count / EDGE_COUNT,
        2 * true_count / (true_count + false_count + EDGE_COUNT),
    )
    means = (f"{value:.1f}" for value in (false_count + missed_count, test_count, seconds))
    print_row(family, method, *map(format_percent, fractions), *means)


def run_skeleton(options):
    print_header(
        "Graphs", "Test", "Precision", "Recall", "F1", "SHD", "Conditional tests", "CPU seconds"
    )
    trials = {method: [] for method in options.methods}
    for family in options.families:
        for method in options.methods:
            measure = partial(measure_search, family, method, options.rows)
            trials[method].append(run_trials(measure, family, options.graphs))
            print_recovery(family, method, trials[method][-1])
    for method in options.methods:
        print_recovery("all", method, np.vstack(trials[method]))


def compute_null_pvalue(family, row_count, rng, seed):
    """Test a variable, given its parents, against an earlier one that is adjacent to a parent."""
    candidates = []
    while not len(candidates):
        data, is_edge = draw_graph(family, row_count, rng)
        candidates = np.argwhere(np.triu((is_edge | is_edge.T) @ is_edge, 1) & ~is_edge)
    x, y = rng.choice(candidates)
    kmerf.integrations.register_causal_learn()
    return CIT(data, "kmerf", random_state=seed, workers=1)(x, y, np.flatnonzero(is_edge[:, y]))


def run_level(options):
    print_header("Graphs", "Rejected at 5%", "Rejected at 1%")
    for family in options.families:
        measure = partial(compute_null_pvalue, family, options.rows)
        pvalues = run_trials(measure, f"{family} null", options.nulls)
        print_row(family, *(format_percent((pvalues <= alpha).mean(), 1) for alpha in (0.05, 0.01)))


def main():
    parts = {"skeleton": run_skeleton, "level": run_level}
    methods = ["kmerf", "fisherz", "rcit", "kci"]
    flags = {
        "methods": {"nargs": "+", "choices": methods, "default": methods[:-1]},
        "families": {"nargs": "+", "choices": list(FAMILIES), "default": list(FAMILIES)},
    }
    options = parse_arguments(__doc__, parts, flags, graphs=2, rows=2000, nulls=300)
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
