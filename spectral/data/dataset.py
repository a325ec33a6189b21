"""The user's own points and labels."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from spectral.arrays import Array
from spectral.errors import InputError
from spectral.numerics.sphere import onto_sphere


class Dataset:
    """Points put on the sphere, with optional labels.

    Args:
        points: One point to a row. Images are flattened.
        labels: A number or a class name for each point.
        classes: The labels whose rows are kept. Two become -1 and +1, in that order.
        name: What tables and reports call the data.
        remarks: What was assumed in reading it from a file, such as a column left out.
    """

    def __init__(
        self,
        points: ArrayLike,
        labels: ArrayLike | None = None,
        *,
        classes: Sequence[object] | None = None,
        name: str = "data",
        remarks: Sequence[str] = (),
    ) -> None:
        rows = np.asarray(points)
        if rows.dtype.kind not in "biuf":
            raise InputError(f"Points must be real numbers, not {rows.dtype}.")
        self.name, self.remarks, self.labels = name, tuple(remarks), None
        self.points = onto_sphere(rows.reshape(len(rows), -1) if rows.ndim > 2 else rows)
        if labels is None:
            if classes is not None:
                raise InputError("Choosing classes needs labels.")
            return
        values = np.asarray(labels)
        if values.shape not in ((len(rows),), (len(rows), 1)):
            raise InputError(
                f"There are {len(rows)} points, but the labels have shape {values.shape}."
            )
        kept, self.labels = _numeric_labels(values.ravel(), classes)
        self.points = self.points[kept]

    @property
    def dim(self) -> int:
        """The number of coordinates."""
        return int(self.points.shape[1])

    @property
    def label_columns(self) -> Array:
        """The labels, with one column for each output."""
        return self.labelled()[1].reshape(len(self.points), -1)

    @property
    def outputs(self) -> int:
        """The number of values that are learned at each point."""
        return int(self.label_columns.shape[1])

    @property
    def energy(self) -> float:
        """The labels' mean square, summed over the outputs."""
        return float(np.mean(self.label_columns**2) * self.outputs)

    def labelled(self) -> tuple[Array, Array]:
        """Give the points and labels, for work that needs both.

        Returns:
            The points in rows, and one label for each. Data without labels is refused.
        """
        if self.labels is None:
            raise InputError("This needs labels, and the data has none. Give --labels, or labels=.")
        return self.points, self.labels

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw rows with replacement.

        Args:
            size: The number of rows.
            rng: The source of randomness.

        Returns:
            Their points and their labels.
        """
        points, labels = self.labelled()
        chosen = rng.integers(len(points), size=size)
        return points[chosen], labels[chosen]

    def __repr__(self) -> str:
        return f"{self.name} ({len(self.points)} points, dim {self.dim})"


def _numeric_labels(labels: Array, classes: Sequence[object] | None) -> tuple[Array, Array]:
    """Give the rows to keep, and their labels as numbers."""
    labels = _as_numbers(labels)
    numeric = labels.dtype.kind == "f"
    if (missing := ~np.isfinite(labels) if numeric else labels == "").any():
        raise InputError(f"Data row {missing.argmax() + 1} has no valid label.")
    present = np.unique(labels)
    listing = ", ".join(f"{label:g}" if numeric else str(label) for label in present[:12])
    if classes is None and numeric:
        return np.arange(len(labels)), labels
    chosen = present if classes is None else np.array([str(c).strip() for c in classes])
    chosen = _as_numbers(chosen) if numeric else _as_text(chosen)
    if absent := [label for label in chosen.tolist() if label not in present.tolist()]:
        raise InputError(f"No row has the class {absent[0]}. The labels include: {listing}.")
    kept = np.flatnonzero(np.isin(labels, chosen))
    if len(set(chosen.tolist())) == len(chosen) == 2:
        return kept, np.where(labels[kept] == chosen[1], 1.0, -1.0)
    if not numeric:
        raise InputError(f"Text labels need two classes (--classes), from: {listing}.")
    return kept, labels[kept]


def _as_numbers(values: Array) -> Array:
    try:
        return values.astype(float)
    except (TypeError, ValueError):
        return _as_text(values)


def _as_text(values: Array) -> Array:
    """Spell each name one way: an accent may be stored with its letter or after it."""
    return np.array([unicodedata.normalize("NFC", text) for text in values.astype(str).tolist()])
