"""Approximate tests of interactions, by sign flips around an additive fit."""

from dataclasses import replace

import numpy as np

from kmerf.adjustment.additive import choose_frequency
from kmerf.adjustment.transforms import has_three_values
from kmerf.inputs.encoded_dataset import EncodedDataset, Interactions, InteractionTerm
from kmerf.inputs.encoding.columns import to_dense
from kmerf.inputs.encoding.predictors import Predictors
from kmerf.procedure.settings import Settings
from kmerf.procedure.sign_flip_test import SignFlipDesign, SignFlipTest
from kmerf.statistics.adaptive.bayes_factors import log_sum_exp
from kmerf.statistics.adaptive.column_pairs import count_pairs
from kmerf.statistics.interaction import InteractionScorer, InteractionStatistic
from kmerf.support.arrays import Float32Array, Float64Array, Int64Array
from kmerf.support.memory import require_memory
from kmerf.support.messages import DataError, format_value

MAX_PAIRS = 50_000
# All pairs share one fit if the main effects of all columns take at most this many terms, and at
# most this fraction of the independent rows or clusters.
_MAX_SHARED_TERMS, _MAX_SHARED_FRACTION = 400, 1 / 3


class InteractionTest(SignFlipTest):
    """The joint test of interactions. A forest would fit main effects, so it has none."""

    def __init__(self, design: SignFlipDesign, settings: Settings) -> None:
        assert design.dataset.interactions
        super().__init__(design)
        scorer = InteractionScorer(design.units, settings.adaptive is not False)
        terms = design.dataset.interactions.tested.values()
        self._statistics = [InteractionStatistic(scorer, term) for term in terms]

    def _score(self, signs: Float32Array) -> Float64Array:
        by_term = np.array([statistic(signs) for statistic in self._statistics])
        return log_sum_exp(by_term, axis=0) - np.log(len(by_term))


def list_column_pairs(x: Predictors, reps: int) -> Int64Array:
    """Return each pair of columns that have features, or raise if there are too many."""
    if (count := count_pairs(x)) > MAX_PAIRS:
        raise DataError(
            f"interactions={format_value(True)} supports at most {MAX_PAIRS:,} pairs; x's "
            f"columns and levels make {count:,}. Pass fewer columns."
        )
    purpose = f"Comparing {count:,} pairs of columns over {reps:,} resamples"
    require_memory(20 * reps * count, purpose, "Lower reps.")
    columns = np.unique(x.column_indices)
    return columns[np.column_stack(np.triu_indices(len(columns), 1))]


def score_column_pairs(
    dataset: EncodedDataset, pairs: Int64Array, settings: Settings
) -> tuple[Float32Array, tuple[str, ...]]:
    """Return log Bayes factors by flip and pair, and warnings. All pairs have the same flips."""
    scores, errors = np.zeros((settings.reps + 1, len(pairs)), np.float32), []
    messages, indices = dict[str, None](), np.arange(len(pairs))
    for group in [indices] if _can_share_fit(dataset) else indices[:, None]:
        try:
            design = SignFlipDesign(_select_pairs(dataset, pairs[group]), settings)
        except DataError as error:
            errors += [str(error)] * len(group)
            continue
        assert design.dataset.interactions
        messages |= dict.fromkeys(design.warning_messages)
        scorer = InteractionScorer(design.units, is_adaptive=True)
        chunks = list(design.generate_signs(settings.reps))
        for index, term in zip(group, design.dataset.interactions.tested.values(), strict=True):
            scores[:, index] = np.concatenate(list(map(InteractionStatistic(scorer, term), chunks)))
    if errors:
        messages[f"{len(errors):,} of {len(pairs):,} pairs could not be tested. {errors[0]}"] = None
    return scores, tuple(m for m in messages if m not in dataset.warning_messages)


def _can_share_fit(dataset: EncodedDataset) -> bool:
    x, row_count = dataset.predictors, len(dataset.row_indices)
    count = x.matrix.shape[1] + (dataset.covariates.matrix.shape[1] if dataset.covariates else 0)
    limit = min(_MAX_SHARED_TERMS, _MAX_SHARED_FRACTION * (dataset.clusters.max() + 1))
    if count > limit or np.sort(np.bincount(x.column_indices))[-2:].prod() > _MAX_SHARED_TERMS:
        return False
    curve_size = choose_frequency(row_count) + 2
    return bool(count + has_three_values(to_dense(x.matrix)).sum() * curve_size <= limit)


def _select_pairs(dataset: EncodedDataset, pairs: Int64Array) -> EncodedDataset:
    """Return the dataset that tests `pairs`, with only their columns' features in x."""
    x = dataset.predictors
    features = np.flatnonzero(np.isin(x.column_indices, pairs))
    x = replace(x, matrix=x.matrix[:, features], column_indices=x.column_indices[features])
    tested: dict[str, InteractionTerm] = {
        f"{x.names[a]}:{x.names[b]}": ((a,), (b,)) for a, b in pairs.tolist()
    }
    if len(tested) < len(pairs):  # The names of columns can repeat.
        tested = {f"{a}:{b}": ((a,), (b,)) for a, b in pairs.tolist()}
    return replace(dataset, predictors=x, interactions=Interactions(tested, ()))
