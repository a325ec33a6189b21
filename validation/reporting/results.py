"""The one record that every study returns, saves and is redrawn from."""

import base64
import html
import logging
import platform
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
lazy from IPython.display import display
lazy from matplotlib.figure import Figure

from spectral import InputError, Table
from spectral.errors import require_choice
from spectral.numerics.digits import brief_error, known_digits
from validation.reporting.drawing import IMAGE_FORMATS, draw, render
from validation.reporting.figures import Panel
from validation.reporting.page import SizeLike
from validation.reporting.saved_format import read_report, write_report
from validation.reporting.storage import require_room, set_aside, write_files

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Settings = dict[str, object]
"""What was run: numbers, text or lists of them, under the names of the options."""
Row = dict[str, object]
"""One line of a table: a number, text or None under each column's name."""
Findings = dict[str, Any]
"""Plain data, as `json.load` gives it. The keys, and the type under each, depend on the study."""

# The names of the table and the picture, by the result's kind.
_FILE_NAMES = {"validate": ("curve", "decay"), "sweep": ("results", "sweep")}
_USUAL_FILE_NAMES = ("numbers", "figure")
_ROUNDING = 1e-14
_SCREEN_DPI, _PRINT_DPI = 160, 300
_BOUND_LABELS = ("Corollary 4", "Theorem 3")
"""The paper's bounds are known by their labels, which results of every release have."""


def as_rows(records: Iterable[DataclassInstance]) -> list[Row]:
    """Turn a study's typed records into the plain rows that a result holds."""
    return [asdict(record) for record in records]


def rows_of(columns: Mapping[str, np.ndarray]) -> list[Row]:
    """Turn columns of equal length into the plain rows that a result holds."""
    cells = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in cells]


def current_versions() -> dict[str, str]:
    """Give the versions that a result's numbers depend on."""
    packages = ("ntk-spectra", "numpy", "scipy", "python-flint", "torch", "numba")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


def result_paths(kind: str, folder: str | Path, image_format: str = "png") -> list[Path]:
    """Name the table, the picture and the report that a result of this kind is saved as."""
    require_choice("image format", image_format, IMAGE_FORMATS)
    if Path(folder).suffix[1:] in (*IMAGE_FORMATS, "csv", "json"):
        raise InputError(f"Results are saved in a folder, and {folder} is named like a file.")
    table, picture = _FILE_NAMES.get(kind, _USUAL_FILE_NAMES)
    return [
        Path(folder, name) for name in (f"{table}.csv", f"{picture}.{image_format}", "report.json")
    ]


def reserve(kind: str, folder: str | Path, *, overwrite: bool, image_format: str = "png") -> None:
    """Fail now, and not after the work, if a result could not be saved here."""
    require_room(result_paths(kind, folder, image_format), overwrite=overwrite)


def _to_its_error(value: float | None, error: float | None) -> tuple[object, object]:
    if value is None or error is None:
        return value, error
    # Runs that all give one value still differ from their mean by rounding.
    error = 0.0 if error < _ROUNDING * abs(value) else float(error)
    return known_digits(float(value), error), brief_error(error)


