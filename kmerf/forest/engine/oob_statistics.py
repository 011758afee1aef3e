"""A tree's out-of-bag (OOB) predictions and feature importances.

Partitioning keeps each node's rows contiguous, so cumulative sums determine every node's sums.

OOB rows are compared only with other OOB rows of their stratum. Under the null hypothesis those are
exchangeable given the bootstrap sample, so importances and predictions are unbiased.
"""

from typing import NamedTuple

import numpy as np

from kmerf.support.arrays import BoolArray, Float64Array, Int64Array, UInt32Array
from kmerf.support.compilation import compile_inline

IMPURITY_IMPORTANCE, OOB_IMPORTANCE = 0, 1
# A split's record: its feature, then (start, middle, stop) among the in-bag and the OOB rows.
_FEATURE, _IN_BAG, _OUT_OF_BAG, _FIELD_COUNT = 0, 1, 4, 7


class EvaluationSet(NamedTuple):
    """The targets and strata of the first rows, on which trees are evaluated out of bag.

    A non-empty `is_tested_feature` restricts each prediction to the contributions of those
    features: the sum, along the row's path, of (child mean - parent mean) at the splits on them
    (Saabas's decomposition). It does not affect the importances.
    """

    targets: Float64Array
    strata: Int64Array
    is_tested_feature: BoolArray = np.empty(0, bool)


class OOBAccumulator(NamedTuple):
    """Sums over trees, of shapes (2, features), (evaluated rows, outputs) and (evaluated rows,).

    Each prediction is centered on the mean of the OOB rows in its stratum. `exposures` counts the
    trees that contribute to a row, each with weight ``1 - 1 / (OOB rows in its stratum)``.
    """

    importances: Float64Array
    predictions: Float64Array
    exposures: Float64Array


EMPTY_EVALUATION_SET = EvaluationSet(np.empty((0, 0)), np.empty(0, np.int64))


def allocate_oob_accumulator(n_features: int, evaluation_set: EvaluationSet) -> OOBAccumulator:
    """Allocate the sums, at zero."""
    shape, mask_length = evaluation_set.targets.shape, len(evaluation_set.is_tested_feature)
    if mask_length not in (0, n_features):
        raise ValueError(f"is_tested_feature must cover {n_features} features; got {mask_length}.")
    return OOBAccumulator(np.zeros((2, n_features)), np.zeros(shape), np.zeros(shape[0]))


class SplitBuffer(NamedTuple):
    """One thread's record of a tree's splits, and its totals of (weight, weighted value)."""

    splits: Int64Array
    decreases: Float64Array
    path_sums: Float64Array
    in_bag_totals: Float64Array
    oob_totals: Float64Array
    leaf_totals: Float64Array
    target_totals: Float64Array
    prediction_totals: Float64Array


def allocate_split_buffer(n_train: int, n_rows: int) -> SplitBuffer:
    """Allocate the scratch arrays for one thread."""
    splits = np.empty((n_train, _FIELD_COUNT), np.int64)
    return SplitBuffer(splits, np.empty(n_train), np.empty(n_train), *np.zeros((5, n_rows + 1, 2)))


@compile_inline
def _compare_children(totals: Float64Array, edges: Int64Array) -> tuple[float, float]:
    """Return the difference between the two children's means, and its effective weight."""
    start, middle, stop = totals[edges[0]], totals[edges[1]], totals[edges[2]]
    left, right = middle[0] - start[0], stop[0] - middle[0]
    if left == 0 or right == 0:
        return 0.0, 0.0
    difference = (middle[1] - start[1]) / left - (stop[1] - middle[1]) / right
    return difference, left * right / (left + right)


@compile_inline
def _append_total(totals: Float64Array, index: int, weight: float, value: float) -> None:
    totals[index + 1, 0] = totals[index, 0] + weight
    totals[index + 1, 1] = totals[index, 1] + weight * value


@compile_inline
def _add_to_group(totals: Float64Array, group: int, weight: float, value: float) -> None:
    totals[group, 0] += weight
    totals[group, 1] += weight * value


@compile_inline
def _get_mean(totals: Float64Array, group: int) -> float:
    return totals[group, 1] / totals[group, 0]


