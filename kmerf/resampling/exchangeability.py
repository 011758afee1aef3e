"""Find the strata within which a dataset can be permuted exactly, if there are any.

Each rule reads only x, the design, or summaries of y that the permutations preserve, so choosing
by it keeps the permutation test exact.
"""

import numpy as np
import pandas as pd

from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.encoding.columns import to_dense
from kmerf.inputs.encoding.predictors import Predictors
from kmerf.inputs.encoding.response import factorize_rows, is_cluster_level_response
from kmerf.resampling.design import find_run_starts
from kmerf.support.arrays import Float64Array, Int64Array
from kmerf.support.grouping import center_within_groups
from kmerf.support.messages import DeterminedVariableError

# A numeric covariate with at most this many values, such as a dose or a month, is categorical.
_MAX_NUMERIC_LEVELS = 12
# Stratifying costs power. Permutation is used if it retains this fraction of the information.
_MIN_RETAINED_FRACTION = 0.75
_MAX_CHECKED_ELEMENTS = 5_000_000


def find_permutation_strata(dataset: EncodedDataset) -> Int64Array | None:
    """Return the user's strata, refined by categorical covariates and cluster sizes, or None."""
    if not is_cluster_level_response(dataset.strata, dataset.clusters):
        return None
    strata = dataset.strata
    if dataset.covariates is not None:
        if (cells := _stratify_by_covariates(dataset, dataset.covariates)) is None:
            return None
        strata = cells
    sizes = np.bincount(dataset.clusters)[dataset.clusters]
    if sizes.max() == 1:
        return strata
    # Clusters of different sizes differ in the distribution of their x, whatever y is.
    blocks = factorize_rows(np.column_stack([strata, sizes]))
    starts = find_run_starts(dataset.clusters)[:-1].astype(np.int64)
    if is_cluster_level_response(dataset.response.labels, dataset.clusters):
        y = dataset.response.low_rank_projection[starts]
        within, total = (_sum_squares(y, codes[starts]).sum() for codes in (blocks, strata))
        return blocks if within >= _MIN_RETAINED_FRACTION * total else None
    positions = np.arange(len(sizes)) - starts[dataset.clusters]
    orbits = factorize_rows(np.column_stack([blocks, positions]))
    # Equal sizes would lose one cluster in each stratum.
    lost_count = orbits.max() + 1 - sizes[starts].mean() * (strata.max() + 1)
    if lost_count > (1 - _MIN_RETAINED_FRACTION) * len(sizes):
        return None
    return None if _follows_position(dataset.predictors, orbits, blocks) else strata


def _sum_squares(values: Float64Array, groups: Int64Array) -> Float64Array:
    return np.square(center_within_groups(values, groups)).sum(axis=0)


def _follows_position(x: Predictors, orbits: Int64Array, blocks: Int64Array) -> bool:
    """Return True if a column mostly follows the position in the cluster, as visit times do.

    Exchanging whole clusters leaves such a column nearly fixed, and so cannot test it.
    """
    from scipy.special import betainc

    values = to_dense(x.matrix[:, : _MAX_CHECKED_ELEMENTS // len(orbits) + 1])
    values = values / np.abs(values).max(axis=0).clip(1e-300)
    within, total = _sum_squares(values, orbits), _sum_squares(values, blocks)
    ratios, residual_df = (within + 1e-20) / (total + 1e-20), len(orbits) - orbits.max() - 1
    pvalues = betainc(residual_df / 2, (orbits.max() - blocks.max()) / 2, ratios.clip(0, 1))
    return bool(((ratios < 0.5) & (pvalues * len(pvalues) < 1e-3)).any())


def _stratify_by_covariates(dataset: EncodedDataset, covariates: Predictors) -> Int64Array | None:
    """Cross the strata with the covariates, if those are categorical and leave large strata."""
    codes = []
    for column in np.unique(covariates.column_indices):
        features = covariates.matrix[:, np.flatnonzero(covariates.column_indices == column)]
        levels = pd.factorize(features @ (1.0 + np.arange(features.shape[1])))[0]
        if is_cluster_level_response(levels, dataset.strata):
            continue  # The strata already hold it fixed.
        if not covariates.is_categorical[column] and levels.max() >= _MAX_NUMERIC_LEVELS:
            return None
        codes.append(levels)
    if not codes:
        return dataset.strata
    cells = factorize_rows(np.column_stack([dataset.strata, *codes]))
    is_cluster_level = is_cluster_level_response(cells, dataset.clusters)
    if not is_cluster_level:  # Two clusters must then agree row by row.
        parts = np.split(cells, find_run_starts(dataset.clusters)[1:-1])
        cells = pd.factorize(np.array([part.tobytes() for part in parts], object))[0]
        cells = cells[dataset.clusters]
    df = dataset.clusters.max() - dataset.strata.max()
    # Fitting a single factor would cost as many degrees of freedom as its strata do.
    is_one_factor = len(covariates.names) == 1 and covariates.is_categorical[0]
    is_one_factor &= is_cluster_level and not dataset.strata.any()
    if cells.max() - dataset.strata.max() > (1 - _MIN_RETAINED_FRACTION) * df and not is_one_factor:
        return None
    first_rows, x = np.unique(cells, return_index=True)[1][cells], dataset.predictors.matrix
    is_y_fixed = is_cluster_level_response(dataset.response.labels, cells)
    if is_y_fixed or not (x != x[first_rows]).sum():
        subject = dataset.response.name if is_y_fixed else "every column of x"
        raise DeterminedVariableError(
            f"Nothing is left to test: {subject} is determined by the covariates. Drop any "
            "covariate that repeats it or identifies rows."
        )
    return cells
