"""Pairwise comparisons of groups."""

from typing import Unpack

import pandas as pd

from kmerf.api.options import TestOptions, parse_options, with_shared_options
from kmerf.inputs.ksample.pairwise import build_pairwise_dataset
from kmerf.procedure.family import run_test_family
from kmerf.procedure.member_effects import PairEffects
from kmerf.report.table_methods import format_pair_methods


@with_shared_options(without=("lags",), adaptive=True, missing="keep")
def pairwise_test(
    x: object, groups: object, *, reference: object = None, **options: Unpack[TestOptions]
) -> pd.DataFrame:
    """Compare each pair of groups, or each group with a reference.

    Each row is `ksample_test` of two groups' rows, with the design, covariates and distances
    of those rows. A pair at or near the minimum attainable p-value gets more permutations, up to
    50 times the number of pairs, so that its adjusted p-value can reach 0.02.

    Parameters
    ----------
    x : table
        One row for each observation. With a `metric`, rows are compared by their distances,
        and x may be those distances. With an `event`, x holds the times.
    groups : array_like or column names
        Each row's group, or its column in `data` or x. Several columns are crossed.
    reference : label, optional
        Compare each other group only with this one.
    {options}

    Returns
    -------
    pandas.DataFrame
        Indexed by the groups ``first`` and ``second``, with the columns and attributes of
        `term_test`. ``partial_rsquared`` is the fraction of the variation of x that the groups
        explain. If x is one column, ``estimate`` compares the second group with the first: a
        difference in means or proportions, or a log hazard ratio.

    Examples
    --------
    >>> import numpy as np, kmerf
    >>> rng = np.random.default_rng(0)
    >>> arm = np.repeat(["placebo", "low", "high"], 25)
    >>> x = rng.normal(size=(75, 3)) + 2 * (arm == "high")[:, None]
    >>> table = kmerf.pairwise_test(x, arm, reference="placebo", random_state=0)
    >>> list(table.index[table.pvalue_adjusted <= 0.05])
    [('placebo', 'high')]
    """
    settings, data_options = parse_options(options)
    dataset, warning_messages = build_pairwise_dataset(
        x, groups, reference, settings.forest.kind, data_options
    )
    group_names = dataset.ksample_dataset.group_names
    labels = [(group_names[first], group_names[second]) for first, second in dataset.pairs]
    index = pd.MultiIndex.from_tuples(labels, names=["first", "second"])
    samples = dataset.ksample_dataset
    table = run_test_family(
        dataset.encode,
        PairEffects(samples),
        dataset.pairs,
        index,
        settings,
        "pair",
        warning_messages,
    )
    table.attrs["methods"] = format_pair_methods(table, samples.raw_dataset, settings)
    return table
