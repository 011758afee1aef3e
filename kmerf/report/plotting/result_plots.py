"""Plots of a result, a feature table and a kernel. They require ``kmerf[plot]``."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kmerf.inputs.conversion.tables import to_table
from kmerf.inputs.encoding.columns import encode_table
from kmerf.inputs.validation import validate_integer
from kmerf.report.account import Record
from kmerf.report.descriptions import describe_importances, describe_stopping
from kmerf.report.plotting.rendering import Axes, AxesLike, create_figure
from kmerf.support.messages import truncate_name

if TYPE_CHECKING:
    from matplotlib.container import BarContainer

_NULL_COLOR, _OBSERVED_COLOR, _BAR_COLOR = "#b4bcc6", "#c2410c", "#2b6a99"
_MAX_CLASS_LABELS = 20
_LABEL_STYLE: dict[str, Any] = {"parse_math": False, "fontsize": "small"}


def plot_result(result: Record, ax: AxesLike | None, top: int) -> AxesLike:
    """Draw the null distribution on the first Axes, and the importances on the second, if any."""
    top = min(validate_integer("top", top), len(result.feature_importances))
    if ax is None:
        ax = create_figure(10, max(3.4, 1 + 0.25 * top)).subplots(1, 2)
    axes = np.array(ax, object).ravel()
    _draw_null_distribution(result, axes[0])
    if len(axes) > 1:
        importances = result.feature_importances.sort_values(ascending=False, kind="stable")
        caveat = describe_importances(result)
        _draw_bars(axes[1], importances.iloc[:top], _NULL_COLOR if caveat else _BAR_COLOR)
        title = f"Top {top} of {len(importances):,} columns"
        axes[1].set(xlabel="Importance", title=title + f"\n({caveat})" * bool(caveat))
        axes[1].locator_params("x", nbins=5)
        axes[1].axvline(0, color="black", linewidth=0.8)
    return ax


def _draw_bars(ax: Axes, values: pd.Series, colors: ArrayLike) -> BarContainer:
    """Draw horizontal bars from the top down, labeled with the index of `values`."""
    bars = ax.barh(range(len(values)), values, color=colors)
    ax.set_yticks(range(len(values)), map(truncate_name, values.index), **_LABEL_STYLE)
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    return bars


def _draw_null_distribution(result: Record, ax: Axes) -> None:
    null = result.null_distribution
    # The range includes the observed statistic, so that a narrow null still has visible bars.
    width = (np.ptp(np.append(null, result.statistic)) or 1.0) / min(50, len(null) // 5 + 8)
    # One bin edge is at the observed statistic, so that no bar crosses it.
    bin_indices = np.floor((null - result.statistic) / width)
    edges = result.statistic + width * np.arange(bin_indices.min() - 1, bin_indices.max() + 2)
    below, exceedances = null[null < result.statistic], null[null >= result.statistic]
    labels = [f"Below observed: {len(below):,}", f"At or above observed: {len(exceedances):,}"]
    ax.hist(
        [below, exceedances], [*edges], stacked=True, color=[_NULL_COLOR, _BAR_COLOR], label=labels
    )
    ax.axvline(result.statistic, color=_OBSERVED_COLOR, linewidth=2, label="Observed statistic")
    # Every permutation's covariance is divided by the observed forest's normalizer.
    labels_by_test = {"published": "Scaled kernel covariance", "forest": "z-score"}
    xlabel = labels_by_test.get(result.test, "Log Bayes factor")
    title = f"p = {result.pvalue:.3g}" + " (approximate)" * (not result.exact)
    ylabel = "Sign flips" if result.method == "sign-flip" else "Permutations"
    rule = describe_stopping(result)
    ax.set(xlabel=xlabel, ylabel=ylabel, title=title + f"\n({rule})" * bool(rule))
    ax.margins(y=0.4)
    ax.legend(loc="upper center", fontsize="small", edgecolor="none", framealpha=0.9)
    ax.spines[["top", "right"]].set_visible(False)


def plot_features(table: pd.DataFrame, top: int = 20, *, ax: Axes | None = None) -> Axes:
    """Plot the z-scores and effects of the top columns, and highlight the significant ones.

    Parameters
    ----------
    table : pandas.DataFrame
        From `feature_test` or `ksample_features`.
    top : int
        The number of rows to show.
    ax : matplotlib Axes, optional
        The target Axes. By default, a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import numpy as np, kmerf
    >>> x = np.random.default_rng(0).normal(size=(50, 4))
    >>> ax = kmerf.plot_features(kmerf.feature_test(x, x[:, 0] ** 2))
    """
    if not {"zscore", "pvalue_adjusted", "effect"} <= set(getattr(table, "columns", ())):
        raise TypeError("table must be the result of feature_test or ksample_features.")
    rows = table.iloc[: validate_integer("top", top)]
    if ax is None:
        ax = create_figure(7, 1.5 + 0.26 * len(rows)).add_subplot()
    is_significant = (rows.pvalue_adjusted <= 0.05).to_numpy()
    bars = _draw_bars(ax, rows.zscore, np.where(is_significant, _BAR_COLOR, _NULL_COLOR))
    effects = list(map(truncate_name, rows.effect.where(is_significant, "")))
    ax.bar_label(bars, effects, padding=4, **_LABEL_STYLE)
    ax.margins(x=0.3, y=0.02)
    count = (table.pvalue_adjusted <= 0.05).sum()
    level = "Westfall-Young p \u2264 0.05" + ", approximate" * (not table.attrs.get("exact", True))
    ax.set_xlabel("z-score")
    ax.set_title(f"{count:,} of {len(table):,} significant ({level})", fontsize="medium")
    return ax


def plot_kernel(kernel: ArrayLike, y: object, *, ax: Axes | None = None) -> Axes:
    """Plot a proximity kernel as a heat map, with its rows sorted by y.

    Dependence appears as a band along the diagonal, or as a block for each class. The forest was
    trained on y, so null data shows a faint band too; ``oob=True`` removes most of it.

    Parameters
    ----------
    kernel : array_like of shape (n, n)
        From `proximity_kernel`.
    y : array_like of length n
        One column of numbers or labels. A Series is cut to the rows of a kernel that is a frame.
    ax : matplotlib Axes, optional
        The target Axes. By default, a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import numpy as np, kmerf
    >>> x = np.random.default_rng(0).normal(size=(50, 2))
    >>> y = x[:, 0] ** 2
    >>> ax = kmerf.plot_kernel(kmerf.proximity_kernel(x, y), y)
    """
    if isinstance(kernel, pd.DataFrame) and isinstance(y, pd.Series) and y.index.is_unique:
        y = y.reindex(kernel.index)
    matrix, response = np.asarray(kernel, float), encode_table(to_table(y, "y"), is_response=True)
    row_count, column_count = response.values.shape
    if (
        matrix.shape != (row_count, row_count)
        or column_count > 1
        or np.isnan(response.values).any()
    ):
        raise ValueError(
            f"kernel has shape {matrix.shape}, so y must be one column of {len(matrix):,} rows "
            f"without missing values; got shape {response.values.shape}. Remove from y the rows "
            "that were dropped for missing values."
        )
    values = response.values[:, 0]
    order = np.argsort(values, kind="stable")
    ordered = matrix[np.ix_(order, order)]
    np.fill_diagonal(ordered, np.nan)  # The diagonal of ones would dominate the color scale.
    if ax is None:
        ax = create_figure(6, 4.8).add_subplot()
    color_limit = np.nanquantile(ordered, 0.99) or 1.0
    image = ax.imshow(ordered, cmap="Blues", vmin=0, vmax=color_limit, aspect="auto")
    extend = "max" if np.nanmax(ordered) > color_limit else "neither"
    ax.figure.colorbar(image, ax=ax, label="Proximity", extend=extend)
    ax.set_xlabel(f"Rows in order of {truncate_name(response.names[0])}", parse_math=False)
    if 0 in response.levels and len(response.levels[0]) <= _MAX_CLASS_LABELS:
        counts = np.bincount(values.astype(int))
        labels = [truncate_name(level, 24) for level in response.levels[0]]
        ax.set_yticks(np.cumsum(counts) - (counts + 1) / 2, labels, parse_math=False)
    return ax
