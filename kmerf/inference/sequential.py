"""The sequential test (``method="race"``): each permutation gets only the trees that decide it."""

import math
from typing import NamedTuple

import numpy as np

from kmerf.inference.permutation_result import PermutationResult
from kmerf.inference.pilot import PilotSample
from kmerf.inference.score_bounds import ScoreBounds, generate_rounds
from kmerf.inference.scores import ScoreCombiner, Scorer, is_exceedance
from kmerf.support.arrays import BoolArray

# Stopping at 20 exceedances gives p a relative standard error of 0.22, which is below the error due
# to 500 trees. The count increases with reps beyond 1,000.
_MIN_EXCEEDANCES, _REPS_PER_EXCEEDANCE = 20, 50
# With at most this many permutations for each exceedance, stopping saves little, so all are scored.
_MIN_REPS_RATIO = 1.5
# A p-value at least this large needs less precision, so only this fraction of those exceedances.
_MIN_EARLY_STOP_PVALUE, _EARLY_STOP_FRACTION = 0.2, 0.5
# A batch is this fraction of the expected remaining permutations, so that few are wasted.
_BATCH_FRACTION, _MIN_BATCH_SIZE = 0.7, 8
# The observed data's remaining trees are scored only if some permutation is still undecided
# after this many trees. With a strong signal, none is.
_INITIAL_OBSERVED_TREES, _MAX_TREES_BEFORE_REFINEMENT = 8, 4


class _StoppingRule(NamedTuple):
    """Stop if `max_exceedances` occur within the first `max_permutations` permutations."""

    max_exceedances: int
    max_permutations: int


def run_sequential_test(
    scorer: Scorer,
    reps: int,
    ntrees: int,
    combine: ScoreCombiner | None = None,
    max_exceedances: int | None = None,
) -> PermutationResult:
    """Return Besag and Clifford's (1991) sequential p-value.

    If the `max_exceedances`-th exceedance is permutation n, p is ``max_exceedances / n``. Otherwise
    it is the observed rank over ``reps + 1``. By default, fewer exceedances suffice if they occur
    early enough for p to be large.
    """
    rules = [_StoppingRule(max_exceedances, reps)] if max_exceedances else _make_default_rules(reps)
    pilot = PilotSample(scorer, list(generate_rounds(ntrees)), combine is not None)
    observed = ScoreBounds(np.array([0]), scorer, pilot, combine)
    _refine_observed(observed, _INITIAL_OBSERVED_TREES)

    batches, exceeds = [], np.empty(0, bool)
    for max_exceedances, max_permutations in rules:
        while (n_needed := max_exceedances - exceeds.sum()) and len(exceeds) < max_permutations:
            n_drawn = len(exceeds)
            expected_remaining = n_needed * (n_drawn + 1) / (exceeds.sum() + 1)
            size = max(math.ceil(_BATCH_FRACTION * expected_remaining), n_needed, _MIN_BATCH_SIZE)
            permutation_ids = n_drawn + 1 + np.arange(min(size, max_permutations - n_drawn))
            batches.append(ScoreBounds(permutation_ids, scorer, pilot, combine))
            exceeds = np.append(exceeds, _find_exceedances(batches[-1], observed, n_needed))
        if not n_needed:
            break

    n_grown = int(observed.tree_counts[0])
    moments = pilot.get_null_moments(n_grown)
    means = [moments.shrink_means(b.sums / b.tree_counts, b.tree_counts, ntrees) for b in batches]
    count, n_drawn = int(exceeds.sum()), len(exceeds)
    null, std = np.concatenate(means)[:n_drawn], moments.compute_monte_carlo_std(n_grown, ntrees)
    if count == max_exceedances:
        return PermutationResult("stopped", count, n_drawn, null, exceeds, moments, std)
    return PermutationResult("race", count + 1, reps + 1, null, exceeds, moments, std)


def _make_default_rules(reps: int) -> list[_StoppingRule]:
    """Return an early stopping rule, for large p-values, and a final one.

    The pair is valid at every level: at or above the early rule's minimum p-value, it rejects only
    when the early rule alone would, and below it only when the final rule alone would.
    """
    final_count = _choose_max_exceedances(reps)
    early_count = round(_EARLY_STOP_FRACTION * final_count)
    max_permutations = round(early_count / _MIN_EARLY_STOP_PVALUE)
    # With few permutations there is little to save.
    rules = [_StoppingRule(early_count, max_permutations), _StoppingRule(final_count, reps)]
    return rules if reps >= 2 * max_permutations else rules[1:]


def _choose_max_exceedances(reps: int) -> int:
    count = max(_MIN_EXCEEDANCES, reps // _REPS_PER_EXCEEDANCE)
    return count if reps > _MIN_REPS_RATIO * count else reps + 1


def _refine_observed(observed: ScoreBounds, max_trees: float = math.inf) -> None:
    """Refine the observed score's bounds up to `max_trees` trees, or until they coincide."""
    for trees in observed.pilot.rounds:
        is_open = observed.lower[0] < observed.upper[0]
        if is_open and observed.tree_counts[0] < trees.stop <= max_trees:
            observed.refine_bounds(np.array([0]), trees)


def _find_exceedances(batch: ScoreBounds, observed: ScoreBounds, n_needed: int) -> BoolArray:
    """Return the batch's exceedance mask, truncated after the `n_needed`-th exceedance."""
    indices = np.arange(len(batch.permutation_ids))
    for trees in batch.pilot.rounds:
        batch.refine_bounds(indices, trees)
        may_exceed = is_exceedance(batch.upper, observed.lower[0])
        if trees.stop >= _MAX_TREES_BEFORE_REFINEMENT and may_exceed.any():
            _refine_observed(observed)
        exceeds = is_exceedance(batch.lower, observed.upper[0])
        is_needed = exceeds.cumsum() - exceeds < n_needed
        is_undecided = ~exceeds & is_exceedance(batch.upper, observed.lower[0])
        indices = np.flatnonzero(is_needed & is_undecided)
        if not len(indices):
            break
    return exceeds[is_needed]


def estimate_tree_budget(reps: int, ntrees: int) -> int:
    """Estimate a borderline test's tree count: two full forests for each exceedance."""
    return min(2 * _choose_max_exceedances(reps), reps) * ntrees + (reps + 64) * min(ntrees, 16)
