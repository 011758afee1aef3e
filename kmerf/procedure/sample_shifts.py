"""The shift of each column between samples, as columns of their feature table."""

import numpy as np
import pandas as pd

from kmerf.adjustment.dataset import TooManyCovariatesError
from kmerf.adjustment.series import is_time_series
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.ksample.dataset import KSampleDataset
from kmerf.procedure.settings import Settings
from kmerf.statistics.estimates.estimate import Estimate, make_missing_estimate, tabulate_estimates
from kmerf.statistics.estimates.members import SERIES
from kmerf.statistics.estimates.nuisance import select_nuisance
from kmerf.statistics.estimates.shifts import estimate_shifts
from kmerf.statistics.estimates.variable import Variable

_INTERACTION = make_missing_estimate("an interaction is not a column")
_REPEATED_NAME = make_missing_estimate("several rows of the table have this name")


def add_shifts(
    table: pd.DataFrame, samples: KSampleDataset, dataset: EncodedDataset, settings: Settings
) -> pd.DataFrame:
    """Return the feature table of the encoded `samples`, with the estimates after `effect`."""
    estimates = [*_estimate_columns(samples, dataset, settings), _INTERACTION, _REPEATED_NAME]
    index_by_name = {name: index for index, name in enumerate(dataset.predictors.names)}
    indices = np.array([index_by_name.get(name, -2) for name in table.index])
    indices[table.index.duplicated(keep=False)] = -1
    shifts = tabulate_estimates([estimates[index] for index in indices]).set_axis(table.index)
    position = table.columns.get_loc("effect") + 1
    joined = pd.concat([table.iloc[:, :position], shifts, table.iloc[:, position:]], axis=1)
    joined.attrs = table.attrs
    return joined


def _estimate_columns(
    samples: KSampleDataset, dataset: EncodedDataset, settings: Settings
) -> list[Estimate]:
    raw, rows = samples.raw_dataset, dataset.row_indices
    if raw.sample_side == "x":
        return [make_missing_estimate("the times are censored; use the table of pairs")]
    if is_time_series(dataset):
        return [SERIES] * len(raw.x.names)
    try:
        nuisance = select_nuisance(
            dataset, dataset.response.targets, dataset.predictors.matrix, settings.adjustment
        )
    except TooManyCovariatesError as error:  # Their cells can be permuted, but not fitted.
        return [make_missing_estimate(str(error))] * len(raw.x.names)
    assert raw.x_table
    labels = Variable("sample", samples.groups.astype(float), (*map(str, samples.group_names),))
    return estimate_shifts(raw.x, raw.x_table, rows, labels.take(rows), nuisance)
