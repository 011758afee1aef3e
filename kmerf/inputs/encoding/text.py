"""Classification of text: labels, numbers or dates in a column, and identifiers' names."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kmerf.support.arrays import Int64Array
from kmerf.support.messages import DataError, format_value, join_truncated, translate_syntax

ISO_DATE = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_OTHER_DATE = (
    r"(\d{4}([./-])\d\d?\2\d\d?|\d\d?([./-])\d\d?\3\d{4}|\d\d?([/-])\d\d?\4\d\d|\d\d\.\d\d\.\d\d"
    rf"|\d\d?[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})"
    r"([ T,].*)?|\d\d?:\d\d(:\d\d)?( ?[ap]m)?"
)
_SIGNS = r"[-+\u2212\u2013<>=~'\"($€£¥\s]*"
_GROUPED_DIGITS = r"\d{1,3}([.,'\u2019\s]\d{3})+|\d\d?(,\d\d)+,\d{3}"
_FORMATTED_NUMBER = (
    rf"{_SIGNS}(?=[.,]?\d)({_GROUPED_DIGITS}|\d*)([.,]\d*)?(e[-+]?\d+)?[-%)\"$€£¥*\s]*"
)
_FRACTION = r"[-+]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?"
_NUMBER_AND_UNIT = rf"{_SIGNS}\d[\d.,]*\s*([^\d\s.,]\D{{0,7}})"
# After `_normalize_label`. "NA" and "none" are excluded, since they are often real labels.
_MISSING_WORD = re.compile(
    r"#?n/a|n\.a|nan|null|<na>|\(?(missing(:.*|data|value)?|unknown|unspecified|blank)\)?|-*|\u2013"
    r"|\u2014|\?+|\.|no_?data|not[_-]?(provided|applicable|available|collected|reported|recorded"
    r"|specified|stated|known|given)"
)
# Spaces, invisible characters, markup, and punctuation after a word.
_IGNORED_CHARACTERS = (
    r"\x1b\[[\d;]*m|</?(?!na>)[a-z]+ ?/?>|\*\*|[\s\x00-\x1f\u200b-\u200f\ufeff]|(?<=\w)[.,;:]\s*$"
)
_FEW_LEVELS = 10

_UNITS = (
    "patient|pat|pt|subject|subj|usubj|participant|respondent|person|individual|animal|sample"
    "|specimen|case|record|row|obs|observation|entry|serial|study|s|sl|sr"
)
# The names that pandas, polars, Arrow, Spark, readr and R give to saved row labels.
_SAVED_INDEX_NAME = re.compile(
    r"|None|nan|Unnamed: \d+(\.\d+)?|\.\.\.\d+|__index_level_0__|row[._]?names?"
)
_DEFAULT_FIRST_NAME = re.compile(r"X(\.\d+)?|[XV]1|_c0|column_1|level_0|rn")
# These two match the output of `_split_words`.
_ID_NAME = re.compile(rf"(.* )?(id|identifier|uid|mrn|seqn|({_UNITS}|[cep]|user|customer)id)")
_NUMBER_NAME = re.compile(
    rf"(({_UNITS}) ?)?(#|no|nr|num|number|code|index|idx)|(?=...)({_UNITS})|id .*"
)


def is_identifier_name(name: object) -> bool:
    """Return True for a column name that only an identifier has."""
    return bool(_SAVED_INDEX_NAME.fullmatch(str(name)) or _ID_NAME.fullmatch(_split_words(name)))


def is_row_number_name(name: object) -> bool:
    """Return True for a column name that row numbers often have, but a measurement may too."""
    return bool(
        _DEFAULT_FIRST_NAME.fullmatch(str(name)) or _NUMBER_NAME.fullmatch(_split_words(name))
    )


def _split_words(name: object) -> str:
    """Return a name's words in lower case, or none if it is numbered, as "sample1" is."""
    if (text := str(name))[-1:].isdigit():
        return ""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#", text)).lower()


def has_too_many_levels(level_count: int, value_count: int) -> bool:
    """Return True if labels are too nearly unique for a tree to learn from them."""
    return level_count == value_count > 2 or level_count > max(_FEW_LEVELS, value_count / 2)


