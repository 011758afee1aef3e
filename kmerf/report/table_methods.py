"""The methods paragraph of a table of terms, pairs, responses or columns."""

import pandas as pd

from kmerf.inputs.dataset import Dataset
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.procedure.settings import Settings
from kmerf.report.descriptions import (
    KMERF_SOURCE,
    SEQUENTIAL_SOURCE,
    SIGN_FLIP_SOURCE,
    join_paragraph,
)
from kmerf.support.messages import join_names, join_truncated
from kmerf.support.version import VERSION

_MAX_LISTED_COVARIATES = 12
_HOLM = "P-values were corrected for the family-wise error rate by Holm's method"
_STEP_DOWN = (
    "P-values were corrected for the family-wise error rate by Westfall and Young's step-down "
    "method, and q-values estimate the false discovery rate from the same resamples"
)
_INTERVALS = (
    "Their 95% confidence intervals use leverage-corrected sandwich standard errors{} and "
    "Satterthwaite's degrees of freedom, and are not corrected for the number of {}"
)


def format_term_methods(table: pd.DataFrame, dataset: Dataset, settings: Settings, y: str) -> str:
    """Return the paragraph of `term_test`, whose response is named `y`."""
    others = ["the other terms"] * (len(table) > 1)
    subject = f"whether {y} depends on {_list_rows(table, 'term')}"
    sentences = _describe_tests(table, dataset, settings, subject, others)
    if dataset.formula_interactions:
        sentences.insert(
            1,
            "An interaction was tested against a model that is additive in its variables, with "
            "basis functions and no forest, and a main effect without the interactions",
        )
    return join_paragraph([*sentences, *_describe_estimates(table, dataset, "terms")])


def format_pair_methods(table: pd.DataFrame, dataset: Dataset, settings: Settings) -> str:
    """Return the paragraph of `pairwise_test`."""
    subject = f"whether the two groups differ in distribution in {_count_rows(table, 'pair')}"
    sentences = _describe_tests(table, dataset, settings, subject)
    return join_paragraph([*sentences, *_describe_estimates(table, dataset, "pairs")])


def format_screen_methods(table: pd.DataFrame, dataset: Dataset, settings: Settings) -> str:
    """Return the paragraph of `screen`."""
    subject = f"whether {_count_rows(table, 'outcome')} depends on {join_names([*dataset.x.names])}"
    return join_paragraph(
        [
            *_describe_tests(table, dataset, settings, subject),
            "Q-values control the false discovery rate by Benjamini and Hochberg's method",
            "R-squared measures how well the forest predicts each outcome out of bag",
        ]
    )


def format_feature_methods(
    table: pd.DataFrame, dataset: Dataset, encoded: EncodedDataset, settings: Settings
) -> str:
    """Return the paragraph of `feature_test` or `ksample_features`."""
    y, row_count = encoded.response.name, len(encoded.row_indices)
    column_count = len(dataset.x.names)
    columns = _count_rows(table.iloc[:column_count], "column")
    subject = f"whether {y} depends on {columns} by itself"
    if dataset.sample_side == "y":
        subject = f"whether the samples differ in {columns}"
    exact = table["exact"] if "exact" in table else pd.Series(True, table.index)
    sentences = [
        f"We tested {subject}{_describe_conditions(dataset, [])} with kmerf {VERSION} "
        f"({KMERF_SOURCE}; n = {row_count:,} rows; seed {settings.seed})",
        "The statistic is a Bayes factor for basis functions of the column (linear, nonlinear and "
        "dispersion effects)",
        *["Each pair of columns was also tested for an interaction"] * (len(table) > column_count),
        *_describe_resampling(exact, dataset, settings, f"{settings.reps:,}", is_sequential=False),
        _STEP_DOWN,
    ]
    if "estimate" in table and table.estimate.notna().any():
        sentences += [
            "Shifts are least squares differences between samples in a column's mean, or in a "
            "level's proportion, adjusted for the same variables",
            _format_intervals(dataset, "columns"),
            *_describe_contrast_correction(table),
        ]
    return join_paragraph(sentences)


def _count_rows(table: pd.DataFrame, noun: str) -> str:
    return f"each of {len(table):,} {noun}s" if len(table) > 1 else f"one {noun}"


def _list_rows(table: pd.DataFrame, noun: str) -> str:
    return f"{_count_rows(table, noun)} ({join_names(list(table.index), max_items=8)})"


