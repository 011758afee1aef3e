"""What each part of the adjustment contributes, on the tuning families, and their type I error.

Run: python -m benchmarks.conditional.ablation [ablations] [nulls]

Forests have 30 trees and tests 199 flips, since neither is what is compared.
"""

from contextlib import ExitStack
from functools import partial
from math import inf
from unittest.mock import patch

import kmerf
from benchmarks.common import print_header, print_row
from benchmarks.conditional import tuning_nulls as families
from benchmarks.conditional.runner import (
    create_parser,
    format_percent,
    simulate_tests,
)

SELECTION = "adjustment.selection."
GENERATORS = {
    **{name: partial(families.generate_shared_shape, name) for name in families.SHAPES},
    **{name: partial(families.generate_confounded, name, d=4) for name in families.OUTCOMES},
    **{name: partial(families.generate_grouped, name) for name in families.GROUPED},
    **{
        f"series, {name}": partial(families.generate_series, name)
        for name in [*families.SERIES, *families.PANELS]
    },
    **{
        f"censored, {name}": partial(families.generate_censored, name)
        for name in families.FOLLOW_UPS
    },
    "rare exposure": families.generate_rare_exposure,
    "many covariates": families.generate_many_covariates,
    "December peak": families.generate_december_peak,
}
EFFECTS = {
    "power": families.generate_linear_effect,
    "power, t(2) noise": partial(families.generate_linear_effect, noise="t"),
}

# The change, the attribute that makes it and its value, and the family and size that show it.
ABLATIONS = [
    ("entry threshold 8", SELECTION + "ENTRY_THRESHOLD", 8, "power", 40),
    ("entry threshold 16", SELECTION + "ENTRY_THRESHOLD", 16, "maximum", 50),
    ("no lower threshold after entry", SELECTION + "CONTINUATION_THRESHOLD", 13, "curved", 50),
    ("no tree leaves", SELECTION + "LEAVES_PER_ROOT", 0, "circle", 200),
    ("leaves whatever the nonlinearity", SELECTION + "STRONG_NONLINEARITY", -1, "power", 200),
    ("no fixed steps", SELECTION + "BasisSelector.add_link", lambda *_: None, "oblique", 50),
    ("no fixed steps", SELECTION + "BasisSelector.add_link", lambda *_: None, "power", 40),
    ("no link terms or sigmoid", SELECTION + "MAX_LINK_TERMS", 0, "oblique", 1000),
    ("two cosines in a curve", SELECTION + "FREQUENCIES_PER_ROOT", 0, "sine", 200),
    ("no products of three", SELECTION + "_MAX_COVARIATES_FOR_TRIPLES", 0, "triple product", 200),
    ("no surfaces", SELECTION + "combinations", lambda *_: [], "sine of a product", 200),
    ("no variance bound", "resampling.sign_flips.MIN_VARIANCE_RATIO", 0, "rare exposure", 200),
    ("no leverage correction", "adjustment.models._MAX_FRACTION", 0, "many covariates", 60),
    ("no normal scores", "adjustment.transforms._MAX_KURTOSIS", inf, "power, t(2) noise", 200),
    ("constant hazard ratios", "adjustment.fitting.MIN_TIME_VARYING_EVENTS", inf,
     "censored, crossing hazards", 2000),
    ("no seasonal terms", "adjustment.seasonality._MAX_SELECTIONS", 0, "December peak", 120),
]  # fmt: skip


def run_kmerf(arguments, seed, replacement=()):
    with ExitStack() as stack:
        if replacement:
            stack.enter_context(patch(f"kmerf.{replacement[0]}", replacement[1]))
        options = {"reps": 199, "ntrees": 30, "workers": 1, "random_state": seed}
        return kmerf.independence_test(**arguments, **options).pvalue


def run_ablations(dataset_count):
    print_header("Change", "Family", "n", "% rejected", "with the change")
    for change, attribute, value, family, row_count in ABLATIONS:
        tests = [run_kmerf, partial(run_kmerf, replacement=(attribute, value))]
        generate = partial((GENERATORS | EFFECTS)[family], n=row_count)
        tallies = simulate_tests(generate, tests, family, dataset_count)
        print_row(change, family, row_count, *(format_percent(t.error_rate) for t in tallies))


def run_nulls(dataset_count, names):
    print_header("Null", "n = 50: % rejected", "n = 200: % rejected")
    for family in names:
        tallies = [
            simulate_tests(partial(GENERATORS[family], n=n), [run_kmerf], family, dataset_count)[0]
            for n in (50, 200)
        ]
        print_row(family, *(format_percent(tally.error_rate) for tally in tallies))


def main():
    parser = create_parser(__doc__, ["ablations", "nulls"])
    parser.add_argument("--families", nargs="+", choices=list(GENERATORS), default=list(GENERATORS))
    options = parser.parse_args()
    if "ablations" in options.names:
        run_ablations(options.datasets or 300)
    if "nulls" in options.names:
        run_nulls(options.datasets or 300, options.families)


if __name__ == "__main__":
    main()
