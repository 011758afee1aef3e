"""Shared utilities. Each benchmark prints Markdown tables, one row at a time."""

import argparse
import time
import warnings
import zlib

import numpy as np
from joblib import Parallel, delayed


def parse_arguments(description, parts, flags=None, **counts):
    """Parse the `parts` to run, the integer options `counts`, and `flags` (argparse settings)."""
    parser = argparse.ArgumentParser(description=description)
    for name, settings in (flags or {}).items():
        parser.add_argument(f"--{name}", **settings)
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(parts)} (default: all)")
    for name, default in counts.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    if set(options.parts) - set(parts):
        parser.error(f"parts must be among: {', '.join(parts)}")
    options.parts = options.parts or list(parts)
    return options


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def format_percent(fraction, digits=0):
    return f"{100 * fraction:.{digits}f}"


def _run_trial(function, name, seed):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return function(np.random.default_rng([zlib.crc32(name.encode()), seed]), seed)


def run_trials(function, name, count):
    """Call function(rng, seed) for each of `count` data sets, on all cores.

    ``LOKY_MAX_CPU_COUNT=1`` limits it to one core.
    """
    return np.array(
        Parallel(-1)(delayed(_run_trial)(function, name, seed) for seed in range(count))
    )


def measure_seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start
