"""Serial correlation in rows that were not declared a time series."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import assert_identical, run_small_test
from input_helpers import FAST, encode, expect_warning
from scipy import stats
from scipy.signal import lfilter

import kmerf
from kmerf.inputs.diagnostics.serial import find_autocorrelated


def make_random_walks(seed=0, row_count=120):
    steps = np.random.default_rng(seed).normal(size=(row_count, 3))
    return steps[:, 1:].cumsum(axis=0), steps[:, 0].cumsum()


def add_date_index(x, y, frequency="MS"):
    index = pd.date_range("2001", periods=len(y), freq=frequency)
    return pd.DataFrame(x, index), pd.Series(y, index, name="y")


def is_rejected(x, y):
    try:
        encode(x, y)
    except ValueError as error:
        return "time index" in str(error)
    return False


def test_date_index_never_selects_the_series_test(rng):
    x, y = make_random_walks()
    with pytest.raises(ValueError, match=r"both serially correlated.*time=True.*time=False"):
        run_small_test(*add_date_index(x, y))
    assert_identical(
        run_small_test(*add_date_index(x, y), time=False), run_small_test(x, y, time=False)
    )
    assert encode(*add_date_index(x, y), time=True).times is not None
    for pair in ((x, rng.normal(size=120)), (rng.normal(size=(120, 2)), y)):
        assert_identical(run_small_test(*add_date_index(*pair)), run_small_test(*pair, time=False))


def test_hyppo_class_ignores_a_date_index():
    x, y = make_random_walks()
    actual = kmerf.KMERF(ntrees=40).test(*add_date_index(x, y), reps=99, random_state=1)
    assert (actual.stat, actual.pvalue) == tuple(run_small_test(x, y, time=False))


def test_independent_patients_with_irregular_dates_are_tested(frame, y, rng):
    dates = pd.to_datetime(rng.integers(3000, size=60), unit="D")
    for count in (15, 60):
        x = frame.set_axis(dates)[:count]
        assert_identical(run_small_test(x, y[:count]), run_small_test(frame[:count], y[:count]))


@pytest.mark.parametrize("month_count", [48, 120])
def test_shared_december_peak_raises(rng, month_count):
    pairs = rng.normal(size=(40, 2, month_count)) + 5 * (np.arange(month_count) % 12 == 11)
    assert sum(is_rejected(*add_date_index(*pair)) for pair in pairs) >= 36


def test_short_regular_series_raises():
    with pytest.raises(ValueError, match="15 regularly spaced rows are too few"):
        encode(*add_date_index(*np.random.default_rng(0).normal(size=(2, 15)), "YS"))


def test_windows_of_one_series_raise(rng):
    noise = pd.Series(rng.normal(size=200), pd.date_range("2020", periods=200))
    series = pd.Series(lfilter([1], [1, -0.9], noise), noise.index)
    for samples in ((series[:100], series[100:]), (series, series[::-1].set_axis(series.index))):
        with pytest.raises(ValueError, match=r"serially correlated.*clusters.*time=False"):
            kmerf.ksample_test(*samples, **FAST)
    assert kmerf.ksample_test(series[:100], series[100:], time=False, **FAST).nobs == 200
    assert kmerf.ksample_test(noise[:100], noise[100:] + 3, **FAST).pvalue == 0.01
    is_treated = rng.random(200) < 0.5
    assert kmerf.ksample_test(series[is_treated], series[~is_treated], **FAST).nobs == 200


def test_independent_values_are_seldom_called_autocorrelated(rng):
    one_series, seasons = np.zeros(60, int), np.eye(12, dtype=bool)[np.arange(60) % 12]
    generators = [
        (lambda: rng.standard_cauchy((60, 1)), one_series),
        (lambda: 1.0 * (rng.random((60, 1)) < 0.1), one_series),
        (lambda: rng.normal(size=(60, 1)) + np.arange(60)[:, None] // 4, np.arange(60) // 4),
    ]
    count = sum(
        find_autocorrelated(draw(), ids, seasons)[0] for draw, ids in generators for _ in range(200)
    )
    assert count <= stats.binom.isf(1e-4, 600, 0.01)
    volatile = rng.normal(size=500) * np.exp(np.sin(np.arange(500) / 20))
    assert find_autocorrelated(volatile[:, None], np.zeros(500, int), np.zeros((500, 0), bool))


@pytest.mark.parametrize("formula", ["realgdp ~ pop", "pop ~ realgdp"])
def test_monotone_series_gets_a_warning(formula):
    from statsmodels.datasets import macrodata

    assert "look like a time series" in encode(formula, macrodata.load().data).warning_messages[0]


@pytest.mark.parametrize("function", [np.sin, np.exp, lambda x: 2 * x, np.abs])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_function_of_a_sorted_column_gets_no_warning(rng, function, noise):
    for x in (np.linspace(-3, 3, 100), np.sort(rng.uniform(-3, 3, 100))):
        assert encode(x, function(x) + noise * rng.normal(size=100)).warning_messages == ()


def test_undated_series_get_a_warning():
    with expect_warning("look like a time series"):
        assert run_small_test(*make_random_walks()).exact
    run_small_test(*make_random_walks(), time=False)


@pytest.mark.parametrize("n", [60, 3000])
@pytest.mark.parametrize("by", ["y", "x", "group", "class", "group, then y"])
def test_sorted_files_get_no_warning(by, n):
    rng = np.random.default_rng(0)
    group = rng.integers(n // 15, size=n)
    x = 5 * rng.normal(size=n)[group, None] + rng.normal(size=(n, 3))
    y = x[:, 0] + rng.normal(size=n)
    y = y > 0 if by == "class" else y
    keys = {"x": [x[:, 0]], "group": [group], "group, then y": [y, group]}.get(by, [y])
    order = np.lexsort(keys)
    assert encode(x[order], y[order]).warning_messages == ()


def test_strata_with_unequal_variances_get_no_warning():
    rng, strata = np.random.default_rng(0), np.arange(60) // 12
    tables = rng.normal(size=(150, 2, 60)) * 10.0**strata
    assert not any(encode(*xy, strata=strata).warning_messages for xy in tables)


def test_diagnostic_does_not_import_scikit_learn():
    code = """
import sys, numpy
from kmerf.inputs.dataset import encode_dataset
walks = numpy.random.default_rng(0).normal(size=(2, 200)).cumsum(axis=1)
assert encode_dataset(*walks, "auto").warning_messages
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
