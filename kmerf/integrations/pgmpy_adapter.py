"""The conditional independence test in the form that pgmpy calls. It needs no import of pgmpy."""

from collections.abc import Hashable, Iterable
from typing import Any

from kmerf.integrations.symmetric_test import SymmetricTest, find_column_indices


class PgmpyTest:
    """A conditional independence test to pass as ``ci_test`` to pgmpy's ``PC``.

    Each variable serves as the response in turn, and the two p-values are combined, so the test
    is symmetric. It is exact if the conditioning set is empty or consists of a few categories, and
    otherwise approximate. A p-value depends on neither the order of the calls nor that of the
    columns. It is 1 if a variable is constant, or determined by the conditioning set.

    Parameters
    ----------
    data : table
        The data that the search is fitted to, with independent rows. Each test uses the rows that
        are complete in its own variables.
    **options
        - ``categorical``: the numeric columns that hold unordered codes. Text and categorical
          dtypes need no declaration.
        - ``reps``: the number of resamples, by default 2,000. The significance level must exceed
          ``2 / (reps + 1)``.
        - ``time``: False disables the warning about serially correlated rows.
        - ``adjustment``, ``duplicates``, ``workers``, ``random_state``: as in
          `kmerf.independence_test`.

    Attributes
    ----------
    p_value_ : float
        The p-value of the last call.
    effect_size_ : None
        There is none, so pgmpy's ``orient_rule`` may be ``"pvalue"`` but not ``"effect"``.
    seed : int
        The `random_state` that reproduces the p-values.

    Examples
    --------
    >>> import numpy as np, pandas as pd, kmerf
    >>> from pgmpy.causal_discovery import PC
    >>> data = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
    >>> data["c"] += data.a**2 + data.b**2
    >>> test = kmerf.integrations.PgmpyTest(data, random_state=0)
    >>> sorted(PC(ci_test=test, show_progress=False).fit(data).causal_graph_.edges)
    [('a', 'c'), ('b', 'c')]
    """

    effect_size_ = None

    def __init__(self, data: object, **options: Any) -> None:
        self._test = SymmetricTest(data, **options)
        self.seed = self._test.settings.seed

    def compute_pvalue(self, X: Hashable, Y: Hashable, Z: Iterable[Hashable] = ()) -> float:
        """Return the p-value for the independence of the columns `X` and `Y` given those in `Z`."""
        x, y = find_column_indices(self._test.names, [X, Y])
        return self._test.compute_pvalue(x, y, find_column_indices(self._test.names, Z))

    def __call__(
        self,
        X: Hashable,
        Y: Hashable,
        Z: Iterable[Hashable] = (),
        significance_level: float = 0.05,
        *,
        data: object = None,
        independencies: object = None,
    ) -> bool:
        """Return True if the independence of `X` and `Y` given `Z` is not rejected.

        The older ``pgmpy.estimators.PC`` also passes `data` and `independencies`, which are unused.
        """
        alpha = self._test.validate_alpha("significance_level", significance_level)
        # pgmpy's threads share this object, so the answer must not be read back from it.
        self.p_value_ = pvalue = self.compute_pvalue(X, Y, Z)
        return pvalue >= alpha
