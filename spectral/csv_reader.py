"""Read a table of numbers as people and spreadsheets save it, or say which line is at fault."""

import csv
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from spectral.errors import InputError, unknown
from spectral.sphere import Array

Row = tuple[int, list[str]]
_NUMBER = re.compile(r"[-+−]?([\d.,]*\d[\d.,]*(e[-+]?\d+)?|nan|inf|#?n/?a|null)", re.IGNORECASE)
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
_INDEX_NAMES = ("", "unnamed: 0", "index", "id")


def read_csv(path: Path, labels: str | None) -> tuple[Array, Array | None]:
    """Give the coordinates, and the column that `labels` names."""
    numbered = enumerate(path.read_text(encoding="utf-8-sig").splitlines(), start=1)
    lines = [(number, line) for number, line in numbered if line.strip()]
    plain = [(number, line) for number, line in lines if not line.lstrip().startswith("#")]
    delimiter = _delimiter(plain)
    usual = len(next(_rows(plain[::-1], delimiter), (0, []))[1])
    rows = (row for row in _rows(lines, delimiter) if not _is_comment(row[1], usual))
    header, titles, first = _skip_heading(rows, usual)
    width = max(len(first[1]), len(header))
    column = None if labels is None else find_column(labels, header, width)
    if header and header[0].lower() in _INDEX_NAMES and column != 0:
        raise InputError(
            f"The first column ({header[0] or 'unnamed'}) looks like row numbers, and every column "
            "counts as a coordinate. Remove it, or give it a coordinate's name."
        )
    opening = [cell.strip() for cell in first[1]]
    numbers, points, values = _Numbers(), [], []
    for line, cells in chain([first], rows):
        if len(cells) != width:
            raise InputError(f"Line {line} has {len(cells)} value(s), but {width} are expected.")
        if column is not None:
            label = cells.pop(column).strip()
            values.append(
                str(numbers.read(line, [label])[0]) if _NUMBER.fullmatch(label) else label
            )
        points.append(numbers.read(line, cells))
    numbers.require_unambiguous()
    table = np.array(points)
    if lonely := set(titles) & set(values):
        raise InputError(
            f"A line above line {first[0]} has the label {lonely.pop()!r} and no coordinates."
        )
    counting = opening in ([str(start + i) for i in range(width)] for start in (0, 1))
    if counting and not header and len(table) > 1 and np.any(table[1:] % 1, axis=1).all():
        raise InputError(
            f"Line {first[0]} counts {', '.join(opening[:2])}, ...: is it a header or a point? "
            f"Remove it, or write {opening[0]}.0."
        )
    return table, None if column is None else np.array(values)


def find_column(name: str, header: list[str], width: int) -> int:
    """Find a column by its name, or by its number from 1 (from -1 at the end)."""
    names = [cell.lower() for cell in header]
    if names.count(name.lower()) > 1:
        raise InputError(f"Several columns are named {name!r}. Give the labels' column number.")
    if name.lower() in names:
        return names.index(name.lower())
    if re.fullmatch(r"-?\d{1,9}", name) and 1 <= abs(int(name)) <= width:
        return int(name) - 1 if int(name) > 0 else width + int(name)
    raise unknown("labels column or file", name, [*header[:20], f"a number from 1 to {width}"])


def _delimiter(lines: list[tuple[int, str]]) -> str:
    """Judge by the last lines, which are data. A title might hold any punctuation."""
    sample = [line for _, line in lines[-9:]]
    return next((d for d in ";\t|," if 2 * sum(d in line for line in sample) > len(sample)), " ")


def _rows(lines: list[tuple[int, str]], delimiter: str) -> Iterator[Row]:
    """Split the lines that hold anything, and drop empty cells at their ends."""
    for number, line in lines:
        text = line.strip().replace("\t", " ") if delimiter == " " else line
        try:
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"Line {number} cannot be read: {error}.") from None
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield number, cells


def _is_comment(cells: list[str], usual_width: int) -> bool:
    """Tell a comment from a row that starts with a spreadsheet's #N/A or ####."""
    like_data = len(cells) == usual_width and any(_NUMBER.fullmatch(cell.strip()) for cell in cells)
    return cells[0].lstrip().startswith("#") and not like_data


def _skip_heading(rows: Iterator[Row], last_width: int) -> tuple[list[str], list[str], Row]:
    """Pass over titles, and give the header (if any), the titles and the first row of data."""
    heading: list[list[str]] = []
    for line, cells in rows:
        numeric = [bool(_NUMBER.fullmatch(cell.strip())) for cell in cells]
        # A first row with a typing slip still has numbers, so it is reported instead of skipped.
        if numeric[0] or sum(numeric) >= 2 or any(numeric) and len(cells) == last_width:
            fitting = [names for names in heading if len(names) == len(cells)]
            fitting = list(filter(_looks_like_header, fitting)) or fitting  # Not a row of units.
            if not fitting and heading and _looks_like_header(heading[-1]):
                raise InputError(
                    f"The header has {len(heading[-1])} names, but line {line} has {len(cells)} "
                    "values. Is a column empty, or do decimal commas lack semicolons between them?"
                )
            return (
                [name.strip() for name in fitting[-1]] if fitting else [],
                [row[0] for row in heading if len(row) == 1],
                (line, cells),
            )
        heading.append(cells)
    raise InputError("The file holds no rows of numbers.")


def _looks_like_header(cells: list[str]) -> bool:
    """Tell column names from a title that happens to contain the delimiter."""
    return len(cells) > 1 and all(re.fullmatch(r"[^\W\d]\w*|", cell.strip()) for cell in cells)


class _Numbers:
    """Convert cells, and remember the evidence about decimal commas."""

    def __init__(self) -> None:
        self.point = False
        self.comma: tuple[int, str] | None = None
        self.comma_is_decimal = False

    def read(self, line: int, cells: list[str]) -> Array:
        text = "\n".join(cells)
        self.point = self.point or "." in text
        if "," in text and not self.comma_is_decimal:
            commas = [cell.strip() for cell in cells if "," in cell]
            self.comma = self.comma or (line, commas[0])
            self.comma_is_decimal = not all(map(_GROUPED.fullmatch, commas))
        cleaned = text.replace(",", ".").replace("−", "-").replace("_", "?").split("\n")
        try:
            values = np.array(cleaned, dtype=float)
            if np.isfinite(values).all():
                return values
        except ValueError:
            pass
        faulty = next(
            cell for cell, clean in zip(cells, cleaned, strict=True) if not _finite(clean)
        )
        raise InputError(
            f"Line {line} has {faulty.strip()[:40]!r} where a finite number belongs. "
            "Every column is a coordinate unless it is named as the labels."
        )

    def require_unambiguous(self) -> None:
        if self.comma and (self.point or not self.comma_is_decimal):
            line, cell = self.comma
            raise InputError(
                f"Line {line} has {cell!r}, whose comma could mark decimals or thousands. "
                "Save the file with decimal points and no thousands separators."
            )


def _finite(text: str) -> bool:
    try:
        return bool(np.isfinite(float(text)))
    except ValueError:
        return False
