"""The sentences that state a test's hypotheses and design."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

from kmerf.adjustment.fitting import MAX_LOGISTIC_MODELS
from kmerf.adjustment.series import is_time_series
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.procedure.dispatch import HypothesisTest
from kmerf.procedure.settings import Settings
from kmerf.procedure.sign_flip_test import SignFlipTest
from kmerf.support.messages import join_names, join_truncated

_MAX_LISTED_COVARIATES = 6


class Hypotheses(TypedDict):
    """The fields of an `Account` that state what was tested."""

    title: str
    hypothesis: str
    alternative: str
    data_name: str


def describe_hypotheses(
    dataset: EncodedDataset,
    sample_sizes: Sequence[int],
    is_adaptive: bool,
) -> Hypotheses:
    """Describe a k-sample test or, if `sample_sizes` is empty, an independence test."""
    condition = " within each stratum" * bool(dataset.strata.any())
    names = list(map(str, dataset.covariates.names)) if dataset.covariates else []
    if dataset.interactions:
        tested = {c for term in dataset.interactions.tested.values() for side in term for c in side}
        names += [str(name) for i, name in enumerate(dataset.predictors.names) if i not in tested]
    if dataset.lags:
        condition += f"{',' * bool(condition)} given {_describe_past(dataset)}"
    elif given := [*names, "its own past"] if is_time_series(dataset) else names:
        if len(given) > _MAX_LISTED_COVARIATES:
            given[_MAX_LISTED_COVARIATES - 2 : -1] = [
                f"{len(given) - _MAX_LISTED_COVARIATES + 1} more"
            ]
        condition += f"{',' * bool(condition)} given {join_truncated(given, len(given), 'and')}"
    if dataset.interactions:
        response, terms = dataset.response.name, list(dataset.interactions.tested)
        subject = f"the {_describe_scale(dataset)} of {response}"
        return Hypotheses(
            title="KMERF interaction test",
            hypothesis=f"{subject} has no interaction {join_names(terms, 'or')}{condition}",
            alternative=f"{subject} has an interaction {join_names(terms, 'or')}{condition}",
            data_name=f"{response} against {join_names(terms)}",
        )
    prefix = "Adaptive KMERF" if is_adaptive else "KMERF"
    if len(sample_sizes):
        return Hypotheses(
            title=f"{prefix} k-sample test",
            hypothesis=f"the {len(sample_sizes)} samples share one distribution{condition}",
            alternative=f"the samples differ in distribution{condition}",
            data_name=f"samples of {join_truncated(map(str, sample_sizes))} rows",
        )
    response, columns = dataset.response.name, list(dataset.predictors.tested_names)
    lags = f"{_format_lags(1, dataset.lags)} of " * bool(dataset.lags)
    return Hypotheses(
        title=f"{prefix} independence test",
        hypothesis=f"{response} is independent of {lags}{join_names(columns)}{condition}",
        alternative=f"{response} depends on {lags}{join_names(columns, 'or')}{condition}",
        data_name=f"{response} against {join_names(columns)}",
    )


def _format_lags(first: int, last: int) -> str:
    return f"lag {first}" if first == last else f"lags {first} to {last}"


def _describe_past(dataset: EncodedDataset) -> str:
    """Return the conditioning set of a test of lags."""
    given = [f"its own past (at least {_format_lags(1, dataset.lags + 1)})"]
    for first, columns in enumerate([dataset.covariates, dataset.lagged_covariates]):
        if columns:
            given.append(
                f"{_format_lags(first, dataset.lags)} of {join_names(list(columns.names))}"
            )
    return ", ".join([*given, "a trend and any seasons"])


def _describe_scale(dataset: EncodedDataset) -> str:
    """Return the function of y's distribution that is additive under an interaction's null."""
    if dataset.events is not None:
        return "log hazard"
    if not dataset.response.is_categorical:
        return "centroid" if getattr(dataset.response, "has_principal_coordinates", 0) else "mean"
    is_logistic = len(dataset.response.names) <= MAX_LOGISTIC_MODELS
    return "log odds" if is_logistic else "probability of each class"


def describe_variance(dataset: EncodedDataset) -> str:
    """Return the name of the variance that the forest's R-squared is a fraction of."""
    y = dataset.response
    if dataset.events is not None and (dataset.entries is not None or not dataset.events.all()):
        return "variance of the events (martingale residuals)"
    if getattr(y, "has_principal_coordinates", False):
        return "variance of the distances' principal coordinates"
    if y.is_categorical:
        return "variance of the class indicators"
    return f"variance of the {'standardized columns of the ' * bool(y.names)}response"


