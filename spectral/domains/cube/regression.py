"""Ridge regression on a cube so small that samples repeat.

The usual estimate takes every sample to be new, and so has n = 2^d of them pin down every function.
Here each of the P = 2^d points is drawn a Poisson number m of times, with mean n/P. The fit there
moves the share w = mu/(1 + mu) of the way to its mean label, from what all other points suggest.
A mode has the learnability ℓ = β/(β + θ). With means and variances over the P points or P modes:

    E w = E ℓ = a,      θ = ridge·u·(1 - a)/(P·a)
    a²σ² = v·Var w + τ²·E[w²/m],      (1 - a)²v = Σ e(1 - ℓ)² + σ²·Var ℓ

Here v is the squared error of that suggestion, and a mode keeps the error e(1 - ℓ)² + σ²ℓ²/P. This
takes the eigenvectors to be unrelated to the counts, and tends to the usual estimate as n/P falls.
"""

import math
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import brentq
lazy from scipy.special import gammaln

from spectral.arrays import Array
from spectral.dynamics.modes import Modes
from spectral.dynamics.regression import RidgeEstimate
from spectral.errors import InputError

_NO_RIDGE = 1e-60
"""A ridge of 0 is taken as this share of the smallest eigenvalue, and its effects as rounding."""
_LARGEST_LISTED_MEAN = 1e4
_LOG_RANGE = 600
_AT_THRESHOLD = 1e-13


class _Shares(NamedTuple):
    """Numbers in [0, 1] with their weights. Each is held twice, so either end keeps its digits."""

    taken: Array
    left: Array
    weights: Array

    @classmethod
    def of(cls, odds: Array, weights: Array) -> _Shares:
        """Give odds/(1 + odds)."""
        return cls(odds / (1 + odds), 1 / (1 + odds), weights)

    @property
    def means(self) -> tuple[float, float]:
        return float(self.weights @ self.taken), float(self.weights @ self.left)

    @property
    def variance(self) -> float:
        smaller = self.taken if self.means[0] < 0.5 else self.left
        return float(self.weights @ (smaller - self.weights @ smaller) ** 2)


def estimate_with_repeats(
    modes: Modes, size: float, ridge: float, noise: float, chance_energy: float
) -> RidgeEstimate:
    """Give the estimate from all of a cube's modes.

    Args:
        modes: Every degree, and then any stand-ins for the target's energy.
        size: The number of samples.
        ridge: What is added to the Gram matrix's diagonal.
        noise: The standard deviation of the label noise.
        chance_energy: The part of the modes' energy that is drawn anew with each sample.

    Returns:
        The estimate, where the test points are drawn from the whole cube too.
    """
    points, values = float(sum(modes.counts)), modes.eigenvalues
    weights = np.zeros(len(values))
    weights[: len(modes.counts)] = np.array(modes.counts, dtype=float) / points
    smallest = float(values[values > 0].min())
    repeats, chances = _poisson(size / points)

    def state(log_u: float) -> tuple[_Shares, _Shares, float]:
        at_points = _Shares.of(repeats * math.exp(log_u), chances)
        taken, left = at_points.means
        theta = max(ridge, _NO_RIDGE * smallest) * (math.exp(log_u) / taken * left / points)
        theta = min(max(theta, 1e-300), 1e300)
        spread = values + theta
        return at_points, _Shares(values / spread, theta / spread, weights), theta

    def surplus(log_u: float) -> float:
        (taken, left), (learned, unlearned) = (own.means for own in state(log_u)[:2])
        return learned - taken if taken < 0.5 else left - unlearned

    if surplus(_LOG_RANGE) > 0:
        raise InputError(
            "This kernel's Gram matrix is singular to 200 digits. Give a larger ridge."
        )
    at_points, in_modes, theta = state(brentq(surplus, -_LOG_RANGE, _LOG_RANGE, xtol=1e-14))
    taken, left = at_points.means
    biases, variance = modes.energies * in_modes.left**2, noise**2 + chance_energy
    bias, seen = max(float(biases.sum()) - chance_energy, 0.0), repeats > 0
    from_labels = variance * float(chances[seen] @ (at_points.taken[seen] ** 2 / repeats[seen]))
    echo = at_points.variance / left**2
    margin = taken**2 - echo * in_modes.variance
    learned, listed = in_modes.taken, slice(len(modes.counts))
    kappa = size * theta if ridge or theta > math.sqrt(_NO_RIDGE) * smallest else 0.0
    if margin <= _AT_THRESHOLD * taken**2:
        errors = np.where(learned * weights > 0, math.inf, biases)
        return RidgeEstimate(math.inf, 0.0, kappa, learned[listed], errors[listed])
    effective = (echo * bias + from_labels) / margin
    suggested = (bias + effective * in_modes.variance) / left**2
    by_point = at_points.left**2 * (repeats * suggested + variance) + (repeats - 1) * variance
    training = float(chances[seen] @ by_point[seen]) * points / size
    errors = biases + effective * weights * learned**2
    rounding = _NO_RIDGE * modes.energies.sum()
    errors[errors < rounding] = 0
    training = training if training > rounding else 0.0
    return RidgeEstimate(float(errors.sum()), training, kappa, learned[listed], errors[listed])


def _poisson(mean: float) -> tuple[Array, Array]:
    """Give the counts that matter and their chances, or a Gauss rule for a large mean."""
    if mean > _LARGEST_LISTED_MEAN:
        nodes, weights = np.polynomial.hermite_e.hermegauss(12)
        return mean + math.sqrt(mean) * nodes, weights / weights.sum()
    counts = np.arange(math.ceil(mean + 12 * math.sqrt(mean) + 30), dtype=float)
    return counts, np.exp(counts * math.log(mean) - mean - gammaln(counts + 1))
