"""Calendar indicators, cycles and long lags that predict the innovations of a series.

Each search returns a Bonferroni-corrected log p-value and the columns of its best candidate.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from kmerf.adjustment.transforms import standardize
from kmerf.support.arrays import Float64Array, Int64Array

type _Search = Callable[[Float64Array], tuple[float, Float64Array]]

_SIGNIFICANCE_LEVEL = 0.05
_MAX_SELECTIONS = 6
# Every period up to this many steps is tried, and 365.
_MAX_PERIOD = 60
# Zero padding locates a cycle's frequency to a sixteenth of a turn over the whole series.
_PADDING = 8


def find_seasonal_terms(
    targets: Float64Array, lagged: Float64Array, ticks: Float64Array, dates: pd.DatetimeIndex | None
) -> list[Float64Array]:
    """Return the significant terms for each target. `lagged` holds the first target's lags."""
    factors = [np.rint(ticks).astype(np.int64) % p for p in (*range(2, _MAX_PERIOD + 1), 365)]
    if dates is not None:
        parts = dates.month, dates.day_of_week, dates.day, dates.day_of_year, dates.hour
        factors += [np.asarray(part, np.int64) for part in parts]
    # A level that occurs fewer than three times is an outlier, not a season.
    factors = [
        codes for codes in factors if 1 < np.count_nonzero(np.bincount(codes)) <= len(codes) / 3
    ]
    terms = [np.ones((len(ticks), 1))]
    for index, target in enumerate(targets.T):
        searches: list[_Search] = [
            partial(_search_factors, factors),
            partial(_search_cycles, ticks),
        ]
        searches += [partial(_search_lags, lagged)] * (index == 0)
        for _ in range(min(_MAX_SELECTIONS, len(target) // 10)):
            known = np.hstack(terms)
            residuals = standardize(target - known @ np.linalg.lstsq(known, target)[0])
            # The kinds compete, since each can imitate the others with many more columns.
            results = [search(residuals) for search in searches]
            affordable = [
                r for r in results if 0 < r[1].shape[1] <= len(target) / 3 - known.shape[1]
            ]
            log_pvalue, columns = min(affordable, key=lambda result: result[0], default=(0, known))
            if log_pvalue > np.log(_SIGNIFICANCE_LEVEL):
                break
            terms.append(columns)
    return terms[1:]


def _search_factors(factors: list[Int64Array], target: Float64Array) -> tuple[float, Float64Array]:
    """Test all levels of each factor together, and each level alone, such as a December peak."""
    from scipy.special import betainc, ndtr

    row_count, zscores, r_squared = len(target), [], []
    for codes in factors:
        sizes, sums = np.bincount(codes).clip(1), np.bincount(codes, target)
        r_squared.append((sums**2 / sizes).sum() / row_count)
        # A level's own variance bounds the pooled one, so that one outlier is not a season.
        own_variances = np.bincount(codes, target**2) - sums**2 / sizes
        pooled_variances = (sizes - sums**2 / row_count) * (1 - sizes / row_count)
        zscores.append(np.abs(sums) / np.sqrt(np.maximum(own_variances, pooled_variances) + 1e-9))
    counts = np.array([np.count_nonzero(values) for values in zscores]).clip(2)
    pvalues = np.minimum(
        betainc((row_count - counts) / 2, (counts - 1) / 2, (1 - np.array(r_squared)).clip(0)),
        2 * counts * ndtr([-values.max() for values in zscores]),
    )
    # Among p-values that underflow, the smallest factor is the period and not a multiple of it.
    best = np.lexsort((counts, pvalues))[0]
    # Of a large factor, only the levels with a z-score above 3 are affordable.
    levels = np.flatnonzero(zscores[best] > 3 * (counts[best] > min(_MAX_PERIOD, row_count / 4)))
    return np.log(pvalues[best] * len(factors) + 1e-300), 1.0 * (factors[best][:, None] == levels)


def _search_cycles(ticks: Float64Array, target: Float64Array) -> tuple[float, Float64Array]:
    """Test the peak of the periodogram, for periods that are not a whole number of steps."""
    from scipy.fft import next_fast_len, rfft, rfftfreq

    if ticks.max() > _PADDING * len(target):  # The grid would be mostly empty.
        return 0.0, target[:, None]
    half_steps = np.rint(2 * ticks).astype(np.int64)
    length = next_fast_len(_PADDING * int(half_steps.max() + 1), real=True)
    frequencies = rfftfreq(length, 0.5)
    power = np.abs(rfft(np.bincount(half_steps, target), length)) ** 2 / len(target)
    # Fewer than three cycles in all are a trend, and a cycle takes at least two steps.
    power[(frequencies * ticks.max() < 3) | (frequencies > 0.51)] = 0
    angles = 2 * np.pi * frequencies[power.argmax()] * ticks
    # The F-test of two columns, which is comparable with that of a factor.
    log_pvalue = (len(target) - 3) / 2 * np.log1p(-min(2 * power.max() / len(target), 1 - 1e-9))
    return np.log(ticks.max()) + log_pvalue, np.c_[np.sin(angles), np.cos(angles)]


def _search_lags(lagged: Float64Array, target: Float64Array) -> tuple[float, Float64Array]:
    from scipy.special import log_ndtr

    zscores = np.abs(target @ lagged) / len(target) ** 0.5
    return log_ndtr(-zscores.max()) + np.log(2 * len(zscores)), lagged[:, [zscores.argmax()]]
