"""Panels of censored times against one column: Kaplan-Meier curves, or adjusted hazard ratios."""

import numpy as np
import pandas as pd

from kmerf.report.plotting.plot_data import PlotData
from kmerf.report.plotting.spec import (
    CLASS_COLORS,
    FOREGROUND_COLOR,
    NEUTRAL_COLOR,
    SEQUENTIAL_COLORS,
    Axis,
    Panel,
)
from kmerf.report.plotting.variables import PlotVariable, bin_by_quantile, format_label
from kmerf.statistics.estimates.coefficients import estimate_log_hazard_ratios
from kmerf.statistics.estimates.estimate import tabulate_estimates
from kmerf.statistics.estimates.kaplan_meier import SurvivalSample, estimate_survival
from kmerf.statistics.estimates.nuisance import select_nuisance
from kmerf.support.arrays import Float64Array

_MAX_STEPS, _MAX_CENSORING_MARKS = 500, 150
# A reference level with fewer events would widen every interval.
_MIN_REFERENCE_EVENTS = 5
_MAX_TIME_TICKS, _MAX_RATIO_TICKS = 5, 6
# The numbers at risk are lines of text below 0 on the probability axis.
_LINE_HEIGHT, _MARK_HEIGHT = 0.085, 0.018
_TERTILE_COLORS = (SEQUENTIAL_COLORS[0], SEQUENTIAL_COLORS[2], "#b8860b", NEUTRAL_COLOR)


def build_survival_panel(plot_data: PlotData, column_index: int) -> Panel:
    """Plot the levels or quantiles of a column, adjusted for any strata and covariates."""
    if plot_data.is_adjusted:
        return _build_hazard_ratio_panel(plot_data, plot_data.get_raw_column(column_index))
    x = plot_data.get_raw_column(column_index, max_levels=len(CLASS_COLORS))
    return _build_curve_panel(x, *plot_data.get_survival_times())


def _build_curve_panel(x: PlotVariable, axis: Axis, sample: SurvivalSample) -> Panel:
    """Plot a Kaplan-Meier curve for each level or tertile of x, above the numbers at risk."""
    groups, colors = bin_by_quantile(x, 3), CLASS_COLORS if x.levels else _TERTILE_COLORS
    first_entry = sample.entries.min()
    origin = first_entry if np.isfinite(first_entry) else min(0, sample.times.min())
    times = _choose_time_ticks(origin, sample.times.max())
    heights = -_LINE_HEIGHT * (np.arange(len(groups.levels)) + 2)
    probability_ticks = {value: f"{value:g}" for value in (0, 0.25, 0.5, 0.75, 1)}
    panel = Panel(
        axis._replace(ticks={time: f"{time:,.10g}" for time in times}),
        Axis("Survival probability (95% CI)", ticks=probability_ticks),
    )
    panel.ylimits = [heights[-1] - _LINE_HEIGHT / 2, 1 + _MARK_HEIGHT]
    margin = (sample.times.max() - origin) / 20
    panel.add_path([origin - margin, sample.times.max() + margin], 0.0, NEUTRAL_COLOR, 0.5)
    center = (origin + sample.times.max()) / 2
    panel.add_texts(center, -_LINE_HEIGHT, "Number at risk", FOREGROUND_COLOR)
    for code, height in enumerate(heights):
        group = sample.take(groups.values == code)
        _add_curve(panel, group, origin, colors[code])
        # Rows that enter at the origin count there.
        counts = group.count_at_risk(np.maximum(times, np.nextafter(first_entry, np.inf)))
        panel.add_texts(times, height, [f"{count:,}" for count in counts], colors[code])
    panel.add_legend(x.legend_title, groups.levels, colors[: len(groups.levels)])
    return panel


