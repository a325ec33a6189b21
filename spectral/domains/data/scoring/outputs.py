"""The outputs of infinitely wide networks at a data set's training points and test points.

Each function here yields, for one step after another, an array of shape (runs, points, outputs).
The training points come first.
"""

from collections.abc import Iterator

import numpy as np
lazy from scipy.linalg.lapack import dpstrf

from spectral import limits
from spectral.arrays import Array
from spectral.data.dataset import Dataset
from spectral.domains.data.basis import GramBasis
from spectral.dynamics.optimiser import Optimiser
from spectral.dynamics.schedule import Schedule
from spectral.eigen.gram import gram_matrix
from spectral.eigen.matrices.entries import Entries
from spectral.eigen.matrices.krylov import Eigenbasis
from spectral.runtime.cancellation import stop_if_cancelled
from spectral.runtime.progress import progress_bar

_LINEAR = 1e-8
"""A mode that learns less than this share grows in proportion to time, whatever its eigenvalue."""
_TOLERANCE = 1e-7
_STEPS_CHECKED = 4
_SAMPLES_AT_ONCE, _ENTRIES_AT_ONCE = 32, 2**24
_MOST_STORED = 2**27
"""The kernel's values between all points are kept if there are at most this many."""


def all_points(data: Dataset) -> Array:
    """Give the training points, followed by any test points."""
    return data.points if data.test is None else np.vstack([data.points, data.test.points])


def starting_outputs(basis: GramBasis, runs: int, rng: np.random.Generator) -> Array:
    """Draw each run's outputs at step 0. They are 0, or a Gaussian process."""
    points, outputs = all_points(basis.data), basis.data.outputs
    found = np.zeros((runs, len(points), outputs))
    if basis.start_kernel is not None:
        # With pivots, Cholesky's method takes a singular covariance too.
        factor, order, rank, _ = dpstrf(gram_matrix(basis.start_kernel, points), lower=1)
        draws = rng.standard_normal((runs, rank, outputs))
        found[:, order - 1] = np.tril(factor)[:, :rank] @ draws
    return found


def by_gradient_descent(
    basis: GramBasis, optimiser: Optimiser, schedule: Schedule, steps: Array, start: Array
) -> Iterator[Array]:
    """Follow the full batch, where each eigenvector learns by itself."""
    data, size = basis.data, basis.size
    slowest = _LINEAR / (optimiser.horizon(schedule, int(steps[-1])) or 1.0)
    chosen: list[Eigenbasis] = []

    def gains(own: Eigenbasis, at: Array) -> Array:
        """Give the share that each mode has learned, over its eigenvalue."""
        values = np.maximum(own.values, slowest)
        return np.asarray((1 - optimiser.share_left(schedule, values, at)) / values)

    def coefficients(own: Eigenbasis) -> Array:
        chosen.append(own)
        checked = steps[np.linspace(0, len(steps) - 1, _STEPS_CHECKED + 1).round().astype(int)]
        return np.array([own.combine(row[:, None] * own.parts) for row in gains(own, checked)])

    def agree(ours: Array, theirs: Array) -> bool:
        gaps, sizes = (np.linalg.norm(own, axis=(1, 2)) for own in (ours - theirs, ours))
        return bool(np.all(gaps <= _TOLERANCE * sizes))

    basis.answer(coefficients, agree)
    # The last rule that was tried is as good as the one that it agreed with.
    found = chosen[-1]
    images = found.vectors * found.values
    if data.test is not None:
        entries = Entries(basis.kernel, size * len(data.test.points))
        images = np.vstack(
            [images, entries.times(data.test.points, data.points, found.vectors) / size]
        )
    parts = np.tensordot(found.vectors, data.label_columns - start[:, :size], axes=(0, 1))
    for row in progress_bar(gains(found, steps), desc="Scoring", shown=True):
        stop_if_cancelled()
        yield start + np.tensordot(images, row[:, None, None] * parts, axes=1).swapaxes(0, 1)


