"""Real ridge regression on random samples. One factorisation serves all the sizes of a draw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spectral import Kernel, limits
from spectral.arrays import Array
from spectral.data.labels import share_correct
from spectral.domains.base import Domain, RegressionSample
from spectral.eigen.matrices.entries import Entries, on_all_cores
from spectral.eigen.matrices.solving import Factorised, Iterative, can_factorise
from spectral.runtime.cancellation import stop_if_cancelled
from spectral.runtime.progress import progress_bar

_LARGEST_SIDE_BY_SIDE = 3000
"""Up to this size each core takes a draw, and beyond it the cores share one."""
_AFFORDABLE = 2e13
"""The operations that are spent unasked, which take a few minutes on two cores."""
_TO_EVALUATE, _TO_ITERATE = 500, 4000
"""The operations that a kernel value costs beside its inner product, and all products with it."""


@dataclass(frozen=True)
class Fits:
    """What real regression did. Errors are mean squares, with a row for each draw."""

    sizes: Sequence[int]
    test_errors: Array
    training_errors: Array
    accuracies: Array
    """On the test points. They are NaN unless the labels are classes."""
    singular_from: int | None
    """The smallest size at which some Gram matrix was singular to rounding."""


def affordable_sizes(sizes: Sequence[int], runs: int, dim: int, test_points: int) -> list[int]:
    """Keep as many of the increasing sizes as can be measured in a few minutes."""
    kept, iterated, for_an_entry = [], 0.0, 2 * dim + _TO_EVALUATE
    for size in sizes:
        work = (size**2 / 2 + size * test_points) * for_an_entry
        if can_factorise(size):
            work += size**3 / 3
        else:
            work = iterated = iterated + work + size**2 / 2 * _TO_ITERATE
        if runs * work > _AFFORDABLE:
            break
        kept.append(size)
    return kept


@dataclass(frozen=True)
class Regression:
    """One target, kernel, ridge and label noise, with the increasing sizes to fit."""

    domain: Domain
    kernel: Kernel
    ridge: float
    noise: float
    sizes: Sequence[int]
    test_points: int

    def measure(self, runs: int, seed: int, progress: bool) -> Fits:
        """Fit so many independent draws."""
        generators = np.random.default_rng(seed).spawn(runs)
        largest, label = self.sizes[-1], "Regression" if progress else None
        room = 24 * limits.usable_cores() * largest**2 < limits.available_memory()
        if largest <= _LARGEST_SIDE_BY_SIDE and room:
            draws = list(on_all_cores(self._draw, generators, label))
        else:
            draws = list(map(self._draw, progress_bar(generators, desc=label, shown=progress)))
        scores, regular = zip(*draws, strict=True)
        singular = [size for size in self.sizes if min(regular) < size and can_factorise(size)]
        tests, trainings, accuracies = np.transpose(scores, (2, 0, 1))
        return Fits(self.sizes, tests, trainings, accuracies, min(singular, default=None))

    def _draw(self, rng: np.random.Generator) -> tuple[list[tuple[float, float, float]], int]:
        stop_if_cancelled()
        sample = self.domain.regression_sample(self.sizes[-1], self.test_points, rng)
        points, labels = sample.points, sample.labels.reshape(len(sample.points), -1)
        labels = labels + self.noise * rng.standard_normal(labels.shape)
        weights, regular = self._weights(points, labels)
        entries = Entries(self.kernel, len(points) * len(sample.test_points))
        outputs = entries.times(sample.test_points, points, weights.reshape(len(points), -1))
        outputs = outputs.reshape(-1, *weights.shape[1:])
        scores = []
        for index, size in enumerate(self.sizes):
            own = weights[:size, index]
            residuals = self.ridge * own
            if regular < size and can_factorise(size):
                residuals = labels[:size] - entries.times(points[:size], points[:size], own)
            error, accuracy = self._tested(sample, outputs[:, index], size)
            scores.append((error, float(np.sum(residuals**2)) / size, accuracy))
        return scores, regular

    def _weights(self, points: Array, labels: Array) -> tuple[Array, int]:
        """Give the weights by (point, size, output), and up to which size nothing is singular."""
        weights, regular = np.zeros((len(points), len(self.sizes), labels.shape[1])), len(points)
        small = [size for size in self.sizes if can_factorise(size)]
        if small:
            factor = Factorised(self.kernel, points[: small[-1]], self.ridge)
            weights[: small[-1], : len(small)] = factor.solve_for_first(small, labels)
            regular = factor.regular
            del factor
        for index, size in list(enumerate(self.sizes))[len(small) :]:
            solver = Iterative(self.kernel, points[:size], self.ridge)
            weights[:size, index] = solver.solve(labels[:size])
        return weights, regular

    def _tested(self, sample: RegressionSample, outputs: Array, size: int) -> tuple[float, float]:
        """Give the error and the accuracy on the test points that were not trained on."""
        unseen = sample.unseen_until >= size
        labels = sample.test_labels[unseen]
        outputs = outputs[unseen].reshape(labels.shape)
        error = float(np.sum((outputs - labels) ** 2)) / len(labels)
        return error, float(share_correct(outputs, labels)) if self.domain.has_classes else np.nan
