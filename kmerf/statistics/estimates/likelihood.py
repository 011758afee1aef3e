"""Maximum likelihood fits of logistic and Cox models.

The tests' nuisance models are penalized, clipped and loosely converged, which suits a score test
but would bias a coefficient.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from kmerf.adjustment.survival import RiskSets
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.statistics.estimates.projection import build_summation
from kmerf.support.arrays import BoolArray, Float64Array, Int64Array

_MAX_NEWTON_STEPS, _MAX_HALVINGS = 40, 20
# Newton's method stops at this gain in log likelihood, while separated rows still have weights
# that the cumulative sums can represent.
_TOLERANCE = 1e-9


class Likelihood(NamedTuple):
    """A log likelihood and its derivatives in the linear predictor, with profiled intercepts.

    `apply_information` multiplies columns by the negative Hessian, and `compute_scores` returns
    their score residuals. `weights` is each row's variance, or its expected number of events.
    """

    value: float
    residuals: Float64Array
    weights: Float64Array
    apply_information: Callable[[Float64Array], Float64Array]
    compute_scores: Callable[[Float64Array], Float64Array]


type LikelihoodFunction = Callable[[Float64Array], Likelihood]


def make_logistic_likelihood(outcome: BoolArray, strata: Int64Array) -> LikelihoodFunction:
    """Return the likelihood of `outcome`, of which each stratum must have both values."""
    from scipy.special import expit, logit

    case_counts = np.bincount(strata, outcome)
    summation = build_summation(strata, np.ones(len(strata)))
    intercepts = logit(case_counts / np.bincount(strata))

    def evaluate(predictor: Float64Array) -> Likelihood:
        for _ in range(_MAX_NEWTON_STEPS):
            log_odds = predictor + intercepts[strata]
            probabilities = expit(log_odds)
            weights = probabilities * expit(-log_odds) + 1e-300
            totals, errors = summation @ weights, case_counts - summation @ probabilities
            if np.abs(errors).max() < 1e-10 * len(strata) ** 0.5:
                break
            intercepts[:] += (errors / totals.clip(1e-100)).clip(-2, 2)
        residuals = outcome - probabilities

        def center(columns: Float64Array) -> Float64Array:
            return columns - (summation @ (weights[:, None] * columns) / totals[:, None])[strata]

        return Likelihood(
            -np.logaddexp(0, np.where(outcome, -log_odds, log_odds)).sum(),
            residuals,
            weights,
            lambda columns: weights[:, None] * center(columns),
            lambda columns: residuals[:, None] * center(columns),
        )

    return evaluate


def make_cox_likelihood(risk_sets: RiskSets, strata: Int64Array) -> LikelihoodFunction:
    """Return the partial likelihood, with Efron's method for ties, as in R's ``coxph``."""
    is_event = risk_sets.events[:, 0]
    time_indices = risk_sets.stop[is_event] - 1
    by_time = build_summation(time_indices, np.ones(len(time_indices)))
    counts = risk_sets.event_counts[time_indices]
    # The j-th of d tied events has a risk set without j / d of each of those rows.
    fractions = (
        pd.Series(time_indices).groupby(time_indices).cumcount().to_numpy()[:, None] / counts
    )

    def evaluate(predictor: Float64Array) -> Likelihood:
        maxima = np.full(strata.max() + 1, -np.inf)
        np.maximum.at(maxima, strata, predictor)
        predictor = predictor - maxima[strata]
        hazards = np.exp(predictor)[:, None]

        def sum_risk_sets(weighted: Float64Array) -> Float64Array:
            tied = (by_time @ weighted[is_event])[time_indices]
            return risk_sets.sum_over_rows(weighted)[time_indices] - fractions * tied

        totals = sum_risk_sets(hazards).clip(1e-300)

        def integrate(by_event: Float64Array) -> Float64Array:
            sums = risk_sets.sum_over_times(by_time @ (by_event / totals))
            sums[is_event] -= (by_time @ (fractions * by_event / totals))[time_indices]
            return hazards * sums

        weights = integrate(np.ones_like(totals)).clip(1e-300)
        residuals = risk_sets.events - weights

        def apply_information(columns: Float64Array) -> Float64Array:
            return weights * columns - integrate(sum_risk_sets(hazards * columns) / totals)

        def compute_scores(columns: Float64Array) -> Float64Array:
            means = sum_risk_sets(hazards * columns) / totals
            scores = residuals * columns + integrate(means)
            scores[is_event] -= (by_time @ means)[time_indices] / counts
            return scores

        value = predictor[is_event].sum() - np.log(totals).sum()
        return Likelihood(value, residuals[:, 0], weights[:, 0], apply_information, compute_scores)

    return evaluate


def make_survival_likelihood(dataset: EncodedDataset, strata: Int64Array) -> LikelihoodFunction:
    """Return Cox's partial likelihood for the censored response of `dataset`."""
    times, events = dataset.response.original, dataset.events
    assert times is not None
    assert events is not None
    entries = np.full(len(times), -np.inf) if dataset.entries is None else dataset.entries
    return make_cox_likelihood(RiskSets(times, events, strata, entries), strata)


class LikelihoodFit(NamedTuple):
    """The maximum, the inverse of its information, and the last Newton step."""

    likelihood: Likelihood
    coefficients: Float64Array
    inverse_information: Float64Array
    step: Float64Array


def maximize_likelihood(
    evaluate: LikelihoodFunction, columns: Float64Array, start: Sequence[float] = ()
) -> LikelihoodFit:
    """Fit the coefficients of `columns` by Newton's method with step halving.

    The first coefficients begin at `start`, and the others at 0.
    """
    coefficients = np.r_[start, np.zeros(columns.shape[1] - len(start))]
    likelihood = evaluate(columns @ coefficients)
    for _ in range(_MAX_NEWTON_STEPS):
        information = columns.T @ likelihood.apply_information(columns)
        inverse = np.linalg.pinv(information, 1e-14, hermitian=True)
        step = inverse @ (gradient := columns.T @ likelihood.residuals)
        if step @ gradient < _TOLERANCE:
            break
        for halving_count in range(_MAX_HALVINGS):
            proposal = coefficients + step / 2**halving_count
            if (candidate := evaluate(columns @ proposal)).value > likelihood.value:
                coefficients, likelihood = proposal, candidate
                break
        else:
            break
    return LikelihoodFit(likelihood, coefficients, inverse, step)
