"""One table type, written as text, CSV, JSON, Markdown, LaTeX, HTML or a pandas frame."""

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
from typing import Any

import numpy as np
lazy import pandas
lazy from tabulate import tabulate

from spectral.errors import require_choice

FORMAT_VERSION = 1
FORMATS = ("text", "csv", "json", "markdown", "latex")

type Cell = int | float | Decimal | Fraction | str | None
"""A Decimal shows exactly its own digits, a Fraction is exact, and None is an empty cell."""

_LARGEST_EXACT_FLOAT = 2**53
"""Above this, float64 cannot hold every whole number."""
_FLOAT_DIGITS = 17
_FLOAT_EXPONENT = 307
_LONG_COUNT = 10**16
"""From here on, a whole number is shown to a reader in scientific notation."""
_FORMULA_STARTS = ("=", "+", "-", "@")
"""A spreadsheet would run text that starts with one of these."""

_LATEX = {c: "\\" + c for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


class Mathematics(str):
    """An expression in a cell, which a LaTeX table shows as mathematics and not as text."""

    latex: str

    @classmethod
    def of(cls, text: str, latex: str) -> Mathematics:
        """Pair an expression's plain form with LaTeX that a program, and no user, wrote."""
        cell = cls(text)
        cell.latex = latex
        return cell


@dataclass(frozen=True, repr=False)
class Table:
    """Named columns of numbers or text, with notes. None or NaN is an empty cell.

    Attributes:
        columns: The cells of each column, by its name.
        notes: Sentences that a reader of the numbers must know.
        settings: What the numbers were computed from. JSON and pandas keep these.
        leading_notes: How many of the notes give the answer, and so stand above the table.
        rows_in_notes: How many of the last rows the notes retell. Only programs get those rows:
            text, Markdown and HTML leave them out.

    >>> print(Table.of({"degree": [0, 1], "value": [0.5, None]}).render("csv"), end="")
    degree,value
    0,0.5
    1,
    """

    columns: dict[str, list[Any]]
    notes: tuple[str, ...] = ()
    settings: Mapping[str, object] = field(default_factory=dict)
    leading_notes: int = 0
    rows_in_notes: int = 0

    @classmethod
    def of(cls, columns: Mapping[str, Iterable[object]], *notes: str, **settings: object) -> Table:
        """Build a table column by column.

        Args:
            columns: The cells of each column as a list or an array, by its name.
            *notes: Sentences that a reader of the numbers must know.
            **settings: What the numbers were computed from.

        Returns:
            The table. NumPy's numbers become Python's, and NaN becomes None.
        """
        plain = {name: [_plain(cell) for cell in cells] for name, cells in columns.items()}
        return cls(plain, notes, settings)

    @classmethod
    def of_rows(
        cls, rows: Iterable[Mapping[str, object]], *notes: str, **settings: object
    ) -> Table:
        """Build a table row by row.

        Args:
            rows: The cells of each row, by column name. A missing name is an empty cell.
            *notes: Sentences that a reader of the numbers must know.
            **settings: What the numbers were computed from.

        Returns:
            The table, with its columns in the order in which they first appear.
        """
        rows = list(rows)
        names = dict.fromkeys(name for row in rows for name in row)
        return cls.of({name: [row.get(name) for row in rows] for name in names}, *notes, **settings)

    def rows(self) -> list[dict[str, Any]]:
        """Read the table row by row.

        Returns:
            The cells of each row, by column name.

        >>> Table.of({"degree": [0, 1]}).rows()
        [{'degree': 0}, {'degree': 1}]
        """
        cells = zip(*self.columns.values(), strict=True)
        return [dict(zip(self.columns, row, strict=True)) for row in cells]

    def __getitem__(self, name: str) -> np.ndarray:
        """Read one column.

        Args:
            name: The column's name.

        Returns:
            Its cells as an array, with NaN for empty ones.
        """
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
        """Convert to pandas.

        Returns:
            A data frame, with the notes and settings in its `attrs`. A column that float64 cannot
            hold keeps exact Python numbers.
        """

        def column(name: str) -> pandas.Series:
            cells = self._native(name)
            huge = any(map(_is_huge_integer, cells))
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
        above, below = self.notes[: self.leading_notes], self.notes[self.leading_notes :]
        if format == "markdown":
            blocks = [*map(_markdown, above), self._grid("pipe", _markdown), *map(_markdown, below)]
        else:
            blocks = ["\n".join(above), self._grid("simple", str), "\n".join(below)]
        return "\n\n".join(block for block in blocks if block) + "\n"

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        notes = list(map(html.escape, self.notes))
        above = [f"<p>{note}</p>" for note in notes[: self.leading_notes]]
        below = [f"<p><small>{note}</small></p>" for note in notes[self.leading_notes :]]
        return "".join([*above, self._grid("html", str), *below])

    def _native(self, name: str) -> list[Cell]:
        """Give a column's cells, with its Decimals as floats if none of them loses by that."""
        cells = self.columns[name]
        if all(_fits_float(cell) for cell in cells if isinstance(cell, Decimal)):
            return [float(cell) if isinstance(cell, Decimal) else cell for cell in cells]
        return cells

    def _grid(self, style: str, escape: Callable[[str], str]) -> str:
        rows = self.rows()
        cells = [
            [escape(cell) if isinstance(cell, str) else _brief(cell) for cell in row.values()]
            for row in rows[: len(rows) - self.rows_in_notes]
        ]
        options = {"disable_numparse": True, "colalign": self._alignments() if cells else None}
        return str(tabulate(cells, list(self.columns), tablefmt=style, **options))

    def _alignments(self) -> list[str]:
        textual = (any(isinstance(cell, str) for cell in cells) for cells in self.columns.values())
        return ["left" if text else "right" for text in textual]

    def _csv(self) -> str:
        def cell_text(cell: Cell) -> str:
            if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS):
                return f"'{cell}"
            return _full(cell)

        output = io.StringIO()
        writer = csv.writer(output, lineterminator="\n")
        writer.writerows([self.columns, *(map(cell_text, row.values()) for row in self.rows())])
        return output.getvalue()

    def _json(self) -> str:
        document = {
            "format_version": FORMAT_VERSION,
            "settings": self.settings,
            "notes": self.notes,
            "rows": self.json_rows(),
        }
        return json.dumps(document, indent=1) + "\n"

    def json_rows(self) -> list[dict[str, int | float | str | None]]:
        """Read the table row by row, in values that JSON can hold.

        Returns:
            The cells of each row, with strings for numbers that a JSON reader would round.
        """
        return [{name: _for_json(cell) for name, cell in row.items()} for row in self.rows()]

    def _latex(self) -> str:
        def cell_text(cell: Cell) -> str:
            if isinstance(cell, Mathematics):
                return f"${cell.latex}$"
            if cell is None or isinstance(cell, str):
                escaped = "".join(_LATEX.get(c, c) for c in cell or "")
                return "{" + re.sub("-(?=-)", "-{}", escaped) + "}"  # Or -- would become a dash.
            # 1.5e-07 becomes 1.5 times 10 to the power -7.
            number = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", _brief(cell))
            return f"${number}$".replace("inf", r"\infty")

        lines = [" & ".join(map(cell_text, row.values())) + r" \\" for row in self.rows()]
        if any(r"\frac" in line for line in lines):  # Fractions would touch the next row's.
            lines[:-1] = [line + r" \addlinespace" for line in lines[:-1]]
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


