"""Every public function under sign flips, with each kind of y, x and design.

In all data, y depends on the column "signal" given the covariate, and not on "noise".
"""

import numpy as np
import pandas as pd
import pytest
from conditional_data import draw_censored
from helpers import run_small_test
from matplotlib import pyplot
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor

import kmerf

ROW_COUNT = 210
ROWS = np.arange(ROW_COUNT)
KERNEL_OPTIONS = {"ntrees": 24, "random_state": 0, "workers": 1}
OPTIONS = KERNEL_OPTIONS | {"reps": 99}
KINDS = ["numbers", "2 classes", "3 classes", "10 classes", "columns", "distances", "censored"]
DESIGNS = {
    "covariates": {},
    "strata": {"strata": ROWS % 3},
    "small strata": {"strata": ROWS // 5},
    "clusters": {"clusters": np.repeat(np.arange(20), np.arange(20) + 1)},
    "clusters in strata": {"clusters": ROWS // 3, "strata": ROWS // 3 % 2},
    "time": {"time": ROWS},
}
for_each_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def draw_arguments(rng, kind):
    age, signal, noise, error = rng.normal(size=(4, ROW_COUNT))
    x = pd.DataFrame({"noise": noise + age / 2, "signal": signal + age / 2})
    latent = 2 * signal + age + error
    points = latent[:, None] + rng.normal(size=(ROW_COUNT, 3))
    times, events = draw_censored(rng, latent / 2)
    if kind.endswith("classes"):
        response = {
            "y": np.array(list("abcdefghij"))[pd.qcut(latent, int(kind.split()[0]), labels=False)]
        }
    else:
        response = {
            "numbers": {"y": latent},
            "columns": {"y": points},
            "distances": {"y": squareform(pdist(points, "cityblock")), "metric": "precomputed"},
            "censored": {"y": times, "event": events},
        }[kind]
    return {"x": x, "covariates": pd.Series(age, name="age"), **response}


def assert_signal_detected(result, column_index=1):
    assert (result.pvalue, result.exact) == (0.01, False)
    assert result.feature_importances.argmax() == column_index
    assert np.isfinite([*result.null_distribution, *result.feature_importances]).all()
    assert np.isfinite([result.statistic, result.covariance, *result.conf_int()]).all()
    assert 0 < result.residual_fraction <= 1 + 1e-9


@pytest.mark.parametrize(
    ("kind", "design"), [(k, d) for k in KINDS for d in DESIGNS if (k, d) != ("censored", "time")]
)
def test_independence_test_detects_the_signal(rng, kind, design):
    result = run_small_test(**draw_arguments(rng, kind), **DESIGNS[design])
    assert_signal_detected(result)
    assert result.views.sum() == pytest.approx(1)
    assert "sign flips" in str(result.summary())


@for_each_kind
def test_forest_alone_detects_the_signal(rng, kind):
    result = run_small_test(**draw_arguments(rng, kind), adaptive=False, adjustment="linear")
    assert_signal_detected(result)
    assert (result.test, result.views) == ("forest", None)


@for_each_kind
def test_feature_test_ranks_the_signal_first(rng, kind):
    table = kmerf.feature_test(**draw_arguments(rng, kind), interactions=True, **OPTIONS)
    assert (table.index[0], table.pvalue_adjusted.iloc[0]) == ("signal", 0.01)
    assert table.pvalue_adjusted["noise"] > 0.01
    assert not table.attrs["exact"]
    assert not table.exact.any()
    assert table.residual_fraction[["noise", "signal"]].between(0.6, 0.95).all()
    if kind == "numbers":
        assert table.effect["signal"] == "rises"


@for_each_kind
def test_term_test_separates_signal_from_noise(rng, kind):
    table = kmerf.term_test(**draw_arguments(rng, kind), **OPTIONS)
    assert table.pvalue["signal"] <= 0.01 < table.pvalue["noise"]
    assert table.residual_fraction.between(0.6, 0.95).all()
    assert not table.exact.any()


@pytest.mark.parametrize("kind", ["numbers", "2 classes", "10 classes", "columns", "censored"])
def test_screen_separates_dependent_responses_from_a_shuffled_one(rng, kind):
    arguments = draw_arguments(rng, kind)
    ys = pd.DataFrame(arguments.pop("y"))
    order = rng.permutation(ROW_COUNT)
    ys["shuffled"] = ys[0].to_numpy()[order]
    if kind == "censored":
        arguments["event"] = np.c_[arguments["event"], arguments["event"][order]]
    table = kmerf.screen(ys=ys, **arguments, **OPTIONS)
    assert table.pvalue.iloc[:-1].max() <= 0.01 < table.pvalue["shuffled"]
    assert not table.exact.any()


@for_each_kind
def test_sample_comparisons_detect_shifted_groups(rng, kind):
    arguments = draw_arguments(rng, kind)
    groups = pd.qcut(arguments.pop("x").signal, 3, labels=False).to_numpy()
    values = arguments.pop("y")
    table = kmerf.pairwise_test(values, groups, **arguments, **OPTIONS)
    assert table.pvalue[0, 2] <= 0.01
    assert table.pvalue.notna().all()
    assert not table.exact.any()

    order = np.argsort(groups, kind="stable")
    if kind == "distances":  # A sample holds points, so the rows of the matrix serve as those.
        arguments["metric"] = "cityblock"
    for name in {"covariates", "event"} & arguments.keys():
        arguments[name] = np.asarray(arguments[name])[order]
    samples = np.split(values[order], 3)
    result = kmerf.ksample_test(*samples, **arguments, **OPTIONS)
    assert (result.pvalue, result.exact, result.nobs) == (0.01, False, ROW_COUNT)
    if kind not in ("distances", "censored"):
        table = kmerf.ksample_features(*samples, **arguments, **OPTIONS)
        assert (table.pvalue_adjusted == 0.01).all()
        assert not table.attrs["exact"]


@for_each_kind
def test_proximity_kernel_follows_the_signal(rng, kind):
    arguments = draw_arguments(rng, kind)
    kernel = kmerf.proximity_kernel(**arguments, **KERNEL_OPTIONS, max_features=2, max_depth=2)
    np.testing.assert_array_equal(kernel, kernel.T)
    np.testing.assert_array_equal(kernel.diagonal(), 1)
    proximities = squareform(kernel, checks=False)
    noise, signal = (
        np.corrcoef(proximities, pdist(column[:, None]))[0, 1]
        for column in arguments["x"].to_numpy().T
    )
    assert signal < min(noise, -0.3)


@for_each_kind
@pytest.mark.parametrize("design", ["covariates", "clusters"])
def test_plots_draw_finite_points(rng, kind, design):
    arguments = draw_arguments(rng, kind) | DESIGNS[design]
    effects = kmerf.plot_effects(**arguments, reps=99, random_state=0, top=1).flat[0]
    assert "signal" in effects.get_title() + effects.get_xlabel() + effects.get_ylabel()
    for axes in effects, kmerf.plot_proximity(**arguments, **KERNEL_OPTIONS):
        assert np.isfinite(axes.dataLim.get_points()).all()
        assert min(axes.dataLim.size) > 0


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(
    ("kind", "design"),
    [*((kind, "covariates") for kind in KINDS), *(("numbers", d) for d in list(DESIGNS)[1:])],
)
def test_sparse_x_is_supported(rng, monkeypatch, kind, design, is_large):
    arguments = draw_arguments(rng, kind) | DESIGNS[design]
    dense = np.c_[arguments["x"].clip(0), rng.random((ROW_COUNT, 4)) < 0.1]
    modules = ["flip_units", "column_models", "row_features"]
    if is_large:
        for module in ["adjustment.fitting", *(f"statistics.adaptive.{name}" for name in modules)]:
            monkeypatch.setattr(f"kmerf.{module}.MAX_DENSE_ELEMENTS", 500)
    arguments["x"] = sparse.csr_array(dense)
    assert_signal_detected(run_small_test(**arguments))
    assert kmerf.feature_test(**arguments, **OPTIONS).index[0] == "x1"
    np.testing.assert_array_equal(arguments["x"].toarray(), dense)


@pytest.mark.parametrize("kind", ["numbers", "2 classes", "censored"])
def test_missing_values_and_categories_in_x_are_kept(rng, kind):
    arguments = draw_arguments(rng, kind)
    arguments["x"] = arguments["x"].mask(rng.random((ROW_COUNT, 2)) < 0.15)
    arguments["x"]["site"] = rng.choice(["a", "b", "c", None], ROW_COUNT)
    result = run_small_test(**arguments, missing="keep")
    assert_signal_detected(result)
    assert result.nobs == ROW_COUNT
    table = kmerf.feature_test(**arguments, missing="keep", **OPTIONS)
    assert (table.index[0], table.pvalue_adjusted.iloc[0]) == ("signal", 0.01)


@pytest.mark.parametrize("forest_class", [RandomForestRegressor, ExtraTreesRegressor])
@pytest.mark.parametrize(
    ("kind", "design"),
    [("numbers", "covariates"), ("columns", "clusters"), ("censored", "small strata")],
)
def test_regressor_object_is_fitted_to_residuals(rng, forest_class, kind, design):
    forest = forest_class(16, min_samples_leaf=5)
    parameters, arguments = forest.get_params(), draw_arguments(rng, kind) | DESIGNS[design]
    assert_signal_detected(run_small_test(**arguments, forest=forest, ntrees=None, adaptive=False))
    assert forest.get_params() == parameters
    assert not hasattr(forest, "estimators_")


@pytest.mark.parametrize(
    "options",
    [{"forest": RandomForestClassifier()}, {"criterion": "entropy"}, {"class_weight": "balanced"}],
    ids=["object", "criterion", "class_weight"],
)
def test_classifier_options_are_refused(rng, options):
    arguments = draw_arguments(rng, "2 classes")
    with pytest.raises(ValueError, match="regression on residuals"):
        run_small_test(**arguments, **options)
    assert_signal_detected(run_small_test(**arguments, forest="classifier"))


@pytest.mark.parametrize("design", ["covariates", "clusters"])
def test_large_data_is_subsampled_only_for_the_forest(rng, monkeypatch, design):
    monkeypatch.setattr("kmerf.statistics.residual_forest.MAX_FOREST_ROWS", 150)
    monkeypatch.setattr("kmerf.statistics.adaptive.flip_units._MAX_FLIP_UNITS", 100)
    result = run_small_test(**draw_arguments(rng, "numbers"), **DESIGNS[design])
    assert_signal_detected(result)
    assert result.nobs == ROW_COUNT
    assert "forest trained on a sample of" in result.methods()
