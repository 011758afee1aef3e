"""The methods paragraph of a result or a table."""

import pandas as pd

from kmerf.results import KMERFResult


def describe_methods(result: KMERFResult | pd.DataFrame) -> str:
    """Return a paragraph for a paper's methods, and the references that it cites.

    Parameters
    ----------
    result : KMERFResult or pandas.DataFrame
        A result, or a table from `term_test`, `pairwise_test`, `feature_test`,
        `ksample_features` or `screen`. The paragraph of some of a table's rows describes the
        whole table, over which the p-values were corrected.

    Returns
    -------
    str

    Examples
    --------
    >>> import numpy as np, pandas as pd, kmerf
    >>> df = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=["a", "b", "y"])
    >>> print(kmerf.describe_methods(kmerf.term_test("y ~ a + b", data=df, random_state=0)))
    We tested whether y depends on each of 2 terms (a and b), given the other terms, with...
    """
    if isinstance(result, KMERFResult):
        return result.methods()
    if not isinstance(result, pd.DataFrame):
        raise TypeError(
            f"result must be a KMERFResult or a table of results; got {type(result).__name__}."
        )
    if "methods" not in result.attrs:
        raise ValueError(
            'result has no attrs["methods"]: it was stored by kmerf 0.2.0 or as text, or joins '
            "several tables. Pass a table as a test returned it."
        )
    return str(result.attrs["methods"])
