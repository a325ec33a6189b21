"""Read a table of numbers as people and programs save it, or say which line is at fault."""

import re
from itertools import compress

import numpy as np

from spectral.arrays import Array
from spectral.data.columns import Choice, Columns, Contents
from spectral.data.csv_heading import read_heading
from spectral.data.csv_rows import NUMBER, Rows
from spectral.errors import InputError

_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")


def read_csv(text: str, choice: Choice) -> Contents:
    """Give the coordinates, and the column that `choice` names as the labels."""
    heading = read_heading(Rows(text))
    width = len(heading.names) or heading.first.width
    columns = Columns(heading.names, width, choice)
    if not columns.coordinates:
        raise InputError("No column is left for the coordinates.")
    is_coordinate = np.isin(range(width), columns.coordinates).tolist()
    numbers, points, labels = _Numbers(columns), [], []
    for row in heading.data:
        if not row.width <= width <= len(row.cells):
            raise InputError(f"Line {row.line} has {row.width} value(s), but {width} are expected.")
        if columns.label is not None:
            labels.append(numbers.label(row.line, row.cells[columns.label].strip()))
        points.append(numbers.point(row.line, list(compress(row.cells, is_coordinate))))
    numbers.require_unambiguous()
    if lonely := set(heading.titles) & set(labels):
        raise InputError(
            f"A line above line {heading.first.line} has the label {lonely.pop()!r} "
            "and no coordinates."
        )
    table, remarks = np.array(points), [*heading.remarks, *columns.remarks()]
    if not heading.names:
        cells = list(compress(heading.first.stripped(), is_coordinate))
        remarks += _check_first_point(heading.first.line, cells, table)
    return Contents(table, None if columns.label is None else np.array(labels), columns, remarks)


def _check_first_point(line: int, cells: list[str], table: Array) -> list[str]:
    """Remark on a first point that counts, and refuse it if all the later ones hold fractions."""
    if len(table) < 2 or not _counts(cells):
        return []
    counts = f"Line {line} counts {cells[0]}, {cells[1]}, ..."
    if np.any(table[1:] % 1, axis=1).all():
        raise InputError(f"{counts}: is it a header or a point? Remove it, or write {cells[0]}.0.")
    return [f"{counts} and was taken for a point. If it is a header, remove it."]


def _counts(cells: list[str]) -> bool:
    """Tell whether cells rise in equal steps, as column numbers, years and wavelengths do."""
    if len(cells) < 3:
        return cells in (["0", "1"], ["1", "2"])
    if not all(cell.isdecimal() for cell in cells):
        return False
    steps = np.diff(np.array(cells, dtype=float))
    return bool(steps[0] > 0 and np.all(steps == steps[0]))


class _Numbers:
    """Convert cells, and remember the evidence about decimal commas."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self.has_decimal_point = False
        self.comma: tuple[int, str] | None = None
        self.comma_is_decimal = False

    def point(self, line: int, cells: list[str]) -> Array:
        values = self._convert(line, cells)
        if values is not None:
            return values
        place = next(i for i, cell in enumerate(cells) if self._convert(line, [cell]) is None)
        cell, column = cells[place].strip(), self.columns.coordinates[place]
        option = self.columns.option(column)
        raise InputError(
            f"Line {line} has {cell[:40]!r} where a finite number belongs. "
            f"If that column is no coordinate, give --labels {option} or --drop {option}."
        )

    def label(self, line: int, cell: str) -> str:
        if not NUMBER.fullmatch(cell):
            return cell
        values = self._convert(line, [cell])
        if values is None:
            raise InputError(f"Line {line} has {cell[:40]!r} where a label belongs.")
        return str(values[0])

    def _convert(self, line: int, cells: list[str]) -> Array | None:
        """Give the cells' numbers, or None unless all are finite. One string is quickest."""
        text = "\0".join(cells)
        self.has_decimal_point = self.has_decimal_point or "." in text
        if "," in text and not self.comma_is_decimal:
            commas = [cell.strip() for cell in cells if "," in cell]
            self.comma = self.comma or (line, commas[0])
            self.comma_is_decimal = not all(map(_GROUPED.fullmatch, commas))
        # Python would read 1_000 as a number.
        cleaned = text.replace(",", ".").replace("−", "-").replace("_", "?").split("\0")
        try:
            values = np.array(cleaned, dtype=float)
        except ValueError:
            return None
        return values if np.isfinite(values).all() else None

    def require_unambiguous(self) -> None:
        if self.comma and (self.has_decimal_point or not self.comma_is_decimal):
            line, cell = self.comma
            raise InputError(
                f"Line {line} has {cell!r}, whose comma could mark decimals or thousands. "
                "Save the file with decimal points and no thousands separators."
            )
