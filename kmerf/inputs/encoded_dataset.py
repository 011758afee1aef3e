"""The final stage of the inputs: encoded x, y and design, for the same rows."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kmerf.inputs.encoding.predictors import Predictors
from kmerf.inputs.encoding.response import Response
from kmerf.support.arrays import BoolArray, Float64Array, Int64Array

# For each variable of an interaction, the indices of its columns in x.
type InteractionTerm = tuple[tuple[int, ...], ...]


class Interactions(NamedTuple):
    """The terms that are `tested`, by label, and those that the null model has."""

    tested: dict[str, InteractionTerm]
    adjusted: tuple[InteractionTerm, ...]


@dataclass(frozen=True)
class EncodedDataset:
    """The usable rows, sorted by stratum, then by cluster size, then by cluster.

    Without strata all rows share one stratum; without clusters each row is its own cluster.

    Attributes
    ----------
    row_indices : ndarray
        Each row's index in the user's table.
    times : ndarray or None
        Each row's time, only if `time` was declared. Each series or cluster is in this order.
    dates : pandas.DatetimeIndex or None
        Each row's wall-clock date, if the declared `time` holds dates or periods.
    events : ndarray or None
        True where y was observed, and False where it is right-censored.
    entries : ndarray or None
        The time after which each row is at risk, in the unit of ``response.original``.
    group_names : dict
        The user's column names for "strata" and "clusters", where they have any.
    interactions : Interactions or None
        If set, these are tested, and the columns of x are adjusted for.
    lags : int
        If positive, this many lags of x are tested in place of x.
    lagged_covariates : Predictors or None
        With `lags`, the columns whose past is adjusted for, but not their present.
    block_length : int
        If positive, the clusters are contiguous blocks of a series, of at least this many rows.
    """

    predictors: Predictors
    response: Response
    strata: Int64Array
    clusters: Int64Array
    row_indices: Int64Array
    n_dropped: int
    warning_messages: tuple[str, ...]
    covariates: Predictors | None = None
    times: Float64Array | None = None
    dates: pd.DatetimeIndex | None = None
    events: BoolArray | None = None
    entries: Float64Array | None = None
    group_names: dict[str, str] = field(default_factory=dict)
    interactions: Interactions | None = None
    lags: int = 0
    lagged_covariates: Predictors | None = None
    block_length: int = 0

    def take(self, rows: NDArray[np.integer]) -> EncodedDataset:
        """Return `rows`, in that order, with strata and clusters renumbered."""
        return replace(
            self,
            predictors=self.predictors.take(rows),
            response=self.response.take(rows),
            strata=pd.factorize(self.strata[rows])[0],
            clusters=pd.factorize(self.clusters[rows])[0],
            row_indices=self.row_indices[rows],
            covariates=None if self.covariates is None else self.covariates.take(rows),
            lagged_covariates=self.lagged_covariates and self.lagged_covariates.take(rows),
            times=None if self.times is None else self.times[rows],
            dates=None if self.dates is None else self.dates[rows],
            events=None if self.events is None else self.events[rows],
            entries=None if self.entries is None else self.entries[rows],
        )

    def restratify(self, strata: Int64Array) -> EncodedDataset:
        """Return the dataset with new `strata`, sorted again."""
        return replace(self, strata=strata).take(argsort_by_design(strata, self.clusters))


def argsort_by_design(strata: Int64Array, clusters: Int64Array) -> Int64Array:
    """Return the row order of an `EncodedDataset`. The sort is stable within each cluster."""
    return np.lexsort((clusters, np.bincount(clusters)[clusters], strata))
