"""The difference between samples in the mean of a column, or in the proportion of a level."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from kmerf.inputs.conversion.types import Table
from kmerf.inputs.encoding.columns import NumericTable, to_dense
from kmerf.statistics.estimates.coefficients import CONFOUNDED, UNREPLICATED, rescale_columns
from kmerf.statistics.estimates.estimate import Estimate, make_missing_estimate
from kmerf.statistics.estimates.nuisance import Nuisance
from kmerf.statistics.estimates.projection import Sandwich, build_summation
from kmerf.statistics.estimates.variable import Variable, decode_variable
from kmerf.support.arrays import Float64Array, Int64Array

_CONSTANT = make_missing_estimate("the column is constant, or was dropped")
_ONE_SAMPLE = make_missing_estimate("the column is missing in all samples but one")


class SampleContrasts:
    """The adjusted means of the samples, which are the levels of `samples`."""

    def __init__(self, samples: Variable, nuisance: Nuisance) -> None:
        self.names, self.clusters = samples.levels, nuisance.clusters
        self.projection = nuisance.build_projection()
        indicators = np.eye(len(self.names))[samples.values.astype(np.int64)]
        directions = self.projection.extend(indicators)
        loadings = directions.T @ indicators
        inverse = np.linalg.pinv(loadings)
        self.row_weights, self._estimable = directions @ inverse.T, inverse @ loadings

    def estimate_largest(self, values: Any) -> tuple[list[Estimate], list[str]]:
        """Return each column's largest difference between two samples, and their names."""
        means, sample_count = self.row_weights.T @ values, len(self.names)
        order = np.argsort(means, axis=0, kind="stable")
        pairs = np.sort(order[[0, -1]], axis=0)
        estimates, labels = np.empty((2, values.shape[1]), object)
        for first, second in np.unique(pairs, axis=1).T:
            columns = np.flatnonzero((pairs[0] == first) & (pairs[1] == second))
            labels[columns] = f"{self.names[second]} vs {self.names[first]}"
            for column, estimate in zip(
                columns, self._compare(values[:, columns], first, second), strict=True
            ):
                estimates[column] = estimate._replace(contrast_count=math.comb(sample_count, 2))
        return estimates.tolist(), labels.tolist()

    def _compare(self, values: Any, first: int, second: int) -> list[Estimate]:
        contrast = np.diff(np.eye(len(self.names))[[first, second]], axis=0)[0]
        if not np.allclose(self._estimable @ contrast, contrast, atol=1e-6):
            return [CONFOUNDED] * values.shape[1]
        row_weights = self.row_weights @ contrast
        sandwich = Sandwich(self.projection, row_weights, self.clusters)
        if not sandwich.df:
            return [UNREPLICATED] * values.shape[1]
        pairs = zip(row_weights @ values, sandwich.compute_std_errors(values), strict=True)
        return [Estimate("", shift, std_error, sandwich.df) for shift, std_error in pairs]


def estimate_variable_shift(variable: Variable, samples: Variable, nuisance: Nuisance) -> Estimate:
    """Return the shift of one column, in the rows where it is not missing."""
    rows = np.flatnonzero(~np.isnan(variable.values))
    variable, samples = variable.take(rows), samples.take(rows)
    if len(np.unique(variable.values)) < 2:
        return _CONSTANT
    if len(samples.levels) < 2:
        return _ONE_SAMPLE
    contrasts = SampleContrasts(samples, nuisance.take(rows))
    if not variable.levels:
        return _estimate_mean_shifts(contrasts, variable.values[:, None], variable.unit_suffix)[0]
    # Two levels have one proportion.
    start = int(len(variable.levels) == 2)
    indicators = build_summation(variable.values.astype(np.int64), np.ones(len(rows))).T[:, start:]
    estimates, labels = contrasts.estimate_largest(indicators)
    best = int(np.nan_to_num([abs(estimate.estimate) for estimate in estimates]).argmax())
    estimate = estimates[best]
    # Proportions of 0 and 1 have no sample variance. This is about that of one row in each sample.
    min_std_error = np.hypot(*np.sort(1 / np.bincount(samples.values.astype(np.int64)))[:2])
    estimate = estimate._replace(
        std_error=np.maximum(estimate.std_error, min_std_error),
        contrast_count=estimate.contrast_count * len(estimates),
    )
    measure = f"difference in the proportion of {variable.levels[start + best]}"
    return _add_label(estimate, f"{measure}, {labels[best]}")


