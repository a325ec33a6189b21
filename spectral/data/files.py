"""Read a data set from .npy, .npz, CSV or IDX files."""

import logging
import math
import re
import struct
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spectral.arrays import Array
from spectral.data.columns import Choice, Columns, Contents
from spectral.data.csv_reader import read_csv
from spectral.data.dataset import Dataset
from spectral.data.text_files import read_bytes, read_text
from spectral.errors import InputError, require_choice

ColumnNames = str | int | Sequence[str | int]
Labels = str | int | Path | None


class Source(NamedTuple):
    """A file of points, where their labels are, and their array if the file holds several."""

    path: Path
    labels: Labels
    array: str | None


_OTHER_FORMATS = {
    (".pt", ".pth"): "a PyTorch file. Save its tensor with numpy.save",
    (".pkl", ".pickle", ".joblib"): "a Python pickle. Save its array with numpy.save",
    (".mat",): "a MATLAB file. Save its matrix as CSV with writematrix",
    (".parquet", ".pq"): "a Parquet file. Save it as CSV with pandas",
    (".feather", ".arrow"): "an Arrow file. Save it as CSV with pandas",
    (".h5", ".hdf5"): "an HDF5 file. Save its array with numpy.save",
    (".xlsx", ".xlsm", ".xls"): "an Excel workbook. Save the sheet as CSV",
    (".ods",): "an OpenDocument spreadsheet. Save the sheet as CSV",
    (".rds", ".rda", ".rdata"): "an R data file. Save its table with write.csv",
    (".zip", ".xz", ".zst", ".7z", ".tar", ".tgz"): "an archive. Unpack it first",
}


def load_data(
    path: str | Path,
    *,
    labels: str | int | Path | None = None,
    classes: Sequence[object] | None = None,
    drop: ColumnNames = (),
    keep: ColumnNames = (),
    array: str | None = None,
    test_data: str | Path | None = None,
    test_labels: str | int | Path | None = None,
    test_array: str | None = None,
) -> Dataset:
    """Read points, one to a row.

    A column is given by its name, or by its number in the file (from 1, or -1 for the last).

    Args:
        path: A text table, or a .npy, .npz or IDX file.
        labels: The labels' column, their array in a .npz file, or a file of their own.
        classes: The labels whose rows are kept as classes, or "all". Two become -1 and +1, in that
            order, and more become one output each.
        drop: Columns to leave out.
        keep: Columns that are coordinates, though they look like row numbers or labels.
        array: The points' array in a .npz file that holds several.
        test_data: A file of held-out points, with the same columns.
        test_labels: Their labels, if not in the same column as `labels`.
        test_array: Their array in a .npz file. The file is then `path`, unless another is given.

    Returns:
        The data. Its `remarks` say what was assumed, and are logged as warnings too.
    """
    test = held_out_source(path, labels, test_data, test_labels, test_array)
    data = read_dataset(Source(Path(path), labels, array), test, classes, drop=drop, keep=keep)
    log_remarks(data.remarks)
    return data


def log_remarks(remarks: Iterable[str]) -> None:
    """Show each remark once. It goes to standard error unless the program has set up logging."""
    for remark in dict.fromkeys(remarks):
        logging.getLogger("spectral").warning(remark)


def held_out_source(
    path: str | Path,
    labels: Labels,
    test_data: str | Path | None,
    test_labels: Labels,
    test_array: str | None,
) -> Source | None:
    """Say where the test set is, if there is one. Its labels default to the same column."""
    if test_data is None and test_array is None:
        if test_labels is not None:
            raise InputError("--test-labels needs --test-data.")
        return None
    if test_labels is None and (test_data is None or _labels_file(labels)):
        raise InputError("The test set needs labels of its own. Give --test-labels.")
    own_labels = labels if test_labels is None else test_labels
    return Source(Path(path if test_data is None else test_data), own_labels, test_array)


def read_dataset(
    source: Source,
    test: Source | None,
    classes: Sequence[object] | None,
    *,
    drop: ColumnNames,
    keep: ColumnNames,
) -> Dataset:
    """Do the work of `load_data`, and leave it to the caller to show the remarks."""
    parts = [_read_labelled(own, drop, keep) for own in (source, test) if own is not None]
    found, pair = parts[0], None
    if test is not None:
        if found.labels is None or parts[1].labels is None:
            raise InputError("A test set needs labels. Give --labels.")
        pair = _in_training_order(found, parts[1], test.path), parts[1].labels
    remarks = [remark for part in parts for remark in part.remarks]
    name = source.path.name
    data = Dataset(
        found.points, found.labels, classes=classes, name=name, remarks=remarks, test=pair
    )
    if found.columns:
        found.columns.require_coordinates(found.points, labelled=found.labels is not None)
    return data


def _read_labelled(source: Source, drop: ColumnNames, keep: ColumnNames) -> Contents:
    """Read the points, with their labels from the same file or another. Remarks name their file."""
    path, labels_file = source.path, _labels_file(source.labels)
    column = None if source.labels is None or labels_file else str(source.labels)
    found = _read(path, Choice(column, _as_names(drop), _as_names(keep)), source.array)
    values, remarks = found.labels, [f"{path.name}: {remark}" for remark in found.remarks]
    if labels_file:
        separate = _read(labels_file, Choice(), None)
        values = separate.points
        remarks += [f"{labels_file.name}: {remark}" for remark in separate.remarks]
        if separate.columns and values.shape[1] > 1:
            separate.columns.require_no_counter(values, labels_file.name)
    return replace(found, labels=values, remarks=remarks)


