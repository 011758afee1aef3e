"""Out-of-bag predictions and importances against scikit-learn's trees."""

import numpy as np
import pytest
from oracle import sum_path_contributions
from sklearn.tree import DecisionTreeRegressor

from kmerf.forest.compiled import CompiledForest
from kmerf.forest.engine.oob_statistics import EvaluationSet
from kmerf.forest.engine.ranks import rank_features
from kmerf.inputs.encoding.response import make_numeric_response
from kmerf.support.grouping import center_within_groups


@pytest.mark.parametrize("mask", [[1, 0, 0], [0, 1, 1], [1, 1, 1], [0, 0, 0]])
def test_masked_predictions_sum_the_splits_on_tested_features(rng, mask):
    x = rng.normal(size=(400, 3)).astype(np.float32).astype(float)
    y, strata = x[:, :2] + rng.normal(size=(400, 2)), rng.integers(3, size=400)
    starts, mask = np.arange(301, dtype=np.uint32), np.array(mask, bool)
    response, options = make_numeric_response("y", y[:300]), {"min_samples_leaf": 10}
    forest = CompiledForest(rank_features(x), response, starts, options, 0)
    output = forest.grow(starts[None, :-1], range(1), EvaluationSet(y, strata, mask))
    weights, is_oob = forest.get_workspace().weights, ~output.in_bag[0]
    assert weights.max() > 1
    model = DecisionTreeRegressor(**options).fit(x, y, sample_weight=weights)
    expected = center_within_groups(sum_path_contributions(model, x[is_oob], mask), strata[is_oob])
    masked = output.oob_accumulator
    np.testing.assert_allclose(masked.predictions[is_oob], expected, atol=1e-9)
    assert not masked.predictions[~is_oob].any()
    unmasked = forest.grow(starts[None, :-1], range(1), EvaluationSet(y, strata)).oob_accumulator
    np.testing.assert_array_equal(masked.importances, unmasked.importances)
    np.testing.assert_array_equal(masked.exposures, unmasked.exposures)


def test_a_mask_of_the_wrong_length_raises(rng):
    x, y, starts = (
        rng.normal(size=(20, 3)),
        rng.normal(size=(20, 1)),
        np.arange(21, dtype=np.uint32),
    )
    forest = CompiledForest(rank_features(x), make_numeric_response("y", y), starts, {}, 0)
    with pytest.raises(ValueError, match="3 features; got 2"):
        forest.grow(
            starts[None, :-1], range(1), EvaluationSet(y, np.zeros(20, int), np.ones(2, bool))
        )
