"""Draw panels with Matplotlib, which is imported only when something is drawn."""

import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib import rc_context, rcParams, rcParamsDefault
lazy from matplotlib.axes import Axes
lazy from matplotlib.axis import Axis
lazy from matplotlib.figure import Figure
lazy from matplotlib.font_manager import FontProperties
lazy from matplotlib.ticker import NullFormatter

from spectral.errors import require_choice
from validation.reporting.figures import GREY, PALETTE, Panel, Series, Style
from validation.reporting.page import NARROWEST_PANEL, SizeLike, fit, legend_below, read_size

IMAGE_FORMATS = ("png", "pdf", "svg")
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
_LINE_OPTIONS: dict[Style, dict[str, Any]] = {
    Style.OBSERVED: {"marker": "o", "markersize": 3, "linewidth": 1.3, "zorder": 3},
    Style.POINTS: {"marker": "o", "markersize": 3, "linestyle": "", "zorder": 3},
    Style.EXACT: {"linewidth": 1.1},
    Style.BOUND: {"linestyle": "--", "linewidth": 1.3},
    Style.GUIDE: {"linestyle": ":", "linewidth": 1.4},
}
_MARKERS = "osD^v<>p"
"""Where several series are dots alone, each has a hollow shape, so that none hides another."""
_PANEL_WIDTH, _NARROW_PANEL = 4.6, 3.0
"""In inches: the usual width of a panel, and that below which fewer ticks fit."""
_WIDEST_PAGE, _PAPER_FONT_SIZE = 8.5, 8
"""A figure that fits on a page has type of this many points, unless rcParams set another."""
_LONGEST_TEXT, _MOST_LINES = 120, 4
_LONGEST_LABEL_IN_TWO_COLUMNS = 30
_SHORT_RANGE = 300
"""A logarithmic axis whose ends differ by less than this factor gets ordinary numbers as ticks."""


def draw(panels: Sequence[Panel], *, title: str = "", size: SizeLike | None = None) -> Figure:
    """Draw the panels in a grid. Matplotlib's rcParams apply, and the figure can be edited."""
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    if size is None:
        figure = _draw_grid(panels, title, columns, _PANEL_WIDTH)
        for axes in figure.axes:
            _add_legend(axes)
        return figure
    page = read_size(size)
    columns = min(columns, int(page.width / NARROWEST_PANEL))
    font_size = rcParams["font.size"]
    if page.width <= _WIDEST_PAGE and font_size == rcParamsDefault["font.size"]:
        font_size = _PAPER_FONT_SIZE
    with rc_context({"font.size": font_size}):
        figure = _draw_grid(panels, title, columns, page.width / columns)
        fit(figure, page, rows=math.ceil(len(panels) / columns), columns=columns)
    return figure


def _draw_grid(panels: Sequence[Panel], title: str, columns: int, panel_width: float) -> Figure:
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(0.6 + _PANEL_WIDTH * columns, 0.2 + 4.4 * rows), layout="constrained")
    for index, panel in enumerate(panels):
        _draw_panel(figure.add_subplot(rows, columns, index + 1), panel)
    if len({(panel.ylabel, panel.yscale) for panel in panels}) == 1:
        _share_vertical_range(figure.axes)
    for axes in figure.axes:
        _choose_ticks(axes, is_narrow=panel_width < _NARROW_PANEL)
    if title:
        figure.suptitle(_literal(title), fontsize="medium")
    return figure


def render(figure: Figure, image_format: str, dpi: int) -> bytes:
    """Give a figure's file, with no date or random name that would differ the next time."""
    require_choice("image format", image_format, IMAGE_FORMATS)
    buffer = io.BytesIO()
    # Publishers refuse the Type 3 fonts that Matplotlib would otherwise put in a PDF.
    with rc_context({"svg.hashsalt": "ntk-spectra", "pdf.fonttype": 42}):
        figure.savefig(buffer, format=image_format, dpi=dpi, metadata=_UNDATED.get(image_format))
    return buffer.getvalue()


