"""Forests that scikit-learn fits: out-of-bag statistics, and parameters that refer to columns."""

import numpy as np
import pandas as pd
import pytest
from helpers import run_small_test
from oracle import sum_path_contributions
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import (
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    RandomTreesEmbedding,
)

from kmerf.forest.engine.oob_statistics import OOB_IMPORTANCE, EvaluationSet
from kmerf.forest.options import parse_forest_spec
from kmerf.forest.training import make_forest
from kmerf.inputs.encoding.predictors import Predictors
from kmerf.inputs.encoding.response import make_numeric_response
from kmerf.support.grouping import center_within_groups


def build_forest(x, y, spec, cluster_size=1):
    predictors = Predictors(x, np.arange(x.shape[1]), pd.RangeIndex(x.shape[1]))
    cluster_start = np.arange(0, len(y) + 1, cluster_size, dtype=np.uint32)
    forest = make_forest(predictors, make_numeric_response("y", y), cluster_start, spec, 5)
    return forest, np.arange(len(y), dtype=np.uint32)[None]


@pytest.mark.parametrize("mask", [[], [True, False, False], [False, True, True]])
@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestRegressor(min_samples_leaf=4),
        RandomForestRegressor(max_leaf_nodes=9),  # Nodes are numbered best first.
        RandomForestRegressor(ccp_alpha=100),  # No splits.
        ExtraTreesRegressor(bootstrap=True, max_samples=0.5),
    ],
)
def test_oob_statistics_match_the_fitted_trees(rng, estimator, mask):
    x, strata = rng.normal(size=(150, 3)), rng.integers(3, size=150)
    y = x[:, :2] + rng.normal(size=(150, 2))
    forest, identity = build_forest(x, y[:120], parse_forest_spec(estimator, 3, {}))
    evaluation_set = EvaluationSet(y, strata, np.array(mask, bool))
    actual = forest.grow(identity, range(3), evaluation_set).oob_accumulator
    fitted = clone(estimator).set_params(n_estimators=3, random_state=5)
    fitted.fit(forest.matrix[:120], y[:120])
    predictions, importances = np.zeros((150, 2)), np.zeros(3)
    for model, in_bag_rows in zip(fitted, fitted.estimators_samples_, strict=True):
        rows = np.setdiff1d(np.arange(150), in_bag_rows)
        contributions = sum_path_contributions(model, forest.matrix[rows], mask or [True] * 3)
        predictions[rows] += center_within_groups(contributions, strata[rows])
        tree, paths = model.tree_, model.decision_path(forest.matrix[rows]).toarray() > 0
        residuals = center_within_groups(y[rows], strata[rows])
        for node in np.flatnonzero((tree.children_left > 0) & paths.any(axis=0)):
            left, right = tree.children_left[node], tree.children_right[node]
            step = (tree.value[left] - tree.value[right])[:, 0]
            centered = residuals[paths[:, left]] - residuals[paths[:, node]].mean(axis=0)
            importances[tree.feature[node]] += centered.sum(axis=0) @ step / (len(rows) - 3)
    np.testing.assert_allclose(actual.predictions, predictions, atol=1e-9)
    np.testing.assert_allclose(actual.importances[OOB_IMPORTANCE], importances, atol=1e-9)


@pytest.mark.parametrize(
    ("estimator", "draw_count"),
    [
        (RandomForestRegressor(), 10),
        (RandomForestRegressor(max_samples=20), 5),
        (ExtraTreesRegressor(min_samples_leaf=2), 10),
    ],
)
def test_cluster_bootstrap_draws_whole_clusters_in_any_batches(rng, estimator, draw_count):
    x, y = rng.normal(size=(40, 2)), rng.normal(size=(40, 1))
    spec = parse_forest_spec(estimator, 60, {}).with_cluster_bootstrap()
    forest, identity = build_forest(x, y, spec, cluster_size=4)
    evaluation_set = EvaluationSet(y, np.zeros(40, int))
    leaves, accumulator, in_bag = forest.grow(identity, range(60), evaluation_set)
    np.testing.assert_array_equal(in_bag, in_bag[:, ::4].repeat(4, axis=1))
    assert in_bag.mean() == pytest.approx(1 - 0.9**draw_count, abs=0.05)
    assert np.isfinite(accumulator.predictions).all()
    np.testing.assert_array_equal(forest.grow(identity, range(57, 60)).leaves, leaves[:, 57:])


