"""Read a data set from .npy, .npz, CSV or IDX files."""

import gzip
import math
import re
import struct
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from spectral.csv_reader import find_column, read_csv
from spectral.data import Dataset
from spectral.errors import InputError, unknown
from spectral.sphere import Array


def load_data(
    path: str | Path,
    *,
    labels: str | int | Path | None = None,
    classes: Sequence[Any] | None = None,
) -> Dataset:
    """Read points, one to a row. Every column is a coordinate unless `labels` names it.

    `labels` is a column's name or number (from 1, or -1 for the last), an array's name in a
    .npz file, or a file of its own.
    """
    path, name = Path(path), None if labels is None else str(labels)
    separate = name is not None and Path(name).suffix != "" and Path(name).is_file()
    separate = separate or isinstance(labels, Path) or bool(name and _is_idx(Path(name)))
    points, values = _read(path, None if separate else name)
    if separate:
        values = _read(Path(str(name)), None)[0]
    return Dataset(points, values, classes=classes, name=path.name)


def _is_idx(path: Path) -> bool:
    return bool(re.search(r"(ubyte|\.idx\d?)(\.gz)?$", path.name))


def _read(path: Path, labels: str | None) -> tuple[Array, Array | None]:
    try:
        if path.suffix.lower() == ".npz":
            return _read_archive(path, labels)
        if path.suffix.lower() == ".npy":
            return _split(np.load(path, mmap_mode="r"), labels)
        return _split(_read_idx(path), labels) if _is_idx(path) else read_csv(path, labels)
    except InputError:
        raise
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except (OSError, ValueError, EOFError, struct.error, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"Cannot read {path}: {getattr(error, 'strerror', None) or error}"
        ) from None


def _split(table: Array, labels: str | None) -> tuple[Array, Array | None]:
    if labels is None:
        return table, None
    if table.ndim != 2:
        raise InputError(
            f"Cannot find the labels {labels!r}: no such file, and the data has no columns."
        )
    column = find_column(labels, [], table.shape[1])
    return np.delete(table, column, axis=1), table[:, column]


def _read_archive(path: Path, labels: str | None) -> tuple[Array, Array | None]:
    with np.load(path) as archive:
        arrays = {name: archive[name] for name in archive.files}
    values = arrays.pop(labels, None) if labels else None
    tables = [name for name, array in arrays.items() if array.ndim >= 2]
    if len(tables) != 1:
        raise InputError(f"{path} must hold one array of points, but has {len(tables)}: {tables}.")
    if values is None and labels and not labels.lstrip("-").isdigit():
        raise unknown("array", labels, arrays)
    return _split(arrays[tables[0]], labels) if values is None else (arrays[tables[0]], values)


def _read_idx(path: Path) -> Array:
    """Read MNIST's format: two zero bytes, a type, the rank, the sizes, then the bytes."""
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    if content[:3] != b"\0\0\x08" or len(content) < 4:
        raise ValueError("it is not an IDX file of unsigned bytes.")
    shape = struct.unpack_from(f">{content[3]}I", content, 4)
    values = np.frombuffer(content, np.uint8, offset=4 + 4 * len(shape))
    if len(values) != math.prod(shape):
        raise ValueError(
            f"its header promises {math.prod(shape)} values, and it has {len(values)}."
        )
    return values.reshape(shape)
