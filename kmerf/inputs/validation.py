"""Validation of the scalar arguments that the public functions share."""

import numbers
import secrets
from typing import Any

import numpy as np
from joblib.parallel import get_active_backend

from kmerf.support.messages import format_value, is_r_syntax, join_truncated, translate_syntax

RandomState = int | np.random.Generator | np.random.RandomState | None


def is_number(value: object) -> bool:
    """Return True for a real number that is not a boolean."""
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def validate_integer(name: str, value: Any, minimum: int = 1) -> int:
    """Return `value` as an int, if it is a whole number of at least `minimum`."""
    if not (is_number(value) and float(value).is_integer() and value >= minimum):
        raise ValueError(
            f"{name} must be a whole number of at least {minimum}, not {format_value(value)}."
        )
    return int(value)


def validate_bool(name: str, value: object) -> bool:
    """Return `value` if it is a boolean. The text "False" would otherwise count as true."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(
            f"{name} must be {format_value(True)} or {format_value(False)}, not "
            f"{format_value(value)}."
        )
    return bool(value)


def validate_choice[Value](name: str, value: Value, *choices: object) -> Value:
    """Return `value` if it is one of `choices`."""
    if not (np.isscalar(value) and value in choices):
        options = join_truncated(map(format_value, choices), len(choices), "or")
        raise ValueError(f"{name} must be {options}, not {format_value(value)}.")
    return value


def resolve_worker_count(workers: Any) -> int:
    """Return `workers`, which counts back from all cores if negative, as in joblib."""
    if not (is_number(workers) and float(workers).is_integer() and workers != 0):
        raise ValueError(
            "workers must be a positive whole number, or -1 for all cores, not "
            f"{format_value(workers)}."
        )
    configured = get_active_backend()[1] if workers == -1 else None
    return int(configured or workers)


def resolve_seed(random_state: RandomState) -> int:
    """Return the integer seed that reproduces a run. A generated seed fits R's integers."""
    if random_state is None:
        return secrets.randbits(31)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if not (is_number(random_state) or is_r_syntax()):
        raise TypeError(
            "random_state must be an integer, a NumPy Generator or RandomState, or None, "
            f"not {format_value(random_state)}."
        )
    return validate_integer(translate_syntax("random_state"), random_state, minimum=0)
