"""The sentences that describe a result, shared by Python's summary and R's ``htest``."""

from kmerf.report.account import Record
from kmerf.statistics.adaptive.statistic import FOREST_MODEL
from kmerf.statistics.estimates.effect_label import MAX_SUGGESTIVE_PVALUE, is_untestable

# Below this number of distinct permutations, the minimum attainable p-value is reported.
_SMALL_PERMUTATION_COUNT = 10_000
_MAX_WARNINGS = 3
UNRESTRICTED_DESIGN_DESCRIPTION = "rows permuted freely"

# The names of the test and of its statistic, by `Record.test`.
_TEST_NAMES = {
    "published": ("the published KMERF test", "unbiased kernel correlation"),
    "forest": ("the forest's score test", "z-score of out-of-bag predictions of the residuals"),
    "adaptive": ("the adaptive test: KMERF's forest with basis functions", "log Bayes factor"),
    "interaction": ("the score test of products of basis functions", "log Bayes factor"),
}
KMERF_SOURCE = "Panda, Shen and Vogelstein, 2018"
SEQUENTIAL_SOURCE = "Besag and Clifford, 1991"
SIGN_FLIP_SOURCE = "Hemerik, Goeman and Finos, 2020"
_REFERENCES = {
    KMERF_SOURCE: "Panda, S., Shen, C. and Vogelstein, J. T. (2018). Learning Interpretable "
    "Characteristic Kernels via Decision Forests. arXiv:1812.00029.",
    SEQUENTIAL_SOURCE: "Besag, J. and Clifford, P. (1991). Sequential Monte Carlo p-values. "
    "Biometrika, 78, 301-304.",
    SIGN_FLIP_SOURCE: "Hemerik, J., Goeman, J. J. and Finos, L. (2020). Robust testing in "
    "generalized linear models by sign flipping score contributions. Journal of the Royal "
    "Statistical Society B, 82, 841-864.",
}


def join_paragraph(sentences: list[str]) -> str:
    """Return the sentences as a paragraph, followed by the reference of each source in it."""
    paragraph = " ".join(f"{sentence}." for sentence in sentences)
    references = [text for source, text in _REFERENCES.items() if source in paragraph]
    return "\n\n".join([paragraph, *references])


def describe_result(result: Record) -> dict[str, str]:
    """Return the nonempty lines of the summary, keyed by heading."""
    account = result._account
    test_name, statistic_name = _TEST_NAMES[result.test]
    is_suggestive = result.pvalue <= MAX_SUGGESTIVE_PVALUE
    lines = {
        "Test": test_name,
        "Null hypothesis": account.hypothesis,
        "Data": _describe_data(result),
        "Design": account.design,
        "Adjustment": _describe_adjustment(result),
        "Forest": account.forest,
        "Statistic": f"{result.statistic:.4g} ({statistic_name})",
        "P-value": f"{result.pvalue:.4g}" + " (approximate)" * (not result.exact),
        "Evidence": account.evidence
        and (account.evidence if is_suggestive else "too weak to attribute to any alternative"),
        "Effect size": _describe_effect_size(result),
        "Method": f"{_describe_exactness(result)}; {_describe_resampling(result)}",
        "Precision": _describe_precision(result),
        "Seed": str(result.seed),
    }
    for number, message in enumerate(account.notes[:_MAX_WARNINGS], 1):
        lines[f"Note {number}"] = message
    if len(account.notes) > _MAX_WARNINGS:
        lines["Other notes"] = f"{len(account.notes) - _MAX_WARNINGS:,} more warnings were emitted"
    return {heading: text for heading, text in lines.items() if text}


def format_methods_paragraph(result: Record) -> str:
    """Return a paragraph for the methods section of a paper, followed by its citation."""
    account, is_adaptive = result._account, result.test == "adaptive"
    statistic = "the unbiased correlation of a random forest's proximity kernel with the response's"
    is_flipped = result.method == "sign-flip"
    forest_term = "the covariance of a random forest's proximity kernel with the response's"
    if is_flipped:
        statistic = forest_term = "the score of a random forest's out-of-bag predictions"
    if is_adaptive:
        statistic = (
            "the log of a weighted sum of Bayes factors for basis functions of the columns "
            "(linear, nonlinear and dispersion effects, interactions and row summaries) and for "
            + forest_term
        )
    guarantee = " (it controls the type I error rate in finite samples)" * result.exact
    refit = "; refit to each permutation" * (result.method in ("race", "permutation"))
    null = f"sign-flip score test ({SIGN_FLIP_SOURCE})" if is_flipped else "permutation test"
    extension = "an adaptive extension of " if is_adaptive else "an extension of " * is_flipped
    forest = f" ({account.forest}{refit})" * bool(account.forest)
    if result.test == "interaction":
        statistic = "the log of a Bayes factor for products of the variables' basis functions"
    sentences = [
        f"We tested the null hypothesis that {account.hypothesis} with "
        f"{extension}the KMERF test ({KMERF_SOURCE}), "
        f"as implemented in kmerf {account.version} ({_describe_data(result)})",
        f"The statistic is {statistic}{forest}",
        f"The p-value is {_describe_exactness(result)}{guarantee} and comes from a {null} "
        f"with {account.design or UNRESTRICTED_DESIGN_DESCRIPTION} "
        f"({_describe_resampling(result)}; seed {result.seed})",
        f"The statistic was {result.statistic:.3g}, with p = {result.pvalue:.3g}",
    ]
    if account.adjustment:
        sentences.insert(1, f"The adjustment was {_describe_adjustment(result)}")
    if account.fit:
        sentences.append(
            f"The effect size is the fraction of the {'residual ' * account.is_conditional}"
            f"{account.variance_name} that this forest predicts in rows that it was not fitted to: "
            + _describe_effect_size(result)
        )
    return join_paragraph(sentences)