def _in_training_order(training: Contents, test: Contents, path: Path) -> Array:
    """Give the test points, with their columns matched by name if both files have a header."""
    if not (training.columns and test.columns and training.columns.header and test.columns.header):
        return test.points
    ours, theirs = (
        [own.name(column).lower() for column in own.coordinates]
        for own in (training.columns, test.columns)
    )
    if ours == theirs:
        return test.points
    if sorted(ours) != sorted(theirs) or len(set(ours)) < len(ours):
        odd = ", ".join(sorted({*ours} ^ {*theirs})[:5]) or "repeated names in another order"
        raise InputError(
            f"{path.name} must have the training data's columns. They differ in: {odd}."
        )
    return test.points[:, list(map(theirs.index, ours))]


def _as_names(columns: ColumnNames) -> list[str]:
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        columns = [columns]
    return [str(column).strip() for column in columns]


def _labels_file(labels: str | int | Path | None) -> Path | None:
    """Give the file that `labels` names, unless it names a column or an array."""
    path = Path(str(labels))
    if isinstance(labels, Path) or _is_idx(path) or (path.suffix and path.is_file()):
        return path
    return None


def _is_idx(path: Path) -> bool:
    return bool(re.search(r"(ubyte|\.idx\d?)(\.gz)?$", path.name))


def _read(path: Path, choice: Choice, array: str | None) -> Contents:
    suffix = path.suffix.lower()
    if array is not None and suffix != ".npz":
        raise InputError(f"--array chooses from a .npz file, which {path} is not.")
    try:
        if suffix == ".npz":
            return _read_archive(path, choice, array)
        if suffix == ".npy":
            return _split(np.load(path, mmap_mode="r"), choice)
        if _is_idx(path):
            return _split(_read_idx(path), choice)
        return read_csv(_table_text(path), choice)
    except InputError:
        raise
    except (OSError, ValueError, EOFError, struct.error, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"Cannot read {path}: {getattr(error, 'strerror', None) or error}"
        ) from None


def _table_text(path: Path) -> str:
    """Give a file's text, or say what the file is instead."""
    for suffixes, advice in _OTHER_FORMATS.items():
        if path.suffix.lower() in suffixes:
            raise InputError(f"{path} is {advice}.")
    text = read_text(path)
    if "\0" in text:
        raise InputError(
            f"{path} has zero bytes in it, so it is binary, or UTF-16 with no byte-order mark. "
            "Save it as 'CSV UTF-8' or .npy."
        )
    return text


def _split(table: Array, choice: Choice) -> Contents:
    """Take the labels and the dropped columns out of an array."""
    if table.ndim != 2:
        if choice.labels is not None:
            raise InputError(
                f"Cannot find the labels {choice.labels!r}: no such file, "
                "and the data has no columns."
            )
        if choice.drop or choice.keep:
            raise InputError(f"Data of shape {table.shape} has no columns to drop or keep.")
        return Contents(table)
    columns = Columns([], table.shape[1], choice)
    labels = None if columns.label is None else table[:, columns.label]
    if len(columns.coordinates) < table.shape[1]:
        table = table.take(columns.coordinates, axis=1)
    return Contents(table, labels, columns)


def _read_archive(path: Path, choice: Choice, array: str | None) -> Contents:
    with np.load(path) as archive:
        labels = choice.labels
        if array is None:
            others = {name: archive[name] for name in archive.files if name != labels}
            points = _only_table(path, others)
        else:
            require_choice("array", array, archive.files)
            points = archive[array]
        if labels is None or (labels not in archive.files and labels.lstrip("-").isdigit()):
            return _split(points, choice)
        require_choice("array", labels, archive.files)
        found = _split(points, replace(choice, labels=None))
        return replace(found, labels=archive[labels])


def _only_table(path: Path, arrays: dict[str, Array]) -> Array:
    tables = [name for name, array in arrays.items() if array.ndim >= 2]
    if not tables:
        raise InputError(f"{path} holds no array of points, which has two or more dimensions.")
    if len(tables) > 1:
        raise InputError(
            f"{path} holds several arrays of points. Choose one with --array: {', '.join(tables)}."
        )
    return arrays[tables[0]]


def _read_idx(path: Path) -> Array:
    """Read MNIST's format: two zero bytes, a type, the rank, the sizes, then the bytes."""
    content = read_bytes(path)
    if content[:3] != b"\0\0\x08" or len(content) < 4:
        raise ValueError("it is not an IDX file of unsigned bytes.")
    shape = struct.unpack_from(f">{content[3]}I", content, 4)
    values = np.frombuffer(content, np.uint8, offset=4 + 4 * len(shape))
    if len(values) != math.prod(shape):
        raise ValueError(
            f"its header promises {math.prod(shape)} values, and it has {len(values)}."
        )
    return values.reshape(shape)
