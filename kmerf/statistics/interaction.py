"""The statistic of an interaction: a Bayes factor for the products of its variables' functions."""

from collections.abc import Sequence

import numpy as np

from kmerf.adjustment.additive import ProductBasis
from kmerf.adjustment.models import NuisanceModel
from kmerf.adjustment.scores import compute_scores
from kmerf.adjustment.series import Timeline, is_time_series
from kmerf.inputs.encoded_dataset import InteractionTerm
from kmerf.resampling.sign_flips import StudentizedScores
from kmerf.statistics.adaptive.basis_functions import compute_gram_schmidt_weights
from kmerf.statistics.adaptive.bayes_factors import compute_pooled_log_bayes_factor, log_sum_exp
from kmerf.statistics.adaptive.components import build_response_components
from kmerf.statistics.adaptive.flip_units import FlipUnits
from kmerf.support.arrays import Float32Array, Float64Array

# The prior weight that the products of each total order share, and that of all products together.
_ORDER_PRIORS, _POOLED_PRIOR = np.array([0.82, 0.09, 0.05]), 0.04


class InteractionScorer:
    """y's components under an additive fit, against which any number of terms can be scored."""

    def __init__(self, units: FlipUnits, is_adaptive: bool) -> None:
        self.units, self.is_adaptive, fit = units, is_adaptive, units.fit
        self.y = build_response_components(units)[0]
        self.basis = ProductBasis(fit.dataset.source.predictors)
        self.models: Sequence[NuisanceModel] = fit.likelihood_models or [
            fit.linear_model.fit(self.y.basis.T.astype(float))
        ]


class InteractionStatistic:
    """One term's log Bayes factor. Unless the test is adaptive, it has only the linear products."""

    def __init__(self, scorer: InteractionScorer, term: InteractionTerm) -> None:
        self._y, units, basis = scorer.y, scorer.units, scorer.basis
        blocks = (
            basis.build_blocks(term) if scorer.is_adaptive else {(0,): basis.build_products(term)}
        )
        products, source = np.hstack(list(blocks.values())), units.fit.dataset.source
        if source.times is not None and is_time_series(source):
            products = Timeline(source.times, source.strata).compute_innovations(products)[0]
        terms = units.fit.average(products)
        self._scores = [_score_products(model, terms, units) for model in scorer.models]
        is_active = np.vstack([scores.has_variance for scores in self._scores]).any(axis=0)
        indices = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks.values()])
        members = np.c_[indices[:, None] == np.arange(len(blocks)), is_active] & is_active[:, None]
        orders = np.array(list(map(sum, blocks)))
        priors = np.append((_ORDER_PRIORS[orders] / np.bincount(orders)[orders]), _POOLED_PRIOR)
        is_used = members.any(axis=0)
        self.is_testable = bool(is_used.any())
        self._members = members[:, is_used].astype(np.float32)
        self._log_priors = np.log(np.outer(self._y.priors, priors[is_used] / priors[is_used].sum()))

    def __call__(self, signs: Float32Array) -> Float64Array:
        """Return the log Bayes factor of each row of `signs`."""
        if not self.is_testable:
            return np.zeros(len(signs))
        zscores = np.concatenate([scores.compute_zscores(signs) for scores in self._scores], axis=1)
        chi_squares = self._y.pool_chi_squares(np.square(zscores)) @ self._members
        df = np.outer(self._y.df, self._members.sum(axis=0))
        by_model = compute_pooled_log_bayes_factor(chi_squares, df) + self._log_priors
        # Rounding error would otherwise break ties.
        return log_sum_exp(by_model, axis=(1, 2)).round(3)


def _score_products(
    model: NuisanceModel, terms: Float64Array, units: FlipUnits
) -> StudentizedScores:
    """Residualize `terms`, orthonormalize them in order, and score them."""
    residuals = model.residualize(terms)
    gram = residuals.T @ model.apply_information(residuals)
    orthonormal = residuals @ compute_gram_schmidt_weights(gram[None], model.weights.sum())[0].T
    information = np.zeros((units.flip_count, terms.shape[1]))
    np.add.at(
        information,
        units.flip_units[model.observations],
        orthonormal * model.apply_information(orthonormal),
    )
    scores = compute_scores(model, orthonormal, units.flip_units)
    return StudentizedScores(*scores, information[:, None])
