"""Warning and error types, and message formatting in Python or R syntax."""

import inspect
import json
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

_IS_R_SYNTAX = ContextVar("is_r_syntax", default=False)

_R_TRANSLATIONS = {
    "random_state": "seed",
    "True": "TRUE",
    "False": "FALSE",
    "None": "NULL",
    "NaN": "NA",
    '.astype("category")': "factor()",
    ".astype(float)": "as.double()",
    "pandas.to_numeric": "as.numeric()",
    "pandas.to_datetime": "as.Date()",
    "read_csv's decimal=, thousands= or na_values=": "read.csv()'s dec or na.strings",
    "read_csv's sep= and skiprows=": "read.csv()'s sep and skip",
    "ksample_test": "kmerf_ksample()",
    "feature_test": "kmerf_features()",
    "screen": "kmerf_screen()",
    "independence_test": "kmerf_test()",
    "term_test": "kmerf_terms()",
    "pairwise_test": "kmerf_pairwise()",
    "event=": "Surv(time, event)",
}


class KMERFWarning(UserWarning):
    """Something in the data changes how a result should be read.

    Examples
    --------
    >>> import warnings, kmerf
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", kmerf.KMERFWarning)
    ...     result = kmerf.independence_test([1, 2, 3, 4, None], [2, 1, 4, 3, 5])
    >>> result.nobs
    4
    """


class DataError(ValueError):
    """The data cannot be tested. The message states the cause and the remedy."""


class DeterminedVariableError(DataError):
    """x or y is a function of what it is adjusted for."""


class DataTypeError(DataError, TypeError):
    """The data is of a type that cannot be tested."""


@contextmanager
def use_r_syntax(enabled: bool = True) -> Iterator[None]:
    """Format the messages created in this block in R syntax."""
    token = _IS_R_SYNTAX.set(enabled)
    try:
        yield
    finally:
        _IS_R_SYNTAX.reset(token)


def is_r_syntax() -> bool:
    """Return True if messages are formatted for R."""
    return _IS_R_SYNTAX.get()


def translate_syntax(python_text: str) -> str:
    """Return a Python name or phrase in the caller's language."""
    return _R_TRANSLATIONS[python_text] if is_r_syntax() else python_text


def format_value(value: object) -> str:
    """Format a column name or a value as a literal in the caller's language."""
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)  # Quoted, with control characters visible.
    return translate_syntax(str(value)) if value is None or isinstance(value, bool) else str(value)


def format_column_label(argument_name: str, name: object) -> str:
    """Return a label for a column of `argument_name`, to begin a sentence."""
    is_argument = isinstance(name, str) and name == argument_name
    return argument_name if is_argument else f"Column {format_value(name)} of {argument_name}"


def join_truncated(items: Iterable[str], max_items: int = 5, conjunction: str = "") -> str:
    """Join up to `max_items` items and count the rest. `conjunction` replaces the last comma."""
    items = list(items)
    if len(items) > max_items:
        items[max_items:], conjunction = [f"{len(items) - max_items:,} more"], conjunction or "and"
    if conjunction and len(items) > 1:
        return f"{', '.join(items[:-1])} {conjunction} {items[-1]}"
    return ", ".join(items)


def truncate_name(name: object, width: int = 36) -> str:
    """Truncate a name in the middle, since long names tend to differ at an end."""
    text = " ".join(str(name).splitlines())
    return text if len(text) <= width else f"{text[: width // 2]}\u2026{text[1 - width // 2 :]}"


def join_names(names: Sequence[object], conjunction: str = "and", max_items: int = 4) -> str:
    """Join column names into a phrase that fits on a line."""
    if len(names) > max_items:
        max_items = 2 if any(len(str(name)) > 16 for name in names[:max_items]) else max_items
        names = [*names[: max_items - 1], f"{len(names) - max_items + 1:,} other columns"]
    return join_truncated(map(truncate_name, names), max_items, conjunction)


def emit_warnings(warning_messages: Iterable[str]) -> None:
    """Emit each message as a `KMERFWarning`, attributed to the first frame outside kmerf."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("kmerf."):
        frame, level = frame.f_back, level + 1
    for warning_message in warning_messages:
        warnings.warn(warning_message, KMERFWarning, stacklevel=level)
