"""Render a `PlotSpec` with matplotlib."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kmerf.report.plotting.spec import AxisScale, Panel, PlotSpec

if TYPE_CHECKING:
    from matplotlib import axes, axis, figure

# These aliases are evaluated lazily, so signatures can be inspected without matplotlib.
type Axes = axes.Axes
type AxesLike = Axes | Sequence[Axes] | NDArray[np.object_]

_MAX_PANEL_COLUMNS = 3
# Tick labels are rotated if their total length exceeds this, since they would overlap.
_MAX_TICK_CHARACTERS = 36
_LITERAL_TEXT: dict[str, Any] = {"parse_math": False}


def create_figure(width: float, height: float) -> figure.Figure:
    """Return a new pyplot figure of this size in inches."""
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need matplotlib: pip install matplotlib") from error
    return pyplot.figure(figsize=(width, height), layout="constrained")


def render_plot(
    plot_spec: PlotSpec, ax: AxesLike | None, single_panel_size: tuple[float, float]
) -> NDArray[np.object_]:
    """Draw each panel on one Axes of `ax`, or of a new figure, and return those Axes."""
    count = len(plot_spec.panels)
    if ax is None:
        column_count = 2 if count == 4 else min(count, _MAX_PANEL_COLUMNS)
        row_count = math.ceil(count / column_count)
        width = 4.6 if any(panel.legend["label"] for panel in plot_spec.panels) else 3.6
        size = single_panel_size if count == 1 else (width * column_count, 3.1 * row_count + 0.3)
        figure = create_figure(*size)
        ax = [figure.add_subplot(row_count, column_count, index + 1) for index in range(count)]
        if plot_spec.title:
            figure.suptitle(plot_spec.title, fontsize="medium", **_LITERAL_TEXT)
    axes = np.array(ax, object).ravel()
    if len(axes) < count:
        raise ValueError(f"ax must hold {count} Axes, one for each panel; got {len(axes)}.")
    for panel, panel_ax in zip(plot_spec.panels, axes, strict=False):
        _draw_panel(panel, panel_ax)
    return axes[:count]


def _draw_panel(panel: Panel, ax: Axes) -> None:
    boxes, points = pd.DataFrame(panel.boxes), pd.DataFrame(panel.points)
    if len(boxes):
        height, width = boxes.top - boxes.bottom, boxes.right - boxes.left
        ax.bar(boxes.left, height, width, boxes.bottom, align="edge", color=boxes.color)
        ax.use_sticky_edges = False
    for _, band in pd.DataFrame(panel.bands).groupby("band"):
        ax.fill_between(band.x, band.bottom, band.top, color=band.color.iloc[0], linewidth=0)
    if len(points):
        ax.scatter(points.x, points.y, 30 * points["size"] ** 2, points.color, linewidths=0)
    for _, path in pd.DataFrame(panel.paths).groupby("path"):
        ax.plot(path.x, path.y, color=path.color.iloc[0], linewidth=path.width.iloc[0])
    if len(segments := pd.DataFrame(panel.segments)):
        ax.vlines(segments.x, segments.bottom, segments.top, segments.color, lw=segments.width)
    for x, y, label, color in zip(*panel.texts.values(), strict=True):
        ax.text(x, y, label, color=color, size="x-small", ha="center", va="center", **_LITERAL_TEXT)
    if panel.ylimits:
        ax.update_datalim([(0, limit) for limit in panel.ylimits], updatex=False)
        ax.autoscale_view()
    _configure_axis(ax.xaxis, panel.xlabel, panel.xscale, panel.xticks)
    _configure_axis(ax.yaxis, panel.ylabel, panel.yscale, panel.yticks)
    labels = panel.xticks["label"]
    character_count = len(labels) * max(map(len, "\n".join(labels).split("\n")))
    if panel.xscale == "date" or character_count > _MAX_TICK_CHARACTERS:
        ax.tick_params("x", labelrotation=35, labelrotation_mode="xtick")
    ax.set_title(panel.title, fontsize="medium", **_LITERAL_TEXT)
    ax.tick_params(which="both", labelsize="small")
    ax.spines[["top", "right"]].set_visible(False)
    if panel.legend["label"]:
        _draw_legend(panel, ax)


def _configure_axis(
    axis: axis.XAxis | axis.YAxis, label: str, scale: AxisScale, ticks: dict[str, list[Any]]
) -> None:
    from matplotlib.dates import AutoDateFormatter, AutoDateLocator

    axis.set_label_text(label, **_LITERAL_TEXT)
    if ticks["label"]:
        axis.set_ticks(ticks["position"], ticks["label"], **_LITERAL_TEXT)
    elif scale == "log":
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    elif scale == "date":
        locator = AutoDateLocator(minticks=3, maxticks=7)
        axis.set(major_locator=locator, major_formatter=AutoDateFormatter(locator))


def _draw_legend(panel: Panel, ax: Axes) -> None:
    from matplotlib.patches import Patch

    style: dict[str, Any] = {"fontsize": "small", "title_fontsize": "small"}
    style |= {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
    handles = [Patch(color=color) for color in panel.legend["color"]]
    legend = ax.legend(handles, [""] * len(handles), frameon=False, handlelength=0.8, **style)
    # Set afterward, since legend() omits a label that starts with "_".
    for text, label in zip(legend.get_texts(), panel.legend["label"], strict=True):
        text.set(text=label, **_LITERAL_TEXT)
    legend.set_title(panel.legend_title)
    legend.get_title().set(**_LITERAL_TEXT)