@dataclass(frozen=True, repr=False)
class Result:
    """Numbers, a figure and findings, with the settings that gave them.

    Printing it shows the notes, which lead with the answer, and the findings' tables.
    A notebook shows the figure too.

    Args:
        kind: The study that gave it, such as "validate". It decides the names of the files.
        title: The figure's heading.
        settings: Everything that the numbers depend on.
        panels: The figure, as plain data.
        findings: Named numbers, which each study lists. A list of mappings is a small table.
        notes: The findings in words.
        rows: The main table. By default it lists the plotted points.
        versions: The versions of Python and of the libraries that computed it.

    >>> from spectral import as_kernel, spectrum
    >>> from validation import plot_spectra
    >>> result = plot_spectra(spectrum(as_kernel("exp(t)"), dim=3, max_degree=4))
    >>> result.kind, result.settings
    ('spectra', {'kernel': ['exp(t)'], 'dim': [3]})
    >>> [panel.title for panel in result.panels]
    ['Eigenvalues', 'Kernel (solid) and its truncated expansion (dashed)']
    """

    kind: str
    title: str
    settings: Settings
    panels: Sequence[Panel]
    findings: Findings = field(default_factory=dict)
    notes: Sequence[str] = ()
    rows: list[Row] | None = None
    versions: dict[str, str] = field(default_factory=current_versions)

    @property
    def table(self) -> Table:
        """The main table."""
        if self.rows is not None:
            return Table.of_rows(self.rows)
        return Table.of_rows(
            {"panel": panel.title, "series": series.label, "x": x, "y": y, "band": band}
            for panel in self.panels
            for series in panel.series
            for x, y, band in np.broadcast(series.x, series.y, np.asarray(series.band))
        )

    def short_table(self, *columns: str) -> Table:
        """Give the main table for a paper, with no digit that a standard error leaves open.

        Args:
            *columns: Those to keep, in order. By default all that are not empty.

        Returns:
            The table. A column that has a `_stderr` is rounded to that error's first digit.
        """
        cells = dict(self.table.columns)
        for name, values in self.table.columns.items():
            if errors := cells.get(f"{name}_stderr"):
                rounded = zip(*map(_to_its_error, values, errors, strict=True), strict=True)
                cells[name], cells[f"{name}_stderr"] = map(list, rounded)
        filled = [name for name, own in cells.items() if any(cell is not None for cell in own)]
        return Table.of(cells).select(*(columns or filled))

    def without_bounds(self) -> Result:
        """Leave the lines of Corollary 4 and Theorem 3 out of the figure.

        Returns:
            A result with the same table, findings and notes.
        """
        panels = []
        for panel in self.panels:
            kept = [line for line in panel.series if not line.label.startswith(_BOUND_LABELS)]
            panels.append(replace(panel, series=kept))
        return replace(self, panels=panels, rows=self.rows or self.table.rows())

    def figure(
        self, panel: int | None = None, *, size: SizeLike | None = None, title: bool = True
    ) -> Figure:
        """Draw the result.

        Args:
            panel: The index of one panel to draw alone, from 0. By default all are drawn.
            size: The width in inches, such as 3.4 for one column of a paper, or (width, height).
                The panels, the type and the legend are laid out for it.
            title: Whether to draw the heading, which a paper would put in the caption. A single
                panel then loses its own heading too.

        Returns:
            A Matplotlib figure, which can be restyled.
        """
        panels, count = self.panels, len(self.panels)
        if panel is not None:
            if panel not in range(-count, count):
                raise InputError(f"This figure's panels are 0 to {count - 1}, not {panel!r}.")
            panels = [panels[panel]]
        if not title and len(panels) == 1:
            panels = [replace(panels[0], title="")]
        return draw(panels, title=self.title if title else "", size=size)

    def image(self, image_format: str = "png", dpi: int = _SCREEN_DPI) -> bytes:
        """Render the figure.

        Args:
            image_format: "png", "pdf" or "svg".
            dpi: Pixels to an inch.

        Returns:
            The picture's file. The same result always gives the same bytes.
        """
        return render(self.figure(), image_format, dpi)

    def save_figure(
        self,
        path: str | Path,
        *,
        overwrite: bool = False,
        panel: int | None = None,
        size: SizeLike | None = None,
        title: bool = True,
    ) -> None:
        """Save the figure alone.

        Args:
            path: The file, which ends in .png, .pdf or .svg.
            overwrite: Whether to replace a file of that name.
            panel: The index of one panel to draw alone, from 0. By default all are drawn.
            size: The width in inches, or (width, height). A PNG then has 300 pixels to an inch.
            title: Whether to draw the heading.
        """
        path, figure = Path(path), self.figure(panel, size=size, title=title)
        dpi = _SCREEN_DPI if size is None else _PRINT_DPI
        write_files({path: render(figure, path.suffix[1:].lower(), dpi)}, overwrite=overwrite)

    def files(self, folder: str | Path, image_format: str = "png") -> dict[Path, bytes]:
        """Give the files that `save` writes, without writing them.

        Args:
            folder: Where they would be saved.
            image_format: "png", "pdf" or "svg".

        Returns:
            The contents of the report, the table and the picture, under their paths.
        """
        table, picture, report = result_paths(self.kind, folder, image_format)
        # The report goes first, so that even after a crash it marks the folder as a result's.
        return {
            report: write_report(self),
            table: self.table.render("csv").encode(),
            picture: self.image(image_format),
        }

    def save(
        self, folder: str | Path, *, overwrite: bool = False, image_format: str = "png"
    ) -> None:
        """Save the table as CSV, the figure, and everything as report.json.

        Args:
            folder: Where to save.
            overwrite: Whether to replace an earlier result. Its table and pictures do not stay
                beside the new numbers under other names. They are deleted if its report gives
                exactly the same bytes, and are otherwise moved to `folder`/earlier-N.
            image_format: "png", "pdf" or "svg".
        """
        contents = self.files(folder, image_format)
        stale = _left_behind(Path(folder), contents) if overwrite else {}
        doubtful = [path for path, is_ours in stale.items() if not is_ours]
        if doubtful:
            shelf = set_aside(doubtful, Path(folder))
            names = ", ".join(path.name for path in doubtful)
            logging.getLogger(__name__).warning("Moved %s to %s.", names, shelf)
        write_files(contents, overwrite=overwrite, remove=stale)

    def _small_tables(self) -> list[Table]:
        return [
            Table.of_rows(rows)
            for rows in self.findings.values()
            if isinstance(rows, list) and rows
        ]

    def __repr__(self) -> str:
        tables = [table.render().rstrip("\n") for table in self._small_tables()]
        return "\n\n".join(filter(None, [self.title, "\n".join(self.notes), *tables]))

    def _ipython_display_(self) -> None:
        parts = [f"<p>{html.escape(note)}</p>" for note in self.notes]
        parts += [table._repr_html_() for table in self._small_tables()]
        picture = base64.b64encode(self.image(dpi=90)).decode()
        display({"image/png": picture, "text/plain": self.title}, raw=True)
        display({"text/html": "".join(parts), "text/plain": repr(self)}, raw=True)


def load_result(path: str | Path) -> Result:
    """Open a result that this release or an earlier one saved.

    Args:
        path: Its folder, or its report.json. No other file is needed.

    Returns:
        The result, with lists in place of arrays and None in place of NaN.
    """
    path = Path(path)
    if path.is_dir():
        path /= "report.json"
    return Result(**read_report(path))


def _left_behind(folder: Path, replaced: Container[Path]) -> dict[Path, bool]:
    """Find the earlier result's other files, and say of each whether its report reproduces it."""
    try:
        earlier = load_result(folder)
    except InputError:
        return {}
    found = {}
    for image_format in IMAGE_FORMATS:
        for path in result_paths(earlier.kind, folder, image_format):
            if path.is_file() and path not in replaced and path not in found:
                found[path] = path.read_bytes() == earlier.files(folder, image_format)[path]
    return found
