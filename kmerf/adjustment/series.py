"""A time series or panel as independent rows: innovations, with the past of y as covariates."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kmerf.adjustment.seasonality import find_seasonal_terms
from kmerf.adjustment.transforms import (
    compute_root_mean_square,
    has_three_values,
    reduce_dimension,
    standardize_raw,
)
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.encoding.columns import require_dense_memory, to_dense
from kmerf.inputs.encoding.predictors import Predictors
from kmerf.support.arrays import BoolArray, Float64Array, Int64Array, Matrix
from kmerf.support.grouping import center_within_groups, compute_group_means
from kmerf.support.messages import DataError

MIN_SERIES_ROWS = 20
# A series restarts after a gap of this many usual steps, unless this fraction of gaps is as long.
_LONG_GAP, _COMMON_GAP_FRACTION = 4, 0.1
# A shorter series has no scale of its own, and only one lag.
_MIN_LONG_SERIES_ROWS = 8
# The number of principal components of y whose past is used.
_COMPONENT_COUNT = 3
_HALF_LIFE = 3
_MAX_LAG, _MAX_AUTOREGRESSION_ORDER = 60, 12
# A series is near a unit root if its length times (1 - its autocorrelation) is below this, and the
# autocorrelation is at least that.
_UNIT_ROOT_DISTANCE, _MIN_PERSISTENT_SLOPE = 25, 0.7
# The distance for x if y is near a unit root. A persistent x is then spuriously correlated with
# y's last value, and inherits the bias of its coefficient.
_DISTANCE_IF_PERSISTENT_RESPONSE = 75
_MIN_ROWS_PER_SQUARED_SERIES = 3


def is_time_series(dataset: EncodedDataset) -> bool:
    """Return True if `time` makes each stratum a series. With clusters it only sorts their rows."""
    if dataset.times is None or dataset.clusters.max() + 1 < len(dataset.clusters):
        return False
    return not pd.DataFrame({"stratum": dataset.strata, "time": dataset.times}).duplicated().any()


def build_series_terms(
    dataset: EncodedDataset, responses: Float64Array, covariates: Float64Array
) -> tuple[Int64Array, Predictors, Float64Array, Float64Array]:
    """Return the rows that have a past, their innovations of x and y, and further covariates."""
    assert dataset.times is not None
    if dataset.events is not None:
        raise DataError(
            "time makes the rows a series, which censored times cannot be. Pass the survival times "
            "as y, and the calendar time, if it matters, among the covariates."
        )
    order = np.lexsort((dataset.times, dataset.strata))
    dataset, responses, covariates = dataset.take(order), responses[order], covariates[order]
    assert dataset.times is not None
    timeline = Timeline(dataset.times, dataset.strata)
    if dataset.lags:
        _validate_lags(dataset.lags, timeline)
    if (count := (timeline.positions > 1).sum()) < MIN_SERIES_ROWS:
        raise DataError(
            f"time requires {MIN_SERIES_ROWS} rows that follow two others in their series; got "
            f"{count}. For a few visits of many subjects, pass the subjects as clusters. To treat "
            "the rows as independent, omit time."
        )
    levels = reduce_dimension(standardize_raw(responses), _COMPONENT_COUNT)
    innovations, is_filtered = timeline.compute_innovations(levels)
    if is_filtered.all():
        levels = levels / timeline.compute_step_sizes(levels)
    x = timeline.whiten(dataset.predictors.matrix)
    terms = [
        timeline.lag(levels),
        timeline.lag(covariates[:, has_three_values(covariates)]),
        np.c_[timeline.ticks, timeline.log_gaps],
        timeline.compute_common_shocks(innovations),
    ]
    # In a short series, its mean and a longer past would determine each value.
    if np.median(np.bincount(dataset.strata)[dataset.strata]) >= _MIN_LONG_SERIES_ROWS:
        terms += [timeline.lag(innovations), timeline.smooth_past(innovations)]
        targets = np.c_[innovations[:, 0], reduce_dimension(x, 1)]
        lags = range(2, np.clip(timeline.positions.max() // 3, 2, _MAX_LAG) + 1)
        lagged = np.column_stack([timeline.lag(innovations[:, 0], lag) for lag in lags])
        terms += find_seasonal_terms(targets, lagged, timeline.ticks, dataset.dates)
    if not dataset.response.is_categorical:
        filtered, is_filtered = timeline.compute_innovations(responses)
        responses = np.where(is_filtered, filtered * responses.std(axis=0), responses)
    predictors = replace(dataset.predictors, matrix=x)
    if dataset.lags:
        is_persistent = timeline.remove_unit_roots(levels, _UNIT_ROOT_DISTANCE)[2].any()
        distance = _DISTANCE_IF_PERSISTENT_RESPONSE if is_persistent else _UNIT_ROOT_DISTANCE
        predictors = _build_lagged_predictors(dataset.predictors, dataset.lags, timeline, distance)
        if others := dataset.lagged_covariates:
            covariates = np.c_[covariates, standardize_raw(to_dense(others.matrix))]
        terms += _build_own_lags(levels, dataset.lags, timeline)[1:]
        terms += [timeline.lag(covariates, lag) for lag in range(1, dataset.lags + 1)]
    rows, past = np.flatnonzero(timeline.positions >= max(dataset.lags, 1)), np.hstack(terms)
    past = past[rows][:, np.ptp(past[rows], axis=0) > 1e-9]
    return order[rows], predictors.take(rows), responses[rows], past


def _validate_lags(lag_count: int, timeline: Timeline) -> None:
    count, series_count = (timeline.positions >= lag_count).sum(), timeline.series.max() + 1
    if count < (minimum := max(MIN_SERIES_ROWS, 5 * lag_count)):
        raise DataError(
            f"lags={lag_count} requires {minimum} rows that follow {lag_count} others in their "
            f"series; got {count}. Lower lags."
        )
    # Each series' intercept biases the score of a lag (Nickell, 1981), and the biases add up.
    if count < _MIN_ROWS_PER_SQUARED_SERIES * series_count**2:
        raise DataError(
            f"lags is biased in a panel of short series: {series_count:,} series need "
            f"{_MIN_ROWS_PER_SQUARED_SERIES * series_count:,} rows each; got "
            f"{count // series_count:,}. Test each series separately, or omit lags."
        )


def _build_lagged_predictors(
    x: Predictors, lag_count: int, timeline: Timeline, distance: int
) -> Predictors:
    """Return each feature's lags, and one weighted sum of them for an effect of its level."""
    require_dense_memory(x.matrix, "x")
    values = standardize_raw(to_dense(x.matrix))
    values, levels, is_persistent = timeline.remove_unit_roots(values, distance)
    lagged = [timeline.lag(values, lag) for lag in range(1, lag_count + 1)]
    if lag_count > 1 or is_persistent.any():
        lagged.append(np.where(is_persistent, timeline.lag(levels), sum(lagged)).round(12))
    matrix = np.stack(lagged, axis=2).reshape(len(values), -1)
    return Predictors(matrix, x.column_indices.repeat(len(lagged)), x.names)