@compile_inline
def _restrict_leaf_values(
    buffer: SplitBuffer,
    n_splits: int,
    in_bag_rows: UInt32Array,
    leaves: UInt32Array,
    is_tested_feature: BoolArray,
) -> None:
    """Replace each leaf's mean by the sum of the tested features' contributions on its path."""
    # A node's sum is stored at the index of its first in-bag row. Parents precede children.
    totals, path_sums = buffer.in_bag_totals, buffer.path_sums
    path_sums[0] = 0
    for split in buffer.splits[:n_splits]:
        start, middle, stop = split[_IN_BAG], split[_IN_BAG + 1], split[_IN_BAG + 2]
        path_sums[middle] = path_sums[start]
        if is_tested_feature[split[_FEATURE]]:
            difference = _compare_children(totals, split[_IN_BAG:])[0]
            left_weight = totals[middle, 0] - totals[start, 0]
            left_fraction = left_weight / (totals[stop, 0] - totals[start, 0])
            path_sums[start] += (1 - left_fraction) * difference
            path_sums[middle] -= left_fraction * difference
    for index, row in enumerate(in_bag_rows):
        if index == 0 or leaves[row] != leaves[in_bag_rows[index - 1]]:
            buffer.leaf_totals[leaves[row], 0] = 1
            buffer.leaf_totals[leaves[row], 1] = path_sums[index]


@compile_inline
def _accumulate_predictions(
    buffer: SplitBuffer,
    oob_rows: UInt32Array,
    leaves: UInt32Array,
    evaluation_set: EvaluationSet,
    output: int,
    accumulator: OOBAccumulator,
) -> float:
    """Accumulate one output's OOB predictions and centered targets; return the total exposure."""
    observed, predicted, exposure = buffer.target_totals, buffer.prediction_totals, 0.0
    targets, strata, _ = evaluation_set
    for row in oob_rows:
        if row < len(strata):
            _add_to_group(observed, strata[row], 1, targets[row, output])
            _add_to_group(predicted, strata[row], 1, _get_mean(buffer.leaf_totals, leaves[row]))
    for index, row in enumerate(oob_rows):
        weight = value = 0.0
        if row < len(strata):
            stratum = strata[row]
            weight, value = 1.0, targets[row, output] - _get_mean(observed, stratum)
            prediction = _get_mean(buffer.leaf_totals, leaves[row]) - _get_mean(predicted, stratum)
            accumulator.predictions[row, output] += prediction
            accumulator.exposures[row] += (output == 0) * (1 - 1 / observed[stratum, 0])
            exposure += 1 - 1 / observed[stratum, 0]
        _append_total(buffer.oob_totals, index, weight, value)
    for row in oob_rows:
        if row < len(strata):
            stratum = strata[row]
            observed[stratum, 0] = observed[stratum, 1] = 0
            predicted[stratum, 0] = predicted[stratum, 1] = 0
    return exposure


@compile_inline
def accumulate_oob_statistics(
    buffer: SplitBuffer,
    n_splits: int,
    in_bag_rows: UInt32Array,
    oob_rows: UInt32Array,
    leaves: UInt32Array,
    weights: UInt32Array,
    outputs: Float64Array,
    permutation: UInt32Array,
    evaluation_set: EvaluationSet,
    accumulator: OOBAccumulator,
) -> None:
    """Add a tree's OOB predictions, and two importances of each feature.

    One is its fraction of the impurity decrease. The other is the covariance of its splits' fitted
    steps with the y of the OOB rows in their nodes.
    """
    total, importances, mask = 0.0, accumulator.importances, evaluation_set.is_tested_feature
    for split in range(n_splits):
        buffer.decreases[split] = 0
    for output in range(outputs.shape[1]):
        for leaf in range(n_splits + 1):
            buffer.leaf_totals[leaf, 0] = buffer.leaf_totals[leaf, 1] = 0
        for index, row in enumerate(in_bag_rows):
            value = outputs[permutation[row], output]
            _append_total(buffer.in_bag_totals, index, weights[row], value)
            _add_to_group(buffer.leaf_totals, leaves[row], weights[row], value)
        if len(mask):
            _restrict_leaf_values(buffer, n_splits, in_bag_rows, leaves, mask)
        exposure = _accumulate_predictions(
            buffer, oob_rows, leaves, evaluation_set, output, accumulator
        )
        exposure = max(exposure, 0.5)
        for split in range(n_splits):
            record = buffer.splits[split]
            step, in_bag_weight = _compare_children(buffer.in_bag_totals, record[_IN_BAG:])
            oob_step, weight = _compare_children(buffer.oob_totals, record[_OUT_OF_BAG:])
            buffer.decreases[split] += in_bag_weight * step**2
            total += in_bag_weight * step**2
            importances[OOB_IMPORTANCE, record[_FEATURE]] += step * oob_step * weight / exposure
    for split in range(n_splits if total > 0 else 0):
        feature = buffer.splits[split, _FEATURE]
        importances[IMPURITY_IMPORTANCE, feature] += buffer.decreases[split] / total
