"""Select the nuisance basis for a dataset, and fit y's model on it."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from kmerf.adjustment.additive_selection import AdditiveSelector, LagSelector
from kmerf.adjustment.dataset import ConditionalDataset, TooManyCovariatesError
from kmerf.adjustment.models import Groups, LikelihoodModel, LinearModel, LogisticModel
from kmerf.adjustment.selection import BasisSelector
from kmerf.adjustment.series import is_time_series
from kmerf.adjustment.survival import (
    MIN_TIME_VARYING_EVENTS,
    CoxModel,
    RiskSets,
    TimeVaryingCoxModel,
)
from kmerf.adjustment.transforms import (
    compute_quantiles,
    reduce_dimension,
    reduce_heavy_tails,
    standardize,
    standardize_raw,
)
from kmerf.inputs.encoding.columns import to_dense
from kmerf.inputs.encoding.response import factorize_rows, is_cluster_level_response
from kmerf.support.arrays import BoolArray, Float64Array, Matrix
from kmerf.support.grouping import compute_group_means
from kmerf.support.messages import DeterminedVariableError

# A sparse x of up to this many elements is treated as a dense one.
MAX_DENSE_ELEMENTS = 5_000_000
# A column with less than this fraction of its variance left is a function of the covariates.
DETERMINED_FRACTION = 1e-6
# The basis is selected for this many principal components of x, and as many of y.
_TARGET_COUNT = 4
# More classes than this share one linear probability model, in place of a logistic model each.
MAX_LOGISTIC_MODELS = 8
# In smaller strata, logistic intercepts are biased, so the likelihood conditions on them.
_MIN_LOGISTIC_STRATUM_SIZE = 10


class NuisanceFit:
    """The models of y given the covariates.

    An *observation* is a row or, if y is constant within clusters, a cluster.

    Attributes
    ----------
    linear_terms : ndarray or sparse array
        x's features by row: standardized, or as normal scores if they are heavy-tailed.
    linear_model : LinearModel
        The projection on the basis, which also models a numeric y.
    likelihood_models : list of LikelihoodModel
        The Cox model, or one model for each class. Empty for a numeric y.
    residuals : ndarray
        The residuals of y, by observation and column.
    dispersion : ndarray
        A column of half-normal scores of the residuals' magnitude, or no column if it is untested.
    """

    def __init__(self, dataset: ConditionalDataset, is_flexible: bool) -> None:
        self.dataset, source = dataset, dataset.source
        labels = source.response.labels
        if source.events is not None:
            labels = 2 * labels + source.events
        if source.entries is not None:
            labels = factorize_rows(np.c_[labels, source.entries])
        is_cluster_level = all(
            is_cluster_level_response(codes, source.clusters)
            for codes in (labels, dataset.fixed_effects)
        )
        self.observations = source.clusters if is_cluster_level else np.arange(len(labels))
        self.first_rows = np.unique(self.observations, return_index=True)[1]
        self.groups = Groups(
            dataset.fixed_effects[self.first_rows], source.clusters[self.first_rows]
        )
        self._selector = self._make_selector()
        self._validate_size()
        self.likelihood_models: list[LikelihoodModel] = []
        self.linear_terms = self._build_linear_terms()
        self._responses = self._transform_responses(is_flexible)
        self.dispersion = self._responses[:, :0]
        fitted = self._fit_models()
        self._validate_residuals()
        if is_flexible:
            self._select_basis(fitted)
            self._add_time_varying_effects()

    def average(self, values: Float64Array) -> Float64Array:
        """Convert values by row to their mean by observation."""
        is_identity = len(self.first_rows) == len(values)
        return values if is_identity else compute_group_means(values, self.observations)

    def residualize_rows(self, values: Float64Array) -> Float64Array:
        """Subtract from each row the least squares fit of its observation."""
        means = self.average(values)
        return values - (means - self._selector.residualize(means))[self.observations]

    @property
    def selected_count(self) -> int:
        """The number of nonlinear functions of the covariates in the basis."""
        return self._selector.basis.shape[1] - self._selector.linear_rank

    @cached_property
    def residual_fractions(self) -> Float64Array:
        """For each feature of x, the fraction of its variance that the basis leaves."""
        return np.concatenate(list(self._generate_residual_fractions()))

    def _generate_residual_fractions(self) -> Iterator[Float64Array]:
        terms, step = self.linear_terms, MAX_DENSE_ELEMENTS // len(self.observations) + 1
        chunks = (to_dense(terms[:, i : i + step]) for i in range(0, terms.shape[1], step))
        return (self.residualize_rows(standardize(chunk)).var(axis=0) for chunk in chunks)

    def _make_selector(self) -> BasisSelector:
        covariates = standardize(self.average(self.dataset.covariates))
        if self.dataset.source.lags:
            return LagSelector(covariates, self.groups)
        if (additive := self.dataset.additive) is None:
            return BasisSelector(covariates, self.groups)
        additive = additive._replace(columns=self.average(additive.columns))
        return AdditiveSelector(covariates, self.groups, additive)

    def _validate_size(self) -> None:
        count, limit = self._selector.linear_rank, self.groups.degrees_of_freedom * 2 // 3
        if count > limit or limit < 2:
            unit = "rows" if len(self.first_rows) == len(self.observations) else "clusters"
            strata = self.groups.strata.max() + 1
            raise TooManyCovariatesError(
                f"There are too many covariates for {len(self.first_rows):,} {unit}"
                + f" in {strata:,} strata" * bool(strata > 1)
                + f": they have {self.dataset.covariates.shape[1]:,} columns and factor levels, "
                f"and at most {limit:,} can be fitted. Pass fewer covariates, or merge levels."
            )

    def _validate_residuals(self) -> None:
        name, variance = self.dataset.source.response.name, self._responses.var(axis=0).sum()
        if self.dataset.source.events is None:
            residuals = self._selector.residualize(self._responses)
            if residuals.var(axis=0).sum() <= 1e-12 * variance:
                raise DeterminedVariableError(
                    f"Nothing is left to test: {name} is determined by what it is adjusted for. "
                    "Drop any covariate that it was computed from."
                )
        if all(chunk.max() < DETERMINED_FRACTION for chunk in self._generate_residual_fractions()):
            raise DeterminedVariableError(
                "Nothing is left to test: every column of x is determined by what it is adjusted "
                "for. Drop any covariate that x repeats or was computed from."
                + " To test a trend, omit time."
                * is_time_series(self.dataset.source)
            )

    def _build_linear_terms(self) -> Matrix:
        matrix = self.dataset.predictors.matrix
        if isinstance(matrix, np.ndarray) or np.prod(matrix.shape) <= MAX_DENSE_ELEMENTS:
            return reduce_heavy_tails(standardize_raw(to_dense(matrix)), self.residualize_rows)
        return (matrix * (1 / to_dense(abs(matrix).max(axis=0)).ravel().clip(1e-300))).tocsc()

    def _transform_responses(self, is_flexible: bool) -> Float64Array:
        source, responses = self.dataset.source, self.dataset.responses[self.first_rows]
        if source.response.is_categorical or source.events is not None:
            return responses
        if getattr(source.response, "has_principal_coordinates", False):
            return responses  # The relative lengths of their axes define the distances.
        responses = standardize_raw(responses)
        if self.dataset.additive:  # Additivity depends on the scale of y.
            return responses
        # A transformation would break a linear model that the user has accepted.
        return (
            reduce_heavy_tails(responses, self._selector.residualize) if is_flexible else responses
        )

    def _select_basis(self, fitted: Float64Array) -> None:
        from scipy.special import ndtri

        selector = self._selector
        x = self.average(reduce_dimension(self.linear_terms, _TARGET_COUNT))
        while True:
            y = reduce_dimension(self.residuals, _TARGET_COUNT)
            fitted = np.c_[reduce_dimension(fitted, _TARGET_COUNT), x - selector.residualize(x)]
            if not selector.extend([y, x], fitted):
                break
            fitted = self._fit_models()
        selector.add_link(np.c_[y + fitted[:, : y.shape[1]], x])
        responses = reduce_dimension(self._responses, _TARGET_COUNT)
        if self.dataset.source.events is not None:  # Censored times are not a regression target.
            responses = y + fitted[:, :1] * self.likelihood_models[0].weights.mean()
        selector.add_leaves(np.c_[responses, x])
        fitted = self._fit_models()
        is_categorical = self.dataset.source.response.is_categorical
        if self.likelihood_models or is_categorical or self.dataset.additive:
            return
        magnitudes = np.linalg.norm(self.residuals, axis=1, keepdims=True)
        # Rounding error would otherwise break ties.
        quantiles = compute_quantiles((magnitudes * self.linear_model.inflation).round(9))
        # Under normal errors these scores are 88% efficient for a scale, and normal scores 69%.
        scores = standardize(ndtri((1 + quantiles) / 2))
        while selector.extend([scores], np.c_[fitted, scores - selector.residualize(scores)]):
            pass
        self.dispersion = scores
        self._fit_models()

    def _add_time_varying_effects(self) -> None:
        events, rank = self.dataset.source.events, self._selector.linear_rank
        if rank and events is not None and events[self.first_rows].sum() >= MIN_TIME_VARYING_EVENTS:
            [model] = self.likelihood_models
            assert isinstance(model, CoxModel)
            self.likelihood_models = [TimeVaryingCoxModel(model, rank)]

    def _fit_models(self) -> Float64Array:
        """Fit y on the current basis, and return the linear predictors."""
        basis, groups, correlation = self._selector.basis, self.groups, 0.0
        residuals = self._selector.residualize(self._responses)
        models = self._make_likelihood_models()
        is_nested = groups.is_clustered and is_cluster_level_response(
            groups.strata, groups.clusters
        )
        if is_nested and not models:
            correlation = float(groups.estimate_intraclass_correlation(residuals).mean())
        self.linear_model = LinearModel(basis, groups, correlation)
        if not models:
            self.residuals = residuals
            return self._responses - residuals
        starts = [model.linear_predictor for model in self.likelihood_models]
        starts = starts or [np.zeros((len(basis), 1))] * len(models)
        self.likelihood_models = [m.fit(start) for m, start in zip(models, starts, strict=True)]
        self.residuals = np.hstack([model.residuals for model in models])
        return np.hstack([model.linear_predictor for model in models])

    def _make_likelihood_models(self) -> list[LikelihoodModel]:
        basis, groups, source = self._selector.basis, self.groups, self.dataset.source
        entries = np.full(len(basis), -np.inf)
        if source.events is not None:
            times, events = self._responses[:, 0], source.events[self.first_rows]
            if source.entries is not None:  # Only the user's unit is common to both times.
                assert source.response.original is not None
                times = source.response.original[self.first_rows]
                entries = source.entries[self.first_rows]
            return [CoxModel(basis, groups, RiskSets(times, events, groups.strata, entries))]
        if not source.response.is_categorical or self._responses.shape[1] > MAX_LOGISTIC_MODELS:
            return []
        columns = [(column, np.ones(len(column), bool)) for column in self._responses.T]
        if self.dataset.additive and len(columns) > 1:
            columns = _compare_with_reference_class(self._responses)
        if (
            not groups.strata.any()
            or np.bincount(groups.strata).mean() >= _MIN_LOGISTIC_STRATUM_SIZE
        ):
            return [LogisticModel(basis, groups, y[:, None], mask[:, None]) for y, mask in columns]
        return [_make_conditional_logit(basis, groups, y, mask) for y, mask in columns]


def _compare_with_reference_class(indicators: Float64Array) -> list[tuple[Float64Array, BoolArray]]:
    """Return each class's indicator, and a mask of its rows and those of the largest other class.

    An additive multinomial model is additive in these log odds, but not in those against the rest.
    """
    first, second = np.argsort(-indicators.sum(axis=0), kind="stable")[:2]
    return [
        (column, column + indicators[:, second if index == first else first] > 0)
        for index, column in enumerate(indicators.T)
    ]


def _make_conditional_logit(
    basis: Float64Array, groups: Groups, outcome: Float64Array, is_included: BoolArray
) -> CoxModel:
    """Return Cox's model with one event time in each stratum, which is exact for 1:m matching."""
    times = np.ones(len(outcome))
    return CoxModel(
        basis,
        groups,
        RiskSets(times, outcome == 1, groups.strata, np.where(is_included, 0.0, 1.0)),
        "conditional logistic",
    )
