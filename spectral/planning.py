"""Questions to ask of the exact curve before training: how long, how fast, how much data."""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spectral import limits
from spectral.bounds import remark5_horizon
from spectral.curves import Dynamics
from spectral.errors import InputError
from spectral.modes import modes_of
from spectral.predictions import dynamics_of, predict, require_stable, stable_lr
from spectral.problem import Problem
from spectral.schedule import Schedule
from spectral.sphere import Array
from spectral.tables import Table

_LONGEST_SEARCH = 10**7


def steps_to_error(problem: Problem, *, error: float) -> int | None:
    """Count the steps until the exact curve falls to this share of its start, or give None.

    A schedule that is not constant is followed for 10 million steps.

    >>> steps_to_error(Problem("x1", init="mirrored"), error=0.5)
    201
    """
    if limits.require_positive("error", error) >= 1:
        raise InputError("error is a share of the starting error, so it must be below 1.")
    require_stable(problem)
    schedule = problem.step_sizes
    if not schedule.is_constant:
        dynamics = dynamics_of(problem, float(schedule.elapsed([_LONGEST_SEARCH])[0]))
        level = error**2 * dynamics.modes.energies.sum()
        for start, block in dynamics.blocks(schedule, _LONGEST_SEARCH + 1):
            if (reached := block.sum(axis=1) <= level).any():
                return start + int(reached.argmax())
        return None
    high = 1
    while high < 2**56:
        # Each round resolves the modes that can move within its own horizon.
        low, high = high // 2, high * 2**8
        dynamics = dynamics_of(problem, problem.lr * high)
        level = error**2 * dynamics.modes.energies.sum()

        def arrived(step: int, dynamics: Dynamics = dynamics, level: float = level) -> bool:
            return bool(dynamics.energies(schedule, np.array([step])).sum() <= level)

        # The curve can dip below its floor before noise builds up, so every octave is tried.
        while low < high:
            low = max(1, 2 * low)
            if arrived(low):
                return bisect_left(range(low + 1), True, lo=low // 2, key=arrived)
    return None


class BestStep(NamedTuple):
    """A constant step size, and the normalised error that it ends with."""

    lr: float
    error: float


def best_lr(problem: Problem) -> BestStep:
    """Find the constant step that gives the lowest error after `problem.steps` steps."""
    from scipy.optimize import minimize_scalar

    limit = stable_lr(problem)
    dynamics = dynamics_of(problem, limit * problem.steps)

    def log_error(log_lr: float) -> float:
        schedule = Schedule(math.exp(log_lr), "constant")
        final = dynamics.energies(schedule, np.array([problem.steps])).sum()
        return math.log(max(final / dynamics.modes.energies.sum(), 1e-300)) / 2

    grid = np.log(limit * np.geomspace(1e-3 / problem.steps, 1 - 1e-6, 48))
    nearest = int(np.argmin([log_error(point) for point in grid]))
    bounds = grid[max(nearest - 1, 0)], grid[min(nearest + 1, len(grid) - 1)]
    best = minimize_scalar(log_error, bounds=bounds, method="bounded")
    return BestStep(math.exp(best.x), math.exp(best.fun))


def plan(problem: Problem, *, error: float = 0.1) -> Table:
    """Gather the stable step, the floor, the best step and the steps needed for an error."""
    limit, best = require_stable(problem), best_lr(problem)
    needed = steps_to_error(problem, error=error)
    facts: dict[str, float | None] = {"stable_lr": limit}
    if problem.step_sizes.is_constant:
        facts["floor"] = predict(problem, checkpoints=1).floor
    facts |= {"steps_to_error": needed, "best_lr": best.lr, "error_at_best_lr": best.error}
    if not problem.on_data and problem.target.degree is not None:
        horizon = remark5_horizon(problem, error=error)
        facts |= {"remark5_theta": horizon.theta, "remark5_log10_steps": horizon.log10_steps}
    notes = [
        f"{problem.training_kernel}, at infinite width.",
        f"steps_to_error is for {error:g} of the starting error, with lr {problem.lr:g}.",
        f"best_lr is for a run of {problem.steps} steps.",
        *["That error is not reached with these steps."] * (needed is None),
    ]
    return Table.of({"quantity": facts, "value": facts.values()}, *notes, **problem.settings())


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