class KernelRows:
    """The kernel's values between drawn training points and all points."""

    def __init__(self, basis: GramBasis, samples: int) -> None:
        """Prepare for about so many draws."""
        self._points, self._size = all_points(basis.data), basis.size
        self.length = len(self._points)
        self._entries = Entries(basis.kernel, min(samples, self._size) * self.length)
        entries = self._size * self.length
        self.are_stored = samples > self._size and entries <= min(
            _MOST_STORED, limits.available_memory() / 16
        )
        self._stored: Array | None = None

    def __getitem__(self, drawn: Array) -> Array:
        if not self.are_stored:
            rows = self._entries.matrix(self._points[drawn.ravel()], self._points)
            return rows.reshape(*drawn.shape, -1)
        if self._stored is None:
            self._stored = self._entries.matrix(self._points[: self._size], self._points)
        return np.asarray(self._stored[drawn])


class SampledRuns:
    """Mini-batch training in the space of functions, where a sample costs one row of the kernel."""

    def __init__(
        self, data: Dataset, rows: KernelRows, optimiser: Optimiser, noise: float, start: Array
    ) -> None:
        assert optimiser.batch_size is not None, "The full batch samples nothing."
        self.labels, self.rows, self.noise = data.label_columns, rows, noise
        self.batch, self.momentum = optimiser.batch_size, optimiser.momentum
        self.outputs, self.velocity = start.copy(), np.zeros_like(start)
        self.runs = len(start)
        self.at_once = max(1, min(_SAMPLES_AT_ONCE, _ENTRIES_AT_ONCE // (self.runs * rows.length)))

    def follow(self, schedule: Schedule, steps: Array, rng: np.random.Generator) -> Iterator[Array]:
        """Yield the outputs at each of the increasing steps."""
        # With a generator each, the draws do not depend on where the checkpoints cut them.
        for_rows, for_noise = rng.spawn(2)
        length, done = max(1, self.at_once // self.batch), 0
        with progress_bar(total=int(steps[-1]), desc="Scoring", unit="step", shown=True) as bar:
            for stop in steps.tolist():
                for first in range(done, stop, length):
                    rates = schedule.rates(first, min(first + length, stop))
                    shape = len(rates), self.runs, self.batch
                    drawn = (for_rows.random(shape) * len(self.labels)).astype(int)
                    noise = for_noise.standard_normal((*shape, self.labels.shape[1]))
                    self._advance(drawn, self.labels[drawn] + self.noise * noise, rates)
                    bar.update(len(rates))
                done = stop
                yield self.outputs

    def _advance(self, drawn: Array, labels: Array, rates: Array) -> None:
        """Take a few steps on their own samples alone, and then move all the outputs at once."""
        samples = drawn.swapaxes(0, 1).reshape(self.runs, -1)
        run = np.arange(self.runs)[:, None]
        outputs, old_velocity = self.outputs[run, samples], self.velocity[run, samples]
        rows = self.rows[samples] if samples.shape[1] <= self.at_once else None
        felt = None if rows is None else np.take_along_axis(rows, samples[:, None, :], axis=2).mT
        # The change and the velocity are sums of the samples' rows and of the old velocity.
        change, velocity = np.zeros_like(outputs), np.zeros_like(outputs)
        coasted, kept = 0.0, 1.0
        for step, rate in enumerate(rates.tolist()):
            own = slice(step * self.batch, (step + 1) * self.batch)
            now = outputs[:, own] + coasted * old_velocity[:, own]
            if felt is not None:
                now += felt[:, own] @ change
            velocity *= self.momentum
            velocity[:, own] = (now - labels[step]) / self.batch
            change -= rate * velocity
            kept *= self.momentum
            coasted -= rate * kept
        if self.momentum:
            self.outputs += coasted * self.velocity
            self.velocity *= kept
        for first in range(0, samples.shape[1], self.at_once):
            stop_if_cancelled()
            own = slice(first, first + self.at_once)
            columns = (self.rows[samples[:, own]] if rows is None else rows).mT
            self.outputs += columns @ change[:, own]
            if self.momentum:
                self.velocity += columns @ velocity[:, own]
