"""Evaluation of formulas."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_identical, run_small_test
from input_helpers import encode, get_tested_names


def test_formulas(frame, y):
    data = frame.assign(y=y, c=np.arange(60) % 3).rename(columns={"d": "d (mm)"})
    x, categorized = data.drop(columns="y"), data.astype({"c": "category"})
    for formula, expected in {
        "y ~ .": x,
        "y ~ . - b": x.drop(columns="b"),
        "y ~ a * b": x[["a", "b"]],
        "y ~ a + b + C(c)": categorized[["a", "b", "c"]],
        "y ~ . + C(c)": categorized.drop(columns="y"),
        "y ~ a + C(c, Treatment(1))": categorized[["a", "c"]],
        "y ~ . - Q('d (mm)')": x[["a", "b", "c"]],
        "y ~ `d (mm)` + np.abs(a)": x[["d (mm)"]].assign(**{"np.abs(a)": x.a.abs()}),
    }.items():
        result = run_small_test(formula, data=data)
        assert_identical(result, run_small_test(expected, y))
        assert list(result.feature_importances.index) == list(expected)
    assert_identical(run_small_test(". ~ a", data), run_small_test(data.a, data.drop(columns="a")))
    assert_identical(
        run_small_test("y + a ~ .", data), run_small_test(x.drop(columns="a"), data[["y", "a"]])
    )


def test_a_term_may_give_several_columns(frame, y):
    result = run_small_test("y ~ poly(a, 2) + b", data=frame.assign(y=y))
    assert list(result.feature_importances.index) == ["poly(a, 2)[1]", "poly(a, 2)[2]", "b"]
    assert result.feature_importances.idxmax() == "poly(a, 2)[1]"


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ e", 'names "e"'),
        ("y ~ . - e", 'names "e"'),
        ("y ~ a +* b", "cannot be parsed"),
        ("~ a", "must have the form"),
        ("y ~ a | b | c", "For groups, use strata"),
        ("y ~ a + (a | b)", "For groups, use strata"),
        ("y ~ a + offset(b)", "Adjust for it"),
        ("y ~ np.log(e)", "does not give a column"),
        ("y ~ np.log(`e`)", 'names "e"'),
        ("y ~ 1", "no columns"),
    ],
)
def test_invalid_formula_raises(frame, y, formula, message):
    with pytest.raises(ValueError, match=message):
        run_small_test(formula, data=frame.assign(y=y))


@pytest.mark.parametrize(
    ("left", "rest"),
    [
        ("scale(y)", ["a", "C", "Sepal.Length"]),
        ("I((y - a).abs())", ["C", "Sepal.Length"]),
        ("np.exp(`Sepal.Length`)", ["y", "a", "C"]),
        ("np.exp(Sepal.Length)", ["y", "a", "C"]),
        ("Q('Sepal.Length')", ["y", "a", "C"]),
        ("np.exp(Q('Sepal.Length')) + {C * 2}", ["y", "a"]),
        ("C(y > 0)", ["a", "C", "Sepal.Length"]),
    ],
)
def test_dot_excludes_columns_of_the_left_side(x, left, rest):
    data = pd.DataFrame(x, columns=["y", "a", "C", "Sepal.Length"])
    assert get_tested_names(encode(f"{left} ~ .", data=data)) == rest


@pytest.mark.parametrize(
    "term", ["scale(b)", "center(b)", "standardize(b)", "poly(b, 2)", "bs(b, df=4)", "cr(b, df=3)"]
)
def test_fitted_transform_drops_only_the_missing_row(frame, y, term):
    data = frame.assign(y=y, b=frame.b.mask(frame.index == 7))
    actual, expected = (encode(f"y ~ a | {term} + c", table) for table in (data, data.dropna()))
    assert actual.n_dropped == 1
    np.testing.assert_array_equal(actual.covariates.matrix, expected.covariates.matrix)


@pytest.mark.parametrize(
    "formula", ["y ~ a | empty + c", "y ~ a + I(b * np.nan)", "y ~ a + empty", "y + empty ~ a"]
)
def test_wholly_missing_explicit_column_raises(frame, y, formula):
    with pytest.raises(ValueError, match="has only missing values"):
        encode(formula, frame.assign(y=y, empty=np.nan))


@pytest.mark.parametrize("groups", ["strata", "clusters"])
@pytest.mark.parametrize("time", ["day", True])
def test_lag_follows_time_within_each_series(frame, y, rng, groups, time):
    days = pd.to_datetime(np.arange(60) % 10, unit="D")
    data = frame.assign(y=y, firm=np.arange(60) // 10, day=days).set_axis(days)
    data = data.assign(previous=data.groupby("firm").a.shift().to_numpy())
    shuffled = data.sample(frac=1, random_state=rng)
    actual = encode("y ~ lag(a)", shuffled, time=time, **{groups: "firm"})
    expected = encode("y ~ previous", data, time=time, **{groups: "firm"})
    assert actual.n_dropped == 6
    np.testing.assert_array_equal(actual.predictors.matrix, expected.predictors.matrix)


def test_lag_without_a_design_follows_the_file(frame, y):
    dataset = encode("y ~ lag(a, 2)", frame.assign(y=y))
    np.testing.assert_array_equal(dataset.predictors.matrix[:, 0], frame.a[:-2])
