"""The pilot's estimates against the parameters of simulated scores."""

import numpy as np
import pytest

from kmerf.inference.pilot import NullMoments
from kmerf.inference.score_bounds import generate_rounds


@pytest.mark.parametrize(
    ("slopes", "expected_slopes"), [((0.6, 0.3), (0.6, 0.3)), ((0.6, -0.3), (0.6, 0))]
)
def test_moments_recover_the_simulated_parameters(rng, slopes, expected_slopes):
    """A constant surrogate, or one that decreases with the score, gets no weight."""
    rounds, zscores = list(generate_rounds(32)), rng.normal(size=(20_000, 2))
    means = 5 + zscores @ slopes + 0.5 * rng.normal(size=20_000)
    scores = means[:, None] + 2 * rng.normal(size=(20_000, 32))
    sums = np.add.reduceat(scores, [trees.start for trees in rounds], axis=1)
    surrogate_scores = np.c_[7 + zscores * [100, 0.01], np.ones(20_000)]
    moments = NullMoments.from_sums(sums, rounds, surrogate_scores)
    np.testing.assert_allclose(moments.slopes, [*expected_slopes, 0], atol=0.02)
    assert (moments.mean, moments.std, moments.tree_variance) == pytest.approx(
        (5, np.sqrt(0.6**2 + 0.3**2 + 0.5**2), 4), rel=0.03
    )
