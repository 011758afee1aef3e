"""Detection of serial correlation in rows that were not declared a time series."""

import math
from statistics import NormalDist

import numpy as np
import pandas as pd

from kmerf.inputs.diagnostics.scores import (
    MAX_ROWS,
    compute_normal_scores,
    select_leading_features,
)
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.encoding.response import factorize_rows
from kmerf.inputs.encoding.times import TimeAxis
from kmerf.support.arrays import BoolArray, Float64Array, Int64Array
from kmerf.support.grouping import center_within_groups, compute_group_means
from kmerf.support.messages import DataError, format_value

_DATE_ORDER_ALPHA, _FILE_ORDER_ALPHA = 0.01, 0.001
_TREND_WINDOW = 21
_LAGS = (1, 2, 4, 5, 7, 12, 24, 52)
# In fewer consecutive pairs of rows, a random walk often goes undetected.
_MIN_DATED_STEPS, _MIN_UNDATED_STEPS = 30, 18
# Successive differences of independent values have this rank correlation, whatever their group's
# mean, with a standard error of _DIFFERENCE_STD / sqrt(n).
_INDEPENDENT_CORRELATION, _DIFFERENCE_STD = -0.48, 0.75
# That of a random walk is 0, and that of an AR(1) process is (rho - 1) / 2. Groups of 6 or more
# rows stay below the first bound, and a noiseless function of a sorted column exceeds the second.
_SERIES_CORRELATION, _SMOOTH_CORRELATION = -0.26, 0.9


def reject_undeclared_series(
    dataset: EncodedDataset, axis: TimeAxis, sample_side: str | None
) -> None:
    """Raise if the date index `axis` suggests that the rows are not exchangeable.

    `sample_side` is "x" or "y" if that side holds the sample labels of a k-sample test.
    """
    times = axis.table.values[dataset.row_indices, 0]
    # Ties are broken at random, since the file may be sorted by x or y.
    tie_breaks = np.random.default_rng(0).random(len(times))
    rows = np.lexsort((tie_breaks, times, dataset.strata))
    rows = rows[~np.isnan(times[rows])][:MAX_ROWS]
    times, series = times[rows], dataset.strata[rows]
    steps = np.diff(times)[np.diff(series) == 0]
    if not len(steps):
        return
    seasons = axis.compute_seasons(dataset.row_indices[rows])
    x = select_leading_features(dataset.predictors, rows)
    y = dataset.response.low_rank_projection[rows]
    remedy = f"Pass time={format_value(True)} to test y against its own past"
    if sample_side:
        labels, values = (x, y) if sample_side == "x" else (y, x)
        is_randomized = steps.all() and not find_autocorrelated(labels, series, seasons).any()
        series = factorize_rows(np.c_[series, labels])
        order = np.argsort(series, kind="stable")
        steps = np.diff(times[order])[np.diff(series[order]) == 0]
        is_serial = (
            not is_randomized
            and find_autocorrelated(values[order], series[order], seasons[order]).any()
        )
        finding = "the samples are serially correlated along it"
        remedy = (
            f"Pass time={format_value(True)} to compare separate windows of one series, or else "
            "clusters with blocks of consecutive rows that outlast the correlation"
        )
    else:
        is_serial = (
            find_autocorrelated(y, series, seasons).any()
            and (is_serial_feature := find_autocorrelated(x, series, seasons)).any()
        )
        name = _format_first_feature(dataset, is_serial_feature) if is_serial else ""
        finding = f"{dataset.response.name} and {name} are both serially correlated along it"
    if not is_serial:
        if not 0 < len(steps) < _MIN_DATED_STEPS or not _is_regular(steps):
            return
        finding = f"{len(rows)} regularly spaced rows are too few to rule out serial correlation"
    raise DataError(
        f"The rows have a time index, and {finding}, so unrelated series could be significant. "
        f"{remedy}, or time={format_value(False)} if the rows are independent."
    )


def _is_regular(steps: Float64Array) -> bool:
    """Return True if most steps are equal, allowing for months' lengths and for weekends."""
    median = np.median(steps)
    return bool(np.mean(np.abs(steps - median) < 0.15 * median) >= 2 / 3)


def find_autocorrelated(values: Float64Array, series: Int64Array, seasons: BoolArray) -> BoolArray:
    """Return a mask of the columns whose level or dispersion is autocorrelated or seasonal.

    Rows are sorted by `series`, then by time. `seasons` has an indicator column for each season.
    """
    level = compute_normal_scores(values, series)
    scores = np.hstack([level, center_within_groups(np.abs(level), series).round(12)])
    sizes = np.bincount(series)[series, None]
    variances = _compute_series_variances(scores, series)
    # Centering within a series gives the product of two of its scores a negative expectation.
    null_products = -variances / (sizes - 1).clip(1)
    zscores = []
    for lag in _LAGS:
        is_pair = series[lag:] == series[:-lag]
        products = (scores[lag:] * scores[:-lag] - null_products[lag:])[is_pair]
        zscores.append(_compute_zscore(products, variances[lag:][is_pair] ** 2))
    # Ranks understate a peak that recurs only a few times, so seasons use the values too.
    centered = center_within_groups(values / np.abs(values).max(axis=0).clip(1e-300), series)
    scores = np.hstack([level, centered / centered.std(axis=0).clip(1e-9)])
    variances = _compute_series_variances(scores, series)
    for is_in_season in seasons.T:
        null_variances = variances[is_in_season] * (1 - is_in_season.mean())
        zscores.append(_compute_zscore(scores[is_in_season], null_variances))
    # Half of alpha goes to the level at lag 1, which detects most series.
    by_column = np.abs(zscores).reshape(-1, level.shape[1])
    alpha = _DATE_ORDER_ALPHA / 2 / level.shape[1]
    return (by_column[0] > _compute_critical_value(alpha / 2)) | (
        by_column.max(axis=0) > _compute_critical_value(alpha / 2 / len(by_column))
    )


