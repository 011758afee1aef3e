"""What must not change the result of a sign-flip test."""

import copy
import pickle
import random

import numpy as np
import pytest
from conditional_data import KNOWN_SELECTION_ERROR, draw_censored
from helpers import assert_identical, run_small_test
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.special import ndtri

ROW_COUNT = 105
DESIGNS = ["covariates", "classes", "event", "time", "clusters"]
SEEDS = st.integers(0, 2**32 - 1)
# Shrinking a seed would not simplify the data.
THREE_EXAMPLES = settings(max_examples=3, phases=[Phase.generate])
for_each_design = pytest.mark.parametrize("design", DESIGNS)


def draw_arguments(design, seed):
    """Return a weak effect, so that the p-value is seldom at its minimum."""
    rng = np.random.default_rng(seed)
    covariates = rng.normal(size=(ROW_COUNT, 2))
    x = covariates[:, :1] / 2 + rng.normal(size=(ROW_COUNT, 3))
    y = x[:, 0] / 5 + covariates[:, 0] / 2 + rng.normal(size=ROW_COUNT)
    times, events = draw_censored(rng, x[:, 0] / 5)
    return {
        "covariates": {"x": x, "y": y, "covariates": covariates},
        "classes": {"x": x, "y": y > 0, "covariates": covariates},
        "event": {"x": x, "y": times, "event": events, "covariates": covariates},
        "time": {"x": x.cumsum(axis=0), "y": y.cumsum(), "time": np.arange(ROW_COUNT)},
        "clusters": {"x": x, "y": y, "clusters": np.repeat(np.arange(14), np.arange(14) + 1)},
    }[design]


def run_test(arguments, **options):
    return run_small_test(**arguments, **{"adaptive": True, "reps": 499, "ntrees": 64} | options)


def assert_within_seed_variation(actual, arguments):
    """Assert that `actual` is within 5 standard deviations of the results of 6 seeds.

    Each has a lower bound, since six results can agree by chance: 0.1 for the log Bayes factor,
    and the binomial standard error for the p-value.
    """
    results = np.array([tuple(run_test(arguments, random_state=seed)) for seed in range(6)])
    means = results.mean(axis=0)
    stds = np.maximum(results.std(axis=0, ddof=1), [0.1, (means[1] / 499) ** 0.5])
    np.testing.assert_array_less(np.abs(tuple(actual) - means), 5 * stds)


@for_each_design
@given(seed=SEEDS)
@THREE_EXAMPLES
def test_order_and_units_matter_no_more_than_the_seed(design, seed):
    arguments, rng = draw_arguments(design, seed), np.random.default_rng(seed)
    order = rng.permutation(ROW_COUNT)
    changed = {name: values[order] for name, values in arguments.items()}
    for name in {"x", "covariates"} & changed.keys():
        scales = 10.0 ** rng.integers(-6, 7, changed[name].shape[1])
        changed[name] = (changed[name][:, ::-1] + 50) * scales
    if design != "classes":
        changed["y"] = 365 * changed["y"]
    assert_within_seed_variation(run_test(changed), arguments)


@pytest.mark.parametrize(
    ("design", "adjustment"),
    [
        *((design, "flexible") for design in DESIGNS if design != "time"),
        ("time", "linear"),
        pytest.param("time", "flexible", marks=KNOWN_SELECTION_ERROR),
    ],
)
@given(seed=SEEDS)
@THREE_EXAMPLES
def test_removing_one_row_changes_the_pvalue_little(design, adjustment, seed):
    """One row of 105 moves a z-score by about 0.1, and an influential one by 0.5."""
    arguments = draw_arguments(design, seed)
    subsets = [
        {name: np.delete(values, row, axis=0) for name, values in arguments.items()}
        for row in range(10, ROW_COUNT, 20)
    ]
    pvalues = [run_test(subset, adjustment=adjustment).pvalue for subset in [arguments, *subsets]]
    zscores = ndtri(np.divide(pvalues, 2))
    assert np.median(np.abs(zscores[1:] - zscores[0])) < 0.5


@for_each_design
@pytest.mark.parametrize("adaptive", [False, True])
def test_random_state_alone_determines_the_result(design, adaptive):
    arguments = draw_arguments(design, 0) | {"adaptive": adaptive}
    expected = run_small_test(**arguments, random_state=None)
    assert_identical(run_small_test(**arguments, random_state=expected.seed, workers=3), expected)
    other = run_small_test(**arguments, random_state=expected.seed + 1)
    assert (other.null_distribution != expected.null_distribution).mean() > 0.9
    assert (other.feature_importances != expected.feature_importances).all()


@for_each_design
def test_inputs_and_global_random_state_are_unchanged(design):
    def serialize_random_state():
        return pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002

    arguments, state = draw_arguments(design, 0), serialize_random_state()
    if "covariates" in arguments:  # A nonlinear term makes the fit grow a scikit-learn tree.
        arguments["x"] += 2 * arguments["covariates"][:, :1] ** 2
    expected = copy.deepcopy(arguments)
    run_test(arguments, random_state=None)
    np.testing.assert_equal(arguments, expected)
    assert serialize_random_state() == state


@pytest.mark.parametrize("design", ["covariates", "event", "time", "clusters"])
@pytest.mark.parametrize("exponent", [-900, 900])
def test_extreme_magnitudes_do_not_change_the_result(design, exponent):
    arguments = draw_arguments(design, 0)
    names = {"x", "y", "covariates"} & arguments.keys()
    scaled = arguments | {name: np.ldexp(arguments[name], exponent) for name in names}
    actual, expected = run_test(scaled), run_test(arguments)
    np.testing.assert_allclose(tuple(actual), tuple(expected), atol=0.01)
    np.testing.assert_allclose(actual.feature_importances, expected.feature_importances, atol=0.01)


@pytest.mark.parametrize("design", ["covariates", "time", "clusters"])
@pytest.mark.parametrize("name", ["x", "y"])
def test_huge_outlier_does_not_mask_an_effect(design, name):
    arguments = draw_arguments(design, 0)
    arguments["y"] += 2 * arguments["x"][:, 0]
    arguments[name][40] = 1e18
    assert run_test(arguments).pvalue <= 0.01


def test_huge_outlier_in_a_covariate_does_not_disable_the_adjustment(rng):
    covariate, *noise = rng.normal(size=(3, 200))
    x, y = 2 * covariate + noise
    covariate[40] = 1e18
    result = run_small_test(x, y, covariates=covariate)
    assert result.residual_fraction < 0.3
    assert result.pvalue > 0.01
