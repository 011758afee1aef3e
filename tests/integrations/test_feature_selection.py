import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.feature_selection import SelectFdr, SelectFwe, SelectKBest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import kmerf
from kmerf import KMERFSelector
from kmerf.integrations import feature_scores

score_features = partial(kmerf.score_features, random_state=0)


@pytest.fixture
def frame(rng):
    return pd.DataFrame(rng.normal(size=(120, 5)), columns=list("edcba"))


@pytest.fixture
def response(frame, rng):
    return frame.d**2 - 1.5 * frame.a + rng.normal(scale=0.3, size=len(frame))


@pytest.mark.parametrize(
    "make_selector",
    [partial(SelectKBest, k=1), partial(SelectFwe, alpha=0.011), partial(SelectFdr, alpha=0.011)],
)
def test_one_column_of_many_survives_scikit_learns_corrections(make_selector, rng):
    x = rng.normal(size=(60, 150))
    selector = make_selector(score_features).fit(x, x[:, 101] ** 2 + 0.1 * rng.normal(size=60))
    assert selector.get_support(indices=True).tolist() == [101]


def test_refined_pvalues_match_fishers_exact_test(rng):
    y = np.arange(40) < 20
    counts = [11, 13, 14, 15]
    x = np.column_stack([np.r_[np.arange(20) < k, np.arange(20) >= k] for k in counts])
    expected = np.array([stats.fisher_exact([[k, 20 - k], [20 - k, k]]).pvalue for k in counts])
    pvalues = score_features(x, y, reps=100_000, duplicates="keep")[1]
    # A column stops with over 50 exceedances, so its relative error is at most 1 / sqrt(50).
    np.testing.assert_allclose(pvalues, expected, rtol=3 / np.sqrt(50))


def test_null_pvalues_are_uniform_across_stages(rng):
    pvalues = score_features(rng.normal(size=(40, 2000)), rng.normal(size=40), reps=10_000)[1]
    for alpha in 0.01, 0.05, 0.5:
        assert stats.binomtest(int((pvalues <= alpha).sum()), 2000, alpha).pvalue > 1e-3


@settings(max_examples=10)
@given(order=st.permutations(range(5)), seed=st.integers(0, 1000))
def test_scores_follow_their_columns(order, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(30, 5))
    y = x[:, 0] + rng.normal(size=30)
    expected = kmerf.feature_test(x, y, reps=200, ntrees=5, random_state=0).sort_index()
    # Repeated names must not merge columns.
    scores, pvalues = score_features(pd.DataFrame(x[:, order], columns=list("aabba")), y, reps=200)
    np.testing.assert_allclose(scores, expected.zscore.iloc[order], atol=1e-2)
    np.testing.assert_allclose(pvalues, expected.pvalue.iloc[order])


def test_chunks_and_sparse_input_keep_the_pvalues(frame, response, monkeypatch):
    frame["label"] = np.where(response > 0, "high", np.where(frame.e > 0, "left", "right"))
    expected = score_features(frame, response)[1]
    monkeypatch.setattr(feature_scores, "_SCORE_CHUNK_SIZE", 2000)
    np.testing.assert_array_equal(score_features(frame, response)[1], expected)
    x = sparse.csr_array(frame[["e", "a"]].clip(lower=0))
    assert (score_features(x, response)[1] < 1e-3).tolist() == [False, True]


def test_constant_column_ranks_last_and_missing_values_affect_only_their_column(frame, response):
    expected = score_features(frame, response)[1]
    changed = frame.assign(constant=1.0, incomplete=frame.e.where(frame.c > 0.5))
    scores, pvalues = score_features(changed, response)
    np.testing.assert_array_equal(pvalues[:6], [*expected, 1])
    assert np.isfinite(scores).all()
    assert scores.argmin() == 5


def test_integer_classes_do_not_depend_on_their_numbering(rng):
    x, y = rng.normal(size=(150, 3)), rng.integers(10, size=150)
    score = partial(score_features, x, reps=200)
    np.testing.assert_array_equal(score(y), score(y * 3 % 10))
    np.testing.assert_array_equal(score(y, forest="regressor"), score(y.astype(float)))


