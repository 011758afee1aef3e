"""Simulation loop, Markdown output and target checks."""

import argparse
import sys
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from benchmarks import common
from benchmarks.common import run_trials

ALPHA = 0.05
MAX_NULL_RATE = 0.075
# Above this fraction of refusals, the remaining data sets do not establish a null's type I error.
MAX_REFUSED_FRACTION = 0.1


@dataclass
class Tally:
    """The outcomes of one test over simulated data sets. `refusals` counts by error message."""

    dataset_count: int = 0
    rejection_count: int = 0
    refusals: Counter = field(default_factory=Counter)

    def __add__(self, other):
        return Tally(
            self.dataset_count + other.dataset_count,
            self.rejection_count + other.rejection_count,
            self.refusals + other.refusals,
        )

    @property
    def error_rate(self):
        """Rejections per tested data set, so that refusals cannot lower the type I error."""
        tested_count = self.dataset_count - self.refusals.total()
        return self.rejection_count / tested_count if tested_count else np.nan

    @property
    def power(self):
        """Rejections per data set, so that refusals lower the power."""
        return self.rejection_count / self.dataset_count


class Report:
    """Collects refusals and missed targets, to print after the tables."""

    def __init__(self):
        self.refusals = []
        self.misses = []

    def record_refusals(self, label, tally):
        for message, count in tally.refusals.most_common():
            self.refusals.append(f"{label}: {count} of {tally.dataset_count}: {message}")

    def check_target(self, is_met, description):
        if not is_met:
            self.misses.append(description)

    def check_null(self, label, tally):
        self.record_refusals(label, tally)
        self.check_target(
            tally.error_rate <= MAX_NULL_RATE,
            f"{label}: type I error {tally.error_rate:.1%}, target at most {MAX_NULL_RATE:.1%}",
        )
        self.check_target(
            tally.refusals.total() <= MAX_REFUSED_FRACTION * tally.dataset_count,
            f"{label}: more than {MAX_REFUSED_FRACTION:.0%} of the data sets were refused",
        )

    def check_power_ratio(self, label, power, peer_power, min_ratio):
        self.check_target(
            power >= min_ratio * peer_power,
            f"{label}: power {power:.1%}, target at least {min_ratio} x {peer_power:.1%}",
        )

    def check_higher_power(self, label, power, peer_power):
        self.check_target(
            power > peer_power, f"{label}: power {power:.1%}, target above {peer_power:.1%}"
        )

    def print_and_exit(self):
        """Exit with status 1 if a target was missed."""
        for title, lines in ("Refusals", self.refusals), ("Missed targets", self.misses):
            print(f"\n{title}:" + ("\n" if lines else " none"))
            for line in lines:
                print(f"- {line}")
        sys.exit(1 if self.misses else 0)


def _tally_test(test, dataset, seed):
    try:
        pvalue = float(test(dataset, seed))
    except ValueError as error:
        return Tally(1, 0, Counter([str(error)]))
    refusals = Counter(["The p-value is NaN."] if np.isnan(pvalue) else [])
    return Tally(1, int(pvalue <= ALPHA), refusals)


def simulate_tests(generate, tests, name, dataset_count):
    """Return a Tally for each ``test(dataset, seed)``, all on the same ``generate(rng)`` draws."""

    def run_trial(rng, seed):
        dataset = generate(rng)
        return [_tally_test(test, dataset, seed) for test in tests]

    return list(run_trials(run_trial, name, dataset_count).sum(axis=0))


def parse_count(text):
    if (count := int(text)) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {count}")
    return count


def create_parser(description, choices):
    """Return a parser of `names`, a subset of `choices`, and ``--datasets``."""
    parser = argparse.ArgumentParser(description=description, suggest_on_error=True)
    parser.add_argument(
        "names",
        nargs="*",
        choices=list(choices),
        default=list(choices),
        metavar="name",
        help="any of: %(choices)s (default: all)",
    )
    parser.add_argument("--datasets", type=parse_count, help="override the data sets per cell")
    return parser


format_percent = partial(common.format_percent, digits=1)


def format_ratio(numerator, denominator):
    return f"{numerator / denominator:.2f}" if denominator else "undefined"
