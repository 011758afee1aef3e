"""The `effect` label of a column, from the observed z-scores of its basis functions."""

from typing import NamedTuple

import numpy as np

from kmerf.inputs.encoding.columns import to_dense
from kmerf.inputs.encoding.predictors import MISSING_SENTINEL, Predictors
from kmerf.inputs.encoding.response import Response
from kmerf.statistics.adaptive.basis_functions import CURVATURE_BASIS_INDEX, LINEAR_BASIS_INDEX
from kmerf.statistics.adaptive.bayes_factors import (
    LINEAR_CURVE,
    QUADRATIC_CURVE,
    FeatureBlock,
    log_sum_exp,
)
from kmerf.statistics.adaptive.column_models import ColumnModels
from kmerf.statistics.adaptive.components import (
    DISPERSION_COMPONENT,
    MEAN_COMPONENT,
    SHAPE_COMPONENT,
)
from kmerf.statistics.adaptive.cross_products import ResampleBatch
from kmerf.statistics.adaptive.flip_units import FlipProducts
from kmerf.support.arrays import Float64Array, Int64Array

_MIN_LOG_BAYES_FACTOR = 2.0
_MIN_LINEAR_ZSCORE = 2.0
# A strongly nonlinear mean also produces a dispersion signal, which is nearly as strong.
_DISPERSION_MARGIN = 1.2
# Under sign flips that signal can be the stronger, since a mean's z-score is self-normalized.
_STRONG_MEAN_LOG_BAYES_FACTOR = 5.0


class ComponentBayesFactors(NamedTuple):
    """Log Bayes factors by feature: of all response components, the mean and the dispersion."""

    total: Float64Array
    mean: Float64Array
    dispersion: Float64Array

    def find_strongest(self, features: Int64Array | None = None) -> tuple[int, str]:
        """Return the strongest of `features` (default: all) and its dominant component."""
        best = self.total.argmax() if features is None else features[self.total[features].argmax()]
        return int(best), select_dominant_component(*(values[best] for values in self))


def decompose_bayes_factors(
    block: FeatureBlock, batch: ResampleBatch, y: Response
) -> ComponentBayesFactors:
    """Decompose a one-permutation batch. For a categorical y, the dispersion is that of x."""
    scores = block.score_curves(block.compute_chi_squares(batch))[0]
    absent = np.full(block.n_features, -np.inf)
    parts = log_sum_exp(scores, axis=0 if y.is_categorical else 1)
    if y.is_categorical:
        mean = parts[LINEAR_CURVE]
        dispersion = parts[QUADRATIC_CURVE] if block.basis_size > 1 else absent
    else:
        kinds = np.array(block.y.kinds)
        mean, dispersion = (
            log_sum_exp(parts[kinds == kind], axis=0) if kind in kinds else absent
            for kind in (MEAN_COMPONENT, DISPERSION_COMPONENT)
        )
        if isinstance(block.products, FlipProducts):
            dispersion = np.where(mean > _STRONG_MEAN_LOG_BAYES_FACTOR, absent, dispersion)
    return ComponentBayesFactors(log_sum_exp(parts, axis=0).astype(float), mean, dispersion)


def select_dominant_component(total: float, mean: float, dispersion: float) -> str:
    """Return the component that accounts for the log Bayes factor `total`."""
    if max(mean, dispersion) < min(_MIN_LOG_BAYES_FACTOR, total - _MIN_LOG_BAYES_FACTOR):
        return SHAPE_COMPONENT
    is_dispersion = dispersion > max(mean, _DISPERSION_MARGIN * mean)
    return DISPERSION_COMPONENT if is_dispersion else MEAN_COMPONENT


