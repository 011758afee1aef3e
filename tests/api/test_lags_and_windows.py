"""Tests of lags, times of several columns, and windows of a series."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from statsmodels.datasets import macrodata

import kmerf
from kmerf.adjustment.dataset import build_conditional_dataset
from kmerf.inputs.dataset import encode_dataset
from kmerf.inputs.ksample.blocks import choose_block_length

OPTIONS = {"reps": 99, "ntrees": 8, "workers": 1, "random_state": 0}


def filter_autoregression(shocks, slope):
    return lfilter([1], [1, -slope], shocks)[50:]


def run_lag_test(x, y, **options):
    return kmerf.independence_test(x, y, **{"time": True, "lags": 2} | OPTIONS | options)


def compare_windows(series, **options):
    return kmerf.ksample_test(*np.split(series, 2), time=True, **OPTIONS | options)


@pytest.mark.parametrize("formula", ["realgdp ~ realcons", "unemp ~ realgdp"])
def test_macrodata_leads_are_detected(formula):
    data = macrodata.load_pandas().data
    result = run_lag_test(formula, None, data=data, time=["year", "quarter"], lags=4)
    assert result.pvalue <= 0.02
    assert "lags 1 to 4 of real" in result.methods()
    assert "given its own past (at least lags 1 to 5)" in result.methods()


def test_lags_detect_only_the_direction_of_an_effect(rng):
    x, noise = rng.normal(size=(2, 300))
    y = np.roll(x, 2) ** 2 + 2 * x + noise
    assert run_lag_test(x, np.roll(x, 2) ** 2 + noise).statistic > 5 > run_lag_test(y, x).statistic


def test_lags_stay_within_each_series(rng):
    x, y = rng.normal(size=(2, 80))
    options = {"time": np.tile(np.arange(40), 2), "strata": np.repeat([0, 1], 40), "lags": 2}
    dataset = build_conditional_dataset(encode_dataset(x, y, "auto", **options))
    rows = dataset.source.row_indices
    assert sorted(set(range(80)) - set(rows)) == [0, 1, 40, 41]
    for lag in (1, 2):
        correlation = np.corrcoef(dataset.predictors.matrix[:, lag - 1], x[rows - lag])[0, 1]
        assert correlation == pytest.approx(1)


def test_other_terms_are_adjusted_for_only_in_the_past(rng):
    a, y, noise = rng.normal(size=(3, 400))
    collider = np.roll(a, 1) + y + 0.3 * noise
    frame = pd.DataFrame({"a": a, "b": collider, "y": y})
    table = kmerf.term_test("y ~ a + b", data=frame, time=True, lags=1, **OPTIONS)
    given_present = run_lag_test("y ~ a | b", None, data=frame, lags=1)
    assert table.statistic["a"] < 5 < given_present.statistic
    assert "lags 0 to 1 of b" in given_present.methods()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": None}, "lags requires a series"),
        ({"lags": 0}, "at least 1"),
        ({"lags": 50}, "Lower lags"),
        ({"strata": np.arange(200) // 10}, "panel of short series"),
    ],
)
def test_invalid_lags_raise(rng, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run_lag_test(*rng.normal(size=(2, 200)), **options)


def test_year_and_quarter_equal_one_column_of_times(rng):
    data = macrodata.load_pandas().data.query("year != 1980").sample(frac=1, random_state=0)
    expected, actual = (
        kmerf.independence_test("infl ~ unemp", data=data, time=time, **OPTIONS)
        for time in (4 * data.year + data.quarter, ["year", "quarter"])
    )
    assert actual.statistic == expected.statistic


def test_block_length_is_at_least_the_autoregressive_formula(rng):
    series = filter_autoregression(rng.normal(size=50_050), 0.8)[:, None]
    expected = 2 * 0.8 / (1 - 0.8**2) / 0.12
    # Noise in the long lags' autocorrelations can only lengthen the blocks.
    assert 0.95 * expected < choose_block_length(series, np.zeros(50_000, int)) < 2 * expected


@pytest.mark.parametrize("metric", [None, "cityblock"])
def test_shift_between_windows_is_detected(rng, metric):
    series = filter_autoregression(rng.normal(size=450), 0.5) + np.repeat([0, 2], 200)
    result = compare_windows(np.c_[series, rng.normal(size=400)], metric=metric)
    assert (result.pvalue, result.exact, result.nobs) == (0.01, False, 400)
    assert "blocks of at least" in result.methods()


def test_each_pair_of_windows_is_compared_by_blocks(rng):
    """Without blocks, time would adjust for each row's last value and remove the shift."""
    series = filter_autoregression(rng.normal(size=650), 0.5) + np.repeat([0, 0, 2], 200)
    table = kmerf.pairwise_test(series, np.repeat(list("abc"), 200), time=True, **OPTIONS)
    assert table.nobs.tolist() == [400] * 3
    assert table.pvalue[[("a", "c"), ("b", "c")]].max() <= 0.01


def test_blocks_are_shortened_to_give_a_sample_enough_of_them(rng):
    """An autocorrelation of 0.8 asks for blocks of at least 37 rows, and 140 rows hold 3."""
    series = filter_autoregression(rng.normal(size=5190), 0.8)
    result = kmerf.ksample_test(series[:5000], series[5000:], time=True, **OPTIONS)
    assert "blocks of at least 35" in result.methods()


def test_windows_of_a_random_walk_raise(rng):
    with pytest.raises(ValueError, match="each sample needs 4 blocks"):
        compare_windows(rng.normal(size=200).cumsum())


@pytest.mark.slow
def test_type_i_error_of_random_walks_with_correlated_shocks(rng):
    pvalues = []
    for seed in range(400):
        y, noise = rng.normal(size=(2, 80))
        x = (0.8 * y + 0.6 * noise).cumsum()
        pvalues.append(run_lag_test(x, y.cumsum(), lags=1, random_state=seed).pvalue)
    assert np.mean(np.less_equal(pvalues, 0.05)) <= 0.085


@pytest.mark.slow
def test_type_i_error_of_autocorrelated_windows(rng):
    pvalues = [
        compare_windows(filter_autoregression(rng.normal(size=650), 0.6), random_state=seed).pvalue
        for seed in range(400)
    ]
    assert np.mean(np.less_equal(pvalues, 0.05)) <= 0.085