def _draw_panel(axes: Axes, panel: Panel) -> None:
    lowest_values = []
    has_rival_dots = sum(series.style == Style.POINTS for series in panel.series) > 1
    for series in panel.series:
        y = np.asarray(series.y, dtype=float)
        visible = np.isfinite(y)
        if panel.yscale == "log":
            visible &= y > 0
        if not visible.any():
            continue
        _draw_series(axes, series, np.where(visible, y, np.nan), hollow=has_rival_dots)
        if series.style not in (Style.BOUND, Style.GUIDE):
            lowest_values.append(y[visible].min())
    if panel.mark:
        position, label = panel.mark
        axes.axvline(position, color=PALETTE[GREY], linewidth=0.8, label=label)
    axes.set(xscale=panel.xscale, yscale=panel.yscale, xlabel=panel.xlabel, ylabel=panel.ylabel)
    if panel.xscale == "symlog":
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
        axes.set_xlim(-0.3, 1.1 * max(1, axes.dataLim.x1))
    if panel.yscale == "log" and lowest_values:
        _cut_off_below(axes, min(lowest_values) / 10)
    axes.set_title(_literal(panel.title), fontsize="medium")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25, linewidth=0.5)


def _draw_series(axes: Axes, series: Series, y: np.ndarray, *, hollow: bool) -> None:
    x = np.asarray(series.x, dtype=float)
    colour = PALETTE[series.colour % len(PALETTE)]
    label = _literal(series.label) if series.in_legend else ""
    options = _LINE_OPTIONS[series.style]
    if hollow and series.style == Style.POINTS:
        marker = _MARKERS[series.colour % len(_MARKERS)]
        options = options | {"marker": marker, "markersize": 4, "fillstyle": "none", "mew": 0.8}
    axes.plot(x, y, label=label, color=colour, **options)
    if series.band is not None:
        band = np.asarray(series.band, dtype=float)
        axes.fill_between(x, y - band, y + band, color=colour, alpha=0.2, linewidth=0)


def _cut_off_below(axes: Axes, bottom: float) -> None:
    """End a logarithmic axis here, since a bound that plunges would flatten everything else."""
    if axes.get_ylim()[0] < bottom:
        top = axes.dataLim.y1
        headroom = (top / bottom) ** 0.04  # This is 4% of the axis.
        axes.set_ylim(bottom, top * headroom)


def _add_legend(axes: Axes) -> None:
    _, labels = axes.get_legend_handles_labels()
    if labels:
        is_long = max(map(len, labels)) > _LONGEST_LABEL_IN_TWO_COLUMNS
        legend_below(axes, ncols=1 if is_long else 2)


def _share_vertical_range(all_axes: Sequence[Axes]) -> None:
    lows, highs = zip(*(axes.get_ylim() for axes in all_axes), strict=True)
    for axes in all_axes:
        axes.set_ylim(min(lows), max(highs))


def _choose_ticks(axes: Axes, *, is_narrow: bool) -> None:
    # Ticks are made again when the figure is saved, where the font size may be another.
    axes.tick_params("x", which="both", labelsize=_in_points(rcParams["xtick.labelsize"]))
    axes.tick_params("y", which="both", labelsize=_in_points(rcParams["ytick.labelsize"]))
    if axes.get_xscale() == "linear":
        counts = all(np.all(np.mod(line.get_xdata(), 1) == 0) for line in axes.lines)
        axes.locator_params("x", nbins=4 if is_narrow else 6, integer=counts)
    _plain_ticks(axes.xaxis, is_narrow=is_narrow)
    _plain_ticks(axes.yaxis, is_narrow=False)


def _in_points(font_size: str | float) -> float:
    return FontProperties(size=font_size).get_size_in_points()


def _plain_ticks(axis: Axis, *, is_narrow: bool) -> None:
    """Over a short logarithmic range, write 0.5 and 20 in place of powers of ten."""
    low, high = axis.get_view_interval()
    bottom = low if low > 0 else 1  # A "symlog" axis is logarithmic from 1 on.
    if axis.get_scale() == "linear" or high >= _SHORT_RANGE * bottom:
        return
    digits = [1, 2, 5] if high > 5 * bottom else range(1, 10)
    if is_narrow and high > 30 * bottom:
        digits = [1, 3]
    decades = 10.0 ** (np.floor(np.log10(bottom)) + np.arange(4))
    ticks = [tick for tick in (0.0, *np.outer(decades, digits).ravel()) if low <= tick <= high]
    if len(ticks) > 1:
        axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
        axis.set_minor_formatter(NullFormatter())


def _literal(text: str) -> str:
    """Keep text from running off the page, and from being read as mathematics."""
    lines = [
        line if len(line) <= _LONGEST_TEXT else line[: _LONGEST_TEXT - len("...")] + "..."
        for line in text.split("\n")[:_MOST_LINES]
    ]
    return "\n".join(lines).replace("$", r"\$")
