"""Stacking of samples, and the columns that only record the sample."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_identical
from input_helpers import FAST, expect_warning

import kmerf
from kmerf.inputs.ksample.stacking import combine_samples


@pytest.mark.parametrize("arms", [["u", "v"], [0, 1, 2], [1.5, np.nan], [True, False]])
def test_separating_column_raises(frame, arms):
    data = frame.assign(arm=np.resize(arms, 60))
    parts = [part for _, part in data.groupby("arm", dropna=False)]
    with pytest.raises(ValueError, match=r'separated by "arm".*independence_test'):
        kmerf.ksample_test(*parts, **FAST)


def test_one_arm_against_the_rest_and_two_keys_raise(frame):
    data = frame.assign(arm=np.resize(list("uvw"), 60), sex=np.resize([0, 1], 60))
    with pytest.raises(ValueError, match=r'separated by "arm"\.'):
        kmerf.ksample_test(data[data.arm == "u"], data[data.arm != "u"], **FAST)
    with pytest.raises(ValueError, match='separated by "arm", "sex"'):
        kmerf.ksample_test(*(part for _, part in data.groupby(["arm", "sex"])), **FAST)


def test_nearly_separating_column_is_tested(frame):
    data = frame.assign(species=1 * (np.arange(60) < 29))
    result = kmerf.ksample_test(data[:30], data[30:], **FAST)
    assert (result.pvalue, result.feature_importances.idxmax()) == (0.01, "species")


def test_separation_that_chance_explains_only_warns(rng):
    data = np.c_[np.arange(10) < 5, rng.integers(2, size=(10, 100))]
    with expect_warning('separated by "x0"'):
        assert kmerf.ksample_test(data[:5], data[5:], **FAST).nobs == 10


def test_groups_may_be_a_column_of_x(frame):
    data = frame.assign(arm=np.resize(list("uvw"), 60))
    expected = kmerf.pairwise_test(frame, data.arm, **FAST)
    pd.testing.assert_frame_equal(kmerf.pairwise_test(data, data.arm, **FAST), expected)


@pytest.mark.parametrize("is_ordered", [False, True])
def test_declared_dtype_of_any_sample_applies(rng, is_ordered):
    codes = rng.choice([30, 10, 20], 60)
    declared = pd.DataFrame({"g": pd.Categorical(codes[:30], [30, 10, 20], is_ordered)})
    plain = pd.DataFrame({"g": codes[30:]})
    for samples in ([declared, plain], [plain, declared]):
        x = combine_samples(samples, {}).raw_dataset.x
        assert bool(x.levels) != is_ordered
        assert set(x.values[:, 0]) == {0, 1, 2}


def test_samples_that_differ_in_their_only_column_still_differ():
    assert kmerf.ksample_test(np.zeros(20), np.ones(20), **FAST).pvalue == 0.01


def test_samples_from_separate_files_lose_their_row_numbers(frame):
    parts = [frame[:10], frame[10:25], frame[25:40], frame[40:]]
    with expect_warning('"X" of x looks like an ID'):
        result = kmerf.ksample_test(*(p.assign(X=np.arange(len(p))) for p in parts), **FAST)
    assert tuple(result) == tuple(kmerf.ksample_test(*parts, **FAST))


def test_design_series_is_aligned_with_the_samples(frame):
    site = pd.Series(np.arange(60) // 20)
    parts = [frame[::2], frame[1::2]]
    expected = kmerf.ksample_test(*parts, strata=[site[::2], site[1::2]], **FAST)
    assert_identical(kmerf.ksample_test(*parts, strata=site, **FAST), expected)


def test_samples_differ_in_missing_rates(rng):
    first, second = (pd.DataFrame(rng.normal(size=(100, 2)), columns=["a", "b"]) for _ in "12")
    first.loc[:37, "a"] = second.loc[:4, "a"] = np.nan
    for columns in (["a", "b"], ["a"]):
        with expect_warning(r'"a" \(38%, 5%\)'):
            result = kmerf.ksample_test(first[columns], second[columns], **FAST)
        assert (result.nobs, result.pvalue) == (200, 0.01)


def test_padding_rows_are_ignored(frame):
    short, full = frame[:20], frame[20:]
    padded = short.reindex(range(40))
    assert_identical(
        kmerf.ksample_test(padded, full, **FAST), kmerf.ksample_test(short, full, **FAST)
    )
    with expect_warning("look like padding"):
        result = kmerf.ksample_test(padded.a, full.a, **FAST)
    assert_identical(result, kmerf.ksample_test(short.a, full.a, **FAST))
