"""The test error of kernel ridge regression, from a problem's modes.

This is the estimate of Bordelon, Canatar and Pehlevan. With κ = ridge + Σ κNβ/(nβ + κ) and
γ = Σ nNβ²/(nβ + κ)², the squared error is (Σ e·κ²/(nβ + κ)² + γτ²)/(1 - γ).

A mode's learnability is ℓ = nβ/(nβ + κ). With 𝓔 the error plus τ², an eigenspace keeps the error
e(1 - ℓ)² + 𝓔Nℓ²/n, and the training error is (ridge/κ)²𝓔.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import brentq

from spectral.arrays import Array
from spectral.dynamics.modes import Modes
from spectral.errors import InputError
from spectral.runtime.cancellation import stop_if_cancelled

_SMALLEST_KAPPA = 1e-250
"""As a share of the trace. Eigenvalues far below this leave float64."""
_LONGEST_LEAP = 1e4
"""One round may multiply the horizon by this, or square it where that is more."""
_TINY = 1e-300
_AT_THRESHOLD = 1e-14
"""With γ this close to 1 the samples exactly match the modes, which amplifies any error."""


class RidgeEstimate(NamedTuple):
    """Regression on one number of points. Errors are mean squares, and are not normalised."""

    error: float
    """On new points, against their labels before any noise."""
    training_error: float
    """On the training points, against their noisy labels."""
    kappa: float
    learnabilities: Array = np.empty(0)
    """ℓ for each degree that was resolved. Data has no degrees."""
    errors: Array = np.empty(0)
    """The part of `error` in each of those degrees."""


def population_estimate(
    modes_for: Callable[[float], Modes], size: float, ridge: float, noise: float
) -> RidgeEstimate:
    """Give the estimate for points that are drawn independently.

    Regression learns the modes with β above κ/n, so they are resolved until they reach that far.
    """
    trace = float(modes_for(0).traces.sum())
    horizon = size / (trace + ridge)
    while True:
        stop_if_cancelled()
        modes = modes_for(horizon)
        kappa = _kappa(modes, size, ridge)
        if size <= kappa * horizon or (kappa == 0 and _rank_is_finite(modes)):
            return _estimate(modes, size, ridge, kappa, noise)
        if horizon * trace * _SMALLEST_KAPPA > size:
            raise InputError(
                f"At {size:g} points this kernel's Gram matrix is singular to 250 digits. "
                "Give a ridge above 0."
            )
        needed = 2 * size / max(kappa, _TINY)
        horizon = min(needed, horizon * max(_LONGEST_LEAP, horizon * trace))


def _rank_is_finite(modes: Modes) -> bool:
    """Tell a polynomial kernel from one whose eigenvalues fall until they leave float64."""
    if modes.fades_out:
        return False
    smallest = modes.eigenvalues[modes.eigenvalues > 0].min()
    no_tail = not modes.traces[len(modes.counts) :].any()
    return bool(no_tail and smallest > _SMALLEST_KAPPA * modes.traces.sum())


def held_out_estimate(
    modes: Modes, counts: Array, size: float, ridge: float, noise: float
) -> RidgeEstimate:
    """Give the estimate on the P - n points of a data set that are not trained on.

    Away from its training points, ridge regression is interpolation with the kernel K + ridge·I.
    Interpolation makes no error on its n training points, so the held-out points carry it all.
    Label noise is then one more part of the labels, and is taken out again at the end. Each
    mode stands for `counts` of the P eigenvectors.
    """
    points = float(counts.sum())
    eigenvalues = modes.eigenvalues + ridge / points
    noisy = Modes(eigenvalues, counts * eigenvalues, modes.energies + counts * noise**2 / points)
    everywhere = _estimate(noisy, size, 0.0, _kappa(noisy, size, 0.0), 0.0)
    # κ is a mean over the points too, that of the fit's variance.
    error, kappa = (own * points / (points - size) for own in (everywhere.error, everywhere.kappa))
    training = (ridge / kappa) ** 2 * error if kappa else _left_by_least_squares(noisy, size, error)
    return RidgeEstimate(error - noise**2, training, kappa)


def _kappa(modes: Modes, size: float, ridge: float) -> float:
    """Solve for the effective ridge κ. It is 0 if the samples outnumber the modes."""

    def surplus(log_kappa: float) -> float:
        kappa = math.exp(log_kappa)
        return float(ridge / kappa + np.sum(modes.traces / (size * modes.eigenvalues + kappa)) - 1)

    trace = float(modes.traces.sum())
    low, high = math.log(max(_SMALLEST_KAPPA * trace, _TINY)), math.log(2 * (trace + ridge))
    return math.exp(brentq(surplus, low, high, xtol=1e-14)) if surplus(low) > 0 else 0.0


def _estimate(modes: Modes, size: float, ridge: float, kappa: float, noise: float) -> RidgeEstimate:
    spread = size * modes.eigenvalues + kappa
    moves = spread > 0
    unlearned = np.divide(kappa, spread, out=np.ones_like(spread), where=moves)
    learned, shares = np.zeros_like(spread), np.zeros_like(spread)
    learned[moves] = size * modes.eigenvalues[moves] / spread[moves]
    shares[moves] = learned[moves] * (modes.traces[moves] / spread[moves])
    biases, gamma = modes.energies * unlearned**2, float(shares.sum())
    squared, listed = float(biases.sum()) + gamma * noise**2, slice(len(modes.counts))
    if gamma >= 1 - _AT_THRESHOLD:
        errors = np.where(shares > 0, math.inf if squared else 0.0, biases)
        return RidgeEstimate(float(errors.sum()), 0.0, kappa, learned[listed], errors[listed])
    error = squared / (1 - gamma)
    noisy = error + noise**2
    training = (ridge / kappa) ** 2 * noisy if kappa else _left_by_least_squares(modes, size, noisy)
    return RidgeEstimate(error, training, kappa, learned[listed], (biases + noisy * shares)[listed])


def _left_by_least_squares(modes: Modes, size: float, noisy_error: float) -> float:
    """Give the training error when the samples outnumber the modes, and ridge/κ is 1 - rank/n."""
    moves = modes.eigenvalues > 0
    unused = 1 - float(np.sum(modes.traces[moves] / modes.eigenvalues[moves])) / size
    return unused**2 * noisy_error if unused > _AT_THRESHOLD else 0.0
