"""Encoding of covariates, strata, time and event."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from input_helpers import encode
from scipy import sparse


def test_every_way_to_give_covariates(data):
    data = data.drop(columns="seen")
    x, y, z = data[["a", "b"]], data.y, data[["age", "sex"]]
    for dataset in (
        encode("y ~ a + b | age + sex", data),
        encode("y ~ . | age + sex", data),
        encode("y ~ a + b | .", data),
        encode("y ~ a + b + age | age + sex", data),
        encode("~ . | age + sex", y, data=data),
        encode("y ~ . | sex", data, covariates="age"),
        encode("y ~ .", data, covariates=["age", "sex"]),
        encode("y ~ .", data, covariates=z),
        encode(data.drop(columns="y"), y, covariates=z.columns),
        encode(x, y, data=data, covariates=["age", "sex"]),
        encode(x, y, covariates=z[::-1]),
        encode(x, y, covariates=[data.age, data.sex]),
        encode(x, y, covariates=pl.DataFrame(z.to_dict("list"))),
    ):
        np.testing.assert_array_equal(dataset.predictors.matrix, x)
        np.testing.assert_array_equal(dataset.covariates.matrix, np.c_[z.age, z.sex == "m"])
        assert list(dataset.covariates.names) == ["age", "sex"]
        assert list(dataset.covariates.is_categorical) == [False, True]


def test_sparse_constant_and_absent_covariates(x, y):
    assert encode(x[:, :2], y, covariates=sparse.csr_array(x[:, 2:])).covariates.matrix.shape == (
        60,
        2,
    )
    assert encode(x, y, covariates=np.ones(60)).covariates is None
    assert encode(pd.DataFrame(x), y, covariates=[]).covariates is None


@pytest.mark.parametrize("argument_name", ["covariates", "time", "event"])
def test_missing_design_value_drops_the_row(x, y, argument_name):
    values = (np.arange(60.0) % 2 if argument_name == "event" else np.arange(60.0)) * np.r_[
        np.nan, [1] * 59
    ]
    dataset = encode(x, y, missing="keep", **{argument_name: values})
    assert (list(dataset.row_indices), dataset.n_dropped) == (list(range(1, 60)), 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": "weight"}, 'covariates names "weight", but data has only'),
        ({"covariates": "a"}, "Nothing is left to test"),
        ({"covariates": [f"s{row}" for row in range(60)]}, "too many labels to adjust for"),
        ({"strata": "age"}, "looks continuous.*covariates"),
        ({"time": np.ones((60, 7))}, "time must be 1 to 6 dense columns"),
        ({"time": "sex"}, "have no order"),
        ({"time": np.arange(60) // 2}, "30 of 60 rows, such as row 1, have the time of another"),
        ({"time": np.arange(60) // 4, "strata": "sex"}, "in the same stratum"),
        ({"event": 1 + np.arange(60) % 2}, "holds 1, 2, but must be True or 1"),
        ({"event": np.arange(60) % 3}, "cause-specific"),
        ({"event": "sex"}, 'holds "f", "m"'),
        ({"event": np.zeros(60)}, "All 60 values of y are censored"),
        ({"event": np.ones((60, 2))}, "Only right censoring"),
        ({"event": "seen", "metric": "euclidean"}, "take no metric"),
    ],
)
def test_invalid_design_raises(data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        encode("y ~ a", data, **options)


def test_binned_strata_warn(data):
    assert (
        "pass it as covariates"
        in encode("y ~ a", data, strata=pd.qcut(data.age, 4)).warning_messages[0]
    )


@pytest.mark.parametrize("argument_name", ["strata", "clusters"])
def test_with_times_the_order_of_the_file_does_not_matter(data, rng, argument_name):
    data = data.assign(who=np.arange(60) // 6, day=pd.to_datetime(np.arange(60) % 6, unit="D"))
    first, second = (
        encode("y ~ a + sex", table, time="day", **{argument_name: "who"})
        for table in (data, data.sample(frac=1, random_state=rng))
    )
    np.testing.assert_array_equal(second.predictors.matrix, first.predictors.matrix)
    np.testing.assert_array_equal(second.response.original, data.y)
    np.testing.assert_array_equal(second.times, 86400 * (np.arange(60) % 6))


def test_times_from_an_index(x, y):
    months = pd.period_range("2001-01", periods=60, freq="M")
    panel = pd.MultiIndex.from_arrays([np.zeros(60), months])
    for index in (months, months.to_timestamp(), months.to_timestamp().date, panel):
        dataset = encode(x, pd.Series(y, index), time=True)
        assert (np.diff(dataset.times) > 0).all()
        assert list(dataset.dates) == list(months.to_timestamp())
        assert encode(x, pd.Series(y, index)).times is None
    series = pd.Series(y, months)
    assert (np.diff(encode(x, series, time=True).times) == 1).all()
    assert list(encode(x, y, time=True).times) == list(range(60))
    off = encode(x, series, time=False)
    assert (off.times, off.dates) == (None, None)
    assert encode(x, pd.Series(y, months[np.arange(60) // 2])).times is None


@pytest.mark.parametrize(
    "convert",
    [
        lambda dates: dates,
        lambda dates: dates.tz_localize("Asia/Tokyo"),
        lambda dates: dates.tz_localize("Asia/Tokyo").astype(str),
        lambda dates: pl.Series(dates.to_numpy()).dt.replace_time_zone("Asia/Tokyo"),
        lambda dates: dates.to_period("D"),
        lambda dates: dates.date,
    ],
)
def test_dates_are_wall_clock_and_follow_the_rows(x, y, convert):
    dates = pd.date_range("2001", periods=60)
    dataset = encode(x, y, time=convert(dates[::-1]))
    assert list(dataset.dates) == list(dates)
    assert list(dataset.take(np.array([3, 1])).dates) == list(dates[[3, 1]])
    assert encode(x, y, time=np.arange(60)).dates is None


def test_integer_site_codes_as_a_covariate_raise(rng):
    site = rng.integers(150, size=600)
    x, y = rng.normal(size=(2, 150))[:, site] + rng.normal(size=(2, 600))
    with pytest.raises(ValueError, match=r'astype\("category"\).*astype\(float\)'):
        encode(x, y, covariates=site)
    assert "site codes" in encode(x, y, covariates=1.0 * site).warning_messages[0]
    for options in (
        {"covariates": pd.Categorical(site)},
        {"covariates": site, "clusters": site},
        {"covariates": pd.DataFrame({"size": site, "site": pd.Categorical(site)})},
    ):
        assert encode(x, y, **options).warning_messages == ()
    assert encode(rng.normal(size=600), y, covariates=site).warning_messages == ()


@pytest.mark.parametrize("row_count", [100, 5000])
@pytest.mark.parametrize(
    "effect", [lambda age: age / 5, lambda age: np.sin(age / 6), lambda age: 2 * (age >= 65)]
)
def test_integer_measurement_as_a_covariate_is_accepted(rng, row_count, effect):
    age = rng.integers(18, 90, row_count)
    x, y = effect(age) + rng.normal(size=(2, row_count))
    assert encode(x, y, covariates=age).warning_messages == ()


def test_group_names_are_those_that_the_user_gave(data):
    site = np.arange(60) % 3
    assert encode("y ~ a", data, strata=site).group_names == {}
    assert encode("y ~ a", data, strata=[site, site]).group_names == {}
    assert encode("y ~ a", data.assign(strata0=site), strata="strata0").group_names == {
        "strata": "strata0"
    }
