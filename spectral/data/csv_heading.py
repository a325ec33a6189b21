"""Find where a table's data starts, and what its columns are called."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from spectral.data.csv_rows import NUMBER, Row, Rows
from spectral.errors import InputError

_NAME = re.compile(r"[^\W\d]\w*|")
_ROWS_JUDGED = 20
# 0,1 is as likely to be a point as the names that pandas gives to two columns.
_NUMBERS_OF_A_HEADER = 3


@dataclass(frozen=True)
class Heading:
    """The columns' names (if any), and the rows of data below them."""

    names: list[str]
    titles: list[str]
    first: Row
    data: Iterator[Row]
    remarks: list[str]


def read_heading(table: Rows) -> Heading:
    """Pass over titles and comments, and choose the header among them."""
    rows = iter(table)
    above: list[Row] = []
    for first in rows:
        if not table.is_comment(first) and _holds_data(first, table.usual_width):
            break
        above.append(first)
    else:
        raise InputError("The file holds no rows of numbers.")
    rest = (row for row in rows if not table.is_comment(row))
    opening = [first, *islice(rest, _ROWS_JUDGED)]
    plain = [row for row in above if not table.is_comment(row)]
    names, remarks = _names_among(plain, opening), []
    if not names and above and table.is_comment(above[-1]):
        # NumPy's savetxt writes its header as a comment.
        uncommented = table.split(above[-1].line, above[-1].text.lstrip("# "))
        names = uncommented.stripped() if uncommented.width == first.width else []
    if not names and _is_numbered_header(first, opening[1:]):
        opening = opening[1:]
        names = ([""] if _omits_row_names(first, opening) else []) + first.stripped()
        remarks.append(
            f"Line {first.line} was taken for a header of column numbers. "
            "If it is a point, write its 0 as 0.0."
        )
    titles = [row.cells[0] for row in plain if row.width == 1]
    return Heading(names, titles, opening[0], chain(opening, rest), remarks if all(names) else [])


def _holds_data(row: Row, usual_width: int) -> bool:
    """A first row with a typing slip still has numbers, so it is reported instead of skipped."""
    numeric = row.numeric()
    return numeric[0] or sum(numeric) >= 2 or (any(numeric) and row.width == usual_width)


def _names_among(above: list[Row], opening: list[Row]) -> list[str]:
    """Give the row above the data that best names each column."""
    first = opening[0]
    fitting = [row for row in above if first.width <= row.width <= len(first.cells)]
    if fitting:
        return max(fitting, key=_rank_as_header).stripped()
    if above and _omits_row_names(above[-1], opening):
        return ["", *above[-1].stripped()]
    if above and _looks_like_header(above[-1]):
        raise InputError(
            f"The header has {above[-1].width} names, but line {first.line} has {first.width} "
            "values. Does a column lack a name, or do decimal commas lack semicolons between them?"
        )
    return []


def _rank_as_header(row: Row) -> tuple[int, bool, int]:
    """Rank a row above one of units or groups, whose cells repeat, and above an earlier one."""
    return len(set(row.stripped()) - {""}), _looks_like_header(row), row.line


def _looks_like_header(row: Row) -> bool:
    """Tell column names from a title that happens to contain the delimiter."""
    return row.width > 1 and all(map(_NAME.fullmatch, row.stripped()))


def _omits_row_names(header: Row, opening: list[Row]) -> bool:
    """Recognise R's write.table, whose header has no cell above the row names."""
    if header.width != opening[0].width - 1:
        return False
    all_quoted = header.width > 1 and header.text.count('"') == 2 * header.width
    return all_quoted or _start_with_row_names(opening)


def _start_with_row_names(rows: list[Row]) -> bool:
    """Tell whether the first column counts from 0 or 1, or has another word in each row."""
    cells = [row.cells[0].strip() for row in rows]
    if len(cells) < 2:
        return False
    words = {cell for cell in cells if not NUMBER.fullmatch(cell)}
    return _counts_from(0, cells) or _counts_from(1, cells) or len(words) == len(cells)


def _is_numbered_header(row: Row, below: list[Row]) -> bool:
    """Recognise the header 0,1,2,… that pandas gives to an array, with any names beside it."""
    if not below:
        return False
    cells, numeric = row.stripped(), row.numeric()
    numbers = [cell for cell, is_number in zip(cells, numeric, strict=True) if is_number]
    words = set(cells) - set(numbers)
    if words and any(words.intersection(other.stripped()) for other in below):
        return False  # A word that comes again is a label.
    if not _counts_from(0, numbers):
        return cells[0] == "" and _start_with_row_names(below)
    words_above_numbers = bool(words) and all(below[0].numeric())
    return cells[0] == "" or words_above_numbers or len(numbers) >= _NUMBERS_OF_A_HEADER


def _counts_from(start: int, cells: list[str]) -> bool:
    """Tell whether cells are the whole numbers from `start` on, written plainly."""
    return cells == [str(start + offset) for offset in range(len(cells))]
