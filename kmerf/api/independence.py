"""The test of whether y depends on x."""

from typing import Unpack

from kmerf.api.execution import run_test
from kmerf.api.options import TestOptions, parse_options, with_shared_options
from kmerf.inputs.dataset import encode_dataset
from kmerf.results import KMERFResult


@with_shared_options()
def independence_test(x: object, y: object = None, **options: Unpack[TestOptions]) -> KMERFResult:
    """Test whether y depends on the columns of x.

    A random forest of y on x defines a proximity kernel on the rows. The statistic is its
    unbiased correlation with the distance-induced kernel of y (Panda, Shen and Vogelstein).
    The permutation p-value is exact at any sample size, unless the result reports that it is
    approximate.

    Parameters
    ----------
    x : table or str
        One row for each observation: a list, NumPy array, pandas or polars frame or series,
        SciPy sparse matrix or rpy2 object. Columns may be numbers, booleans, categories,
        text, dates or durations. Or a formula such as ``"y ~ a + C(b)"`` or ``"y ~ ."``.
        ``"y ~ a:b | a + b"`` tests the interaction alone. ``strata(g)``, ``cluster(id)`` and
        ``(1 | id)`` declare the design.
    y : table
        The response. Several columns are standardized and tested jointly. Two pandas objects
        are aligned on their index.
    {options}

    Returns
    -------
    KMERFResult

    See Also
    --------
    feature_test : Which columns does y depend on?
    ksample_test : Do several samples share a distribution?
    screen : The same test for many responses.

    References
    ----------
    Panda, Shen and Vogelstein, "Learning Interpretable Characteristic Kernels via Decision
    Forests", arXiv:1812.00029 (2018).

    Examples
    --------
    >>> import numpy as np, kmerf
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=(100, 5))
    >>> y = x[:, 2] ** 2 + rng.normal(scale=0.5, size=100)
    >>> result = kmerf.independence_test(x, y, random_state=0)
    >>> round(result.pvalue, 3), result.feature_importances.idxmax()
    (0.001, 'x2')
    """
    settings, data_options = parse_options(options)
    return run_test(encode_dataset(x, y, forest=settings.forest.kind, **data_options), settings)
