"""The Kaplan-Meier estimate, with a pointwise confidence band."""

from typing import NamedTuple

import numpy as np

from kmerf.support.arrays import BoolArray, Float64Array, Int64Array

_NORMAL_QUANTILE = 1.959963984540054
# With clusters, the variance takes a pass over the rows for each time. It is computed at this many
# times divided by the number of rows, or at least the minimum, and interpolated between them.
_MAX_VARIANCE_ELEMENTS, _MIN_VARIANCE_TIMES = 5_000_000, 20


class SurvivalSample(NamedTuple):
    """Rows that are at risk in ``(entries, times]``."""

    times: Float64Array
    events: BoolArray
    entries: Float64Array
    clusters: Int64Array

    def take(self, rows: BoolArray) -> SurvivalSample:
        """Return the rows of a mask."""
        return SurvivalSample(
            self.times[rows], self.events[rows], self.entries[rows], self.clusters[rows]
        )

    def count_at_risk(self, times: Float64Array) -> Int64Array:
        """Return the number of rows at risk at each of `times`."""
        entered, left = (np.searchsorted(np.sort(v), times) for v in (self.entries, self.times))
        return entered - left


class SurvivalCurve(NamedTuple):
    """The estimate and its 95% bounds, from each distinct time on."""

    times: Float64Array
    survival: Float64Array
    lower: Float64Array
    upper: Float64Array


def estimate_survival(sample: SurvivalSample) -> SurvivalCurve:
    """Return the curve, with log-log bounds from Greenwood's or a cluster-robust variance."""
    times, codes = np.unique(sample.times, return_inverse=True)
    at_risk, event_counts = sample.count_at_risk(times), np.bincount(codes, sample.events)
    survival = np.cumprod(1 - event_counts / at_risk)
    jumps = 1 / (at_risk - event_counts).clip(1)
    variances = np.cumsum(jumps * event_counts / at_risk)
    clusters = np.unique(sample.clusters, return_inverse=True)[1]
    if clusters.max() + 1 < len(clusters):
        starts = np.searchsorted(times, sample.entries, "right")
        totals, observed = np.r_[0, variances], sample.events * jumps[codes]

        def compute_variance(index: int) -> float:
            """Sum each row's influence on the log of the survival within its cluster."""
            expected = totals[np.minimum(codes, index) + 1] - totals[np.minimum(starts, index + 1)]
            influences = observed * (codes <= index) - expected
            return float(np.square(np.bincount(clusters, influences)).sum())

        count = max(_MAX_VARIANCE_ELEMENTS // len(codes), _MIN_VARIANCE_TIMES)
        indices = np.unique(np.linspace(0, len(times) - 1, min(count, len(times))).round())
        robust = [compute_variance(int(index)) for index in indices]
        variances = np.interp(np.arange(len(times)), indices, robust)
    is_inside = (survival > 0) & (survival < 1)
    log_survival = np.log(np.where(is_inside, survival, 0.5))
    exponents = np.exp((_NORMAL_QUANTILE * np.sqrt(variances) / -log_survival).clip(max=50))
    return SurvivalCurve(times, survival, survival**exponents, survival ** (1 / exponents))
