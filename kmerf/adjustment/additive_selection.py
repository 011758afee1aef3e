"""Selection of a nuisance basis that must stay additive in some pairs of covariates."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from kmerf.adjustment.dataset import AdditiveTerms
from kmerf.adjustment.models import Groups
from kmerf.adjustment.selection import SCREENED_COUNT, BasisSelector, Candidate
from kmerf.adjustment.transforms import has_three_values, standardize
from kmerf.support.arrays import Float64Array

# An interaction's main effects are selected for y alone, so their threshold is this much lower.
_MAIN_EFFECT_THRESHOLD_REDUCTION = 4.0


class AdditiveSelector(BasisSelector):
    """Starts from `additive`'s columns, and selects no joint function of an excluded pair.

    Link functions, tree leaves and products of three are not additive in any pair.
    """

    def __init__(self, covariates: Float64Array, groups: Groups, additive: AdditiveTerms) -> None:
        super().__init__(covariates, groups)
        budget = self._max_rank - self.linear_rank
        if additive.columns.size:
            self.add_columns(additive.columns)
        self.linear_rank = rank = self.basis.shape[1]
        self._max_rank = rank + min(budget, (groups.degrees_of_freedom - rank) // 3)
        # A selected curve must be richer than the one that the basis already has.
        self._max_frequency *= 2
        padding = covariates.shape[1] - len(additive.is_excluded)
        self._is_allowed = ~np.pad(additive.is_excluded, (0, padding))

    def extend(self, sides: list[Float64Array], fitted: Float64Array) -> bool:
        """Add a function that predicts y, or else a joint function that predicts y or x.

        Steps that predict a product would only isolate its extreme rows, which carry its score.
        """
        self._is_joint_only, self._threshold_reduction = False, _MAIN_EFFECT_THRESHOLD_REDUCTION
        if super().extend(sides[:1], fitted):
            return True
        self._is_joint_only, self._threshold_reduction = True, 0.0
        return super().extend(sides, fitted)

    def add_leaves(self, targets: Float64Array) -> None:
        """Add nothing."""

    def add_link(self, targets: Float64Array) -> None:
        """Add nothing."""

    def _propose_functions(
        self, values: Float64Array, curve: Float64Array, threshold: float, count: int
    ) -> Iterator[Candidate]:
        if not self._is_joint_only:
            yield from super()._propose_functions(values, curve, threshold, count)
            # Cosines of ranks are flat in the tails, where products are large.
            yield Candidate(standardize(values[:, None] ** 3), count)

    def _propose_links(self, targets: Float64Array, fitted: Float64Array) -> Iterator[Candidate]:
        return iter(())

    def _propose_products(self, targets: Float64Array) -> Iterator[Candidate]:
        values, is_allowed = self.covariates, np.triu(self._is_allowed, 1)
        gains = np.square([(values.T * target) @ values for target in targets.T]).max(axis=0)
        gains = gains[is_allowed] / (np.square(values).T @ np.square(values) + 1e-9)[is_allowed]
        for pair in np.argwhere(is_allowed)[np.argsort(-gains)[:SCREENED_COUNT]]:
            yield Candidate(values[:, pair].prod(axis=1, keepdims=True), len(gains))

    def _propose_surfaces(self, variables: list[int]) -> Iterator[Candidate]:
        features = np.flatnonzero(has_three_values(self.covariates))
        for first, second in combinations(variables, 2):
            if self._is_allowed[features[first], features[second]]:
                yield from super()._propose_surfaces([first, second])


class LagSelector(AdditiveSelector):
    """Selects only curves and products. Surfaces of many collinear lags would overfit."""

    def __init__(self, covariates: Float64Array, groups: Groups) -> None:
        super().__init__(
            covariates, groups, AdditiveTerms(covariates[:, :0], np.eye(0, dtype=bool))
        )

    def _propose_surfaces(self, variables: list[int]) -> Iterator[Candidate]:
        return iter(())
