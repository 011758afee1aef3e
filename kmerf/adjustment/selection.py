"""Forward selection of the nuisance basis.

The basis starts as the covariates. A function of them is added if it predicts y or x (the double
selection of Belloni, Chernozhukov and Hansen), because the test's bias is the product of what the
basis misses on each side. Linear confounding then costs what it costs a linear model.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from kmerf.adjustment.candidates import build_curve, build_surface, find_best_steps, fit_sigmoid
from kmerf.adjustment.models import Groups
from kmerf.adjustment.transforms import (
    compute_quantiles,
    compute_root_mean_square,
    has_three_values,
    reduce_dimension,
    standardize,
)
from kmerf.support.arrays import Float64Array, Int64Array

# A candidate's score is its deviance minus twice the log of the number of its kind. The first
# selection needs the higher score, since it is what costs power under linear confounding.
ENTRY_THRESHOLD, CONTINUATION_THRESHOLD = 13.0, 8.0
# Each step evaluates this many variables and products exactly, after a screen of them all.
SCREENED_COUNT = 4
# Up to this many covariates, products of three are screened too.
_MAX_COVARIATES_FOR_TRIPLES = 8
# At most this many terms times the root of the number of observations are selected.
TERMS_PER_ROOT, _MAX_SELECTED_COUNT = 2.5, 150
# Confounding is strongly nonlinear if selection explains this fraction of both x and y.
STRONG_NONLINEARITY = 0.1
# The tree has this many leaves times the root of the number of clusters. Fewer than five are
# too coarse to be local.
LEAVES_PER_ROOT, _MIN_LEAF_COUNT, _MAX_LEAF_COUNT = 0.8, 5, 40
# Fitted values contain their own row's response, so functions of them overfit if selected often.
MAX_LINK_TERMS = 3
# A sigmoid is expensive to fit, so it is a candidate only in the first steps.
SIGMOID_STEPS, _MAX_SIGMOID_DIRECTIONS = 2, 16
# The positions of the steps that are always added, in standard deviations of their index.
LINK_THRESHOLDS = (-0.4, 0.4)
# A column with less than this fraction of its variance outside the basis is collinear with it.
_COLLINEAR = 1e-7
# A curve has this many cosines times the cube root of the number of clusters.
FREQUENCIES_PER_ROOT = 0.85


class Candidate(NamedTuple):
    """Columns that are tested together, one of `multiplicity` candidates of their kind.

    Selecting them also adds `companions`: a variable with one nonlinear term likely has more,
    each too weak to be selected.
    """

    columns: Float64Array
    multiplicity: float
    companions: Float64Array | None = None
    is_link: bool = False


class BasisSelector:
    """Holds `basis`: orthogonal columns of unit mean square, centered within strata."""

    _threshold_reduction = 0.0

    def __init__(self, covariates: Float64Array, groups: Groups) -> None:
        self.covariates, self.groups = covariates, groups
        self.basis = np.empty((len(covariates), 0))
        self.add_columns(covariates)
        self.linear_rank = self.basis.shape[1]
        free_count = (groups.degrees_of_freedom - self.linear_rank) // 3
        budget = min(free_count, TERMS_PER_ROOT * len(covariates) ** 0.5, _MAX_SELECTED_COUNT)
        self._max_rank = self.linear_rank + budget
        self._max_total_rank = groups.degrees_of_freedom * 2 // 3
        self._linear_variances: Float64Array | None = None
        self.shared_nonlinearity = 0.0
        self._cluster_count = cluster_count = int(groups.clusters.max()) + 1
        self._max_frequency = int(np.clip(FREQUENCIES_PER_ROOT * cluster_count ** (1 / 3), 2, 12))
        self._degree = min(int(1.6 * cluster_count**0.25), 6)
        self._variables = covariates[:, has_three_values(covariates)]
        self._order = np.argsort(self._variables, axis=0)
        self._quantiles = compute_quantiles(self._variables)
        self._squares = standardize(self._variables**2)
        self._get_curve = lru_cache(2 * SCREENED_COUNT)(
            lambda j: build_curve(self._variables[:, j], self._quantiles[:, j], self._max_frequency)
        )
        self._factors, self._link_count, self._step_count = covariates, 0, 0
        if covariates.shape[1] <= _MAX_COVARIATES_FOR_TRIPLES:
            first, second = np.triu_indices(covariates.shape[1], 1)
            products = standardize(covariates[:, first] * covariates[:, second])
            self._factors = np.hstack([covariates, products])

    def residualize(self, values: Float64Array) -> Float64Array:
        """Return the least squares residuals on the strata and the basis."""
        centered = values - self.groups.average_strata(values)
        return centered - self.basis @ (self.basis.T @ centered / len(values))

    def add_columns(self, columns: Float64Array) -> None:
        """Extend the basis to span `columns`."""
        # The second pass removes the rounding error of the first.
        added = _orthonormalize(self.residualize(self.residualize(standardize(columns))))
        self.basis = np.hstack([self.basis, added * len(added) ** 0.5])

    def extend(self, sides: list[Float64Array], fitted: Float64Array) -> bool:
        """Add the best candidate, and return False if none reaches its threshold.

        `sides` has the residuals of y and, optionally, those of x. Each column of `fitted` is a
        linear predictor, whose functions approximate a link function.
        """
        rank = self.basis.shape[1]
        targets = self.residualize(np.hstack(sides))
        squares = np.square(targets).sum(axis=0) + 1e-12 * len(targets)
        targets /= np.sqrt(squares)
        starts = np.cumsum([0, *(side.shape[1] for side in sides[:-1])])
        threshold = ENTRY_THRESHOLD
        if len(sides) == 2:
            self._update_nonlinearity(squares / (self.groups.degrees_of_freedom - rank), starts)
            if self.shared_nonlinearity > STRONG_NONLINEARITY:
                threshold = CONTINUATION_THRESHOLD
        if rank >= self._max_rank or not self.covariates.shape[1]:
            return False
        penalty = sum(2 * math.log(side.shape[1]) for side in sides)
        variables, thresholds = self._screen_variables(targets)
        # Surfaces are large, so they are tried only when no smaller candidate is selected.
        for candidates in (
            self._propose_terms(variables, thresholds, targets, fitted),
            self._propose_surfaces(variables),
        ):
            if not (proposed := list(candidates)):
                continue
            deviances = self._compute_deviances(proposed, targets)
            scores = np.maximum.reduceat(deviances, starts, axis=1).sum(axis=1) - penalty
            scores -= 2 * np.log([candidate.multiplicity for candidate in proposed])
            if scores.max() > threshold - self._threshold_reduction:
                self._add_candidate(proposed[scores.argmax()])
                break
        return self.basis.shape[1] > rank

    def _update_nonlinearity(self, variances: Float64Array, starts: Int64Array) -> None:
        """Measure the smaller of the fractions of x and y that the selected terms explain."""
        if self._linear_variances is None:
            self._linear_variances = variances
        explained = np.maximum.reduceat(1 - variances / self._linear_variances, starts)
        self.shared_nonlinearity = float(explained.min())

    def add_link(self, targets: Float64Array) -> None:
        """Add smooth steps in the direction that predicts y and x best, whatever their score.

        In a small sample, a threshold or a link function of that index is too weak to be
        selected, but strong enough to bias the test. Strong nonlinearity gets `add_leaves` instead.
        """
        is_full = self.basis.shape[1] + len(LINK_THRESHOLDS) > self._max_total_rank
        if (
            self.covariates.shape[1] < 2
            or is_full
            or self.shared_nonlinearity > STRONG_NONLINEARITY
        ):
            return
        residuals = self.residualize(targets)
        fitted = targets - self.groups.average_strata(targets) - residuals
        index = reduce_dimension(fitted / compute_root_mean_square(residuals), 1)
        self.add_columns(np.tanh(3 * (standardize(index) - np.array(LINK_THRESHOLDS))))

    def add_leaves(self, targets: Float64Array) -> None:
        """Under strongly nonlinear confounding, add the leaves of a tree of y and x.

        Nonlinear confounding is seldom captured in full, and what remains near a sharp boundary
        is too local to be selected, but biases the test.
        """
        from sklearn.tree import DecisionTreeRegressor

        count = min(int(LEAVES_PER_ROOT * self._cluster_count**0.5), _MAX_LEAF_COUNT)
        count = min(count, self._max_total_rank - self.basis.shape[1])
        if self.shared_nonlinearity <= STRONG_NONLINEARITY or count < _MIN_LEAF_COUNT:
            return
        centered = targets - self.groups.average_strata(targets)
        scaled = centered / compute_root_mean_square(self.residualize(targets))
        tree = DecisionTreeRegressor(max_leaf_nodes=count, min_samples_leaf=2, random_state=0)
        leaves = tree.fit(self.covariates, scaled).apply(self.covariates)
        self.add_columns(1.0 * (leaves[:, None] == np.unique(leaves)))

    def _screen_variables(self, targets: Float64Array) -> tuple[list[int], Float64Array]:
        """Return the variables with the best step or square, and each variable's threshold."""
        gains, thresholds = find_best_steps(self._variables, self._order, targets)
        square_gains = np.square(targets.T @ self._squares) / len(targets)
        gains = np.maximum(gains, square_gains.max(axis=0))
        return np.argsort(-gains)[:SCREENED_COUNT].tolist(), thresholds

    def _propose_terms(
        self,
        variables: list[int],
        thresholds: Float64Array,
        targets: Float64Array,
        fitted: Float64Array,
    ) -> Iterator[Candidate]:
        for j in variables:
            values, count = self._variables[:, j], len(thresholds)
            yield from self._propose_functions(values, self._get_curve(j), thresholds[j], count)
        if self.covariates.shape[1] > 1:
            yield from self._propose_products(targets)
            if self._link_count < MAX_LINK_TERMS:
                yield from self._propose_links(targets, fitted)

    def _propose_links(self, targets: Float64Array, fitted: Float64Array) -> Iterator[Candidate]:
        """Propose functions of the linear predictors, which approximate a link function."""
        fitted = standardize(fitted)
        quantiles = compute_quantiles(fitted)
        gains, thresholds = find_best_steps(fitted, np.argsort(fitted, axis=0), targets)
        for j in np.argsort(-gains)[:2]:
            values, count = fitted[:, j], 2 * fitted.shape[1]
            curve = build_curve(values, quantiles[:, j], self._max_frequency)
            for candidate in self._propose_functions(values, curve, thresholds[j], count):
                yield candidate._replace(is_link=True)
        if fitted.shape == targets.shape and self._step_count < SIGMOID_STEPS:
            yield from self._propose_sigmoid(targets, fitted, int(gains.argmax()))

    def _propose_sigmoid(
        self, targets: Float64Array, fitted: Float64Array, best: int
    ) -> Iterator[Candidate]:
        """Fit a boundary to the sum of a target and its most correlated one, which may share it.

        The fit removes noise from that sum alone, which would make x and y negatively correlated.
        Its derivatives are therefore added too, and remove as much from their difference.
        """
        # It tilts only along the earliest columns, and pays for each, or it would overfit.
        directions = self.basis[:, : self.linear_rank + _MAX_SIGMOID_DIRECTIONS]
        # With more derivatives than half of the remaining budget, it would fit a true effect of x.
        if self.basis.shape[1] + 2 * (directions.shape[1] + 2) > self._max_rank:
            return
        correlations = targets.T @ targets[:, best]
        pair = np.argsort(-np.abs(correlations))[:2]
        signs = np.sign(correlations[pair])[:, None]
        index = standardize(fitted[:, pair] @ signs)
        target = standardize(targets[:, pair] @ signs) / len(targets) ** 0.5
        threshold = find_best_steps(index, np.argsort(index, axis=0), target)[1]
        start = 2 * (index - threshold)[:, 0]
        sigmoid = fit_sigmoid(start, directions, target[:, 0], self.residualize)
        companions = np.c_[sigmoid, sigmoid**2, (1 - sigmoid**2) * directions]
        yield Candidate(sigmoid, math.exp(0.75 * directions.shape[1] + 2.5), companions, True)

    def _propose_products(self, targets: Float64Array) -> Iterator[Candidate]:
        width = self.covariates.shape[1]
        covariances = [(self._factors.T * target) @ self.covariates for target in targets.T]
        gains = np.square(covariances).max(axis=0)
        gains /= np.square(self._factors).T @ np.square(self.covariates) + 1e-9
        # A product of three can be formed in three ways.
        for flat_index in np.argsort(-gains, axis=None)[: 3 * SCREENED_COUNT]:
            factor, j = divmod(flat_index, width)
            product = self._factors[:, [factor]] * self.covariates[:, [j]]
            yield Candidate(product, math.comb(width, 2) if factor < width else gains.size)

    def _propose_functions(
        self, values: Float64Array, curve: Float64Array, threshold: float, count: int
    ) -> Iterator[Candidate]:
        yield Candidate(curve[:, :1], count, companions=curve)
        yield Candidate(curve, count)
        # The best of n correlated steps is like the best of about log(n) independent ones.
        yield Candidate((values > threshold).astype(float)[:, None], count * math.log(len(values)))

    def _propose_surfaces(self, variables: list[int]) -> Iterator[Candidate]:
        for first, second in combinations(variables, 2):
            surface = build_surface(
                self._quantiles[:, first], self._quantiles[:, second], self._degree
            )
            if self.basis.shape[1] + surface.shape[1] <= self._max_rank:
                yield Candidate(surface, math.comb(self._variables.shape[1], 2))

    def _compute_deviances(
        self, candidates: list[Candidate], targets: Float64Array
    ) -> Float64Array:
        """Return ``-2 log p`` of the F-test, by candidate and target."""
        from scipy.special import betainc

        is_single = np.array([candidate.columns.shape[1] == 1 for candidate in candidates])
        blocks = [candidate.columns for candidate in candidates]
        r_squared, design_effects = np.empty((2, len(candidates), targets.shape[1]))
        ranks = np.ones((len(candidates), 1))
        if len(singles := np.flatnonzero(is_single)):
            columns = self.residualize(standardize(np.hstack([blocks[i] for i in singles])))
            lengths = np.square(columns).sum(axis=0)
            columns /= np.sqrt(np.where(lengths > _COLLINEAR * len(columns), lengths, np.inf))
            r_squared[singles], design_effects[singles] = self._fit_blocks(
                columns.T[..., None], targets
            )
        for i in np.flatnonzero(~is_single):
            block = _orthonormalize(self.residualize(blocks[i]))
            ranks[i] = max(block.shape[1], 1)
            r_squared[[i]], design_effects[[i]] = self._fit_blocks(block[None], targets)
        df = (self.groups.degrees_of_freedom - self.basis.shape[1]) / design_effects
        pvalues = betainc(np.maximum(df - ranks, 1e-9) / 2, ranks / 2, (1 - r_squared).clip(0, 1))
        # Past the underflow of p, the deviance of a likelihood ratio test takes over.
        deviances = -df * np.log1p(-r_squared.clip(max=1 - 1e-15))
        return np.where(pvalues > 1e-300, -2 * np.log(pvalues.clip(1e-300)), deviances)

    def _fit_blocks(
        self, blocks: Float64Array, targets: Float64Array
    ) -> tuple[Float64Array, Float64Array]:
        """Return the R-squared and the design effect, by orthonormal block and target.

        The design effect of unequal variances, and Moulton's of clusters, keep noise from being
        selected where a block has few rows or clusters.
        """
        coefficients = blocks.transpose(0, 2, 1) @ targets
        r_squared, rank = np.square(coefficients).sum(axis=1), max(blocks.shape[2], 1)
        leverages = np.square(blocks).sum(axis=2)
        if rank == 1 == blocks.shape[2]:  # Expanding the square avoids an array for each block.
            slopes, cubes = coefficients[:, 0], leverages * blocks[..., 0]
            fourth_moments = np.einsum("bi,bi->b", leverages, leverages)[:, None]
            local = (
                leverages @ targets**2 - 2 * slopes * (cubes @ targets) + r_squared * fourth_moments
            )
        else:
            local = leverages @ np.square(targets - blocks[0] @ coefficients[0]) / rank
        effects = (local * len(targets) / (1 - r_squared).clip(1e-9)).clip(1)
        if self.groups.is_clustered:
            columns = blocks.transpose(1, 0, 2).reshape(len(targets), -1)
            sizes = (
                self.groups.average_clusters(columns) * self.groups.cluster_sizes * columns
            ).sum(axis=0)
            sizes = sizes.reshape(len(blocks), -1).sum(axis=1, keepdims=True) / rank
            effects *= 1 + self.groups.estimate_intraclass_correlation(targets) * (sizes - 1).clip(
                0
            )
        return r_squared, effects

    def _add_candidate(self, candidate: Candidate) -> None:
        self._link_count += candidate.is_link
        self._step_count += 1
        if candidate.columns.shape[1] == 1:
            self._factors = np.hstack([self._factors, standardize(candidate.columns)])
        self.add_columns(
            candidate.columns if candidate.companions is None else candidate.companions
        )


def _orthonormalize(columns: Float64Array) -> Float64Array:
    """Return an orthonormal basis for the residuals of standardized columns."""
    if columns.shape[1] == 1:
        length = float(np.square(columns).sum())
        return columns / length**0.5 if length > _COLLINEAR * len(columns) else columns[:, :0]
    variances, directions = np.linalg.eigh(columns.T @ columns)
    is_kept = variances > _COLLINEAR * len(columns)
    return columns @ (directions[:, is_kept] / np.sqrt(variances[is_kept]))