def _compute_series_variances(centered: Float64Array, series: Int64Array) -> Float64Array:
    return compute_group_means(centered**2, series)[series]


def _compute_zscore(terms: Float64Array, null_variances: Float64Array) -> Float64Array:
    """Standardize each column's sum by the larger of its null and its empirical variance."""
    total = terms.sum(axis=0)
    empirical = (terms**2).sum(axis=0) - total**2 / max(len(terms), 1)
    return total / np.sqrt(np.maximum(null_variances.sum(axis=0), empirical).clip(1e-9))


def _compute_critical_value(alpha: float) -> float:
    return NormalDist().inv_cdf(1 - alpha)


def _format_first_feature(dataset: EncodedDataset, feature_mask: BoolArray) -> str:
    predictors = dataset.predictors
    return format_value(predictors.names[predictors.column_indices[feature_mask.argmax()]])


def check_file_order(dataset: EncodedDataset) -> list[str]:
    """Return a warning if y and a column of x are both serially correlated in the file's order."""
    rows = np.lexsort((dataset.row_indices, dataset.strata))[:MAX_ROWS]
    strata, response = dataset.strata[rows], dataset.response
    labels, is_step = response.labels[rows], np.diff(strata) == 0
    series = strata[1:][is_step]
    # A file that is sorted by a discrete y has each value in one run.
    is_sorted_by_class = np.count_nonzero(np.diff(labels)) < min(
        2 * len(set(labels)), len(rows) / 2
    )
    if is_sorted_by_class or np.count_nonzero(np.diff(series) == 0) < _MIN_UNDATED_STEPS:
        return []
    y = labels[:, None] if response.is_categorical else response.targets[rows]
    x = select_leading_features(dataset.predictors, rows)
    # Halves cannot overflow when they are subtracted.
    x_steps, y_steps = (np.diff(values / 2, axis=0)[is_step] for values in (x, y))
    # A column that seldom changes only marks groups.
    x_varies, y_varies = ((steps != 0).mean(axis=0) > 0.5 for steps in (x_steps, y_steps))
    x_is_sorted, y_is_sorted = _find_monotone(x_steps), _find_monotone(y_steps)
    is_serial = x_varies & ~x_is_sorted & (_find_persistent(y_steps, series) & ~y_is_sorted).any()
    if is_serial.any():
        is_serial &= _find_persistent(x_steps, series)
    # A monotone column is a trend or the file's sort key. Slopes against it tell which.
    for feature in np.flatnonzero(x_is_sorted & x_varies)[:1]:
        is_serial[feature] = (y_varies & _find_drifting(y_steps, x_steps[:, feature], series)).any()
    for column in np.flatnonzero(y_is_sorted & y_varies)[:1]:
        is_serial |= x_varies & _find_drifting(x_steps, y_steps[:, column], series)
    if not is_serial.any():
        return []
    return [
        f"The rows look like a time series: {response.name} and "
        f"{_format_first_feature(dataset, is_serial)} are both serially correlated. The test "
        "assumes independent rows, so unrelated series can be significant. Pass time, or clusters "
        f"for repeated measures. time={format_value(False)} silences this warning."
    ]


def _find_monotone(steps: Float64Array) -> BoolArray:
    return (steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)


def _find_drifting(steps: Float64Array, key_steps: Float64Array, series: Int64Array) -> BoolArray:
    """Return a mask of the columns that are neither noise around nor a function of a sort key."""
    is_step = key_steps != 0
    with np.errstate(all="ignore"):
        slopes = steps[is_step] / key_steps[is_step, None]
        slopes = (slopes / np.abs(slopes).max(axis=0)).round(9)
    # A curve's slopes are persistent too, but not around their moving median.
    trend = pd.DataFrame(slopes).rolling(_TREND_WINDOW, 1, center=True).median().to_numpy()
    is_persistent = _find_persistent(slopes, series[is_step], _SMOOTH_CORRELATION)
    return is_persistent & _find_persistent(slopes - trend, series[is_step])


def _find_persistent(
    steps: Float64Array, series: Int64Array, max_correlation: float = np.inf
) -> BoolArray:
    """Return a mask of the columns whose `steps` revert less than those of independent values."""
    is_pair = np.diff(series) == 0
    if not is_pair.any():
        return np.zeros(steps.shape[1], bool)
    # Ranks are within series, or the series with the largest steps would decide alone.
    ranks = pd.DataFrame(steps).groupby(series).rank().to_numpy() - 0.5
    ranks = ranks / np.bincount(series)[series, None] - 0.5
    variances = ranks.var(axis=0)
    correlations = (ranks[1:] * ranks[:-1])[is_pair].mean(axis=0) / variances.clip(1e-12)
    margin = _compute_critical_value(_FILE_ORDER_ALPHA / steps.shape[1]) * _DIFFERENCE_STD
    bound = max(_SERIES_CORRELATION, _INDEPENDENT_CORRELATION + margin / math.sqrt(is_pair.sum()))
    return (variances > 1e-12) & (bound < correlations) & (correlations < max_correlation)
