"""The coefficients of a term in linear, logistic and Cox models, with robust standard errors."""

import numpy as np
import pandas as pd

from kmerf.adjustment.survival import RiskSets
from kmerf.adjustment.transforms import compute_root_mean_square
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.statistics.estimates.estimate import Estimate, make_missing_estimate
from kmerf.statistics.estimates.likelihood import (
    LikelihoodFunction,
    make_cox_likelihood,
    make_logistic_likelihood,
    make_survival_likelihood,
    maximize_likelihood,
)
from kmerf.statistics.estimates.nuisance import Nuisance
from kmerf.statistics.estimates.projection import Projection, Sandwich
from kmerf.support.arrays import BoolArray, Float64Array, Int64Array
from kmerf.support.grouping import compute_group_means

CONFOUNDED = make_missing_estimate("the strata or covariates determine it")
UNREPLICATED = make_missing_estimate("it rests on a single row or cluster")
_DIVERGENT = make_missing_estimate("it is infinite, since the model separates the outcomes")
# Under separation, each Newton step still changes the linear predictor by about 1.
_MIN_DIVERGENT_STEP = 0.05
# An intercept for each stratum inflates a log odds ratio by about 1 / (the stratum's size).
_MIN_UNCONDITIONAL_STRATUM_SIZE = 30


def rescale_columns(values: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return columns of any magnitude, centered and with a range of 1, and their divisors."""
    halves = values / 2 - values[0] / 2  # Halves cannot overflow when they are subtracted.
    ranges = np.ptp(halves, axis=0)
    scaled = halves / np.where(ranges > 0, ranges, 1)
    return scaled - scaled.mean(axis=0), 2 * np.where(ranges > 0, ranges, 1)


def estimate_slope(y: Float64Array, term: Float64Array, nuisance: Nuisance) -> Estimate:
    """Return the least squares coefficient of `term`."""
    scaled, scales = rescale_columns(np.c_[y, term])
    projection = nuisance.build_projection()
    if not (direction := projection.extend(scaled[:, 1:])).size:
        return CONFOUNDED
    row_weights = direction[:, 0] / (direction[:, 0] @ scaled[:, 1])
    sandwich, scale = Sandwich(projection, row_weights, nuisance.clusters), scales[0] / scales[1]
    if not sandwich.df:
        return UNREPLICATED
    [std_error] = sandwich.compute_std_errors(projection.residualize(scaled[:, :1]))
    return Estimate("", scale * (row_weights @ scaled[:, 0]), scale * std_error, sandwich.df)


def estimate_log_odds_ratio(outcome: BoolArray, term: Float64Array, nuisance: Nuisance) -> Estimate:
    """Return the logistic coefficient of `term`, conditional on the strata if they are small."""
    fractions = compute_group_means(outcome, nuisance.strata)[nuisance.strata]
    if not len(rows := np.flatnonzero((fractions > 0) & (fractions < 1))):
        return CONFOUNDED
    outcome, term, nuisance = outcome[rows], term[rows, None], nuisance.take(rows)
    sizes = np.bincount(nuisance.strata)[nuisance.strata]
    if sizes.mean() >= _MIN_UNCONDITIONAL_STRATUM_SIZE or nuisance.strata.max() < 10:
        evaluate = make_logistic_likelihood(outcome, nuisance.strata)
        return _estimate_coefficients(evaluate, term, nuisance)[0]
    rows, sets = _match_cases_with_controls(outcome, nuisance.strata)
    clusters = _merge_groups(nuisance.strata, nuisance.clusters)
    matched = Nuisance(nuisance.columns[rows], sets, clusters[rows])
    risk_sets = RiskSets(np.ones(len(rows)), outcome[rows], sets, np.zeros(len(rows)))
    return _estimate_coefficients(make_cox_likelihood(risk_sets, sets), term[rows], matched)[0]


def _match_cases_with_controls(
    outcome: BoolArray, strata: Int64Array
) -> tuple[Int64Array, Int64Array]:
    """Return the rows and the codes of sets that each have one case and its stratum's controls.

    The product of their likelihoods is the conditional one if each stratum has one case, and
    otherwise a composite likelihood whose score is unbiased too.
    """
    cases = pd.DataFrame({"row": np.flatnonzero(outcome), "stratum": strata[outcome]})
    controls = pd.DataFrame({"row": np.flatnonzero(~outcome), "stratum": strata[~outcome]})
    members = pd.concat([cases.reset_index(), cases[["stratum"]].reset_index().merge(controls)])
    return members["row"].to_numpy(), members["index"].to_numpy()


def _merge_groups(first: Int64Array, second: Int64Array) -> Int64Array:
    """Return the codes of the smallest groups that split no group of `first` or `second`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offset = len(first)
    graph = coo_array((np.ones(offset), (first, offset + second)), shape=(2 * offset,) * 2)
    return pd.factorize(connected_components(graph, directed=False)[1][first])[0]


def estimate_log_hazard_ratios(
    dataset: EncodedDataset, terms: Float64Array, nuisance: Nuisance
) -> list[Estimate]:
    """Return the coefficient of each column of `terms` in one Cox model."""
    evaluate = make_survival_likelihood(dataset, nuisance.strata)
    return _estimate_coefficients(evaluate, terms, nuisance)


def _estimate_coefficients(
    evaluate: LikelihoodFunction, terms: Float64Array, nuisance: Nuisance
) -> list[Estimate]:
    projection, (terms, scales) = nuisance.build_projection(), rescale_columns(terms)
    basis, residuals = projection.basis, projection.residualize(terms)
    if projection.extend(terms).shape[1] < terms.shape[1]:
        return [CONFOUNDED] * terms.shape[1]
    lengths = compute_root_mean_square(residuals)
    columns = np.hstack([residuals / lengths, basis * len(basis) ** 0.5])
    fit, estimates = maximize_likelihood(evaluate, columns), []
    weighted = Projection(columns, nuisance.strata, np.sqrt(fit.likelihood.weights))
    # Leverages are those of weighted least squares, which for Cox's model is an approximation.
    inverse = np.linalg.pinv(weighted.basis.T @ (weighted.root_weights[:, None] * columns))
    for index, scale in enumerate(1 / (scales * lengths)):
        if abs(fit.step[index]) / lengths[index] > _MIN_DIVERGENT_STEP:
            estimates.append(_DIVERGENT)
            continue
        influence = columns @ fit.inverse_information[:, index]
        # The variance under the model is 0 if the term is constant in every risk set.
        variance = influence @ fit.likelihood.apply_information(influence[:, None])[:, 0]
        if not 1e-12 / len(columns) < variance < 1e8:
            estimates.append(CONFOUNDED)
            continue
        sandwich = Sandwich(weighted, weighted.basis @ inverse[index], nuisance.clusters)
        scores = fit.likelihood.compute_scores(influence[:, None])[:, 0]
        std_error = np.linalg.norm(np.bincount(nuisance.clusters, scores) * sandwich.inflation)
        estimate = Estimate("", scale * fit.coefficients[index], scale * std_error, sandwich.df)
        estimates.append(estimate if sandwich.df else UNREPLICATED)
    return estimates