@pytest.mark.parametrize("clusters", [None, np.arange(300) // 3], ids=["rows", "clusters"])
@pytest.mark.parametrize("bootstrap", [True, False])
def test_rsquared_and_importances_reflect_the_estimators_parameters(rng, bootstrap, clusters):
    x = rng.normal(size=(300, 2))
    y = 2 * np.sign(x[:, 0]) + 1.5 * np.sign(x[:, 1])

    def run_test(max_depth):
        forest = RandomForestRegressor(max_depth=max_depth, bootstrap=bootstrap)
        return run_small_test(x, y, forest=forest, clusters=clusters, reps=1, ntrees=20)

    stumps, trees = run_test(1), run_test(2)
    assert stumps.rsquared == pytest.approx(4 / 6.25, abs=0.1)
    assert stumps.feature_importances.x1 < 0.05
    assert trees.rsquared > 0.95
    assert trees.feature_importances.x1 == pytest.approx(2.25 / 6.25, abs=0.1)


class UnreportedSampleForest(RandomForestRegressor):
    """Fits every tree to all rows, but reports a bootstrap sample."""

    def fit(self, x, y, sample_weight=None):
        for tree in super().fit(x, y, sample_weight):
            tree.fit(x, y, sample_weight)
        return self


@pytest.mark.parametrize(
    ("forest", "cluster_size"),
    [
        (RandomForestRegressor(), 5),
        (UnreportedSampleForest(min_samples_leaf=2), 1),
        (RandomTreesEmbedding(), 1),
    ],
)
def test_rsquared_of_null_data_uses_no_row_that_a_tree_has_seen(rng, forest, cluster_size):
    clusters = np.arange(150).repeat(cluster_size)
    x = rng.normal(size=(150, 4))[clusters] + 1e-3 * rng.normal(size=(len(clusters), 4))
    y = rng.normal(size=150)[clusters]
    assert (
        abs(run_small_test(x, y, forest=forest, clusters=clusters, reps=1, ntrees=20).rsquared)
        < 0.15
    )


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", {True: 3}])
def test_cluster_bootstrap_allows_a_weighted_class_to_be_absent(rng, class_weight):
    clusters, forest = np.arange(60) // 3, RandomForestClassifier(class_weight=class_weight)
    result = run_small_test(
        rng.random(60), clusters < 2, forest=forest, clusters=clusters, reps=1, ntrees=40
    )
    assert np.isfinite(result.rsquared)


@pytest.fixture
def site_data(rng):
    """y is the parity of `site`, which one categorical split finds and no threshold does."""
    site = rng.permutation(200) % 10
    columns = {"fixed": 1, "color": rng.choice(list("rgb"), 200), "site": site}
    return pd.DataFrame(columns).assign(age=rng.random(200)), site % 2 + 0.01 * rng.random(200)


@pytest.mark.parametrize(
    ("categorical_features", "convert_site"),
    [
        ([2], lambda site: site),
        (["site"], lambda site: site),
        ([False, False, True, False], lambda site: site),
        (["color", "site"], lambda site: site.where(site != 3)),
        (["site"], lambda site: "s" + site.astype(str)),
        ("from_dtype", lambda site: site.astype("category")),
    ],
)
def test_categorical_features_refer_to_the_columns_of_x(
    site_data, categorical_features, convert_site
):
    x, y = site_data
    forest = RandomForestRegressor(max_depth=1, categorical_features=categorical_features)
    x = x.assign(site=convert_site(x.site))
    result = run_small_test(x, y, forest=forest, missing="keep", reps=1, ntrees=10)
    assert result.impurity_importances.site == 1
    assert result.feature_importances.site == pytest.approx(1, abs=0.05)
    assert result.rsquared > 0.99


def test_categorical_features_apply_to_sparse_x_and_within_strata(site_data):
    x, y = site_data
    options = {"categorical_features": [0], "max_depth": 1, "reps": 1, "ntrees": 10}
    matrix = x[["site", "age"]].to_numpy()
    assert run_small_test(sparse.csr_array(matrix), y, **options).rsquared > 0.99
    assert run_small_test(matrix, y, strata=x.site + 5 * x.age > 7, **options).rsquared > 0.9
    assert run_small_test(matrix, y, **options | {"categorical_features": []}).rsquared < 0.5


@pytest.mark.parametrize("value", [["town"], [4], [-1], [True, False], "auto"])
def test_invalid_categorical_features_raise(site_data, value):
    with pytest.raises(ValueError, match="mask of x's 4 columns; got"):
        run_small_test(*site_data, categorical_features=value)
