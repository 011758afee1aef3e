"""The compiled trees against scikit-learn's."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import is_same_partition
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import kmerf
from kmerf.forest.compiled import CompiledForest
from kmerf.forest.engine import ranks
from kmerf.forest.engine.oob_statistics import EMPTY_EVALUATION_SET
from kmerf.inputs.encoding.response import CategoricalResponse, make_numeric_response

# The capacities of the table and the histogram: each search alone, in sequence, and the default.
SCAN_ONLY = 0, 0
CAPACITIES = [SCAN_ONLY, (500, 0), (0, 500), (20, 0), (8, 70), None]


def grow_trees(x, response, n_train=None, trees=1, capacities=None, **options):
    n_train = n_train or x.shape[0]
    starts = np.arange(n_train + 1, dtype=np.uint32)
    forest = CompiledForest(ranks.rank_features(x), response, starts, options, seed=3)
    if capacities is not None:
        forest.tree_parameters = forest.tree_parameters._replace(
            table_capacity=capacities[0], histogram_capacity=capacities[1]
        )
    return forest.grow(starts[None, :-1], range(trees), EMPTY_EVALUATION_SET)


def round_to_float32(values):
    return values.astype(np.float32).astype(float)


@given(
    seed=st.integers(0, 10_000),
    n=st.integers(12, 300),
    p=st.sampled_from([1, 2, 5, 17, 40]),
    outputs=st.sampled_from([1, 1, 2, 7, 8, 16]),
    kind=st.sampled_from(["normal", "rounded", "zeros", "binary"]),
    capacities=st.sampled_from(CAPACITIES),
    options=st.fixed_dictionaries(
        {"min_samples_leaf": st.sampled_from([1, 2, 5, 0.1])},
        optional={"max_depth": st.integers(1, 6), "min_samples_split": st.sampled_from([7, 0.3])},
    ),
)
def test_trees_split_as_scikit_learn_does(seed, n, p, outputs, kind, capacities, options):
    rng = np.random.default_rng(seed)
    x = round_to_float32(rng.normal(size=(n, p)))
    x = {
        "normal": x,
        "rounded": np.rint(2 * x),
        "zeros": x * (abs(x) > 1),
        "binary": 1.0 * (x > 0),
    }[kind]
    y = rng.normal(size=(n, outputs)) + x[:, :1]
    actual = grow_trees(
        x, make_numeric_response("y", y), capacities=capacities, bootstrap=False, **options
    )
    expected = DecisionTreeRegressor(**options).fit(x, y).apply(x)
    assert is_same_partition(actual.leaves[0, 0], expected)


@pytest.mark.parametrize("zeros", [0, 0.3, 1.2])
@pytest.mark.parametrize(
    ("n_classes", "capacities"),
    # Only the scan supports more than 30 classes.
    [*product([2, 5, 12], CAPACITIES), (60, SCAN_ONLY), (60, None)],
)
def test_classes_split_by_gini(rng, n_classes, capacities, zeros):
    x = round_to_float32(rng.normal(size=(500, 6)))
    x = np.rint(8 * x) * (abs(x) > zeros) if zeros else x
    labels = np.digitize(
        x[:, 0] + x[:, 1] + rng.normal(size=500), np.linspace(-2, 2, n_classes - 1)
    )
    options = {"min_samples_leaf": 25, "max_depth": 3}
    response = CategoricalResponse("y", labels, labels, 1.0, names=tuple(range(n_classes)))
    actual = grow_trees(
        x, response, capacities=capacities, bootstrap=False, max_features=None, **options
    )
    expected = DecisionTreeClassifier(**options).fit(x, labels)
    assert is_same_partition(actual.leaves[0, 0], expected.apply(x))
    # Beyond 30 classes, importances are computed on a random projection of the indicators.
    tolerance = 1e-9 if n_classes <= 30 else 0.08
    np.testing.assert_allclose(
        actual.oob_accumulator.importances[0], expected.feature_importances_, atol=tolerance
    )


@pytest.mark.parametrize("n", [2047, 2048, 5000])
def test_largest_histogram_splits_as_scikit_learn_does(rng, n):
    """Two values of y in equal numbers, ordered by a column, give the largest integer sums."""
    x = round_to_float32(rng.normal(size=(n, 9)))
    y = np.sign(x[:, 8:]) + 0.05 * rng.normal(size=(n, 1))
    options = {"min_samples_leaf": 5, "max_depth": 12}
    actual = grow_trees(x, make_numeric_response("y", y), bootstrap=False, **options)
    expected = DecisionTreeRegressor(**options).fit(x, y).apply(x)
    assert is_same_partition(actual.leaves[0, 0], expected)


@pytest.mark.parametrize("capacities", CAPACITIES[1:])
@pytest.mark.parametrize("options", [{}, {"max_features": 4}])
def test_every_search_grows_the_same_bootstrap_trees(rng, capacities, options):
    x = rng.normal(size=(260, 19))
    x[:, 8:16], x[:, 16:] = x[:, 8:16] > 1, x[:, 16:].round()
    response = make_numeric_response("y", rng.normal(size=(200, 1)))
    # In smaller leaves, features tie, and the searches visit nodes in different orders.
    arguments = {"n_train": 200, "trees": 10, "min_samples_leaf": 12} | options
    arguments |= {"max_depth": 1} if options else {}
    expected = grow_trees(x, response, capacities=SCAN_ONLY, **arguments).leaves[0]
    actual = grow_trees(x, response, capacities=capacities, **arguments).leaves[0]
    assert all(map(is_same_partition, actual, expected, strict=True))


def test_held_out_rows_are_split_at_midpoint_thresholds(rng):
    x = round_to_float32(rng.normal(size=(9000, 3)))
    y = rng.normal(size=(300, 1))
    actual = grow_trees(
        x, make_numeric_response("y", y), n_train=300, bootstrap=False, min_samples_leaf=12
    )
    expected = DecisionTreeRegressor(min_samples_leaf=12).fit(x[:300], y).apply(x)
    assert is_same_partition(actual.leaves[0, 0, :2000], expected[:2000])


@pytest.mark.parametrize("y", [np.exp(np.linspace(0, 12, 90)), np.r_[np.sin(np.arange(89)), 1e30]])
def test_wide_ranges_of_y_grow_to_purity(rng, y):
    output = grow_trees(
        rng.normal(size=(90, 20)), make_numeric_response("y", y[:, None]), bootstrap=False
    )
    assert len(np.unique(output.leaves)) == 90


@pytest.mark.parametrize("options", [{}, {"max_features": 3}])
@pytest.mark.parametrize(("density", "p", "outputs"), [(0.04, 30, 1), (0.01, 300, 9), (0.2, 30, 1)])
def test_sparse_storage_grows_the_same_trees(rng, monkeypatch, options, density, p, outputs):
    x = rng.normal(size=(200, p)) * (rng.random((200, p)) < density)
    response = make_numeric_response("y", rng.normal(size=(150, outputs)))
    options = options | {"min_samples_split": 3}  # Dense storage has a shortcut for two rows.
    expected = grow_trees(x, response, n_train=150, trees=5, capacities=SCAN_ONLY, **options)
    monkeypatch.setattr(ranks, "_MAX_DENSE_ELEMENTS", 0)
    assert ranks.rank_features(sparse.csc_array(x)).is_dense == (density > 0.05)
    unsorted = sparse.csc_array(x[::-1])[np.arange(200)[::-1]]
    actual = grow_trees(unsorted, response, n_train=150, trees=5, **options)
    np.testing.assert_array_equal(actual.leaves, expected.leaves)


@pytest.mark.parametrize("sign", [1, -1])
def test_tied_features_have_equal_importance(rng, sign):
    column = rng.normal(size=(300, 1))
    x = np.hstack([column, sign * column, column])
    result = kmerf.independence_test(x, rng.normal(size=300), reps=1, random_state=0)
    np.testing.assert_allclose(result.impurity_importances, 1 / 3, atol=0.02)


@pytest.mark.parametrize(
    ("is_categorical", "options"),
    [
        (False, {}),
        (False, {"max_features": 2, "min_samples_leaf": 4}),
        (False, {"max_samples": 0.3}),
        (False, {"max_samples": 25, "max_features": 0.5}),
        (True, {}),
        (True, {"max_features": "log2", "min_samples_split": 10}),
    ],
)
def test_forest_matches_scikit_learn_within_monte_carlo_error(rng, is_categorical, options):
    x = rng.normal(size=(50, 9))
    x[:, 5:] = x[:, 5:] > 1
    y = x[:, 0] + rng.normal(size=50)
    y = y > 0 if is_categorical else y
    forest = RandomForestClassifier if is_categorical else RandomForestRegressor
    fits = [forest(700, random_state=seed, **options).fit(x, y).apply(x) for seed in (0, 1)]
    first, second = ((leaves[:, None] == leaves).mean(axis=2) for leaves in fits)
    actual = kmerf.proximity_kernel(x, y, ntrees=700, random_state=0, **options)
    assert np.linalg.norm(actual - first) < 1.3 * np.linalg.norm(second - first)
    assert actual.mean() == pytest.approx(first.mean(), rel=0.04)


def test_bootstrap_draws_whole_clusters(rng):
    starts = np.array([0, 3, 4, 9, 11, 20], np.uint32)
    response = make_numeric_response("y", rng.normal(size=(20, 1)))
    forest = CompiledForest(ranks.rank_features(rng.normal(size=(20, 2))), response, starts, {}, 0)
    in_bag = forest.grow(
        np.arange(20, dtype=np.uint32)[None], range(400), EMPTY_EVALUATION_SET
    ).in_bag
    np.testing.assert_array_equal(in_bag, in_bag[:, np.repeat(starts[:-1], np.diff(starts))])
    assert in_bag.mean() == pytest.approx(1 - 0.8**5, abs=0.04)
