"""The tables of other libraries, and the types that they declare."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from helpers import assert_identical, run_small_test
from input_helpers import encode, get_tested_names

import kmerf


def test_xarray_aligns_by_its_coordinates(x, y, rng):
    names = [f"s{row}" for row in range(60)]
    array = xr.DataArray(x, {"sample": names, "gene": list("abcd")}, ("sample", "gene"))
    outcome = xr.DataArray(y, {"sample": names}, "sample")
    shuffled = outcome[rng.permutation(60)]
    by_name = {gene: array.sel(gene=gene, drop=True) for gene in "abcd"}
    for table in (array, array.to_dataset("gene"), array.to_pandas(), by_name):
        result = run_small_test(table, shuffled)
        assert_identical(result, run_small_test(x, y))
        assert list(result.feature_importances.index) == list("abcd")
    with pytest.raises(ValueError, match="same unique labels"):
        run_small_test(array, outcome.assign_coords(sample=np.arange(60)))
    assert_identical(run_small_test(xr.DataArray(x), pd.Series(y, names)), run_small_test(x, y))


def test_dict_of_series_aligns_by_index(x, y):
    columns = dict(pd.DataFrame(x, columns=list("abcd")).items())
    assert_identical(run_small_test(columns, pd.Series(y)[::-1]), run_small_test(x, y))


@pytest.mark.parametrize(
    "format_label", [int, str, "gene{}".format, "{}-01-02".format, "{} mg".format]
)
def test_declared_categories_stay_categories(rng, format_label):
    codes = 1000 + np.r_[0:160, rng.integers(160, size=140)]
    labels = pd.Categorical([format_label(code) for code in codes])
    dataset = encode(pd.DataFrame({"g": labels}), rng.normal(size=300))
    assert (dataset.predictors.matrix.shape, dataset.warning_messages) == ((300, 160), ())


def test_categories_that_never_repeat_are_an_id(x, y):
    dataset = encode(pd.DataFrame(x).assign(g=pd.Categorical(np.arange(60))), y)
    assert dataset.predictors.matrix.shape == (60, 4)
    assert "looks like an ID" in dataset.warning_messages[0]


@pytest.mark.parametrize("ordered", [True, False])
def test_arrow_dictionaries_are_categories(x, y, ordered):
    codes, levels = np.digitize(x[:, 0], [-0.5, 0.5]), ["low", "mid", "high"]
    array = pa.DictionaryArray.from_arrays(codes, levels, ordered=ordered)
    expected = run_small_test(pd.Categorical.from_codes(codes, levels, ordered), y)
    for column in (array, pa.table({"g": array}), pd.Series(pd.arrays.ArrowExtensionArray(array))):
        assert_identical(run_small_test(column, y), expected)


def test_arrow_string_views_are_text(x, y):
    text = np.where(x[:, 0] > 0, "u", "v")
    table = pa.table({"g": pa.array(text.tolist(), pa.string_view())})
    for column in (table, table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert_identical(run_small_test(column, y), run_small_test(text, y))


NESTED = {
    "polars struct": lambda x: pl.DataFrame(x, list("abcd"), orient="row").to_struct("s"),
    "polars array": lambda x: pl.DataFrame({"s": pl.Series(x)}),
    "arrow struct": lambda x: pa.table({"s": pa.StructArray.from_arrays(list(x.T), list("abcd"))}),
    "arrow list": lambda x: pa.table({"s": pa.FixedSizeListArray.from_arrays(x.ravel(), 4)}),
}


@pytest.mark.parametrize("nest", NESTED.values(), ids=NESTED)
def test_nested_columns_are_their_parts(x, y, nest):
    result = run_small_test(nest(x), y)
    assert_identical(result, run_small_test(x, y))
    assert result.feature_importances.index.str.startswith("s.").all()


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_ragged_columns_raise(y, make):
    with pytest.raises(TypeError, match='"r" of x holds lists'):
        run_small_test(make({"r": [[1.0] * (1 + row % 2) for row in range(60)]}), y)


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table, dict, pd.DataFrame])
def test_the_design_may_name_a_column_of_any_x(x, y, make):
    site = np.arange(60) % 3
    table = make({"a": x[:, 0], "g": site})
    assert_identical(run_small_test(table, y, strata="g"), run_small_test(x[:, 0], y, strata=site))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["m", "f", "Not provided"], '"Not provided", which counts as a category'),
        (["m", "f", "missing: not collected"], "which counts as a category"),
        (["m", "f", "&nbsp;"], "which counts as a category"),
        (["m", "f", "f&nbsp;"], "differ only by case, spaces or punctuation"),
    ],
)
def test_ambiguous_labels_from_forms_and_web_pages_warn(y, labels, message):
    with pytest.warns(kmerf.KMERFWarning, match=message):
        run_small_test(labels * 20, y)


def test_numbers_with_many_missing_markers_raise(y):
    column = [f"{row}.5" if row < 20 else "not provided" for row in range(60)]
    with pytest.raises(ValueError, match='looks numeric but holds text, such as "not provided"'):
        run_small_test(column, y)


def test_dask_frame_keeps_its_column_names(frame, y):
    import dask.dataframe

    result = run_small_test(dask.dataframe.from_pandas(frame, npartitions=3), y)
    assert_identical(result, run_small_test(frame, y))
    assert list(result.feature_importances.index) == list("abcd")


@pytest.mark.integrations
def test_scikit_bio_table_has_samples_as_rows(y, rng):
    import skbio

    samples, taxa = [f"s{row}" for row in range(60)], list("abcd")
    counts = pd.DataFrame(rng.poisson(20, (60, 4)), samples, taxa)
    table, y = skbio.Table(counts.T.to_numpy(), taxa, samples), pd.Series(y, samples)[::-1]
    assert_identical(run_small_test(table, y), run_small_test(counts, y))
    assert get_tested_names(encode(table, y)) == taxa
    assert_identical(
        run_small_test(y, table, metric="braycurtis"),
        run_small_test(y, counts, metric="braycurtis"),
    )
