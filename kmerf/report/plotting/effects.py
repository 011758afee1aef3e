"""A panel of y against one column. The plot type depends on the types of the two."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kmerf.report.plotting.plot_data import PlotData
from kmerf.report.plotting.spec import (
    CLASS_COLORS,
    FOREGROUND_COLOR,
    NEUTRAL_COLOR,
    TREND_COLOR,
    Axis,
    Panel,
    apply_opacity,
    subsample_rows,
)
from kmerf.report.plotting.survival import build_survival_panel
from kmerf.report.plotting.variables import PlotVariable, bin_by_quantile, format_label
from kmerf.support.arrays import Float64Array, Int64Array
from kmerf.support.grouping import compute_group_means

# More points would only overlap. Lines and boxes still use every row.
MAX_POINTS = 2000
# An axis of excess proportions reaches this far, so that sampling noise does not fill the panel.
_MIN_EXCESS_LIMIT = 0.2
_POINT_COLOR = CLASS_COLORS[0]


def build_effect_panel(
    plot_data: PlotData, responses: list[PlotVariable], column_index: int
) -> Panel:
    """Plot the one of `responses` that is most associated with a column against that column."""
    if plot_data.is_censored:
        return build_survival_panel(plot_data, column_index)
    x, y = plot_data.get_column(column_index), responses[0]
    if len(responses) > 1:
        bins = bin_by_quantile(x, _count_bins(len(x.values)) // 2 + 1).values.astype(np.int64)
        y = max(responses, key=lambda response: _compute_eta_squared(response, bins))
        y = y.add_remark(f"most associated of {len(responses):,}")
    if x.levels and plot_data.raw_dataset.sample_side == "y":
        return _build_distribution_panel(x, y, plot_data)
    if x.levels and y.levels:
        return _build_proportion_panel(x, y, plot_data)
    if plot_data.is_cluster_level and not x.levels:
        x, y = (average_by_cluster(variable, plot_data.dataset.clusters) for variable in (x, y))
        x = x.add_remark(f"mean of each {plot_data.get_group_name('clusters')}")
    if y.levels:
        return _build_strip_panel(y, x, is_vertical=False)
    return _build_strip_panel(x, y, is_vertical=True) if x.levels else _build_scatter_panel(x, y)


def average_by_cluster(variable: PlotVariable, clusters: Int64Array) -> PlotVariable:
    """Return the mean of each cluster."""
    return replace(variable, values=compute_group_means(variable.values, clusters))


def _count_bins(row_count: int) -> int:
    return int(np.clip(row_count**0.4, 2, 30))


def _encode_one_hot(variable: PlotVariable) -> Float64Array:
    return np.eye(len(variable.levels))[variable.values.astype(np.int64)]


def _compute_eta_squared(y: PlotVariable, groups: Int64Array) -> float:
    """Return the fraction of the variance of y's ranks or indicators that is between groups."""
    values = _encode_one_hot(y) if y.levels else pd.DataFrame(y.values).rank().to_numpy()
    between_variance = compute_group_means(values, groups)[groups].var(axis=0).sum()
    return between_variance / (values.var(axis=0).sum() or 1)


def _build_scatter_panel(x: PlotVariable, y: PlotVariable) -> Panel:
    """Plot the rows, and a line through their means in bins of x."""
    is_present = ~np.isnan(x.values)
    if missing_count := (~is_present).sum():
        x = x.add_remark(f"{missing_count:,} missing")
    panel, points = Panel(x.axis, y.axis), pd.DataFrame({"x": x.values, "y": y.values})[is_present]
    sample = points.iloc[subsample_rows(MAX_POINTS, np.zeros(len(points), np.int64))]
    panel.add_points(sample.x, sample.y, _POINT_COLOR, 0.45)
    means = points.groupby(bin_by_quantile(x, _count_bins(len(points))).values[is_present]).mean()
    panel.add_path(means.x, means.y, TREND_COLOR)
    return panel


