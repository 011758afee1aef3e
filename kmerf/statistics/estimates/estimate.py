"""An estimate with its standard error, and its confidence interval."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kmerf.support.arrays import Float64Array


class Estimate(NamedTuple):
    """The fields are columns of a table. `estimand` says what is estimated, or why nothing is.

    The estimate is the largest of `contrast_count` contrasts, for all of which its interval holds.
    """

    estimand: str
    estimate: float = math.nan
    std_error: float = math.nan
    estimate_df: float = math.nan
    contrast_count: int = 1


def make_missing_estimate(reason: str) -> Estimate:
    """Return an estimate without a value."""
    return Estimate(f"none: {reason}")


def compute_confidence_bounds(
    estimate: ArrayLike,
    std_error: ArrayLike,
    estimate_df: ArrayLike,
    contrast_count: ArrayLike = 1,
    alpha: float = 0.05,
) -> tuple[Float64Array, Float64Array]:
    """Return Student's t intervals, with Bonferroni's correction for `contrast_count`."""
    from scipy.special import stdtrit

    margin = -stdtrit(estimate_df, alpha / 2 / np.asarray(contrast_count)) * np.asarray(std_error)
    return np.subtract(estimate, margin), np.add(estimate, margin)


def tabulate_estimates(estimates: list[Estimate]) -> pd.DataFrame:
    """Return a row for each estimate, with its 95% interval."""
    table = pd.DataFrame(estimates)
    lower, upper = compute_confidence_bounds(*table.iloc[:, 1:].to_numpy(float).T)
    table = table.assign(conf_low=lower, conf_high=upper)
    names = ["estimate", "conf_low", "conf_high", "estimand", "std_error", "estimate_df"]
    return table[names + ["contrast_count"] * bool(table.contrast_count.max() > 1)]
