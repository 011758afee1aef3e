"""The methods paragraphs of tables, and the wording that a reviewer reads."""

import numpy as np
import pandas as pd
import pytest
from helpers import run_small_test

import kmerf

OPTIONS = {"reps": 19, "ntrees": 5, "random_state": 3, "workers": 1}


@pytest.fixture
def data(rng):
    frame = pd.DataFrame(rng.exponential(size=(60, 3)), columns=["y", "dose", "age"])
    return frame.assign(arm=list("abc") * 20, site=np.arange(60) // 30, dead=rng.random(60) < 0.8)


def test_term_paragraph_names_the_design_the_correction_and_the_model(data):
    table = kmerf.term_test("Surv(y, dead) ~ dose + arm + strata(site) | age", data=data, **OPTIONS)
    text = kmerf.describe_methods(table)
    for phrase in "given the other terms and age", "strata (site)", "Holm", "Cox", "seed 3":
        assert phrase in text
    assert "approximate" in text
    assert "Hemerik, J." in text
    assert "Besag" not in text
    assert kmerf.describe_methods(table[:1]) == text


def test_each_table_names_its_own_correction(data):
    samples = {arm: rows[["y", "dose"]] for arm, rows in data.groupby("arm")}
    tables = [
        (kmerf.pairwise_test(data.y, data.arm, **OPTIONS), ["Holm", "least squares", "Besag, J."]),
        (kmerf.screen(data.dose, data[["y", "age"]], **OPTIONS), ["Benjamini"]),
        (kmerf.feature_test("y ~ dose + age", data=data, **OPTIONS), ["Westfall"]),
        (kmerf.ksample_features(samples, **OPTIONS), ["Westfall", "Shifts", "Bonferroni"]),
    ]
    for table, phrases in tables:
        text = kmerf.describe_methods(table)
        assert all(phrase in text for phrase in phrases)
        assert "are exact" in text
        assert "approximate" not in text


def test_describe_methods_takes_a_result_and_rejects_other_objects(data):
    result = run_small_test(data.dose, data.y)
    assert kmerf.describe_methods(result) == result.methods()
    with pytest.raises(ValueError, match="as a test returned it"):
        kmerf.describe_methods(data)
    with pytest.raises(TypeError, match="got float"):
        kmerf.describe_methods(0.05)


def test_early_stopping_names_its_rule():
    # Both groups have the same values, so nearly every permutation is an exceedance.
    result = run_small_test(np.arange(40) % 2, np.arange(40) // 2, reps=1000, duplicates="keep")
    assert "(Besag and Clifford, 1991) of up to 1,000 permutations" in result.methods()
    assert (result.rsquared, result.conf_int()[0]) == (0, 0)
    assert result.conf_int()[1] > 0.05


def test_one_factor_is_not_described_as_an_unknown_pattern(rng):
    for _ in range(5):
        groups = np.arange(20) % 4
        counts = rng.poisson(np.exp(0.5 * rng.normal(size=(4, 30)))[groups])
        x = pd.DataFrame({"use": np.array(list("abcd"))[groups]})
        result = run_small_test(x, counts, metric="braycurtis", adaptive=True)
        assert "one column (use)" in result._account.evidence
        assert "pattern" not in result._account.evidence


def test_sign_flips_do_not_name_the_published_test(data):
    result = run_small_test("y ~ dose | age", data=data)
    result.views[:] = 1 / len(result.views)
    assert "the forest (fitted to residuals)" in str(result.summary())
    assert "published" not in str(result.summary())


def test_determined_term_is_not_testable(rng):
    age = rng.normal(size=100)
    x = pd.DataFrame({"age": age, "copy": age + 0.05 * rng.normal(size=100)})
    y = rng.normal(size=100)
    design = np.c_[np.ones(100), x]
    y -= design @ np.linalg.lstsq(design, y)[0]
    table = kmerf.term_test(x, y, adjustment="linear", **OPTIONS | {"reps": 99})
    assert (table.effect == "not testable").equals(table.pvalue > 0.1)
    assert (table.effect == "not testable").any()