def _describe_data(result: Record) -> str:
    account, column_count = result._account, len(result.feature_importances)
    text = f"n = {result.nobs:,} rows, p = {column_count:,} column{'s' * (column_count != 1)}"
    if account.n_events is not None:
        text += f"; {account.n_events:,} events"
    if dropped_count := account.n_dropped:
        text += f"; {dropped_count:,} row{'s' * (dropped_count != 1)} with missing values dropped"
    return text


def _describe_adjustment(result: Record) -> str:
    account = result._account
    if not account.adjustment:
        return ""
    columns = "x" if len(result.feature_importances) == 1 else "the least explained column of x"
    columns = "the product" if result.test == "interaction" else columns
    return (
        f"{account.adjustment}; it leaves {account.residual_fraction:.1%} of the variance of "
        + columns
        + ", so x is not testable" * is_untestable(account.residual_fraction, result.pvalue)
    )


def describe_importances(result: Record) -> str:
    """Return the caveat for the importances of a result that is not significant, or ""."""
    if is_untestable(result.residual_fraction, result.pvalue):
        return "not testable given the covariates"
    return "no evidence of dependence" * (result.pvalue > MAX_SUGGESTIVE_PVALUE)


def _describe_effect_size(result: Record) -> str:
    if not (fit := result._account.fit):
        return ""
    lower, upper = fit.interval(0.05)
    return (
        f"{name_rsquared(result)} {fit.rsquared:z.2f} (95% interval {lower:z.2f} to {upper:z.2f})"
    )


def name_rsquared(result: Record) -> str:
    """Return the name of the effect size."""
    return f"out-of-bag {'partial ' * result._account.is_conditional}R-squared"


def name_views(result: Record) -> dict[str, str]:
    """Return the displayed name of each label of `views` that does not describe this test."""
    return (
        {FOREST_MODEL: "the forest (fitted to residuals)"} if result.method == "sign-flip" else {}
    )


def _describe_exactness(result: Record) -> str:
    return "exact" if result.exact else f"approximate ({result._account.approximation})"


def _describe_resampling(result: Record) -> str:
    account, permutation_count = result._account, len(result.null_distribution)
    if result.method == "sign-flip":
        sample = f"; forest trained on a sample of {account.n_tested:,} rows"
        return f"{permutation_count:,} sign flips" + sample * (account.n_tested < result.nobs)
    text = f"{permutation_count:,} permutations"
    if permutation_count + 1 == account.n_arrangements:
        text = f"all {permutation_count + 1:,} distinct permutations"
    elif account.scheme == "stopped":
        text = (
            f"sequential Monte Carlo test ({SEQUENTIAL_SOURCE}) of up to {account.reps:,} "
            f"permutations, which by its rule stopped at {account.rank:,} exceedances, in the "
            f"first {permutation_count:,}"
        )
    elif result.method != "permutation":
        text = f"sequential Monte Carlo test with {text}"
    if result.method == "permutation":
        text += ", each with a full forest"
    elif result.method == "holdout":
        text += (
            f"; forest trained on {result.nobs - account.n_tested:,} rows and tested on the other "
            f"{account.n_tested:,}"
        )
    elif account.n_tested < result.nobs:
        text += f"; forest trained on {account.n_tested:,} rows subsampled within clusters"
    return text


def describe_stopping(result: Record) -> str:
    """Return a short name for the rule that stopped the permutations early, or ""."""
    account = result._account
    return f"Besag-Clifford stopping at {account.rank:,} exceedances" * (
        account.scheme == "stopped"
    )


def _describe_precision(result: Record) -> str:
    account, parts = result._account, []
    # Under complete enumeration the p-value moves in discrete steps, which the interval ignores.
    if len(result.null_distribution) + 1 < account.n_arrangements:
        if account.rank == 1:
            parts.append(
                f"minimum attainable p-value, 1/{account.entrants}; raise reps to lower it"
            )
        elif account.interval:
            lower, upper = account.interval
            scope = ", for this split" * (result.method == "holdout")
            parts.append(
                f"the median p-value over seeds is {max(lower, 1 / (account.reps + 1)):.2g} to "
                f"{upper:.2g} (95% interval{scope})"
            )
    if account.n_arrangements < _SMALL_PERMUTATION_COUNT and result.method != "sign-flip":
        parts.append(
            f"the design allows only {account.n_arrangements:,.0f} distinct permutations, so the "
            f"minimum attainable p-value is {1 / account.n_arrangements:.3g}"
        )
    return "; ".join(parts)