class DesignDescription(TypedDict):
    """The fields of an `Account` that state how the null distribution was obtained."""

    design: str
    forest: str
    is_conditional: bool
    approximation: NotRequired[str]
    adjustment: NotRequired[str]
    residual_fraction: NotRequired[float]


def describe_design(
    dataset: EncodedDataset, test: HypothesisTest, settings: Settings
) -> DesignDescription:
    """Describe the resampling of the user's `dataset`. A free permutation has the design ""."""
    suffixes = {argument: f" ({name})" for argument, name in dataset.group_names.items()}
    cluster_count, stratum_count = dataset.clusters.max() + 1, test.dataset.strata.max() + 1
    has_clusters = cluster_count < len(dataset.row_indices)
    units = f"{cluster_count:,} whole clusters{suffixes.get('clusters', '')}"
    if dataset.block_length:
        units = f"{cluster_count:,} blocks of at least {dataset.block_length:,} consecutive rows"
    units, strata = units if has_clusters else "rows", f"strata{suffixes.get('strata', '')}"
    if isinstance(test, SignFlipTest):
        return DesignDescription(
            design=f"the score contributions of {units} flipped in sign"
            + f", with an intercept for each of {stratum_count:,} {strata}"
            * bool(stratum_count > 1),
            forest=f"{test.forest.spec.describe(False)}, fitted to residuals"
            if test.forest
            else "",
            is_conditional=True,
            approximation=_describe_approximation(dataset),
            adjustment=_describe_adjustment(test, settings),
            residual_fraction=test.design.residual_fraction,
        )
    if stratum_count > dataset.strata.max() + 1:
        kind = "covariate strata" if dataset.covariates else "strata of equal cluster size"
        strata = kind + f" inside the {strata}" * bool(dataset.strata.any())
    within = f" within {stratum_count:,} {strata}" * bool(stratum_count > 1)
    return DesignDescription(
        design=f"{units} permuted{within}" if has_clusters or within else "",
        forest=settings.forest.describe(dataset.response.is_categorical),
        is_conditional=bool(within),
    )


def _describe_approximation(dataset: EncodedDataset) -> str:
    reasons = {
        "the main effects were fitted": dataset.interactions is not None,
        "the rows are a time series": is_time_series(dataset) or dataset.block_length > 0,
        "the covariates were fitted": dataset.covariates is not None,
        "some times are censored": dataset.events is not None and not dataset.events.all(),
        "rows enter the risk sets late": dataset.entries is not None,
    }
    listed = [reason for reason, applies in reasons.items() if applies]
    return " and ".join(listed) or "the clusters are not exchangeable"


def _describe_adjustment(test: SignFlipTest, settings: Settings) -> str:
    fit = test.design.fit
    if not fit.dataset.covariates.shape[1]:
        return ""
    model = fit.likelihood_models[0].name if fit.likelihood_models else "linear"
    count = fit.selected_count
    if fit.dataset.additive:
        curves = " main effects of any shape" * (settings.adjustment == "flexible")
        return f"{settings.adjustment}: a {model} model with{curves or ' linear main effects'}"
    return f"{settings.adjustment}: a {model} model" + (
        f" with {count or 'no'} nonlinear term{'s' * (count != 1)}"
    ) * (settings.adjustment == "flexible")
