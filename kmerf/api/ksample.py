"""The test of whether several samples share a distribution."""

from typing import Unpack

from kmerf.api.execution import run_test
from kmerf.api.options import TestOptions, parse_options, with_shared_options
from kmerf.inputs.ksample.stacking import encode_samples
from kmerf.results import KMERFResult


@with_shared_options(without=("data", "lags"), missing="keep")
def ksample_test(*samples: object, **options: Unpack[TestOptions]) -> KMERFResult:
    """Test whether two or more samples come from one distribution.

    This is `independence_test` of the stacked samples against the label of the sample
    that each row came from.

    Parameters
    ----------
    *samples : tables
        The samples, of any sizes, or one dict of them by name. Columns are aligned by name.
    {options}

    Returns
    -------
    KMERFResult
        Its importances show the columns in which the samples differ.

    Notes
    -----
    Each design argument is the name of a column of the samples, one value for each
    stacked row, or a list with one table for each sample. Equal labels in different samples
    mean the same group.

    Missing values are kept by default, since the samples may differ in missingness. A column
    that only identifies the sample is dropped.

    With `time`, samples that are separate windows of a series are compared by contiguous blocks,
    which are long enough for the autocorrelation. Each sample needs 4 blocks.

    With a `metric` or an `event`, the samples are the response and their label is x.

    Examples
    --------
    >>> import numpy as np, kmerf
    >>> rng = np.random.default_rng(0)
    >>> a, b = rng.normal(size=(40, 3)), rng.normal(size=(60, 3)) + [0, 2, 0]
    >>> result = kmerf.ksample_test(a, b, random_state=0)
    >>> round(result.pvalue, 3), result.feature_importances.idxmax()
    (0.001, 'x1')
    """
    settings, data_options = parse_options(options)
    dataset, sample_sizes = encode_samples(samples, settings.forest.kind, data_options)
    return run_test(dataset, settings, list(sample_sizes))
