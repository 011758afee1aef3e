"""Distances as y: precomputed, computed by a metric, or passed by mistake."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_identical, run_small_test
from input_helpers import encode
from scipy.spatial import distance
from scipy.spatial.distance import pdist, squareform

import kmerf
from kmerf.inputs.dataset import encode_dataset

NAMES = [f"s{row}" for row in range(60)]


def compute_relative_distances(x, y, **options):
    """Return the distances that a test would use, as fractions of the largest."""
    response = pickle.loads(pickle.dumps(encode_dataset(x, y, "auto", **options).response))
    return divide_by_maximum(response.compute_distances())


def divide_by_maximum(matrix):
    return matrix / matrix.max()


@pytest.fixture
def counts(rng):
    return rng.poisson(2, (60, 8)).astype(float)


@pytest.fixture
def matrix(counts):
    return squareform(pdist(counts, "braycurtis"))


@pytest.mark.parametrize(
    "metric",
    [
        *("braycurtis", "canberra", "chebyshev", "cityblock", "correlation", "cosine"),
        *("euclidean", "hamming", "jensenshannon", "mahalanobis", "seuclidean", "sqeuclidean"),
        distance.braycurtis,
        distance.minkowski,
    ],
)
def test_a_metric_gives_scipys_distances(x, counts, metric):
    expected = divide_by_maximum(squareform(pdist(counts, metric)))
    np.testing.assert_allclose(
        compute_relative_distances(x, counts, metric=metric), expected, atol=1e-12
    )


def test_mean_canberra_skips_double_zeros(x, counts):
    counts = counts * (counts > np.median(counts))
    term_counts = pdist(counts, lambda a, b: max(np.count_nonzero(a + b), 1))
    expected = divide_by_maximum(squareform(pdist(counts, "canberra") / term_counts))
    actual = compute_relative_distances(x, counts, metric="meancanberra")
    np.testing.assert_allclose(actual, expected, atol=1e-12)


@pytest.mark.parametrize("metric", ["mahalanobis", "seuclidean"])
def test_estimated_parameters_are_the_same_in_every_block(x, counts, metric):
    response = encode_dataset(x, counts, "auto", metric=metric).response
    rows = np.arange(10, 25)
    np.testing.assert_allclose(
        response.take(rows).compute_distances(), response.compute_distances()[np.ix_(rows, rows)]
    )


def test_presence_is_any_value_but_zero(x, counts):
    expected = divide_by_maximum(squareform(pdist(counts > 0, "jaccard")))
    for table in (counts, counts > 0, pd.DataFrame(counts > 0)):
        np.testing.assert_allclose(compute_relative_distances(x, table, metric="jaccard"), expected)


def test_euclidean_distances_of_one_column_are_the_default(x, y):
    for outcome in (y, 1 * (y > 0)):
        assert_identical(run_small_test(x, outcome, metric="euclidean"), run_small_test(x, outcome))


def test_every_form_of_a_matrix_aligns_by_its_labels(x, matrix, rng):
    order = rng.permutation(60)
    labels, shuffled = np.array(NAMES)[order], matrix[np.ix_(order, order)]
    frame, table = pd.DataFrame(shuffled, labels, labels), pd.DataFrame(x, NAMES)
    for y in (matrix, squareform(matrix), frame, frame[NAMES], frame.reset_index()):
        np.testing.assert_allclose(
            compute_relative_distances(table, y, metric="precomputed"), divide_by_maximum(matrix)
        )


@pytest.mark.integrations
def test_scikit_bio_distances_align_by_their_ids(x, matrix, rng):
    from skbio import DistanceMatrix

    order, table = rng.permutation(60), pd.DataFrame(x)
    labels, shuffled = np.array(NAMES)[order], matrix[np.ix_(order, order)]
    for index, data, ids in (
        (range(60), matrix, None),
        (NAMES, shuffled, tuple(labels)),
        (NAMES, squareform(shuffled), tuple(labels)),
        (100 + np.arange(60), shuffled, tuple(map(str, 100 + order))),
        (NAMES, matrix, tuple(map(str, range(60)))),
    ):
        y = DistanceMatrix(data, ids)
        np.testing.assert_allclose(
            compute_relative_distances(table.set_axis(index), y), divide_by_maximum(matrix)
        )
    y = DistanceMatrix(squareform(shuffled), labels, condensed=True)
    meta = pd.DataFrame({"sample": NAMES, "a": x[:, 0]})
    for data in (meta, meta.to_dict("list")):
        np.testing.assert_allclose(
            compute_relative_distances("~ a", y, data=data), divide_by_maximum(matrix)
        )
    with pytest.raises(ValueError, match="same unique labels"):
        compute_relative_distances(pd.DataFrame(x), DistanceMatrix(matrix, NAMES))
    with pytest.raises(ValueError, match=r"default ids.*reset_index.*sort_index"):
        compute_relative_distances(table.sort_values(0), DistanceMatrix(matrix))
    with pytest.raises(ValueError, match="Pass the distances as y"):
        run_small_test(DistanceMatrix(matrix), x)


def test_dropped_and_sorted_rows_leave_both_axes(x, counts, matrix):
    x[3, 0], site = np.nan, np.arange(60) % 2
    for y, metric in ((matrix, "precomputed"), (counts, "braycurtis")):
        dataset = encode_dataset(x, y, "auto", metric=metric, strata=site)
        assert list(dataset.row_indices) == [*range(0, 60, 2), 1, *range(5, 60, 2)]
        expected = divide_by_maximum(matrix[np.ix_(dataset.row_indices, dataset.row_indices)])
        np.testing.assert_allclose(
            divide_by_maximum(dataset.response.compute_distances()), expected
        )


@pytest.mark.parametrize("ids", [NAMES, 100 + np.arange(60)])
def test_id_columns_must_have_the_same_order(x, counts, matrix, ids):
    meta, otu = (pd.DataFrame(table).assign(SampleID=ids) for table in (x, counts))
    np.testing.assert_allclose(
        compute_relative_distances(meta, otu, metric="braycurtis"), divide_by_maximum(matrix)
    )
    with pytest.raises(ValueError, match='"SampleID" in different orders'):
        compute_relative_distances(meta, otu[::-1].reset_index(drop=True), metric="braycurtis")


def set_entry(matrix, row, column, value):
    matrix = matrix.copy()
    matrix[row, column] = value
    return matrix


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda d: d[:, :50], "must be square"),
        (lambda d: squareform(d)[1:], "must be square"),
        (lambda d: d[:50, :50], "x has 60 rows but y has 50"),
        (lambda d: set_entry(d, 2, 7, 5), "symmetric, but that from row 2 to row 7 is 5"),
        (np.tril, "symmetric"),
        (lambda d: set_entry(d, 2, 7, np.nan), "finite, but that from row 2 to row 7"),
        (lambda d: 1 - d, "0 on the diagonal"),
        (lambda d: d - 0.3 * (d > 0), "at least 0"),
        (lambda d: 0 * d, "is the same in the 60 rows"),
    ],
)
def test_invalid_matrix_raises(x, matrix, corrupt, message):
    with pytest.raises(ValueError, match=message):
        run_small_test(x, corrupt(matrix), metric="precomputed")


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("braycurtis", 'is empty \\(all zeros\\): row "s7"'),
        ("correlation", 'is constant: row "s7"'),
        ("braycurts", 'Did you mean "braycurtis"'),
        (np.dot, "0 between a row and itself"),
        (lambda a, b: np.maximum(a - b, 0).sum(), "must be symmetric"),
        (lambda a, b: a - b, "must take two rows"),
        (lambda a, b: np.nan, "must be finite"),
    ],
)
def test_invalid_metric_raises(x, counts, metric, message):
    counts[7] = 0
    with pytest.raises(ValueError, match=message):
        run_small_test(x, pd.DataFrame(counts, NAMES), metric=metric)


def test_undeclared_distances_raise(x, y, matrix):
    saved = pd.DataFrame(matrix, NAMES, NAMES).reset_index()
    for given in (matrix, np.tril(matrix), matrix.astype(np.float32), saved, squareform(matrix)):
        with pytest.raises(ValueError, match='metric="precomputed"'):
            run_small_test(x, given)
        with pytest.raises(ValueError, match='as y, with metric="precomputed"'):
            run_small_test(given, y)
    with pytest.raises(ValueError, match="say nothing of those between samples"):
        kmerf.ksample_test(matrix[:30, :30], matrix[30:, 30:])
    with pytest.raises(ValueError, match="is one outcome"):
        kmerf.screen(x, matrix, metric="precomputed")


def test_samples_under_a_metric_are_the_outcome(counts):
    options = {"metric": "braycurtis", "reps": 99, "ntrees": 40, "random_state": 1}
    result = kmerf.ksample_test(counts[:25], counts[25:], **options)
    assert_identical(result, run_small_test(np.arange(60) >= 25, counts, **options))


def test_pruned_trees_are_fitted_to_the_distances(x, rng):
    counts = rng.poisson(np.exp(2 + x[:, 2:3] * [1, -1, 0.5]))
    result = run_small_test(x, counts, metric="braycurtis", ccp_alpha=1e-9, ntrees=10, reps=9)
    assert result.impurity_importances["x2"] > 0.5
    assert encode(x, counts, metric="braycurtis").response.original is None
    np.testing.assert_array_equal(encode(x, counts).response.original, counts)
