"""Basis functions, z-scores and Bayes factors against literal formulas."""

import itertools

import numpy as np
import pytest
from helpers import build_permutation_test
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from kmerf.inputs.encoding.response import make_numeric_response
from kmerf.resampling.design import build_validated_design
from kmerf.statistics.adaptive import bayes_factors
from kmerf.statistics.adaptive.basis_functions import build_rank_basis
from kmerf.statistics.adaptive.cross_products import CrossProducts, ResampleBatch
from kmerf.statistics.adaptive.response_units import ResponseUnits


@given(seed=st.integers(0, 10_000), n=st.integers(40, 200), n_values=st.integers(1, 30))
def test_basis_is_orthonormal_and_constant_on_ties(seed, n, n_values):
    column = np.random.default_rng(seed).integers(n_values, size=n) ** 3 * 1e300 / 3e4
    basis = build_rank_basis(column[:, None], 6)[:, 0].astype(float)
    levels, first_indices, codes = np.unique(column, return_index=True, return_inverse=True)
    is_nonzero = basis.any(axis=1)
    assert min(len(levels) - 1, 4) <= is_nonzero.sum() <= len(levels) - 1
    np.testing.assert_allclose(basis @ basis.T, np.diag(is_nonzero), atol=1e-5)
    np.testing.assert_allclose(basis.sum(axis=1), 0, atol=1e-4)
    np.testing.assert_allclose(basis, basis[:, first_indices][:, codes], atol=1e-6)


def test_linear_function_uses_normal_scores_only_for_heavy_tails(rng):
    uniform, cauchy = rng.uniform(size=200), rng.standard_cauchy(200)
    slopes = build_rank_basis(np.c_[uniform, cauchy], 1)[0]
    scores = stats.norm.ppf((stats.rankdata(cauchy) - 0.5) / 200)
    assert np.corrcoef(slopes[0], uniform)[0, 1] == pytest.approx(1)
    assert np.corrcoef(slopes[1], scores)[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("y_basis_size", [2, 20])
def test_zscores_have_mean_0_and_variance_1_over_all_permutations(rng, storage, y_basis_size):
    strata, y = np.repeat([0, 1], [3, 4]), make_numeric_response("y", rng.normal(size=(7, 1)))
    units = ResponseUnits(build_validated_design(y.labels, strata, np.arange(7)), y)
    x, basis = (
        rng.exponential(size=(3, 7)) + strata,
        units.quantize(rng.normal(size=(y_basis_size, 7))),
    )
    blocks = itertools.product(*map(itertools.permutations, (range(3), range(3, 7))))
    permutation_indices = np.array([first + second for first, second in blocks], np.uint32)
    zscores = CrossProducts(storage(x), basis, units).compute_zscores(
        ResampleBatch(permutation_indices)
    )
    sums = np.einsum("fi,mei->emf", x, basis[:, permutation_indices])
    np.testing.assert_allclose(zscores, stats.zscore(sums), atol=0.02)
    np.testing.assert_allclose(zscores.mean(axis=0), 0, atol=1e-4)
    np.testing.assert_allclose(zscores.std(axis=0), 1, atol=1e-4)


def test_pooled_bayes_factor_equals_normal_density_ratio(rng):
    zscores, df = rng.normal(1, size=5), np.array(5.0)
    marginal_std = np.sqrt(1 + 12 / 5**0.7)
    expected = (stats.norm.logpdf(zscores, scale=marginal_std) - stats.norm.logpdf(zscores)).sum()
    assert bayes_factors.compute_pooled_log_bayes_factor((zscores**2).sum(), df) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("df", [1, 20, 1000])
def test_one_sided_bayes_factor_is_nondecreasing(df):
    assert (
        np.diff(bayes_factors.compute_one_sided_log_bayes_factor(np.linspace(-20, 200, 5000), df))
        >= 0
    ).all()


def test_rare_level_bayes_factor_is_bounded_by_inverse_pvalue(rng):
    """One shared row has a z-score of 25, and a null probability of 1/600."""
    x, y = np.arange(5000) < 2, np.isin(np.arange(5000), [1, 7, 8, 9])
    test = build_permutation_test(x, y, adaptive=True, ntrees=1)[1]
    (log_bayes_factor,) = test.adaptive_statistic.compute_scores(test.design.observed_permutation)
    assert 2 < log_bayes_factor < np.log(600)


def test_scores_do_not_depend_on_batch_size(rng):
    _, test, _ = build_permutation_test(
        rng.normal(size=(700, 8)), rng.normal(size=700), adaptive=True, ntrees=1
    )
    permutation_indices = test.design.draw_permutations(np.arange(40), 0)
    unbatched = [
        test.adaptive_statistic.compute_scores(permutation[None])[0]
        for permutation in permutation_indices
    ]
    np.testing.assert_array_equal(
        test.adaptive_statistic.compute_scores(permutation_indices), unbatched
    )
