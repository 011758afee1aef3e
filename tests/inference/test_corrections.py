import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from kmerf.inference.corrections import adjust_benjamini_hochberg, adjust_holm


@pytest.mark.parametrize("count", [1, 2, 40])
@pytest.mark.parametrize(
    ("adjust", "method"), [(adjust_holm, "holm"), (adjust_benjamini_hochberg, "fdr_bh")]
)
def test_adjusted_pvalues_with_ties_match_statsmodels(rng, adjust, method, count):
    pvalues = (rng.integers(1, 21, count) / 20) ** 4
    np.testing.assert_allclose(
        adjust(pvalues), multipletests(pvalues, method=method)[1], strict=True
    )
