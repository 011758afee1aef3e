"""Out-of-bag importances and R-squared."""

import numpy as np
import pytest
from helpers import run_small_test
from nulls import DESIGNS, NULLS
from scipy.stats import binom, ttest_1samp
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.tree import DecisionTreeRegressor

import kmerf
from kmerf.forest.compiled import CompiledForest
from kmerf.forest.engine.oob_statistics import OOB_IMPORTANCE, EvaluationSet
from kmerf.forest.engine.ranks import rank_features
from kmerf.inputs.encoding.response import make_numeric_response


def test_oob_importances_and_predictions_match_sklearn_tree(rng):
    x = rng.normal(size=(300, 3)).astype(np.float32).astype(float)
    y, starts = x[:, :2] + rng.normal(size=(300, 2)), np.arange(101, dtype=np.uint32)
    options = {"min_samples_leaf": 10}
    forest = CompiledForest(
        rank_features(x),
        make_numeric_response("y", y[:100]),
        starts,
        options | {"bootstrap": False},
        0,
    )
    accumulator = forest.grow(
        starts[None, :-1], range(1), EvaluationSet(y, np.zeros(300, int))
    ).oob_accumulator
    model = DecisionTreeRegressor(**options).fit(x[:100], y[:100])
    tree, paths, expected = model.tree_, model.decision_path(x[100:]).toarray() > 0, np.zeros(3)
    for node in np.flatnonzero(tree.children_left > 0):
        rows, left, right = paths[:, node], tree.children_left[node], tree.children_right[node]
        fitted = np.where(paths[rows, left, None], tree.value[left].T, tree.value[right].T)
        expected[tree.feature[node]] += (fitted * (y[100:][rows] - y[100:][rows].mean(0))).sum()
    np.testing.assert_allclose(accumulator.importances[OOB_IMPORTANCE], expected / 199, atol=1e-9)
    predicted = model.predict(x[100:])
    np.testing.assert_allclose(
        accumulator.predictions[100:], predicted - predicted.mean(0), atol=1e-9
    )


def test_oob_importance_has_no_cardinality_bias(rng):
    a, b = (
        np.c_[rng.random(25_000) < probability, rng.normal(size=(25_000, 8))]
        for probability in (0.4, 0.48)
    )
    result = kmerf.ksample_test(a, b, reps=1, ntrees=100, random_state=0)
    assert result.feature_importances.idxmax() == result.impurity_importances.idxmin() == "x0"


@pytest.mark.parametrize("name", ["regression", "gaps and categories", *DESIGNS])
def test_null_importance_has_zero_mean_and_rsquared_intervals_hold_zero(rng, name):
    results = [
        run_small_test(**NULLS[name](rng, 60), reps=1, ntrees=64, random_state=s) for s in range(60)
    ]
    assert ttest_1samp([r.feature_importances.sum() for r in results], 0).pvalue > 1e-4
    assert min(r.rsquared for r in results) == 0
    assert sum(r.conf_int()[0] > 0 for r in results) <= binom.isf(1e-4, 60, 0.05)


@pytest.mark.parametrize(
    "options", [{}, {"bootstrap": False, "min_samples_leaf": 3}, {"ccp_alpha": 0.01}]
)
def test_rsquared_interval_covers_sklearn_test_rsquared(rng, options):
    x = rng.normal(size=(5000, 4))
    y = x[:, 0] ** 2 + x[:, 1] + 0.7 * rng.normal(size=5000)
    result = run_small_test(x[:400], y[:400], reps=1, ntrees=50, **options)
    forest = RandomForestRegressor(50, random_state=0).fit(x[:400], y[:400])
    lower, upper = result.conf_int(0.001)
    assert lower < r2_score(y[400:], forest.predict(x[400:])) < upper < lower + 0.25
    assert result.conf_int()[0] > lower
    assert list(result.feature_importances.nlargest(2).index) == ["x0", "x1"]


def test_rsquared_of_a_confounded_binary_column_is_partial(rng):
    z = rng.normal(size=(1500, 2))
    x = z[:, 0] + 0.4 * rng.normal(size=1500) > 0
    y = 1.5 * x + z.sum(axis=1) + rng.normal(size=1500)
    full, reduced = (np.linalg.lstsq(np.c_[np.ones(1500), d], y)[1] for d in (np.c_[z, x], z))
    result = run_small_test(x, y, covariates=z, adjustment="linear", reps=1, ntrees=100)
    assert result.rsquared == pytest.approx((1 - full / reduced).item(), rel=0.2)


def test_rsquared_is_relative_to_total_within_stratum_variance(rng):
    x, sites = rng.normal(size=(600, 2)), np.arange(600) % 30
    y = x[:, 0] + 10 * sites + rng.normal(size=600)
    assert 0.3 < run_small_test(x, y, strata=sites, reps=1, ntrees=100).rsquared < 0.55
    wide = x[:, :1] + 2 * rng.normal(size=(600, 80))
    for options in {}, {"metric": "euclidean"}:
        assert 0.14 < run_small_test(x, wide, reps=1, ntrees=100, **options).rsquared < 0.24
