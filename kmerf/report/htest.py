"""A result as R's ``htest``."""

from dataclasses import asdict

import pandas as pd

from kmerf.report.account import Record
from kmerf.report.descriptions import (
    UNRESTRICTED_DESIGN_DESCRIPTION,
    describe_importances,
    describe_result,
    describe_stopping,
    format_methods_paragraph,
    name_rsquared,
    name_views,
)
from kmerf.report.serialization import RVector
from kmerf.resampling.design import check_permutation_count
from kmerf.statistics.estimates.effect_label import is_untestable
from kmerf.support.messages import use_r_syntax


def build_htest_fields(result: Record) -> dict[str, object]:
    """Return the fields of R's ``htest``. A Series represents a named vector."""
    account = result._account
    with use_r_syntax():
        details = describe_result(result)
    warning_messages = check_permutation_count(account.n_arrangements) if result.exact else []
    if not result.exact:
        warning_messages.append(f"The p-value is approximate: {account.approximation}.")
    if is_untestable(result.residual_fraction, result.pvalue):
        warning_messages.append(
            f"x is not testable: the covariates leave {result.residual_fraction:.1%} of its "
            "variance."
        )
    name = "score" if result.test in ("adaptive", "interaction") else "KMERF"
    fields = {
        "statistic": pd.Series({name: result.statistic}),
        "p.value": result.pvalue,
        "method": account.title,
        "alternative": account.alternative,
        "data.name": account.data_name,
        "covariance": result.covariance,
        "estimate": account.fit and pd.Series({"R-squared": result.rsquared}),
        "estimand": account.fit and name_rsquared(result),
        "conf.int": account.fit and RVector([*account.fit.interval(0.05)], {"conf.level": [0.95]}),
        "fit": account.fit and pd.Series(asdict(account.fit), dtype=float),
        "importance": result.feature_importances,
        "impurity": result.impurity_importances,
        "null.distribution": result.null_distribution,
        "views": result.views,
        "view.names": pd.Series(view_names) if (view_names := name_views(result)) else None,
        "stopping": describe_stopping(result) or None,
        "nobs": float(result.nobs),
        "scheme": result.method,
        "test": result.test,
        "design": account.design or UNRESTRICTED_DESIGN_DESCRIPTION,
        "seed": float(result.seed),
        "exact": result.exact,
        "residual.fraction": result.residual_fraction,
        "caveat": describe_importances(result),
        "caution": warning_messages or None,
        "methods": format_methods_paragraph(result),
        "details": pd.Series(details, dtype=object),
    }
    return {name: value for name, value in fields.items() if value is not None}
