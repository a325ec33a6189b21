"""The one record that every study returns, saves and is redrawn from."""

from __future__ import annotations

import base64
import html
import io
import json
import logging
import platform
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from spectral import InputError, Table
from spectral.errors import require_choice
from spectral.tables import FORMAT_VERSION
from validation.reporting.figures import IMAGE_FORMATS, Panel, Series, draw
from validation.reporting.storage import require_room, set_aside, to_json, write_files

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FILE_NAMES = {"validate": ("curve", "decay"), "sweep": ("results", "sweep")}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def current_versions() -> dict[str, str]:
    """Give the versions that a result's numbers depend on."""
    packages = ("ntk-spectra", "numpy", "scipy", "python-flint", "torch", "numba")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


def result_paths(kind: str, folder: str | Path, image_format: str = "png") -> list[Path]:
    """Name the table, the picture and the report that a result of this kind is saved as."""
    require_choice("image format", image_format, IMAGE_FORMATS)
    if Path(folder).suffix[1:] in (*IMAGE_FORMATS, "csv", "json"):
        raise InputError(f"Results are saved in a folder, and {folder} is named like a file.")
    table, picture = _FILE_NAMES.get(kind, ("numbers", "figure"))
    return [
        Path(folder, name) for name in (f"{table}.csv", f"{picture}.{image_format}", "report.json")
    ]


def reserve(kind: str, folder: str | Path, *, overwrite: bool, image_format: str = "png") -> None:
    """Fail now, and not after the work, if a result could not be saved here."""
    require_room(result_paths(kind, folder, image_format), overwrite=overwrite)


@dataclass(frozen=True, repr=False)
class Result:
    """Numbers, a figure and findings, with the settings that gave them."""

    kind: str
    title: str
    settings: dict[str, Any]
    panels: Sequence[Panel]
    findings: dict[str, Any] = field(default_factory=dict)
    """Named numbers. A list of mappings is a small table."""
    notes: Sequence[str] = ()
    rows: list[dict[str, Any]] | None = None
    """The main table. By default it lists the plotted points."""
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
            for x, y, band in np.broadcast(series.x, series.y, series.band)
        )

    def figure(self, panel: int | None = None) -> Figure:
        """Draw all panels, or one, as a Matplotlib figure that can be restyled."""
        return draw(self.panels if panel is None else [self.panels[panel]], title=self.title)

    def image(self, image_format: str = "png", dpi: int = 160) -> bytes:
        """Render the figure. The same result gives the same bytes."""
        from matplotlib import rc_context

        require_choice("image format", image_format, IMAGE_FORMATS)
        buffer = io.BytesIO()
        with rc_context({"svg.hashsalt": "ntk-spectra"}):
            metadata = _UNDATED.get(image_format)
            self.figure().savefig(buffer, format=image_format, dpi=dpi, metadata=metadata)
        return buffer.getvalue()

    def save_figure(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Save the figure alone, as PNG, PDF or SVG by the file's ending."""
        path = Path(path)
        write_files({path: self.image(path.suffix[1:].lower())}, overwrite=overwrite)

    def files(self, folder: str | Path, image_format: str = "png") -> dict[Path, bytes]:
        """Give the files that `save` writes, without writing them."""
        table, picture, report = result_paths(self.kind, folder, image_format)
        # The report goes first, so that even after a crash it marks the folder as a result's.
        return {
            report: to_json({"format_version": FORMAT_VERSION} | vars(self)),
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
        if doubtful := [path for path, is_ours in stale.items() if not is_ours]:
            shelf, names = set_aside(doubtful, Path(folder)), [path.name for path in doubtful]
            logging.getLogger(__name__).warning("Moved %s to %s.", ", ".join(names), shelf)
        write_files(contents, overwrite=overwrite, remove=stale)

    def _small_tables(self) -> list[Table]:
        return [
            Table.of_rows(rows)
            for rows in self.findings.values()
            if isinstance(rows, list) and rows
        ]

    def __repr__(self) -> str:
        tables = [table.render() for table in self._small_tables()]
        return "\n".join([self.title, "", *tables, *self.notes])

    def _ipython_display_(self) -> None:
        from IPython.display import display

        parts = [table._repr_html_() for table in self._small_tables()]
        parts += [f"<p>{html.escape(note)}</p>" for note in self.notes]
        picture = base64.b64encode(self.image(dpi=90)).decode()
        display({"image/png": picture, "text/plain": self.title}, raw=True)
        display({"text/html": "".join(parts), "text/plain": repr(self)}, raw=True)


def load_result(path: str | Path) -> Result:
    """Open a saved result, from its folder or its report.json."""
    path = Path(path) / "report.json" if Path(path).is_dir() else Path(path)
    try:
        report = json.loads(path.read_bytes())
        stored = report.pop("format_version")
        if stored == FORMAT_VERSION:
            panels = [
                Panel(**panel | {"series": [Series(**series) for series in panel["series"]]})
                for panel in report["panels"]
            ]
            return Result(**report | {"panels": panels})
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{path} is not a whole report.json of ntk-spectra.") from None
    raise InputError(
        f"{path} has format version {stored}, which this release cannot read. Upgrade it."
    )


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
