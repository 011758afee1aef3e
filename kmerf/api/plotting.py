"""Plots of the data behind a test. Each is computed as a `PlotSpec`, which R renders too."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kmerf.api.options import KernelOptions, PermutationOptions, parse_options, with_shared_options
from kmerf.api.proximity import compute_proximity_kernel
from kmerf.inputs.conversion.tables import to_table
from kmerf.inputs.dataset import build_dataset, encode_response_table
from kmerf.inputs.encoded_dataset import EncodedDataset
from kmerf.inputs.ksample.stacking import combine_samples
from kmerf.inputs.validation import validate_integer
from kmerf.procedure.columns import run_feature_tests
from kmerf.procedure.dispatch import adjust_dataset
from kmerf.procedure.settings import Settings
from kmerf.report.plotting.effects import MAX_POINTS, build_effect_panel
from kmerf.report.plotting.plot_data import PlotData
from kmerf.report.plotting.proximity_map import build_proximity_panel
from kmerf.report.plotting.rendering import Axes, AxesLike, render_plot
from kmerf.report.plotting.spec import PlotSpec, subsample_rows
from kmerf.resampling.design import build_validated_design
from kmerf.support.arrays import Int64Array
from kmerf.support.messages import DataError, emit_warnings, format_value, join_truncated

_MAX_PANELS = 30
# The proximity plot takes quadratic time, and more points would only overlap.
_MAX_PROXIMITY_ROWS = 1500
# Beyond this many strata, whole strata are subsampled, since a singleton stratum is uninformative.
_MIN_SUBSAMPLED_STRATA = 20


@with_shared_options(without=("lags", "ntrees"))
def plot_effects(
    x: object,
    y: object = None,
    *,
    columns: object = None,
    top: int = 6,
    ax: AxesLike | None = None,
    **options: Unpack[PermutationOptions],
) -> NDArray[np.object_]:
    """Plot y against the columns with the strongest evidence of dependence.

    ================  ==================================  ==================================
    y                 Continuous column                   Categorical or discrete column
    ================  ==================================  ==================================
    numeric           points and binned means             points, quartiles and medians
    categorical       points, quartiles and medians       class proportions
    censored times    Kaplan-Meier curves by tertile      Kaplan-Meier curves
    ================  ==================================  ==================================

    Samples show the distribution of a discrete column side by side. Kaplan-Meier curves have
    pointwise 95% bands (log-log, and cluster-robust with `clusters`), censoring marks and numbers
    at risk. With strata or covariates, they give way to the adjusted hazard ratio of each level or
    quartile, with its robust 95% interval.

    For a multivariate y, or the principal coordinates of distances, each panel shows the component
    most associated with its column. With strata, covariates or time, the axes show residuals and
    are labeled so. A cluster with a cluster-level response is one point. Lines and boxes use all
    rows; up to 2,000 are drawn.

    Parameters
    ----------
    x, y
        As in `feature_test`. Or, without y, a dict of samples as in `ksample_features`.
    columns : name or list of names, optional
        The columns to draw. By default those that `feature_test` ranks first, each under its
        Westfall-Young p-value: the best of many null columns can appear to have an effect.
    top : int
        The number of top-ranked columns to draw.
    ax : matplotlib Axes or array of them, optional
        The target Axes, one for each column. By default, a new figure.
    {options}

    Returns
    -------
    numpy.ndarray of matplotlib Axes

    Examples
    --------
    >>> import numpy as np, kmerf
    >>> x = np.random.default_rng(0).normal(size=(80, 10))
    >>> axes = kmerf.plot_effects(x, x[:, 4] ** 2, top=2, random_state=0)
    >>> axes[0].get_xlabel()
    'x4'
    """
    plot_spec = build_effects_plot_spec(x, y, columns=columns, top=top, **options)
    return render_plot(plot_spec, ax, (5, 3.9))


@with_shared_options(without=("lags",))
def plot_proximity(
    x: object, y: object = None, *, ax: Axes | None = None, **options: Unpack[KernelOptions]
) -> Axes:
    """Plot a two-dimensional embedding of the forest's out-of-bag proximities.

    Dependence appears as separation of the colors. A pair of rows is compared only by trees for
    which both, and their clusters, are out of bag, so under the null hypothesis the colors mix.
    The axes are the leading principal coordinates of the square roots of the proximities.

    A cluster with a cluster-level response is one point; other clusters are joined by lines.
    The coordinates and a numeric y are residualized on strata and covariates. A multivariate y, or
    distances, are colored by their first principal coordinate, and censored times by observed minus
    expected events. At most 1,500 rows are used, sampled evenly from clusters and classes.

    Parameters
    ----------
    x, y
        As in `plot_effects`.
    ax : matplotlib Axes, optional
        The target Axes. By default, a new figure.
    {options}

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import numpy as np, kmerf
    >>> x = np.random.default_rng(0).normal(size=(80, 5))
    >>> ax = kmerf.plot_proximity(x, x[:, 0] > 0, random_state=0)
    """
    return render_plot(build_proximity_plot_spec(x, y, **options), ax, (6.4, 4.6))[0]


def build_effects_plot_spec(
    x: object, y: object = None, *, columns: object = None, top: int = 6, **options: object
) -> PlotSpec:
    """Return the specification that `plot_effects` renders."""
    # The column statistics do not use the forest.
    settings, dataset, plot_data = _prepare_plot(x, y, options | {"ntrees": 1})
    if columns is None:
        title, titles = _rank_columns(dataset, plot_data, settings, validate_integer("top", top))
    else:
        emit_warnings(plot_data.dataset.warning_messages)
        title, titles = "", dict.fromkeys(_find_columns(dataset.predictors.names, columns), "")
    if not 0 < len(titles) <= _MAX_PANELS:
        argument = "top" if columns is None else "columns"
        raise ValueError(f"{argument} must select 1 to {_MAX_PANELS} columns; got {len(titles):,}.")
    responses, row_count = plot_data.get_responses(), len(plot_data.dataset.row_indices)
    panels = [build_effect_panel(plot_data, responses, column_index) for column_index in titles]
    for panel, panel_title in zip(panels, titles.values(), strict=True):
        panel.title = panel_title
    if plot_data.is_censored and not plot_data.is_adjusted:  # The curves share one y axis.
        ylimits = min(panel.ylimits for panel in panels)
        for panel in panels:
            panel.ylimits = ylimits
    if row_count > MAX_POINTS and any(len(panel.points["x"]) == MAX_POINTS for panel in panels):
        title += "; " * bool(title) + f"{MAX_POINTS:,} of {row_count:,} rows are drawn as points"
    return PlotSpec(title, panels)


def build_proximity_plot_spec(x: object, y: object = None, **options: object) -> PlotSpec:
    """Return the specification that `plot_proximity` renders."""
    settings, _, plot_data = _prepare_plot(x, y, options)
    dataset = plot_data.dataset
    emit_warnings(dataset.warning_messages)
    rows = _subsample_proximity_rows(dataset)
    kernel = compute_proximity_kernel(dataset, plot_data.fit, rows, settings, True)
    return PlotSpec("", [build_proximity_panel(plot_data, kernel, rows)])


def _subsample_proximity_rows(dataset: EncodedDataset) -> Int64Array:
    """Select whole strata if there are many, and within them rows of every cluster and class."""
    sizes = np.bincount(dataset.strata)
    order = np.random.default_rng(0).permutation(len(sizes))
    count = np.searchsorted(sizes[order].cumsum(), _MAX_PROXIMITY_ROWS, "right")
    rows = np.flatnonzero(np.isin(dataset.strata, order[: max(_MIN_SUBSAMPLED_STRATA, count)]))
    classes = dataset.response.labels * dataset.response.is_categorical
    return rows[subsample_rows(_MAX_PROXIMITY_ROWS, dataset.clusters[rows], classes[rows])]


def _prepare_plot(
    x: object, y: object, options: dict[str, object]
) -> tuple[Settings, EncodedDataset, PlotData]:
    """Return the settings, the unadjusted dataset, and the adjusted data to plot."""
    is_ksample = y is None and isinstance(x, Mapping)
    settings, data_options = parse_options({"missing": "keep"} | options if is_ksample else options)
    if is_ksample:
        samples = combine_samples([x], data_options)
        table = to_table(pd.Categorical(samples.group_names, samples.group_names), "sample")
        raw_dataset, response = samples.raw_dataset, samples.y
        dataset = samples.encode(settings.forest.kind)
    else:
        raw_dataset, table = build_dataset(x, y, **data_options)
        response = encode_response_table(table)
        dataset = raw_dataset.encode(response, settings.forest.kind)
    adjusted, fit = adjust_dataset(dataset, settings)
    if fit is None:  # Reject the same designs as the tests do.
        build_validated_design(adjusted.response.labels, adjusted.strata, adjusted.clusters)
    plot_data = PlotData(raw_dataset, response, table, adjusted, fit, settings.adjustment)
    return settings, dataset, plot_data


def _rank_columns(
    dataset: EncodedDataset, plot_data: PlotData, settings: Settings, top: int
) -> tuple[str, dict[int, str]]:
    """Return the figure title, and the panel titles of the `top` columns by column index."""
    x = dataset.predictors
    names = x.names if x.names.is_unique else pd.RangeIndex(len(x.names))
    table = run_feature_tests(replace(dataset, predictors=replace(x, names=names)), settings, False)
    table.index = names.get_indexer(table.index)
    pvalues = table.pvalue_adjusted[table.index.isin(plot_data.dataset.predictors.column_indices)]
    name = "Westfall-Young " * (len(pvalues) > 1) + "p"
    suffix = " (approximate)" * (not table.attrs["exact"])
    titles = {index: f"{name} = {p:.2g}{suffix}" for index, p in pvalues.iloc[:top].items()}
    return f"The top {top} of {len(pvalues):,} columns" if top < len(pvalues) else "", titles


def _find_columns(names: pd.Index, columns: Any) -> list[int]:
    """Return the indices in `names` of `columns`, which is one name or a collection of them."""
    is_name = isinstance(columns, tuple) and columns in list(names)
    indices = []
    for requested in columns if pd.api.types.is_list_like(columns) and not is_name else [columns]:
        if not (matches := [index for index, name in enumerate(names) if name == requested]):
            raise DataError(
                f"columns contains {format_value(requested)}, but the columns of x are "
                f"{join_truncated(map(format_value, names), 8)}."
            )
        indices += matches
    return indices
