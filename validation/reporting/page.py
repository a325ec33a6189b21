"""Fit a figure to a size on the page: its text is measured, wrapped and given room."""

import math
import textwrap
from typing import Any, NamedTuple, cast

lazy from matplotlib import rcParams
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from matplotlib.legend import Legend
lazy from matplotlib.text import Text
lazy from matplotlib.transforms import offset_copy

from spectral import InputError, limits

type SizeLike = float | tuple[float, float]
"""A figure's width in inches, or its width and its height."""

# All lengths are in inches.
NARROWEST_PANEL = 2.0
_LOWEST_AXES, _HIGHEST_AXES = 0.7, 3.2
_ASPECT = 0.72
"""The height of a pair of axes over its width, unless the figure's height is given."""
_ROOM_FOR_A_ROW = 30
"""A trial layout gives each row this height, in which any text fits."""
_BESIDE_THE_AXES = 0.6
"""About what the vertical axis takes, with its numbers and its label."""
_MARGIN = 0.12
_MOST_COLUMNS = 8
_LEGEND_TYPE = 7 / 8
"""A legend's share of the font size. Journals ask for at least 7 points."""
_TIGHT: dict[str, Any] = {"columnspacing": 1.2, "handletextpad": 0.5}
_LINES_ABOVE_A_LEGEND = 3.2
"""The numbers and the label of the horizontal axis take this many lines of text."""


class Size(NamedTuple):
    """A figure's width, and its height if that is not left to its contents."""

    width: float
    height: float | None = None


def read_size(size: SizeLike) -> Size:
    """Check a width, or a width and a height."""
    sides = list(size) if isinstance(size, tuple | list) else [size]
    if not 1 <= len(sides) <= 2:
        raise InputError(f"A figure's size is a width, or a width and a height, not {size!r}.")
    found = Size(*(limits.require_positive("A figure's size in inches", side) for side in sides))
    if found.width < NARROWEST_PANEL or max(sides) > limits.FIGURE_INCHES:
        raise InputError(
            f"A figure's size is in inches. Its width is at least {NARROWEST_PANEL:g}, and each "
            f"side is at most {limits.FIGURE_INCHES}, so it cannot be {size!r}."
        )
    return found


def _legend_options() -> dict[str, Any]:
    return {"fontsize": _LEGEND_TYPE * rcParams["font.size"], "frameon": False}


def legend_below(axes: Axes, **options: Any) -> Legend:
    """Put a legend under the axis label. The gap is in lines of text, so it survives a resize."""
    drop = _LINES_ABOVE_A_LEGEND * float(axes.xaxis.label.get_fontsize())
    anchor = offset_copy(axes.transAxes, cast("Figure", axes.figure), y=-drop, units="points")
    place: dict[str, Any] = {"bbox_to_anchor": (0.5, 0), "bbox_transform": anchor}
    return axes.legend(loc="upper center", **place, **_legend_options(), **options)


def fit(figure: Figure, size: Size, *, rows: int, columns: int) -> None:
    """Add the legends to a drawn grid of panels, and give the figure exactly this size."""
    figure.set_size_inches(size.width, _ROOM_FOR_A_ROW * rows)
    figure.set_layout_engine("constrained", hspace=0, wspace=0)
    axes_width = size.width / columns - _BESIDE_THE_AXES
    for title in figure.texts:
        _wrap(title, size.width - _MARGIN)
    for axes in figure.axes:
        _wrap(axes.title, axes_width)
        _wrap(axes.xaxis.label, axes_width)
    _add_legends(figure, size.width - _MARGIN, axes_width)

    figure.draw_without_rendering()
    text_height = figure.get_figheight() * (1 - rows * figure.axes[0].get_position().height)
    height = size.height or text_height + rows * min(_ASPECT * axes_width, _HIGHEST_AXES)
    axes_height = (height - text_height) / rows
    if axes_height < _LOWEST_AXES:
        raise InputError(
            f"At a width of {size.width:g} inches this figure needs a height of at least "
            f"{text_height + rows * _LOWEST_AXES + 0.05:.1f}, not {height:g}. Give the width "
            "alone, or draw one panel, or leave out the title."
        )
    figure.set_size_inches(size.width, height)
    for axes in figure.axes:
        _wrap(axes.yaxis.label, axes_height + 2 * _MARGIN, is_upright=True)


def _add_legends(figure: Figure, figure_width: float, axes_width: float) -> None:
    """Give all the panels one legend, unless that could be misread."""
    if _panels_agree(figure.axes):
        lines = {line.get_label(): line for axes in figure.axes for line in _labelled(axes)}
        _widest_legend(figure, list(lines.values()), figure_width)
    else:
        for axes in figure.axes:
            _widest_legend(axes, _labelled(axes), axes_width)


def _labelled(axes: Axes) -> list[Any]:
    return list(axes.get_legend_handles_labels()[0])


def _look(line: Any) -> tuple[object, ...]:
    return line.get_color(), line.get_linestyle(), line.get_marker()


def _panels_agree(all_axes: list[Axes]) -> bool:
    """Say whether each label has one kind of line, and each kind means the same in every panel."""
    meanings: dict[object, set[str]] = {}
    looks: dict[str, object] = {}
    for axes in all_axes:
        own: dict[object, set[str]] = {_look(line): set() for line in axes.lines}
        for line in _labelled(axes):
            own[_look(line)].add(line.get_label())
            if looks.setdefault(line.get_label(), _look(line)) != _look(line):
                return False
        if any(meanings.setdefault(look, labels) != labels for look, labels in own.items()):
            return False
    return True


def _widest_legend(owner: Figure | Axes, lines: list[Any], room: float) -> None:
    """Use as few rows as fit. If even one column is too wide, wrap its labels."""
    if not lines:
        return
    counts = {math.ceil(len(lines) / rows) for rows in range(1, len(lines) + 1)}
    for columns in sorted((count for count in counts if count <= _MOST_COLUMNS), reverse=True):
        options = {"handles": lines, "ncols": columns, **_TIGHT}
        if isinstance(owner, Figure):
            legend = owner.legend(loc="outside lower center", **_legend_options(), **options)
        else:
            legend = legend_below(owner, **options)
        if _length(legend) <= room:
            return
        if columns > 1:
            legend.remove()
    beside_the_labels = _length(legend) - max(map(_length, legend.get_texts()))
    for label in legend.get_texts():
        _wrap(label, room - beside_the_labels)


def _length(artist: Any, *, is_upright: bool = False) -> float:
    box = artist.get_window_extent()
    return float((box.height if is_upright else box.width) / artist.figure.dpi)


def _wrap(text: Text, room: float, *, is_upright: bool = False) -> None:
    """Break the lines of a text until it fits."""
    lines = text.get_text().splitlines()
    letters = max(map(len, lines), default=0)
    while letters > 1 and _length(text, is_upright=is_upright) > room:
        letters -= 1
        text.set_text("\n".join(_in_even_lines(line, letters) for line in lines))


def _in_even_lines(text: str, letters: int) -> str:
    """Break a text into as few lines as have this many letters, and leave no short last one."""
    fewest = len(textwrap.wrap(text, letters))
    longest_word = max(map(len, text.split()), default=1)
    while letters > longest_word and len(textwrap.wrap(text, letters - 1)) == fewest:
        letters -= 1
    return textwrap.fill(text, letters)
