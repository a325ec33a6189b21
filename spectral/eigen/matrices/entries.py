"""A kernel's values between points, computed quickly and exact for equal and opposite points."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np
lazy from threadpoolctl import ThreadpoolController

from spectral import limits
from spectral.arrays import Array
from spectral.eigen.matrices.accelerator import accelerator_for
from spectral.kernels.base import TILE, Kernel
from spectral.numerics.arithmetic import FLOATS
from spectral.numerics.cosine import Cosine
from spectral.runtime.cancellation import cancellable_pool, stop_if_cancelled
from spectral.runtime.progress import progress_bar

ROWS = 256
"""One thread works on this many rows of a matrix at a time."""
NEAR_POLE = 1e-4
"""A cosine this close to ±1 is computed again, from the distance between its points."""
_COORDINATES_AT_ONCE = 2**18
_WORTH_A_TABLE = 10**6
"""With fewer entries than this, a table of the kernel would not repay its cost."""
_READING_WORK = 400
"""Reading an entry from a table takes as long as this many multiplications in BLAS."""
_TABLE_LENGTHS = (2**12, 2**15)
_TABLE_ROUNDINGS = 8
"""A table may differ from the kernel by this many roundings of h(1), for each layer."""


class Entries:
    """Fills matrices with h(⟨x, x'⟩), for unit vectors in rows.

    A deep kernel costs dozens of operations for each entry. So when many entries are wanted, it
    is read from a table of cubics in the angle, if such a table matches it to rounding.

    Attributes:
        cubics: The table, with a column for each piece of [0, π], or None.
        error: How far the table may move an entry. It is 0 where there is no table.
    """

    def __init__(self, kernel: Kernel, count: float) -> None:
        self.kernel, self.error = kernel, 0.0
        self.cubics: Array | None = None
        # A definite kernel is sharpest at the angle 0, so it hides nothing between the samples.
        if count >= _WORTH_A_TABLE and kernel.hints.definite and kernel.hints.cost > 1:
            allowed = _TABLE_ROUNDINGS * kernel.hints.cost * np.finfo(float).eps * kernel.trace
            for length in _TABLE_LENGTHS:
                cubics, error = _tabulate(kernel, length)
                if error <= allowed:
                    self.cubics, self.error = cubics, error
                    break

    def block(self, rows: Array, columns: Array) -> Array:
        """Give one block, on this thread."""
        block = rows @ columns.T
        flat, near = block.reshape(-1), []
        for start in range(0, flat.size, TILE):
            cosines = flat[start : start + TILE]
            if max(cosines.max(), -cosines.min()) > 1 - NEAR_POLE:
                near.append(start + np.flatnonzero(np.abs(cosines) > 1 - NEAR_POLE))
                np.clip(cosines, -1, 1, out=cosines)
            cosines[:] = self._at(cosines)
        if near:
            places = np.concatenate(near)
            flat[places] = self.near_poles(rows, columns, places)
        return block

    def matrix(self, rows: Array, columns: Array, label: str | None = "Kernel values") -> Array:
        """Give the whole matrix between two sets of points."""
        matrix = np.empty((len(rows), len(columns)))

        def fill(own: slice) -> None:
            matrix[own] = self.block(rows[own], columns)

        list(on_all_cores(fill, strips(len(rows)), label))
        return matrix

    def times(self, rows: Array, columns: Array, weights: Array) -> Array:
        """Multiply that matrix by `weights`, without ever holding it."""
        card = accelerator_for(len(rows) * len(columns) * entry_work(rows))
        if card and (found := card.times(self, rows, columns, weights)) is not None:
            return found

        def multiply(own: slice) -> Array:
            return np.asarray(self.block(rows[own], columns) @ weights)

        return np.concatenate(list(on_all_cores(multiply, strips(len(rows)), "Kernel values")))

    def upper_triangle(self, points: Array) -> Array:
        """Give the Gram matrix's upper triangle, with zeros below it, in LAPACK's column order."""
        size = len(points)
        limits.require_memory(f"The Gram matrix of {size:,} points", 8 * size**2)
        lower = np.zeros((size, size))

        def fill(own: slice) -> None:
            lower[own, : own.stop] = self.block(points[own], points[: own.stop])
            lower[own, own] = np.tril(lower[own, own])

        list(on_all_cores(fill, strips(size)[::-1], "Kernel values"))
        return lower.T

    def _at(self, cosines: Array) -> Any:
        if self.cubics is None:
            return self.kernel.evaluate(Cosine.of_floats(cosines), FLOATS)
        return read_cubics(self.cubics, cosines, np)

    def near_poles(self, rows: Array, columns: Array, places: Array) -> Array:
        """Compute the entries at these places of the flattened block, from distances.

        One rounding of a cosine near ±1 moves a kernel by 1e-8. A distance has no such loss.
        """
        values, length = np.empty(len(places)), 1 + _COORDINATES_AT_ONCE // rows.shape[1]
        for start in range(0, len(places), length):
            own = slice(start, start + length)
            row, column = np.divmod(places[own], len(columns))
            points, partners = rows[row], columns[column]
            pole = np.sign(np.einsum("ij,ij->i", points, partners))
            gap = np.sum((partners * pole[:, None] - points) ** 2, axis=1) / 2
            values[own] = self.kernel.evaluate(Cosine(pole * (1 - gap), pole, gap), FLOATS)
        return values


def read_cubics(cubics: Any, cosines: Any, library: ModuleType) -> Any:
    """Read a kernel's table. The arrays are those of `library`, which is NumPy or torch."""
    places = library.arccos(cosines)
    places *= (cubics.shape[1] - 1) / np.pi
    pieces = library.asarray(places, dtype=library.int64)
    places -= pieces
    values = cubics[0].take(pieces)
    for coefficients in cubics[1:]:
        values *= places
        values += coefficients.take(pieces)
    return values


def _tabulate(kernel: Kernel, length: int) -> tuple[Array, float]:
    """Fit a cubic to each of so many pieces of [0, π]. Give them in columns, and their error."""

    def at(offsets: Array) -> Array:
        angles = np.add.outer(offsets, np.arange(length)) * (np.pi / length)
        gap = 2 * np.sin(np.minimum(angles, np.pi - angles) / 2) ** 2
        pole = np.where(angles <= np.pi / 2, 1.0, -1.0)
        return np.asarray(kernel.evaluate(Cosine(np.cos(angles), pole, gap), FLOATS) + 0 * gap)

    nodes, checks = np.array([0, 0.25, 0.75, 1]), np.array([0.1, 0.5, 0.9])
    values = at(nodes)
    cubics = np.linalg.solve(np.vander(nodes), values - values[0])
    cubics[-1] = values[0]
    error = float(np.abs(np.vander(checks, 4) @ cubics - at(checks)).max())
    # One more piece serves the angle π itself.
    return np.column_stack([cubics, [0, 0, 0, values[-1, -1]]]), error


def entry_work(points: Array) -> int:
    """Count the multiplications that one entry costs the CPU."""
    return int(points.shape[1]) + _READING_WORK


def strips(size: int) -> list[slice]:
    """Cut so many rows into the strips that threads work on."""
    return [slice(start, min(start + ROWS, size)) for start in range(0, size, ROWS)]


def on_all_cores[Task, Answer](
    work: Callable[[Task], Answer], tasks: Sequence[Task], label: str | None
) -> Iterator[Answer]:
    """Yield each task's answer in order, with a progress bar if there is a label."""
    if len(tasks) == 1:
        yield work(tasks[0])
        return

    def checked(task: Task) -> Answer:
        stop_if_cancelled()
        return work(task)

    with one_blas_thread(), cancellable_pool(limits.usable_cores()) as pool:
        answers = pool.map(checked, tasks)
        yield from progress_bar(answers, total=len(tasks), desc=label, shown=label is not None)


def one_blas_thread() -> AbstractContextManager[object]:
    """Keep BLAS to one thread, since its idle threads would spin on the cores that ours need."""
    limit: AbstractContextManager[object] = _blas_libraries().limit(limits=1, user_api="blas")
    return limit


@cache
def _blas_libraries() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy brings a BLAS of its own.)

    return ThreadpoolController()
