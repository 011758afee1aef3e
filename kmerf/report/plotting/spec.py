"""A plot as tables of graphical primitives, which both matplotlib and R render."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from kmerf.support.arrays import Int64Array

# The Okabe-Ito palette, which is distinguishable under color vision deficiency.
CLASS_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
# From viridis, without its lightest end.
SEQUENTIAL_COLORS = ("#440154", "#3b528b", "#21918c", "#5ec962", "#e2c51b")
NEUTRAL_COLOR, FOREGROUND_COLOR, TREND_COLOR = "#8a94a0", "#1f2933", "#c2410c"

# The coordinates of a date axis are days since 1970-01-01.
type AxisScale = Literal["linear", "log", "date"]


class Axis(NamedTuple):
    """An axis. Without `ticks`, which map positions to labels, the renderer chooses them."""

    label: str
    scale: AxisScale = "linear"
    ticks: Mapping[float, str] = {}


class Panel:
    """One pair of axes. Each table is a dict of equal-length lists.

    Boxes are drawn first, then bands, points, paths, vertical segments and texts. For a log axis,
    the methods take base-10 logarithms and the tables hold the untransformed values. The y axis
    includes `ylimits`.
    """

    def __init__(self, x: Axis, y: Axis) -> None:
        self.xlabel, self.ylabel, self.xscale, self.yscale = x.label, y.label, x.scale, y.scale
        self.xticks, self.yticks = (
            _make_table("position", "label"),
            _make_table("position", "label"),
        )
        for table, ticks in (self.xticks, x.ticks), (self.yticks, y.ticks):
            self._append_rows(table, position=list(ticks), label=list(ticks.values()))
        self.title, self.legend_title = "", ""
        self.legend = _make_table("label", "color")
        self.boxes = _make_table("left", "bottom", "right", "top", "color")
        self.points = _make_table("x", "y", "color", "size")
        self.paths = _make_table("x", "y", "path", "color", "width")
        self.bands = _make_table("x", "bottom", "top", "band", "color")
        self.segments = _make_table("x", "bottom", "top", "color", "width")
        self.texts = _make_table("x", "y", "label", "color")
        self.ylimits: list[float] = []

    def add_points(self, x: ArrayLike, y: ArrayLike, color: ArrayLike, opacity: float) -> None:
        """Add points, whose size decreases with their number."""
        size = np.clip(3.2 * max(np.size(x), 1) ** -0.25, 0.5, 1.2)
        self._append_rows(self.points, x=x, y=y, color=apply_opacity(color, opacity), size=size)

    def add_path(self, x: ArrayLike, y: ArrayLike, color: ArrayLike, width: float = 2) -> None:
        """Add one polyline."""
        path_id = self.paths["path"][-1] + 1 if self.paths["path"] else 0
        self._append_rows(self.paths, x=x, y=y, path=path_id, color=color, width=float(width))

    def add_band(self, x: ArrayLike, bottom: ArrayLike, top: ArrayLike, color: str) -> None:
        """Add a translucent area between two polylines."""
        band_id, shade = len(self.bands["x"]), apply_opacity(color, 0.15)
        self._append_rows(self.bands, x=x, bottom=bottom, top=top, band=band_id, color=shade)

    def add_segments(
        self, x: ArrayLike, bottom: ArrayLike, top: ArrayLike, color: str, width: float
    ) -> None:
        """Add vertical line segments."""
        self._append_rows(
            self.segments, x=x, bottom=bottom, top=top, color=color, width=1.0 * width
        )

    def add_texts(self, x: ArrayLike, y: ArrayLike, label: ArrayLike, color: str) -> None:
        """Add small centered labels."""
        self._append_rows(self.texts, x=x, y=y, label=label, color=color)

    def add_boxes(self, color: ArrayLike, **edges: ArrayLike) -> None:
        """Add filled rectangles with the edges `left`, `bottom`, `right` and `top`."""
        self._append_rows(self.boxes, color=color, **edges)

    def add_legend(self, title: str, labels: Sequence[str], colors: ArrayLike) -> None:
        """Add a legend with one entry for each color."""
        self.legend_title = title
        self._append_rows(self.legend, label=labels, color=colors)

    def _append_rows(self, table: dict[str, list[Any]], **columns: ArrayLike) -> None:
        scales = dict.fromkeys(("x", "left", "right"), self.xscale)
        scales |= dict.fromkeys(("y", "bottom", "top"), self.yscale)
        for name, values in zip(columns, np.broadcast_arrays(*columns.values()), strict=True):
            table[name] += np.ravel(10**values if scales.get(name) == "log" else values).tolist()


@dataclass
class PlotSpec:
    """A figure of one or more panels."""

    title: str
    panels: list[Panel]

    def serialize(self) -> dict[str, object]:
        """Return the specification as dicts and lists."""
        return {"title": self.title, "panels": [vars(panel) for panel in self.panels]}


def _make_table(*column_names: str) -> dict[str, list[Any]]:
    return {name: [] for name in column_names}


def apply_opacity(color: ArrayLike, opacity: float) -> NDArray[np.str_]:
    """Append an alpha channel to one or more hex colors."""
    return np.char.add(np.asarray(color, str), f"{round(255 * opacity):02x}")


def subsample_rows(max_rows: int, *groupings: Int64Array) -> Int64Array:
    """Return up to `max_rows` row indices, sampled round-robin so that rare groups are kept.

    The first grouping has the highest priority. The sample is deterministic.
    """
    shuffled = np.random.default_rng(0).permutation(len(groupings[0]))
    ranks: list[Int64Array] = []
    for groups in groupings:
        ranks.append(pd.Series(shuffled).groupby([groups[shuffled], *ranks]).cumcount().to_numpy())
    return np.sort(shuffled[np.lexsort(ranks[::-1])[:max_rows]])
