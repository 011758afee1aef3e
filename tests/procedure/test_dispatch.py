"""The choice between permutations and sign flips, and the default of `adaptive`."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_identical, run_small_test

ROWS = np.arange(120)
SUBJECTS, VISITS = np.divmod(ROWS, 3)
AGES = np.random.default_rng(1).normal(size=120)
CATEGORIES = pd.DataFrame({"sex": np.where(AGES > 0, "f", "m"), "dose": ROWS % 3})

# The design's arguments, whether the test is exact, and whether it is adaptive by default.
DESIGNS = {
    "none": ({}, True, False),
    "strata": ({"strata": VISITS}, True, False),
    "equal clusters": ({"clusters": SUBJECTS}, True, False),
    "two cluster sizes": ({"clusters": np.repeat(np.arange(30), [2, 6] * 15)}, True, False),
    "distinct cluster sizes": ({"clusters": np.repeat(ROWS[:15], ROWS[1:16])}, False, True),
    "strata that cross clusters": ({"clusters": SUBJECTS, "strata": VISITS}, False, True),
    "categorical covariates": ({"covariates": CATEGORIES}, True, True),
    "stratum-level covariate": ({"strata": SUBJECTS, "covariates": AGES[SUBJECTS]}, True, True),
    "visit as a covariate": ({"clusters": SUBJECTS, "covariates": VISITS}, True, True),
    "visit as time": ({"clusters": SUBJECTS, "time": VISITS}, True, True),
    "no censoring": ({"event": ROWS >= 0}, True, True),
    "numeric covariate": ({"covariates": AGES}, False, True),
    "mixed covariates": ({"covariates": CATEGORIES.assign(age=AGES)}, False, True),
    "series": ({"time": True}, False, True),
    "censoring": ({"event": VISITS > 0}, False, True),
}


@pytest.fixture
def sample(rng):
    return rng.normal(size=(120, 2)), rng.exponential(size=120)


@pytest.mark.parametrize("name", DESIGNS)
def test_design_selects_the_null_distribution_and_default_test(sample, name):
    design, is_exact, is_adaptive = DESIGNS[name]
    result = run_small_test(*sample, ntrees=8, **design)
    assert (result.exact, result.method == "sign-flip") == (is_exact, not is_exact)
    assert (result.residual_fraction is None) == is_exact
    assert result.nobs == 120 - (name == "series")
    explicit = {
        flag: run_small_test(*sample, ntrees=8, adaptive=flag, **design) for flag in (False, True)
    }
    assert_identical(result, explicit[is_adaptive])
    assert explicit[False].test == ("published" if is_exact else "forest")
    assert explicit[True].test == "adaptive"


def test_categorical_covariates_are_strata(sample):
    expected = run_small_test(*sample, strata=CATEGORIES, adaptive=True)
    assert_identical(run_small_test(*sample, covariates=CATEGORIES), expected)


def test_column_that_follows_the_visit_is_tested_by_sign_flips(rng):
    """Permutations of whole subjects would leave it fixed."""
    result = run_small_test(VISITS, VISITS + rng.normal(size=120), clusters=SUBJECTS)
    assert (result.pvalue, result.exact) == (0.01, False)


def test_cluster_level_y_is_permuted_among_clusters_of_one_size(rng):
    subjects = np.repeat(np.arange(40), [2, 6] * 20)
    x = rng.normal(size=(160, 2))
    balanced = run_small_test(x, subjects < 20, clusters=subjects)
    assert balanced.exact
    assert "within 2 strata of equal cluster size" in balanced.methods()
    # No such permutation changes a y that the size determines.
    determined = run_small_test(x, subjects % 2, clusters=subjects)
    assert (determined.exact, determined.nobs) == (False, 160)
    assert (
        run_small_test(x + 2 * (subjects % 2)[:, None], subjects % 2, clusters=subjects).pvalue
        == 0.01
    )


@pytest.mark.parametrize("argument_name", ["covariates", "strata"])
def test_xor_is_detected_by_an_exact_test(rng, argument_name):
    for seed in range(3):
        a, b = rng.integers(2, size=(2, 1000))
        options = {argument_name: b, "adaptive": True, "duplicates": "keep", "random_state": seed}
        result = run_small_test(a, a ^ b, ntrees=8, **options)
        assert (result.pvalue, result.exact) == (0.01, True)


def test_variables_that_categories_determine_are_refused(sample):
    (x, y), site = sample, pd.Series(ROWS % 5, name="site", dtype="category")
    with pytest.raises(ValueError, match="y is determined by"):
        run_small_test(x, ROWS % 5 > 2, covariates=site)
    with pytest.raises(ValueError, match="every column of x is determined by"):
        run_small_test(ROWS % 5 > 2, y, covariates=site)
