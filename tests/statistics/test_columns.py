"""Marginal tests of columns and pairs: p-values, corrections and effect labels."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_calibrated
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from sklearn.datasets import load_iris

import kmerf
from kmerf.inference.multiple_testing import compute_qvalues, compute_step_down_pvalues


def run_feature_test(*arguments, **options):
    defaults = {"reps": 199, "ntrees": 8, "random_state": 0, "workers": 1}
    return kmerf.feature_test(*arguments, **defaults | options)


def get_significant_effects(table):
    return table.effect[table.pvalue_adjusted <= 0.01].to_dict()


def test_marginal_tests_detect_every_associated_column(rng):
    iris = load_iris()
    expected = dict.fromkeys(["x0", "x1"], "higher in virginica")
    assert (
        get_significant_effects(run_feature_test(iris.data[:, 2:], iris.target_names[iris.target]))
        == expected
    )
    x = rng.normal(size=(100, 3))
    y = x.sum(axis=1) + 0.3 * rng.normal(size=100)
    assert get_significant_effects(run_feature_test(x, y)) == dict.fromkeys(
        ["x0", "x1", "x2"], "rises"
    )
    assert get_significant_effects(run_feature_test(x[:, 0], -y)) == {"x": "falls"}


def test_effect_labels_match_simulated_effects(rng):
    x = pd.DataFrame(rng.normal(size=(1500, 5)), columns=["up", "down", "u", "scale", "noise"])
    x = x.assign(
        ward=rng.choice(list("abcd"), 1500), smoker=rng.choice(["no", "yes"], 1500), flat=1
    )
    x["dose"] = np.where(rng.random(1500) < 0.2, np.nan, rng.normal(size=1500))
    y = np.tanh(x.up) - x.down + abs(x.u) + 2 * (x.ward == "c") + (x.smoker == "yes")
    table = run_feature_test(
        x, y + x.dose.fillna(0) + np.exp(x.scale / 2) * rng.normal(size=1500), missing="keep"
    )
    effects = get_significant_effects(table)
    assert effects.pop("smoker") in ("higher in yes", "lower in no")
    expected = {"up": "rises", "down": "falls", "u": "curved", "scale": "spread rises"}
    assert effects == expected | {"ward": "higher in c", "dose": "rises"}
    assert table.loc["flat"].tolist() == [0, 0, 1, 1, 1, ""]
    assert table.pvalue_adjusted.is_monotonic_increasing
    assert (table.pvalue <= table[["pvalue_adjusted", "qvalue"]].min(axis=1)).all()


@pytest.mark.filterwarnings("ignore:Missing values were kept")
def test_missingness_effect_is_labeled_as_missing(rng):
    old, new = rng.normal(size=(2, 300))
    table = kmerf.ksample_features(
        {"old": old, "new": np.where(old > 0.7, np.nan, new)}, ntrees=1, random_state=0
    )
    assert table.effect["x"] == "more often missing in new"
    table = run_feature_test(np.where(old > 0.7, np.nan, new), -old, missing="keep")
    assert table.effect["x"] == "lower where missing"


def test_ksample_effect_labels_name_the_group(rng):
    old, new = (pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"]) for _ in range(2))
    old["c"], new["c"] = rng.choice(list("uvw"), 200), rng.choice(list("uvwwwww"), 200)
    table = kmerf.ksample_features(
        {"old": old.assign(a=old.a + 1), "new": new.assign(b=3 * new.b)}, ntrees=8, random_state=0
    )
    assert get_significant_effects(table) == {
        "a": "higher in old",
        "b": "wider spread in new",
        "c": "w is commoner in new",
    }


@pytest.mark.parametrize("design", ["free", "strata", "clusters"])
def test_familywise_error_is_controlled_under_partial_null(rng, design):
    groups = np.arange(60) // 3
    options = {} if design == "free" else {design: groups}

    def compute_min_null_pvalue(seed):
        x = rng.normal(size=(60, 8)) + bool(options) * rng.normal(size=(20, 8))[groups]
        table = run_feature_test(
            x, x[:, 0] + x[:, 1] ** 2, reps=19, ntrees=1, random_state=seed, **options
        )
        return table.pvalue_adjusted.drop(["x0", "x1"]).min()

    assert_calibrated([compute_min_null_pvalue(seed) for seed in range(200)], (0.05, 0.2))


def test_interactions_exclude_main_effects(rng):
    x = rng.normal(size=(400, 6))
    x[:, 1] = np.exp(x[:, 0] + x[:, 1])
    y = (
        3 * x[:, 0]
        + x[:, 2] ** 2
        + 1.5 * x[:, 3] * x[:, 4]
        + np.exp(x[:, 5] / 2) * rng.normal(size=400)
    )
    table = run_feature_test(x, y, interactions=True)
    assert len(table) == 6 + 15
    assert [name for name in get_significant_effects(table) if ":" in name] == ["x3:x4"]
    with pytest.raises(ValueError, match="at most 50,000 pairs"):
        run_feature_test(rng.normal(size=(10, 400)), y[:10], interactions=True)


def test_strong_interaction_attains_minimum_pvalue(rng):
    for x in rng.normal(size=(5, 100, 20)):
        table = run_feature_test(
            x, x[:, 3] * x[:, 9] + 0.7 * rng.normal(size=100), interactions=True
        )
        assert table.pvalue_adjusted["x3:x9"] == 1 / 200


def test_single_signal_is_detected_among_20000_columns(rng):
    x = rng.normal(size=(40, 20_000))
    table = run_feature_test(x, x[:, 7] + 0.3 * rng.normal(size=40), reps=99, ntrees=1)
    assert (table.index[0], table.qvalue.iloc[0]) == ("x7", 0.01)


def test_approximate_pvalues_are_marked_in_the_table(x, y):
    assert "exact" not in run_feature_test(x, y)
    assert not run_feature_test(x[:, :2], y, covariates=x[:, 2:]).exact.any()


def test_weak_effect_is_detected_in_30000_rows(rng):
    x = rng.normal(size=(30_000, 2))
    assert (
        get_significant_effects(
            run_feature_test(x, rng.normal(size=30_000) - 0.05 * x[:, 1], ntrees=1)
        )["x1"]
        == "falls"
    )


@given(
    seed=st.integers(0, 10_000),
    permutation_count=st.integers(2, 30),
    hypothesis_count=st.integers(1, 8),
)
def test_multiplicity_corrections_match_definitions(seed, permutation_count, hypothesis_count):
    scores = (
        np.random.default_rng(seed)
        .integers(8, size=(permutation_count, hypothesis_count))
        .astype(float)
    )
    observed = scores[0]
    raw = np.array(
        [(scores[:, observed <= score].max(axis=1) >= score).mean() for score in observed]
    )
    np.testing.assert_allclose(
        compute_step_down_pvalues(scores), [raw[observed >= score].max() for score in observed]
    )
    fdr_estimates = np.array(
        [
            (scores >= score).sum() / permutation_count / (observed >= score).sum()
            for score in observed
        ]
    )
    np.testing.assert_allclose(
        compute_qvalues(scores), [min(1, *fdr_estimates[observed <= score]) for score in observed]
    )


def test_plot_shows_zscores_and_literal_names(x, y):
    table = run_feature_test(pd.DataFrame(x, columns=[r"$\bad$", "b", "c", "d"]), y)
    ax = kmerf.plot_features(table, top=3)
    ax.figure.canvas.draw()
    assert [bar.get_width() for bar in ax.patches] == list(table.zscore[:3])
    assert (ax.get_yticklabels()[0].get_text(), ax.texts[0].get_text()) == (r"$\bad$", "rises")
    pyplot.close("all")


def test_strong_u_shape_given_covariates_is_labeled_curved(rng):
    x, covariate = rng.normal(size=(2, 300))
    y = 2 * x**2 + covariate + 0.3 * rng.normal(size=300)
    table = kmerf.feature_test(x, y, covariates=covariate, reps=99, ntrees=8, random_state=0)
    assert table.effect.tolist() == ["curved"]
