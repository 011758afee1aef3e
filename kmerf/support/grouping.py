"""Means by group."""

import numpy as np
from numpy.typing import ArrayLike

from kmerf.support.arrays import Float64Array, Int64Array
from kmerf.support.compilation import compile_cached


def compute_group_means(values: ArrayLike, groups: ArrayLike) -> Float64Array:
    """Return the mean of `values` (1-D or 2-D) for each code in ``range(groups.max() + 1)``.

    Rows may be in any order. NaN values are skipped, and a group without values gets NaN.
    """
    # One array layout, so that numba compiles one specialization.
    values, groups = np.require(values, float, ["C", "W"]), np.require(groups, np.int64, ["C", "W"])
    if groups.shape != values.shape[:1] or groups.min() < 0:
        raise ValueError(
            f"groups must have one non-negative code for each of the {len(values):,} rows of "
            f"values; got shape {groups.shape} and minimum {groups.min()}."
        )
    columns = values.reshape(len(values), -1)
    totals = np.zeros((groups.max() + 1, columns.shape[1], 3))
    _accumulate_group_totals(columns, groups, totals)
    with np.errstate(invalid="ignore"):
        return (totals[..., 0] / totals[..., 1]).reshape(len(totals), *values.shape[1:])


def center_within_groups(values: ArrayLike, groups: ArrayLike) -> Float64Array:
    """Return `values` minus the mean of each row's group."""
    return np.asarray(values) - compute_group_means(values, groups)[np.asarray(groups)]


@compile_cached
def _accumulate_group_totals(
    values: Float64Array, groups: Int64Array, totals: Float64Array
) -> None:
    """Accumulate (sum, count, rounding error) by group and column, with Kahan summation."""
    for row, group in enumerate(groups):
        for column in range(values.shape[1]):
            if not np.isnan(values[row, column]):
                total = totals[group, column]
                term = values[row, column] - total[2]
                new_sum = total[0] + term
                total[2] = new_sum - total[0] - term if np.isfinite(new_sum) else 0.0
                total[0] = new_sum
                total[1] += 1
