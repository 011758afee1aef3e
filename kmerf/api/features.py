"""The test of which columns y depends on."""

from typing import Unpack

import pandas as pd

from kmerf.api.options import PermutationOptions, parse_options, with_shared_options
from kmerf.inputs.dataset import build_dataset, encode_response_table
from kmerf.inputs.ksample.stacking import combine_samples, encode_combined_samples
from kmerf.inputs.validation import validate_bool
from kmerf.procedure.columns import run_feature_tests
from kmerf.procedure.sample_shifts import add_shifts
from kmerf.report.table_methods import format_feature_methods


@with_shared_options()
def feature_test(
    x: object,
    y: object = None,
    *,
    interactions: bool = False,
    **options: Unpack[PermutationOptions],
) -> pd.DataFrame:
    """Find the columns that y depends on, and describe each effect.

    Each column is tested marginally for a linear, nonlinear or dispersion effect, so one
    associated column cannot mask another.

    Parameters
    ----------
    x, y
        As in `independence_test`.
    interactions : bool
        Add a row, such as ``"a:b"``, for the interaction of each pair of columns. Its null
        hypothesis is that y's mean, log odds or log hazard is additive in the two, with curves of
        any shape, and its p-value is approximate.
    {options}

    Returns
    -------
    pandas.DataFrame
        Indexed by column name, most significant first. ``attrs["seed"]`` reproduces it, and
        `describe_methods` describes it. If any p-value is approximate, ``attrs["exact"]`` is false,
        and a column ``exact`` shows which.

        - ``importance``: as `KMERFResult.feature_importances`; 0 for a pair.
        - ``zscore``: the column's statistic, standardized by its null distribution.
        - ``pvalue``: unadjusted.
        - ``pvalue_adjusted``: controls the family-wise error rate, whether or not other
          columns are associated with y.
        - ``qvalue``: the estimated false discovery rate of the rows down to this one.
        - ``effect``: the shape of the association, where ``pvalue`` is at most 0.05.

    See Also
    --------
    plot_features : Plot the table.
    term_test : Test each column given the others. A marginal test also detects a column that
        is only correlated with a cause.

    Examples
    --------
    >>> import numpy as np, kmerf
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=(100, 10))
    >>> y = x[:, 3] ** 2 - x[:, 7] + rng.normal(scale=0.3, size=100)
    >>> table = kmerf.feature_test(x, y, random_state=0)
    >>> table.effect[table.pvalue_adjusted <= 0.05].sort_index().to_dict()
    {'x3': 'curved', 'x7': 'falls'}
    """
    settings, data_options = parse_options(options)
    raw_dataset, response = build_dataset(x, y, **data_options)
    dataset = raw_dataset.encode(encode_response_table(response), settings.forest.kind)
    table = run_feature_tests(dataset, settings, validate_bool("interactions", interactions))
    table.attrs["methods"] = format_feature_methods(table, raw_dataset, dataset, settings)
    return table


@with_shared_options(without=("data", "event", "entry", "lags", "metric"), missing="keep")
def ksample_features(
    *samples: object, interactions: bool = False, **options: Unpack[PermutationOptions]
) -> pd.DataFrame:
    """Find the columns in which two or more samples differ, and describe each effect.

    Parameters
    ----------
    *samples : tables
        As in `ksample_test`, or one dict of them, whose keys name them in the effects.
    interactions : bool
        As in `feature_test`.
    {options}

    Returns
    -------
    pandas.DataFrame
        As returned by `feature_test`, with each column's shift in its own unit.

        - ``estimate``: the mean in the later sample minus that in the earlier, adjusted for any
          strata and covariates. For categories, the difference in a level's proportion.
        - ``conf_low``, ``conf_high``, ``std_error`` and ``estimate_df``: as in `term_test`.
        - ``estimand``: the samples and the level, or why there is no estimate. Among more than two
          samples or levels the difference is the largest of ``contrast_count``, and its interval
          is corrected for that choice.

    Examples
    --------
    >>> import numpy as np, kmerf
    >>> rng = np.random.default_rng(0)
    >>> old, new = rng.normal(size=(80, 3)), rng.normal([0, 2, 0], [1, 1, 3], size=(90, 3))
    >>> table = kmerf.ksample_features({"old": old, "new": new}, random_state=0)
    >>> table.effect[table.pvalue_adjusted <= 0.05].to_dict()
    {'x1': 'higher in new', 'x2': 'wider spread in new'}
    >>> table.estimand["x1"], round(table.estimate["x1"])
    ('mean difference, new vs old', 2)
    """
    settings, data_options = parse_options(options)
    combined = combine_samples(samples, data_options)
    dataset = encode_combined_samples(combined, settings.forest.kind)[0]
    table = run_feature_tests(dataset, settings, validate_bool("interactions", interactions))
    table = add_shifts(table, combined, dataset, settings)
    table.attrs["methods"] = format_feature_methods(table, combined.raw_dataset, dataset, settings)
    return table