def has_fractional_numbers(texts: list[str]) -> bool:
    """Return True if most labels are fractional numbers, as measurements are and IDs are not."""
    return 2 * sum(bool(re.fullmatch(_FRACTION, text.strip())) for text in texts) > len(texts)


def _normalize_label(text: str) -> str:
    return re.sub(
        _IGNORED_CHARACTERS, "", unicodedata.normalize("NFKC", html.unescape(text)).casefold()
    )


def _is_majority(matches: ArrayLike, counts: Int64Array) -> bool:
    return bool(counts[np.asarray(matches, bool)].sum() > counts.sum() / 2)


def parse_levels(
    texts: list[str],
    counts: Int64Array,
    label: str,
    is_response: bool,
    warning_messages: list[str],
) -> pd.Series | None:
    """Return the numbers or dates that distinct `texts` spell, or None if they are labels.

    Raises if most of them look like numbers or dates, but their format is ambiguous.
    """
    has_digit = [bool(re.search(r"\d", text)) for text in texts]
    if any(has_digit):  # However many values say "not provided", the others may be numbers.
        pairs = zip(texts, has_digit, strict=True)
        counts = counts * [
            digit or not _MISSING_WORD.fullmatch(_normalize_label(t)) for t, digit in pairs
        ]
    if not _is_majority(has_digit, counts):
        return None
    levels = pd.Series(texts, dtype=object)
    text = levels.str.strip()
    category_hint = f"""If they are labels, use {translate_syntax('.astype("category")')}."""
    numbers = pd.to_numeric(text, errors="coerce")
    is_number = numbers.notna()
    if is_number.all():
        if is_response and len(levels) <= _FEW_LEVELS and text.str.isdigit().all():
            return None
        warning_messages.append(
            f"{label} holds numbers as text, such as {format_value(levels[0])}, and was read as "
            "numbers. " + category_hint
        )
        return numbers
    is_iso = text.str.fullmatch(ISO_DATE)
    dates = pd.to_datetime(text.where(is_iso), format="ISO8601", utc=True, errors="coerce")
    if dates.notna().all():
        return dates
    if _is_majority(is_iso | text.str.fullmatch(_OTHER_DATE, flags=re.IGNORECASE), counts):
        raise DataError(
            f"{label} holds dates or times as text, such as "
            f"{format_value(levels[dates.isna()].iloc[0])}. Convert it with "
            f"{translate_syntax('pandas.to_datetime')} and their format. {category_hint}"
        )
    is_formatted = text.str.fullmatch(_FORMATTED_NUMBER, flags=re.IGNORECASE)
    units = text.str.extract(f"^{_NUMBER_AND_UNIT}$")[0]
    has_unit = units.notna() & (units.nunique() == 1 and len(levels) > _FEW_LEVELS)
    if _is_majority(is_number | is_formatted | has_unit, counts):
        reader = translate_syntax("read_csv's decimal=, thousands= or na_values=")
        raise DataError(
            f"{label} looks numeric but holds text, such as "
            f"{format_value(levels[~is_number].iloc[0])}. Read it again with {reader}, or clean it "
            f"for {translate_syntax('pandas.to_numeric')}. " + category_hint
        )
    return None


def check_ambiguous_labels(texts: list[str], label: str) -> Iterator[str]:
    """Yield warnings about labels that may be variant spellings or missing values."""
    normalized = {text: _normalize_label(text) for text in texts}
    counts = Counter(normalized.values())
    if variants := [text for text in texts if counts[normalized[text]] > 1]:
        variants.sort(key=normalized.__getitem__)
        yield (
            f"{label} has labels that differ only by case, spaces or punctuation: "
            f"{join_truncated(map(format_value, variants), 8)}. They count as different; if they "
            "are the same, make them match."
        )
    markers = [text for text in normalized if _MISSING_WORD.fullmatch(normalized[text])]
    if markers and "+" not in counts:  # Beside a plus, a dash is a minus.
        yield (
            f"{label} has the label {join_truncated(map(format_value, markers))}, which counts as "
            f"a category. If it marks a missing value, replace it with {translate_syntax('NaN')}."
        )
