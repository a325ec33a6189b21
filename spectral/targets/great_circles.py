"""Estimate a function's energy by degree, from its values along random great circles.

Along a great circle the mean autocorrelation is Σ e_k P_k(cos θ), and also Σ p_n cos nθ with p the
power spectrum. So each circle gives an estimate of every e_k, with no bias but its grid's.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from flint import fmpq

from spectral.arrays import Array
from spectral.numerics.sphere import onto_sphere, sample_sphere
from spectral.runtime.cancellation import stop_if_cancelled
from spectral.runtime.progress import progress_bar

HIGHEST_DEGREE = 96
_FEWEST_CIRCLES, _MOST_CIRCLES = 512, 16_384
_BUDGET = 2**25
"""The coordinates to evaluate in all, where that gives enough circles."""
_AT_ONCE, _SLOW_AT_ONCE = 2**20, 2**15
"""The coordinates to evaluate in one call: of any function, and of one that is slow."""
_USUAL_GRID = 512
_ROUNDING = 1e-15
"""The relative error of a function's value, at best."""
_FEWEST_CARRIERS = 2
"""About how many circles must make up a variance."""
_HEAVIEST_TAIL = 0.9
"""At a tail index of 1 the mean itself would be decided by circles too rare to be drawn."""
_NOTICEABLE = 0.02
"""One circle may move the mean by this share before the spread is doubted."""


class Samples(NamedTuple):
    """One estimate for each circle (rows) and degree (columns), and a bound on each one's bias."""

    values: Array
    bias: Array

    @property
    def mean(self) -> Array:
        """The estimates."""
        return np.asarray(self.values.mean(axis=0))

    @property
    def stderr(self) -> Array:
        """Their standard errors, with the bias included."""
        spread = self.values.std(axis=0, ddof=1) / math.sqrt(len(self.values))
        return np.asarray(np.hypot(spread, self.bias))

    @property
    def rests_on_few(self) -> Array:
        """Mark the estimates that a few circles decide, whose standard errors are too small."""
        deviations = np.sort(np.abs(self.values - self.mean), axis=0) + 1e-300
        largest, top = deviations[-1], deviations[-math.isqrt(len(deviations)) :]
        carriers = np.sum((deviations / largest) ** 2, axis=0)
        tail_index = np.mean(np.log(top) - np.log(top[0]), axis=0)  # This is Hill's estimator.
        sways_mean = largest > _NOTICEABLE * len(deviations) * np.abs(self.mean)
        heavy = (carriers < _FEWEST_CARRIERS) | (tail_index > _HEAVIEST_TAIL)
        return np.asarray(sways_mean & heavy)


class CircleEstimates(NamedTuple):
    """The energy in degree k, and that in all of k, k + 2, k + 4, ..."""

    energies: Samples
    onwards: Samples


