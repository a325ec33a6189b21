"""The options that lay out a picture for a paper."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Option

from spectral import InputError
lazy from validation import Result
lazy from validation.reporting.page import SizeLike, read_size

FigureSize = Annotated[
    str | None,
    Option(metavar="W[xH]", help="The picture's size in inches: a width such as 3.4, or 7x2.5."),
]
PanelIndex = Annotated[int | None, Option(min=0, help="Draw only this panel, counted from 0.")]
Title = Annotated[bool, Option(help="Draw the picture's heading.")]


def saver(
    figure_size: str | None, panel: int | None, *, title: bool, overwrite: bool
) -> Callable[[Result, Path], None]:
    """Check the options before any work, and give a function that saves a picture with them."""
    size = _size_of(figure_size)
    return lambda result, path: result.save_figure(
        path, overwrite=overwrite, panel=panel, size=size, title=title
    )


def _size_of(text: str | None) -> SizeLike | None:
    """Read and check a size such as 3.4 or 7x2.5."""
    if text is None:
        return None
    try:
        width, *heights = map(float, text.lower().replace(",", "x").split("x", 1))
    except ValueError:
        raise InputError(
            f"--figure-size takes inches, such as 3.4 or 7x2.5, not {text[:40]!r}."
        ) from None
    size = (width, heights[0]) if heights else width
    read_size(size)
    return size
