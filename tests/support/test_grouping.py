"""Group means against pandas."""

import numpy as np
import pandas as pd
import pytest

from kmerf.support.grouping import center_within_groups, compute_group_means


@pytest.mark.parametrize("shape", [(200,), (200, 1), (200, 5), (200, 0)])
def test_group_means_match_pandas_with_missing_values_and_empty_groups(rng, shape):
    values = np.where(rng.random(shape) < 0.1, np.nan, 1e6 + rng.normal(size=shape))
    groups = rng.choice([0, 1, 2, 5], 200)
    expected = pd.DataFrame(values).groupby(groups).mean().reindex(range(6)).to_numpy()
    expected = expected.reshape(6, *shape[1:])
    np.testing.assert_array_equal(compute_group_means(values, groups), expected)
    np.testing.assert_array_equal(center_within_groups(values, groups), values - expected[groups])


def test_group_means_accept_other_dtypes_and_infinity():
    groups = np.array([1, 0, 1], np.uint32)
    assert compute_group_means([True, True, False], groups).tolist() == [1, 0.5]
    assert compute_group_means([np.inf, 2, 3], groups).tolist() == [2, np.inf]


@pytest.mark.parametrize("groups", [[0, 1], [0, -1, 1]])
def test_invalid_group_codes_raise(groups):
    with pytest.raises(ValueError, match="one non-negative code for each of the 3 rows"):
        compute_group_means([1.0, 2.0, 3.0], groups)
