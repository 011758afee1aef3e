"""Arguments, results and reproducibility."""

import dataclasses
import pickle
import random
import subprocess
import sys
import threading
from itertools import permutations

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import assert_identical, run_small_test
from sklearn.base import BaseEstimator
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    RandomForestRegressor,
)

import kmerf
from kmerf.support.parallel import open_backend_pool


class Booster(BaseEstimator):
    """An estimator with the attributes that XGBoost's models share with a forest."""

    def __init__(self, n_estimators=10, n_jobs=1):
        self.n_estimators, self.n_jobs = n_estimators, n_jobs

    def apply(self, x):
        return np.zeros((len(x), self.n_estimators), np.float32)


def test_the_published_example():
    statistic, pvalue = kmerf.independence_test(np.arange(100), np.arange(100), random_state=0)
    assert pvalue == 1 / 1001
    assert statistic == pytest.approx(0.27, abs=0.015)


@pytest.mark.parametrize("method", ["race", "permutation", "holdout"])
@pytest.mark.parametrize("adaptive", [False, True])
def test_results_do_not_depend_on_workers(x, rng, method, adaptive):
    y = 0.4 * x[:, 0] + rng.normal(size=60)
    options = {"method": method, "adaptive": adaptive, "ntrees": 300}
    for workers in (2, 5):
        assert_identical(
            run_small_test(x, y, **options), run_small_test(x, y, workers=workers, **options)
        )


@pytest.mark.parametrize(
    "make_random_state", [lambda seed: None, np.random.default_rng, np.random.RandomState]
)
def test_recorded_seed_reproduces_the_result(x, y, make_random_state):
    first = run_small_test(x, y, random_state=make_random_state(3))
    assert_identical(first, run_small_test(x, y, random_state=first.seed))
    assert first.statistic != run_small_test(x, y, random_state=make_random_state(4)).statistic
    assert (run_small_test(x, y, random_state=make_random_state(3)).seed == first.seed) == (
        make_random_state(3) is not None
    )


@pytest.mark.parametrize("options", [{}, {"max_leaf_nodes": 4, "reps": 2, "ntrees": 3}])
def test_data_and_global_random_state_stay_untouched(x, y, options):
    frame = pd.DataFrame(x).assign(**{"Unnamed: 0": np.arange(60.0)}).iloc[:, ::-1]
    before = pickle.dumps((frame, y, random.getstate(), np.random.get_state()))  # noqa: NPY002
    with pytest.warns(kmerf.KMERFWarning):
        run_small_test(frame, y, random_state=None, **options)
    assert pickle.dumps((frame, y, random.getstate(), np.random.get_state())) == before  # noqa: NPY002


def test_result_is_frozen_and_pickles(x, y):
    result = run_small_test(x, y)
    copy = pickle.loads(pickle.dumps(result))
    assert_identical(result, copy)
    assert str(copy.summary()) == str(result.summary())
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.pvalue = 0
    with pytest.raises(ValueError, match="read-only"):
        result.null_distribution[0] = 0


def test_full_null_distribution_holds_the_statistic_of_each_other_permutation(rng):
    """Five values have 120 permutations, and a separate test computes each one's covariance."""
    x, y = rng.normal(size=(5, 2)), rng.normal(size=5)
    result = run_small_test(x, y, method="permutation", reps=200)
    covariances = np.array(
        [run_small_test(x, order, reps=1).covariance for order in permutations(y)]
    )
    expected = covariances[1:] * result.statistic / result.covariance
    np.testing.assert_allclose(np.sort(result.null_distribution), np.sort(expected), atol=1e-9)
    assert result.pvalue == np.mean(covariances >= covariances[0] - 1e-12)


@pytest.mark.parametrize(
    ("convert", "kind"),
    [
        (lambda y: y, "regression"),
        (lambda y: np.digitize(y, [-1, 1]), "regression"),
        (lambda y: pd.cut(y, 3), "regression"),
        (lambda y: pd.cut(y, 3).as_unordered(), "classification"),
        (lambda y: np.digitize(y, [-1, 1]).astype(str), "classification"),
        (lambda y: y > 0, "classification"),
        (lambda y: np.where(y > 0, 2.5, 7), "classification"),
    ],
)
def test_auto_forest(x, y, convert, kind):
    assert f"40 {kind} trees" in str(run_small_test(x, convert(y)).summary())


