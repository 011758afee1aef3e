"""Checks for covariates that cannot be adjusted for as they are typed."""

from collections.abc import Iterator

import numpy as np

from kmerf.inputs.diagnostics.scores import (
    MAX_COLUMNS,
    compute_normal_scores,
    select_leading_features,
)
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.encoding.columns import NumericTable
from kmerf.inputs.encoding.response import factorize_rows
from kmerf.support.arrays import BoolArray, Float64Array, Int64Array
from kmerf.support.grouping import center_within_groups, compute_group_means
from kmerf.support.messages import DataError, translate_syntax

# A smooth fit can follow any effect of fewer levels, and much of one of up to `_MAX_WARNED_LEVELS`.
_MIN_LEVELS, _MAX_WARNED_LEVELS = 10, 30
_ALPHA, _MIN_VARIANCE_RATIO, _MAX_ROWS = 1e-3, 1.5, 20_000


def reject_identifier_covariates(covariates: NumericTable) -> NumericTable:
    """Return `covariates`, or raise if no label of some column repeats."""
    for column, levels in covariates.levels.items():
        if len(levels) == np.count_nonzero(~np.isnan(covariates.values[:, column])) > 2:
            raise DataError(
                f"{covariates.format_label(column)} has too many labels to adjust for: all "
                f"{len(levels):,} are distinct. If it is an ID, omit it."
            )
    return covariates


def check_integer_codes(dataset: EncodedDataset, covariates: NumericTable) -> Iterator[str]:
    """Warn or raise if a whole-number covariate confounds x and y as unordered codes would.

    Adjusting for it as a number and as a category then give different answers.
    """
    if not isinstance(covariates.values, np.ndarray):
        return
    rows = np.unique(dataset.clusters, return_index=True)[1][:_MAX_ROWS]
    values = covariates.values[dataset.row_indices[rows]]
    groups = factorize_rows(np.c_[dataset.strata[rows], values[:, list(covariates.levels)]])
    numeric_columns = [i for i in range(values.shape[1]) if i not in covariates.levels]
    for column in numeric_columns[:MAX_COLUMNS]:
        levels, codes = np.unique(values[:, column], return_inverse=True)
        if (levels % 1).any() or not _MIN_LEVELS <= len(levels) <= len(rows) - _MIN_LEVELS:
            continue
        regressors = compute_normal_scores(values[:, numeric_columns[:MAX_COLUMNS]], groups)
        y = dataset.response.low_rank_projection[rows]
        for side in (y, select_leading_features(dataset.predictors, rows)):
            scores = compute_normal_scores(side, groups)
            residuals = scores - regressors @ np.linalg.lstsq(regressors, scores)[0]
            if not _find_unordered_effects(residuals, codes, levels).any():
                break
        else:
            finding = (
                f"{covariates.format_label(column)} has {len(levels):,} whole-number values, and "
                "both x and y jump between adjacent ones, as between site codes. Adjusting for it "
                "as a number can make null data significant. If the values are labels, convert it "
                f"with {translate_syntax('.astype("category")')} or pass it as strata."
            )
            is_integer = covariates.names[column] in covariates.integer_names
            if is_integer and len(levels) > _MAX_WARNED_LEVELS:
                conversion = translate_syntax(".astype(float)")
                raise DataError(f"{finding} If it is a measurement, use {conversion}.")
            yield finding


def _find_unordered_effects(
    residuals: Float64Array, codes: Int64Array, levels: Float64Array
) -> BoolArray:
    """Return a mask of the columns whose level means fail a lack-of-fit test of smoothness."""
    from scipy.special import fdtrc

    counts, means = np.bincount(codes), compute_group_means(residuals, codes)
    error_df = len(codes) - len(levels)
    error_variances = (center_within_groups(residuals, codes) ** 2).sum(axis=0) / error_df
    # Each mean is compared with the linear interpolation of its two neighbors.
    weights = (levels[2:] - levels[1:-1]) / (levels[2:] - levels[:-2])
    errors = means[1:-1] - weights[:, None] * means[:-2] - (1 - weights[:, None]) * means[2:]
    scales = 1 / counts[1:-1] + weights**2 / counts[:-2] + (1 - weights) ** 2 / counts[2:]
    # The cap keeps one threshold effect, such as an age limit, from deciding the test.
    ratios = (errors**2 / scales[:, None] / error_variances.clip(0.01)).clip(max=9).mean(axis=0)
    pvalues = fdtrc(len(errors) / 2, error_df, ratios)  # The interpolations overlap.
    return (ratios > _MIN_VARIANCE_RATIO) & (pvalues < _ALPHA / residuals.shape[1])
