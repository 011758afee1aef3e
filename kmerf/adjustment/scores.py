"""Score contributions of x's basis functions, summed by the units whose signs are flipped."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kmerf.adjustment.models import NuisanceModel
from kmerf.support.arrays import Float64Array, Int64Array


class Scores(NamedTuple):
    """Scores by column of y and term of x.

    `observed` is the score statistic, and `variance` its variance under the model.
    `contributions` has one more leading axis, of flip units, and is corrected for leverage.
    """

    observed: Float64Array
    variance: Float64Array
    contributions: Float64Array


def compute_scores(model: NuisanceModel, residualized: Float64Array, units: Int64Array) -> Scores:
    """Return the scores of terms that `model` has residualized. `units` is by observation."""
    from scipy.sparse import csc_array

    units = units[model.observations]
    summation = csc_array((np.ones(len(units)), units, np.arange(len(units) + 1)))
    columns = range(model.residuals.shape[1])
    contributions = [summation @ model.compute_contributions(residualized, j) for j in columns]
    observed = model.residuals.T @ residualized
    variance = (residualized * model.apply_information(residualized)).sum(axis=0)
    return Scores(observed, variance + 0 * observed, np.stack(contributions, axis=1))


def concatenate_scores(parts: Sequence[Scores], axis: int) -> Scores:
    """Join scores along the columns of y (`axis` -2) or the terms of x (`axis` -1)."""
    return Scores(*(np.concatenate(arrays, axis=axis) for arrays in zip(*parts, strict=True)))