def test_censored_times_are_scored(frame, rng):
    times = rng.exponential(np.exp(1.5 * frame.b))
    y = np.rec.fromarrays([times < 2, times.clip(max=2)], names=["event", "time"])
    assert np.flatnonzero(score_features(frame, y)[1] < 1e-3).tolist() == [3]


@pytest.mark.filterwarnings("ignore:No features were selected", "ignore:Skipping check")
def test_selector_passes_scikit_learns_checks():
    check_estimator(KMERFSelector())


@pytest.mark.parametrize(("control", "column"), [("fwer", "pvalue_adjusted"), ("fdr", "qvalue")])
def test_selector_thresholds_the_table_of_feature_test(control, column, rng):
    x = pd.DataFrame(rng.normal(size=(100, 40))).add_prefix("gene")
    y = rng.normal(size=100)
    x += y[:, None] * np.linspace(0, 0.6, 40)
    table = kmerf.feature_test(x, y, reps=2000, ntrees=5, random_state=0).loc[x.columns]
    assert (table.qvalue <= 0.05).sum() > (table.pvalue_adjusted <= 0.05).sum()
    selector = KMERFSelector(control=control, random_state=0).fit(x, y)
    np.testing.assert_array_equal(selector.get_support(), table[column] <= 0.05)
    np.testing.assert_array_equal(selector.pvalues_, table.pvalue)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_pipeline_keeps_feature_names(convert, frame, response):
    frame["label"] = np.where(response > response.median(), "high", "low")
    output = "pandas" if convert is pd.DataFrame else "polars"
    pipeline = make_pipeline(KMERFSelector(0.01, reps=500, random_state=0))
    pipeline.set_output(transform=output).fit(convert(frame), response)
    restored = pickle.loads(pickle.dumps(pipeline))
    assert list(restored.transform(convert(frame)).columns) == ["d", "a", "label"]


def test_selector_matches_rows_by_position(frame, response):
    selector = KMERFSelector(0.01, reps=500).set_params(random_state=0)
    selector.fit(frame, response.set_axis(response.index[::-1]))
    assert selector.get_feature_names_out().tolist() == ["d", "a"]


def test_generated_seed_reproduces_the_fit(frame, response):
    first = KMERFSelector().fit(frame, response)
    second = KMERFSelector(random_state=first.seed_, workers=2).fit(frame, response)
    pd.testing.assert_frame_equal(first.table_, second.table_)


def test_covariates_follow_the_folds(frame, response, rng):
    x = frame[["d"]].assign(proxy=frame.a + rng.normal(scale=0.3, size=len(frame)))
    pipeline = make_pipeline(KMERFSelector(0.01, reps=500, random_state=0), LinearRegression())
    assert pipeline.fit(x, response)[0].get_support().all()
    params = {"kmerfselector__covariates": frame.a}
    fits = cross_validate(pipeline, x, response, cv=3, params=params, return_estimator=True)
    assert [fit[0].get_support().tolist() for fit in fits["estimator"]] == [[True, False]] * 3


@pytest.mark.parametrize(
    ("parameters", "design", "message"),
    [
        ({"alpha": 5}, {}, "alpha must be a number between 0 and 1"),
        ({"control": "fwe"}, {}, 'control must be "fwer" or "fdr"'),
        ({"alpha": 0.001, "reps": 500}, {}, "at least reps=1000"),
        ({"reps": 0}, {}, "reps must be a whole number"),
        ({}, {"covariates": "a"}, "Every column of X must be tested"),
    ],
)
def test_invalid_arguments_raise(parameters, design, message, frame, response):
    with pytest.raises(ValueError, match=message):
        KMERFSelector(**parameters).fit(frame, response, **design)


def test_importing_kmerf_imports_no_adapted_package():
    code = (
        "import sys, kmerf; kmerf.score_features; kmerf.integrations.PgmpyTest; "
        "assert 'KMERFSelector' in dir(kmerf) and not hasattr(kmerf, 'Selector'); "
        "assert not {'sklearn', 'causallearn', 'pgmpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