def _describe_tests(
    table: pd.DataFrame,
    dataset: Dataset,
    settings: Settings,
    subject: str,
    others: list[str] | None = None,
) -> list[str]:
    tested = table[table.pvalue.notna()]
    is_adaptive = settings.adaptive
    if is_adaptive is None:
        is_conditional = not dataset.design.keys().isdisjoint({"covariates", "time", "event"})
        is_adaptive = is_conditional or not tested.exact.all()
    extension = "an extension of " * (not tested.exact.all())
    statistic = (
        "a weighted sum of Bayes factors for basis functions of the columns (linear, nonlinear and "
        "dispersion effects) and for a random forest"
        if is_adaptive
        else "that of a random forest"
    )
    sizes = " to ".join(f"{n:,}" for n in sorted({tested.nobs.min(), tested.nobs.max()}))
    sentences = [
        f"We tested {subject}{_describe_conditions(dataset, others or [])} with "
        f"{'an adaptive extension of ' if is_adaptive else extension}the KMERF test "
        f"({KMERF_SOURCE}), as implemented in kmerf {VERSION} (n = {sizes} rows; seed "
        f"{settings.seed})",
        f"The statistic is {statistic}",
        *_describe_resampling(
            tested.exact, dataset, settings, f"up to {tested.reps.max():,}", settings.is_sequential
        ),
    ]
    if count := len(table) - len(tested):
        sentences.append(f"{count:,} of {len(table):,} could not be tested")
    return sentences


def _describe_conditions(dataset: Dataset, others: list[str]) -> str:
    design, given = dataset.design, list(others)
    if "covariates" in design:
        given += map(str, design["covariates"].names)
    # With clusters, time only sorts rows. Samples that are windows of it are cut into blocks.
    if "time" in design and "clusters" not in design:
        given.append("the past" if dataset.sample_side is None else "the serial correlation")
    lags = f", at lags 1 to {dataset.lags}" * bool(dataset.lags)
    listed = join_truncated(given, _MAX_LISTED_COVARIATES, "and")
    return lags + f", given {listed}," * bool(given)


def _name_groups(dataset: Dataset, argument_name: str) -> str:
    table = dataset.design[argument_name]
    return argument_name + f" ({join_names(list(table.names))})" * table.is_named


def _describe_resampling(
    is_exact: pd.Series, dataset: Dataset, settings: Settings, count: str, is_sequential: bool
) -> list[str]:
    design, sentences = dataset.design, []
    units = f"whole {_name_groups(dataset, 'clusters')}" if "clusters" in design else "rows"
    strata = _name_groups(dataset, "strata") if "strata" in design else ""
    is_adjusted = "covariates" in design or (is_exact.index.name == "term" and len(is_exact) > 1)
    if is_exact.any():
        groups = [*filter(None, [strata]), *["cells of the adjusting categories"] * is_adjusted]
        sentences.append(
            f"The p-values are exact{_list_exact_rows(is_exact)}, from {count} permutations of "
            + units
            + f" within {' and '.join(groups)}" * bool(groups)
            + f", with sequential stopping ({SEQUENTIAL_SOURCE})" * is_sequential
        )
    if not is_exact.all():
        if "time" in design and "clusters" not in design and dataset.sample_side:
            units = "rows, or blocks of consecutive rows"
        sentences.append(
            f"{'The others' if is_exact.any() else 'The p-values'} are approximate, from {count} "
            f"sign flips of the score contributions of {units} ({SIGN_FLIP_SOURCE})"
            + f", with an intercept for each of the {strata}"
            * bool(strata)
        )
    if is_adjusted:
        sentences.append(
            "Regression adjustments were linear"
            if settings.adjustment == "linear"
            else "Regression adjustments included any nonlinear terms that double selection chose"
        )
    return sentences


def _list_exact_rows(is_exact: pd.Series) -> str:
    return f" for {join_names([*is_exact.index[is_exact]])}" * (not is_exact.all())


def _describe_estimates(table: pd.DataFrame, dataset: Dataset, noun: str) -> list[str]:
    variation = "the residual sum of squares"
    if dataset.metric is not None:
        variation = "PERMANOVA's residual sum of squares"
    if "time" in dataset.design and "clusters" not in dataset.design:
        variation += " of the innovations"
    subject = "the groups explain" if noun == "pairs" else "the term explains"
    definition = f"the fraction of {variation} that {subject} in the sample"
    if "event" in dataset.design:
        definition = (
            "1 - exp(-LR / events), where LR is the likelihood ratio statistic of Cox's model"
        )
    spline = ", with a natural cubic spline of a numeric term if that lowered the BIC"
    sentences = [_HOLM] * (len(table) > 1)
    sentences.append(f"Partial R-squared is {definition}" + spline * (noun == "terms"))
    estimands = table.estimand[table.estimate.notna()]
    if len(estimands):
        model = "least squares"
        if "event" in dataset.design:
            model = "Cox regression (Efron's method for ties)"
        elif estimands.iloc[0].startswith("log odds"):
            model = "logistic regression" + " (conditional on small strata)" * (
                "strata" in dataset.design
            )
        sentences += [
            f"Estimates are linear coefficients from {model}, adjusted for the same variables",
            _format_intervals(dataset, noun),
            *_describe_contrast_correction(table),
        ]
    return sentences


def _format_intervals(dataset: Dataset, noun: str) -> str:
    return _INTERVALS.format(", summed within clusters," * ("clusters" in dataset.design), noun)


def _describe_contrast_correction(table: pd.DataFrame) -> list[str]:
    sentence = (
        "Where several samples or levels allow several differences, the largest is reported, and "
        "its interval has Bonferroni's correction for their number"
    )
    return [sentence] * ("contrast_count" in table)
