"""Run one test on an encoded dataset, and assemble its result."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.procedure.dispatch import open_test
from kmerf.procedure.settings import Settings
from kmerf.report.account import Account
from kmerf.report.attribution import describe_evidence
from kmerf.report.design import describe_design, describe_hypotheses, describe_variance
from kmerf.results import KMERFResult
from kmerf.statistics.adaptive.statistic import compute_forest_weight
from kmerf.support.messages import emit_warnings
from kmerf.support.version import VERSION


def run_test(
    input_dataset: EncodedDataset, settings: Settings, sample_sizes: Sequence[int] = ()
) -> KMERFResult:
    """Run the independence test, reported as a k-sample test if `sample_sizes` is given."""
    with open_test(input_dataset, settings) as test:
        result = test.compute_result(settings.reps)
    dataset, forest, views, evidence = test.dataset, test.forest, None, ""
    emit_warnings(test.warning_messages)
    statistic, null_distribution = test.compute_reported_scores(result)
    if models := test.models:
        views = test.compute_model_weights(result)
        evidence = describe_evidence(models, views, dataset.response)
        monte_carlo_std = result.monte_carlo_std * compute_forest_weight(views)
        result = replace(result, monte_carlo_std=monte_carlo_std)
    account = Account(
        **describe_hypotheses(input_dataset, sample_sizes, views is not None),
        **describe_design(input_dataset, test, settings),
        evidence=evidence,
        fit=forest.fit if forest else None,
        variance_name=describe_variance(input_dataset),
        n_events=None if input_dataset.events is None else int(input_dataset.events.sum()),
        version=VERSION,
        reps=settings.reps,
        ntrees=(settings.residual_forest if test.method == "sign-flip" else settings.forest).ntrees,
        n_dropped=dataset.n_dropped,
        n_tested=test.tested_row_count,
        n_arrangements=test.distinct_count,
        scheme=result.scheme,
        rank=result.rank,
        entrants=result.permutation_count,
        interval=result.interval,
        notes=test.warning_messages,
    )
    column_names = dataset.predictors.names
    importances, impurity = (forest.importances, forest.impurity) if forest else (0.0, 0.0)
    return KMERFResult(
        statistic=statistic,
        pvalue=result.pvalue,
        covariance=test.covariance,
        null_distribution=null_distribution,
        feature_importances=pd.Series(importances, column_names, name="importance"),
        impurity_importances=pd.Series(impurity, column_names, name="importance"),
        nobs=len(dataset.row_indices),
        method=test.method,
        seed=settings.seed,
        views=views,
        _account=account,
    )
