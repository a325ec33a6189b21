"""The test error of kernel ridge regression, from a problem's modes.

This is the estimate of Bordelon, Canatar and Pehlevan. With κ = ridge + Σ κNβ/(nβ + κ) and
γ = Σ nNβ²/(nβ + κ)², the squared error is (Σ e·κ²/(nβ + κ)² + γτ²)/(1 - γ).
"""

import math
from collections.abc import Callable

import numpy as np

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


def population_error(
    modes_for: Callable[[float], Modes], size: float, ridge: float, noise: float
) -> float:
    """Give the squared error on fresh points.

    Regression learns the modes with β above κ/n, so they are resolved until they reach that far.
    """
    trace = float(modes_for(0).traces.sum())
    horizon = size / (trace + ridge)
    while True:
        stop_if_cancelled()
        modes = modes_for(horizon)
        kappa = _kappa(modes, size, ridge)
        if size <= kappa * horizon or (kappa == 0 and _rank_is_finite(modes)):
            return _squared_error(modes, size, kappa, noise)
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


def held_out_error(modes: Modes, size: float, ridge: float, noise: float) -> float:
    """Give the error on the P - n points of a data set that are not trained on.

    Away from its training points, ridge regression is interpolation with the kernel K + ridge·I.
    Interpolation makes no error on its n training points, so the held-out points carry it all.
    Label noise is then one more part of the labels, and is taken out again at the end.
    """
    points = len(modes.eigenvalues)
    if size >= points:
        raise InputError(
            f"The data has {points:,} points, so a size of {size:g} leaves none to test on."
        )
    eigenvalues = modes.eigenvalues + ridge / points
    noisy = Modes(eigenvalues, eigenvalues, modes.energies + noise**2 / points)
    everywhere = _squared_error(noisy, size, _kappa(noisy, size, 0.0), 0.0)
    return everywhere * points / (points - size) - noise**2


def _kappa(modes: Modes, size: float, ridge: float) -> float:
    """Solve for the effective ridge κ. It is 0 if the samples outnumber the modes."""
    from scipy.optimize import brentq

    def surplus(log_kappa: float) -> float:
        kappa = math.exp(log_kappa)
        return float(ridge / kappa + np.sum(modes.traces / (size * modes.eigenvalues + kappa)) - 1)

    trace = float(modes.traces.sum())
    low, high = math.log(max(_SMALLEST_KAPPA * trace, _TINY)), math.log(2 * (trace + ridge))
    return math.exp(brentq(surplus, low, high, xtol=1e-14)) if surplus(low) > 0 else 0.0


def _squared_error(modes: Modes, size: float, kappa: float, noise: float) -> float:
    spread = size * modes.eigenvalues + kappa
    moves = spread > 0
    unlearned = np.divide(kappa, spread, out=np.ones_like(spread), where=moves)
    learned = size * modes.eigenvalues[moves] / spread[moves]
    gamma = float(np.sum(learned * (modes.traces[moves] / spread[moves])))
    squared = float(modes.energies @ unlearned**2) + gamma * noise**2
    if gamma >= 1 - _AT_THRESHOLD:
        return math.inf if squared else 0.0
    return squared / (1 - gamma)
