"""Decide which columns of a table are coordinates, and refuse those that look like others."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spectral.arrays import Array
from spectral.errors import InputError, unknown

# pandas and R leave their row names without a name, and pandas reads that back as "Unnamed: 0".
_ROW_NAMES = re.compile(r"|unnamed: 0(\.\d+)?", re.IGNORECASE)
_COUNTER_NAME = re.compile(r"(?i:(.*[_ .])?id|index|idx|row)|.*[a-z]I[dD]")
_LABEL_NAME = re.compile(
    r"(.*[_ .])?(label|target|class)(e?s)?[_ .]?\d*|y[_.](true|train|test)", re.IGNORECASE
)
# With fewer rows than these, small whole numbers often form the pattern by chance.
_ROWS_OF_A_COUNTER = 4
_ROWS_OF_A_SHUFFLED_COUNTER = 10
_ROWS_OF_CLASSES = 8
_MOST_CLASSES = 10


@dataclass(frozen=True)
class Choice:
    """The columns that the user named, each by its name or its number."""

    labels: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()


@dataclass(frozen=True)
class Contents:
    """What a file holds, with a sentence for each thing that was assumed in reading it."""

    points: Array
    labels: Array | None = None
    columns: Columns | None = None
    remarks: Sequence[str] = ()


class Columns:
    """The part that each column of one table plays. Columns count from 0 here."""

    def __init__(self, header: Sequence[str], width: int, choice: Choice) -> None:
        self.header, self.width = list(header), width
        self.label = None
        if choice.labels is not None:
            self.label = self._find(choice.labels, "labels column or file")
        dropped = {self._find(name, "column to drop") for name in choice.drop}
        self.kept = {self._find(name, "column to keep") for name in choice.keep}
        named = [*dropped, *self.kept, *([] if self.label is None else [self.label])]
        if len(set(named)) < len(named):
            twice = self.describe(max(named, key=named.count))
            raise InputError(f"{twice} is given to more than one of labels, drop and keep.")
        self.row_names = [column for column in self._unnamed() if column not in named]
        others = {*dropped, *self.row_names, self.label}
        self.coordinates = [column for column in range(width) if column not in others]

    def _unnamed(self) -> range:
        """Give the unnamed columns at the left: one for each level of a pandas index."""
        named = (i for i, name in enumerate(self.header) if not _ROW_NAMES.fullmatch(name))
        return range(next(named, 0))

    def _find(self, name: str, purpose: str) -> int:
        """Find a column by its name, or by its number from 1 (from -1 at the end)."""
        found = {i for i, cell in enumerate(self.header) if _folded(cell) == _folded(name)}
        if re.fullmatch(r"-?\d{1,9}", name) and 1 <= abs(int(name)) <= self.width:
            found.add(int(name) - 1 if int(name) > 0 else self.width + int(name))
        if len(found) > 1:
            from_end = " or ".join(str(column - self.width) for column in sorted(found))
            raise InputError(
                f"Several columns have the name or number {name!r}. "
                f"Give a number from the end: {from_end}."
            )
        if not found:
            names = filter(None, self.header[:20])
            raise unknown(purpose, name, [*names, f"a number from 1 to {self.width}"])
        return found.pop()

    def name(self, column: int) -> str:
        """Give a column's name, which is empty if it has none."""
        return self.header[column] if self.header else ""

    def describe(self, column: int) -> str:
        """Name a column at the start of a sentence."""
        name = self.name(column)
        return f"Column {column + 1} ({name[:40]!r})" if name else f"Column {column + 1}"

    def option(self, column: int) -> str:
        """Give the shortest sure way to name a column on the command line."""
        name = self.name(column)
        if name.isidentifier() and self.header.count(name) == 1:
            return name
        return str(column - self.width if str(column + 1) in self.header else column + 1)

    def remarks(self) -> list[str]:
        """Say which columns were left out unasked."""
        return [
            f"{self.describe(column)} was taken for row names and left out. "
            f"If it is a coordinate, give --keep {self.option(column)}."
            for column in self.row_names
        ]

    def require_coordinates(self, points: Array, *, labelled: bool) -> None:
        """Refuse a coordinate that looks like a counter or like labels, unless it was kept."""
        classes = [] if labelled else _class_numbers(points)
        for place, column in enumerate(self.coordinates):
            if column in self.kept:
                continue
            option, values = self.option(column), points[:, place]
            if place in classes or self._is_named_like_labels(column):
                look, remedy = "labels", f"--labels {option} to learn it, --drop {option}"
            elif is_counter(values) or (
                _COUNTER_NAME.fullmatch(self.name(column)) and _is_whole(values)
            ):
                look, remedy = "row numbers", f"--drop {option}"
            else:
                continue
            raise InputError(
                f"{self.describe(column)} looks like {look}. Give {remedy} to leave it out, "
                f"or --keep {option} if it is a coordinate."
            )

    def require_no_counter(self, labels: Array, file: str) -> None:
        """Refuse a column of row numbers in a file of labels, whose columns are all learned."""
        for place, column in enumerate(self.coordinates):
            values = labels[:, place]
            if is_counter(values) or _COUNTER_NAME.fullmatch(self.name(column)):
                raise InputError(
                    f"{file}: {self.describe(column)} looks like row numbers. Each column of a "
                    "file of labels is learned as one output, so remove it."
                )

    def _is_named_like_labels(self, column: int) -> bool:
        if self.name(column).lower() == "y":
            # Beside x or z, it is the second axis.
            return not {"x", "z"} & {name.lower() for name in self.header}
        return bool(_LABEL_NAME.fullmatch(self.name(column)))


def is_counter(values: Array) -> bool:
    """Tell whether values are consecutive whole numbers, in too many rows for chance."""
    if len(values) < _ROWS_OF_A_COUNTER:
        return False
    # A few rows rule out almost every column, which keeps wide tables quick.
    opening = values[:_ROWS_OF_A_SHUFFLED_COUNTER].astype(float).tolist()
    if len(set(opening)) < len(opening) or not all(value.is_integer() for value in opening):
        return False
    if len(values) >= _ROWS_OF_A_SHUFFLED_COUNTER:
        values = np.sort(values)
    return bool(np.isfinite(values).all() and np.all(np.diff(values.astype(float)) == 1))


def _class_numbers(points: Array) -> list[int]:
    """Find a first or last column of a few whole numbers, when no other column is whole."""
    if len(points) < _ROWS_OF_CLASSES or points.dtype.kind != "f" or points.shape[1] < 3:
        return []
    last, most = points.shape[1] - 1, min(_MOST_CLASSES, len(points) // 2)
    ends = [
        place
        for place in (0, last)
        if _is_whole(points[:, place]) and 2 <= len(np.unique(points[:, place])) <= most
    ]
    if ends and np.all(points == np.round(points), axis=0).sum() == 1:
        return ends
    return []


def _is_whole(values: Array) -> bool:
    return bool(np.all(values == np.round(values)))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()
