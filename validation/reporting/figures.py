"""Figures as plain data. `drawing` turns them into pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from numpy.typing import ArrayLike

Scale = Literal["linear", "log", "symlog"]
"""How an axis is divided. "symlog" is logarithmic, with room for 0."""

# Okabe and Ito's colours stay distinct for colour-blind readers.
PALETTE = ("#0072B2", "#000000", "#009E73", "#D55E00", "#CC79A7", "#E69F00", "#56B4E9", "#999999")
# A series names its colour by its place in the palette. These places have fixed uses.
BLUE, BLACK, GREEN, ORANGE, PINK = range(5)
GREY = -1


class Style(StrEnum):
    """What a series stands for, which decides how it is drawn."""

    OBSERVED = "observed"
    """A measurement: dots joined by a line."""
    POINTS = "points"
    """Separate values, such as eigenvalues: dots alone."""
    EXACT = "exact"
    """A computed curve: a thin solid line."""
    BOUND = "bound"
    """A bound or an approximation: a dashed line."""
    GUIDE = "guide"
    """A line to compare with: a dotted line."""


@dataclass(frozen=True)
class Series:
    """One line of a figure.

    Args:
        label: Its entry in the legend. An empty label has none.
        x: The points' positions.
        y: Their values. NaN, or None in a result that was loaded, leaves a gap.
        style: What the line stands for.
        colour: A place in `PALETTE`, counted cyclically.
        band: The half-width of a shaded band around each value.
        in_legend: Whether the label is shown. The table of points has it either way.
    """

    label: str
    x: ArrayLike
    y: ArrayLike
    style: Style = Style.OBSERVED
    colour: int = BLUE
    band: ArrayLike | None = None
    in_legend: bool = True


@dataclass(frozen=True)
class Panel:
    """One pair of axes.

    Args:
        title: The heading above the axes.
        xlabel: What the horizontal axis shows.
        ylabel: What the vertical axis shows.
        series: The lines, in the order of the legend.
        xscale: How the horizontal axis is divided.
        yscale: How the vertical axis is divided.
        mark: The position and the label of a vertical line.
    """

    title: str
    xlabel: str
    ylabel: str
    series: Sequence[Series]
    xscale: Scale = "linear"
    yscale: Scale = "log"
    mark: tuple[float, str] | None = None