def _build_own_lags(levels: Float64Array, lag_count: int, timeline: Timeline) -> list[Float64Array]:
    """Return one more lag of y than of x, or as many as Akaike's criterion selects.

    Any lag of y that is omitted could be predicted by x's, if the two have correlated shocks.
    """
    limit = max(min(len(levels) // 15 // levels.shape[1], _MAX_AUTOREGRESSION_ORDER), lag_count + 1)
    lagged = [timeline.lag(levels, lag) for lag in range(1, limit + 1)]
    criteria = []
    for order in range(lag_count + 1, limit + 1):
        columns = center_within_groups(np.hstack([levels[:, :1], *lagged[:order]]), timeline.series)
        target, design = columns[:, 0], columns[:, 1:]
        error = np.square(target - design @ np.linalg.lstsq(design, target)[0]).sum()
        criteria.append(len(target) * np.log(error + 1e-12) + 2 * design.shape[1])
    return lagged[: lag_count + 1 + int(np.argmin(criteria))]


class Timeline:
    """Series that are sorted by time, cut into runs without a long gap.

    `ticks` is the time in usual steps, and `positions` each row's index in its run.
    """

    def __init__(self, times: Float64Array, series: Int64Array) -> None:
        distinct_times, self.time_codes = np.unique(times, return_inverse=True)
        self.series, is_first = series, np.r_[True, series[1:] != series[:-1]]
        steps = np.diff(times, prepend=times[0])[~is_first]
        spacing = np.diff(distinct_times, prepend=distinct_times[0])
        spacing /= np.median(steps) if len(steps) else 1
        # Months and years differ a little in length, which is not a gap.
        is_integer = (spacing > 0.5) & (np.abs(spacing - np.rint(spacing)) < 0.15)
        self.ticks = np.where(is_integer, np.rint(spacing), spacing).cumsum()[self.time_codes]
        steps = np.where(is_first, 1, np.diff(self.ticks, prepend=0))
        if np.mean(steps > _LONG_GAP) < _COMMON_GAP_FRACTION:
            is_first |= steps > _LONG_GAP
        self.log_gaps = np.log(np.where(is_first, 1, steps).clip(1e-9))
        self.runs = np.cumsum(is_first) - 1
        self.positions = np.arange(len(times)) - np.flatnonzero(is_first)[self.runs]

    def lag[T: Matrix](self, values: T, lag: int = 1) -> T:
        """Return each row's earlier value, or the first value of its run."""
        return values[np.arange(len(self.runs)) - np.minimum(self.positions, lag)]

    def compute_step_sizes(self, values: Float64Array) -> Float64Array:
        """Return each series' mean absolute step, since those of a panel can differ greatly."""
        steps = values - self.lag(values)
        sizes = compute_group_means(np.abs(steps), self.series)
        is_known = (np.bincount(self.series)[:, None] >= _MIN_LONG_SERIES_ROWS) & (sizes > 0)
        return np.where(is_known, sizes, compute_root_mean_square(steps))[self.series]

    def compute_innovations(self, values: Float64Array) -> tuple[Float64Array, BoolArray]:
        """Return AR(1) residuals, and which non-binary columns were autocorrelated."""
        values = standardize_raw(values)
        is_numeric, has_past = has_three_values(values), self.positions > 0
        scaled = np.where(is_numeric, values / self.compute_step_sizes(values), values)
        centered = center_within_groups(scaled, self.series)
        lagged = self.lag(centered)
        slopes = (centered * lagged)[has_past].mean(axis=0)
        slopes /= compute_root_mean_square(lagged[has_past]) ** 2
        # A column without significant autocorrelation keeps its values, and so its ties.
        is_autocorrelated = np.abs(slopes) * has_past.sum() ** 0.5 > 2
        residuals = centered - np.where(is_numeric, slopes, _round_persistent(slopes)) * lagged
        # Rounding error would otherwise distinguish the states that stay the same.
        innovations = np.where(is_autocorrelated, (residuals * has_past[:, None]).round(12), values)
        return standardize_raw(innovations), is_autocorrelated & is_numeric

    def remove_unit_roots(
        self, values: Float64Array, distance: int
    ) -> tuple[Float64Array, Float64Array, BoolArray]:
        """Difference each column, up to twice, while it is close to having a unit root.

        The score of such a column is not normal if its shocks are correlated with y's. Also return
        its stationary proxy (the IVX of Phillips and Magdalinos), and which columns were changed.
        """
        length = np.median(np.bincount(self.series)[self.series])
        limit = max(1 - distance / length, _MIN_PERSISTENT_SLOPE)
        is_changed = np.zeros(values.shape[1], bool)
        for _ in range(2):
            scale = compute_root_mean_square(center_within_groups(values, self.series))
            steps = (values - self.lag(values)).round(12)
            is_persistent = 1 - steps.var(axis=0) / (2 * scale**2) > limit
            values = np.where(is_persistent, standardize_raw(steps), values)
            is_changed |= is_persistent
        padded = pd.DataFrame(values * (self.positions > 0)[:, None]).groupby(self.runs)
        return values, padded.ewm(alpha=1 - limit, adjust=False).mean().to_numpy(), is_changed

    def whiten(self, matrix: Matrix) -> Matrix:
        """Return the innovations of each column. A sparse matrix stays sparse."""
        if isinstance(matrix, np.ndarray):
            return self.compute_innovations(matrix)[0]
        lagged = self.lag(matrix)
        slopes = (matrix * lagged).sum(axis=0) / (lagged * lagged).sum(axis=0).clip(1e-300)
        return (matrix - lagged * _round_persistent(slopes)).tocsc()

    def smooth_past(self, innovations: Float64Array) -> Float64Array:
        """Return exponentially weighted means of the earlier innovations and of their magnitude."""
        magnitudes = np.abs(innovations - np.median(innovations, axis=0)).mean(axis=1)
        by_run = pd.DataFrame(np.c_[innovations, magnitudes]).groupby(self.runs)
        return self.lag(by_run.ewm(halflife=_HALF_LIFE).mean().to_numpy())

    def compute_common_shocks(self, innovations: Float64Array) -> Float64Array:
        """Return the mean innovation at each row's time, if a panel's series share it."""
        sizes = np.bincount(self.time_codes)[self.time_codes, None]
        means = compute_group_means(innovations, self.time_codes)[self.time_codes]
        # Shocks that are too small to reach a z-score of 1 cannot bias the test much.
        covariances = (innovations * (sizes * means - innovations)).sum(axis=0)
        return (means * (sizes > 1))[:, covariances > (2 * (sizes - 1).sum()) ** 0.5]


def _round_persistent(slopes: Float64Array) -> Float64Array:
    """Take plain differences of a persistent state, which any other residual would still reveal."""
    return np.where(slopes > 0.5, 1, slopes)
