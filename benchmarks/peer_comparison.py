"""kmerf against its peers on the families of `tuning` or `evaluation`, for benchmarks.power."""

import numpy as np
import pandas as pd

import kmerf
from benchmarks import peers
from benchmarks.common import format_percent, print_header, print_row, run_trials

TESTS = ["Adaptive", "Published", *peers.BY_PERMUTATION, *peers.BY_CRITICAL_VALUE]
# A family with more elements in x than this gets half as many datasets.
_MAX_SMALL_ELEMENTS = 20_000


def estimate_power(test, name, draw, count):
    """Return one test's power on one family. All tests use the same datasets."""

    def run_trial(rng, seed):
        x, y = draw(rng)
        if test in ("Adaptive", "Published"):
            options = {"reps": peers.REPS, "random_state": seed, "workers": 1}
            return kmerf.independence_test(x, y, adaptive=test == "Adaptive", **options).pvalue
        x, y = peers.encode_numeric(x), peers.encode_numeric(y)
        if test in peers.BY_PERMUTATION:
            return peers.BY_PERMUTATION[test](x, y, rng)
        return peers.compute_hyppo_statistics(test, x, y, rng)

    is_large = np.size(draw(np.random.default_rng(0))[0]) > _MAX_SMALL_ELEMENTS
    results = run_trials(run_trial, name, count // 2 if is_large else count)
    if np.isnan(results).any():
        return np.nan
    if test in peers.BY_CRITICAL_VALUE:
        return np.mean(results[:, 0] > np.quantile(results[:, 1:], 0.95))
    return np.mean(results <= 0.05)


def read_powers(path):
    """Read the table that an earlier run printed."""
    lines = [line.strip("| \n").split(" | ") for line in path.open() if line.startswith("|")]
    table = pd.DataFrame(lines[2:], columns=lines[0]).set_index("Family")
    return table.apply(pd.to_numeric, errors="coerce") / 100


def compare_with_peers(families, count, tests=TESTS, baseline_path=None):
    """Run `tests`, and take the other columns from `baseline_path`, if given."""
    baseline = read_powers(baseline_path) if baseline_path else pd.DataFrame()
    table = pd.DataFrame(columns=[t for t in TESTS if t in tests or t in baseline], dtype=float)
    print_header("Family", *table)
    for name, draw in families.items():
        table.loc[name] = [
            estimate_power(test, name, draw, count) if test in tests else baseline.loc[name, test]
            for test in table
        ]
        print_row(
            name, *("" if np.isnan(power) else format_percent(power) for power in table.loc[name])
        )
    # Where a test is too slow to run, impute the power of Dcorr, the most similar test.
    filled = table.apply(lambda column: column.fillna(table.get("Dcorr", np.nan)))
    print_row("**Mean**", *(format_percent(power, 1) for power in filled.mean()))
    print_row(
        "**Mean where all ran**", *(format_percent(power, 1) for power in table.dropna().mean())
    )
    shortfalls = filled.rsub(filled.max(axis=1), axis=0)
    print_row("**Largest shortfall from the best**", *map(format_percent, shortfalls.max()))
    return filled


def plot_powers(table, path):
    """Plot each family's power for both kmerf tests and for its most powerful peer."""
    from matplotlib import pyplot

    table = 100 * table.sort_values("Adaptive")
    figure, ax = pyplot.subplots(figsize=(7, 6), layout="constrained")
    series = [
        ("adaptive", table.Adaptive, "o", "#2b6a99"),
        ("published", table.Published, "s", "#b4bcc6"),
        ("the best peer on that family", table.iloc[:, 2:].max(axis=1), "x", "#c2410c"),
    ]
    for label, powers, marker, color in series:
        ax.scatter(powers, table.index, marker=marker, color=color, label=label, zorder=2)
    ax.grid(axis="y", color="#eeeeee")
    ax.set(xlabel="Power at the 5% level, in percent", xlim=(0, 100))
    ax.margins(y=0.02)
    ax.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=100)