@pytest.mark.parametrize(
    "options",
    [
        {"criterion": "absolute_error"},
        {"max_leaf_nodes": 5, "method": "holdout"},
        {"forest": ExtraTreesRegressor(8, min_samples_leaf=3, n_jobs=2), "ntrees": None},
    ],
)
def test_other_options_run_on_scikit_learn(x, y, options):
    options = {"reps": 9, "ntrees": 8} | options
    result = run_small_test(x * 1e-12, y + 1.7e9, **options)
    assert result.pvalue == 0.1
    assert result.feature_importances.idxmax() == "x0"
    assert "8 regression trees" in str(result.summary())
    assert "scikit-learn" in str(result.summary())
    assert_identical(result, run_small_test(x * 1e-12, y + 1.7e9, workers=2, **options))


def test_scikit_learn_options_keep_the_unit_and_labels_of_y(x, y):
    def compute_kernel(y, **options):
        return kmerf.proximity_kernel(x, y, ntrees=5, random_state=0, **options)

    assert compute_kernel(y, min_impurity_decrease=5).min() == 1
    assert compute_kernel(100 * y, min_impurity_decrease=5).min() == 0
    labels = np.where(y > 0, "high", "low")
    assert compute_kernel(labels, class_weight={"high": 1, "low": 3}).min() == 0


def test_forest_object_stays_unfitted_and_provides_the_seed(x, y):
    forest = ExtraTreesClassifier(4, random_state=5)
    assert kmerf.independence_test(x, y > 0, forest=forest, reps=2).seed == 5
    assert not hasattr(forest, "estimators_")


def test_singleton_leaves_warn(x, y):
    with pytest.warns(kmerf.KMERFWarning, match="raise min_samples_leaf"):
        assert tuple(run_small_test(x, y, bootstrap=False)) == (0, 1)


