"""Type I error of the default conditional test at the 5% level, on the held-out nulls.

Run: python -m benchmarks.conditional.calibration [null names] --rows 50 200 2000
"""

from functools import partial

import kmerf
from benchmarks.common import print_header, print_row
from benchmarks.conditional.nulls import NULLS
from benchmarks.conditional.runner import (
    Report,
    Tally,
    create_parser,
    format_percent,
    parse_count,
    simulate_tests,
)

MAX_POOLED_RATE = 0.06


def run_kmerf(arguments, seed):
    return kmerf.independence_test(**arguments, workers=1, random_state=seed).pvalue


def format_tally(tally):
    return f"{format_percent(tally.error_rate)} | {tally.refusals.total()} of {tally.dataset_count}"


def main():
    parser = create_parser(__doc__, NULLS)
    parser.add_argument("--rows", type=parse_count, nargs="+", default=[50, 200, 2000])
    options, report = parser.parse_args(), Report()
    pooled = {row_count: Tally() for row_count in options.rows}
    print_header(
        "Null", *(cell for count in pooled for cell in (f"n = {count}: % rejected", "refused"))
    )
    for name in options.names:
        cells = []
        for row_count in pooled:
            label = f"{name}, n = {row_count}"
            dataset_count = options.datasets or (1000 if row_count < 2000 else 300)
            generate = partial(NULLS[name], row_count=row_count)
            [tally] = simulate_tests(generate, [run_kmerf], label, dataset_count)
            report.check_null(label, tally)
            pooled[row_count] += tally
            cells.append(format_tally(tally))
        print_row(name, *cells)
    print_row("pooled", *map(format_tally, pooled.values()))
    print(f"\nPooled over all sizes: {sum(pooled.values(), Tally()).error_rate:.1%}")
    for row_count, tally in pooled.items():
        report.check_target(
            tally.error_rate <= MAX_POOLED_RATE,
            f"pooled, n = {row_count}: type I error {tally.error_rate:.1%}, "
            f"target at most {MAX_POOLED_RATE:.1%}",
        )
    report.print_and_exit()


if __name__ == "__main__":
    main()