def _plain(cell: object) -> object:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    # Only NaN differs from itself, as a float or as a Decimal.
    return None if cell != cell else cell


def _is_huge_integer(cell: Cell) -> bool:
    return isinstance(cell, int) and abs(cell) > _LARGEST_EXACT_FLOAT


def _fits_float(cell: Decimal) -> bool:
    if cell == 0:
        return True
    return len(cell.as_tuple().digits) <= _FLOAT_DIGITS and abs(cell.adjusted()) < _FLOAT_EXPONENT


def _for_json(cell: Cell) -> int | float | str | None:
    if isinstance(cell, Decimal):
        return float(cell) if _fits_float(cell) else _full(cell)
    if isinstance(cell, Fraction) or _is_huge_integer(cell) or cell in (math.inf, -math.inf):
        return _full(cell)
    return cell


def _full(cell: Cell) -> str:
    """Write a cell with every digit that it has."""
    if cell is None:
        return ""
    if isinstance(cell, Decimal):
        if cell == 0:
            return "0"
        # Only numbers from 0.01 to 10 are written without an exponent.
        return format(cell, "f" if -2 <= cell.adjusted() <= 0 else "e")
    if isinstance(cell, int) and not isinstance(cell, bool):
        return str(Decimal(cell))  # str() refuses integers of over 4300 digits.
    return str(cell)


def _brief(cell: Cell) -> str:
    """Shorten what a reader does not need in full: plain floats, and very large counts."""
    if isinstance(cell, float):
        return f"{cell:.6g}"
    if isinstance(cell, int) and cell >= _LONG_COUNT:
        return f"{Decimal(cell):.6e}"
    return _full(cell)


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_|<>\[\]$])", r"\\\1", " ".join(text.split()))
