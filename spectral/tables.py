"""One table type, written as text, CSV, JSON, Markdown, LaTeX, HTML or a pandas frame."""

from __future__ import annotations

import csv
import html
import io
import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from spectral.errors import require_choice

if TYPE_CHECKING:
    import pandas

FORMAT_VERSION = 1
FORMATS = ("text", "csv", "json", "markdown", "latex")

_LATEX = {c: "\\" + c for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


@dataclass(frozen=True, repr=False)
class Table:
    """Named columns of numbers or text, with notes. None or NaN is an empty cell.

    Attributes:
        columns: The cells of each column, by its name.
        notes: Sentences that a reader of the numbers must know.
        settings: What the numbers were computed from. JSON and pandas keep these.

    >>> print(Table.of({"degree": [0, 1], "value": [0.5, None]}).render("csv"), end="")
    degree,value
    0,0.5
    1,
    """

    columns: dict[str, list[Any]]
    notes: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, columns: Mapping[str, Any], *notes: str, **settings: Any) -> Table:
        """Build from lists or arrays."""
        plain = {name: [_plain(cell) for cell in cells] for name, cells in columns.items()}
        return cls(plain, notes, settings)

    @classmethod
    def of_rows(cls, rows: Iterable[Mapping[str, Any]], *notes: str, **settings: Any) -> Table:
        """Build from one mapping for each row."""
        rows = list(rows)
        names = dict.fromkeys(name for row in rows for name in row)
        return cls.of({name: [row.get(name) for row in rows] for name in names}, *notes, **settings)

    def rows(self) -> list[dict[str, Any]]:
        """Give one mapping for each row."""
        cells = zip(*self.columns.values(), strict=True)
        return [dict(zip(self.columns, row, strict=True)) for row in cells]

    def __getitem__(self, name: str) -> np.ndarray:
        """Give one column as an array, with NaN for empty cells."""
        require_choice("column", name, self.columns)
        return np.array([math.nan if cell is None else cell for cell in self._native(name)])

    def select(self, *names: str) -> Table:
        """Keep only some columns.

        Args:
            *names: The columns, in the order wanted.

        Returns:
            A new table with the same notes and settings.
        """
        for name in names:
            require_choice("column", name, self.columns)
        return replace(self, columns={name: self.columns[name] for name in names})

    def to_pandas(self) -> pandas.DataFrame:
        """Give a data frame. A column that float64 cannot hold keeps exact Python numbers."""
        import pandas

        def column(name: str) -> pandas.Series:
            cells = self._native(name)
            huge = any(isinstance(cell, int) and abs(cell) > 2**53 for cell in cells)
            return pandas.Series(cells, dtype=object if huge else None)

        frame = pandas.DataFrame({name: column(name) for name in self.columns})
        frame.attrs.update(self.settings, notes=list(self.notes))
        return frame

    def render(self, format: str = "text") -> str:
        """Write the table as text.

        Args:
            format: "text", "csv", "json", "markdown" or "latex". CSV has no place for the notes.

        Returns:
            The whole document, which ends with a line break.
        """
        require_choice("format", format, FORMATS)
        if format == "csv":
            return self._csv()
        if format == "json":
            return self._json()
        if format == "latex":
            # A line break in a note would end its comment.
            notes = [f"% {' '.join(note.split())}" for note in self.notes]
            return "\n".join([*notes, r"% Needs \usepackage{booktabs}.", self._latex(), ""])
        if format == "markdown":
            notes = [_markdown(note) for note in self.notes]
            return "\n\n".join([self._grid("pipe", _markdown), *notes]) + "\n"
        lines = [self._grid("simple", str)]
        if self.notes:
            lines += ["", *self.notes]
        return "\n".join(lines) + "\n"

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        notes = "".join(f"<p><small>{html.escape(note)}</small></p>" for note in self.notes)
        return self._grid("html", str) + notes

    def _native(self, name: str) -> list[Any]:
        cells = self.columns[name]
        if all(_fits_float(cell) for cell in cells if isinstance(cell, Decimal)):
            return [float(cell) if isinstance(cell, Decimal) else cell for cell in cells]
        return cells

    def _grid(self, style: str, escape: Callable[[str], str]) -> str:
        from tabulate import tabulate

        cells = [
            [escape(cell) if isinstance(cell, str) else _brief(cell) for cell in row.values()]
            for row in self.rows()
        ]
        options = {"disable_numparse": True, "colalign": self._alignments() if cells else None}
        return str(tabulate(cells, list(self.columns), tablefmt=style, **options))

    def _alignments(self) -> list[str]:
        textual = (any(isinstance(cell, str) for cell in cells) for cells in self.columns.values())
        return ["left" if text else "right" for text in textual]

    def _csv(self) -> str:
        def cell_text(cell: Any) -> str:
            # A spreadsheet would run text that starts like a formula.
            risky = isinstance(cell, str) and cell.lstrip()[:1] in tuple("=+-@")
            return f"'{cell}" if risky else _full(cell)

        output = io.StringIO()
        writer = csv.writer(output, lineterminator="\n")
        writer.writerows([self.columns, *(map(cell_text, row.values()) for row in self.rows())])
        return output.getvalue()

    def _json(self) -> str:
        document = {"format_version": FORMAT_VERSION, "settings": self.settings}
        return (
            json.dumps(document | {"notes": self.notes, "rows": self.json_rows()}, indent=1) + "\n"
        )

    def json_rows(self) -> list[dict[str, Any]]:
        """Give the rows for JSON, with strings for numbers that a reader would round."""

        def convert(cell: Any) -> Any:
            if isinstance(cell, Decimal):
                return float(cell) if _fits_float(cell) else _full(cell)
            exact = isinstance(cell, Fraction) or isinstance(cell, int) and abs(cell) > 2**53
            return _full(cell) if exact or cell in (math.inf, -math.inf) else cell

        return [{name: convert(cell) for name, cell in row.items()} for row in self.rows()]

    def _latex(self) -> str:
        def cell_text(cell: Any) -> str:
            if cell is None or isinstance(cell, str):
                return "{" + "".join(_LATEX.get(c, c) for c in cell or "") + "}"
            number = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", _brief(cell))
            return f"${number}$".replace("inf", r"\infty")

        lines = [" & ".join(map(cell_text, row.values())) + r" \\" for row in self.rows()]
        header = " & ".join(cell_text(name.replace("_", " ")) for name in self.columns) + r" \\"
        layout = "".join(alignment[0] for alignment in self._alignments())
        top = [rf"\begin{{tabular}}{{{layout}}}", r"\toprule", header, r"\midrule"]
        return "\n".join([*top, *lines, r"\bottomrule", r"\end{tabular}"])


class Tabular(ABC):
    """A record that shows itself as its table, in a terminal or a notebook."""

    @abstractmethod
    def table(self) -> Table:
        """Lay the record out."""

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()


def _plain(cell: Any) -> Any:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    # Only NaN differs from itself, as a float or as a Decimal.
    return None if cell != cell else cell


def _fits_float(cell: Decimal) -> bool:
    return not cell or len(cell.as_tuple().digits) <= 17 and abs(cell.adjusted()) < 307


def _full(cell: Any) -> str:
    if isinstance(cell, Decimal):
        return "0" if not cell else format(cell, "f" if -2 <= cell.adjusted() <= 0 else "e")
    if isinstance(cell, int) and not isinstance(cell, bool):
        return str(Decimal(cell))  # str() refuses integers of over 4300 digits.
    return "" if cell is None else str(cell)


def _brief(cell: Any) -> str:
    """Shorten what a reader does not need in full: plain floats, and very large counts."""
    if isinstance(cell, float):
        return f"{cell:.6g}"
    return f"{Decimal(cell):.6e}" if isinstance(cell, int) and cell >= 10**16 else _full(cell)


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_|<>\[\]$])", r"\\\1", " ".join(text.split()))
