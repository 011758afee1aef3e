import numpy as np
from scipy.stats import binom

import kmerf
from kmerf.api.options import parse_options
from kmerf.inputs.dataset import encode_dataset
from kmerf.procedure.planning import prepare_test
from kmerf.procedure.run import PermutationTest


def run_small_test(x, y=None, **options):
    defaults = {"reps": 99, "ntrees": 40, "random_state": 1, "workers": 1}
    return kmerf.independence_test(x, y, **defaults | options)


def assert_identical(actual, expected):
    assert (actual.statistic, actual.pvalue, actual.nobs) == (
        expected.statistic,
        expected.pvalue,
        expected.nobs,
    )
    np.testing.assert_array_equal(actual.null_distribution, expected.null_distribution)
    np.testing.assert_array_equal(actual.feature_importances, expected.feature_importances)


def assert_calibrated(pvalues, levels=(0.01, 0.05, 0.1, 0.5)):
    """Assert that no level has excess rejections. A valid test fails a level with probability 1e-4.

    The suite has a few hundred such checks, so about 1 in 50 changes of the random streams causes
    a spurious failure. With 750 p-values, a true size of 10% fails the 5% level 95% of the time.
    """
    pvalues = np.asarray(pvalues)
    assert np.all((pvalues > 0) & (pvalues <= 1))
    for level in levels:
        max_rejections = binom.isf(1e-4, len(pvalues), level)
        assert max_rejections < len(pvalues), f"{len(pvalues)} p-values cannot fail at {level}"
        assert np.sum(pvalues <= level) <= max_rejections, f"too many rejections at {level}"


def build_permutation_test(x, y, **options):
    """Return the prepared dataset, its `PermutationTest` and the observed forest's leaves."""
    defaults = {"method": "race", "ntrees": 20, "workers": 1, "random_state": 1}
    settings, data_options = parse_options(defaults | options)
    dataset = encode_dataset(x, y, forest=settings.forest.kind, **data_options)
    test = PermutationTest(*prepare_test(dataset, settings), settings)
    return test.dataset, test, test.forest_statistic.leaves


def get_forest_row_indices(dataset, test):
    """Return the caller's row indices, with the training rows first."""
    order = test.context.split.row_order
    return dataset.row_indices if order is None else dataset.row_indices[order]
