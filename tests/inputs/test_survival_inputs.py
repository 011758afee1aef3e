"""Survival data is declared by type, never by name."""

import numpy as np
import pandas as pd
import pytest
from helpers import run_small_test
from input_helpers import FAST, encode, expect_warning, get_tested_names
from scipy import stats

import kmerf


def test_every_way_to_give_censored_times(data):
    data = data[["y", "a", "b", "seen"]]
    x = data[["a", "b"]]
    records = np.rec.fromarrays([data.seen, data.y], names=["fstat", "lenfol"])
    for dataset in (
        encode(x, records),
        encode(x, data.y, event=1 * data.seen[::-1]),
        encode(x, data[["y", "seen"]], event="seen"),
        encode("y ~ .", data, event="seen"),
        encode("Surv(y, seen) ~ .", data),
        encode("Surv(y, code) ~ a + b", data.assign(code=1 + data.seen)),
        encode("Surv(y, code == 2) ~ a + b", data.assign(code=1 + data.seen)),
        encode("y ~ .", data, event=data.seen),
    ):
        np.testing.assert_array_equal(dataset.events, data.seen)
        np.testing.assert_array_equal(dataset.response.original, data.y)
        np.testing.assert_array_equal(dataset.predictors.matrix, x)


@pytest.mark.parametrize(
    "name", ["years_to_event", "age_at_death", "time_to_event", "event", "status"]
)
def test_surv_ignores_column_names(data, name):
    dataset = encode(
        f"Surv({name}, censored) ~ a", data.assign(**{name: data.y}, censored=1 * data.seen)
    )
    np.testing.assert_array_equal(dataset.events, data.seen)
    np.testing.assert_array_equal(dataset.response.original, data.y)


def test_records_in_another_layout_are_a_table(data):
    records = np.rec.fromarrays([data.y, data.seen], names="weight,smoker")
    assert get_tested_names(encode(records, data.a)) == ["weight", "smoker"]
    dataset = encode(data.a, np.rec.fromarrays([data.b, data.seen], names="time,event"))
    assert (dataset.events, dataset.response.name) == (None, "(time, event)")


def test_ambiguous_pair_of_outcomes_raises(data):
    pair = pd.DataFrame({"week": data.y, "arrest": 1 * data.seen})
    records = np.rec.fromarrays([data.y, data.seen], names="weight,smoker")
    for y in (
        pair,
        pair + np.array([0, 1]),
        pair.to_numpy()[:, ::-1],
        list(zip(data.y, data.seen, strict=True)),
        records,
    ):
        with pytest.raises(ValueError, match=r'may be censored times.*event=.*"a \+ b ~'):
            encode(data.a, y)
    assert encode("week + arrest ~ a", pair.assign(a=data.a)).response.name == "(week, arrest)"
    assert encode(data.a, pair.assign(b=data.b)).events is None
    assert kmerf.KMERF(ntrees=40).test(data.a, pair, reps=99).pvalue > 0


def test_samples_of_a_duration_and_a_status_are_compared(data):
    table = pd.DataFrame({"sleep_duration": data.y, "smoking_status": 1 * data.seen})
    assert kmerf.ksample_test(table[:30], table[30:], **FAST).nobs == 60


def test_unsupported_survival_data_raises(data):
    with pytest.raises(ValueError, match=r'"is_censored".*opposite'):
        encode(data.a, np.rec.fromarrays([data.seen, data.y], names="is_censored,time"))
    with pytest.raises(ValueError, match="Only right censoring"):
        encode(data.a, np.rec.fromarrays([data.seen, data.y, data.y + 1], names="event,start,stop"))
    with pytest.raises(TypeError, match="Only right censoring"):
        encode(data.a, stats.CensoredData(left=data.y))
    with pytest.raises(ValueError, match="can only be the outcome"):
        encode("a ~ Surv(y, seen)", data)
    with pytest.raises(ValueError, match="whole left side"):
        encode("Surv(y, seen) + b ~ a", data)
    with pytest.raises(TypeError, match="Omit event"):
        encode("Surv(y, seen) ~ a", data, event="seen")
    with pytest.raises(TypeError, match="no censored times"):
        kmerf.KMERF().test(data.a, np.rec.fromarrays([data.seen, data.y]))


def test_arm_that_determines_the_events_is_significant(rng):
    died = np.arange(20) >= 10
    data = pd.DataFrame({"arm": np.where(died, "placebo", "vaccine"), "age": rng.normal(size=20)})
    data = data.assign(days=np.where(died, rng.uniform(1, 29, 20), 30), died=died)
    formula = "Surv(days, died) ~ arm + age"
    assert run_small_test(formula, data).pvalue < 0.05
    assert kmerf.feature_test(formula, data, **FAST).pvalue["arm"] < 0.05
    assert kmerf.term_test(formula, data, **FAST).pvalue["arm"] < 0.05
    assert kmerf.screen(formula, data, **FAST).pvalue["days"] < 0.05
    assert kmerf.ksample_test(data.days[:10], data.days[10:], event=died, **FAST).pvalue < 0.05
    assert kmerf.pairwise_test(data.days, data.arm, event=died, **FAST).pvalue.item() < 0.05
    with expect_warning('"arm" of x determines which times are censored'):
        assert run_small_test(data[["arm", "age"]], data.days, event=died).pvalue < 0.05


@pytest.mark.integrations
@pytest.mark.parametrize("name", ["aids", "gbsg2", "veterans_lung_cancer", "whas500"])
def test_scikit_survival_data_sets(name):
    from sksurv import datasets

    x, records = getattr(datasets, f"load_{name}")()
    dataset = encode(x, records)
    event, time = records.dtype.names
    np.testing.assert_array_equal(dataset.events, records[event])
    np.testing.assert_array_equal(dataset.response.original, records[time])
