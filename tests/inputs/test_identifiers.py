"""Removal of identifier columns."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import run_small_test
from input_helpers import FAST, encode, expect_warning, get_tested_names

import kmerf

ROW_NUMBERS = {
    "in order": np.arange(1, 61),
    "reversed": np.arange(60)[::-1],
    "sorted by group": np.r_[0:60:2, 1:60:2],
    "filtered": np.cumsum(1 + np.arange(60) % 3),
    "with a missing value": np.r_[np.nan, 1:60],
}


@pytest.mark.parametrize("values", ROW_NUMBERS.values(), ids=ROW_NUMBERS)
def test_row_numbers_under_identifier_names_are_dropped(frame, y, values):
    names = ["X", "V1", "", "...1", "Unnamed: 0.1", "index", "PatientID", "subject_id", "ID"]
    for name in [*names, "subjid", "Sample No.", "rownames", "participant", "#"]:
        dataset = encode(frame.assign(**{name: values}), y)
        assert (get_tested_names(dataset), len(dataset.row_indices)) == (list("abcd"), 60), name
        assert "name it in a formula" in dataset.warning_messages[0]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, np.arange(60)) for name in ("day", "x", "uric_acid", "sample1", "ID_17", "n")),
        ("site_id", np.arange(60) % 6),
        ("X", np.arange(60) % 10),
        ("X", 10 * np.arange(60)),
        ("V1", np.arange(60) ** 2 % 499),
        ("index", np.linspace(0, 1, 60)),
    ],
)
def test_measurements_that_resemble_identifiers_stay(frame, y, name, values):
    dataset = encode(frame.assign(**{name: values}), y)
    assert (get_tested_names(dataset)[-1], dataset.warning_messages) == (name, ())


def test_row_numbers_are_dropped_from_y_but_not_as_a_sole_column(frame, y):
    saved = pl.read_csv(io.StringIO(frame.to_csv()))
    assert encode(y, saved).response.targets.shape == (60, 4)
    assert get_tested_names(encode(pd.DataFrame({"X": np.arange(60)}), y)) == ["X"]


def test_text_ids_and_saved_index_are_dropped(frame, y):
    ids = [f"S{row}" if row > 5 else None for row in range(60)]
    with expect_warning('"id" of x looks like an ID'):
        assert tuple(run_small_test(frame.assign(id=ids), y)) == tuple(run_small_test(frame, y))
    saved = pd.read_csv(io.StringIO(frame.to_csv()))
    with expect_warning("saved row numbers"):
        assert tuple(run_small_test(saved, y)) == pytest.approx(tuple(run_small_test(frame, y)))


@pytest.mark.parametrize("name", ["X1", "NO", "PatientID"])
@pytest.mark.parametrize("values", [np.arange(60), [f"s{row}" for row in range(60)]])
def test_explicit_column_is_always_tested(frame, y, name, values):
    data = frame[["a"]].assign(y=y, **{name: values})
    for formula in (f"y ~ a + {name}", f"y ~ . + {name}"):
        dataset = encode(formula, data)
        assert (get_tested_names(dataset), dataset.warning_messages) == (["a", name], ())


@pytest.mark.parametrize("name", ["X1", "NO", "index"])
def test_identifier_rule_ignores_row_order(frame, y, rng, name):
    data = frame.assign(y=y, **{name: rng.choice(1000, 60, replace=False)})
    for table in (data, data.sort_values(name)):
        assert get_tested_names(encode("y ~ .", table)) == [*"abcd", name]


def test_hypothesis_names_only_tested_columns(frame, y):
    with expect_warning("looks like an ID"):
        result = run_small_test(frame[["a", "b"]].assign(subject_id=np.arange(60), constant=1), y)
    assert "y is independent of a and b" in " ".join(str(result.summary()).split())
    assert result.feature_importances["subject_id"] == 0


def test_text_with_repeats_is_tested_with_a_warning(frame, y):
    dataset = encode(frame.assign(name=[f"s{row % 45}" for row in range(60)]), y)
    assert get_tested_names(dataset)[-1] == "name"
    assert "pass it as clusters" in dataset.warning_messages[0]


def test_duplicate_row_does_not_hide_an_identifier(frame, y):
    data = frame.assign(id=np.arange(60), y=y).iloc[np.r_[0:60, 5]]
    dataset = encode("y ~ .", data)
    assert (get_tested_names(dataset), len(dataset.row_indices)) == (list("abcd"), 60)


def test_column_named_in_terms_is_tested(frame, y):
    x = frame[["a"]].assign(index=np.arange(60) * 7 % 60)
    assert list(kmerf.term_test(x, y, terms={"rank": "index"}, **FAST).index) == ["a", "rank"]
