"""The forest's proximity kernel."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from kmerf.adjustment.fitting import NuisanceFit
from kmerf.api.options import KernelOptions, parse_options, with_shared_options
from kmerf.forest.training import grow_observed_forest, make_forest
from kmerf.inputs.dataset import build_dataset, encode_response_table
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.validation import validate_bool
from kmerf.kernel.proximity import compute_proximities
from kmerf.procedure.dispatch import adjust_dataset
from kmerf.procedure.settings import Settings
from kmerf.resampling.design import find_run_starts
from kmerf.resampling.stratum_centering import center_within_strata
from kmerf.statistics.residual_forest import build_residual_dataset, validate_regression_forest
from kmerf.support.arrays import Float64Array, Int64Array
from kmerf.support.memory import require_memory
from kmerf.support.messages import emit_warnings, format_value
from kmerf.support.parallel import open_progress_bar
from kmerf.support.random_streams import derive_seed


@with_shared_options(without=("lags", "time"))
def proximity_kernel(
    x: object,
    y: object = None,
    *,
    oob: bool = False,
    as_frame: bool = False,
    **options: Unpack[KernelOptions],
) -> Float64Array | pd.DataFrame:
    """Return the fraction of trees in which each pair of rows is in the same leaf.

    Parameters
    ----------
    x, y
        As in `independence_test`, which grows the same forest from the same seed.
        The kernel has the rows that were not dropped, in the order of x. With `clusters`,
        the bootstrap samples whole clusters. With `strata` or `covariates`, the trees are fitted
        to residuals. A datetime index is ignored.
    oob : bool
        Count, for each pair, only the trees for which both rows are out of bag. A pair
        with no such tree gets 0.
    as_frame : bool
        Return a frame whose index and columns are the labels of the rows that were kept, or
        their indices in x if it has no labels.
    {options}

    Returns
    -------
    numpy.ndarray or pandas.DataFrame of shape (n, n)
        Symmetric, with ones on the diagonal.

    Raises
    ------
    MemoryError
        Before training, if the kernel's ``8 * n**2`` bytes are not available.

    Examples
    --------
    >>> import kmerf
    >>> kmerf.proximity_kernel([1, 2, 8, 9], ["a", "a", "b", "b"], bootstrap=False)
    array([[1., 1., 0., 0.],
           [1., 1., 0., 0.],
           [0., 0., 1., 1.],
           [0., 0., 1., 1.]])
    >>> import pandas as pd
    >>> df = pd.DataFrame({"x": [1, 2, 8, 9], "y": list("aabb")}, index=list("pqrs"))
    >>> kernel = kmerf.proximity_kernel("y ~ x", data=df, as_frame=True, bootstrap=False)
    >>> kernel.loc["p"].to_dict()
    {'p': 1.0, 'q': 1.0, 'r': 0.0, 's': 0.0}
    """
    as_frame = validate_bool("as_frame", as_frame)
    kernel, rows, index = _compute_kernel(x, y, oob, options)
    labels = rows if index is None else index[rows]
    return pd.DataFrame(kernel, labels, labels, copy=False) if as_frame else kernel


def compute_kernel_with_row_indices(
    x: object, y: object, oob: bool, **options: Any
) -> tuple[Float64Array, Int64Array]:
    """Return the kernel, and the indices in x of its rows."""
    return _compute_kernel(x, y, oob, options)[:2]


def _compute_kernel(
    x: object, y: object, oob: bool, options: Mapping[str, object]
) -> tuple[Float64Array, Int64Array, pd.Index | None]:
    """Return the kernel, the indices in x of its rows, and the labels of all rows of x."""
    if options.get("time") is not None:
        raise TypeError(
            "time is not supported for a proximity kernel, because the first rows of a series have "
            "no lagged values and would be dropped. The proximity plot supports it."
        )
    settings, data_options = parse_options({**options, "time": False})
    raw_dataset, response_table = build_dataset(x, y, **data_options)
    response = encode_response_table(response_table)
    if raw_dataset.duplicates == "auto":  # Duplicates affect only a p-value.
        raw_dataset = replace(raw_dataset, duplicates="keep")
    dataset = raw_dataset.encode(response, settings.forest.kind)
    row_count = len(dataset.row_indices)
    require_memory(
        8 * row_count * (row_count + settings.forest.ntrees),
        f"A dense kernel of {row_count:,} rows",
        "Subsample the rows. The tests do not need this kernel.",
    )
    dataset, fit = adjust_dataset(dataset, settings)
    emit_warnings(dataset.warning_messages)
    row_order = np.argsort(dataset.row_indices)
    kernel = compute_proximity_kernel(dataset, fit, row_order, settings, validate_bool("oob", oob))
    return kernel, dataset.row_indices[row_order], raw_dataset.index


def compute_proximity_kernel(
    dataset: EncodedDataset,
    fit: NuisanceFit | None,
    rows: Int64Array,
    settings: Settings,
    oob: bool,
) -> Float64Array:
    """Return the proximities of `rows`, from a forest of the residuals if `fit` has a model."""
    spec = settings.forest
    if fit and (fit.dataset.covariates.shape[1] or dataset.events is not None):
        validate_regression_forest(spec)
        dataset = build_residual_dataset(fit)
    # The bootstrap needs each cluster's rows to be adjacent.
    order = np.lexsort((rows, dataset.clusters[rows]))
    dataset, row_order = center_within_strata(dataset.take(rows[order])), np.argsort(order)
    row_count, cluster_starts = len(dataset.row_indices), find_run_starts(dataset.clusters)
    if len(cluster_starts) <= row_count and not spec.is_compiled:
        raise ValueError(
            "clusters requires the compiled forest: scikit-learn's bootstrap samples single rows. "
            "Omit the forest object and the options that only scikit-learn supports."
        )
    seed, identity = derive_seed("trees", settings.seed), np.arange(row_count, dtype=np.uint32)
    forest = make_forest(dataset.predictors, dataset.response, cluster_starts, spec, seed)
    with open_progress_bar(settings.progress, spec.ntrees, " trees") as update_progress:
        output = grow_observed_forest(
            forest, identity[None], spec.ntrees, range(row_count), settings.workers, update_progress
        )
    if oob and output.in_bag.all():
        true = format_value(True)
        raise ValueError(f"oob={true} requires bootstrap={true}: no row is out of bag.")
    in_bag = output.in_bag[:, row_order] if oob else None
    return compute_proximities(output.leaves[0][:, row_order], in_bag)
