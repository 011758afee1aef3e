"""Choose the null distribution: permutation wherever it is exact, and sign flips elsewhere."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from kmerf.adjustment.fitting import NuisanceFit
from kmerf.adjustment.series import is_time_series
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.procedure.interaction_test import InteractionTest
from kmerf.procedure.planning import prepare_test
from kmerf.procedure.run import PermutationTest, estimate_tree_count
from kmerf.procedure.settings import Settings
from kmerf.procedure.sign_flip_test import ConditionalTest, SignFlipDesign, SignFlipTest
from kmerf.resampling.exchangeability import find_permutation_strata
from kmerf.support.messages import DataError, translate_syntax
from kmerf.support.parallel import open_progress_bar

type HypothesisTest = PermutationTest | SignFlipTest


def stratify_for_permutation(dataset: EncodedDataset) -> EncodedDataset | None:
    """Return the dataset with its covariates as strata, or None if it cannot be permuted."""
    is_censored = dataset.events is not None and not dataset.events.all()
    is_censored |= dataset.entries is not None
    if is_censored or dataset.interactions or dataset.block_length or is_time_series(dataset):
        return None
    if (strata := find_permutation_strata(dataset)) is None:
        return None
    dataset = replace(dataset, covariates=None, events=None)
    return dataset if np.array_equal(strata, dataset.strata) else dataset.restratify(strata)


def reject_formula_interactions(dataset: EncodedDataset) -> None:
    """Raise if the formula has only interactions, for the functions that describe columns."""
    if dataset.interactions:
        raise DataError(
            f"This function describes columns of x, but the formula has only the interaction "
            f"{next(iter(dataset.interactions.tested))}. Test it with "
            f"{translate_syntax('independence_test')}, or move a variable before the bar."
        )


def adjust_dataset(
    dataset: EncodedDataset, settings: Settings
) -> tuple[EncodedDataset, NuisanceFit | None]:
    """Return the rows that a test uses, and its nuisance fit if it has one."""
    reject_formula_interactions(dataset)
    if stratified := stratify_for_permutation(dataset):
        return stratified, None
    design = SignFlipDesign(dataset, settings)
    return design.dataset, design.fit


def _resolve_adaptive(dataset: EncodedDataset, settings: Settings, is_exact: bool) -> Settings:
    """Default to the adaptive test wherever there is no published test to reproduce."""
    if settings.adaptive is not None:
        return settings
    conditions = dataset.covariates, dataset.times, dataset.events
    return replace(settings, adaptive=not is_exact or any(c is not None for c in conditions))


@contextmanager
def open_test(dataset: EncodedDataset, settings: Settings) -> Iterator[HypothesisTest]:
    """Yield the test with its observed forest grown, under a progress bar."""
    if dataset.interactions:
        yield InteractionTest(SignFlipDesign(dataset, settings), settings)
        return
    stratified = stratify_for_permutation(dataset)
    settings = _resolve_adaptive(dataset, settings, stratified is not None)
    if stratified is None:
        design = SignFlipDesign(dataset, settings)
        with open_progress_bar(
            settings.progress, settings.residual_forest.ntrees, " trees"
        ) as update:
            yield ConditionalTest(design, settings, update)
        return
    stratified, split = prepare_test(stratified, settings)
    tree_count = estimate_tree_count(split, settings)
    with open_progress_bar(settings.progress, tree_count, " trees") as update:
        yield PermutationTest(stratified, split, settings, update)
