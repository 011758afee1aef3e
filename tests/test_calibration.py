"""A reduced version of benchmarks/calibration.py.

Each test pools its nulls, to have enough datasets to detect a size of 10%. Only a large error in
a single null is detected here; procedure/test_exchangeability.py detects small ones.
"""

import zlib

import numpy as np
import pytest
from helpers import assert_calibrated, run_small_test
from nulls import DESIGNS, NULLS, UNRESTRICTED

import kmerf
from kmerf.forest.compiled import CompiledForest

pytestmark = pytest.mark.filterwarnings("ignore::kmerf.KMERFWarning")

POOLED_DATASET_COUNT = 750
# 99 permutations attain the 1% level and allow early stopping; 48 trees cover every branch.
REDUCED_OPTIONS = {"reps": 99, "ntrees": 48, "workers": 1}
FEWER_TREES = {"ntrees": 8}


def compute_pvalue(**arguments):
    return kmerf.independence_test(**arguments).pvalue


def simulate_pvalues(name, count, test=compute_pvalue, n=24, **options):
    rng = np.random.default_rng(zlib.crc32(f"{name} {options}".encode()))
    draw = NULLS[name]
    return [
        test(**REDUCED_OPTIONS | draw(rng, n) | options, random_state=rng) for _ in range(count)
    ]


def assert_nulls_calibrated(names, **options):
    pvalues = [
        simulate_pvalues(name, -(-POOLED_DATASET_COUNT // len(names)), **options) for name in names
    ]
    for null_pvalues in pvalues:
        assert_calibrated(null_pvalues, levels=[0.1])
    assert_calibrated(np.concatenate(pvalues))
    assert np.min(pvalues) <= 0.01, "no p-value attained the 0.01 level"


@pytest.mark.parametrize("names", [UNRESTRICTED, DESIGNS], ids=["unrestricted", "designs"])
def test_default_test_controls_type_i_error(names):
    assert_nulls_calibrated(names)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "holdout", "n": 48},
        {"method": "permutation", **FEWER_TREES},
        {"adaptive": True, **FEWER_TREES},
    ],
    ids=["holdout", "permutation", "adaptive"],
)
def test_other_methods_control_type_i_error(options):
    assert_nulls_calibrated(
        ["regression", "rare class", "gaps and categories", *DESIGNS], **options
    )


def test_feature_test_controls_the_familywise_error():
    def compute_min_adjusted_pvalue(**arguments):
        return kmerf.feature_test(**arguments).pvalue_adjusted.min()

    assert_nulls_calibrated(
        ["regression", "rare class", *DESIGNS], test=compute_min_adjusted_pvalue, **FEWER_TREES
    )


def test_screen_controls_type_i_error_with_refinement(rng):
    """With 19 permutations, a quarter of the responses are refined, and some of those twice."""
    x, ys = rng.normal(size=(20, 3)), rng.normal(size=(20, POOLED_DATASET_COUNT))
    table = kmerf.screen(x, ys, reps=19, ntrees=4, random_state=0, workers=1)
    assert {19, 190, 1900} <= set(table.reps)
    assert_calibrated(table.pvalue, (0.01, 0.05, 0.1, 0.24, 0.25, 0.5))


@pytest.mark.parametrize("name", DESIGNS)
def test_ignoring_the_design_inflates_type_i_error(name):
    pvalues = simulate_pvalues(name, 20, n=42, ntrees=16, strata=None, clusters=None)
    assert np.mean(np.array(pvalues) <= 0.05) >= 0.8


@pytest.mark.parametrize("name", ["2 classes", "min_samples_leaf=5"])
def test_calibration_check_fails_without_refitting(monkeypatch, name):
    grow = CompiledForest.grow

    def grow_on_observed_y(self, permutation_indices, *arguments, **options):
        return grow(self, np.sort(permutation_indices, axis=1), *arguments, **options)

    monkeypatch.setattr(CompiledForest, "grow", grow_on_observed_y)
    with pytest.raises(AssertionError, match="too many rejections"):
        assert_calibrated(simulate_pvalues(name, 20, n=42))


def test_calibration_check_detects_doubled_size(rng):
    def is_check_failed(size):
        try:
            assert_calibrated(rng.random(POOLED_DATASET_COUNT) * 0.05 / size, levels=[0.05])
        except AssertionError:
            return True
        return False

    assert np.mean([is_check_failed(0.1) for _ in range(400)]) > 0.9
    assert sum(is_check_failed(0.05) for _ in range(400)) <= 2


@pytest.mark.parametrize("options", [{}, {"method": "permutation"}, {"adaptive": True}], ids=str)
def test_ties_count_as_exceedances(options):
    """With no bootstrap, the 10 permutations that keep all 3 cases in the first group tie."""
    x, y = np.arange(12) >= 5, np.arange(12) < 3
    result = run_small_test(x, y, reps=1000, bootstrap=False, **options)
    assert (result._account.rank, result._account.entrants) == (10, 220)
