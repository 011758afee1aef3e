import numpy as np
import pytest

from kmerf.adjustment.candidates import fit_sigmoid


@pytest.mark.parametrize("seed", range(10))
def test_sigmoid_locates_a_noiseless_oblique_boundary(seed):
    """Every step succeeds on such data, so the damping falls as far as it can."""
    basis = np.random.default_rng(seed).normal(size=(500, 4))
    design = np.c_[np.ones(500), basis]

    def residualize(values):
        return values - design @ np.linalg.lstsq(design, values)[0]

    is_above = basis @ [1, 0.7, 0, -0.5] > 0.3
    target = residualize(1.0 * is_above)
    sigmoid = fit_sigmoid(basis[:, 0], basis, target / np.linalg.norm(target), residualize)
    assert np.array_equal(sigmoid[:, 0] > 0, is_above)
