"""The direction or shape of the effect that a test found."""

import re
from dataclasses import replace

import numpy as np

from kmerf.statistics.adaptive.alternatives import AlternativeModels
from kmerf.statistics.adaptive.effects import EffectDescriber
from kmerf.support.messages import truncate_name

# Above this p-value, importances and attributions are consistent with the null hypothesis.
MAX_SUGGESTIVE_PVALUE = 0.1
# Below this fraction of the variance of x, a large p-value says nothing about an effect.
_MIN_TESTABLE_FRACTION = 0.05
_CODE = re.compile(r"[-\d.]+|true|false|yes|no", re.IGNORECASE)


def is_untestable(residual_fraction: float | None, pvalue: float) -> bool:
    """Return True if the p-value is large and the covariates leave almost none of x."""
    is_determined = residual_fraction is not None and residual_fraction < _MIN_TESTABLE_FRACTION
    return is_determined and pvalue > MAX_SUGGESTIVE_PVALUE


def describe_strongest_column(models: AlternativeModels, should_name_y: bool) -> str:
    """Return the `effect` of x's one column, or that of its strongest column with its name.

    With `should_name_y`, a class whose label is only a code follows the name of y.
    """
    observed, columns = models.units.observed_batch, models.columns.columns
    scores = models.columns(observed)[0][0]
    if len(scores) > 1 and scores.max() < np.log(len(scores)):
        return "columns act together"
    column = int(columns[scores.argmax()])
    y = models.units.y
    if should_name_y and y.is_categorical and all(_CODE.fullmatch(name) for name in y.names):
        y = replace(y, names=tuple(f"{truncate_name(y.name)} = {name}" for name in y.names))
    describer = EffectDescriber(models.columns, models.x, y, observed)
    prefix = f"{truncate_name(models.x.names[column])}: " * (len(scores) > 1)
    return prefix + describer.describe_column(column)
