import numpy as np
import pandas as pd
import pytest
from conditional_data import fit_nuisance
from helpers import assert_identical, run_small_test
from scipy.signal import lfilter


def draw_walks(rng, row_count=120):
    walks = rng.normal(size=(row_count, 3)).cumsum(axis=0)
    return walks[:, 1:], walks[:, 0]


def correlate_residuals(fit, values):
    return np.corrcoef(fit.residuals[:, 0], values[fit.dataset.source.row_indices])[0, 1]


@pytest.mark.parametrize("adaptive", [False, True])
def test_linked_random_walks_are_detected(rng, adaptive):
    x, y = draw_walks(rng)
    result = run_small_test(x, y + 2 * x[:, 0], time=True, adaptive=adaptive)
    assert (result.pvalue, result.exact, result.nobs) == (0.01, False, 119)


@pytest.mark.parametrize(
    "make_series",
    [
        lambda innovations: (innovations + 0.3).cumsum(),
        lambda innovations: lfilter([1], [1, -1.5, 0.7], innovations),
        lambda innovations: innovations + 4 * (np.arange(600) % 12 < 4),
        lambda innovations: innovations + 3 * np.sin(np.arange(600) / 5.3),
        lambda innovations: lfilter([1], [1, *[0] * 6, -0.8], innovations),
    ],
    ids=["drift", "AR(2)", "season", "cycle", "lag 7"],
)
def test_residuals_recover_the_innovations(rng, make_series):
    innovations, x = rng.normal(size=(2, 600))
    fit = fit_nuisance(x, make_series(innovations), time=True)
    assert correlate_residuals(fit, innovations) > 0.85


@pytest.mark.parametrize(("frequency", "row_count"), [("MS", 120), ("W", 260), ("D", 1100)])
def test_december_peak_is_removed(rng, frequency, row_count):
    dates = pd.date_range("2001", periods=row_count, freq=frequency)
    is_december = dates.month == 12
    x, y = (pd.Series(3 * is_december + rng.normal(size=row_count), dates) for _ in range(2))
    fit = fit_nuisance(x, y, time=True)
    assert abs(correlate_residuals(fit, is_december)) < 0.1
    residuals = np.c_[fit.residuals, fit.residualize_rows(fit.linear_terms)]
    assert abs(np.corrcoef(residuals.T)[0, 1]) < 3.5 / row_count**0.5
    assert run_small_test(x, y + x, time=True).pvalue == 0.01


def test_persistent_binary_x_is_replaced_by_its_changes(rng):
    x, y = (rng.random((2, 200)) < 0.07).cumsum(axis=1) % 2
    dataset = fit_nuisance(x, y, time=True).dataset
    rows = dataset.source.row_indices
    assert len(np.unique(dataset.predictors.matrix[x[rows] == x[rows - 1]])) == 1


def test_panel_with_gaps_is_independent_of_row_order(rng):
    x, y = draw_walks(rng, 160)
    firm, year = np.divmod(np.arange(160), 40)
    year += 30 * ((firm == 0) & (year > 20))
    result = run_small_test(x, y, time=year, strata=firm)
    # Each firm's first row, and the first after the long gap, have no lagged value.
    assert result.nobs == 155
    order = rng.permutation(160)
    assert_identical(
        result, run_small_test(x[order], y[order], time=year[order], strata=firm[order])
    )


def test_common_shocks_of_a_panel_are_removed(rng):
    innovations, shocks = rng.normal(size=(2, 12, 30)), 2 * rng.normal(size=30)
    firm, year = np.divmod(np.arange(360), 30)
    x, y = (innovations + shocks).cumsum(axis=2).reshape(2, -1)
    assert abs(correlate_residuals(fit_nuisance(x, y, time=year, strata=firm), shocks[year])) < 0.2


def test_invalid_series_are_refused_with_a_hint(rng):
    x, y = draw_walks(rng)
    with pytest.raises(ValueError, match=r"every column of x is determined by.*omit time"):
        run_small_test(np.arange(120) * 1.5, y, time=True)
    with pytest.raises(ValueError, match=r"requires 20 rows.*got 19"):
        run_small_test(x[:21], y[:21], time=True)
    assert run_small_test(x[:22], y[:22], time=True).nobs == 21
    with pytest.raises(ValueError, match="subjects as clusters"):
        run_small_test(x, y, time=np.arange(120) % 2, strata=np.arange(120) // 2)
