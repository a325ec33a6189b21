"""Figures as plain data, and the one function that draws them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

IMAGE_FORMATS = ("png", "pdf", "svg")
# Okabe and Ito's colours stay distinct for colour-blind readers.
_COLOURS = ("#0072B2", "#000000", "#009E73", "#D55E00", "#CC79A7", "#E69F00", "#56B4E9", "#999999")
_STYLES: dict[str, dict[str, Any]] = {
    "observed": {"marker": "o", "markersize": 3, "linewidth": 1.3, "zorder": 3},
    "points": {"marker": "o", "markersize": 3, "linestyle": "", "zorder": 3},
    "exact": {"linewidth": 1.1},
    "bound": {"linestyle": "--", "linewidth": 1.3},
    "guide": {"linestyle": ":", "linewidth": 1.4},
}


@dataclass(frozen=True)
class Series:
    """One line. `band` is the half-width of a shaded band, and an empty label has no legend."""

    label: str
    x: Any
    y: Any
    style: str = "observed"
    colour: int = 0
    band: Any = None


@dataclass(frozen=True)
class Panel:
    """One pair of axes. `mark` is a labelled vertical line."""

    title: str
    xlabel: str
    ylabel: str
    series: Sequence[Series]
    xscale: str = "linear"
    yscale: str = "log"
    mark: tuple[float, str] | None = None


def draw(panels: Sequence[Panel], *, title: str = "") -> Figure:
    """Draw the panels in a grid. Matplotlib's rcParams apply, and the figure can be edited."""
    from matplotlib.figure import Figure

    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(0.6 + 4.6 * columns, 0.2 + 4.4 * rows), layout="constrained")
    for index, panel in enumerate(panels):
        _draw_panel(figure.add_subplot(rows, columns, index + 1), panel)
    if len({(panel.ylabel, panel.yscale) for panel in panels}) == 1:
        lows, highs = zip(*(axes.get_ylim() for axes in figure.axes), strict=True)
        for axes in figure.axes:
            axes.set_ylim(min(lows), max(highs))
    for axes in figure.axes:
        _plain_ticks(axes.xaxis)
        _plain_ticks(axes.yaxis)
    if title:
        figure.suptitle(_literal(title), fontsize="medium")
    return figure


def _literal(text: str) -> str:
    """Keep text from being read as mathematics, and from running off the page."""
    return (text if len(text) <= 120 else text[:117] + "...").replace("$", r"\$")


def _plain_ticks(axis: Axis) -> None:
    """Over a short logarithmic range, write 0.5 and 20 in place of powers of ten."""
    from matplotlib.ticker import NullFormatter

    low, high = axis.get_view_interval()
    if axis.get_scale() != "linear" and high < 300 * (bottom := 1 if low <= 0 else low):
        steps = [1, 2, 5] if high > 5 * bottom else range(1, 10)
        ticks = [0.0, *np.outer(10.0 ** (np.floor(np.log10(bottom)) + np.arange(4)), steps).ravel()]
        if len(ticks := [tick for tick in ticks if low <= tick <= high]) > 1:
            axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
            axis.set_minor_formatter(NullFormatter())


def _draw_panel(axes: Axes, panel: Panel) -> None:
    measured = []
    for series in panel.series:
        x, y = np.asarray(series.x, dtype=float), np.asarray(series.y, dtype=float)
        visible = np.isfinite(y) & ((y > 0) | (panel.yscale != "log"))
        if not visible.any():
            continue
        y, colour = np.where(visible, y, np.nan), _COLOURS[series.colour % len(_COLOURS)]
        axes.plot(x, y, label=_literal(series.label), color=colour, **_STYLES[series.style])
        if series.band is not None:
            band = np.asarray(series.band, dtype=float)
            axes.fill_between(x, y - band, y + band, color=colour, alpha=0.2, linewidth=0)
        if series.style not in ("bound", "guide"):
            measured.append(np.nanmin(y))
    if panel.mark:
        axes.axvline(panel.mark[0], color=_COLOURS[-1], linewidth=0.8, label=panel.mark[1])
    axes.set(xscale=panel.xscale, yscale=panel.yscale, xlabel=panel.xlabel, ylabel=panel.ylabel)
    if panel.xscale == "linear":
        axes.locator_params("x", nbins=6)
    if panel.xscale == "symlog":  # Logarithmic, with room for degree 0.
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
        axes.set_xlim(-0.3, 1.1 * max(1, axes.dataLim.x1))
    if panel.yscale == "log" and measured and axes.get_ylim()[0] < min(measured) / 10:
        # A bound that plunges would flatten everything else.
        top = axes.dataLim.y1
        axes.set_ylim(min(measured) / 10, top * (10 * top / min(measured)) ** 0.04)
    axes.set_title(_literal(panel.title), fontsize="medium")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25, linewidth=0.5)
    if labels := axes.get_legend_handles_labels()[1]:
        below: dict[str, Any] = {
            "loc": "upper center",
            "bbox_to_anchor": (0.5, -0.17),
            "frameon": False,
        }
        axes.legend(fontsize="small", ncols=1 if max(map(len, labels)) > 30 else 2, **below)
