"""The power of the adaptive test, and its attribution to columns and response components."""

import numpy as np
import pandas as pd
import pytest
from helpers import run_small_test
from scipy import sparse

import kmerf
from kmerf.statistics.adaptive import column_models, row_features

LOCATION, DISPERSION = "mean (location)", "spread (dispersion)"


def get_attribution(result):
    assert result.pvalue <= 0.02
    assert result.views.sum() == pytest.approx(1)
    return " ".join(str(result.summary()).split("Evidence")[1].split("Effect size")[0].split())


@pytest.mark.parametrize(
    ("make_y", "source", "component"),
    [
        (lambda x, noise: x[:, 2] + noise, "one column (x2)", LOCATION),
        (lambda x, noise: x[:, 2] ** 2 + 0.1 * noise, "one column (x2)", LOCATION),
        (lambda x, noise: np.exp(x[:, 2]) * noise, "one column (x2)", DISPERSION),
        (lambda x, noise: 1.5 * x[:, 1] + x[:, 2] + noise, "a few columns (x1 and x2)", LOCATION),
        (lambda x, noise: x.sum(axis=1) + noise, "many columns", LOCATION),
        (lambda x, noise: (x**2).mean(axis=1) ** 4 * noise, "many columns", DISPERSION),
        (lambda x, noise: 2 * x[:, 1] * x[:, 4] + noise, "interact (x1 and x4)", LOCATION),
    ],
)
def test_summary_attributes_columns_and_component(rng, make_y, source, component):
    x = rng.normal(size=(300, 12))
    attribution = get_attribution(
        run_small_test(x, make_y(x, rng.normal(size=300)), adaptive=True, ntrees=16)
    )
    assert source in attribution
    assert component in attribution


@pytest.mark.parametrize("sizes", [(80, 80), (40, 160)])
@pytest.mark.parametrize("changed_count", [1, 8])
@pytest.mark.parametrize("is_response", [False, True])
def test_attribution_distinguishes_location_from_dispersion(rng, sizes, changed_count, is_response):
    """The groups are y, as in a k-sample test, or x, as in PERMANOVA."""
    groups = np.repeat(["a", "b"], sizes)
    is_changed = np.outer(groups == "a", np.arange(8) < changed_count)
    for size in (1, 1.5, 4):
        noise = rng.normal(size=is_changed.shape)
        dispersed = noise * (1 + 3 * size * is_changed / changed_count**0.5)
        for table, component in (
            (noise + 1.5 * size * is_changed, LOCATION),
            (dispersed, DISPERSION),
        ):
            pair = (groups, table) if is_response else (table, groups)
            assert component in get_attribution(run_small_test(*pair, adaptive=True, ntrees=8))


def test_null_data_gets_no_attribution(rng):
    results = (
        run_small_test(*rng.normal(size=(2, 50)), adaptive=True, ntrees=8) for _ in range(20)
    )
    text = str(next(result for result in results if result.pvalue > 0.1).summary())
    assert "too weak to attribute" in text
    assert "no evidence of dependence" in text


def test_weak_linear_effect_is_detected(rng):
    """The slope's z-score is about 4, at which the published test has about 50% power."""
    x = rng.normal(size=(30, 400, 3))
    ys = 0.2 * x[:, :, 0] + rng.normal(size=(30, 400))
    pvalues = [
        run_small_test(*pair, adaptive=True, ntrees=8).pvalue for pair in zip(x, ys, strict=True)
    ]
    assert np.mean(np.array(pvalues) <= 0.05) >= 0.7


@pytest.mark.parametrize("kind", ["category", "missing values", "sparse", "many classes", "huge"])
def test_each_column_type_is_detected(rng, monkeypatch, kind):
    cause = rng.integers(20, size=400)
    x, y = cause * 1e300, cause + rng.normal(scale=8, size=400)
    if kind == "category":
        x = pd.Categorical(cause)
    if kind == "missing values":
        x = np.where(cause > 14, np.nan, rng.normal(size=400))
    if kind == "sparse":
        for module in column_models, row_features:
            monkeypatch.setattr(module, "MAX_DENSE_ELEMENTS", 0)
        noise = sparse.random(400, 200, 0.02, random_state=rng)
        x = sparse.hstack([sparse.csc_array(cause[:, None] * (cause[:, None] > 12)), noise])
    if kind == "many classes":
        x, y = y, pd.Categorical(cause)
    result = run_small_test(x, y, adaptive=True, missing="keep", ntrees=2, reps=49)
    assert "one column" in get_attribution(result)


@pytest.mark.parametrize("signal", ["all columns", "one column"])
def test_wide_y_effect_is_attributed_and_signed(rng, signal):
    x, y = rng.normal(size=(200, 4)), rng.normal(size=(200, 300))
    slopes = 0.07 * rng.choice([-1, 1], 300) if "all" in signal else np.eye(300)[17] * 0.6
    y += x[:, :1] * slopes
    assert "one column (x0)" in get_attribution(run_small_test(x, y, adaptive=True, ntrees=8))
    effect = kmerf.feature_test(x, y, reps=99, ntrees=1, random_state=0).effect["x0"]
    name, direction = effect.split()
    assert direction == {1: "rises", -1: "falls"}[np.sign(slopes[int(name[1:])])]


def test_wide_y_pools_effects_too_weak_for_any_column_or_principal_component(rng):
    """Each column's z-score has mean 0.75, and their chi-square is 7 standard deviations high.

    The signal is far below the spike that would align a principal component of y with it.
    """
    pvalues = []
    for _ in range(12):
        x = rng.normal(size=(900, 1))
        y = rng.normal(size=(900, 300)) + 0.025 * x * rng.choice([-1, 1], 300)
        pvalues.append(run_small_test(x, y, adaptive=True, ntrees=1).pvalue)
    assert np.sum(np.array(pvalues) <= 0.01) >= 10
