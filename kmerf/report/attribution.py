"""The sentence that reports which alternative the adaptive test's evidence favors."""

import pandas as pd

from kmerf.adjustment.transforms import has_three_values
from kmerf.inputs.encoding.columns import to_dense
from kmerf.inputs.encoding.response import Response
from kmerf.statistics.adaptive.alternatives import (
    DENSE_PAIR_MODEL,
    NEIGHBOR_MODEL,
    SINGLE_PAIR_MODEL,
    AlternativeModels,
)
from kmerf.statistics.adaptive.attribution import (
    MAX_LISTED_COLUMNS,
    MODIFICATION,
    Attribution,
    compute_attribution,
)
from kmerf.statistics.adaptive.components import DISPERSION_COMPONENT, MEAN_COMPONENT
from kmerf.statistics.adaptive.statistic import FOREST_MODEL
from kmerf.support.messages import join_names, truncate_name

_COMPONENT_NAMES = {MEAN_COMPONENT: "mean (location)", DISPERSION_COMPONENT: "spread (dispersion)"}
# These models detect any pattern, so their weight does not say which one there is.
_GENERIC_MODELS = {FOREST_MODEL: "the forest", NEIGHBOR_MODEL: "neighbouring rows"}
# Another model describes the pattern if its own log Bayes factor is at least this.
_MIN_LOG_BAYES_FACTOR = 3.0


def describe_evidence(models: AlternativeModels, views: pd.Series, y: Response) -> str:
    """Return `Account.evidence`, from the posterior weights of the models."""
    leader, prefix = str(views.idxmax()), ""
    extent = "mostly" if views.max() > 0.5 else "divided, with the largest part"
    if leader in _GENERIC_MODELS:
        scores = pd.Series(models(models.units.observed_batch.resamples)[0], models.names)
        scores = scores.drop(NEIGHBOR_MODEL, errors="ignore")
        if scores.max() < _MIN_LOG_BAYES_FACTOR:
            return f"{extent} in {_describe_generic_pattern(models)}"
        if len(models.columns.columns) > 1:
            prefix, extent = f"{extent} in {_GENERIC_MODELS[leader]}; otherwise ", "strongest"
        leader = str(scores.idxmax())
    attribution = compute_attribution(models, leader)
    source = f"{prefix}{extent} in {_format_source(attribution)}"
    return _add_component(source, attribution, y, models.y.is_hazard)


def _describe_generic_pattern(models: AlternativeModels) -> str:
    x, columns = models.x, models.columns.columns
    if len(columns) > 1:
        return "a pattern that no slope, curve or pair of columns describes"
    name = truncate_name(x.names[columns[0]])
    if x.is_categorical[columns[0]] or not has_three_values(to_dense(x.matrix)).any():
        return f"one column ({name}): a difference between its levels"
    return f"one column ({name}): a pattern that no slope or smooth curve describes"


def _add_component(source: str, attribution: Attribution, y: Response, is_hazard: bool) -> str:
    if attribution.component is None:
        return source
    if attribution.component == MODIFICATION:
        return f"{source}: an effect that varies with the strata or covariates"
    if is_hazard:
        return f"{source}: a change in the hazard"
    component = _COMPONENT_NAMES.get(attribution.component, attribution.component)
    if y.is_categorical:
        return f"{source}: a difference in {component} between the groups"
    return f"{source}: a change in the {component} of {y.name}"


def _format_source(attribution: Attribution) -> str:
    model, columns = attribution.model, list(attribution.columns)
    if model == DENSE_PAIR_MODEL:
        return "many pairs of columns that interact"
    if len(columns) > MAX_LISTED_COLUMNS:
        return "many columns together"
    names = join_names(columns)
    if model == SINGLE_PAIR_MODEL:
        return f"a pair of columns that interact ({names})"
    if attribution.scope == "all":
        return f"{names} together"
    if attribution.scope == "leading":
        return f"many columns (above all {names})"
    if len(columns) == 1:
        return f"one column ({truncate_name(columns[0])})"
    return f"a few columns ({names})"