def test_integral_floats_and_numpy_integers_are_accepted(x, y):
    assert_identical(
        run_small_test(x, y, ntrees=20.0, reps=np.int64(99)), run_small_test(x, y, ntrees=20)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reps": 0}, "reps must be a whole number"),
        ({"reps": True}, "reps must be a whole number"),
        ({"reps": 10**9}, "reps must be at most"),
        ({"ntrees": 2.5}, "ntrees must be a whole number"),
        ({"ntrees": np.inf}, "ntrees must be a whole number"),
        ({"workers": 0}, "workers must be"),
        ({"method": "chi2"}, 'method must be "auto", "race"'),
        ({"missing": "omit"}, "missing must be"),
        ({"adaptive": "False"}, "adaptive must be True or False"),
        ({"progress": "yes"}, "progress must be"),
        ({"forest": "regression"}, "forest must be"),
        ({"forest": GradientBoostingRegressor()}, "independent trees"),
        ({"forest": RandomForestRegressor}, "forest must be"),
        ({"forest": "classifier"}, "too many for classes"),
        ({"random_state": -1}, "random_state must be"),
        ({"random_state": "1"}, "random_state must be"),
        ({"max_feature": 2}, "Did you mean max_features"),
        ({"n_estimators": 2}, "Use ntrees"),
        ({"permutations": 9}, "Use reps"),
        ({"n_resamples": 9}, "Use reps"),
        ({"mtry": 2}, "Use max_features"),
        ({"num.trees": 2}, "Use ntrees"),
        ({"by": "margin"}, "use term_test"),
        ({"method": "bray"}, 'use metric="bray"'),
        ({"groups": [1]}, "use strata.*use clusters"),
        ({"sample_weight": [1]}, "same weight"),
        ({"forest": Booster()}, "independent trees, such as .* not Booster"),
        ({"monotonic_cst": [1]}, "one entry for each of x's 4 columns"),
        ({"class_weight": "balanced"}, "class_weight"),
        ({"max_features": "half"}, "max_features must be"),
        ({"max_features": 1.5}, "max_features must be"),
        ({"min_samples_leaf": 0}, "min_samples_leaf must be"),
        ({"min_samples_leaf": 40}, "No tree can split"),
        ({"min_samples_split": 1}, "min_samples_split must be"),
        ({"max_depth": 0}, "max_depth must be"),
        ({"max_samples": 10**6}, "max_samples may be at most"),
        ({"max_samples": 0.5, "bootstrap": False}, "needs bootstrap=True"),
    ],
)
def test_invalid_options_raise_specific_errors(x, y, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run_small_test(x, y, **options)


@pytest.mark.parametrize(("auto", "method"), [(True, "race"), (False, "permutation")])
def test_kmerf_class_matches_independence_test(x, y, auto, method):
    test = kmerf.KMERF(ntrees=40, min_samples_leaf=2, random_state=1, n_jobs=2)
    output = test.test(x, y[:, None], reps=99, auto=auto)
    expected = run_small_test(x, y, method=method, min_samples_leaf=2)
    assert (output.stat, output.pvalue) == tuple(expected)
    assert test.statistic(x, y) == expected.statistic
    np.testing.assert_array_equal(
        output.kmerf_dict["feat_importance"], expected.impurity_importances
    )


def test_progress_bar_is_off_by_default_without_a_terminal(x, y, capsys):
    run_small_test(x, y)
    assert not capsys.readouterr().err
    run_small_test(x, y, progress=True)
    assert "trees" in capsys.readouterr().err


def test_progress_bar_does_not_set_the_multiprocessing_start_method():
    code = (
        "import multiprocessing; from kmerf.support.parallel import open_progress_bar\n"
        "with open_progress_bar(True, 1, 'trees') as update: update(1)\n"
        "multiprocessing.set_start_method('spawn')"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_joblibs_n_jobs_limits_the_default_workers(x, y, monkeypatch):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda t: (started.append(t), start(t)))
    with joblib.parallel_config(n_jobs=1):
        run_small_test(x, y, workers=-1)
        assert not started
        run_small_test(x, y, workers=2)
        assert started


def test_other_processes_get_writable_arrays():
    with (
        joblib.parallel_config("loky"),
        open_backend_pool(lambda a: a.flags.writeable, 2) as (run, _),
    ):
        assert list(run([(np.zeros(10**6),)])) == [True]


def test_ntrees_overrides_a_forest_object(x, y):
    forest = RandomForestRegressor(4)
    kernel = kmerf.proximity_kernel(x[:8], y[:8], forest=forest, ntrees=500, random_state=0)
    np.testing.assert_allclose(500 * kernel, np.rint(500 * kernel), atol=1e-9)
    assert (4 * kernel % 1).any()


def test_default_extra_trees_enable_bootstrap(x, y):
    result = run_small_test(x, y, forest=ExtraTreesRegressor(), ntrees=10, reps=9)
    assert result.pvalue == 0.1
    assert "bootstrap=True" in str(result.summary())


@pytest.mark.parametrize("by_name", [False, True])
def test_monotonic_constraints_follow_the_columns(rng, by_name):
    flag = np.arange(60) % 2 == 0
    x = pd.DataFrame({"fixed": 1, "g": np.resize(list("uvw"), 60), "a": rng.random(60), "b": flag})

    def compute_importances(*signs):
        constraints = dict(zip(x, signs, strict=True)) if by_name else signs
        options = {"monotonic_cst": constraints, "max_depth": 1, "reps": 1, "ntrees": 5}
        return run_small_test(x, x.a + 2 * flag, **options).impurity_importances

    assert compute_importances(0, 0, 0, 1).b == 1
    assert compute_importances(0, 0, 1, -1).b == 0
    with pytest.raises(ValueError, match='"g", whose labels have no order'):
        compute_importances(0, 1, 0, 0)


def test_kmerf_class_accepts_hyppo_arguments(x, y):
    test, classes = kmerf.KMERF("classifier", 40, random_state=1), np.digitize(y, [-0.5, 0.5])
    expected = test.test(x, classes, reps=19)[:2]
    assert test.test(x, np.eye(3)[classes], reps=19, workers=None, auto=1)[:2] == expected
    assert test.statistic(x, np.eye(3)[classes]) == expected[0]


def test_kmerf_class_statistic_uses_all_rows(rng):
    x = rng.normal(size=(5001, 1))
    y = x[:, 0] + rng.normal(size=5001)
    expected = run_small_test(x, y, method="race", ntrees=5, reps=1).statistic
    assert kmerf.KMERF(ntrees=5, random_state=1).statistic(x, y) == expected
