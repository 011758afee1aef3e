"""Validation of a significance level against the minimum attainable p-value."""

import math
from typing import Any

from kmerf.inputs.validation import is_number
from kmerf.support.messages import format_value


def validate_alpha(name: str, alpha: Any, reps: int | None = None, test_count: int = 1) -> float:
    """Return `alpha`, if a Bonferroni correction of `test_count` tests can fall below it."""
    if not (is_number(alpha) and 0 < alpha < 1):
        raise ValueError(f"{name} must be a number between 0 and 1, not {format_value(alpha)}.")
    if reps is not None and (min_pvalue := test_count / (reps + 1)) >= alpha:
        min_reps = math.ceil(test_count / alpha)
        raise ValueError(
            f"{name}={alpha:g} must exceed the minimum attainable p-value, which is "
            f"{min_pvalue:.3g} with reps={reps}. Pass at least reps={min_reps}."
        )
    return float(alpha)
