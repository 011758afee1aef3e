"""Duplicate rows, as opposed to ties."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_identical, run_small_test
from hypothesis import given
from hypothesis import strategies as st
from input_helpers import FAST, encode, expect_warning
from scipy import sparse

import kmerf

FINE = {
    "continuous": lambda rng: (rng.normal(size=(200, 5)), rng.normal(size=200)),
    "two decimals": lambda rng: (rng.normal(size=(200, 5)).round(2), rng.normal(size=200).round(2)),
    "many counts": lambda rng: (rng.poisson(100, (200, 30)), rng.integers(3, size=200)),
    "mostly zeros": lambda rng: (
        rng.random((200, 30)) * (rng.random((200, 30)) < 0.3) * (np.arange(200) < 150)[:, None],
        rng.random(200) < 0.5,
    ),
}


# Shuffling a single continuous column preserves its ties, so a single copy is undetectable.
ONE_FINE_COLUMN = {
    "two classes": lambda rng: (rng.normal(size=(200, 1)), rng.random(200) < 0.5),
    "coarse x": lambda rng: (rng.integers(3, size=(200, 2)), rng.normal(size=200)),
}


@pytest.mark.parametrize("make", FINE.values(), ids=FINE)
@pytest.mark.parametrize("copy_count", [1, 9])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_few_duplicates_are_dropped(rng, make, copy_count, container):
    x, y = make(rng)
    rows = np.r_[0:200, 0:copy_count]
    dataset = encode(container(x[rows]), y[rows])
    np.testing.assert_array_equal(dataset.row_indices, np.arange(200))
    assert dataset.warning_messages[0].startswith(f"{copy_count} of {200 + copy_count} rows are")


def test_several_duplicates_of_a_continuous_y_are_dropped(rng):
    x, y = ONE_FINE_COLUMN["coarse x"](rng)
    rows = np.r_[0:200, 0:9]
    np.testing.assert_array_equal(encode(x[rows], y[rows]).row_indices, np.arange(200))


@pytest.mark.parametrize(
    ("make", "copy_count"),
    [
        *((make, 100) for make in (*FINE.values(), ONE_FINE_COLUMN["coarse x"])),
        *((make, 200) for make in (FINE | ONE_FINE_COLUMN).values()),
    ],
)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_many_duplicates_raise(rng, make, copy_count, container):
    x, y = make(rng)
    rows = np.r_[0:200, 0:copy_count]
    with pytest.raises(ValueError, match=r'duplicates="drop".*duplicates="keep".*clusters'):
        encode(container(x[rows]), y[rows])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("columns", [["age", "sex", "stage"], ["sex", "stage", "smoker"]])
def test_clinical_table_appended_to_itself_raises(seed, columns):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.integers([40, 0, 1, 0, 0], [80, 2, 5, 2, 2], (60, 5)))
    data.columns = ["age", "sex", "stage", "smoker", "y"]
    assert len(encode(data[columns], data.y).row_indices) == 60
    twice = pd.concat([data, data], ignore_index=True)
    with pytest.raises(ValueError, match="of 120 rows are exact duplicates"):
        encode(twice[columns], twice.y)


def test_duplicates_option_overrides_the_default(x, y):
    few, many = np.r_[0:60, 0], np.r_[0:60, 0:60]
    assert_identical(
        run_small_test(x[few], y[few], duplicates="keep"),
        run_small_test(x[few], y[few], clusters=np.arange(61)),
    )
    assert run_small_test(x[many], y[many], duplicates="keep").nobs == 120
    with expect_warning("60 of 120 rows"):
        assert_identical(run_small_test(x[many], y[many], duplicates="drop"), run_small_test(x, y))
    with pytest.raises(ValueError, match="1 of 61 rows"):
        run_small_test(x[few], y[few], duplicates="raise")
    assert run_small_test(x, y, duplicates="raise").nobs == 60
    with pytest.raises(ValueError, match='duplicates must be "auto", "keep", "drop" or "raise"'):
        run_small_test(x, y, duplicates=True)


@pytest.mark.parametrize("columns", [1, 4])
@pytest.mark.parametrize("is_binary", [False, True])
def test_repeated_measures_need_clusters(x, y, columns, is_binary):
    rows = np.repeat(np.arange(20), 3)
    x, y = x[rows, :columns], y[rows] > 0 if is_binary else y[rows]
    with pytest.raises(ValueError, match=r"40 of 60 rows.*clusters"):
        run_small_test(x, y)
    assert run_small_test(x, y, clusters=rows).nobs == 60


@pytest.mark.parametrize("columns", [1, 5, 12])
@pytest.mark.parametrize("distort", [lambda v: 0 * v + 0.37, np.rint, lambda v: v.clip(max=-0.5)])
def test_constant_rounded_or_clipped_sample_keeps_its_rows(rng, distort, columns):
    first, second = rng.normal(size=(2, 200, 1)) + 0.3 * rng.normal(size=(2, 200, columns))
    result = kmerf.ksample_test(first, distort(second), **FAST)
    assert (result.nobs, result.pvalue) == (400, 0.01)


def test_common_end_of_follow_up_keeps_its_rows(rng):
    arm, times = np.arange(200) % 2, rng.exponential(400, 200)
    end = np.array([365.25, 730.5])[arm]
    for x in (arm, np.c_[arm, rng.integers(3, size=200)]):
        assert len(encode(x, np.minimum(times, end), event=times < end).row_indices) == 200


def test_controls_reused_in_several_matched_sets_stay(rng):
    subjects = np.c_[np.arange(50), 50 + rng.integers(20, size=50)].ravel()
    dataset = encode(rng.normal(size=(70, 3))[subjects], subjects < 50, strata=np.arange(100) // 2)
    assert len(dataset.row_indices) == 100


def test_hyppo_class_keeps_duplicates(x, y):
    rows = np.r_[0:60, 0:60]
    actual = kmerf.KMERF(ntrees=40).test(x[rows], y[rows], reps=99, random_state=1)
    assert actual.stat == run_small_test(x[rows], y[rows], duplicates="keep").statistic


def test_proximity_kernel_keeps_duplicates(x, y):
    rows = np.r_[0:60, 0:5]
    assert kmerf.proximity_kernel(x[rows], y[rows], ntrees=2).shape == (65, 65)


@given(
    seed=st.integers(0, 10_000),
    n=st.integers(20, 1000),
    p=st.integers(1, 6),
    x_kind=st.integers(0, 7),
    y_kind=st.integers(0, 3),
)
def test_duplicate_detection_keeps_ties_of_correlated_columns(seed, n, p, x_kind, y_kind):
    rng = np.random.default_rng(seed)
    ages = rng.integers(18, 90, (n, 1))
    x = [
        np.log1p(rng.poisson(6, (n, p))),
        (ages - ages.mean()) / ages.std(),
        np.hstack([ages, ages**2, np.log(ages)]),
        rng.choice(np.logspace(-2, 2, 8), (n, p)),
        rng.normal(size=(max(2, n // 10), p))[np.arange(n) // 10 % max(2, n // 10)],  # By site.
        rng.exponential(size=(n, p)) * (rng.random((n, p)) < 0.3),
        rng.integers(20_000, 80_000, (n, 1)),
        rng.normal(size=(n, min(p, 3))).round(1),
    ][x_kind]
    y = [rng.random(n) < 0.5, rng.random(n) < 0.15, rng.poisson(4, n), np.sqrt(rng.poisson(9, n))]
    if np.ptp(x) and np.ptp(1 * y[y_kind]):
        assert len(encode(x, y[y_kind]).row_indices) == n


@given(
    seed=st.integers(0, 1000), n=st.integers(20, 400), p=st.integers(1, 6), kind=st.integers(0, 3)
)
def test_duplicate_detection_keeps_discrete_ties(seed, n, p, kind):
    rng = np.random.default_rng(seed)
    x = [
        rng.integers(5, size=(n, p)),
        rng.poisson(1, (n, p)),
        rng.normal(size=(n, p)).round(1),
        rng.choice([0.01, 0.1, 0.3, 1, 3, 10, 100], (n, p)),
    ][kind]
    assert run_small_test(x, np.arange(n) % 2, reps=1, ntrees=1).nobs == n