def _build_strip_panel(groups: PlotVariable, numbers: PlotVariable, is_vertical: bool) -> Panel:
    """Plot each level's rows with jitter, over its interquartile box and its median."""
    codes, is_present = groups.values.astype(np.int64), ~np.isnan(numbers.values)
    ticks = {}
    for code, fraction in pd.Series(~is_present).groupby(codes).mean().items():
        percentage = f"{fraction:.0%}" if fraction >= 0.01 else "<1%"
        ticks[code] = groups.levels[code] + f"\n({percentage} missing)" * bool(fraction)
    # Slicing a (group, number) pair with this step gives (x, y).
    step = 1 if is_vertical else -1
    panel = Panel(*(groups.axis._replace(ticks=ticks), numbers.axis)[::step])
    colors = np.array([_POINT_COLOR] * len(groups.levels) if is_vertical else CLASS_COLORS)
    for code, values in pd.Series(numbers.values[is_present]).groupby(codes[is_present]):
        lower, median, upper = values.quantile([0.25, 0.5, 0.75])
        sides, color = [code - 0.36, code + 0.36], apply_opacity(colors[code], 0.2)
        (left, right), (bottom, top) = (sides, [lower, upper])[::step]
        panel.add_boxes(color, left=left, bottom=bottom, right=right, top=top)
        x, y = (sides, [median] * 2)[::step]
        panel.add_path(x, y, FOREGROUND_COLOR)
    rows = np.flatnonzero(is_present)[subsample_rows(MAX_POINTS, codes[is_present])]
    jittered = codes[rows] + np.random.default_rng(0).uniform(-0.26, 0.26, len(rows))
    coordinates = (jittered, numbers.values[rows])[::step]
    panel.add_points(coordinates[0], coordinates[1], colors[codes[rows]], 0.55)
    return panel


def _build_distribution_panel(x: PlotVariable, samples: PlotVariable, plot_data: PlotData) -> Panel:
    """Plot the fraction of each sample's rows in each level, side by side."""
    codes, indicators = samples.values.astype(np.int64), _encode_one_hot(x)
    remarks, colors = [], CLASS_COLORS[: len(samples.levels)]
    if plot_data.is_adjusted:
        remarks = ["observed minus expected", plot_data.condition_remark]
        indicators = plot_data.residualize(indicators)
    x_axis = x.axis._replace(ticks=dict(enumerate(x.levels)))
    panel, width = (
        Panel(x_axis, Axis(format_label("Proportion of the sample", remarks))),
        0.8 / len(colors),
    )
    left = np.arange(len(x.levels))[:, None] - 0.4 + width * np.arange(len(colors))
    heights = compute_group_means(indicators, codes).T
    panel.add_boxes(colors, left=left, bottom=0.0, right=left + width, top=heights)
    panel.add_path([-0.5, len(x.levels) - 0.5], 0.0, NEUTRAL_COLOR, 1)
    if plot_data.is_adjusted:
        limit = max(_MIN_EXCESS_LIMIT, np.abs(heights).max())
        panel.ylimits = [-limit, limit]
    sizes = zip(samples.levels, np.bincount(codes), strict=True)
    panel.add_legend(samples.legend_title, [f"{name} ({size:,})" for name, size in sizes], colors)
    return panel


def _build_proportion_panel(x: PlotVariable, y: PlotVariable, plot_data: PlotData) -> Panel:
    """Plot the class proportions in each level: stacked, or minus their expected values."""
    codes, indicators = x.values.astype(np.int64), _encode_one_hot(y)
    centers, colors = np.arange(len(x.levels))[:, None], CLASS_COLORS[: len(y.levels)]
    counts = np.bincount(codes)
    x_axis = x.axis._replace(
        ticks={code: f"{level} ({counts[code]:,})" for code, level in enumerate(x.levels)}
    )
    if plot_data.is_adjusted:
        label = format_label("Proportion", ["observed minus expected", plot_data.condition_remark])
        panel, width = Panel(x_axis, Axis(label)), 0.8 / len(colors)
        left = centers - 0.4 + width * np.arange(len(colors))
        residuals = plot_data.residualize(indicators)
        excess = compute_group_means(residuals, codes)
        panel.add_boxes(colors, left=left, bottom=0.0, right=left + width, top=excess)
        panel.add_path([-0.5, len(centers) - 0.5], 0.0, NEUTRAL_COLOR, 1)
        limit = max(_MIN_EXCESS_LIMIT, np.abs(excess).max())
        for code in range(1, len(centers)):
            panel.add_path(code - 0.5, [-limit, limit], NEUTRAL_COLOR, 0.5)
    else:
        panel, heights = Panel(x_axis, Axis("Proportion")), compute_group_means(indicators, codes)
        left, top = centers - 0.4, heights.cumsum(axis=1)
        panel.add_boxes(colors, left=left, bottom=top - heights, right=left + 0.8, top=top)
    panel.add_legend(y.legend_title, y.levels, colors)
    return panel