def _choose_time_ticks(start: float, stop: float) -> Float64Array:
    """Return the multiples of 1, 2 or 5 times a power of 10 from `start` to `stop`."""
    min_step = (stop - start) / _MAX_TIME_TICKS
    steps = 10 ** np.floor(np.log10(min_step)) * np.array([1, 2, 5, 10])
    step = steps[steps > min_step][0]
    return step * np.arange(np.ceil(start / step), stop // step + 1) + 0.0


def _select_evenly(count: int, max_count: int) -> Float64Array:
    return np.unique(np.linspace(0, count - 1, min(count, max_count)).round())


def _add_curve(panel: Panel, sample: SurvivalSample, origin: float, color: str) -> None:
    curve = estimate_survival(sample)
    steps = _select_evenly(len(curve.times), _MAX_STEPS).astype(np.int64)
    step_times = np.r_[origin, curve.times[steps].repeat(2)]
    survival, lower, upper = (np.r_[1, values[steps]].repeat(2)[:-1] for values in curve[1:])
    panel.add_band(step_times, lower, upper, color)
    panel.add_path(step_times, survival, color)
    # A subject's row that the next one continues is not censored.
    is_continued = pd.MultiIndex.from_arrays([sample.clusters, sample.times]).isin(
        pd.MultiIndex.from_arrays([sample.clusters, sample.entries])
    )
    marks = np.flatnonzero(np.isin(curve.times, sample.times[~sample.events & ~is_continued]))
    marks = marks[_select_evenly(len(marks), _MAX_CENSORING_MARKS).astype(np.int64)]
    heights = curve.survival[marks]
    panel.add_segments(
        curve.times[marks], heights - _MARK_HEIGHT, heights + _MARK_HEIGHT, color, 0.7
    )


def _build_hazard_ratio_panel(plot_data: PlotData, x: PlotVariable) -> Panel:
    """Plot the hazard ratio of each level or quartile of x against the first with enough events."""
    dataset, groups = plot_data.dataset, bin_by_quantile(x, 4)
    codes = groups.values.astype(np.int64)
    event_counts, sizes = np.bincount(codes, dataset.events), np.bincount(codes)
    reference = int(np.argmax(event_counts >= min(_MIN_REFERENCE_EVENTS, event_counts.max())))
    others = np.delete(np.arange(len(sizes)), reference)
    terms = 1.0 * (codes[:, None] == others)
    nuisance = select_nuisance(dataset, terms, dataset.response.targets, plot_data.adjustment)
    table = tabulate_estimates(estimate_log_hazard_ratios(dataset, terms, nuisance))
    table.index = others
    estimates = table[["estimate", "conf_low", "conf_high"]].dropna() / np.log(2)
    limits = np.r_[-1, 1, estimates.to_numpy().ravel()]
    step = np.ceil(np.ptp(limits) / _MAX_RATIO_TICKS)
    powers = step * np.arange(np.ceil(limits.min() / step), limits.max() // step + 1)
    level_ticks: dict[float, str] = {
        code: f"{level}\n{event_counts[code]:,.0f}/{sizes[code]:,}"
        for code, level in enumerate(groups.levels)
    }
    panel = Panel(
        Axis(format_label(x.name, [*x.remarks, "events/rows"]), ticks=level_ticks),
        Axis(
            format_label("Hazard ratio (95% CI)", [plot_data.condition_remark]),
            ticks={power: f"{2**power:.4g}" for power in powers},
        ),
    )
    panel.ylimits = [limits.min(), limits.max()]
    panel.add_path([-0.5, len(sizes) - 0.5], 0.0, NEUTRAL_COLOR, 1)
    color = CLASS_COLORS[0]
    panel.add_segments(estimates.index, estimates.conf_low, estimates.conf_high, color, 2)
    panel.add_points([reference, *estimates.index], [0, *estimates.estimate], color, 1)
    height = np.ptp(limits) / 12
    panel.add_texts(reference, height, "reference", FOREGROUND_COLOR)
    panel.add_texts(table.index.difference(estimates.index), height, "no\nestimate", NEUTRAL_COLOR)
    return panel
