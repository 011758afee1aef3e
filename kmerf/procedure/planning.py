"""Prepare a dataset for permutation, and choose its train-test split."""

import zlib
from dataclasses import replace

import numpy as np

from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.procedure.settings import Settings
from kmerf.resampling.design import (
    PermutationDesign,
    build_validated_design,
    check_permutation_count,
)
from kmerf.resampling.stratum_centering import center_within_strata
from kmerf.resampling.train_test_split import (
    TrainTestSplit,
    make_full_split,
    make_holdout_split,
    subsample_clusters,
)
from kmerf.support.random_streams import derive_seed

# method="auto" refits the forest for up to this many rows whatever the width of x, ...
_ALWAYS_REFIT_ROWS = 1000
# ... and within both of these limits otherwise.
_MAX_REFIT_ROWS, _MAX_REFIT_ELEMENTS = 5000, 250_000
# A holdout split requires this many values of y, ...
_MIN_HOLDOUT_UNITS = 40
# ... or about 15 exchangeable series.
_MIN_SERIES_PERMUTATIONS = 1e12
# It also requires this many values other than the mode, since the statistic compares pairs.
_MIN_HOLDOUT_CASES = 10


def prepare_test(
    dataset: EncodedDataset, settings: Settings
) -> tuple[EncodedDataset, TrainTestSplit]:
    """Return the dataset to permute and its train-test split."""
    dataset = center_within_strata(dataset)
    y = dataset.response
    design = build_validated_design(y.labels, dataset.strata, dataset.clusters, y.is_categorical)
    split = _choose_split(dataset, design, settings.method)
    messages = check_permutation_count(split.design.n_distinct_permutations)
    return replace(dataset, warning_messages=(*dataset.warning_messages, *messages)), split


def _choose_split(
    dataset: EncodedDataset, design: PermutationDesign, method: str
) -> TrainTestSplit:
    if method == "auto" and not _can_refit(*dataset.predictors.matrix.shape):
        if not _can_split(design):
            return subsample_clusters(dataset, design)
    elif method != "holdout":
        return make_full_split(dataset, design)
    # The split ignores random_state: it affects p far more than the trees do, which would invite
    # seed hacking. Hashing the labels keeps it pseudorandom across permutations of tied values.
    seed = derive_seed("split", zlib.crc32(design.labels.tobytes()))
    return make_holdout_split(dataset, design, seed)


def _can_refit(n_rows: int, n_features: int) -> bool:
    is_small = n_rows <= _MAX_REFIT_ROWS and n_rows * n_features <= _MAX_REFIT_ELEMENTS
    return is_small or n_rows <= _ALWAYS_REFIT_ROWS


def _can_split(design: PermutationDesign) -> bool:
    counts = np.sort(np.bincount(design.response_classes))
    if 0 < counts[:-1].sum() < _MIN_HOLDOUT_CASES:
        return False
    has_many_permutations = design.n_distinct_permutations >= _MIN_SERIES_PERMUTATIONS
    has_enough_series = has_many_permutations and not design.is_cluster_level
    return bool(counts.sum() >= _MIN_HOLDOUT_UNITS) or has_enough_series