def _estimate_mean_shifts(contrasts: SampleContrasts, values: Any, suffix: str) -> list[Estimate]:
    scales: Float64Array
    if isinstance(values, np.ndarray):
        values, scales = rescale_columns(values)
    else:
        scales = to_dense(abs(values).max(axis=0)).ravel()
        values = (values * (1 / scales)).tocsc()
    return [
        _add_label(
            estimate._replace(
                estimate=scale * estimate.estimate, std_error=scale * estimate.std_error
            ),
            f"mean difference{suffix}, {label}",
        )
        for estimate, label, scale in zip(*contrasts.estimate_largest(values), scales, strict=True)
    ]


def _add_label(estimate: Estimate, label: str) -> Estimate:
    if estimate.estimand:
        return estimate._replace(contrast_count=1)
    count = estimate.contrast_count
    return estimate._replace(estimand=label + f" (the largest of {count:,})" * (count > 1))


def estimate_shifts(
    x: NumericTable, source: Table, rows: Int64Array, samples: Variable, nuisance: Nuisance
) -> list[Estimate]:
    """Return the shift of each column of x in `rows`, to which the other arguments are cut."""
    values, estimates = x.values[rows], np.fromiter([_CONSTANT] * len(x.names), object)
    minimum, maximum = (to_dense(ends).ravel() for ends in (values.min(axis=0), values.max(axis=0)))
    is_numeric = np.array(_find_numeric_columns(source))
    # Complete columns share one projection. Others need one each, unless nothing is adjusted for.
    is_done = is_numeric & ~np.isnan(minimum)
    if len(columns := np.flatnonzero(is_done & (minimum < maximum))):
        shifts = _estimate_mean_shifts(SampleContrasts(samples, nuisance), values[:, columns], "")
        estimates[columns] = np.fromiter(shifts, object)
    is_clustered = nuisance.clusters.max() + 1 < len(rows)
    has_design = is_clustered or nuisance.columns.size or nuisance.strata.any()
    if isinstance(values, np.ndarray) and not has_design:
        columns = np.flatnonzero(is_numeric & ~is_done)
        for index, shift in _compare_incomplete_columns(values[:, columns], samples).items():
            estimates[columns[index]], is_done[columns[index]] = shift, True
    for index in np.flatnonzero(~is_done).tolist():
        variable = decode_variable(x, source, index).take(rows)
        estimates[index] = estimate_variable_shift(variable, samples, nuisance)
    return estimates.tolist()


def _compare_incomplete_columns(values: Float64Array, samples: Variable) -> dict[int, Estimate]:
    """Return the unadjusted shifts of the columns that vary in every sample, by column index.

    These are `Sandwich`'s formulas in closed form, whose standard error is Welch's.
    """
    groups = pd.DataFrame(values).groupby(samples.values)
    means, variances, counts = (
        frame.to_numpy() for frame in (groups.mean(), groups.var(), groups.count())
    )
    estimates, contrast_count = {}, math.comb(len(means), 2)
    for index in np.flatnonzero((np.isfinite(variances) & (variances > 0)).all(axis=0)).tolist():
        pair = np.sort(np.argsort(means[:, index], kind="stable")[[0, -1]])
        sizes, (first, second) = counts[pair, index], pair
        estimate = Estimate(
            "",
            means[second, index] - means[first, index],
            np.sqrt((variances[pair, index] / sizes).sum()),
            (1 / sizes).sum() ** 2 / (sizes**-2.0 / (sizes - 1)).sum(),
            contrast_count,
        )
        label = f"mean difference, {samples.levels[second]} vs {samples.levels[first]}"
        estimates[index] = _add_label(estimate, label)
    return estimates


def _find_numeric_columns(source: Table) -> Sequence[bool]:
    if source.is_sparse:
        return [True] * len(source.names)
    return list(map(pd.api.types.is_any_real_numeric_dtype, source.cells.dtypes))
