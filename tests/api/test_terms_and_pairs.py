"""Each term given the others, and each pair of groups."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.stats import pearsonr

import kmerf
from kmerf.inputs.ksample.pairwise import build_pairwise_dataset
from kmerf.inputs.term_dataset import build_term_dataset
from kmerf.procedure import family

FAST_OPTIONS = {"reps": 99, "ntrees": 30, "random_state": 1, "workers": 1}


def compute_holm_pvalues(pvalues):
    order = np.argsort(pvalues)
    steps = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return steps[np.argsort(order)]


@pytest.fixture
def data(rng):
    age, dose = rng.normal(size=(2, 150))
    return pd.DataFrame(
        {
            "y": age + dose**2 + rng.normal(scale=0.3, size=150),
            "age": age,
            "gray": age + rng.normal(scale=0.5, size=150),
            "dose": dose,
            "site": rng.choice(list("uvw"), 150),
        }
    )


def test_terms_are_tested_conditionally(data):
    table = kmerf.term_test("y ~ .", data.assign(empty=np.nan), **FAST_OPTIONS)
    assert list(table.index) == ["age", "gray", "dose", "site"]
    assert list(table.index[table.pvalue_adjusted <= 0.05]) == ["age", "dose"]
    np.testing.assert_allclose(table.pvalue_adjusted, compute_holm_pvalues(table.pvalue.to_numpy()))
    assert not table.exact.any()
    assert pearsonr(data.y, data.gray).pvalue < 0.01  # It is significant marginally.
    pd.testing.assert_frame_equal(
        table, kmerf.term_test("y ~ .", data, **FAST_OPTIONS | {"workers": 2})
    )


def test_term_with_only_categorical_covariates_is_exact(data):
    assert list(kmerf.term_test("y ~ age + site", data, **FAST_OPTIONS).exact) == [True, False]


def test_terms_share_their_rows_and_adjust_for_the_rest(data):
    data.loc[0, "gray"] = np.nan
    data_options = {"data": data, "covariates": "site"}
    formula = "y ~ age + I(age**2) + poly(dose, 2) + gray"
    terms, warning_messages = build_term_dataset(formula, None, None, "auto", data_options)
    assert list(terms.columns) == ["age + I(age ** 2)", "poly(dose, 2)", "gray"]
    assert "1 of 150 rows" in warning_messages[0]
    dataset = terms.encode("poly(dose, 2)", "auto")
    assert (dataset.predictors.matrix.shape, dataset.warning_messages) == ((149, 2), ())
    assert list(dataset.covariates.names) == ["age", "I(age ** 2)", "gray", "site"]


def test_blocks_of_columns(data):
    block = {"time": ["age", "gray"]}
    actual = kmerf.term_test("y ~ age + gray + dose", data, terms=block, **FAST_OPTIONS)
    tables = {"time": data[["age", "gray"]], "dose": data.dose[::-1]}
    from_tables = kmerf.term_test(tables, data.y, **FAST_OPTIONS)
    assert (actual.pop("effect")["time"], from_tables.pop("effect")["time"]) == (
        "age: rises",
        "time.age: rises",
    )
    pd.testing.assert_frame_equal(from_tables, actual)
    assert list(actual.index[actual.pvalue_adjusted <= 0.05]) == ["time", "dose"]


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"b": ["agee"]}, 'names "agee"'),
        ({"b": ["age"], "c": ["age", "dose"]}, 'is in both "b" and "c"'),
        ({"dose": ["age", "gray"]}, "name of a column outside it"),
        (["age"], "terms must map"),
    ],
)
def test_invalid_blocks_raise(data, terms, message):
    with pytest.raises((TypeError, ValueError), match=message):
        kmerf.term_test("y ~ .", data, terms=terms)


def test_collinear_terms_report_a_reason(data):
    with pytest.warns(kmerf.KMERFWarning, match="Some terms could not be tested"):
        table = kmerf.term_test(
            "y ~ age + months + dose", data.assign(months=12 * data.age), **FAST_OPTIONS
        )
    assert list(table.reason != "") == list(table.pvalue.isna()) == [True, True, False]


def test_internal_errors_propagate(x, y, monkeypatch):
    monkeypatch.setattr(family, "open_test", lambda *arguments: np.ones(2) + np.ones(3))
    with pytest.raises(ValueError, match=r"^operands"):
        kmerf.screen(x, y, **FAST_OPTIONS)


@pytest.fixture
def arms(rng):
    arm = pd.Categorical(np.resize(["placebo", "low", "high"], 75), ["placebo", "low", "high", "-"])
    counts = rng.poisson(np.where(np.outer(arm == "high", [1, 0, 0, 0]), 30, 8))
    return pd.DataFrame(counts, columns=list("abcd")).assign(arm=arm)


def test_pairwise_test_detects_differing_pairs(arms):
    table = kmerf.pairwise_test(arms, "arm", **FAST_OPTIONS)
    assert list(table.index) == [("placebo", "low"), ("placebo", "high"), ("low", "high")]
    assert list(table.pvalue_adjusted <= 0.05) == [False, True, True]
    assert (list(table.nobs), table.exact.all()) == ([50] * 3, True)
    np.testing.assert_allclose(table.pvalue_adjusted, compute_holm_pvalues(table.pvalue.to_numpy()))
    pd.testing.assert_frame_equal(
        table, kmerf.pairwise_test(arms[list("abcd")], arms.arm[::-1], **FAST_OPTIONS)
    )
    versus_reference = kmerf.pairwise_test(arms, "arm", reference="low", **FAST_OPTIONS)
    assert list(versus_reference.index) == [("low", "placebo"), ("low", "high")]


def test_pairwise_metric_matches_precomputed_distances(arms):
    counts = arms[list("abcd")]
    actual = kmerf.pairwise_test(counts, arms.arm, metric="braycurtis", **FAST_OPTIONS)
    matrix = squareform(pdist(counts, "braycurtis"))
    expected = kmerf.pairwise_test(matrix, "arm", data=arms, metric="precomputed", **FAST_OPTIONS)
    pd.testing.assert_frame_equal(actual, expected)
    assert list(actual.pvalue_adjusted <= 0.05) == [False, True, True]


def test_a_pair_keeps_the_design_and_covariates_of_its_rows(arms, rng):
    arms = arms.assign(block=np.arange(75) // 3, age=rng.normal(size=75))
    data_options = {"data": None, "strata": "block", "covariates": "age", "missing": "keep"}
    dataset = build_pairwise_dataset(arms, "arm", None, "auto", data_options)[0].encode(
        (0, 2), "auto"
    )
    rows = arms[arms.arm != "low"]
    np.testing.assert_array_equal(dataset.predictors.matrix, rows[list("abcd")])
    np.testing.assert_array_equal(dataset.covariates.matrix[:, 0], rows.age)
    np.testing.assert_array_equal(dataset.strata, rows.block)


def test_ten_groups_can_all_differ(rng):
    groups = np.arange(120) // 12
    options = {"ntrees": 4, "reps": 99, "random_state": 0, "adaptive": False}
    table = kmerf.pairwise_test(10 * groups + rng.normal(size=120), groups, **options)
    assert len(table) == 45
    assert (table.pvalue_adjusted <= 0.05).all()


@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        ("arm", {"reference": "sham"}, 'the groups are "placebo", "low", "high"'),
        ("army", {}, 'groups names "army"'),
        (np.zeros(75), {}, "two or more groups"),
        (np.linspace(0, 1, 75), {}, "75 distinct values in 75 rows"),
    ],
)
def test_invalid_groups_raise(arms, groups, options, message):
    with pytest.raises(ValueError, match=message):
        kmerf.pairwise_test(arms, groups, **options)


def test_unattainable_adjusted_pvalue_warns(rng):
    with pytest.warns(kmerf.KMERFWarning, match=r"pvalue_adjusted among 10 pairs is 0\.0794"):
        kmerf.pairwise_test(rng.normal(size=25), np.arange(25) % 5, adaptive=False, **FAST_OPTIONS)


def test_terms_accept_multiindex_names(x, y):
    names = pd.MultiIndex.from_tuples([("g", 1), ("g", 2), ("h", 1)])
    table = kmerf.term_test(
        pd.DataFrame(x[:, :3], columns=names), y, covariates=x[:, 3], **FAST_OPTIONS
    )
    assert table.pvalue.idxmin() == ("g", 1)
