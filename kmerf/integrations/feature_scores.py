"""The score function for scikit-learn's univariate selectors."""

from dataclasses import replace
from itertools import batched
from typing import Any

import numpy as np
import pandas as pd

from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.integrations.feature_dataset import encode_features
from kmerf.procedure.columns import run_feature_tests
from kmerf.procedure.settings import MAX_REPS, Settings
from kmerf.support.arrays import Float64Array, Int64Array
from kmerf.support.messages import emit_warnings

# With this many permutations per column, a Bonferroni-adjusted p-value can fall below 0.01.
_REPS_PER_COLUMN, _MIN_DEFAULT_REPS = 100, 10_000
_MIN_STAGE_REPS, _STAGE_FACTOR = 1000, 10
# A column of at most this rank among a stage's permutations enters the next stage.
_MAX_REFINED_RANK = 50
# The number of scores, by permutation and column, that are held at once.
_SCORE_CHUNK_SIZE = 10_000_000


def score_features(
    X: object, y: object, *, reps: int | None = None, **options: Any
) -> tuple[Float64Array, Float64Array]:
    """Score each column for scikit-learn's ``SelectKBest``, ``SelectFdr`` or ``SelectFwe``.

    This is the marginal test of `feature_test`, in the order of the columns. Columns with a small
    p-value get more permutations, in stages, which keeps each p-value exact.

    Parameters
    ----------
    X : table
        As x in `independence_test`. Missing values are kept, and tested as one more value.
    y : table
        The response. Integers with at most 20 distinct values are classes, unless
        ``forest="regressor"``.
    reps : int, optional
        The number of permutations in the last stage. By default 100 for each column, at least
        10,000 and at most 10,000,000, which suffices for a Bonferroni correction at 0.01 of up to
        100,000 columns. If only the scores are used, as by ``SelectKBest``, 1,000 is much faster
        on wide data.
    **options
        Options of `feature_test`, such as `random_state`. Bind them with ``functools.partial``.

    Returns
    -------
    scores : ndarray of shape (n_features,)
        The ``zscore`` of `feature_test`, which also ranks columns whose p-values tie. Constant
        columns get the lowest score.
    pvalues : ndarray of shape (n_features,)
        Unadjusted p-values.

    See Also
    --------
    KMERFSelector : Corrects for multiple testing with far fewer permutations.

    Examples
    --------
    >>> import numpy as np, kmerf
    >>> from sklearn.feature_selection import SelectKBest
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 10))
    >>> y = X[:, 3] ** 2 - X[:, 7] + rng.normal(scale=0.3, size=100)
    >>> SelectKBest(kmerf.score_features, k=2).fit(X, y).get_support(indices=True)
    array([3, 7])
    """
    dataset, settings = encode_features(X, y, options | ({} if reps is None else {"reps": reps}))
    emit_warnings(dataset.warning_messages)
    dataset, column_count = replace(dataset, warning_messages=()), len(dataset.predictors.names)
    default_reps = min(max(_REPS_PER_COLUMN * column_count, _MIN_DEFAULT_REPS), MAX_REPS)
    scores, pvalues = np.zeros(column_count), np.ones(column_count)
    tested = columns = np.unique(dataset.predictors.column_indices)
    max_pvalue = 1.0
    for stage_reps in _plan_stages(default_reps if reps is None else settings.reps):
        for chunk in batched(columns, max(1, _SCORE_CHUNK_SIZE // stage_reps), strict=False):
            indices = np.array(chunk)
            table = _test_columns(dataset, indices, replace(settings, reps=stage_reps))
            # With the cap, p <= alpha implies it for one stage that alpha alone determines.
            scores[indices], pvalues[indices] = table.zscore, table.pvalue.clip(upper=max_pvalue)
        max_pvalue = _MAX_REFINED_RANK / (stage_reps + 1)
        columns = columns[pvalues[columns] <= max_pvalue]
    scores[np.setdiff1d(np.arange(column_count), tested)] = min(scores.min(), 0) - 1
    return scores, pvalues


def _plan_stages(reps: int) -> list[int]:
    """Return the number of permutations in each stage, ending with `reps`."""
    previous = reps // _STAGE_FACTOR
    return [*_plan_stages(previous), reps] if previous >= _MIN_STAGE_REPS else [reps]


def _test_columns(dataset: EncodedDataset, columns: Int64Array, settings: Settings) -> pd.DataFrame:
    """Return the rows of `feature_test`'s table for `columns`, without scoring the others."""
    x = dataset.predictors
    features = np.flatnonzero(np.isin(x.column_indices, columns))
    subset = replace(x, matrix=x.matrix[:, features], column_indices=x.column_indices[features])
    table = run_feature_tests(replace(dataset, predictors=subset), settings, interactions=False)
    return table.reindex(x.names[columns])