def estimate_energies(
    function: Callable[[Array], Array],
    dim: int,
    axes: Sequence[int],
    rng: np.random.Generator,
    circles: int | None = None,
) -> CircleEstimates:
    """Estimate degrees 0 to HIGHEST_DEGREE of a function of the coordinates `axes`.

    A function that is slow to evaluate can be given a number of `circles`, with fewer points each.
    """
    size, budget = least_grid(dim), _SLOW_AT_ONCE
    if circles is None:
        size, budget = max(size, _USUAL_GRID), _AT_ONCE
        circles = min(_MOST_CIRCLES, max(_FEWEST_CIRCLES, _BUDGET // (size * len(axes))))
    at_once = max(1, budget // max(size * len(axes), dim))
    fine, coarse = [], []
    for start in progress_bar(range(0, circles, at_once), desc="Splitting the target", shown=True):
        stop_if_cancelled()
        planes = random_planes(min(at_once, circles - start), dim, axes, rng)
        fine.append(power_spectra(function, planes, size))
        coarse.append(power_spectra(function, planes, coarser_grid(size)))
    return from_powers(np.concatenate(fine), np.concatenate(coarse), dim)


def least_grid(dim: int) -> int:
    """Count the points on a circle that serve all the degrees that can be resolved."""
    # Frequencies up to about 12√d carry weight in those degrees.
    return 4 * (6 * math.isqrt(dim) + 24)


def coarser_grid(size: int) -> int:
    """Count the points of the grid that checks this one, whose size is a multiple of 4."""
    # Every second point of the same grid would fold frequencies near `size` just as it does, and
    # so hide them. This count shares only a factor 2 with it, which keeps the parities apart.
    return size // 2 + 2


def from_powers(
    powers: Array, coarse: Array, dim: int, floor: float = _ROUNDING**2
) -> CircleEstimates:
    """Turn each circle's power by frequency into energies by degree.

    Args:
        powers: One row for each circle.
        coarse: The same on the `coarser_grid`.
        dim: The ambient dimension.
        floor: The share of the whole power that rounding may put at each frequency.
    """
    halved, total = coarse.mean(axis=0), np.abs(powers).sum(axis=1).mean()

    def samples(weights: Array) -> Samples:
        values = powers @ weights
        # A grid folds high frequencies onto low ones, and one half as fine folds far more.
        means = values.mean(axis=0)
        folding = np.abs(means - halved @ weights[: len(halved)])
        # That difference can pass through 0 by chance, so it counts for the next degree too.
        shrinkage = np.minimum(1, np.abs(means[2:]) / np.maximum(np.abs(means[:-2]), 1e-200))
        folding[2:] = np.maximum(folding[2:], folding[:-2] * shrinkage)
        rounding = _ROUNDING * np.abs(values).mean(axis=0)
        rounding += floor * total * np.abs(weights).sum(axis=0)
        return Samples(values, folding + rounding)

    return CircleEstimates(*map(samples, _degree_weights(powers.shape[1], dim)))


def random_planes(count: int, dim: int, axes: Sequence[int], rng: np.random.Generator) -> Array:
    """Give some coordinates of random orthonormal pairs, in the shape (count, 2, axes)."""
    first, second = (sample_sphere(count, dim=dim, rng=rng) for _ in range(2))
    second = onto_sphere(second - np.sum(first * second, axis=1, keepdims=True) * first)
    return np.stack([first[:, axes], second[:, axes]], axis=1)


def circle_points(planes: Array, size: int) -> Array:
    """Take `size` even steps round each plane's circle, in the shape (planes, size, axes)."""
    angles = 2 * np.pi * np.arange(size) / size
    return np.asarray(np.stack([np.cos(angles), np.sin(angles)], axis=1) @ planes)


def power_spectra(function: Callable[[Array], Array], planes: Array, size: int) -> Array:
    """Give a function's power at each frequency, on each plane's circle."""
    values = function(circle_points(planes, size).reshape(-1, planes.shape[2])).reshape(-1, size)
    return _one_sided(np.abs(np.fft.rfft(values, norm="forward")) ** 2)


def kernel_power_spectra(kernels: Array) -> Array:
    """Give the mean power of a random function, from its covariance at each circle's points."""
    steps = np.arange(kernels.shape[1])
    by_lag = kernels[:, steps[:, None], (steps[:, None] + steps) % len(steps)].mean(axis=1)
    return _one_sided(np.fft.rfft(by_lag, norm="forward").real)


def _one_sided(powers: Array) -> Array:
    """Add to each frequency the power of its negative."""
    powers[:, 1:-1] *= 2
    return powers


@lru_cache(maxsize=8)
def _degree_weights(count: int, dim: int) -> tuple[Array, Array]:
    """Give, at [n, k], the coefficient of P_k in cos nθ, and the sum of those from k onwards.

    The recurrence cancels, so it is exact.
    """
    degrees = range(max(count, HIGHEST_DEGREE) + 1)
    # With t = cos θ: t·P_k = (1 - down_k)·P_(k+1) + down_k·P_(k-1).
    down = np.array([fmpq(k, 2 * k + dim - 2) if k else fmpq(0) for k in degrees])
    previous, current = (np.array([fmpq(int(k == n)) for k in degrees]) for n in (0, 1))
    # Each round uses cos (n+1)θ = 2t·cos nθ - cos (n-1)θ.
    single, onwards = np.zeros((2, count, HIGHEST_DEGREE + 1))
    for n in range(count):
        own = previous[n % 2 : HIGHEST_DEGREE + 1 : 2]
        single[n, n % 2 :: 2] = own
        onwards[n, n % 2 :: 2] = 1 - np.cumsum(own) + own  # All the coefficients add up to 1.
        times_t = np.roll(current * (1 - down), 1) + np.roll(current * down, -1)
        previous, current = current, 2 * times_t - previous
    return single, onwards
