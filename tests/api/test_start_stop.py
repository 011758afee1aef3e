"""Delayed entry, and start-stop rows with time-varying covariates."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight

import kmerf
from kmerf.adjustment.dataset import build_conditional_dataset
from kmerf.adjustment.fitting import NuisanceFit
from kmerf.inputs.dataset import encode_dataset
from kmerf.statistics.estimates.kaplan_meier import SurvivalSample, estimate_survival

OPTIONS = {"reps": 99, "ntrees": 8, "workers": 1, "random_state": 0}
RESPONSE = "Surv(start, stop, event)"


def draw_delayed_entries(rng, count=300, log_hazard_ratio=0.0):
    """x delays the entry, so that ignoring the entry would make x look protective."""
    x, z = rng.normal(size=(2, count))
    start = np.exp(0.7 * x - 1.5 + 0.3 * rng.normal(size=count))
    time = (rng.exponential(size=count) / np.exp(0.5 * z + log_hazard_ratio * x)) ** 0.7
    end = start + rng.exponential(2, count)
    columns = {"x": x, "z": z, "start": start, "stop": np.minimum(time, end), "event": time < end}
    return pd.DataFrame(columns)[time > start].reset_index(drop=True)


def draw_episodes(rng, count=80, log_hazard_ratio=0.0):
    """Each subject has a row for each period that it survives, and x switches on at random."""
    ids, start = np.divmod(np.arange(6 * count), 6)
    x, z = start >= rng.integers(1, 7, count)[ids], rng.integers(2, size=count)[ids]
    wait = rng.exponential(size=len(ids)) / (0.08 * (1 + start) * np.exp(z + log_hazard_ratio * x))
    frame = pd.DataFrame({"id": ids, "x": x, "z": z, "start": start, "event": wait < 1})
    frame["stop"] = start + wait.clip(max=1)
    return frame[frame.groupby("id").event.cumsum() == frame.event].reset_index(drop=True)


def run_test(formula, frame, **options):
    return kmerf.independence_test(formula, data=frame, **OPTIONS | options)


def test_entry_argument_equals_the_formula(rng):
    frame = draw_delayed_entries(rng)
    expected = run_test(f"{RESPONSE} ~ .", frame)
    actual = run_test("stop ~ .", frame, event="event", entry="start")
    assert actual.summary().as_text() == expected.summary().as_text()
    assert list(actual.feature_importances.index) == ["x", "z"]


def test_entry_removes_the_bias_of_delayed_entry(rng):
    frame = draw_delayed_entries(rng, 1500)
    biased = run_test("Surv(stop, event) ~ x | z", frame)
    assert biased.statistic > 5 > run_test(f"{RESPONSE} ~ x | z", frame).statistic


def test_entry_without_censoring_is_approximate(rng):
    assert not run_test("stop ~ x", draw_delayed_entries(rng), entry="start").exact


def test_null_model_matches_statsmodels(rng):
    frame = draw_delayed_entries(rng, 1500)
    dataset = encode_dataset(f"{RESPONSE} ~ x | z", None, "auto", data=frame)
    fit = NuisanceFit(build_conditional_dataset(dataset), False)
    slope = np.polyfit(frame.z, fit.likelihood_models[0].linear_predictor[:, 0], 1)[0]
    expected = PHReg(frame.stop, frame[["z"]], frame.event, frame.start).fit().params[0]
    assert slope == pytest.approx(expected, abs=0.003)


def test_result_is_invariant_to_the_origin_and_unit_of_time(rng):
    frame = draw_episodes(rng)
    shifted = frame.assign(start=7 * frame.start + 1000, stop=7 * frame.stop + 1000)
    first, second = (run_test(f"{RESPONSE} ~ x | z", f, clusters="id") for f in (frame, shifted))
    assert first.statistic == pytest.approx(second.statistic, abs=0.01)


@pytest.mark.parametrize("clusters", [None, "id"])
def test_time_varying_effect_is_detected_in_all_rows(rng, clusters):
    frame = draw_episodes(rng, 300, log_hazard_ratio=1.2)
    result = run_test(f"{RESPONSE} ~ x | z", frame, clusters=clusters)
    assert (result.pvalue, result.nobs) == (0.01, len(frame))


def test_repeated_table_of_episodes_raises(rng):
    with pytest.raises(ValueError, match="exact duplicates"):
        run_test(f"{RESPONSE} ~ x | z", pd.concat([draw_episodes(rng)] * 2, ignore_index=True))


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ("Surv(stop, start, event)", "entry must be less than start"),
        ("Surv(start, stop, event * (1 + z))", r"Surv\(time, status == 2\).*cause-specific"),
    ],
)
def test_invalid_response_raises(rng, response, message):
    with pytest.raises(ValueError, match=message):
        run_test(f"{response} ~ x", draw_episodes(rng))


def test_kaplan_meier_curve_matches_statsmodels(rng):
    frame = draw_delayed_entries(rng)
    columns = (frame[name].to_numpy() for name in ("stop", "event", "start"))
    times, survival, _, _ = estimate_survival(SurvivalSample(*columns, np.arange(len(frame))))
    expected = SurvfuncRight(frame.stop, frame.event, entry=frame.start)
    np.testing.assert_allclose(survival[np.isin(times, expected.surv_times)], expected.surv_prob)


@pytest.mark.slow
def test_type_i_error_of_episodes(rng):
    formula = f"{RESPONSE} ~ x | z + cluster(id)"
    pvalues = [run_test(formula, draw_episodes(rng), random_state=s).pvalue for s in range(400)]
    assert np.mean(np.less_equal(pvalues, 0.05)) <= 0.085
