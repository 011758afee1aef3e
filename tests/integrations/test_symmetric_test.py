"""The test that both causal discovery adapters share. It needs neither package."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats

import kmerf
from kmerf.integrations import PgmpyTest


@pytest.fixture
def data(rng):
    frame = pd.DataFrame(rng.normal(size=(150, 4)), columns=list("abcd"))
    return frame.assign(b=frame.b + frame.a**2, c=frame.c + frame.a**2)


def compute_pvalue(data, x, y, covariates=(), **options):
    return PgmpyTest(data, random_state=0, **options).compute_pvalue(x, y, covariates)


@settings(max_examples=10)
@given(order=st.permutations(range(4)), size=st.integers(0, 2), seed=st.integers(0, 1000))
def test_pvalue_ignores_the_order_of_arguments_columns_and_calls(order, size, seed):
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(50, 4)))
    covariates = [2, 3][:size]
    test = PgmpyTest(frame[order], reps=200, random_state=0)
    test.compute_pvalue(2, 3)
    expected = compute_pvalue(frame, 0, 1, covariates, reps=200)
    assert test.compute_pvalue(1, 0, covariates[::-1]) == expected


def test_approximate_pvalue_is_simes_combination_of_the_directions(data):
    for x, y in ("b", "c"), ("b", "d"), ("c", "d"):
        options = {"covariates": data[["a"]], "reps": 2000, "random_state": 0}
        pvalues = [
            kmerf.independence_test(data[first], data[second], **options).pvalue
            for first, second in ((x, y), (y, x))
        ]
        expected = stats.false_discovery_control(pvalues).min()
        assert compute_pvalue(data, x, y, ["a"]) == pytest.approx(expected)


def test_exact_pvalue_of_two_binary_columns_is_fishers():
    frame = pd.DataFrame({"x": np.arange(40) < 20, "y": np.repeat([1, 0, 1, 0], [13, 7, 7, 13])})
    expected = stats.fisher_exact([[13, 7], [7, 13]]).pvalue
    assert compute_pvalue(frame, "x", "y", reps=20_000) == pytest.approx(expected, abs=0.01)


def test_exact_pvalue_of_two_numeric_columns_is_bonferronis(data):
    data["d"] += 0.2 * data.a
    options = {"reps": 2000, "ntrees": 5, "random_state": 0}
    pvalues = [
        kmerf.feature_test(data[x], data[y], **options).pvalue.item() for x, y in ("ad", "da")
    ]
    assert compute_pvalue(data, "a", "d") == min(2 * min(pvalues), 1)


@pytest.mark.parametrize("covariates", [[], ["d"]])
def test_effect_that_one_direction_misses_is_detected(covariates, data, rng):
    data["wave"] = np.sin(5 * data.a) + rng.normal(scale=0.5, size=len(data))
    assert compute_pvalue(data, "wave", "a", covariates) < 0.005


def test_categorical_confounder_and_exclusive_or(rng):
    site, first, second = rng.integers([[25], [2], [2]], size=(3, 300))
    x, y = rng.normal(scale=2, size=25)[site] + rng.normal(size=(2, 300))
    frame = pd.DataFrame({"site": site, "x": x, "y": y, "a": first, "b": second})
    frame["parity"] = np.where(first ^ second ^ (rng.random(300) < 0.1), "odd", "even")
    test = PgmpyTest(frame, categorical=["site"], random_state=0)
    answers = [test("x", "y", covariates, 0.002) for covariates in ([], ["site"])]
    answers += [test("a", "parity", covariates, 0.002) for covariates in ([], ["b"])]
    assert answers == [False, True, True, False]


@pytest.mark.slow
def test_type_i_error_under_nonlinear_confounding(rng):
    rejection_count = 0
    for seed in range(100):
        z, x, y = rng.normal(size=(3, 100))
        test = PgmpyTest(
            np.c_[x + z**2, y + np.abs(2 * z), z], reps=100, time=False, random_state=seed
        )
        rejection_count += not test("x0", "x1", ["x2"], 0.2)
    assert stats.binomtest(rejection_count, 100, 0.2, "greater").pvalue > 0.01


@pytest.mark.parametrize("is_discrete", [False, True])
def test_determined_variable_has_pvalue_1_and_warns_once(is_discrete, data):
    data["a"] = np.sign(data.a) if is_discrete else data.a
    data["copy"] = 2 * data.a + 1
    test = PgmpyTest(data, random_state=0)
    assert not test("a", "copy")
    with pytest.warns(kmerf.KMERFWarning, match='given "a", the conditioning set determines'):
        assert test.compute_pvalue("copy", "b", ["a"]) == 1
    assert test.compute_pvalue("b", "copy", ["a", "d"]) == 1


def test_constant_column_has_pvalue_1_and_can_be_conditioned_on(data):
    with pytest.warns(kmerf.KMERFWarning, match=r'\("constant"\) are constant'):
        test = PgmpyTest(data.assign(constant=3), random_state=0)
    assert test.compute_pvalue("constant", "a", ["b"]) == 1
    assert test.compute_pvalue("a", "b", ["constant"]) == test.compute_pvalue("a", "b") < 0.01


def test_each_test_uses_its_own_complete_rows(data):
    incomplete = data.assign(d=data.d.where(data.index % 3 == 0))
    with pytest.warns(kmerf.KMERFWarning, match=r'\("d"\) have missing values'):
        test = PgmpyTest(incomplete, random_state=0)
    assert test.compute_pvalue("b", "c", ["a"]) == compute_pvalue(data, "b", "c", ["a"])
    assert test.compute_pvalue("b", "d") == compute_pvalue(incomplete.dropna(), "b", "d")


def test_duplicate_rows_are_checked_on_the_whole_table(data):
    doubled = pd.concat([data, data])
    with pytest.raises(ValueError, match="150 of 300 rows are exact duplicates"):
        PgmpyTest(doubled)
    with pytest.warns(kmerf.KMERFWarning, match="were dropped"):
        pvalue = compute_pvalue(doubled, "a", "d", duplicates="drop")
    assert pvalue == compute_pvalue(data, "a", "d")


def test_serially_correlated_rows_warn_unless_declared_independent(rng):
    walks = rng.normal(size=(200, 2)).cumsum(axis=0)
    with pytest.warns(kmerf.KMERFWarning, match="time"):
        pvalue = compute_pvalue(walks, "x0", "x1")
    assert compute_pvalue(walks, "x0", "x1", time=False) == pvalue


def test_pickle_and_seed_reproduce_the_test_after_the_data_changes(data):
    values = data.to_numpy(copy=True)
    test = PgmpyTest(values)
    expected = PgmpyTest(values, random_state=test.seed).compute_pvalue("x0", "x3")
    values[:, 3] = values[:, 0]
    assert pickle.loads(pickle.dumps(test)).compute_pvalue("x0", "x3") == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: PgmpyTest(data)("a", "b", [], 1e-4), "at least reps=20000"),
        (lambda data: PgmpyTest(data)("a", "z"), 'no column "z"'),
        (lambda data: PgmpyTest(data)("a", "b", ["a"]), "must differ"),
        (lambda data: PgmpyTest(data[:3])("a", "b"), "at least 4 complete rows"),
        (lambda data: PgmpyTest(data, categorical=["z"]), 'no column "z"'),
        (lambda data: PgmpyTest(data, time=True), "time must be False or None"),
        (lambda data: PgmpyTest(data[["a", "a"]]), "distinct names"),
        (lambda data: PgmpyTest(data.assign(d=np.inf)), "infinite"),
        (lambda data: PgmpyTest(sparse.csr_array(data)), "must be dense"),
    ],
)
def test_invalid_arguments_raise(call, message, data):
    with pytest.raises(ValueError, match=message):
        call(data)
