"""Split the text of a table into rows of cells."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from spectral.errors import InputError

NUMBER = re.compile(r"[-+−]?([.,]*\d[\d.,]*(e[-+]?\d+)?|nan|inf|#?n/?a|null)", re.IGNORECASE)
_OPENING_QUOTE = re.compile(r'(^|[,;\t| ])"')
_QUOTED = re.compile(r'"[^"]*"')
_LINES_JUDGED = 9


class Row(NamedTuple):
    """The cells on one line. `width` counts them without the empty ones at the end."""

    line: int
    text: str
    cells: list[str]
    width: int

    def stripped(self) -> list[str]:
        """Give the cells up to the last filled one, without the spaces around them."""
        return [cell.strip() for cell in self.cells[: self.width]]

    def numeric(self) -> list[bool]:
        """Tell which cells hold a number, or a mark for a missing one."""
        return [bool(NUMBER.fullmatch(cell)) for cell in self.stripped()]


class Rows:
    """The rows of a table that hold anything. `usual_width` is that of the last one."""

    def __init__(self, text: str) -> None:
        self._lines = list(_whole_lines(text))
        plain = [(number, line) for number, line in self._lines if not _has_comment_mark(line)]
        self._delimiter = _delimiter([line for _, line in plain[-_LINES_JUDGED:]])
        widths = (self.split(number, line).width for number, line in reversed(plain))
        self.usual_width = next(filter(None, widths), 0)

    def __iter__(self) -> Iterator[Row]:
        rows = (self.split(number, line) for number, line in self._lines)
        return (row for row in rows if row.width)

    def split(self, number: int, line: str) -> Row:
        """Split one line at the table's delimiter."""
        if '"' in line:
            cells = self._split_quoted(number, line)
        else:
            cells = _split_plain(line, self._delimiter)
        width = len(cells)
        while width and not cells[width - 1].strip():
            width -= 1
        return Row(number, line, cells, width)

    def _split_quoted(self, number: int, line: str) -> list[str]:
        text = line.strip().replace("\t", " ") if self._delimiter == " " else line
        # Two stray quotes would otherwise join the rows between them into one cell.
        strict = "\n" in text
        try:
            return next(
                csv.reader([text], delimiter=self._delimiter, skipinitialspace=True, strict=strict)
            )
        except csv.Error as error:
            raise InputError(f"Line {number} cannot be read: {error}.") from None

    def is_comment(self, row: Row) -> bool:
        """Tell a comment from a row that starts with a spreadsheet's #N/A or ####."""
        if not row.cells[0].lstrip().startswith("#"):
            return False
        return row.width != self.usual_width or not any(row.numeric())


def _split_plain(line: str, delimiter: str) -> list[str]:
    if delimiter != " ":
        return line.split(delimiter)
    # A bare split() would also break at the no-break space that groups thousands.
    return list(filter(None, line.replace("\t", " ").strip().split(" ")))


def _has_comment_mark(line: str) -> bool:
    return line.lstrip().startswith("#")


def _whole_lines(text: str) -> Iterator[tuple[int, str]]:
    """Number the lines that are not blank, and join those that break inside quotes."""
    lines = enumerate(text.splitlines(), start=1)
    for number, line in lines:
        if '"' in line and _leaves_a_quote_open(line):
            parts = [line]
            for _, part in lines:
                parts.append(part)
                if part.count('"') % 2:
                    break
            else:
                raise InputError(f"Line {number} opens a quote that is never closed.")
            yield number, "\n".join(parts)
        elif line.strip():
            yield number, line


def _leaves_a_quote_open(line: str) -> bool:
    if line.count('"') % 2 == 0 or _has_comment_mark(line):
        return False
    return bool(_OPENING_QUOTE.search(line))


def _delimiter(last_lines: list[str]) -> str:
    """Judge by the last lines, which are data. A title might hold any punctuation."""
    sample = [_QUOTED.sub("", line) for line in last_lines]
    return next((d for d in ";\t|," if 2 * sum(d in line for line in sample) > len(sample)), " ")
