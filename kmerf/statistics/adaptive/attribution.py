"""Attribute the adaptive statistic to a model, to columns of x and to a component of y."""

from typing import Literal, NamedTuple

import numpy as np

from kmerf.statistics.adaptive import alternatives, column_pairs
from kmerf.statistics.adaptive.bayes_factors import log_sum_exp
from kmerf.statistics.adaptive.components import DISPERSION_COMPONENT, MEAN_COMPONENT
from kmerf.statistics.adaptive.cross_products import ResampleBatch
from kmerf.statistics.adaptive.effects import (
    EffectDescriber,
    decompose_bayes_factors,
    select_dominant_component,
)

MAX_LISTED_COLUMNS = 3
MODIFICATION = "modification"
# A column is listed if its log Bayes factor exceeds the log of the column count by this margin.
_LISTING_MARGIN = 2.0


class Attribution(NamedTuple):
    """What one alternative model detects in the observed data.

    `scope` is "only" if `columns` carry the signal, "leading" if they are the strongest of many,
    and "all" if they are all of x. `component` is None if the model does not identify one.
    """

    model: str
    columns: tuple[str, ...] = ()
    scope: Literal["only", "leading", "all"] = "all"
    component: str | None = None


def compute_attribution(models: alternatives.AlternativeModels, model: str) -> Attribution:
    """Return the columns and the response component that dominate `model`'s Bayes factor."""
    x, y, observed = models.x, models.units.y, models.units.observed_batch
    if model in (alternatives.SINGLE_COLUMN_MODEL, alternatives.DENSE_LINEAR_MODEL):
        return _attribute_to_columns(models, model, observed)
    block = {
        alternatives.ROW_SUMMARY_MODEL: models.summaries,
        alternatives.RADIUS_MODEL: models.radius,
        alternatives.SINGLE_PAIR_MODEL: models.pairs,
    }.get(model)
    if block is None:
        return Attribution(model)
    best, component = decompose_bayes_factors(block, observed, y).find_strongest()
    if model == alternatives.SINGLE_PAIR_MODEL:
        pair = tuple(x.names[x.column_indices[side[best]]] for side in column_pairs.list_pairs(x))
        return Attribution(model, pair, "only", None if y.is_categorical else component)
    if model == alternatives.RADIUS_MODEL and y.is_categorical and component == MEAN_COMPONENT:
        component = DISPERSION_COMPONENT
    return Attribution(model, tuple(x.names[models.columns.columns]), "all", component)


def _attribute_to_columns(
    models: alternatives.AlternativeModels, model: str, observed: ResampleBatch
) -> Attribution:
    scores = models.columns(observed)[0][0]
    order, names = np.argsort(-scores, kind="stable"), models.x.names[models.columns.columns]
    count = int((scores > np.log(len(scores)) + _LISTING_MARGIN).sum())
    describer = EffectDescriber(models.columns, models.x, models.units.y, observed)
    factors = describer.factors
    leading, component = tuple(names[order[: min(count, MAX_LISTED_COLUMNS)]]), MEAN_COMPONENT
    if model == alternatives.SINGLE_COLUMN_MODEL:
        best, others = scores[order[0]], scores[order[1:]]
        # A weak column also qualifies if it outweighs all the others together.
        if (
            count == 1
            or not len(others)
            or (best > log_sum_exp(others, axis=0) and others[0] < _LISTING_MARGIN)
        ):
            is_modified = models.columns.columns[order[0]] in describer.modified_columns
            component = MODIFICATION if is_modified else factors.find_strongest()[1]
            return Attribution(model, (names[order[0]],), "only", component)
        # Each feature is non-null with probability 1/2, so null features contribute little.
        totals = ((np.logaddexp(values, 0) - np.log(2)).sum() for values in factors)
        component = select_dominant_component(*totals)
        if 1 < count <= MAX_LISTED_COLUMNS:
            return Attribution(model, leading, "only", component)
    if len(names) > MAX_LISTED_COLUMNS and leading:
        return Attribution(model, leading, "leading", component)
    return Attribution(model, tuple(names), "all", component)
