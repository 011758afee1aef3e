"""Serially correlated windows of a series, as contiguous blocks that are nearly independent."""

import math
from dataclasses import replace

import numpy as np

from kmerf.inputs.diagnostics.scores import MAX_COLUMNS, compute_normal_scores
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.encoding.columns import to_dense
from kmerf.inputs.encoding.response import factorize_rows
from kmerf.support.arrays import Float64Array, Int64Array
from kmerf.support.grouping import center_within_groups
from kmerf.support.messages import DataError

MIN_BLOCKS_PER_SAMPLE = 4
# Ignoring the correlation of adjacent blocks understates the variance by about the first
# fraction. Blocks are shortened, as far as the second, if a sample would have too few.
_TARGET_VARIANCE_BIAS, _MAX_VARIANCE_BIAS = 0.12, 0.2
_MAX_LAG = 500


def split_into_blocks(dataset: EncodedDataset, groups: Int64Array, side: str) -> EncodedDataset:
    """Return the dataset with blocks as its clusters, or unchanged if the samples interleave.

    The rows are sorted by stratum and time. `groups` is their sample, which `side` holds.
    """
    windows = factorize_rows(np.c_[dataset.strata, groups])
    if (np.diff(windows) < 0).any():
        return dataset
    values = dataset.response.low_rank_projection if side == "x" else dataset.predictors.matrix
    scores = compute_normal_scores(to_dense(values[:, :MAX_COLUMNS]), windows)
    length = choose_block_length(np.c_[scores, np.abs(scores)], windows)
    min_length = math.ceil(length * _TARGET_VARIANCE_BIAS / _MAX_VARIANCE_BIAS)
    min_size = int(np.unique_counts(groups).counts.min())
    length = max(min(length, min_size // MIN_BLOCKS_PER_SAMPLE), min_length)
    blocks = _assign_blocks(windows, length)
    counts = np.bincount(groups[np.unique(blocks, return_index=True)[1]])
    if (count := counts[counts > 0].min()) < MIN_BLOCKS_PER_SAMPLE:
        raise DataError(
            f"The serial correlation requires blocks of {length:,} consecutive rows, and each "
            f"sample needs {MIN_BLOCKS_PER_SAMPLE} blocks; one has {count}. Pass longer windows "
            "or, if the series has a trend or a unit root, compare its differences."
        )
    return replace(dataset, clusters=blocks, block_length=length).restratify(dataset.strata)


def choose_block_length(values: Float64Array, windows: Int64Array) -> int:
    """Return the length that bounds the variance's bias for the most persistent column.

    That bias is ``2 * sum(k * acf[k]) / (1 + 2 * sum(acf[k]))`` over the length. The sums are the
    larger of an AR(1) process's, and of the leading autocorrelations that exceed their noise.
    """
    centered, row_count = center_within_groups(values, windows), len(windows)
    centered /= np.linalg.norm(centered, axis=0).clip(1e-12)

    def estimate_autocorrelations(lag: int) -> Float64Array:
        estimates = (centered[lag:] * centered[:-lag])[windows[lag:] == windows[:-lag]].sum(axis=0)
        # Kendall's correction for the estimated means.
        return estimates + (1 + 3 * estimates) * (windows.max() + 1) / row_count

    slope = estimate_autocorrelations(1).max().clip(0, 0.999)
    is_leading, (moments, totals) = np.ones(values.shape[1], bool), np.zeros((2, values.shape[1]))
    for lag in range(1, min(row_count // 4, _MAX_LAG)):
        estimates = estimate_autocorrelations(lag)
        is_leading &= estimates > row_count**-0.5
        if not is_leading.any():
            break
        moments, totals = moments + lag * estimates * is_leading, totals + estimates * is_leading
    bias = 2 * max(slope / (1 - slope**2), (moments / (1 + 2 * totals)).max())
    return max(2, int(np.ceil(bias / _TARGET_VARIANCE_BIAS)))


def _assign_blocks(windows: Int64Array, length: int) -> Int64Array:
    """Cut each window into nearly equal blocks of at least `length` rows, or into one block."""
    sizes = np.bincount(windows)
    counts = np.maximum(sizes // length, 1)
    positions = np.arange(len(windows)) - (sizes.cumsum() - sizes)[windows]
    return (counts.cumsum() - counts)[windows] + positions * counts[windows] // sizes[windows]
