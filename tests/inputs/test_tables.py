"""Encoding of tables: types, missing values and invalid data."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import assert_identical, run_small_test
from hypothesis import given
from hypothesis import strategies as st
from input_helpers import encode, expect_warning
from scipy import sparse

import kmerf


def make_read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


CONTAINERS = {
    "uint8": lambda x: x.astype(np.uint8),
    "int32": lambda x: x.astype(np.int32),
    "big-endian": lambda x: x.astype(">f8"),
    "read-only": make_read_only,
    "fortran": np.asfortranarray,
    "list": lambda x: x.tolist(),
    "object": lambda x: x.astype(object),
    "decimal": lambda x: np.vectorize(Decimal)(x),
    "masked": np.ma.array,
    "pandas": pd.DataFrame,
    "nullable": lambda x: pd.DataFrame(x).astype("Int64"),
    "pandas sparse": lambda x: pd.DataFrame(x).astype(pd.SparseDtype(float, 0)),
    "polars": lambda x: pl.DataFrame(x, orient="row"),
    "csr": sparse.csr_matrix,
    "coo": sparse.coo_array,
}


@pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)
def test_containers_give_identical_results(x, y, convert):
    x, y = np.rint(40 * x).clip(0), np.rint(40 * y[:, None]).clip(0)
    assert_identical(run_small_test(convert(x), convert(y)), run_small_test(x, y))


@given(
    x_scale=st.sampled_from([1e-300, 1e-12, 1, 1e200, 1e307]),
    y_scale=st.sampled_from([1e-300, 1e-12, 1, 1e200]),
    offset=st.sampled_from([0, 1.7e9]),
    adaptive=st.booleans(),
)
def test_units_and_offsets_do_not_matter(x_scale, y_scale, offset, adaptive):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 4))
    y = x[:, 0] + rng.normal(size=60)
    plain = run_small_test(x, y, adaptive=adaptive)
    scaled = run_small_test(x * x_scale, (y + offset) * y_scale, adaptive=adaptive)
    tolerance = 0.02 if offset else 1e-9  # The offset takes seven digits from y.
    assert scaled.statistic == pytest.approx(plain.statistic, rel=tolerance)
    assert scaled.covariance / y_scale == pytest.approx(plain.covariance, rel=tolerance)
    assert (scaled.pvalue, scaled.feature_importances.idxmax()) == (plain.pvalue, "x0")


TIMES = {
    "epoch seconds": lambda steps: steps + 1.7e9,
    "int64": lambda steps: steps + 10**18,
    "uint64": lambda steps: steps.astype(np.uint64) + np.uint64(2**63),
    "nullable": lambda steps: pd.array(steps + 10**18),
    "python": lambda steps: np.array([10**30 + int(step) for step in steps]),
    "datetime": lambda steps: pd.to_datetime(steps + 1_700_000_000, unit="s"),
    "zoned": lambda steps: pd.to_datetime(steps, unit="D", utc=True).tz_convert("Etc/GMT+3"),
    "date": lambda steps: [datetime.date(2020, 1, 1) + datetime.timedelta(int(s)) for s in steps],
    "iso text": lambda steps: pd.to_datetime(steps, unit="D").astype(str),
    "period": lambda steps: pd.to_datetime(steps, unit="D").to_period("D"),
    "duration": lambda steps: pd.to_timedelta(steps, unit="ms"),
    "time": lambda steps: [datetime.time(3, step) for step in steps],
    "ordered": lambda steps: pd.Categorical(steps, ordered=True),
}


@pytest.mark.parametrize("convert", TIMES.values(), ids=TIMES)
def test_consecutive_values_keep_their_order(frame, y, convert):
    steps = frame.a.rank().to_numpy(np.int64) - 1
    assert_identical(
        run_small_test(frame.assign(a=convert(steps)), y), run_small_test(frame.assign(a=steps), y)
    )
    as_y = run_small_test(frame, convert(steps))
    assert as_y.statistic == pytest.approx(run_small_test(frame, steps).statistic, abs=0.02)


@pytest.mark.parametrize("names", [[0, 2, 1], ["z", "a", "m"], ["1", "0", "2"]])
def test_renaming_classes_changes_nothing(x, y, names):
    codes = np.digitize(y, [-0.5, 0.5])
    renamed = np.array(names)[codes]
    assert_identical(
        run_small_test(x, renamed, forest="classifier"),
        run_small_test(x, codes, forest="classifier"),
    )


def test_categories_have_one_importance_whatever_their_names(frame, y):
    codes = np.digitize(frame.a, [-0.5, 0, 0.5])
    expected = run_small_test(frame.assign(a=pd.Categorical(codes)), y)
    assert list(expected.feature_importances.index) == list("abcd")
    assert expected.feature_importances.idxmax() == "a"
    assert expected.impurity_importances.sum() == pytest.approx(1)
    text = np.array(["z", "NA", "m", "b"])[codes]
    for column in (text, pd.Categorical(text, ["unused", "b", "m", "NA", "z"])):
        assert_identical(run_small_test(frame.assign(a=column), y), expected)
    polars = pl.DataFrame({"a": pl.Series(text, dtype=pl.Categorical), **frame[list("bcd")]})
    assert_identical(run_small_test(polars, pl.Series(y)), expected)


def test_each_column_of_y_is_standardized(x, rng):
    y = rng.normal(size=(60, 3)) + 0.3 * x[:, :1]
    assert run_small_test(x, y * [1, 1000, 1]).pvalue == run_small_test(x, y).pvalue


def test_rows_align_by_index(frame, y, rng):
    y, strata = pd.Series(y), pd.Series(np.arange(60) % 3)
    shuffled = (series.sample(frac=1, random_state=rng) for series in (y, strata))
    assert_identical(
        run_small_test(frame, next(shuffled), strata=next(shuffled)),
        run_small_test(frame, y, strata=strata),
    )
    for index in (y.index + 1, y.index // 2):
        with pytest.raises(ValueError, match="do not hold the same unique labels"):
            run_small_test(frame, y.set_axis(index))


MISSING_VALUE_MAKERS = {
    "nan": lambda column: column.mask(column.index == 3),
    "NA": lambda column: column.astype("Float64").mask(column.index == 3),
    "None": lambda column: pd.Series(
        [None if i == 3 else v for i, v in column.items()], dtype=object
    ),
    "NaT": lambda column: pd.to_datetime(column * 1e6, unit="s").mask(column.index == 3),
    "boolean": lambda column: (column > 0).astype("boolean").mask(column.index == 3),
    "blank": lambda column: (column > 0).map({True: "u", False: "v"}).mask(column.index == 3, " "),
    "masked": lambda column: np.ma.array(column, mask=column.index == 3),
    "masked integers": lambda column: np.ma.array(column.rank(), int, mask=column.index == 3),
    "polars": lambda column: pl.Series(column.rank().astype(int).to_numpy()).scatter(3, None),
    "sparse": lambda column: sparse.csr_array(column.mask(column.index == 3).to_numpy()[:, None]),
}


@pytest.mark.parametrize("make", MISSING_VALUE_MAKERS.values(), ids=MISSING_VALUE_MAKERS)
def test_every_missing_value_marker_is_recognized(frame, y, make):
    for pair in ((make(frame.a), y), (frame.to_numpy(), make(frame.a + y))):
        with expect_warning("1 of 60 rows have missing values"):
            assert run_small_test(*pair).nobs == 59


def test_dropping_takes_rows_from_x_y_and_the_design(frame, y):
    data = frame.assign(y=y, site=np.arange(60.0) % 2)
    data.loc[1, "a"] = data.loc[2, "y"] = data.loc[3, "site"] = np.nan
    with expect_warning("3 of 60") as caught:
        result = run_small_test("y ~ .", data=data, strata="site")
    assert caught[0].filename.endswith("helpers.py")
    assert "3 rows with missing values dropped" in " ".join(str(result.summary()).split())
    assert_identical(result, run_small_test("y ~ .", data=data.dropna(), strata="site"))
    with pytest.raises(ValueError, match=r'"a" \(1\)'):
        run_small_test("y ~ .", data=data, missing="raise")


def test_empty_rows_and_empty_or_constant_columns_are_ignored(frame, y):
    padded = frame.assign(y=y, empty=np.nan, blank="", constant=3).reindex(range(65))
    result, expected = run_small_test("y ~ .", data=padded), run_small_test(frame, y)
    assert tuple(result) == tuple(expected)
    assert list(result.feature_importances) == [*expected.feature_importances, 0, 0, 0]


def test_trees_split_on_missing_values(frame, rng):
    is_missing = np.arange(60) < 40
    x, y = frame.assign(c=frame.c.mask(is_missing)), 3 * is_missing + rng.normal(size=60)
    with pytest.raises(ValueError, match=r'"c" \(40\).*missing="keep"'):
        run_small_test(x, y)
    result = run_small_test(x, y, missing="keep")
    assert (result.nobs, result.pvalue, result.feature_importances.idxmax()) == (60, 0.01, "c")


@pytest.mark.parametrize("side", [1, -1])
def test_one_split_sends_missing_values_to_either_child(side):
    x, y = [1, 2, 8, 9, np.nan, np.nan], [0, 0, 1, 1, side > 0, side > 0]
    kernel = kmerf.proximity_kernel(
        x, np.array(y), missing="keep", bootstrap=False, max_depth=1, max_features=None
    )
    np.testing.assert_array_equal(kernel, np.equal.outer(y, y))


@pytest.mark.parametrize(
    ("format_label", "value"),
    [
        (lambda v, i: f"{v:.1f}".replace(".", ","), "1,5"),
        (lambda v, i: f"{8 * v:.0f}%", "12%"),
        (lambda v, i: f"${1000 * v:,.2f}", r"\$1,500.00"),
        (lambda v, i: f"{v} kg", "1.5 kg"),
        (lambda v, i: "n/a" if i == 9 else v, "n/a"),
        (lambda v, i: "<0.1" if i == 9 else str(round(v) % 3), "<0.1"),
        (lambda v, i: f"{i % 9 + 1:02}/02/2024", "01/02/2024"),
    ],
)
def test_formatted_numbers_and_dates_raise(frame, y, format_label, value):
    column = [format_label(1.5 + row, row) for row in range(60)]
    with pytest.raises(ValueError, match=f'Column "b" of x .* such as "{value}"'):
        run_small_test(frame.assign(b=column), y)
    with pytest.raises(ValueError, match=f'y .* such as "{value}"'):
        run_small_test(frame, column)


@pytest.mark.parametrize("dtype", [str, "category"])
def test_clean_numbers_as_text_are_read_as_numbers(frame, y, dtype):
    frame = frame.round(6)
    with expect_warning('"a" of x holds numbers as text'):
        assert_identical(
            run_small_test(frame.assign(a=frame.a.astype(str).astype(dtype)), y),
            run_small_test(frame, y),
        )


def test_ambiguous_labels_warn(frame, y):
    with expect_warning('only by case, spaces or punctuation: "Male", "male.", "male "'):
        run_small_test(frame.assign(sex=["Male", "male.", "male ", "female"] * 15), y)
    with expect_warning('label "\\?", which counts as a category'):
        run_small_test(frame.assign(sex=["m", "f", "?"] * 20), y)


def test_copy_of_y_in_x_warns(frame, y):
    for outcome in (y, np.where(y > 0, "u", "v")):
        with expect_warning('"leak" of x is a copy of y'):
            run_small_test(frame.assign(leak=outcome), outcome)


def test_row_of_totals_warns(frame, y):
    data = frame.assign(y=y) + 5
    data.loc[60] = data.sum()
    with expect_warning("ends with the sum"):
        run_small_test("y ~ .", data=data)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y: (x, y[:-1]), "x has 60 rows but y has 59"),
        (lambda x, y: (x.T, y), "transpose"),
        (lambda x, y: (x[:3], y[:3]), "at least 4"),
        (lambda x, y: ([], []), "empty"),
        (lambda x, y: (x, np.full(60, 0.1)), "y is constant"),
        (lambda x, y: (x, y * np.nan), "y has only missing values"),
        (lambda x, y: (np.tile([1, 2], (60, 1)), y), "x does not vary.*constant"),
        (lambda x, y: (np.where(x == x[5, 2], np.inf, x), y), '"x2" of x holds an infinite'),
        (lambda x, y: (sparse.csr_array(np.where(x == x[5, 2], np.inf, x)), y), '"x2" of x'),
        (lambda x, y: (x, np.where(y > 1, -np.inf, y)), "y holds an infinite"),
        (lambda x, y: (x * 1j, y), "complex"),
        (lambda x, y: (x.reshape(60, 2, 2), y), "3 dimensions"),
        (lambda x, y: ([[1, 2], [3], [4, 5], [6, 7]], y[:4]), "differ in length"),
        (lambda x, y: (pd.Series(x.tolist()), y), "holds lists"),
        (lambda x, y: (x, [f"id{row}" for row in range(60)]), "too many for classes"),
        (lambda x, y: ("table.csv", y), "x must hold one row"),
        (lambda x, y: (x, None), "Pass x and y"),
    ],
)
def test_invalid_data_raises(x, y, change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run_small_test(*change(x, y))


def test_function_of_a_column_is_not_reported_as_a_copy(x):
    assert run_small_test(x, x[:, 0] ** 3).feature_importances.idxmax() == "x0"


def test_blank_rows_do_not_hide_rows_with_no_stratum(frame, y):
    data = frame.assign(y=y, site=np.arange(60.0) % 3)
    data.loc[:2, [*"abcd", "y"]] = data.loc[57:, "site"] = np.nan
    with expect_warning(r'3 of 57 rows have missing values, in "site" \(3\)'):
        result = run_small_test("y ~ .", data=data, strata="site")
    assert_identical(result, run_small_test("y ~ .", data=data.dropna(), strata="site"))
    with pytest.raises(ValueError, match=r'"site" \(3\)'):
        run_small_test("y ~ .", data=data, strata="site", missing="raise")


@pytest.mark.parametrize("labels", [["1.2.3", "1.2.10", "2.0.1"], ["10.2.3", "10.11.4", "9.1.1"]])
def test_version_numbers_are_labels(y, labels):
    assert encode(labels * 20, y).predictors.is_categorical.all()


def test_positional_design_raises_if_y_is_realigned(frame, y):
    shuffled, labels = pd.Series(y)[::-1], np.arange(60) % 2
    by_id = pd.Series(y, [f"s{row}" for row in range(60)])
    for name in ("event", "strata", "clusters", "covariates", "time"):
        for pair in ((frame, shuffled), (frame.assign(id=by_id.index), by_id[::-1])):
            with pytest.raises(ValueError, match=f"different orders, and {name} has no names"):
                encode(*pair, **{name: labels})
    assert_identical(
        run_small_test(frame, pd.Series(y), strata=labels), run_small_test(frame, y, strata=labels)
    )


@pytest.mark.parametrize("name", ["y", "covariates"])
def test_huge_sparse_table_raises_before_allocation(rng, name):
    x, y = rng.normal(size=(2, 200_000))
    with pytest.raises(MemoryError, match=f"A dense copy of {name} .* GB"):
        encode(x, **{"y": y} | {name: sparse.eye_array(200_000)})
