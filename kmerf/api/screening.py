"""The test of many responses against one x."""

from dataclasses import replace
from functools import partial
from typing import Unpack

import pandas as pd

from kmerf.api.options import TestOptions, parse_options, with_shared_options
from kmerf.inputs.conversion.types import Table
from kmerf.inputs.dataset import Dataset, build_dataset, encode_response_table
from kmerf.inputs.distances.matrices import PrecomputedDistances
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.procedure.family import run_test_family
from kmerf.procedure.member_effects import describe_forest
from kmerf.report.table_methods import format_screen_methods
from kmerf.support.messages import DataError, translate_syntax


@with_shared_options()
def screen(x: object, ys: object = None, **options: Unpack[TestOptions]) -> pd.DataFrame:
    """Test each column of `ys` against x, and control the false discovery rate.

    A response at or near the minimum attainable p-value is retested with ten times the
    permutations, repeatedly, up to 50 times the number of responses. A single discovery can thus
    reach a q-value of 0.02, and every p-value stays valid. Responses are tested in parallel.

    Parameters
    ----------
    x : table or str
        As in `independence_test`.
    ys : table
        One column for each response. Rows with missing values are dropped separately for each.
        `event` is one shared column, or one for each response.
    {options}

    Returns
    -------
    pandas.DataFrame
        Indexed by the columns of `ys`: ``statistic``, ``pvalue``, ``qvalue`` (Benjamini and
        Hochberg), the forest's out-of-bag ``rsquared``, ``nobs``, the maximum ``reps``, the
        ``reason`` if the response could not be tested, and whether its p-value is ``exact``.
        ``attrs["seed"]`` reproduces it, and `describe_methods` describes it.

    Examples
    --------
    >>> import numpy as np, pandas as pd, kmerf
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=(60, 4))
    >>> ys = pd.DataFrame({"signal": x[:, 0] ** 2, "noise": rng.normal(size=60)})
    >>> table = kmerf.screen(x, ys, random_state=0)
    >>> list(table.index[table.qvalue <= 0.05])
    ['signal']
    """
    settings, data_options = parse_options(options)
    dataset, responses = build_dataset(x, ys, y_argument_name="ys", **data_options)
    index, events = responses.names, dataset.design.get("event")
    if not len(index):
        raise DataError("ys is empty: it must have at least 1 column.")
    if isinstance(dataset.metric, PrecomputedDistances):
        raise DataError(
            "ys is a distance matrix, which is one outcome. "
            f"Use {translate_syntax('independence_test')}."
        )
    if events and len(events.names) not in (1, len(index)):
        raise DataError(
            f"event must have 1 column, or one for each of the {len(index):,} columns of ys in "
            f"the same order; got {len(events.names):,}."
        )
    encode, members = partial(_encode_member, dataset), list(enumerate(responses.split_columns()))
    table = run_test_family(
        encode, describe_forest, members, index, settings, "outcome", adjusted_column="qvalue"
    )
    table.attrs["methods"] = format_screen_methods(table, dataset, settings)
    return table


def _encode_member(dataset: Dataset, member: tuple[int, Table], forest_kind: str) -> EncodedDataset:
    column_index, response = member
    if (events := dataset.design.get("event")) and len(events.names) > 1:
        dataset = replace(dataset, design=dataset.design | {"event": events.select([column_index])})
    return dataset.encode(encode_response_table(response), forest_kind)
