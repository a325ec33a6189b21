"""The learning curve of kernel ridge regression against sample size."""

import math

import numpy as np
from numpy.typing import ArrayLike

from spectral import limits
from spectral.modes import modes_of
from spectral.problem import Problem
from spectral.sphere import Array


def ridge_curve(problem: Problem, *, sizes: ArrayLike, ridge: float = 0.0) -> Array:
    """Predict the normalised test error of kernel ridge regression, (K + ridge·I)⁻¹, by size.

    This is the estimate of Bordelon, Canatar and Pehlevan. With κ = ridge + Σ κNβ/(nβ + κ) and
    γ = Σ nNβ²/(nβ + κ)², the squared error is (Σ e·κ²/(nβ + κ)² + γτ²)/(1 - γ).
    """
    from scipy.optimize import brentq

    ridge, kernel = limits.require_positive("ridge", ridge, or_zero=True), problem.training_kernel
    counts = [limits.require_positive("A size", size) for size in np.atleast_1d(sizes)]
    horizon = 1e4 * max(counts) / kernel.trace
    modes = modes_of(problem.target, kernel, horizon=horizon)

    def error(size: float) -> float:
        def surplus(log_kappa: float) -> float:
            kappa = math.exp(log_kappa)
            return float(
                ridge / kappa + np.sum(modes.traces / (size * modes.eigenvalues + kappa)) - 1
            )

        low, high = math.log(1e-40 * kernel.trace), math.log(2 * (kernel.trace + ridge))
        kappa = math.exp(brentq(surplus, low, high) if surplus(low) > 0 else low)
        spread = size * modes.eigenvalues + kappa
        gamma = np.sum(size * modes.eigenvalues * modes.traces / spread**2)
        squared = np.sum(modes.energies * (kappa / spread) ** 2) + gamma * problem.noise**2
        return math.sqrt(squared / (1 - gamma) / modes.energies.sum()) if gamma < 1 else math.inf

    return np.array([error(size) for size in counts])
