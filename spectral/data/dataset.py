"""The user's own points and labels."""

from collections.abc import Sequence
from copy import copy

import numpy as np
from numpy.typing import ArrayLike

from spectral import limits
from spectral.arrays import Array
from spectral.data.labels import (
    Classes,
    encode,
    encode_like,
    means_all,
    share_correct,
    whole_number_remark,
)
from spectral.errors import InputError
from spectral.numerics.sphere import onto_sphere


class Dataset:
    """Points put on the sphere, with optional labels and an optional test set.

    Args:
        points: One point to a row. Images are flattened.
        labels: A number, a class name, or a row of numbers for each point. A row gives one output
            for each column, and one-hot rows are classes.
        classes: The labels whose rows are kept as classes, or "all". Two become -1 and +1, in that
            order. Three or more become one-hot rows, with one output each. Text is always classes.
        name: What tables and reports call the data.
        remarks: What was assumed in reading it from a file, such as a column left out.
        test: Held-out points and their labels, which are read as `labels` are. `split` holds out
            some of the data's own rows instead.

    Attributes:
        points: The training points, as unit vectors in rows.
        labels: What is learned, with shape (n,) or (n, outputs), or None.
        classes: The classes in the order of the outputs, or None if the labels are values.
        test: The held-out data set, or None.

    >>> Dataset([[1, 0], [0, 1], [1, 1]], ["cat", "dog", "ant"]).labels.tolist()
    [[0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]
    """

    def __init__(
        self,
        points: ArrayLike,
        labels: ArrayLike | None = None,
        *,
        classes: Sequence[object] | None = None,
        name: str = "data",
        remarks: Sequence[str] = (),
        test: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> None:
        self.name, self.remarks, self.points = name, tuple(remarks), _unit_rows(points)
        self.labels: Array | None = None
        self.classes: Classes | None = None
        self.test: Dataset | None = None
        if labels is None:
            if classes is not None or test is not None:
                raise InputError(f"{'A test set' if test else 'Choosing classes'} needs labels.")
            return
        kept, self.labels, self.classes = encode(_one_for_each(self.points, labels), classes)
        if len(kept) < len(self.points):
            self.points = self.points[kept]
        if self.classes is None:
            said = [*self.remarks, *whole_number_remark(self.labels)]
            self.remarks = tuple(dict.fromkeys(said))
        if test is not None:
            self.test = self._read_test(test, chose_classes=not means_all(classes))

    def _read_test(self, test: tuple[ArrayLike, ArrayLike], *, chose_classes: bool) -> Dataset:
        if not isinstance(test, tuple | list) or len(test) != 2:
            raise InputError("test must be a pair: the held-out points, and their labels.")
        points = _unit_rows(test[0])
        if points.shape[1] != self.dim:
            raise InputError(
                f"The data has {self.dim} coordinates, but the test set has {points.shape[1]}."
            )
        given = _one_for_each(points, test[1])
        kept, labels, classes = encode_like(given, self.classes, may_drop=chose_classes)
        if not len(kept):
            raise InputError("No row of the test set has one of the chosen classes.")
        if classes is not None and len(classes) == self.outputs == 2:
            labels = np.column_stack([labels < 0, labels > 0]).astype(float)
        if labels.shape[1:] != self.labelled()[1].shape[1:]:
            raise InputError(
                f"The labels have {self.outputs} columns, but the test labels have the shape "
                f"{labels.shape}."
            )
        return self._with(points[kept], labels)

    def _with(self, points: Array, labels: Array) -> Dataset:
        """Give other rows of the same kind, with no test set."""
        other = copy(self)
        other.points, other.labels, other.test = points, labels, None
        return other

    def rows(self, chosen: slice | Array) -> Dataset:
        """Keep only some training rows. The classes and any test set stay as they are.

        Args:
            chosen: A slice, row numbers from 0, or a mask.

        Returns:
            The smaller data set.
        """
        points, labels = self.labelled()
        smaller = self._with(points[chosen], labels[chosen])
        if smaller.points.ndim != 2 or not len(smaller.points):
            raise InputError(
                "Choose the rows by a slice, a list or a mask that keeps at least one."
            )
        smaller.test = self.test
        return smaller

    def split(self, held_out: float, *, seed: int = 0) -> Dataset:
        """Hold out random rows as a test set.

        Args:
            held_out: Their share, below 1, or else their number.
            seed: Decides which rows.

        Returns:
            The other rows, with those as their `test`.

        >>> data = Dataset([[1, k] for k in range(10)], [0.5] * 10).split(0.2)
        >>> len(data.points), len(data.test.points)
        (8, 2)
        """
        if self.test is not None:
            raise InputError("The data has a test set already. Give either that or a split.")
        size, share = len(self.labelled()[0]), limits.require_positive("split", held_out)
        count = round(share * size) if share < 1 else share
        if count != int(count) or not 1 <= count < size:
            raise InputError(
                f"A split of {share:g} cannot be taken from {size:,} rows. Give a share such as "
                "0.2, or a number of rows, that leaves some on both sides."
            )
        is_test = np.random.default_rng(limits.require_seed(seed)).permutation(size) < count
        training = self.rows(~is_test)
        training.test = self.rows(is_test)
        return training

    def accuracy(self, outputs: ArrayLike) -> Array:
        """Give the share of the points whose class some outputs choose. A tie is shared.

        Args:
            outputs: In the shape of `labels`, after any further axes. With one output its sign
                chooses the class, and with several the largest one does.

        Returns:
            The share, with those further axes.

        >>> float(Dataset([[1, 0], [0, 1]], [1, -1]).accuracy([0.3, 0.1]))
        0.5
        """
        labels, found = self.labelled()[1], np.asarray(outputs, dtype=float)
        if self.classes is None:
            raise InputError('Accuracy needs classes. Give --classes all, or classes="all".')
        if found.shape[found.ndim - labels.ndim :] != labels.shape:
            raise InputError(f"The outputs have shape {found.shape}, the labels {labels.shape}.")
        return share_correct(found, labels)

    def single_output(self) -> tuple[Array, Array]:
        """Give the points and labels, for work that has one output and measures no test set.

        Returns:
            The points in rows, and one number for each.
        """
        if self.outputs > 1:
            raise InputError("This study has one output. Choose two classes with --classes.")
        if self.test is not None:
            raise InputError("This study does not measure a test set, so give data without one.")
        return self.labelled()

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
        held_out = "" if self.test is None else f", {len(self.test.points)} more held out"
        return f"{self.name} ({len(self.points)} points, dim {self.dim}{held_out})"


def _unit_rows(points: ArrayLike) -> Array:
    rows = np.asarray(points)
    if rows.dtype.kind not in "biuf":
        raise InputError(f"Points must be real numbers, not {rows.dtype}.")
    return onto_sphere(rows.reshape(len(rows), -1) if rows.ndim > 2 else rows)


def _one_for_each(points: Array, labels: ArrayLike) -> Array:
    """Check that each point has a label or a row of them, and flatten a single column."""
    values = np.asarray(labels)
    if values.ndim not in (1, 2) or len(values) != len(points):
        raise InputError(
            f"There are {len(points)} points, but the labels have shape {values.shape}."
        )
    return values.ravel() if values.shape[1:] == (1,) else values
