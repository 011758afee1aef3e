"""The columns that describe the effect in each row of a table of terms, pairs or responses."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import NamedTuple

import numpy as np

from kmerf.adjustment.dataset import TooManyCovariatesError
from kmerf.adjustment.fitting import NuisanceFit
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.ksample.dataset import KSampleDataset
from kmerf.inputs.term_dataset import TermDataset
from kmerf.procedure.dispatch import HypothesisTest
from kmerf.procedure.sign_flip_test import SignFlipTest
from kmerf.statistics.adaptive.alternatives import AlternativeModels
from kmerf.statistics.adaptive.response_units import ResponseUnits
from kmerf.statistics.estimates.effect_label import describe_strongest_column, is_untestable
from kmerf.statistics.estimates.estimate import Estimate, make_missing_estimate, tabulate_estimates
from kmerf.statistics.estimates.members import estimate_pair, estimate_term
from kmerf.statistics.estimates.partial_rsquared import PartialFit
from kmerf.statistics.estimates.variable import Variable, decode_variable

# A row with a larger p-value gets no `effect` label.
_MAX_DESCRIBED_PVALUE = 0.05

type _MemberEstimator = Callable[
    [EncodedDataset, NuisanceFit | None, str], tuple[PartialFit, Estimate]
]


class FinishedTest(NamedTuple):
    """A member's `test` of the user's `dataset`, its p-value, and the `adjustment` option."""

    dataset: EncodedDataset
    test: HypothesisTest
    pvalue: float
    adjustment: str


def describe_forest(member: object, finished: FinishedTest) -> dict[str, object]:
    """Return the column of a response: the out-of-bag R-squared, if the test has a forest."""
    forest = finished.test.forest
    return {"rsquared": forest.fit.rsquared if forest else np.nan}


class TermEffects:
    """A picklable callable that returns the columns of a term."""

    def __init__(self, dataset: TermDataset) -> None:
        raw = dataset.raw_dataset
        x, source, formula = raw.x, raw.x_table, raw.formula_interactions
        columns = {term: [indices] for term, indices in dataset.columns.items()}
        if formula:
            positions = x.names.get_indexer_for(formula.variables.names)
            columns |= {
                label: [positions[list(variable)].tolist() for variable in term]
                for label, term in formula.terms.items()
            }
        self._factors = {
            term: [decode_variable(x, source, column) for [column] in variables]
            for term, variables in columns.items()
            if all(len(variable) == 1 for variable in variables)
        }
        is_one_column = len(dataset.y.names) == 1
        self._y = decode_variable(dataset.y, dataset.y_table, 0) if is_one_column else None

    def __call__(self, term: Hashable, finished: FinishedTest) -> dict[str, object]:
        """Return the term's partial R-squared, effect and estimate."""
        estimator = partial(estimate_term, factors=self._factors.get(term, []), y=self._y)
        return _describe_member(finished, estimator, should_name_y=True)


class PairEffects:
    """A picklable callable that returns the columns of a pair of groups."""

    def __init__(self, samples: KSampleDataset) -> None:
        raw = samples.raw_dataset
        self._groups, self._names = samples.groups, list(map(str, samples.group_names))
        self._is_response = raw.sample_side == "x"
        table, source = (samples.y, None) if self._is_response else (raw.x, raw.x_table)
        columns = np.flatnonzero(table.compute_missing_mask().sum(axis=0) < len(samples.groups))
        self._column = decode_variable(table, source, columns[0]) if len(columns) == 1 else None

    def __call__(self, pair: tuple[int, int], finished: FinishedTest) -> dict[str, object]:
        """Return the pair's partial R-squared, effect and estimate, second group against first."""
        levels = tuple(self._names[group] for group in pair)
        samples = Variable("group", 1.0 * (self._groups == pair[1]), levels)
        estimator = partial(estimate_pair, samples=samples, column=self._column)
        if self._is_response:
            estimator = partial(estimate_term, factors=[samples], y=self._column)
        return _describe_member(finished, estimator, should_name_y=False)


def _describe_member(
    finished: FinishedTest, estimate_member: _MemberEstimator, should_name_y: bool
) -> dict[str, object]:
    dataset, test, _, adjustment = finished
    fit = test.design.fit if isinstance(test, SignFlipTest) else None
    try:
        partial_fit, estimate = estimate_member(test.dataset if fit else dataset, fit, adjustment)
    except TooManyCovariatesError as error:  # Their cells can be permuted, but not fitted.
        partial_fit, estimate = PartialFit(), make_missing_estimate(str(error))
    [estimate_columns] = tabulate_estimates([estimate]).to_dict("records")
    effect = _describe_effect(finished, should_name_y)
    return partial_fit._asdict() | {"effect": effect} | estimate_columns


def _describe_effect(finished: FinishedTest, should_name_y: bool) -> str:
    dataset, test, pvalue, _ = finished
    if isinstance(test, SignFlipTest) and is_untestable(test.design.residual_fraction, pvalue):
        return "not testable"
    if pvalue > _MAX_DESCRIBED_PVALUE:
        return ""
    if dataset.interactions:
        return "interact"
    if test.models:
        models = test.models
    elif isinstance(test, SignFlipTest):
        models = AlternativeModels(test.design.fit.dataset.predictors, test.design.units)
    else:
        units = ResponseUnits(test.context.split.full_design, test.dataset.response)
        models = AlternativeModels(test.dataset.predictors, units)
    return describe_strongest_column(models, should_name_y)
