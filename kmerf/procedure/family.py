"""Run a family of tests (responses, terms or pairs of groups) and correct for multiplicity."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import cpu_count

from kmerf.inference.corrections import adjust_benjamini_hochberg, adjust_holm
from kmerf.inference.permutation_result import PermutationResult, combine_two_stage_results
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.procedure.dispatch import HypothesisTest, open_test
from kmerf.procedure.member_effects import FinishedTest
from kmerf.procedure.settings import MAX_REPS, Settings
from kmerf.procedure.sign_flip_test import SignFlipTest
from kmerf.support.messages import (
    DataError,
    emit_warnings,
    format_value,
    is_r_syntax,
    join_truncated,
    use_r_syntax,
)
from kmerf.support.parallel import open_backend_pool, open_progress_bar

# Refinement stops when a single discovery can attain this adjusted p-value.
_MIN_ADJUSTED_PVALUE = 0.02
# A test with at most this rank is repeated with this many times the permutations.
_MAX_REFINED_RANK, _REFINEMENT_FACTOR = 5, 10
_MAX_WARNINGS = 10
_UNTESTED_EFFECTS = {"effect": "", "estimand": "", "contrast_count": 1}
# The correction for each output column.
_CORRECTIONS = {"qvalue": adjust_benjamini_hochberg, "pvalue_adjusted": adjust_holm}


class _MemberResult(NamedTuple):
    statistic: float = math.nan
    pvalue: float = math.nan
    nobs: int = 0
    reps: int = 0
    reason: str = ""
    exact: bool = False
    residual_fraction: float = math.nan
    warning_messages: tuple[str, ...] = ()
    min_pvalue: float = 1.0
    effects: Mapping[str, object] = {}


@dataclass(frozen=True)
class _MemberTask[Member]:
    """A picklable callable that tests one member of the family."""

    encode_member: Callable[[Member, str], EncodedDataset]
    describe_member: Callable[[Member, FinishedTest], Mapping[str, object]]
    settings: Settings
    max_reps: int
    is_r_syntax: bool

    def __call__(self, member: Member, seed: int) -> _MemberResult:
        settings = replace(self.settings, seed=seed)
        # A worker does not inherit the caller's context variables.
        with use_r_syntax(self.is_r_syntax):
            try:
                dataset = self.encode_member(member, settings.forest.kind)
                with open_test(dataset, settings) as test:
                    result, reps = self._run_with_refinement(test, settings.reps)
            except DataError as error:
                return _MemberResult(reason=str(error))
        fraction = test.design.residual_fraction if isinstance(test, SignFlipTest) else math.nan
        return _MemberResult(
            statistic=test.compute_reported_scores(result)[0],
            pvalue=result.pvalue,
            nobs=len(test.dataset.row_indices),
            reps=reps,
            exact=not isinstance(test, SignFlipTest),
            residual_fraction=fraction,
            warning_messages=test.warning_messages,
            min_pvalue=1 / test.distinct_count,
            effects=self.describe_member(
                member, FinishedTest(dataset, test, result.pvalue, settings.adjustment)
            ),
        )

    def _run_with_refinement(
        self, test: HypothesisTest, reps: int
    ) -> tuple[PermutationResult, int]:
        """Return the result and the final `reps`, which grows while the rank stays small."""
        result = test.compute_result(reps)
        max_reps = min(self.max_reps, test.distinct_count)
        if result.rank > _MAX_REFINED_RANK or reps >= max_reps:
            return result, reps
        reps = min(reps * _REFINEMENT_FACTOR, self.max_reps)
        refined, reps = self._run_with_refinement(test, reps)
        return combine_two_stage_results(result, _MAX_REFINED_RANK, lambda: refined), reps


def run_test_family[Member](
    encode_member: Callable[[Member, str], EncodedDataset],
    describe_member: Callable[[Member, FinishedTest], Mapping[str, object]],
    members: Sequence[Member],
    index: pd.Index,
    settings: Settings,
    noun: str,
    warning_messages: Sequence[str] = (),
    adjusted_column: str = "pvalue_adjusted",
) -> pd.DataFrame:
    """Test ``encode_member(member, forest_kind)`` for each member, and return one row for each.

    `describe_member` returns the columns that follow the p-values. `noun` names a member in
    messages. `warning_messages` apply to the whole family, and are emitted before those of the
    members. `adjusted_column` selects the multiplicity correction.
    """
    # Parallelize across tests, or within each test if there are more workers than tests.
    has_idle_workers = len(index) < (settings.workers if settings.workers > 0 else cpu_count())
    test_workers, pool_workers = (
        (settings.workers, 1) if has_idle_workers else (1, settings.workers)
    )
    max_reps = min(MAX_REPS, round(len(index) / _MIN_ADJUSTED_PVALUE))
    test_settings = replace(settings, workers=test_workers, progress=False)
    task = _MemberTask(encode_member, describe_member, test_settings, max_reps, is_r_syntax())
    seeds = np.random.default_rng(settings.seed).integers(2**62, size=len(index)).tolist()
    results = []
    with (
        open_progress_bar(settings.progress, len(index), f" {noun}s") as update_progress,
        open_backend_pool(task, pool_workers) as (run_tasks, _),
    ):
        for result in run_tasks(list(zip(members, seeds, strict=True))):
            results.append(result)
            update_progress(1)

    table = pd.DataFrame(results, index)
    if table.residual_fraction.isna().all():
        del table["residual_fraction"]
    is_tested = table.pvalue.notna().to_numpy()
    if not is_tested.any():
        raise DataError(
            f"No {noun} could be tested. For {format_value(index[0])}: {results[0].reason}"
        )
    adjust, adjusted_pvalues = _CORRECTIONS[adjusted_column], np.full(len(index), np.nan)
    adjusted_pvalues[is_tested] = adjust(table.pvalue[is_tested])
    table.insert(2, adjusted_column, adjusted_pvalues)
    effects = pd.DataFrame(table.pop("effects").tolist(), index).fillna(_UNTESTED_EFFECTS)
    table = pd.concat([table.iloc[:, :3], effects, table.iloc[:, 3:]], axis=1)

    messages, min_pvalues = list(warning_messages), table.pop("min_pvalue")[is_tested]
    min_adjusted_pvalue = adjust(min_pvalues).min()
    if min_pvalues.min() <= 0.05 < min_adjusted_pvalue:  # Above 0.05, each test warns itself.
        messages.append(
            f"The design has so few distinct permutations that the minimum attainable "
            f"{adjusted_column} among {len(min_pvalues):,} {noun}s is {min_adjusted_pvalue:.3g}. "
            f"Use more rows, or fewer {noun}s."
        )
    messages = list(dict.fromkeys(chain(messages, *table.pop("warning_messages"))))
    if len(messages) > _MAX_WARNINGS:
        messages[_MAX_WARNINGS:] = [f"{len(messages) - _MAX_WARNINGS:,} more warnings are omitted."]
    if not is_tested.all():
        untested = join_truncated(map(format_value, index[~is_tested]))
        messages.append(f"Some {noun}s could not be tested: {untested}. See the reason column.")
    emit_warnings(messages)
    table.attrs["seed"] = settings.seed
    return table
