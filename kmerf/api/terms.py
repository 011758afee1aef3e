"""The test of each term of x, given all the others."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import pandas as pd

from kmerf.adjustment.dataset import TooManyCovariatesError
from kmerf.api.options import TestOptions, parse_options, with_shared_options
from kmerf.inputs.term_dataset import TermDataset, build_term_dataset
from kmerf.procedure.dispatch import adjust_dataset
from kmerf.procedure.family import run_test_family
from kmerf.procedure.member_effects import TermEffects
from kmerf.procedure.settings import Settings
from kmerf.report.table_methods import format_term_methods
from kmerf.support.messages import DataError, format_value, join_names


@with_shared_options(adaptive=True)
def term_test(
    x: object,
    y: object = None,
    *,
    terms: Mapping[Any, object] | None = None,
    **options: Unpack[TestOptions],
) -> pd.DataFrame:
    """Test each term conditionally on all the others.

    Each row is `independence_test` of one term, with the other terms added to the covariates,
    on the same rows. The hypotheses are those of vegan's ``adonis2(by = "margin")``, with power
    against nonlinear effects too. A main effect is not adjusted for the formula's interactions.

    Parameters
    ----------
    x : table, str or dict of tables
        As in `independence_test`. Each column, each variable of a formula, or each table of a
        dict is a term. A formula's variables that use the same columns, such as
        ``a + np.log(a)``, are one term. ``a * b`` is the terms ``a``, ``b`` and ``a:b``. The null
        hypothesis of ``a:b`` is that y's mean, log odds or log hazard is additive in the two.
    y : table
        As in `independence_test`.
    terms : dict, optional
        Names blocks of columns that are tested together, as ``{"diet": ["fat", "sugar"]}``
        does. Each other column is a separate term.
    {options}

    Returns
    -------
    pandas.DataFrame
        Indexed by term. ``attrs["seed"]`` reproduces it, and `describe_methods` describes it.

        - ``statistic``, ``pvalue`` and ``pvalue_adjusted`` (Holm).
        - ``partial_rsquared``: the fraction of y's residual variation that the term explains in
          the sample, with ``df`` degrees of freedom.
        - ``effect``: its direction or shape where ``pvalue`` is at most 0.05, or "not testable".
        - ``estimate``, with the robust 95% interval ``conf_low`` to ``conf_high``: the adjusted
          mean difference, log odds ratio or log hazard ratio of one numeric or two-level column.
          ``estimand`` says which, or why there is none. ``std_error`` and ``estimate_df`` give
          the t interval at another level.
        - ``nobs``, the maximum ``reps``, the ``reason`` if the term could not be tested, and
          whether its p-value is ``exact``.

    See Also
    --------
    feature_test : Test each column marginally.

    Notes
    -----
    Two redundant terms mask each other. Combine them into one block with `terms`.

    Examples
    --------
    >>> import numpy as np, pandas as pd, kmerf
    >>> rng = np.random.default_rng(0)
    >>> df = pd.DataFrame({"age": rng.uniform(20, 80, 150)})
    >>> df["gray"] = df.age + rng.normal(scale=10, size=150)
    >>> df["risk"] = df.age + rng.normal(scale=5, size=150)
    >>> table = kmerf.term_test("risk ~ age + gray", data=df, random_state=0)
    >>> list(table.index[table.pvalue_adjusted <= 0.05])
    ['age']
    >>> age = table.loc["age"]
    >>> age.effect, age.estimand, bool(age.conf_low < 1 < age.conf_high)
    ('rises', 'mean difference, per unit', True)
    """
    settings, data_options = parse_options(options)
    dataset, warning_messages = build_term_dataset(x, y, terms, settings.forest.kind, data_options)
    if dataset.columns:
        _validate_term_count(dataset, settings)
    index = pd.Index(dataset.labels, name="term", tupleize_cols=False)
    table = run_test_family(
        dataset.encode, TermEffects(dataset), list(index), index, settings, "term", warning_messages
    )
    response = (
        "the outcome (as distances)"
        if dataset.raw_dataset.metric
        else join_names([*dataset.y.names])
    )
    table.attrs["methods"] = format_term_methods(table, dataset.raw_dataset, settings, response)
    return table


def _validate_term_count(dataset: TermDataset, settings: Settings) -> None:
    """Raise if even the widest term has too many covariates, without fitting every term."""
    term = dataset.widest_term
    try:
        encoded = dataset.encode(term, settings.forest.kind)
        adjust_dataset(encoded, replace(settings, adjustment="linear"))
    except TooManyCovariatesError as error:
        raise DataError(
            f"No term could be tested, since each is adjusted for all the others. For "
            f"{format_value(term)}: {error}"
        ) from None
    except DataError:
        pass  # Any other error concerns this term alone, and becomes its `reason`.
