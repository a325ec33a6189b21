"""How labels become the values that are learned: as they are, as ±1, or as one-hot rows."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectral import limits
from spectral.arrays import Array
from spectral.errors import InputError

type Classes = tuple[float | str, ...]
_LISTED = 12


class Encoded(NamedTuple):
    """The rows that are kept, what is learned on them, and the classes if there are any."""

    kept: Array
    labels: Array
    classes: Classes | None


def encode(labels: Array, classes: Sequence[object] | None) -> Encoded:
    """Read one label, or one row of labels, for each point. `classes` may be "all"."""
    if labels.ndim == 2:
        return _encode_rows(labels, classes)
    given, labels = labels, _checked(labels)
    if means_all(classes) and labels.dtype.kind != "f":
        _refuse_missing(_is_placeholder(given))
    numeric, present = labels.dtype.kind == "f", np.unique(labels)
    if classes is None and numeric:
        signs = (-1.0, 1.0) if np.isin(present, (-1, 1)).all() else None
        return Encoded(np.arange(len(labels)), labels, signs)
    chosen = present.tolist() if classes is None or means_all(classes) else _named(classes, numeric)
    if absent := [label for label in chosen if label not in present.tolist()]:
        raise InputError(
            f"No row has the class {absent[0]}. The labels include: {listing(present.tolist())}."
        )
    if len(chosen) > 1:
        return in_classes(labels, tuple(chosen))
    if not numeric:
        raise InputError(f"Text labels need two classes or more, from: {listing(present)}.")
    kept = np.flatnonzero(np.isin(labels, chosen))
    return Encoded(kept, labels[kept], None)


def encode_like(labels: Array, classes: Classes | None, *, may_drop: bool) -> Encoded:
    """Read a test set's labels in the way that the training labels were read."""
    if classes is None:
        found = Encoded(np.arange(len(labels)), _checked(labels), None)
        if found.labels.dtype.kind != "f":
            raise InputError("The training labels are numbers, but the test labels are text.")
        return found
    labels = _checked(labels)
    if labels.ndim == 2:
        if not _is_one_hot(labels):
            raise InputError("The training labels are classes, but the test rows are not one-hot.")
        columns = range(labels.shape[1])
        if not set(classes) <= {*columns, *map(str, columns)}:
            raise InputError(
                f"One-hot test rows stand for the classes 0 to {columns[-1]}, but the training set "
                f"has: {listing(classes)}. Give both sets' labels in the same form."
            )
        labels = labels.argmax(axis=1).astype(float)
    if isinstance(classes[0], str) and labels.dtype.kind == "f":
        labels = np.array([f"{label:g}" for label in labels])
    strangers = [label for label in np.unique(labels).tolist() if label not in classes]
    if strangers and not may_drop:
        raise InputError(
            f"The test set has the class {listing(strangers[:1])}, which is not among those of the "
            f"training set: {listing(classes)}."
        )
    return in_classes(labels, classes)


def in_classes(labels: Array, classes: Classes) -> Encoded:
    """Keep the rows of these classes. Two become -1 and +1, and more become one output each."""
    if len(classes) > limits.OUTPUTS:
        raise InputError(
            f"The labels have {len(classes):,} classes, and the limit is {limits.OUTPUTS:,}. "
            "Choose some with --classes, or check that --labels names the right column."
        )
    matches = np.column_stack([labels == label for label in classes])
    kept = np.flatnonzero(matches.any(axis=1))
    if len(classes) == 2:
        return Encoded(kept, np.where(matches[kept, 1], 1.0, -1.0), classes)
    return Encoded(kept, matches[kept].astype(float), classes)


def share_correct(outputs: Array, labels: Array) -> Array:
    """Give the accuracy of outputs on labels that are ±1 or one-hot rows. A tie is shared."""
    if labels.ndim == 1:
        return np.asarray(np.mean(1 + np.sign(outputs) * labels, axis=-1) / 2)
    largest = outputs == outputs.max(axis=-1, keepdims=True)
    return np.asarray(np.mean(np.sum(largest * labels, axis=-1) / largest.sum(axis=-1), axis=-1))


def whole_number_remark(labels: Array) -> list[str]:
    """Point out labels that are learned as values, though they look like classes."""
    present = np.unique(labels)
    if labels.ndim == 2 or len(present) < 2 or np.any(present != np.round(present)):
        return []
    return [
        f"The labels are whole numbers ({listing(present)}), and are learned as values. "
        'If they are classes, give --classes all, or classes="all".'
    ]


def listing(labels: Sequence[float | str] | Array) -> str:
    """Write out the first few labels."""
    names = [label if isinstance(label, str) else f"{label:g}" for label in labels[:_LISTED]]
    return ", ".join([*names, "..."] if len(labels) > _LISTED else names)


def _encode_rows(rows: Array, classes: Sequence[object] | None) -> Encoded:
    rows = _checked(rows)
    limits.require_integer("The number of label columns", rows.shape[1], 1, limits.OUTPUTS)
    if not _is_one_hot(rows):
        if classes is not None:
            raise InputError("Labels in several columns are classes only if each row is one-hot.")
        return Encoded(np.arange(len(rows)), rows, None)
    if means_all(classes):
        return Encoded(np.arange(len(rows)), rows, tuple(map(float, range(rows.shape[1]))))
    return encode(rows.argmax(axis=1), classes)


def _is_one_hot(rows: Array) -> bool:
    return bool(np.isin(rows, (0, 1)).all() and np.all(rows.sum(axis=1) == 1))


def means_all(classes: Sequence[object] | None) -> bool:
    """Say whether a choice of classes leaves none out."""
    if classes is None:
        return True
    return classes == "all" if isinstance(classes, str) else list(map(str, classes)) == ["all"]


def _named(classes: Sequence[object], numeric: bool) -> list[float] | list[str]:
    """Spell the chosen classes as the labels are spelled, each once."""
    names = np.array([str(label).strip() for label in classes])
    return list(dict.fromkeys((_as_numbers(names) if numeric else _as_text(names)).tolist()))


def _checked(labels: Array) -> Array:
    """Give the labels as numbers if they all are, and refuse a missing one."""
    if labels.ndim == 2 and labels.dtype.kind not in "biuf":
        raise InputError("Labels in several columns must be numbers.")
    labels = _as_numbers(labels)
    _refuse_missing(~np.isfinite(labels) if labels.dtype.kind == "f" else labels == "")
    return labels


def _is_placeholder(names: Array) -> Array:
    """Find None and NaN among names, where they would otherwise become a class of their own."""
    return np.isin(names.astype(str), ("nan", "<NA>")) | [name is None for name in names.tolist()]


def _refuse_missing(missing: Array) -> None:
    if missing.any():
        raise InputError(f"Data row {np.argwhere(missing)[0, 0] + 1} has no valid label.")


def _as_numbers(values: Array) -> Array:
    try:
        return values.astype(float)
    except TypeError, ValueError:
        return _as_text(values)


def _as_text(values: Array) -> Array:
    """Spell each name one way: an accent may be stored with its letter or after it."""
    return np.array([unicodedata.normalize("NFC", text) for text in values.astype(str).tolist()])