class EffectDescriber:
    """Describes each column by its feature with the largest Bayes factor."""

    def __init__(
        self, models: ColumnModels, x: Predictors, y: Response, observed: ResampleBatch
    ) -> None:
        self.x, self.y, self.components = x, y, models.y
        factors = np.empty((3, len(x.column_indices)))
        self.zscores: dict[int, Float64Array] = {}
        for block, features in zip(models.blocks, models.features, strict=True):
            factors[:, features] = decompose_bayes_factors(block, observed, y)
            zscores = block.products.compute_zscores(observed)[0]
            zscores *= -1 if models.y.is_hazard else 1  # Labels describe survival.
            zscores = zscores.reshape(-1, block.basis_size, len(features)).transpose(2, 0, 1)
            self.zscores |= zip(features.tolist(), zscores, strict=True)
        self.factors = ComponentBayesFactors(*factors)
        self.modified_columns = models.find_modified_columns(observed)

    def describe_column(self, column: int) -> str:
        """Return the label for how y depends on the column with this index."""
        features = np.arange(*np.searchsorted(self.x.column_indices, [column, column + 1]))
        if column in self.modified_columns:
            return "varies with the strata or covariates"
        if label := self._describe_missingness(features):
            return label
        best, kind = self.factors.find_strongest(features)
        if kind == SHAPE_COMPONENT:
            return "changes shape"
        if column in self.x.levels:
            zscores = np.array([self.zscores[int(feature)] for feature in features])
            return self._describe_levels(column, zscores[:, :, LINEAR_BASIS_INDEX], kind)
        is_dispersion = kind == DISPERSION_COMPONENT
        if self.y.is_categorical:
            index = CURVATURE_BASIS_INDEX if is_dispersion else LINEAR_BASIS_INDEX
            label = "wider spread" if is_dispersion else "higher"
            return f"{label} in {self._select_class(self.zscores[best][:, index])}"
        subject, index = self._select_subject(self.zscores[best], kind)
        linear, *nonlinear = self.zscores[best][index]
        # A monotone effect may be nonlinear, so the nonlinear chi-square must exceed a significant
        # linear one by its null mean plus two standard deviations.
        df = len(nonlinear)
        margin = df + 2 * np.sqrt(2 * df) * (abs(linear) > _MIN_LINEAR_ZSCORE)
        if linear**2 < sum(zscore**2 for zscore in nonlinear) - margin:
            return subject + ("changes" if is_dispersion else "curved")
        direction = "rises" if linear > 0 else "falls"
        return subject + ("shifts" if self._is_unsigned(kind) else direction)

    def _describe_missingness(self, features: Int64Array) -> str:
        """Return a label if coding missing values low and high gives opposite slopes, else ""."""
        values = to_dense(self.x.matrix[:, features])
        coded = [features[(values == sign * MISSING_SENTINEL).any(axis=0)] for sign in (-1, 1)]
        if not (len(features) > 1 and len(coded[0]) == len(coded[1]) == 1):
            return ""
        low, high = (self.zscores[int(feature[0])][:, LINEAR_BASIS_INDEX] for feature in coded)
        if np.abs(high - low).max() < max(np.abs(high + low).max(), 2 * _MIN_LINEAR_ZSCORE):
            return ""
        if self.y.is_categorical:
            return f"more often missing in {self._select_class(high - low)}"
        subject, index = self._select_subject((high - low)[:, None], MEAN_COMPONENT)
        direction = "higher" if high[index] > low[index] else "lower"
        verb = "differs" if self._is_unsigned(MEAN_COMPONENT) else direction
        return f"{subject}{verb} where missing"

    def _describe_levels(self, column: int, zscores: Float64Array, kind: str) -> str:
        """Name the most extreme level. `zscores` is indexed by level and basis function of y."""
        levels = ["missing" if level is None else level for level in self.x.levels[column]]
        if self.y.is_categorical:
            level = int(np.abs(zscores).max(axis=1).argmax())
            return f"{levels[level]} is commoner in {self._select_class(zscores[level])}"
        subject, index = self._select_subject(zscores.T, kind)
        level = int(np.abs(zscores[:, index]).argmax())
        if self._is_unsigned(kind) and len(levels) == 1:
            return "shifts"
        direction = "higher" if zscores[level, index] > 0 else "lower"
        return f"{subject}{'differs' if self._is_unsigned(kind) else direction} in {levels[level]}"

    def _select_class(self, zscores: Float64Array) -> str:
        """Return the class with the highest z-score. A binary y has one, for the second class."""
        return str(self.y.names[zscores.argmax() if len(zscores) > 1 else int(zscores[0] > 0)])

    def _is_unsigned(self, kind: str) -> bool:
        return kind == MEAN_COMPONENT and self.components.n_unpooled > 0 and not self.y.names

    def _select_subject(self, zscores: Float64Array, kind: str) -> tuple[str, int]:
        """Return the label's prefix, and the index of the basis function of y that it names."""
        components, names = self.components, self.y.names
        start = len(zscores) - components.n_unpooled
        unpooled = enumerate(components.kinds[len(components.pools) :], start)
        candidates = [index for index, other in unpooled if other == kind]
        if kind == DISPERSION_COMPONENT:
            candidates.append(int(components.pools[components.kinds.index(kind)].argmax()))
        if not candidates:
            return "survival " * components.is_hazard, LINEAR_BASIS_INDEX
        index = candidates[int((zscores[candidates] ** 2).sum(axis=1).argmax())]
        name = f"{names[(index - start) % len(names)]} " if names and index >= start else ""
        return name + "spread " * (kind == DISPERSION_COMPONENT), index
